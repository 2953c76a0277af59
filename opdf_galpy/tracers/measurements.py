"""From what was measured, with its gaps and errors, to vectors about the host."""

from typing import Any

import numpy as np

from ..core import Array
from . import vectors
from .arguments import checked_membership
from .frames import equatorial, viewpoint
from .hosts import HOST_EXAMPLE, about_host, described
from .naming import refuse
from .observables import CARRIED, KMS_PER_MASYR_KPC, LIGHT, POSITION, SKY, VELOCITY
from .record import redshift_of
from .rows import Rows, without

BEYOND_THE_GALAXY = 400.0  # kpc
GAP_HINT = "leave a gap blank, or name its marker with missing= (--missing)"
# The least and the greatest value that each quantity can have.
RANGES = {
    **dict.fromkeys(["ra", "l"], (-360, 360)),
    **dict.fromkeys(["dec", "b"], (-90, 90)),
    **dict.fromkeys(["r", "projected_r", "v_t"], (0, np.inf)),
    **dict.fromkeys(["radial_velocity", "v_los_rest", "v_r", *VELOCITY], (-LIGHT, LIGHT)),
    "distance": (np.finfo(float).tiny, np.inf),
    "distance_modulus": (-5, 50),
    "pm_correlation": (-1, 1),
    "redshift": (-0.01, 20),
    "sin2_phi": (0, 1),
}


def require_possible(values: Rows, labels: Rows) -> None:
    """Refuse values that no measurement can have. NaN is a gap, and passes."""
    if "membership" in values:
        checked_membership(values["membership"], labels, len(values["membership"]))
    for name, value in values.items():
        low, high = RANGES.get(name, (0 if name.endswith("_error") else -np.inf, np.inf))
        bad = (value < low) | (value > high) | np.isinf(value)
        if bad.any():
            fault = f"{name} cannot be {value[bad][0]:g}, as it is for {{rows}}"
            refuse(labels, bad, f"{fault}: check the column and its unit; {GAP_HINT}")


def on_the_sky(
    values: Rows, labels: Rows, frame: Any, host: Any, cosmology: Any = None
) -> dict[str, Any]:
    """Return the fields of `Tracers`, for heliocentric observables and their errors."""
    (view, record), values = viewpoint(frame), equatorial(values)
    if "redshift" in values and "radial_velocity" not in values:
        keys = {"redshift": "radial_velocity", "redshift_error": "radial_velocity_error"}
        values = values | {new: LIGHT * values[old] for old, new in keys.items() if old in values}
    if host is not None:
        view, known = about_host(host, values, view, cosmology)
        record |= {"cosmology": known.pop("cosmology")} if "cosmology" in known else {}
        record |= {"frame": "host-centred, Galactocentric axes", "host": known}
    gap = np.full(len(values["ra"]), np.nan)
    rows = dict.fromkeys(SKY, gap) | values
    sight, east, north = (axis @ view.rotation.T for axis in vectors.triad(rows["ra"], rows["dec"]))
    if frame is None and host is None:
        _require_galactic(rows["distance"], sight)
    reflex, stretch = sight @ view.velocity, 1.0
    if (redshift := redshift_of(record)) is not None:  # v = c (z - z_host) / (1 + z_host)
        stretch = 1 + redshift
        reflex = reflex - record["host"]["radial_velocity"] / stretch
    if "v_los_rest" in rows:
        rows["radial_velocity"] = (rows["v_los_rest"] - reflex) * stretch
        if "v_los_rest_error" in rows:
            rows["radial_velocity_error"] = rows.pop("v_los_rest_error") * stretch
    distance = rows["distance"][:, None]
    east, north = (KMS_PER_MASYR_KPC * distance * axis for axis in (east, north))
    across = rows["pm_ra_cosdec"][:, None] * east + rows["pm_dec"][:, None] * north
    position = view.position + distance * sight
    at_rest = rows["radial_velocity"] / stretch + reflex
    velocity = view.velocity + (at_rest - sight @ view.velocity)[:, None] * sight + across
    rows |= vectors.cartesian_rows(position, velocity)
    rows |= {
        "sight": sight,
        "v_los_rest": at_rest,
        "sin2_phi": vectors.sin2_phi(position, sight),
    }
    if host is not None:
        rows["projected_r"] = vectors.projected_radius(view.position, sight)
        behind = (sight @ view.position > 0) & np.isnan(rows["distance"])
        refuse(labels, behind, "{rows}: on the other side of the sky from the host. Check host=")
    errors, blank = _errors(rows, SKY[2:])
    exact = [name for name in SKY[2:] if name not in errors and not np.isnan(rows[name]).all()]
    if errors:
        depth, along, up, away = (errors.get(name, np.zeros(len(gap))) for name in SKY[2:])
        away = away / stretch
        rho = np.nan_to_num(rows.get("pm_correlation", np.zeros(len(gap))))
        # Three independent kicks, whose sum has the errors and correlation of the catalogue.
        kicks = np.stack(
            [
                away[:, None] * sight,
                along[:, None] * east + (rho * up)[:, None] * north,
                (np.sqrt(1 - rho**2) * up)[:, None] * north,
            ],
            axis=1,
        )
        kicks = np.nan_to_num(kicks, copy=False)
        rows |= blank | {
            "velocity_covariance": np.einsum("nki,nkj->nij", kicks, kicks),
            "r_error": np.nan_to_num(depth * np.sqrt(1 - rows["sin2_phi"])),
            "v_los_rest_error": away,
        }
    return {
        "rows": rows | labels,
        "record": record | ({"without_errors": exact} if exact else {}),
        "observer": view,
        "geometry": "sun" if host is None else "host",
    }


