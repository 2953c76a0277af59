"""How a fit depends on its window."""

from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable

from ..display import rounded
from ..estimators.methods import DEFAULT
from ..inference.fitting import fit
from ..inference.survey import perturbed
from ..potentials.models.model import Model
from ..progress import progress
from ..tracers.guards import vetted
from ..tracers.window import cut_to, range_of
from ..units import KPC, MSUN, check_level, strip

MOST = 100  # edges, and radii
UNITS = {"inner": KPC, "outer": KPC, "radius": KPC}
UNITS |= dict.fromkeys(["enclosed_mass", "mass_low", "mass_high"], MSUN)


def _lengths(values: Any, name: str) -> np.ndarray:
    lengths = np.unique(strip(values, KPC, name))
    if not (0 < len(lengths) <= MOST and np.all((lengths > 0) & (lengths < np.inf))):
        raise ValueError(f"{name} must be from 1 to {MOST} finite radii above zero, not {values}")
    return lengths


def window_scan(
    tracers: Any,
    model: Model,
    radii: u.Quantity,
    *,
    inner: u.Quantity | None = None,
    outer: u.Quantity | None = None,
    level: float = 0.683,
    **options: Any,
) -> QTable:
    """Fit again with one edge of the window moved in, and give M(<r) for each window.

    In a steady state, with a model of the right shape, the mass does not depend on the window.
    The windows share tracers, so they should agree better than their intervals suggest.

    Parameters
    ----------
    tracers : Tracers, ChunkedTracers or a list of them
        In the widest window. Those with no distances are cut in projected radius. A population
        that lies wholly outside a window takes no part in that fit.
    model : Model
        As for `fit`.
    radii : Quantity
        One or several, at which to give the mass.
    inner, outer : Quantity, optional
        The places to try for that edge. Give one of the two.
    level : float, optional
        The probability that an interval holds.
    **options
        For `fit`, such as ``method``.

    Returns
    -------
    astropy.table.QTable
        A row for each window and radius: the ``inner`` and ``outer`` edge, the number of
        ``tracers``, the ``radius``, ``enclosed_mass``, ``mass_low``, ``mass_high`` and the
        goodness of fit's ``p_value``. A window that cannot be fitted has NaN, and an ``error``.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
    >>> scan = opdf.studies.window_scan(tracers, opdf.NFW(), 50 * u.kpc, outer=[100, 300] * u.kpc)
    >>> print(scan["outer"])
    [100. 300.] kpc
    """
    if (inner is None) == (outer is None):
        raise ValueError("give the edges to try as either inner or outer, and not both")
    check_level(level)
    by = "inner" if outer is None else "outer"
    edges, r = _lengths(inner if outer is None else outer, by), _lengths(radii, "radii")
    populations = list(tracers) if isinstance(tracers, list | tuple) else [tracers]
    low, high = np.transpose([range_of(each) for each in populations])
    if edges[0] < low.min() or edges[-1] > high.max():
        raise ValueError(
            f"the {by} edges must lie in the tracers' window, {low.min():g}-{high.max():g} kpc: "
            "start from the widest one"
        )
    populations, perturber = perturbed(populations, options.get("method", DEFAULT), options)
    populations, notes = vetted(populations, bool(perturber))  # once, for all the windows
    rows, meta = [], {}
    for edge in progress(edges, "windows"):
        ends = (edge, np.inf) if by == "inner" else (0.0, edge)
        window, count, p_value, error = np.clip(ends, low.min(), high.max()), 0, np.nan, ""
        masses = np.full((3, len(r)), np.nan)
        try:
            result = fit(_inside(populations, *ends), model, **options)
        except ValueError as fault:
            error = str(fault)
        else:
            interval = result.enclosed_mass_interval(r * KPC, level)
            masses = np.array([result.enclosed_mass(r * KPC), *interval])
            window, count = result.meta["window"], result.meta["tracers"]
            p_value = result.goodness.p_value
            meta = {key: result.meta[key] for key in ("model", "method", "frame")}
        shown = (edge, window[1]) if by == "inner" else (window[0], edge)
        rows += [(*shown, count, *each, p_value, error) for each in zip(r, *masses, strict=True)]
    if not meta:
        raise ValueError(f"no window could be fitted: {error}")
    names = ["inner", "outer", "tracers", *list(UNITS)[2:], "p_value", "error"]
    meta |= {"by": by, "level": level, "notes": notes}
    return rounded(QTable(rows=rows, names=names, units=UNITS, meta=meta))


def _inside(populations: list[Any], low: float, high: float) -> list[Any]:
    """The part of each population in a window, without those whose own window misses it."""
    overlapping = [p for p in populations if range_of(p)[0] < high and low < range_of(p)[1]]
    return [cut_to(each, low * KPC, high * KPC) for each in overlapping]
