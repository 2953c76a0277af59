"""Which rows of some tracers a method can use, their window, and their weights and groups."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..core import Array
from .naming import listing
from .rows import counted
from .tracers import Tracers

CENTRE = 1e-7  # a window that opens at zero starts at this fraction of the least radius
EDGE = "marks an edge of the window, as none was set"
FIELDS = ("r", "v_r", "v_t")
NOT_TRACERS = (
    "tracers must be Tracers, not {}: make them with Tracers.from_skycoord, from_cartesian, "
    "from_galpy, from_gala, from_table or read"
)


def spread_rows(size: int, count: int) -> np.ndarray:
    """Up to ``count`` of ``size`` rows, evenly spread but with no period."""
    if size <= count:
        return np.arange(size)
    rank = np.arange(count)
    edges = np.arange(count + 1) * size // count
    return edges[:-1] + (rank * (np.sqrt(5) - 1) / 2 % 1 * np.diff(edges)).astype(int)


def chunks_of(source: Any) -> Iterable[Tracers]:
    """The tracers of a source in memory or on disk, a chunk at a time."""
    if isinstance(source, Tracers):
        return [source]
    if not hasattr(source, "chunks"):
        raise TypeError(NOT_TRACERS.format(type(source).__name__))
    return source.chunks()


def _usable(chunk: Tracers, partial: bool) -> np.ndarray:
    """The rows with a radius and a full velocity or, if ``partial``, any place and velocity."""
    complete = ~(np.isnan(chunk.r.value) | np.isnan(chunk.v_r.value) | np.isnan(chunk.v_t.value))
    if not partial or complete.all():
        return complete
    lines = chunk.sightlines
    return np.isfinite(lines.impact) & np.isfinite(lines.velocity[:, [0, 2]]).any(axis=1)


def _reasons(chunk: Tracers, usable: np.ndarray, partial: bool) -> Iterable[tuple[str, str]]:
    if not partial:
        gaps = chunk.gaps(*FIELDS)
        return zip(chunk[list(gaps)].names.tolist(), gaps.values(), strict=True)
    rest = chunk[~usable]
    reasons = np.where(np.isnan(rest.sightlines.impact), "no position", "no velocity")
    return zip(rest.names.tolist(), reasons.tolist(), strict=True)


class Groups:
    """The labelled groups of some sources. A label means one group in all of them.

    Members may be as alike as copies, so together they weigh as much as one of them.
    """

    def __init__(self, sources: Iterable[Any], partial: bool = False) -> None:
        sizes: Counter[str] = Counter()
        for source in sources:
            for chunk in chunks_of(source):
                if chunk.groups is None:
                    break
                members = chunk.groups[chunk.grouped & _usable(chunk, partial and chunk is source)]
                labels, counts = np.unique(members, return_counts=True)
                sizes.update(dict(zip(map(str, labels), counts.tolist(), strict=True)))
        self._codes = {label: code for code, label in enumerate(sorted(sizes))}
        self.members = sizes.total()
        self.shares = 1 / np.array([*(sizes[label] for label in self._codes), 1])  # last: no group

    def __len__(self) -> int:
        return len(self._codes)

    def codes(self, labels: np.ndarray, grouped: np.ndarray) -> np.ndarray:
        """The code of each tracer's group, or -1."""
        present, inverse = np.unique(labels[grouped], return_inverse=True)
        codes = np.full(len(labels), -1)
        codes[grouped] = np.array([self._codes[str(label)] for label in present])[inverse]
        return codes


