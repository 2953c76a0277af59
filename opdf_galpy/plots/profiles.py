"""Mass, density, circular-velocity and potential profiles, with their bands."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.interpolate import PchipInterpolator

from ..core import Array
from ..inference.result import FitResult
from ..potentials.libraries.adapter import as_profile
from ..studies.truth import half_mass_radius
from ..units import G
from .axes import axes_of
from .bands import MARGIN, bands_of, draw_curve, finish, radii_of, ratios_of, shade_outside
from .labels import DENSITY, GUIDE, MASS, MASS_RATIO, SPEED

NODES = 15  # radii at which the band of a potential is worked out


def _mark_half_mass(ax: Axes, tracers: Any, colour: Any, style: dict[str, Any]) -> None:
    if tracers is not None:
        label = "" if "label" in style else "half-mass radius"
        ax.axvline(half_mass_radius(tracers).value, color=colour, linestyle=":", label=label)


def mass_profile(
    result: Any,
    truth: Any = None,
    *,
    tracers: Any = None,
    window: Any = None,
    levels: Sequence[float] = (0.683, 0.954),
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw M(<r) with its confidence bands, or its ratio to the true mass.

    Parameters
    ----------
    result : FitResult, or any potential
        A potential has no band, and needs ``window``.
    truth : potential, optional
        The true potential, by which to divide.
    tracers : Tracers, optional
        Their half-mass radius is marked.
    window : pair of Quantity, optional
        The radii to draw between. By default they are a little beyond the fit's window.
    levels : sequence of float, optional
        The probability of each band.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    **style
        For the line. Give each of several curves on one axes a ``label``: then only the curve,
        its bands and the half-mass radius are drawn.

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
    >>> ax = opdf.plots.mass_profile(result, halo)
    """
    r, mass = radii_of(result, window), as_profile(result).mass
    bands = bands_of(result, "enclosed_mass", r, mass(r), levels)

    def shown(values: Array, radii: Any) -> Array:
        return values if truth is None else values / as_profile(truth).mass(radii)

    ax = axes_of(ax)
    if truth is None:
        ax.set(yscale="log", ylabel=MASS)
    else:
        ax.set(ylabel=MASS_RATIO)
        ax.axhline(1, **GUIDE)
    colour = draw_curve(ax, r, shown(mass(r), r), bands, style)
    if isinstance(result, FitResult) and "label" not in style:
        if result.compared:
            before = shown(result.compared.profile.mass(r), r)
            ax.plot(r, before, "--", color="C1", linewidth=1.2, label="errors ignored")
        pivot = result.best_radius.value
        label = f"best constrained: {float(f'{pivot:.3g}'):g} kpc"
        ax.plot(pivot, shown(mass(pivot), pivot), "o", color=colour, markersize=5, label=label)
        shade_outside(ax, result, r)
    _mark_half_mass(ax, tracers, colour, style)
    return finish(ax, "lower right" if truth is None else "best")


