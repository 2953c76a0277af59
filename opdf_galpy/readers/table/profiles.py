"""A table of a galaxy's light: a profile of density, or the positions of its stars."""

from dataclasses import replace
from os import PathLike
from typing import Any

import astropy.units as u
import numpy as np

from ...tracers.density import Profile
from ...tracers.rows import taken, without
from ...tracers.tracers import Tracers
from ...units import KMS, KPC
from . import questions
from .catalogue import as_table
from .cells import is_text
from .column import DEX, Column
from .formats import read_table
from .reading import Reader
from .vocabulary import BRIGHTNESS, CURVE, PROFILE, argument

MAGNITUDES = -0.4 * DEX  # as a `Column.log`
SHORT = 200  # rows, under which a table of radii is more likely a profile than photometry


def is_table(source: Any) -> bool:
    """Say whether a density is given as a table or a file."""
    if isinstance(source, str):
        return source != "sample"
    return isinstance(source, PathLike) or hasattr(source, "keys")


def _table(source: Any) -> Any:
    return read_table(source) if isinstance(source, str | PathLike) else as_table(source)


def read_radial_density(source: Any, **options: Any) -> Profile | Tracers:
    """Return a profile in space or, if the table has positions on the sky, its stars."""
    table, chosen = _table(source), options.get("columns") or ()
    if "density" not in chosen and any(map(Reader(table, **options).columns.has, ("ra", "l"))):
        return Tracers.from_table(table, **options)
    reader = Reader(table, CURVE, **options)
    values = reader.checked(reader.filled("r")) | reader.filled("density")
    if (error := values.get("density_error")) is None:
        reader.reading.notes.append("No errors were found: they are taken to be 10%.")
    return Profile(values["r"] * KPC, values["density"], error, np.ones(1), reader.reading)


def read_density(source: Any, host: Any = None, **options: Any) -> Profile | Tracers:
    """Return a profile or, if the table has none, its stars about the ``host`` of a record."""
    reader = Reader(table := _table(source), PROFILE, **options)
    columns = reader.columns
    # VizieR gives each row of a profile the position of its galaxy.
    along = [column for name in ("ra", "l", "xi") for column in columns.candidates(name)]
    placed = bool(along) and len(np.unique(along[0].data)) > columns.count / 5
    if columns.chosen.get("surface_density") or (columns.has("surface_density") and not placed):
        return _profile(reader)
    if isinstance(chosen := options.get("columns") or {}, dict):
        radii = [] if placed else _radii(reader)[:1]
        _require_stars(reader, radii)
        chosen = without(chosen, "r", "surface_density")
        options["columns"] = chosen | ({"projected_r": radii[0].label} if radii else {})
    host = host and {k: host[k] for k in ("ra", "dec", "distance", "radial_velocity") if k in host}
    return Tracers.from_table(table, host=host, **options)


def read_profile(path: Any, **options: Any) -> Profile:
    """Return the profile in a file that may be nothing else."""
    return _profile(Reader(read_table(path), PROFILE, **options))


def _radii(reader: Reader) -> list[Column]:
    return reader.columns.candidates("projected_r") or reader.columns.chosen.get("r", [])


def _profile(reader: Reader) -> Profile:
    questions.ask_about_objects(reader)
    found = [_on_its_scale(reader, c) for c in reader.columns.candidates("surface_density")]
    values = reader.checked(reader.filled("projected_r", _radii(reader)))
    values |= reader.filled("surface_density", found)
    if found[0].log == MAGNITUDES:
        reader.record(
            "surface_density", found[:1], u.mag, reader.reading.sources["surface_density"]
        )
    questions.ask_about_errors(reader)
    values["weight"] = np.ones(reader.columns.count)
    if "surface_density_error" not in values:
        values |= reader.filled("weight") if reader.columns.has("weight") else {}
        reader.reading.notes.append("No errors were found: they are taken to be 10%.")
    if not (kept := values["weight"] > 0).all():
        reader.reading.notes.append(f"Rows left out for having no weight: {np.sum(~kept)}.")
    values = taken(values, kept)
    radius = values["projected_r"] * (u.rad if reader.angles else KPC)
    density, error = values["surface_density"], values.get("surface_density_error")
    if (profile := Profile(radius, density, error, values["weight"], reader.reading)).rises():
        raise ValueError(
            f"the density from column {found[0].label!r} rises outward: say whether it is in "
            f"magnitudes, with {argument('units', {'surface_density': 'mag'})}, or is linear, with "
            + argument("units", {"surface_density": "1"})
        )
    return profile


def _on_its_scale(reader: Reader, column: Column) -> Column:
    """Return a column of densities, marked as in magnitudes or logarithms if its unit says so."""
    unit, source = reader.unit("surface_density", column)
    if unit.is_equivalent((KMS, KPC**-3, u.kg / KPC**3, u.W / KPC**3)):
        raise ValueError(
            f"column {column.label!r} is in '{unit}', so it is no density on the sky: name another "
            f"with {argument('columns', {'surface_density': 'COLUMN'})}"
        )
    if "mag" in str(unit).lower() or (source == "convention" and column.key in BRIGHTNESS.split()):
        return replace(column, log=MAGNITUDES)
    return replace(column, log=DEX) if "dex" in str(unit) else column


def _require_stars(reader: Reader, radii: list[Column]) -> None:
    """Refuse to take the rows of what may be a profile, or a map of density, for single stars."""
    columns, likely = reader.columns, questions.unused(reader, ".*(?<!confi)dens.*")
    if radii and not columns.has("membership"):
        others = [
            c for c in questions.unused(reader) if c not in radii + columns.candidates("name")
        ]
        likely += [c for c in others if not is_text(c.data) and _may_be_density(radii[0], c)]
    if likely and "surface_density" not in columns.chosen:
        use, drop = questions.choices("surface_density", likely[0])
        raise ValueError(
            f"the table may be a profile, but column {likely[0].label!r} is not read as one: "
            f"name the density, as in {use}, or say that each row is one star with {drop}"
        )


def _may_be_density(radii: Column, column: Column) -> bool:
    """A long profile falls outward. So do stars' memberships, but their rows are in no order."""
    from scipy.stats import spearmanr

    if len(column.data) < SHORT:
        return True
    ordered = abs(spearmanr(radii.data, np.arange(len(column.data)))[0]) > 0.99
    chances = not ordered and np.all((column.data >= 0) & (column.data <= 1))
    return bool(not chances and spearmanr(radii.data, column.data)[0] < -0.8)
