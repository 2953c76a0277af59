"""Profiles from particles, tables and functions."""

from collections.abc import Callable
from typing import Any

import astropy.units as u
import numpy as np
from scipy.special import gammainc

from ...core import Array
from ...units import KMS, KPC, MSUN, G, UnitError, strip
from .profile import TabulatedProfile
from .tabulate import GRID, tabulate

MIN_PARTICLES = 100
# A cell spans at least this much in ln r, and holds at least this many particles.
CELL, _LEAST = 0.2, 16
_DENSITY = MSUN / KPC**3


def from_particles(radius: Any, mass: Any) -> TabulatedProfile:
    """The summed mass of particles, on cells that are wide enough to average out shot noise."""
    r, m = checked_columns(radius, mass, "mass")
    if len(r) < MIN_PARTICLES:
        raise ValueError(f"a template needs at least {MIN_PARTICLES} particles, not {len(r)}")
    order = np.argsort(r)
    r, inside = r[order], m[order].cumsum()
    # Work inwards, so that the outermost radius is a knot. Each knot ends a run of equal radii.
    knots = [len(r) - 1]
    while knots[-1] >= 2 * _LEAST:
        edge = min(r[knots[-1]] * np.exp(-CELL), r[knots[-1] - _LEAST])
        knot = int(np.searchsorted(r, edge, "right")) - 1
        if knot < _LEAST - 1 or r[knot] == 0 or inside[knot] == 0:
            break
        knots.append(knot)
    if len(knots) < 3:
        raise ValueError("the particles' mass spans too small a range of radius to make a profile")
    return TabulatedProfile(r[knots[::-1]], inside[knots[::-1]])


def from_table(radius: Any, enclosed_mass: Any) -> TabulatedProfile:
    """The spline through a table of M(<r), whose rows may be in any order."""
    r, m = checked_columns(radius, enclosed_mass, "enclosed_mass")
    rows = np.argsort(r, kind="stable")
    if r[rows[0]] == 0 and m[rows[0]] == 0:
        rows = rows[1:]  # every profile without a point mass passes through it
    if len(rows) < 3:
        raise ValueError(f"a table of enclosed mass needs at least 3 radii, not {len(rows)}")
    for bad, fault in [
        (r[rows] == 0, "has mass at radius zero: leave the row out, as later rows hold that mass"),
        (np.diff(r[rows], prepend=0) == 0, "repeats a radius"),
        (
            np.diff(m[rows], prepend=0) < -1e-6 * m[rows],
            "holds less mass than a smaller radius: give the total mass inside each radius",
        ),
    ]:
        if bad.any():
            raise ValueError(f"row {rows[bad][0]} of the table {fault}")
    return TabulatedProfile(r[rows], m[rows])


def checked_columns(radius: Any, mass: Any, name: str) -> tuple[Array, Array]:
    r, m = strip(radius, KPC, "radius"), strip(mass, MSUN, name)
    if r.ndim != 1 or not len(r) or m.shape not in [r.shape, ()]:
        raise ValueError(
            f"radius must be a list of distances from the centre, with one {name} for each, "
            f"but their shapes are {r.shape} and {m.shape}"
        )
    m = np.broadcast_to(m, r.shape)
    for label, column in ("radius", r), (name, m):
        if len(bad := np.flatnonzero(~(np.isfinite(column) & (column >= 0)))):
            raise ValueError(
                f"{label} must be finite and not negative, but row {bad[0]} is {column[bad[0]]}"
            )
    if not m.any():
        raise ValueError(f"{name} is zero in every row")
    return r, m


