"""Arithmetic on four neighbouring numbers at once, which numba makes only of a long loop."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


class _Quads:
    """Writes the instructions for one call, whose arguments it knows by their positions."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder = context, builder
        self.kinds, self.values = signature.args, values

    def pointer(self, array: int, offset: int = 0) -> Any:
        """To four items of an array, from the position that the next argument gives."""
        build = self.builder
        data = self.context.make_array(self.kinds[array])(
            self.context, build, self.values[array]
        ).data
        first = build.gep(build.gep(data, [self.values[array + 1]]), [ir.IntType(64)(offset)])
        kind = self.context.get_value_type(self.kinds[array].dtype)
        return build.bitcast(first, ir.VectorType(kind, 4).as_pointer())

    def load(self, array: int, offset: int = 0) -> Any:
        return self.builder.load(self.pointer(array, offset), align=4)

    def scaled(self, factor: int, quad: Any) -> Any:
        one = self.builder.insert_element(quad, self.values[factor], ir.IntType(32)(0))
        each = self.builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), 4)([0] * 4))
        return self.builder.fmul(each, quad, flags=["contract"])


@intrinsic
def blend(
    _: Any, out: Any, at: Any, table: Any, start: Any, stride: Any, a: Any, b: Any, c: Any
) -> Any:
    """Set four singles to a, b and c times three fours of a table, a constant ``stride`` apart."""
    if not isinstance(stride, types.IntegerLiteral):
        return None

    def write(*call: Any) -> None:
        quads = _Quads(*call)
        total, *rest = (
            quads.scaled(5 + k, quads.load(2, k * stride.literal_value)) for k in range(3)
        )
        for term in rest:
            total = quads.builder.fadd(total, term, flags=["contract"])
        quads.builder.store(total, quads.pointer(0), align=4)

    return types.void(out, types.uint64, table, types.uint64, stride, *[types.float32] * 3), write


@intrinsic
def accumulate(_: Any, sums: Any, at: Any, singles: Any, start: Any, factor: Any) -> Any:
    """Add a multiple of four singles to four doubles."""

    def write(*call: Any) -> None:
        quads = _Quads(*call)
        term = quads.scaled(
            4, quads.builder.fpext(quads.load(2), ir.VectorType(ir.DoubleType(), 4))
        )
        total = quads.builder.fadd(quads.load(0), term, flags=["contract"])
        quads.builder.store(total, quads.pointer(0), align=4)

    return types.void(sums, types.uint64, singles, types.uint64, types.float64), write
