"""Where the observer is, and how it moves, about the Galactic centre; and turns between frames."""

from typing import Any

import astropy.coordinates as coord
import astropy.units as u
import numpy as np

from ..core import Array
from ..units import KMS, KPC, strip
from .observables import MASYR, SKY
from .rows import Rows
from .vectors import Observer, dot, triad


def default_frame(**changes: Any) -> coord.Galactocentric:
    """Return astropy's v4.0 Galactocentric frame, whatever astropy's default was set to."""
    with coord.galactocentric_frame_defaults.set("v4.0"):
        return coord.Galactocentric(**changes)


def viewpoint(frame: Any) -> tuple[Observer, dict[str, Any]]:
    """Return the Sun's place and motion about the Galactic centre, and a record of them."""
    frame = default_frame() if frame is None else getattr(frame, "frame", frame)
    if not isinstance(frame, coord.Galactocentric):
        raise TypeError(f"frame must be an astropy Galactocentric(...) frame, not {frame!r}")
    rotation, position, velocity = _affine(coord.ICRS(), frame)
    meta: dict[str, Any] = {
        "frame": "Galactocentric",
        "galactocentric": {
            "galcen_ra_deg": float(frame.galcen_coord.ra.deg),
            "galcen_dec_deg": float(frame.galcen_coord.dec.deg),
            "galcen_distance_kpc": float(frame.galcen_distance.to_value(KPC)),
            "galcen_v_sun_km_s": velocity.round(9).tolist(),
            "z_sun_kpc": float(frame.z_sun.to_value(KPC)),
            "roll_deg": float(frame.roll.to_value(u.deg)),
        },
    }
    return Observer(position, velocity, rotation), meta


def is_coordinate(value: Any) -> bool:
    """Say whether ``value`` is a SkyCoord, or an astropy frame that holds positions."""
    return isinstance(value, coord.SkyCoord | coord.BaseCoordinateFrame) and value.has_data


def own_frame(*values: Any) -> Any:
    """Return the Galactocentric frame that any of these coordinates is in, or None."""
    frames = (getattr(value, "frame", value) for value in values if is_coordinate(value))
    return next((frame for frame in frames if frame.name == "galactocentric"), None)


def _affine(source: Any, target: Any) -> tuple[Array, Array, Array]:
    """Return astropy's rotation between two frames, and the source origin's place and motion."""
    points = np.hstack([np.eye(3), -np.eye(3)])
    at_rest = coord.CartesianDifferential(np.zeros((3, 6)) * KMS)
    probe = source.realize_frame(coord.CartesianRepresentation(points * KPC, differentials=at_rest))
    moved = probe.transform_to(target.replicate_without_data())
    place, motion = moved.cartesian.xyz.to_value(KPC), moved.velocity.d_xyz.to_value(KMS)
    return (place[:, :3] - place[:, 3:]) / 2, place.mean(axis=1), motion.mean(axis=1)


def _angles(direction: Array) -> tuple[Array, Array]:
    """Return the longitudes and latitudes of vectors, in degrees."""
    x, y, z = direction.T
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def turned(lon: Array, lat: Array, rotation: Array) -> tuple[Array, Array, Array, Array]:
    """Return the angles in rotated axes, and the cosine and sine by which east turns north."""
    sight, east, _ = (axis @ rotation.T for axis in triad(lon, lat))
    new_lon, new_lat = _angles(sight)
    _, new_east, new_north = triad(new_lon, new_lat)
    return new_lon, new_lat, dot(east, new_east), dot(east, new_north)


def offset_from(centre: dict[str, float], xi: Array, eta: Array) -> Rows:
    """Return ra and dec, from degrees east and north of a centre in its tangent plane."""
    sight, east, north = triad(centre["ra"], centre["dec"])
    ra, dec = _angles(sight + np.outer(np.radians(xi), east) + np.outer(np.radians(eta), north))
    return {"ra": ra, "dec": dec}


