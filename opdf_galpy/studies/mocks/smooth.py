"""Smooth populations in an exact steady state."""

from typing import Any

import astropy.units as u
import numpy as np

from ...potentials.libraries.adapter import as_profile
from ...tracers.tracers import Tracers
from ...tracers.vectors import cartesian_rows
from ...tracers.window import closed_window
from ...units import KPC, MSUN, G, positive
from . import draws
from .population import bound_in, nearly_circular


def steady_state(
    potential: Any,
    n: int,
    window: Any,
    *,
    beta: float = 0.3,
    p: float = 3.0,
    r_cut: u.Quantity | None = None,
    circular: float = 0.0,
    eccentricity: float = 0.05,
    rng: Any = None,
) -> Tracers:
    """Draw tracers in an exact steady state, in any spherical potential.

    The distribution function is f = ε^p L^(-2β) with ε = Φ(r_cut) - E > 0. Its density is
    proportional to r^(-2β) [Φ(r_cut) - Φ(r)]^(p + 3/2 - β).

    Parameters
    ----------
    potential : potential
        A galpy or gala potential, a model with nothing free, or a fit's result.
    n : int
        The number of tracers inside the window.
    window : pair of Quantity
        The inner and outer radius.
    beta : float
        The anisotropy at every radius: below 0 is tangential, and towards 1 radial.
    p : float
        Above -1. A larger value makes the tracers colder and more concentrated.
    r_cut : Quantity, optional
        No orbit goes beyond this radius. By default it is infinite, or three times the window's
        outer radius where the potential grows without limit.
    circular : float
        The share of the tracers that are on nearly circular orbits instead, with about the same
        density profile. They are in an exact steady state too.
    eccentricity : float
        The largest radial speed of those orbits, as a fraction of the circular speed.
    rng : int or numpy.random.Generator, optional
        The seed, or the source of chance.

    Returns
    -------
    Tracers
        With 3D positions and velocities, and the window set.

    Examples
    --------
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(mass=1e12 * u.Msun, concentration=10)
    >>> len(steady_state(halo, 1000, [20, 300] * u.kpc, rng=1))
    1000
    """
    profile, (low, high) = as_profile(potential), closed_window(window)
    cut = None if r_cut is None else positive(r_cut, KPC, "r_cut")
    population, rng = bound_in(profile, low, high, beta, p, cut), np.random.default_rng(rng)
    draws.fraction(circular, "circular")
    if not 1e-3 <= eccentricity <= 0.5:
        raise ValueError(f"eccentricity must be from 0.001 to 0.5, not {eccentricity}")

    def draw(size: int) -> draws.Arrays:
        drawn = np.array(population.draw(size, rng))
        if circular:
            cold = rng.random(size) < circular
            drawn[:, cold] = nearly_circular(profile, population, eccentricity, cold.sum(), rng)
        return tuple(drawn)

    position, velocity = draws.isotropic(draw, draws.count(n, "n"), rng)
    return draws.as_tracers(position, velocity, low, high)


def scale_free(
    alpha: float,
    beta: float,
    gamma: float,
    n: int,
    window: Any = (20 * KPC, 300 * KPC),
    *,
    mass: u.Quantity = 1e12 * MSUN,
    cut: str = "3d",
    rng: Any = None,
) -> Tracers:
    """Draw an exact steady state with power laws for both the mass and the tracer density.

    Parameters
    ----------
    alpha, beta, gamma : float
        M(<r) ∝ r^(1 - alpha), the anisotropy, and the tracer density ∝ r^-gamma.
    n : int
        The number of tracers inside the window.
    window : pair of Quantity
        The inner and outer radius.
    mass : Quantity
        The true mass inside the window's outer radius.
    cut : {"3d", "projected"}
        Whether the window applies to true or to projected radii.
    rng : int or numpy.random.Generator, optional
        The seed, or the source of chance.

    Returns
    -------
    Tracers
        With 3D vectors, and as a distant observer sees them along the z axis.

    Examples
    --------
    >>> tracers = scale_free(0.55, 0.0, 2.6, 500, cut="projected", rng=1)
    >>> bool(tracers.projected_r.max() < 300 * u.kpc < tracers.r.max())
    True
    """
    n, (low, high), rng = draws.count(n, "n"), closed_window(window), np.random.default_rng(rng)
    draws.check_beta(beta)
    if cut not in ("3d", "projected"):
        raise ValueError(f"cut must be '3d' or 'projected', not {cut!r}")
    if not -2 <= alpha <= 1:
        raise ValueError(f"alpha must be from -2 (uniform) to 1 (a point mass), not {alpha}")
    # Below these slopes f is negative, the dispersion diverges, or so does the projected density.
    least = 2 * beta + (alpha * (0.5 - beta) if alpha > 0 else -alpha)
    least = max(least, 1.0) if cut == "projected" else least
    if not least < gamma < np.inf:
        raise ValueError(f"no such steady state has gamma = {gamma}: it must be above {least:.3g}")

    r = draws.quantiles(lambda r: (3 - gamma) * np.log(r), low, high)(rng.random(n))
    outward, sideways = rng.standard_normal((2, n, 3))
    if cut == "projected":  # r is so far the projected radius, and sin²θ follows a beta law
        flat = np.sqrt(rng.chisquare(gamma - 1, n))
        outward[:, :2] *= (flat / np.hypot(outward[:, 0], outward[:, 1]))[:, None]
        r *= np.hypot(1, outward[:, 2] / flat)
    circular2 = G * positive(mass, MSUN, "mass") / high * (r / high) ** -alpha
    speed2 = 2 * circular2 * _kinetic_energy(alpha, beta, gamma, n, rng)
    v_r, v_t = draws.split_speed(speed2, beta, rng)
    tracers = Tracers(cartesian_rows(*draws.orient(r, v_r, v_t, outward, sideways)))
    tracers = tracers.seen_from([0, 0, 1])
    return tracers.within(low * KPC, high * KPC, projected=cut == "projected")


def _kinetic_energy(
    alpha: float, beta: float, gamma: float, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw v² / 2 v_c² for f = L^(-2β) times a power of |E|, or an exponential where α = 0."""
    kinetic, slope = rng.gamma(1.5 - beta, size=n), gamma - 2 * beta
    if alpha == 0:
        return kinetic / slope
    if alpha < 0:
        return kinetic / (-alpha * rng.gamma(slope / -alpha, size=n))
    return kinetic / (alpha * (kinetic + rng.gamma(slope / alpha - 0.5 + beta, size=n)))
