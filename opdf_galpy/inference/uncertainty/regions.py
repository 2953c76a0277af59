"""The points at which a statistic is within a quantile of its minimum, and ranges over them."""

from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import special

from ...core import Array
from ...potentials.models.measures import measure
from ...progress import progress
from .ends import SENSITIVE, Edge, End, Measure
from .surrogate import Surrogate

VAGUE = 0.1  # the precision, in each coordinate, that stands in for all priors
FARTHEST = 25.0  # in ln r from the best radius: beyond it a band keeps its width


def quantile(level: float, dimensions: int = 1) -> float:
    """The χ² below which a share ``level`` of the distribution lies."""
    return float(special.chdtri(dimensions, 1 - level))


def covariance_of(information: Array) -> Array:
    """The inverse, with a huge variance along any direction that the data do not constrain."""
    values, directions = np.linalg.eigh(information)
    return directions / np.maximum(values, 1e-6) @ directions.T


def no_priors(x: Array) -> Array:
    """No residual at any point."""
    return np.empty((*np.shape(x)[:-1], 0))


def log_mass_of(space: Any, radii: Array, of: str = "mass") -> Measure:
    """ln M(<radii), or another `measure`, as a function of the point."""
    function = measure(space.model, radii, of)
    return lambda x: function(space.values(x))


def best_radius(solution: Any, information: Array) -> float:
    """Where the tracers' own ``information`` weighs the unknown part of the mass most precisely."""
    space, best = solution.space, solution.best
    if len(best) == 1:
        return space.scales.r_median
    radii = np.geomspace(space.scales.r_min, space.scales.r_max, 400)
    log_mass, rising = log_mass_of(space, radii), space.having("amplitude")
    # Baryons that are fixed, or held by a prior, would draw the answer to where they dominate.
    unknown = rising & ~solution.priors.held
    least = log_mass(np.where(unknown if unknown.any() else rising, space.low, best))
    share = -np.expm1(least - log_mass(best))
    if share.max() < 1e-3:
        return space.scales.r_median
    covariance = covariance_of(information + VAGUE * np.eye(len(best)))
    slopes = space.gradient(log_mass, best)
    variance = np.einsum("ir,ij,jr->r", slopes, covariance, slopes)
    fair = (share > share.max() / 2) & slopes.any(axis=0)
    return float(radii[fair][np.argmin(variance[fair] / share[fair] ** 2)])


