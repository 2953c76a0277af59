"""How flattened some tracers are on the sky."""

from typing import Any

import numpy as np

from .rows import Rows, counted
from .vectors import triad

FEWEST = 100  # positions from which that is measured


def ellipticity_of(rows: Rows, host: Any) -> float | None:
    """Return 1 - b/a about their half-light radius, or None if it cannot be told."""
    if not host or "ra" not in rows or "ra" not in host:
        return None
    offsets = triad(rows["ra"], rows["dec"])[0] @ np.transpose(triad(host["ra"], host["dec"])[1:])
    weight = np.ones(len(offsets)) if (given := counted(rows)) is None else given
    if weight.sum() ** 2 < FEWEST * (weight @ weight):
        return None
    shape = np.eye(2)
    for _ in range(30):  # the second moments under a window, until that has their shape
        squares = np.vecdot(offsets @ np.linalg.inv(shape), offsets)
        edge = np.quantile(squares, 0.5, weights=weight, method="inverted_cdf")
        tapered = weight * np.exp(-squares / (edge + 1e-30))
        shape = offsets.T * tapered @ offsets + 1e-30 * np.eye(2)
        shape = shape / np.trace(shape) + 1e-6 * np.eye(2)
    small, large = np.linalg.eigvalsh(shape)
    return float(1 - np.sqrt(small / large))
