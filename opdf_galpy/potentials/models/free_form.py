"""A smooth, rising M(r) with no assumed shape."""

from collections.abc import Callable
from typing import Any

import astropy.units as u
import numpy as np
from scipy.interpolate import BSpline

from ...core import Array
from ...units import KPC, MSUN, positive, strip
from ..profiles.definitions import MassDefinition, as_definition
from ..profiles.profile import Profile, TabulatedProfile
from .component import Component
from .model import Model
from .parameters import Free, Parameter, Penalty, Scales, Values

# The prior of each slope. A core has 3, a flat rotation curve 1, and empty space 0.
_MEAN, _SPREAD = 1.2, 1.0
_REACH = 10  # the knots keep within this factor of the median radius: few tracers lie beyond


class FreeForm(Model):
    """A smooth, rising M(<r) with no assumed shape.

    The slope d ln M / d ln r is a quadratic spline in ln r, which is never negative and is constant
    beyond each end. The parameters are its coefficients ``slope_1``, ``slope_2``, ..., evenly
    spaced from ``inner_radius`` to ``outer_radius``, and the ``pivot_mass`` inside the geometric
    mean of those radii. The slopes have a Gaussian-process prior (Matérn 3/2) of 1.2 ± 1.

    Parameters
    ----------
    span : Quantity, optional
        The inner and outer radius. By default they are the tracers' own, within a factor of 10 of
        their median, and reach twice as far out for projected radii.
    knots : int, optional
        The number of slopes, from 2 to 30.
    smoothness : float, optional
        The range of ln r over which the prior correlates the slopes.
    definition, cosmology, redshift, name : optional
        As for `NFW`. Only `halo_mass` uses the first three.

    Examples
    --------
    >>> import opdf_galpy as opdf
    >>> opdf.FreeForm(knots=3).free_names
    ('pivot_mass', 'slope_1', 'slope_2', 'slope_3')
    """

    def __init__(
        self,
        span: Any = None,
        *,
        knots: int = 7,
        smoothness: float = 2.0,
        definition: MassDefinition | str = "200c",
        cosmology: Any = None,
        redshift: float | None = None,
        name: str | None = None,
    ) -> None:
        if knots not in range(2, 31):
            raise ValueError(f"knots must be a whole number from 2 to 30, not {knots!r}")
        ends = None if span is None else strip(span, KPC, "span")
        if ends is not None and not (ends.shape == (2,) and 0 < ends[0] < ends[1] < np.inf):
            raise ValueError(f"span must be two radii, 0 < inner < outer, not {span}")
        length = positive(smoothness, u.one, "smoothness")
        overdensity = as_definition(definition, cosmology, redshift)
        super().__init__(_Spline(ends, int(knots), length, overdensity, name))


class _Spline(Component):
    is_halo, darkness = True, 2
    definition: MassDefinition

    def __init__(
        self, span: Any, knots: int, length: float, definition: MassDefinition, name: str | None
    ) -> None:
        self._slopes = tuple(f"slope_{k + 1}" for k in range(knots))
        self._span, self._length, self.definition = span, length, definition
        units = {"pivot_mass": MSUN} | dict.fromkeys(self._slopes, u.one)
        settings: dict[str, float | Free] = dict.fromkeys(units, Free())
        if span is not None:
            inner, outer = map(float, span)
            radii = {"pivot_radius": (inner * outer) ** 0.5}
            radii |= {"inner_radius": inner, "outer_radius": outer}
            settings |= radii
            units |= dict.fromkeys(radii, KPC)
        super().__init__("free form", name, settings, units)
        self.ranges = dict.fromkeys(self._slopes, (0.0, np.inf))

    def over(self, scales: Scales) -> "_Spline":
        if self._span is not None:
            return self
        middle = scales.r_median
        inner = np.clip(scales.r_min, middle / _REACH, middle / 1.2)
        outer = np.clip(scales.r_max, middle * 1.2, middle * _REACH) * (1 + scales.projected)
        return _Spline((inner, outer), len(self._slopes), self._length, self.definition, self.name)

    @property
    def _knots(self) -> Array:
        """The ln r at which each slope acts most."""
        if self._span is None:
            raise ValueError(
                "a FreeForm takes its radii from the tracers of a fit: to use it without one, "
                "give it a span, as in FreeForm([5, 200] * u.kpc)"
            )
        return np.log(np.geomspace(self._span[0], self._span[1], len(self._slopes)))

    def _basis(self, r: Array) -> Array:
        """The derivative of ln M at each radius (a column) by each slope (a row)."""
        knots, count = self._knots, len(self._slopes)
        edges = knots[0] + (knots[1] - knots[0]) * (np.arange(count + 5) - 2.5)
        # With the end coefficients repeated, the slope levels off just beyond the end knots.
        slope = BSpline(edges, np.eye(count)[[0, *range(count), -1]], 2)
        x, integral = np.log(np.maximum(r, 1e-30)), slope.antiderivative()
        held = np.clip(x, edges[2], edges[-3])
        return (integral(held) - integral(knots.mean()) + slope(held) * (x - held)[:, None]).T

    def _vector(self, values: Values) -> Array:
        slopes = np.array([values[key] for key in self._slopes])
        return slopes if slopes.ndim == 1 else slopes[:, :, 0].T

    def mass_function(self, r: Array, plane: bool) -> Callable[[Values], Array]:
        basis = self._basis(r)
        return lambda values: values["pivot_mass"] * np.exp(self._vector(values) @ basis)

    def profile(self, values: Values) -> Profile:
        knots = self._knots
        step = knots[1] - knots[0]
        r = np.exp(np.linspace(knots[0] - step, knots[-1] + step, 16 * len(knots) + 17))
        return TabulatedProfile(r, self.mass_function(r, False)(values))

    def own_priors(self) -> dict[str, Penalty]:
        if not self.free:
            return {}
        apart = np.sqrt(3) * np.abs(self._knots[:, None] - self._knots) / self._length
        covariance = _SPREAD**2 * (1 + apart) * np.exp(-apart) + 1e-6 * np.eye(len(apart))
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        text = f"slopes of {_MEAN} ± {_SPREAD:g}, correlated over {self._length:g} in ln r"

        def residuals(values: Values) -> Array:
            return whiten @ (np.array([values[key] for key in self._slopes]) - _MEAN)

        return {"smoothness": Penalty(text, residuals, self._slopes)}

    def search_space(self, scales: Scales) -> list[Parameter]:
        pivot = np.exp(self.over(scales)._knots.mean())
        start = float(scales.mass * (pivot / scales.r_median) ** _MEAN)
        mass = Parameter("pivot_mass", MSUN, start, start / 1e4, start * 1e4, role="amplitude")
        # A core's slope of 3 is clear of the bound, but the density may not rise for ever.
        tops = dict.fromkeys(self._slopes, 4.0) | {self._slopes[-1]: 3.0}
        return [mass, *(Parameter(k, u.one, _MEAN, 0.0, top, log=False) for k, top in tops.items())]
