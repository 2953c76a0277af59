"""Orbits followed back in time, through a spherical host and a moving perturber."""

import numpy as np
from numba import types

from . import Array
from .compiler import kernel
from .threads import map_chunks

BLOCK = 128  # orbits that step together, in the processor's vectors
TERMS = 8  # of the host's series
MIDDLE = 30.0  # kpc, the radius at which its variable is 0
CROSSING = 400.0  # km/s: the host is softened over the path of one step at this speed
_SINGLES = types.Array(types.float32, 2, "C", readonly=True)
_X, _Y, _Z, _U, _V, _W, _WORK = (BLOCK * k for k in range(7))


def series_of(r: Array, speed2: Array) -> np.ndarray:
    """The coefficients by which the kernel knows a host with these squared circular speeds."""
    variable = (MIDDLE - r) / (MIDDLE + r)
    return np.polynomial.polynomial.polyfit(variable, speed2, TERMS - 1, w=1 / speed2)


@kernel(_SINGLES, types.int64, types.int64, _SINGLES, types.float32[::1], types.float32[:, ::1])
def _rewind(start: Array, low: int, high: int, steps: Array, host: Array, out: Array) -> None:
    c0, c1, c2, c3, c4, c5, c6, c7, strength, scale = host
    fast2, middle, half = np.float32(CROSSING**2), np.float32(MIDDLE), np.float32(0.5)
    tiny, s = np.float32(1e-6), np.zeros(7 * BLOCK, np.float32)
    for first in range(low, high, BLOCK):
        count = min(BLOCK, high - first)
        for n in range(count):
            for k in range(6):
                s[k * BLOCK + n] = start[k, first + n]
            s[_WORK + n] = 0
        for k in range(len(steps)):
            dt, px, py, pz = steps[k, 0], steps[k, 1], steps[k, 2], steps[k, 3]
            fx, fy, fz, lap = steps[k, 4], steps[k, 5], steps[k, 6], half * dt
            soft4 = (fast2 * dt * dt) * (fast2 * dt * dt)
            for n in range(BLOCK):
                u, v, w = s[_U + n], s[_V + n], s[_W + n]
                x, y, z = s[_X + n] + lap * u, s[_Y + n] + lap * v, s[_Z + n] + lap * w
                dx, dy, dz, r2 = px - x, py - y, pz - z, x * x + y * y + z * z
                r2 = np.sqrt(r2 * r2 + soft4)
                r, d = np.sqrt(r2), np.sqrt(dx * dx + dy * dy + dz * dz + tiny)
                # One division serves for three.
                first_, second = (middle + r) * r2, d * (d + scale) * (d + scale)
                inverse = np.float32(1) / (first_ * second)
                t, pull = (middle - r) * r2 * second * inverse, strength * first_ * inverse
                own = c0 + t * (c1 + t * (c2 + t * (c3 + t * (c4 + t * (c5 + t * (c6 + t * c7))))))
                own *= (middle + r) * second * inverse * dt
                ax, ay, az = (pull * dx + fx) * dt, (pull * dy + fy) * dt, (pull * dz + fz) * dt
                u1, v1, w1 = u + ax - own * x, v + ay - own * y, w + az - own * z
                s[_WORK + n] += half * ((u + u1) * ax + (v + v1) * ay + (w + w1) * az)
                s[_X + n], s[_Y + n], s[_Z + n] = x + lap * u1, y + lap * v1, z + lap * w1
                s[_U + n], s[_V + n], s[_W + n] = u1, v1, w1
        for n in range(count):
            x, y, z, u, v, w = s[_X + n], s[_Y + n], s[_Z + n], s[_U + n], s[_V + n], s[_W + n]
            out[0, first + n] = s[_WORK + n]
            out[1, first + n] = (y * w - z * v) ** 2 + (z * u - x * w) ** 2 + (x * v - y * u) ** 2


def rewind(
    start: np.ndarray, steps: np.ndarray, series: Array, strength: float, scale: float
) -> np.ndarray:
    """Each orbit's energy in the host at the end less that at the start, and its L² at the end.

    ``start`` has the positions and velocities as six rows. A row of ``steps`` has a step of time
    and, at its middle, the perturber's position and the frame's acceleration. The perturber is a
    Hernquist sphere with GM = ``strength``. The energy is summed from the work that it and the
    frame do, and leapfrog keeps L in a sphere, so a coarse step errs only in an orbit's phase.
    The softening keeps that error smooth where an orbit passes the centre.
    """
    start, steps = (np.ascontiguousarray(each, np.float32) for each in (start, steps))
    host, size = np.array([*series, strength, scale], np.float32), start.shape[1]
    out = np.empty((2, size), np.float32)
    map_chunks(lambda k: _rewind(start, k.start, min(k.stop, size), steps, host, out), size)
    return out
