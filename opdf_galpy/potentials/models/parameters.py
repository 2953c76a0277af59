"""What a fit may vary, and where it looks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import astropy.units as u
import numpy as np
from numpy.typing import ArrayLike

from ...units import number, positive

Values = Mapping[str, Any]  # a component's parameters by name: floats, or columns of them
Role = Literal["amplitude", "shape", "other"]


class Scales(NamedTuple):
    """What the data say of their host: three radii in kpc, and roughly M(<r_median) in Msun.

    If the radii are ``projected``, the tracers' true ones reach further out.
    """

    r_min: float
    r_median: float
    r_max: float
    mass: float
    projected: bool = False


class Parameter(NamedTuple):
    """A free parameter as a fit sees it: floats in ``unit``, searched in ln if ``log``.

    The mass rises with an "amplitude", and a "shape" moves it in radius. ``chosen`` says which of
    the two bounds the user set. A method may ask for ``weak_prior`` where ``prior`` is None.
    """

    name: str
    unit: u.UnitBase
    start: float
    low: float
    high: float
    log: bool = True
    prior: Any = None
    role: Role = "other"
    chosen: tuple[bool, bool] = (False, False)
    weak_prior: Any = None


class Penalty(NamedTuple):
    """A prior bound to a component: residuals, in standard deviations, of its values.

    It is a density of the parameters ``of``, or of their logarithms if ``in_log``, and it may
    depend on those ``given`` too.
    """

    description: str
    residuals: Callable[[Any], ArrayLike]
    of: tuple[str, ...]
    given: tuple[str, ...] = ()
    in_log: bool = False
    references: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Free:
    """Marks a parameter of a model as one to fit.

    Parameters
    ----------
    start : Quantity or float, optional
        A first guess. By default it comes from the data.
    bounds : (low, high), optional
        The range to search. Either end may be None, which leaves it wide.
    prior : Normal, LogNormal or MassConcentration, optional
        It acts on the best fit, the intervals and the posterior.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> opdf.NFW(mass=opdf.Free(1e12 * u.Msun), concentration=10).free_names
    ('mass',)
    """

    start: Any = None
    bounds: Any = None
    prior: Any = None

    def plain(self, name: str, unit: u.UnitBase) -> tuple[float | None, ...]:
        """The start and the two bounds in ``unit``, checked. None marks those left open.

        Parameters
        ----------
        name : str
            The parameter to blame in an error.
        unit : Unit
            The parameter's unit.

        Returns
        -------
        tuple
            Three floats, or None.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> opdf.Free(500 * u.pc).plain("a", u.kpc)
        (0.5, None, None)
        """
        bounds = (None, None) if self.bounds is None else self.bounds
        if not np.iterable(bounds) or len([*bounds]) != 2:
            raise ValueError(f"the bounds of {name} must be a pair (low, high), not {bounds}")
        start = None if self.start is None else number(self.start, unit, name)
        low, high = (
            None if end is None or getattr(end, "value", end) == far else number(end, unit, name)
            for end, far in zip(bounds, (-np.inf, np.inf), strict=True)
        )
        if low is not None and high is not None and low >= high:
            raise ValueError(f"the bounds of {name} must rise, as (low, high), not {bounds}")
        given = [value for value in (low, start, high) if value is not None]
        if given != sorted(given):
            raise ValueError(f"{name} starts at {self.start}, outside its bounds {bounds}")
        return start, low, high

    def narrow(self, default: Parameter, widen: bool = True) -> Parameter:
        """A default, with whatever the user chose in place of its guesses.

        Parameters
        ----------
        default : Parameter
            The model's own start and bounds.
        widen : bool, optional
            Keep the bounds that were left open well clear of what was chosen.

        Returns
        -------
        Parameter
            What a fit searches.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> opdf.Free(bounds=(5, None)).narrow(Parameter("c", u.one, 10.0, 0.5, 500.0))[2:5]
        (10.0, 5.0, 500.0)
        """
        start, low, high = self.plain(default.name, default.unit)
        if default.log and low == 0:
            low = None
        default = default._replace(prior=self.prior, chosen=(low is not None, high is not None))
        given = [value for value in (start, low, high) if widen and value is not None]
        if low is None:
            low = min([default.low, *(v / 100 if default.log else v - 1 for v in given)])
        if high is None:
            high = max([default.high, *(v * 100 if default.log else v + 1 for v in given)])
        if low >= high:
            raise ValueError(
                f"{default.name} is searched from {default.low:g} to {default.high:g} by default, "
                f"which the bounds {self.bounds} leave out: give both bounds"
            )
        if start is None:
            middle = np.sqrt(low * high) if default.log else (low + high) / 2
            start = default.start if low < default.start < high else float(middle)
        return default._replace(start=start, low=low, high=high)


def check_range(value: float, name: str, low: float, high: float, hint: str = "") -> None:
    """Refuse a value that is outside a range by more than rounding."""
    if not low - 1e-9 <= value <= high + 1e-9:
        raise ValueError(f"{name} must be from {low:g} to {high:g}, not {value:g}{hint}")


def bounded(value: Any, name: str, low: float, high: float, hint: str = "") -> float | Free:
    """A number as given to a model, which must lie in a range: a float if fixed, or `Free`."""
    value = Free() if value is None else value
    value = value if isinstance(value, Free) else number(value, u.one, name)
    for each in value.plain(name, u.one) if isinstance(value, Free) else [value]:
        if each is not None:
            check_range(each, name, low, high, hint)
    return value


def setting(value: Any, unit: u.UnitBase, name: str) -> float | Free:
    """A positive parameter as given to a model: a float in ``unit`` if fixed, or `Free`."""
    value = Free() if value is None else value
    if isinstance(value, Free):
        start, low, high = value.plain(name, unit)
        if (low or 0) < 0 or any(v is not None and v <= 0 for v in (start, high)):
            raise ValueError(f"the start and bounds of {name} must be above zero")
        return value
    return positive(value, unit, name)
