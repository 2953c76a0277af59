"""From samples and a model to draws from the posterior."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import special

from ..core import Array
from ..potentials.models.parameters import Scales
from ..potentials.models.space import Space
from ..units import G
from .blocks.base import Setting
from .blocks.distance import distance_modes
from .blocks.scatter import DEX, scatter_modes
from .climb import Joint, Potentials, climb
from .drawn import DRAWS, MOST_TRIES, Drawn
from .draws import Cloud, Function, Mixture, Straight, evenly
from .frame import Frame
from .likelihood import Likelihood, fewer
from .marginal import Marginal, Peak, Quadratic
from .point import Point
from .quadratic import MassSurface
from .radial import RadialGrid
from .sample import Sample
from .surface import Surface
from .widened import Widened

AGREED, KNOWN = 0.25, 1.0  # rms errors of ln L: where the exploring ends, and the most that passes
MOST_ROUNDS = 6
SURPRISE, MOST_MOVES = 2.0, 2  # a miss of ln L that may mean a rival peak, and the moves to those
SETTLED, FINEST = 0.3, 3  # errors by which finer grids may move the mass, and their last level
MEASURED = 50  # about the number of directions of f that tracers measure
FLOOR = 0.5  # the share of a real system's scatter that counts in those errors
NEAR, MOST_PASSES = 3.0, 6  # errors within which one pass of the orbit score is enough
PILOT = 600  # the fewest members on which the climb of a far larger sample starts
DEEP = 6.0  # the fall of ln(posterior) at which a walk ends

Score = Callable[[list[Point], Array], Quadratic]  # from the populations at a point of the space


def scales_of(samples: Sequence[Sample]) -> Scales:
    """The radii of the tracers, and about the mass that their speeds suggest, erring high."""
    largest = max(samples, key=lambda sample: sample.effective_size)
    mass = 5 * largest.look.speed**2 * largest.span[1] / G
    inner, outer = min(s.span[0] for s in samples), max(s.span[2] for s in samples)
    return Scales(float(inner), float(largest.span[1]), float(outer), float(mass))


def quadratic_surface(potentials: Potentials, quadratic: Quadratic) -> MassSurface:
    """A quadratic in ln M with the priors, as a sum of squares."""
    return MassSurface(potentials.space, potentials.priors, potentials.radial.anchors, *quadratic)


def _start(potentials: Potentials, mass: float) -> Array:
    """The model's own start or, if that is far off, one with this mass among the tracers."""
    space = potentials.space
    x, among = space.clip(0 * space.start), potentials.radial.basis(np.array([space.scales[1]]))[0]
    if abs(short := np.log(mass) - among @ (origin := potentials.log_mass(x))) < 1:
        return x
    pull = Quadratic(origin, 25 * short * among, 25 * np.outer(among, among))
    return quadratic_surface(potentials, pull).minimum(x)


def pilot_of(sample: Sample) -> Sample:
    """A share of the rows, if there are many."""
    size, share = len(sample.rows), sample.look.members.sum() / sample.weight.sum()
    count = int(max(PILOT / np.clip(share, 1e-3, 1), size / 8))
    return sample.thinned(count) if size > 3.5 * count else sample


def summit(potentials: Potentials, likelihoods: Sequence[Likelihood]) -> Joint:
    """The highest peak that is found.

    A climb that gives many rows to the interlopers is tried against one from a mass that could
    hold most of them, and all those that are certain members.
    """
    if pilots := fewer(likelihoods, pilot_of):
        first = summit(potentials, pilots)
        return climb(potentials, likelihoods, first.x, [point.own for point in first.points])
    scales = potentials.space.scales
    found = climb(
        potentials, likelihoods, _start(potentials, scales.mass), [e.start for e in likelihoods]
    )
    speed, lost = 0.0, False
    for point in found.points:
        sample, foreground = point.likelihood.sample, point.likelihood.foreground
        speeds = np.nanmax(np.abs(sample.lines.velocity - sample.look.centre), axis=1)
        sure = np.max(speeds[foreground.stated < -50], initial=0) / 3
        speed = max(speed, np.quantile(speeds, 0.9) / 1.6, sure)
        lost |= bool(np.mean(point.mixed.chance) < 0.9 or sure > 1.5 * sample.look.speed)
    if not lost:
        return found
    owns = [each.start.copy() for each in likelihoods]
    for each, own in zip(likelihoods, owns, strict=True):
        own[each.slices["foreground"]] = each.mean[each.slices["foreground"]]
    x = _start(potentials, 5 * speed**2 * scales.r_median / G)
    return max(found, climb(potentials, likelihoods, x, owns), key=lambda joint: joint.value)


