"""An NFW halo in which star formation has made a core."""

from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np
from numpy.typing import ArrayLike

from ...core import Array
from ...units import KPC
from ..profiles.definitions import MassDefinition, as_definition
from ..profiles.stripped import Integrated
from .model import Model
from .nfw import SHAPE
from .parameters import Parameter, Scales, Values, bounded, setting
from .priors import Flat, LogNormal
from .shape import Shape, VirialHalo

_RANGES = {"core_strength": (-1.0, 1.0)}


@dataclass(frozen=True)
class _UnitProfile(Integrated):
    """NFW's unit mass, times tanh(r / core) to a power."""

    core: Any
    power: Any

    def mass(self, r: ArrayLike) -> Array:
        return SHAPE.profile.mass(r) * np.tanh(np.divide(r, self.core)) ** self.power

    def density(self, r: ArrayLike) -> Array:
        cusp, x = SHAPE.profile, np.divide(r, self.core)
        rate = self.power / (2 * np.pi * np.square(r) * self.core * np.sinh(np.minimum(2 * x, 200)))
        return (cusp.density(r) + cusp.mass(r) * rate) * np.tanh(x) ** self.power


class CoreNFW(Model):
    """The halo of Read, Agertz & Collins (2016): M(<r) is NFW's times tanh(r / r_c)^n.

    Parameters
    ----------
    mass, concentration : Quantity, float or Free, optional
        As for `NFW`. The concentration is that of the halo before it had a core.
    core_radius : Quantity or Free, optional
        This is r_c. By default it is free, with a log-normal prior of 0.5 dex about the tracers'
        median radius.
    core_strength : float or Free, optional
        This is n: 0 for NFW's cusp, and 1 for a flat core. By default it is free between those.
    edge, definition, cosmology, redshift, name : optional
        As for `NFW`.

    Examples
    --------
    >>> import opdf_galpy as opdf
    >>> opdf.CoreNFW().free_names
    ('mass', 'concentration', 'core_radius', 'core_strength')
    """

    def __init__(
        self,
        mass: Any = None,
        concentration: Any = None,
        core_radius: Any = None,
        core_strength: Any = None,
        *,
        edge: Any = None,
        definition: MassDefinition | str = "200c",
        cosmology: Any = None,
        redshift: float | None = None,
        name: str | None = None,
    ) -> None:
        numbers = {
            "core_radius": setting(core_radius, KPC, "core_radius"),
            "core_strength": bounded(core_strength, "core_strength", *_RANGES["core_strength"]),
        }
        overdensity = as_definition(definition, cosmology, redshift)
        shape = Shape("coreNFW", SHAPE.profile, 1.0)
        super().__init__(_Halo(shape, mass, concentration, overdensity, name, edge, **numbers))


class _Halo(VirialHalo):
    ranges = _RANGES

    def shape_at(self, values: Values) -> Shape:
        virial_radius = self.definition.radius(values["mass"])
        core = values["core_radius"] * values["concentration"] / virial_radius
        return Shape(self.label, _UnitProfile(core, values["core_strength"]), 1.0)

    def defaults(self, scales: Scales) -> list[Parameter]:
        size = float(f"{scales.r_median:.3g}")
        prior = LogNormal(size * KPC, 0.5)
        return [
            Parameter("core_radius", KPC, size, size / 50, size * 50, weak_prior=prior),
            Parameter("core_strength", u.one, 0.5, 0.0, 1.0, log=False, weak_prior=Flat()),
        ]
