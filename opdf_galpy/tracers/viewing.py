"""The ways to move a sample to another origin, or to see it from elsewhere."""

from dataclasses import replace
from typing import Any, Self

import astropy.units as u
import numpy as np

from ..units import KMS, KPC
from . import centring, vectors
from .arguments import vector
from .held import Held
from .rows import Rows, without
from .vectors import Observer, cartesian_rows


class Viewing(Held):
    """The methods of `Tracers` that change the frame."""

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
        >>> import astropy.units as u
        >>> from opdf_galpy import Tracers
        >>> x, v = [[3, 4, 0], [0, 0, 20]] * u.kpc, [[0, 0, 90], [0, 60, 80]] * u.km / u.s
        >>> stars = Tracers.from_cartesian(x, v)
        >>> print(stars.centred([0, 0, 12] * u.kpc).r)
        [13.  8.] kpc
        """
        centring.refuse_other_words(centre=centre, bulk_velocity=bulk_velocity)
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
        >>> import astropy.units as u
        >>> from opdf_galpy import Tracers
        >>> x, v = [[3, 4, 0], [0, 0, 20]] * u.kpc, [[0, 0, 90], [0, 60, 80]] * u.km / u.s
        >>> stars = Tracers.from_cartesian(x, v)
        >>> print(stars.seen_from([0, 0, 1]).v_los_rest)
        [-90. -80.] km / s
        """
        if (direction is None) == (observer is None):
            raise ValueError("give seen_from either a direction or observer=, a position")
        if self.projected_span or "ra" in self.rows:
            raise ValueError("seen_from is for simulated tracers with no cut in projected radius")
        rows = without(self._vectors("seen_from"), "sight", "projected_r_error", "v_los_rest_error")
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
        if "position_error" in rows:
            rows["r_error"] = vectors.radial_error(rows)
        total = place + self.record.get("centre_kpc", 0.0)
        return replace(self, rows=rows, record=self.record | {"centre_kpc": total.tolist()})

    def _vectors(self, purpose: str) -> Rows:
        if "position" not in self.rows:
            raise ValueError(f"{purpose} needs 3D positions and velocities, which these lack")
        return self.rows
