"""f on the shells, for one potential and one set of coefficients."""

from functools import cached_property

import numpy as np

from ..core import Array
from ..core.density import AT_A_TIME, Field
from ..core.gradients import gradients, mapped, squares
from ..core.spline import evaluate, summed
from ..core.threads import sum_chunks

TINY = 1e-280


class State:
    """f at the shells' nodes, over exp(``level``), and the density r³ν that it gives each shell.

    Gradients have a column for each direction of ``changes``, and then one for each coefficient.
    Under a perturber, ``wake`` holds the located nodes of a `Wake`.
    """

    def __init__(
        self,
        located: np.ndarray,
        unit: Array,
        field: Field,
        coefficients: Array,
        changes: Array,
        wake: np.ndarray | None = None,
    ) -> None:
        self.located, self.unit, self.wake = located, unit, wake
        self.field, self.coefficients, self.changes = field, coefficients, changes
        values = evaluate(located, coefficients)
        self.level = float(values.max())
        self.f = f = np.maximum(values, self.level - 200, dtype=float)
        np.exp(np.subtract(f, self.level, out=f), out=f)
        self.density = self.f.sum(axis=1)

    def gradients(self, located: np.ndarray, weights: np.ndarray) -> Array:
        """The gradient of Σ weights × ln f at any nodes, for each row of weights."""
        return gradients(located, weights, self.field, self.coefficients, self.changes)

    def of_rows(self, located: np.ndarray, shares: np.ndarray, weights: Array) -> Array:
        """That of Σ weights × ln(the sum of f over a row of nodes), given their ``shares``."""
        single = np.where(abs(weights) > 1e-15, weights, 0).astype(np.float32)[:, None]

        def work(k: slice) -> Array:
            return self.gradients(located[k], (shares[k] * single[k]).reshape(1, -1))[0]

        return sum_chunks(work, len(shares), max(AT_A_TIME // shares.shape[1], 1))

    @cached_property
    def stirred(self) -> tuple[Array, np.ndarray]:
        """ln of the sum of f over each row of the `wake`, and each node's share of that."""
        assert self.wake is not None
        return summed(self.wake, self.coefficients)

    def sums(self, weights: Array) -> Array:
        """`gradients` at the shells' nodes."""
        return self.gradients(self.located, weights)

    def squares(self, weights: Array) -> Array:
        """The outer squares of the gradient of ln f at the shells' nodes, summed with weights."""
        return squares(self.located, weights, self.field, self.coefficients, self.changes)

    @cached_property
    def shares(self) -> np.ndarray:
        """Each node's share of its shell, in single precision."""
        return np.maximum(self.f / self.density[:, None], 1e-20).astype(np.float32)

    @cached_property
    def by_shell(self) -> Array:
        """The gradient of each shell's density."""
        return self.sums(self.shares) * self.density[:, None]

    def mapped(self, matrix: np.ndarray) -> np.ndarray:
        """Each shell's `shares` times a matrix, followed by the gradient of that as f changes."""
        given = self.field, self.coefficients, self.changes
        return mapped(self.located, self.shares, *given, matrix)
