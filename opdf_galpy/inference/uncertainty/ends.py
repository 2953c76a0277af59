"""How far a number can go before a sum of squares rises by a given amount.

It is a Gauss-Newton search. Each step goes to the edge of the region that the linearised
residuals would give, and is then bent to follow the region where that is a curved valley.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...core import Array
from ...potentials.models.space import STEP, Space
from ..search.statistics import WIDEST, frame_of

Measure = Callable[[Array], Any]  # a number that depends on the point

TOLERANCE = 2e-3  # the squared miss, as a share of the rise, of a step that ends the search
APART = 1.0  # points whose coordinates differ by more may be in different lobes
NEAR = 0.1  # a region that comes this close to a bound reaches it
MOST_STEPS = 40
SENSITIVE = 0.25  # an end that follows a bound by more than this, in ln per ln, is no measurement


class End(NamedTuple):
    """One end of an interval."""

    value: float
    point: Array
    follows: float = 0.0  # how far it moves with a bound that is not the user's knowledge
    imposed: float = 0.0  # the share of its distance from the best fit that priors and bounds set

    @property
    def open(self) -> bool:
        """Whether the search's bounds set it, and not the data."""
        return self.follows > SENSITIVE


class _Place(NamedTuple):
    point: Array
    value: float
    slope: Array
    residuals: Array
    jacobian: Array


class _Step(NamedTuple):
    move: Array
    force: float  # half the rise of the statistic for a unit gain in the number
    free: np.ndarray  # the coordinates that no bound holds
    inverse: np.ndarray  # of the curvature among those
    cornered: bool  # whether bounds hold every coordinate that matters


def _step(
    space: Space, x: Array, slope: Array, gradient: Array, hessian: Array, room: float
) -> _Step:
    """The bounded move d with the greatest slope·d, for 2 gradient·d + d·hessian·d = room."""
    free, move, force = np.ones(len(x), bool), np.zeros(len(x)), 0.0
    while True:
        move[free] = 0
        inverse = np.linalg.inv(hessian[free][:, free])
        downhill, gain = (gradient + hessian @ move)[free], slope[free]
        left = room - move @ (2 * gradient + hessian @ move) + downhill @ inverse @ downhill
        cornered = np.abs(gain).max(initial=0) <= 1e-6 * np.abs(slope).max()
        if not cornered:
            force = float(np.sqrt(max(float(left), 1e-6) / (gain @ inverse @ gain)))
        move[free] = inverse @ (force * gain - downhill)
        allowed = space.clip(x + move) - x
        if not (beyond := np.abs(move - allowed) > 1e-12).any():
            return _Step(move, force, free, inverse, bool(cornered))
        first = np.flatnonzero(beyond)[np.argmin(allowed[beyond] / move[beyond])]
        free[first], move[first] = False, allowed[first]


