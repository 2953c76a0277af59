"""The chance of observing a tracer at each radius."""

from collections.abc import Callable
from typing import Any

import astropy.units as u
import numpy as np

from ..core import Array
from ..pickling import Pickled
from ..units import KPC, strip


class Completeness(Pickled):
    """The chance of observing a tracer, called with radii in kpc."""

    def __init__(self, source: Callable[[u.Quantity], Any] | tuple[Array, Array]) -> None:
        self._source = source

    @classmethod
    def of(cls, source: Any) -> "Completeness":
        """Wrap a function of a radius Quantity, a (radius, completeness) pair or such a table."""
        if callable(source):
            return source if isinstance(source, cls) else cls(source)
        try:
            radius, value = (
                source
                if isinstance(source, tuple | list)
                else (source["r"], source["completeness"])
            )
        except (KeyError, IndexError, TypeError, ValueError):
            raise TypeError(
                "completeness must be a function of radius, a pair (radius, completeness), or a "
                "table with the columns 'r' and 'completeness'"
            ) from None
        r, value = strip(radius, KPC, "r"), _checked(value)
        if r.ndim != 1 or r.shape != value.shape or len(r) < 2 or not np.isfinite(r).all():
            raise ValueError("a completeness table needs two or more finite radii, a value each")
        order = np.argsort(r, kind="stable")
        return cls((r[order], value[order]))

    def __call__(self, r: Array) -> Array:
        if callable(self._source):
            return _checked(self._source(r * KPC)) * np.ones_like(r)
        return np.interp(r, *self._source)


def _checked(value: Any) -> Array:
    plain = strip(value, u.one, "completeness")
    if not np.all((plain >= 0) & (plain < np.inf)):
        raise ValueError("completeness must be finite and not negative at every radius")
    return plain
