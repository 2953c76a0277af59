"""The number of members in view along the lines of rows that have nodes, which normalises them."""

import numpy as np

from ..core import Array
from ..core.views import dotted, gathered
from .shells import Shells
from .state import TINY, State
from .wake import Wake


class Views:
    """The ``volumes`` of the slices on the lines of the rows at ``index``, or one for them all.

    Attributes
    ----------
    whole : ndarray
        Their sum on each line.
    """

    def __init__(
        self, volumes: Array, index: np.ndarray, shells: Shells, wake: Wake | None
    ) -> None:
        self.whole, self._smooth, self._wake = volumes.sum(axis=1), shells.smooth, wake
        self._shares = np.empty(volumes.shape, np.float32)
        np.divide(volumes, self.whole[:, None] + TINY, out=self._shares)
        self._patches = wake.patch[index] if wake else np.zeros(len(index), np.int64)

    def profiles(self, state: State) -> Array:
        """r³ν in the slices, as any perturber has left it in each patch (rows)."""
        stirred = self._wake.log_ratios(state) if self._wake else np.zeros((1, 1))
        return np.exp((np.log(state.density) + stirred) @ self._smooth.T)

    def totals(self, profiles: Array) -> Array:
        """The members on each row's line."""
        return self.whole * dotted(self._shares, self._patches, profiles) + TINY

    def gradient(
        self, state: State, profiles: Array, weights: Array
    ) -> tuple[Array | float, Array]:
        """That of Σ weights × `totals`: a part as in `State`, and slopes with the shells' r³ν."""
        on_slices = gathered(self._shares, self._patches, weights * self.whole, len(profiles))
        on_logs = on_slices * profiles @ self._smooth
        direct = self._wake.gradient(state, on_logs) if self._wake else 0.0
        return direct, on_logs.sum(axis=0) / state.density

    def by_density(self, state: State, rows: np.ndarray) -> Array:
        """The slopes of ln of some rows' steady totals, or of all at once, with the shells' r³ν."""
        shares = self._shares[rows] if len(self._shares) > 1 else self._shares
        each = shares * np.exp(self._smooth @ np.log(state.density))
        return each @ self._smooth / ((each.sum(axis=1) + TINY)[:, None] * state.density + TINY)
