"""A model with no free parameter as a table, and back."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable
from numpy.typing import ArrayLike

from ...core import Array
from ...units import KPC, MSUN, strip
from ..libraries.probing import library, plane_masses
from ..libraries.terms import Native, Term
from ..profiles.definitions import MassDefinition
from ..profiles.profile import FlattenedProfile, Profile, TabulatedProfile
from ..profiles.tabulate import GRID, tabulate
from .component import Component, Constant
from .parameters import Values


class _Stored(Constant):
    """A component read back: it knows its parameters, but no longer how to vary them."""

    def __init__(self, record: Mapping[str, Any], profile: Profile, terms: list[Term]) -> None:
        super().__init__(record["description"], record["name"], profile, terms)
        self.fixed, self.units = _read_numbers(record["parameters"])
        self.settings = self.fixed
        self._derived, self.derived_units = _read_numbers(record["derived"])
        self.is_halo = record["is_halo"]
        self.darkness = record.get("darkness", 2 * self.is_halo)
        if record["mass_definition"]:
            self.definition = MassDefinition.from_meta(record["mass_definition"])

    def derive(self, values: Values) -> dict[str, float]:
        return self._derived


class _NoPlaneError(ValueError):
    """A stored model knows only the spherical average of its disc."""


class _Average(TabulatedProfile):
    """A component that was stored with no column for its plane, where its discs are rebuilt."""

    def __init__(self, r: Array, mass: Array, terms: list[Term]) -> None:
        super().__init__(r, mass)
        self._discs = [term for term in terms if term.flattened]

    def plane_mass(self, r: ArrayLike) -> Array:
        total = self.mass(r)
        for disc in self._discs:
            if not disc.natives:
                raise _NoPlaneError(
                    f"this file holds only the spherical average of its {disc.label}, and not the "
                    "speed in its plane: fit the tracers and the model again"
                )
            parts = [library(native.library).Builder().native(native) for native in disc.natives]
            plane = plane_masses(parts, np.maximum(np.ravel(r), GRID[0]))
            total = total + np.where(
                np.equal(r, 0), 0, plane.reshape(np.shape(r)) - disc.profile.mass(r)
            )
        return total


def to_table(
    components: Sequence[Component], profiles: Sequence[Profile], terms: Sequence[list[Term]]
) -> QTable:
    """The total enclosed mass, and that of each component and of each of its terms."""
    columns: dict[str, Profile] = {}
    records = []
    for i, (component, profile, own) in enumerate(zip(components, profiles, terms, strict=True)):
        column = f"component_{i + 1}"
        names = [column] if len(own) == 1 else [f"{column}_{j + 1}" for j in range(len(own))]
        columns |= dict(zip(names, (term.profile for term in own), strict=True))
        columns[column] = profile
        records.append(
            component.meta
            | {
                "column": column,
                "parameters": _numbers(component.fixed, component.units),
                "derived": _numbers(component.derive(component.fixed), component.derived_units),
                "pieces": [_term(term, name) for term, name in zip(own, names, strict=True)],
            }
        )
    # Every table halves cells of the same grid, so their radii coincide or stand well apart.
    r = np.unique(np.concatenate([tabulate(p.mass, GRID).radii for p in columns.values()]))
    data = {"radius": r * KPC, "enclosed_mass": sum(p.mass(r) for p in profiles) * MSUN}
    data |= {name: columns[name].mass(r) * MSUN for name in sorted(columns)}
    for record, profile, own in zip(records, profiles, terms, strict=True):
        if any(term.flattened for term in own):
            with suppress(_NoPlaneError):
                data[f"{record['column']}_plane"] = profile.plane_mass(r) * MSUN
    return QTable(data, meta={"components": records})


def from_table(table: QTable) -> list[Component]:
    """The components that `to_table` stored."""

    def column(name: str) -> Array:
        values = strip(table[name], KPC if name == "radius" else MSUN, name)
        whole = name != "radius" or np.allclose(values[[0, -1]], GRID[[0, -1]], atol=0)
        if not (whole and np.isfinite(values).all()):
            raise ValueError("the model's table has lost rows or values since it was written")
        return values

    def term(record: Mapping[str, Any]) -> Term:
        natives = tuple(Native(**native) for native in record["natives"])
        profile = TabulatedProfile(column("radius"), column(record["column"]))
        return Term(record["label"], profile, natives, record["flattened"])

    def component(record: Mapping[str, Any]) -> Component:
        r, mass, plane = column("radius"), column(record["column"]), f"{record['column']}_plane"
        terms = [term(entry) for entry in record["pieces"]]
        if plane in table.colnames:
            return _Stored(record, FlattenedProfile(r, mass, column(plane)), terms)
        return _Stored(record, _Average(r, mass, terms), terms)

    try:
        return [component(record) for record in table.meta["components"]]
    except KeyError as error:
        raise ValueError(f"this table does not hold a whole model: it lacks {error}") from None


def _term(term: Term, column: str) -> dict[str, Any]:
    natives = [native._asdict() for native in term.natives]
    return {"label": term.label, "column": column, "flattened": term.flattened, "natives": natives}


def _numbers(values: Values, units: Mapping[str, u.UnitBase]) -> list[dict[str, Any]]:
    return [{"name": k, "value": float(v), "unit": str(units[k])} for k, v in values.items()]


def _read_numbers(rows: list[dict[str, Any]]) -> tuple[dict[str, float], dict[str, u.UnitBase]]:
    return {r["name"]: r["value"] for r in rows}, {r["name"]: u.Unit(r["unit"]) for r in rows}
