"""`Tracers.noise`: the errors along Cartesian axes, for users. Estimators use `Sightlines`."""

from dataclasses import dataclass

import numpy as np

from ..core import Array
from .observables import KMS_PER_MASYR_KPC
from .rows import Rows
from .vectors import Observer, triad


@dataclass(frozen=True, eq=False)
class Noise:
    """Each tracer's measurement errors, as plain floats in kpc and km/s. A missing error is 0.

    Attributes
    ----------
    position, velocity : ndarray, shape (N, 3)
        The measured vectors; ``(r, 0, 0)`` and ``(v_r, v_t, 0)`` for spherical input.
    velocity_covariance : ndarray, shape (N, 3, 3)
        From proper motions and radial velocity, at fixed distance.
    log_distance_error : ndarray, shape (N,)
        The standard deviation of ln(distance).
    position_lever, velocity_lever : ndarray, shape (N, 3)
        At ``exp(s)`` times the distance, each vector grows by ``exp(s) - 1`` times its lever.
    """

    position: Array
    velocity: Array
    velocity_covariance: Array
    log_distance_error: Array
    position_lever: Array
    velocity_lever: Array


def noise_of(rows: Rows, observer: Observer | None) -> Noise | None:
    """Gather the errors in ``rows``, or return None if they have none."""
    if "velocity_covariance" not in rows:
        return None
    if "position" in rows:
        position, velocity = rows["position"].copy(), rows["velocity"].copy()
    else:
        zero = np.zeros_like(rows["r"])
        position = np.column_stack([rows["r"], zero, zero])
        velocity = np.column_stack([rows["v_r"], rows["v_t"], zero])
    if observer is not None and "ra" in rows:
        distance, error = rows["distance"], rows.get("distance_error", 0.0)
        sight, east, north = np.array(triad(rows["ra"], rows["dec"])) @ observer.rotation.T
        motion = rows["pm_ra_cosdec"][:, None] * east + rows["pm_dec"][:, None] * north
        levers = distance[:, None] * [sight, KMS_PER_MASYR_KPC * motion]
    else:
        distance, error = np.where(rows["r"] > 0, rows["r"], np.inf), rows.get("r_error", 0.0)
        levers = position, np.zeros_like(velocity)
    errors = rows["velocity_covariance"], error / distance, *levers
    return Noise(position, velocity, *map(np.nan_to_num, errors))
