"""The ways to say how a sample was selected, and what else is known of its rows."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import astropy.units as u
import numpy as np

from ..potentials.models.priors import gaussian_of
from ..units import KPC
from .arguments import checked_membership, label_rows
from .completeness import Completeness
from .density import density_of
from .gaps import missing
from .labels import labelled
from .limits import limit_rows, magnitude_limits
from .naming import by_name, refuse
from .radial_density import PowerLaw, radial_density_of
from .rows import without
from .selecting import Selecting


class Declaring(Selecting):
    """The methods of `Tracers` that add to what a fit knows. Readers are imported on first use."""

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
        >>> import astropy.units as u
        >>> from opdf_galpy import Tracers
        >>> x, v = [[3, 4, 0], [0, 0, 20]] * u.kpc, [[0, 0, 90], [0, 60, 80]] * u.km / u.s
        >>> stars = Tracers.from_cartesian(x, v)
        >>> stars.with_weights([1, 3]).weights
        array([1., 3.])
        """
        rows = without(self.rows, "weight")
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
        >>> import astropy.units as u
        >>> from opdf_galpy import Tracers
        >>> x, v = [[3, 4, 0], [0, 0, 20]] * u.kpc, [[0, 0, 90], [0, 60, 80]] * u.km / u.s
        >>> stars = Tracers.from_cartesian(x, v)
        >>> stars.with_membership([0.99, 0.02]).membership
        array([0.99, 0.02])
        """
        rows = without(self.rows, "membership")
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
        >>> import astropy.units as u
        >>> from opdf_galpy import Tracers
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
        >>> from opdf_galpy import Tracers
        >>> import opdf_galpy as opdf
        >>> clusters = Tracers.read("mw-globulars").with_distance_scale(opdf.Normal(1, 0.02))
        """
        record = without(self.record, "distance_scale")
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
        >>> import astropy.units as u
        >>> from opdf_galpy import Tracers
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
        >>> import astropy.units as u
        >>> from opdf_galpy import Tracers
        >>> table = dict(projected_r=[1, 2] * u.kpc, v_los_rest=[3, -4])
        >>> Tracers.from_table(table).with_binaries().meta["binaries"]
        True
        """
        if not isinstance(allow, bool):
            raise TypeError(f"with_binaries fits their share, and takes none: not {allow!r}")
        record = without(self.record, "binaries")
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
        >>> from opdf_galpy import Tracers
        >>> clusters = Tracers.read("mw-globulars")
        >>> grouped = clusters.with_groups({"Sgr": ["Arp2", "Terzan7", "Terzan8"]})
        >>> int(grouped.grouped.sum())
        3
        """
        if isinstance(groups, dict):
            labels = np.zeros(len(self), np.array([str(label) for label in groups], str).dtype)
            for label, members in groups.items():
                chosen = np.zeros(len(self), bool)
                chosen[self._positions(members)] = True
                refuse(self.rows, chosen & (labels != ""), "{rows} cannot be in two groups")
                labels[chosen] = label
            groups = labels
        rows = without(self.rows, "group", "grouped")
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
        >>> import astropy.units as u
        >>> from opdf_galpy import Tracers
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
        limited = replace(limited[kept], removed=self.removed | by_name(self.rows, reasons))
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
        >>> import astropy.units as u
        >>> from opdf_galpy import Tracers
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