class Fit:
    """The posterior of a model's parameters, with the populations' own integrated out.

    The integral is worked out at a few potentials, and interpolated. More are added where the
    draws lie, until the interpolation foretells them.

    Attributes
    ----------
    frame : Frame
    marginal : Marginal
    surface : Surface
        The likelihood, with any orbit ``score``.
    ideal, whole : Drawn
        The draws for the potential that the tracers show, and for the true one.
    widened : Widened or None
        The likelihood of the true one, if they differ.
    points : list
        Each population at its peak at the first one's centre, with the root of its information.
    checks : dict
        "grid_shift" is the errors by which finer grids move that mass, "surface_error" the rms miss
        of the last values of ln L, and "worth" the number of independent draws.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        space: Space,
        priors: Any,
        anisotropy: tuple[float, float] | None,
        score: Score | None,
        departure: dict[str, Any],
        settings: list[Setting],
        rng: np.random.Generator,
    ) -> None:
        self.space, self.potentials = space, Potentials(space, priors, RadialGrid(samples))
        self.scored: Quadratic | None = None
        self.among = self.potentials.radial.basis(np.array([space.scales.r_median]))[0]
        self._noise2 = min(sample.look.noise for sample in samples) ** 2
        self._floor = departure["level"] * DEX * FLOOR
        self.frame = Frame(settings, self.potentials)
        likelihoods = [
            Likelihood(each, self.potentials.radial, anisotropy, int(each.weight.sum() > 1500))
            for each in samples
        ]
        while True:
            # Each level starts afresh, since f may have fitted the errors of coarser grids.
            some = fewer(likelihoods, Sample.stand_in) if settings else []
            joint = self.frame.settle(summit(self.potentials, some or likelihoods))
            joint = self.frame.climbed(likelihoods, joint) if some else joint
            owns = [point.own for point in joint.points]
            self.marginal = Marginal(self.potentials, joint.grids, joint.x, owns)
            if score:
                self._add_score(score)
            level = likelihoods[0].level
            shift, error, peak = self._draw(rng)
            if peak and (error < KNOWN or level):
                break
            likelihoods = [each.refined() for each in likelihoods]
        radial = self.potentials.radial
        self.scatter = scatter_modes(departure, np.log(radial.anchors / space.scales.r_median))
        modes = distance_modes(samples, radial, peak.log_mass)
        modes = np.hstack([modes, self.frame.modes, self.scatter])
        self.widened = Widened(self.surface, modes, peak.log_mass) if modes.size else None
        self.whole = self._widen(self.widened, rng) if self.widened else self.ideal
        size = min(self.ideal.effective_size, self.whole.effective_size)
        self.checks = {"grid_shift": shift, "surface_error": error, "worth": size}
        self.checks |= {"potentials": len(self.marginal.peaks), "level": level}
        self.checks["converged"] = bool(
            shift < 2 * SETTLED and error < KNOWN and size > DRAWS / 10 and self.frame.settled
        )

    def _draw(
        self, rng: np.random.Generator, moves: int = MOST_MOVES
    ) -> tuple[float, float, Peak | None]:
        """Make the `ideal` draws, unless finer grids are needed.

        Give the grids' shift, the surface's error, and the peak at the centre of any draws.
        """
        shift = self._grid_shift(walk := self._walk())
        if not (shift < SETTLED or self.marginal.likelihoods[0].level >= FINEST):
            return shift, np.inf, None
        self.cloud = Cloud(self.potentials, self._straight, self._first_mixture(walk), rng)
        self.cloud.extend(1200)
        for _ in range(3):
            error, better = self._explore(moves > 0)
            if better:
                self._move(better.x, better.owns)
                return self._draw(rng, moves - 1)
            self.ideal = Drawn(self.cloud, self.surface, *self._measures)
            self.points = self.marginal.settled(self.ideal.centre)
            peak = self.marginal.add(self.ideal.centre, self.points)
            miss = abs(self._value(peak) - self.surface(peak.log_mass[None])[0])
            # Draws that are worth little have found heights that the exploring did not reach.
            if miss < KNOWN and self.ideal.effective_size > DRAWS / 4:
                break
        self.marginal.peaks.pop()  # the surface goes through the others
        return shift, max(error, float(miss)), peak

    def log_resolved(self, log_mass: Array) -> Array:
        """ln of the factor on the prior that makes it flat in speed where errors hide the mass.

        There the likelihood is flat, so under a prior that is flat in ln M the draws would only
        show where the bounds were put.
        """
        radius = self.space.scales.r_median
        log_variance = log_mass @ self.among + np.log(G / (3 * radius))
        return -np.logaddexp(0, np.log(self._noise2 + 1e-300) - log_variance) / 2

    @property
    def _measures(self) -> tuple[Function, Function]:
        return self.log_resolved, self.surface.amplitude

    @property
    def quadratic(self) -> Quadratic:
        """The Fisher approximation of the whole likelihood."""
        own = self.marginal.quadratic
        return own.plus(self.scored) if self.scored else own

    def _value(self, peak: Peak) -> float:
        return peak.value + (float(self.scored(peak.log_mass)) if self.scored else 0.0)

    def _height(self, peak: Peak) -> float:
        return self._value(peak) + float(self.potentials.log_prior(peak.x))

    def _move(self, x: Array, owns: list[Array]) -> None:
        self.marginal = Marginal(self.potentials, self.marginal.grids, x, owns)

    def _add_score(self, score: Score) -> None:
        for _ in range(MOST_PASSES):
            here = self.marginal.peaks[0]
            self.scored = score(self.marginal.points, here.x)
            x = quadratic_surface(self.potentials, self.quadratic).minimum(here.x)
            step = self.potentials.log_mass(x) - here.log_mass
            if (errors := np.sqrt(step @ self.quadratic.information @ step)) > 1:
                self._move(x, [point.own for point, _ in self.marginal.settled(x)])
            if errors < NEAR:
                break

    def _covariance_of(self, quadratic: Quadratic, x: Array) -> Array:
        widths = np.minimum((self.space.high - self.space.low) / 3.5, 2.5)
        information = quadratic_surface(self.potentials, quadratic).information(x)
        return np.linalg.inv(information + np.diag(widths**-2))

    def _walk(self, again: int = 3) -> list[Peak]:
        """Set the surface along the amplitude, out to where the posterior has fallen away."""
        space, centre = self.space, self.marginal.peaks[0]
        self.surface = surface = Surface(self.quadratic)
        self._straight = straight = Straight(self.potentials, centre.x, surface.amplitude)
        covariance = self._covariance_of(self.quadratic, centre.x)
        self._covariance = straight.linear @ covariance @ straight.linear.T
        self._error = error = float(straight.slope @ covariance @ straight.slope) ** 0.5 + 1e-12
        self._slack = float(np.hypot(1, self._floor / error))  # the whole error over the tracers'
        self.marginal.following, self.marginal.slack = error > 0.25, min(self._slack, 3)
        self._way = straight.linear @ covariance @ straight.slope / error**2
        walk = [(0.0, centre)]
        for way in (-1, 1):
            place, step, last = 0.0, min(1.6 * error, 0.8), centre
            while self._height(last) > max(self._height(peak) for _, peak in walk) - DEEP:
                place += way * step
                x = space.clip(straight.points(place * self._way[None])[0][0])
                gain = surface.amplitude(self.potentials.log_mass(x)) - surface.amplitude(
                    last.log_mass
                )
                if way * gain < step / 8 or len(walk) > 30:
                    break
                walk.append((place, peak := self.marginal.add(x)))
                fall, last = self._height(last) - self._height(peak), peak
                step = min(step * (1.8 if abs(fall) < 0.7 else 1.3), 2.0)
        walk.sort(key=lambda entry: entry[0])
        self._places, peaks = np.array([place for place, _ in walk]), [peak for _, peak in walk]
        top = max(peaks, key=self._height)
        if again and self._height(top) > self._height(centre) + 2:
            self._move(top.x, top.owns)
            return self._walk(again - 1)
        surface.walked(*self._known(peaks))
        return peaks

    def _known(self, peaks: Sequence[Peak]) -> tuple[Array, Array]:
        return np.array([p.log_mass for p in peaks]), np.array([self._value(p) for p in peaks])

    def _grid_shift(self, walk: list[Peak]) -> float:
        """By how many errors finer grids move the amplitude or else f, about the highest peak."""
        top = int(np.argmax([self._height(peak) for peak in walk]))
        pair = walk[max(top - 1, 0)], walk[min(top + 1, len(walk) - 1)]
        apart = np.ptp(self.surface.amplitude(self._known(pair)[0]))
        rises, following = self.marginal.refinement(pair)
        shift = np.ptp(rises + following) * min(self._error, apart / 2) / (apart + 1e-100)
        return float(max(shift, np.sqrt(2 * following.mean() / MEASURED)) / self._slack)

    def _first_mixture(self, walk: list[Peak]) -> Mixture:
        """The Fisher approximation, at each step of the walk, and once more twice as wide."""
        shares = special.softmax([self._height(peak) for peak in walk])
        root, means = np.linalg.cholesky(self._covariance), np.outer(self._places, self._way)
        roots = np.array([root] * len(walk) + [2 * root])
        return Mixture(np.append(0.8 * shares, 0.2), np.vstack([means, shares @ means]), roots)

    def _explore(self, may_move: bool) -> tuple[float, Peak | None]:
        """Add potentials until the surface foretells them. Give the error of the last ones.

        If one leads to a better central peak, and the fit ``may_move``, stop and give that too.
        """
        cloud, surface, size, error = self.cloud, self.surface, len(self.space.names), 0.0
        for index in range(MOST_ROUNDS + 1):
            surface.through(*self._known(self.marginal.peaks))
            if index == MOST_ROUNDS or (index and error < AGREED * self.marginal.slack):
                break
            weights, _ = cloud.filled(surface, 400, cloud.tries + MOST_TRIES // 16)
            heights = surface(cloud.log_mass) + cloud.log_prior
            # The posterior with its tails raised, in which a usual draw is so far under the top.
            usual = weights @ heights - 1
            rows = np.unique(evenly(cloud.weights(heights / 1.6)[0], 200))
            weight = np.exp(np.minimum(heights[rows] - usual, 0))
            chosen = rows[surface.least_known(cloud.log_mass[rows], weight, min(2 * size, 12))]
            found = [self._value(self.marginal.add(x)) for x in cloud.x[chosen]]
            misses = found - surface(cloud.log_mass[chosen])
            if may_move and (better := self._better_centre(misses)):
                return error, better
            misses += self._mend(misses)
            under = heights[chosen] + np.maximum(misses, 0) - usual
            error = float(np.sqrt(np.mean(misses**2 * np.exp(np.minimum(under, 0)))))
        return error, None

    def _better_centre(self, misses: Array) -> Peak | None:
        """A better central peak, if one of the last is far over the surface and leads to it."""
        if misses.max() > SURPRISE:
            centre, guide = self.marginal.peaks[0], misses.argmax() - len(misses)
            rival = self.marginal.rival(centre, self.marginal.peaks[guide])
            if rival.value > centre.value + KNOWN:
                return rival
        return None

    def _mend(self, misses: Array) -> Array:
        """Give the last peaks that are far under the surface any better rival. Give the gains."""
        peaks, gains = self.marginal.peaks, np.zeros(len(misses))
        for index in np.flatnonzero(misses < -SURPRISE) - len(misses):
            rival = self.marginal.rival(peaks[index], peaks[0])
            if (gain := rival.value - peaks[index].value) > 0:
                peaks[index], gains[index] = rival, gain
        return gains

    def _widen(self, widened: Widened, rng: np.random.Generator) -> Drawn:
        """Draw again, from the last mixture moved and spread as the Fisher approximation is."""
        x, linear, last = self.ideal.centre, self._straight.linear, self.cloud.mixture
        both = self.quadratic, widened.quadratic
        before, after = (self._covariance_of(each, x) for each in both)
        start, end = (quadratic_surface(self.potentials, each).minimum(x, 10) for each in both)
        roots: Array = last.roots @ last.roots.mT + linear @ (after - before) @ linear.T
        roots[:] = np.linalg.cholesky(roots)
        first = Mixture(last.shares, last.means + linear @ (end - start), roots)
        cloud = Cloud(self.potentials, self._straight, first, rng)
        cloud.extend(1200)
        return Drawn(cloud, widened, *self._measures)
