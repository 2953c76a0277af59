"""Where nodes of phase space lie among the knots of ln f(E, L), a quadratic B-spline.

The spline's axes are x = ln r_c(E), the radius of the circular orbit of that energy, and
t = ln(L² / L_c²(E)). The potential is a table at equal steps of ln r, between which everything is
linear, so the derivatives are exact for the function that is evaluated.

L² is softened by a constant L₀², which keeps f finite on radial orbits. A term in
L₀² / (L² + L₀²), the spike, gives back the tracers that this would lose. The coefficients are the
spike's and then the spline's, with t running fastest.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from . import Array
from .compiler import inline, kernel
from .elementary import at_least, at_most, single_exp
from .threads import map_chunks

SPAN, TURNS = 8.0, 5  # the spline has so many cells along t, from minus the span to zero
WIDTH = TURNS + 2  # and so many coefficients
LEAST, MOST = -15.0, 2.0  # the t beyond which f is flat
BEND = 1.0  # past the last knot in x, ln f curves down by this much, so that it cannot run away
# The columns of a node: its radius counted in the table's steps, v² / 2, ln L², and ln(weight).
PLACE, KINETIC, MOMENTUM, WEIGHT = range(4)
# Those of a located node: that radius, x and t counted in knots, the spike, and the rest of
# ln(weight f). Each of these columns is contiguous.
_, ALONG, ACROSS, SPIKE, REST = range(5)
# The columns of the table: Φ, and the circular orbit's energy and ln L².
POTENTIAL, ENERGY, CIRCULAR = range(3)

AT_A_TIME = 2**16  # nodes
BLOCK = 256  # nodes whose B-splines are worked out together, in the processor's vectors
_SHIFT = 17  # an energy's leading bits point to its row of the table: 64 pointers an octave
_POINTERS = 24 * 64
ZERO: Any = np.float32(0)
ONE: Any = np.float32(1)


class Field(NamedTuple):
    """A potential, and where the knots lie: row j of the table is at ``stretch * j + offset``."""

    table: np.ndarray  # in single precision
    pointers: np.ndarray
    first: int
    stretch: float
    offset: float
    cells: int
    soft: float  # ln L₀²


SINGLES = types.Array(types.float32, 1, "C", readonly=True)
FIELD = types.NamedTuple(
    (
        types.float32[:, ::1],
        types.uint32[::1],
        types.int64,
        *[types.float64] * 2,
        types.int64,
        types.float64,
    ),
    Field,
)


@kernel(types.float32[:, ::1], types.uint32[::1])
def _point(table: Array, pointers: Array) -> int:
    first, j = int(np.float32(table[-1, ENERGY]).view(np.int32) >> _SHIFT) - _POINTERS + 1, 0
    for k in range(1, _POINTERS):
        energy = np.int32(max(first + k, 0) << _SHIFT).view(np.float32)
        while j < len(table) - 2 and table[j + 1, ENERGY] < energy:
            j += 1
        pointers[k] = j
    return first


def field_of(table: Array, stretch: float, offset: float, cells: int, soft: float) -> Field:
    """Join a table, whose energies are above zero and rise, to the knots."""
    table, pointers = table.astype(np.float32), np.zeros(_POINTERS, np.uint32)
    return Field(table, pointers, _point(table, pointers), stretch, offset, cells, soft)


@inline
def cell_of(position: float, count: int) -> tuple[float, float]:
    """The one of ``count`` unit cells that is nearest, and the position from its start."""
    cell = np.floor(at_most(at_least(position, ZERO), np.float32(count - 1)))
    return cell, position - cell


@inline
def rate_of(low: float, high: float) -> float:
    """Rows of the table for each unit of energy, between two of them."""
    return ONE / at_least(high - low, np.float32(1e-7) * high + np.float32(1e-30))


@kernel(SINGLES, FIELD, types.int64, types.float32[:, ::1])
def _locate(nodes: Array, field: Field, start: int, out: Array) -> None:
    table, one, top = field.table.ravel(), np.uint64(1), np.uint64(len(field.table) - 2)
    s, rows, least = np.empty(7 * BLOCK, np.float32), np.empty(BLOCK, np.uint32), table[ENERGY]
    stretch, offset = np.float32(field.stretch), np.float32(field.offset)
    cells, soft, three = np.float32(field.cells), np.float32(field.soft), np.uint64(3)
    for first in range(0, len(nodes) // 4, BLOCK):
        size, own, at = min(BLOCK, len(nodes) // 4 - first), nodes[4 * first :], start + first
        place, along, across = out[PLACE, at:], out[ALONG, at:], out[ACROSS, at:]
        spike, rest = out[SPIKE, at:], out[REST, at:]
        for n in range(size):
            place[n], s[n] = own[4 * n + PLACE], own[4 * n + KINETIC]
            s[5 * BLOCK + n], s[6 * BLOCK + n] = own[4 * n + MOMENTUM], own[4 * n + WEIGHT]
        for n in range(size):
            cell, s[3 * BLOCK + n] = cell_of(place[n], len(field.table) - 1)
            rows[n] = 3 * np.int32(cell)
        for n in range(size):  # only the looking up cannot be done in vectors
            s[BLOCK + n], s[2 * BLOCK + n] = table[rows[n]], table[rows[n] + three]
        for n in range(size):
            energy = s[n] + s[BLOCK + n] + s[3 * BLOCK + n] * (s[2 * BLOCK + n] - s[BLOCK + n])
            s[n] = energy = at_least(energy, least)
            pointer = int(np.float32(energy).view(np.int32) >> _SHIFT) - field.first
            rows[n] = max(0, min(pointer, _POINTERS - 1))
        for n in range(size):
            j = np.uint64(field.pointers[rows[n]])
            j += np.uint64((j < top) & (table[three * (j + one) + one] < s[n]))
            while table[three * (j + one) + one] < s[n] and j < top:
                j += one
            rows[n], j = j, three * j + one
            s[BLOCK + n], s[2 * BLOCK + n] = table[j], table[j + three]
            s[3 * BLOCK + n], s[4 * BLOCK + n] = table[j + one], table[j + three + one]
        for n in range(size):
            part = (s[n] - s[BLOCK + n]) * rate_of(s[BLOCK + n], s[2 * BLOCK + n])
            part = at_most(part, np.float32(1e4))
            s[3 * BLOCK + n] += part * (s[4 * BLOCK + n] - s[3 * BLOCK + n])
            s[n] = stretch * (np.float32(np.int32(rows[n])) + part) + offset
        for n in range(size):
            t = at_least(s[5 * BLOCK + n] - s[3 * BLOCK + n], np.float32(LEAST))
            t, beyond = at_most(t, np.float32(MOST)), at_least(s[n] - cells, ZERO)
            along[n], across[n] = s[n], np.float32(TURNS) + t * np.float32(TURNS / SPAN)
            spike[n] = single_exp(soft - s[5 * BLOCK + n])
            rest[n] = s[6 * BLOCK + n] - np.float32(BEND / 2) * beyond * beyond


def locate(nodes: np.ndarray, field: Field) -> np.ndarray:
    """Place nodes among the knots. All that follows is linear in the coefficients."""
    flat, out = nodes.reshape(-1, 4), np.empty((5, nodes.size // 4), np.float32)
    map_chunks(lambda k: _locate(flat[k].ravel(), field, k.start, out), len(flat), AT_A_TIME)
    return out.T.reshape(*nodes.shape[:-1], 5)


def columns(located: np.ndarray, *wanted: int) -> list[np.ndarray]:
    """Some columns of located nodes, each flat."""
    return [located[..., column].ravel() for column in wanted]
