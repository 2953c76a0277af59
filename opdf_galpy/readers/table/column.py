"""One column with its name taken apart, and the columns that others stand for together."""

import re
from dataclasses import dataclass, replace
from typing import Any

import astropy.units as u
import numpy as np

from ...tracers.arguments import text_of
from ...tracers.frames import is_coordinate, observables_of
from ...tracers.observables import LIGHT
from .cells import is_text, numbers
from .vocabulary import KNOWN_KEYS, internal_unit, key_of, split_label, unit_of

DEX = float(np.log(10))
# Before a name: "coords.", as astropy writes a SkyCoord, or the mark of a match with Gaia.
_PREFIX = re.compile(r"(?i)^[a-z_]\w+\.(?=[a-z]\w*$)|^gaia_?(e?dr\d)?_(?=pm|parallax|phot_g)")
_WITH_ERROR = re.compile(r"(\W*\d.*?)(?:(?:±|\+/-)(.+)|[\^_] *[-+]([^^_]+)[\^_] *[-+](.+))")


@dataclass(frozen=True, eq=False)
class Column:
    """One column, with its name taken apart."""

    label: str  # as in the table
    stem: str  # without the unit
    key: str  # and without case or punctuation
    data: Any
    unit: Any  # from the file
    named_unit: Any  # from the label
    log: float  # if it holds logarithms of a quantity in that unit, ln of their base; else 0
    sources: tuple[str, ...]  # the table's columns that it is made from

    @classmethod
    def of(cls, label: str, data: Any, **changes: Any) -> "Column":
        stem, named_unit = split_label(label)
        stem = stem if key_of(stem) in KNOWN_KEYS else _PREFIX.sub("", stem)
        unit = unit_of(getattr(data, "unit", None))
        dex = isinstance(unit, u.DexUnit) or unit == u.dex
        unit = unit_of(getattr(unit, "physical_unit", None)) if dex else unit
        named = re.match(r"(?:e|err|error|unc|sig|sigma)?(log|ln)", key_of(stem))
        log = 1.0 if named and named[1] == "ln" else DEX * bool(dex or named)
        whole = cls(label, stem, key_of(stem), data, unit, named_unit, log, (label,))
        return replace(whole, **changes)

    def is_in(self, kind: u.UnitBase) -> bool:
        """Say whether the column is declared to be in a unit of this kind."""
        unit = self.unit or self.named_unit
        return unit is not None and bool(unit.is_equivalent(kind))


def columns_of(table: Any) -> list[Column]:
    """Return the columns of a table, each with one number or word a row."""
    found = [part for label in table.colnames for part in _parts(label, table[label])]
    return _from_simbad(found + _joined_angles({column.key: column for column in found}))


def _parts(label: str, data: Any) -> list[Column]:
    """Return a column, or the several that a SkyCoord, vectors or 5.0 ± 0.2 stand for."""
    if is_coordinate(data):
        held = {name: v * internal_unit(name) for name, v in observables_of(data).items()}
        return [Column.of(f"{label}.{k}", v, sources=(label,)) for k, v in held.items()]
    if not isinstance(data, np.ndarray):  # a Time, or another object of astropy's
        return []
    whole = Column.of(label, data)
    if data.shape[1:] == (3,):
        key = {"x": "pos", "xyz": "pos", "coordinates": "pos", "vxyz": "v"}.get(
            whole.key, whole.key
        )
        return [
            replace(
                whole, label=f"{label}_{a}", stem=f"{whole.stem}_{a}", key=key + a, data=data[:, i]
            )
            for i, a in enumerate("xyz")
        ]
    if data.dtype.kind != "U" or not any(map(_WITH_ERROR.fullmatch, text_of(data[:200]).flat)):
        return [whole]
    cells = [(_WITH_ERROR.fullmatch(cell) or [cell] * 2 + [""] * 3) for cell in text_of(data).flat]
    value, low, high = np.array([(c[1], c[2] or c[3], c[2] or c[4]) for c in cells]).T
    error = replace(whole, label=f"{label} ±", stem="", key=f"e{whole.key}")
    return [replace(whole, data=value), replace(error, data=low), replace(error, data=high)]


def _from_simbad(found: list[Column]) -> list[Column]:
    """Add the errors that SIMBAD's ellipse stands for, and put a redshift's error in km/s."""
    by_key = {re.sub(r"(maj|min)a$", r"\1", column.key): column for column in found}
    ellipse = [by_key.get(f"pmerr{end}") for end in ("maj", "min", "angle")]
    if len(parts := [column for column in ellipse if column]) == 3:
        major, minor, angle = (numbers(part.data, part.label, {}) for part in parts)
        angle = np.radians(np.where(np.abs(angle) <= 360, angle, 90))  # east of north
        sin, cos = np.sin(angle), np.cos(angle)
        east, north = np.hypot(major * sin, minor * cos), np.hypot(major * cos, minor * sin)
        rho = (major**2 - minor**2) * sin * cos / np.where(east * north > 0, east * north, np.inf)
        both = replace(parts[0], label="pm_err ellipse", sources=tuple(p.label for p in parts))
        found += [replace(both, key="epmra", data=east), replace(both, key="epmdec", data=north)]
        found += [replace(both, key="pmcorr", data=rho, unit=None)]
    if (kind := by_key.get("rvztype")) and (error := by_key.get("rvzerr")):
        scale = np.where(text_of(kind.data) == "z", LIGHT, 1)
        found[found.index(error)] = replace(
            error, data=numbers(error.data, error.label, {}) * scale
        )
    return found


def _joined_angles(by_key: dict[str, Column]) -> list[Column]:
    """Return ra and dec from the columns RAh, RAm, RAs and DE-, DEd, DEm, DEs of a journal."""
    joined = []
    for name, stem, first, unit in [("ra", "ra", "h", u.hourangle)] + [
        ("dec", stem, "d", u.deg) for stem in ("de", "dec")
    ]:
        parts = [by_key[stem + end] for end in (first, "m", "s") if stem + end in by_key]
        if [part.key for part in parts[:2]] != [stem + first, stem + "m"]:
            continue
        whole, *rest = (numbers(part.data, part.label, {}) for part in parts)
        size = np.abs(whole) + sum(np.abs(v) / 60 ** (i + 1) for i, v in enumerate(rest))
        negative = np.any([np.signbit(value) for value in (whole, *rest)], axis=0)
        sign = by_key.get(stem + "minus") or by_key.get(stem + "sign")
        if sign and is_text(sign.data):
            negative |= np.strings.strip(text_of(sign.data)) == "-"
        elif name == "dec" and not sign and parts[0].data.dtype.kind in "iu" and 0 in whole:
            raise ValueError(
                f"column {parts[0].label!r} holds whole numbers, which cannot tell -00 from +00: "
                "put the signs in a column 'DE-', or give the declination in one column"
            )
        labels = tuple(part.label for part in ([sign] if sign else []) + parts)
        angle = np.where(negative, -size, size)
        joined.append(Column(" ".join(labels), name, name, angle, unit, None, 0, labels))
    return joined
