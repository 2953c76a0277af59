"""The fitted tracers themselves: their anisotropy and, on the sky, their profiles over the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from ..core import Array
from ..inference.result import FitResult
from ..units import KPC, check_level
from .axes import axes_of, plain
from .bands import draw_curve, finish, radii_of, shade_outside
from .labels import GUIDE, POINTS, PROJECTED, RADIUS, log_ticks

BETAS = (-10, -3, -1, -0.5, 0, 0.25, 0.5, 0.75, 1)
LOWEST = -100.0  # the anisotropy at the foot of the axis
FEWEST = 4  # counts in an annulus that is drawn
NEEDS = {
    "anisotropy": "a fit by the default method",
    "surface_density": "a fit to a host that is seen from outside, with a declared density",
}


def having(result: FitResult, key: str) -> list[int]:
    """The populations whose record has the profile ``key``."""
    records = (each | (each.get("projected") or {}) for each in result.meta["populations"])
    return [index for index, each in enumerate(records) if each.get(key)]


def _chosen(
    result: FitResult, key: str, population: int | None, style: dict[str, Any]
) -> list[tuple[int, dict[str, Any], dict[str, Any]]]:
    """The place, record and style of each population to draw. Each keeps its colour."""
    if not isinstance(result, FitResult) or not (known := having(result, key)):
        raise ValueError(f"this figure needs the result of {NEEDS[key]}")
    if population is not None and population not in known:
        raise ValueError(f"population must be one of {known}, not {population}")
    records = result.meta["populations"]
    if len(records) == 1 or population is not None:
        return [(population or 0, records[population or 0], style)]
    names = [record["source"].get("source") for record in records]
    if None in names or len(set(names)) < len(names):
        names = [f"population {index + 1}" for index in range(len(names))]
    return [(i, records[i], style | {"color": f"C{i}", "label": plain(names[i])}) for i in known]


def _data_style(colour: Any, style: dict[str, Any], label: str) -> dict[str, Any]:
    return {"color": colour} if "label" in style else {"color": "k", "label": label}


def dispersion(
    result: FitResult,
    *,
    population: int | None = None,
    levels: Sequence[float] = (0.683, 0.954),
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw the fitted dispersion of each measured component with its bands, over the members'.

    The points are annuli of equal numbers, with the measurement errors taken out. They are only
    for the eye: the fit uses each velocity.

    Parameters
    ----------
    result : FitResult
        A fit by the default method.
    population : int, optional
        Its place in the list that was fitted, from 0. By default all are drawn.
    levels : sequence of float, optional
        The probability of each band.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    **style
        For the line, such as ``color``, or a ``label`` to compare several fits.

    Returns
    -------
    matplotlib.axes.Axes
        What was drawn on.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo, mocks = opdf.NFW(1e12 * u.Msun, 10), opdf.studies.mocks
    >>> true = mocks.steady_state(halo, 200, [0.1, 300] * u.kpc, r_cut=300 * u.kpc, rng=1)
    >>> result = opdf.fit(mocks.project(true, rng=1).with_density("sample"), opdf.NFW())
    >>> ax = opdf.plots.dispersion(result)
    """
    chosen, ax, top = _chosen(result, "anisotropy", population, style), axes_of(ax), 0.0
    ratios, names = {level: np.array([[-1], [1]]) * _sigmas(level) for level in levels}, set()
    for index, record, own in chosen:
        components = _components(result, index, record)
        for place, (name, (r, curve, error, measured)) in enumerate(components.items()):
            line = own if len(components) == 1 else _component_style(own, name, place)
            bands = {level: np.exp(ratio * error) for level, ratio in ratios.items()}
            colour = draw_curve(ax, r, curve, bands, line)
            points = POINTS | _data_style(colour, line, "members")
            ax.errorbar(measured["r"], measured["value"], measured["error"], **points)
            typical = np.median(curve)
            top = max(top, typical, *(measured["value"] + np.minimum(measured["error"], typical)))
            names.add(name)
    if not names:
        raise ValueError("this result was stored with no dispersions: fit the tracers again")
    symbol = r"\sigma_\mathrm{los}" if names == {"line of sight"} else r"\sigma"
    ax.set(ylabel=rf"${symbol}$ [$\mathrm{{km\,s^{{-1}}}}$]", ylim=(0, 1.35 * top))
    ax.set_xlabel(PROJECTED if chosen[0][1].get("projected") else RADIUS)
    return finish(ax, "lower left")


def _component_style(own: dict[str, Any], name: str, place: int) -> dict[str, Any]:
    """A component has its own colour or, among several populations, its own kind of line."""
    if "label" not in own:
        return {"color": f"C{place}", "label": name} | own
    return own | {"label": f"{own['label']}: {name}", "linestyle": ("-", "--", ":")[place]}


def _components(result: FitResult, index: int, record: dict[str, Any]) -> dict[str, tuple]:
    """For each, the radii, values and relative errors of its curve, and the points."""
    found = {}
    for name, bins in (result.predicted[index]["dispersions"] if result.predicted else {}).items():
        r = np.r_[bins["r"][0] / 1.3, bins["r"], bins["r"][-1] * 1.3]
        found[name] = r, *(np.pad(bins[key], 1, "edge") for key in ("model", "log_error")), bins
    if (on_sky := record.get("projected")) and (measured := on_sky["measured_dispersion"]):
        fitted = on_sky["dispersion"]
        ends = np.clip(
            [measured["r"][0] / 2, 1.5 * measured["r"][-1]], *np.array(fitted["r"])[[0, -1]]
        )
        x = np.log(r := np.geomspace(ends[0], ends[1], 200))
        curves = (np.interp(x, np.log(fitted["r"]), fitted[key]) for key in ("value", "log_error"))
        found["line of sight"] = r, *curves, measured
    return found


