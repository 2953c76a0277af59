"""Nodes in velocity on shells of radius: the members' density, and its projection."""

import copy
import functools
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from ..core import Array
from ..core.density import KINETIC, MOMENTUM, PLACE, WEIGHT
from ..core.nodes import FADE
from .radial import RadialGrid
from .sample import Sample

SLICES = 4  # of radius, between two shells
CORE = 0.35  # speeds are evenly spaced under this share of the typical one, and then in logarithm
STRIDE = 0.14  # their steps there, over that speed


class Rule(NamedTuple):
    """Nodes in velocity, in units of the potential's typical speed."""

    speeds: Array
    angles: Array  # from the radius
    volumes: Array  # for each pair, with angles running fastest
    widths: Array  # of each speed's cell
    fastest: float
    tilts: Array  # sin² of the angles from radius to line of sight, at which f is projected


def _angle(y: Array) -> Array:
    """The angle from the radius, crowded near zero for radial orbits."""
    return np.pi / 2 * (0.04 * y + 0.96 * y**3)


@functools.cache
def rule_of(level: int) -> Rule:
    """Each level has about twice the nodes of the last, and the first doubles the reach too."""
    fine, fastest = 2 ** (level / 2), 12.0 if level else 6.0
    # The steps grow with speed, but stay short up to the escape speed, near which f may end.
    v = np.linspace(0, fastest, 1201)
    crowding = fine**0.6 * np.hypot(1 / (STRIDE * np.hypot(CORE, v)), 4 / (1 + (v / 3.5) ** 8))
    y = (crowding.cumsum() - (crowding + crowding[0]) / 2) * v[1]
    speed = CubicSpline(y * (count := round(y[-1])) / y[-1], v)
    speeds, widths = speed(np.arange(count) + 0.5), speed(np.arange(count) + 0.5, 1)
    y, weights = np.polynomial.legendre.leggauss(round(10 * fine))
    y = (y + 1) / 2
    angles, slopes = _angle(y), np.pi / 2 * (0.04 + 2.88 * y**2)
    radial = 4 * np.pi * speeds**2 * widths * np.exp(-FADE * (speeds / fastest) ** 16)
    volumes = np.outer(radial, np.sin(angles) * slopes * weights / 2).ravel()
    tilts = np.sin(np.linspace(0, np.pi / 2, 7 + 2 * level)) ** 2
    return Rule(speeds, angles, volumes, widths, fastest, tilts)


def hats(grid: Array, x: Array) -> Array:
    """The shares of each of ``x`` that go to the points of a grid, on a last axis."""
    place = np.interp(x, grid, np.arange(len(grid)))
    return np.maximum(1 - np.abs(place[..., None] - np.arange(len(grid))), 0)


class Projection(NamedTuple):
    """Line-of-sight velocities as a sum of Gaussians, a pair at plus and minus each centre."""

    centres: Array
    widths: Array
    matrix: Array  # the share of each node (columns) in each pair, for each tilt in turn
    by_node: np.ndarray  # its transpose, in single precision


