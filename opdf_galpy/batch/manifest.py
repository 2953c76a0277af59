"""A manifest: a table with a row for each halo, which says where it is and how to read it."""

import os
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np

from ..readers.table.bundled import COLLECTIONS
from ..readers.table.catalogue import as_table
from ..readers.table.formats import existing, read_table
from ..readers.table.questions import unused
from ..readers.table.reading import Reader, Reading
from ..readers.table.vocabulary import Field, is_name
from ..tracers.arguments import text_of
from ..tracers.naming import listing
from ..units import KMS, KPC

MANIFEST = {
    "source": Field(None, "source file filename path"),
    "name": Field(None, "name id halo haloid"),
    **{f"centre_{a}": Field(KPC, f"centre{a} center{a} {a}", exact=True) for a in "xyz"},
    **{f"bulk_velocity_{a}": Field(KMS, f"bulkvelocity{a} v{a}", exact=True) for a in "xyz"},
    "r_min": Field(KPC, "rmin windowlow", exact=True),
    "r_max": Field(KPC, "rmax windowhigh", exact=True),
    "redshift": Field(u.one, "redshift", True, exact=True),
}
# The keyword that some columns make together.
KEYWORDS = {
    "centre": ("centre_x", "centre_y", "centre_z"),
    "bulk_velocity": ("bulk_velocity_x", "bulk_velocity_y", "bulk_velocity_z"),
    "window": ("r_min", "r_max"),
    "redshift": ("redshift",),
}


def read_manifest(manifest: Any, **options: Any) -> tuple[list[dict[str, Any]], Reading]:
    """The source, name and options of each row of a table or a file, and how they were read."""
    folder = Path()
    if isinstance(manifest, str | os.PathLike):
        named = [(options.get("columns") or {}).get(name) for name in ("source", "name")]
        folder = existing(manifest).parent
        manifest = read_table(
            manifest, text=lambda label: label in named or is_name(label, MANIFEST)
        )
    reader = Reader(as_table(manifest), MANIFEST, **{"missing": []} | options)
    files = _words(reader, "source")
    values: dict[str, Any] = {
        "source": [f if f in COLLECTIONS else folder / Path(f).expanduser() for f in files]
    }
    if reader.columns.has("name"):
        values["name"] = _words(reader, "name")
    else:
        rows = reader.labels.get("row", np.arange(len(files))).tolist()
        values["name"] = files if len(set(files)) == len(files) else rows
    for keyword, names in KEYWORDS.items():
        if not (absent := [name for name in names if not reader.columns.has(name)]):
            values[keyword] = _block(reader, names)
        elif len(absent) < len(names):
            raise reader.columns.absent(absent[0], f"a {keyword} with no {listing(absent)}")
    _refuse_unused(reader)
    entries = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
    return entries, reader.reading


def _words(reader: Reader, name: str) -> list[str]:
    words = reader.words(name)
    reader.refuse_blanks(name, words == "")
    return list(words.tolist())


def _block(reader: Reader, names: tuple[str, ...]) -> Any:
    """Each halo's value of the keyword that these columns make."""
    values, unit = {name: reader.filled(name)[name] for name in names}, MANIFEST[names[0]].unit
    if set(KEYWORDS["centre"]) <= reader.unknown.keys():
        unit = u.one
        for name in names:
            del reader.unknown[name]
            reader.reading.units[name], reader.reading.sources[name] = "its source's own", ""
    block = np.column_stack(list(reader.checked(values).values()))
    block = block if len(names) > 1 else block[:, 0]
    return block if unit == u.one else block * unit


def _refuse_unused(reader: Reader) -> None:
    """A misspelt centre or window, if passed over, would give a plausible wrong mass."""
    chosen = reader.columns.chosen
    declined = {key for name in chosen for key in MANIFEST[name].keys}
    for column in unused(reader):
        if column.key not in declined and (text_of(column.data) != "").any():
            raise ValueError(
                f"the manifest's column {column.sources[0]!r} is none of {', '.join(MANIFEST)}: "
                f"rename it, say which it is with --manifest-column NAME={column.sources[0]}, or "
                "remove it. Other columns can be joined to the results by name"
            )
