"""Stars that add their own mass to the potential."""

from collections.abc import Callable
from typing import Any

import astropy.units as u
import numpy as np
from numpy.typing import ArrayLike

from ...core import Array
from ...units import KPC, MSUN, G, positive, strip
from ..libraries.terms import Native, Term
from ..profiles.from_data import from_surface_density
from ..profiles.profile import Profile, ScaledProfile
from .component import Component
from .model import Model
from .parameters import Parameter, Scales, Values, setting
from .shape import Shape


class _UnitPlummer(Profile):
    """The sphere of 1 Msun that has half its light inside a projected radius of 1 kpc."""

    def mass(self, r: ArrayLike) -> Array:
        return np.divide(r, np.hypot(1, r)) ** 3

    def potential(self, r: ArrayLike) -> Array:
        return -G / np.hypot(1, r)

    def density(self, r: ArrayLike) -> Array:
        return 3 / (4 * np.pi * np.hypot(1, r) ** 5)


_NATIVE = Native("galpy", "PlummerPotential", {"b": 1.0}, {}, radius=1.0, mass=2**-1.5)


class Stars(Model):
    """A round galaxy's own stars, whose mass follows their light. Add it to a halo.

    Parameters
    ----------
    light : Quantity or Table
        The projected half-light radius of a Plummer sphere. Or a profile to deproject, with the
        columns ``projected_r`` (a length), ``surface_density`` (in any unit) and optionally
        ``surface_density_error``; its light fades quickly beyond the last row.
    mass : Quantity or Free, optional
        The total, which a result calls ``stellar_mass``. A value fixes it; by default it is free.
    name : str, optional
        A prefix for parameters that clash in a sum.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> known = opdf.Free(prior=opdf.LogNormal(2e6 * u.Msun, 0.2))
    >>> (opdf.NFW() + opdf.Stars(0.28 * u.kpc, known)).free_names
    ('mass', 'concentration', 'stellar_mass')
    """

    def __init__(self, light: Any, mass: Any = None, *, name: str | None = None) -> None:
        if hasattr(light, "colnames"):
            size, shape = 1.0, Shape("deprojected stars", _deprojected(light), None)
        else:
            size, profile = positive(light, KPC, "light"), _UnitPlummer()
            label = f"Plummer stars (half-light radius {size:.4g} kpc)"
            shape = Shape(label, profile, None, [Term("stars", profile, (_NATIVE,))])
        super().__init__(Baryons(shape, size, "stellar_mass", mass, name))


def _deprojected(table: Any) -> Profile:
    if not {"projected_r", "surface_density"} <= set(table.colnames):
        raise ValueError(
            "a table of light needs the columns 'projected_r' and 'surface_density', but has "
            f"{table.colnames}"
        )
    unit = getattr(table["surface_density"], "unit", None) or u.one
    if unit.is_equivalent(u.mag / u.arcsec**2) or isinstance(unit, u.FunctionUnitBase):
        raise ValueError("surface_density must be linear: give 10 ** (-0.4 * magnitudes)")
    density = strip(table["surface_density"], unit, "surface_density")
    name = "surface_density_error"
    error = strip(table[name], unit, name) if name in table.colnames else None
    return from_surface_density(strip(table["projected_r"], KPC, "projected_r"), density, error)


class Baryons(Component):
    """A `Shape` of unit mass at a known size, whose whole mass is the parameter ``key``."""

    darkness = -1

    def __init__(self, shape: Shape, size: float, key: str, mass: Any, name: str | None) -> None:
        super().__init__(shape.label, name, {key: setting(mass, MSUN, key)}, {key: MSUN})
        self._shape, self._size, self._key = shape, size, key

    def profile(self, values: Values) -> Profile:
        return ScaledProfile(self._shape.profile, values[self._key] / self._size, self._size)

    def terms(self, values: Values, profile: Profile) -> list[Term]:
        return self._shape.scaled_terms(values[self._key] / self._size, self._size)

    def mass_function(self, r: Array, plane: bool) -> Callable[[Values], Array]:
        share = self._shape.profile.mass(r / self._size)
        return lambda values: values[self._key] * share

    def search_space(self, scales: Scales) -> list[Parameter]:
        # The mass at which this would be all that the tracers feel.
        whole = scales.mass / float(self._shape.profile.mass(scales.r_median / self._size))
        default = Parameter(self._key, MSUN, whole / 10, whole / 1e7, whole * 100)
        return [self.free[self._key].narrow(default._replace(role="amplitude"))]
