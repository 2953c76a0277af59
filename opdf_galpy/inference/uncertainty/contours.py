"""A statistic over a grid of two parameters."""

from itertools import permutations
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np
from scipy.spatial import distance

from ...core import Array
from ...potentials.models.space import Space
from ...progress import progress
from .ends import APART, Edge
from .profiling import minimise_over
from .regions import Regions, quantile

SIGMAS = (0.6827, 0.9545, 0.9973)
MAX_GRID = 500
SMOOTH = 0.3  # the width of the kernel that smooths draws, over their own
HIGHEST = 30.0  # a rise that is far outside every contour


class Contours(NamedTuple):  # numpydoc ignore=PR01
    """A statistic over a grid of two parameters.

    The default method integrates any others out. The rest take the least statistic over them.

    Attributes
    ----------
    x, y : Quantity
        The grid's values.
    rise : ndarray, shape (len(y), len(x))
        The statistic above its minimum.
    levels : ndarray
        The rises that bound the 1, 2 and 3 sigma regions.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
    >>> result = opdf.fit(tracers, opdf.NFW())
    >>> result.contours(size=11).levels.round(1).tolist()
    [2.3, 6.2, 11.8]
    """

    x: u.Quantity
    y: u.Quantity
    rise: Array
    levels: Array


def contours(regions: Regions, pair: list[int], size: int) -> Contours:
    """The statistic on a grid that spans the 3 sigma region of two parameters."""
    space, best, edge = regions.space, regions.best, regions.edge
    ends = np.reshape([end.value for end in regions.extent(SIGMAS[-1], 2)], (-1, 2))
    low, high = (space.clip(best + 1.1 * (end - best)) for end in ends.T)
    axes = np.linspace(low, high, size)
    others = np.setdiff1d(np.arange(len(best)), pair)
    middle = int(np.abs(axes[:, pair[1]] - best[pair[1]]).argmin())
    points, rise = np.tile(best, (size, size, 1)), np.empty((size, size))
    for row in progress([*range(middle, size), *range(middle - 1, -1, -1)], "contours"):
        points[row] = points[row - np.sign(row - middle)]  # each row starts from the last
        points[row][:, pair] = np.column_stack([axes[:, pair[0]], [axes[row, pair[1]]] * size])
        rise[row] = minimise_over(edge.surface, points[row], others, edge.least)
    _share_minima(edge, points, rise, others)
    x, y = (space.quantities(axes)[space.names[index]] for index in pair)
    levels = np.array([regions.threshold(level, 2) for level in SIGMAS])
    return Contours(x, y, rise * regions.unit, levels)


def drawn_contours(space: Space, draws: Array, pair: list[int], size: int) -> Contours:
    """The same from draws: the χ² whose region holds as many as are denser than each point."""
    middle, (low, high) = draws.mean(axis=0), np.quantile(draws, [0.0005, 0.9995], axis=0)
    margin = (high - low) / 10
    axes = np.linspace(space.clip(low - margin), space.clip(high + margin), size)
    frame = np.linalg.inv(np.linalg.cholesky(np.cov(draws[:, pair].T))).T / SMOOTH
    # The draws are pulled in by as much as the kernel spreads them.
    centres = (draws - middle)[:, pair] @ frame * np.sqrt(1 - SMOOTH**2)

    def log_density(points: Array) -> Array:  # scipy's own takes longer to import than a fit
        squares = distance.cdist((points - middle[pair]) @ frame, centres, "sqeuclidean")
        nearest = squares.min(axis=1, keepdims=True)
        return (
            np.log(np.exp(np.maximum(nearest - squares, -100) / 2).sum(axis=1)) - nearest[:, 0] / 2
        )

    heights = np.sort(log_density(draws[::2, pair]))[:1:-1]
    rises = -2 * np.log1p(-np.arange(len(heights)) / (len(heights) + 2))
    found = np.array([log_density(row) for row in np.dstack(np.meshgrid(*axes[:, pair].T))])
    rise = np.interp(-found, -heights, rises) + 2 * np.maximum(heights[-1] - found, 0)
    x, y = (space.quantities(axes)[space.names[index]] for index in pair)
    return Contours(x, y, rise, np.array([quantile(level, 2) for level in SIGMAS]))


def _share_minima(edge: Edge, points: Array, rise: Array, others: np.ndarray) -> None:
    """Let each cell start again from any neighbour that is in another minimum, in place."""
    changed = np.full(rise.shape, len(others) > 0)
    while changed.any():
        fresh, changed = changed & (rise < HIGHEST), np.zeros_like(changed)
        for source, target in permutations([np.s_[1:], np.s_[:-1]]):
            pairs: list[Any] = [(source, target), (np.s_[:, source], np.s_[:, target])]
            for here, there in pairs:
                apart = np.abs(points[here] - points[there])[..., others].max(axis=2) > APART
                cells = np.nonzero(fresh[here] & apart)
                if not len(trials := points[there][cells]):
                    continue
                trials[:, others] = points[here][cells][:, others]
                found = minimise_over(edge.surface, trials, others, edge.least)
                lower = found < rise[there][cells] - 0.1
                cells = tuple(index[lower] for index in cells)
                points[there][cells], rise[there][cells] = trials[lower], found[lower]
                changed[there][cells] = True
