"""What turns the integral of the posterior into the evidence."""

import numpy as np
from scipy import linalg, special

from ..core import Array
from ..potentials.models.space import Priors
from .climb import Potentials
from .draws import Cloud, Mixture, Straight, effective_size
from .fitting import Fit
from .point import Point
from .volume import Volume, log_width

TRIES, WORK = 320, 2e7  # points at which Laplace's method is checked, and their most nodes in all


def log_normalisation(fit: Fit) -> float:
    """ln of the integral of the priors as they are written, within the bounds."""
    space, priors = fit.space, Priors(fit.space, weak=True)
    alone = Potentials(space, priors, fit.potentials.radial)
    centre = fit.ideal.centre
    slopes, widths = space.gradient(priors, centre), (space.high - space.low) / 3
    covariance = np.linalg.inv(slopes @ slopes.T + np.diag(widths**-2))
    middle = ((space.high + space.low) / 2 - centre) / widths**2 - slopes @ priors(centre)
    first = Mixture(np.ones(1), (covariance @ middle)[None], np.linalg.cholesky(covariance)[None])
    plain = Straight(alone, centre, lambda log_mass: 0 * log_mass[..., 0])
    cloud = Cloud(alone, plain, first, np.random.default_rng(0))
    cloud.extend(1500)
    own = sum(each.orbits.log_normalisation for each in fit.marginal.likelihoods)
    return cloud.filled(fit.log_resolved, 600, 20_000)[1] + own


def about(
    point: Point, root: Array, pairs: int, rng: np.random.Generator, offset: Array | float = 0.0
) -> tuple[Array, Array]:
    """A population's parameters, drawn from a Gaussian near a point, and ln of their weights."""
    normals = rng.standard_normal((pairs, point.size))
    normals = np.vstack([normals, -normals])
    owns = point.own + offset + linalg.solve_triangular(root.T, normals.T).T
    with np.errstate(all="ignore"):
        values = np.nan_to_num([Point(point.trial, own).value for own in owns], nan=-np.inf)
    return owns, values - point.value + np.vecdot(normals, normals) / 2


def _laplace_error(point: Point) -> float:
    """How far importance sampling finds the `Volume` to be too low, as far as it can tell."""
    nodes = sum(laid.nodes.size // 4 for each in point.trial.laid for laid in each if laid)
    nodes += 4 * point.mixed.members.size
    count = int(np.clip(WORK / (nodes * len(point.states)), 16, TRIES)) // 2
    offset, root = (volume := Volume(point)).gaussian()
    values = about(point, root, count, np.random.default_rng(0), offset)[1]
    error = special.logsumexp(values) - np.log(len(values)) + log_width(root) - volume.log
    # Weights that are worth only one or two draws say nothing.
    return error * np.clip(np.log(effective_size(special.softmax(values)) / 1.5), 0, 1)


def log_evidence(fit: Fit) -> float:
    """ln of the likelihood's mean under all the priors.

    The orbit score counts by its χ², which is the same for any model that fits as well.
    """
    total = fit.whole.log_total + fit.frame.log_volume - log_normalisation(fit)
    if score := fit.scored:
        firm = score.information + np.eye(len(score.origin))
        total -= float(score.gradient @ np.linalg.solve(firm, score.gradient)) / 2
    return float(total + sum(_laplace_error(point) for point, _ in fit.points))
