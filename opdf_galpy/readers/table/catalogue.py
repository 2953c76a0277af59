"""What kind of catalogue a table is, and which of its columns make the tracers."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable, Table

from ...tracers.arguments import label_rows, text_of
from ...tracers.frames import own_frame
from ...tracers.labels import labelled
from ...tracers.rows import Rows
from . import questions
from .cells import is_text, numbers
from .centred import centred_fields
from .columns import Columns, ambiguity
from .reading import Reader
from .sky import DISTANCES, sky_fields
from .vocabulary import LIMITS, POSITION, VELOCITY

MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
BANDS = ("g", "v", "r", "i", "h", "k", "ks", "j", "app")
VERDICTS = dict.fromkeys(["true", "t", "yes", "y", "m"], "1")
VERDICTS |= dict.fromkeys(["false", "f", "no", "n", "nm"], "0")


def as_table(source: Any) -> Table:
    """Return an astropy table of a size that can be read."""
    if isinstance(source, str) or hasattr(source, "__fspath__"):
        raise TypeError(f"from_table takes a table: read the file {source} with Tracers.read")
    if hasattr(source, "reset_index"):  # a pandas DataFrame, whose index may hold the names
        if source.index.name is None and source.index.dtype.kind not in "iu":
            source = source.rename_axis("id")
        named = source.index.name is not None and source.index.name not in source.columns
        source = Table.from_pandas(source.rename(columns=str), index=named)
    table = source.copy(copy_data=False) if isinstance(source, Table) else QTable(source)
    if not len(table):
        raise ValueError("the table has no rows")
    require_size(len(table), len(table.colnames))
    return table


def require_size(rows: int, columns: int) -> None:
    """Refuse a table beyond the stated limits."""
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise ValueError(
            f"the table has {rows:,} rows and {columns:,} columns, and the limit is {MAX_ROWS:,} "
            f"and {MAX_COLUMNS:,}: select fewer, or stream an HDF5 file with ChunkedTracers"
        )


def interpret(
    table: Table, frame: Any, host: Any, cosmology: Any, **options: Any
) -> tuple[dict[str, Any], Rows]:
    """Return the fields of `Tracers`, and the observable limits that the table sets, in kpc."""
    reader = Reader(table, **options)
    columns, reading = reader.columns, reader.reading
    reader.labels = _labels(reader)
    limits = {key: value for name in LIMITS for key, value in reader.read(name).items()}
    weights = reader.read("weight").get("weight")
    reader.labels = label_rows(columns.count, weights, rows=reader.labels) | {
        f"limit {key}": value for key, value in limits.items()
    }
    carried = _membership(reader) | _magnitude(reader)
    if _is_on_the_sky(columns, host):
        frame = own_frame(*table.itercols()) if frame is None else frame
        fields = sky_fields(reader, carried, frame, host, cosmology)
    elif frame is None:
        fields = centred_fields(reader, carried, host, cosmology)
    else:
        raise ValueError(
            "frame= needs sky positions, ra and dec or l and b, and this table is read as already "
            f"centred on its host; {columns.listed()}"
        )
    questions.ask_about_tracers(reader)
    if not any(name.endswith("_error") for name in reading.columns):
        reading.notes.append("No columns of errors were found.")
    fields["record"] |= {"columns": reading.columns, "units": reading.units}
    fields["record"] |= {"notes": reader.repeats} if reader.repeats else {}
    if reader.missing is not None:
        fields["record"]["missing"] = np.ravel(reader.missing).tolist()
    rows = fields["rows"]
    limits = {key: rows.pop(f"limit {key}") for key in limits}
    if "feh" in rows:
        own = rows["feh"], rows.get("feh_error", 0 * rows["feh"])
        fields |= labelled(rows, fields["record"], {"feh": own}, None)
    return fields | {"reading": reading, "source_table": table}, limits


def _membership(reader: Reader) -> Rows:
    """Return the probabilities of membership, which may be given in per cent, or as yes or no."""
    found = reader.columns.candidates("membership")
    if len(found) == 1 and is_text(found[0].data):
        words = np.strings.lower(np.strings.strip(text_of(found[0].data))).tolist()
        found = [replace(found[0], data=np.array([VERDICTS.get(word, word) for word in words]))]
    values = reader.read("membership", found)
    chance = values.get("membership", np.zeros(1))
    # A few whole numbers may be classes, or a marker.
    if 50 < chance.max() <= 100 and len(np.unique(chance[chance > 1])) > 3:
        reader.reading.notes.append("The memberships run above 1, and were taken as per cent.")
        return {"membership": chance / 100}
    return values


def _magnitude(reader: Reader) -> Rows:
    """Return the first column of apparent magnitudes. Impossible ones are gaps, and not refused."""
    columns = reader.columns
    if "magnitude" in columns.chosen:
        return reader.read("magnitude")
    for column in columns.candidates("magnitude") + [
        c for c in columns.keyed(*BANDS) if c.is_in(u.mag)
    ]:
        with suppress(ValueError):
            values = numbers(column.data, column.label, {})
            possible = (values > -9) & (values < 40)
            if possible.any() and np.median(values[possible]) > 7:  # not absolute ones
                reader.record("magnitude", [column], u.mag, "convention")
                return {"magnitude": np.where(possible, values, np.nan)}
    return {}


def _labels(reader: Reader) -> Rows:
    """Return the names, from the first column that has them all, the keys and the groups."""
    columns = reader.columns
    if len(groups := columns.candidates("group")) > 1:
        raise ambiguity("group", groups)
    names = columns.candidates("name")
    if len(names) > 1:
        names = [min(names, key=lambda c: np.sum(np.strings.strip(text_of(c.data)) == ""))]
    for name, found in [("name", names), ("group", groups)]:
        if found:
            reader.record(name, found)
    grouping, naming = (found[0].data if found else None for found in (groups, names))
    labels = label_rows(columns.count, groups=grouping, names=naming, rows=reader.labels)
    return labels | ({"key": text_of(keys[0].data)} if (keys := columns.keyed("key")) else {})


def _is_on_the_sky(columns: Columns, host: Any) -> bool:
    has = columns.has
    asked = {name for name, found in columns.chosen.items() if found}
    offsets = has("xi", "eta") and host is not None and (not isinstance(host, dict) or "ra" in host)
    offsets &= not has("projected_r")
    chosen_centred = asked & {*POSITION, "r", "v_r", "v_t", "projected_r"}
    if chosen_centred or not (has("ra", "dec") or has("l", "b") or offsets):
        return False
    if isinstance(host, dict) and "ra" not in host and has("projected_r"):
        return False
    placed = host is not None or any(map(has, DISTANCES))
    moving = has("radial_velocity") or has("pm_dec") or has("pm_b")
    centred = (has("r") or has("projected_r")) and (has("v_t") or has("v_los_rest"))
    return (placed and moving) or not (centred or has(*POSITION, *VELOCITY))
