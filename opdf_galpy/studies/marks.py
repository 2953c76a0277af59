"""Phase marks: a mass profile with no model, from one shell at a time."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable
from scipy import optimize, special

from ..core import Array
from ..display import rounded
from ..estimators.population import prepare
from ..inference.fitting import fit
from ..inference.uncertainty.intervals import LEVEL
from ..inference.uncertainty.regions import covariance_of
from ..potentials.models.model import Model
from ..potentials.models.parameters import Scales
from ..potentials.models.space import SHAPES, Priors, Space, refuse_degenerate
from ..potentials.models.template import Template
from ..potentials.profiles.profile import TabulatedProfile
from ..progress import progress
from ..tracers.tracers import Tracers
from ..units import KPC, MSUN, strip

FEWEST = 15  # tracers in a shell
MAX_SHELLS = 200


def _edges(r: Array, low: float, high: float, bins: Any) -> Array:
    """The shells of a window, for the sorted radii in it."""
    if len(r) < FEWEST:
        raise ValueError(f"too few tracers: {len(r)} can be used, and a mark needs {FEWEST}")
    inner, outer = max(low, r[0] / 2), min(high, 2 * r[-1])
    if bins is None:
        # A shell of width w in ln r is biased by up to w² / 20. This keeps that under its error.
        bins = max(1, round(np.log(outer / inner) * len(r) ** (1 / 7) / 2.6))
    if np.ndim(bins) == 0:
        if not isinstance(bins, int | np.integer) or not 1 <= bins <= MAX_SHELLS:
            raise ValueError(f"bins must be a whole number from 1 to {MAX_SHELLS}, not {bins}")
        kept = [low]
        for edge in np.geomspace(inner, outer, bins + 1)[1:-1]:
            if np.diff(r.searchsorted([kept[-1], edge, np.inf])).min() >= FEWEST:
                kept.append(edge)
        return np.append(kept, high)
    edges = strip(bins, KPC, "bins")
    rising = edges.ndim == 1 and 1 < len(edges) <= MAX_SHELLS + 1 and np.all(np.diff(edges) > 0)
    if not rising or (edges[0] or low) < low * (1 - 1e-9) or edges[-1] > high * (1 + 1e-9):
        raise ValueError(f"the edges in bins must rise, inside the window {low:g}-{high:g} kpc")
    counts = np.histogram(r, edges)[0]
    if counts[sparse := counts.argmin()] < FEWEST:
        raise ValueError(
            f"the shell {edges[sparse]:.4g}-{edges[sparse + 1]:.4g} kpc holds {counts[sparse]} "
            f"tracers, and a mark needs {FEWEST}: widen it"
        )
    return np.clip(edges, low, high)


def _amplitude(solution: Any) -> tuple[float, list[float], float]:
    """Its best value, its 68.3% interval, and the least χ²."""
    space, (low, high) = solution.space, solution.regions(0).extent(LEVEL)
    best, *ends = space.values(np.array([solution.best, [low.value], [high.value]]))[:, 0]
    ends = [0.0 if low.open else ends[0], np.inf if high.open else ends[1]]
    return best, ends, solution.statistic([solution.best])[0]


def phase_marks(tracers: Tracers, bins: Any = None, **options: Any) -> QTable:
    """Measure M(<r) at one radius in each shell, with no model of the halo.

    With the shell as the window, a point mass and an isothermal sphere are each scaled to make
    the mean phase ½. The mark is where their mass profiles cross, and its 68.3% interval is the
    point mass's. Shells hold different tracers, so their marks are independent.

    Parameters
    ----------
    tracers : Tracers
        The sample, with its window set.
    bins : int or Quantity, optional
        The number of shells, equal in ln r, of which any with under 15 tracers joins the next; or
        their edges. By default a shell spans a factor of 4 for 100 tracers, and 1.4 for a
        million. Narrower shells are far noisier, and wider ones are biased.
    **options
        ``errors``, ``clumps`` and ``rng``, as in `fit`.

    Returns
    -------
    astropy.table.QTable
        A row for each shell: its ``low`` and ``high`` edge, its ``count``, and the mark's
        ``radius`` and ``enclosed_mass``, with ``mass_low`` and ``mass_high``. Where ``mass_low``
        is zero, the shell gives only an upper limit.

    Examples
    --------
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 6000, [5, 300] * u.kpc, rng=1)
    >>> marks = phase_marks(tracers, [20, 60, 150, 300] * u.kpc)
    >>> bool(u.allclose(marks["enclosed_mass"], halo.enclosed_mass(marks["radius"]), 0.25))
    True
    """
    # With an amplitude of 1, the first has 1 Msun, and the second 1 Msun in each kpc.
    shapes = [Template(TabulatedProfile([1, 2], [1, 2**slope]), scale=1) for slope in (0, 1)]
    population, rows = prepare(tracers), []
    radii = np.sort(population.whole("a phase mark").r) if population.size else np.empty(0)
    edges, tracers = _edges(radii, *population.window, bins), tracers[population.used]
    for low, high in progress(pairwise(edges), "phase marks", len(edges) - 1):
        shell = tracers.within(low * KPC, high * KPC)
        # Errors are allowed for in the isothermal sphere, which can hold any orbit.
        isothermal = fit(shell, shapes[1], "mean_phase", complete=True, **options)
        mass, ends, statistic = _amplitude(isothermal.objective.solution.for_model(shapes[0]))
        slope = isothermal.parameters["amplitude"].value
        # Without a root, the ratio would be that of the search's bounds.
        rooted = max(isothermal.meta["statistic"], statistic) < 1e-3
        radius = np.clip(mass / slope, low, high) if rooted else np.median(shell.r.value)
        rows.append((low, high, isothermal.meta["tracers"], radius, mass, *ends))
    units = dict.fromkeys(["low", "high"], KPC) | {"count": None, "radius": KPC}
    units |= dict.fromkeys(["enclosed_mass", "mass_low", "mass_high"], MSUN)
    meta = {
        "window": edges[[0, -1]] * KPC,
        "frame": isothermal.meta["frame"],
        "errors": isothermal.meta["errors"],
        "left_out": dict(population.left_out),
    }
    return rounded(QTable(rows=rows, names=list(units), units=units, meta=meta))


@dataclass(frozen=True, eq=False, repr=False)
class MarkFit:  # numpydoc ignore=PR01
    """A model fitted to phase marks. It serves wherever a potential is asked for.

    Attributes
    ----------
    best_model : Model
    parameters : dict of Quantity
        The fitted parameters, the fixed ones, and those that follow.
    errors : dict of Quantity
        The standard deviation of each free parameter, from the curvature of χ². It is infinite
        for one that ended at a bound of the search.
    chi2, degrees_of_freedom, p_value
        How well the model passes through the marks.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
    >>> marks = opdf.studies.phase_marks(tracers, 3)
    >>> opdf.studies.fit_marks(marks, opdf.NFW()).degrees_of_freedom
    1
    """

    best_model: Model
    parameters: dict[str, u.Quantity]
    errors: dict[str, u.Quantity]
    chi2: float
    degrees_of_freedom: int
    p_value: float

    def __repr__(self) -> str:
        lines = [
            f"{self.best_model.meta['description']}, fitted to phase marks: χ² = {self.chi2:.1f} "
            f"for {self.degrees_of_freedom} degrees of freedom, p = {self.p_value:.2g}"
        ]
        for name, error in self.errors.items():
            value = f"{self.parameters[name].value:.4g} ± {error:.2g}".replace("solMass", "Msun")
            lines.append(f"  {name}: {value if np.isfinite(error) else 'not constrained'}")
        return "\n".join(lines)


def fit_marks(marks: QTable, model: Model) -> MarkFit:
    """Fit a model's enclosed mass to the table from `phase_marks`, by least squares.

    The misfit is in ln M, or in M for a mark that is only an upper limit. A mark with no upper
    end carries no weight. `fit` is more precise.

    Parameters
    ----------
    marks : astropy.table.QTable
        From `phase_marks`.
    model : Model
        With no more free parameters than there are marks.

    Returns
    -------
    MarkFit
        The best model, its errors and its χ².

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
    >>> marks = opdf.studies.phase_marks(tracers, 3)
    >>> mass = opdf.studies.fit_marks(marks, opdf.NFW()).parameters["mass"]
    """
    r = strip(marks["radius"], KPC, "radius")
    mass, low, high = (strip(marks[k], MSUN, k) for k in ("enclosed_mass", "mass_low", "mass_high"))
    r, mass, low, high = (column[high < np.inf] for column in (r, mass, low, high))
    if not 0 < len(model.free_names) <= len(r):
        raise ValueError(
            f"{len(r)} marks can fit from 1 to {len(r)} free parameters, and the model has "
            f"{len(model.free_names)}"
        )
    middle = np.argsort(r)[len(r) // 2]
    space = Space(model, Scales(r.min(), r[middle], r.max(), high[middle]))
    model = space.model
    priors, function, closed = Priors(space), model.mass_function(r), low > 0
    refuse_degenerate(space, priors)
    width = np.log(high / np.where(closed, low, mass)) / 2

    def residuals(x: Array) -> Array:
        trial = np.maximum(function(space.values(x)), 1e-100)
        misfit = np.where(closed, np.log(trial / mass) / width, (trial - mass) / (high - mass))
        return np.append(misfit, priors(x))

    starts = (space.clip(shape * space.having("shape")) for shape in SHAPES)
    trials = (optimize.least_squares(residuals, x, bounds=(space.low, space.high)) for x in starts)
    found = min(trials, key=lambda trial: trial.cost)
    values = space.values(found.x)
    errors = np.sqrt(covariance_of(found.jac.T @ found.jac).diagonal())
    errors *= np.where(space.log, values, space.unit)
    errors[np.minimum(found.x - space.low, space.high - found.x) < 1e-3] = np.inf
    best, freedom = model.at(values), len(found.fun) - len(values)
    return MarkFit(
        best,
        best.parameters | best.derived(),
        {p.name: error * p.unit for p, error in zip(space.parameters, errors, strict=True)},
        2 * float(found.cost),
        freedom,
        float(special.chdtrc(freedom, 2 * found.cost)) if freedom else np.nan,
    )
