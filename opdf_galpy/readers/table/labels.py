"""The columns of a catalogue that describe its stars: metallicity, other labels and variability."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import astropy.units as u
import numpy as np

from ...core import Array
from ...tracers.arguments import each
from ...tracers.epochs import JITTER, combined
from ...tracers.rows import Rows
from .cells import numbers
from .columns import Columns
from .reading import Reader
from .vocabulary import ANY, FIELDS, Field, key_of


def stars_of(reader: Reader, values: Rows, distant: bool) -> Rows:
    """Return the values with one row for each star, and any metallicity of a ``distant`` host's."""
    values = values | (_metallicity(reader) if distant or "feh" in reader.columns.chosen else {})
    for name in values.keys() & {"radial_velocity_error", "v_los_rest_error"}:
        for column in reader.columns.candidates("variable")[:1]:
            with suppress(ValueError):
                flags = numbers(column.data, column.label, {})
                if set(flags[flags > 0]) == {1}:
                    reader.record("variable", [column])
                    values[name] = np.hypot(values[name], JITTER * (flags == 1))
                    note = f"Stars flagged as variable, with {JITTER:g} km/s added to their errors"
                    reader.reading.notes.append(f"{note}: {np.sum(flags == 1)}.")
    values, reader.labels, notes = combined(values, reader.labels)
    reader.reading.notes += notes
    reader.repeats = notes
    return values


def _as_given(reader: Reader, name: str) -> Rows:
    """Return a field and its error as they stand, though they may be logarithms."""
    if not (found := reader.columns.candidates(name)[:1]):
        return {}
    columns = found + reader.columns.errors(name, found[0])
    column, *errors = (replace(each, log=0.0, unit=None, named_unit=None) for each in columns)
    reader.columns.chosen[f"{name}_error"] = errors
    return reader.measured(name, found=[column])


def _metallicity(reader: Reader) -> Rows:
    """Return it, if the table has one that can be read. Impossible values are gaps."""
    if "feh" in reader.columns.chosen:
        return _as_given(reader, "feh")
    missing, values = reader.missing, {}
    reader.missing = [] if missing is None else missing
    with suppress(ValueError):
        values = _as_given(reader, "feh")
    reader.missing = missing
    if not values:
        return values
    error = np.nan_to_num(values.get("feh_error", 0.0))
    possible = (values["feh"] > -7) & (values["feh"] < 3) & (error >= 0) & (error < 3)
    return {name: np.where(possible, value, np.nan) for name, value in values.items()}


def label_of(tracers: Any, name: str, given: Any) -> tuple[Array, Array]:
    """Return a label's values and errors, from columns' names or arrays, alone or as a pair."""
    value, error = given if isinstance(given, tuple) else (given, None)
    if not isinstance(value, str):
        unit = getattr(value, "unit", None) or u.one
        value, error = (
            np.ma.filled(x, np.nan) for x in (value, 0 * unit if error is None else error)
        )
        return each(value, unit, name, len(tracers)), each(error, unit, name, len(tracers))
    known = "feh", tracers.record.get("columns", {}).get("feh")
    if error is None and "feh" in tracers.rows and value in known:
        return tracers.rows["feh"], tracers.rows.get("feh_error", np.zeros(len(tracers)))
    if tracers.table is None:
        raise ValueError(
            f"these tracers have no table to take the column {value!r} from: give the values, as "
            "in with_labels(feh=(values, errors))"
        )
    columns: dict[str, Any] = {"label": value} | ({"label_error": error} if error else {})
    field = Field(ANY, key_of(value), True)
    if key_of(value) in FIELDS["feh"].keys and value not in tracers.table.colnames:
        field, columns = Field(ANY, FIELDS["feh"].spellings, True), {}
    reader = Reader(tracers.table, {"label": field}, columns, missing=tracers.record.get("missing"))
    if not (values := _as_given(reader, "label")):
        raise ValueError(f"the table has no column {value!r}; {reader.columns.listed()}")
    return values["label"], values.get("label_error", np.zeros(len(tracers)))


def column_of(tracers: Any, label: str) -> Array:
    """Return the numbers in any column of the tracers' own table."""
    if tracers.table is None:
        raise ValueError(f"these tracers have no table to take the column {label!r} from")
    column = Columns(tracers.table).named(label)
    return numbers(column.data, column.label, {"name": tracers.names})
