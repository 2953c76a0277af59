"""A catalogue that is centred on its host: vectors, radii and speeds, or projected radii."""

from typing import Any

import astropy.units as u
import numpy as np

from ...tracers.measurements import about_the_host, in_host_frame, require_at_rest
from ...tracers.record import projected_length
from ...tracers.rows import Rows
from .columns import Columns
from .labels import stars_of
from .reading import Reader
from .sky import GALACTIC_REST, recession
from .vocabulary import FIELDS, POSITION, VELOCITY, argument

CENTRED = ("r", "v_r", "v_t", "projected_r", "v_los_rest", "sin2_phi", "v_sky_r", "v_sky_t")


def centred_fields(reader: Reader, carried: Rows, host: Any, cosmology: Any) -> dict[str, Any]:
    """Return the fields of `Tracers`, for a table with no sky positions.

    With projected radii, a ``host`` turns angles into lengths and puts velocities in its frame.
    """
    values, record = _centred_values(reader, host is not None), {"frame": "host-centred"}
    if host is not None and "projected_r" not in values:
        raise ValueError(
            "host= needs sky positions or projected radii, and this table is read as already "
            f"centred on its host; {reader.columns.listed()}"
        )
    speeds = {} if host is None or "v_los_rest" in values else recession(reader, host)
    reader.checked(values | speeds | carried)
    if host is not None:
        at_rest, known = in_host_frame(speeds | carried, reader.columns.count, host, cosmology)
        values, record = values | (at_rest if speeds else {}), record | known
    for name in reader.angles & values.keys():
        if host is None:
            raise ValueError(
                "the positions are angles, which need the distance of the host: add "
                'host={"distance": KPC} (--host distance=KPC)'
            )
        values[name] = projected_length(values[name] * u.rad, record, name).value
    values |= carried
    if "projected_r" in values:
        values = stars_of(reader, values, True)
    return about_the_host(values, reader.labels) | {"record": record}


def _centred_values(reader: Reader, hosted: bool) -> Rows:
    columns, has = reader.columns, reader.columns.has
    values: Rows = {}
    asked = any(columns.chosen.get(name) for name in CENTRED[:5])
    radii = has("r") or has("projected_r")
    if has(*POSITION) and not asked and (has("v_x") or not radii):
        for name in (*POSITION, *VELOCITY):
            if not has(name):
                raise columns.absent(name, f"x, y and z but no {name}")
            values |= reader.read(name)
        if reader.angles:
            raise ValueError(
                "x and y are angles, unlike z: give all three as lengths, or leave z out"
            )
        return values
    offsets = ("xi", "eta") if has("xi", "eta") else ("x", "y")
    if not radii and not (has(*offsets) and (asked or not has("v_x"))):
        raise _no_positions(columns, hosted)
    found = _settled(columns, hosted)
    for name in CENTRED:
        read = reader.measured if name == "v_los_rest" else reader.read
        values |= read(name, found=found[name])
    if not radii:  # offsets on the sky
        values["projected_r"] = np.hypot(*(reader.read(name)[name] for name in offsets))
        if offsets == ("xi", "eta"):
            values["projected_r"] = np.arctan(np.radians(values["projected_r"]))
        if len(reader.angles & {"x", "y"}) == 1:
            raise ValueError(
                "one of x and y is an angle, and the other a length: check their units"
            )
        reader.angles |= {"projected_r"} if "x" in reader.angles or "xi" in offsets else set()
    if found["v_los_rest"] and found["v_los_rest"][0].key != "vlosrest":
        subject = f"column {found['v_los_rest'][0].label!r}"
        require_at_rest(values["v_los_rest"], subject, "subtract the systemic velocity")
    return values


def _settled(columns: Columns, hosted: bool) -> dict[str, Any]:
    """Return the columns of a spherical or projected table, or ask what the doubtful ones are."""
    found = {name: columns.candidates(name) for name in CENTRED}
    doubtful = {
        name: [c for c in found[name] if c.stem != name and name not in columns.chosen]
        for name in ("r", "v_r")
    }
    if len(exact := [c for c in found["r"] if c.stem == "r"]) == 1:
        found["r"], doubtful["r"] = exact, []
    if bool(found["v_sky_r"]) != bool(found["v_sky_t"]):
        raise ValueError("give both v_sky_r and v_sky_t, the two velocities across the sky")
    if found["v_t"]:
        if doubtful["r"] and columns.has("z", "v_z"):
            raise ValueError(
                "the columns R, v_R, v_T, z and v_z look cylindrical: give x, y, z, v_x, v_y and "
                f"v_z, or say that they are spherical with {argument('columns', {'r': 'COLUMN'})}"
            )
        if not found["v_r"]:
            raise columns.absent("v_r", "v_t but no v_r")
        return found
    questions = {}
    if doubtful["r"] and doubtful["r"][0].key in ("r", "radius") and not found["projected_r"]:
        questions["projected_r"] = doubtful["r"][0].label
    if doubtful["v_r"]:
        found["v_r"] = []
    if not found["v_r"] and not found["v_los_rest"]:
        projected = bool(found["projected_r"]) or not found["r"]
        found["v_los_rest"] = columns.keyed("vz") * projected
        keys = ["vz", *FIELDS["radial_velocity"].spellings.split(), *GALACTIC_REST, "v", "velocity"]
        speeds = columns.keyed(*keys) + columns.candidates("redshift")
        heliocentric = hosted and (columns.has("radial_velocity") or columns.has("redshift"))
        if not (speeds or projected or questions):  # projected radii alone are photometry
            raise columns.absent("v_los_rest", "radii but no velocity (v_r or v_los_rest)")
        if speeds and not found["v_los_rest"] and not heliocentric:
            questions["v_los_rest"] = speeds[0].label
    if questions:
        meanings = {
            "projected_r": "may be a projected radius (projected_r) or a true one (r)",
            "v_los_rest": "may be along the line of sight in the host's rest frame (v_los_rest), "
            "radial about the host (v_r), or heliocentric, which needs host= (--host)",
        }
        asked = "; ".join(f"column {label!r} {meanings[name]}" for name, label in questions.items())
        raise ValueError(f"{asked}. Say which, such as {argument('columns', questions)}")
    return found


def _no_positions(columns: Columns, hosted: bool) -> ValueError:
    if columns.labels[0] == "col1":
        names = ("ra", "dec", "radial_velocity") if hosted else (*POSITION, *VELOCITY)
        example = {name: f"col{number}" for number, name in enumerate(names, 1)}
        rest = (
            ". Projected radii are projected_r, and need a unit"
            if hosted
            else ", and give their units. Stars of another galaxy need ra, dec, radial_velocity "
            "and host= (--host)"
        )
        return ValueError(
            f"the table has {len(columns.labels)} columns and no header: say which is which, such "
            f"as {argument('columns', example)}{rest}"
        )
    for name, partner in [("ra", "dec"), ("dec", "ra")]:
        if columns.has(name):
            return columns.absent(partner, f"{name} but no {partner}")
    choice = argument("columns", {"ra": "COLUMN", "dec": "COLUMN"})
    return ValueError(
        "the table has no positions that are recognised (ra and dec; l and b; x, y and z; r; xi "
        f"and eta; or projected_r): name them, such as {choice}; {columns.listed()}"
    )
