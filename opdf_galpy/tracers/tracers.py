"""The `Tracers` class: what a sample holds, the ways to make one, and the ways to select."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any, Self

import astropy.units as u
import numpy as np
from astropy.table import QTable

from ..files import PathLike
from ..potentials.models.priors import gaussian_of
from ..units import KMS, KPC
from . import centring, vectors
from .density import Density, density_of
from .epochs import combined
from .foreign import gala_vectors, galpy_vectors
from .gaps import gaps_of, missing
from .labels import labelled
from .limits import Completeness, limit_rows, magnitude_limits, window_of
from .naming import find, listing, names_of, plain_names, refuse
from .noise import Noise, noise_of
from .observables import OBSERVABLES
from .radial_density import PowerLaw, RadialDensity, radial_density_of
from .record import projected_length
from .rows import (
    Rows,
    checked_membership,
    each,
    label_rows,
    owned,
    require_finite,
    sized,
    taken,
    vector,
)
from .sightlines import Sightlines, sightlines_of
from .vectors import Observer, cartesian_rows

# The readers and frames are imported on first use: astropy.coordinates is slow to load.

Range = tuple[float, float]
UNBOUND = 2**30  # EAGLE's label for a particle in no subhalo


def _column(key: str, unit: u.UnitBase | None, doc: str, absent: float | None = None) -> Any:
    """Make a read-only attribute of one stored array, filled with ``absent`` if there is none."""

    def get(self: "Tracers") -> Any:
        if key in self.rows:
            values = self.rows[key].view()
            values.flags.writeable = False
        elif absent is None:
            return None
        else:
            values = np.broadcast_to(absent, len(self))
        return values if unit is None else u.Quantity(values, unit, copy=False)

    return property(get, doc=doc)


@dataclass(frozen=True, eq=False, repr=False)
class Tracers:  # numpydoc ignore=PR01
    """Stars, clusters or galaxies that orbit a host, with all that is known of each.

    Make them with `read` (a catalogue or snapshot file), `from_table`, `from_skycoord`,
    `from_cartesian`, `from_spherical`, `from_galpy` or `from_gala`; never by calling the class.
    Then say how the sample was selected, and hand it to `fit` or `tracer_mass`.

    Tracers never change: every method returns new ones, so calls can be chained. A row may lack
    any coordinate, which is then NaN. Lengths come out in kpc and speeds in km/s, about the
    host's centre and in its rest frame.

    See Also
    --------
    fit : Fit a mass model to tracers.
    ChunkedTracers : Tracers too many for memory.

    Notes
    -----
    A fit must know what shaped the sample. Cut in radius with `within`, never with a mask, so
    that the range is recorded. A flux limit goes in `with_limits` or `with_completeness`, the
    light profile behind a spectroscopic sample in `with_density`, and stars that may be
    foreground in `with_membership`. Tracers that share an orbit go in `with_groups`.

    Examples
    --------
    Read a catalogue, here galpy's globular clusters, and choose a range of radius:

    >>> import astropy.units as u
    >>> from opdf_galpy import Tracers
    >>> clusters = Tracers.read("mw-globulars").within(5 * u.kpc, 150 * u.kpc)
    >>> len(clusters)
    84

    Select by name, mask or index, and read out Quantities:

    >>> print(clusters["Pal5"].r.round())
    [17.] kpc
    >>> far = clusters[clusters.r > 60 * u.kpc]
    >>> sample = clusters.exclude(far.names)

    Particles of a simulation need only their vectors:

    >>> import numpy as np
    >>> x, v = np.random.default_rng(1).normal(size=(2, 500, 3))
    >>> Tracers.from_cartesian(30 * x * u.kpc, 100 * v * u.km / u.s)
    <Tracers: 500 rows; 500 with r, v_r and v_t>

    Stars of another galaxy need a host. Its velocity is estimated here from the stars, and
    the light is a Plummer profile with a half-light radius of 10 arcmin:

    >>> table = {
    ...     "ra": [15.0, 15.1, 14.9, 15.2, 15.0],
    ...     "dec": [-33.6, -33.7, -33.8, -33.7, -33.9],
    ...     "v_los": [104.0, 118.0, 111.0, 99.0, 120.0],
    ... }
    >>> host = {"ra": 15.0 * u.deg, "dec": -33.7 * u.deg, "distance": 86 * u.kpc}
    >>> stars = Tracers.from_table(table, host=host).with_density(10 * u.arcmin)
    >>> print(stars.projected_r.round(2), stars.v_los_rest.round())
    [0.15 0.12 0.2  0.25 0.3 ] kpc [ -7.   7.   0. -12.   8.] km / s
    """

    rows: Rows
    record: dict[str, Any] = field(default_factory=lambda: {"frame": "host-centred"})
    #: Where lines of sight start: "sun" (inside the host), "host" (outside it), "distant" or None.
    geometry: str | None = None
    #: The chance of observing a tracer, as a function of radius in kpc, or None.
    completeness: Any = None
    #: How the columns of the table were read, ready to print, or None.
    reading: Any = None
    #: The density that `with_density` gave, or None.
    density: Density | RadialDensity | None = None
    # The rest, like `rows` and `record`, are for the package's own use, in kpc and km/s.
    observer: Observer | None = None
    span: Range | None = None
    projected_span: Range | None = None
    removed: dict[str, str] = field(default_factory=dict)
    source_table: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.rows, dict):
            raise TypeError("make tracers with Tracers.read, Tracers.from_table or another from_")

    r = _column("r", KPC, "Distance from the host's centre.", np.nan)
    v_r = _column("v_r", KMS, "Radial velocity about the host, positive outward.", np.nan)
    v_t = _column("v_t", KMS, "Tangential speed about the host.", np.nan)
    projected_r = _column("projected_r", KPC, "Projected radius.", np.nan)
    v_los_rest = _column("v_los_rest", KMS, "Line-of-sight velocity in the host's frame.", np.nan)
    r_error = _column("r_error", KPC, "Error of `r`, 0 where unknown.", 0.0)
    projected_r_error = _column("projected_r_error", KPC, "Error of `projected_r`, or 0.", 0.0)
    v_los_rest_error = _column("v_los_rest_error", KMS, "Error of `v_los_rest`, or 0.", 0.0)
    position = _column("position", KPC, "Positions about the host, shape (N, 3), or None.")
    velocity = _column("velocity", KMS, "Velocities about the host, shape (N, 3), or None.")
    sin2_phi = _column("sin2_phi", None, "sin² of the angle of radius to line of sight, or None.")
    weights = _column("weight", None, "Statistical weights, or None.")
    membership = _column("membership", None, "The chance that each is a member, or None.")
    magnitudes = _column("magnitude", u.mag, "Apparent magnitudes, or None.")
    groups = _column("group", None, "Labels of tracers that are not independent, or None.")
    grouped = _column("grouped", None, "Which tracers belong to a group.", False)
    masses = _column("mass", u.Msun, "Masses of a snapshot's particles, or None.")
    ids = _column("id", None, "IDs of a snapshot's particles, or None.")
    subhalo = _column("subhalo", None, "Subhalo labels of a snapshot's particles, or None.")

    @classmethod
    def from_cartesian(
        cls,
        position: u.Quantity,
        velocity: u.Quantity,
        *,
        weights: Any = None,
        groups: Any = None,
        names: Any = None,
    ) -> Self:
        """Make tracers from vectors about the host's centre, in its rest frame.

        Parameters
        ----------
        position, velocity : Quantity, shape (N, 3)
            Lengths and speeds, with no gaps.
        weights : array, shape (N,), optional
            As in `with_weights`.
        groups : array, shape (N,), optional
            As in `with_groups`.
        names : array of str, shape (N,), optional
            Used in messages, and to select.

        Returns
        -------
        Tracers
            With no window.

        Examples
        --------
        >>> x, v = [[3, 4, 0], [0, 0, 20]] * u.kpc, [[0, 0, 90], [0, 60, 80]] * u.km / u.s
        >>> print(Tracers.from_cartesian(x, v).r)
        [ 5. 20.] kpc
        """
        x, v = owned(position, KPC, "position"), owned(velocity, KMS, "velocity")
        x, v = np.atleast_2d(x, v)
        if x.shape != v.shape or x.shape[1:] != (3,) or not len(x):
            hint = ": transpose them with .T" if x.shape == v.shape and len(x) == 3 else ""
            raise ValueError(
                f"position and velocity must both have shape (N, 3), with N above 0, not "
                f"{x.shape} and {v.shape}{hint}"
            )
        labels = label_rows(len(x), weights, groups, names)
        require_finite(labels, position=x, velocity=v)
        return cls(cartesian_rows(x, v) | labels)

    @classmethod
    def from_spherical(
        cls,
        r: u.Quantity,
        v_r: u.Quantity,
        v_t: u.Quantity,
        *,
        weights: Any = None,
        groups: Any = None,
        names: Any = None,
    ) -> Self:
        """Make tracers from radii, radial velocities and tangential speeds about the host.

        Parameters
        ----------
        r : Quantity, shape (N,)
            Distances from the centre.
        v_r, v_t : Quantity, shape (N,)
            Radial velocities, positive outward, and tangential speeds.
        weights, groups, names : array, shape (N,), optional
            As in `from_cartesian`.

        Returns
        -------
        Tracers
            With no `position` or `velocity`.

        Examples
        --------
        >>> Tracers.from_spherical(50 * u.kpc, -80 * u.km / u.s, 120 * u.km / u.s)
        <Tracers: 1 rows; 1 with r, v_r and v_t>
        """
        given = {"r": (r, KPC), "v_r": (v_r, KMS), "v_t": (v_t, KMS)}
        rows = {key: np.atleast_1d(owned(*pair, key)) for key, pair in given.items()}
        shapes = [values.shape for values in rows.values()]
        if len(set(shapes)) > 1 or len(shapes[0]) > 1 or shapes[0] == (0,):
            raise ValueError(
                "r, v_r and v_t must share one shape (N,), with N above 0, not "
                + ", ".join(map(str, shapes))
            )
        labels = label_rows(len(rows["r"]), weights, groups, names)
        require_finite(labels, **rows)
        for key in ("r", "v_t"):
            refuse(labels, rows[key] < 0, f"{key} is a magnitude, but is negative for {{rows}}")
        return cls(rows | labels)

    @classmethod
    def from_skycoord(
        cls,
        coords: Any,
        frame: Any = None,
        *,
        host: Any = None,
        redshift: Any = None,
        redshift_error: Any = None,
        cosmology: Any = None,
        membership: Any = None,
        distance_error: u.Quantity | None = None,
        pm_ra_cosdec_error: u.Quantity | None = None,
        pm_dec_error: u.Quantity | None = None,
        radial_velocity_error: u.Quantity | None = None,
        pm_correlation: Any = None,
        weights: Any = None,
        groups: Any = None,
        names: Any = None,
    ) -> Self:
        """Make tracers from what is seen from the Sun. NaN or an absent component is a gap.

        Parameters
        ----------
        coords : SkyCoord
            In any frame, with whichever of distance, proper motion and radial velocity are known.
        frame : Galactocentric, optional
            The Sun's place and motion. The default is the frame of ``coords`` if that is
            Galactocentric, and otherwise astropy's v4.0.
        host : SkyCoord, dict or "M31", optional
            The centre of another galaxy or of a cluster. A dict has "ra", "dec", and "distance"
            or "redshift"; and perhaps "radial_velocity", "pm_ra_cosdec" and "pm_dec". With no
            radial velocity, it takes the members' median. With no proper motion, it moves radially
            in the Milky Way's rest frame. With a host, ``coords`` may be bare positions.
        redshift, redshift_error : array, optional
            Of galaxies, in place of radial velocities. About a host with a redshift, or one that
            recedes at over 1500 km/s, velocities are c (z - z_host) / (1 + z_host).
        cosmology : astropy.cosmology.FLRW or str, optional
            Gives the angular-diameter distance of a host that has only a redshift. The default is
            Planck18.
        membership : array, optional
            As in `with_membership`.
        distance_error, pm_ra_cosdec_error, pm_dec_error, radial_velocity_error : Quantity, optional
            In the ICRS: one value, or one for each tracer.
        pm_correlation : float or array, optional
            Between the errors of the two proper motions.
        weights, groups, names : array, shape (N,), optional
            As in `from_cartesian`.

        Returns
        -------
        Tracers
            About the Galactic centre or the host. `meta` records the frame.

        Examples
        --------
        >>> from astropy.coordinates import SkyCoord
        >>> leo = SkyCoord(152.1146 * u.deg, 12.3059 * u.deg, 258.2 * u.kpc,
        ...                radial_velocity=285.9 * u.km / u.s)
        >>> print(Tracers.from_skycoord(leo).v_los_rest.round())
        [170.] km / s
        """
        from ..readers.table.catalogue import own_frame
        from .frames import is_coordinate, observables_of
        from .hosts import HOST_EXAMPLE
        from .measurements import on_the_sky, require_possible

        if not is_coordinate(coords) or not coords.size:
            raise TypeError(f"coords must be a SkyCoord of one or more tracers, not {coords!r}")
        values = observables_of(coords)
        if "distance" not in values and host is None:
            raise ValueError(f"coords has no distance: give one, or {HOST_EXAMPLE}")
        if redshift is not None and "radial_velocity" in values:
            raise ValueError("give either redshift or the radial_velocity of coords, not both")
        given = {
            "redshift": getattr(redshift, "value", redshift),
            "redshift_error": getattr(redshift_error, "value", redshift_error),
            "membership": membership,
            "distance_error": distance_error,
            "pm_ra_cosdec_error": pm_ra_cosdec_error,
            "pm_dec_error": pm_dec_error,
            "radial_velocity_error": radial_velocity_error,
            "pm_correlation": pm_correlation,
        }
        for name, value in given.items():
            if value is not None:
                values[name] = each(value, OBSERVABLES.get(name, u.one), name, coords.size)
        labels = label_rows(coords.size, weights, groups, names)
        require_possible(values, labels)
        frame = own_frame(coords) if frame is None else frame
        values, labels, notes = combined(values, labels)
        fields = on_the_sky(values, labels, frame, host, cosmology)
        return cls(**fields | {"record": fields["record"] | ({"notes": notes} if notes else {})})

    @classmethod
    def from_galpy(cls, orbit: Any, *, t: Any = None, frame: Any = None, **labels: Any) -> Self:
        """Make tracers from a galpy ``Orbit``.

        The orbit's own Galactocentric coordinates are used, with x reversed to make the axes
        right-handed like astropy's.

        Parameters
        ----------
        orbit : galpy.orbit.Orbit
            One or many, in two or three dimensions.
        t : float or Quantity, optional
            One time along an integrated orbit; by default its start.
        frame : Galactocentric, optional
            For observed objects: their observables then go through it, in place of galpy's Sun.
        **labels
            ``weights``, ``groups`` and ``names``, as in `from_cartesian`.

        Returns
        -------
        Tracers
            One for each orbit.

        Examples
        --------
        >>> from galpy.orbit import Orbit
        >>> print(Tracers.from_galpy(Orbit([1, 0, 1, 0, 0, 0], ro=8, vo=220)).v_t)
        [220.] km / s
        """
        position, velocity, meta = galpy_vectors(orbit, t)
        if np.size(names := getattr(orbit, "name", [])) == len(position):
            labels = {"names": np.ravel(names)} | labels
        if frame is not None:
            return cls.from_skycoord(orbit.SkyCoord(*(() if t is None else (t,))), frame, **labels)
        return replace(cls.from_cartesian(position, velocity, **labels), record=meta)

    @classmethod
    def from_gala(cls, phase_space_position: Any, **labels: Any) -> Self:
        """Make tracers from a gala ``PhaseSpacePosition``.

        Parameters
        ----------
        phase_space_position : gala.dynamics.PhaseSpacePosition
            With units, about the host's centre and in a frame that does not rotate.
        **labels
            ``weights``, ``groups`` and ``names``, as in `from_cartesian`.

        Returns
        -------
        Tracers
            One for each point.

        Examples
        --------
        >>> x, v = [8, 0, 0] * u.kpc, [0, 220, 0] * u.km / u.s
        >>> import gala.dynamics as gd  # doctest: +SKIP
        >>> point = gd.PhaseSpacePosition(x, v)  # doctest: +SKIP
        >>> print(Tracers.from_gala(point).r)  # doctest: +SKIP
        [8.] kpc
        """
        return cls.from_cartesian(*gala_vectors(phase_space_position), **labels)

    @classmethod
    def from_table(
        cls,
        table: Any,
        *,
        columns: Any = None,
        units: dict[str, Any] | None = None,
        frame: Any = None,
        host: Any = None,
        missing: Any = None,
        where: dict[str, Any] | None = None,
        cosmology: Any = None,
        centre: Any = None,
        bulk_velocity: Any = None,
    ) -> Self:
        """Make tracers from a catalogue. Rows with gaps stay; `reading` shows how it was read.

        Parameters
        ----------
        table : Table, QTable, DataFrame, dict or structured array
            One row a tracer. Common names of columns are recognised.
        columns : dict or list, optional
            For any of our names, the column that holds it, or None to use none. An error may be
            a pair of columns, lower and upper. A list gives our name for each column in order.
        units : dict, optional
            For any of our names, or for "position" or "velocity", the unit of its column.
        frame : Galactocentric, optional
            As in `from_skycoord`.
        host : SkyCoord, dict or "M31", optional
            As in `from_skycoord`.
        missing : float or list, optional
            Numbers that mark a gap, such as -999.
        where : dict, optional
            Keep only the rows in which each of these columns has this value, or one of a list.
        cosmology : astropy.cosmology.FLRW or str, optional
            As in `from_skycoord`.
        centre, bulk_velocity : Quantity or "find", optional
            As in `centred`.

        Returns
        -------
        Tracers
            One for each row or, where spectra are repeated, for each star.

        Examples
        --------
        >>> star = dict(RA=[150], Dec=[60], dist_kpc=[50], pmra=[1], pmdec=[0], RV=[100])
        >>> print(Tracers.from_table(star).v_t.round(1))
        [381.7] km / s
        """
        from ..readers.table.catalogue import as_table, interpret

        options = {"columns": columns, "units": units, "missing": missing, "where": where}
        fields, limits = interpret(as_table(table), frame, host, cosmology, **options)
        tracers = cls(**fields)
        if centre is not None or bulk_velocity is not None:
            tracers = tracers.centred(centre, bulk_velocity)
        return tracers.with_limits(**{k: v * KPC for k, v in limits.items()}) if limits else tracers

    @staticmethod
    def from_snapshot(
        source: Any,
        particles: Any = None,
        *,
        window: Any = None,
        subsample: int | None = None,
        rng: Any = None,
        **options: Any,
    ) -> "Tracers":
        """Read a simulation's snapshot, or plain HDF5 arrays or records, in physical units.

        Parameters
        ----------
        source : path, list of paths or pynbody.SimSnap
            Any one file of a snapshot stands for all. A file that is not HDF5 goes to pynbody.
        particles : str, int or list, optional
            "dark", "stars", "gas", a type's number or "all"; in a plain file, a group or dataset.
        window : (low, high), optional
            As `within`, but applied while reading, so that only these particles are held.
        subsample : int, optional
            The most particles to keep, drawn at random from the window with ``rng``.
        rng : int or numpy.random.Generator, optional
            For the subsample.
        **options
            ``columns``: the dataset of "position", "velocity", "mass", "id", "subhalo", "weight"
            or "group". ``units``: that of "position", "velocity" or "mass", such as "Mpc/h", if
            the file has none. ``centre`` and ``bulk_velocity``: a physical Quantity, "find", or
            plain numbers for a centre in the file's own coordinates; by default both are found in
            a Gadget snapshot, and a plain file is taken to be centred already. ``hubble_flow``:
            True to add H(z) r to the velocities, or the H to use; it is off by default.

        Returns
        -------
        Tracers
            With the masses and IDs that the file has.

        Examples
        --------
        >>> Tracers.from_snapshot("snap_099.hdf5", "dark", subsample=10**5)  # doctest: +SKIP
        """
        from ..readers.snapshot.chunked import ChunkedTracers

        stream = ChunkedTracers.from_snapshot(source, particles, **options)
        stream = stream if window is None else stream.within(*window)
        return stream.load() if subsample is None else stream.subsample(subsample, rng)

    @classmethod
    def read(cls, source: PathLike, *, format: str | None = None, **options: Any) -> "Tracers":
        """Read a catalogue or a snapshot.

        Parameters
        ----------
        source : path, "mw-globulars" or "mw-satellites"
            CSV, plain text, ECSV, FITS, VOTable or MRT, also compressed; or one of galpy's two
            catalogues, whole, with its errors. A snapshot goes to `from_snapshot`.
        format : str, optional
            The name of an astropy reader, where the content does not show the format.
        **options
            The keywords of `from_table`. Others go to astropy, such as ``hdu`` or ``readme``.

        Returns
        -------
        Tracers
            One for each row. Print `reading` to see how the columns were taken.

        Examples
        --------
        >>> len(Tracers.read("mw-globulars").within(5 * u.kpc, 150 * u.kpc))
        84
        """
        from ..readers.haloes.kinds import refuse_catalogue
        from ..readers.snapshot.opening import is_snapshot
        from ..readers.table.bundled import COLLECTIONS, bundled_table
        from ..readers.table.formats import read_table

        if isinstance(source, list | tuple):
            raise TypeError("read takes one file: for a snapshot's several, use from_snapshot")
        if format is None:
            refuse_catalogue(source)
        if source in COLLECTIONS:
            table = bundled_table(str(source))
        elif format is None and is_snapshot(source):
            return cls.from_snapshot(source, **options)
        else:
            theirs = set(options) - set(signature(cls.from_table).parameters)
            table = read_table(source, format, **{key: options.pop(key) for key in theirs})
        tracers = cls.from_table(table, **options)
        said = {"complete": True, "perturbed": True} if source in COLLECTIONS else {}
        return replace(tracers, record=tracers.record | {"source": Path(source).name} | said)

    def __len__(self) -> int:
        return len(next(iter(self.rows.values())))

    @property
    def names(self) -> np.ndarray:
        """The tracers' names; where none were given, "row N" of the input, counted from 0."""
        return names_of(self.rows, np.arange(len(self)))

    @property
    def window(self) -> tuple[u.Quantity, u.Quantity] | None:
        """The radial range that `within` selected, or None."""
        return _in_kpc(self.span)

    @property
    def projected_window(self) -> tuple[u.Quantity, u.Quantity] | None:
        """The range of projected radius that `within` selected, or None."""
        return _in_kpc(self.projected_span)

    @property
    def limits(self) -> tuple[u.Quantity, u.Quantity] | None:
        """Each tracer's observable range of radius (0 and infinity where open), or None."""
        rows = self.rows
        return _in_kpc((rows["r_min"], rows["r_max"]) if "r_min" in rows else None)

    @property
    def excluded(self) -> dict[str, str]:
        """The rows removed by `exclude`, or by `within` for want of a radius, with the reason."""
        return dict(self.removed)

    @property
    def noise(self) -> Noise | None:
        """The measurement errors, or None if the input had none."""
        return noise_of(self.rows)

    @property
    def sightlines(self) -> Sightlines:
        """Every row along its own line of sight, as plain floats. Worked out at each use."""
        return sightlines_of(self.rows, self.geometry, self.observer)

    @property
    def observables(self) -> QTable | None:
        """The ICRS observables and their errors, NaN in gaps; None unless seen on the sky."""
        if "ra" not in self.rows:
            return None
        held = {k: self.rows[k] * OBSERVABLES[k] for k in OBSERVABLES if k in self.rows}
        return QTable({"name": self.names} | held)

    @property
    def blank_errors(self) -> dict[str, str]:
        """The tracers that have a value but a blank error, which is taken as 0, and for what."""
        if "blank_errors" not in self.rows:
            return {}
        index = np.flatnonzero(self.rows["blank_errors"] != "")
        names, fields = names_of(self.rows, index), self.rows["blank_errors"][index]
        return dict(zip(names.tolist(), fields.tolist(), strict=True))

    @property
    def meta(self) -> dict[str, Any]:
        """The frame, host, source and corrections, as plain values."""
        blank = self.blank_errors
        more = {"blank_errors": blank, "density": self.density and self.density.meta}
        return deepcopy(self.record | {key: value for key, value in more.items() if value})

    @property
    def table(self) -> Any:
        """These tracers' rows of the table that they were read from, or None."""
        if self.source_table is None:
            return None
        return self.source_table[self.rows.get("row", np.arange(len(self)))]

    def gaps(self, *fields: str) -> dict[int, str]:
        """Say which rows lack any of some attributes, and why.

        Parameters
        ----------
        *fields : str
            Any of "r", "v_r", "v_t", "position", "velocity", "projected_r", "v_los_rest" and
            "sin2_phi".

        Returns
        -------
        dict
            The reason, for the index of each such row.

        Examples
        --------
        >>> star = dict(ra=[150], dec=[60], dist_kpc=[50], v_los=[100])
        >>> Tracers.from_table(star).gaps("v_t")
        {0: 'no proper motion'}
        """
        return gaps_of(self.rows, fields)

    def __repr__(self) -> str:
        complete = ~(
            missing(self.rows, "r") | missing(self.rows, "v_r") | missing(self.rows, "v_t")
        )
        parts = [f"{len(self)} rows", f"{complete.sum()} with r, v_r and v_t"]
        if "v_los_rest" in self.rows:
            parts.append(
                f"{(~missing(self.rows, 'v_los_rest')).sum()} with a line-of-sight velocity"
            )
        for label, window in [("r", self.span), ("projected r", self.projected_span)]:
            if window:
                parts.append(f"{label} in {window[0]:g}-{window[1]:g} kpc")
        if self.removed:
            parts.append(f"without {listing(self.removed)}")
        return f"<Tracers: {'; '.join(parts)}>"

    def __getitem__(self, index: Any) -> Self:
        """Select by mask, index, slice or name. The window stays as it is."""
        if isinstance(index, slice):
            index = np.arange(*index.indices(len(self)))
        if isinstance(index, np.ma.MaskedArray) and index.dtype.kind == "b":
            index = index.filled(False)
        index = np.atleast_1d(index)
        if index.dtype.kind == "b":
            if index.shape != (len(self),):
                raise ValueError(f"the mask has shape {index.shape}, for {len(self)} tracers")
            index = np.flatnonzero(index)
        elif index.dtype.kind in "US":
            index = find(self.rows, self.names, index)
        elif index.size == 0:
            index = index.astype(int)
        if index.dtype.kind not in "iu" or index.ndim != 1:
            raise TypeError("select tracers with a mask, a slice, or a list of indices or names")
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
        changes: dict[str, Any] = {slot: window, "removed": self._and_excluded(self.gaps(key))}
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
        >>> clusters = Tracers.read("mw-globulars")
        >>> clusters.exclude("pal 5").excluded
        {'Pal5': 'excluded by name'}
        """
        gone = plain_names(np.array(list(self.removed), str))
        wanted = np.atleast_1d(np.array(list(names) if isinstance(names, set) else names, str))
        index = find(self.rows, self.names, wanted[~np.isin(plain_names(wanted), gone)])
        reasons = dict.fromkeys(index.tolist(), "excluded by name")
        kept = self[np.delete(np.arange(len(self)), index)]
        return replace(kept, removed=self._and_excluded(reasons))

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
        >>> clusters = Tracers.read("mw-globulars")
        >>> len(clusters.subsample(10, rng=1))
        10
        """
        if not 0 < size <= len(self):
            raise ValueError(f"cannot draw a subsample of {size} from {len(self)} tracers")
        return self[np.sort(np.random.default_rng(rng).choice(len(self), size, replace=False))]

    def with_weights(self, weights: Any) -> Self:
        """Set how much each tracer counts.

        Parameters
        ----------
        weights : array or None
            One for each tracer, zero or more; only their ratios matter. None removes them.

        Returns
        -------
        Tracers
            With these `weights`.

        Examples
        --------
        >>> x, v = [[3, 4, 0], [0, 0, 20]] * u.kpc, [[0, 0, 90], [0, 60, 80]] * u.km / u.s
        >>> stars = Tracers.from_cartesian(x, v)
        >>> stars.with_weights([1, 3]).weights
        array([1., 3.])
        """
        rows = {key: values for key, values in self.rows.items() if key != "weight"}
        return replace(self, rows=label_rows(len(self), weights=weights, rows=rows))

    def with_membership(self, membership: Any) -> Self:
        """Set the chance that each tracer belongs to the host.

        Parameters
        ----------
        membership : array or None
            A probability from 0 to 1 for each tracer. None removes them.

        Returns
        -------
        Tracers
            With this `membership`.

        Examples
        --------
        >>> x, v = [[3, 4, 0], [0, 0, 20]] * u.kpc, [[0, 0, 90], [0, 60, 80]] * u.km / u.s
        >>> stars = Tracers.from_cartesian(x, v)
        >>> stars.with_membership([0.99, 0.02]).membership
        array([0.99, 0.02])
        """
        rows = {key: values for key, values in self.rows.items() if key != "membership"}
        if membership is not None:
            rows["membership"] = checked_membership(membership, rows, len(self))
        return replace(self, rows=rows)

    def with_density(self, density: Any, **options: Any) -> Self:
        """Say how the tracers' parent population is spread, where they are no fair sample of it.

        Each tracer then gives only its velocity at its own place.

        Parameters
        ----------
        density : PowerLaw, Tracers, table, path, Quantity, Normal, "sample" or None
            For tracers with distances, seen from the Sun, a density in space: a `PowerLaw`; a
            table or file of ``r``, ``density`` and its error (10% if absent); or a photometric
            catalogue with distances, which is complete within its own window and limits.

            For a host seen from outside, a density on the sky: photometric positions, as `Tracers`
            about the same host or as a table or file, with their membership and weights, and
            complete all round within their `projected_window` or out to the last of them; a table
            or file of ``projected_r``, ``surface_density`` with no background (linear, logarithmic
            or in magnitudes), and its error; or the half-light radius of a Plummer profile, which
            for a flattened galaxy is the major axis's times √(1 - ellipticity), or a `Normal` or
            `LogNormal` of that. Radii may be angles if the tracers were made with ``host=``.

            "sample" says that the tracers' own positions are fair. None removes the density.
        **options
            For a table or a file, ``columns``, ``units``, ``missing`` and ``where``, as in
            `from_table`. ``density.reading`` shows how it was read.

        Returns
        -------
        Tracers
            With this `density`.

        Examples
        --------
        >>> x, v = [[3, 4, 0], [0, 0, 20]] * u.kpc, [[0, 0, 90], [0, 60, 80]] * u.km / u.s
        >>> stars = Tracers.from_cartesian(x, v)
        >>> stars.seen_from([1, 0, 0]).with_density(8 * u.kpc).density.kind
        'plummer'
        """
        from ..readers.table.profiles import is_table, read_density, read_radial_density

        inside = self.geometry == "sun" or (
            self.geometry is None and "projected_r" not in self.rows
        )
        if is_table(density):
            host = self.record.get("host")
            read = read_radial_density if inside else partial(read_density, host=host)
            density = read(density, **options)
        elif options:
            raise TypeError(f"{', '.join(options)} is for a density in a table or a file")
        if density is None:
            return replace(self, density=None)
        if inside and not isinstance(density, str):
            return replace(self, density=radial_density_of(density, self.rows))
        if isinstance(density, PowerLaw):
            raise ValueError(
                "a PowerLaw is for tracers seen from inside their host. From outside, give "
                "photometry, a table of surface density or a half-light radius"
            )
        return replace(self, density=density_of(density, self.rows, self.record))

    def with_distance_scale(self, scale: Any) -> Self:
        """Say that all the distances from the Sun may be off by one factor.

        The default method fits it, and its error reaches the mass.

        Parameters
        ----------
        scale : Normal, LogNormal, float or None
            The true distances over the catalogued ones. None removes it.

        Returns
        -------
        Tracers
            The same rows. Windows and limits stay in the catalogued distances.

        Examples
        --------
        >>> import opdf_galpy as opdf
        >>> clusters = Tracers.read("mw-globulars").with_distance_scale(opdf.Normal(1, 0.02))
        """
        record = {key: value for key, value in self.record.items() if key != "distance_scale"}
        if scale is None:
            return replace(self, record=record)
        if self.geometry != "sun" or "ra" not in self.rows:
            raise ValueError(
                "a distance scale is for tracers of the Milky Way with positions on the sky. For "
                "another host, give distance_error in host="
            )
        mean, width = gaussian_of(scale, u.one, "the distance scale", log=True)
        if abs(mean) > np.log(2) or width > 0.25:
            raise ValueError(f"the distance scale must be in 0.5-2, and known to 25%: not {scale}")
        return replace(self, record=record | {"distance_scale": [mean, width]})

    def with_labels(self, *names: Any, populations: int = 2, **given: Any) -> Self:
        """Use metallicity, gravity or colour to tell members, and their populations, apart.

        The default method then fits each label's distribution in the foreground and in each
        population, and each population's own f, all in one potential.

        Parameters
        ----------
        *names : str or None
            Columns of the table, with their errors if it has them. "feh" is the metallicity under
            any usual name. None removes all labels, also a metallicity that was read by default.
        populations : int, optional
            Up to 3. With 1, the labels serve only against the foreground.
        **given
            Further labels: an array, or a pair of values and errors, or of their columns' names.
            NaN is a gap.

        Returns
        -------
        Tracers
            With these labels in place of any others.

        Examples
        --------
        >>> table = dict(projected_r=[1, 2] * u.kpc, v_los_rest=[3, -4], FeH=[-2.1, -1.2])
        >>> Tracers.from_table(table).with_labels("feh").meta["populations"]
        2
        """
        from ..readers.table.labels import label_of

        if not (names or given) or not all(isinstance(name, str | None) for name in names):
            raise TypeError('give with_labels names of columns, such as "feh", or feh=values')
        given = {name: name for name in names if name is not None} | given
        labels = {name: label_of(self, name, each) for name, each in given.items()}
        return replace(self, **labelled(self.rows, self.record, labels, populations))

    def with_binaries(self, allow: bool = True) -> Self:
        """Allow for unresolved binaries, whose share the default method then fits.

        Their orbits are those of Duquennoy & Mayor (1991), about a giant of 0.8 Msun.

        Parameters
        ----------
        allow : bool, optional
            False takes that back.

        Returns
        -------
        Tracers
            The same rows.

        Examples
        --------
        >>> table = dict(projected_r=[1, 2] * u.kpc, v_los_rest=[3, -4])
        >>> Tracers.from_table(table).with_binaries().meta["binaries"]
        True
        """
        if not isinstance(allow, bool):
            raise TypeError(f"with_binaries fits their share, and takes none: not {allow!r}")
        record = {key: value for key, value in self.record.items() if key != "binaries"}
        return replace(self, record=record | ({"binaries": True} if allow else {}))

    def with_groups(self, groups: Any) -> Self:
        """Say which tracers are not independent, such as the members of one stream.

        Parameters
        ----------
        groups : array, dict or None
            A label for each tracer, where blank or negative means none; or for each label, its
            members as a mask or a list of names. None removes the groups.

        Returns
        -------
        Tracers
            With these `groups`.

        Examples
        --------
        >>> clusters = Tracers.read("mw-globulars")
        >>> grouped = clusters.with_groups({"Sgr": ["Arp2", "Terzan7", "Terzan8"]})
        >>> int(grouped.grouped.sum())
        3
        """
        if isinstance(groups, dict):
            labels = np.zeros(len(self), np.array([str(label) for label in groups], str).dtype)
            numbered = replace(self, rows=self.rows | {"place": np.arange(len(self))})
            for label, members in groups.items():
                chosen = np.zeros(len(self), bool)
                chosen[numbered[members].rows["place"]] = True
                refuse(self.rows, chosen & (labels != ""), "{rows} cannot be in two groups")
                labels[chosen] = label
            groups = labels
        rows = {k: values for k, values in self.rows.items() if k not in ("group", "grouped")}
        return replace(self, rows=label_rows(len(self), groups=groups, rows=rows))

    def with_limits(
        self,
        *,
        r_min: u.Quantity | None = None,
        r_max: u.Quantity | None = None,
        distance_min: u.Quantity | None = None,
        distance_max: u.Quantity | None = None,
        magnitude_min: Any = None,
        magnitude_max: Any = None,
    ) -> Self:
        """Narrow the range in which each tracer could have been observed.

        Each limit is one value or one for each tracer, and NaN means none. A limit on distance
        from the observer becomes the stretch of radius, along the tracer's own direction from
        the centre, that holds the tracer. A tracer outside its own limits of length is an error.

        Parameters
        ----------
        r_min, r_max : Quantity, optional
            In radius about the host.
        distance_min, distance_max : Quantity, optional
            In distance from the observer; see `distance_limit`.
        magnitude_min, magnitude_max : float, array, Quantity or str, optional
            The bright and the faint limit of the tracers' `magnitudes`, or the table's columns
            that hold them. Rows beyond them, or with no magnitude, are listed in `excluded`.

        Returns
        -------
        Tracers
            With these `limits`.

        Examples
        --------
        >>> x, v = [[3, 4, 0], [0, 0, 20]] * u.kpc, [[0, 0, 90], [0, 60, 80]] * u.km / u.s
        >>> stars = Tracers.from_cartesian(x, v)
        >>> print(stars.with_limits(r_max=[30, 60] * u.kpc).limits[1])
        [30. 60.] kpc
        """
        limits = limit_rows(
            self.rows,
            None if self.observer is None else self.observer.position,
            r_min=r_min,
            r_max=r_max,
            distance_min=distance_min,
            distance_max=distance_max,
        )
        limited = replace(self, rows=self.rows | limits)
        if magnitude_min is None and magnitude_max is None:
            return limited
        from ..readers.table.labels import column_of

        ends = [
            column_of(self, e) if isinstance(e, str) else e for e in (magnitude_min, magnitude_max)
        ]
        reasons, near, far = magnitude_limits(self.rows, *ends)
        kept = np.delete(np.arange(len(self)), list(reasons))
        limited = replace(limited[kept], removed=self._and_excluded(reasons))
        return limited.with_limits(distance_min=near[kept] * KPC, distance_max=far[kept] * KPC)

    def with_completeness(self, completeness: Any) -> Self:
        """Set the chance of observing a tracer at each radius. Only its shape matters.

        Parameters
        ----------
        completeness : callable, pair, table or None
            A function of a radius Quantity; or ``(radius, completeness)``, or a table with the
            columns ``r`` and ``completeness``, interpolated linearly and flat beyond its ends.

        Returns
        -------
        Tracers
            With this `completeness`.

        Examples
        --------
        >>> x, v = [[3, 4, 0], [0, 0, 20]] * u.kpc, [[0, 0, 90], [0, 60, 80]] * u.km / u.s
        >>> stars = Tracers.from_cartesian(x, v)
        >>> fading = stars.with_completeness(([10, 100] * u.kpc, [1, 0.1]))
        """
        if completeness is None:
            return replace(self, completeness=None)
        function, known = Completeness.of(completeness), ~missing(self.rows, "r")
        unseen = np.zeros(len(self), bool)
        unseen[known] = function(self.r.value[known]) == 0
        refuse(self.rows, unseen, "the completeness is zero at the radius of {rows}: cut first")
        return replace(self, completeness=function)

    def centred(self, centre: Any = None, bulk_velocity: Any = None) -> Self:
        """Move to the host's centre and rest frame, as for the coordinates of a simulation's box.

        Parameters
        ----------
        centre : Quantity, shape (3,), or "find", optional
            Subtracted from every position. Plain numbers are in the unit of the table's own
            columns. "find" takes the peak of the tracers' density; a known centre is better.
        bulk_velocity : Quantity, shape (3,), or "find", optional
            Subtracted from every velocity. "find" takes the mean of the inner tracers.

        Returns
        -------
        Tracers
            With both recorded in `meta`. Whichever is not given stays as it was.

        Examples
        --------
        >>> x, v = [[3, 4, 0], [0, 0, 20]] * u.kpc, [[0, 0, 90], [0, 60, 80]] * u.km / u.s
        >>> stars = Tracers.from_cartesian(x, v)
        >>> print(stars.centred([0, 0, 12] * u.kpc).r)
        [13.  8.] kpc
        """
        for name, value in [("centre", centre), ("bulk_velocity", bulk_velocity)]:
            if isinstance(value, str) and value != "find":
                raise ValueError(f'{name} must be three components or "find", not {value!r}')
        moved = self if centre is None else self._shifted(centre)
        if bulk_velocity is None:
            return moved
        if isinstance(bulk_velocity, str):
            speed = centring.mean_velocity(moved._vectors("bulk_velocity"))
        else:
            speed = vector(bulk_velocity, KMS, "bulk_velocity")
        total = speed + self.record.get("bulk_velocity_km_s", 0.0)
        record = moved.record | {"bulk_velocity_km_s": total.tolist()}
        return replace(moved._boosted(-speed, "bulk_velocity"), record=record)

    def seen_from(self, direction: Any = None, *, observer: u.Quantity | None = None) -> Self:
        """Set `projected_r`, `v_los_rest` and `sin2_phi` as a given observer finds them.

        Parameters
        ----------
        direction : three numbers, optional
            From the centre toward an infinitely distant observer; `geometry` becomes "distant".
        observer : Quantity, shape (3,), optional
            The position of an observer at rest. `geometry` becomes "sun" if that is within the
            outermost tracer's radius, and otherwise "host".

        Returns
        -------
        Tracers
            As that observer finds them.

        Examples
        --------
        >>> x, v = [[3, 4, 0], [0, 0, 20]] * u.kpc, [[0, 0, 90], [0, 60, 80]] * u.km / u.s
        >>> stars = Tracers.from_cartesian(x, v)
        >>> print(stars.seen_from([0, 0, 1]).v_los_rest)
        [-90. -80.] km / s
        """
        if (direction is None) == (observer is None):
            raise ValueError("give seen_from either a direction or observer=, a position")
        if self.projected_span or "ra" in self.rows:
            raise ValueError("seen_from is for simulated tracers with no cut in projected radius")
        rows = self._vectors("seen_from")
        old = ("sight", "projected_r_error", "v_los_rest_error")
        rows = {key: values for key, values in rows.items() if key not in old}
        if observer is None:
            if getattr(direction, "unit", u.one) != u.one:
                raise ValueError("a direction has no unit: for a position, use observer=")
            toward, eye, geometry = vector(direction, u.one, "direction"), None, "distant"
            if not toward.any():
                raise ValueError("direction must not be (0, 0, 0)")
            rows |= vectors.distant_view(rows["position"], rows["velocity"], toward)
            view = {"direction": toward.tolist()}
        else:
            place = vector(observer, KPC, "observer")
            geometry = "sun" if (rows["r"] >= vectors.norm(place)).any() else "host"
            rows |= vectors.near_view(rows["position"], rows["velocity"], place)
            view, eye = {"observer": place.tolist()}, Observer(place, np.zeros(3), np.eye(3))
        meta = self.record | {"seen_from": view}
        return replace(self, rows=rows, record=meta, geometry=geometry, observer=eye)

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

    def _boosted(self, change: np.ndarray, purpose: str) -> Self:
        rows = self._vectors(purpose)
        moved = cartesian_rows(rows["position"], rows["velocity"] + change)
        if "v_los_rest" in rows:
            if "sight" not in rows:
                raise ValueError(f"{purpose} needs the lines of sight: call it before seen_from")
            moved["v_los_rest"] = rows["v_los_rest"] + rows["sight"] @ change
        eye = self.observer and replace(self.observer, velocity=self.observer.velocity + change)
        return replace(self, rows=rows | moved, observer=eye)

    def _shifted(self, centre: Any) -> Self:
        rows = self._vectors("centre")
        if "ra" in rows:
            raise ValueError("the centre of tracers on the sky is set by frame= or host=")
        if self.span or self.geometry or self.completeness or "r_min" in rows:
            raise ValueError("set the centre before any window, limits, completeness or seen_from")
        if isinstance(centre, str):
            place = centring.middle(rows)
        else:
            own = self.record.get("units", {}).get("x")
            if own and np.iterable(centre) and not any(hasattr(x, "unit") for x in centre):
                centre = u.Quantity(centre, own)
            place = vector(centre, KPC, "centre")
        rows = rows | cartesian_rows(rows["position"] - place, rows["velocity"])
        if "log_distance_error" in rows:
            rows["log_distance_error"] = rows["r_error"] / np.where(rows["r"], rows["r"], np.inf)
        total = place + self.record.get("centre_kpc", 0.0)
        return replace(self, rows=rows, record=self.record | {"centre_kpc": total.tolist()})

    def _vectors(self, purpose: str) -> dict[str, np.ndarray]:
        if "position" not in self.rows:
            raise ValueError(f"{purpose} needs 3D positions and velocities, which these lack")
        return self.rows

    def _and_excluded(self, reasons: dict[int, str]) -> dict[str, str]:
        names = names_of(self.rows, np.array(list(reasons), int)).tolist()
        return self.removed | dict(zip(names, reasons.values(), strict=True))


def _in_kpc(pair: Any) -> tuple[u.Quantity, u.Quantity] | None:
    return None if pair is None else (pair[0] * KPC, pair[1] * KPC)