@functools.cache
def projection_of(level: int) -> Projection:
    """The projection of `rule_of`, which keeps the mean square of the velocity."""
    rule = rule_of(level)
    step = STRIDE / 2 ** (0.3 * level)
    y, turn = np.arange(0, np.arcsinh(rule.fastest / CORE), step), (np.arange(48) + 0.5) / 48
    # A node stands for a patch of angles, moved to have the node's own mean square sine. The
    # last stays where it is, or it would pile up at a right angle.
    ends = np.append(0, np.polynomial.legendre.leggauss(len(rule.angles))[1].cumsum() / 2)
    edges, own = np.cos(_angle(ends)), np.sin(rule.angles)[:, None] ** 2
    sines2 = 1 - (edges[:-1, None] + np.diff(edges)[:, None] * (np.arange(12) + 0.5) / 12) ** 2
    sines2[:-1] *= (own / sines2.mean(axis=1, keepdims=True))[:-1]
    sines2 = np.minimum(sines2, 1)
    along, across = (
        np.sqrt(1 - sines2)[..., None],
        np.sqrt(sines2)[..., None] * np.cos(np.pi * turn),
    )
    # First the cosine to the line of sight, which is spread alike at every speed.
    cuts, centres = np.linspace(0, 1, 65), CORE * np.sinh(y)
    cosines = [
        hats(cuts, np.abs(np.sqrt(1 - tilt) * along + np.sqrt(tilt) * across)).mean(axis=(1, 2))
        for tilt in rule.tilts
    ]
    matrix = np.einsum(
        "tac,vcu->tuva", cosines, hats(centres, np.outer(rule.speeds, cuts)), optimize=True
    )
    matrix = np.ascontiguousarray(matrix.reshape(len(cosines) * len(y), -1))
    shrink = 1 / np.sqrt(1 + (1 / 6 + 0.6**2) * step**2)
    widths, by_node = 0.6 * step * CORE * np.cosh(y), np.ascontiguousarray(matrix.T, np.float32)
    return Projection(centres * shrink, widths * shrink, matrix, by_node)


class Shells:
    """Shells over a sample's reach. Summed with f, each one's nodes give r³ν.

    Their speeds are in units of the trial potential's own, so they follow it. Shells that are to
    be ``projected`` share one unit.
    """

    def __init__(self, sample: Sample, radial: RadialGrid, projected: bool, level: int) -> None:
        low, high = sample.reach
        count = int(np.clip(np.ceil(np.log(high / low) / 0.24), 7, 48) * 1.25**level) + 1
        self.radii = np.geomspace(low, high, count)
        self.edges = np.append(0, np.geomspace(low, high, SLICES * (count - 1) + 1))
        middles = np.maximum(np.arange(len(self.edges) - 1) - 0.5, 0) / SLICES
        # From the shells to the slices between them, by a spline and by straight lines.
        self.smooth = CubicSpline(np.arange(count), np.eye(count))(middles)
        self.straight = hats(np.arange(count, dtype=float), middles)
        self.level, self._radial, self._projected = level, radial, projected
        self._typical, self._soft = np.log(sample.span[1]), sample.softening
        self._set_rule(level)

    def _set_rule(self, level: int) -> None:
        self.rule = rule_of(level)
        speeds, angles = self.rule.speeds, self.rule.angles
        self.v_r2 = np.outer(speeds, np.cos(angles)).ravel() ** 2
        self.v_t2 = np.outer(speeds, np.sin(angles)).ravel() ** 2

    def coarse(self) -> "Shells":
        """The same radii, with the nodes of the level before."""
        other = copy.copy(self)
        other._set_rule(max(self.level - 1, 0))
        return other

    def moments(self, f: Array, unit: Array) -> Array:
        """What each node adds to r³ν, and to that times the radial and each tangential variance."""
        pressure = f * unit[:, None] ** 2
        return np.array([f, pressure * self.v_r2, pressure * (self.v_t2 / 2)])

    def units(self, mass: Array) -> Array:
        """The unit of speed at each radius of the radial grid."""
        x, speeds = self._radial.x, self._radial.speeds(mass)
        usual = np.interp(self._typical, x, speeds)
        if self._projected:
            return np.full(len(x), usual)
        return np.where(x < self._typical, np.maximum(speeds, usual), speeds)

    def lay(self, units: Array) -> tuple[Array, np.ndarray]:
        """Each shell's unit of speed, and its nodes."""
        r, unit = self.radii[:, None], np.interp(np.log(self.radii), self._radial.x, units)[:, None]
        nodes = np.empty((len(r), len(self.v_r2), 4), np.float32)
        nodes[..., PLACE] = self._radial.place(r)
        nodes[..., KINETIC] = unit**2 * ((self.v_r2 + self.v_t2) / 2)
        nodes[..., MOMENTUM] = np.log((r * unit) ** 2 * self.v_t2 + self._soft**2)
        nodes[..., WEIGHT] = 3 * np.log(r * unit) + np.log(self.rule.volumes)
        return unit[:, 0], nodes
