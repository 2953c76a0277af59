"""ln f(E, L) as a quadratic B-spline, at nodes of phase space, and its derivatives.

The spline's axes are x = ln r_c(E), the radius of the circular orbit of that energy, and
t = ln(L² / L_c²(E)). The potential is a table at equal steps of ln r, between which everything is
linear, so the derivatives are exact for the function that is evaluated.

L² is softened by a constant L₀², which keeps f finite on radial orbits. A term in
L₀² / (L² + L₀²), the spike, gives back the tracers that this would lose. The coefficients are the
spike's and then the spline's, with t running fastest.
"""

from typing import NamedTuple

import numpy as np
from numba import types

from . import Array
from .compiler import filled, given, inline, kernel
from .elementary import at_least, at_most, exp
from .threads import map_chunks

SPAN, TURNS = 8.0, 5  # the spline has so many cells along t, from minus the span to zero
WIDTH = TURNS + 2  # and so many coefficients
LEAST, MOST = -15.0, 2.0  # the t beyond which f is flat
BEND = 1.0  # past the last knot in x, ln f curves down by this much, so that it cannot run away
# The columns of a node: its radius counted in the table's steps, v² / 2, ln L², and ln(weight).
PLACE, KINETIC, MOMENTUM, WEIGHT = range(4)
# The columns of a located node: x and t counted in knots, the spike, and the rest of ln(weight f).
ALONG, ACROSS, SPIKE, REST = range(4)
# The columns of the table: Φ, and the circular orbit's energy and ln L².
POTENTIAL, ENERGY, CIRCULAR = range(3)

BLOCK = 256  # nodes whose B-splines are worked out together, in the processor's vectors
_SHIFT = 46  # an energy's leading bits point to its row of the table: 64 pointers an octave
_POINTERS = 24 * 64


class Field(NamedTuple):
    """A potential, and where the knots lie: row j of the table is at ``stretch * j + offset``."""

    table: Array
    pointers: np.ndarray
    first: int
    stretch: float
    offset: float
    cells: int
    soft: float  # ln L₀²


NODES = types.Array(types.float32, 2, "C", readonly=True)
SINGLES = types.Array(types.float32, 1, "C", readonly=True)
FIELD = types.NamedTuple(
    (filled(2), types.int64[::1], types.int64, *[types.float64] * 2, types.int64, types.float64),
    Field,
)


def field_of(table: Array, stretch: float, offset: float, cells: int, soft: float) -> Field:
    """Join a table, whose energies are above zero and rise, to the knots."""
    first = (int(table[-1, ENERGY].view(np.int64)) >> _SHIFT) - _POINTERS + 1
    energies = (np.arange(first, first + _POINTERS) << _SHIFT).view(np.float64)
    pointers = table[1:-1, ENERGY].searchsorted(energies)
    pointers[0] = 0
    return Field(table, pointers, first, stretch, offset, cells, soft)


@inline
def _cell(position: float, count: int) -> tuple[int, float]:
    """The one of ``count`` unit cells that is nearest, and the position from its start."""
    cell = np.uint64(np.int64(at_most(at_least(np.float64(position), 0.0), count - 1.0)))
    return cell, position - np.int64(cell)  # type: ignore[return-value]


