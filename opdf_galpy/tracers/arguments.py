"""How users' values become the columns of a sample, or are refused."""

from typing import Any

import astropy.units as u
import numpy as np

from ..core import Array
from ..units import strip
from .naming import names_of, refuse
from .rows import Rows


def owned(value: Any, unit: u.UnitBase, name: str) -> Array:
    """Strip ``value`` into a contiguous array that the caller cannot change afterwards."""
    plain = strip(value, unit, name)
    shared = not isinstance(value, np.ndarray) or np.may_share_memory(plain, value)
    return np.array(plain, order="C", copy=True if shared else None)


def each(value: Any, unit: u.UnitBase, name: str, count: int) -> Array:
    """Return one value for each of ``count`` tracers, from as many or from a single one."""
    plain = owned(value, unit, name)
    if plain.ndim == 0:
        return np.full(count, plain)
    return sized(plain, name, count)


def sized(values: np.ndarray, name: str, count: int) -> np.ndarray:
    """Return ``values``, if there is one for each of ``count`` tracers."""
    if values.shape != (count,):
        raise ValueError(f"{name} has shape {values.shape}, but there are {count} tracers")
    return values


def vector(value: Any, unit: u.UnitBase, name: str) -> Array:
    """Return one finite Cartesian vector."""
    plain = owned(value, unit, name)
    if plain.shape != (3,) or not np.isfinite(plain).all():
        raise ValueError(f"{name} must be three finite components, not {value}")
    return plain


def require_finite(rows: Rows, **arrays: Array) -> None:
    """Refuse NaN and infinity."""
    for name, values in arrays.items():
        if not np.isfinite(values).all():
            refuse(
                rows,
                np.asarray(~np.isfinite(values).reshape(len(values), -1).all(axis=1)),
                f"{name} is NaN, masked or infinite for {{rows}}: remove such rows, or use "
                "Tracers.from_table, which keeps rows with gaps",
            )


def label_rows(
    count: int, weights: Any = None, groups: Any = None, names: Any = None, rows: Rows | None = None
) -> Rows:
    """Return ``rows`` with whichever of the names, weights and groups are given."""
    rows = dict(rows or {})
    if names is not None:
        given = np.strings.strip(sized(text_of(names), "names", count))
        rows["name"] = np.where(given == "", names_of(rows, np.arange(count)), given)
    if weights is not None:
        rows["weight"] = checked_weights(weights, rows, count)
        if count and not rows["weight"].any():
            raise ValueError("weights are all zero: give at least one above zero")
    if groups is not None:
        rows["group"], rows["grouped"] = _groups(groups, count)
    return rows


def checked_weights(weights: Any, rows: Rows, count: int) -> Array:
    """Return a finite weight, zero or more, for each of ``count`` tracers."""
    weight = each(weights, u.one, "weights", count)
    bad = ~((weight >= 0) & (weight < np.inf))
    refuse(rows, bad, "weights must be finite and not negative, but are not for {rows}")
    return weight


def checked_membership(membership: Any, rows: Rows, count: int) -> Array:
    """Return a probability for each of ``count`` tracers."""
    chance = each(membership, u.one, "membership", count)
    refuse(rows, np.isnan(chance), "membership is blank for {rows}: give it, or remove such rows")
    fault = "membership must be a probability from 0 to 1, and is not for {rows}"
    percent = 'units={"membership": "%"} (--unit membership=%)'
    refuse(
        rows,
        (chance < 0) | (chance > 1),
        f"{fault}: check the column, or say that it is in per cent with {percent}",
    )
    if count and not chance.any():
        raise ValueError("membership is zero for every tracer: check the column")
    return chance


def text_of(values: Any) -> np.ndarray:
    """Return strings, empty where a value is masked, None or NaN."""
    masked = np.ma.atleast_1d(np.ma.asarray(values))
    plain = np.asarray(masked.data)
    text = np.strings.decode(plain, "utf-8") if plain.dtype.kind == "S" else plain.astype(str)
    blank = np.ma.getmaskarray(masked) | np.isin(text, ["None", "nan", "<NA>"])
    return np.where(blank, "", text)


def _groups(groups: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels, and which of them name a group."""
    labels = np.ma.asarray(groups)
    if labels.dtype.kind == "b":  # one group, of the rows marked True
        labels = labels.astype(int) - 1
    if labels.dtype.kind in "iuf":
        kind = np.float64 if labels.dtype.kind == "f" else np.int64
        numbers = sized(np.array(np.ma.filled(labels.astype(kind), -1)), "groups", count)
        return np.where(numbers >= 0, numbers, -1), numbers >= 0
    text = np.strings.strip(sized(text_of(labels), "groups", count))
    digits = np.strings.replace(np.strings.lstrip(text, "-"), ".", "")
    none = np.strings.startswith(text, "-") & (np.strings.isdigit(digits) | (digits == ""))
    text = np.where(none, "", text)
    return text, text != ""
