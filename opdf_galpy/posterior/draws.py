"""Independent draws of a model's parameters, by adaptive importance sampling."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from ..core import Array
from .climb import Potentials

TAILS = 6  # the degrees of freedom of each Student's t
LOBES = 4
_PRIMES = [n for n in range(2, 600) if all(n % k for k in range(2, int(n**0.5) + 1))]
Function = Callable[[Array], Array]  # of ln M at the anchors, with a row for each potential


class Mixture(NamedTuple):
    """Student's t distributions."""

    shares: Array
    means: Array
    roots: Array  # of their scale matrices

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Points, in pairs on either side of a lobe's centre."""
        lobe = self.shares.cumsum()[:-1].searchsorted((np.arange(count // 2) + 0.5) / (count // 2))
        # Multiples of the roots of primes fill a cube more evenly than chance does.
        steps = np.sqrt(_PRIMES[: self.means.shape[1] + TAILS // 2])
        even = (np.arange(len(lobe))[:, None] * steps + rng.random(len(steps))) % 1
        even, stretch = np.split(even.clip(1e-15), [self.means.shape[1]], axis=1)
        normal = special.ndtri(even) * np.sqrt(-TAILS / 2 / np.log(stretch).sum(axis=1))[:, None]
        offsets = np.einsum("nij,nj->ni", self.roots[lobe], normal)
        return np.vstack([self.means[lobe] + offsets, self.means[lobe] - offsets])

    def parts(self, y: Array) -> Array:
        """Each lobe's density (a row) at each point."""
        offsets, size = np.linalg.inv(self.roots) @ (y.T - self.means[..., None]), y.shape[1]
        height = special.poch(TAILS / 2, size / 2) / (TAILS * np.pi) ** (size / 2)
        heights = height * self.shares / np.abs(np.linalg.det(self.roots))
        squares = np.einsum("lin,lin->ln", offsets, offsets)
        return heights[:, None] * (1 + squares / TAILS) ** (-(TAILS + size) / 2)


def _fitted(y: Array, weights: Array, prior: Array) -> Mixture:
    """A mixture like some weighted points, by EM from slabs along their longest axis."""
    weights = np.minimum(weights, np.sort(weights)[-min(30, len(y))] + 1e-12)  # so no few decide
    weights *= weights.sum() / np.square(weights).sum()  # now they add up to their worth
    size, offsets = y.shape[1], y - weights @ y / weights.sum()
    whole = (offsets.T * weights @ offsets + prior) / (weights.sum() + 1)
    along = offsets @ np.linalg.eigh(whole)[1][:, -1]
    cuts = np.quantile(along, np.arange(1, LOBES) / LOBES, weights=weights, method="inverted_cdf")
    owned = weights * (cuts.searchsorted(along) == np.arange(LOBES)[:, None])
    for _ in range(4):
        counts = owned.sum(axis=1) + 1e-9
        means = owned @ y / counts[:, None]
        offsets = y.T - means[..., None]
        scatter = (offsets * owned[:, None]) @ offsets.mT + 3 * size * whole
        roots = np.linalg.cholesky(scatter / (counts + 3 * size)[:, None, None])
        mixture = Mixture(counts / counts.sum(), means, 0.92 * roots)
        parts = mixture.parts(y)
        owned = weights * parts / (parts.sum(axis=0) + 1e-300)
    return mixture


class Straight:
    """Coordinates y in which the posterior's valley is straight.

    They are offsets from a ``centre``, but a mass gives way to the likelihood's ``amplitude``.

    Attributes
    ----------
    linear : ndarray
        The slopes of y with the point, at the centre.
    slope : ndarray
        Those of the amplitude with the point.
    """

    def __init__(self, potentials: Potentials, centre: Array, amplitude: Function) -> None:
        self._space, self.centre = potentials.space, centre
        self._amplitude = lambda x: amplitude(potentials.log_mass(x))
        self.slope, self.linear = self._space.gradient(self._amplitude, centre), np.eye(len(centre))
        candidates = self.slope * self._space.having("amplitude") * ~potentials.priors.held
        self._index = int(candidates.argmax()) if candidates.max() > 0.05 else None
        if self._index is not None:
            self.linear[self._index], self._level = self.slope, self._amplitude(centre)

    def points(self, y: Array) -> tuple[Array, Array]:
        """The point at each row of y, and ln of the map's Jacobian."""
        if (index := self._index) is None:
            return self.centre + y, np.zeros(len(y))
        space, slope, axis = self._space, self.slope, np.eye(len(self.centre))[index]
        x = self.centre + y * (1 - axis)
        first = space.clip(x - np.outer((x - self.centre) @ slope / slope[index], axis))
        miss = self._amplitude(first) - self._level
        second = space.clip(first - np.outer(miss / slope[index] + np.copysign(0.05, miss), axis))
        left, apart = self._amplitude(second) - self._level, (second - first)[:, index]
        rate = np.maximum((left - miss) / np.where(apart, apart, 1), slope[index] / 4)
        x[:, index] = second[:, index] + (y[:, index] - left) / rate
        return x, -np.log(rate)


class Cloud:
    """Points from a series of mixtures, which can be weighed under any likelihood.

    Attributes
    ----------
    x, log_mass : ndarray
        The points that lie within the bounds, and ln M at their anchors.
    log_prior : ndarray
        The prior's density at each, in the straight coordinates.
    tries : int
    """

    def __init__(
        self, potentials: Potentials, straight: Straight, first: Mixture, rng: np.random.Generator
    ) -> None:
        self.potentials, self.straight, self._rng = potentials, straight, rng
        self._mixtures, self._counts, self.tries = [first], [0], 0
        self._y = self.x = np.empty((0, len(straight.centre)))
        self.log_mass = np.empty((0, len(potentials.radial.anchors)))
        self.log_prior, self._proposed = np.empty(0), np.empty(0)

    @property
    def mixture(self) -> Mixture:
        """The last mixture."""
        return self._mixtures[-1]

    def extend(self, count: int, weights: Array | None = None) -> None:
        """Add points: from a new mixture, if the present ones are given ``weights``."""
        if weights is not None and len(weights) > 30:
            root = self._mixtures[0].roots[0]
            self._mixtures.append(_fitted(self._y, weights, root @ root.T))
            self._counts.append(0)
        y, potentials = self._mixtures[-1].draw(count, self._rng), self.potentials
        count = len(y)
        self._counts[-1] += count
        self.tries += count
        x, log_jacobian = self.straight.points(y)
        kept = (x == potentials.space.clip(x)).all(axis=1)
        x, y = x[kept], y[kept]
        # Every point counts as drawn from the sum of all the mixtures.
        before = self._proposed + count * self._mixtures[-1].parts(self._y).sum(axis=0)
        each = zip(self._counts, self._mixtures, strict=True)
        self._proposed = np.append(before, sum(n * m.parts(y).sum(axis=0) for n, m in each))
        if len(x):
            self._y, self.x = np.vstack([self._y, y]), np.vstack([self.x, x])
            self.log_mass = np.vstack([self.log_mass, potentials.log_mass(x)])
            self.log_prior = np.append(self.log_prior, potentials.log_prior(x) + log_jacobian[kept])

    def weights(self, log_density: Array) -> tuple[Array, float]:
        """The points' shares of a density, and ln of its integral."""
        ratios = log_density - np.log(self._proposed)
        weights = np.exp(ratios - ratios.max())
        return weights / weights.sum(), float(ratios.max() + np.log(weights.sum()))

    def filled(self, log_likelihood: Function, wanted: float, most: int) -> tuple[Array, float]:
        """`weights` under a likelihood, once they are worth enough, or ``most`` were tried."""
        values = np.empty(0)
        while True:
            values = np.append(values, log_likelihood(self.log_mass[len(values) :]))
            weights, log_total = self.weights(values + self.log_prior)
            if (size := effective_size(weights)) >= wanted or self.tries >= most:
                return weights, log_total
            adapt = size < 0.6 * self.tries and len(self._mixtures) < 12
            count = np.clip(1.2 * self.tries * (wanted / size - 1), 500, 4 * size + 1000)
            self.extend(int(min(count, most - self.tries + 2)), weights if adapt else None)


def effective_size(weights: Array) -> float:
    """The number of independent draws that weights with a sum of one are worth."""
    return float(1 / (weights @ weights))


def evenly(weights: Array, count: int, order: np.ndarray | None = None) -> np.ndarray:
    """``count`` draws by weight, at even steps through the points in some ``order``."""
    order = np.arange(len(weights)) if order is None else order
    return order[weights[order].cumsum()[:-1].searchsorted((np.arange(count) + 0.5) / count)]
