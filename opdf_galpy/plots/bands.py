"""A curve against radius, with its confidence bands."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..core import Array
from ..inference.report import span
from ..inference.result import FitResult
from ..tracers.window import closed_window
from ..units import KPC
from .labels import LEGEND, RADIUS, log_ticks

MARGIN = 1.4  # how far a plot reaches beyond the window
OPEN = 1e13  # an open end is drawn this many times above or below the curve


def radii_of(result: Any, window: Any, margin: float = MARGIN) -> Array:
    """The radii to draw at: across ``window``, or a little beyond a fit's tracers."""
    if window is not None:
        return np.geomspace(*closed_window(window), 200)
    if not isinstance(result, FitResult):
        raise ValueError("give the radii to draw between, such as window=[1, 300] * u.kpc")
    low, high = span(result)
    return np.geomspace(low / margin, high * margin, 200)


def ratios_of(ends: Any, middle: Array) -> Array:
    """A band's two edges over its curve, with an open edge far away."""
    ratios = np.divide(ends, middle, out=np.ones(np.shape(ends)), where=middle > 0)
    return ratios.clip(1 / OPEN, OPEN)


def bands_of(
    result: Any, quantity: str, r: Array, curve: Array, levels: Sequence[float]
) -> dict[float, Array]:
    """The band of a fit's ``quantity`` at each level, over its curve. A potential has none."""
    if not isinstance(result, FitResult):
        return {}
    interval = getattr(result, f"{quantity}_interval")
    return {level: ratios_of(np.array(interval(r * KPC, level)), curve) for level in levels}


def draw_curve(ax: Axes, r: Array, curve: Array, bands: dict[float, Array], style: Any) -> Any:
    """Draw a curve and its bands, and return their colour. An open band runs off the axes."""
    (line,) = ax.plot(r, curve, **style)
    for rank, (level, band) in enumerate(sorted(bands.items())):
        shade = ax.fill_between([], [], color=line.get_color(), alpha=0.3 / (1 + rank), linewidth=0)
        outline = np.append(band[0], band[1, ::-1])
        corners = np.column_stack([np.append(r, r[::-1]), outline * np.append(curve, curve[::-1])])
        shade.set_verts([corners])
        shade.set_label("" if "label" in style else f"{level:.0%}")
        ax.update_datalim(corners[np.abs(np.log(outline)) < np.log(10)])
    ax.set(xscale="log", xlabel=RADIUS, xlim=ax.dataLim.intervalx)
    log_ticks(ax.xaxis)
    return line.get_color()


def shade_outside(ax: Axes, result: FitResult, r: Array) -> None:
    """Shade the radii at which a curve is an extrapolation."""
    on_sky = any(each.get("projected_window") for each in result.meta["populations"])
    low, high = span(result) if on_sky else result.meta["window"]
    beyond = [ends for ends in [(r[0], low), (high, r[-1])] if ends[0] < ends[1]]
    labels = ["few tracers" if on_sky else "outside the window", ""]
    for ends, label in zip(beyond, labels, strict=False):
        ax.axvspan(*ends, color="0.92", zorder=0, label=label)


def finish(ax: Axes, corner: Any = "best") -> Axes:
    """Fit the vertical axis to the curves, and add the legend."""
    ax.autoscale_view(scalex=False)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc=corner, **LEGEND)
    return ax