def from_surface_density(r: Array, density: Array, error: Array | None) -> TabulatedProfile:
    """The sphere of unit mass that has this surface density, in any unit, at projected radii.

    It is the best sum of Gaussians with no negative weight, so noise makes no negative density.
    """
    from scipy.optimize import nnls

    if r.ndim != 1 or len(np.unique(r)) < 4:
        raise ValueError("a surface-density profile needs at least 4 radii")
    spread = density if error is None else error
    for good, fault in [
        (np.isfinite(r) & (r >= 0), "projected_r must be finite and not negative"),
        (np.isfinite(density), "surface_density must be finite"),
        (
            np.isfinite(spread) & (spread > 0),
            "surface_density_error must be above zero"
            if error is not None
            else "with no surface_density_error, surface_density must be above zero",
        ),
    ]:
        if not good.all():
            raise ValueError(f"{fault}, but is not in row {np.argmin(good)}")
    widths = np.geomspace(r[r > 0].min(), r.max(), 40)
    design = np.exp(-0.5 * (r[:, None] / widths) ** 2) / spread[:, None]
    sizes = np.linalg.norm(design, axis=0)
    weights = nnls(design / sizes, density / spread, maxiter=10_000)[0] / sizes * widths**2
    if not weights.any():
        raise ValueError("the surface_density holds no light")
    weights /= weights.sum()
    return tabulate(lambda r: gammainc(1.5, 0.5 * (r[:, None] / widths) ** 2) @ weights, GRID)


def from_function(function: Callable[[Any], Any], unit: Any) -> TabulatedProfile:
    """The profile of a function of radius, whose unit says what it gives."""
    argument = KPC if unit is None else 1.0
    try:
        sample = function(np.array([1.0, 2.0]) * argument)
    except u.UnitsError as error:
        raise UnitError(
            f"the function fails on a radius with units ({error}): if it works on plain numbers "
            "in kpc, say what it returns with unit=, as in unit=u.Msun"
        ) from error
    given = getattr(sample, "unit", None) if unit is None else u.Unit(unit)
    kinds = [MSUN, _DENSITY, KMS, KMS**2]
    kind = next((k for k in kinds if given is not None and given.is_equivalent(k)), None)
    if kind is None:
        raise UnitError(
            "the function must return an enclosed mass, a density, a circular speed or a potential "
            f"as a Quantity, or as plain numbers in unit=, but its unit is {given}"
        )

    def value(r: Array) -> Array:
        with np.errstate(all="ignore"):
            result = u.Quantity(function(r * argument), given).to_value(kind)
        return np.broadcast_to(result, r.shape).copy()

    if kind == MSUN:
        return tabulate(value)
    if kind == KMS:
        return tabulate(lambda r: r * value(r) ** 2 / G)
    if kind == _DENSITY:
        return tabulate(_integral(value))
    stencil = {-2e-3: 1, -1e-3: -8, 1e-3: 8, 2e-3: -1}
    return tabulate(
        lambda r: r / G * sum(w * value(r * np.exp(h)) for h, w in stencil.items()) / 12e-3
    )


def _integral(density: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """The enclosed mass of a density, which is taken to be a power law at the very centre."""
    from scipy.integrate import solve_ivp

    def growth(x: Array) -> Array:
        return 4 * np.pi * np.exp(3 * x) * density(np.exp(x))

    low, high = np.log(GRID[[0, -1]]) + np.array([-1, 1])
    x = np.linspace(low, high, 300)
    rates = growth(x)
    if len(bad := np.flatnonzero(~(np.isfinite(rates) & (rates >= 0)))):
        raise ValueError(f"the density is negative or undefined at {np.exp(x[bad[0]]):.4g} kpc")
    if rates[1] <= rates[0] * (1 + 1e-6) and rates[0] > 0:
        raise ValueError("the density rises as fast as 1 / r³ at the centre: its mass is infinite")
    first = rates[0] * (x[1] - x[0]) / np.log(rates[1] / rates[0]) if rates[0] else 0.0
    solution = solve_ivp(
        lambda x, _: growth(np.array([x])),
        (low, high),
        [first],
        method="DOP853",
        dense_output=True,
        max_step=0.25,
        rtol=1e-11,
        atol=1e-11 * (first or rates[np.argmax(rates > 0)] or 1),
    )
    if not solution.success:
        raise ValueError(f"the density cannot be integrated at {np.exp(solution.t[-1]):.4g} kpc")
    return lambda r: solution.sol(np.log(r))[0]
