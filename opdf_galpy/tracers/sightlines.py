"""Every tracer, whatever was measured of it, as a place and a velocity along a line of sight."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ..core import Array
from .gaps import missing
from .observables import KMS_PER_MASYR_KPC
from .rows import Rows, count_of
from .vectors import BLOCK, Observer, dot, norm, triad

SOLAR_RADIUS = 8.122  # kpc, that of astropy's v4.0 frame


@dataclass(frozen=True, eq=False)
class Sightlines:
    """Tracers in their own axes, as plain floats in kpc and km/s.

    e1 runs from the host's centre to the closest point of the line of sight, e3 along that line
    away from the observer, and e2 = e3 × e1. A tracer's position is (impact, 0, depth).

    Attributes
    ----------
    impact : ndarray, shape (N,)
        The least distance of the line of sight from the centre; NaN if the row is unusable.
    closest : ndarray, shape (N,)
        From the observer to that point: negative when looking away from the centre, and infinite
        for a distant observer.
    depth : ndarray, shape (N,)
        The measured distance less ``closest``, or NaN. Where a table gives only radii it is taken
        as positive, which a line-of-sight velocity cannot tell from negative.
    log_distance_error : ndarray, shape (N,)
        The standard deviation of ln(distance): 0 if exact or missing, and for a distant observer.
    velocity : ndarray, shape (N, 3)
        In the host's rest frame; NaN where not measured, with e1 and e2 together.
    reference : ndarray, shape (N,)
        The distance at which the e1 and e2 components and their errors hold: the measured one,
        or else a typical one.
    drift : ndarray, shape (N, 2)
        The observer's velocity along e1 and e2. If ``angular``, the sky velocity at ``exp(s)``
        times ``reference`` is ``drift + exp(s) * (velocity - drift)``.
    covariance : ndarray, shape (N, 3, 3), or None
        Of ``velocity``: zero if exact or missing, and None if the tracers have no errors.
    angular : bool
        Whether the sky components come from proper motions.
    radius_limits, distance_limits : ndarray, shape (N, 2), or None
        The observable range as it was given, with 0 and infinity where open.
    observer : {"sun", "host", "distant", "centre"}
        Inside the host, outside it, infinitely far, or at its centre. The last stands for
        tracers known about the centre itself, with e1 along the tangential velocity.
    """

    impact: Array
    closest: Array
    depth: Array
    log_distance_error: Array
    velocity: Array
    reference: Array
    drift: Array
    covariance: Array | None
    angular: bool
    radius_limits: Array | None
    distance_limits: Array | None
    observer: str

    def __len__(self) -> int:
        return len(self.impact)

    def take(self, rows: Any) -> "Sightlines":
        """Return the rows at a mask, a slice or positions."""
        held = {field.name: getattr(self, field.name) for field in fields(self)}
        cut: dict[str, Any] = {k: v[rows] for k, v in held.items() if isinstance(v, np.ndarray)}
        return replace(self, **cut)


def is_exact(rows: Rows) -> bool:
    """Say whether rows have no column of errors in distance or velocity."""
    errors = (f"{name}_error" for name in ("r", "v_los_rest", "v_sky_r", "v_sky_t"))
    return rows.keys().isdisjoint(["velocity_covariance", *errors])


def sightlines_of(rows: Rows, geometry: str | None, observer: Observer | None) -> Sightlines:
    """Return the sightlines of the rows of `Tracers`."""
    count = count_of(rows)
    form: Callable[[Rows, Any], Rows]
    if observer is not None:
        kind, form = str(geometry), _from_the_sky if "ra" in rows else _from_a_place
    elif "position" in rows or _is_about_the_centre(rows):
        kind, form = "centre", _from_the_centre
    elif geometry is None:
        raise ValueError(
            "these tracers have line-of-sight velocities, but do not say where they are seen "
            "from: add a column projected_r for a distant host, or sin2_phi for the Milky Way"
        )
    else:
        kind, form = geometry, _from_a_table
    shapes: dict[str, tuple[int, ...]] = {"velocity": (3,), "drift": (2,)}
    shapes |= dict.fromkeys(["impact", "closest", "depth", "log_distance_error", "reference"], ())
    shapes |= {} if is_exact(rows) else {"covariance": (3, 3)}
    arrays: dict[str, Any] = {key: np.zeros((count, *shape)) for key, shape in shapes.items()}
    if "ra" in rows and observer is not None:
        rows = rows | {"reference": _reference(rows["distance"], observer, kind)}
    with np.errstate(invalid="ignore", divide="ignore"):
        for start in range(0, count, BLOCK):
            part = slice(start, start + BLOCK)
            for key, values in form({k: v[part] for k, v in rows.items()}, observer).items():
                if key in arrays:
                    arrays[key][part] = values
    arrays.setdefault("covariance", None)
    return Sightlines(
        **arrays,
        angular="ra" in rows,
        radius_limits=rows.get("radius_limits"),
        distance_limits=rows.get("distance_limits"),
        observer=kind,
    )


def _is_about_the_centre(rows: Rows) -> bool:
    """Say whether a table is better used by its r and v_r than by its line-of-sight velocities."""
    if "r" not in rows or "v_los_rest" not in rows:
        return "r" in rows and ("v_r" in rows or "projected_r" not in rows)
    known = np.count_nonzero(~missing(rows, "r", "v_r"))
    return bool(known and 2 * known >= np.count_nonzero(~missing(rows, "v_los_rest")))


def _reference(distance: Array, observer: Observer, kind: str) -> Array:
    known = ~np.isnan(distance)
    if known.all():
        return distance
    inside = kind == "sun" and known.any()
    typical = np.median(distance[known]) if inside else norm(observer.position)
    return np.where(known, distance, typical)


def _error(rows: Rows, name: str) -> Array:
    """Return the error of a quantity, with 0 where it or the quantity is missing."""
    return np.where(missing(rows, name), 0, np.nan_to_num(rows.get(f"{name}_error", 0.0)))


def _from_the_sky(rows: Rows, observer: Any) -> Rows:
    sight, east, north = triad(rows["ra"], rows["dec"])
    place, motion = observer.position @ observer.rotation, observer.velocity @ observer.rotation
    impact, angle = np.hypot(east @ place, north @ place), np.arctan2(north @ place, east @ place)
    c, s = np.cos(angle), np.sin(angle)

    def turned(along: Array, up: Array) -> Array:
        return np.column_stack([c * along + s * up, c * up - s * along])

    lever = KMS_PER_MASYR_KPC * rows["reference"][:, None]
    drift = turned(east @ motion, north @ motion)
    across = drift + lever * turned(rows["pm_ra_cosdec"], rows["pm_dec"])
    along, up = _error(rows, "pm_ra_cosdec"), _error(rows, "pm_dec")
    rho, lever = np.nan_to_num(rows.get("pm_correlation", 0.0)), lever * np.isfinite(across)
    covariance = np.zeros((len(impact), 3, 3))
    for kick in (turned(along, rho * up), turned(0 * up, np.sqrt(1 - rho**2) * up)):
        kick = np.nan_to_num(lever * kick)
        covariance[:, :2, :2] += kick[:, :, None] * kick[:, None, :]
    covariance[:, 2, 2] = _error(rows, "v_los_rest") ** 2
    return {
        "impact": impact,
        "closest": -sight @ place,
        "depth": rows["distance"] + sight @ place,
        "log_distance_error": _error(rows, "distance") / rows["reference"],
        "velocity": np.column_stack([across, rows["v_los_rest"]]),
        "reference": rows["reference"],
        "drift": drift,
        "covariance": covariance,
    }


def _from_a_place(rows: Rows, observer: Any) -> Rows:
    sight, distance = rows["sight"], norm(rows["position"] - observer.position)
    closest = -sight @ observer.position
    nearest = observer.position + closest[:, None] * sight
    return _turned_to(rows, sight, nearest) | {
        "impact": norm(nearest),
        "closest": closest,
        "depth": distance - closest,
        "log_distance_error": np.nan_to_num(_error(rows, "r") / distance),
        "reference": distance,
    }


def _from_the_centre(rows: Rows, _: Any) -> Rows:
    r = rows["r"]
    v_r, v_t = (rows.get(key, np.nan * r) for key in ("v_r", "v_t"))
    found = {"impact": 0 * r, "depth": r, "reference": r}
    if "velocity_covariance" in rows and "position" in rows:
        found |= _turned_to(rows, rows["position"] / r[:, None], rows["velocity"])
    elif "velocity_covariance" in rows:  # its axes are (v_r, v_t, v_t)
        found["covariance"] = np.roll(rows["velocity_covariance"], -1, axis=(1, 2))
    found["velocity"] = np.column_stack([v_t, 0 * v_t, v_r])
    if "covariance" in found:
        known = np.isfinite(found["velocity"])
        found["covariance"] = np.nan_to_num(found["covariance"]) * known[:, None] * known[..., None]
    return found | {"log_distance_error": np.where(r > 0, _error(rows, "r") / r, 0)}


def axes_of(sight: Array, toward: Array) -> Array:
    """Return each row's three axes, with e3 along ``sight`` and e1 ``toward``."""
    second = np.cross(sight, toward)
    aligned = norm(second) <= 1e-9 * norm(toward)  # then any e1 will do
    second[aligned] = np.cross(sight[aligned], np.eye(3)[np.argmin(np.abs(sight[aligned]), axis=1)])
    second /= norm(second)[:, None]
    return np.stack([np.cross(second, sight), second, sight], axis=1)


