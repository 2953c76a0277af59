"""Turning any function M(r) into a table, with as many radii as it needs."""

from collections.abc import Callable

import numpy as np

from ...core import Array
from .profile import EMPTY, TabulatedProfile

# From 0.001 pc to 1 Gpc, and off the round numbers at which potentials have their edges.
GRID = 1.0137 * np.logspace(-6, 6, 145)
_TOLERANCE = 3e-7
_NARROWEST = 1e-8
_MAX_RADII = 6000


def tabulate(
    mass: Callable[[Array], Array], grid: Array | None = None, tolerance: float = _TOLERANCE
) -> TabulatedProfile:
    """Tabulate ``mass``, halving each cell of ``grid`` until the spline predicts its midpoint.

    The default grid and tolerance are those that the function can be `trusted` with.
    """
    r, tolerance = trusted(mass) if grid is None else (grid, tolerance)
    m = mass(r)
    middle = np.sqrt(r[:-1] * r[1:])
    exact = mass(middle)
    while True:
        _check(np.r_[r, middle], np.r_[m, exact])
        error = np.abs(TabulatedProfile(r, m).mass(middle) - np.maximum(exact, EMPTY))
        widths = np.diff(np.log(r))
        # Only an edge or noise gets a cell this narrow, and noise never yields to halving.
        allowed = tolerance * np.where(widths < 0.02, 15, 1) * np.abs(exact) + EMPTY
        poor = (error > allowed) & (widths > _NARROWEST)
        if not poor.any() or len(r) > _MAX_RADII:
            cells = np.arange(1, len(r))
            return TabulatedProfile(np.insert(r, cells, middle), np.insert(m, cells, exact))
        cells = np.flatnonzero(poor) + 1
        r, m = np.insert(r, cells, middle[poor]), np.insert(m, cells, exact[poor])
        fresh, exact = np.repeat(poor, 1 + poor), np.repeat(exact, 1 + poor)
        middle = np.sqrt(r[:-1] * r[1:])
        exact[fresh] = mass(middle[fresh])


def trusted(mass: Callable[[Array], Array]) -> tuple[Array, float]:
    """The longest stretch of `GRID` that is free of rounding noise, and the accuracy to ask there.

    Closed forms cancel catastrophically far inside their scale radius, and overflow far outside.
    Over a tiny step, a third difference holds nothing but that noise.
    """
    from scipy.ndimage import binary_closing, label

    probes = GRID[::3]
    m = mass(np.outer(probes, 1 + 1e-4 * np.arange(6)).ravel()).reshape(-1, 6)
    with np.errstate(all="ignore"):
        noise = np.abs(np.diff(m, 3)).max(axis=1) / (np.abs(m[:, 0]) + EMPTY)
    sound = np.isfinite(noise) & (m[:, 0] >= 0)
    if sound.sum() < 2:
        _check(probes, m[:, 0])
        raise ValueError("the potential's force is outward or undefined at nearly every radius")
    tolerance = max(_TOLERANCE, 100 * float(np.quantile(noise[sound], 0.25)))
    quiet = sound & (noise < 30 * tolerance)
    stretches = label(quiet | binary_closing(quiet, [True, True]))[0]
    kept = probes[stretches == 1 + np.argmax(np.bincount(stretches)[1:])]
    # A negative mass that is neither small nor noisy is real: the force is outward there.
    outward = (m[:, 0] < 0) & (noise < _TOLERANCE / 3) & (-m[:, 0] > 1e-6 * m[sound, 0].max())
    _check(probes[outward], m[outward, 0], floor=0.0)
    return GRID[(kept[0] <= GRID) & (kept[-1] >= GRID)], tolerance


def _check(r: Array, m: Array, floor: float | None = None) -> None:
    """Refuse a mass that is undefined, or negative by more than rounding."""
    if floor is None:
        floor = -1e-6 * np.abs(m[np.isfinite(m)]).max(initial=0)
    bad = ~np.isfinite(m) | (m < floor)
    if bad.any():
        raise ValueError(
            f"the mass inside {r[bad][0]:.4g} kpc is {m[bad][0]:.4g} Msun, but it must be finite "
            "and not negative: check the potential's parameters"
        )
