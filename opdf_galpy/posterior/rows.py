"""What all kinds of row share: the part of each line of sight that is in view."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..core import Array
from .in_view import completeness, geometry_of
from .sample import Sample
from .state import TINY, State


def along_sight(values: Array) -> Array:
    """Vectors with only these components along the line of sight."""
    vectors = np.zeros((len(values), 3))
    vectors[:, 2] = values
    return vectors


class Members(NamedTuple):
    """Some rows as members."""

    log_density: Array  # of what was measured, along each row's line of sight
    totals: Array  # the members in view along each line
    kept: Any  # for the gradient


class Slopes(NamedTuple):
    """Some measurements as members of one component."""

    log_density: Array
    scores: Array | None  # the gradient of that, as in `State`, unless it is left out
    by_shift: Array | float  # its slope with the members' mean velocity
    by_total: Array | None  # the gradient of ln of the members in view, likewise


class Cases(NamedTuple):
    """Measurements, real or imagined, whose squared scores add up to an information matrix."""

    rows: np.ndarray  # whose line of sight, errors and labels each one has
    velocity: Array | None  # None for the rows' own
    slopes: list[Slopes]  # for each component
    # What each counts for: outright, and for each unit of its chance, before its velocity is known,
    # of being in each component and then in each part of the foreground.
    weights: Array | float
    shares: Array | float = 0.0


Maker = Callable[[], Cases]  # so that only a few are held at a time


class Part(NamedTuple):
    """Rows of one kind in one component of the members: a population, with one kind of error."""

    rows: Any
    state: State
    members: Members


class Rows:
    """Rows of one kind, at the positions ``index`` in a sample.

    Attributes
    ----------
    at : ndarray or slice
        The same positions, as the quicker slice if they are all.
    log_place : ndarray
        ln of the density of an interloper's measured distance, which is as likely at any ln r.
    """

    together = 2**14  # how many rows' `slopes` are best worked out at a time

    def __init__(self, sample: Sample, index: np.ndarray, volumes: Array) -> None:
        """``volumes`` are the rows' counts if r³ν is 1."""
        self.index, self.lines, self.weight = index, sample.lines.take(index), sample.weight[index]
        self.at = slice(None) if np.array_equal(index, np.arange(len(sample.weight))) else index
        b, closest, _, unit = geometry_of(sample, self.lines).T
        r, distance = np.hypot(b, self.lines.depth), closest + self.lines.depth
        seen = completeness(sample, np.nan_to_num(r, nan=sample.span[1]))
        even = seen * np.maximum(r, sample.reach[0]) ** -3 * distance * (distance / unit) ** 2
        self.log_place = np.nan_to_num(np.log(even + TINY) - np.log(volumes + TINY))

    def members(self, laid: Any, state: State, shift: Array | None) -> Members:
        """The rows as members, if their mean velocities are ``shift``."""
        raise NotImplementedError

    def gradient(
        self, state: State, members: Members, weight: Array, on_totals: Array
    ) -> tuple[Array | float, Array, Array | None]:
        """The gradient of Σ weight × log_density + on_totals × ln(totals).

        It comes in three parts: one as in `State`, weights on the f of the shells' nodes, and each
        row's slope with its shift.
        """
        raise NotImplementedError

    def by_total(self, state: State, rows: np.ndarray) -> Array:
        """The gradient of ln of some rows' totals."""
        raise NotImplementedError

    def slopes(self, state: State, members: Members, rows: np.ndarray) -> Slopes:
        """Those of some rows' own measurements."""
        raise NotImplementedError

    def actual(self, parts: list[Part], rows: np.ndarray, weights: Array) -> Cases:
        """Some of the rows themselves, in rising order."""
        slopes = [part.rows.slopes(part.state, part.members, rows) for part in parts]
        return Cases(rows, None, slopes, weights)
