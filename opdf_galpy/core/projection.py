"""Line-of-sight velocities under a sum of Gaussians, a pair at plus and minus each centre."""

import numpy as np
from numba import types

from . import Array
from .compiler import filled, given, kernel
from .elementary import exp
from .threads import map_chunks

_OUT, _LINES = types.float32[:, ::1], types.Array(types.int64, 1, "C", readonly=True)
ROWS = 8192  # at a time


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
    centres, widths2 = pairs[0], pairs[1] ** 2
    own, moved = np.empty(len(centres)), np.empty(len(centres))
    for i in range(len(v)):
        speed, noise2, share = v[i], variance[i], part[i]
        for k in range(len(centres)):
            root, below, above = (
                1 / np.sqrt(widths2[k] + noise2),
                speed - centres[k],
                speed + centres[k],
            )
            low, high = exp(-((below * root) ** 2) / 2) + 1e-26, exp(-((above * root) ** 2) / 2)
            own[k] = (low + high) * root / np.sqrt(8 * np.pi)
            moved[k] = (low * below + high * above) * root**3 / np.sqrt(8 * np.pi)
        first, second, total, slope = (
            table[under[i]],
            table[min(under[i] + 1, len(table) - 1)],
            0.0,
            0.0,
        )
        for k in range(len(centres)):
            weight = first[k] + share * (second[k] - first[k])
            total, slope, values[i, k] = total + weight * own[k], slope + weight * moved[k], own[k]
        for k in range(slopes.shape[1]):
            slopes[i, k] = moved[k]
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
