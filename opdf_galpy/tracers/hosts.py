"""The host that tracers on the sky belong to: where it is, and how it moves."""

from collections.abc import Mapping
from typing import Any

import astropy.units as u
import numpy as np

from ..core import Array
from ..potentials.profiles.definitions import MassDefinition, cosmology_named
from ..units import KPC, number
from .frames import is_coordinate, observables_of
from .observables import KMS_PER_MASYR_KPC, LIGHT, SKY
from .rows import Rows
from .schema import COLUMNS
from .vectors import Observer, dot, triad

# From the Local Volume Database (Pace 2025).
HOSTS = {"m31": {"ra": 10.683917, "dec": 41.265667, "distance": 776.247, "radial_velocity": -300.0}}
HOST_EXAMPLE = (
    'host="M31" or host=SkyCoord(ra, dec, distance=..., radial_velocity=...) '
    "(--host M31, or --host RA DEC KPC KM/S)"
)
MOTIONS = ("radial_velocity", "pm_ra_cosdec", "pm_dec")
UNITS: dict[str, Any] = {name: COLUMNS[name].unit for name in (*SKY, "redshift")}
UNITS["ellipticity"] = u.one
UNITS |= {f"{name}_error": UNITS[name] for name in (*MOTIONS, "distance")}
RECEDING = 1500.0  # km/s; a host that recedes faster than this does so with the Hubble flow
FEWEST = 3  # velocities from which a host's own is estimated
GATHERED = 0.9  # the cosine of the angle from a host within which its members mostly lie


def about_host(
    host: Any, values: Rows, sun: Observer, cosmology: Any
) -> tuple[Observer, dict[str, Any]]:
    """Return the Sun's place and motion about a host, and the record of that host.

    ``sun`` is the Sun about the Galactic centre, and ``values`` are the tracers' observables.
    """
    known: dict[str, Any] = described(host)
    sight, east, north = (sun.rotation @ axis for axis in triad(known["ra"], known["dec"]))
    moving = "pm_dec" in known
    estimated = "radial_velocity" not in known and "radial_velocity" in values
    if estimated:
        lines = triad(values["ra"], values["dec"])[0] @ sun.rotation.T
        if np.nanmedian(lines @ sight) < GATHERED:
            raise ValueError(
                "the host has no radial_velocity, and the tracers are not gathered about it on "
                f"the sky: check its position, or give {HOST_EXAMPLE}"
            )
        known["radial_velocity"] = _systemic(values["radial_velocity"], values)
    speed = known.get("radial_velocity", 0.0)
    flags = {"velocity_estimated": estimated, "proper_motion_given": moving}
    if "redshift" in known or speed > RECEDING or (estimated and "redshift" in values):
        known |= _receding(known, values, cosmology)
        return Observer(-known["distance"] * sight, np.zeros(3), sun.rotation), known | flags
    if "distance" not in known:
        raise ValueError(f"the host has no distance or redshift: give {HOST_EXAMPLE}")
    if moving:
        across = known["pm_ra_cosdec"] * east + known["pm_dec"] * north
        across *= KMS_PER_MASYR_KPC * known["distance"]
    else:  # a host on a radial path in the Galaxy's rest frame shows only the Sun's reflex
        across = dot(sun.velocity, sight) * sight - sun.velocity
    if estimated:  # again, without the gradient that the host's motion makes across the sky
        along = (values["radial_velocity"] - lines @ across) / (lines @ sight)
        speed = known["radial_velocity"] = _systemic(along, values)
    observer = Observer(-known["distance"] * sight, -speed * sight - across, sun.rotation)
    return observer, known | flags


def host_axes(host: Any, count: int, *places: Array) -> Array:
    """Return what a host's velocity away, east and north adds in each tracer's own axes.

    Those are the axes of `Sightlines`. With no ``places``, ra and dec, only the first adds.
    """
    if not places:
        return np.broadcast_to(np.outer([0.0, 0, 1], [1, 0, 0]), (count, 3, 3))
    sight, own = triad(*places)[0], np.array(triad(host["ra"], host["dec"]))
    outward = sight * (sight @ own[0])[:, None] - own[0]
    lengths = np.linalg.norm(outward, axis=1, keepdims=True)
    outward = np.where(lengths > 1e-12, outward / np.maximum(lengths, 1e-12), own[1])
    return np.stack([outward, np.cross(sight, outward), sight], axis=1) @ own.T


