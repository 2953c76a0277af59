"""Squared velocities, with the variance of their measurement errors taken out."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..core import Array
from ..tracers.rows import taken
from ..tracers.sightlines import Sightlines, is_exact, sightlines_of
from ..tracers.tracers import Tracers
from ..tracers.vectors import dot, norm
from .influence import Weighted


class Squares(NamedTuple):
    """One squared velocity a tracer, in (km/s)², and what measurement errors do to it."""

    measured: Array
    noise: Array | float = 0.0  # how much the errors add to it on average
    variance: Array | float = 0.0  # at fixed distance
    by_distance: Array | float = 0.0  # its change, and that of ln(radius), for one standard
    log_radius_by_distance: Array | float = 0.0  # deviation in the distance

    @property
    def corrected(self) -> Array:
        """An unbiased estimate of the true square, which may be negative."""
        return self.measured - self.noise


def line_of_sight(tracers: Tracers, index: np.ndarray, radius: str, errors: bool) -> Squares:
    """Return v_los² for some rows, whose radius is the attribute ``radius``."""
    measured = tracers.v_los_rest.value[index] ** 2
    if not (errors and {"v_los_rest_error", f"{radius}_error"} & tracers.rows.keys()):
        return Squares(measured)
    noise = np.nan_to_num(tracers.v_los_rest_error.value[index]) ** 2
    spread = np.nan_to_num(getattr(tracers, f"{radius}_error").value[index])
    relative = spread / np.hypot(tracers.rows[radius][index], spread)
    return Squares(measured, noise, _variance(measured * noise, noise**2), 0.0, relative)


def in_space(tracers: Tracers, index: np.ndarray, radial: bool, errors: bool) -> Squares:
    """Return v_r² or v² for some rows."""
    measured = tracers.v_r.value[index] ** 2
    if not radial:
        measured = measured + tracers.v_t.value[index] ** 2
    if not errors or is_exact(tracers.rows):
        return Squares(measured)
    # Only the errors of a sky catalogue lie along the observer's lines of sight.
    observer = tracers.observer if "ra" in tracers.rows else None
    lines = sightlines_of(taken(tracers.rows, index), tracers.geometry, observer)
    assert lines.covariance is not None

    def part_of(position: Array, velocity: Array) -> Array:
        outward = position / norm(position)[:, None]
        return dot(velocity, outward)[:, None] * outward if radial else velocity

    farther, nearer = (_moved(lines, sign * lines.log_distance_error) for sign in (1, -1))
    far, near = (norm(part_of(*moved)) ** 2 for moved in (farther, nearer))
    position, velocity = _moved(lines, np.zeros(len(lines)))
    covariance, part = lines.covariance, part_of(position, velocity)
    if radial:
        trace = np.einsum("ni,nij,nj->n", position, covariance, position) / dot(position, position)
        trace_of_square = trace**2
    else:
        trace = np.einsum("nii->n", covariance)
        trace_of_square = np.einsum("nij,nij->n", covariance, covariance)
    return Squares(
        measured,
        trace + (far + near) / 2 - dot(part, part),
        _variance(np.einsum("ni,nij,nj->n", part, covariance, part), trace_of_square),
        (far - near) / 2,
        np.log(norm(farther[0]) / norm(nearer[0])) / 2,
    )


def _moved(lines: Sightlines, log_factor: Array) -> tuple[Array, Array]:
    """Return the positions and velocities at ``exp(log_factor)`` times the measured distances."""
    stretch, velocity = np.expm1(log_factor), np.nan_to_num(lines.velocity)
    if lines.angular:
        velocity[:, :2] += stretch[:, None] * (velocity[:, :2] - lines.drift)
    depth = lines.depth + stretch * lines.reference
    return np.column_stack([lines.impact, 0 * depth, depth]), velocity


def _variance(along: Array, trace_of_square: Array) -> Array:
    """Return the variance of v², from the measured vᵀCv and tr C², for a covariance C."""
    return 4 * np.maximum(along - trace_of_square, 0) + 2 * trace_of_square


def damp_noisy(rows: Weighted, squares: Squares, scale: Array) -> Weighted:
    """Lower the weights of tracers whose errors exceed the speed that is typical at their radius.

    ``scale`` is r^α. The weights do not depend on a tracer's own velocity, so they add no bias.
    """
    if not np.any(squares.noise):
        return rows
    from scipy import optimize

    noise, speeds = (
        np.maximum(squares.noise * scale, np.finfo(float).tiny),
        squares.corrected * scale,
    )

    def damped(typical: float) -> Weighted:
        return rows._replace(weight=rows.weight * (typical / np.maximum(noise, typical)) ** 2)

    def excess(typical: float) -> float:
        return damped(typical).mean(speeds) - typical

    # The greatest speed that is its own damped mean. With none, the errors hide all the motion.
    trials = np.max(np.abs(speeds)) * 4.0 ** -np.arange(-1, 30)
    for high, low in pairwise(trials):
        if excess(low) > 0:
            return damped(optimize.brentq(excess, low, high, xtol=1e-12 * low))
    return damped(trials[-1])
