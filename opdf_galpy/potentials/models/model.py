"""Models: sums of components, each with parameters that are fixed or free."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable

from ...core import Array
from ...pickling import Pickled
from ...units import KMS, KPC, MSUN, G, number, strip
from ..libraries.adapter import LibraryProfile, as_profile
from ..libraries.export import export
from ..libraries.terms import Term
from ..profiles.cones import factor
from ..profiles.definitions import MassDefinition
from ..profiles.profile import EMPTY, Profile, SummedProfile
from . import storage
from .component import Component, Constant, public_names
from .parameters import Parameter, Penalty, Scales, Values
from .priors import bind


class Model(Pickled):
    """A spherical potential with parameters to fit.

    Make one with `NFW`, `Template`, `Fixed` and the like, and add them with ``+``. A model never
    changes: `at` gives another, with its parameters fixed, which can be evaluated and exported.

    Parameters
    ----------
    *components : Component
        The parts of the sum, which the subclasses make.

    Attributes
    ----------
    free_names : tuple of str
        The parameters to fit. One that two components share is prefixed with ``name=``.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> (opdf.NFW() + opdf.Stars(1 * u.kpc)).free_names
    ('mass', 'concentration', 'stellar_mass')
    """

    def __init__(self, *components: Component) -> None:
        self._components = components
        self._names = public_names(components)
        self.free_names = tuple(
            names[key] for c, names in zip(components, self._names, strict=True) for key in c.free
        )

    def __add__(self, other: Any) -> "Model":
        if not isinstance(other, Model):
            raise TypeError(
                f"cannot add a {type(other).__name__} to a model: wrap it in opdf.Fixed(...), "
                "or in opdf.Template(...) to fit it"
            )
        return Model(*self._components, *other._components)

    def __radd__(self, other: Any) -> "Model":
        return self if isinstance(other, int) and other == 0 else self + other

    def __repr__(self) -> str:
        return f"<Model {self.meta['description']}; free: {', '.join(self.free_names) or 'none'}>"

    def search_space(self, scales: Scales) -> tuple[Parameter, ...]:
        """The free parameters in order, with starts and bounds that suit data of these scales.

        Parameters
        ----------
        scales : Scales
            The least, median and greatest radius of the tracers in kpc, and a rough mass in Msun.

        Returns
        -------
        tuple of Parameter
            Each has a ``name``, a ``unit``, and a plain ``start``, ``low`` and ``high``.

        Examples
        --------
        >>> import opdf_galpy as opdf
        >>> opdf.NFW().search_space(Scales(5, 30, 150, 3e11))[1].high
        500.0
        """
        space = [p for c in self._components if c.free for p in c.search_space(scales)]
        return tuple(p._replace(name=n) for p, n in zip(space, self.free_names, strict=True))

    def over(self, scales: Scales) -> "Model":
        """Adapt the model to data of these scales: a `FreeForm` gets its knots.

        Parameters
        ----------
        scales : Scales
            The least, median and greatest radius of the tracers in kpc, and a rough mass in Msun.

        Returns
        -------
        Model
            The model to fit.

        Examples
        --------
        >>> import opdf_galpy as opdf
        >>> laid = opdf.FreeForm(knots=2).over(Scales(5, 30, 150, 3e11))
        >>> laid.at([1e11, 1, 1]).parameters["inner_radius"]
        <Quantity 5. kpc>
        """
        components = tuple(c.over(scales) for c in self._components)
        return self if components == self._components else Model(*components)

    def penalties(self, space: Sequence[Parameter], weak: bool = False) -> dict[str, Penalty]:
        """The priors of a `search_space`, by name, as functions of the free values in order.

        Parameters
        ----------
        space : sequence of Parameter
            What `search_space` returned.
        weak : bool, optional
            Give each shape parameter that has no prior its weak default.

        Returns
        -------
        dict of Penalty
            Each has a ``description`` and a function that gives its ``residuals``.

        Examples
        --------
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW()
        >>> list(halo.penalties(halo.search_space(Scales(5, 30, 150, 3e11)), weak=True))
        ['concentration']
        """
        found, parameters = {}, dict(zip(self.free_names, space, strict=True))
        for c, names, own in zip(self._components, self._names, self._readers, strict=True):
            bound = {f"{c.name}.{k}" if c.name else k: p for k, p in c.own_priors().items()}
            for key in c.free:
                if penalty := bind(parameters[names[key]], key, c, weak):
                    bound[names[key]] = penalty
            for name, penalty in bound.items():
                found[name] = penalty._replace(
                    residuals=partial(_compose, penalty.residuals, own),
                    of=tuple(names[key] for key in penalty.of),
                    given=tuple(names[key] for key in penalty.given if key in c.free),
                )
        return found

    @property
    def _readers(self) -> list[Callable[[Any], Values]]:
        """For each component, what picks all its parameters out of the free values in order."""
        return [
            partial(_pick, c.fixed, {key: self.free_names.index(names[key]) for key in c.free})
            for c, names in zip(self._components, self._names, strict=True)
        ]

    def mass_function(self, r: Array, dark: bool = False) -> Callable[[Array], Array]:
        """The total mass at fixed radii, as a fast function of the free values.

        Parameters
        ----------
        r : ndarray
            Radii in kpc.
        dark : bool, optional
            Leave out the stars, and all else that is no halo.

        Returns
        -------
        callable
            From plain values in the order of ``free_names``, or rows of them, to masses in Msun.

        Examples
        --------
        >>> import opdf_galpy as opdf
        >>> opdf.NFW().mass_function([50, 100])([[1e12, 10], [2e12, 10], [1e12, 5]]).shape
        (3, 2)
        """
        return self._function(r, plane=False, dark=dark)

    def speed_function(self, r: Array) -> Callable[[Array], Array]:
        """The `circular_velocity` at fixed radii, as a fast function of the free values.

        Parameters
        ----------
        r : ndarray
            Radii in the plane z = 0, in kpc.

        Returns
        -------
        callable
            From plain values in the order of ``free_names``, or rows of them, to speeds in km/s.

        Examples
        --------
        >>> import opdf_galpy as opdf
        >>> opdf.NFW().speed_function([100])([1e12, 10]).round()
        array([163.])
        """
        mass = self._function(r, plane=True)
        return lambda values: _speed(mass(values), r)

    def _function(self, radii: Array, plane: bool, dark: bool = False) -> Callable[[Array], Array]:
        r, shape = np.asarray(radii, dtype=float).ravel(), np.shape(radii)
        constant, varying = np.zeros(len(r)), []
        for c, own in zip(self._components, self._readers, strict=True):
            if dark and c not in self._dark:
                continue
            if c.free:
                varying.append((c.mass_function(r, plane), own))
            else:
                profile = c.profile(c.fixed)
                constant += profile.plane_mass(r) if plane else profile.mass(r)

        def mass(values: Array) -> Array:
            values = np.asarray(values, dtype=float)
            rows = values.shape[:-1]
            plain = values.T[:, :, None] if rows else values.tolist()
            total = np.zeros((*rows, 1)) + constant
            for function, own in varying:
                total += function(own(plain))
            return total.reshape(rows + shape)

        return mass

    def _split(self, values: Any) -> list[Values]:
        """Each component's parameters, from the free values in order or by name."""
        named = isinstance(values, Mapping)
        if set(values) != set(self.free_names) if named else len(values) != len(self.free_names):
            raise ValueError(f"give one value for each of {self.free_names}, not {values}")
        given = values if named else dict(zip(self.free_names, values, strict=True))
        split: list[Values] = []
        for c, names in zip(self._components, self._names, strict=True):
            free = {}
            for key in c.free:
                value = given[names[key]]
                unit = c.units[key] if named or hasattr(value, "unit") else u.one
                free[key] = number(value, unit, names[key])
                c.check(key, free[key])
            split.append(c.fixed | free)
        return split

    def at(self, values: Array | Sequence[Any] | Mapping[str, Any]) -> "Model":
        """Fix the free parameters.

        Parameters
        ----------
        values : mapping or sequence
            Quantities by name, or values in the order of ``free_names``. Plain numbers there are in
            Msun and kpc or, for a `Family`, in the units that it was given.

        Returns
        -------
        Model
            One with nothing free.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> opdf.NFW().at({"mass": 1e12 * u.Msun, "concentration": 10}).free_names
        ()
        """
        split = self._split(values)
        return Model(*(c.at(v) for c, v in zip(self._components, split, strict=True)))

    def at_redshift(self, redshift: float | None, cosmology: Any = None) -> "Model":
        """Define the masses to be fitted at a redshift and in a cosmology.

        One that the model was given stays.

        Parameters
        ----------
        redshift : float or None
            That of the halo, if it is known.
        cosmology : astropy.cosmology.FLRW or str, optional
            That of the halo, if it is known.

        Returns
        -------
        Model
            A copy.

        Examples
        --------
        >>> import opdf_galpy as opdf
        >>> opdf.NFW().at_redshift(0).definition.redshift
        0.0
        """
        components = [copy.copy(c) for c in self._components]
        for c in components:
            if c.free and c.definition:
                c.definition = c.definition.at_redshift(redshift, cosmology)
        return Model(*components)

    def derived(self, values: Any = ()) -> dict[str, u.Quantity]:
        """Give the numbers that follow from the free values, such as the virial radius.

        Parameters
        ----------
        values : mapping or sequence, optional
            As for `at`. Leave it out if nothing is free.

        Returns
        -------
        dict of Quantity
            The numbers, by name.

        Examples
        --------
        >>> import opdf_galpy as opdf
        >>> opdf.NFW().derived([1e12, 10])["virial_radius"].round()
        <Quantity 211. kpc>
        """
        each = zip(self._components, self._names, self._split(values), strict=True)
        return {
            names[key]: value * c.derived_units[key]
            for c, names, own in each
            for key, value in c.derive(own).items()
            if key in names
        }

    def derived_values(self, values: Array) -> dict[str, Array]:
        """The numbers of `derived` for many sets of free values, as plain floats.

        Parameters
        ----------
        values : ndarray, shape (sets, parameters)
            In the order of ``free_names``.

        Returns
        -------
        dict
            An array for each name.

        Examples
        --------
        >>> import numpy as np
        >>> import opdf_galpy as opdf
        >>> opdf.NFW().derived_values(np.array([[1e12, 10.0]]))["scale_radius"].round()
        array([21.])
        """
        found = {}
        for c, names, own in zip(self._components, self._names, self._readers, strict=True):
            for key, column in c.derive(own(values.T)).items():
                if key in names:
                    found[names[key]] = np.full(len(values), column)
        return found

    @property
    def definition(self) -> MassDefinition | None:
        """The mass definition of the halo, if the model has one."""
        ranked = sorted(self._components, key=lambda c: not c.is_halo)
        return next((c.definition for c in ranked if c.definition), None)

    @property
    def meta(self) -> dict[str, Any]:
        """What the model is, as plain values."""
        definition = self.definition.meta if self.definition else {}
        return {
            "description": " + ".join(
                f"{c.name}: {c.label}" if c.name else c.label for c in self._components
            ),
            "components": [c.meta for c in self._components],
            "mass_definition": definition.get("definition"),
            "cosmology": definition.get("cosmology"),
            "redshift": definition.get("redshift"),
        }

    def _settled(self) -> tuple[Component, ...]:
        if self.free_names:
            raise ValueError(
                f"this model has free parameters ({', '.join(self.free_names)}): "
                "fit it, or give them values"
            )
        return self._components

    @property
    def parameters(self) -> dict[str, u.Quantity]:
        """The value of every parameter."""
        return {
            names[key]: value * c.units[key]
            for c, names in zip(self._settled(), self._names, strict=True)
            for key, value in c.fixed.items()
        }

    @cached_property
    def _profiles(self) -> list[Profile]:
        return [c.profile(c.fixed) for c in self._settled()]

    @cached_property
    def _terms(self) -> list[list[Term]]:
        return [c.terms(c.fixed, p) for c, p in zip(self._components, self._profiles, strict=True)]

    @property
    def terms(self) -> list[Term]:
        """The terms that an export is made of."""
        return [
            replace(term, label=c.name) if c.name else term
            for c, terms in zip(self._components, self._terms, strict=True)
            for term in terms
        ]

    @property
    def profile(self) -> Profile:
        """The total mass distribution, on plain floats."""
        return self._profiles[0] if len(self._profiles) == 1 else SummedProfile(self._profiles)

    @property
    def _dark(self) -> list[Component]:
        """The haloes or, if there is none, the one component that may be dark matter."""
        most = max(c.darkness for c in self._components)
        found = [c for c in self._components if c.darkness == most]
        if most < 0 or (most < 2 and len(found) > 1):
            raise ValueError(
                f"no part of {self.meta['description']} is known to be dark matter: give the halo "
                "as NFW or the like, or as a Template in mass and concentration"
            )
        return found

    @property
    def dark_profile(self) -> Profile:
        """The mass distribution of the dark matter alone, on plain floats."""
        each = zip(self._components, self._profiles, strict=True)
        return SummedProfile([profile for c, profile in each if c in self._dark])

    def j_factor(self, angle: u.Quantity, distance: u.Quantity) -> u.Quantity:
        """The dark matter's ∫ ρ² dℓ dΩ, which sets the flux from its annihilation.

        Parameters
        ----------
        angle : Quantity
            The half-angle of the cone, or several.
        distance : Quantity
            From the observer to the centre.

        Returns
        -------
        Quantity
            In GeV² cm⁻⁵. It is infinite for a cusp as steep as r^-1.5.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> print(f"{opdf.NFW(2e9 * u.Msun, 15).j_factor(0.5 * u.deg, 80 * u.kpc).value:.1e}")
        2.8e+18
        """
        return factor(self.dark_profile, angle, distance, "j")

    def d_factor(self, angle: u.Quantity, distance: u.Quantity) -> u.Quantity:
        """The dark matter's ∫ ρ dℓ dΩ, which sets the flux from its decay.

        Parameters
        ----------
        angle, distance : Quantity
            As for `j_factor`.

        Returns
        -------
        Quantity
            In GeV cm⁻².

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> print(f"{opdf.NFW(2e9 * u.Msun, 15).d_factor(0.5 * u.deg, 80 * u.kpc).value:.1e}")
        2.0e+18
        """
        return factor(self.dark_profile, angle, distance, "d")

    def enclosed_mass(self, r: u.Quantity) -> u.Quantity:
        """The total mass inside radius ``r``.

        Parameters
        ----------
        r : Quantity
            One radius, or an array of them.

        Returns
        -------
        Quantity
            The mass of all components, in Msun.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> opdf.NFW(1e12 * u.Msun, 10).enclosed_mass(100 * u.kpc)
        <Quantity 6.18...e+11 solMass>
        """
        return self.profile.mass(checked_radii(r)) * MSUN

    def circular_velocity(self, r: u.Quantity) -> u.Quantity:
        """The speed of a circular orbit in the plane z = 0.

        A disc pulls as itself here, and not as its spherical average. A bar is averaged around
        the circle. Where the pull is outward, the speed is zero.

        Parameters
        ----------
        r : Quantity
            Radii in the plane.

        Returns
        -------
        Quantity
            The speed at each, in km/s.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> opdf.NFW(1e12 * u.Msun, 10).circular_velocity(100 * u.kpc).round()
        <Quantity 163. km / s>
        """
        radius = checked_radii(r)
        return _speed(self.profile.plane_mass(radius), radius) * KMS

    def halo_mass(
        self, definition: MassDefinition | str | None = None, *, name: str | None = None
    ) -> tuple[u.Quantity, u.Quantity]:
        """The halo's own mass and virial radius under any definition.

        Parameters
        ----------
        definition : MassDefinition or str, optional
            A name such as "200m" keeps the model's cosmology and redshift.
        name : str, optional
            The component to weigh. By default it is the heaviest of those given in mass and
            concentration or, if there is none, of all.

        Returns
        -------
        mass : Quantity
            In Msun.
        radius : Quantity
            In kpc.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> opdf.NFW(1e12 * u.Msun, 10).halo_mass("500c")[1].round()
        <Quantity 144. kpc>
        """
        pairs = list(zip(self._components, self._profiles, strict=True))
        if name is None:
            pairs = [pair for pair in pairs if pair[0].is_halo] or pairs
        elif not (pairs := [pair for pair in pairs if pair[0].name == name]):
            raise ValueError(f"no component of {self.meta['description']} is named {name!r}")
        solutions = []
        for component, profile in pairs:
            own = component.definition or self.definition or MassDefinition()
            wanted = own.renamed(definition) if isinstance(definition, str) else definition or own
            solutions.append(wanted.solve(profile))
        if np.isnan(solutions).all():
            raise ValueError(f"the model's mean density never falls through that of {wanted}")
        mass, radius = solutions[np.nanargmax(np.array(solutions)[:, 0])]
        return mass * MSUN, radius * KPC

    def to_galpy(self, *, ro: Any = None, vo: Any = None, spherical: bool = False) -> Any:
        """The model as a galpy potential, with physical output on.

        Parameters
        ----------
        ro, vo : Quantity or float, optional
            The natural units, in kpc and km/s. By default they are those of the galpy
            potentials in the model, or else galpy's configured ones.
        spherical : bool, optional
            Export the spherical average of a disc, as it was fitted, and not the disc itself.

        Returns
        -------
        galpy.potential.Potential
            One potential, or a sum of them.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> type(opdf.NFW(1e12 * u.Msun, 10).to_galpy()).__name__
        'NFWPotential'
        """
        return export(self.terms, "galpy", spherical, ro=ro, vo=vo)

    def to_gala(self, *, units: Any = None, spherical: bool = False) -> Any:
        """The model as a gala potential.

        Parameters
        ----------
        units : gala.units.UnitSystem, optional
            By default those of the gala potentials in the model, or else ``galactic``.
        spherical : bool, optional
            Export the spherical average of a disc, as it was fitted, and not the disc itself.

        Returns
        -------
        gala.potential.PotentialBase
            One potential, or a sum of them.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> type(opdf.NFW(1e12 * u.Msun, 10).to_gala()).__name__
        'NFWPotential'
        """
        return export(self.terms, "gala", spherical, units=units)

    def to_table(self) -> QTable:
        """The model as a table of enclosed masses, with only plain values in its ``meta``.

        Returns
        -------
        QTable
            The ``radius`` in kpc, and the ``enclosed_mass`` and each component's own in Msun.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> opdf.NFW(1e12 * u.Msun, 10).to_table().colnames
        ['radius', 'enclosed_mass', 'component_1']
        """
        return storage.to_table(self._components, self._profiles, self._terms)

    @staticmethod
    def from_table(table: QTable) -> "Model":
        """The model that `to_table` stored.

        Parameters
        ----------
        table : QTable
            What `to_table` returned.

        Returns
        -------
        Model
            One with nothing free.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> table = opdf.NFW(1e12 * u.Msun, 10).to_table()
        >>> opdf.Model.from_table(table).parameters["concentration"]
        <Quantity 10.>
        """
        return Model(*storage.from_table(table))


