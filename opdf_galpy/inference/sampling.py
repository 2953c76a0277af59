"""Posterior samples: the default method's own, and the others' through emcee."""

from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np

from ..core import Array
from ..potentials.models.model import Model, checked_radii
from ..progress import progress
from ..tracers.census import spread_rows
from ..units import MSUN, check_level
from .objective import Objective
from .search.statistics import frame_of
from .storage import Stored
from .uncertainty.credible import Credible

LENGTH = 50  # autocorrelation times in a chain that counts as converged
AUTOMATIC_STEPS = 20_000
MAX_DRAWS = 10_000_000  # steps times walkers


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:  # numpydoc ignore=PR01
    """Nearly independent draws from the posterior, from `FitResult.sample`.

    For importance sampling, the autocorrelation time is the number of trials that are worth one
    draw, and the acceptance is its inverse.

    Attributes
    ----------
    samples : dict of Quantity
        The draws of each free parameter.
    autocorrelation : dict of float
        Each parameter's autocorrelation time, in steps.
    steps : int
        The length of each walker's chain.
    acceptance : float
        The share of proposals that were accepted.
    objective : Objective or None
        What was sampled. It is None for the draws of a stored result.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
    >>> result = opdf.fit(tracers, opdf.NFW())
    >>> posterior = result.sample(steps=30)
    >>> posterior.converged
    False
    """

    samples: dict[str, u.Quantity]
    autocorrelation: dict[str, float]
    steps: int
    acceptance: float
    objective: Any
    stored: Any = None  # what a file holds in its place
    sound: bool = True  # whether the fit passed its own checks

    @property
    def converged(self) -> bool:
        """Whether the chains are 50 autocorrelation times long, and the fit passed its checks."""
        return self.sound and self.steps >= LENGTH * max(self.autocorrelation.values())

    def interval(self, name: str, level: float = 0.683) -> tuple[u.Quantity, u.Quantity]:
        """The central credible interval of a parameter.

        Parameters
        ----------
        name : str
            A free parameter.
        level : float, optional
            The probability that the interval holds.

        Returns
        -------
        tuple of Quantity
            The low and the high end.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> posterior = result.sample(steps=30)
        >>> low, high = posterior.interval("mass")
        """
        check_level(level)
        if name not in self.samples:
            raise KeyError(f"{name!r} was not sampled: there are {', '.join(self.samples)}")
        low, high = np.quantile(self.samples[name], [(1 - level) / 2, (1 + level) / 2])
        return low, high

    def enclosed_mass(self, r: u.Quantity) -> u.Quantity:
        """The total mass inside ``r``, with a row for each draw.

        Parameters
        ----------
        r : Quantity
            One radius or several.

        Returns
        -------
        Quantity
            In Msun.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> posterior = result.sample(steps=30)
        >>> posterior.enclosed_mass([50, 100] * u.kpc).shape[1]
        2
        """
        radii = checked_radii(r)
        if self.stored:
            return self.stored.drawn_mass(radii) * MSUN
        return self.objective.model.mass_function(radii)(self._values) * MSUN

    @property
    def log(self) -> list[bool]:
        """Which parameters are positive, and were sampled in their logarithms."""
        return self.stored.draws["log"] if self.stored else self.objective.space.log.tolist()

    @property
    def model(self) -> Model:
        """The model at one of the draws."""
        return self.stored.model if self.stored else self.objective.model.at(self._values[0])

    @property
    def _values(self) -> Array:
        return np.column_stack([values.value for values in self.samples.values()])

    def potentials(self, count: int = 100, library: str = "galpy", **options: Any) -> list[Any]:
        """Make potentials from the draws, to give an orbit its error bar.

        Parameters
        ----------
        count : int, optional
            How many, taken evenly from the draws.
        library : {"galpy", "gala"}, optional
            Whose potentials to make.
        **options
            For `Model.to_galpy` or `Model.to_gala`.

        Returns
        -------
        list
            A potential for each draw, with any fixed components.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> posterior = result.sample(steps=30)
        >>> len(posterior.potentials(3, library="galpy"))
        3
        """
        if library not in ("galpy", "gala"):
            raise ValueError(f"library must be 'galpy' or 'gala', not {library!r}")
        values = self._values
        if not isinstance(count, int | np.integer) or not 1 <= count <= len(values):
            raise ValueError(
                f"count must be a whole number from 1 to {len(values)}, the number of draws, not "
                f"{count}: for more, sample with more steps"
            )
        rows = spread_rows(len(values), count)
        models = (
            self.stored.drawn_models(rows)
            if self.stored
            else map(self.objective.model.at, values[rows])
        )
        exports = (getattr(model, f"to_{library}")(**options) for model in models)
        return list(progress(exports, "potentials", count))

    def __repr__(self) -> str:
        count, time = len(next(iter(self.samples.values()))), max(self.autocorrelation.values())
        lines = [
            f"Posterior: {count} draws, {'converged' if self.converged else 'NOT converged'} "
            f"({self.steps / time:.0f} autocorrelation times of the {LENGTH} needed; "
            f"acceptance {self.acceptance:.0%})"
        ]
        for name, values in self.samples.items():
            low, high = (end.value for end in self.interval(name))
            lines.append(f"  {name}: {np.median(values):.4g} (68.3%: {low:.4g} to {high:.4g})")
        return "\n".join(lines)


