"""The block of f(E, L): the knots of ln f, and what is assumed of it before the data are seen."""

from functools import cached_property

import numpy as np
from scipy import linalg, special

from ...core import Array
from ...core.density import LEAST, SPAN, TURNS, WIDTH, Field, field_of
from .. import priors
from ..priors import Gaussian
from ..radial import STEP, RadialGrid
from ..sample import Sample
from .base import Block


def _process(x: Array, size: float, length: float) -> Array:
    """The covariance of a twice differentiable (Matérn) process between each two of ``x``."""
    gap = np.sqrt(5) * np.abs(x[:, None] - x) / length
    return size**2 * (1 + gap + gap**2 / 3) * np.exp(-gap)


def hazard(z: Array) -> Array:
    """The slope of -ln Φ(-z)."""
    return (2 / np.pi) ** 0.5 / special.erfcx(np.maximum(z, -25) * 0.5**0.5)


class Falling:
    """The factor ∏ Φ(-excess), with ln of it as its ``value``.

    Each ``excess`` follows two linear functions of the coefficients, whose ``slopes`` have the
    shape (2, excesses, coefficients), by their ``parts``.
    """

    def __init__(self, excess: Array, parts: Array, slopes: Array) -> None:
        self.excess, self._parts, self._slopes = excess, parts, slopes
        self.value, self._rate = float(special.log_ndtr(-excess).sum()), hazard(excess)
        self.gradient = -(self._rate * parts).ravel() @ slopes.reshape(parts.size, -1)

    @cached_property
    def slopes(self) -> Array:
        """Those of each excess (rows) with the coefficients."""
        return np.einsum("ki,kij->ij", self._parts, self._slopes)

    @cached_property
    def information(self) -> Array:
        """Minus the curvature of the value."""
        return self.slopes.T * (self._rate * (self._rate - self.excess)) @ self.slopes


