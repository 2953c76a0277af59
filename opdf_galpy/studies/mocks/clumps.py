"""Tracers that come in clumps, and so are fewer than they seem."""

from typing import Any

import numpy as np

from ...potentials.libraries.adapter import as_profile
from ...tracers.tracers import Tracers
from ...tracers.window import closed_window
from . import draws
from .population import bound_in


def clumped(
    potential: Any,
    clumps: int,
    members: int,
    window: Any,
    *,
    spread: float = 0.05,
    smooth: int = 0,
    beta: float = 0.3,
    p: float = 3.0,
    rng: Any = None,
) -> Tracers:
    """Draw clumps of tracers that are close in position and velocity.

    Each tracer on its own follows the distribution of `steady_state` exactly, so a fit is right
    on average. The members of a clump share most of their random numbers, so its scatter is that
    of a far smaller sample.

    Parameters
    ----------
    potential : potential
        A galpy or gala potential, a model with nothing free, or a fit's result.
    clumps, members : int
        The number of clumps, and of tracers in each.
    window : pair of Quantity
        The inner and outer radius.
    spread : float
        A clump's size in each coordinate, relative to the whole population's. At 0 its members
        are identical, and at 1 independent.
    smooth : int
        The number of further tracers, in no clump.
    beta : float
        The anisotropy, as in `steady_state`.
    p : float
        How cold the tracers are, as in `steady_state`.
    rng : int or numpy.random.Generator, optional
        The seed, or the source of chance.

    Returns
    -------
    Tracers
        With each clump as a group. ``with_groups(None)`` hides the labels.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(mass=1e12 * u.Msun, concentration=10)
    >>> tracers = clumped(halo, 60, 50, [20, 300] * u.kpc, rng=1)
    >>> len(tracers), len(set(tracers.groups))
    (3000, 60)
    """
    (low, high), rng = closed_window(window), np.random.default_rng(rng)
    population = bound_in(as_profile(potential), low, high, beta, p)
    grouped = draws.count(clumps, "clumps") * draws.count(members, "members")
    total = draws.count(grouped + draws.count(smooth, "smooth", 0), "the number of tracers")
    label = np.full(total, -1)
    label[:grouped] = np.arange(grouped) // members
    z = rng.standard_normal((total, 9))
    z[:grouped] *= draws.fraction(spread, "spread")
    z[:grouped] += np.sqrt(1 - spread**2) * rng.standard_normal((clumps, 9))[label[:grouped]]
    position, velocity = population.from_normal(z)
    return draws.as_tracers(position, velocity, low, high, **draws.grouping(label))
