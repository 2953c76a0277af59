"""Fitting a model to tracers."""

from functools import partial
from typing import Any

import numpy as np

from .. import __version__
from ..core.threads import one_blas_thread
from ..estimators.methods import DEFAULT, METHODS
from ..potentials.models.model import Model
from ..tracers.guards import places_in, vetted
from ..tracers.tracers import Tracers
from .objective import Objective
from .result import FitResult
from .survey import perturbed
from .uncertainty.credible import Credible
from .uncertainty.intervals import Uncertainty
from .uncertainty.redraw import MAX_RESAMPLES, RESAMPLES


def fit(
    tracers: Any,
    model: Model,
    method: str = DEFAULT,
    *,
    complete: bool = False,
    constraints: Any = (),
    errors: bool = True,
    uncorrected: bool = False,
    clumps: bool = True,
    scatter: float | None = None,
    resamples: int = RESAMPLES,
    rng: Any = 0,
    **options: Any,
) -> FitResult:
    """Find the potential in which the tracers are in a steady state.

    By default a smooth, free distribution function f(E, L) is fitted with the model, so no form is
    assumed for the tracers' anisotropy. Each row is used for whatever was measured, from a
    projected radius and a line-of-sight velocity to all six coordinates. Errors, selection,
    interlopers and clumps are allowed for.

    Parameters
    ----------
    tracers : Tracers, ChunkedTracers or list
        Each population in a list keeps its own window, selection and f. Tracers with no distances
        need `Tracers.with_density`. Rows with no position or no velocity are named in the result.
    model : Model
        Such as `NFW`, `GeneralisedNFW`, `FreeForm`, `Template`, `Family` or a sum, with at least
        one free parameter. Starts and bounds that were not given come from the data.
    method : str, optional
        "distribution" is the default. "score", "radial_likelihood", "mean_phase",
        "anderson_darling", "empdf" and "constant_anisotropy" use only the rows that have a radius
        and a full velocity.
    complete : bool, optional
        Say that tracers seen from the Sun are a fair sample at every distance in their window.
        Otherwise they need `Tracers.with_limits`, `with_completeness` or `with_density`.
    constraints : list of CircularVelocity, optional
        Other measurements of the potential. They need a method that takes priors.
    errors : bool, optional
        Allow for measurement errors, if the tracers have them.
    uncorrected : bool, optional
        Fit again with the errors ignored, and print, plot and store that beside the result.
    clumps : bool, optional
        Widen the errors for labelled groups, and for clumps found in the sample. False
        treats tracers as independent.
    scatter : float, optional
        How far the system may be from a steady sphere, as an error of its mass in dex. By default
        it is what simulations give for such tracers. With 0 the system is ideal, as a mock is, and
        as the other methods always take it to be.
    resamples : int, optional
        The number of refits that calibrate the radial likelihood, Anderson-Darling and emPDF.
    rng : int or numpy.random.Generator, optional
        For the draws, and the other methods' calibration. The default is a fixed seed, so a fit
        repeats exactly.
    **options
        The default method takes ``anisotropy=Normal(mean, sigma)``, a prior on β for tracers whose
        velocities hardly measure it; ``interlopers=False``, which makes every row a member;
        ``perturber=LMC()``, which the bundled catalogues have unless it is None; and
        ``sun=Sun(...)``, priors on the Sun's place and motion.
        The radial likelihood takes ``bins``: a number, or the edges.

    Returns
    -------
    FitResult
        Print it for the parameters, their intervals, and the notes to read before quoting them.

    See Also
    --------
    tracer_mass : One quick mass, from power laws.
    phase_test : Test a potential that has nothing free.
    fit_batch : Fit many haloes.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> truth = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(truth, 2000, [5, 300] * u.kpc, rng=1)
    >>> result = opdf.fit(tracers, opdf.NFW())
    >>> low, high = result.interval("mass", level=0.997)
    >>> bool(low < 1e12 * u.Msun < high)
    True

    The same halo from far away, with only projected radii and line-of-sight velocities:

    >>> from opdf_galpy.studies import mocks
    >>> whole = mocks.steady_state(truth, 300, [0.1, 300] * u.kpc, r_cut=300 * u.kpc, rng=1)
    >>> seen = mocks.project(whole, rng=1).with_density("sample")
    >>> result = opdf.fit(seen, opdf.NFW(), anisotropy=opdf.Normal(0.3, 0.2))
    >>> low, high = result.enclosed_mass_interval(100 * u.kpc, level=0.997)
    >>> bool(low < truth.enclosed_mass(100 * u.kpc) < high)
    True
    """
    if not isinstance(resamples, int | np.integer) or not 20 <= resamples <= MAX_RESAMPLES:
        raise ValueError(f"resamples must be from 20 to {MAX_RESAMPLES:,}, not {resamples}")
    given, (tracers, perturber) = tracers, perturbed(tracers, method, options)
    tracers, notes = vetted(tracers, bool(perturber))
    options |= {"constraints": constraints, "scatter": scatter, "complete": complete}
    objective = Objective(tracers, model, method, errors=errors, clumps=clumps, rng=rng, **options)
    best = objective.model.at(objective.space.values(objective.best))
    with one_blas_thread():
        record = _record(objective, best)
    if record.get("perturber"):
        record["perturber"]["asked_for"] = "perturber" in options
    record["notes"] = [*record.get("notes", []), *notes]
    drawn = METHODS[method].kind == "distribution"
    pairs = zip(
        *(each if isinstance(each, list | tuple) else [each] for each in (given, tracers)),
        strict=True,
    )
    places = [partial(places_in, *pair) if isinstance(pair[0], Tracers) else None for pair in pairs]
    uncertainty = Credible(objective) if drawn else Uncertainty(objective, resamples)
    result = FitResult(best, record, uncertainty, places=places)
    if uncorrected:
        result.compared = result.uncorrected
    return result


def _record(objective: Objective, best: Model) -> dict[str, Any]:
    """How the fit was made, as plain values."""
    solution, model = objective.solution, best.meta
    own = solution.record(best)
    each, more = own["populations"], own.pop("references", [])
    return {
        "version": __version__,
        "method": objective.method,
        "model": model["description"],
        "free": list(objective.names),
        "bounds": {p.name: [float(p.low), float(p.high)] for p in objective.space.parameters},
        "priors": solution.priors.meta,
        "frame": each[0]["source"].get("frame"),
        **{key: model[key] for key in ("cosmology", "mass_definition", "redshift")},
        "window": [min(p["window"][0] for p in each), max(p["window"][1] for p in each)],
        "tracers": sum(p["tracers"] for p in each),
        "outermost_tracer": max(p["outermost_tracer"] for p in each),
        "errors": solution.corrected,
        "clumps": bool(solution.problem.clumps),
        "statistic": float(solution.statistic([solution.best])[0]),
        "references": [*solution.method.references, *solution.priors.references, *more],
        **solution.constraint_record(),
    } | own
