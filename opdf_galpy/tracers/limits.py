"""Selection effects: where each tracer could have been observed."""

from typing import Any

import astropy.units as u
import numpy as np

from ..core import Array
from ..units import KPC, strip
from .arguments import each
from .naming import refuse
from .rows import Rows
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
