"""Weighted nodes over what a tracer's true place and velocity may be.

Summed with f, the weights give the density of the measured values: of ln(distance), if there is
one, and of each measured velocity. The potential sets only the scale of the speeds.
"""

import math
from typing import Any

import numpy as np
from numba import types

from . import Array
from .compiler import given, inline, kernel
from .density import KINETIC, MOMENTUM, PLACE, WEIGHT
from .elementary import at_least, at_most, exp, expm1, log

NOTHING = -1e4  # ln of a weight of zero
NARROW = 0.2  # errors, in the Gaussian about a radial orbit
TAILS = 0.8  # how fast a velocity that is unknown outgrows its Gaussian variate
FADE = 12.0  # f fades out by exp(-FADE (v / the greatest speed)^16)
# A row of `lay`: the line of sight as in `sight`, then the velocity's axes, means and errors.
IMPACT, CLOSEST, BLUR, UNIT, DEPTH, REFERENCE, ANGULAR, DRIFT, AXES, MEANS, ERRORS, COLUMNS = (
    *range(8),
    9,
    18,
    21,
    24,
)


BLOCK = 128  # nodes that are worked out together, in the processor's vectors
# Where each of their quantities starts in the scratch array. A density is exp(-square / 2) / scale.
_NORMAL, _Z, _R2, _PLACE, _SPEED, _FASTEST, _SEEN, _STRETCH, _WEIGHT, _V, _MEAN = (
    BLOCK * k for k in (*range(10), 12)
)
_BROAD, _NARROW, _BROAD_SCALE, _NARROW_SCALE, _KNOWN, _END = (BLOCK * k for k in range(15, 21))


@inline
def _drawn(offset: float, root: float, rate: float) -> tuple[float, float]:
    """The square and the scale of the density of sinh(rate × a normal variate) / (rate × root)."""
    y = abs(offset * root * rate)
    slope = np.sqrt(1 + y * y)
    return (log(y + slope) / rate) ** 2, slope / root


@inline
def _depth(share: float, centre: float, width: float, low: float, high: float) -> float:
    """The quantile of a Cauchy distribution that is cut to a range."""
    first, last = np.arctan((low - centre) / width), np.arctan((high - centre) / width)
    return centre + width * np.tan(first + (last - first) * share)


@inline
def _depth_density(z: float, centre: float, width: float, low: float, high: float) -> float:
    """The density of that."""
    span = np.arctan((high - centre) / width) - np.arctan((low - centre) / width)
    return 1 / (span * (width + (z - centre) ** 2 / width) + 1e-300)


@inline
def _depths(s: Array, size: int, half: int, row: Array, scales: Array, left: float, u: Any) -> None:
    """Start some nodes, of which the first ``half`` are the broad ones, with their depths."""
    b, closest, blur, _, depth = row[:REFERENCE]
    measured, width = closest + depth, np.hypot(b, scales[3])
    for n in range(min(size, BLOCK)):
        s[_BROAD + n] = s[_NARROW + n] = s[_KNOWN + n] = 0.0
        s[_BROAD_SCALE + n] = s[_NARROW_SCALE + n] = 1.0
        for k in range(6):
            s[_V + k * BLOCK + n] = 0.0
    if blur * measured < 2 * width + abs(depth):  # and so not unknown
        for n in range(min(size, BLOCK)):
            s[_Z + n] = depth + measured * expm1(blur * s[_NORMAL + n])
            s[_WEIGHT + n] = closest + s[_Z + n]
        return
    high = np.sqrt(at_least(scales[4] ** 2 - b * b, 0.0))
    low = at_least(-high, -closest)
    aim = at_most(at_least(b * u[2] * u[0] / (u[0] ** 2 + left * left), low), high)
    sharp = at_most(np.hypot(b, aim) * left / np.hypot(u[0], left) + 0.02 * width, width)
    for n in range(min(size, BLOCK)):
        share, second = math.erfc(s[_NORMAL + n] / np.sqrt(2)) / 2, n >= half
        s[_Z + n] = z = _depth(share, aim if second else 0.0, sharp if second else width, low, high)
        s[_BROAD_SCALE + n] = 1 / _depth_density(z, 0.0, width, low, high)
        s[_NARROW_SCALE + n], s[_WEIGHT + n] = 1 / _depth_density(z, aim, sharp, low, high), 1.0
        if not np.isnan(depth):
            miss = np.log1p((z - depth) / measured) / blur
            s[_WEIGHT + n] = np.exp(-miss * miss / 2) / (np.sqrt(2 * np.pi) * blur)


