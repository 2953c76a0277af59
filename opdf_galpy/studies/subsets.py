"""Subsets of a simulated halo's tracers, for testing an estimator on."""

from typing import Any

import astropy.units as u
import numpy as np

from ..scale_free import MassEstimate, tracer_mass
from ..scale_free.settings import number, profile_of
from ..tracers.arguments import each, vector
from ..tracers.tracers import Tracers
from ..units import KPC, MSUN, G, positive, strip
from .mocks import draws

DRIFT = 0.1  # how far, as a share of the range in ln r, a typical pick may be from its target


class PowerLawDraws:
    """Picks from a set of radii so that the density of those picked is ∝ r^-gamma."""

    def __init__(self, tracers: Tracers, gamma: float) -> None:
        r = tracers.r.value
        if not np.all(r > 0):
            raise ValueError("drawing to a gamma needs radii above zero: select them with within")
        self._order = np.argsort(r)
        self._log_r = np.log(r[self._order])
        self._borders = (self._log_r[1:] + self._log_r[:-1]) / 2
        low, high = tracers.span or (0, np.inf)
        low, high = low or r.min(), high if high < np.inf else r.max()
        self._gamma, self._tolerance = number(gamma, u.one, "gamma"), DRIFT * np.log(high / low)
        self._radius_at = draws.quantiles(lambda r: (3 - self._gamma) * np.log(r), low, high)

    def pick(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Return the positions of the unused tracers nearest to radii drawn from the law."""
        target, step = np.log(self._radius_at(np.sort(rng.random(size)))), np.arange(size)
        first = np.maximum.accumulate(np.searchsorted(self._borders, target) - step)
        place = np.minimum(first, len(self._order) - size) + step
        if size > len(self._order) or np.abs(self._log_r[place] - target).mean() > self._tolerance:
            raise ValueError(
                f"the {len(self._order)} tracers cannot supply {size} that follow gamma = "
                f"{self._gamma:g}: draw fewer, or narrow the window to where there are enough"
            )
        return self._order[place]


def draw_to_gamma(tracers: Tracers, size: int, gamma: float, rng: Any = None) -> Tracers:
    """Draw ``size`` tracers, without repeats, whose density over the window is ∝ r^-gamma.

    The choice depends on radius alone, so the velocities remain those of the parent population.

    Parameters
    ----------
    tracers : Tracers
        The sample, with its window set.
    size : int
        How many to draw.
    gamma : float
        The slope of their density.
    rng : int or numpy.random.Generator, optional
        The seed, or the source of chance.

    Returns
    -------
    Tracers
        Those that were drawn.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
    >>> len(opdf.studies.draw_to_gamma(tracers, 50, 2.5, rng=1))
    50
    """
    picks = PowerLawDraws(tracers, gamma).pick(
        draws.count(size, "size"), np.random.default_rng(rng)
    )
    return tracers[np.sort(picks)]


def in_mass_range(
    tracers: Tracers, low: u.Quantity, high: u.Quantity, masses: u.Quantity | None = None
) -> Tracers:
    """Select the tracers whose own mass is in a range.

    Parameters
    ----------
    tracers : Tracers
        The sample, with its window set.
    low, high : Quantity
        The least and the greatest mass.
    masses : Quantity, optional
        One for each tracer. By default, `Tracers.masses`.

    Returns
    -------
    Tracers
        Those in the range.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
    >>> masses = [1e7, 1e9] * 250 * u.Msun
    >>> len(opdf.studies.in_mass_range(tracers, 1e8 * u.Msun, 1e10 * u.Msun, masses=masses))
    250
    """
    if masses is None and tracers.masses is None:
        raise ValueError("these tracers have no masses: give masses=, one for each")
    mass = each(tracers.masses if masses is None else masses, MSUN, "masses", len(tracers))
    inside = (mass >= strip(low, MSUN, "low")) & (mass <= strip(high, MSUN, "high"))
    if not inside.any():
        raise ValueError(f"no tracer has a mass from {low} to {high}")
    return tracers[inside]


def facing(tracers: Tracers, companion: Any) -> np.ndarray:
    """Return a mask of the tracers in the hemisphere toward a companion.

    Parameters
    ----------
    tracers : Tracers
        The sample, with its window set.
    companion : Quantity or array
        Its position or direction from the host's centre: three components.

    Returns
    -------
    ndarray of bool
        One for each tracer.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
    >>> near_side = tracers[opdf.studies.facing(tracers, [780, 0, 0] * u.kpc)]
    """
    toward = vector(companion, KPC if hasattr(companion, "unit") else u.one, "companion")
    if not toward.any():
        raise ValueError("companion must not be (0, 0, 0)")
    if tracers.position is None or tracers.gaps("position"):
        raise ValueError("facing needs a 3D position for every tracer")
    return tracers.position.value @ toward > 0


def unbound(tracers: Tracers, potential: Any, r_edge: u.Quantity | None = None) -> np.ndarray:
    """Return a mask of the tracers that are faster than the escape speed.

    Parameters
    ----------
    tracers : Tracers
        One that lacks a 3D velocity is not flagged.
    potential : potential
        A galpy or gala potential, a model with nothing free, or a fit's result.
    r_edge : Quantity, optional
        Ignore the mass beyond this radius, as halo finders do. By default all of it counts, and
        nothing escapes from a potential that grows without limit.

    Returns
    -------
    ndarray of bool
        One for each tracer.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
    >>> int(opdf.studies.unbound(tracers, halo).sum())
    0
    """
    profile, r = profile_of(potential), tracers.r.value
    known = np.isfinite(r + tracers.v_r.value + tracers.v_t.value)
    if not known.any():
        raise ValueError("unbound needs radii and 3D velocities, which no tracer has")
    r = r[known]
    edge = 1e8 * r.max() if r_edge is None else positive(r_edge, KPC, "r_edge")
    depth = profile.potential(np.array(edge)) - profile.potential(np.minimum(r, edge))
    depth += G * profile.mass(np.array(edge)) / np.maximum(r, edge)
    flagged = np.zeros(len(tracers), bool)
    flagged[known] = tracers.v_r.value[known] ** 2 + tracers.v_t.value[known] ** 2 > 2 * depth
    return flagged


def masses_by_label(
    tracers: Tracers, labels: Any, estimator: str | None = None, **settings: Any
) -> dict[Any, MassEstimate]:
    """Weigh the host with each labelled subset, such as renegades and the rest.

    Parameters
    ----------
    tracers : Tracers
        The sample, with its window set.
    labels : array
        One for each tracer.
    estimator : {"FIE", "RIE", "LIE", "PIE"}, optional
        As in `tracer_mass`.
    **settings
        For `tracer_mass`. Without ``r_out``, every mass is given at the outermost radius of the
        whole sample.

    Returns
    -------
    dict of MassEstimate
        By label.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
    >>> len(opdf.studies.masses_by_label(tracers, ["a", "b"] * 250, "FIE", alpha=0.5))
    2
    """
    labels = np.asarray(labels)
    if labels.shape != (len(tracers),):
        raise ValueError(f"labels has shape {labels.shape}, but there are {len(tracers)} tracers")
    if settings.get("r_out") is None:
        settings["r_out"] = tracer_mass(tracers, estimator, **settings).r_out
    estimates = {}
    for label in np.unique(labels).tolist():
        try:
            estimates[label] = tracer_mass(tracers[labels == label], estimator, **settings)
        except ValueError as error:
            raise ValueError(f"for the label {label!r}: {error}") from None
    return estimates
