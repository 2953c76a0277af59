"""The draws of a model's parameters under one likelihood, and their centre."""

from typing import Any

import numpy as np
from scipy import optimize

from ..core import Array
from .draws import Cloud, Function, effective_size, evenly

DRAWS, MOST_TRIES = 2000, 40_000


class Drawn:
    """Draws from a cloud, under a ``likelihood`` and a further factor ``resolved`` on the prior.

    Attributes
    ----------
    x, log_mass : ndarray
        Points of the space in order of their ``amplitude``, and ln M at their anchors.
    bare, bare_log_mass : ndarray
        The same without that factor, which show where the data set only a limit.
    centre : ndarray
        The point whose M(r) and parameters are nearest to their medians.
    log_total : float
        ln of the integral of the posterior.
    effective_size : float
        The number of independent draws that they are worth.
    """

    def __init__(
        self, cloud: Cloud, likelihood: Any, resolved: Function, amplitude: Function
    ) -> None:
        self.cloud, self.likelihood, self.resolved = cloud, likelihood, resolved
        weights, self.log_total = cloud.filled(self.log_density, DRAWS, cloud.tries + MOST_TRIES)
        order = np.argsort(amplitude(cloud.log_mass))
        chosen, bare = evenly(weights, DRAWS, order), weights * np.exp(-resolved(cloud.log_mass))
        self.x, self.log_mass = cloud.x[chosen], cloud.log_mass[chosen]
        self.effective_size = effective_size(weights)
        chosen = evenly(bare / bare.sum(), DRAWS // 2, order)
        self.bare, self.bare_log_mass = cloud.x[chosen], cloud.log_mass[chosen]
        self.centre = self._centre()

    def log_density(self, log_mass: Array) -> Array:
        """ln of the posterior over the model's own priors."""
        return self.likelihood(log_mass) + self.resolved(log_mass)

    def _centre(self) -> Array:
        potentials, both = self.cloud.potentials, np.hstack([self.log_mass, self.x])
        low, middle, high = np.quantile(both, [0.16, 0.5, 0.84], axis=0)
        scales, space = (high - low) / 2 + 1e-9, potentials.space
        scales[-len(space.names) :] *= 3

        def misses(x: Array) -> Array:
            return (np.append(potentials.log_mass(x), x) - middle) / scales

        start = self.x[np.square((both - middle) / scales).sum(axis=1).argmin()]
        bounds, scale = (space.low, space.high), scales[-len(start) :]
        return optimize.least_squares(misses, start, bounds=bounds, x_scale=scale, ftol=1e-3).x

    def afresh(self, tries: int, rng: np.random.Generator) -> tuple[Array, float]:
        """Other draws from so many tries, and how many independent ones they are worth."""
        cloud = Cloud(self.cloud.potentials, self.cloud.straight, self.cloud.mixture, rng)
        cloud.extend(tries)
        weights = cloud.weights(self.log_density(cloud.log_mass) + cloud.log_prior)[0]
        return cloud.x[evenly(weights, round(size := effective_size(weights)))], size