def sample(
    uncertainty: Any, sound: bool, steps: int | None, walkers: int, pool: Any, rng: Any
) -> Posterior:
    """Draw from a fit's posterior, or give the draws that it has."""
    if isinstance(uncertainty, Stored):
        times, length, acceptance = uncertainty.draws["chain"]
        return Posterior(uncertainty.samples, times, length, acceptance, None, uncertainty, sound)
    objective, rng = uncertainty.objective, np.random.default_rng(rng)
    walkers, most = max(walkers, 4 * len(objective.names)), steps or AUTOMATIC_STEPS
    if (steps is not None and steps < 20) or most * walkers > MAX_DRAWS:
        raise ValueError(f"steps must be 20 or more, and steps × walkers at most {MAX_DRAWS:,}")
    if not isinstance(uncertainty, Credible):
        return _walk(objective, steps, walkers, pool, rng)
    drawn = objective.solution.fit.whole
    points, size, tries = drawn.x, drawn.effective_size, drawn.cloud.tries
    if steps is not None:
        points, size = drawn.afresh(tries := steps * walkers, rng)
    times = dict.fromkeys(objective.names, tries / size)
    samples = objective.space.quantities(rng.permutation(points))
    return Posterior(samples, times, steps or tries // 4, size / tries, objective, None, sound)


def _walk(objective: Objective, steps: int | None, walkers: int, pool: Any, rng: Any) -> Posterior:
    """Run an ensemble of walkers from about the best fit."""
    try:
        import emcee
    except ImportError:
        raise ImportError("sampling needs emcee: run 'pip install emcee corner'") from None

    space, size, most = objective.space, len(objective.names), steps or AUTOMATIC_STEPS
    frame = frame_of(objective.surface.information(objective.best))
    starts = objective.best + 0.3 * rng.standard_normal((walkers, size)) @ frame.T
    starts = space.clip(2 * space.clip(starts) - starts)  # reflected, so that none coincide
    seed = np.random.RandomState(rng.integers(2**32)).get_state()
    state = emcee.State(objective.vector(starts), random_state=seed)
    moves = [(emcee.moves.DEMove(), 0.8), (emcee.moves.StretchMove(), 0.2)]
    sampler = emcee.EnsembleSampler(walkers, size, objective.log_probability, pool, moves)

    def times() -> Array:
        return np.nan_to_num(sampler.get_autocorr_time(tol=0), nan=sampler.iteration)

    for _ in progress(sampler.sample(state, iterations=most), "sampling", steps):
        done = sampler.iteration
        if steps is None and done >= 400 and done % 100 == 0 and done > LENGTH * times().max():
            break
    time, done = times(), sampler.iteration
    burn, thin = min(int(5 * time.max()), done // 2), max(1, int(time.min() / 2))
    return Posterior(
        objective.parameters(sampler.get_chain(discard=burn, thin=thin, flat=True)),
        dict(zip(objective.names, time.tolist(), strict=True)),
        done,
        float(sampler.acceptance_fraction.mean()),
        objective,
    )
