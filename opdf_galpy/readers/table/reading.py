"""The one reader of tables: columns as numbers in our units, and an account of how."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import Table

from ...core import Array
from ...tracers.arguments import text_of
from ...tracers.measurements import require_possible
from ...tracers.naming import listing, listing_of, refuse
from ...tracers.rows import Rows
from ...units import UnitError
from . import cells
from .column import DEX, Column
from .columns import Columns, ambiguity
from .vocabulary import ANY, FAMILIES, FIELDS, NOTES, ON_THE_SKY, Fields, argument, unit_of

ANGLES = ("ra", "dec", "l", "b")
SAME_PLACE = 0.01  # degrees: two epochs or roundings of one position
# Catalogues that give no units: a column's key, the keys that mark the catalogue, and the unit.
CATALOGUES = [
    ("distance", "vlossystemic", u.kpc, "Local Volume Database"),
    ("rhalfsphphysical", "vlossystemic", u.pc, "Local Volume Database"),
    ("distadop", "rvadop", u.kpc, "SEGUE"),
    *((key, key, u.pc, "Gaia") for key in ("distancegspphot", "rmedgeo", "rmedphotogeo")),
    ("r", "vc errplus errminus", u.kpc, "Eilers et al."),
]


@dataclass(repr=False)
class Reading:
    """How a table was read: for each of our names, the column, its unit and the unit's source.

    ``unused`` lists the table's other columns, and ``notes`` what was made of unusual cells.
    """

    columns: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        rows = [
            (name, label, self.units.get(name, ""), self.sources.get(name, ""))
            for name, label in self.columns.items()
        ]
        table = Table(rows=rows, names=("quantity", "column", "unit", "unit from"))
        lines = map(str.rstrip, table.pformat(max_lines=-1, max_width=-1, align="<"))
        unused = [f"Not used: {listing(self.unused, shown=20)}."] if self.unused else []
        return "\n".join([*lines, *unused, *self.notes])


class Reader:
    """Reads the ``fields`` of one kind of table. The other keywords are those of `from_table`."""

    def __init__(
        self,
        table: Table,
        fields: Fields = FIELDS,
        columns: Any = None,
        units: Any = None,
        missing: Any = None,
        where: Any = None,
    ) -> None:
        self.fields, self.missing = fields, missing
        self.reading = Reading(notes=[*table.meta.get(NOTES, [])], unused=list(table.colnames))
        self.labels: Rows = {"row": self._rows_where(table, where)} if where else {}
        self.columns = Columns(table[self.labels["row"]] if where else table, columns, fields)
        self.angles: set[str] = set()  # lengths that were given as angles, and are in radians
        self.repeats: list[str] = []  # what was made of repeated spectra
        self.unknown: dict[str, Column] = {}
        self.units: dict[str, Any] = {}
        if not isinstance(units or {}, dict):
            raise TypeError(f'units must be a dict, such as {{"distance": "kpc"}}, not {units!r}')
        for name in sorted(units or {}, key=lambda name: name not in FAMILIES):
            self.columns.require_name(name, "units")
            unit = unit_of(units[name]) or u.one
            if isinstance(unit, u.UnrecognizedUnit):
                raise UnitError(f"units gives {name} the unit {units[name]!r}, which is unknown")
            self.units |= dict.fromkeys(FAMILIES.get(name, [name]), unit)

    def _rows_where(self, table: Table, where: dict[str, Any]) -> np.ndarray:
        """Return the rows in which each of some columns has one of the values given for it."""
        columns, kept = Columns(table), np.ones(len(table), bool)
        for label, given in where.items():
            self._use([column := columns.named(label)])
            held, wanted = cells.comparable(column.data), cells.comparable(given)
            if not (kept := kept & np.isin(held, wanted)).any():
                there = listing(np.unique(text_of(column.data)))
                raise ValueError(f"where leaves no row with {label} = {given}: it holds {there}")
            if len(absent := text_of(given)[~np.isin(wanted, held)]):
                self.reading.notes.append(f"No row has {label} = {listing(absent)}.")
        chosen = " and ".join(f"{label} = {given}" for label, given in where.items())
        self.reading.notes.append(f"Rows kept, with {chosen}: {kept.sum()} of {len(kept)}.")
        return np.flatnonzero(kept)

    def read(self, name: str, found: list[Column] | None = None) -> Rows:
        """Return the field ``name`` and its error, or as much of that as the table has."""
        found = self.columns.candidates(name) if found is None else found
        if not found:
            return {}
        column = found[0]
        raw, unit, source = self._plain(name, column)
        value = self.converted(name, column, raw, unit)
        for rival in found[1:]:
            other, other_unit, _ = self._plain(name, rival)
            other = self.converted(name, rival, other, other_unit)
            slack = SAME_PLACE if name in ANGLES else 0
            if not np.allclose(value, other, rtol=1e-6, atol=slack, equal_nan=True):
                raise ambiguity(name, found)
        self.record(name, [column], unit, source)
        values = {name: value}
        if not self.fields[name].exact:
            values.update(self._error(name, column, values, unit))
        flags = (form.format(column.key) for form in ("l{}", "f{}", "{}lim", "{}limit", "{}flag"))
        for flag in (c for c in self.columns.keyed(*flags) if cells.is_text(c.data)):
            limits = np.isin(np.strings.strip(text_of(flag.data)), [*"<>≤≥", "<=", ">="])
            self._blank(values, limits, f"{name} is only a limit", flag)
        return values

    def filled(self, name: str, found: list[Column] | None = None) -> Rows:
        """Read a field that the table must have, with no gap in it or in its error."""
        if not (values := self.read(name, found)):
            raise self.columns.absent(name, f"no {name}")
        for key, value in values.items():
            self.refuse_blanks(key, ~np.isfinite(value))
        return values

    def refuse_blanks(self, name: str, blank: np.ndarray) -> None:
        """Refuse the column of the field ``name`` if it has gaps, and name their rows."""
        fault = f"column {self.reading.columns[name]!r} is blank in {{rows}}"
        refuse(self.labels, blank, f"{fault}: fill it in, or remove the row")

    def words(self, name: str) -> np.ndarray:
        """Read a field of text that the table must have."""
        if len(found := self.columns.candidates(name)) != 1:
            raise ambiguity(name, found) if found else self.columns.absent(name, f"no {name}")
        self.record(name, found)
        return np.strings.strip(text_of(found[0].data))

    def measured(self, *names: str, found: list[Column] | None = None) -> Rows:
        """Read the components of one measurement, with gaps where zeros stand in for it."""
        values = {key: value for name in names for key, value in self.read(name, found).items()}
        if not names or names[0] not in values:
            return values
        zero = np.all([values[name] == 0 for name in names], axis=0)
        if errors := [values[f"{name}_error"] for name in names if f"{name}_error" in values]:
            unknown = ~np.any(np.array(errors) > 0, axis=0)
            self._blank(values, zero & unknown, f"{names[0]} is zero with no error")
        elif zero.sum() > 2:
            first = np.where(zero | (values[names[0]] != 0), values[names[0]], np.nan)
            label = self.reading.columns[names[0]]
            cells.without_markers(first, label, self.labels, self.missing, [0])
        return values

    def _blank(self, values: Rows, where: np.ndarray, reason: str, *flags: Column) -> None:
        """Make gaps of some rows, and name them."""
        if where.any():
            values |= {key: np.where(where, np.nan, value) for key, value in values.items()}
            names = listing_of(self.labels, where)
            self.reading.notes.append(f"Taken as a gap, since {reason}: {names}.")
            self._use(flags)

    def _error(self, name: str, column: Column, values: Rows, value_unit: Any) -> Rows:
        found, key, value = self.columns.errors(name, column), f"{name}_error", values[name]
        sides, middle = [], value
        for side in found:
            own, raw = side.unit or side.named_unit, self._numbers(side)
            if side.key.endswith("ivar"):
                known = own is not None and not isinstance(own, u.UnrecognizedUnit)
                own = own**-0.5 if known else None
                self._blank(values, raw == 0, f"{side.label} is zero")
                raw = np.sign(raw) / np.sqrt(np.abs(np.where(raw == 0, np.nan, raw)))
            inherits = own is None or own == (column.unit or column.named_unit)
            unit = self.units.get(key, value_unit if inherits else own)
            # The error of a logarithm is one too, unless it is named for the quantity itself.
            bare = re.sub("^(log|ln)", "", column.key)
            linear = bare != column.key and bare in side.key
            log = side.log or DEX * (unit == u.dex) or column.log * (not linear)
            if unit == u.percent:
                sides.append(raw * np.abs(value) / 100)
            elif log:
                sides.append(raw * (step := np.abs(value * log)))
                middle = self._numbers(column) * step if column.log else value
                unit = u.mag if log < 0 else u.dex if log == DEX else u.one
            else:
                ours = value_unit if self.fields[name].unit == ANY else None
                sides.append(self.converted(key, side, raw, unit, ours))
            self.record(key, found, unit, "")
        if len(sides) < 2:
            return {key: sides[0]} if sides else {}
        low, high = np.minimum(*sides), np.maximum(*sides)
        known = np.isfinite(low + middle)
        named_as_errors = any(word in found[0].key for word in ("err", "unc", "minus"))
        named_as_errors |= found[0].key in (f"e{column.key}", f"{column.key}em")
        brackets = known.any() and ((low <= middle) & (middle <= high))[known].all()
        if brackets and not named_as_errors:
            self.reading.notes.append(f"{key} is half the range between its two columns.")
            return {key: (high - low) / 2}
        lower, upper = np.abs(sides)
        return {key: (np.fmin(lower, upper) + np.fmax(lower, upper)) / 2}

    def _numbers(self, column: Column) -> Array:
        values = cells.numbers(column.data, column.label, self.labels)
        return cells.without_markers(values, column.label, self.labels, self.missing)

    def _plain(self, name: str, column: Column) -> tuple[Array, Any, str]:
        """Return a column's numbers, their unit, and where that unit comes from."""
        unit, source = self.unit(name, column)
        angle = (
            cells.sexagesimal(column.data, column.label, self.labels) if name in ANGLES else None
        )
        if angle is None:
            raw = self._numbers(column)
            raw = np.exp(column.log * raw) if column.log else raw
            return raw, u.hourangle if unit == u.h else unit, source
        values, mark = angle
        if mark or name != "ra" or source == "convention" or not unit.is_equivalent(u.deg):
            hours = mark == "h" or (name == "ra" and not mark)
            return values, u.hourangle if hours else u.deg, "sexagesimal form"
        if unit == u.deg and source != "units=" and np.nanmax(values) < 24:
            raise ValueError(
                f"column {column.label!r} is said to be in degrees, but looks like hours, minutes "
                f"and seconds: add {argument('units', {'ra': 'hourangle'})}, or 'deg'"
            )
        return values, unit, source

    def unit(self, name: str, column: Column) -> tuple[Any, str]:
        """Return the unit of the column that holds ``name``, and where it comes from."""
        if name in self.units:
            return self.units[name], "units="
        if column.unit and column.named_unit and column.unit != column.named_unit:
            raise UnitError(
                f"column {column.label!r} is in '{column.unit}', unlike its name: settle it with "
                + argument("units", {name: str(column.named_unit)})
            )
        if column.unit or column.named_unit:
            return column.unit or column.named_unit, "file" if column.unit else "column name"
        present = {other.key for other in self.columns.all}
        for key, marks, unit, catalogue in CATALOGUES:
            if column.key == key and present >= set(marks.split()):
                return unit, catalogue
        if not self.fields[name].conventional:
            self.unknown[name] = column
        return self.fields[name].unit, "convention"

    def converted(
        self, name: str, column: Column, values: Array, unit: Any, wanted: Any = None
    ) -> Array:
        """Return values in the unit ``wanted``, by default our own for the field ``name``."""
        wanted = wanted or self.fields[name.removesuffix("_error")].unit
        if wanted in (ANY, unit):
            return values
        if name.removesuffix("_error") in ON_THE_SKY and unit.is_equivalent(u.rad):
            self.angles.add(name)
            return unit.to(u.rad, values)
        if not unit.is_equivalent(wanted):
            raise UnitError(
                f"column {column.label!r} is in '{unit}', but {name} needs a unit like "
                f"'{wanted}': correct it with {argument('units', {name: str(wanted)})}, or pass "
                f"over the column with {argument('columns', {name: None})}"
            )
        return unit.to(wanted, values)

    def record(self, name: str, found: list[Column], unit: Any = None, source: str = "") -> None:
        """Enter the columns that hold ``name`` in the account."""
        self.reading.columns[name] = ", ".join(dict.fromkeys(column.label for column in found))
        if unit is not None:
            self.reading.units[name] = str(unit)
            self.reading.sources[name] = source + " (log)" * (found[0].log > 0) if str(unit) else ""
        self._use(found)

    def _use(self, found: Sequence[Column]) -> None:
        used = {label for column in found for label in column.sources}
        self.reading.unused = [label for label in self.reading.unused if label not in used]

    def checked(self, values: Rows) -> Rows:
        """Refuse, all in one message, columns whose unit nothing gives; then impossible values."""
        if not self.unknown:
            require_possible(values, self.labels)
            return values
        wanted = {name: str(self.fields[name].unit).replace(" ", "") for name in self.unknown}
        for family, names in FAMILIES.items():
            if set(names[:3]) <= set(wanted):
                unit = wanted[names[0]]
                wanted = {k: v for k, v in wanted.items() if k not in names} | {family: unit}
        labels = ", ".join(repr(column.label) for column in self.unknown.values())
        other = ""
        if "distance" in wanted and self.columns.has("parallax"):
            other = f". To use the parallax instead, add {argument('columns', {'distance': None})}"
        raise UnitError(
            f"the table gives no unit for {labels}: add {argument('units', wanted)}, with the "
            f"right unit in each place{other}"
        )