class Orbits(Block):
    """Knots over the energies of a sample, closer for more tracers, for each of its populations.

    A constant anisotropy has f ∝ L^(-2β), so a prior on ``anisotropy`` moves and scales the terms
    with t.
    """

    name = "orbits"

    def __init__(
        self, sample: Sample, radial: RadialGrid, anisotropy: tuple[float, float] | None
    ) -> None:
        inner, typical, outer = np.log(sample.span)
        low, high = inner - 0.3, outer + 2.3
        count = sample.independent * min(1, 3 * (1 - sample.scored))  # the orbit score needs fewer
        wanted = np.clip(0.8 * (count / sample.populations / 200) ** -0.24, 0.3, 0.9)
        cells = min(int(np.ceil((high - low) / wanted)), 24)
        step = (high - low) / cells
        self._knots = STEP / step, (radial.x[0] - low) / step, cells, 2 * np.log(sample.softening)
        log_r = low + step * (np.arange(cells + 2) - 0.5)
        x, t = log_r - typical, SPAN * ((np.arange(WIDTH) - 0.5) / TURNS - 1) + 1.5
        beta, spread = anisotropy or (
            priors.HALO_BETA if sample.virial_radius else (priors.BETA[0], priors.BETA_WIDTH)
        )
        edge = np.exp(np.minimum(log_r - high + 1, 0))
        level = _process(x, *priors.LEVEL) + priors.SLOPE[1] ** 2 * np.outer(x, x)
        level += np.outer(edge, edge) * _process(x, *priors.EDGE)
        turning = np.kron(priors.BETA[1] ** 2 + _process(x, *priors.BETA_CHANGE), np.outer(t, t))
        turning += np.kron(_process(x, *priors.REMAINDER), _process(t, 1, priors.REMAINDER_LENGTH))
        momentum = np.add.outer(2 * x, t).ravel()
        turning += _process(momentum, *priors.MOMENTUM)
        above = special.expit(momentum / 2)
        turning += np.outer(above, above) * _process(momentum, *priors.CUTOFF)
        covariance = np.kron(level, np.ones((WIDTH, WIDTH))) + 1e-4 * np.eye(len(turning))
        covariance += (spread / priors.BETA_WIDTH) ** 2 * turning
        self._one = mean, covariance = Gaussian(
            np.append(priors.SPIKE[0], np.add.outer(-priors.SLOPE[0] * x, -beta * t)),
            linalg.block_diag(priors.SPIKE[1] ** 2, covariance),
        )
        self._count = copies = sample.populations
        self.prior = Gaussian(np.tile(mean, copies), linalg.block_diag(*[covariance] * copies))
        # The slope steepens from 1.5 at the centre to 5.5 far out.
        self._start = mean - np.append(0, np.repeat(2 * np.log(np.cosh(x)), WIDTH))
        # The slope with x at fixed L between each two knots, from round orbits to radial ones.
        # L_c² grows as r^1.5 to r^3.5 in most potentials, and the more lenient of the two counts.
        kinds = special.softmax(-np.square(t - [[0], [-3], [-6]]) / 3, axis=1)
        knots = np.eye(len(x))
        fixed_t = np.kron(np.diff(knots, axis=0) / step, kinds)
        by_t = np.kron((knots[1:] + knots[:-1]) / 2, kinds @ np.gradient(np.eye(WIDTH), t, axis=0))
        beyond = log_r[1:] - step / 2 - outer
        fixed_l = np.array([fixed_t - 1.5 * by_t, fixed_t - 3.5 * by_t])
        far = 1 + len(kinds) * np.flatnonzero(beyond > 0)
        # Under the knots ln f is straight in t, and out there it must not rise at the end either.
        under = 0.5 - TURNS * (1 + LEAST / SPAN)
        lowest = np.kron(np.diff(knots, axis=0) / step, np.r_[under, 1 - under, [0] * TURNS])
        lowest = np.array([lowest[beyond > 0]] * 2)
        slopes = np.concatenate([fixed_l, [fixed_t[far], fixed_l[1, far]], lowest], axis=1)
        self._slopes = np.kron(np.eye(copies), np.pad(slopes, [(0, 0), (0, 0), (1, 0)]))
        least = priors.FALL[0] + priors.FALL[1] * beyond[beyond > 0]
        most = np.r_[np.repeat(priors.RISE * (beyond <= 0), len(kinds)), -least, 0 * least]
        self._most = np.tile(most, copies)

    @property
    def start(self) -> Array:
        return np.tile(self._start, self._count)

    def field(self, table: Array) -> Field:
        """The kernels' view of these knots in a potential."""
        return field_of(table, *self._knots)

    def _excess(self, coefficients: Array) -> tuple[Array, Array]:
        """How far the gentler of the two slopes is over its limit, and each one's part in that."""
        first, second = ((coefficients @ s.T - self._most) / priors.LEEWAY for s in self._slopes)
        excess, share = -np.logaddexp(-first, -second), special.expit(second - first)
        over = np.maximum(excess, 0) / priors.RIGID_BEYOND
        rate = (1 + 3 * over**2 / priors.RIGID_BEYOND) / priors.LEEWAY
        return excess + over**3, rate * np.array([share, 1 - share])

    def falling(self, coefficients: Array) -> Falling:
        """The factor on the prior that makes f fall with energy.

        Without it, tracers with errors or gaps could be laid to a wall or a sea of members at
        energies that hardly any reach.
        """
        return Falling(*self._excess(coefficients), self._slopes)

    @cached_property
    def log_normalisation(self) -> float:
        """ln of the mean of `falling`'s factor under the Gaussian prior."""
        rng, shape = np.random.default_rng(0), (4000, self._count)
        drawn = rng.multivariate_normal(*self._one, shape, method="cholesky").reshape(4000, -1)
        factors = special.ndtr(-self._excess(drawn)[0]).reshape(*shape, -1).prod(axis=2)
        return float(self._count * np.log(factors.mean()))
