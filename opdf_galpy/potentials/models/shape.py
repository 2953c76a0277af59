"""A profile of fixed shape, fitted in virial mass and concentration or in amplitude and scale."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np

from ...core import Array
from ...units import KPC, MSUN
from ..libraries.terms import Term
from ..profiles.definitions import MassDefinition
from ..profiles.profile import Profile, ScaledProfile, TabulatedProfile
from ..profiles.scale_radius import scale_radius
from ..profiles.stripped import StrippedProfile
from .component import Component, terms_of
from .parameters import Free, Parameter, Scales, Values, setting
from .priors import LogNormal

_CONCENTRATION = Parameter(
    "concentration", u.one, 10.0, 0.5, 500.0, role="shape", weak_prior=LogNormal(10, 0.5)
)


@dataclass(frozen=True)
class Shape:
    """A profile to be stretched in amplitude and radius.

    ``scale_radius`` is where its density has slope -2, or None if it nowhere does. ``terms`` are
    those of its export, if the profile does not know them, and a ``noisy`` one was measured.
    """

    label: str
    profile: Profile
    scale_radius: float | None
    terms: list[Term] | None = None
    noisy: bool = False

    def scaled_terms(self, amplitude: float, scale: float) -> list[Term]:
        """The terms to export."""
        terms = self.terms or terms_of(self.profile, self.label)
        return [term.scaled(amplitude, scale) for term in terms]

    def mass_function(self, r: Array, plane: bool) -> Callable[[Any, Any], Array]:
        """The mass or `plane_mass` at fixed radii, as a function of amplitude and scale."""
        table = getattr(self.profile, "table", self.profile)
        if plane or not isinstance(table, TabulatedProfile):
            mass = self.profile.plane_mass if plane else table.mass
            return lambda amplitude, scale: (amplitude * scale) * mass(r / scale)
        x, log_mass = np.log(r), table.log_mass
        return lambda amplitude, scale: (amplitude * scale) * np.exp(log_mass(x - np.log(scale)))


class VirialHalo(Component):
    """A `Shape` whose amplitude and scale follow from a mass and a concentration."""

    is_halo, darkness = True, 2
    definition: MassDefinition

    def __init__(
        self,
        shape: Shape,
        mass: Any,
        concentration: Any,
        definition: MassDefinition,
        name: str | None,
        edge: Any = None,
        **numbers: float | Free,
    ) -> None:
        if shape.scale_radius is None:
            raise ValueError(
                f"the density of {shape.label} never falls through a slope of -2, so it has no "
                "concentration: fit its amplitude and scale"
            )
        units = {"mass": MSUN, "concentration": u.one}
        given = {"mass": mass, "concentration": concentration}
        settings = {key: setting(given[key], units[key], key) for key in units}
        numbers |= {} if edge is None else {"edge_radius": setting(edge, KPC, "edge")}
        units |= {key: KPC if key.endswith("radius") else u.one for key in numbers}
        label = shape.label + " with an edge" * (edge is not None)
        super().__init__(label, name, settings | numbers, units)
        self.shape, self.definition = shape, definition
        self.derived_units = {"virial_radius": KPC, "scale_radius": KPC}

    def shape_at(self, values: Values) -> Shape:
        """The shape, which in a subclass depends on the other ``numbers``."""
        return self.shape

    def stretch(self, shape: Shape, values: Values) -> tuple[Any, Any]:
        """The amplitude and scale that give a shape this mass and concentration."""
        mass, edge = values["mass"], values["concentration"] * shape.scale_radius
        if not np.minimum(mass, edge).min() > 0:
            raise ValueError(f"mass and concentration must be above zero, not {dict(values)}")
        scale = self.definition.radius(mass) / edge
        return mass / (scale * shape.profile.mass(edge)), scale

    def profile(self, values: Values) -> Profile:
        shape = self.shape_at(values)
        whole = ScaledProfile(shape.profile, *self.stretch(shape, values))
        return StrippedProfile(whole, values["edge_radius"]) if "edge_radius" in values else whole

    def terms(self, values: Values, profile: Profile) -> list[Term]:
        if "edge_radius" in values:
            return super().terms(values, profile)
        shape = self.shape_at(values)
        return shape.scaled_terms(*self.stretch(shape, values))

    def mass_function(self, r: Array, plane: bool) -> Callable[[Values], Array]:
        if len(self.settings) > 2:
            return lambda values: self.profile(values).mass(r)
        mass = self.shape.mass_function(r, plane)
        return lambda values: mass(*self.stretch(self.shape, values))

    def derive(self, values: Values) -> dict[str, Any]:
        radius = self.definition.radius(values["mass"])
        return {"virial_radius": radius, "scale_radius": radius / values["concentration"]}

    def defaults(self, scales: Scales) -> list[Parameter]:
        """The starts, bounds and priors of a subclass's ``numbers``."""
        return []

    def search_space(self, scales: Scales) -> list[Parameter]:
        edge = 2 * scales.r_max, scales.r_median / 2, 100 * scales.r_max
        defaults = [_CONCENTRATION, *self.defaults(scales), Parameter("edge_radius", KPC, *edge)]
        shapes = [self.free[p.name].narrow(p, widen=p.log) for p in defaults if p.name in self.free]
        if "mass" not in self.free:
            return shapes
        # The virial mass that comes closest to the mass which the tracers suggest.
        trials = scales.mass * np.logspace(-2, 6, 65)
        start = {p.name: p.start for p in shapes} | self.fixed | {"mass": trials[:, None]}
        inside = self.mass_function(np.array([scales.r_median]), False)(start)
        guess = float(trials[np.argmin(np.abs(np.log(inside / scales.mass)))])
        low, high = min(guess, scales.mass) / 1e3, guess * 1e4
        mass = Parameter("mass", MSUN, guess, low, high, role="amplitude")
        return [self.free["mass"].narrow(mass), *shapes]


