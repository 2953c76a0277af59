"""The distribution function f = F(ε) L^(-2β) of a double power-law density, on plain floats.

With Ψ = -Φ, ε = Ψ - v²/2 and ν = 3/2 - β, integrating f over velocities makes g = r^(2β) ρ the
fractional integral of F of order ν in Ψ (Cuddeford 1991). So F is the fractional integral of
d²g/dΨ², of order 2 - ν, which is exact where that derivative is linear between knots.
"""

import numpy as np
from scipy import special

from ..core import Array
from ..units import G

STEP = 0.1  # between knots in ln r, across the tracers
SPLIT = 8  # steps from one knot to the next, on which the potential is integrated
FAR = 1e5  # this many outer radii stand in for infinity
FLOOR = 0.05  # where the inversion is negative, F is under this share of its natural size

# Nodes in the logarithm of kinetic over binding energy, about that of the circular speed.
_NODES = np.linspace(-3.0, 2.6, 29)
_LOGITS, _WIDTHS = 2 * np.sinh(_NODES) - 0.5, 2 * np.cosh(_NODES) * 0.2
_CUBIC = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2


def stencil(place: Array, size: int) -> tuple[np.ndarray, Array]:
    """The four knots about each fractional index, and their weights in a smooth cubic."""
    cell = np.floor(place).astype(int)
    weights = np.vander(place - cell, 4, increasing=True) @ _CUBIC
    return np.clip(cell[:, None] + np.arange(-1, 3), 0, size - 1), weights


def spread(place: Array, size: int) -> np.ndarray:
    """The matrix that takes values at the knots to each fractional index."""
    knots, weights = stencil(place, size)
    flat = (knots + size * np.arange(len(place))[:, None]).ravel()
    return np.bincount(flat, weights.ravel(), size * len(place)).reshape(-1, size)


class Radii:
    """Knots in x = ln r: even across a range of radius, and wider from there to `FAR`.

    ``shells`` are every other knot, over the range and a little beyond it.
    """

    def __init__(self, low: float, high: float) -> None:
        step = max(STEP, np.log(high / low) / 90)
        even = int(np.ceil(np.log(high / low) / step)) + 9
        fine = np.arange(SPLIT * (even + 60) + 1) / SPLIT
        x = np.log(low) + step * (fine - 3 + 0.05 * np.maximum(fine - even, 0) ** 2)
        self.size = int(x[::SPLIT].searchsorted(np.log(FAR * high))) + 1
        self.fine_place, self.fine_x = (v[: SPLIT * (self.size - 1) + 1] for v in (fine, x))
        self.x, self.radii = self.fine_x[::SPLIT], np.exp(self.fine_x)
        self.shells = np.arange(1, even, 2)


class Inversion:
    """The distribution functions of one potential, given its mass at a grid's ``radii``."""

    def __init__(self, grid: Radii, mass: Array) -> None:
        speed2 = G * mass / grid.radii
        speed2 = np.maximum(speed2, 1e-9 * speed2[: SPLIT * grid.shells[-1]].max())
        drops = (speed2[1:] + speed2[:-1]) / 2 * np.diff(grid.fine_x)
        self.fine_depth = speed2[-1] + np.append(drops[::-1].cumsum()[::-1], 0)
        self.grid, self.depth = grid, self.fine_depth[::SPLIT]
        self._speed2 = speed2[::SPLIT]
        self._speed_slope = np.gradient(np.log(self._speed2), grid.x, edge_order=2)
        # d²g/dΨ² is a sum of ramps, which start at Ψ = 0 and at each knot but the first.
        starts = np.append(self.depth[1:], 0)
        gaps = self.depth - starts[:, None]
        self._cells, self._beyond = self.depth - starts, gaps > 0
        self._log_gaps = np.log(gaps[self._beyond])

        depth = self.depth[grid.shells, None]
        logit = _LOGITS + np.log(self._speed2[grid.shells, None] / depth)
        binding = depth * special.expit(-logit)
        self._to_nodes = spread(self.place(binding.ravel()), grid.size).T
        self._log_kinetic = np.log(binding) + logit
        self._log_widths = np.log(_WIDTHS * binding / depth)

    def place(self, binding: Array) -> Array:
        """The fractional index of the knot at which Ψ equals each binding energy."""
        return np.interp(-binding, -self.fine_depth, self.grid.fine_place)

    def log_f(self, beta: Array, inner: Array, outer: Array, turn: Array) -> Array:
        """ln F at the knots, up to a constant, with a row for each entry of the arguments.

        The density falls as r^-inner inside the radius exp(``turn``), and as r^-outer beyond.
        """
        x, change = self.grid.x - turn[:, None], (outer - inner)[:, None]
        share, first = special.expit(x), (inner - 2 * beta)[:, None]
        slope = first + change * share
        log_g = -first * x - change * np.logaddexp(0, x)
        log_g = np.maximum(log_g - log_g.max(axis=1, keepdims=True), -500)
        bend = slope * (slope + self._speed_slope) - change * share * (1 - share)
        second = np.exp(log_g) * bend / self._speed2**2
        ramps = -np.diff(-np.diff(second, append=0) / self._cells, append=0)
        f, kernel = np.empty_like(ramps), np.zeros(self._beyond.shape)
        for value in set(beta.tolist()):
            kernel[self._beyond] = np.exp((value + 1.5) * self._log_gaps)
            f[beta == value] = ramps[beta == value] @ kernel / special.gamma(value + 2.5)
        log_floor = log_g + np.log(FLOOR) - (1.5 - beta[:, None]) * np.log(self.depth)
        return log_floor + np.arcsinh(f / np.exp(log_floor))

    def counts(self, beta: Array, log_f: Array) -> Array:
        """The tracers in a unit of ln r at the grid's shells, from integrating f itself."""
        power = 1.5 - beta[:, None]
        terms = (log_f @ self._to_nodes).reshape(-1, *self._log_kinetic.shape)
        terms += power[..., None] * self._log_kinetic + self._log_widths
        angles = 2**power * np.sqrt(np.pi) * special.beta(power - 0.5, 0.5)
        radial = np.exp(2 * power * self.grid.x[self.grid.shells])
        return 4 * np.pi**1.5 * angles * radial * np.exp(terms).sum(axis=2)
