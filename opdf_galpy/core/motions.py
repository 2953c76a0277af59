"""The rows' nodes when their host's motion is not the one for which they were laid.

``motions`` are those of `nodes.lay`. A row of ``steps`` has the line's impact, the velocity that
its nodes lose, the slopes of ln(weight) with their errors, and what else that gains.
"""

import numpy as np
from numba import types

from . import Array
from .compiler import filled, given, kernel
from .density import AT_A_TIME, KINETIC, MOMENTUM, PLACE, SPIKE, WEIGHT, ZERO, Field
from .elementary import log
from .spline import HALF, differentiate
from .threads import map_chunks

_ROWS, _NODES = types.float32[:, ::1], types.float32[:, :, ::1]


@kernel(_NODES, _NODES, _ROWS, types.float32, _NODES)
def _move(nodes: Array, motions: Array, steps: Array, soft2: float, out: Array) -> None:
    kinetic, momentum, gains = np.empty((3, nodes.shape[1]), np.float32)
    for i in range(len(nodes)):
        (b, d1, d2, d3, p1, p2, p3, gain), own = steps[i], motions[i]
        for n in range(len(gains)):
            v1, v2, v3, z = own[0, n] - d1, own[1, n] - d2, own[2, n] - d3, own[6, n]
            kinetic[n] = HALF * (v1 * v1 + v2 * v2 + v3 * v3)
            momentum[n] = (b * v3 - z * v1) ** 2 + (b * b + z * z) * v2 * v2 + soft2
            gains[n] = gain + p1 * own[3, n] + p2 * own[4, n] + p3 * own[5, n]
        for n in range(len(gains)):
            momentum[n] = log(np.float64(momentum[n]))
        for n in range(len(gains)):
            out[i, n, PLACE], out[i, n, KINETIC] = nodes[i, n, PLACE], kinetic[n]
            out[i, n, MOMENTUM], out[i, n, WEIGHT] = momentum[n], nodes[i, n, WEIGHT] + gains[n]


def moved(nodes: np.ndarray, motions: np.ndarray, steps: np.ndarray, soft: float) -> np.ndarray:
    """The nodes after these steps, with L softened by ``soft``."""
    out, rows = np.empty_like(nodes), max(AT_A_TIME // nodes.shape[1], 1)
    map_chunks(lambda k: _move(nodes[k], motions[k], steps[k], soft**2, out[k]), len(out), rows)
    return out


@kernel(_NODES, *[_ROWS] * 3, _NODES, given(1), filled(2))
def _average(
    motions: Array,
    steps: Array,
    shares: Array,
    spikes: Array,
    slopes: Array,
    scales: Array,
    out: Array,
) -> None:
    height, rate = np.float32(scales[0]), np.float32(2 / scales[1] ** 2)
    for i in range(len(shares)):
        (b, d1, d2, d3), own = steps[i, :4], motions[i]
        s1 = s2 = s3 = m1 = m2 = m3 = ZERO
        for n in range(shares.shape[1]):
            v1, v2, v3, z = own[0, n] - d1, own[1, n] - d2, own[2, n] - d3, own[6, n]
            share, spike = shares[i, n], spikes[i, n]
            by_energy = share * slopes[0, i, n]
            by_square = share * (slopes[1, i, n] - height * spike) * spike * rate  # of L, twice
            tilted = by_square * (b * v3 - z * v1)
            s1 += by_energy * v1 - tilted * z
            s2 += (by_energy + by_square * (b * b + z * z)) * v2
            s3 += by_energy * v3 + tilted * b
            m1, m2, m3 = m1 + share * own[3, n], m2 + share * own[4, n], m3 + share * own[5, n]
        for k, value in enumerate((s1, s2, s3, m1, m2, m3)):
            out[i, k] = value


def averages(
    motions: np.ndarray,
    steps: np.ndarray,
    located: np.ndarray,
    shares: np.ndarray,
    field: Field,
    coefficients: Array,
) -> tuple[Array, Array]:
    """Over each row's nodes, the mean slope of ln f with velocity, and the mean error as laid."""
    out, scales = np.empty((len(shares), 6)), np.array([coefficients[0], np.exp(field.soft / 2)])

    def work(k: slice) -> None:
        slopes = differentiate(located[k], field, coefficients)
        _average(motions[k], steps[k], shares[k], located[k, :, SPIKE], slopes, scales, out[k])

    map_chunks(work, len(out), max(AT_A_TIME // shares.shape[1], 1))
    return out[:, :3], out[:, 3:]
