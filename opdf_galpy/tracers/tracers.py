"""The `Tracers` class, and the ways to make one."""

from dataclasses import dataclass, replace
from inspect import signature
from pathlib import Path
from typing import Any, Self

import astropy.units as u
import numpy as np

from ..files import PathLike
from ..units import KMS, KPC
from .arguments import each, label_rows, owned, require_finite
from .declaring import Declaring
from .epochs import combined
from .foreign import gala_vectors, galpy_vectors
from .naming import refuse
from .schema import COLUMNS
from .vectors import cartesian_rows
from .viewing import Viewing

# The readers and frames are imported on first use: astropy.coordinates is slow to load.


@dataclass(frozen=True, eq=False, repr=False)
class Tracers(Declaring, Viewing):  # numpydoc ignore=PR01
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
    density behind a sample that is not fair in `with_density`, and stars that may be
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
        given = {"r": r, "v_r": v_r, "v_t": v_t}
        rows = {k: np.atleast_1d(owned(value, COLUMNS[k].unit, k)) for k, value in given.items()}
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
        from .frames import is_coordinate, observables_of, own_frame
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
                values[name] = each(value, COLUMNS[name].unit or u.one, name, coords.size)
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
