"""A catalogue of what is seen from the Sun: sky positions, distances and motions."""

from typing import Any

import numpy as np

from ...core import Array
from ...tracers.distances import with_distance
from ...tracers.frames import offset_from
from ...tracers.hosts import HOST_EXAMPLE, described
from ...tracers.measurements import on_the_sky
from ...tracers.rows import Rows
from ...tracers.vectors import norm, triad
from ...units import UnitError
from .cells import numbers
from .columns import Columns
from .labels import stars_of
from .questions import choices
from .reading import Reader
from .vocabulary import argument

DISTANCES = ("distance", "distance_modulus", "parallax")
_ANGLES = (("ra", "dec"), ("l", "b"))
GALACTIC_REST = ("vgsr", "vlosgsr", "rvgsr", "velocitygsr")


def sky_fields(
    reader: Reader, carried: Rows, frame: Any, host: Any, cosmology: Any
) -> dict[str, Any]:
    """Return the fields of `Tracers`, for a table of sky positions."""
    values = reader.checked(_sky_values(reader, host) | carried)
    if {"distance", "distance_modulus"} <= values.keys():
        _require_agreement(values, reader.reading.columns)
    values, notes = with_distance(values, host)
    reader.reading.notes += notes
    values = stars_of(reader, values, host is not None)
    return on_the_sky(values, reader.labels, frame, host, cosmology)


def recession(reader: Reader, host: Any) -> Rows:
    """Return the heliocentric velocity or, where that suits the host better, the redshift."""
    columns = reader.columns
    far = isinstance(host, dict) and ("redshift" in host or "distance" not in host)
    by_redshift = host is not None and (far or not columns.has("radial_velocity"))
    if columns.chosen.get("redshift") or (
        by_redshift and not columns.chosen.get("radial_velocity")
    ):
        return reader.measured("redshift") or reader.measured("radial_velocity")
    return reader.measured("radial_velocity")


def _pair(columns: Columns, usual: tuple[str, str], other: tuple[str, str]) -> tuple[str, ...]:
    """Return whichever pair of components the table has, if any."""
    for pair in (other, usual) if columns.chosen.get(other[0]) else (usual, other):
        if columns.has(*pair):
            return pair
    for first, second in (usual, usual[::-1], other, other[::-1]):
        if columns.has(first):
            raise columns.absent(second, f"{first} but no {second}")
    return ()


def _sky_values(reader: Reader, host: Any) -> Rows:
    columns = reader.columns
    motions = _pair(columns, ("pm_ra_cosdec", "pm_dec"), ("pm_l_cosb", "pm_b"))
    asked = [name for name in DISTANCES if columns.chosen.get(name)]
    if len(asked) > 1:
        raise ValueError(f"columns names {' and '.join(asked)}: keep one of them")
    values = _positions(reader, host)
    if not asked and _is_cone_search(reader, *values.values()):
        reader.reading.notes.append("Column 'dist' is the angle from a cone search's centre.")
        asked = ["parallax"]
    distances = asked or [name for name in DISTANCES[:2] if columns.has(name)]
    distances = distances or ["parallax"] * columns.has("parallax")
    if not distances and host is None:
        more = f"for tracers of another galaxy add {HOST_EXAMPLE}; if it has a distance, "
        raise columns.absent("distance", "sky positions but no distance", more)
    for name in distances:
        values |= reader.measured(name)
    values |= reader.measured(*motions)
    if motions:  # a name that mentions the other pair of motions is not this pair's
        other = ("pml", "mul") if "pm_dec" in values else ("pmra", "rhopmra")
        found = columns.candidates("pm_correlation")
        own = [c for c in found if not c.key.startswith(other)]
        values |= reader.read("pm_correlation", columns.chosen.get("pm_correlation", own))
    if not columns.chosen.get("v_los_rest") and (speeds := recession(reader, host)):
        return values | speeds
    at_rest = columns.candidates("v_los_rest") or columns.keyed(*GALACTIC_REST) * (host is None)
    v_r = [c for c in columns.keyed("vr") if columns.suits(c, "v_r")]
    if v_r and not at_rest and "radial_velocity" not in columns.chosen:
        use, drop = choices("radial_velocity", v_r[0])
        raise ValueError(
            f"column {v_r[0].label!r} stands beside other components about the host. If it is "
            f"heliocentric all the same, add {use}; if not, name another, or add {drop}"
        )
    return values | reader.measured("v_los_rest", found=at_rest)


def _positions(reader: Reader, host: Any) -> Rows:
    """Return two angles on the sky. In degrees with no unit, they may be radians or hours."""
    if not any(reader.columns.has(*pair) for pair in _ANGLES):
        return offset_from(
            described(host), **reader.checked(reader.read("xi") | reader.read("eta"))
        )
    lon, lat = _pair(reader.columns, *_ANGLES)
    values = reader.read(lon) | reader.read(lat)
    known = np.isfinite(values[lon] + values[lat])
    if reader.reading.sources[lon] != "convention" or known.sum() < 4:
        return values
    along, up = np.abs(values[lon][known]), values[lat][known]
    # In hours, a round field is fifteen times too narrow.
    narrow = np.ptp(up) > 5 * np.ptp(along) * np.cos(np.radians(up.mean()))
    if along.max() <= 2 * np.pi and np.abs(up).max() <= np.pi / 2:
        guess = {lon: "rad", lat: "rad"}
    elif lon == "ra" and along.max() <= 24 and (narrow or (np.ptp(up) > 10 and host is None)):
        guess = {lon: "hourangle"}
    else:
        return values
    raise UnitError(
        f"column {reader.reading.columns[lon]!r} has no unit, and its values are too small to be "
        f"sure of degrees: add {argument('units', guess)}, or 'deg'"
    )


def _is_cone_search(reader: Reader, lon: Array, lat: Array) -> bool:
    """Say whether Gaia's ``dist`` obeys the triangle inequality, as angles from a point do."""
    columns = reader.columns
    found = columns.candidates("distance")
    if [c.label.lower() for c in found] != ["dist"] or "distance" in reader.units:
        return False
    if not (columns.keyed("sourceid") and columns.has("parallax")) or found[0].unit:
        return False
    angle = numbers(found[0].data, found[0].label, reader.labels)
    step = np.degrees(2 * np.arcsin(norm(np.diff(triad(lon, lat)[0], axis=0)) / 2))
    near, far = np.abs(np.diff(angle)), angle[1:] + angle[:-1]
    return len(angle) > 2 and bool(np.all((near < step + 1e-6) & (step < far + 1e-6)))


def _require_agreement(values: Rows, read: dict[str, str]) -> None:
    apart = np.abs(5 * np.log10(values["distance"]) + 10 - values["distance_modulus"])
    if np.isfinite(apart).any() and np.nanmedian(apart) > 0.043:  # 2% in distance
        options = (argument("columns", {name: read[name]}) for name in DISTANCES[:2])
        raise ValueError(f"the distance and the modulus disagree: add {' or '.join(options)}")