def equatorial(values: Rows) -> Rows:
    """Replace Galactic positions and proper motions, with their errors, by those in the ICRS."""
    if "l" not in values and "pm_b" not in values:
        return values
    values, rotation = dict(values), _affine(coord.Galactic(), coord.ICRS())[0]
    if "l" in values:
        values["ra"], values["dec"], c, s = turned(values.pop("l"), values.pop("b"), rotation)
    else:
        _, _, c, s = turned(values["ra"], values["dec"], rotation.T)
        s = -s
    if "pm_b" in values:
        along, up = values.pop("pm_l_cosb"), values.pop("pm_b")
        values["pm_ra_cosdec"], values["pm_dec"] = c * along - s * up, s * along + c * up
    if "pm_b_error" in values or "pm_l_cosb_error" in values:
        a, b = (values.pop(key, np.nan) for key in ("pm_l_cosb_error", "pm_b_error"))
        ab = np.nan_to_num(values.get("pm_correlation", 0.0)) * a * b
        east = np.sqrt(np.maximum((c * a) ** 2 + (s * b) ** 2 - 2 * c * s * ab, 0))
        north = np.sqrt(np.maximum((s * a) ** 2 + (c * b) ** 2 + 2 * c * s * ab, 0))
        both = c * s * (a * a - b * b) + (c * c - s * s) * ab
        correlation = np.clip(both / np.where(east * north > 0, east * north, np.inf), -1, 1)
        values |= {"pm_ra_cosdec_error": east, "pm_dec_error": north, "pm_correlation": correlation}
    return values


def observables_of(coords: Any) -> Rows:
    """Return the ICRS observables that ``coords`` really holds.

    astropy's own transforms fill a missing proper motion or radial velocity with zero, and
    spread a NaN in one to the others. Those of FK4 also lose velocities to rounding. So the
    components are taken as given, and turned here.
    """
    frame = getattr(coords, "frame", coords).ravel()
    rotation, place, motion = _affine(frame.replicate_without_data(), coord.ICRS())
    moving = frame.data.differentials.get("s")
    spherical = coord.SphericalRepresentation, coord.UnitSphericalRepresentation
    heliocentric = np.abs(place).max() < 1e-5 and np.abs(motion).max() < 1e-3
    data = frame.data
    if not (heliocentric and isinstance(data, spherical)):
        partial = moving is None or len(moving.components) < 3
        if partial or not frame.cartesian.x.unit.is_equivalent(KPC):
            raise ValueError(
                f"coordinates in the frame '{frame.name}' need a distance and a full velocity: "
                "give incomplete ones as spherical ICRS or Galactic coordinates"
            )
        if not heliocentric:
            frame, rotation = frame.transform_to(coord.ICRS()), np.eye(3)
        data = frame.sphericalcoslat
        moving = data.differentials["s"]
    lon, lat = strip(data.lon, u.deg, "longitude"), strip(data.lat, u.deg, "latitude")
    ra, dec, c, s = turned(lon, lat, rotation)
    found = {"ra": ra, "dec": dec}
    if hasattr(data, "distance"):
        found["distance"] = np.array(strip(data.distance, KPC, "distance"))
    if isinstance(moving, coord.CartesianDifferential):
        moving = moving.represent_as(coord.SphericalCosLatDifferential, base=data)
    if hasattr(moving, "d_lat"):
        up = strip(moving.d_lat, MASYR, "the proper motion")
        if hasattr(moving, "d_lon_coslat"):
            along = strip(moving.d_lon_coslat, MASYR, "the proper motion")
        else:
            along = strip(moving.d_lon, MASYR, "the proper motion") * np.cos(np.radians(lat))
        found |= {"pm_ra_cosdec": c * along - s * up, "pm_dec": s * along + c * up}
    if hasattr(moving, "d_distance"):
        found["radial_velocity"] = np.array(strip(moving.d_distance, KMS, "radial_velocity"))
    return {name: found[name] for name in SKY if name in found}
