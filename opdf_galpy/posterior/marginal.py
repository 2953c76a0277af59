"""The likelihood of a potential, with all else integrated out by Laplace's method."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..core import Array
from .climb import Potentials, rise_left, root_of, settle
from .likelihood import Grids, Likelihood, Trial, fewer
from .point import Point
from .sample import Sample
from .volume import Volume

SUSPECT = 3.0  # a rise of ln(posterior) over the central peak's


class Quadratic(NamedTuple):
    """ln L = gradient · a - a · information · a / 2, with a = ln M at the anchors - origin."""

    origin: Array
    gradient: Array
    information: Array

    def __call__(self, log_mass: Array) -> Array:
        change = log_mass - self.origin
        return change @ self.gradient - np.vecdot(change @ self.information, change) / 2

    def plus(self, other: "Quadratic") -> "Quadratic":
        """The sum of the two, about this origin and up to a constant."""
        slope = other.gradient - other.information @ (self.origin - other.origin)
        return Quadratic(self.origin, self.gradient + slope, self.information + other.information)

    def widened(self, modes: Array) -> "Quadratic":
        """Its mean over unit normal multiples of some changes of ln M (columns)."""
        precision = np.eye(modes.shape[1]) + modes.T @ self.information @ modes
        kept = np.eye(len(modes)) - self.information @ modes @ np.linalg.solve(precision, modes.T)
        return Quadratic(self.origin, kept @ self.gradient, kept @ self.information)


class Peak(NamedTuple):
    """The populations' best parameters in one potential, and ln of the integral over them."""

    x: Array
    log_mass: Array
    owns: list[Array]
    roots: list[Array]  # of their information
    moments: list[Array]  # those of `Shells.moments`, summed on each shell, for each of their f
    height: float
    value: float


