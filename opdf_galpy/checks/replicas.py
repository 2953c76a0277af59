"""What a fitted population would have given at the places of the real rows."""

from typing import Any

import numpy as np
from scipy import special

from ..core import Array
from ..core.density import locate
from ..core.spline import evaluate
from ..core.threads import map_each
from ..posterior.in_view import completeness, geometry_of
from ..posterior.point import Point
from ..posterior.rewinding import vectors
from ..posterior.state import State
from ..posterior.weights import chosen
from ..tracers.sightlines import Sightlines

AT_A_TIME = 512  # rows
DEPTHS = 48  # at which each line of sight is tried
POOL = 8  # steady replicas from which each of a perturbed population is picked


def _depths(
    point: Point, state: State, lines: Sightlines, count: int, rng: np.random.Generator
) -> Array:
    """True depths, given each row's line of sight and any measured distance."""
    sample, radii = point.likelihood.sample, point.likelihood.shells.radii
    b, closest, blur, unit = geometry_of(sample, lines).T[:, :, None]
    depth, steps = lines.depth[:, None], (np.arange(DEPTHS) + rng.random(b.shape)) / DEPTHS
    width, measured = np.hypot(b, sample.span[0]), closest + depth
    reach = np.sqrt(np.maximum(radii[-1] ** 2 - b * b, 0))
    low, high = np.arcsinh(np.maximum(-reach, -closest) / width), np.arcsinh(reach / width)
    z, sharp = width * np.sinh(low + (high - low) * steps), blur * measured < width + np.abs(depth)
    with np.errstate(all="ignore"):
        near = np.nan_to_num(np.exp(-np.square(np.log1p((z - depth) / measured) / blur) / 2), nan=1)
        z = np.where(sharp, depth + measured * np.expm1(blur * special.ndtri(steps)), z)
    r = np.hypot(b, z).clip(radii[0])
    weights = np.exp(np.interp(np.log(r), np.log(radii), np.log(state.density), right=-500))
    weights *= np.where(sharp, closest + z, near * np.hypot(width, z)) * ((closest + z) / unit) ** 2
    weights *= completeness(sample, r.ravel()).reshape(r.shape) / r**3
    rows = np.arange(len(lines))[:, None]
    return z[rows, chosen(weights + 1e-300, rows, rng.random((len(lines), count)))]


def replicas(point: Point, rows: np.ndarray, count: int, rng: np.random.Generator) -> Array:
    """Members' measured velocities about their mean, with the shape (rows, count, 3)."""
    chunks = np.split(rows, range(AT_A_TIME, len(rows), AT_A_TIME))
    rngs = rng, *map(np.random.default_rng, rng.integers(2**63, size=len(chunks) - 1))
    pairs = list(zip(chunks, rngs, strict=True))
    return np.concatenate(map_each(lambda pair: _mixed(point, pair[0], count, pair[1]), pairs))


def _mixed(point: Point, rows: np.ndarray, count: int, rng: np.random.Generator) -> Array:
    """Those of a few rows, each from a component that is drawn for it."""
    likelihood, shares = point.likelihood, point.beforehand(rows).members.T + 1e-300
    kinds = [sample.lines.take(rows) for sample in likelihood.samples]
    each = [_of(point, state, lines, rows, count, rng) for state in point.states for lines in kinds]
    if len(each) == 1:
        return each[0]
    places = np.arange(len(rows))[:, None]
    kind = chosen(shares, places, rng.random((len(rows), count)))
    return np.array(each)[kind, places, np.arange(count)]


def _stirred(point: Point, state: State, rows: Any, z: Array, velocity: Array) -> Array:
    """ln of the factor by which a perturber has changed f at some depths and velocities."""
    sample, radial, wake = point.likelihood.sample, point.likelihood.radial, point.likelihood.wake
    x, v = vectors(wake.directions[rows], sample.lines.impact[rows], z, velocity.mT)
    momentum = np.square(np.cross(x, v, axis=0)).sum(axis=0) + sample.softening**2
    columns = radial.place(np.linalg.norm(x, axis=0)), np.sum(v * v, axis=0) / 2, np.log(momentum)
    now = np.stack([*columns, 0 * z], axis=-1, dtype=np.float32)
    both = np.array([sample.rewinder.earlier(now, x, v, sample.softening), now])
    return np.subtract(*evaluate(locate(both, state.field), state.coefficients))


def _of(
    point: Point, state: State, lines: Sightlines, rows: Any, count: int, rng: np.random.Generator
) -> Array:
    """Those of one component."""
    shells, drift = point.likelihood.shells, lines.drift - point.shift[rows, :2]
    pool = POOL if point.likelihood.wake else 1
    z, b, rule = _depths(point, state, lines, pool * count, rng), lines.impact[:, None], shells.rule
    r, (first, second, third, turn) = np.hypot(b, z) + 1e-100, rng.random((4, *z.shape))
    place = np.interp(np.log(r), np.log(shells.radii), np.arange(len(shells.radii)))
    shell = (place + first).astype(int).clip(0, len(shells.radii) - 1)
    speed, angle = np.divmod(chosen(state.f, shell, second), len(rule.angles))
    v = state.unit[shell] * (rule.speeds[speed] + (third - 0.5) * rule.widths[speed])
    v_r = v * np.cos(rule.angles[angle]) * rng.choice([-1, 1], z.shape)
    v_t, turn = v * np.sin(rule.angles[angle]), 2 * np.pi * turn
    v_a, v_b = v_t * np.cos(turn), v_t * np.sin(turn)
    velocity = np.stack([(b * v_r + z * v_a) / r, v_b, (z * v_r - b * v_a) / r], axis=-1)
    if point.likelihood.wake:
        odds = _stirred(point, state, rows, z, velocity) + rng.gumbel(size=z.shape)
        kept = np.arange(len(z))[:, None], np.argpartition(-odds, count, axis=1)[:, :count]
        z, velocity = z[kept], velocity[kept]
    if lines.angular:
        stretch = ((lines.closest[:, None] + z) / lines.reference[:, None])[..., None]
        velocity[..., :2] = drift[:, None] + (velocity[..., :2] - drift[:, None]) / stretch
    if lines.covariance is not None:
        values, axes = np.linalg.eigh(lines.covariance)
        velocity += rng.standard_normal(velocity.shape) * np.sqrt(values.clip(0))[:, None] @ axes.mT
    return np.where(np.isnan(lines.velocity[:, None]), np.nan, velocity)