def described(host: Any) -> dict[str, float]:
    """Return what is said of a host, in degrees, kpc, km/s and mas/yr."""
    if isinstance(host, str) and host.lower().replace(" ", "") in HOSTS:
        return dict(HOSTS[host.lower().replace(" ", "")])
    if isinstance(host, Mapping):
        if unknown := host.keys() - UNITS.keys():
            raise ValueError(f"a host has {', '.join(UNITS)}; not {', '.join(sorted(unknown))}")
        known = {
            key: number(value if hasattr(value, "unit") else value * UNITS[key], UNITS[key], key)
            for key, value in host.items()
            if value is not None
        }
    elif is_coordinate(host) and host.size == 1:
        known = {k: float(v[0]) for k, v in observables_of(host).items() if np.isfinite(v[0])}
    else:
        raise TypeError(f"host must be one galaxy, not {host!r}: give {HOST_EXAMPLE}")
    for name in ("ra", "dec"):
        if name not in known:
            raise ValueError(f"the host has no {name}: give {HOST_EXAMPLE}")
    if abs(known["dec"]) > 90:
        raise ValueError(f"the host's dec cannot be {known['dec']:g} degrees")
    if not 0 <= known.get("ellipticity", 0) < 1:
        raise ValueError(
            f"the host's ellipticity is 1 - b/a, from 0 to 1, not {known['ellipticity']:g}"
        )
    for name in ("distance", "redshift"):
        if known.get(name, 1) <= 0:
            raise ValueError(f"the host's {name} must be above zero, not {known[name]:g}")
    if ("pm_dec" in known) != ("pm_ra_cosdec" in known):
        raise ValueError("give the host both components of its proper motion, or neither")
    if "redshift" in known:
        if "radial_velocity" in known:
            raise ValueError("give the host a redshift or a radial_velocity, not both")
        known["radial_velocity"] = LIGHT * known["redshift"]
    for name in (*MOTIONS, "distance"):
        if f"{name}_error" in known and not (name in known and known[f"{name}_error"] > 0):
            raise ValueError(f"the host's {name}_error must be above zero, and come with {name}")
    return known


def _receding(known: dict[str, float], values: Rows, cosmology: Any) -> dict[str, Any]:
    """Return the redshift of a host in the Hubble flow, and its distance if it has none."""
    redshift = known.get("redshift", known["radial_velocity"] / LIGHT)
    if "distance" in known:
        return {"redshift": max(redshift, 0.0)}
    if redshift * LIGHT < RECEDING:
        raise ValueError(
            f"the host is too near for its redshift, {redshift:.2g}, to give its distance: add "
            "the distance to host= (--host)"
        )
    if np.isfinite(values.get("distance", np.nan)).any():
        raise ValueError(
            "the tracers' own distances cannot be set against a distance from the host's redshift: "
            'give the host its distance, or leave theirs out with columns={"distance": None}'
        )
    cosmology = cosmology_named(cosmology)
    distance = float(cosmology.angular_diameter_distance(redshift).to_value(KPC))
    record = MassDefinition(cosmology=cosmology).cosmology
    return {"redshift": redshift, "distance": distance, "cosmology": record}


def _systemic(speeds: Array, values: Rows) -> float:
    """Return the median velocity of the likely members, once outliers are clipped."""
    from astropy.stats import sigma_clipped_stats

    speeds = speeds[np.isfinite(speeds) & (values.get("membership", 1.0) >= 0.5)]
    if len(speeds) < FEWEST:
        raise ValueError(
            f"the host has no radial_velocity, and {len(speeds)} velocities of likely members are "
            f"too few to estimate it: give {HOST_EXAMPLE}"
        )
    return float(sigma_clipped_stats(speeds, stdfunc="mad_std", maxiters=20)[1])