def density_profile(
    result: Any,
    truth: Any = None,
    *,
    window: Any = None,
    levels: Sequence[float] = (0.683, 0.954),
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw the total density with its confidence bands.

    Parameters
    ----------
    result : FitResult, or any potential
        A potential has no band, and needs ``window``.
    truth : potential, optional
        Its density is drawn too.
    window : pair of Quantity, optional
        The radii to draw between. By default they are a little beyond the fit's tracers.
    levels : sequence of float, optional
        The probability of each band.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    **style
        For the line. With a ``label``, only the curve and its bands are drawn.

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
    >>> ax = opdf.plots.density_profile(result, halo)
    """
    r = radii_of(result, window)
    ax, curve = axes_of(ax), as_profile(result).density(r)
    ax.set(yscale="log", ylabel=DENSITY)
    draw_curve(ax, r, curve, bands_of(result, "density", r, curve, levels), style)
    if truth is not None:
        ax.plot(r, as_profile(truth).density(r), label="truth", **GUIDE)
    if isinstance(result, FitResult) and "label" not in style:
        shade_outside(ax, result, r)
    return finish(ax, "lower left")


def circular_velocity(
    result: Any,
    truth: Any = None,
    *,
    window: Any = None,
    levels: Sequence[float] = (0.683, 0.954),
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw the rotation curve with its confidence bands, and the fit's constraints over it.

    Parameters
    ----------
    result : FitResult, or any potential
        A potential has no band, and needs ``window``.
    truth : potential, optional
        Its curve is drawn too.
    window : pair of Quantity, optional
        The radii to draw between. By default they span the fit's window and its constraints.
    levels : sequence of float, optional
        The probability of each band.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    **style
        For the line. With a ``label``, only the curve and its bands are drawn.

    Returns
    -------
    matplotlib.axes.Axes
        What was drawn on.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> ax = opdf.plots.circular_velocity(opdf.NFW(1e12 * u.Msun, 10), window=[1, 300] * u.kpc)
    """
    alone = isinstance(result, FitResult) and "label" not in style
    measured = result.meta.get("constraints", []) if alone else []
    r = radii_of(result, window)
    if measured and window is None:
        points = np.concatenate([each["r"] for each in measured])
        r = np.geomspace(min(r[0], points.min() / MARGIN), max(r[-1], points.max() * MARGIN), 200)

    def speed(potential: Any) -> Array:
        return np.sqrt(np.maximum(G * as_profile(potential).plane_mass(r) / r, 0))

    ax, curve = axes_of(ax), speed(result)
    draw_curve(ax, r, curve, bands_of(result, "circular_velocity", r, curve, levels), style)
    if truth is not None:
        ax.plot(r, speed(truth), label="truth", **GUIDE)
    for index, each in enumerate(measured):
        errors, label = np.hypot(each["error"], each["systematic"]), "" if index else "measured"
        ax.errorbar(each["r"], each["v"], errors, fmt="k.", linewidth=0.8, label=label)
    if alone:
        shade_outside(ax, result, r)
    ax.set(ylabel=SPEED)
    return finish(ax)


def potential_profile(
    result: Any,
    truth: Any,
    *,
    tracers: Any = None,
    window: Any = None,
    levels: Sequence[float] = (0.683,),
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw a potential over the true one.

    Orbits feel only differences of potential, so both are set to -G M / r at the outermost
    radius, with the true mass.

    Parameters
    ----------
    result : FitResult, or any potential
        A potential has no band, and needs ``window``.
    truth : potential
        The true potential, by which to divide.
    tracers : Tracers, optional
        Their half-mass radius is marked.
    window : pair of Quantity, optional
        The radii to draw between. By default, the fit's window.
    levels : sequence of float, optional
        The probability of each band. For a result that was read from a file, give ``()``.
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
    >>> result = opdf.fit(tracers, opdf.NFW())
    >>> ax = opdf.plots.potential_profile(result, halo, levels=())
    """
    r, true, bands = radii_of(result, window, 1.0), as_profile(truth), {}
    outer = G * true.mass(r[-1]) / r[-1]

    def depth(potential: Any, radii: Any) -> Array:
        values = as_profile(potential).potential(np.append(radii, r[-1]))
        return outer + values[-1] - values[:-1]

    for level in levels if isinstance(result, FitResult) else ():
        nodes = np.geomspace(r[0], r[-1], NODES)
        depths = (partial(lambda at, model: depth(model, at)[0], at) for at in nodes)
        ends = np.transpose([np.array(result.interval_of(function, level)) for function in depths])
        # The square of a band's width is close to a parabola in ln r, so it interpolates well.
        squares = np.log(ratios_of(ends, depth(result, nodes))) ** 2
        widths = np.sqrt(np.abs(PchipInterpolator(np.log(nodes), squares, axis=1)(np.log(r))))
        bands[level] = np.exp(widths * [[-1], [1]])
    ax = axes_of(ax)
    ax.axhline(1, **GUIDE)
    ax.set(ylabel=r"$\Phi(r)\,/\,\Phi_\mathrm{true}(r)$")
    colour = draw_curve(ax, r, depth(result, r) / depth(true, r), bands, style)
    _mark_half_mass(ax, tracers, colour, style)
    return finish(ax)
