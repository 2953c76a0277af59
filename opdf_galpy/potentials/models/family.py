"""A model made by the user's own function of any parameters."""

import numbers
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import astropy.units as u
import numpy as np

from ...core import Array
from ..libraries.adapter import MassFunction, as_profile, term_masses
from ..libraries.terms import Term, is_from
from ..profiles.profile import EMPTY, Profile
from .component import Component
from .emulator import Axis, Emulator
from .model import Model, source
from .parameters import Free, Parameter, Role, Scales, Values


class Family(Model):
    """The potentials that a function makes from any number of parameters.

    A fit calls the function at a few values and, where it proves smooth to 1 part in 10,000,
    interpolates between them. The result holds and exports what the function itself returns.

    Parameters
    ----------
    make_potential : callable
        Takes the parameters as keywords, and returns a spherical galpy or gala potential, a
        `spherical_average`, or a list of these.
    name : str, optional
        A prefix for parameters that clash in a sum.
    **parameters
        Each is a `Free` with a start or two bounds, which also set its unit, or any other value,
        which is passed on as it is. A parameter that starts above zero stays so, unless its lower
        bound is zero or less.

    Examples
    --------
    >>> import astropy.units as u
    >>> from galpy.potential import TwoPowerSphericalPotential
    >>> import opdf_galpy as opdf
    >>> generalised_nfw = opdf.Family(
    ...     TwoPowerSphericalPotential,
    ...     amp=opdf.Free(1e12 * u.Msun),
    ...     a=opdf.Free(20 * u.kpc),
    ...     alpha=opdf.Free(1.0, bounds=(0, 1.9)),
    ...     beta=3,
    ... )
    >>> generalised_nfw.free_names
    ('amp', 'a', 'alpha')
    """

    def __init__(
        self, make_potential: Callable[..., Any], /, *, name: str | None = None, **parameters: Any
    ) -> None:
        made = any(is_from(library, make_potential) for library in ("galpy", "gala"))
        if made or not callable(make_potential):
            raise TypeError(
                "Family needs a function that makes a potential: to fit one that you already "
                "have, use opdf.Template(potential)"
            )
        super().__init__(_Made(make_potential, name, parameters))


