"""Where tracers depart from a steady state in a given potential."""

from typing import Any

import numpy as np
from astropy.table import QTable

from ..core import Array
from ..core.block import Orbits
from ..core.phases import crossings
from ..display import rounded
from ..estimators.noise import corrected, is_noisy
from ..estimators.phases import resolve
from ..estimators.population import joined, prepare
from ..estimators.radial_likelihood import MAX_BINS, RadialBins
from ..estimators.uniformity import effective_count, uniformity
from ..potentials.libraries.adapter import as_profile
from ..potentials.profiles.profile import Profile
from ..tracers.sightlines import is_exact
from ..tracers.tracers import Tracers
from ..units import KMS, KPC

UNITS = {"r": KPC, "energy": KMS**2, "angular_momentum": KPC * KMS}
FEWEST = 5  # tracers in a bin


def coordinate(by: str, orbits: Orbits, profile: Profile) -> Array:
    """One of the coordinates in `UNITS`, for each orbit."""
    if by not in UNITS:
        raise ValueError(f"by must be one of {', '.join(UNITS)}, not {by!r}")
    if by == "energy":
        return profile.potential(orbits.r) + (orbits.v_r**2 + orbits.v_t**2) / 2
    return orbits.r if by == "r" else orbits.r * orbits.v_t