class Marginal:
    """Integrals over the populations' parameters, at potentials about a central one.

    Attributes
    ----------
    peaks : list of Peak
        All that were worked out, the central one first.
    points : list of Point
        The populations at the centre, with slopes along ln M at the anchors.
    quadratic : Quadratic
        The Fisher approximation there, which is the sum of ``each`` population's.
    responses : list of ndarray
        How the populations' parameters follow ln M at the anchors.
    following : bool
        Whether the rows' nodes are laid again for each potential, as a wide posterior needs.
    slack : float
        The factor by which the peaks may be less exact.
    """

    slack = 1.0

    def __init__(
        self, potentials: Potentials, last: Sequence[Grids], x: Array, owns: list[Array]
    ) -> None:
        """``last`` are the populations' grids at any point."""
        self.potentials, self.likelihoods = potentials, [each.likelihood for each in last]
        radial, mass, self._laid_for = potentials.radial, potentials.mass(x), owns
        self.grids = [each.moved(mass, own) for each, own in zip(last, owns, strict=True)]
        count = len(radial.anchors)
        settled = [settle(Trial(g, mass), own) for g, own in zip(self.grids, owns, strict=True)]
        self._learnt, found = [each[2] for each in settled], [each[:2] for each in settled]
        self.peaks, self.responses, self.following = [self._peak(x, found)], [], False
        self.points = [Point(point.trial, point.own, radial.anchored) for point, _ in found]
        self.each = []
        for point in self.points:
            matrix, cross = point.information, point.information[count:, :count]
            response = -linalg.cho_solve((root_of(matrix[count:, count:]), True), cross)
            gradient = point.gradient[:count] + point.gradient[count:] @ response
            information = matrix[:count, :count] + cross.T @ response
            self.each.append(Quadratic(self.peaks[0].log_mass, gradient, information))
            self.responses.append(response)
        _, gradient, information = reduce(Quadratic.plus, self.each)
        values, directions = np.linalg.eigh((information + information.T) / 2)
        information = directions * values.clip(1e-6) @ directions.T
        self.quadratic = Quadratic(self.peaks[0].log_mass, gradient, information)

    def _peak(self, x: Array, found: list[tuple[Point, Array]]) -> Peak:
        height = sum(point.value for point, _ in found)
        volume = sum(Volume(point).log for point, _ in found)
        owns, roots = [point.own for point, _ in found], [root for _, root in found]
        moments = [
            np.array([point.likelihood.shells.moments(s.f, s.unit).sum(2) for s in point.states])
            for point, _ in found
        ]
        return Peak(x, self.potentials.log_mass(x), owns, roots, moments, height, height + volume)

    def _neighbours(self, log_mass: Array) -> tuple[Peak, Array]:
        """The nearest peak, and the shares of the steps to the others that lead on from there.

        They show how the populations follow the potential better than the `responses` do, as far
        as that is linear.
        """
        known = np.array([peak.log_mass for peak in self.peaks])
        metric, gaps = self.quadratic.information + np.eye(len(log_mass)), log_mass - known
        nearest = np.argmin(np.vecdot(gaps @ metric, gaps))
        apart = known - known[nearest]
        products = apart @ metric @ apart.T
        bend = 0.1 + 2 * products.diagonal() * np.square(apart).mean(axis=1)
        shares = np.linalg.solve(products + np.diag(bend), apart @ metric @ gaps[nearest])
        return self.peaks[nearest], shares

    def _starts(self, x: Array, guide: Peak | None = None) -> Iterator[tuple[Trial, Array, Array]]:
        """Each population's grids in a potential, where its peak should be, and a root near it.

        The nearest peaks show where, unless there is a ``guide``.
        """
        mass, log_mass = self.potentials.mass(x), self.potentials.log_mass(x)
        near, shares = (guide, np.zeros(len(self.peaks))) if guide else self._neighbours(log_mass)
        apart = np.array([peak.log_mass - near.log_mass for peak in self.peaks])
        for index, grids in enumerate(self.grids):
            like = None if self.following else grids
            trial = Trial(Grids(grids.likelihood, mass, self._laid_for[index], like), mass)
            step = self.responses[index] @ (log_mass - near.log_mass - shares @ apart)
            step += shares @ [peak.owns[index] - near.owns[index] for peak in self.peaks]
            step /= max(1, np.sqrt(np.mean(step**2)) / 2)
            yield trial, near.owns[index] + step, near.roots[index]

    def settled(self, x: Array, guide: Peak | None = None) -> list[tuple[Point, Array]]:
        """Each population at its peak in a potential, and the root of its information."""
        found = []
        for index, start in enumerate(self._starts(x, guide)):
            point, root, self._learnt[index] = settle(*start, self._learnt[index], self.slack)
            found.append((point, root))
        return found

    def add(self, x: Array, found: list[tuple[Point, Array]] | None = None) -> Peak:
        """The peak in another potential, which joins `peaks`. It may be `settled` already."""
        self.peaks.append(peak := self._confirmed(x, found))
        return peak

    def _confirmed(self, x: Array, found: list[tuple[Point, Array]] | None) -> Peak:
        """The peak in a potential, as far as finer grids confirm it.

        One that is far over the central one may have fitted the grids' errors, so it keeps only
        the lead that finer grids confirm. If that is none, its climb's start is a better guide.
        """
        centre, peak = self.peaks[0], self._peak(x, found or self.settled(x))
        if peak.height > centre.height + SUSPECT:
            here, there = self.refinement([centre, peak])[0]
            peak = peak._replace(value=peak.value + min(there - here + SUSPECT / 2, 0))
            if peak.value < centre.value and not found:
                start = self._peak(x, [(Point(t, own), root) for t, own, root in self._starts(x)])
                start = start._replace(value=min(start.value, centre.value))
                peak = max(peak, start, key=lambda each: each.value)
                self._learnt = [None] * len(self._learnt)
        return peak

    def rival(self, peak: Peak, guide: Peak) -> Peak:
        """The peak in the same potential to which a ``guide`` leads. It does not join `peaks`.

        A population may have several: one fast star can be an interloper, or a member that bends
        f. Each holds only a part of the integral, so that with the greater value is the better.
        """
        return self._confirmed(peak.x, self.settled(peak.x, guide))

    def _on(
        self, likelihoods: Sequence[Likelihood], peaks: Sequence[Peak]
    ) -> Iterator[list[Point]]:
        """The populations at each of some peaks, on other grids or other rows."""
        laid: Sequence[Grids | None] = [None] * len(likelihoods)
        for peak in peaks:
            mass, like = self.potentials.mass(peak.x), not self.following
            each = zip(likelihoods, self._laid_for, laid, strict=True)
            laid = grids = [Grids(e, mass, own, g if like else None) for e, own, g in each]
            yield [Point(Trial(g, mass), own) for g, own in zip(grids, peak.owns, strict=True)]

    def refinement(self, peaks: Sequence[Peak]) -> Array:
        """How much finer grids raise some peaks, and how much more as the populations follow."""
        some, rises = fewer(self.likelihoods, Sample.stand_in), []
        finer, coarse = [each.refined() for each in some or self.likelihoods], self._on(some, peaks)
        for peak, points in zip(peaks, self._on(finer, peaks), strict=True):
            height, slopes = peak.height, [point.gradient for point in points]
            if some:  # whose own peak is elsewhere
                before = next(coarse)
                height = sum(point.value for point in before)
                slopes = [own - point.gradient for own, point in zip(slopes, before, strict=True)]
            rise = sum(point.value for point in points) - height
            rises.append((rise, sum(map(rise_left, slopes, peak.roots))))
        return np.transpose(rises)
