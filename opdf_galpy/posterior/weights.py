"""Summaries of rows that have weights."""

from typing import Any

import numpy as np

from ..core import Array


def quantile(values: Array, weights: Array, shares: float | list[float]) -> Any:
    """The weighted quantiles."""
    return np.quantile(values, shares, weights=weights + 1e-12, method="inverted_cdf")


def representatives(weights: Array, count: int) -> tuple[np.ndarray, Array]:
    """At most ``count`` rows, and weights that make those stand for all the rows."""
    if np.count_nonzero(weights) <= count:
        return np.flatnonzero(weights), weights[weights != 0]
    running = weights.cumsum()
    marks = (np.arange(count) + np.arange(1, count + 1) * 0.618034 % 1) * running[-1] / count
    rows, repeats = np.unique(running.searchsorted(marks), return_counts=True)
    return rows, repeats * running[-1] / count


def chosen(weights: np.ndarray, rows: np.ndarray, uniform: Array) -> np.ndarray:
    """A column for each of ``uniform``, drawn by the weights in its own row."""
    running = weights.cumsum(axis=1, dtype=float)
    running = running / running[:, -1:] + np.arange(len(weights))[:, None]
    found = running.ravel().searchsorted(rows + uniform) - rows * weights.shape[1]
    return found.clip(0, weights.shape[1] - 1)
