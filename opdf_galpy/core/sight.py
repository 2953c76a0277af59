"""Integrals along lines of sight, over the part in which a tracer would have been catalogued.

A line passes the centre at a distance b. A point on it lies z beyond that closest approach, at
the radius √(b² + z²) and at the distance ``closest + z`` from the observer.
"""

import math

import numpy as np

from . import Array
from .compiler import filled, given, inline, kernel
from .elementary import at_least, at_most
from .threads import map_chunks

REACH = 4.5  # errors of distance


@inline
def _ramp(x: float, blur: float) -> float:
    """The mean of max(x + error, 0), for a Gaussian error."""
    if abs(x) >= REACH * blur:
        return at_least(x, 0.0)
    y = x / blur
    return x * 0.5 * math.erfc(-y / np.sqrt(2)) + blur * np.exp(-y * y / 2) / np.sqrt(2 * np.pi)


@inline
def _overlap(y: float, stretches: Array, blur: float) -> float:
    """The integral up to ln(distance) = y of the chance of being measured in either stretch."""
    total = 0.0
    for side in range(2):
        if stretches[side, 1] > stretches[side, 0]:
            total += _ramp(y - stretches[side, 0], blur) - _ramp(y - stretches[side, 1], blur)
    return total


@kernel(given(2), given(3), given(1), filled(2))
def _weigh(lines: Array, stretches: Array, edges: Array, volumes: Array) -> None:
    for i in range(len(lines)):
        b, closest, blur, unit = lines[i]
        first = max(np.searchsorted(edges, b, side="right") - 1, 0)
        # Outside these depths nothing is measured in either stretch.
        last = int(stretches[i, 1, 1] > stretches[i, 1, 0])
        low, high = stretches[i, 0, 0], stretches[i, last, 1]
        near = unit * at_least(np.exp(low - REACH * blur), 1e-6) - closest
        far = at_least(unit * np.exp(high + REACH * blur) - closest, near)
        for way in (-1.0, 1.0):
            z0 = y0 = passed0 = np.nan
            for k in range(first, len(edges)):
                z = way * np.sqrt(at_least(edges[k] ** 2 - b * b, 0.0))
                z = at_most(at_least(z, near), far)
                if z == z0:
                    continue
                y = np.log1p((z + (closest - unit)) / unit)
                passed = _overlap(y, stretches[i], blur)
                if k > first and passed != passed0:
                    middle = (z + z0) / 2
                    r2 = at_least(b * b + middle * middle, edges[1] ** 2)
                    volume = abs(z - z0) * ((closest + middle) / unit) ** 2 / (r2 * np.sqrt(r2))
                    volumes[i, k - 1] += volume * at_least((passed - passed0) / (y - y0), 0.0)
                z0, y0, passed0 = z, y, passed


def slice_volumes(lines: Array, stretches: Array, edges: Array) -> Array:
    """What a unit of r³ν in each thin slice of radius adds to the count on each line.

    ``lines`` has the columns b, closest, the error of ln(distance), and a unit of distance.
    ``stretches`` has, for each line, two ranges of the measured ln(distance / unit), the nearer
    first. The first of the slices' ``edges`` is zero, and in that ball ν keeps its value at the
    surface.
    """
    volumes = np.zeros((len(lines), len(edges) - 1))
    lines, stretches = np.ascontiguousarray(lines), np.ascontiguousarray(stretches)
    map_chunks(lambda k: _weigh(lines[k], stretches[k], edges, volumes[k]), len(lines), 2048)
    return volumes
