"""The ways to take some of a sample."""

from dataclasses import replace
from typing import Any, Self

import astropy.units as u
import numpy as np

from .arguments import sized
from .held import Held
from .naming import by_name, find, plain_names
from .record import projected_length
from .rows import taken
from .window import window_of

UNBOUND = 2**30  # EAGLE's label for a particle in no subhalo


class Selecting(Held):
    """The methods of `Tracers` that choose rows."""

    def __getitem__(self, index: Any) -> Self:
        """Select by mask, index, slice or name. The window stays as it is."""
        index = self._positions(index)
        rows = taken(self.rows, index)
        if "row" not in rows:
            rows["row"] = index.astype(np.int64) % max(len(self), 1)
        return replace(self, rows=rows)

    def within(self, low: u.Quantity, high: u.Quantity, *, projected: bool = False) -> Self:
        """Select a range of radius, and make it the window.

        Rows with no radius are listed in `excluded`. A second cut can only narrow the window.

        Parameters
        ----------
        low, high : Quantity
            Lengths, which may be 0 and infinity; or angles, for a projected cut about a host.
        projected : bool, optional
            Cut in projected radius, and set `projected_window`.

        Returns
        -------
        Tracers
            Those in the range, ends included.

        Examples
        --------
        >>> import astropy.units as u
        >>> from opdf_galpy import Tracers
        >>> x, v = [[3, 4, 0], [0, 0, 20]] * u.kpc, [[0, 0, 90], [0, 60, 80]] * u.km / u.s
        >>> stars = Tracers.from_cartesian(x, v)
        >>> stars.within(10 * u.kpc, 50 * u.kpc)
        <Tracers: 1 rows; 1 with r, v_r and v_t; r in 10-50 kpc>
        """
        key, slot = ("projected_r", "projected_span") if projected else ("r", "span")
        if projected:
            low, high = (projected_length(edge, self.record, "the window") for edge in (low, high))
        window = window_of(low, high, getattr(self, slot))
        radius = getattr(self, key).value
        inside = (radius >= window[0]) & (radius <= window[1])
        if np.isnan(radius).all():
            other = "r" if projected else "projected_r"
            hint = f": use projected={not projected}" if other in self.rows else ""
            raise ValueError(f"the window is empty, as no tracer has {key}{hint}")
        if not inside.any():
            raise ValueError(
                f"the window {window[0]:g}-{window[1]:g} kpc is empty: {key} runs from "
                f"{np.nanmin(radius):.4g} to {np.nanmax(radius):.4g} kpc"
            )
        kept = self if inside.all() else self[inside]
        removed = self.removed | by_name(self.rows, self.gaps(key))
        changes: dict[str, Any] = {slot: window, "removed": removed}
        return replace(kept, **changes)

    def exclude(self, names: Any) -> Self:
        """Leave out some tracers by name, and list them in `excluded`.

        Parameters
        ----------
        names : str or list of str
            Letter case, spaces and underscores do not matter. An unknown name is an error.

        Returns
        -------
        Tracers
            The rest.

        Examples
        --------
        >>> from opdf_galpy import Tracers
        >>> clusters = Tracers.read("mw-globulars")
        >>> clusters.exclude("pal 5").excluded
        {'Pal5': 'excluded by name'}
        """
        gone = plain_names(np.array(list(self.removed), str))
        wanted = np.atleast_1d(np.array(list(names) if isinstance(names, set) else names, str))
        index = find(self.rows, self.names, wanted[~np.isin(plain_names(wanted), gone)])
        reasons = dict.fromkeys(index.tolist(), "excluded by name")
        kept = self[np.delete(np.arange(len(self)), index)]
        return replace(kept, removed=self.removed | by_name(self.rows, reasons))

    def subsample(self, size: int, rng: Any = None) -> Self:
        """Draw tracers at random, without repeats.

        Parameters
        ----------
        size : int
            How many.
        rng : int or numpy.random.Generator, optional
            The source of chance.

        Returns
        -------
        Tracers
            In their present order.

        Examples
        --------
        >>> from opdf_galpy import Tracers
        >>> clusters = Tracers.read("mw-globulars")
        >>> len(clusters.subsample(10, rng=1))
        10
        """
        if not 0 < size <= len(self):
            raise ValueError(f"cannot draw a subsample of {size} from {len(self)} tracers")
        return self[np.sort(np.random.default_rng(rng).choice(len(self), size, replace=False))]

    def with_subhaloes(self, labels: Any) -> Self:
        """Say which subhalo each particle is bound to.

        Parameters
        ----------
        labels : array of int
            One for each particle, negative for none.

        Returns
        -------
        Tracers
            With these labels as `subhalo`.

        Examples
        --------
        >>> import astropy.units as u
        >>> from opdf_galpy import Tracers
        >>> x, v = [[3, 4, 0], [0, 0, 20]] * u.kpc, [[0, 0, 90], [0, 60, 80]] * u.km / u.s
        >>> stars = Tracers.from_cartesian(x, v)
        >>> stars.with_subhaloes([-1, 7]).subhalo
        array([-1,  7])
        """
        labels = sized(np.array(labels), "labels", len(self))
        if labels.dtype.kind not in "iu":
            raise TypeError(f"subhalo labels must be whole numbers, not {labels.dtype}")
        return replace(self, rows=self.rows | {"subhalo": labels})

    def split_subhaloes(self, main: int | None = None) -> dict[str, Self]:
        """Part the smooth halo from its subhaloes.

        Parameters
        ----------
        main : int, optional
            The label of the host itself, which is smooth as negative labels are. By default it
            is the commonest among the innermost tenth of the particles.

        Returns
        -------
        dict of Tracers
            The "full" sample, the "smooth" halo, and the particles in a "subhalo".

        Examples
        --------
        >>> import astropy.units as u
        >>> from opdf_galpy import Tracers
        >>> x, v = [[3, 4, 0], [0, 0, 20]] * u.kpc, [[0, 0, 90], [0, 60, 80]] * u.km / u.s
        >>> stars = Tracers.from_cartesian(x, v)
        >>> len(stars.with_subhaloes([-1, 7]).split_subhaloes()["smooth"])
        1
        """
        if (labels := self.subhalo) is None:
            raise ValueError(
                "these tracers have no subhalo labels: add them with with_subhaloes, or name their "
                'dataset with columns={"subhalo": "DATASET"} (--column subhalo=DATASET)'
            )
        if main is None:
            r = self.r.value
            inner, counts = np.unique(labels[r <= np.quantile(r, 0.1)], return_counts=True)
            main = inner[np.argmax(counts)].item()
        smooth = (labels < 0) | (labels == main) | (labels == UNBOUND)
        parts = {"full": self, "smooth": self[smooth], "subhalo": self[~smooth]}
        return {
            name: replace(part, record=self.record | {"sample": name, "main_subhalo": int(main)})
            for name, part in parts.items()
        }

    def unique(self, ids: Any = None) -> Self:
        """Keep the first row of each particle.

        Parameters
        ----------
        ids : array, optional
            Rows that share one are one particle. The default is the snapshot's; with none of
            those, rows are one if they have the very same position and velocity.

        Returns
        -------
        Tracers
            With the weights and masses of each particle's rows summed.

        Examples
        --------
        >>> import astropy.units as u
        >>> from opdf_galpy import Tracers
        >>> x, v = [[3, 4, 0], [0, 0, 20]] * u.kpc, [[0, 0, 90], [0, 60, 80]] * u.km / u.s
        >>> stars = Tracers.from_cartesian(x, v)
        >>> len(stars[[0, 1, 0]].unique())
        2
        """
        ids = self.ids if ids is None else sized(np.asarray(ids), "ids", len(self))
        if ids is None:
            keys = ("position", "velocity") if "position" in self.rows else ("r", "v_r", "v_t")
            state = np.column_stack([np.asarray(getattr(self, key)) for key in keys])
            if np.isnan(state).any():
                raise ValueError("rows with gaps cannot be compared: give unique their ids")
            ids = np.ascontiguousarray(state).view(f"V{state[0].nbytes}").ravel()
        _, first, particle = np.unique(ids, return_index=True, return_inverse=True)
        order = np.argsort(first)
        kept = self[first[order]]
        sums = {
            key: np.bincount(particle, self.rows[key])[order]
            for key in ("weight", "mass")
            if key in self.rows
        }
        return replace(kept, rows=kept.rows | sums)

    def _positions(self, index: Any) -> np.ndarray:
        """Return the positions that a mask, a slice, or some indices or names select."""
        if isinstance(index, slice):
            return np.arange(*index.indices(len(self)))
        if isinstance(index, np.ma.MaskedArray) and index.dtype.kind == "b":
            index = index.filled(False)
        index = np.atleast_1d(index)
        if index.dtype.kind == "b":
            if index.shape != (len(self),):
                raise ValueError(f"the mask has shape {index.shape}, for {len(self)} tracers")
            return np.flatnonzero(index)
        if index.dtype.kind in "US":
            return find(self.rows, self.names, index)
        if index.size == 0:
            index = index.astype(int)
        if index.dtype.kind not in "iu" or index.ndim != 1:
            raise TypeError("select tracers with a mask, a slice, or a list of indices or names")
        return index
