"""Sampling errors from influence functions.

The influence of an independent unit (a tracer, or a whole group) on a statistic is how far that
unit moves it. Influences on statistics of one sample add linearly, and the sum of their squares is
the variance, so correlations between the statistics are allowed for with no resampling.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core import Array

MIN_UNITS = 3


class Weighted(NamedTuple):
    """Some rows of a table: their weights, and which of the table's units each belongs to."""

    at: NDArray[np.intp]  # their positions in the table
    weight: Array
    unit: NDArray[np.intp]
    n_units: int

    def where(self, keep: NDArray[np.bool_]) -> "Weighted":
        """Return those of the rows for which ``keep`` is true."""
        return Weighted(self.at[keep], self.weight[keep], self.unit[keep], self.n_units)

    def mean(self, values: Array) -> float:
        """Return the weighted mean of one value a row."""
        return float(self.weight @ values / self.weight.sum())

    def _by_unit(self, values: Array | float) -> Array:
        return np.bincount(self.unit, self.weight * values, self.n_units) / self.weight.sum()

    def effective_units(self) -> float:
        """Return the effective sample size: how many equal units would be as precise."""
        return float(1 / np.sum(self._by_unit(1.0) ** 2))

    def enough(self) -> bool:
        """Say whether the rows hold enough independent units to show their own scatter."""
        return bool(np.count_nonzero(np.bincount(self.unit)) >= MIN_UNITS)

    def influence(self, residual: Array) -> Array:
        """Return each unit's influence on a weighted mean, from the residuals about it.

        A unit pulls the mean towards itself, which the leverage factor undoes. For equal weights
        it is the familiar N / (N - 1) in the variance.
        """
        return self._by_unit(residual) / np.sqrt(1 - self._by_unit(1.0))