def equal_counts(values: Array, bins: int, fewest: int = FEWEST) -> Array:
    """The edges between bins of equal count. Equal values share a bin, and none is on an edge."""
    most = min(len(values) // fewest, MAX_BINS)
    if not most:
        raise ValueError(f"too few tracers: {len(values)} can be used, and a bin needs {fewest}")
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= most:
        raise ValueError(
            f"bins must be a whole number from 1 to {most:,} for {len(values):,} tracers, "
            f"not {bins}"
        )
    ordered = np.sort(values)
    first = np.unique(ordered.searchsorted(ordered[np.arange(1, bins) * len(values) // bins]))
    first = first[first > 0]
    return (ordered[first - 1] + ordered[first]) / 2


def without_errors(tracers: Tracers, potential: Any) -> Tracers:
    """One draw of each tracer's true orbit in a potential. Exact tracers come back as they are."""
    if is_exact(tracers.rows) or not is_noisy(population := prepare(tracers)):
        return tracers
    drawn = joined(part.first for part in corrected(population, as_profile(potential)).parts)
    rows = {key: getattr(drawn, key) for key in ("r", "v_r", "v_t", "r_min", "r_max", "weight")}
    if tracers.subhalo is not None:
        rows["subhalo"] = tracers.subhalo[population.used]
    true = Tracers(rows, completeness=tracers.completeness, span=population.window)
    return true[drawn.weight > 0]


def phase_profile(
    tracers: Tracers, potential: Any, by: str = "r", bins: int | None = None, *, errors: bool = True
) -> QTable:
    """Test the phases in bins of radius, energy or angular momentum that hold equal counts.

    A bin of radius is its own window, so it tests that shell alone. The tests take the tracers
    as independent: clumps show up as departures.

    Parameters
    ----------
    tracers : Tracers
        The sample, with its window set.
    potential : potential
        A galpy or gala potential, a model with nothing free, or a fit's result.
    by : {"r", "energy", "angular_momentum"}, optional
        What to bin in.
    bins : int, optional
        By default the cube root of the number of tracers, up to 20.
    errors : bool, optional
        Allow for measurement errors, as in `phase_test`.

    Returns
    -------
    astropy.table.QTable
        A row for each bin: its ``low`` and ``high`` edge and ``median``, the ``percentile`` at
        its middle, its ``count``, and ``mean_phase``, ``anderson_darling`` and ``p_value`` as in
        `phase_test`. In a steady state the mean phases are standard normal.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 4000, [5, 300] * u.kpc, rng=1)
    >>> phase_profile(tracers, halo, "energy", bins=4)["count"].tolist()
    [1000, 1000, 1000, 1000]
    """
    population, profile = prepare(tracers), as_profile(potential)
    population = corrected(population, profile) if errors else population
    copies = population.copies
    orbits = (
        population.whole("a phase profile") if population.size else Orbits.of(*np.empty((6, 0)))
    )
    orbits = orbits.take(orbits.weight > 0)
    values = coordinate(by, orbits, profile)
    if bins is None:
        bins = min(round((orbits.size / copies) ** (1 / 3)), orbits.size // (copies * FEWEST), 20)
    inner = equal_counts(values, bins, copies * FEWEST)
    ends = population.window if by == "r" else (values.min(), values.max())
    edges, which = np.concatenate([ends[:1], inner, ends[1:]]), inner.searchsorted(values, "right")
    if by == "r":
        orbits = orbits._replace(
            r_min=np.maximum(orbits.r_min, edges[which]),
            r_max=np.minimum(orbits.r_max, edges[which + 1]),
        )
    phase, counts = crossings(orbits, *resolve(population, profile)).phase, np.bincount(which)
    members = np.split(np.argsort(which, kind="stable"), counts.cumsum()[:-1])
    shares = [(phase[rows], orbits.weight[rows]) for rows in members]
    tests = [uniformity(*pair, effective_count(pair[1]) / copies) for pair in shares]
    columns = {
        "low": edges[:-1] * UNITS[by],
        "high": edges[1:] * UNITS[by],
        "median": [np.median(values[rows]) for rows in members] * UNITS[by],
        "percentile": 100 * (counts.cumsum() - counts / 2) / orbits.size,
        "count": np.rint(counts / copies).astype(int),
        **dict(zip(tests[0]._fields, np.transpose(tests), strict=True)),
    }
    meta = {"by": by, "window": population.window * KPC, "left_out": dict(population.left_out)}
    return rounded(QTable(columns, meta=meta))


def radial_counts(tracers: Any, potential: Any, bins: Any = None, *, errors: bool = True) -> QTable:
    """Compare the tracers' radial counts with those that their own orbits predict.

    Weights are scaled so that the counts add up to the effective number of tracers.

    Parameters
    ----------
    tracers : Tracers
        The sample, with its window set.
    potential : potential
        A galpy or gala potential, a model with nothing free, or a fit's result.
    bins : int or Quantity, optional
        The number of bins, equal in ln r, or their edges. The default is about ln N bins.
    errors : bool, optional
        Allow for measurement errors, by counting one draw of each tracer's true orbit.

    Returns
    -------
    astropy.table.QTable
        A row for each bin: its ``low`` and ``high`` edge, the ``observed`` and ``predicted``
        counts, and their difference over √predicted, ``residual``. The prediction comes from the
        same tracers, so in a steady state the residuals scatter by somewhat less than 1.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
    >>> round(float(opdf.studies.radial_counts(tracers, halo)["observed"].sum()))
    500
    """
    population = measured = prepare(tracers, edges=True)
    if errors and is_noisy(measured):
        population = prepare(without_errors(tracers, potential), edges=True)
    counts = RadialBins(population, bins)
    scale = population.effective_size / np.sum(counts.observed)
    observed = scale * counts.observed
    predicted = scale * counts.predicted([resolve(population, as_profile(potential))[0]])[0]
    opens_at_zero = tracers.window is not None and tracers.window[0].value == 0
    columns = {
        "low": np.append(0 if opens_at_zero else counts.edges[0], counts.edges[1:-1]) * KPC,
        "high": counts.edges[1:] * KPC,
        "observed": observed,
        "predicted": predicted,
        "residual": (observed - predicted) / np.sqrt(np.maximum(predicted, 1e-100)),
    }
    meta = {"window": population.window * KPC, "left_out": dict(measured.left_out)}
    return rounded(QTable(columns, meta=meta))
