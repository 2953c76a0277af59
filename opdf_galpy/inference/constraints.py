"""Measurements of the potential that do not come from the tracers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np

from ..core import Array
from ..potentials.models.model import Model
from ..potentials.models.space import Priors, Space
from ..units import KMS, KPC, number, strip


@dataclass(frozen=True, eq=False)
class CircularVelocity:
    """A measured circular velocity, or a rotation curve, for ``fit(constraints=[...])``.

    It is compared with the model's `~Model.circular_velocity`, in the plane of your own disc.

    Parameters
    ----------
    r : Quantity
        One radius in the plane, or several.
    v : Quantity
        The circular velocity at each.
    error : Quantity
        The standard error of each, or one for all. The points are independent.
    systematic : Quantity or float, optional
        An error that all the points share: a speed, or a fraction such as 0.03.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> sun = opdf.CircularVelocity(8.2 * u.kpc, 230 * u.km / u.s, 5 * u.km / u.s)
    >>> print(sun)
    a circular velocity of 230 ± 5 km/s at 8.2 kpc
    """

    r: u.Quantity
    v: u.Quantity
    error: u.Quantity
    systematic: Any = 0.0

    def __post_init__(self) -> None:
        size = strip(self.r, KPC, "r").size
        for name, unit in [("r", KPC), ("v", KMS), ("error", KMS)]:
            values = np.atleast_1d(strip(getattr(self, name), unit, name))
            one_for_all = name == "error" and values.shape == (1,)
            if not size or not (one_for_all or values.shape == (size,)):
                raise ValueError(f"{name} must have one value for each of the {size} radii")
            if (bad := np.flatnonzero(~((values > 0) & (values < np.inf)))).size:
                raise ValueError(
                    f"{name} of a circular velocity must be finite and above zero, but is "
                    f"{values[bad[0]]:g} {unit} at point {bad[0] + 1}"
                )
            object.__setattr__(self, name, np.full(size, values) * unit)
        unit = KMS if getattr(self.systematic, "unit", u.one).is_equivalent(KMS) else u.one
        shared = number(self.systematic, unit, "systematic", least=0)
        if unit == u.one and shared >= 1:
            raise ValueError(f"systematic must be a speed, or a fraction under 1, not {shared:g}")
        object.__setattr__(self, "systematic", shared * unit)

    @property
    def _shared(self) -> Array:
        """The systematic error of each point, in km/s."""
        fraction = self.systematic.unit == u.one
        return self.systematic.value * (self.v.value if fraction else np.ones(len(self.v)))

    def __str__(self) -> str:
        r, v, error = self.r.value, self.v.value, self.error.value
        text = f"a circular velocity of {v[0]:g} ± {error[0]:g} km/s at {r[0]:g} kpc"
        if len(r) > 1:
            text = f"a rotation curve of {len(r)} points in {r.min():g}-{r.max():g} kpc"
        size = self.systematic.value
        shared = f"{100 * size:g}%" if self.systematic.unit == u.one else f"{size:g} km/s"
        return text + f", with a systematic error of {shared}" * bool(size)

    @property
    def meta(self) -> dict[str, Any]:
        """The measurements as plain values, in kpc and km/s."""
        columns = {name: getattr(self, name).value.tolist() for name in ("r", "v", "error")}
        return {"description": str(self), **columns, "systematic": self._shared.tolist()}

    def _bind(self, model: Model) -> Callable[[Array], Array]:
        """The independent residuals, as a function of the model's free values."""
        speed, measured, error = model.speed_function(self.r.value), self.v.value, self.error.value
        shared = self._shared / error
        root = np.sqrt(1 + shared @ shared)

        def residuals(values: Array) -> Array:
            pulls = (speed(values) - measured) / error
            return pulls - shared * (pulls @ shared)[..., None] / (root * (1 + root))

        return residuals


def checked(constraints: Any) -> tuple[CircularVelocity, ...]:
    """One constraint, a list of them or None, as a tuple."""
    if not isinstance(constraints, list | tuple):
        constraints = () if constraints is None else (constraints,)
    for each in constraints:
        if not isinstance(each, CircularVelocity):
            raise TypeError(
                f"constraints must be opdf.CircularVelocity(r, v, error), not {type(each).__name__}"
            )
    return tuple(constraints)


class Constrained(Priors):
    """A model's priors, with the residuals of some constraints after theirs."""

    def __init__(self, space: Space, weak: bool, constraints: Sequence[CircularVelocity]) -> None:
        super().__init__(space, weak)
        self._constraints = [each._bind(space.model) for each in constraints]

    def alone(self, x: Array) -> Array:
        """The residuals of the priors alone."""
        return super().__call__(x)

    def __call__(self, x: Array) -> Array:
        if not self._constraints:
            return self.alone(x)
        values = self.space.values(x)
        return np.concatenate([self.alone(x), *(own(values) for own in self._constraints)], -1)
