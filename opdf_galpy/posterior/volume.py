"""The integral over a population's own parameters, from what is known at their peak."""

import numpy as np
from scipy import linalg, special

from ..core import Array
from .blocks.orbits import hazard
from .climb import root_of
from .point import Point

PASSES = 4


def below(mean: Array, covariance: Array) -> tuple[float, Array, Array]:
    """ln of the mean of ∏ Φ(-z) for a Gaussian z, by expectation propagation.

    Also give the Gaussians that stand for the factors: their precisions, and slopes at z = 0.
    """
    precision, pull = np.zeros((2, len(mean)))
    for index in range(PASSES + 1):
        factor, _, joint, _ = linalg.lapack.dgesv(
            np.eye(len(mean)) + covariance * precision, covariance
        )
        residual = pull - precision * mean
        middle, spread = mean + joint @ residual, joint.diagonal()
        variance = spread / (1 - precision * spread)  # of each z, but for its own factor
        centre = variance * (middle / spread - pull)
        excess = centre / np.sqrt(1 + variance)
        if index < PASSES:
            slope = hazard(excess) / np.sqrt(1 + variance)
            bend = slope * (slope - centre / (1 + variance))
            precision += 0.7 * (bend / (1 - variance * bend) - precision)
            pull += 0.7 * ((centre * bend - slope) / (1 - variance * bend) - pull)
    each = np.log(variance / spread) + centre**2 / variance - middle**2 / spread
    whole = (pull + residual) @ mean + residual @ joint @ residual
    whole -= np.log(np.abs(factor.diagonal())).sum()
    return float(special.log_ndtr(-excess).sum() + (each.sum() + whole) / 2), precision, pull


class Volume:
    """Laplace's method about a point near the peak, but for the factor that makes f fall.

    That is a wall, and no Gaussian.

    Attributes
    ----------
    log : float
        ln of the integral over the value at the point.
    """

    def __init__(self, point: Point) -> None:
        wall, at = point.falling, point.slices["orbits"]
        matrix, vectors = point.information.copy(), np.zeros((point.size, 1 + len(wall.excess)))
        matrix[at, at] -= wall.information
        vectors[:, 0], vectors[at, 1:] = point.gradient, wall.slopes.T
        vectors[at, 0] -= wall.gradient
        root = root_of(matrix)
        whitened = linalg.lapack.dtrtrs(root, vectors, lower=1)[0]
        products = whitened.T @ whitened
        chance, precision, pull = below(wall.excess + products[0, 1:], products[1:, 1:])
        self.log = products[0, 0] / 2 + log_width(root) - wall.value + chance
        self._parts = matrix, vectors, precision, pull - precision * wall.excess

    def gaussian(self) -> tuple[Array, Array]:
        """The one most like the posterior: its mean less the point, and its precision's root."""
        matrix, vectors, precision, pull = self._parts
        root = root_of(matrix + vectors[:, 1:] * precision @ vectors[:, 1:].T)
        return linalg.cho_solve((root, True), vectors @ np.append(1, pull)), root


def log_width(root: Array) -> float:
    """ln of the integral of a Gaussian of unit height, given the root of its precision."""
    return float(np.log(np.sqrt(2 * np.pi) / root.diagonal()).sum())
