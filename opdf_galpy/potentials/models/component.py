"""What each kind of model supplies, so that any of them can be summed, fitted and exported."""

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import astropy.units as u

from ...core import Array
from ..libraries.adapter import LibraryProfile
from ..libraries.terms import Term
from ..profiles.definitions import MassDefinition
from ..profiles.profile import Profile
from .parameters import Free, Parameter, Penalty, Scales, Values, check_range


class Component(ABC):
    """One term of a model. Its methods take the values of all its parameters, in ``units``."""

    #: The mass definition of its ``mass``, if it has one.
    definition: MassDefinition | None = None
    #: Whether it was given as a halo, in mass and concentration.
    is_halo = False
    #: How surely it is dark matter: 2 for a halo, less for what may be one, and -1 for baryons.
    darkness = 0
    #: The units of the numbers that `derive` returns.
    derived_units: Mapping[str, u.UnitBase] = {}
    #: The least and greatest value of some parameters. Any other must be above zero.
    ranges: Mapping[str, tuple[float, float]] = {}

    def __init__(
        self,
        label: str,
        name: str | None,
        settings: Mapping[str, float | Free],
        units: Mapping[str, u.UnitBase],
    ) -> None:
        if name is not None and not (isinstance(name, str) and name):
            raise TypeError(f"name must be a word, such as 'disc', not {name!r}")
        self.label, self.name, self.settings, self.units = label, name, settings, units
        self.fixed = {key: value for key, value in settings.items() if not isinstance(value, Free)}
        self.free = {key: value for key, value in settings.items() if isinstance(value, Free)}

    def check(self, key: str, value: float) -> None:
        """Refuse a value that a parameter cannot take."""
        if key in self.ranges:
            check_range(value, key, *self.ranges[key])
        elif value <= 0:
            raise ValueError(f"{key} must be above zero, not {value:g}")

    def at(self, values: Values) -> "Component":
        """A copy with every parameter fixed."""
        other = copy.copy(self)
        other.settings = other.fixed = {key: values[key] for key in self.settings}
        other.free = {}
        return other

    def over(self, scales: Scales) -> "Component":
        """Itself, with anything settled that depends on where the tracers are."""
        return self

    @abstractmethod
    def profile(self, values: Values) -> Profile:
        """The mass distribution."""

    def terms(self, values: Values, profile: Profile) -> list[Term]:
        """The terms to export, given what `profile` returned."""
        return terms_of(profile, self.label)

    def search_space(self, scales: Scales) -> list[Parameter]:
        """The free parameters, with starts and bounds that suit the data."""
        return []

    def own_priors(self) -> dict[str, Penalty]:
        """The priors that are part of its definition, such as smoothness, by name."""
        return {}

    def mass_function(self, r: Array, plane: bool) -> Callable[[Values], Array]:
        """The mass or `plane_mass` at a list of radii, as a fast function of the parameters.

        Given columns of values, the function gives a row for each.
        """
        raise NotImplementedError

    def derive(self, values: Values) -> dict[str, Any]:
        """Other numbers to report. Given arrays of values, it gives arrays."""
        return {}

    @property
    def meta(self) -> dict[str, Any]:
        """What it is, as plain values."""
        return {
            "name": self.name,
            "description": self.label,
            "is_halo": self.is_halo,
            "darkness": self.darkness,
            "mass_definition": self.definition.meta if self.definition else None,
        }


def terms_of(profile: Profile, label: str) -> list[Term]:
    """A profile's terms for export: the user's own potentials, if it was made from any."""
    return profile.terms if isinstance(profile, LibraryProfile) else [Term(label, profile)]


class Constant(Component):
    """A component with nothing to fit."""

    def __init__(
        self, label: str, name: str | None, profile: Profile, terms: list[Term] | None = None
    ) -> None:
        super().__init__(label, name, {}, {})
        self._profile, self._terms = profile, terms

    def profile(self, values: Values) -> Profile:
        return self._profile

    def terms(self, values: Values, profile: Profile) -> list[Term]:
        return self._terms or super().terms(values, profile)


def public_names(components: Sequence[Component]) -> list[dict[str, str]]:
    """For each component, the model's names for its parameters and derived numbers."""
    counts = Counter(key for c in components for key in (*c.settings, *c.derived_units))
    names = [
        {
            key: f"{c.name}.{key}" if c.name and counts[key] > 1 else key
            for key in (*c.settings, *c.derived_units)
        }
        for c in components
    ]
    # A template added to a halo is no halo itself: its virial numbers give way to a clash.
    taken = Counter(name for own in names for name in own.values())
    for component, own in zip(components, names, strict=True):
        if not component.is_halo and any(taken[own[key]] > 1 for key in component.derived_units):
            for key in component.derived_units:
                del own[key]
    for name, count in Counter(name for own in names for name in own.values()).items():
        if count > 1:
            raise ValueError(
                f"two components have a '{name}': tell them apart with name=, as in name='disc'"
            )
    return names
