"""Every column that the rows of `Tracers` may have.

A sample has only those that it knows. Each is a plain array with one entry a tracer, and NaN is a
gap.
"""

from typing import NamedTuple

import astropy.units as u

from ..units import KMS, KPC, MSUN
from .observables import MASYR
from .rows import Rows, count_of


class Column(NamedTuple):
    """The unit of a column, None if it is no Quantity, and the number of axes of each entry."""

    unit: u.UnitBase | None = None
    axes: int = 0


def _with_errors(**units: u.UnitBase | None) -> dict[str, Column]:
    return {name + end: Column(unit) for end in ("", "_error") for name, unit in units.items()}


OBSERVABLES = {  # heliocentric, in the ICRS
    "ra": Column(u.deg),
    "dec": Column(u.deg),
    **_with_errors(distance=KPC, pm_ra_cosdec=MASYR, pm_dec=MASYR, radial_velocity=KMS),
    "pm_correlation": Column(u.one),
    **_with_errors(parallax=u.mas),
}
COLUMNS = OBSERVABLES | {
    # About the host.
    "position": Column(KPC, 1),
    "position_error": Column(KPC, 1),  # of a table of x, y and z
    "velocity": Column(KMS, 1),
    "velocity_covariance": Column(KMS**2, 2),  # with no position, of (v_r, v_t, v_t)
    **_with_errors(r=KPC),
    "v_r": Column(KMS),
    "v_t": Column(KMS),
    # In projection. The two velocities across the sky are outward and around.
    **_with_errors(projected_r=KPC, v_los_rest=KMS, v_sky_r=KMS, v_sky_t=KMS),
    "sight": Column(None, 1),  # the unit vector from the observer
    "sin2_phi": Column(),
    # Where each could have been observed: in radius, then the pairs of limits as they were given.
    "r_min": Column(KPC),
    "r_max": Column(KPC),
    "radius_limits": Column(KPC, 1),
    "distance_limits": Column(KPC, 1),
    # What else was measured.
    **_with_errors(redshift=u.one, magnitude=u.mag, feh=None),
    "labels": Column(None, 1),  # in the order of record["labels"]
    "labels_error": Column(None, 1),
    "blank_errors": Column(),  # the names of the values whose error was blank
    # Which tracer it is, and how it counts.
    "name": Column(),
    "key": Column(),  # a catalogue's second name for it
    "row": Column(),  # its place in the input
    "weight": Column(),
    "membership": Column(),
    "group": Column(),
    "grouped": Column(),
    # A simulation's particle or subhalo.
    "mass": Column(MSUN),
    "id": Column(),
    "subhalo": Column(),
}


def require_declared(rows: Rows) -> None:
    """Refuse a column that is not in `COLUMNS`, or that has another shape."""
    for key, values in rows.items():
        if key not in COLUMNS:
            raise KeyError(f"tracers have no column {key!r}: declare it in schema.COLUMNS")
        if values.ndim != 1 + COLUMNS[key].axes or len(values) != count_of(rows):
            raise ValueError(f"{key} has shape {values.shape}, for {count_of(rows)} tracers")
