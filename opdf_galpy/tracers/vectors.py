"""Geometry of position and velocity vectors about the host, on plain floats."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import Array
from .rows import Rows

BLOCK = 16384  # rows whose temporaries stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Observer:
    """Where the observer is about the host, and how it moves, along the axes of the tracers."""

    position: Array
    velocity: Array
    rotation: Array  # from ICRS axes


def triad(lon: Any, lat: Any) -> tuple[Array, Array, Array]:
    """Return the unit vectors outward, east and north, at angles in degrees."""
    lon, lat = np.radians(lon), np.radians(lat)
    cos_lon, sin_lon, cos_lat, sin_lat = np.cos(lon), np.sin(lon), np.cos(lat), np.sin(lat)
    return (
        np.stack([cos_lat * cos_lon, cos_lat * sin_lon, sin_lat], axis=-1),
        np.stack([-sin_lon, cos_lon, 0 * lon], axis=-1),
        np.stack([-sin_lat * cos_lon, -sin_lat * sin_lon, cos_lat], axis=-1),
    )


def dot(a: Array, b: Array) -> Array:
    """Return the scalar products along the last axis."""
    return np.einsum("...i,...i->...", a, b)


def norm(a: Array) -> Array:
    """Return the lengths along the last axis."""
    return np.sqrt(dot(a, a))


def cartesian_rows(position: Array, velocity: Array) -> Rows:
    """Return the vectors with their radius, radial velocity and tangential speed."""
    r, v_r, v_t = (np.empty(len(position)) for _ in range(3))
    with np.errstate(invalid="ignore", divide="ignore"):
        for start in range(0, len(r), BLOCK):
            part = slice(start, start + BLOCK)
            (x, y, z), (u, v, w) = position[part].T.copy(), velocity[part].T.copy()
            radius = np.sqrt(x * x + y * y + z * z, out=r[part])
            v_r[part] = (x * u + y * v + z * w) / radius
            # The cross product keeps the small v_t of a radial orbit, which v² - v_r² loses.
            momentum = (y * w - z * v) ** 2 + (z * u - x * w) ** 2 + (x * v - y * u) ** 2
            v_t[part] = np.sqrt(momentum) / radius
    central = np.flatnonzero(r == 0)  # at the very centre all motion is outward
    v_r[central], v_t[central] = norm(velocity[central]), 0 * norm(velocity[central])
    return {"position": position, "velocity": velocity, "r": r, "v_r": v_r, "v_t": v_t}


def radial_error(rows: Rows) -> Array:
    """Return the error of each radius, from independent errors in x, y and z."""
    radius = np.where(rows["r"] > 0, rows["r"], np.inf)
    return np.nan_to_num(norm(rows["position_error"] * rows["position"]) / radius)


def sin2_phi(position: Array, sight: Array) -> Array:
    """Return sin² of the angle between each radius and its unit line of sight."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.clip(1 - dot(position, sight) ** 2 / dot(position, position), 0, 1)


def projected_radius(observer: Array, sight: Array) -> Array:
    """Return how closely each line of sight from ``observer`` passes the centre."""
    return norm(observer - dot(observer, sight)[:, None] * sight)


def distant_view(position: Array, velocity: Array, direction: Array) -> Rows:
    """Return what is seen from infinitely far away along ``direction``."""
    sight = -direction / norm(direction)
    return {
        "projected_r": norm(position - np.outer(position @ sight, sight)),
        "v_los_rest": velocity @ sight,
        "sin2_phi": sin2_phi(position, sight),
    }


def near_view(position: Array, velocity: Array, observer: Array) -> Rows:
    """Return what an observer at rest at ``observer`` sees."""
    offset = position - observer
    with np.errstate(invalid="ignore"):
        sight = offset / norm(offset)[:, None]
    return {
        "sight": sight,
        "projected_r": projected_radius(observer, sight),
        "v_los_rest": dot(velocity, sight),
        "sin2_phi": sin2_phi(position, sight),
    }