class _Made(Component):
    """What a function returns."""

    def __init__(self, make: Callable[..., Any], name: str | None, given: dict[str, Any]) -> None:
        settings: dict[str, float | Free] = {}
        units, self._start = {}, {}
        for key, value in given.items():
            if isinstance(value, Free):
                settings[key] = value
                units[key], self._start[key] = _first_guess(key, value)
            elif _is_number(value):
                units[key] = getattr(value, "unit", u.one)
                settings[key] = self._start[key] = float(getattr(value, "value", value))
        self._make, self._given, self.units = make, given, units
        super().__init__(f"family of {source(self._call(self._start))[1]}", name, settings, units)
        self._emulators: dict[bool, Emulator] = {}  # of the mass, and of that in the plane
        self._varied = tuple(self.free)
        # A parameter that flattens or moves the potential must be refused before the fit.
        for key in self.free:
            nudged = self._start | {key: self._nudged(key)}
            if self._works(nudged, np.ones(1)):
                as_profile(self._call(nudged))

    def check(self, key: str, value: float) -> None:
        """Only the function knows which values it takes."""

    def _call(self, values: Values) -> Any:
        arguments = dict(self._given)
        for key, value in self._given.items():
            if isinstance(value, Free):
                unit = self.units[key]
                arguments[key] = values[key] if unit == u.one else values[key] * unit
        return self._make(**arguments)

    def _nudged(self, key: str) -> float:
        """A value a little off the start, inside the bounds."""
        start, high = self._start[key], self.free[key].plain(key, self.units[key])[2]
        step = 0.01 * (abs(start) or 1)
        return start + step if high is None or start + step < high else start - step

    def _mass(self, values: Values, r: Array, plane: bool = False) -> Array:
        try:
            with np.errstate(all="ignore"):
                mass = np.sum([term(r) for term in term_masses(self._call(values), plane)], axis=0)
            if not (np.isfinite(mass).all() and (plane or mass.min() >= -1e-6 * mass.max())):
                raise ValueError("its mass is negative or undefined")
        except Exception as error:  # the function is the user's, and may raise anything
            raise ValueError(
                f"the {self.label} fails at {self._describe(values)} ({error}): "
                "keep its parameters valid with opdf.Free(start, bounds=(low, high))"
            ) from error
        return mass

    def _describe(self, values: Values) -> str:
        return ", ".join(f"{key} = {values[key] * self.units[key]:.6g}" for key in self._varied)

    def _works(self, values: Values, r: Array) -> bool:
        try:
            return bool(self._mass(values, r).max() > 0)
        except ValueError:
            return False

    def profile(self, values: Values) -> Profile:
        point = [values[key] for key in self._varied]
        if sum(emulator.misled(point) for emulator in self._emulators.values()):
            raise ValueError(
                f"the {self.label} changes abruptly near {self._describe(values)}, where a fit "
                "took it to be smooth: fit this same model again, and it will not"
            )
        return as_profile(self._call(values))

    def terms(self, values: Values, profile: Profile) -> list[Term]:
        made = self._call(values)
        return made.terms if isinstance(made, Model) else super().terms(values, profile)

    def _term_masses(self, plane: bool, point: Sequence[float]) -> list[MassFunction]:
        values = self._start | dict(zip(self._varied, point, strict=True))
        return term_masses(self._call(values), plane)

    def _axis(self, key: str) -> Axis:
        start, (_, low, high) = self._start[key], self.free[key].plain(key, self.units[key])
        # Zero is a value that a slope may take, but only a limit for a mass or a length.
        log = start > 0 and (low is None or low > 0 or (low == 0 and self.units[key] != u.one))
        ends = -np.inf if low is None else low, np.inf if high is None else high
        return Axis(start, self._nudged(key), *ends, log)

    def mass_function(self, r: Array, plane: bool) -> Callable[[Values], Array]:
        if plane not in self._emulators:
            axes = [self._axis(key) for key in self.free]
            self._emulators[plane] = Emulator(partial(self._term_masses, plane), axes)
        emulator, log_r = self._emulators[plane], np.log(np.maximum(r, EMPTY))

        def one(point: Sequence[float]) -> Array:
            if (mass := emulator(point, log_r)) is not None:
                return mass
            return self._mass(self.fixed | dict(zip(self.free, point, strict=True)), r, plane)

        def mass(values: Values) -> Array:
            point = [values[key] for key in self.free]
            if isinstance(point[0], float):
                return one(point)
            return np.array([one(row) for row in np.hstack(point).tolist()])

        return mass

    def search_space(self, scales: Scales) -> list[Parameter]:
        r = np.array([scales.r_min / 2, scales.r_median, scales.r_max * 1.5])
        mass = self._mass(self._start, r)
        # Wide enough to hold the answer even if the start suits a host of another size.
        reach = 1e3 * max(scales.mass / mass[1], mass[1] / scales.mass) if mass[1] > 0 else 1e3
        space = []
        for key, role in self._roles(r, mass).items():
            start, _, low, high, log = self._axis(key)
            if log:
                factor = 1e2 * reach if role == "amplitude" else 1e3
                ends = start / factor, start * factor
            else:
                ends = start - 10 * (abs(start) or 1), start + 10 * (abs(start) or 1)
            default = Parameter(key, self.units[key], start, *ends, log=log, role=role)
            chosen = self.free[key].narrow(default)
            if low == -np.inf:
                chosen = chosen._replace(low=self._limit(chosen, chosen.low, r))
            if high == np.inf:
                chosen = chosen._replace(high=self._limit(chosen, chosen.high, r))
            space.append(chosen)
        return space

    def _roles(self, r: Array, mass: Array) -> dict[str, Role]:
        """The amplitude raises the mass most, and most evenly. Any other length is the shape."""
        gains = {}
        for key in self.free:
            start, nudged = self._start[key], self._nudged(key)
            if start > 0 and self._works(self._start | {key: nudged}, r):
                change = self._mass(self._start | {key: nudged}, r) / np.maximum(mass, 1e-100) - 1
                slopes = change[mass > 0] / np.log(nudged / start)
                if len(slopes) and slopes.min() > 0:
                    gains[key] = slopes.min() / slopes.max() + min(slopes.mean(), 1)
        roles: dict[str, Role] = dict.fromkeys(self.free, "other")
        lengths = [key for key in self.free if self.units[key].is_equivalent(u.kpc)]
        if candidates := [key for key in gains if key not in lengths]:
            roles[max(candidates, key=gains.__getitem__)] = "amplitude"
        if rest := [key for key in (*lengths, *self.free) if roles[key] == "other"]:
            roles[rest[0]] = "shape"
        return roles

    def _limit(self, parameter: Parameter, end: float, r: Array) -> float:
        """How far towards ``end`` the function still makes a valid potential."""
        spaced = np.geomspace if parameter.log else np.linspace
        good = parameter.start
        for _ in range(2):
            for value in spaced(good, end, 13)[1:]:
                if not self._works(self._start | {parameter.name: float(value)}, r):
                    end = float(value)
                    break
                good = float(value)
            else:
                break
        return good


def _first_guess(name: str, free: Free) -> tuple[u.UnitBase, float]:
    """A free parameter's unit and start."""
    given = [free.start, *(free.bounds if np.iterable(free.bounds) else ())]
    unit = next((value.unit for value in given if hasattr(value, "unit")), u.one)
    start, low, high = free.plain(name, unit)
    if start is not None:
        return unit, start
    if low is None or high is None:
        raise ValueError(
            f"{name} needs a start or two bounds, as in {name}=opdf.Free(20 * u.kpc): "
            "a Family cannot guess what its parameters mean"
        )
    return unit, float(np.sqrt(low * high)) if low > 0 else (low + high) / 2


def _is_number(value: Any) -> bool:
    if isinstance(value, u.Quantity):
        return bool(value.isscalar)
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
