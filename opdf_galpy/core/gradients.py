"""Sums over located nodes of the gradient of ln f, with the potential and the coefficients."""

import numpy as np
from numba import types

from . import Array
from .compiler import filled, given, inline, kernel
from .density import (
    ACROSS,
    ALONG,
    BLOCK,
    PLACE,
    SINGLES,
    SPIKE,
    TURNS,
    WIDTH,
    ZERO,
    Field,
    cell_of,
    columns,
)
from .quads import accumulate
from .spline import differentiate, splines, spread
from .threads import map_chunks

MAPPED = 2**22  # nodes times columns, at a time


@inline
def _normal(weight: float) -> float:
    """Zero for one so small that its products could be subnormal, which are slow."""
    return weight if abs(weight) > np.float32(1e-20) else ZERO


@inline
def _banks(count: int) -> int:
    """How many sets of sums the nodes of a row take in turn, so that none waits on the last."""
    return 4 if count > 2 * BLOCK else 1


@inline
def _merge(sums: Array, at: int, stride: int, banks: int) -> None:
    """Move four sums from each of the other banks to the first."""
    for bank in range(1, banks):
        for k in range(4):
            own, other = at + np.uint64(k), at + np.uint64(bank * stride + k)
            sums[own], sums[other] = sums[own] + sums[other], 0


@kernel(*[SINGLES] * 4, types.int64, filled(2))
def _add_basis(
    along: Array, across: Array, spikes: Array, weights: Array, start: int, out: Array
) -> None:
    cells, count = (out.shape[1] - start - 1) // WIDTH - 2, len(weights) // len(out)
    s, turns = np.empty(3 * BLOCK, np.float32), np.empty(4 * BLOCK, np.float32)
    # Each cell has sums of its own, since stores that partly overlap would wait on each other.
    corners, slots, banks = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.uint32), _banks(count)
    sums, row = np.zeros(12 * banks * out.shape[1]), 0
    low, high = np.uint32(len(sums)), np.uint32(0)
    for first in range(0, len(weights), BLOCK):
        size, given = min(BLOCK, len(weights) - first), weights[first:]
        t, spike = across[first:], spikes[first:]
        spread(along[first:], t, size, cells, s, corners)
        for n in range(size):
            for k, value in enumerate((*splines(t[n], TURNS)[1:], spike[n])):
                turns[4 * n + k] = _normal(given[n]) * value
        for n in range(size):
            slots[n] = 12 * (corners[n] * banks + (n & (banks - 1)))
        done = 0
        while done < size:
            stop = min(size, (row + 1) * count - first)
            for n in range(np.uint64(done), np.uint64(stop)):
                low, high = min(low, corners[n]), max(high, corners[n])
            for n in range(np.uint64(done), np.uint64(stop)):
                slot = np.int64(slots[n])
                for a in range(3):
                    accumulate(sums, slot + 4 * a, turns, 4 * n, s[np.uint64(a * BLOCK) + n])
            if (done := stop) + first == (row + 1) * count:
                spiked = 0.0
                for corner in range(np.uint64(low), np.uint64(high + 1)):
                    for a in range(3):
                        cell = np.uint64(12 * np.int64(corner) * banks + 4 * a)
                        _merge(sums, cell, 12, banks)
                        for b in range(3):
                            column = np.uint64(start + 1 + a * WIDTH + b) + corner
                            out[row, column] += sums[cell + np.uint64(b)]
                        spiked += sums[cell + np.uint64(3)]
                        for b in range(4):
                            sums[cell + np.uint64(b)] = 0
                out[row, start], row = spiked, row + 1
                low, high = np.uint32(len(sums)), np.uint32(0)


