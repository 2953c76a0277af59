"""ln f at located nodes, and its slopes with E and L."""

from typing import Any

import numpy as np
from numba import types

from . import Array
from .compiler import filled, given, inline, kernel
from .density import (
    ACROSS,
    ALONG,
    AT_A_TIME,
    BEND,
    BLOCK,
    CIRCULAR,
    ENERGY,
    FIELD,
    LEAST,
    MOST,
    ONE,
    REST,
    SINGLES,
    SPAN,
    SPIKE,
    TURNS,
    WIDTH,
    ZERO,
    Field,
    cell_of,
    columns,
    rate_of,
)
from .elementary import at_least, at_most, log, single_exp
from .quads import blend
from .threads import map_chunks

HALF: Any = np.float32(0.5)


@inline
def splines(position: float, count: int) -> tuple[float, float, float, float]:
    """The nearest cell and its three B-splines, which continue as straight lines outside."""
    cell, place = cell_of(position, count)
    held = at_most(at_least(place, ZERO), ONE)
    high = held * (place - HALF * held)
    return cell, HALF - place + high, HALF + place - high - high, high


@inline
def _slopes(position: float, count: int) -> tuple[float, float, float]:
    """Those of the `_splines`."""
    held = at_most(at_least(cell_of(position, count)[1], ZERO), ONE)
    return held - ONE, ONE - held - held, held


@inline
def spread(x: Array, t: Array, size: int, cells: int, s: Array, corners: Array) -> None:
    """Put a block of nodes' B-splines along x in ``s``, and find each one's first coefficient."""
    for n in range(min(size, BLOCK)):
        cell, s[n], s[BLOCK + n], s[2 * BLOCK + n] = splines(x[n], cells)
        corners[n] = np.int32(cell * np.float32(WIDTH) + cell_of(t[n], TURNS)[0])


@inline
def _along(size: int, s: Array, corners: Array, knots: Array, levels: Array) -> None:
    """Sum the coefficients along x, which leaves three levels along t and a spare for each node."""
    for n in range(size):
        blend(levels, 4 * n, knots, corners[n], WIDTH, s[n], s[BLOCK + n], s[2 * BLOCK + n])


@inline
def _across(levels: Array, n: int, weights: tuple[float, ...]) -> float:
    low, middle, high = weights[-3:]
    spare = ZERO * levels[4 * n + 3]  # with a gap, the loads would not be vectors
    return spare + low * levels[4 * n] + middle * levels[4 * n + 1] + high * levels[4 * n + 2]


@inline
def _knots(coefficients: Array) -> tuple[np.ndarray, int]:
    """The spline's coefficients with a spare, and its cells along x."""
    knots = np.zeros(len(coefficients), np.float32)
    for k in range(1, len(coefficients)):
        knots[k - 1] = coefficients[k]
    return knots, (len(coefficients) - 1) // WIDTH - 2


@kernel(*[SINGLES] * 4, given(1), types.float32[::1])
def _evaluate(
    along: Array, across: Array, spikes: Array, rests: Array, coefficients: Array, out: Array
) -> None:
    (knots, cells), height = _knots(coefficients), np.float32(coefficients[0])
    s, levels = np.empty(3 * BLOCK, np.float32), np.empty(4 * BLOCK, np.float32)
    corners = np.empty(BLOCK, np.uint32)
    for first in range(0, len(out), BLOCK):
        size, values = min(BLOCK, len(out) - first), out[first:]
        t, spike, rest = across[first:], spikes[first:], rests[first:]
        spread(along[first:], t, size, cells, s, corners)
        _along(size, s, corners, knots, levels)
        for n in range(size):
            values[n] = _across(levels, n, splines(t[n], TURNS)) + rest[n] + height * spike[n]


