"""The block of stars that are much nearer than catalogued, as blue stragglers are."""

import numpy as np
from scipy import special

from ...core import Array
from ...core.mixture import mixed
from .. import priors
from ..in_view import in_view
from ..priors import Gaussian
from ..sample import Sample
from .foreground import Foreground, Rows, log_student

SLICES = 16  # of radius, over which their places are normalised


class Misplaced(Foreground):
    """The foreground of tracers seen from the Sun: rare strays, and misplaced stars.

    A star that is k times nearer than catalogued has an ordinary line-of-sight velocity. Across
    the sky its velocity about the Sun's is k times too large, so they gather far from the members,
    beyond the Sun's reflex. The parameters are the two kinds' odds, the power of radius by which
    the misplaced are spread, k, and their two widths.
    """

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        speed, self.count = np.log(sample.look.speed), 2
        sight, sky = ((speed + mean, width) for mean, width in priors.MISPLACED_WIDTHS)
        pairs = {"odds": priors.STRAYS, "misplaced": priors.MISPLACED, "power": priors.SPREAD}
        pairs |= {"factor": priors.NEARER, "sight width": sight, "sky width": sky}
        self.names, self.prior = list(pairs), Gaussian.of(*pairs.values())
        self._start = self.prior.mean.copy()
        self._start[self.names.index("misplaced")] += priors.MISPLACED[1]
        self._x, self._drift = np.log(sample.r / sample.span[1]), sample.lines.drift
        self._views = None  # where places are given, the power acts on the odds instead
        if not sample.conditional:
            edges = np.append(0, np.geomspace(*sample.reach, SLICES))
            views = in_view(sample, sample.lines, edges) + 1e-200
            views = np.ascontiguousarray(views.T) / views.sum(axis=1)
            self._views = np.broadcast_to(views, (SLICES, len(self._x)))
            self._middles = np.log((edges[1:] + edges[:-1]) / 2 / sample.span[1])
            self._placed = np.isfinite(sample.lines.depth)
        self._own = self._read(*self._measured, slice(None))

    def _read(self, velocity: Array, variance: Array, rows: Rows) -> tuple[np.ndarray, ...]:
        """What `density` needs of some velocities, which no parameter changes."""
        along, across = np.isfinite(velocity[:, 2]), np.isfinite(velocity[:, 0])
        v, strays = (
            np.nan_to_num(velocity).T.copy(),
            self._parted(self._start, velocity, variance)[0],
        )
        noise2 = variance[:, :2].mean(axis=1), variance[:, 2].copy()
        sky = v[:2], self._drift[rows].T.copy() * across
        return along, across, *sky, v[2] ** 2, *noise2, strays[0] + np.log(len(strays))

    def _each_odds(self, values: Array, rows: Rows) -> tuple[Array, Array]:
        """ln of each kind's odds, and the slopes of the second with the power."""
        x = self._x[rows] if self._views is None else np.zeros(1)  # one may stand for all
        return np.array([values[0] + 0 * x, values[1] + values[2] * x]), x

    def odds(self, values: Array, rows: Rows, *_: object) -> tuple[Array, Array, float]:
        each, x = self._each_odds(values, rows)
        (total, shares), slopes = mixed(each), np.zeros((len(values), len(x)))
        slopes[:3] = *shares, shares[1] * x
        return total, slopes, 0.0

    def _places(self, power: float, rows: Rows, measured: np.ndarray) -> tuple[Array, Array]:
        """ln of the density of their radii over that of strays, and its slope with the power."""
        assert self._views is not None
        tilted = np.exp(power * self._middles)
        total, moment = np.array([tilted, tilted * self._middles]) @ self._views[:, rows]
        x, placed = self._x[rows], self._placed[rows] & measured
        return (power * x - np.log(total)) * placed, (x - moment / total) * placed

    def density(
        self,
        values: Array,
        factors: Array | float,
        rows: Rows,
        imagined: tuple[Array, Array] | None,
    ) -> tuple[Array, Array, Array]:
        known = self._read(*imagined, rows) if imagined else (each[..., rows] for each in self._own)
        along, across, sky_velocity, drift, v2, sky_noise2, sight_noise2, strays = known
        each, x = self._each_odds(values, rows)
        both, (_, share) = mixed(each)
        logs, slopes = np.empty((2, len(v2))), np.zeros((len(values), len(v2)))
        excess, sight2, sky2 = np.exp(values[3:] * [1, 2, 2])
        factor = priors.NEAREST + excess
        offset = sky_velocity + (factor - 1) * drift
        square = offset[0] ** 2 + offset[1] ** 2
        scale2 = factor**2 * sky2 + sky_noise2, sight2 + sight_noise2
        sky, on_sky = log_student(square, scale2[0], priors.DEGREES[0], 2)
        sight, on_sight = log_student(v2, scale2[1], priors.DEGREES[0], 1)
        logs[0], logs[1] = strays, sky * across + sight * along
        slopes[4] = (on_sight * v2 - 1) * sight2 / scale2[1] * along
        slopes[5] = (on_sky * square - 2) * (factor**2 * sky2) / scale2[0] * across
        slopes[3] = excess * (slopes[5] / factor - on_sky * np.einsum("ai,ai->i", offset, drift))
        if self._views is not None:
            place, slopes[2] = self._places(values[2], rows, along | across)
            logs[1] += place
        logs += each - both + factors
        total, owned = mixed(logs)
        slopes[2:] *= owned[1]
        slopes[1] = gain = owned[1] - share
        slopes[0] = -gain
        slopes[2] += gain * x
        return total, owned, slopes

    def velocities(self, values: Array) -> Array:
        return super().velocities(values) * np.array([[1], [np.exp(values[4]) / self._stray]])

    def record(self, values: Array, covariance: Array) -> dict[str, object]:
        """Their share at the typical radius with its 68.3% interval, and the factor."""
        ends = special.expit(values[1] + np.sqrt(covariance[1, 1]) * np.array([0, -1, 1]))
        found = dict(zip(("share", "low", "high"), ends.tolist(), strict=True))
        return {"misplaced": found | {"factor": priors.NEAREST + float(np.exp(values[3]))}}