@inline
def _toward_radial(s: Array, n: int, b: float, e: Any, other: Any, width2: float) -> Any:
    """The precision and moment, along a sky axis ``e``, of a Gaussian about a radial orbit.

    The ``other`` axis, if it is still to be drawn, has a direction, a mean and a variance.
    """
    z, (h1, h2, mean, variance) = s[_Z + n], other
    v1, v2 = s[_V + n] + h1 * mean, s[_V + BLOCK + n] + h2 * mean
    tilt, miss = z * z / s[_R2 + n], z * (b * s[_V + 2 * BLOCK + n] - z * v1) / s[_R2 + n]
    both = e[0] * h1 * tilt + e[1] * h2
    taken = both * variance / (width2 + variance * (h1 * h1 * tilt + h2 * h2))
    precision = e[0] * e[0] * tilt + e[1] * e[1] - taken * both
    return precision / width2, ((e[0] - taken * h1) * miss - (e[1] - taken * h2) * v2) / width2


@inline
def _velocities(
    s: Array, size: int, half: int, row: Array, axis: int, soft: float, left: float, u1: float
) -> None:
    """Add the nodes' velocities along one of the axes in which the errors are independent."""
    (e1, e2, e3), b = row[AXES + 3 * axis : AXES + 3 * axis + 3], row[IMPACT]
    given, error, reflex = row[MEANS + axis], row[ERRORS + axis], row[DRIFT]
    on_sky = bool(row[ANGULAR]) and axis < 2
    aimed = 1.0 if row[ANGULAR] and axis == 2 and left < np.inf else 0.0
    scaled, drift = 1.0 if on_sky and error < np.inf else 0.0, reflex * e1 + row[DRIFT + 1] * e2
    if error == 0:
        for n in range(min(size, BLOCK)):
            stretch = 1 + scaled * (s[_STRETCH + n] - 1)
            v = drift + stretch * (given - drift)
            s[_WEIGHT + n] *= stretch
            for k, e in enumerate((e1, e2, e3, e1, e2, e3)):
                s[_V + k * BLOCK + n] += v * e
        return
    left2, inverse, first = at_most(left, 1e100) ** 2, 1 / error, 1.0 if axis == 1 else 0.0
    other = first * row[AXES], first * row[AXES + 1], row[MEANS]
    across2 = at_most(row[ERRORS], 1e100) ** 2
    constant = inverse if error < np.inf else np.sqrt(2 * np.pi)
    for n in range(min(size, BLOCK)):
        stretch, z, sigma = 1 + scaled * (s[_STRETCH + n] - 1), s[_Z + n], s[_SPEED + n]
        mean, precision = drift + stretch * (given - drift), (inverse / stretch) ** 2
        wide = precision + 1 / (sigma * sigma)  # these Gaussians are known by their precisions
        middle, root = mean * precision / wide, np.sqrt(wide)
        # Along the line of sight the tails are long, as far as it is unknown.
        rate = TAILS / (root * sigma) if (not on_sky) & (4 * error > sigma) else 1e-3
        if on_sky:
            width2 = at_most(soft * soft / s[_R2 + n] + NARROW**2 / wide, sigma * sigma / 4)
            pull, moment = _toward_radial(
                s, n, b, (e1, e2), (*other, at_most(across2, sigma * sigma)), width2
            )
            close, own = wide + pull, TAILS
        else:
            # Near the closest approach, no motion across the sky can make up for this one.
            spread = z * z * left2 + b * b * (soft * soft / s[_R2 + n] + NARROW**2 * across2)
            across, pull = reflex + s[_STRETCH + n] * (u1 - reflex), aimed * b / (spread + 1e-200)
            close, own, moment = wide + pull * b, rate, across * z * pull
        centre, sharp, second = (mean * precision + moment) / close, np.sqrt(close), n >= half
        used = own if second else rate
        grown = exp(used * s[_NORMAL + n])
        step = (grown * grown - 1) / (2 * grown * used * (sharp if second else root))
        v = (centre if second else middle) + step
        broad, narrow = _drawn(v - middle, root, rate), _drawn(v - centre, sharp, own)
        s[_BROAD + n] += broad[0]
        s[_NARROW + n] += narrow[0]
        s[_BROAD_SCALE + n] *= broad[1]
        s[_NARROW_SCALE + n] *= narrow[1]
        s[_KNOWN + n] += (v - mean) ** 2 * precision
        s[_WEIGHT + n] *= constant
        for k, e in enumerate((e1, e2, e3)):
            s[_V + k * BLOCK + n] += v * e
            s[_MEAN + k * BLOCK + n] += mean * e