def evaluate(located: np.ndarray, coefficients: Array, out: np.ndarray | None = None) -> np.ndarray:
    """ln(weight × f) at each node."""
    out = np.empty(located.shape[:-1], np.float32) if out is None else out
    _evaluate(*columns(located, ALONG, ACROSS, SPIKE, REST), coefficients, out.ravel())
    return out


@kernel(types.float32[:, ::1], filled(1))
def _share(values: Array, log_sums: Array) -> None:
    for row in range(len(values)):
        top = np.int32(-(2**30))  # the greatest of some integers can be found in vectors
        for n in range(values.shape[1]):
            top = max(top, np.int32(at_least(values[row, n], np.float32(-1e9))))
        total = ZERO
        for n in range(values.shape[1]):
            value = at_least(at_most(values[row, n] - np.float32(top), ONE), np.float32(-40))
            values[row, n] = share = single_exp(value)
            total += share
        for n in range(values.shape[1]):
            values[row, n] *= ONE / total
        log_sums[row] = top + log(np.float64(total))


def summed(located: np.ndarray, coefficients: Array) -> tuple[Array, np.ndarray]:
    """ln of the sum of weight × f over each row of nodes, and each node's share of that."""
    log_sums, shares = np.empty(len(located)), np.empty(located.shape[:2], np.float32)

    def work(k: slice) -> None:
        _share(evaluate(located[k], coefficients, shares[k]), log_sums[k])

    map_chunks(work, len(located), max(AT_A_TIME // located.shape[1], 1))
    return log_sums, shares


@kernel(SINGLES, SINGLES, FIELD, given(1), types.float32[:, ::1])
def _differentiate(
    along: Array, across: Array, field: Field, coefficients: Array, out: Array
) -> None:
    table, one, (knots, cells) = field.table, np.uint64(1), _knots(coefficients)
    s, corners = np.empty(3 * BLOCK, np.float32), np.empty(BLOCK, np.uint32)
    levels, rises = np.empty(4 * BLOCK, np.float32), np.empty(4 * BLOCK, np.float32)
    stretch, offset = np.float32(field.stretch), np.float32(field.offset)
    least = np.float32(TURNS * (1 + LEAST / SPAN) + 1e-4)
    most = np.float32(TURNS * (1 + MOST / SPAN) - 1e-4)
    for first in range(0, out.shape[1], BLOCK):
        size, x, t = min(BLOCK, out.shape[1] - first), along[first:], across[first:]
        energy, momentum = out[0, first:], out[1, first:]
        spread(x, t, size, cells, s, corners)
        _along(size, s, corners, knots, levels)
        for n in range(size):
            s[n], s[BLOCK + n], s[2 * BLOCK + n] = _slopes(x[n], cells)
        _along(size, s, corners, knots, rises)
        for n in range(size):
            corners[n] = np.int32(cell_of((x[n] - offset) / stretch, len(table) - 1)[0])
        for n in range(size):
            j = np.uint64(corners[n])
            s[n], s[BLOCK + n] = table[j, ENERGY], table[j + one, ENERGY]
            s[2 * BLOCK + n] = table[j + one, CIRCULAR] - table[j, CIRCULAR]
        for n in range(size):
            by_x = _across(rises, n, splines(t[n], TURNS))
            by_x -= np.float32(BEND) * at_least(x[n] - np.float32(cells), ZERO)
            by_l = _across(levels, n, _slopes(t[n], TURNS))
            by_l *= np.float32(TURNS / SPAN) if (t[n] > least) & (t[n] < most) else ZERO
            energy[n] = (by_x * stretch - by_l * s[2 * BLOCK + n]) * rate_of(s[n], s[BLOCK + n])
            momentum[n] = by_l


def differentiate(located: np.ndarray, field: Field, coefficients: Array) -> np.ndarray:
    """The slopes of the spline with E and with ln L², as two rows."""
    out = np.empty((2, *located.shape[:-1]), np.float32)
    _differentiate(*columns(located, ALONG, ACROSS), field, coefficients, out.reshape(2, -1))
    return out
