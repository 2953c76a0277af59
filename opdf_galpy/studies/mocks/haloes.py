"""Haloes that are not in a steady state: with subhaloes, and with streams."""

from typing import Any

import astropy.units as u
import numpy as np

from ...core import Array
from ...potentials.libraries.adapter import as_profile
from ...tracers.tracers import Tracers
from ...tracers.window import closed_window
from ...units import MSUN, positive, strip
from . import debris, draws
from .population import bound_in

MAX_PROGENITORS = 10_000
MAX_AGE = 1000.0  # Gyr
MASS_RANGE = 100.0  # from the lightest satellite to the heaviest
HEAVIEST = 3e-3  # progenitor, over the host's mass inside the window's outer radius


def halo(
    potential: Any,
    n: int,
    window: Any,
    *,
    in_subhaloes: float = 0.0,
    in_streams: float = 0.0,
    subhaloes: Any = 50,
    progenitors: Any = 30,
    age: u.Quantity = 5 * u.Gyr,
    beta: float = 0.3,
    p: float = 3.0,
    rng: Any = None,
) -> Tracers:
    """Draw a halo of smooth tracers, bound subhaloes and tidal streams.

    A subhalo is a Plummer sphere that fills its tidal radius. A stream is shed through its
    progenitor's two Lagrange points at a constant rate, and followed with galpy. Their centres
    follow the smooth tracers' distribution, and ``potential`` stays the whole truth.

    Parameters
    ----------
    potential : potential
        A galpy or gala potential, a model with nothing free, or a fit's result.
    n : int
        The number of tracers inside the window.
    window : pair of Quantity
        The inner and outer radius.
    in_subhaloes, in_streams : float
        The share of the tracers in each. The rest are in a steady state.
    subhaloes, progenitors : int or Quantity
        How many there are, or the mass of each. Each holds tracers in proportion to its mass.
        Given a number, the masses follow dN/dm ∝ m^-1.9 over a factor of 100. The subhaloes then
        total ``in_subhaloes`` of the host's mass inside the window's outer radius, and
        progenitors reach up to 0.3% of it.
    age : Quantity
        How long the progenitors have been shedding tracers.
    beta : float
        The anisotropy, as in `steady_state`.
    p : float
        How cold the tracers are, as in `steady_state`.
    rng : int or numpy.random.Generator, optional
        The seed, or the source of chance.

    Returns
    -------
    Tracers
        Each subhalo and stream is a group. ``subhalo`` numbers the subhaloes, and is -1 elsewhere.

    Examples
    --------
    >>> import opdf_galpy as opdf
    >>> host = opdf.NFW(mass=1e12 * u.Msun, concentration=10)
    >>> tracers = halo(host, 2000, [20, 300] * u.kpc, in_subhaloes=0.1, rng=1)
    >>> int((tracers.subhalo >= 0).sum())
    200
    """
    profile, (low, high), n = as_profile(potential), closed_window(window), draws.count(n, "n")
    population, rng = bound_in(profile, low, high, beta, p), np.random.default_rng(rng)
    lumpy = draws.fraction(in_subhaloes, "in_subhaloes") + draws.fraction(in_streams, "in_streams")
    bound = round(n * in_subhaloes)
    stripped = round(n * draws.fraction(round(lumpy, 12), "in_subhaloes + in_streams")) - bound
    years = positive(age, u.Gyr, "age")
    if years > MAX_AGE:
        raise ValueError(f"age must be at most {MAX_AGE:g} Gyr, not {age}")
    host, smooth = float(profile.mass(np.array(high))), n - bound - stripped
    parts, first_stream = [(*population.vectors(smooth, rng), np.full(smooth, -1))], 0
    if bound:
        masses = _masses(subhaloes, "subhaloes", 1.0, rng)
        if not hasattr(subhaloes, "unit"):
            masses *= in_subhaloes * host / masses.sum()
        position, velocity, label = debris.subhalo_members(profile, population, bound, masses, rng)
        parts.append((position, velocity, label))
        first_stream = len(masses)
    if stripped:
        masses = _masses(progenitors, "progenitors", HEAVIEST * host, rng)
        position, velocity, label = debris.stream_members(
            potential, population, stripped, masses, years, rng
        )
        parts.append((position, velocity, first_stream + label))
    order = rng.permutation(n)  # so that a slice is a fair sample
    position, velocity, label = (np.concatenate(part)[order] for part in zip(*parts, strict=True))
    subhalo = np.where(label < first_stream, label, -1)
    return draws.as_tracers(position, velocity, low, high, subhalo=subhalo, **draws.grouping(label))


def streams(potential: Any, n: int, window: Any, **settings: Any) -> Tracers:
    """Draw tracers that are all in tidal streams, like the stars of an accreted halo.

    Parameters
    ----------
    potential : potential
        A galpy or gala potential, a model with nothing free, or a fit's result.
    n : int
        The number of tracers inside the window.
    window : pair of Quantity
        The inner and outer radius.
    **settings
        For `halo`, which this calls with ``in_streams=1``.

    Returns
    -------
    Tracers
        Each stream is a group.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> len(opdf.studies.mocks.streams(halo, 100, [20, 300] * u.kpc, progenitors=3, rng=1))
    100
    """
    return halo(potential, n, window, in_streams=1.0, **settings)


def _masses(given: Any, name: str, heaviest: float, rng: np.random.Generator) -> Array:
    """Return the masses that were given, or as many as were asked for."""
    explicit = hasattr(given, "unit")
    if (np.size(given) if explicit else draws.count(given, name)) > MAX_PROGENITORS:
        raise ValueError(f"there can be at most {MAX_PROGENITORS:,} {name}")
    if not explicit:
        return heaviest * rng.uniform(1, MASS_RANGE**0.9, given) ** (-1 / 0.9)
    masses = np.ravel(strip(given, MSUN, name))
    if not (len(masses) and np.all((masses > 0) & (masses < np.inf))):
        raise ValueError(f"{name} must be a number of them, or finite masses above zero")
    return masses
