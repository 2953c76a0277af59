"""Tracers too many for memory, read a chunk at a time."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import astropy.units as u
import numpy as np

from ...progress import progress
from ...tracers.arguments import checked_weights, label_rows
from ...tracers.completeness import Completeness
from ...tracers.rows import Rows, stacked, taken
from ...tracers.tracers import Tracers
from ...tracers.vectors import cartesian_rows
from ...tracers.window import in_kpc, window_of
from .arrays import ArrayPart
from .opening import open_snapshot
from .snapshot import BLOCK, Snapshot, lowest

MAX_LOADED = 200_000_000  # particles held in memory at once, at about 100 bytes each
MAX_CHUNK = 20_000_000


@dataclass(frozen=True, eq=False)
class ChunkedTracers:
    """Tracers that stay on disk, or in a Dask graph, and are streamed for each sum over them.

    Make them with `from_snapshot` or `from_arrays`, and give them to `fit` in place of `Tracers`.
    Memory then does not grow with their number.

    Parameters
    ----------
    snapshot : object
        Where a reader found the particles.
    chunk_size : int, optional
        The most tracers in one chunk.
    completeness : callable, optional
        From `with_completeness`: the chance of observing a tracer at a radius in kpc.
    span : pair of float, optional
        From `within`: the window in kpc.
    filters : tuple of callable, optional
        From `select`.

    Examples
    --------
    >>> x, v = np.random.default_rng(1).normal(size=(2, 1000, 3))
    >>> many = ChunkedTracers.from_arrays(x * u.kpc, v * u.km / u.s, chunk_size=400)
    >>> [len(chunk) for chunk in many.chunks()]
    [400, 400, 200]
    """

    snapshot: Snapshot
    chunk_size: int = BLOCK
    completeness: Any = None
    span: tuple[float, float] | None = None
    filters: tuple[Callable[[Tracers], Any], ...] = ()

    def __post_init__(self) -> None:
        if (
            not isinstance(self.chunk_size, int | np.integer)
            or not 0 < self.chunk_size <= MAX_CHUNK
        ):
            raise ValueError(f"chunk_size must be a whole number from 1 to {MAX_CHUNK:,}")

    @classmethod
    def from_snapshot(
        cls, source: Any, particles: Any = None, *, chunk_size: int = BLOCK, **options: Any
    ) -> Self:
        """Stream a snapshot's files.

        Parameters
        ----------
        source : path or list of paths
            Any one file of a snapshot stands for all.
        particles : str, int or list, optional
            "dark", "stars", "gas", a type's number or "all"; in a plain file, a group or dataset.
        chunk_size : int, optional
            The most tracers in one chunk.
        **options
            The units and the frame, as for `Tracers.from_snapshot`.

        Returns
        -------
        ChunkedTracers
            About the halo's centre, in physical units.

        Examples
        --------
        >>> many = ChunkedTracers.from_snapshot("snap_099.0.hdf5", "dark")  # doctest: +SKIP
        """
        return cls(open_snapshot(source, particles, **options), chunk_size)

    @classmethod
    def from_arrays(
        cls,
        position: Any,
        velocity: Any,
        *,
        units: dict[str, Any] | None = None,
        weights: Any = None,
        groups: Any = None,
        centre: Any = None,
        bulk_velocity: Any = None,
        chunk_size: int = BLOCK,
    ) -> Self:
        """Stream Dask arrays, HDF5 datasets or memory maps.

        Parameters
        ----------
        position, velocity : array, shape (N, 3)
            About the host and in its rest frame, unless ``centre`` is given. One chunk of a Dask
            array must fit in memory.
        units : dict, optional
            The units of "position" and "velocity", unless they are Quantities.
        weights, groups : array, shape (N,), optional
            Statistical weights, and labels of tracers that are not independent.
        centre, bulk_velocity : Quantity or "find", optional
            The host's position and velocity, to subtract.
        chunk_size : int, optional
            The most tracers in one chunk.

        Returns
        -------
        ChunkedTracers
            Which only ever slice the arrays.

        Examples
        --------
        >>> x, units = np.ones((1000, 3)), {"position": "pc", "velocity": "km/s"}
        >>> ChunkedTracers.from_arrays(x, x, units=units).total
        1000
        """
        arrays = {"position": position, "velocity": velocity, "weight": weights, "group": groups}
        snapshot = Snapshot((ArrayPart.of(arrays, units or {}),), {"frame": "host-centred"})
        return cls(snapshot.centred(centre, bulk_velocity), chunk_size)

    @property
    def total(self) -> int:
        """The number of particles that a pass reads, before any cut."""
        return self.snapshot.count

    @property
    def window(self) -> tuple[u.Quantity, u.Quantity] | None:
        """The radial range that `within` selected, or None."""
        return in_kpc(self.span)

    @property
    def meta(self) -> dict[str, Any]:
        """The source, centre and bulk velocity, as plain values."""
        return deepcopy(self.snapshot.meta)

    def within(self, low: u.Quantity, high: u.Quantity) -> Self:
        """Keep the tracers in a range of radius, and make that range the window.

        Parameters
        ----------
        low, high : Quantity
            The inner and the outer radius, as lengths.

        Returns
        -------
        ChunkedTracers
            Cut as they are read.

        Examples
        --------
        >>> x = np.random.default_rng(1).normal(size=(1000, 3))
        >>> many = ChunkedTracers.from_arrays(x * u.kpc, x[::-1] * u.km / u.s, chunk_size=400)
        >>> many.within(1 * u.kpc, 2 * u.kpc)
        <ChunkedTracers: 1000 particles, 400 at a time; r in 1-2 kpc>
        """
        return replace(self, span=window_of(low, high, self.span))

    def select(self, mask_of: Callable[[Tracers], Any]) -> Self:
        """Keep the tracers that pass a test.

        Parameters
        ----------
        mask_of : callable
            Given a chunk as `Tracers`, it returns true for each one to keep.

        Returns
        -------
        ChunkedTracers
            Cut as they are read.

        Examples
        --------
        >>> x = np.random.default_rng(1).normal(size=(1000, 3))
        >>> many = ChunkedTracers.from_arrays(x * u.kpc, x[::-1] * u.km / u.s, chunk_size=400)
        >>> len(many.select(lambda chunk: chunk.position[:, 2] > 0).load()) < 1000
        True
        """
        return replace(self, filters=(*self.filters, mask_of))

    def with_completeness(self, completeness: Any) -> Self:
        """Set the chance of observing a tracer at each radius.

        Parameters
        ----------
        completeness : callable, pair of arrays or None
            As for `Tracers.with_completeness`.

        Returns
        -------
        ChunkedTracers
            Whose every chunk has that completeness.

        Examples
        --------
        >>> x = np.random.default_rng(1).normal(size=(1000, 3))
        >>> many = ChunkedTracers.from_arrays(x * u.kpc, x[::-1] * u.km / u.s, chunk_size=400)
        >>> faint = many.with_completeness(lambda r: 1 / (1 + r / u.kpc))
        """
        known = None if completeness is None else Completeness.of(completeness)
        return replace(self, completeness=known)

    def chunks(self) -> Iterator[Tracers]:
        """Make one pass over the tracers.

        Masses, IDs and subhalo labels are read only if `select` may need them.

        Returns
        -------
        iterator of Tracers
            No chunk is empty, and each has the window and the completeness.

        Examples
        --------
        >>> x = np.random.default_rng(1).normal(size=(1000, 3))
        >>> many = ChunkedTracers.from_arrays(x * u.kpc, x[::-1] * u.km / u.s, chunk_size=400)
        >>> sum(len(chunk) for chunk in many.chunks())
        1000
        """
        return map(self._tracers, self._rows(labelled=bool(self.filters)))

    def load(self) -> Tracers:
        """Read all the selected tracers into memory.

        Returns
        -------
        Tracers
            At about 100 bytes each.

        Examples
        --------
        >>> x = np.random.default_rng(1).normal(size=(1000, 3))
        >>> many = ChunkedTracers.from_arrays(x * u.kpc, x[::-1] * u.km / u.s, chunk_size=400)
        >>> len(many.load())
        1000
        """
        if not (self.span or self.filters):
            self._require_room(self.total)
        blocks, held = [], 0
        for rows in self._rows(labelled=True):
            blocks.append(rows)
            self._require_room(held := held + len(rows["r"]))
        return self._tracers(stacked(blocks))

    def subsample(self, size: int, rng: Any = None) -> Tracers:
        """Draw tracers at random, in one pass.

        Parameters
        ----------
        size : int
            How many. If there are no more than that, all are taken.
        rng : int or numpy.random.Generator, optional
            For the draw.

        Returns
        -------
        Tracers
            In memory, and in their stored order.

        Examples
        --------
        >>> x = np.random.default_rng(1).normal(size=(1000, 3))
        >>> many = ChunkedTracers.from_arrays(x * u.kpc, x[::-1] * u.km / u.s, chunk_size=400)
        >>> len(many.subsample(50, rng=1))
        50
        """
        if size < 1:
            raise ValueError(f"cannot draw a subsample of {size}")
        self._require_room(size := min(int(size), self.total))
        draw = np.random.default_rng(rng).random
        ranked = (rows | {"rank": draw(len(rows["r"]))} for rows in self._rows(labelled=True))
        return self._tracers(lowest(ranked, size))

    @staticmethod
    def _require_room(count: int) -> None:
        if count > MAX_LOADED:
            raise ValueError(
                f"{count:,} particles are over the limit of {MAX_LOADED:,} in memory: give window= "
                "or subsample=, or stream them with ChunkedTracers"
            )

    def _tracers(self, rows: Rows) -> Tracers:
        return Tracers(rows, self.meta, completeness=self.completeness, span=self.span)

    def _rows(self, labelled: bool) -> Iterator[Rows]:
        snapshot, empty = self.snapshot, True
        names = snapshot.held("weight", "group", *(("mass", "id", "subhalo") if labelled else ()))
        if not all("mass" in part.scales for part in snapshot.parts):
            names.discard("mass")
        with progress(None, "reading particles", self.total) as bar:
            for rows in snapshot.blocks(names, self.chunk_size):
                bar.update(len(rows["row"]))
                if len((rows := self._selected(rows))["r"]):
                    empty = False
                    yield rows
        if empty:
            window = "" if self.span is None else " the window {:g}-{:g} kpc".format(*self.span)
            raise ValueError(f"no particle is left:{window or ' the selection'} is empty")

    def _selected(self, rows: Rows) -> Rows:
        rows |= cartesian_rows(rows["position"], rows["velocity"])
        if self.span is not None:
            inside = (rows["r"] >= self.span[0]) & (rows["r"] <= self.span[1])
            rows = rows if inside.all() else taken(rows, inside)
        if "weight" in rows:  # a whole chunk may have weights of zero, which a sample may not
            rows["weight"] = checked_weights(rows.pop("weight"), rows, len(rows["r"]))
        rows = label_rows(len(rows["r"]), groups=rows.get("group"), rows=rows)
        for mask_of in self.filters:
            chunk = self._tracers(rows)
            rows = chunk[mask_of(chunk)].rows if len(chunk) else rows
        return rows

    def __repr__(self) -> str:
        window = "" if self.span is None else "; r in {:g}-{:g} kpc".format(*self.span)
        return f"<ChunkedTracers: {self.total} particles, {self.chunk_size} at a time{window}>"