@inline
def _finish(s: Array, size: int, b: float, scales: Array) -> None:
    """Put v² / 2 in the place of the speed, ln L² in that of r², and ln(weight) in its own."""
    most2, soft2 = scales[4] ** 2 * 1.000001, scales[5] ** 2
    for n in range(min(size, BLOCK)):
        v1, v2, v3 = s[_V + n], s[_V + BLOCK + n], s[_V + 2 * BLOCK + n]
        z, r2, fastest2 = s[_Z + n], s[_R2 + n], s[_FASTEST + n] ** 2
        speed2 = at_most(v1 * v1 + v2 * v2 + v3 * v3, 2 * fastest2)
        least = at_most(s[_BROAD + n], s[_NARROW + n])
        drawn = exp((least - s[_BROAD + n]) / 2) / s[_BROAD_SCALE + n]
        drawn += exp((least - s[_NARROW + n]) / 2) / s[_NARROW_SCALE + n]
        weight, fade = 2 * s[_WEIGHT + n] / drawn, FADE * (speed2 / fastest2) ** 8
        value = log(weight) + (least - s[_KNOWN + n]) / 2 + s[_SEEN + n] - fade
        s[_WEIGHT + n] = value if (r2 <= most2) & (weight > 1e-300) else NOTHING
        s[_SPEED + n] = speed2 / 2
        s[_R2 + n] = log((b * v3 - z * v1) ** 2 + r2 * v2 * v2 + soft2)


@kernel(given(2), given(3), given(2), given(1), *[types.float32[:, :, ::1]] * 2)
def lay(
    rows: Array, normals: Array, radial: Array, scales: Array, nodes: Array, motions: Array
) -> None:
    """Fill ``nodes``, with the shape (tracers, nodes, 4), from sets of four normal variates.

    ``radial`` has the typical and the greatest speed, and ln(completeness), at equal steps of ln r.
    ``scales`` holds ln r of the first, their step, the least, typical and greatest radius of a
    tracer, and the angular momentum that softens L. A missing depth is NaN, and a missing velocity
    has an infinite error. ``motions``, unless it is empty, gets each node's velocity, the measured
    one less that, and the depth, with the shape (tracers, 7, nodes).

    A velocity is drawn from its error's Gaussian times a broad one. Radial orbits make f a spike
    at L = 0, so the second half of the nodes put whatever is uncertain near where L vanishes.
    """
    first, step, least, typical, _, soft = scales
    count, s, last = nodes.shape[1], np.empty(_END), len(radial) - 1.0
    for i in range(len(rows)):
        row, draws = rows[i], normals[i % len(normals)]
        b, closest, blur, unit, _, reference = row[:ANGULAR]
        # The measured velocity, and the part of the tangential one that no choice can remove.
        u1 = u2 = u3 = 0.0
        for axis in range(3):
            e1, e2, e3 = row[AXES + 3 * axis : AXES + 3 * axis + 3]
            mean = row[MEANS + axis]
            u1, u2, u3 = u1 + mean * e1, u2 + mean * e2, u3 + mean * e3
        left = u2 * u2 + row[ERRORS] ** 2 + row[ERRORS + 1] ** 2 + soft**2 / (b * b + typical**2)
        left = np.sqrt(left + (blur * row[ANGULAR] * (u2 - row[DRIFT + 1])) ** 2)
        for start in range(0, count, BLOCK):
            size, half = min(BLOCK, count - start), (count + 1) // 2 - start
            for n in range(size):
                s[_NORMAL + n] = draws[0, start + n]
            _depths(s, size, half, row, scales, left, (u1, u2, u3))
            for n in range(size):
                z = s[_Z + n]
                s[_WEIGHT + n] *= ((closest + z) / unit) ** 2 / count
                s[_R2 + n] = at_least(b * b + z * z, least * least)
                s[_PLACE + n] = at_most((log(s[_R2 + n]) / 2 - first) / step, last)
                s[_STRETCH + n] = (closest + z) / reference
            for n in range(size):
                k = np.uint64(np.int64(s[_PLACE + n] + 0.5))
                s[_SPEED + n], s[_FASTEST + n], s[_SEEN + n] = (
                    radial[k, 0],
                    radial[k, 1],
                    radial[k, 2],
                )
            for axis in range(2, -1, -1):
                for n in range(size):
                    s[_NORMAL + n] = draws[1 + axis, start + n]
                _velocities(s, size, half, row, axis, soft, left, u1)
            _finish(s, size, b, scales)
            own = nodes[i, start:]
            for n in range(size):
                own[n, PLACE], own[n, KINETIC] = s[_PLACE + n], s[_SPEED + n]
                own[n, MOMENTUM], own[n, WEIGHT] = s[_R2 + n], s[_WEIGHT + n]
            for n in range(size if len(motions) else 0):
                motions[i, 6, start + n] = s[_Z + n]
                for axis in range(3):
                    motions[i, axis, start + n] = v = s[_V + axis * BLOCK + n]
                    motions[i, 3 + axis, start + n] = s[_MEAN + axis * BLOCK + n] - v
