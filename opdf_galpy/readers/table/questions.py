"""Questions about columns that look important, and that the reader did not use."""

import re

import numpy as np

from ...tracers.arguments import text_of
from .column import Column
from .reading import Reader
from .vocabulary import argument


def _error_of(stem: str, words: str) -> str:
    return rf"(?:d|delta|e|s|{words})({stem})|({stem})(?:e|sd|(?:{words}).*)"


_PM, _ERROR = "(?:pm|mu(?:ra|de|alpha))", "err|error|unc|std"
_SPEED = _error_of("h?rv|v|vr|vrad|vel|velocity|vlos|vhel|vhelio|c?z", _ERROR) + "|err|error"
_DISTANCE = _error_of("d|dist|distance|dm|distmod", f"{_ERROR}|sig|sigma")
# The keys that look like the error of each quantity. A group is the name of its value.
ERRORS = {
    **dict.fromkeys(
        ["pm_ra_cosdec", "pm_dec", "pm_l_cosb", "pm_b"],
        rf".*{_PM}.*(?:{_ERROR}|sig).*|.*(?:{_ERROR}|sig).*{_PM}.*|(?:d|delta|e|s){_PM}.*",
    ),
    **dict.fromkeys(["radial_velocity", "v_los_rest", "redshift"], _SPEED),
    "distance": _DISTANCE,
    "distance_modulus": _DISTANCE,
    "parallax": _error_of("plx|parallax", f"{_ERROR}|sig|sigma") + "|parallaxovererror",
    "surface_density": rf".*(?:{_ERROR}).*|(?:d|e|sig)(?:sigma|mu|dens|sb|surf).*|sigma|sig"
    "|.*(?:sd|rms|noise)",
}
_MEMBERSHIP = "(?!n)(?:.*memb.*|p?mem.*|.*mem)|mmb?|prob|probability"  # but no number of members
_VERDICT, _JUDGED = "flags?|q|qual|quality|warn|warning|good|bad", "is|h?rvs?|v|vel|vlos|z|star|obs"
_QUALITY = rf"(?:{_JUDGED})?(?:{_VERDICT})(?:{_VERDICT}|{_JUDGED})*|use|ok|valid|reject|rejected"
_QUALITY += "|(?:is)?(?:outlier|no[nt]member|foreground|contaminant|interloper)"


def unused(reader: Reader, pattern: str = ".*") -> list[Column]:
    """Return the unused columns whose keys match a pattern."""
    left = (c for c in reader.columns.all if set(c.sources) & set(reader.reading.unused))
    return [c for c in left if re.fullmatch(pattern, c.key) and c.data.ndim == 1]


def choices(name: str, column: Column) -> tuple[str, str]:
    """Show how to say that a column holds ``name``, and that none does."""
    return argument("columns", {name: column.label}), argument("columns", {name: None})


def ask_about_errors(reader: Reader) -> None:
    """Refuse to take a quantity as exact while an unused column may hold its error."""
    read, columns = reader.reading.columns, reader.columns
    settled = read.keys() | columns.chosen.keys()
    if settled & (either := {"distance_error", "distance_modulus_error"}):
        settled |= either
    for name in (name for name in ERRORS if name in read and f"{name}_error" not in settled):
        for column in unused(reader, ERRORS[name])[:: -1 if name in ("pm_dec", "pm_b") else 1]:
            named_for = re.split(f"^(?:{ERRORS[name]})$", column.key)
            if columns.suits(column, name) and not columns.keyed(*filter(None, named_for)):
                use, drop = choices(f"{name}_error", column)
                raise ValueError(
                    f"no error of {name} was recognised, but column {column.label!r} looks like "
                    f"one. Name the right column, as in {use}, or do without with {drop}"
                )


def ask_about_tracers(reader: Reader) -> None:
    """Refuse to pass over what may be an error, a membership or a flag of quality."""
    ask_about_errors(reader)
    settled = reader.reading.columns.keys() | reader.columns.chosen.keys()
    for column in unused(reader, _MEMBERSHIP) * ("membership" not in settled):
        if len(_distinct(column)) > 1:
            use, drop = choices("membership", column)
            raise ValueError(
                f"column {column.label!r} may tell members from others: add {use}, keep some rows "
                f"with {argument('where', {column.label: 'VALUE'})}, or pass over it with {drop}"
            )
    for column in unused(reader, _QUALITY) * ("quality" not in settled):
        if len(words := _distinct(column)) > 1 and not re.search(r"\.\d*[1-9]", " ".join(words)):
            raise ValueError(
                f"column {column.label!r} looks like a flag of quality, and holds {words[:6]}: "
                f"keep the good value, as with {argument('where', {column.label: 'VALUE'})}, or "
                f"every row with {choices('quality', column)[1]}"
            )


def ask_about_objects(reader: Reader) -> None:
    """Refuse to take the curves of several objects for one."""
    for column in reader.columns.candidates("name"):
        if 1 < len(names := _distinct(column)) <= reader.columns.count / 2:
            raise ValueError(
                f"column {column.label!r} names {len(names)} objects: choose one, as with "
                f"{argument('where', {column.label: names[0]})}, or take them as one with "
                + choices("name", column)[1]
            )


def _distinct(column: Column) -> list[str]:
    return list(np.unique(np.strings.strip(text_of(column.data))).tolist())
