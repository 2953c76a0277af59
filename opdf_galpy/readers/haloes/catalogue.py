"""`HaloCatalogue`: the hosts of a simulation, and the satellites of each."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from astropy.table import QTable
from scipy.spatial import KDTree

from ...core import Array
from ...files import PathLike
from ...tracers.centring import wrapped
from ...tracers.naming import listing
from ...tracers.rows import taken
from ...tracers.tracers import Tracers
from ...tracers.vectors import cartesian_rows, norm
from ...tracers.window import pair_of, window_of
from ...units import KMS, KPC, MSUN
from ..snapshot.opening import first_file, hubble_of
from .box_table import read_box_table
from .contents import Contents
from .kinds import read_contents

WINDOW = (0.1, 1.0)  # in virial radii
MIN_SATELLITES = 20
_SELECTING = ("window", "min_satellites", "hubble_flow")


@dataclass(frozen=True, eq=False, repr=False)
class HaloCatalogue:
    """The haloes of a simulation. Pick a host with `satellites`, or give all to `fit_batch`.

    Make one with `read` or `from_table`. A host's satellites are all the other haloes in its
    window, whichever group they are listed under, so that the sample is complete in radius.

    Parameters
    ----------
    contents : object
        What a reader found.
    window : pair of float or of Quantity, optional
        The range of radius: in virial radii, or physical if it has a unit. By default 0.1 to 1.
        The virial radius is the first that the catalogue has of 200c, vir, 200m and 500c.
    min_satellites : int, optional
        The fewest satellites in the window with which a host is listed in `hosts`.
    hubble_flow : bool or Quantity, optional
        Add H(z) r to the peculiar velocities, or give the H to use. It is off by default.
    chosen : array of int, optional
        The hosts that `select` kept.

    Examples
    --------
    >>> import astropy.units as u
    >>> x, v = np.random.default_rng(0).normal(size=(2, 300, 3))
    >>> table = {"id": range(300), "pos": (5 + 0.1 * x) * u.Mpc, "vel": 100 * v * u.km / u.s}
    >>> table["m200c"] = np.r_[2e12, np.full(299, 1e8)] * u.Msun
    >>> haloes = HaloCatalogue.from_table(table, box=20 * u.Mpc)
    >>> haloes
    <HaloCatalogue: 300 haloes; 1 host with 20 or more satellites in 0.1-1 R200c>
    >>> len(haloes.satellites(0)) == haloes.hosts["satellites"].item(0)
    True
    """

    contents: Contents
    window: Any = None
    min_satellites: int = MIN_SATELLITES
    hubble_flow: Any = False
    chosen: Any = None

    def __post_init__(self) -> None:
        hubble_of(self.hubble_flow, self.contents.meta)
        if self.window is not None:
            self._ranges(np.arange(0), self.window)

    @classmethod
    def read(cls, path: PathLike, **options: Any) -> Self:
        """Read a table, or the files of Subfind, Rockstar, AHF, VELOCIraptor, HBT or SOAP.

        Parameters
        ----------
        path : path
            Any one chunk stands for all, as does its folder. An HDF5 file may also
            hold two arrays of records: "hosts", and one of their satellites.
        **options
            ``window``, ``min_satellites`` and ``hubble_flow``, as for the class. A table takes
            the keywords of `from_table`, and a finder's files those that they leave unsaid.

        Returns
        -------
        HaloCatalogue
            In physical units, with the file's own box, redshift and cosmology.

        Examples
        --------
        >>> haloes = HaloCatalogue.read("groups_099", min_satellites=150)  # doctest: +SKIP
        """
        own = {key: options.pop(key) for key in _SELECTING if key in options}
        return cls(read_contents(first_file(path), options), **own)

    @classmethod
    def from_table(cls, table: Any, hosts: Any = None, **options: Any) -> Self:
        """Make a catalogue from a table with a row for each halo.

        Parameters
        ----------
        table : Table, DataFrame, dict or structured array
            With positions and peculiar velocities. It may have an ``id``, a ``host`` that is -1
            for a host itself, and masses and radii such as ``m200c`` and ``rvir``.
        hosts : Table, DataFrame, dict or structured array, optional
            The hosts, if they are listed apart. If they have no positions, the haloes of
            ``table`` are taken to be about the host that their column ``host`` names.
        **options
            ``columns``: the column of "id", "host", "x", "v_x", "mass_200c", "radius_vir" and
            their like, or None for none. ``units``: that of "position", "velocity", "mass" or
            "radius", such as "cMpc/h". ``box``: the side of a periodic box, as a physical
            Quantity or a number in the positions' unit. ``cosmology`` and ``redshift``: as for
            `NFW`; they give h and the scale factor, and become those of a fit. Also ``where``
            and ``missing``, as for `Tracers.from_table`, and the keywords of the class.

        Returns
        -------
        HaloCatalogue
            In physical units.

        Examples
        --------
        >>> table = {"id": ["A", "b"], "pos": [[0, 5, 5], [9.9, 5, 5]], "vel": np.zeros((2, 3))}
        >>> units = {"position": "Mpc/h", "velocity": "km/s"}
        >>> haloes = HaloCatalogue.from_table(table, units=units, box=10, cosmology="WMAP9")
        >>> print(haloes.satellites("A", [10, 300] * KPC).r.round())
        [144.] kpc
        """
        own = {key: options.pop(key) for key in _SELECTING if key in options}
        return cls(read_box_table(table, hosts, **options), **own)

    @property
    def meta(self) -> dict[str, Any]:
        """The source, scale factor and cosmology, as plain values."""
        return dict(self.contents.meta)

    @property
    def hosts(self) -> QTable:
        """A row for each host: its name, count of satellites, true masses and radii, and place."""
        rows, counts = self._listed
        hosts = taken(self.contents.hosts, rows)
        table = QTable({"name": hosts.pop("id").astype(str), "satellites": counts})
        for name in sorted(hosts.keys() - {"is_host"}):
            unit = MSUN if name.startswith("mass") else KMS if name == "velocity" else KPC
            table[name] = hosts[name] * unit
        return table

    def select(self, hosts: Any) -> Self:
        """Keep some of the hosts.

        Parameters
        ----------
        hosts : array
            Their names, or a mask over the rows of `hosts`.

        Returns
        -------
        HaloCatalogue
            With those hosts alone, however few satellites they have.

        Examples
        --------
        >>> groups = haloes.select(haloes.hosts["mass_200c"] > 1e13 * u.Msun)  # doctest: +SKIP
        """
        given = np.atleast_1d(hosts)
        if given.dtype != bool:
            return replace(self, chosen=np.array([self._row_of(name) for name in given], int))
        if len(given) != len(listed := self._listed[0]):
            raise ValueError(f"the mask has {len(given)} rows, and there are {len(listed)} hosts")
        return replace(self, chosen=listed[given])

    def satellites(self, host: Any, window: Any = None) -> Tracers:
        """Return the haloes about one host: centred, wrapped, and in its rest frame.

        Parameters
        ----------
        host : int or str
            Its id or, in a Subfind catalogue, its group's number.
        window : pair of float or of Quantity, optional
            In place of the catalogue's: in virial radii, or physical if it has a unit.

        Returns
        -------
        Tracers
            Named by their ids. ``meta["true"]`` holds the host's masses in Msun and radii in kpc.

        Examples
        --------
        >>> result = opdf.fit(haloes.satellites(8), opdf.NFW())  # doctest: +SKIP
        """
        row, haloes = self._row_of(host), self.contents.haloes
        own = {name: values[row] for name, values in self.contents.hosts.items()}
        low, high = self._ranges(np.array([row]), self.window if window is None else window)[0]
        if not high > 0:
            raise ValueError(f"host {host} has no virial radius: give a window with a unit")
        centre, bulk = own.get("position", np.zeros(3)), own.get("velocity", np.zeros(3))
        rows = taken(haloes, self._near(row, high))
        position = wrapped(rows.pop("position") - centre, self.contents.sides)
        hubble = hubble_of(self.hubble_flow, self.contents.meta)
        rows |= cartesian_rows(position, rows.pop("velocity") - bulk + hubble * position)
        rows = taken(rows, (rows["r"] > 0) & (rows["r"] >= low) & (rows["r"] <= high))
        if not len(rows["r"]):
            raise ValueError(f"host {host} has no satellites in {low:.4g}-{high:.4g} kpc")
        rows.pop("host", None)
        true = {k: float(v) for k, v in own.items() if ("mass" in k or "radius" in k) and v > 0}
        record = {"frame": "host-centred", **self.meta, "halo": str(own["id"]), "true": true}
        record |= {"centre_kpc": centre.tolist(), "bulk_velocity_km_s": bulk.tolist()}
        record["hubble_flow_km_s_kpc"] = hubble
        rows["name"] = rows["id"].astype(str)
        return Tracers(rows, record, span=(low, high), reading=self.contents.reading)

    def __repr__(self) -> str:
        count = f"<HaloCatalogue: {len(self.contents.haloes['id']):,} haloes"
        if self.contents.definition is None and self.window is None:
            return f"{count}>"
        low, high = WINDOW if self.window is None else self.window
        where = f"{low}-{high}" if hasattr(low, "unit") else f"{low:g}-{high:g} R{{}}"
        try:
            hosts = f"{(listed := len(self._listed[0])):,} host{'s' * (listed != 1)}"
        except ValueError:
            return f"{count}>"
        enough = f" with {self.min_satellites} or more satellites" * (self.chosen is None)
        return f"{count}; {hosts}{enough} in {where.format(self.contents.definition)}>"

    def _row_of(self, host: Any) -> int:
        ids, name = self.contents.hosts["id"], str(host).strip()
        key = name if ids.dtype.kind == "U" else int(name) if name.isdecimal() else -1
        place = np.searchsorted(ids, key, sorter=self._id_order) % len(ids)
        if ids[row := self._id_order[place]] != key:
            raise ValueError(f"the catalogue has no host {name}: it has {listing(ids[:1000])}")
        return int(row)

    @cached_property
    def _id_order(self) -> np.ndarray:
        return np.argsort(self.contents.hosts["id"])

    def _ranges(self, rows: np.ndarray, window: Any) -> Array:
        """The window of each of these hosts, in kpc."""
        low, high = pair_of(WINDOW if window is None else window)
        if hasattr(low, "unit") or hasattr(high, "unit"):
            return np.tile(window_of(low, high), (len(rows), 1))
        if not 0 <= low < high <= 10:
            raise ValueError(
                f"a window with no unit is in virial radii, 0 <= low < high <= 10, not {window}"
            )
        if (definition := self.contents.definition) is None:
            raise ValueError(
                "the catalogue gives no virial mass or radius, such as m200c: give a window with "
                "a unit, such as window=[20, 300] * u.kpc (--window 20 300)"
            )
        return np.nan_to_num(self.contents.hosts[f"radius_{definition}"][rows, None]) * [low, high]

    @cached_property
    def _tree(self) -> KDTree:
        position, sides = self.contents.haloes["position"], self.contents.sides
        # Twice, as a tiny negative number comes back as the side itself.
        inside = position if sides is None else position % sides % sides
        return KDTree(inside, boxsize=sides, balanced_tree=False, compact_nodes=False)

    @cached_property
    def _members(self) -> list[np.ndarray]:
        host = self.contents.haloes["host"]
        counts = np.bincount(host, minlength=len(self.contents.hosts["id"]))
        return np.split(np.argsort(host, kind="stable"), np.cumsum(counts)[:-1])

    def _near(self, row: int, radius: float) -> np.ndarray:
        """The haloes that may be within a radius of a host."""
        if "host" in self.contents.haloes:
            return self._members[row]
        centre, sides = self.contents.hosts["position"][row], self.contents.sides
        if sides is not None and radius > sides.min() / 2:
            raise ValueError(f"the window must end within half the box, {sides.min() / 2:.6g} kpc")
        low, high = self._tree.mins, self._tree.maxes
        spanned = (low >= 0).all() & (low < 0.05 * high) & (high > 4 * radius)
        if sides is None and (spanned & (np.minimum(centre, high - centre) < radius)).any():
            raise ValueError(
                "the host's window crosses the edge of what looks like a periodic box: give its "
                "side with box= (--box)"
            )
        return np.array(self._tree.query_ball_point(centre, radius, return_sorted=True), int)

    def _counts(self, rows: np.ndarray) -> np.ndarray:
        """The number of satellites in the window of each of these hosts."""
        low, high = self._ranges(rows, self.window).T
        low = np.maximum(low, 1e-9)  # which leaves out the host itself
        if "host" in self.contents.haloes:
            radii = (norm(self.contents.haloes["position"][self._members[row]]) for row in rows)
            each = zip(radii, low, high, strict=True)
            return np.array([np.count_nonzero((r >= a) & (r <= b)) for r, a, b in each], int)
        centres, count = self.contents.hosts["position"][rows], self._tree.query_ball_point
        return count(centres, high, return_length=True) - count(centres, low, return_length=True)

    @cached_property
    def _listed(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the hosts, and their counts of satellites."""
        if self.chosen is not None:
            return self.chosen, self._counts(self.chosen)
        marked = self.contents.hosts.get("is_host")
        rows = np.flatnonzero(self._outermost() if marked is None else marked)
        enough = (counts := self._counts(rows)) >= self.min_satellites
        return rows[enough], counts[enough]

    def _outermost(self) -> np.ndarray:
        """Mark the haloes that lie within the virial radius of no larger one."""
        if self.contents.definition is None:
            raise ValueError(
                "the catalogue has no column of parents (host) or of virial masses (m200c), so "
                "its hosts are not known: name them, with select or satellites (--hosts ID ...)"
            )
        centres = self.contents.hosts["position"]
        radius = self._ranges(np.arange(len(centres)), (0, 1))[:, 1]
        free = np.ones(len(centres), bool)
        for rows in np.array_split(np.arange(len(centres)), len(centres) // 100_000 + 1):
            near = self._tree.query_ball_point(centres[rows], radius[rows])
            inner = np.fromiter(chain.from_iterable(near), int)
            free[inner[radius[inner] < np.repeat(radius[rows], [len(n) for n in near])]] = False
        return free
