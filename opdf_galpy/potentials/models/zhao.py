"""Haloes that turn from one power law to another."""

from dataclasses import dataclass, replace
from typing import Any

import astropy.units as u
import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core import Array
from ...units import G
from ..libraries.terms import Native, Term
from ..profiles.definitions import MassDefinition, as_definition
from ..profiles.profile import EMPTY, Profile
from .model import Model
from .parameters import Free, Parameter, Scales, Values, bounded
from .priors import Flat
from .shape import Shape, VirialHalo

# The range reaches past a core, so that the interval of a core has two sides.
_LOWEST, _STEEPEST = -0.5, 1.99
_RANGES = {"inner_slope": (_LOWEST, _STEEPEST), "outer_slope": (3, 10), "sharpness": (0.2, 8)}


def _beta(x: Array, a: Any, b: Any) -> Array:
    """∫ t^(a - 1) (1 + t)^(-a - b) dt from 0 to ``x``, also where b is zero."""
    b, near = np.maximum(b, 1e-14), np.minimum(x, 1e6)
    # Farther out, x / (1 + x) would lose its digits.
    beyond = np.log(np.maximum(x, 1e6) / 1e6)
    rest = (
        beyond * special.exprel(-b * beyond)
        - (a + b) / (1 + b) * -np.expm1(-(1 + b) * beyond) / 1e6
    )
    return special.betainc(a, b, near / (1 + near)) * special.beta(a, b) + 1e6**-b * rest


@dataclass(frozen=True)
class _UnitProfile(Profile):
    """The profile with 4π ρ = r^-inner (1 + r^sharpness)^((inner - outer) / sharpness)."""

    inner: Any
    outer: Any
    sharpness: Any

    def mass(self, r: ArrayLike) -> Array:
        k = self.sharpness
        return _beta(np.minimum(r, 1e15) ** k, (3 - self.inner) / k, (self.outer - 3) / k) / k

    def potential(self, r: ArrayLike) -> Array:
        x, k = np.clip(r, 1e-30, 1e30), self.sharpness
        beyond = _beta(x**-k, (self.outer - 2) / k, (2 - self.inner) / k) / k
        return -G * (self.mass(x) / x + beyond)

    def density(self, r: ArrayLike) -> Array:
        x, k = np.maximum(r, EMPTY), self.sharpness
        return x**-self.inner * (1 + x**k) ** ((self.inner - self.outer) / k) / (4 * np.pi)


class GeneralisedNFW(Model):
    """A halo with ρ ∝ r^-γ (r + r_s)^(γ - 3), in virial mass, concentration and inner slope γ.

    Parameters
    ----------
    mass : Quantity or Free, optional
        The halo's own mass inside its virial radius. A value fixes it; by default it is free.
    concentration : float or Free, optional
        The virial radius over the ``scale_radius``, which is where the density has slope -2:
        (2 - γ) r_s. A value fixes it; by default it is free.
    inner_slope : float or Free, optional
        It is 0 for a core and 1 for NFW. By default it is free from -0.5 to 1.99, so that a core
        is not on the edge of the range. Below 0, the density dips at the centre.
    edge, definition, cosmology, redshift, name : optional
        As for `NFW`.

    Examples
    --------
    >>> import opdf_galpy as opdf
    >>> opdf.GeneralisedNFW().free_names
    ('mass', 'concentration', 'inner_slope')
    """

    def __init__(
        self,
        mass: Any = None,
        concentration: Any = None,
        inner_slope: Any = None,
        *,
        edge: Any = None,
        definition: MassDefinition | str = "200c",
        cosmology: Any = None,
        redshift: float | None = None,
        name: str | None = None,
    ) -> None:
        overdensity = as_definition(definition, cosmology, redshift)
        shape, numbers = _shape("generalised NFW"), {"inner_slope": _inner(inner_slope)}
        super().__init__(_Halo(shape, mass, concentration, overdensity, name, edge, **numbers))


