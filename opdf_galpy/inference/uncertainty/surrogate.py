"""A smooth, cheap surface in place of one that is rough, or slow because the tracers are many."""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from scipy.interpolate import RBFInterpolator

from ...core import Array
from ...posterior.quadratic import MassSurface
from ...progress import progress
from ..search.statistics import WIDEST
from .ends import Edge
from .profiling import minimise_over

# The rises, in each round, at whose ends the statistic is compared with its surrogate.
ROUNDS = ((4,), (1, 12), (1, 4), (1, 4), (1, 4, 12))
AGREED = 0.03  # in the logarithm of the rise
LINEAR = 0.02  # with standard deviations under this, there is nothing to compare
LONG = 0.5  # a standard deviation over which the region is a long valley
ACROSS = np.array([-2, -0.8, 0, 0.8, 2])  # its samples, in standard deviations from the last floor
HIGHEST = 13.0  # the height of its floor at which a walk along it ends
REACH = 3.0  # the standard deviations over which a correction varies
OFFSET = 1e4  # makes the correction a square, with no curvature of its own


class Surrogate(MassSurface):
    """The quadratic in ln M that has a statistic's ``information`` at its minimum, corrected.

    The statistic is worked out at the ends of this surface's own intervals, and the ratio of the
    two is interpolated. ``unit`` is the statistic's rise at one standard deviation.
    """

    def __init__(self, surface: Any, best: Array, information: Array, unit: float = 1.0) -> None:
        space, priors, size = surface.space, surface.priors, len(best)
        low, high = space.scales.r_min, space.scales.r_max
        radii = np.geomspace(low, high, 2 * size + 6)[1:-1]
        mass = space.model.mass_function(radii)
        centre = np.maximum(mass(space.values(best)), 1e-100)
        slopes = space.gradient(lambda x: mass(space.values(x)), best) / centre
        to_point = np.linalg.pinv(slopes, 1e-7)
        known = space.gradient(priors, best)
        own = to_point @ (information - known @ known.T) @ to_point.T
        slope = to_point @ known @ priors(best)
        super().__init__(space, priors, radii, np.log(centre), slope, own)
        self._best, self._centre = best, super().residuals([best])[0]
        self._ratio: Any = None
        if np.linalg.eigvalsh(information)[0] < LINEAR**-2:
            self._correct(surface, unit)

    def _correct(self, surface: Any, unit: float) -> None:
        best, least = self._best, surface([self._best])[0]
        measures: list[Any] = [itemgetter(index) for index in range(len(best))]
        for column in np.linspace(1, len(self.radii) - 2, 3).astype(int) if len(best) > 1 else ():
            measures.append(lambda x, column=column: self.log_masses([x])[0, column])

        def height(points: Any) -> Array:
            return np.maximum(1 + (surface(list(points)) - least) / unit, 0.5)

        known = [(best, 1.0), *self._walk(Edge(self, best), height)]
        for rises in progress(ROUNDS, "intervals"):
            edge = Edge(self, best)
            new = [end.point for rise in rises for m in measures for end in edge.ends(m, rise, [])]
            expected, found = 1 + self(new) - edge.least, height(new)
            known += zip(new, found, strict=True)
            points, heights = map(np.array, zip(*known, strict=True))
            places, plain = self._places(points, super().residuals(points))
            self._ratio = RBFInterpolator(
                places,
                np.log(heights / plain),
                kernel="inverse_multiquadric",
                epsilon=1 / REACH,
                smoothing=1e-5,
            )
            if np.abs(np.log(found / np.maximum(expected, 0.5))).max() < AGREED:
                break

    def _walk(self, edge: Edge, height: Callable[[Any], Array]) -> Iterator[tuple[Array, float]]:
        """Points across a long valley, with their heights, as its true floor is followed."""
        space, lengths = self.space, np.linalg.norm(edge.frame, axis=1)
        lengths[space.having("amplitude")] = 0
        index = lengths.argmax()
        others = np.delete(np.arange(len(lengths)), index)
        if lengths[index] < LONG or not len(others):
            return
        for bound in space.low[index], space.high[index]:
            x, offset, start = self._best.copy(), 0.0, self._best[index]
            for place in np.linspace(start, bound, int(np.ceil(abs(bound - start) / 0.8)) + 1)[1:]:
                x[index] = place
                minimise_over(self, x[None], others, edge.least)
                _, sizes, axes = np.linalg.svd(self.jacobian(x)[:, others])
                axis = np.insert(axes[0] * np.copysign(1, axes[0].sum()), index, 0)
                offsets = offset + ACROSS
                points = space.clip(x + np.outer(offsets / max(sizes[0], 1), axis))
                heights = height(points)
                yield from zip(points, heights, strict=True)
                offset = offsets[heights.argmin()]
                if heights.min() > HIGHEST:
                    break

    def _places(self, points: Any, residuals: Array) -> tuple[Array, Array]:
        """Coordinates in which the region is round, and one more than the uncorrected rise."""
        places = np.hstack([residuals - self._centre, (points - self._best) / WIDEST])
        rise = np.square(residuals).sum(axis=1) - self._centre @ self._centre
        return places, 1 + np.maximum(rise, 0)

    def residuals(self, points: Sequence[Array] | Array) -> Array:
        residuals = super().residuals(points)
        if self._ratio is None:
            return residuals
        places, plain = self._places(points, residuals)
        excess = plain * np.expm1(self._ratio(places))
        return np.column_stack([residuals, np.sqrt(np.maximum(OFFSET + excess, 0))])
