"""Figures that test a steady state."""

from typing import Any

import numpy as np
from astropy.table import QTable
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from ..core import Array
from ..estimators.phases import phases
from ..estimators.uniformity import effective_count
from ..potentials.libraries.adapter import as_profile
from ..studies.diagnostics import without_errors
from ..tracers.tracers import Tracers
from ..units import KPC, MSUN, strip
from .axes import axes_of
from .labels import GUIDE, LEGEND, MASS, MASS_RATIO, RADIUS, log_ticks

PHASE = r"phase $\theta$"
# The label of each coordinate, and the number by which it is divided.
COORDINATES = {
    "r": (RADIUS, 1.0),
    "energy": (r"$E$ [$(100\,\mathrm{km\,s^{-1}})^2$]", 1e4),
    "angular_momentum": (r"$L$ [$\mathrm{kpc\,km\,s^{-1}}$]", 1.0),
}
POINTS = 3000  # tracers, above which a map is an image


def _known(tracers: Tracers, potential: Any) -> tuple[QTable, Array, np.ndarray]:
    """The phases and weights of the tracers that have them, and which those are."""
    table = phases(tracers, potential)
    weight = np.ones(len(table)) if tracers.weights is None else tracers.weights
    known = ~np.isnan(table["phase"]) & (weight > 0)
    return table[known], weight[known], known


def _median(values: Array, weight: Array) -> float:
    return float(np.quantile(values, 0.5, weights=weight, method="inverted_cdf"))


def _along(ax: Axes, by: str) -> None:
    """Label the x axis with a coordinate, once the data are drawn."""
    ax.set(xlabel=COORDINATES[by][0], xscale="linear" if by == "energy" else "log")
    if by == "energy":
        ax.xaxis.set_major_locator(MaxNLocator(6))
    else:
        log_ticks(ax.xaxis)


def _three_sigma(ax: Axes) -> None:
    ax.axhline(0, **GUIDE)
    for level in (-3, 3):
        ax.axhline(level, **GUIDE).set_linestyle(":")
    reach = 1.1 * max(4, *np.abs(ax.dataLim.intervaly))
    ax.set_ylim(-reach, reach)


def phase_histogram(
    tracers: Tracers, potential: Any, *, errors: bool = True, ax: Axes | None = None
) -> Axes:
    """Draw the distribution of the phases, over the 68% band of a steady state.

    Parameters
    ----------
    tracers : Tracers
        The sample, with its window set.
    potential : potential
        A galpy or gala potential, a model with nothing free, or a fit's result.
    errors : bool, optional
        Allow for measurement errors, by showing one draw of each tracer's true orbit.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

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
    >>> ax = opdf.plots.phase_histogram(tracers, halo)
    """
    tracers = without_errors(tracers, potential) if errors else tracers
    table, weight, _ = _known(tracers, potential)
    count = effective_count(weight)
    bins = int(np.clip(2 * count ** (1 / 4), 2, 40))
    density, edges = np.histogram(table["phase"], bins, (0, 1), density=True, weights=weight)
    ax, noise = axes_of(ax), np.sqrt((bins - 1) / count)
    ax.axhspan(1 - noise, 1 + noise, color="0.88", label="steady state, 68%")
    ax.axhline(1, **GUIDE)
    ax.stairs(density, edges, baseline=None, linewidth=1.5, label="tracers")
    reach = 1.6 * max(2 * noise, np.abs(density - 1).max())
    ax.update_datalim([(0, max(1 - reach, 0)), (1, 1 + reach)])  # shared axes then suit them all
    ax.margins(0)
    ax.set(xlabel=PHASE, ylabel="probability density")
    ax.legend(loc="upper center", ncols=2, **LEGEND)
    return ax


