"""Naming tracers: finding them by name, and listing them in messages."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np

SHOWN = 5  # names listed in a message


def names_of(rows: Mapping[str, np.ndarray], index: Any) -> np.ndarray:
    """Return the names at the positions ``index``; without names, "row N" of the input."""
    if "name" in rows:
        return rows["name"][index]
    number = rows["row"][index] if "row" in rows else np.asarray(index)
    return np.strings.add("row ", number.astype(f"U{len(str(number.max(initial=0)))}"))


def listing(names: Iterable[Any], total: int | None = None, shown: int = SHOWN) -> str:
    """Return the first few of ``names``, and how many more there are."""
    names = list(names)
    more = (len(names) if total is None else total) - shown
    return ", ".join(map(str, names[:shown])) + (f" and {more} more" if more > 0 else "")


def listing_of(rows: Mapping[str, np.ndarray], mask: np.ndarray) -> str:
    """Return the `listing` of the rows where ``mask`` is true."""
    index = np.flatnonzero(mask)
    return listing(names_of(rows, index[:SHOWN]), len(index))


def by_name(rows: Mapping[str, np.ndarray], reasons: dict[int, str]) -> dict[str, str]:
    """Return reasons that are keyed by position, keyed by name."""
    names = names_of(rows, np.array(list(reasons), int)).tolist()
    return dict(zip(names, reasons.values(), strict=True))


def by_reason(left_out: dict[str, str]) -> dict[str, list[str]]:
    """Return the names that were left out for each reason."""
    names: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        names.setdefault(reason, []).append(name)
    return names


def refuse(rows: Mapping[str, np.ndarray], bad: np.ndarray, message: str) -> None:
    """Raise ``message``, with the rows where ``bad`` is true in place of ``{rows}``."""
    if bad.any():
        raise ValueError(message.replace("{rows}", listing_of(rows, bad)))


def plain_names(names: Any) -> np.ndarray:
    """Return names without letter case, spaces or underscores."""
    if not np.size(names):
        return names
    return np.strings.replace(np.strings.replace(np.strings.lower(names), " ", ""), "_", "")


def find(rows: Mapping[str, np.ndarray], names: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the positions of the tracers with these names or catalogue keys."""
    known = plain_names(np.stack([names, rows.get("key", names)]))
    found = [np.zeros(0, int)]
    for name in wanted.astype(str).tolist():
        exact = np.flatnonzero(names == name)
        found.append(exact if len(exact) else np.flatnonzero((known == plain_names(name)).any(0)))
        if not len(found[-1]):
            close = get_close_matches(name, names[:10_000].tolist())
            hint = f"; the closest are {', '.join(close)}" if close else ""
            raise ValueError(f"no tracer is named {name!r}{hint}")
    return np.concatenate(found)
