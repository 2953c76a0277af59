"""Finding the peak of the posterior: in a population's own parameters, or in everything."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from scipy import linalg, special

from ..core import Array
from ..potentials.models.space import STEP, Space
from .likelihood import Grids, Likelihood, Trial
from .point import Point
from .radial import RadialGrid

_P = TypeVar("_P", "Point", "Joint")
ROUNDS, STEPS = 25, 18  # the most Fisher matrices in a climb, and the steps tried with each


def root_of(matrix: Array) -> np.ndarray:
    """The lower Cholesky factor, also where rounding has made a faint direction negative."""
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        scales = np.sqrt(np.abs(matrix.diagonal()))
        values, directions = np.linalg.eigh(matrix / np.outer(scales, scales))
        directions *= scales[:, None]
        return np.linalg.cholesky(directions * np.maximum(np.abs(values), 1e-10) @ directions.T)


def _updated(inverse: Array, move: Array, fall: Array, expected: Array) -> Array:
    """BFGS's inverse curvature, after a move over which the slope had this ``fall``.

    One that is far under the ``expected`` is raised, which keeps that positive (Powell's damping).
    """
    if (share := (fall @ move) / (expected @ move)) < 0.2:
        fall = fall + (expected - fall) * (0.2 - share) / (1 - share)
    along, turned = move / (fall @ move), inverse @ fall
    half = along[:, None] * ((move + along * (fall @ turned)) / 2 - turned)
    return inverse + half + half.T


def _ascend(
    at: Callable[[Array], _P], start: _P, root: Array, tolerance: float, learnt: Array | None = None
) -> tuple[_P, bool, Array]:
    """Some steps of BFGS, in coordinates z that ``root`` makes round.

    Give the best point, whether it is the peak, and the inverse curvature that was ``learnt``. No
    parameter moves by over 1 / ``start.slack``, since far off the sums over nodes mean nothing.
    scipy's BFGS needs as many points, and its own work would be a tenth of a small fit.
    """
    frame, unit = linalg.lapack.dtrtri(root, lower=1)[0].T, np.eye(len(root))
    inverse, z, slope = unit if learnt is None else learnt, 0 * start.own, start.gradient @ frame
    best, taut, reach = start, 0.0, np.sqrt(slope @ slope)  # the most that a step may hope to gain
    for _ in range(STEPS):
        if not (slope @ slope > tolerance**2 and reach > 1e-3 * tolerance**2):
            break
        share = min(1, reach / (slope @ (move := inverse @ slope)))
        step, hoped = frame @ (z + (move := share * move)), slope @ move
        pull = start.slack * (strained := step * start.slack) * strained * strained
        shrink = (1 + (strain := step @ pull)) ** -0.25
        with np.errstate(all="ignore"):
            rise = (point := at(start.own + shrink * step)).value - best.value
            if not (-5 * hoped < rise < np.inf and np.isfinite(point.gradient.sum())):
                reach = 0.15 * hoped
                continue
        new = shrink * (point.gradient - pull * (point.gradient @ step) / (1 + strain)) @ frame
        inverse, reach = _updated(inverse, move, slope - new, share * slope), hoped / 2
        if rise > 0:
            best, z, slope, taut = point, z + move, new, strain
            reach = rise * (6 if rise > 0.75 * hoped else 2)
    done = (slope @ slope < tolerance**2 and taut < 1) or best.value - start.value < tolerance**2
    return best, done, inverse / 1.1 + unit / 11


def rise_left(gradient: Array, root: Array) -> float:
    """The rise of the value that Newton's method still expects."""
    whitened = linalg.solve_triangular(root, gradient, lower=True, check_finite=False)
    return float(whitened @ whitened / 2)


def settle(
    trial: Trial,
    own: Array,
    root: Array | None = None,
    learnt: Array | None = None,
    slack: float = 1.0,
) -> tuple[Point, Array, Array | None]:
    """The peak in one potential, the root of its information, and what BFGS has ``learnt``.

    The arguments of those names are a like peak's.
    """
    point = Point(trial, own)
    root = root_of(point.information) if root is None else root
    for _ in range(ROUNDS):
        point, done, learnt = _ascend(
            lambda own: Point(trial, own), point, root, 0.12 * slack, learnt
        )
        root = root_of(point.information)
        if done or rise_left(point.gradient, root) < 0.01 * slack**2:
            break
        learnt = None
    return point, root, learnt


class Potentials:
    """A model's mass on the radial grid, and ln of that at the anchors, at points of a space."""

    def __init__(self, space: Space, priors: Any, radial: RadialGrid) -> None:
        self.space, self.priors, self.radial = space, priors, radial
        self._on_grid = space.model.mass_function(radial.radii)
        self._at_anchors = space.model.mass_function(radial.anchors)

    def mass(self, x: Array) -> Array:
        """On the grid, for a point or for rows of points."""
        mass = self._on_grid(self.space.values(x))
        if not np.isfinite(mass).all():
            radius = np.broadcast_to(self.radial.radii, mass.shape)[~np.isfinite(mass)][0]
            raise ValueError(f"the potential has no finite force at {radius:.4g} kpc")
        return np.maximum(mass, 1e-100)

    def log_mass(self, x: Array) -> Array:
        """At the anchors."""
        return np.log(np.maximum(self._at_anchors(self.space.values(x)), 1e-100))

    def log_prior(self, x: Array) -> Array:
        """ln of the priors and constraints, up to a constant."""
        return self.priors.log_jacobian(x) - np.square(self.priors(x)).sum(axis=-1) / 2


class Joint:
    """The whole log posterior, with its gradient, on given grids.

    The vector ``own`` holds the logit of each of the model's parameters between its bounds, and
    then the parameters of each population.
    """

    def __init__(self, potentials: Potentials, grids: Sequence[Grids], own: Array) -> None:
        space, self.own, self.grids = potentials.space, own, grids
        sizes = np.cumsum([len(space.names), *(len(each.likelihood.start) for each in grids)])
        logits, *owns = (own[low:high] for low, high in pairwise([0, *sizes]))
        share = special.expit(logits)
        self.x = x = space.low + (space.high - space.low) * share
        stretch, around = (space.high - space.low) * share * (1 - share), x + space.steps / 10
        masses = potentials.mass(around := np.vstack([x, around]))
        directions = np.log(masses[1:] / masses[0]).T * (10 * stretch / STEP)
        pairs = zip(grids, owns, strict=True)
        self.points = [Point(Trial(each, masses[0]), part, directions) for each, part in pairs]
        log_priors, residuals = potentials.log_prior(around), potentials.priors(around)
        self.value = log_priors[0] + np.log(stretch).sum() + sum(p.value for p in self.points)
        self.slack = np.concatenate([np.minimum(stretch, 1) / 2, *(p.slack for p in self.points)])
        self._places = [np.append(np.arange(len(x)), np.arange(*ends)) for ends in pairwise(sizes)]
        self._slope = (log_priors[1:] - log_priors[0]) * 10 * stretch / STEP + 1 - 2 * share
        slopes = (residuals[1:] - residuals[0]) * (10 * stretch / STEP)[:, None]
        self._bend = slopes @ slopes.T + np.diag(0.5 + (stretch / 3) ** 2)

    @cached_property
    def gradient(self) -> Array:
        """The slopes of the value."""
        gradient = np.append(self._slope, np.zeros(len(self.own) - len(self.x)))
        for place, point in zip(self._places, self.points, strict=True):
            gradient[place] += point.gradient
        return gradient

    def _joined(self, matrices: list[Array]) -> Array:
        matrix = np.zeros((len(self.own),) * 2)
        matrix[: len(self.x), : len(self.x)] = self._bend
        for place, own in zip(self._places, matrices, strict=True):
            matrix[np.ix_(place, place)] += own
        return matrix

    @cached_property
    def information(self) -> Array:
        """The Fisher matrix, with the priors' precision."""
        return self._joined([point.information for point in self.points])

    @property
    def prior_information(self) -> Array:
        """The part of that which is not the rows' own."""
        return self._joined([point.prior_information for point in self.points])

    @property
    def by_row(self) -> Array:
        """ln L of each row of each population."""
        return np.concatenate([point.mixed.log_likelihood for point in self.points])

    @property
    def weights(self) -> Array:
        """Theirs."""
        return np.concatenate([point.likelihood.sample.weight for point in self.points])

    def along(self, directions: Array) -> Array:
        """The slopes of `by_row` along some changes of ``own`` (columns)."""
        pairs = zip(self._places, self.points, strict=True)
        return np.vstack([point.along(directions[place]) for place, point in pairs])


def climb(
    potentials: Potentials, likelihoods: Sequence[Likelihood], x: Array, owns: list[Array]
) -> Joint:
    """Go from a start to near the peak of the whole posterior. The grids follow."""
    space, mass = potentials.space, potentials.mass(x)
    grids = [Grids(each, mass, own) for each, own in zip(likelihoods, owns, strict=True)]
    for _ in range(ROUNDS):
        share = np.clip((x - space.low) / (space.high - space.low), 1e-6, 1 - 1e-6)
        at = partial(Joint, potentials, grids)
        start = at(np.concatenate([special.logit(share), *owns]))
        joint, done, _ = _ascend(at, start, root_of(start.information), 0.4)
        x, owns = joint.x, [point.own for point in joint.points]
        moved = np.log(joint.points[0].trial.mass / start.points[0].trial.mass)
        if (done or joint.value - start.value < 1) and abs(np.median(moved)) < 0.5:
            break
        grids = [each.moved(potentials.mass(x), own) for each, own in zip(grids, owns, strict=True)]
    return joint