def phase_map(
    tracers: Tracers,
    potential: Any,
    by: str = "energy",
    *,
    subhaloes: int | None = None,
    errors: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the phases against energy or angular momentum, with their running median.

    In a steady state each column is uniform, and the median is ½. A large sample is an image of
    the counts, which leaves off the 0.2% of the tracers at each end of the axis.

    Parameters
    ----------
    tracers : Tracers
        The sample, with its window set.
    potential : potential
        A galpy or gala potential, a model with nothing free, or a fit's result.
    by : {"energy", "angular_momentum"}, optional
        The horizontal axis.
    subhaloes : int, optional
        Circle each labelled subhalo that has at least this many tracers, with an area to match.
    errors : bool, optional
        Allow for measurement errors, by showing one draw of each tracer's true orbit.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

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
    >>> ax = opdf.plots.phase_map(tracers, halo, "energy")
    """
    if by not in ("energy", "angular_momentum"):
        raise ValueError(f"by must be energy or angular_momentum, not {by!r}")
    tracers = without_errors(tracers, potential) if errors else tracers
    table, weight, known = _known(tracers, potential)
    ax, phase, x = axes_of(ax), np.asarray(table["phase"]), table[by].value / COORDINATES[by][1]
    if by != "energy":  # radial orbits go to the end of the logarithmic axis
        x = np.maximum(x, x[x > 0].min() if x.any() else 1.0)
    if image := len(x) > POINTS:
        cells = int(np.clip(np.sqrt(len(x) / 12), 20, 150))
        space: Any = np.linspace if by == "energy" else np.geomspace
        edges = space(*np.quantile(x, [0.002, 0.998]), cells + 1), np.linspace(0, 1, cells + 1)
        counts = np.histogram2d(x, phase, edges, weights=weight / weight.mean())[0].T
        norm = PowerNorm(0.7, 0, np.quantile(counts[counts > 0], 0.997))
        mesh = ax.pcolormesh(*edges, counts, norm=norm, cmap="viridis", rasterized=True)
        ax.figure.colorbar(mesh, ax=ax, label="tracers in a pixel", pad=0.02)
        ax.set_xlim(edges[0][[0, -1]])
    else:
        ax.plot(x, phase, "o", markersize=3 if len(x) < 300 else 1.5, alpha=0.7, mew=0)
    runs = np.array_split(np.argsort(x), int(np.clip(len(x) ** (1 / 3), 1, 40)))
    medians = [[_median(values[rows], weight[rows]) for rows in runs] for values in (x, phase)]
    outline = [withStroke(linewidth=2.6, foreground="k" if image else "w")]
    ax.axhline(0.5, **GUIDE)
    ax.plot(*medians, color="w" if image else "C1", path_effects=outline, label="median")
    if subhaloes is not None:
        main = tracers.split_subhaloes()["smooth"].subhalo
        label = tracers.subhalo[known]
        labels, sizes = np.unique(label[~np.isin(label, main)], return_counts=True)
        large = sizes >= subhaloes
        at, height = ([np.median(v[label == each]) for each in labels[large]] for v in (x, phase))
        areas = 20 + 300 * sizes[large] / sizes.max(initial=1)
        ax.scatter(at, height, areas, facecolors="none", edgecolors="r", linewidths=0.9, zorder=3)
    ax.set(ylim=(0, 1), ylabel=PHASE)
    _along(ax, by)
    return ax


def phase_profile(
    profile: QTable, *, percentiles: bool = True, ax: Axes | None = None, **style: Any
) -> Axes:
    """Draw the mean phase in each bin, with lines at 0 and ±3 sigma.

    Parameters
    ----------
    profile : QTable
        From `studies.phase_profile`.
    percentiles : bool, optional
        Place the bins by percentile, which lets haloes be compared, or else by their medians.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    **style
        For the line, such as ``label``.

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
    >>> ax = opdf.plots.phase_profile(opdf.studies.phase_profile(tracers, halo, "r"))
    """
    ax, by = axes_of(ax), profile.meta["by"]
    label, scale = COORDINATES[by]
    x = profile["percentile"] if percentiles else profile["median"].value / scale
    defaults: dict[str, Any] = {"marker": "o", "markersize": 3}
    ax.plot(x, profile["mean_phase"], **(defaults | style))
    ax.set_ylabel(r"mean phase $\bar\Theta$")
    _three_sigma(ax)
    if percentiles:
        ax.set(xlim=(0, 100), xlabel=f"percentile of {label.split()[0]}")
    else:
        _along(ax, by)
    if "label" in style:
        ax.legend(ncols=3, **LEGEND)
    return ax


def radial_counts(counts: QTable, *, residuals: bool = False, ax: Axes | None = None) -> Axes:
    """Draw the observed and predicted counts from `studies.radial_counts`, or their residuals.

    Parameters
    ----------
    counts : QTable
        From `studies.radial_counts`.
    residuals : bool, optional
        Draw their difference, in standard deviations.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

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
    >>> ax = opdf.plots.radial_counts(opdf.studies.radial_counts(tracers, halo))
    """
    ax, edges = axes_of(ax), strip(np.append(counts["low"][:1], counts["high"]), KPC, "counts")
    edges[0] = edges[0] or edges[1] ** 2 / edges[2]
    middles, observed = np.sqrt(edges[1:] * edges[:-1]), np.asarray(counts["observed"])
    if residuals:
        ax.plot(middles, counts["residual"], "o-", markersize=3)
        ax.set_ylabel(r"observed $-$ predicted [Poisson $\sigma$]")
        _three_sigma(ax)
    else:
        predicted = counts["predicted"]
        ax.stairs(predicted, edges, baseline=None, color="C1", linewidth=1.5, label="predicted")
        ax.errorbar(middles, observed, np.sqrt(observed), fmt="o", markersize=4, label="observed")
        if observed.max() > 100:
            ax.set_yscale("log", nonpositive="mask")
            log_ticks(ax.yaxis)
        ax.set_ylabel("tracers in a bin")
        ax.legend(**LEGEND)
    ax.set_xlim(edges[0], edges[-1])
    _along(ax, "r")
    return ax


def phase_marks(
    marks: QTable, potential: Any = None, *, truth: Any = None, ax: Axes | None = None, **style: Any
) -> Axes:
    """Draw the marks from `studies.phase_marks`. Bars span each shell, and arrows are limits.

    Parameters
    ----------
    marks : QTable
        From `studies.phase_marks`.
    potential : optional
        One whose mass to draw beside them, such as the result of `studies.fit_marks`.
    truth : optional
        The true potential, by whose mass to divide.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    **style
        For ``errorbar``.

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
    >>> marks = opdf.studies.phase_marks(tracers, 3)
    >>> ax = opdf.plots.phase_marks(marks, halo)
    """

    def unit(radii: Array) -> Any:
        return 1.0 if truth is None else as_profile(truth).mass(radii)

    ax, (r, low, high) = axes_of(ax), (marks[k].to_value(KPC) for k in ("radius", "low", "high"))
    low = np.maximum(low, r / 30)  # a window may open at zero
    mass, least, most = (
        marks[name].to_value(MSUN) / unit(r) for name in ("enclosed_mass", "mass_low", "mass_high")
    )
    upper, lower = least == 0, most == np.inf
    mass = np.select([upper & lower, upper, lower], [np.nan, most, least], mass)
    reach = np.where(upper | lower, 0.3 * mass, [mass - least, most - mass])
    defaults: dict[str, Any] = {
        "fmt": "o",
        "markersize": 4,
        "elinewidth": 1,
        "label": "phase marks",
    }
    bars = ax.errorbar(r, mass, reach, uplims=upper, lolims=lower, **(defaults | style))
    ax.hlines(mass, low, high, color=bars[0].get_color(), linewidth=0.6, alpha=0.5)
    if potential is not None:
        radii = np.geomspace(low[0], high[-1], 200)
        ax.plot(radii, as_profile(potential).mass(radii) / unit(radii), zorder=1, label="potential")
    if truth is None:
        ax.set(yscale="log", ylabel=MASS)
        log_ticks(ax.yaxis)
    else:
        ax.set(ylabel=MASS_RATIO)
        ax.axhline(1, **GUIDE)
    _along(ax, "r")
    ax.legend(**LEGEND)
    return ax