def checked_radii(r: u.Quantity) -> Array:
    """Radii in kpc, none of which is negative."""
    radius = strip(r, KPC, "r")
    if np.any(radius < 0):
        raise ValueError(f"r must not be negative, but is {np.nanmin(radius):g} kpc")
    return radius


def _speed(mass: Array, r: Array) -> Array:
    return np.sqrt(G * np.maximum(mass, 0) / np.maximum(r, EMPTY**0.5))


def _pick(fixed: Values, places: Mapping[str, int], values: Any) -> Values:
    return {**fixed, **{key: values[place] for key, place in places.items()}}


def _compose(outer: Callable[[Any], Any], inner: Callable[[Any], Any], argument: Any) -> Any:
    return outer(inner(argument))


class Fixed(Model):
    """A part of the potential that is known, and not fitted.

    Parameters
    ----------
    potential : object
        A spherical galpy or gala potential or a list of them, a `spherical_average`, or the
        result of another fit.
    name : str, optional
        A name for this component.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> from galpy.potential import KeplerPotential
    >>> (opdf.NFW() + opdf.Fixed(KeplerPotential(4e6 * u.Msun))).free_names
    ('mass', 'concentration')
    """

    def __init__(self, potential: Any, *, name: str | None = None) -> None:
        profile, label, terms = source(potential)
        super().__init__(Constant(f"fixed {label}", name, profile, terms))


def source(potential: Any) -> tuple[Profile, str, list[Term] | None]:
    """The profile of a potential, its description and, if it is a model, its terms."""
    potential = getattr(potential, "best_model", potential)
    profile = as_profile(potential)
    if isinstance(potential, Model):
        return profile, potential.meta["description"], potential.terms
    return profile, str(profile) if isinstance(profile, LibraryProfile) else "profile", None