def in_host_frame(values: Rows, count: int, host: Any, cosmology: Any) -> tuple[Rows, Any]:
    """Return the velocities that tracers would have along the line to the host, and its record."""
    unplaced = {"ra": 0.0, "dec": 0.0} if isinstance(host, dict) and "ra" not in host else {}
    host = unplaced | host if unplaced else host
    centre = {key: np.full(count, described(host)[key]) for key in ("ra", "dec")}
    seen = on_the_sky(centre | values, {}, None, host, cosmology)
    record = {key: seen["record"][key] for key in ("host", "cosmology") if key in seen["record"]}
    record["host"] = without(record["host"], *unplaced)
    return {key: rows for key, rows in seen["rows"].items() if "v_los_rest" in key}, record


def _require_galactic(distance: Array, sight: Array) -> None:
    """Refuse to take another galaxy's satellites for the Milky Way's."""
    known = np.isfinite(distance + sight[:, 0])
    if known.sum() < 3 or (typical := np.median(distance[known])) < BEYOND_THE_GALAXY:
        return
    if vectors.norm(sight[known].mean(axis=0)) > 0.9:
        raise ValueError(
            f"these tracers lie together, {typical:.0f} kpc away, so they seem to belong to "
            f"another galaxy: add {HOST_EXAMPLE}. If they do orbit the Milky Way, say so with "
            "frame=Galactocentric() (--sun)"
        )


def about_the_host(values: Rows, labels: Rows) -> dict[str, Any]:
    """Return the fields of `Tracers`, for Cartesian, spherical or projected values and errors."""
    labels = labels | {name: values[name] for name in CARRIED if name in values}
    measured = [name for name in values if not name.endswith("_error") and name not in CARRIED]
    errors, blank = _errors(values, measured)
    zero = np.zeros(len(values[measured[0]]))
    if "x" in values:
        position, velocity = (np.column_stack([values[k] for k in n]) for n in (POSITION, VELOCITY))
        rows, components = vectors.cartesian_rows(position, velocity), VELOCITY
        if errors:
            rows["position_error"] = np.column_stack([errors.get(name, zero) for name in POSITION])
            rows["r_error"] = vectors.radial_error(rows)
    else:
        rows, components = {name: values[name] for name in measured}, ("v_r", "v_t", "v_t")
    kept = "r", "projected_r", "v_los_rest", "v_sky_r", "v_sky_t"
    rows |= {f"{k}_error": errors[k] for k in kept if k in errors}
    if errors and "r" in rows and "v_r" in rows:
        rows.setdefault("v_t", zero + np.nan)
        variance = np.column_stack([errors.get(name, zero) ** 2 for name in components])
        rows["velocity_covariance"] = variance[:, :, None] * np.eye(3)
    geometry = "distant" if "projected_r" in rows else "sun" if "sin2_phi" in rows else None
    return {"rows": rows | blank | labels, "geometry": geometry}


def _errors(values: Rows, names: Any) -> tuple[Rows, Rows]:
    """Return the errors of ``names`` with 0 for a blank, and a note of each such blank."""
    errors, notes = {}, None
    for name in names:
        if (error := values.get(f"{name}_error")) is None:
            continue
        errors[name], blank = np.nan_to_num(error), np.isnan(error) & ~np.isnan(values[name])
        if blank.any():
            notes = np.full(len(error), "", object) if notes is None else notes
            notes[blank] = [f"{note}, {name}" if note else name for note in notes[blank]]
    return errors, {} if notes is None else {"blank_errors": notes}


def require_at_rest(speeds: Array, subject: str, fix: str) -> None:
    """Refuse line-of-sight velocities whose mean shows that the host's own is left in them."""
    known = speeds[~np.isnan(speeds)]
    if len(known) >= 20 and abs(known.mean()) > known.std():
        raise ValueError(
            f"{subject} has a mean of {known.mean():.0f} km/s, more than its scatter, so it is "
            f"not in the host's rest frame: {fix}"
        )
