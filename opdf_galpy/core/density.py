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
from .elementary import at_least, at_most, log, single_exp
from .quads import accumulate, blend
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
_ZERO, _HALF, _ONE = np.float32([0, 0.5, 1])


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
    first, j = (np.float32(table[-1, ENERGY]).view(np.int32) >> _SHIFT) - _POINTERS + 1, 0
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
def _cell(position: float, count: int) -> tuple[float, float]:
    """The one of ``count`` unit cells that is nearest, and the position from its start."""
    cell = np.floor(at_most(at_least(position, _ZERO), np.float32(count - 1)))
    return cell, position - cell


@inline
def _rate(low: float, high: float) -> float:
    """Rows of the table for each unit of energy, between two of them."""
    return _ONE / at_least(high - low, np.float32(1e-7) * high + np.float32(1e-30))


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
            cell, s[3 * BLOCK + n] = _cell(place[n], len(field.table) - 1)
            rows[n] = 3 * np.int32(cell)
        for n in range(size):  # only the looking up cannot be done in vectors
            s[BLOCK + n], s[2 * BLOCK + n] = table[rows[n]], table[rows[n] + three]
        for n in range(size):
            energy = s[n] + s[BLOCK + n] + s[3 * BLOCK + n] * (s[2 * BLOCK + n] - s[BLOCK + n])
            s[n] = energy = at_least(energy, least)
            pointer = (np.float32(energy).view(np.int32) >> _SHIFT) - field.first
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
            part = (s[n] - s[BLOCK + n]) * _rate(s[BLOCK + n], s[2 * BLOCK + n])
            part = at_most(part, np.float32(1e4))
            s[3 * BLOCK + n] += part * (s[4 * BLOCK + n] - s[3 * BLOCK + n])
            s[n] = stretch * (np.float32(np.int32(rows[n])) + part) + offset
        for n in range(size):
            t = at_least(s[5 * BLOCK + n] - s[3 * BLOCK + n], np.float32(LEAST))
            t, beyond = at_most(t, np.float32(MOST)), at_least(s[n] - cells, _ZERO)
            along[n], across[n] = s[n], np.float32(TURNS) + t * np.float32(TURNS / SPAN)
            spike[n] = single_exp(soft - s[5 * BLOCK + n])
            rest[n] = s[6 * BLOCK + n] - np.float32(BEND / 2) * beyond * beyond


