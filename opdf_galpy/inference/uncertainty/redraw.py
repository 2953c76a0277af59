"""Confidence regions of a statistic with no known distribution, by redrawing phases.

Each tracer is moved to a random phase of its own orbit in a potential near the best fit,
which makes a steady sample whose truth is known. Refits of those show the method's scatter.
"""

from operator import itemgetter
from typing import Any

import numpy as np
from scipy import special

from ...core import Array
from ...core.phases import move_to_phases
from ...estimators.population import Population, joined, thinned
from ...estimators.score import Score
from ...potentials.models.space import STEP
from ...progress import progress
from ..search.moments import Moments
from ..search.statistics import ChiSquare, Statistic, frame_of
from .ends import End, Measure
from .regions import Regions, covariance_of, log_mass_of, quantile

WIDE = 0.15  # a standard deviation over which a region may be lopsided
RESAMPLES = 100
MAX_RESAMPLES = 100_000
MOST_TRACERS = 5000  # a larger sample is calibrated on this many, and the scatter scaled


class RedrawnRegions(Regions):
    """Intervals from the scatter of refits, and regions from the rise of their statistic."""

    def __init__(self, solution: Any, resamples: int) -> None:
        super().__init__(solution, cheap=False)
        inflation = solution.score.inflation
        share = min(1, MOST_TRACERS / sum(p.size for p in solution.populations))
        self._truths, self._refits, rises = _refit(solution, share, resamples)
        self._scale, self._rises = np.sqrt(share * inflation), np.maximum(rises, 0) * inflation
        misses = (self._refits - self._truths) * self._scale
        self.covariance = misses.T @ misses / resamples
        self.information, self.unit = covariance_of(self.covariance), self.threshold(0.9545, 1) / 4
        errors = np.sqrt(self.covariance.diagonal())
        room = np.minimum(self.best - self.space.low, self.space.high - self.best)
        # The statistic's own region counts too where it may be lopsided, or meet a bound.
        self._wide = errors.max() >= WIDE or np.any(room <= 5 * errors)
        if self._wide:  # the refits then scatter along a curve, which hides how narrow it is
            self.information = solution.score.surface.information(solution.score.best)

    def threshold(self, level: float, dimensions: int) -> float:
        """The rise of the statistic at the edge of a region, from a gamma fit to the refits'."""
        scale = (self._rises.var() + 1e-12) / (self._rises.mean() + 1e-6)
        shape = (self._rises.mean() + 1e-6) / scale * dimensions / len(self.best)
        return max(float(scale * special.gammaincinv(shape, level)), 1e-6)

    def _width(self, measure: Measure, level: float) -> Any:
        """The distance from the truth within which a share ``level`` of the refits lie.

        Beyond the level that the refits can resolve, the tail is taken to be Gaussian.
        """
        misses = [measure(x) - measure(t) for x, t in zip(self._refits, self._truths, strict=True)]
        resolved = min(level, 1 - 4 / len(misses))
        width = self._scale * np.quantile(np.abs(misses), resolved, axis=0, method="weibull")
        return width * np.sqrt(quantile(level) / quantile(resolved))

    def _scatter(self, measure: Measure, level: float, region: list[End]) -> list[End]:
        """The refits' range about the best value, or the ``region``'s ends where they are wider."""
        width, ends = self._width(measure, level), []
        for side, way in enumerate((-1, 1)):
            rivals = [End(measure(self.best) + way * width, self.best), *region[side : side + 1]]
            ends.append(max(rivals, key=lambda end, way=way: (end.open, way * end.value)))  # type: ignore[misc]
        return ends

    def extent(self, level: float, dimensions: int = 1) -> list[End]:
        level = float(special.chdtr(1, quantile(level, dimensions)))
        region, ends = self.corners(level) if self._wide else [], []
        for index, (low, high) in enumerate(zip(self.space.low, self.space.high, strict=True)):
            for end in self._scatter(itemgetter(index), level, region[2 * index : 2 * index + 2]):
                follows = end.follows if low + STEP < end.value < high - STEP else 1.0
                ends.append(end._replace(value=np.clip(end.value, low, high), follows=follows))
        return ends

    def interval(self, measure: Measure, level: float) -> list[End]:
        return self._scatter(measure, level, super().interval(measure, level) if self._wide else [])

    def band(self, radii: Array, level: float, of: str = "mass") -> tuple[Array, Array]:
        ends, imposed = np.zeros((2, 2, len(radii)))
        if self._wide:
            ends, imposed = super().band(radii, level, of)
        width = np.maximum(np.abs(ends), self._width(log_mass_of(self.space, radii, of), level))
        return width * [[-1], [1]], imposed


def _refit(solution: Any, share: float, count: int) -> tuple[Array, Array, Array]:
    """The truth of each redrawn sample, its fit, and the statistic's rise from one to the other."""
    surface, best, populations = solution.surface, solution.best, solution.populations
    space, mesh, rng = surface.space, surface.trials.mesh, np.random.default_rng(solution.seed)
    frame = surface.frame / np.sqrt(min(1, share * solution.score.inflation))
    pools = [
        joined(part.first for part in p.parts) if p.copies > 1 else p.pilot for p in populations
    ]
    samples = [
        (p, thinned(pool, int(np.ceil(share * p.size))), mesh.rule(p))
        for p, pool in zip(populations, pools, strict=True)
    ]

    def score(stand_ins: list[Population]) -> ChiSquare:
        return ChiSquare(Moments(Score, stand_ins, surface.trials), surface.priors)

    slopes = score([p.stand_in(orbits) for p, orbits, _ in samples]).jacobian(best, frame)
    axes = frame_of(slopes.T @ slopes)
    truths, refits, rises = [], [], []
    for _ in progress(range(count), "calibrating"):
        # The best fit sits in a dip of a rough statistic, and these orbits would keep that dip.
        truth = space.clip(best + frame @ rng.standard_normal(len(frame)) / 2)
        table = surface.trials(truth).table
        moved = [
            p.stand_in(move_to_phases(orbits, table, rule, rng.random(orbits.size)))
            for p, orbits, rule in samples
        ]
        pairs = zip(surface.estimators, moved, strict=True)
        estimators = [type(own)(population, mesh, **own.options) for own, population in pairs]
        redrawn = Statistic(estimators, surface.trials, surface.priors, frame)
        # As the real search did, start from the score's fit. One Newton step finds it well enough.
        start = truth - axes @ axes.T @ slopes.T @ score(moved).residuals([truth])[0]
        truths.append(truth)
        refits.append(redrawn.minimum(space.clip(start)))
        rises.append(np.diff(redrawn([refits[-1], truth]))[0])
    return np.array(truths), np.array(refits), np.array(rises)
