"""The covariance of the Gaussian process that interpolates the marginal likelihood."""

import numpy as np

from . import Array
from .compiler import filled, given, kernel
from .elementary import at_least, exp


@kernel(given(1), given(1), filled(2))
def _covary(first: Array, second: Array, products: Array) -> None:
    for k in range(len(second)):
        for n in range(len(first)):
            gap = np.sqrt(5 * at_least(first[n] + second[k] - 2 * products[k, n], 0.0))
            products[k, n] = (1 + gap + gap * gap / 3) * exp(-gap) + 2 * products[k, n] + 1


def covariances(first: Array, second: Array) -> Array:
    """That of a Matérn process plus a plane, between many points (rows) and a few."""
    products = second @ first.T
    _covary(np.vecdot(first, first), np.vecdot(second, second), products)
    return products.T
