"""The Large Magellanic Cloud, and its path through a model of the Milky Way."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

from ...core import Array
from ...units import MSUN, G
from ..libraries.export import export
from .priors import LogNormal, gaussian_of

LIGHTEST, HEAVIEST = 1e9, 5e11  # Msun
USUAL = 1.5e11, 15.2  # its mass and scale radius, which put 7.0e10 Msun inside 32.8 kpc
IMPACT = 1.22  # scale radii, in the Coulomb logarithm (van der Marel et al. 2012)
REFERENCE = "Koposov et al. 2023, MNRAS 521, 4936"
EXPORTED = 5.2, 1.1  # the path that goes out reaches so far back and on: 5 Gyr and 1 Gyr
RADII = np.geomspace(1, 3000, 60)


@dataclass(frozen=True)
class LMC:
    """The Large Magellanic Cloud as a perturber, for ``fit(..., perturber=LMC())``.

    It is a rigid Hernquist sphere, whose size is that measured with the Orphan stream (Koposov et
    al. 2023). Its path runs back from its measured place and motion, through the fitted Milky Way,
    with dynamical friction.

    Parameters
    ----------
    mass : Quantity, Normal or LogNormal, optional
        Its whole mass, or a prior on that. The default is 1.5e11 Msun, give or take 0.1 dex.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> fixed = opdf.LMC(1.4e11 * u.Msun)
    >>> measured = opdf.LMC(opdf.LogNormal(1.5e11 * u.Msun, 0.3))
    """

    mass: Any = field(default=LogNormal(USUAL[0] * MSUN, 0.1))

    def __post_init__(self) -> None:
        mass = np.exp(gaussian_of(self.mass, MSUN, "the LMC's mass", log=True)[0])
        if not LIGHTEST <= mass * (1 + 1e-9) <= HEAVIEST * (1 + 1e-6):
            raise ValueError(
                f"the LMC's mass must be from {LIGHTEST:g} to {HEAVIEST:g} Msun, not {mass:g}. "
                "For none, pass perturber=None"
            )


class Path(NamedTuple):
    """The LMC about the Galactic centre, in kpc, km/s and Msun. Times are in kpc / (km/s)."""

    mass: float
    scale: float
    state: Callable[[Array], Array]  # its position and velocity at some times, as six rows

    def acceleration(self, times: Array) -> Array:
        """What is added to every tracer's, as the centre falls toward the LMC."""
        position = self.state(times)[:3]
        r = np.linalg.norm(position, axis=0)
        return -G * self.mass * position / (r * (r + self.scale) ** 2)


def scale_of(mass: float) -> float:
    """The scale radius of an LMC of this mass, and of the usual density."""
    return USUAL[1] * (mass / USUAL[0]) ** (1 / 3)


def path_of(mass: float, now: Array, host: Array, past: float, future: float = 0.0) -> Path:
    """Follow the LMC from its present state, in a ``host`` with these masses inside `RADII`."""
    from scipy.integrate import odeint

    scale, x, log_host = scale_of(mass), np.log(RADII), np.log(host)
    slopes = np.gradient(log_host, x).clip(0)

    def rates(state: Array, _: float) -> Array:
        r, speed = np.linalg.norm(state[:3]), np.linalg.norm(state[3:])
        speed2 = G * np.exp(np.interp(np.log(r), x, log_host)) / r
        # Chandrasekhar's friction, among particles with the dispersion of an isothermal sphere.
        friction = G * mass * speed2 / r**2 * np.interp(np.log(r), x, slopes) / speed**3
        friction *= max(np.log(r / (IMPACT * scale)), 0) * special.gammainc(1.5, speed**2 / speed2)
        pull = speed2 / r**2 + G * mass / (r * (r + scale) ** 2)
        return np.append(state[3:], -pull * state[:3] - friction * state[3:])

    back, on = (np.linspace(0, end, int(100 * abs(end)) + 1) for end in (-past, future))
    before, after = (odeint(rates, now, times, rtol=1e-6) for times in (back, on))
    states = CubicSpline(np.append(back[:0:-1], on), np.vstack([before[:0:-1], after]).T, axis=1)
    return Path(mass, scale, states)


def exported(model: Any, lmc: dict[str, Any], name: str, **options: Any) -> Any:
    """A model in the library of this ``name``, with the LMC of a result's record moving in it."""
    path = path_of(lmc["mass"], np.array(lmc["state"]), model.profile.mass(RADII), *EXPORTED)
    times = np.linspace(-EXPORTED[0], EXPORTED[1], 2521)
    moving = path.mass, path.scale, times, path.state(times), path.acceleration(times)
    return export(model.terms, name, moving=moving, **options)
