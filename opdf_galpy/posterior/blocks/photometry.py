"""Counts on the sky, which set the density of a host that is seen from outside."""

import numpy as np
from scipy import special

from ...core import Array
from ..in_view import in_view, probes
from ..priors import FIELD, Gaussian
from ..sample import Sample
from ..shells import Shells
from ..state import TINY
from .base import Counted, Counts

ANNULI = 32
PLUMMER = 2000  # the least number of stars that a half-light radius counts as


class Photometry(Counts):
    """Counts in annuli: the members' projected density, and a background that is uniform.

    The parameters are ln of the background's odds, and ln of the true half-light radius over one
    that was given with an error. If the counts are the tracers' own, the odds are `shared` with the
    foreground of the velocities. Tracers with distances and no declared density count for nothing
    here, so their footprint may be any.
    """

    name = "photometry"

    def __init__(self, sample: Sample, shells: Shells, even: bool) -> None:
        density, self._size = sample.source.density, None
        if fair := density is None or density.kind == "sample":
            impact, (low, high) = sample.lines.impact, sample.projected_window
            high = min(high, sample.reach[1])
            first = max(low, np.quantile(impact, 0.01), 1e-4 * high)
            edges = np.append(low, np.geomspace(first, high, ANNULI + 1)[1:])
            weight = sample.counted * (density is not None)
            counts, exposure = np.histogram(impact, edges, weights=weight)[0], np.diff(edges**2)
        else:
            edges, counts, exposure = density.counts(max(PLUMMER, sample.size))
        self.edges, self.counts, self.exposure, self.shared = edges, counts, exposure, fair and even
        pairs = [FIELD] * (not self.shared and (sample.has_interlopers or not fair))
        self._background = int(self.shared or bool(pairs))
        if error := density and density.meta.get("log_error"):
            self._size = np.square(edges / density.meta["half_light_kpc"])
            pairs.append((0.0, error))
        self.prior = Gaussian.of(*pairs)
        nodes, weights = np.polynomial.legendre.leggauss(3)
        impact = edges[:-1, None] + np.diff(edges)[:, None] * (nodes + 1) / 2
        area = impact * weights * (exposure / (impact @ weights))[:, None]
        seen = sample if fair else sample.changed(window=None, selection=None)
        view = in_view(seen, probes(sample, impact.ravel()), shells.edges) @ shells.straight
        self.view = np.einsum("kn,kns->ks", area, view.reshape(*area.shape, -1))
        self._even = exposure / exposure.sum()
        # What gives the members' mean surface density, over the field of the velocities.
        field = fair | (edges[:-1] < max(sample.lines.impact.max(), edges[1]))
        self.mean_view = field @ self.view / (field @ exposure)

    def weighed(self, density: Array, values: Array) -> Counted:
        shares, *slopes = self.expected(density, values)
        roots = np.sqrt((self.counts.sum() + TINY) / shares)
        value, pull = self.counts @ np.log(shares), self.counts / shares / roots
        return Counted(value, pull, np.hstack(slopes) * roots[:, None])

    def expected(self, density: Array, values: Array) -> tuple[Array, Array, Array]:
        """Each annulus's share of the counts, and its slopes with the ``density`` and the rest."""
        view, by_size = self.view, np.empty((len(self.counts), 0))
        if self._size is not None:  # a larger host would give these counts if they were so thinned
            inside = self._size / (self._size + np.exp(2 * values[-1]))
            view = view * (self.counts / np.diff(inside))[:, None]
            by_size = (2 * np.diff(inside * (1 - inside)) / np.diff(inside))[:, None]
        members, share = view @ density + TINY, special.expit(values[: self._background]).sum()
        own = members / members.sum()
        by_density = (view - np.outer(own, view.sum(axis=0))) / members.sum()
        by_odds = np.outer(self._even - own, np.full(self._background, share * (1 - share)))
        slopes = np.hstack([by_odds, (1 - share) * own[:, None] * (by_size - own @ by_size)])
        return own + share * (self._even - own), (1 - share) * by_density, slopes
