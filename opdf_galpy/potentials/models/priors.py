"""What is known of a parameter beforehand.

A prior is anything with a ``bind`` method that gives a `Penalty`: residuals whose squares are added
to the fit's χ².
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np

from ...units import MSUN, number, positive
from ..profiles.definitions import MassDefinition
from .component import Component
from .parameters import Parameter, Penalty, Values

Residual = Callable[[Values], float]
DUTTON = "Dutton & Macciò 2014, MNRAS 441, 3359"


def bind(parameter: Parameter, key: str, component: Component, weak: bool) -> Penalty | None:
    """The user's prior on a component's parameter ``key`` or, if ``weak``, else its default."""
    if parameter.prior is None:
        if not weak or parameter.weak_prior is None:
            return None
        penalty = parameter.weak_prior.bind(parameter, key, component)
        return penalty._replace(description=f"{penalty.description}, by default")
    if not hasattr(parameter.prior, "bind"):
        raise TypeError(
            f"the prior of {parameter.name} must be opdf.Normal, LogNormal or MassConcentration, "
            f"not {parameter.prior!r}. For a uniform one, use bounds"
        )
    return parameter.prior.bind(parameter, key, component)


class Flat:
    """No preference within the bounds. As a default, it puts that on record."""

    def bind(self, parameter: Parameter, key: str, component: Component) -> Penalty:
        return Penalty(f"flat from {parameter.low:g} to {parameter.high:g}", lambda _: (), ())


class _Gaussian(ABC):
    """A prior that is Gaussian in one parameter, or in its logarithm."""

    _in_log = True
    _given: tuple[str, ...] = ()

    def bind(self, parameter: Parameter, key: str, component: Component) -> Penalty:
        """Attach the prior to a parameter, as a fit does.

        Parameters
        ----------
        parameter : Parameter
            Its name, unit and bounds.
        key : str
            Its name within its component.
        component : Component
            The part of the model that it belongs to.

        Returns
        -------
        Penalty
            The residual, in standard deviations, as a function of the component's values.

        Examples
        --------
        >>> slope = Parameter("slope", u.one, 1.0, 0.0, 2.0)
        >>> Normal(1, 0.5).bind(slope, "slope", None).residuals({"slope": 2})
        2.0
        """
        residual = self._residual(parameter, key, component)
        return Penalty(repr(self), residual, (key,), self._given, self._in_log, self._references())

    @abstractmethod
    def _residual(self, parameter: Parameter, key: str, component: Component) -> Residual: ...

    def _references(self) -> tuple[str, ...]:
        return ()


@dataclass(frozen=True)
class Normal(_Gaussian):
    """A Gaussian prior, for ``Free(prior=...)``.

    Parameters
    ----------
    mean, sigma : Quantity or float
        Its centre and standard deviation, in any unit that suits the parameter.

    Examples
    --------
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(concentration=opdf.Free(prior=opdf.Normal(10, 2)))
    """

    mean: Any
    sigma: Any
    _in_log = False

    def _residual(self, parameter: Parameter, key: str, component: Component) -> Residual:
        name, unit = parameter.name, parameter.unit
        mean = number(self.mean, unit, f"{name}.prior.mean")
        sigma = positive(self.sigma, unit, f"{name}.prior.sigma")
        return lambda values: (values[key] - mean) / sigma


@dataclass(frozen=True)
class LogNormal(_Gaussian):
    """A prior that is Gaussian in log10, for ``Free(prior=...)``.

    Parameters
    ----------
    median : Quantity or float
        Its centre, in any unit that suits the parameter.
    scatter : float
        Its standard deviation, in dex.

    Examples
    --------
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(concentration=opdf.Free(prior=opdf.LogNormal(10, 0.15)))
    """

    median: Any
    scatter: float

    def _residual(self, parameter: Parameter, key: str, component: Component) -> Residual:
        if parameter.low <= 0:
            raise ValueError(f"a LogNormal prior needs bounds above zero on {parameter.name}")
        median = positive(self.median, parameter.unit, f"{parameter.name}.prior.median")
        scatter = positive(self.scatter, u.one, "scatter")
        return lambda values: np.log10(values[key] / median) / scatter


@dataclass(frozen=True)
class MassConcentration(_Gaussian):
    """A log-normal prior on a halo's concentration, about a relation with its mass.

    Parameters
    ----------
    relation : callable, optional
        From the mass, a Quantity, to the median concentration. The default is the fit of Dutton
        & Macciò (2014) to NFW haloes at the model's redshift, for "200c" or "vir".
    scatter : float, optional
        In dex.

    Examples
    --------
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(concentration=opdf.Free(prior=opdf.MassConcentration()))
    """

    relation: Callable[[u.Quantity], float] | None = None
    scatter: float = 0.11
    _given = ("mass",)

    def _residual(self, parameter: Parameter, key: str, component: Component) -> Residual:
        if key != "concentration" or component.definition is None:
            raise ValueError(
                f"MassConcentration is a prior on a concentration, not on {parameter.name}"
            )
        relation, scatter = self.relation, positive(self.scatter, u.one, "scatter")
        if relation is None:
            median = _dutton(component.definition)
        else:
            median = np.vectorize(lambda mass: float(relation(mass * MSUN)))
        return lambda values: np.log10(values[key] / median(values["mass"])) / scatter

    def _references(self) -> tuple[str, ...]:
        return () if self.relation else (DUTTON,)


def gaussian_of(given: Any, unit: u.UnitBase, name: str, log: bool = False) -> tuple[float, float]:
    """The mean and the width of a value, a `Normal` or a `LogNormal`, or those of its logarithm."""
    if isinstance(given, LogNormal):
        mean = positive(given.median, unit, name)
        width = mean * np.log(10) * positive(given.scatter, u.one, f"the scatter of {name}")
    elif isinstance(given, Normal):
        mean = number(given.mean, unit, name)
        width = positive(given.sigma, unit, f"the sigma of {name}")
    else:
        mean, width = number(given, unit, name), 0.0
    if log and mean <= 0:
        raise ValueError(f"{name} must be above zero, not {mean:g}")
    return (float(np.log(mean)), float(width / mean)) if log else (mean, float(width))


def _dutton(halo: MassDefinition) -> Callable[[float], float]:
    z, h = halo.redshift, halo.cosmology["H0"] / 100
    fits = {
        "200c": (0.520 + 0.385 * np.exp(-0.617 * z**1.21), -0.101 + 0.026 * z),
        "vir": (0.537 + 0.488 * np.exp(-0.718 * z**1.08), -0.097 + 0.024 * z),
    }
    if halo.name not in fits:
        raise ValueError(
            f"the default mass-concentration relation is for '200c' or 'vir', not "
            f"{halo.name!r}: give MassConcentration a relation of your own"
        )
    level, slope = fits[halo.name]
    return lambda mass: 10**level * (mass * h / 1e12) ** slope
