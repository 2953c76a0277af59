"""Weighted nodes over what a tracer's true place and velocity may be.

Summed with f, the weights give the density of the measured values: of ln(distance), if there is
one, and of each measured velocity. The potential sets only the scale of the speeds.
"""

import math

import numpy as np
from numba import types

from . import Array
from .compiler import given, inline, kernel
from .density import KINETIC, MOMENTUM, PLACE, WEIGHT
from .elementary import at_least, at_most

NOTHING = -1e4  # ln of a weight of zero
NARROW = 0.2  # errors, in the Gaussian about a radial orbit
TAILS = 0.8  # how fast a velocity that is unknown outgrows its Gaussian variate
FADE = 12.0  # f fades out by exp(-FADE (v / the greatest speed)^16)
_LOG_ROOT = np.log(2 * np.pi) / 2
# A row of `lay`: the line of sight as in `sight`, then the velocity's axes, means and errors.
IMPACT, CLOSEST, BLUR, UNIT, DEPTH, REFERENCE, ANGULAR, DRIFT, AXES, MEANS, ERRORS, COLUMNS = (
    *range(8),
    9,
    18,
    21,
    24,
)


@inline
def _product(mean: float, error: float, centre: float, width: float) -> tuple[float, float]:
    """The mean and width of the product of a measurement's Gaussian and another."""
    trust = width * width / (width * width + error * error)
    spread = np.sqrt(trust) * error if error < np.inf else width
    return centre + trust * (mean - centre), spread


@inline
def _log_drawn(v: float, middle: float, spread: float, rate: float) -> float:
    """ln of the density, but for 2π, of middle + spread × sinh(rate × a normal variate) / rate."""
    y = (v - middle) / spread
    if not rate:
        return -y * y / 2 - np.log(spread)
    root = np.sqrt(1 + (rate * y) ** 2)
    return -((np.log(abs(rate * y) + root) / rate) ** 2) / 2 - np.log(spread * root)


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
    first, step, least, typical, most, soft = scales
    count = nodes.shape[1]
    for i in range(len(rows)):
        row, draws = rows[i], normals[i % len(normals)]
        b, closest, blur, unit, depth, reference = row[:ANGULAR]
        measured, width = closest + depth, np.hypot(b, typical)
        high = np.sqrt(at_least(most * most - b * b, 0.0))
        low = at_least(-high, -closest)
        vague = not blur * measured < 2 * width + abs(depth)  # or else unknown
        # The measured velocity, and the part of the tangential one that no choice can remove.
        u1 = u2 = u3 = 0.0
        for axis in range(3):
            e1, e2, e3 = row[AXES + 3 * axis : AXES + 3 * axis + 3]
            mean = row[MEANS + axis]
            u1, u2, u3 = u1 + mean * e1, u2 + mean * e2, u3 + mean * e3
        left = np.sqrt(u2 * u2 + row[ERRORS] ** 2 + row[ERRORS + 1] ** 2 + (soft / width) ** 2)
        left = np.hypot(left, blur * row[ANGULAR] * (u2 - row[DRIFT + 1]))
        aim = at_most(at_least(b * u3 * u1 / (u1 * u1 + left * left), low), high)
        sharp = at_most(np.hypot(b, aim) * left / np.hypot(u1, left) + 0.02 * width, width)
        for n in range(count):
            second, broad, narrow = 2 * n >= count, 0.0, 0.0
            if vague:
                share = math.erfc(draws[n, 0] / np.sqrt(2)) / 2
                z = _depth(share, aim if second else 0.0, sharp if second else width, low, high)
                broad = np.log(_depth_density(z, 0.0, width, low, high))
                narrow, weight = np.log(_depth_density(z, aim, sharp, low, high)), 1.0
                if not np.isnan(depth):
                    miss = np.log1p((z - depth) / measured) / blur
                    weight *= np.exp(-miss * miss / 2) / (np.sqrt(2 * np.pi) * blur)
            else:
                z = depth + measured * np.expm1(blur * draws[n, 0])
                weight = closest + z
            weight *= ((closest + z) / unit) ** 2 / count
            r2 = at_least(b * b + z * z, least * least)
            place = (np.log(r2) / 2 - first) / step
            sigma, fastest, seen = radial[np.uint64(at_most(place + 0.5, len(radial) - 1.0))]
            stretch = (closest + z) / reference if row[ANGULAR] else 1.0
            v1 = v2 = v3 = m1 = m2 = m3 = 0.0
            for axis in (2, 1, 0):
                e1, e2, e3 = row[AXES + 3 * axis : AXES + 3 * axis + 3]
                mean, error = row[MEANS + axis], row[ERRORS + axis]
                on_sky = bool(row[ANGULAR]) and axis < 2
                if on_sky and error < np.inf:
                    drift = row[DRIFT] * e1 + row[DRIFT + 1] * e2
                    mean, error = drift + stretch * (mean - drift), stretch * error
                    weight *= stretch
                v = mean
                if error > 0:
                    wide = close = _product(mean, error, 0.0, sigma)
                    # Along the line of sight the tails are long, as far as it is unknown.
                    rate = TAILS * wide[1] / sigma if not on_sky and 4 * error > sigma else 0.0
                    own = TAILS if on_sky else rate
                    if on_sky:
                        inward = v3 * b * z / (z * z + 0.05 * b * b + 1e-100)
                        leeway = np.sqrt(soft * soft / r2 + (NARROW * wide[1]) ** 2)
                        close = _product(mean, error, inward * e1, at_most(leeway, sigma / 2))
                    elif row[ANGULAR] and left < np.inf:
                        across = row[DRIFT] + stretch * (u1 - row[DRIFT])
                        aimed, leeway = across * z / (b + 1e-9), np.sqrt(r2) * left / (b + 1e-9)
                        close = _product(aimed, leeway, wide[0], wide[1])
                    (middle, spread), normal = close if second else wide, draws[n, 1 + axis]
                    used = own if second else rate
                    v = middle + spread * (np.sinh(used * normal) / used if used else normal)
                    known = _log_drawn(v, mean, error, 0.0) if error < np.inf else _LOG_ROOT
                    broad += _log_drawn(v, wide[0], wide[1], rate) - known
                    narrow += _log_drawn(v, close[0], close[1], own) - known
                v1, v2, v3 = v1 + v * e1, v2 + v * e2, v3 + v * e3
                m1, m2, m3 = m1 + mean * e1, m2 + mean * e2, m3 + mean * e3
            speed2, top = v1 * v1 + v2 * v2 + v3 * v3, max(broad, narrow)
            weight *= 2 / (1 + np.exp(-abs(broad - narrow)))
            fade = FADE * at_most(speed2 / (fastest * fastest), 2.0) ** 8
            possible = (r2 <= most * most * 1.000001) & (weight > 0)
            nodes[i, n, PLACE] = at_most(place, len(radial) - 1.0)
            nodes[i, n, KINETIC] = at_most(speed2, 2 * fastest * fastest) / 2
            nodes[i, n, MOMENTUM] = np.log((b * v3 - z * v1) ** 2 + r2 * v2 * v2 + soft * soft)
            nodes[i, n, WEIGHT] = np.log(weight) - top + seen - fade if possible else NOTHING
            if len(motions):
                for k, value in enumerate((v1, v2, v3, m1 - v1, m2 - v2, m3 - v3, z)):
                    motions[i, k, n] = value
