"""Finding the column of a table that holds each of our quantities."""

import re
from difflib import get_close_matches
from typing import Any

import astropy.units as u
import numpy as np

from ...tracers.naming import listing
from ...units import KMS
from .column import Column, columns_of
from .vocabulary import (
    ANY,
    ERROR_STEMS,
    FAMILIES,
    FIELDS,
    KNOWN_KEYS,
    LONE_STEMS,
    ON_THE_SKY,
    Field,
    Fields,
    argument,
    key_of,
)

_ERROR = ("error", "err", "unc", "uncertainty", "sigma", "sig", "e", "ivar")
_SIDES = [("m", "p"), ("minus", "plus"), ("lo", "hi"), ("low", "high"), ("low", "up")]
_SIDES += [("lower", "upper"), ("down", "up"), ("neg", "pos"), ("l", "u"), ("1", "2"), ("16", "84")]

_BESIDE_V_R = ("vphi", "vtheta", "vrot", "vphigc")  # which show that vR is about the host


class Columns:
    """The columns of a table, and the user's choices among them."""

    def __init__(self, table: Any, chosen: Any = None, fields: Fields = FIELDS) -> None:
        self.labels, self.all, self.count = list(table.colnames), columns_of(table), len(table)
        self.fields = fields
        self.chosen: dict[str, list[Column]] = {}
        if isinstance(chosen, list | tuple):
            if len(chosen) > len(self.labels):
                raise ValueError(f"columns has {len(chosen)} names for {len(self.labels)} columns")
            chosen = {name: label for name, label in zip(chosen, self.labels, strict=False) if name}
        for name, label in (chosen or {}).items():
            self.require_name(name, "columns")
            labels = [] if label is None else label if isinstance(label, list | tuple) else [label]
            if name in FAMILIES:
                labels = labels if len(labels) == 3 else [f"{label}_{axis}" for axis in "xyz"]
                axes = zip(FAMILIES[name][:3], labels, strict=True)
                self.chosen |= {axis: [self.named(each)] for axis, each in axes}
            elif len(labels) > 1 + name.endswith("_error"):
                raise ValueError(f"columns gives {name} {len(labels)} columns, which is too many")
            elif name.endswith("_error") and (same := self._constant(label)):
                self.chosen[name] = [same]
            else:
                self.chosen[name] = [self.named(each) for each in labels]

    def require_name(self, name: str, keyword: str) -> None:
        """Refuse a key of ``columns=`` or ``units=`` that is not one of our names."""
        fields = self.fields
        names = [*fields, *(f"{key}_error" for key, field in fields.items() if field.unit)]
        if not set(FAMILIES.get(name, [name])) & set(names):
            spelled = [key for key in fields if key_of(str(name)) in fields[key].spellings.split()]
            close = spelled or get_close_matches(str(name), names, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"they are {', '.join(fields)}"
            raise ValueError(f"{keyword} is keyed by our names, and {name!r} is not one; {hint}")

    def _constant(self, label: Any) -> Column | None:
        """Return one error for every row, if ``label`` is such as 2 km/s or 10%."""
        if str(label) in self.labels or not re.match(r"[\d.]+ ?[a-z%]", str(label)):
            return None
        return Column.of(str(label), np.ones(self.count) * u.Quantity(label), key="")

    def named(self, label: Any) -> Column:
        """Return the column that a user calls ``label``."""
        label = str(label)
        place = re.fullmatch(r"col([1-9]\d*)", label)
        nth = self.labels[int(place[1]) - 1 :][:1] if place else []
        for found in (
            [c for c in self.all if c.label == label],
            [c for c in self.all if c.stem == label],
            [c for c in self.all if key_of(label) in (c.key, key_of(c.label))],
            [c for c in self.all if c.label in nth],
        ):
            if len(found) > 1:
                raise ValueError(f"{label!r} may be {_either(found)}: spell it as the table does")
            if found:
                return found[0]
        close = get_close_matches(label, self.labels, 1)
        hint = f"did you mean {close[0]!r}?" if close else self.listed()
        raise ValueError(f"the table has no column {label!r} ('col1' is always the first); {hint}")

    def listed(self) -> str:
        """Name the columns, for a message."""
        return f"its columns are {listing(map(repr, self.labels), shown=30)}"

    def absent(self, name: str, fault: str, more: str = "") -> ValueError:
        """Return the error for a field that no column holds."""
        example = argument("columns", {name: "COLUMN"})
        for column in self.keyed(*self.fields.get(name, Field(None)).spellings.split()):
            if not self.suits(column, name):
                fault += f" (column {column.label!r} is in '{column.unit or column.named_unit}')"
        return ValueError(f"the table has {fault}: {more}name it with {example}; {self.listed()}")

    def suits(self, column: Column, name: str) -> bool:
        """Say whether a column's unit, if it has one, suits the field ``name``."""
        unit, wanted = column.unit or column.named_unit, self.fields[name].unit
        if unit is None or wanted in (None, ANY) or isinstance(unit, u.UnrecognizedUnit):
            return True
        other = u.h if name == "ra" else u.deg if name in ON_THE_SKY else wanted
        return column.is_in(wanted) or column.is_in(other)

    def keyed(self, *keys: str) -> list[Column]:
        """Return the columns with these keys, in that order, that the user has not assigned."""
        taken = [c for name, cs in self.chosen.items() for c in cs if name not in ("name", "group")]
        return [c for key in keys for c in self.all if c.key == key and c not in taken]

    def candidates(self, name: str) -> list[Column]:
        """Return the columns that may hold the field ``name``."""
        if name in self.chosen:
            return self.chosen[name]
        if not (field := self.fields[name]).spellings:
            found = self.keyed(key_of(name))
            return [c for c in found if c.stem.lower().replace(" ", "_") == name]
        found = self.keyed(*field.spellings.split())
        if name == "projected_r":  # an angle can be no other radius
            found += [c for c in self.keyed("r", "radius") if c.is_in(u.deg)]
        elif name == "radial_velocity" and (self.has("r", "v_t") or self.keyed(*_BESIDE_V_R)):
            found = [c for c in found if c not in self.candidates("v_r")]
        elif name == "redshift" and self.keyed("x", "y", "g", "i"):  # a height, or a band
            found = [c for c in found if c.key != "z"]
        # A declared unit outranks a name. A motion in a wrong one stays, for its error to be seen.
        fitting = [c for c in found or self.keyed(*field.fallback.split()) if self.suits(c, name)]
        if not fitting and name.startswith(("pm_", "radial_")):
            return [c for c in found if len(c.key) > 2]
        # A lone letter or a Greek one has other meanings, which a rival gives away.
        vague = ("alpha", "delta", "dm", "cz", "corr", "member", "memb")
        plain = [c for c in fitting if len(c.key) > 1 and c.key not in vague and not c.log]
        return [c for c in fitting if c in plain or c.key == name] or fitting

    def has(self, *names: str) -> bool:
        """Say whether every one of these fields has a column."""
        return all(self.candidates(name) for name in names)

    def errors(self, name: str, value: Column) -> list[Column]:
        """Return the column of the error of ``value``, or the two of its lower and upper one."""
        if f"{name}_error" in self.chosen:
            return self.chosen[f"{name}_error"]
        field, present = self.fields[name], {column.key for column in self.all}
        aliases = [k for k in field.keys if k not in present]
        stems = [value.key, ERROR_STEMS.get(value.key, value.key), *aliases]
        for stem in [*stems, *LONE_STEMS.get(name, [])]:
            if not any(stem in key for key in present):
                continue
            # sigma beside a velocity is a dispersion, r_e an effective radius, e an ellipticity.
            speed = KMS.is_equivalent(field.unit) and (name != "v_c" or stem == "v")
            words = [w for w in _ERROR if not (speed and w.startswith("sig")) and w + stem != "e"]
            after = [w for w in words if len(stem) > 1 or w != "e"]
            found = self._unclaimed(*(w + stem for w in words), *(stem + w for w in after))
            found = [c for c in found if not c.key.endswith("ivar")] or found
            if len({column.key for column in found}) > 1 or len(found) > 2:
                choice = argument("columns", {f"{name}_error": found[0].label})
                raise ValueError(f"the error of {name} may be {_either(found)}: add {choice}")
            if found:  # one column, or VizieR's e_ and E_
                return found
            forms = [f"{stem}{w}{{}}" for w in after] + [f"{w}{stem}{{}}" for w in words]
            forms += [f"{w}{{}}{stem}" for w in words]
            for form, sides in [(form, _SIDES) for form in forms] + [(stem + "{}", _SIDES[1:7])]:
                for low, high in sides:
                    pair = self._unclaimed(form.format(low), form.format(high))
                    if len(pair) == 2 and pair[0].key != pair[1].key:
                        return pair
            if len(bounds := self._unclaimed("b" + stem)) == 2:  # VizieR's b_ and B_
                return bounds
        return []

    def _unclaimed(self, *keys: str) -> list[Column]:
        return self.keyed(*(key for key in dict.fromkeys(keys) if key not in KNOWN_KEYS))


def ambiguity(name: str, found: list[Column]) -> ValueError:
    """Return the error for two columns that may both hold the field ``name``."""
    choice = argument("columns", {name: found[0].label})
    return ValueError(f"{name} may be {_either(found)}: choose one, such as {choice}")


def _either(found: list[Column]) -> str:
    return "the column " + " or ".join(repr(column.label) for column in found)