class Regions:
    """The confidence regions of a solution whose statistic follows χ².

    They are found on its surface itself if that is ``cheap``, and else on a `Surrogate`.
    """

    unit = 1.0  # the statistic's rise at one standard deviation

    def __init__(self, solution: Any, cheap: bool = True) -> None:
        self.solution, self.space, self.best = solution, solution.space, solution.best
        self._cheap = cheap
        self._corners: dict[float, list[End]] = {}
        self._masses: dict[tuple[int, float, str], list[End]] = {}

    @cached_property
    def information(self) -> Array:
        """The inverse of the covariance."""
        return self.solution.surface.information(self.best)

    @cached_property
    def covariance(self) -> Array:
        """Of the coordinates."""
        return covariance_of(self.information)

    @cached_property
    def edge(self) -> Edge:
        """What finds the ends of intervals."""
        surface = self.solution.surface
        if not self._cheap:
            surface = Surrogate(surface, self.best, self.information, self.unit)
        return Edge(surface, self.best)

    def threshold(self, level: float, dimensions: int) -> float:
        """The rise of the statistic at the edge of a region in so many parameters."""
        return quantile(level, dimensions)

    def corners(self, level: float, dimensions: int = 1) -> list[End]:
        """The low and high end of each coordinate in turn, over the region."""
        rise = self.threshold(level, dimensions) / self.unit
        if rise not in self._corners:
            ends: list[End] = []
            for _ in range(2):  # again, if the later ends show lobes that the earlier ones missed
                known, ends = [end.point for end in ends], []
                for index in range(len(self.best)):
                    ends += self.edge.ends(itemgetter(index), rise, known)
                    known += [end.point for end in ends[-2:]]
                if not any(self.edge.reached(point).any() for point in known):
                    break
            self._corners[rise] = ends
        return self._corners[rise]

    def extent(self, level: float, dimensions: int = 1) -> list[End]:
        """The intervals of the coordinates, in the order of `corners`."""
        return self.corners(level, dimensions)

    def _range(self, measure: Measure, level: float, takes_rows: bool = False) -> list[End]:
        known = [end.point for end in self.corners(level)]
        return self.edge.ends(measure, self.threshold(level, 1) / self.unit, known, takes_rows)

    def interval(self, measure: Measure, level: float) -> list[End]:
        """The least and greatest of a number."""
        return self._range(measure, level)

    @cached_property
    def _flattened(self) -> bool:
        """Whether the circular velocity does not simply follow from the enclosed mass."""
        radii = self.best_radius * np.logspace(-3, 1, 9)
        plane, sphere = (log_mass_of(self.space, radii, of)(self.best) for of in ("speed", "mass"))
        return not np.allclose(plane, sphere, rtol=0, atol=1e-6)

    @cached_property
    def best_radius(self) -> float:
        """Where the tracers alone weigh the unknown part of the mass most precisely."""
        information = self.information
        if len(self.solution.priors(self.best)):
            information = self.solution.surface_with(no_priors).information(self.best)
        return best_radius(self.solution, information)

    @cached_property
    def _grid(self) -> Array:
        """ln of the radii over `best_radius` at which bands are found: even among the tracers."""
        low, high = np.log(np.array(self.space.scales)[[0, 2]] / self.best_radius)
        step, sides = np.clip((high - low) / (3 * len(self.best)), 0.25, 0.5), []
        for reach in (-low, high):
            side = [0.0]
            while side[-1] < FARTHEST:
                side.append(side[-1] + step + max(side[-1] - reach, 0) / 2)
            sides.append(np.array(side))
        return np.concatenate([-sides[0][:0:-1], sides[1]])

    def band(self, radii: Array, level: float, of: str = "mass") -> tuple[Array, Array]:
        """The ends of `log_mass_of` less its best value, and the share of each that is imposed.

        Both have two rows. The ends are found on a fixed grid. Between two nodes, the square of
        the width is that of each node's own profile, plus a parabola that meets the other node.
        """
        grid, of = self._grid, "mass" if of == "speed" and not self._flattened else of
        place = np.interp(np.log(radii / self.best_radius), grid, np.arange(len(grid)))
        squares, follows, imposed = np.zeros((3, 2, len(radii)))
        needed = np.union1d(np.floor(place), np.ceil(place)).astype(int)
        at = self.best_radius * np.exp(grid[needed])
        log_mass = log_mass_of(self.space, np.concatenate([at, radii]), of)
        centre = log_mass(self.best)
        found = [self._at_node(node, level, of) for node in progress(needed, "mass intervals")]
        widths = np.square(
            [[end.value for end in ends] for ends in found] - centre[: len(at), None]
        )
        for index, (node, ends) in enumerate(zip(needed, found, strict=True)):
            near = np.flatnonzero(np.abs(place - node) < 1)
            offset = place[near] - node
            other, weight = index + np.sign(offset).astype(int), 1 - np.abs(offset)
            for side, end in enumerate(ends):
                own = np.square(log_mass(end.point) - centre)
                own *= widths[index, side] / own[index] if own[index] else 1
                gap = widths[other, side] - own[other]
                squares[side, near] += weight * (own[len(at) + near] + gap * offset**2)
                follows[side, near] += weight * end.follows
                imposed[side, near] += weight * end.imposed
        is_open = follows > SENSITIVE
        width = np.where(is_open, np.inf, np.sqrt(np.maximum(squares, 0)))
        return width * [[-1], [1]], np.where(is_open, 1, imposed)

    def _at_node(self, node: int, level: float, of: str) -> list[End]:
        if (key := (node, level, of)) not in self._masses:
            log_mass = log_mass_of(self.space, self.best_radius * np.exp(self._grid[[node]]), of)
            self._masses[key] = self._range(lambda x: log_mass(x)[..., 0], level, takes_rows=True)
        return self._masses[key]
