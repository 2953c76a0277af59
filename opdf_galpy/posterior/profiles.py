"""A fitted population's anisotropy and, seen from outside, its profiles beside the data's."""

from typing import Any

import numpy as np
from scipy import linalg, special

from ..core import Array
from .climb import settle
from .fitting import Fit
from .in_view import in_view, probes
from .likelihood import Grids, Likelihood, Trial
from .sight_rows import mixing
from .state import TINY


class Profiles:
    """Moments of one population's f. Their errors hold those of f and of the potential."""

    def __init__(self, fit: Fit, index: int) -> None:
        self._fit, (point, root) = fit, fit.points[index]
        if (given := point.likelihood).sample.scored > 0.1:  # the orbit score says nothing of f
            whole = Likelihood(given.sample.unscored(), given.radial, given.anisotropy, given.level)
            mass = point.trial.mass
            point, root, _ = settle(Trial(Grids(whole, mass, point.own), mass), point.own)
        self.point = point
        likelihood, self._sample = self.point.likelihood, self.point.likelihood.sample
        self._shells, self._frame = likelihood.shells, linalg.lapack.dtrtri(root, lower=1)[0].T
        self._known, numbers = [], point.numbers.reshape(len(point.states), -1).sum(axis=1)
        means = np.array([likelihood.mean_view @ state.density for state in point.states])
        for peak in fit.marginal.peaks:
            scales = means / ((moments := peak.moments[index])[:, 0] @ likelihood.mean_view)
            self._known.append((moments.T @ (numbers * scales)).T)
        self._slopes = []
        for weights in zip(*(self._shells.moments(s.f, s.unit) for s in point.states), strict=True):
            each = zip(point.states, weights, strict=True)
            slopes = [s.sums(w / s.density[:, None]) * s.density[:, None] for s, w in each]
            self._slopes.append(np.column_stack(point.blended(np.sum(weights, axis=2), slopes)))

    @property
    def density(self) -> Array:
        """r³ν of all the members on the shells, at the centre."""
        return self._slopes[0][:, 0]

    def log_ratio(self, ratio: Any) -> tuple[Array, Array]:
        """ln of a ratio, whose two sides are linear in the three moments, and its error."""
        known = np.array([np.log(np.divide(*ratio(*moments))) for moments in self._known])
        fit = self._fit
        places = np.vstack([fit.potentials.log_mass(fit.ideal.centre), fit.ideal.log_mass[5::10]])
        (centre,), drawn = np.split(fit.surface.interpolated(known, places), [1])
        above, below = ratio(*self._slopes)
        slopes = (above[:, 1:] / above[:, :1] - below[:, 1:] / below[:, :1]) @ self._frame
        value = np.log(above[:, 0] / below[:, 0]) + np.median(drawn, axis=0) - centre
        return value, np.sqrt(drawn.var(axis=0) + np.vecdot(slopes, slopes))

    def anisotropy(self) -> dict[str, list[float]]:
        """ln(1 - β) and its error, on the shells."""
        value, error = self.log_ratio(lambda _, radial, across: (across, radial))
        return lists(r=self._shells.radii, log_ratio=value, error=error)

    def projected(self) -> dict[str, Any] | None:
        """The dispersion and surface density on the sky, for a host that is seen from outside.

        Radii are in kpc and speeds in km/s. Surface densities are counts over exposures.
        """
        sample, shells, photometry = self._sample, self._shells, self.point.likelihood.photometry
        if not photometry:
            return None
        impact = sample.lines.impact
        radii = np.geomspace(max(impact.min(), sample.reach[0]), impact.max(), 32)
        volumes = in_view(sample, probes(sample, radii), shells.edges) + 1e-100
        weights = mixing(volumes, radii, shells).reshape(len(radii), len(shells.radii), -1)
        whole, tilted = weights.sum(axis=2), weights @ shells.rule.tilts
        value, error = self.log_ratio(
            lambda density, radial, across: (
                (whole - tilted) @ radial + tilted @ across,
                whole @ density,
            )
        )
        found = {
            "dispersion": lists(r=radii, value=np.exp(value / 2), log_error=error / 2),
            "measured_dispersion": self._measured(),
        }
        if not photometry.counts.any():
            return found
        view = photometry.view
        band = self.log_ratio(
            lambda n, *_: (view @ n + TINY, np.ones((len(view),) * 2) @ view @ n)
        )[1]
        point = self.point
        shares = photometry.expected(point.density, point.own[point.likelihood.counting])[0]
        counts, expected = photometry.counts, shares * photometry.counts.sum()
        zone = np.unique(expected.cumsum() // 8, return_inverse=True)[1]  # merges sparse annuli
        deviance = 2 * special.kl_div(np.bincount(zone, counts), np.bincount(zone, expected)).sum()
        filled = int(zone.max()) + 1
        return found | {
            "surface_density": lists(
                edges=photometry.edges,
                counts=counts,
                expected=expected,
                exposure=photometry.exposure,
                log_error=band
                * np.minimum(view @ self.density / (view @ self.density).sum() / shares, 1),
            ),
            "density_test": {
                "deviance": float(deviance),
                "annuli": filled,
                "p_value": float(special.chdtrc(max(filled, 1), deviance)),
            },
        }

    def _measured(self) -> dict[str, list[float]] | None:
        """The members' dispersion, less their errors, in annuli that hold equal numbers."""
        sample, point, lines = self._sample, self.point, self._sample.lines
        rows = np.argsort(lines.impact)
        if not len(rows := rows[np.isfinite(lines.velocity[rows, 2])]):
            return None
        weight, r = (sample.weight * point.mixed.chance)[rows], lines.impact[rows]
        v, noise2 = (lines.velocity - point.shift)[rows, 2], sample.variance[rows, 2]
        count = int(np.clip(np.sqrt(weight.sum()) / 2.5, 1, 16))
        zone = np.minimum((weight.cumsum() * count / (weight.sum() + 1e-9)).astype(int), count - 1)
        variance = np.full(count, sample.look.speed**2)
        for _ in range(5):  # each round is a step of Fisher's scoring
            pull = weight / (variance[zone] + noise2) ** 2
            total = np.bincount(zone, pull, count) + 1e-200
            variance = np.bincount(zone, pull * (v * v - noise2), count) / total
            variance = np.maximum(variance, 0.1 / np.sqrt(total))
        middle = np.bincount(zone, weight * r, count) / (np.bincount(zone, weight, count) + 1e-200)
        return lists(r=middle, value=np.sqrt(variance), error=1 / np.sqrt(2 * total * variance))


def lists(**columns: Array) -> dict[str, list[float]]:
    """Arrays as lists of plain numbers, to six digits."""
    return {name: [float(f"{x:.6g}") for x in values] for name, values in columns.items()}