def _turned_to(rows: Rows, sight: Array, toward: Array) -> Rows:
    """Return Cartesian velocities and their errors along those axes."""
    axes = axes_of(sight, toward)
    found = {"velocity": dot(axes, rows["velocity"][:, None])}
    if "velocity_covariance" in rows:
        found["covariance"] = np.nan_to_num(axes @ rows["velocity_covariance"] @ axes.mT)
    return found


def _from_a_table(rows: Rows, _: Any) -> Rows:
    distant = "projected_r" in rows
    impact = rows["projected_r"] if distant else rows["r"] * np.sqrt(rows["sin2_phi"])
    gap = np.nan * impact
    depth = np.sqrt(np.maximum(rows.get("r", gap) ** 2 - impact**2, 0))
    closest = np.sqrt(np.maximum((np.inf if distant else SOLAR_RADIUS) ** 2 - impact**2, 0))
    error = _error(rows, "r")
    along = np.sqrt((rows.get("r", gap) + error) ** 2 - impact**2) - depth
    names = "v_sky_r", "v_sky_t", "v_los_rest"
    velocity = np.column_stack([rows.get(name, gap) for name in names])
    velocity[np.isnan(velocity[:, :2]).any(axis=1), :2] = np.nan
    errors = np.column_stack([_error(rows, name) for name in names]) * np.isfinite(velocity)
    return {
        "impact": impact,
        "closest": closest,
        "depth": depth,
        "log_distance_error": np.where(error > 0, np.nan_to_num(along / (closest + depth)), 0),
        "velocity": velocity,
        "reference": closest + np.nan_to_num(depth),
        "covariance": errors[:, None] ** 2 * np.eye(3),
    }
