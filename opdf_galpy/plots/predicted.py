"""The tracers beside their fit, for any kind of sample: counts, velocities and their shape."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..checks.predicted import COMPONENTS, placed
from ..inference.result import FitResult
from .axes import axes_of
from .labels import LEGEND, POINTS, PROJECTED, RADIUS, log_ticks

MOST = 5000  # tracers that are drawn


def compared(result: FitResult, population: int) -> dict[str, Any]:
    """One population's data beside the fit's."""
    if not isinstance(result, FitResult) or not (found := result.predicted):
        raise ValueError("this figure needs the result of a fit by the default method")
    if population not in range(len(found)):
        raise ValueError(f"population must be from 0 to {len(found) - 1}, not {population}")
    return found[population]


def counts(result: FitResult, *, population: int = 0, ax: Axes | None = None) -> Axes:
    """Draw the members in bins of measured radius, over the fit's numbers and their 68% band.

    Parameters
    ----------
    result : FitResult
        A fit by the default method, to tracers with distances.
    population : int, optional
        Its place in the list that was fitted, from 0.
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
    >>> tracers = opdf.studies.mocks.steady_state(halo, 200, [5, 300] * u.kpc, rng=1)
    >>> ax = opdf.plots.counts(opdf.fit(tracers, opdf.NFW()))
    """
    if not (found := compared(result, population)["counts"]):
        raise ValueError("these tracers have no distances: use plots.surface_density")
    edges, value, model, error = (
        np.array(found[k]) for k in ("edges", "value", "model", "log_error")
    )
    ax, r = axes_of(ax), np.sqrt(edges[1:] * edges[:-1])
    ax.stairs(model * np.exp(error), edges, baseline=model / np.exp(error), fill=True, alpha=0.3)
    ax.stairs(model, edges, baseline=None, color="C0", linewidth=1.5, label="fit")
    ax.errorbar(r, value, np.sqrt(value), color="k", label="members", **POINTS)
    ax.set(xscale="log", xlabel=RADIUS, ylabel="tracers in each bin", ylim=(0, None))
    log_ticks(ax.xaxis)
    ax.legend(**LEGEND)
    return ax


def velocity_shape(result: FitResult, *, population: int = 0, ax: Axes | None = None) -> Axes:
    """Draw the distribution of each measured component, over the fit's and its 68% scatter.

    Speeds are in units of the dispersion at their radius, errors included.

    Parameters
    ----------
    result : FitResult
        A fit by the default method.
    population : int, optional
        Its place in the list that was fitted, from 0.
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
    >>> tracers = opdf.studies.mocks.steady_state(halo, 200, [5, 300] * u.kpc, rng=1)
    >>> ax = opdf.plots.velocity_shape(opdf.fit(tracers, opdf.NFW()))
    """
    shapes, ax = compared(result, population)["shapes"], axes_of(ax)
    for index, (name, found) in enumerate(shapes.items()):
        edges, value, model, error = (
            np.array(found[k]) for k in ("edges", "value", "model", "error")
        )
        x, colour = (edges[1:] + edges[:-1]) / 2, f"C{index}"
        ax.fill_between(
            x, (model - error).clip(0), model + error, color=colour, alpha=0.25, linewidth=0
        )
        ax.plot(x, model, color=colour)
        ax.plot(x, value, "o", color=colour, markersize=4, markeredgecolor="k", label=name)
    ax.set(xlabel=r"$|v|\,/\,\sigma$", ylabel="share of the members, per unit", ylim=(0, None))
    ax.legend(**LEGEND)
    return ax


def velocities(result: FitResult, *, population: int = 0, ax: Axes | None = None) -> Axes:
    """Draw each tracer's velocity against its radius, coloured by its chance of being a member.

    The component is the one that most tracers have. Far-off interlopers lie outside the axes.

    Parameters
    ----------
    result : FitResult
        A fit by the default method, and not one that was read from a file.
    population : int, optional
        Its place in the list that was fitted, from 0.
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
    >>> tracers = opdf.studies.mocks.steady_state(halo, 200, [5, 300] * u.kpc, rng=1)
    >>> ax = opdf.plots.velocities(opdf.fit(tracers, opdf.NFW()))
    """
    compared(result, population)
    point, ax = result.objective.solution.fit.points[population][0], axes_of(ax)
    sample, chance = point.likelihood.sample, point.mixed.chance
    velocity = sample.lines.velocity - point.shift
    names: dict[int, Any] = {
        axes[0]: name for name, axes in COMPONENTS[sample.lines.observer].items()
    }
    axis = max(names, key=lambda axis: np.isfinite(velocity[:, axis]).sum())
    rows = np.flatnonzero(np.isfinite(velocity[:, axis]))
    rows = rows[:: len(rows) // MOST + 1]
    rows = rows[np.argsort(chance[rows])]
    r, v, size = placed(sample)[rows], velocity[rows, axis], np.clip(4000 / len(rows), 2, 14)
    dots = ax.scatter(
        r, v, size, chance[rows], cmap="coolwarm_r", vmin=0, vmax=1, linewidths=0, rasterized=True
    )
    reach = 1.8 * np.abs(v[chance[rows] >= min(0.5, chance[rows].max())]).max()
    reach = min(reach, 1.05 * np.abs(v).max())
    ax.set(xscale="log", xlabel=PROJECTED if sample.outside else RADIUS, ylim=(-1.3 * reach, reach))
    ax.set_xlim(max(r.min(), np.median(r) / 100) / 1.1, r.max() * 1.1)
    ax.set_ylabel(rf"velocity, {names[axis]} [$\mathrm{{km\,s^{{-1}}}}$]")
    log_ticks(ax.xaxis)
    bar = ax.inset_axes((0.04, 0.015, 0.3, 0.025))
    ax.figure.colorbar(dots, bar, orientation="horizontal", ticks=[]).set_label(
        "chance of a member", size="small", labelpad=-17
    )
    return ax
