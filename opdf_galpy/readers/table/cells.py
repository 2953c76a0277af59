"""The cells of one column, as numbers."""

import re
import warnings
from contextlib import suppress
from typing import Any

import astropy.units as u
import numpy as np
from scipy.special import gammainc

from ...core import Array
from ...tracers.arguments import text_of
from ...tracers.measurements import GAP_HINT
from ...tracers.naming import names_of
from ...tracers.rows import Rows

BLANKS = ["", "nan", "na", "n/a", "#n/a", "null", "none", "\\nodata"]
BLANKS += ["-", "--", "---", "—", "–", "...", "?"]
# Numbers that catalogues put in gaps.
MARKERS = [99.99, 99.999, 999, 999.9, 999.99, 999.999, 9999, 9999.9, 9999.99, 99999, 99999.9]
MARKERS += [99999.99, 999999, 32767, 2**31, 1e10, 1e20, 1e30]
MARKERS += [-marker for marker in (*MARKERS, 9.999, 99, 99.9, 32768)]
CHANCE = 1e-3  # below which a marker is not taken for a measurement that happens to equal it
_SEXAGESIMAL = re.compile(r"[-+]?\d+ *[ :hd°] *\d")  # how such an angle starts


def _bad_cell(label: str, labels: Rows, index: int, cell: Any, fault: str) -> ValueError:
    row = f"row {labels['row'][index] if 'row' in labels else index}, counted from 0"
    where = f"{names_of(labels, [index])[0]} ({row})" if "name" in labels else row
    return ValueError(f"column {label!r} holds {cell!r} for {where}, {fault}")


def _words(column: Any) -> np.ndarray:
    text = np.strings.replace(np.strings.strip(text_of(column)), "−", "-")
    return np.where(np.isin(np.strings.lower(text), BLANKS), "nan", text)


def is_text(column: Any) -> bool:
    """Say whether a column is stored as anything but numbers."""
    return column.dtype.kind not in "iuf"


def numbers(column: Any, label: str, labels: Rows) -> Array:
    """Return a column as floats of its own, with NaN in the gaps."""
    if column.ndim != 1:
        raise ValueError(f"column {label!r} has shape {column.shape}: give one number a row")
    if not is_text(column):
        plain = np.array(getattr(column, "unmasked", column), dtype=np.float64)
        plain[np.broadcast_to(getattr(column, "mask", False), plain.shape)] = np.nan
        return plain
    values = np.empty(len(column))
    for index, word in enumerate(_words(column).tolist()):
        try:
            values[index] = float(word)
        except ValueError:
            fault = "write one number, such as -1234.5, or leave the cell blank"
            if "," in word:
                fault = f"its comma may mark decimals or thousands; {fault}"
            raise _bad_cell(label, labels, index, word, f"which is not a number: {fault}") from None
    return values


def comparable(values: Any) -> np.ndarray:
    """Return values as text in which case, and zeros that end a decimal, do not count."""
    words, place = np.unique(np.strings.lower(np.strings.strip(text_of(values))), False, True)
    return np.array([re.sub(r"^([-+]?\d+)(?:\.0*|(\.\d*?)0+)$", r"\1\2", w) for w in words])[place]


def sexagesimal(column: Any, label: str, labels: Rows) -> tuple[Array, str] | None:
    """Return angles written as 12:34:56.7, and their first mark (h, d or none); else None."""
    if not is_text(column) or column.ndim != 1:
        return None
    words = [re.sub(r"(?<=^[-+]) +|(''|′′)$", "", word) for word in _words(column).tolist()]
    if not (first := next(filter(_SEXAGESIMAL.match, words), None)):
        return None
    from astropy.coordinates import Angle

    mark, values = _mark(first), np.full(len(words), np.nan)
    for index, word in ((index, word) for index, word in enumerate(words) if word != "nan"):
        if _SEXAGESIMAL.match(word) and (_mark(word) == "d") == (mark == "d"):
            # Papers round 59.97 seconds to 60.0, of which astropy warns.
            with suppress(ValueError), warnings.catch_warnings(action="ignore"):
                values[index] = Angle(word, u.hourangle if "h" in word else u.deg).value
        if np.isnan(values[index]):
            raise _bad_cell(label, labels, index, word, f"which is not an angle like {first!r}")
    return values, mark


def _mark(angle: str) -> str:
    return "h" if "h" in angle else "d" if re.search("[d°]", angle) else ""


def without_markers(
    values: Array, label: str, labels: Rows, missing: Any, markers: Any = MARKERS
) -> Array:
    """Turn the values in ``missing`` into gaps; with None, refuse any that look like markers."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)  # in which the column may have been stored
    marked = np.isin(single, np.asarray(markers if missing is None else missing, np.float32))
    if missing is not None:
        return np.where(marked, np.nan, values)
    for marker, count in zip(*np.unique(single[marked], return_counts=True), strict=True):
        if _chance(marker, count, single[~marked & np.isfinite(single)]) < CHANCE:
            fault = f"which looks like a gap: {GAP_HINT}; missing=[] (--missing) says it is real"
            raise _bad_cell(
                label, labels, int(np.argmax(single == marker)), float(str(marker)), fault
            )
    return values


def _chance(marker: Any, count: int, others: np.ndarray) -> float:
    """Return the chance that so many measurements, rounded as the others are, equal ``marker``."""
    if not len(others):
        return float(marker == 0 or -99.95 < marker < 0)
    size, sample = np.abs(others), others[:1000]
    if marker > 1e9 and (np.abs(np.log10(size[size > 0]) - np.log10(marker)) < 2).any():
        return 1.0  # a round mass, among others like it
    rounded = (10.0**-n for n in range(6) if np.allclose(sample, sample.round(n), 3e-7, 0))
    step = max(next(rounded, 1e-6), float(np.spacing(abs(marker))))
    low, high = (abs(marker) / 2, abs(marker) * 2) if marker else (0, np.median(size) + step)
    near = np.count_nonzero((size >= low) & (size <= high)) + (size.max() > high)
    return float(gammainc(count, near * step / (high - low)))  # Poisson's tail
