"""The arrays that hold a sample, one entry a tracer."""

from typing import Any

import numpy as np

from ..core import Array

Rows = dict[str, np.ndarray]  # of one length; those of `Tracers` are listed in `schema.COLUMNS`


def count_of(rows: Rows) -> int:
    """Return the number of rows."""
    return len(next(iter(rows.values())))


def without(held: dict[str, Any], *keys: str) -> dict[str, Any]:
    """Return rows, or a record, without some keys."""
    return {key: value for key, value in held.items() if key not in keys}


def taken(rows: Rows, index: np.ndarray) -> Rows:
    """Return the rows at a mask or at positions."""
    index = np.flatnonzero(index) if index.dtype == bool else index
    return {key: values.take(index, axis=0) for key, values in rows.items()}


def stacked(blocks: list[Rows]) -> Rows:
    """Join blocks of rows, emptying them on the way so that memory does not double."""
    return {key: np.concatenate([block.pop(key) for block in blocks]) for key in list(blocks[0])}


def counted(rows: Rows) -> Array | None:
    """Return how much each tracer counts in a sum over members, or None if all count as one."""
    if "membership" not in rows:
        return rows.get("weight")
    return rows["membership"] * rows.get("weight", 1.0)