@kernel(SINGLES, FIELD, types.float32[::1])
def _locate(nodes: Array, field: Field, out: Array) -> None:
    table, one, top = field.table, np.uint64(1), np.uint64(len(field.table) - 2)
    s, rows, least = np.empty(5 * BLOCK), np.empty(BLOCK, np.uint32), table[0, ENERGY]
    for first in range(0, len(out), 4 * BLOCK):
        size, own, found = min(BLOCK, (len(out) - first) // 4), nodes[first:], out[first:]
        for n in range(size):
            cell = np.floor(
                at_most(at_least(np.float64(own[4 * n + PLACE]), 0.0), len(table) - 2.0)
            )
            rows[n], s[n] = np.int32(cell), own[4 * n + PLACE] - cell
        for n in range(size):  # only the looking up cannot be done in vectors
            low, high = table[rows[n], POTENTIAL], table[rows[n] + one, POTENTIAL]
            s[n] = energy = at_least(own[4 * n + KINETIC] + low + s[n] * (high - low), least)
            pointer = (np.float64(energy).view(np.int64) >> _SHIFT) - field.first
            rows[n] = field.pointers[np.uint64(max(0, min(int(pointer), _POINTERS - 1)))]
        for n in range(size):
            j = np.uint64(rows[n])
            j += np.uint64((j < top) & (table[j + one, ENERGY] < s[n]))
            while j < top and table[j + one, ENERGY] < s[n]:
                j += one
            s[BLOCK + n], s[2 * BLOCK + n] = table[j, ENERGY], table[j + one, ENERGY]
            s[3 * BLOCK + n], s[4 * BLOCK + n] = table[j, CIRCULAR], table[j + one, CIRCULAR]
            rows[n] = j
        for n in range(size):
            part = at_most((s[n] - s[BLOCK + n]) / (s[2 * BLOCK + n] - s[BLOCK + n]), 1e4)
            s[3 * BLOCK + n] += part * (s[4 * BLOCK + n] - s[3 * BLOCK + n])
            s[n] = field.stretch * (np.int32(rows[n]) + part) + field.offset
        for n in range(size):
            x, momentum, weight = s[n], own[4 * n + MOMENTUM], own[4 * n + WEIGHT]
            ratio = at_most(at_least(momentum - s[3 * BLOCK + n], LEAST), MOST)
            found[4 * n + ALONG], found[4 * n + ACROSS] = x, TURNS * (1 + ratio / SPAN)
            found[4 * n + SPIKE] = exp(at_least(field.soft - momentum, -80.0))
            found[4 * n + REST] = weight - BEND * at_least(x - field.cells, 0.0) ** 2 / 2


def locate(nodes: np.ndarray, field: Field) -> np.ndarray:
    """Place nodes among the knots. All that follows is linear in the coefficients."""
    flat, out = nodes.ravel(), np.empty(nodes.size, np.float32)
    map_chunks(lambda k: _locate(flat[k], field, out[k]), len(flat), 2**19)
    return out.reshape(nodes.shape)


@inline
def _spread(located: Array, first: int, size: int, cells: int, s: Array, corners: Array) -> None:
    """For a block of nodes, find each one's first coefficient, and the B-splines of its cell.

    ``s`` gets three along x and three along t, which continue as straight lines outside the knots,
    and then the two places in the cell.
    """
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    own, ends = located[4 * first :], (np.float32(cells - 1), np.float32(TURNS - 1))
    for n in range(min(size, BLOCK)):
        corner = zero
        for k in range(2):
            cell = np.floor(at_most(at_least(own[4 * n + k], zero), ends[k]))
            place = own[4 * n + k] - cell
            a = at_most(at_least(place, zero), one)
            last, s[(6 + k) * BLOCK + n] = a * (place - half * a), a
            s[3 * k * BLOCK + n] = low = half - place + last
            s[(3 * k + 1) * BLOCK + n], s[(3 * k + 2) * BLOCK + n] = one - low - last, last
            corner = corner * np.float32(WIDTH) + cell
        corners[n] = np.int32(corner)


@kernel(SINGLES, SINGLES, types.float32[::1])
def _evaluate(located: Array, coefficients: Array, out: Array) -> None:
    cells, spike = (len(coefficients) - 1) // WIDTH - 2, coefficients[0]
    s, corners = np.empty(8 * BLOCK, np.float32), np.empty(BLOCK, np.uint32)
    for first in range(0, len(out), BLOCK):
        size, own, values = min(BLOCK, len(out) - first), located[4 * first :], out[first:]
        _spread(located, first, size, cells, s, corners)
        for n in range(size):
            value, corner = own[4 * n + REST] + spike * own[4 * n + SPIKE], np.uint64(corners[n])
            for a in range(3):
                level = np.float32(0)
                for b in range(3):
                    level += (
                        s[(3 + b) * BLOCK + n] * coefficients[corner + np.uint64(1 + a * WIDTH + b)]
                    )
                value += s[a * BLOCK + n] * level
            values[n] = value


def evaluate(located: np.ndarray, coefficients: Array) -> np.ndarray:
    """ln(weight × f) at each node."""
    out = np.empty(located.shape[:-1], np.float32)
    _evaluate(located.ravel(), coefficients.astype(np.float32), out.ravel())
    return out


@kernel(SINGLES, FIELD, SINGLES, types.float32[:, ::1])
def _differentiate(located: Array, field: Field, coefficients: Array, out: Array) -> None:
    table, one = field.table, np.uint64(1)
    s, corners = np.empty(8 * BLOCK, np.float32), np.empty(BLOCK, np.uint32)
    rates = 1 / (table[1:, ENERGY] - table[:-1, ENERGY])
    for first in range(0, out.shape[1], BLOCK):
        size, own = min(BLOCK, out.shape[1] - first), located[4 * first :]
        energy, momentum = out[0, first:], out[1, first:]
        _spread(located, first, size, field.cells, s, corners)
        for n in range(size):
            x, t, corner = s[6 * BLOCK + n], s[7 * BLOCK + n], np.uint64(corners[n])
            by_t = np.float32(0)
            levels = by_t, by_t, by_t
            for a in range(3):
                low, middle, high = (
                    coefficients[corner + np.uint64(1 + a * WIDTH)],
                    coefficients[corner + np.uint64(2 + a * WIDTH)],
                    coefficients[corner + np.uint64(3 + a * WIDTH)],
                )
                level = s[3 * BLOCK + n] * low + s[4 * BLOCK + n] * middle + s[5 * BLOCK + n] * high
                levels = levels[1], levels[2], level
                by_t += s[a * BLOCK + n] * (middle - low + t * (high - middle - (middle - low)))
            by_x = levels[1] - levels[0] + x * (levels[2] - levels[1] - (levels[1] - levels[0]))
            along, ratio = own[4 * n + ALONG], SPAN * (own[4 * n + ACROSS] / TURNS - 1)
            by_l = by_t * (TURNS / SPAN if (ratio > LEAST + 1e-4) & (ratio < MOST - 1e-4) else 0.0)
            j, _ = _cell((along - field.offset) / field.stretch, len(rates))
            rise = (by_x - BEND * at_least(along - field.cells, 0.0)) * field.stretch
            rise -= by_l * (table[j + one, CIRCULAR] - table[j, CIRCULAR])
            energy[n], momentum[n] = rise * rates[j], by_l


def differentiate(located: np.ndarray, field: Field, coefficients: Array) -> np.ndarray:
    """The slopes of the spline with E and with ln L², as two rows."""
    out = np.empty((2, *located.shape[:-1]), np.float32)
    _differentiate(located.ravel(), field, coefficients.astype(np.float32), out.reshape(2, -1))
    return out


@kernel(SINGLES, SINGLES, types.int64, filled(2))
def _add_basis(located: Array, weights: Array, start: int, out: Array) -> None:
    cells, count = (out.shape[1] - start - 1) // WIDTH - 2, len(weights) // len(out)
    s, corners = np.empty(8 * BLOCK, np.float32), np.empty(BLOCK, np.uint32)
    sums, row, left = out.reshape(-1), np.uint64(start), count
    for first in range(0, len(weights), BLOCK):
        size, own, given = min(BLOCK, len(weights) - first), located[4 * first :], weights[first:]
        _spread(located, first, size, cells, s, corners)
        spike = 0.0
        for n in range(size):
            corner, weight = row + corners[n], np.float64(given[n])
            across = weight * s[3 * BLOCK + n], weight * s[4 * BLOCK + n], weight * s[5 * BLOCK + n]
            for a in range(3):
                along = np.float64(s[a * BLOCK + n])
                for b in range(3):
                    sums[corner + np.uint64(1 + a * WIDTH + b)] += along * across[b]
            spike, left = spike + weight * own[4 * n + SPIKE], left - 1
            if not left or n == size - 1:
                sums[row], spike = sums[row] + spike, 0.0
                row, left = (row, left) if left else (row + np.uint64(out.shape[1]), count)


@kernel(NODES, NODES, NODES, FIELD, SINGLES, given(3), filled(2))
def _add_potential(
    nodes: Array,
    located: Array,
    slopes: Array,
    field: Field,
    weights: Array,
    changes: Array,
    out: Array,
) -> None:
    one, count = np.uint64(1), len(located) // len(out)
    for row in range(len(out)):
        for n in range(np.uint64(row * count), np.uint64((row + 1) * count)):
            i, part = _cell(nodes[n, PLACE], len(changes) - 1)
            j, rest = _cell((located[n, ALONG] - field.offset) / field.stretch, len(changes) - 1)
            by_energy, by_momentum = weights[n] * slopes[0, n], weights[n] * slopes[1, n]
            for k in range(changes.shape[2]):
                low = changes[i, POTENTIAL, k]
                here = by_energy * (low + part * (changes[i + one, POTENTIAL, k] - low))
                low = by_energy * changes[j, ENERGY, k] + by_momentum * changes[j, CIRCULAR, k]
                high = by_energy * changes[j + one, ENERGY, k]
                high += by_momentum * changes[j + one, CIRCULAR, k]
                out[row, k] += here - low - rest * (high - low)


def gradients(
    nodes: np.ndarray,
    located: np.ndarray,
    weights: np.ndarray,
    field: Field,
    coefficients: Array,
    changes: Array,
) -> Array:
    """The gradient of Σ weights × ln f, for each row of weights, whose nodes follow one another.

    The columns are the directions of ``changes``, which has the shape (table, 3, directions), and
    then the coefficients.
    """
    directions, located = changes.shape[2], located.reshape(-1, 4)
    out = np.zeros((len(weights), directions + len(coefficients)))
    weights = np.ascontiguousarray(weights, np.float32).ravel()
    _add_basis(located.ravel(), weights, directions, out)
    if directions:
        slopes = differentiate(located, field, coefficients)
        _add_potential(nodes.reshape(-1, 4), located, slopes, field, weights, changes, out)
    return out
