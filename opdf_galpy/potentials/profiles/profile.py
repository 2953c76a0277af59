"""Spherical mass distributions on plain floats: kpc, km/s and Msun."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel

from ...core import Array
from ...units import G

# Stands for no mass at all where a logarithm is needed.
EMPTY = 1e-100
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)


class Profile(ABC):
    """A spherical mass distribution, defined at every radius above zero."""

    @abstractmethod
    def mass(self, r: ArrayLike) -> Array:
        """The mass inside radius ``r``."""

    @abstractmethod
    def potential(self, r: ArrayLike) -> Array:
        """Φ, which is zero at infinity if it has a limit there."""

    @abstractmethod
    def density(self, r: ArrayLike) -> Array:
        """The density at radius ``r``."""

    def plane_mass(self, r: ArrayLike) -> Array:
        """r v_c² / G in the plane z = 0 of the potential that this may be the average of."""
        return self.mass(r)


@dataclass(frozen=True)
class ScaledProfile(Profile):
    """The profile whose potential is ``amplitude * shape.potential(r / scale)``."""

    shape: Profile
    amplitude: float
    scale: float

    def mass(self, r: ArrayLike) -> Array:
        return self.amplitude * self.scale * self.shape.mass(np.divide(r, self.scale))

    def potential(self, r: ArrayLike) -> Array:
        return self.amplitude * self.shape.potential(np.divide(r, self.scale))

    def density(self, r: ArrayLike) -> Array:
        return self.amplitude / self.scale**2 * self.shape.density(np.divide(r, self.scale))

    def plane_mass(self, r: ArrayLike) -> Array:
        return self.amplitude * self.scale * self.shape.plane_mass(np.divide(r, self.scale))


@dataclass(frozen=True)
class SummedProfile(Profile):
    """Several profiles about one centre."""

    terms: Sequence[Profile]

    def mass(self, r: ArrayLike) -> Array:
        return np.sum([term.mass(r) for term in self.terms], axis=0)

    def potential(self, r: ArrayLike) -> Array:
        return np.sum([term.potential(r) for term in self.terms], axis=0)

    def density(self, r: ArrayLike) -> Array:
        return np.sum([term.density(r) for term in self.terms], axis=0)

    def plane_mass(self, r: ArrayLike) -> Array:
        return np.sum([term.plane_mass(r) for term in self.terms], axis=0)


class TabulatedProfile(Profile):
    """A cubic spline of ln M against ln r, continued as a power law beyond each end.

    Where the mass rises the spline does too, so a sharp edge makes no negative density. If Φ has
    no limit at infinity, it is zero at the radius of the table that is nearest to 1 kpc.

    Parameters
    ----------
    r, mass : array_like
        At least two rising radii above zero, and the mass inside each.

    Attributes
    ----------
    log_mass : scipy.interpolate.PPoly
        ln M as a function of ln r, at any radius.
    """

    def __init__(self, r: ArrayLike, mass: ArrayLike) -> None:
        from scipy.interpolate import CubicHermiteSpline, PPoly

        self.radii, self.masses = np.array(r, dtype=float), np.array(mass, dtype=float)
        x, y = np.log(self.radii), np.log(np.maximum(self.masses, EMPTY))
        slopes = _slopes(x, y)
        # One straight piece at each end, which the polynomial then extrapolates.
        inner, outer = np.clip(slopes[[0, -1]], 0, [np.inf, 3])
        first, last = [[0], [0], [inner], [y[0] - inner]], [[0], [0], [outer], [y[-1]]]
        pieces = np.hstack([first, CubicHermiteSpline(x, y, slopes).c, last])
        self.log_mass = PPoly(pieces, np.r_[x[0] - 1, x, x[-1] + 1])
        self._x, self._end_slopes = x, (inner, outer)

    def mass(self, r: ArrayLike) -> Array:
        return np.exp(self.log_mass(np.log(np.maximum(r, EMPTY))))

    def density(self, r: ArrayLike) -> Array:
        return self.mass(r) * self.log_mass(np.log(r), 1) / (4 * np.pi * np.power(r, 3.0))

    def potential(self, r: ArrayLike) -> Array:
        x = np.log(np.clip(r, EMPTY, 1 / EMPTY))
        held = np.clip(x, self._x[0], self._x[-1])
        knot = np.searchsorted(self._x, held)
        inside = self._knot_potentials[knot] - self._rise(held, self._x[knot])
        beyond, slope = x - held, np.where(x < held, *self._end_slopes)
        return inside + self._speed_squared(held) * beyond * exprel((slope - 1) * beyond)

    def _speed_squared(self, x: Array) -> Array:
        return G * np.exp(self.log_mass(x) - x)

    def _rise(self, low: Array, high: Array) -> Array:
        """The change of Φ between two values of ln r in one cell."""
        half = (high - low) / 2
        terms = (self._speed_squared(low + half * (1 + node)) for node in _NODES)
        return half * sum(weight * term for weight, term in zip(_WEIGHTS, terms, strict=True))

    @cached_property
    def _knot_potentials(self) -> Array:
        rises, slope = self._rise(self._x[:-1], self._x[1:]), self._end_slopes[1]
        if slope < 0.99:
            anchor, value = len(rises), -self._speed_squared(self._x[-1]) / (1 - slope)
        else:
            anchor, value = int(np.argmin(np.abs(self._x))), 0.0
        return value + np.r_[-rises[:anchor][::-1].cumsum()[::-1], 0, rises[anchor:].cumsum()]


class FlattenedProfile(TabulatedProfile):
    """The table of a spherical average, with the `plane_mass` of the original at the same radii."""

    def __init__(self, r: ArrayLike, mass: ArrayLike, plane_mass: ArrayLike) -> None:
        from scipy.interpolate import CubicHermiteSpline

        super().__init__(r, mass)
        # Inside a ring the pull is outward, so this has no logarithm.
        excess = np.subtract(plane_mass, self.masses)
        self._excess = CubicHermiteSpline(self._x, excess, _slopes(self._x, excess))

    def plane_mass(self, r: ArrayLike) -> Array:
        held = np.clip(r, self.radii[0], self.radii[-1])
        return self.mass(r) * (1 + self._excess(np.log(held)) / self.mass(held))


def _slopes(x: Array, y: Array) -> Array:
    """A cubic spline's slopes, limited where it would overshoot monotonic data (Hyman's filter)."""
    from scipy.interpolate import CubicSpline

    secants = np.diff(y) / np.diff(x)
    left, right = np.r_[secants[0], secants], np.r_[secants, secants[-1]]
    limit = 3 * np.where(np.abs(left) < np.abs(right), left, right)
    slopes = CubicSpline(x, y)(x, 1)
    limited = np.clip(slopes, np.minimum(limit, 0), np.maximum(limit, 0))
    return np.where(left * right >= 0, limited, slopes)