def locate(nodes: np.ndarray, field: Field) -> np.ndarray:
    """Place nodes among the knots. All that follows is linear in the coefficients."""
    flat, out = nodes.reshape(-1, 4), np.empty((5, nodes.size // 4), np.float32)
    map_chunks(lambda k: _locate(flat[k].ravel(), field, k.start, out), len(flat), AT_A_TIME)
    return out.T.reshape(*nodes.shape[:-1], 5)


def _columns(located: np.ndarray, *columns: int) -> list[np.ndarray]:
    return [located[..., column].ravel() for column in columns]


@inline
def _splines(position: float, count: int) -> tuple[float, float, float, float]:
    """The nearest cell and its three B-splines, which continue as straight lines outside."""
    cell, place = _cell(position, count)
    held = at_most(at_least(place, _ZERO), _ONE)
    high = held * (place - _HALF * held)
    return cell, _HALF - place + high, _HALF + place - high - high, high


@inline
def _slopes(position: float, count: int) -> tuple[float, float, float]:
    """Those of the `_splines`."""
    held = at_most(at_least(_cell(position, count)[1], _ZERO), _ONE)
    return held - _ONE, _ONE - held - held, held


@inline
def _spread(x: Array, t: Array, size: int, cells: int, s: Array, corners: Array) -> None:
    """Put a block of nodes' B-splines along x in ``s``, and find each one's first coefficient."""
    for n in range(min(size, BLOCK)):
        cell, s[n], s[BLOCK + n], s[2 * BLOCK + n] = _splines(x[n], cells)
        corners[n] = np.int32(cell * np.float32(WIDTH) + _cell(t[n], TURNS)[0])


@inline
def _along(size: int, s: Array, corners: Array, knots: Array, levels: Array) -> None:
    """Sum the coefficients along x, which leaves three levels along t and a spare for each node."""
    for n in range(size):
        blend(levels, 4 * n, knots, corners[n], WIDTH, s[n], s[BLOCK + n], s[2 * BLOCK + n])


@inline
def _across(levels: Array, n: int, weights: tuple[float, ...]) -> float:
    low, middle, high = weights[-3:]
    spare = _ZERO * levels[4 * n + 3]  # with a gap, the loads would not be vectors
    return spare + low * levels[4 * n] + middle * levels[4 * n + 1] + high * levels[4 * n + 2]


@inline
def _knots(coefficients: Array) -> tuple[Array, int]:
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
        _spread(along[first:], t, size, cells, s, corners)
        _along(size, s, corners, knots, levels)
        for n in range(size):
            values[n] = _across(levels, n, _splines(t[n], TURNS)) + rest[n] + height * spike[n]


def evaluate(located: np.ndarray, coefficients: Array, out: np.ndarray | None = None) -> np.ndarray:
    """ln(weight × f) at each node."""
    out = np.empty(located.shape[:-1], np.float32) if out is None else out
    _evaluate(*_columns(located, ALONG, ACROSS, SPIKE, REST), coefficients, out.ravel())
    return out


@kernel(types.float32[:, ::1], filled(1))
def _share(values: Array, log_sums: Array) -> None:
    for row in range(len(values)):
        top = np.int32(-(2**30))  # the greatest of some integers can be found in vectors
        for n in range(values.shape[1]):
            top = max(top, np.int32(at_least(values[row, n], np.float32(-1e9))))
        total = _ZERO
        for n in range(values.shape[1]):
            value = at_least(at_most(values[row, n] - np.float32(top), _ONE), np.float32(-40))
            values[row, n] = share = single_exp(value)
            total += share
        for n in range(values.shape[1]):
            values[row, n] *= _ONE / total
        log_sums[row] = top + log(np.float64(total))


def summed(located: np.ndarray, coefficients: Array) -> tuple[Array, np.ndarray]:
    """ln of the sum of weight × f over each row of nodes, and each node's share of that."""
    log_sums, shares = np.empty(len(located)), np.empty(located.shape[:2], np.float32)

    def work(k: slice) -> None:
        _share(evaluate(located[k], coefficients, shares[k]), log_sums[k])

    map_chunks(work, len(located), max(AT_A_TIME // shares.shape[1], 1))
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
        _spread(x, t, size, cells, s, corners)
        _along(size, s, corners, knots, levels)
        for n in range(size):
            s[n], s[BLOCK + n], s[2 * BLOCK + n] = _slopes(x[n], cells)
        _along(size, s, corners, knots, rises)
        for n in range(size):
            corners[n] = np.int32(_cell((x[n] - offset) / stretch, len(table) - 1)[0])
        for n in range(size):
            j = np.uint64(corners[n])
            s[n], s[BLOCK + n] = table[j, ENERGY], table[j + one, ENERGY]
            s[2 * BLOCK + n] = table[j + one, CIRCULAR] - table[j, CIRCULAR]
        for n in range(size):
            by_x = _across(rises, n, _splines(t[n], TURNS))
            by_x -= np.float32(BEND) * at_least(x[n] - np.float32(cells), _ZERO)
            by_l = _across(levels, n, _slopes(t[n], TURNS))
            by_l *= np.float32(TURNS / SPAN) if (t[n] > least) & (t[n] < most) else _ZERO
            energy[n] = (by_x * stretch - by_l * s[2 * BLOCK + n]) * _rate(s[n], s[BLOCK + n])
            momentum[n] = by_l


def differentiate(located: np.ndarray, field: Field, coefficients: Array) -> np.ndarray:
    """The slopes of the spline with E and with ln L², as two rows."""
    out = np.empty((2, *located.shape[:-1]), np.float32)
    _differentiate(*_columns(located, ALONG, ACROSS), field, coefficients, out.reshape(2, -1))
    return out


@kernel(*[SINGLES] * 4, types.int64, filled(2))
def _add_basis(
    along: Array, across: Array, spikes: Array, weights: Array, start: int, out: Array
) -> None:
    cells, count = (out.shape[1] - start - 1) // WIDTH - 2, len(weights) // len(out)
    s, turns = np.empty(3 * BLOCK, np.float32), np.empty(4 * BLOCK, np.float32)
    # Each cell has sums of its own, since stores that partly overlap would wait on each other.
    corners, sums, row = np.empty(BLOCK, np.uint32), np.zeros(12 * out.shape[1]), 0
    low, high = len(sums), 0
    for first in range(0, len(weights), BLOCK):
        size, given = min(BLOCK, len(weights) - first), weights[first:]
        t, spike = across[first:], spikes[first:]
        _spread(along[first:], t, size, cells, s, corners)
        for n in range(size):
            for k, value in enumerate((*_splines(t[n], TURNS)[1:], spike[n])):
                turns[4 * n + k] = given[n] * value
        done = 0
        while done < size:
            stop = min(size, (row + 1) * count - first)
            for n in range(np.uint64(done), np.uint64(stop)):
                corner = np.int64(corners[n])
                low, high = min(low, corner), max(high, corner)
                for a in range(3):
                    accumulate(sums, 12 * corner + 4 * a, turns, 4 * n, s[np.uint64(a * BLOCK) + n])
            if (done := stop) + first == (row + 1) * count:
                spiked = 0.0
                for corner in range(np.uint64(low), np.uint64(high + 1)):
                    for a in range(3):
                        cell = np.uint64(12 * corner + 4 * a)
                        for b in range(3):
                            column = np.uint64(start + 1 + a * WIDTH + b) + corner
                            out[row, column] += sums[cell + np.uint64(b)]
                        spiked += sums[cell + np.uint64(3)]
                        for b in range(4):
                            sums[cell + np.uint64(b)] = 0
                out[row, start], row, low, high = spiked, row + 1, len(sums), 0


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
    sums, pulls = np.zeros(4 * steps), np.empty(4 * BLOCK, np.float32)  # on the ends of each step
    cells, row, low, high = np.empty(BLOCK, np.uint32), 0, steps, 0
    for first in range(0, len(weights), BLOCK):
        size, place, given = min(BLOCK, len(weights) - first), places[first:], weights[first:]
        energy, momentum = slopes[0, first:], slopes[1, first:]
        for n in range(size):
            j, part = _cell((place[n] - offset) / stretch, steps)
            cells[n], by_e, by_l = np.int32(j), given[n] * energy[n], given[n] * momentum[n]
            for k, value in enumerate((by_e, by_l, by_e * part, by_l * part)):
                pulls[4 * n + k] = value
        done = 0
        while done < size:
            stop = min(size, (row + 1) * count - first)
            for n in range(np.uint64(done), np.uint64(stop)):
                j = np.int64(cells[n])
                low, high = min(low, j), max(high, j)
                accumulate(sums, 4 * j, pulls, 4 * n, 1.0)
            if (done := stop) + first == (row + 1) * count:
                for step in range(np.uint64(low), np.uint64(high + 1)):
                    at = np.uint64(4) * step
                    for column in range(np.uint64(2)):
                        both, upper = sums[at + column], sums[at + column + np.uint64(2)]
                        sums[at + column] = sums[at + column + np.uint64(2)] = 0
                        for k in range(changes.shape[2] if both else 0):
                            near, far = changes[step, column, k], changes[step + one, column, k]
                            out[row, k] += both * near + upper * (far - near)
                row, low, high = row + 1, steps, 0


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
    _add_basis(*_columns(located, ALONG, ACROSS, SPIKE), weights, directions, out)
    _along_changes(located, weights, field, coefficients, changes, out)
    return out


def _along_changes(
    located: np.ndarray,
    weights: Array,
    field: Field,
    coefficients: Array,
    changes: Array,
    out: Array,
) -> None:
    if changes.shape[2]:
        place, along = _columns(located, PLACE, ALONG)
        slopes = differentiate(located, field, coefficients).reshape(2, -1)
        _add_potential(place, 1, 0, slopes, weights, changes[:, :2] * [[1], [0]], out)
        _add_potential(along, field.stretch, field.offset, slopes, weights, -changes[:, 1:], out)


@kernel(*[SINGLES] * 4, given(2), filled(2))
def _add_squares(
    along: Array, across: Array, spikes: Array, weights: Array, dense: Array, out: Array
) -> None:
    start = dense.shape[1]
    cells, size = (len(out) - start - 1) // WIDTH - 2, start + 10
    sums, terms = np.zeros((cells, TURNS, size, size)), np.empty(size)
    for n in range(len(weights)):
        if weights[n] > 1e-9:
            x, t = _splines(along[n], cells), _splines(across[n], TURNS)
            for k in range(start):
                terms[k] = dense[n, k]
            terms[start], own = spikes[n], sums[int(x[0]), int(t[0])]
            for k in range(9):
                terms[start + 1 + k] = x[1 + k // 3] * t[1 + k % 3]
            for j in range(size):
                factor = weights[n] * terms[j]
                for k in range(j + 1):
                    own[j, k] += factor * terms[k]
    columns = np.arange(size)
    for cell, turn in np.ndindex(cells, TURNS):
        for k in range(9):
            columns[start + 1 + k] = start + 1 + (cell + k // 3) * WIDTH + turn + k % 3
        for j in range(size):
            for k in range(j + 1):
                out[columns[j], columns[k]] += sums[cell, turn, j, k]


def squares(
    located: np.ndarray, weights: np.ndarray, field: Field, coefficients: Array, changes: Array
) -> Array:
    """The sum over the nodes of their weight times the outer square of the gradient of ln f."""
    dense, size = np.zeros((weights.size, changes.shape[2])), changes.shape[2] + len(coefficients)
    _along_changes(located, np.ones(weights.size, np.float32), field, coefficients, changes, dense)
    out, weights = np.zeros((size, size)), weights.astype(np.float32).ravel()
    _add_squares(*_columns(located, ALONG, ACROSS, SPIKE), weights, dense, out)
    return out + np.tril(out, -1).T
