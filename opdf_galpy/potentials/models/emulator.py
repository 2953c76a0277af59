"""A quick stand-in for a slow function of parameters that gives the masses of some terms.

A parameter p that only rescales a term, as M → p^a M(r / p^b), needs no new call. In each of the
others, ln M is a Chebyshev series on cells that are filled when first visited. Wherever that cannot
be shown to be accurate the answer is None, and the caller asks the function itself.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from ...core import Array
from ..libraries.adapter import MassFunction

_STEP = 0.1
_X = np.arange(-14, 14, _STEP) + 0.0137  # ln r in kpc, at which a term is tabulated
_STENCIL = np.arange(-2, 4)
_LAGRANGE = np.linalg.inv(np.vander(_STENCIL, increasing=True))
_ORDERS = np.arange(7)
_NODES = chebyshev.chebpts2(len(_ORDERS))
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _ORDERS[-1]))
_TOLERANCE = 2e-5  # in ln M
_MOST_SERIES = 2  # parameters of one term: with more, a cell costs more calls than it saves
_STRETCHES = np.array([0, 1, 1 / 3, -1])  # the powers b that are recognised
_WIDE = 3.0  # the width of a cell along a parameter that needs no series
_CHECKED = np.geomspace(1.1e-3, 1.1e4, 22)

Cell = tuple[int, ...]


class Axis(NamedTuple):
    """A parameter: its start, a value near that, and its bounds, which may be infinite."""

    start: float
    nudged: float
    low: float
    high: float
    log: bool

    def coordinate(self, value: float) -> float:
        if not self.log:
            return (value - self.start) / (abs(self.start) or 1)
        return math.log(value / self.start) if value > 0 else -math.inf

    def value(self, x: float) -> float:
        plain = self.start * math.exp(x) if self.log else self.start + x * (abs(self.start) or 1)
        return min(max(plain, self.low), self.high)

    def ends(self, index: int, width: float) -> tuple[float, float]:
        """The coordinates at which a cell begins and ends."""
        low, high = (index - 0.5) * width, (index + 0.5) * width
        return max(low, self.coordinate(self.low)), min(high, self.coordinate(self.high))


class Emulator:
    """Emulates ``make``, which gives the terms for a list of values, as functions of r."""

    def __init__(
        self, make: Callable[[Sequence[float]], list[MassFunction]], axes: list[Axis]
    ) -> None:
        self._make, self._axes = make, axes
        self._tables: dict[tuple[int, Cell], tuple[Array, list[tuple[float, float]]]] = {}
        self._trusted: dict[Cell, bool] = {}
        self._count = len(make([axis.start for axis in axes]))
        # For each term and parameter, a and b: NaN where there is no such law.
        laws = np.stack([self._laws(k) for k in range(len(axes))], axis=1)
        self._series = [np.flatnonzero(np.isnan(own[:, 0])).tolist() for own in laws]
        self._powers = np.nan_to_num(laws)
        self._widths = np.where(np.isnan(laws).any(axis=(0, 2)), 1.0, _WIDE).tolist()

    def _log_masses(self, x: Sequence[float], r: Array, terms: Sequence[int]) -> Array:
        """ln M of some terms from the function itself, or NaN where it fails."""
        found = np.full((len(terms), len(r)), np.nan)
        with (
            np.errstate(all="ignore"),
            suppress(Exception),
        ):  # it is the user's, and may raise anything
            made = self._make([axis.value(own) for axis, own in zip(self._axes, x, strict=True)])
            if len(made) == self._count:
                found = np.log([made[t](r) for t in terms])
        return np.where(np.isfinite(found), found, np.nan)

    def _laws(self, k: int) -> Array:
        axis, x, r = self._axes[k], np.zeros(len(self._axes)), np.geomspace(0.011, 1100, 11)
        terms = range(self._count)
        before = self._log_masses(x.tolist(), r, terms)
        x[k] = step = axis.coordinate(axis.nudged)
        after = self._log_masses(x.tolist(), np.outer(np.exp(step * _STRETCHES), r).ravel(), terms)
        laws = np.full((len(terms), 2), np.nan)
        for t, gains in enumerate((after.reshape(len(terms), -1, len(r)) - before[:, None]) / step):
            even = np.flatnonzero(np.ptp(gains, axis=1) < 1e-5)
            if len(even):
                law = round(float(np.median(gains[even[0]])), 8), _STRETCHES[even[0]]
                if axis.log or not any(law):
                    laws[t] = law
        return laws

    def _table(self, t: int, cell: Cell) -> tuple[Array, list[tuple[float, float]]]:
        """A term's coefficients at each radius, and the ends of their cell."""
        series = self._series[t]
        key = t, tuple(cell[k] for k in series)
        if key not in self._tables:
            from scipy.ndimage import convolve1d

            ends = [self._axes[k].ends(cell[k], 1.0) for k in series]
            x, rows = np.zeros(len(cell)), []
            for node in product(*(low + (high - low) * (1 + _NODES) / 2 for low, high in ends)):
                x[series] = node
                rows.append(self._log_masses(x.tolist(), np.exp(_X), [t])[0])
            # The sixth difference measures the error of interpolating in radius.
            rough = convolve1d(
                np.array(rows), [1, -6, 15, -20, 15, -6, 1], mode="constant", cval=np.nan
            )
            error = np.abs(rough).max(axis=0) / 2
            table = np.reshape(rows, [*[len(_NODES)] * len(series), -1])
            for axis in range(len(series)):
                table = np.moveaxis(np.tensordot(_TO_SERIES, table, (1, axis)), 0, axis)
                last = np.abs(table.take(-1, axis)) + np.abs(table.take(-2, axis)) / 10
                error = np.maximum(error, last.reshape(-1, len(_X)).max(axis=0))
            self._tables[key] = np.where(error < _TOLERANCE, table, np.nan), ends
        return self._tables[key]

    def _mass(self, x: Sequence[float], cell: Cell, log_r: Array) -> Array:
        total = np.zeros(len(log_r))
        for t, (gain, shift) in enumerate(x @ self._powers):
            row, ends = self._table(t, cell)
            for k, (low, high) in zip(self._series[t][::-1], ends[::-1], strict=True):
                place = min(max(2 * (x[k] - low) / (high - low or 1) - 1, -1), 1)
                row = np.cos(_ORDERS * math.acos(place)) @ row
            where = (log_r - (shift + _X[0])) / _STEP
            left = np.floor(where)
            near = row.take(_STENCIL[:, None] + left.astype(int), mode="clip")
            where -= left
            value, *lower = (_LAGRANGE @ near)[::-1]
            for coefficient in lower:
                value = value * where + coefficient
            total += np.exp(value + gain)
        return total

    def _agrees(self, x: Sequence[float], cell: Cell, within: float = 5 * _TOLERANCE) -> bool:
        emulated = self._mass(x, cell, np.log(_CHECKED))
        exact = np.exp(self._log_masses(x, _CHECKED, range(self._count))).sum(axis=0)
        known = np.isfinite(emulated)
        return bool(known.any() and np.allclose(emulated[known], exact[known], within, 0))

    def _locate(self, values: Sequence[float]) -> tuple[list[float], Cell | None]:
        pairs = list(zip(self._axes, values, strict=True))
        x = [axis.coordinate(value) for axis, value in pairs]
        if not (math.isfinite(sum(x)) and all(a.low <= value <= a.high for a, value in pairs)):
            return x, None
        return x, tuple(round(own / width) for own, width in zip(x, self._widths, strict=True))

    def __call__(self, values: Sequence[float], log_r: Array) -> Array | None:
        """The total mass at some ln r, or None if only the function itself can tell."""
        x, cell = self._locate(values)
        if cell is None or max(map(len, self._series)) > _MOST_SERIES:
            return None
        if cell not in self._trusted:
            # Opposite corners lie on both sides of any threshold at which a law gives out.
            ends = map(Axis.ends, self._axes, cell, self._widths)
            self._trusted[cell] = all(self._agrees(c, cell) for c in zip(*ends, strict=True))
        if not self._trusted[cell]:
            return None
        mass = self._mass(x, cell, log_r)
        return mass if math.isfinite(mass.sum()) else None

    def misled(self, values: Sequence[float]) -> bool:
        """Whether it gave wrong answers near these values. If so, it gives none there again."""
        x, cell = self._locate(values)
        if cell is None or not self._trusted.get(cell):
            return False
        self._trusted[cell] = self._agrees(x, cell, within=1e-3)
        return not self._trusted[cell]
