"""Selection effects: where each tracer could have been observed."""

from typing import Any

import astropy.units as u
import numpy as np

from ..core import Array
from ..units import KPC, positive, strip
from .naming import refuse
from .rows import Rows, each
from .vectors import dot, norm

ROUNDING = 1e-9  # a tracer this close to its limit, relatively, is on it


def distance_limit(absolute_magnitude: Any, depth: Any) -> u.Quantity:
    """Return the distance at which a tracer fades to a survey's limiting magnitude.

    Parameters
    ----------
    absolute_magnitude, depth : float, array or Quantity in mag
        In the same band. Subtract any extinction from ``depth``. A bright limit in its place
        gives the least distance. A blank gives NaN, which `Tracers.with_limits` leaves open.

    Returns
    -------
    Quantity
        In kpc.

    Examples
    --------
    >>> print(distance_limit(0.5, 20.5))
    100.0 kpc
    """
    bright, faint = _plain(absolute_magnitude, "absolute_magnitude"), _plain(depth, "depth")
    return 10 ** ((faint - bright) / 5 - 2) * KPC


def _plain(magnitude: Any, name: str) -> Array:
    unit = getattr(magnitude, "unit", None)
    return strip(
        magnitude, unit or u.one if unit is None or isinstance(unit, u.MagUnit) else u.mag, name
    )


def magnitude_limits(rows: Rows, bright: Any, faint: Any) -> tuple[dict[int, str], Array, Array]:
    """Return why some rows are beyond these limits, and where each would reach them."""
    if not rows.keys() >= {"magnitude", "distance"}:
        raise ValueError(
            "limits in magnitude need distances and apparent magnitudes: name their column with "
            'columns={"magnitude": "COLUMN"} (--column magnitude=COLUMN)'
        )
    own, given = rows["magnitude"], {"magnitude_min": bright, "magnitude_max": faint}
    bright, faint = (
        each(np.nan if value is None else _plain(value, name), u.one, name, len(own))
        for name, value in given.items()
    )
    refuse(rows, bright >= faint, "magnitude_min, the bright limit, is the greater for {rows}")
    faults = {"no magnitude": np.isnan(own), "too bright": own < bright, "too faint": own > faint}
    reasons = {row: why for why, mask in faults.items() for row in np.flatnonzero(mask).tolist()}
    if len(reasons) == len(own):
        raise ValueError(
            f"no tracer is within the limits: the magnitudes run from {np.nanmin(own):.4g} to "
            f"{np.nanmax(own):.4g}"
        )
    near, far = (rows["distance"] * 10 ** ((limit - own) / 5) for limit in (bright, faint))
    return reasons, near, far


def limit_rows(rows: Rows, observer: Array | None, **limits: Any) -> Rows:
    """Return ``r_min`` and ``r_max``, narrowed by limits in radius or distance; NaN is open.

    The limits are also kept as given, in ``radius_limits`` and ``distance_limits``.
    """
    if "r" not in rows:
        raise ValueError("observable limits need true radii, and these tracers have none")
    r = rows["r"]
    given = {k: each(v, KPC, k, len(r)) for k, v in limits.items() if v is not None}
    for name, limit in given.items():
        refuse(rows, limit < 0, f"{name} is negative for {{rows}}: leave it blank to mean no limit")
    low = np.fmax(rows.get("r_min", np.zeros_like(r)), given.get("r_min", 0))
    high = np.fmin(rows.get("r_max", np.full_like(r, np.inf)), given.get("r_max", np.inf))
    _require_inside(rows, r, low, high, "radius is outside its own r_min to r_max")
    if given.keys() & {"distance_min", "distance_max"}:
        if observer is None:
            raise ValueError(
                "limits in distance need an observer: give sky positions, call "
                "seen_from(observer=...) first, or use r_min and r_max"
            )
        near, far = given.get("distance_min", np.nan), given.get("distance_max", np.nan)
        distance = norm(rows["position"] - observer)
        _require_inside(
            rows, distance, near, far, "distance is outside its own distance_min to distance_max"
        )
        inner, outer = _radial_range(rows["position"], observer, near, far)
        low, high = np.fmax(low, inner), np.fmin(high, outer)
    refuse(rows, low >= high, "the observable range is empty for {rows}: widen the limits")
    merged = {"r_min": np.fmin(low, r), "r_max": np.fmax(high, r)}
    for key, prefix in [("radius_limits", "r"), ("distance_limits", "distance")]:
        if given.keys() & {f"{prefix}_min", f"{prefix}_max"}:
            least, most = rows.get(key, np.broadcast_to([0.0, np.inf], (len(r), 2))).T
            least = np.fmax(least, given.get(f"{prefix}_min", 0))
            merged[key] = np.column_stack(
                [least, np.fmin(most, given.get(f"{prefix}_max", np.inf))]
            )
    return merged


def _require_inside(rows: Rows, value: Array, low: Any, high: Any, fault: str) -> None:
    outside = (value < low * (1 - ROUNDING)) | (value > high * (1 + ROUNDING))
    refuse(rows, outside, f"{{rows}}: the {fault}. Correct the limits, or exclude the tracer")


def _radial_range(position: Array, observer: Array, near: Any, far: Any) -> tuple[Array, Array]:
    """Return the stretch of each tracer's ray from the centre that holds it and is in range."""
    r = norm(position)
    with np.errstate(invalid="ignore"):  # NaN where the ray misses a sphere, which sets no limit
        closest = dot(position, observer) / r
        miss2 = dot(observer, observer) - closest**2
        reach, hole = np.sqrt(far**2 - miss2), np.sqrt(near**2 - miss2)
    beyond = r >= closest
    return closest + np.where(beyond, hole, -reach), closest + np.where(beyond, reach, -hole)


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
