"""The fit by the orbit score, from which every method but the default starts."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize, special

from ...core import Array
from ...estimators.mean_phase import MeanPhase
from ...estimators.mesh import LEVELS
from ...estimators.phases import steadiness
from ...estimators.population import Population, thinned
from ...estimators.score import Score, ScoreAndPhase
from ...potentials.models.space import SHAPES, Space
from .moments import Moments, whiten
from .statistics import ROOT, ChiSquare, Residuals, frame_of
from .trials import Trials

SEARCHED = 4096  # the most tracers of a population on which the starts are tried
UNIFORM = 2.5  # an Anderson-Darling distance that 19 steady samples in 20 stay under
CLOSE = 9.0  # minima of χ² that differ by less are rivals
SHARPER = 1.7  # the mean phase joins the score where it is this many times as sensitive
TOLERANCE = 0.05  # standard deviations by which a finer mesh may move the sums


def balanced(mean_phase: Moments, x: Array) -> Array:
    """The point with its amplitudes scaled together to make the mean phase zero."""
    space = mean_phase.trials.space
    rising = space.having("amplitude")
    if not rising.any():
        return x

    def excess(shift: float) -> float:
        return mean_phase([space.clip(x + shift * rising)])[0, 0]

    way = -np.sign(excess(0))
    room = np.abs((space.high if way > 0 else space.low) - x)[rising].max()
    near, far = 0.0, 1.0
    while way * excess(way * far) < 0:
        if far >= room:
            return space.clip(x + way * far * rising)
        near, far = far, 2 * far
    return space.clip(x + optimize.brentq(excess, way * near, way * far, xtol=0.01) * rising)


def _search(squares: ChiSquare) -> Array:
    """The lowest of the minima from several shapes.

    The score can have a false root far from the truth. Among minima that it cannot tell apart,
    the phases decide, and a root at which they are uniform ends the search.
    """
    space, populations, trials = squares.space, squares.moments.populations, squares.moments.trials
    few = [p.stand_in(thinned(p.pilot, 512)) for p in populations]
    mean_phase, found = Moments(MeanPhase, few, trials), []
    for shape in SHAPES if space.having("shape").any() else SHAPES[:1]:
        x = squares.minimum(balanced(mean_phase, space.shaped(shape)))
        tests = (steadiness(p, trials(x).table, trials.mesh.rule(p)) for p in populations)
        found.append((squares([x])[0], max(test.anderson_darling for test in tests), x))
        if found[-1][0] < ROOT and found[-1][1] < UNIFORM:
            break
    least = min(value for value, _, _ in found)
    close = [entry for entry in found if entry[0] < least + CLOSE]
    return min(close, key=lambda entry: entry[0] + max(entry[1] - UNIFORM, 0))[2]


def _rich_in_circular_orbits(squares: ChiSquare, best: Array) -> bool:
    """Whether the mean phase responds to the mass far more sharply than the score does."""
    space, moments = squares.space, squares.moments
    rising = space.having("amplitude")
    if not rising.any():
        return False
    step = 0.5 * rising / np.sqrt(sum(p.effective_size for p in moments.populations))
    points = [space.clip(best - step), space.clip(best + step)]
    phase, score = (
        np.linalg.norm(np.diff(tests(points), axis=0))
        for tests in (Moments(MeanPhase, moments.populations, moments.trials), moments)
    )
    return bool(phase > SHARPER * score)


def _fit_pilots(
    populations: Sequence[Population], space: Space, priors: Residuals, scale: float
) -> tuple[ChiSquare, Array]:
    """Fit the pilots, choosing the tests and a mesh fit for errors ``scale`` times smaller."""
    pilots = [population.stand_in(population.pilot) for population in populations]

    def on(level: int, tests: type[Score]) -> ChiSquare:
        return ChiSquare(Moments(tests, pilots, Trials(space, populations, level)), priors)

    tests, squares = Score, on(0, Score)
    few = [p.stand_in(thinned(p.pilot, SEARCHED)) if p.size > SEARCHED else p for p in pilots]
    best = _search(ChiSquare(Moments(Score, few, squares.moments.trials), priors))
    if few != pilots:
        best = squares.minimum(best)
    if _rich_in_circular_orbits(squares, best):
        tests, squares = ScoreAndPhase, on(0, ScoreAndPhase)
        best = squares.minimum(balanced(Moments(MeanPhase, pilots, squares.moments.trials), best))
    for level in range(1, len(LEVELS)):
        finer = on(level, tests)
        if scale * np.abs(finer.residuals([best]) - squares.residuals([best])).max() < TOLERANCE:
            break
        squares, best = finer, finer.minimum(best)
    return squares, best


class ScoreFit:
    """The score's best fit, on a fine enough mesh, and what clumps and noise do to its errors.

    Attributes
    ----------
    surface : ChiSquare
        The score's χ², with the whole covariance.
    best : ndarray
        Its minimum.
    with_phase : bool
        Whether the mean phase is among its tests.
    clumping, inflation : float
        The mean factor by which clumps multiply the variance, and the greatest by which clumps
        and measurement errors together do.
    """

    def __init__(
        self,
        populations: Sequence[Population],
        space: Space,
        priors: Residuals,
        groups: int,
        excess: float,
    ) -> None:
        """``groups`` and ``excess`` are as in `Moments`."""
        scale = np.sqrt(max(p.size / p.pilot.size for p in populations))
        squares, best = _fit_pilots(populations, space, priors, scale)
        self.trials, tests = squares.moments.trials, type(squares.moments.tests[0])
        self.with_phase = tests is ScoreAndPhase
        plain = Moments(tests, populations, self.trials)
        squares = ChiSquare(plain, priors, frame_of(squares.information(best) * scale**2))
        if any(p.copies > 1 or p.size > p.pilot.size for p in populations):
            best = squares.minimum(best)
        moments = Moments(tests, populations, self.trials, groups, excess)
        tally = moments.tallies([best])[0]
        if groups or excess > 1:
            squares = ChiSquare(moments, priors)
            best = squares.minimum(best)
        own = plain.tallies([best])[0].own if groups else tally.own
        clumped, whole = (
            np.linalg.eigvalsh(whiten(own, whiten(own, covariance(moments.excess)).T))
            for covariance in (tally.sampling, tally.covariance)
        )
        self.clumping, self.inflation = max(1.0, clumped.mean()), max(1.0, whole[-1])
        self.surface, self.best = squares, best

    @property
    def tension(self) -> float:
        """The chance of so large a least χ², which is zero unless something prevents a root."""
        residuals, space = self.surface.residuals([self.best])[0], self.surface.space
        spare = len(residuals) - int(space.inside(self.best).sum())
        return float(special.chdtrc(max(spare, 1), residuals @ residuals))