class Zhao(Model):
    """The halo of Zhao (1996), with ρ ∝ x^-γ (1 + x^α)^((γ - β) / α) and x = r / r_s.

    A value fixes a parameter. By default all are free, and the last three have flat priors.

    Parameters
    ----------
    mass, concentration : Quantity, float or Free, optional
        As for `GeneralisedNFW`.
    inner_slope : float or Free, optional
        This is γ, from -0.5 to 1.99. By default it is free from 0 to 1.45, where J is finite.
    outer_slope : float or Free, optional
        This is β, from 3 to 10. By default it is free from 3 to 7.
    sharpness : float or Free, optional
        This is α, from 0.2 to 8. By default it is free from 0.5 to 3.
    edge, definition, cosmology, redshift, name : optional
        As for `NFW`.

    Examples
    --------
    >>> import opdf_galpy as opdf
    >>> opdf.Zhao(sharpness=1).free_names
    ('mass', 'concentration', 'inner_slope', 'outer_slope')
    """

    def __init__(
        self,
        mass: Any = None,
        concentration: Any = None,
        inner_slope: Any = None,
        outer_slope: Any = None,
        sharpness: Any = None,
        *,
        edge: Any = None,
        definition: MassDefinition | str = "200c",
        cosmology: Any = None,
        redshift: float | None = None,
        name: str | None = None,
    ) -> None:
        numbers = {
            "inner_slope": _inner(inner_slope),
            "outer_slope": bounded(outer_slope, "outer_slope", *_RANGES["outer_slope"]),
            "sharpness": bounded(sharpness, "sharpness", *_RANGES["sharpness"]),
        }
        overdensity, shape = as_definition(definition, cosmology, redshift), _shape("Zhao")
        super().__init__(_Halo(shape, mass, concentration, overdensity, name, edge, **numbers))


def _inner(slope: Any) -> float | Free:
    if isinstance(slope, Free) and (ends := slope.plain("inner_slope", u.one)[1:])[1] == 2:
        slope = replace(slope, bounds=(ends[0], _STEEPEST))
    return bounded(slope, "inner_slope", _LOWEST, _STEEPEST, ": it is 0 for a core and +1 for NFW")


def _shape(label: str, inner: Any = 1.0, outer: Any = 3.0, sharpness: Any = 1.0) -> Shape:
    radius = ((2 - inner) / (outer - 2)) ** (1 / sharpness)
    return Shape(label, _UnitProfile(inner, outer, sharpness), radius)


class _Halo(VirialHalo):
    ranges = _RANGES

    def shape_at(self, values: Values) -> Shape:
        outer, sharpness = values.get("outer_slope", 3.0), values.get("sharpness", 1.0)
        return _shape(self.label, values["inner_slope"], outer, sharpness)

    def terms(self, values: Values, profile: Profile) -> list[Term]:
        if "edge_radius" in values or values.get("sharpness", 1) != 1:
            return [Term(self.label, profile)]
        shape, outer = self.shape_at(values), float(values.get("outer_slope", 3))
        numbers = {"alpha": float(values["inner_slope"]), "beta": outer}
        mass = float(shape.profile.mass(1.0))
        native = Native("galpy", "TwoPowerSphericalPotential", {"a": 1.0}, numbers, mass=mass)
        term = Term("Zhao" if "sharpness" in values else "GeneralisedNFW", shape.profile, (native,))
        return [term.scaled(*self.stretch(shape, values))]

    def defaults(self, scales: Scales) -> list[Parameter]:
        ranges = {"inner_slope": (1.0, _LOWEST, _STEEPEST)}
        if "sharpness" in self.settings:
            ranges = {
                "inner_slope": (0.8, 0, 1.45),
                "outer_slope": (4, 3, 7),
                "sharpness": (1.5, 0.5, 3),
            }
        return [Parameter(k, u.one, *v, log=False, weak_prior=Flat()) for k, v in ranges.items()]