class Edge:
    """Finds the ends of intervals on a surface that has ``residuals`` and their ``jacobian``.

    The bounds of a parameter that has a prior count as knowledge, like those that the user set.
    """

    def __init__(self, surface: Any, best: Array) -> None:
        self.surface, self.space, self.best = surface, surface.space, best
        self._told = surface.priors.held | np.isin(self.space.names, list(surface.priors.meta))
        self._at_best = residuals, jacobian = surface.residuals([best])[0], surface.jacobian(best)
        self.least, self.frame = residuals @ residuals, frame_of(jacobian.T @ jacobian)

    def reached(self, x: Array) -> np.ndarray:
        """The bounds near a point, by which a model with a shape may have another lobe."""
        return ~self.space.inside(x, NEAR) & self.space.having("shape").any()

    def ends(
        self, measure: Measure, rise: float, known: list[Array], takes_rows: bool = False
    ) -> list[End]:
        """The least and greatest of a number. ``known`` points of the region may beat a search.

        A measure that ``takes_rows`` of points is called less often.
        """

        def each(points: Array) -> Array:
            if takes_rows or points.ndim == 1:
                return measure(points)
            return np.array([measure(x) for x in points])

        here, slope = measure(self.best), self._slope(each, self.best)
        if not np.isfinite(slope).all() or not slope.any():
            return [End(here, self.best)] * 2
        values, ends = each(np.array(known)) if known else np.empty(0), []
        for way in (-1, 1):

            def signed(x: Array, way: int = way) -> Any:
                return way * each(x)

            end, starts = self._farthest(signed, rise, self.best, way * slope), []
            if known and (way * values).max() > end.value + 1e-3 * (end.value - way * here):
                starts.append(known[np.argmax(way * values)])
            distances = [np.abs(x - end.point) @ self.reached(x) for x in known]
            if max(distances, default=0) > APART:
                starts.append(known[np.argmax(distances)])
            for start in starts:
                end = max(end, self._farthest(signed, rise, start), key=lambda end: end.value)
            ends.append(end._replace(value=way * end.value))
        return ends

    def _slope(self, measure: Measure, x: Array) -> Array:
        values = measure(np.vstack([x, x + self.space.steps]))
        return (values[1:] - values[0]) / STEP

    def _farthest(self, measure: Measure, rise: float, x: Array, slope: Any = None) -> End:
        """The greatest of a number, from a start ``x``."""
        surface, space, ceiling = self.surface, self.space, self.least + rise
        linear = self._at_best
        if slope is None:
            slope = self._slope(measure, x)
            linear = surface.residuals([x])[0], surface.jacobian(x, self.frame)
        here = inside = _Place(x, measure(x), slope, *linear)  # the best that is in the region
        damping = rise / WIDEST**2
        for attempt in range(MOST_STEPS + 1):
            # Only a rough surface takes every step, among cusps that its slopes smooth over.
            x, value, slope, residuals, jacobian = here if attempt < MOST_STEPS else inside
            hessian, cost = jacobian.T @ jacobian + damping * np.eye(len(x)), residuals @ residuals
            step = _step(space, x, slope, residuals @ jacobian, hessian, ceiling - cost)
            aim = residuals + jacobian @ step.move
            ahead, found = self._bent(x + step.move, aim, jacobian, step, rise)
            reached, spent = measure(ahead), found @ found
            misses = [
                np.square(found - aim).sum(),
                (spent - aim @ aim) ** 2 / (4 * rise),
                (step.force * (reached - value - slope @ step.move)) ** 2 / rise,
            ]
            if sum(misses) + damping * step.move @ step.move < TOLERANCE * rise:
                if aim @ aim < ceiling + TOLERANCE * rise:
                    reached += 0 if step.cornered else (ceiling - spent) / (2 * step.force)
                    return self._end(measure, reached, ahead, slope, found @ jacobian, step)
                here, damping = inside, 16 * damping + rise  # it fell into a dip beyond the edge
                continue
            gained = 2 * step.force * (reached - value) - (spent - cost)
            hoped = 2 * step.force * slope @ step.move - (aim @ aim - cost)
            damping *= 0.25 if gained > 0.6 * hoped else 1 if gained > 0.25 * hoped else 4
            if gained > 0:
                slopes = self._slope(measure, ahead), found, surface.jacobian(ahead, self.frame)
                here = _Place(ahead, reached, *slopes)
                if spent < ceiling + 10 * TOLERANCE * rise and reached > inside.value:
                    inside = here
        return self._end(measure, value, x, slope, residuals @ jacobian, step)

    def _bent(
        self, x: Array, aim: Array, jacobian: Array, step: _Step, rise: float
    ) -> tuple[Array, Array]:
        """A point near ``x`` whose residuals are closer to those aimed at, and its residuals."""
        found = self.surface.residuals([x])[0]
        for _ in range(2):
            back = np.zeros(len(x))
            back[step.free] = step.inverse @ ((aim - found) @ jacobian)[step.free]
            if np.square(jacobian @ back).sum() < TOLERANCE * rise / 2:
                break
            other = self.surface.residuals([moved := self.space.clip(x + back)])[0]
            if np.square(other - aim).sum() >= np.square(found - aim).sum():
                break
            x, found = moved, other
        return x, found

    def _end(
        self, measure: Measure, value: float, x: Array, slope: Array, gradient: Array, step: _Step
    ) -> End:
        """An end, with how it would move if the bounds and the priors were wider."""
        space, (residuals, jacobian) = self.space, self._at_best
        outward = (x > space.high - STEP).astype(int) - (x < space.low + STEP)
        if step.cornered:
            return End(value, x, float(np.max(outward * slope)), 1.0)
        # A best fit on the same bound would move too, and take the edge with it.
        gradient = gradient - (np.abs(self.best - x) < 2 * STEP) * (residuals @ jacobian)
        follows = np.maximum(outward * (slope - gradient / step.force), 0)
        costs = [np.square(self.surface.priors.alone(point)).sum() for point in (x, self.best)]
        by_priors = (costs[0] - costs[1]) / step.force
        distance = max(value - measure(self.best), 1e-12)
        imposed = (by_priors + follows @ np.abs(x - self.best)) / distance
        follows[space.chosen(outward) | self._told] = 0
        return End(value, x, float(follows.max()), float(imposed))
