"""All that is particular to gala. Importing this module imports gala."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import astropy.units as u
import gala.potential as gp
import numpy as np
from gala.units import DimensionlessUnitSystem, UnitSystem, galactic

from ...core import Array
from ...units import KMS, KPC, MSUN, G, UnitError
from ..profiles.profile import Profile
from .terms import PROBES, Native, is_from

# The units of the arguments that set an amplitude, and the power of each in the force.
_AMPLITUDES = {MSUN: 1, MSUN / KPC**3: 1, KMS: 2}
FAR = 1e6  # kpc


def split(potential: Any) -> list[Any]:
    """The terms of a potential, each checked to be one that we can evaluate."""
    if isinstance(potential, gp.CompositePotential):
        return [part for term in potential.values() for part in split(term)]
    name = type(potential).__name__
    if not isinstance(potential, gp.PotentialBase) or potential.ndim != 3:
        raise TypeError(
            f"{name} is not a three-dimensional gala potential (of a Hamiltonian, pass .potential)"
        )
    if isinstance(potential.units, DimensionlessUnitSystem):
        raise UnitError(
            f"this gala {name} has no units, but the tracers do: "
            "build it with units=gala.units.galactic"
        )
    return [potential]


def gradient(potential: Any, xyz: Array, time: float) -> Array:
    """∇Φ in (km/s)² / kpc, at positions of shape (3, N) in kpc and a time in Gyr."""
    t = u.Gyr.to(potential.units["time"], time)
    return potential.gradient(xyz * KPC, t=t).to_value(KMS**2 / KPC)


def recipes(potential: Any) -> list[tuple[Any, Native]]:
    """The analytic terms of a potential, each with the class and arguments it seems to have."""
    cls = type(potential).__name__
    if cls == "MN3ExponentialDiskPotential":
        discs = potential.get_three_potentials().values()
        shifted = potential.R is not None or potential.origin.any()
        return [] if shifted else [pair for disc in discs for pair in recipes(disc)]
    values = potential.parameters
    plain = all(isinstance(value, u.Quantity) and value.isscalar for value in values.values())
    if getattr(gp, cls, None) is not type(potential) or not plain or not _amplitude(cls):
        return []
    lengths = {k: float(v.to_value(KPC)) for k, v in values.items() if v.unit.is_equivalent(KPC)}
    numbers = {
        name: float(value)
        for name, value in values.items()
        if value.unit == u.one and value != potential._parameters[name].default
    }
    return [(potential, Native("gala", cls, lengths, numbers))]


def _amplitude(cls: str) -> tuple[str, u.UnitBase] | None:
    """The name and unit of the argument that sets the amplitude of an analytic class."""
    declared = getattr(getattr(gp, cls, None), "_parameters", {})
    found = [
        (name, unit)
        for name, parameter in declared.items()
        for unit in _AMPLITUDES
        if parameter.physical_type == unit.physical_type
    ]
    return found[0] if len(found) == 1 and "SCF" not in cls and "Multipole" not in cls else None


class Builder:
    """Makes gala potentials in one system of units."""

    library = "gala"

    def __init__(self, originals: Sequence[Any] = (), units: Any = None) -> None:
        own = [original.units for original in originals if is_from("gala", original)]
        self.units = UnitSystem(units) if units is not None else own[0] if own else galactic

    def original(self, potential: Any, amplitude: float) -> Any:
        """The user's own potential, or None if it cannot join this export."""
        if not is_from("gala", potential) or amplitude != 1:
            return None
        return potential if potential.units == self.units else potential.replace_units(self.units)

    def native(self, recipe: Native) -> Any:
        """One of gala's analytic classes, or None if the installed version lacks it."""
        if not (amplitude := _amplitude(recipe.cls)):
            return None
        name, unit = amplitude
        lengths = {name: length * KPC for name, length in recipe.lengths.items()}
        build = partial(getattr(gp, recipe.cls), **lengths, **recipe.numbers, units=self.units)
        at = recipe.radius * PROBES[:, :1]
        force = PROBES[:, 0] @ gradient(build(**{name: 1 * unit}), at, 0.0)[:, 0]
        factor = G * recipe.mass / recipe.radius**2 / force
        return build(**{name: factor ** (1 / _AMPLITUDES[unit]) * unit})

    def spline(self, profile: Profile, r: Array) -> Any:
        """A spline of the potential through the radii ``r``."""
        values = (profile.potential(r) * KMS**2).decompose(self.units)
        return gp.SphericalSplinePotential(
            r_knots=r * KPC,
            spline_values=values,
            spline_value_type="potential",
            interpolation_method="cspline",
            units=self.units,
        )

    def moving(
        self, mass: float, scale: float, times: Array, state: Array, pull: Array
    ) -> list[Any]:
        """A Hernquist sphere on a path, and the frame's acceleration ``pull``.

        Times are in kpc / (km/s). gala has no uniform field, so three pairs of distant masses make
        one: the two of a pair are opposite in place and sign, so they cancel at the centre.
        """
        make = partial(
            gp.TimeInterpolatedPotential,
            time_knots=(times * KPC / KMS).decompose(self.units),
            units=self.units,
        )
        origin = (state[:3].T * KPC).decompose(self.units).value
        terms = [make(gp.HernquistPotential, m=mass * MSUN, c=scale * KPC, origin=origin)]
        for axis, values in zip(
            (FAR * np.eye(3) * KPC).decompose(self.units).value, pull, strict=True
        ):
            masses = values * FAR**2 / (2 * G) * MSUN
            terms += [
                make(gp.KeplerPotential, m=way * masses, origin=way * axis) for way in (1, -1)
            ]
        return terms

    def total(self, terms: Sequence[tuple[str, Any]]) -> Any:
        """The sum of labelled terms."""
        in_c = all(isinstance(term, gp.CPotentialBase) for _, term in terms)
        # In gala 1.11's C code, a term that changes with time erases the force of those before it.
        in_c &= not any(isinstance(term, gp.TimeInterpolatedPotential) for _, term in terms)
        return (gp.CCompositePotential if in_c else gp.CompositePotential)(**dict(terms))
