"""The default method: the posterior of a potential and a distribution function."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from itertools import compress
from typing import Any

import astropy.units as u
import numpy as np
from scipy import special

from ...checks.agreement import agreement
from ...checks.clumps import clumping
from ...checks.goodness import goodness
from ...checks.predicted import predicted
from ...core import Array
from ...core.threads import one_blas_thread
from ...estimators.phases import resolve, steadiness
from ...estimators.population import Population, prepare
from ...estimators.weighted_score import scored, summed
from ...posterior.blocks import settings_of
from ...posterior.blocks.binaries import REFERENCE as BINARIES
from ...posterior.blocks.distance import distance_error
from ...posterior.blocks.scatter import departure_of
from ...posterior.fitting import Fit, Score, quadratic_surface, scales_of
from ...posterior.marginal import Quadratic
from ...posterior.point import Point
from ...posterior.profiles import Profiles
from ...posterior.sample import Sample
from ...posterior.weights import quantile
from ...potentials.models import lmc
from ...potentials.models.model import Model
from ...potentials.models.priors import Normal
from ...potentials.profiles.definitions import MassDefinition
from ...tracers.census import Census, Groups, refuse_too_few
from ...tracers.tracers import Tracers
from ...units import G, number, positive
from ..uncertainty.regions import covariance_of
from .base import Problem, Solution

NAMED = 10_000  # the most interlopers of a population that a result names


class DistributionSolution(Solution):
    """Draws from the posterior. The ``surface`` is its Fisher approximation.

    The ``ideal_surface`` is that with no scatter.
    """

    weak_priors = True

    def __init__(self, problem: Problem) -> None:
        self._rng = copy.deepcopy(problem.rng)  # so that a refit draws as a new fit would
        self.groups = Groups(problem.sources if problem.clumps else [], partial=True)
        censuses = [Census(source, isinstance(source, Tracers)) for source in problem.sources]
        self.complete = [_complete(census, self.groups) for census in censuses]
        moved = bool(problem.options.get("perturber"))
        factors = [clumping(e, moved) if e and problem.clumps else 1.0 for e in self.complete]
        total = (
            0 if moved else sum(census.effective_size for census in censuses)
        )  # the score needs orbits
        interlopers = bool(problem.options.get("interlopers", True))
        halo = (problem.model.definition or MassDefinition()).renamed("200c")
        period = np.sqrt(halo.radius(1.0) ** 3 / G) * (problem.scatter != 0)
        self.samples = [
            Sample(census, self.groups, problem.errors, factor, total, interlopers, period)
            for census, factor in zip(censuses, factors, strict=True)
        ]
        free = len(problem.model.free_names)
        refuse_too_few(self.samples, self.groups, 3 * min(free, 2) + 2, free)
        self.corrected = any(sample.noisy for sample in self.samples)
        super().__init__(problem, scales_of(self.samples))
        self.anisotropy = _mean_and_width(problem.options.get("anisotropy"))
        each = enumerate(zip(self.samples, self.complete, strict=True))
        self._scored = {i: rows for i, (sample, rows) in each if rows and sample.scored > 1e-3}
        self._chances: dict[int, Array] = {}
        self._scores: dict[int, Quadratic] = {}
        score = self._score if self._scored else None
        self._fit(score)
        pairs = zip(self.samples, self.fit.points, strict=True)
        again = [sample.looked_again(point.mixed.chance) for sample, (point, _) in pairs]
        if again != self.samples:  # the first look was wrong, and it had set the fit's scales
            self.samples = again
            super().__init__(problem, scales_of(again))
            self._fit(score)
        for point, _ in self.fit.points:
            _refuse_lost(point)
        self.best, quadratic = self.fit.whole.centre, (self.fit.widened or self.fit).quadratic
        self.surface = quadratic_surface(self.fit.potentials, quadratic)
        self.ideal_surface = quadratic_surface(self.fit.potentials, self.fit.quadratic)

    def _fit(self, score: Score | None) -> None:
        dark = any(each["darkness"] >= 0 for each in self.space.model.meta["components"])
        self.departure = departure_of(self.samples, dark, self.problem.scatter)
        settings = settings_of(self.samples, *map(self.problem.options.get, ("sun", "perturber")))
        given = self.anisotropy, score, self.departure, settings, self._rng
        self.fit = Fit(self.samples, self.space, self.priors, *given)

    def _score(self, points: list[Point], x: Array) -> Quadratic:
        model, values = self.space.model, self.space.values(x)
        origin = np.log(model.mass_function(points[0].likelihood.radial.anchors)(values))
        for index, rows in self._scored.items():
            parts = scored(rows, points[index], model, values)
            self._scores[index], self._chances[index] = summed(parts, origin)
        return reduce(Quadratic.plus, self._scores.values())

    def statistic(self, points: Sequence[Array]) -> Array:
        """-2 ln of the marginal likelihood, over its value at the centre, plus the priors' χ²."""
        x = np.vstack([self.best, *points])
        fit, log_mass = self.fit, self.fit.potentials.log_mass(x)
        values = fit.widened.smooth(log_mass) if fit.widened else fit.surface(log_mass)
        values += fit.log_resolved(log_mass)
        return 2 * (values[0] - values[1:]) + np.square(self.priors(x[1:])).sum(axis=1)

    @property
    def half_radius(self) -> float:
        shares = [s.look.members * s.effective_size / s.look.members.sum() for s in self.samples]
        radii = np.concatenate([sample.r for sample in self.samples])
        return float(quantile(radii, np.concatenate(shares), 0.5))

    def _tension(self) -> float:
        """The chance that a free M(r), or the model unbounded, would fit so much better."""
        surface, firm = self.surface, np.square(self.surface.whitening).sum(axis=0)
        firm /= firm + 4  # a direction counts as far as the data set it to better than a half
        x = surface.minimum(self.best, 10)
        residuals = surface.residuals([x])[0][: len(firm)]
        free = special.chdtrc(max(firm.sum(), 1), firm @ residuals**2)
        slopes = surface.jacobian(x)[: len(firm)] * np.sqrt(firm)[:, None]
        step, _, rank, _ = np.linalg.lstsq(slopes, np.sqrt(firm) * residuals)
        unbounded = special.chdtrc(max(rank, 1), np.square(slopes @ step).sum())
        return float(special.bdtrc(0, 2, min(free, unbounded)))

    def _agreement(self) -> dict[str, Any] | None:
        """Each population may depart from an ideal system in its own way."""
        fit, each = self.fit, list(self.fit.marginal.each)
        if len(each) == 1:
            return None
        for index, score in self._scores.items():
            each[index] = each[index].plus(score)
        slopes = self.space.gradient(fit.potentials.log_mass, fit.marginal.peaks[0].x)
        return agreement([own.widened(fit.scatter) for own in each], slopes, fit.among)

    @cached_property
    def _profiles(self) -> list[Profiles]:
        return [Profiles(self.fit, index) for index in range(len(self.samples))]

    @cached_property
    def predicted(self) -> list[dict[str, Any]]:
        """Each population's data beside what the fit predicts."""
        with one_blas_thread():
            return [predicted(profiles) for profiles in self._profiles]

    @property
    def among_tracers(self) -> Array:
        """The range of radius that holds all but the innermost and outermost few members."""
        each = zip(self.samples, self.fit.points, strict=True)
        weights = np.concatenate(
            [s.weight * p.mixed.chance / s.weight.sum() * s.independent for s, (p, _) in each]
        )
        return quantile(
            np.concatenate([sample.r for sample in self.samples]), weights, [0.02, 0.98]
        )

    def _piled(self) -> dict[str, float]:
        """The parameters whose draws crowd at one of their bounds, with that bound."""
        space, draws = self.space, self.fit.whole.x
        found: dict[str, float] = {}
        for ends, name in [(space.low, "low"), (space.high, "high")]:
            gaps = np.abs(draws - ends)
            near, next_ = (
                np.mean(gaps // (np.median(gaps, axis=0) / 2) == k, axis=0) for k in (0, 2)
            )
            crowded = (near > 1.3 * next_) & (near > 0.2)
            found |= {p.name: float(getattr(p, name)) for p in compress(space.parameters, crowded)}
        return found

    def _settings(self, index: int | None) -> dict[str, Any]:
        """What was fitted of the frame, for one population or for all."""
        records = [found for block, found in self.fit.frame.records() if block.population == index]
        return {key: value for found in records for key, value in found.items()}

    def record(self, best: Model) -> dict[str, Any]:
        references = [BINARIES] * any("binaries" in sample.record for sample in self.samples)
        return (
            {"perturber": None}
            | self._settings(None)
            | {
                "effective_tracers": float(sum(sample.independent for sample in self.samples)),
                "groups": len(self.groups),
                "hidden_clumps": any(sample.clumping > 1 for sample in self.samples),
                "saturated": any(sample.tempering < 1 for sample in self.samples),
                "tension": self._tension(),
                "anisotropy_prior": self.anisotropy and list(self.anisotropy),
                "interlopers": self.samples[0].interlopers,
                "distance_error": distance_error(self.samples),
                "agreement": self._agreement(),
                "scatter": self.departure,
                "piled": self._piled(),
                "convergence": self.fit.checks,
                "references": references
                + [lmc.REFERENCE] * bool(self.problem.options.get("perturber")),
                "populations": [self._describe(index, best) for index in range(len(self.samples))],
            }
        )

    def _describe(self, index: int, best: Model) -> dict[str, Any]:
        (point, root), complete = self.fit.points[index], self.complete[index]
        sample, likelihood, profiles = (
            self.samples[index],
            point.likelihood,
            self._profiles[index],
        )
        lines, chance = sample.lines, self.membership(index)
        rows = np.flatnonzero(chance < 0.5)
        exact = lines.observer == "centre" and not sample.blur.any() and sample.scored
        if complete and exact and point.mixed.chance.mean() > 0.99:
            held = complete.stand_in(complete.pilot)
            test = steadiness(held, *resolve(held, best.profile), sample.clumping)
        else:
            test = goodness(point, root, self._rng)
        limited = lines.radius_limits is not None or lines.distance_limits is not None
        density = getattr(sample.source, "density", None)
        frame, blocks = np.linalg.inv(root), dict[str, Any]()
        masses = self.fit.ideal.log_mass[::10]  # the blocks follow the potential, too
        moved = (masses - masses.mean(axis=0)) @ self.fit.marginal.responses[index].T
        frame = np.vstack([frame, moved / np.sqrt(len(masses))])
        for block in likelihood.blocks:
            own = frame[:, likelihood.slices[block.name]]
            blocks |= block.record(point.blocks[block.name], own.T @ own)
        names, chances = sample.census.names(rows[:NAMED]), 1 - chance[rows]
        return {
            "source": sample.source.meta,
            "window": [float(end) for end in sample.window or sample.projected_window],
            "projected_window": sample.window is None,
            "tracers": sample.size,
            "outermost_tracer": float(max(sample.census.outermost, lines.impact.max())),
            "selection": bool(limited or sample.source.completeness is not None),
            "left_out": [list(pair) for pair in sample.census.left_out],
            "goodness": test._asdict(),
            "without_distance": int(np.isnan(lines.depth).sum()),
            "without_sky_motion": int(np.isnan(lines.velocity[:, 0]).sum()),
            "without_sight_velocity": int(np.isnan(lines.velocity[:, 2]).sum()),
            "outliers": [[n, round(float(p), 3)] for n, p in zip(names, chances, strict=False)],
            "outlier_count": len(rows),
            "infalling": float(point.mixed.others[0].sum()) if sample.virial_radius else None,
            "density": density and density.meta,
            "systemic": None,
            "proper_motion": None,
            **blocks,
            **self._settings(index),
            "anisotropy": profiles.anisotropy(),
            "projected": profiles.projected(),
        }

    def membership(self, index: int) -> np.ndarray:
        """The chance that each row in use, of one population, is a member."""
        sample, chance = self.samples[index], self.fit.points[index][0].mixed.chance
        if len(chance) == sample.size:
            return chance
        whole, complete = np.ones(sample.size, np.float16), self._scored.get(index)
        if complete:
            whole[self._among(index)] = self._chances[index]
        whole[sample.rows] = chance
        return whole

    def memberships(self, index: int, places: Callable[[], np.ndarray]) -> Array:
        """The same for each row that was given, from its place among those that were vetted."""
        sample = self.samples[index]
        chances = np.full(len(sample.source) + 1, np.nan)
        chances[:-1][sample.census.usable(sample.source)] = self.membership(index)
        return chances[places()]

    def _among(self, index: int) -> Any:
        """Which of a population's rows in use are in the orbit score."""
        sample, complete = self.samples[index], self._scored[index]
        if complete.size == sample.size:
            return slice(None)
        return complete.used[sample.census.usable(sample.source)]

    def influence(self, radius: float) -> tuple[list[Any], Array]:
        if not all(sample.in_memory for sample in self.samples):
            raise ValueError("influence needs all the tracers in memory: use a subsample")
        space, marginal, terms = self.space, self.fit.marginal, []
        x, mass = marginal.peaks[0].x, space.model.mass_function(np.array([radius]))
        slope = space.gradient(lambda x: np.log(mass(space.values(x))[0]), x)
        slopes = space.gradient(self.fit.potentials.log_mass, x)
        direction = slopes.T @ covariance_of(self.ideal_surface.information(x)) @ slope
        for index, (sample, point) in enumerate(zip(self.samples, marginal.points, strict=True)):
            along = np.append(direction, marginal.responses[index] @ direction)
            own = np.zeros(sample.size)
            own[sample.rows] = point.along(along[:, None])[:, 0] * sample.weight
            own *= len(sample.rows) / sample.size
            if complete := self._scored.get(index):
                parts = scored(complete, point, space.model, space.values(x), each=True)
                own[self._among(index)] += np.concatenate(
                    [part.gradient @ direction for part in parts]
                )
            terms.append(own)
        return [s.source[s.census.usable(s.source)] for s in self.samples], np.concatenate(terms)


def _refuse_lost(point: Point) -> None:
    """Raise if the model leaves a population with hardly any members."""
    sample, chance = point.likelihood.sample, point.mixed.chance
    expected = chance.size if sample.membership is None else sample.membership.sum()
    if chance.sum() < (min(1.5, expected / 2) if sample.outside else 0.2 * expected):
        raise ValueError(
            f"no potential that the model allows can hold these tracers: {np.sum(chance < 0.5):,} "
            f"of {chance.size:,} are taken for interlopers. Check any fixed mass or bounds (masses "
            "are in Msun), and the units of the velocities"
        )


def _complete(census: Census, groups: Groups) -> Population | None:
    """The rows that have all six coordinates, if there are enough to test."""
    if census.complete < 5:
        return None
    held = isinstance(census.source, Tracers)
    return prepare(
        census.source.with_membership(None).with_density(None) if held else census, groups
    )


def _mean_and_width(prior: Any) -> tuple[float, float] | None:
    if prior is None:
        return None
    if not isinstance(prior, Normal):
        raise TypeError(f"anisotropy must be a prior on β, as opdf.Normal(0.5, 0.2), not {prior!r}")
    mean = number(prior.mean, u.one, "anisotropy's mean")
    if not -9 <= mean < 1:
        raise ValueError(f"the mean of the prior on the anisotropy must be in -9 to 1, not {mean}")
    return mean, positive(prior.sigma, u.one, "anisotropy's sigma")
