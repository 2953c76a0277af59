"""Line-of-sight velocities under a sum of Gaussians, a pair at plus and minus each centre."""

import numpy as np
from numba import types

from . import Array
from .compiler import filled, given, kernel
from .density import ONE, ZERO
from .elementary import single_exp
from .spline import HALF
from .threads import map_chunks

_OUT, _LINES = types.float32[:, ::1], types.Array(types.int64, 1, "C", readonly=True)
ROWS, BLOCK = 8192, 16  # for a thread, and in one loop over all their pairs
HEIGHT = np.float32((8 * np.pi) ** -0.5)
FLOOR = np.float32(1e-26)  # of each Gaussian, over its peak


@kernel(given(2), _LINES, *[given(1)] * 3, given(2), _OUT, _OUT, filled(2))
def _blur(
    table: Array,
    under: Array,
    part: Array,
    v: Array,
    variance: Array,
    pairs: Array,
    values: Array,
    slopes: Array,
    sums: Array,
) -> None:
    count, last = pairs.shape[1], len(table) - 1
    centres, widths2, speeds, noises2, moved = np.empty((5, BLOCK * count), np.float32)
    for n in range(BLOCK * count):
        centres[n], widths2[n] = pairs[0, n % count], pairs[1, n % count] ** 2
    for start in range(0, len(v), BLOCK):
        size = min(BLOCK, len(v) - start)
        for i in range(size):
            speed, noise2 = np.float32(v[start + i]), np.float32(variance[start + i])
            for n in range(np.uint64(i * count), np.uint64((i + 1) * count)):
                speeds[n], noises2[n] = speed, noise2
        own = values[start : start + size].ravel()
        for n in range(len(own)):
            root = ONE / np.sqrt(widths2[n] + noises2[n])
            below, above = (speeds[n] - centres[n]) * root, (speeds[n] + centres[n]) * root
            low, high = single_exp(-HALF * below * below), single_exp(-HALF * above * above)
            low, high = low if low > FLOOR else ZERO, high if high > FLOOR else ZERO
            own[n] = (low + high + FLOOR) * root * HEIGHT
            moved[n] = (low * below + high * above) * root * root * HEIGHT
        for i in range(start, start + size):
            first, at = np.uint64(under[i]), np.uint64((i - start) * count)
            second, share, total, slope = np.uint64(min(under[i] + 1, last)), part[i], 0.0, 0.0
            for k in range(np.uint64(count)):
                weight = table[first, k] + share * (table[second, k] - table[first, k])
                total, slope = total + weight * own[at + k], slope + weight * moved[at + k]
            for k in range(np.uint64(slopes.shape[1])):
                slopes[i, k] = moved[at + k]
            sums[i, 0], sums[i, 1] = total, slope


def blurred(
    v: Array, variance: Array, pairs: Array, lines: tuple[Array, np.ndarray, Array] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """What each pair (columns) gives each measured velocity, and its slope with their mean.

    ``pairs`` has the centres and the widths. With ``lines``, the second result is instead the sums
    of both under each row's weights. Those lie a part of the way from one row of a table to the
    next, and are given as the table, that row and that part.
    """
    size, count = len(v), pairs.shape[1]
    table, under, part = lines or (np.zeros((1, count)), np.zeros(size, np.int64), np.zeros(size))
    values, sums = np.empty((size, count), np.float32), np.empty((size, 2))
    slopes = np.empty((size, 0 if lines else count), np.float32)
    v, variance = np.ascontiguousarray(v), np.ascontiguousarray(variance)

    def work(k: slice) -> None:
        _blur(table, under[k], part[k], v[k], variance[k], pairs, values[k], slopes[k], sums[k])

    map_chunks(work, size, ROWS)
    return values, sums if lines else slopes


@kernel(_OUT, given(1), _LINES, given(1), filled(2))
def _gather(values: Array, weights: Array, under: Array, part: Array, out: Array) -> None:
    for i in range(len(values)):
        for line, weight in ((under[i], 1 - part[i]), (min(under[i] + 1, len(out) - 1), part[i])):
            own, total, rate = values[i], out[line], weight * weights[i]
            for k in range(len(own)):
                total[k] += rate * own[k]


def gathered(
    values: np.ndarray, weights: Array, under: np.ndarray, part: Array, lines: int
) -> Array:
    """The slopes of the weighted total of `blurred`'s first sums with a table of so many lines."""
    out = np.zeros((lines, values.shape[1]))
    _gather(values, weights, under, part, out)
    return out
