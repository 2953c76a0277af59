"""The block of a density in space, for tracers whose own places say nothing of it."""

from typing import Any

import numpy as np
from scipy import special

from ...core import Array
from ...tracers.density import FEWEST
from ..in_view import at_distance, in_view
from ..priors import BREAK, RUNNING, UNEVEN, Gaussian
from ..sample import Sample
from ..shells import Shells, hats
from ..state import TINY
from .base import Counted, Counts

BEYOND = 0.3  # the share of the tracers that may lie outside the radii of their density


def _measured(logs: Array, slopes: Array, errors: Array) -> Counted:
    """Logarithms that should all be equal, with these errors and slopes."""
    mean = errors**-2 / np.sum(errors**-2)
    misses = (logs - mean @ logs) / errors
    return Counted(-float(misses @ misses) / 2, -misses, (slopes - mean @ slopes) / errors[:, None])


def _require_overlap(sample: Sample, radii: Array, least: int) -> None:
    low, high = (radii.min() / 1.2, radii.max() * 1.2) if len(radii) else (np.inf, 0.0)
    if len(radii) < least or np.mean((sample.r < low) | (sample.r > high)) > BEYOND:
        raise ValueError(
            f"the density misses the tracers' range: it needs {least} or more rows that span most "
            f"of {sample.r.min():.3g}-{sample.r.max():.3g} kpc. Check its unit, or first cut the "
            "tracers with within(low, high)"
        )


class PowerLawDensity(Counts):
    """The slopes and ln of the break radius, as far as they have priors.

    A single slope with a prior is that in the middle of the window, and may run about there.
    """

    name = "density"

    def __init__(self, sample: Sample, shells: Shells) -> None:
        given = sample.source.density.meta["priors"]
        if len(given) == 1:
            given = given | {"running": RUNNING if given["slope"][1] else (0, 0)}
        self._middle = np.log(sample.span[::2]).mean()
        self._names, (self._means, widths) = list(given), np.array(list(given.values())).T
        self._free, self._x = widths > 0, np.log(shells.radii)
        self.prior = Gaussian(self._means[self._free], np.diag(widths[self._free] ** 2))
        self._errors = np.full(len(self._x), UNEVEN / np.sqrt(self._x[1] - self._x[0]))

    def weighed(self, density: Array, values: Array) -> Counted:
        x, whole = self._x, self._means.copy()
        whole[self._free] = values
        slopes = [x, (x - self._middle) ** 2 / 2]
        fall = whole[:2] @ slopes
        if len(whole) > 2:
            inner, outer, place = whole
            beyond = BREAK * np.logaddexp(0, (x - place) / BREAK)
            fall = inner * x + (outer - inner) * beyond
            slopes = [x - beyond, beyond, (inner - outer) * special.expit((x - place) / BREAK)]
        both = np.hstack([np.diag(1 / density), np.transpose(slopes)[:, self._free]])
        return _measured(np.log(density) - 3 * x + fall, both, self._errors)

    def record(self, values: Array, covariance: Array) -> dict[str, Any]:
        """Each fitted parameter and its error."""
        names, errors = np.array(self._names)[self._free].tolist(), np.sqrt(covariance.diagonal())
        pairs = np.column_stack([values, errors]).tolist()
        return {"power_law": dict(zip(names, pairs, strict=True))}


class TableDensity(Counts):
    """Measured densities, with no parameter."""

    name = "density"

    def __init__(self, sample: Sample, shells: Shells) -> None:
        table = sample.source.density.source
        r, value, error = table[:, (table[0] >= shells.radii[0]) & (table[0] <= shells.radii[-1])]
        _require_overlap(sample, r, 3)
        self._between, self._logs = hats(np.log(shells.radii), np.log(r)), np.log(value * r**3)
        self._errors = np.sqrt((error / value) ** 2 + UNEVEN**2 * len(r) / np.ptp(np.log(r)))

    def weighed(self, density: Array, values: Array) -> Counted:
        logs = self._between @ np.log(density) - self._logs
        return _measured(logs, self._between / density, self._errors)


class CatalogueDensity(Counts):
    """Other stars of the same kind. Each gives its distance along its own line of sight."""

    name = "density"

    def __init__(self, sample: Sample, shells: Shells) -> None:
        stars = sample.source.density.source
        r = stars.r.value
        assert sample.window is not None
        own = stars.span or (r.min(), r.max())
        low, high = max(own[0], sample.window[0]), min(own[1], sample.window[1], sample.reach[1])
        inside = (r >= low) & (r <= high)
        _require_overlap(sample, r[inside], FEWEST)
        stars = stars[inside]
        seen = sample.changed(
            window=(low, high), selection=stars.completeness, scale=1.0, lever=1.0
        )
        lines, weight = stars.sightlines, stars.rows.get("weight", np.ones(len(stars)))
        self._found, self._whole = (
            view(seen, lines, shells.edges) @ shells.straight + TINY
            for view in (at_distance, in_view)
        )
        weight = weight * weight.sum() / (weight @ weight) * stars.rows.get("membership", 1.0)
        # However many there are, they count no more than a smooth density can follow them.
        self._roots = np.sqrt(weight / (1 + weight.sum() * UNEVEN**2 / np.log(high / low)))

    def weighed(self, density: Array, values: Array) -> Counted:
        found, whole = self._found @ density, self._whole @ density
        slopes = self._found / found[:, None] - self._whole / whole[:, None]
        value = self._roots**2 @ np.log(found / whole)
        return Counted(value, self._roots, slopes * self._roots[:, None])


DENSITIES = {
    "power law": PowerLawDensity,
    "radial table": TableDensity,
    "catalogue": CatalogueDensity,
}