class Census:
    """One pass over a source, to find the rows that can be used.

    An open end of the window closes on the data. The tracer there has a phase of exactly 0 or 1,
    so it stays out unless ``edges`` is true. Rows that lack a coordinate count if ``partial``.

    Attributes
    ----------
    window : (low, high) or None
        In true radius. None for a host seen from outside, where only the sky was cut.
    size : int
    complete : int
        The number of those that have a radius and a full velocity.
    effective_size : float
        The number of rows of equal weight that would be as precise.
    left_out : tuple of (name, reason)
    outermost : float
        The greatest radius that was measured.
    """

    def __init__(self, source: Any, partial: bool = False, edges: bool = False) -> None:
        self.source, self._partial, self.size, self.complete = source, partial, 0, 0
        left_out: list[tuple[str, str]] = []
        ends: list[tuple[float, list[str]]] = [(np.inf, []), (0.0, [])]
        largest, sums = 0.0, np.zeros(2)
        for chunk in chunks_of(source):
            usable, r = _usable(chunk, partial), chunk.r.value
            self.size += int(usable.sum())
            self.complete += int((_usable(chunk, False) if partial else usable).sum())
            left_out += chunk.excluded.items()
            if not usable.all():
                left_out += _reasons(chunk, usable, partial)
            for end, extreme in enumerate([np.fmin, np.fmax]):
                radius, names = ends[end]
                new = float(extreme.reduce(r if usable.all() else r[usable], initial=radius))
                there = chunk[usable & (r == new)].names.tolist()
                ends[end] = new, there + (names if new == radius else [])
            if (weights := self._given(chunk)) is not None:
                weights = weights[usable]
                largest = largest or weights.max(initial=0)
                sums += [np.sum((weights / (largest or 1)) ** power) for power in (1, 2)]
        if not self.size:
            reasons = (
                listing(dict.fromkeys(reason for _, reason in left_out)) or "there are no rows"
            )
            raise ValueError(
                f"no tracer has both a position and a velocity ({reasons}). If the table has one, "
                'name it, as in columns={"radial_velocity": "COLUMN"}'
                if partial
                else f"no tracer has a radius and a full 3D velocity ({reasons}). The default "
                "method of fit needs neither, and nor does tracer_mass (the command 'opdf mass')"
            )
        # Σw² / Σw, in units of which the weights add up to the tracers that they are worth.
        self._unit = float(largest * sums[1] / sums[0]) if sums[0] else 1.0
        self.effective_size = float(sums[0] ** 2 / sums[1]) if sums[0] else float(self.size)
        self.outermost, outside = ends[1][0], chunk.geometry in ("host", "distant")
        marks: dict[float, list[str]] = {}
        self.window = None
        if self.complete == self.size or source.window is not None or not outside:
            self.window, marks = _closed(source.window, *ends)
        self._marks = {} if edges else marks
        marking = [(name, EDGE) for names in self._marks.values() for name in names]
        self.size, self.left_out = self.size - len(marking), (*left_out, *marking)
        self.complete = max(self.complete - len(marking), 0)

    def _given(self, chunk: Tracers) -> Array | None:
        """The weights. They hold any memberships, unless the method takes those as priors."""
        return chunk.weights if self._partial else counted(chunk.rows)

    def usable(self, chunk: Tracers) -> np.ndarray:
        """Which of a chunk's rows are in use."""
        usable = _usable(chunk, self._partial)
        for edge in self._marks:
            usable &= chunk.r.value != edge
        return usable

    def pieces(self, most: int) -> Iterator[tuple[Tracers, Any]]:
        """Each chunk with up to ``most`` of its rows in use, as a slice or as positions."""
        for chunk in chunks_of(self.source):
            usable = self.usable(chunk)
            for start in range(0, len(chunk), most):
                rows = slice(start, start + most)
                if usable[rows].any():
                    yield (
                        chunk,
                        rows if usable[rows].all() else start + np.flatnonzero(usable[rows]),
                    )

    def names(self, positions: np.ndarray) -> list[str]:
        """The names of the rows at some rising positions among those in use."""
        names: list[str] = []
        for chunk in chunks_of(self.source) if len(positions) else ():
            index = np.flatnonzero(self.usable(chunk))
            names += chunk[index[positions[positions < len(index)]]].names.tolist()
            positions = positions[positions >= len(index)] - len(index)
        return names

    def weights(
        self, chunk: Tracers, rows: Any, groups: Groups | None
    ) -> tuple[Array | float, np.ndarray | None]:
        """The rows' weights and group codes. With ``groups``, all populations share one scale."""
        unit, codes = 1.0 if groups is None else self._unit, None
        weight = 1.0 if (given := self._given(chunk)) is None else given[rows] / unit
        if groups and chunk.grouped[rows].any():
            codes = groups.codes(chunk.groups[rows], chunk.grouped[rows])
            weight = weight * groups.shares[codes]
        return weight, codes


def _closed(
    given: Any, first: tuple[float, list[str]], last: tuple[float, list[str]]
) -> tuple[tuple[float, float], dict[float, list[str]]]:
    """The window with both ends set, and the names at each radius that had to set one."""
    (least, innermost), (most, outermost) = first, last
    if least == np.inf:
        raise ValueError(
            "no tracer has a distance, which a host seen from inside needs. If they belong to "
            "another galaxy, name it with host= (--host)"
        )
    if least == 0:
        raise ValueError(
            f"{listing(innermost)} lies at the very centre and has no orbit: exclude it, or set "
            "a window with within(low, high)"
        )
    low, high = (None, np.inf) if given is None else (float(end.value) for end in given)
    marks = {least: innermost} if low is None else {}
    marks |= {most: outermost} if high == np.inf else {}
    window = (least if low is None else low or CENTRE * least), (most if high == np.inf else high)
    if window[0] == window[1]:
        raise ValueError(f"every tracer is at {least:g} kpc: set a window with within(low, high)")
    return window, marks


def refuse_too_few(samples: Sequence[Any], groups: Groups, needed: int, free: int) -> None:
    """Raise unless the ``size`` and ``effective_size`` of some populations reach ``needed``."""
    size = sum(sample.size for sample in samples)
    wanted = f"{free} free parameter{'s need' if free > 1 else ' needs'} at least {needed}"
    if size < needed or not all(sample.size for sample in samples):
        counts = " + ".join(str(sample.size) for sample in samples) or "0"
        raise ValueError(
            f"too few tracers: {counts} have a velocity and can be used, and {wanted}, with some "
            "in each population. Widen the window, or fix a parameter"
        )
    alone = max(size - groups.members, 0)
    if alone + len(groups) < needed:
        raise ValueError(
            f"too few independent tracers: {len(groups)} groups and {alone} others, and "
            f"{wanted}. If the groups' members are independent, pass clumps=False"
        )
    effective = sum(sample.effective_size for sample in samples)
    if effective < needed - 1e-6 or not all(sample.effective_size for sample in samples):
        raise ValueError(
            f"too few tracers: weights and memberships leave {effective:.1f}, and {wanted}"
        )