@kernel(SINGLES, types.float32, types.float32, types.float32[:, ::1], SINGLES, given(3), filled(2))
def _add_potential(
    places: Array,
    stretch: float,
    offset: float,
    slopes: Array,
    weights: Array,
    changes: Array,
    out: Array,
) -> None:
    """``changes`` are those of E and ln L² along the table, whose rows are scaled to ``places``."""
    count, steps, one = len(weights) // len(out), len(changes) - 1, np.uint64(1)
    banks, pulls = _banks(count), np.empty(4 * BLOCK, np.float32)  # on the ends of each step
    cells, slots = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.uint32)
    sums, row = np.zeros(4 * banks * steps), 0
    low, high = np.uint32(steps), np.uint32(0)
    for first in range(0, len(weights), BLOCK):
        size, place, given = min(BLOCK, len(weights) - first), places[first:], weights[first:]
        energy, momentum = slopes[0, first:], slopes[1, first:]
        for n in range(size):
            j, part = cell_of((place[n] - offset) / stretch, steps)
            cells[n], weight = np.int32(j), _normal(given[n])
            by_e, by_l = weight * energy[n], weight * momentum[n]
            slots[n] = 4 * (np.int32(j) * banks + (n & (banks - 1)))
            for k, value in enumerate((by_e, by_l, by_e * part, by_l * part)):
                pulls[4 * n + k] = value
        done = 0
        while done < size:
            stop = min(size, (row + 1) * count - first)
            for n in range(np.uint64(done), np.uint64(stop)):
                low, high = min(low, cells[n]), max(high, cells[n])
            for n in range(np.uint64(done), np.uint64(stop)):
                accumulate(sums, slots[n], pulls, 4 * n, 1.0)
            if (done := stop) + first == (row + 1) * count:
                for step in range(np.uint64(low), np.uint64(high + 1)):
                    at = np.uint64(4 * banks) * step
                    _merge(sums, at, 4, banks)
                    for column in range(np.uint64(2)):
                        both, upper = sums[at + column], sums[at + column + np.uint64(2)]
                        sums[at + column] = sums[at + column + np.uint64(2)] = 0
                        for k in range(changes.shape[2] if both else 0):
                            near, far = changes[step, column, k], changes[step + one, column, k]
                            out[row, k] += both * near + upper * (far - near)
                row, low, high = row + 1, np.uint32(steps), np.uint32(0)


def gradients(
    located: np.ndarray, weights: np.ndarray, field: Field, coefficients: Array, changes: Array
) -> Array:
    """The gradient of Σ weights × ln f, for each row of weights, whose nodes follow one another.

    The columns are the directions of ``changes``, which has the shape (table, 3, directions), and
    then the coefficients.
    """
    directions = changes.shape[2]
    out = np.zeros((len(weights), directions + len(coefficients)))
    weights = np.ascontiguousarray(weights, np.float32).ravel()
    _add_basis(*columns(located, ALONG, ACROSS, SPIKE), weights, directions, out)
    _along_changes(located, weights, field, coefficients, changes, out)
    return out


def _along_changes(
    located: np.ndarray,
    weights: np.ndarray,
    field: Field,
    coefficients: Array,
    changes: Array,
    out: Array,
) -> None:
    if changes.shape[2]:
        place, along = columns(located, PLACE, ALONG)
        slopes = differentiate(located, field, coefficients).reshape(2, -1)
        _add_potential(place, 1, 0, slopes, weights, changes[:, :2] * [[1], [0]], out)
        _add_potential(along, field.stretch, field.offset, slopes, weights, -changes[:, 1:], out)


def _by_changes(located: np.ndarray, field: Field, coefficients: Array, changes: Array) -> Array:
    """The slopes of ln f at each node (rows) along each direction of ``changes``."""
    dense = np.zeros((located[..., 0].size, changes.shape[2]))
    _along_changes(located, np.ones(len(dense), np.float32), field, coefficients, changes, dense)
    return dense