def shape_of(
    profile: Profile, label: str, terms: list[Term] | None = None, *, noisy: bool = False
) -> Shape:
    """A profile as a template."""
    if not profile.mass(1e6) > 1e-50:
        raise ValueError(f"{label} has no mass, so it cannot be a template")
    return Shape(f"template of {label}", profile, scale_radius(profile, noisy), terms, noisy)


class Stretched(Component):
    """A `Shape` in amplitude and scale."""

    definition: MassDefinition
    darkness = 1

    def __init__(
        self, shape: Shape, amplitude: Any, scale: Any, definition: MassDefinition, name: str | None
    ) -> None:
        given = {"amplitude": amplitude, "scale": scale}
        settings = {key: setting(value, u.one, key) for key, value in given.items()}
        super().__init__(shape.label, name, settings, dict.fromkeys(given, u.one))
        self.shape, self.definition = shape, definition
        if shape.scale_radius is not None:
            self.derived_units = {"mass": MSUN, "concentration": u.one}
            self.derived_units |= {"virial_radius": KPC, "scale_radius": KPC}

    def profile(self, values: Values) -> Profile:
        return ScaledProfile(self.shape.profile, values["amplitude"], values["scale"])

    def terms(self, values: Values, profile: Profile) -> list[Term]:
        return self.shape.scaled_terms(values["amplitude"], values["scale"])

    def mass_function(self, r: Array, plane: bool) -> Callable[[Values], Array]:
        mass = self.shape.mass_function(r, plane)
        return lambda values: mass(values["amplitude"], values["scale"])

    def derive(self, values: Values) -> dict[str, Any]:
        if self.shape.scale_radius is None:
            return {}
        solve = np.vectorize(lambda **one: self.definition.solve(self.profile(one)), "dd")
        mass, radius = solve(**values)
        size = values["scale"] * self.shape.scale_radius
        return dict(zip(self.derived_units, (mass, radius / size, radius, size), strict=True))

    def search_space(self, scales: Scales) -> list[Parameter]:
        space, scale = [], self.fixed.get("scale", 1.0)
        if "scale" in self.free:
            # Start from the template as given, unless it bends far from the tracers.
            bend, free = self._bend(), self.free["scale"]
            power_law, bend = bend is None, bend or 1.0
            centred = scales.r_median / bend
            near = scales.r_min / 3 < bend < 3 * scales.r_max and 0.01 < centred < 100
            start = 1.0 if near else centred
            default = Parameter("scale", u.one, start, centred / 300, centred * 300, role="shape")
            if not power_law:
                median = free.plain("scale", u.one)[0] or float(f"{centred:.4g}")
                default = default._replace(weak_prior=LogNormal(median, 0.65))
            space.append(free.narrow(default))
            scale = space[0].start
        if "amplitude" in self.free:
            held = scale * self.shape.profile.mass(np.array(scales[:3]) / scale)
            if not held[2] > 1e-50:
                raise ValueError(f"the {self.label} has no mass inside the tracers' radii")
            start = scales.mass / float(held[1] if held[1] > 1e-50 else held[2])
            default = Parameter("amplitude", u.one, start, start / 1e5, start * 1e5)
            space.insert(0, self.free["amplitude"].narrow(default._replace(role="amplitude")))
        return space

    def _bend(self) -> float | None:
        """The radius that sets the shape's size. A power law has none."""
        if self.shape.scale_radius is not None:
            return self.shape.scale_radius
        r, profile = np.logspace(-5, 5, 101), self.shape.profile
        slopes = np.diff(np.log(profile.mass(r))) / np.diff(np.log(r))
        if np.ptp(slopes) > 1e-3:
            if self.shape.noisy and isinstance(profile, TabulatedProfile):
                # Its sharpest bend is shot noise: take the radius that holds half its mass.
                return float(np.interp(profile.masses[-1] / 2, profile.masses, profile.radii))
            return float(r[1 + np.argmax(np.abs(np.diff(slopes)))])
        if "amplitude" in self.free or abs(slopes.mean() - 1) < 1e-3:
            raise ValueError(
                f"the {self.label} is a power law, M ∝ r^{abs(slopes.mean()):.2g}, so its "
                "amplitude and scale are degenerate: fit the amplitude alone, with scale=1"
            )
        return None
