"""The methods that take complete tracers, and start from the orbit score's fit."""

import copy
from functools import cached_property
from typing import Any

import numpy as np

from ...checks.clumps import clumping
from ...core import Array
from ...estimators.mesh import Mesh
from ...estimators.noise import copies_for, corrected_together, is_noisy
from ...estimators.phases import steadiness
from ...estimators.population import PILOT, Population, median_radius, prepare
from ...estimators.score import Score
from ...potentials.models.model import Model
from ...tracers.census import Groups, refuse_too_few
from ...units import KPC
from ..search.moments import Moments
from ..search.score_fit import ScoreFit, balanced
from ..search.statistics import FINE, ChiSquare, Statistic, frame_of
from ..search.trials import Trials, scales_of
from ..uncertainty.redraw import RedrawnRegions
from ..uncertainty.regions import Regions, covariance_of
from .base import Problem, Solution

CHEAP = 6000  # orbits times parameters², up to which a χ² serves as its own surface


class FromScore(Solution):
    """Readies the tracers and fits the score, which sets the start, the mesh and the clumping."""

    def __init__(self, problem: Problem) -> None:
        self.groups = Groups(problem.sources if problem.clumps else [])
        populations = [prepare(source, self.groups) for source in problem.sources]
        free = len(problem.model.free_names)
        refuse_too_few(populations, self.groups, 3 * free + 2, free)

        self.seed = int(problem.rng.integers(2**63))  # for any later draws
        super().__init__(problem, scales_of(populations))
        sizes = [population.effective_size for population in populations]
        factors = [clumping(each) if problem.clumps else 1.0 for each in populations]
        self.excess = float(np.average(factors, weights=sizes))
        noisy = [i for i, each in enumerate(populations) if problem.errors and is_noisy(each)]
        self.populations, self.corrected = populations, bool(noisy)
        if noisy:
            copies = copies_for(sum(population.size for population in populations))
            drawn = corrected_together(
                [populations[i] for i in noisy], self.space, copies, problem.rng
            )
            for index, population in zip(noisy, drawn, strict=True):
                populations[index] = population
        self.score = ScoreFit(populations, self.space, self.priors, len(self.groups), self.excess)

    @property
    def half_radius(self) -> float:
        pilots = [population.pilot for population in self.populations]
        shares = [p.pilot.weight * p.size / p.pilot.size for p in self.populations]
        return median_radius(np.concatenate([p.r for p in pilots]), np.concatenate(shares))

    def record(self, best: Model) -> dict[str, Any]:
        independent = sum(population.effective_size for population in self.populations)
        return {
            "effective_tracers": float(independent / self.score.clumping),
            "groups": len(self.groups),
            "hidden_clumps": self.excess > 1,
            "with_phase": self.score.with_phase and self.surface is self.score.surface,
            "tension": self.score.tension,
            "populations": [self._describe(population, best) for population in self.populations],
        }

    def _describe(self, population: Population, best: Model) -> dict[str, Any]:
        mesh = Mesh([population], self.score.trials.level)
        table, rule = mesh.table_of(best.profile), mesh.rule(population)
        limited = population.in_memory and population.source.limits is not None
        return {
            "source": population.source.meta,
            "window": list(population.window),
            "tracers": population.size,
            "outermost_tracer": population.outermost,
            "selection": bool(limited or population.completeness is not None),
            "left_out": [list(pair) for pair in population.left_out],
            "goodness": steadiness(population, table, rule, self.score.clumping)._asdict(),
        }

    def influence(self, radius: float) -> tuple[list[Any], Array]:
        for population in self.populations:
            population.require_memory("influence")
        fit: Any = self if isinstance(self.surface, ChiSquare) else self.score
        space, surface, x = self.space, fit.surface, fit.best
        mass = space.model.mass_function(np.array([radius]))
        slope = space.gradient(lambda x: np.log(mass(space.values(x))[0]), x)
        free = space.inside(x)
        jacobian = surface.jacobian(x)[:, free]
        response = jacobian @ covariance_of(jacobian.T @ jacobian) @ slope[free]
        used = [population.source[population.used] for population in self.populations]
        return used, -surface.moments.terms(x) @ response[: surface.moments.width]


class MomentSolution(FromScore):
    """A χ² of sums that average zero."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        score, estimator = self.score, self.method.estimator
        self.surface, self.best = score.surface, score.best
        if estimator is not Score:
            moments = Moments(
                estimator, self.populations, score.trials, len(self.groups), self.excess
            )
            self.surface = ChiSquare(moments, self.priors)
            self.best = self.surface.minimum(score.best)

    def for_model(self, model: Model) -> "MomentSolution":
        """That for a model with only an amplitude free, from the same draws of any errors."""
        other, populations = copy.copy(self), self.populations
        Solution.__init__(other, self.problem._replace(model=model), self.space.scales)
        trials = Trials(other.space, populations, self.score.trials.level)
        moments = Moments(self.method.estimator, populations, trials, len(self.groups), self.excess)
        other.surface = ChiSquare(moments, other.priors)
        other.best = other.surface.minimum(balanced(moments, np.zeros(1)))
        return other

    def regions(self, resamples: int) -> Regions:
        orbits = sum(population.size * population.copies for population in self.populations)
        return Regions(self, cheap=orbits * len(self.best) ** 2 <= CHEAP)


class LikelihoodSolution(FromScore):
    """A sum of -2 ln L over the populations."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        score, estimator = self.score, self.method.estimator
        estimators = [estimator(p, score.trials.mesh, **problem.options) for p in self.populations]
        frame = frame_of(score.surface.information(score.best))
        inflation = score.inflation if self.is_likelihood else 1.0
        self.surface = Statistic(estimators, score.trials, self.priors, frame, inflation)

    @cached_property
    def best(self) -> Array:  # type: ignore[override]
        if sum(population.size for population in self.populations) > 4 * PILOT:
            return self.surface.smooth_minimum(self.score.best)
        return self.surface.minimum(self.surface.minimum(self.score.best), FINE)

    def record(self, best: Model) -> dict[str, Any]:
        record, trial = super().record(best), self.surface.trials(self.best)
        for entry, estimator in zip(record["populations"], self.surface.estimators, strict=True):
            extras = estimator.report(trial) if hasattr(estimator, "report") else {}
            entry["method"] = {k: _plain(v) for k, v in (estimator.options | extras).items()}
        return record

    def regions(self, resamples: int) -> Regions:
        return Regions(self, cheap=False)


class DistanceSolution(LikelihoodSolution):
    """A statistic with no known distribution, calibrated by redrawing phases."""

    is_likelihood = False

    def regions(self, resamples: int) -> RedrawnRegions:
        return RedrawnRegions(self, resamples)


def _plain(value: Any) -> Any:
    """A number or a list of numbers, with any length in kpc."""
    return np.asarray(value.to_value(KPC) if hasattr(value, "unit") else value).tolist()
