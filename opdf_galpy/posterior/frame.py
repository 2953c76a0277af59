"""The parameters that change how the rows themselves are read, which are found by Newton's method.

They move the nodes, which is too slow to do at each step of a climb. So the climb is made at fixed
values, the rows are read again at values nearby, and the two alternate until they agree.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, special

from ..core import Array
from .blocks.base import Setting
from .climb import Joint, Potentials, climb, root_of
from .likelihood import Grids, Likelihood
from .sample import Sample

MOST_ROUNDS = 8
STILL, ALIKE = 0.5, 0.1  # errors by which they may still move, and the change of ln M likewise
SURE = 1.5  # errors of a step after which the next would be under STILL


class Frame:
    """Some `Setting` blocks, integrated out by Laplace's method.

    Attributes
    ----------
    values, covariance : ndarray
    modes : ndarray
        How ln M at the anchors follows each independent error of theirs (columns).
    settled : bool
    """

    def __init__(self, blocks: list[Setting], potentials: Potentials) -> None:
        self._blocks, self._potentials = blocks, potentials
        self._ends = np.cumsum([0, *(len(block.steps) for block in blocks)])
        self._mean = self.values = np.concatenate([[], *(block.prior.mean for block in blocks)])
        covariances = [np.empty((0, 0)), *(block.prior.covariance for block in blocks)]
        self.covariance = linalg.block_diag(*covariances)
        self._precision, self.settled = np.linalg.inv(self.covariance), True
        self._steps = np.concatenate([[], *(block.steps for block in blocks)])
        owners = [block for block in blocks for _ in block.steps]
        self._only = [block.population for block in owners]
        self._amounts = np.array([block.amount for block in owners], bool)
        self._bounds = np.hstack([np.empty((2, 0)), *(b.bounds + 0 * b.steps for b in blocks)])
        self.modes = np.empty((len(potentials.radial.anchors), 0))

    def _read(self, samples: list[Sample], x: Array, values: Array) -> list[Sample]:
        """The samples as they are read at these values, in the potential at x."""
        space = self._potentials.space

        def mass(r: Array) -> Array:
            return space.model.mass_function(r)(space.values(x))

        for block, own in zip(self._blocks, np.split(values, self._ends[1:-1]), strict=True):
            samples = block.applied(samples, own, mass)
        return samples

    def _climb(self, like: Sequence[Likelihood], given: list[Sample], start: Joint) -> Joint:
        """The peak for some rows as they were ``given``, once they are read at the `values`."""
        pairs = zip(like, self._read(given, start.x, self.values), strict=True)
        likelihoods = [each.of(sample) for each, sample in pairs]
        return climb(self._potentials, likelihoods, start.x, [point.own for point in start.points])

    def climbed(self, given: Sequence[Likelihood], start: Joint) -> Joint:
        """That for other rows than those which settled the `values`."""
        return self._climb(given, [each.sample for each in given], start)

    def settle(self, joint: Joint) -> Joint:
        """Go on from the peak for the rows as they were given, to that for their best reading."""
        follows, potentials = any(block.follows for block in self._blocks), self._potentials
        errors, given = np.inf, [point.likelihood.sample for point in joint.points]
        for index in range(MOST_ROUNDS if self._blocks else 0):
            x, joint = joint.x, self._climb([each.likelihood for each in joint.grids], given, joint)
            moved = np.median(np.abs(potentials.log_mass(joint.x) - potentials.log_mass(x)))
            alike = not (follows and moved > ALIKE)
            if alike and errors < SURE:
                self.settled = True
                break
            read = partial(self._read, given, x)
            step = self._step(joint, read) if len(self.values) else self.values
            step = step / max(index - 1, 1)  # the slopes are noisy, so later steps only average
            step = np.clip(self.values + step, *self._bounds) - self.values
            errors = np.sqrt(step @ np.linalg.solve(self.covariance, step))
            self.settled = bool(errors < STILL and alike)
            if self.settled:
                break
            # A step that was taken in another potential must be checked.
            self.values, errors = self.values + step, errors if alike else np.inf
        return joint

    def _near(self, joint: Joint, samples: list[Sample], only: int | None) -> Joint:
        """The posterior at the same point, with one population or all read in another way."""
        grids = list(joint.grids)
        for index, sample in enumerate(samples):
            if only in (None, index):
                old, own = grids[index], joint.points[index].own
                grids[index] = Grids(old.likelihood.of(sample), old.mass, own)
        return Joint(self._potentials, grids, joint.own)

    def _step(self, joint: Joint, read: Callable[[Array], list[Sample]]) -> Array:
        """Newton's step, with all else following. It sets the `covariance` and the `modes`."""
        each, cross = [], []
        for change, only in zip(np.diag(self._steps), self._only, strict=True):
            low, high = (self._near(joint, read(self.values + k * change), only) for k in (-1, 1))
            each.append(high.by_row - low.by_row)
            cross.append(high.gradient - low.gradient)
        direct, weight = np.transpose(each) / (2 * self._steps), joint.weights
        root = root_of(joint.information)
        response = linalg.cho_solve((root, True), np.transpose(cross) / (2 * self._steps))
        # Each row's score, less what the other parameters take up of it.
        scores = direct + joint.along(response)
        information = scores.T * weight @ scores + response.T @ joint.prior_information @ response
        gradient = weight @ direct + joint.gradient @ response
        self.covariance = np.linalg.inv(information + self._precision)
        space, share = self._potentials.space, special.expit(joint.own[: len(joint.x)])
        slopes = space.gradient(self._potentials.log_mass, joint.x).T
        slopes = slopes * (space.high - space.low) * share * (1 - share)
        self.modes = slopes @ response[: len(share)] @ np.linalg.cholesky(self.covariance)
        return self._peak(gradient, information)

    def _peak(self, gradient: Array, information: Array) -> Array:
        """The step to the peak of the prior times a Gaussian, in amounts where it is in those."""
        step, most = 0 * gradient, np.where(self._amounts, 10, 5) * self._steps
        for _ in range(6):
            rate = np.exp(step * self._amounts)
            slope = rate * (gradient - information @ np.where(self._amounts, rate - 1, step))
            slope -= self._precision @ (self.values + step - self._mean)
            bend = information * np.outer(rate, rate) + self._precision
            step = step + np.linalg.solve(bend, slope)
            step /= max(1, np.abs(step / most).max())
        return step

    @property
    def log_volume(self) -> float:
        """ln of the integral of their prior times the likelihood, over the latter's peak."""
        miss = self.values - self._mean
        spent = np.linalg.slogdet(self.covariance @ self._precision)[1]
        return float(spent - miss @ self._precision @ miss) / 2

    def records(self) -> list[tuple[Setting, dict[str, Any]]]:
        """Each block, with what a result holds of it."""
        parts = map(slice, self._ends[:-1], self._ends[1:])
        pairs = zip(self._blocks, parts, strict=True)
        return [(b, b.record(self.values[k], self.covariance[k, k])) for b, k in pairs]