@inline
def _terms(along: float, across: float, cells: int, terms: Array) -> int:
    """End ``terms`` with a node's nine B-splines, and give the place of the first's coefficient."""
    x, t, start = splines(along, cells), splines(across, TURNS), len(terms) - 9
    for k in range(9):
        terms[start + k] = x[1 + k // 3] * t[1 + k % 3]
    return int(x[0]) * WIDTH + int(t[0])


@inline
def _place(corner: int, places: Array) -> None:
    """End ``places`` with those of the nine coefficients from such a one on."""
    for k in range(9):
        places[len(places) - 9 + k] = len(places) - 9 + corner + k // 3 * WIDTH + k % 3


@kernel(*[SINGLES] * 4, given(2), types.float32[:, ::1], types.float32[:, :, ::1])
def _add_mapped(
    along: Array,
    across: Array,
    spikes: Array,
    weights: Array,
    dense: Array,
    matrix: Array,
    out: Array,
) -> None:
    start = dense.shape[1] + 1
    cells, terms = (out.shape[1] - start - 1) // WIDTH - 2, np.ones(start + 10)
    places = np.arange(start + 10)
    for n in range(len(weights)):
        for k in range(start - 1):
            terms[k + 1] = dense[n, k]
        terms[start], row = spikes[n], matrix[n % len(matrix)]
        _place(_terms(along[n], across[n], cells, terms), places)
        for k in range(len(terms)):
            factor, own = np.float32(weights[n] * terms[k]), out[n // len(matrix), places[k]]
            if abs(factor) > 1e-19:
                for column in range(len(row)):
                    own[column] += factor * row[column]


def mapped(
    located: np.ndarray,
    weights: np.ndarray,
    field: Field,
    coefficients: Array,
    changes: Array,
    matrix: np.ndarray,
) -> np.ndarray:
    """Each row of weights times a matrix, followed by the gradient of that if they go as f.

    The shape is (rows, 1 + parameters, the matrix's columns), in single precision.
    """
    size = 1 + changes.shape[2] + len(coefficients)
    out = np.zeros((len(weights), size, matrix.shape[1]), np.float32)

    def work(k: slice) -> None:
        own = columns(located[k], ALONG, ACROSS, SPIKE)
        dense = _by_changes(located[k], field, coefficients, changes)
        _add_mapped(*own, weights[k].ravel(), dense, matrix, out[k])

    map_chunks(work, len(weights), max(MAPPED // matrix.size, 1))
    return out


@kernel(*[SINGLES] * 4, given(2), filled(2))
def _add_squares(
    along: Array, across: Array, spikes: Array, weights: Array, dense: Array, out: Array
) -> None:
    start = dense.shape[1]
    cells, size = (len(out) - start - 1) // WIDTH - 2, start + 10
    sums, terms = np.zeros((cells * WIDTH, size, size)), np.empty(size)
    for n in range(len(weights)):
        if weights[n] > 1e-7:
            for k in range(start):
                terms[k] = dense[n, k]
            terms[start], corner = spikes[n], np.uint64(_terms(along[n], across[n], cells, terms))
            for j in range(size):
                factor = weights[n] * terms[j]
                for k in range(j + 1):
                    sums[corner, j, k] += factor * terms[k]
    places = np.arange(size)
    for first in range(len(sums)):
        _place(first, places)
        for j in range(size if first % WIDTH < TURNS else 0):
            for k in range(j + 1):
                out[places[j], places[k]] += sums[first, j, k]
                out[places[k], places[j]] = out[places[j], places[k]]


def squares(
    located: np.ndarray, weights: np.ndarray, field: Field, coefficients: Array, changes: Array
) -> Array:
    """The sum over the nodes of their weight times the outer square of the gradient of ln f."""
    dense = _by_changes(located, field, coefficients, changes)
    size = changes.shape[2] + len(coefficients)
    out, weights = np.zeros((size, size)), weights.astype(np.float32).ravel()
    _add_squares(*columns(located, ALONG, ACROSS, SPIKE), weights, dense, out)
    return out