def _sigmas(level: float) -> float:
    check_level(level)
    return float(special.ndtri((1 + level) / 2))


def _merged(counts: list[float]) -> list[int]:
    """The first annulus of each run that holds `FEWEST` counts. The last run takes what is left."""
    first, held = [0], 0.0
    for index, count in enumerate(counts, 1):
        if (held := held + count) >= FEWEST:
            first, held = [*first, index], 0.0
    return first[:-1] or [0]


def surface_density(
    result: FitResult, *, population: int | None = None, ax: Axes | None = None, **style: Any
) -> Axes:
    """Draw the fitted surface density, with any uniform background, over the one that was given.

    Sparse annuli are merged. A table keeps its own unit, and a Plummer profile holds one star.

    Parameters
    ----------
    result : FitResult
        A fit to a host that is seen from outside.
    population : int, optional
        Its place in the list that was fitted, from 0. By default all are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    **style
        For the line, such as ``color``, or a ``label`` to compare several fits.

    Returns
    -------
    matplotlib.axes.Axes
        What was drawn on.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo, mocks = opdf.NFW(1e12 * u.Msun, 10), opdf.studies.mocks
    >>> true = mocks.steady_state(halo, 200, [0.1, 300] * u.kpc, r_cut=300 * u.kpc, rng=1)
    >>> result = opdf.fit(mocks.project(true, rng=1).with_density("sample"), opdf.NFW())
    >>> ax = opdf.plots.surface_density(result)
    """
    chosen, ax, counted = _chosen(result, "surface_density", population, style), axes_of(ax), True
    ax.set(xscale="log", yscale="log")
    for _, record, own in chosen:
        annuli, kind = record["projected"]["surface_density"], (record["density"] or {}).get("kind")
        edges, first = np.array(annuli["edges"]), _merged(annuli["counts"])
        area = annuli["exposure"] if kind == "table" else np.pi * np.diff(edges**2)
        counts, expected, area = np.add.reduceat(
            [annuli["counts"], annuli["expected"], area], first, 1
        )
        r = np.hypot(edges[first], edges[[*first[1:], -1]]) / np.sqrt(2)
        area *= counts.sum() if kind == "plummer" else 1
        counted &= kind not in ("table", "plummer")
        fitted: dict[str, Any] = {"label": "fit"} | own
        colour = ax.plot(r, expected / area, **fitted)[0].get_color()
        if "log_error" in annuli:
            band = (
                np.add.reduceat(np.multiply(annuli["log_error"], annuli["expected"]), first)
                / expected
            )
            ax.fill_between(
                r, *expected / area * np.exp([-band, band]), color=colour, alpha=0.3, linewidth=0
            )
        if kind == "plummer":
            ax.plot(r, counts / area, "--", **_data_style(colour, own, "Plummer profile given"))
        else:
            points = POINTS | _data_style(colour, own, "table" if kind == "table" else "counts")
            ax.errorbar(r, counts / area, np.sqrt(counts) / area, **points)
    ax.set(
        xlabel=PROJECTED,
        ylabel=r"$\Sigma$ [$\mathrm{kpc^{-2}}$]" if counted else r"$\Sigma$, relative",
    )
    log_ticks(ax.xaxis)
    return finish(ax, "lower left")


def _symmetrised(beta: Array) -> Array:
    beta = np.minimum(beta, 1.5)
    return beta / (2 - beta)


def _unsymmetrised(value: Array) -> Array:
    value = np.maximum(value, -0.999)
    return 2 * value / (1 + value)


def anisotropy(
    result: FitResult,
    *,
    population: int | None = None,
    window: Any = None,
    levels: Sequence[float] = (0.683, 0.954),
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw the tracers' anisotropy β(r) with its bands.

    The axis is even in β / (2 - β), which gives radial and tangential orbits equal room.

    Parameters
    ----------
    result : FitResult
        A fit by the default method.
    population : int, optional
        Its place in the list that was fitted, from 0. By default all are drawn.
    window : pair of Quantity, optional
        The radii to draw between. By default they are a little beyond the fit's tracers.
    levels : sequence of float, optional
        The probability of each band.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    **style
        For the line, such as ``color``, or a ``label`` to compare several fits.

    Returns
    -------
    matplotlib.axes.Axes
        What was drawn on.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
    >>> result = opdf.fit(tracers, opdf.NFW())
    >>> ax = opdf.plots.anisotropy(result)
    """
    chosen, ax = _chosen(result, "anisotropy", population, style), axes_of(ax)
    r = radii_of(result, window)
    ax.axhline(0, **GUIDE)
    for index, record, own in chosen:
        low, high = (0, np.inf) if record["projected_window"] else record["window"]
        at = r.clip(low, high)
        (line,) = ax.plot(at, result.anisotropy(at * KPC, index), **own)
        for rank, level in enumerate(sorted(levels)):
            ends = result.anisotropy_interval(at * KPC, level, index)
            label = "" if "label" in own else f"{level:.0%}"
            alpha = 0.3 / (1 + rank)
            ax.fill_between(
                at, *ends, label=label, color=line.get_color(), alpha=alpha, linewidth=0
            )
    if "label" not in style:
        shade_outside(ax, result, r)
    ax.set_yscale("function", functions=(_symmetrised, _unsymmetrised))
    ax.set_yticks(BETAS, [f"{beta:g}".replace("-", "\N{MINUS SIGN}") for beta in BETAS])
    ax.set(xscale="log", xlabel=RADIUS, ylabel=r"$\beta$", xlim=r[[0, -1]], ylim=(LOWEST, 1))
    log_ticks(ax.xaxis)
    return finish(ax, "lower left")
