"""Tracers made ready for the kernels: the usable rows, each with its window, in parts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..core import Array
from ..core.block import Orbits
from ..tracers.census import FIELDS, Census, Groups, spread_rows
from ..tracers.radial_density import RadialDensity
from ..tracers.tracers import Tracers

PART = 2**19  # rows handled at a time, which bounds every temporary array
PILOT = 2**15  # rows that stand for a larger sample in rough estimates


class Part(NamedTuple):
    """Some of a population's tracers."""

    orbits: Orbits  # `copies` versions of each tracer, one whole set after another
    copies: int = 1
    group: np.ndarray | None = None  # a code for each tracer, or -1
    vectors: tuple[Array, Array] | None = None  # positions and velocities

    @property
    def first(self) -> Orbits:
        """One version of each tracer."""
        return self.orbits.take(slice(self.orbits.size // self.copies))


def median_radius(r: Array, weights: Array | None) -> float:
    """The radius that holds half of the weight."""
    return float(np.quantile(r, 0.5, weights=weights, method="inverted_cdf"))


def thinned(orbits: Orbits, count: int) -> Orbits:
    """At most ``count`` of the orbits, the same ones every time."""
    return orbits if orbits.size <= count else orbits.take(spread_rows(orbits.size, count))


def joined(pieces: Iterable[Orbits]) -> Orbits:
    """Several sets of orbits as one."""
    first, *rest = pieces
    return Orbits(*map(np.concatenate, zip(first, *rest, strict=True))) if rest else first


@dataclass(frozen=True, eq=False)
class Population:
    """Tracers that share a window and a selection."""

    parts: Iterable[Part]  # may be run through many times
    window: tuple[float, float]
    size: int
    source: Any = None  # the Tracers or ChunkedTracers that it was made from
    census: Any = None
    completeness: Any = None
    left_out: tuple[tuple[str, str], ...] = ()
    outermost: float = np.nan  # the greatest radius of a tracer
    copies: int = 1

    @cached_property
    def pilot(self) -> Orbits:
        """All the orbits, or an even share of a large sample."""
        wanted, start, pieces = spread_rows(self.size * self.copies, PILOT), 0, []
        for part in self.parts:
            low, high = np.searchsorted(wanted, [start, start + part.orbits.size])
            pieces.append(part.orbits.take(wanted[low:high] - start))
            start += part.orbits.size
        return joined(pieces)

    @cached_property
    def effective_size(self) -> float:
        """The number of tracers of equal weight that would be as precise."""
        weights = (part.first.weight for part in self.parts)
        total, squares = np.sum([(w.sum(), np.square(w).sum()) for w in weights], axis=0)
        return float(total**2 / squares) if total > 0 else 0.0

    @property
    def used(self) -> np.ndarray:
        """Which rows of a source in memory are in use."""
        return self.census.usable(self.source)

    @property
    def in_memory(self) -> bool:
        """Whether the parts are held, and not read afresh each time."""
        return isinstance(self.parts, list)

    def require_memory(self, purpose: str) -> None:
        """Refuse a population that is read in chunks."""
        if not self.in_memory:
            raise ValueError(f"{purpose} needs all the tracers in memory: use a subsample")

    def whole(self, purpose: str) -> Orbits:
        """All the orbits at once, each tracer's weight shared among its copies."""
        self.require_memory(purpose)
        orbits = joined(part.orbits for part in self.parts)
        return orbits._replace(weight=orbits.weight / self.copies) if self.copies > 1 else orbits

    def stand_in(self, orbits: Orbits) -> "Population":
        """Other orbits, independent and free of errors, under this window and selection."""
        return Population([Part(orbits)], self.window, orbits.size, completeness=self.completeness)


@dataclass(frozen=True, eq=False)
class _Reader:
    """Turns a source into parts, one chunk at a time."""

    census: Census
    window: tuple[float, float]
    groups: Groups | None

    def __iter__(self) -> Iterator[Part]:
        for chunk, rows in self.census.pieces(PART):
            (low, high), limits, vectors = self.window, chunk.limits, None
            if limits is not None:
                low, high = (
                    np.fmax(limits[0].value[rows], low),
                    np.fmin(limits[1].value[rows], high),
                )
            r, v_r, v_t = (getattr(chunk, name).value[rows] for name in FIELDS)
            if chunk.position is not None:
                vectors = chunk.position.value[rows], chunk.velocity.value[rows]
            weight, group = self.census.weights(chunk, rows, self.groups)
            yield Part(Orbits.of(r, v_r, v_t, low, high, weight), 1, group, vectors)


def prepare(source: Any, groups: Groups | None = None, edges: bool = False) -> Population:
    """Make a population of the rows that have a radius and a full velocity, as `Census` finds them.

    A fit passes ``groups``, if only empty ones. ``source`` may be a census that is already taken.
    """
    census = source if isinstance(source, Census) else Census(source, edges=edges)
    source, held = census.source, isinstance(census.source, Tracers)
    if held and isinstance(source.density, RadialDensity):
        raise ValueError(
            "orbital phases need a fair sample in radius, and these tracers have a density from "
            "elsewhere: only the default method of fit can use that"
        )
    assert census.window is not None
    reader = _Reader(census, census.window, groups)
    return Population(
        parts=list(reader) if held else reader,
        window=census.window,
        size=census.size,
        source=source,
        census=census,
        completeness=source.completeness,
        left_out=census.left_out,
        outermost=census.outermost,
    )
