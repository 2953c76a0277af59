"""The marginal likelihood of any potential, interpolated between those at which it is known."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg
from scipy.interpolate import CubicSpline

from ..core import Array
from ..core.process import covariances
from .marginal import Quadratic

LENGTH = 4.0  # over which the departure from a quadratic varies: in errors, or else in ln M
HEADROOM = 3.0  # by which it may rise above all the known values
NOISES = 0.03, 0.1, 0.3  # of a peak's value, over that departure: the likeliest is taken


class Surface:
    """ln L as a function of ln M at the anchors.

    Along the best-measured mean of those, the `amplitude`, it is a spline through a walk, so it
    may be flat on one side and steep on the other. Across that it is the Fisher ``quadratic``.
    A Gaussian process takes up the rest.
    """

    def __init__(self, quadratic: Quadratic) -> None:
        self.quadratic, count = quadratic, len(quadratic.origin)
        metric = quadratic.information + np.eye(count) / count
        self._shares = metric.sum(axis=0) / metric.sum()
        self._frame = np.linalg.cholesky(metric) / LENGTH

    def amplitude(self, log_mass: Array) -> Array:
        """The change of the best-measured mean of ln M from the quadratic's origin."""
        return (log_mass - self.quadratic.origin) @ self._shares

    def walked(self, log_mass: Array, values: Array) -> None:
        """Set the spline, from values at rising amplitudes."""
        m = self.amplitude(log_mass)
        values = values - self.quadratic(log_mass - m[:, None])
        if len(m) == 1:
            m, values = m + np.array([-1, 1]), np.repeat(values, 2)
        self._spline, self._ends = CubicSpline(m, values), m[[0, -1]]
        slopes = np.diff(values) / np.diff(m)
        self._tails = max(slopes[0], 0), min(slopes[-1], 0)

    def _trend(self, log_mass: Array) -> Array:
        m = self.amplitude(log_mass)
        beyond = m - (held := m.clip(*self._ends))
        along = self._spline(held) + beyond * np.where(beyond < 0, *self._tails)
        return along + self.quadratic(log_mass - m[..., None])

    def _kernel(self, first: Array, second: Array) -> Array:
        first, second = ((each - self.quadratic.origin) @ self._frame for each in (first, second))
        return covariances(first, second)

    def through(self, log_mass: Array, values: Array) -> None:
        """Set the Gaussian process, from all the known values."""
        # Far under the top a value is no more than a bound, and must not bend the surface there.
        noise = (1 + np.maximum(values.max() - values - 6, 0) / 2) ** 2
        matrix, rest = self._kernel(log_mass, log_mass), values - self._trend(log_mass)
        factors = [linalg.cho_factor(matrix + np.diag((each * noise) ** 2)) for each in NOISES]
        costs = [
            len(rest) * np.log(rest @ linalg.cho_solve(f, rest) + 1) / 2
            + np.log(f[0].diagonal()).sum()
            for f in factors
        ]
        self._known, self._factor = log_mass, factors[np.argmin(costs)]
        self._ceiling = values.max() + HEADROOM
        self._weights = linalg.cho_solve(self._factor, rest)

    def __call__(self, log_mass: Array, rise: float = 0.0) -> Array:
        """Potentials that the model does not have may ``rise`` so far above its own."""
        values = self._trend(log_mass) + self._kernel(log_mass, self._known) @ self._weights
        return np.minimum(values, self._ceiling + rise)

    def interpolated(self, values: Array, log_mass: Array) -> Array:
        """Other numbers, with a row for each known potential, at some new ones."""
        weights = linalg.cho_solve(self._factor, values - values[0])
        return values[0] + self._kernel(log_mass, self._known) @ weights

    def least_known(self, log_mass: Array, weights: Array, count: int) -> Sequence[int]:
        """The candidates at which more values would teach the most, each given the last."""
        known, chosen = self._kernel(log_mass, self._known), []
        left = self._kernel(log_mass, log_mass) - known @ linalg.cho_solve(self._factor, known.T)
        for _ in range(count):
            chosen.append(best := int(np.argmax(left.diagonal() * weights)))
            left -= np.outer(left[best], left[best]) / (left[best, best] + NOISES[0] ** 2)
        return list(dict.fromkeys(chosen))
