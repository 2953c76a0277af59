"""Products of many rows' views, in single precision, with the profile of each row's patch."""

import numpy as np
from numba import types

from . import Array
from .compiler import filled, given, kernel
from .threads import map_chunks, sum_chunks

ROWS = 2**14  # at a time
_VIEWS, _PATCHES = types.float32[:, ::1], types.int64[::1]


@kernel(_VIEWS, _PATCHES, given(2), filled(1))
def _dot(views: Array, patches: np.ndarray, profiles: Array, out: Array) -> None:
    for row in range(len(out)):
        own, patch, total = np.uint64(min(row, len(views) - 1)), np.uint64(patches[row]), 0.0
        for k in range(views.shape[1]):
            total += views[own, k] * profiles[patch, k]
        out[row] = total


@kernel(_VIEWS, _PATCHES, given(1), filled(2))
def _gather(views: Array, patches: np.ndarray, weights: Array, out: Array) -> None:
    for row, weight in enumerate(weights):
        own, patch = np.uint64(min(row, len(views) - 1)), np.uint64(patches[row])
        for k in range(views.shape[1]):
            out[patch, k] += weight * views[own, k]


def _some(views: np.ndarray, rows: slice) -> np.ndarray:
    return views[rows] if len(views) > 1 else views


def dotted(views: np.ndarray, patches: np.ndarray, profiles: Array) -> Array:
    """Each row's view times its patch's profile. One view may serve for all the rows."""
    out = np.empty(len(patches))
    map_chunks(lambda k: _dot(_some(views, k), patches[k], profiles, out[k]), len(out), ROWS)
    return out


def gathered(views: np.ndarray, patches: np.ndarray, weights: Array, count: int) -> Array:
    """The sum of the views times their weights, in each of ``count`` patches."""

    def work(k: slice) -> Array:
        out = np.zeros((count, views.shape[1]))
        _gather(_some(views, k), patches[k], weights[k], out)
        return out

    return sum_chunks(work, len(weights), ROWS)
