"""Ranges of radius, as users give them and as samples are cut to them."""

from typing import Any

import astropy.units as u
import numpy as np

from ..units import KPC, positive, strip


def in_kpc(pair: Any) -> tuple[u.Quantity, u.Quantity] | None:
    """Return the two ends of a range as Quantities, or None for None."""
    return None if pair is None else (pair[0] * KPC, pair[1] * KPC)


def window_of(
    low: Any, high: Any, before: tuple[float, float] | None = None
) -> tuple[float, float]:
    """Return a radial range in kpc, narrowed to the one ``before`` it."""
    inner, outer = strip(low, KPC, "low"), strip(high, KPC, "high")
    if inner.ndim or outer.ndim or not 0 <= inner < outer:
        raise ValueError(f"the window {low} to {high} is empty: give two radii, 0 <= low < high")
    before = before or (0, np.inf)
    window = max(float(inner), before[0]), min(float(outer), before[1])
    if window[0] >= window[1]:
        raise ValueError(
            f"the window {low} to {high} is empty: the tracers were already cut to "
            f"{before[0]:g}-{before[1]:g} kpc"
        )
    return window


def _only_on_sky(tracers: Any) -> bool:
    return hasattr(tracers, "rows") and bool(np.isnan(tracers.r).all())


def cut_to(tracers: Any, low: Any, high: Any) -> Any:
    """Return tracers within a window, which is in projected radius if they have no other."""
    return tracers.within(low, high, **{"projected": True} if _only_on_sky(tracers) else {})


def range_of(tracers: Any) -> tuple[float, float]:
    """Return the window that `cut_to` narrows, in kpc."""
    window = tracers.projected_window if _only_on_sky(tracers) else tracers.window
    return (0.0, np.inf) if window is None else window_of(*window)


def pair_of(window: Any, name: str = "window") -> tuple[Any, Any]:
    """Return the two ends of a range of radius."""
    if len(ends := [*window] if np.iterable(window) else []) != 2:
        raise ValueError(f"{name} must be two radii, such as [20, 300] * u.kpc, not {window}")
    return ends[0], ends[1]


def closed_window(window: Any, name: str = "window") -> tuple[float, float]:
    """Return a range of radius in kpc that is open at neither end."""
    low, high = (positive(edge, KPC, name) for edge in pair_of(window, name))
    if low >= high:
        raise ValueError(f"{name} must run from the inner to the outer radius, not {window}")
    return low, high
