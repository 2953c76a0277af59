"""The potential on a grid of radii, and the smooth ways in which it can change."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from ..core import Array
from ..core.density import ENERGY
from ..units import G
from .sample import Sample

STEP = 1 / 16  # of the grid, in ln r
EASE = 0.5  # the range of ln r over which the potential turns isothermal
# Of the typical squared circular speed, added to every energy to find its circular radius. So at
# the bottom of the well f cannot change over speeds too small for the shells to show.
LIFT = 0.005


def _running(slopes: Array) -> Array:
    """The integral over ln r from the first radius."""
    return STEP * (slopes.cumsum(axis=0) - (slopes + slopes[0]) / 2)


class RadialGrid:
    """Radii that span some samples. Past them the potential continues as an isothermal.

    So every energy has a circular orbit, and the mass beyond the tracers plays no part. A
    potential is given by its mass at `radii`, and is summed up by ln M at the few `anchors`.
    """

    def __init__(self, samples: Sequence[Sample]) -> None:
        ends = np.log([(*sample.reach, *sample.span[::2]) for sample in samples])
        (low, _, inner, _), (_, high, _, outer) = ends.min(axis=0), ends.max(axis=0)
        self.x = np.arange(low - 1, high + 5 * EASE, STEP)
        beyond = np.maximum(self.x - high, 0)
        self.radii = np.exp(self.x - beyond - EASE * np.expm1(-beyond / EASE))
        self._typical = int(self.place(min(sample.span[1] for sample in samples)))
        span = max(outer - inner, 0.2)
        count = int(np.clip(np.ceil(span / 0.6) + 1, 4, 12))
        self.anchors = np.exp((inner + outer + span * np.linspace(-1, 1, count)) / 2)
        self._spline = CubicSpline(np.log(self.anchors), np.eye(count), bc_type="natural")
        self.anchored = self.basis(self.radii)
        outward = np.triu(np.exp(-3 * np.abs(self.x - self.x[:, None])))
        self._pressure = outward / outward.sum(axis=1, keepdims=True)

    def basis(self, r: Array) -> Array:
        """The change of ln M at each radius (rows) for a unit change at each anchor."""
        x = np.log(r)
        held = np.clip(x, *self._spline.x[[0, -1]])
        return self._spline(held) + (x - held)[:, None] * self._spline(held, 1)

    def place(self, r: Any) -> Array:
        """Radii, counted in steps."""
        return (np.log(r) - self.x[0]) / STEP

    def _circular(self, mass: Array) -> Array:
        return G * np.maximum(mass, 1e-12 * mass[-1] + 1e-100) / self.radii

    def speeds(self, mass: Array) -> Array:
        """The rms speed at each radius of isotropic tracers whose density falls as r⁻³."""
        return np.sqrt(self._pressure @ self._circular(mass))

    def table(self, mass: Array) -> Array:
        """The kernels' table of a potential."""
        speed2 = self._circular(mass)
        potential, circular = _running(speed2), 2 * self.x + np.log(speed2)
        lifted = potential + LIFT * speed2[self._typical]
        table = np.column_stack([lifted, potential + speed2 / 2, circular])
        table[:, ENERGY] = np.maximum.accumulate(table[:, ENERGY]) * (1 + 1e-9 * self.x)
        return table

    def changes(self, mass: Array, directions: Array) -> Array:
        """The slopes of the `table` along changes of ln M."""
        deeper = _running(change := self._circular(mass)[:, None] * directions)
        lifted = deeper + LIFT * change[self._typical]
        return np.stack([lifted, deeper + change / 2, directions], axis=1).copy()
