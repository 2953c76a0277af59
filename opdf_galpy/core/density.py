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
from .elementary import at_least, at_most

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


@inline
def _basis(place: float) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The three B-splines of a cell and their slopes, continued as straight lines outside it."""
    a = at_most(at_least(place, 0.0), 1.0)
    last = a * (place - 0.5 * a)
    first = 0.5 - place + last
    return (first, 1 - first - last, last), (a - 1, 1 - 2 * a, a)


@kernel(NODES, FIELD, types.float32[:, ::1])
def _locate(nodes: Array, field: Field, out: Array) -> None:
    table, one, top = field.table, np.uint64(1), np.uint64(len(field.table) - 2)
    for n in range(len(nodes)):
        i, part = _cell(nodes[n, PLACE], len(table) - 1)
        energy = nodes[n, KINETIC] + table[i, POTENTIAL]
        energy += part * (table[i + one, POTENTIAL] - table[i, POTENTIAL])
        energy = at_least(energy, table[0, ENERGY])
        pointer = (np.float64(energy).view(np.int64) >> _SHIFT) - field.first
        j = np.uint64(field.pointers[np.uint64(max(0, min(int(pointer), _POINTERS - 1)))])
        j += np.uint64((j < top) & (table[j + one, ENERGY] < energy))
        while j < top and table[j + one, ENERGY] < energy:
            j += one
        part = (energy - table[j, ENERGY]) / (table[j + one, ENERGY] - table[j, ENERGY])
        part = at_most(part, 1e4)
        ratio = nodes[n, MOMENTUM] - table[j, CIRCULAR]
        ratio -= part * (table[j + one, CIRCULAR] - table[j, CIRCULAR])
        x = field.stretch * (np.int64(j) + part) + field.offset
        out[n, ALONG], out[n, ACROSS] = (
            x,
            TURNS * (1 + at_most(at_least(ratio, LEAST), MOST) / SPAN),
        )
        out[n, REST] = nodes[n, WEIGHT] - BEND * at_least(x - field.cells, 0.0) ** 2 / 2


def locate(nodes: np.ndarray, field: Field) -> np.ndarray:
    """Place nodes among the knots. All that follows is linear in the coefficients."""
    flat, out = nodes.reshape(-1, 4), np.empty(nodes.shape, np.float32)
    _locate(flat, field, out.reshape(-1, 4))
    out[..., SPIKE] = np.exp(np.float32(field.soft) - nodes[..., MOMENTUM])
    return out


@kernel(NODES, given(1), types.float32[::1])
def _evaluate(located: Array, coefficients: Array, out: Array) -> None:
    cells = (len(coefficients) - 1) // WIDTH - 2
    for n in range(len(located)):
        (row, x), (column, t) = _cell(located[n, ALONG], cells), _cell(located[n, ACROSS], TURNS)
        along, across = _basis(x)[0], _basis(t)[0]
        corner = row * np.uint64(WIDTH) + column
        value = located[n, REST] + coefficients[0] * located[n, SPIKE]
        for a in range(3):
            level = 0.0
            for b in range(3):
                level += across[b] * coefficients[corner + np.uint64(1 + a * WIDTH + b)]
            value += along[a] * level
        out[n] = value


def evaluate(located: np.ndarray, coefficients: Array) -> np.ndarray:
    """ln(weight × f) at each node."""
    out = np.empty(located.shape[:-1], np.float32)
    _evaluate(located.reshape(-1, 4), coefficients, out.ravel())
    return out


@kernel(NODES, FIELD, given(1), types.float32[:, ::1])
def _differentiate(located: Array, field: Field, coefficients: Array, out: Array) -> None:
    table, one = field.table, np.uint64(1)
    for n in range(len(located)):
        row, x = _cell(located[n, ALONG], field.cells)
        column, t = _cell(located[n, ACROSS], TURNS)
        (along, along_slope), (across, across_slope) = _basis(x), _basis(t)
        corner = row * np.uint64(WIDTH) + column
        by_x, by_t = -BEND * at_least(x - 1, 0.0), 0.0
        for a in range(3):
            for b in range(3):
                coefficient = coefficients[corner + np.uint64(1 + a * WIDTH + b)]
                by_x += along_slope[a] * across[b] * coefficient
                by_t += along[a] * across_slope[b] * coefficient
        ratio = SPAN * (located[n, ACROSS] / TURNS - 1)
        by_t *= TURNS / SPAN if LEAST + 1e-4 < ratio < MOST - 1e-4 else 0.0
        j, _ = _cell((located[n, ALONG] - field.offset) / field.stretch, len(table) - 1)
        rise = by_x * field.stretch - by_t * (table[j + one, CIRCULAR] - table[j, CIRCULAR])
        out[0, n], out[1, n] = rise / (table[j + one, ENERGY] - table[j, ENERGY]), by_t


def differentiate(located: np.ndarray, field: Field, coefficients: Array) -> np.ndarray:
    """The slopes of the spline with E and with ln L², as two rows."""
    out = np.empty((2, *located.shape[:-1]), np.float32)
    _differentiate(located.reshape(-1, 4), field, coefficients, out.reshape(2, -1))
    return out


@kernel(NODES, SINGLES, types.int64, filled(2))
def _add_basis(located: Array, weights: Array, start: int, out: Array) -> None:
    cells, count = (out.shape[1] - start - 1) // WIDTH - 2, len(located) // len(out)
    for i in range(len(out)):
        spike = 0.0
        for n in range(np.uint64(i * count), np.uint64((i + 1) * count)):
            row, x = _cell(located[n, ALONG], cells)
            column, t = _cell(located[n, ACROSS], TURNS)
            along, across = _basis(x)[0], _basis(t)[0]
            corner = row * np.uint64(WIDTH) + column + np.uint64(start + 1)
            spike += weights[n] * located[n, SPIKE]
            for a in range(3):
                for b in range(3):
                    out[i, corner + np.uint64(a * WIDTH + b)] += weights[n] * along[a] * across[b]
        out[i, start] = spike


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
    _add_basis(located, weights, directions, out)
    if directions:
        slopes = differentiate(located, field, coefficients)
        _add_potential(nodes.reshape(-1, 4), located, slopes, field, weights, changes, out)
    return out
