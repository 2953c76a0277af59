"""How well a scale-free estimator weighs a halo of known mass, by Monte Carlo."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import astropy.units as u
import numpy as np
from scipy.optimize import least_squares
from scipy.special import ndtr

from ..core import Array
from ..progress import progress
from ..scale_free import tracer_mass
from ..scale_free.settings import checked, profile_of
from ..scale_free.solve import solve
from ..tracers.tracers import Tracers
from ..units import KPC, MSUN, positive
from .mocks.draws import count
from .subsets import PowerLawDraws

PATIENCE = 20  # if this many draws fail before one works, the settings are at fault


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:  # numpydoc ignore=PR01
    """Estimated over true mass, for many subsamples of one halo.

    Attributes
    ----------
    estimator : str
    size : int
        The number of tracers in a subsample.
    ratios, alpha, beta, gamma : ndarray
        For each draw, the estimated over the true mass, and the slopes used.
    coverage : float
        The share of the draws whose 68.3% interval holds the truth.
    failures : list of str
        The reason for each draw that gave no mass, and so is not in the arrays.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> pool = opdf.studies.mocks.scale_free(0.5, 0.0, 2.5, 2000, mass=1e12 * u.Msun, rng=1)
    >>> settings = dict(alpha=0.5, gamma=2.5, r_out=300 * u.kpc, draws=20, rng=2)
    >>> found = opdf.studies.calibrate(pool, 1e12 * u.Msun, "LIE", **settings)
    >>> len(found.ratios)
    20
    """

    estimator: str
    size: int
    ratios: Array
    alpha: Array
    beta: Array
    gamma: Array
    coverage: float
    failures: list[str]

    @property
    def mean(self) -> float:
        """The mean of the ratios."""
        return float(self.ratios.mean())

    @property
    def scatter(self) -> float:
        """The standard deviation of the ratios."""
        return float(self.ratios.std())

    @property
    def gaussian(self) -> tuple[float, float]:
        """The centre and width of a Gaussian fitted to the histogram, as Di Cintio et al. quote.

        The ratios have a tail to high values, so both are a little below `mean` and `scatter`.
        """
        share, edges = np.histogram(self.ratios, "auto", density=True)
        fitted = least_squares(
            lambda p: np.diff(ndtr((edges - p[0]) / p[1])) / np.diff(edges) - share,
            [np.median(self.ratios), self.scatter or 1.0],
        )
        return float(fitted.x[0]), float(fitted.x[1])

    def __repr__(self) -> str:
        failed = f"; {len(self.failures)} draws gave no mass" if self.failures else ""
        return (
            f"<Calibration: {self.estimator} on {len(self.ratios)} draws of {self.size}; "
            f"estimated / true = {self.mean:.3f} ± {self.scatter:.3f}; the 68.3% interval holds "
            f"the truth in {self.coverage:.0%}{failed}>"
        )


def calibrate(
    tracers: Tracers,
    truth: Any,
    estimator: str,
    *,
    size: int = 30,
    draws: int = 1000,
    select_gamma: float | None = None,
    force: Tracers | None = None,
    forced: int = 1,
    observer_radius: u.Quantity = 8.122 * KPC,
    rng: Any = None,
    **settings: Any,
) -> Calibration:
    """Weigh a simulated halo many times, with random subsamples and viewing angles.

    Parameters
    ----------
    tracers : Tracers
        The pool to draw from, with its window set.
    truth : potential or Quantity
        The halo's potential or particle profile; or its mass inside ``r_out``.
    estimator : {"FIE", "RIE", "LIE", "PIE"}
        Those that use line-of-sight velocities see each draw from a new, random direction. A
        pool that was cut in projection, or has no 3D vectors, keeps its own view.
    size, draws : int
        The number of tracers in a subsample, and of subsamples.
    select_gamma : float, optional
        Draw the subsamples to this density slope, which is then the default for ``gamma``.
    force : Tracers, optional
        A second pool, such as the unbound tracers, which ``tracers`` should not hold.
    forced : int
        How many of each subsample come from ``force``.
    observer_radius : Quantity
        How far from the centre the observer is, for RIE with ``velocity="los"``.
    rng : int or numpy.random.Generator, optional
        The seed, or the source of chance.
    **settings
        For `tracer_mass`; ``alpha`` is required.

    Returns
    -------
    Calibration
        Estimated over true mass for each draw, and how often the intervals hold the truth.

    Examples
    --------
    >>> from opdf_galpy.studies import mocks
    >>> pool = mocks.scale_free(0.5, 0.0, 2.5, 20_000, mass=1e12 * u.Msun, rng=1)
    >>> settings = dict(alpha=0.5, gamma=2.5, r_out=300 * u.kpc, draws=200, rng=2)
    >>> round(calibrate(pool, 1e12 * u.Msun, "LIE", **settings).mean, 1)
    1.0
    """
    size, draws, rng = count(size, "size"), count(draws, "draws"), np.random.default_rng(rng)
    settings.setdefault("gamma", select_gamma)
    call = signature(tracer_mass).bind(tracers, estimator, **settings)
    call.apply_defaults()
    how = checked(call.arguments)
    true_mass = _truth(truth, how.r_out)
    forced = 0 if force is None else count(forced, "forced", 0)
    if force is not None and forced > min(len(force), size):
        raise ValueError(f"cannot force {forced} of {len(force)} tracers into a sample of {size}")
    if size - forced > len(tracers):
        raise ValueError(f"cannot draw a subsample of {size - forced} from {len(tracers)} tracers")
    pool = tracers if force is None else _joined(tracers, force)
    law = None if select_gamma is None else PowerLawDraws(tracers, select_gamma)
    distant = str(estimator).upper() in ("LIE", "PIE")
    turns = pool.position is not None and not pool.projected_window and "ra" not in pool.rows
    offset = positive(observer_radius, KPC, "observer_radius")

    def subsample() -> Tracers:
        free = size - forced
        index = law.pick(free, rng) if law else rng.choice(len(tracers), free, replace=False)
        extra = rng.choice(len(pool) - len(tracers), forced, replace=False)
        sample = pool[np.concatenate([index, len(tracers) + extra])]
        if not (turns and (distant or how.velocity == "los")):
            return sample
        toward = rng.standard_normal(3)
        if distant:
            return sample.seen_from(toward)
        return sample.seen_from(observer=toward * offset / np.linalg.norm(toward) * KPC)

    rows: list[tuple[float, ...]] = []
    failures: list[str] = []
    for _ in progress(range(draws), "calibrating"):
        sample = subsample()
        try:
            found = solve(sample, how)
        except ValueError as error:
            failures.append(str(error))
            if not rows and len(failures) >= min(PATIENCE, draws):
                raise
            continue
        mass, (low, high) = true_mass(found.r_out), found.interval(0.683)
        rows.append((found.terms.mass / mass, *found.slopes, low <= mass <= high))
    ratios, alpha, beta, gamma, covered = np.array(rows).T
    coverage = float(covered.mean())
    return Calibration(found.form.estimator, size, ratios, alpha, beta, gamma, coverage, failures)


def _truth(truth: Any, r_out: float | None) -> Callable[[float], float]:
    if not isinstance(truth, u.Quantity | int | float):
        profile = profile_of(truth)
        return lambda r: float(profile.mass(np.array(r)))
    mass = positive(truth, MSUN, "truth")
    if r_out is None:
        raise ValueError("a true mass needs r_out=, the radius inside which it lies")
    return lambda r: mass


def _joined(tracers: Tracers, extra: Tracers) -> Tracers:
    """Return both pools as one, with the first's window."""
    if tracers.rows.keys() - {"row"} != extra.rows.keys() - {"row"}:
        raise ValueError("force must hold the same data as tracers: select both from one set")
    if tracers.window and len(extra.within(*tracers.window)) < len(extra):
        raise ValueError("force has tracers outside the window: select it with within first")
    shared = tracers.rows.keys() & extra.rows.keys()
    rows = {key: np.concatenate([tracers.rows[key], extra.rows[key]]) for key in shared}
    return replace(tracers, rows=rows)
