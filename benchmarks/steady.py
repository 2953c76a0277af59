"""Random haloes and steady states in them, with no code of the package. In kpc, km/s and Msun."""

from typing import NamedTuple

import astropy.coordinates as coords
import astropy.units as u
import numpy as np
from astropy.cosmology import Planck18
from scipy.integrate import cumulative_trapezoid

FRAME = coords.Galactocentric(
    **coords.galactocentric_frame_defaults.get_from_registry("v4.0")["parameters"]
)
G, KMS, MASYR = 4.30091727e-6, u.km / u.s, u.mas / u.yr
CRITICAL = Planck18.critical_density0.to_value(u.Msun / u.kpc**3)
MOTIONS = ("pm_ra_cosdec", "pm_dec")


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


class Halo:
    """A generalised NFW halo, tabulated. `depth` is minus the potential."""

    def __init__(self, m200, concentration, slope):
        r200 = (3 * m200 / (800 * np.pi * CRITICAL)) ** (1 / 3)
        self.scale = r200 / concentration / (2 - slope)
        x = np.geomspace(1e-6, 1e6, 6000)
        self.log_r = np.log(x * self.scale)
        mass = cumulative_trapezoid((x / (1 + x)) ** (3 - slope), self.log_r, initial=0)
        mass += x[0] ** (3 - slope) / (3 - slope)
        self.set_mass(mass * m200 / np.interp(np.log(r200), self.log_r, mass))

    def set_mass(self, mass):
        self._mass = mass
        speed2 = G * self._mass / np.exp(self.log_r)
        self.depth = (
            speed2[-1] - cumulative_trapezoid(speed2[::-1], self.log_r[::-1], initial=0)[::-1]
        )

    def mass(self, r):
        return np.exp(np.interp(np.log(r), self.log_r, np.log(self._mass)))


def population(halo, rng, count, size, fall, beta, r_a, reach):
    """Draws from f = L^(-2 beta) g(E + L^2 / 2 r_a^2), which is an exact steady state.

    g is a broken power law in the radius r_Q at which the potential equals its argument. `size` is
    the break, and `fall` about the outer slope of the density.
    """
    edges = np.linspace(*np.log(reach), 701)
    steps = np.linspace(0, 1, 401) ** 3 * 12  # ln(r_Q / r)

    def speed2(log_r, step):
        here, there = (np.interp(x, halo.log_r, halo.depth) for x in (log_r, log_r + step))
        return 2 * (here - there)

    log_r, step = (edges[1:] + edges[:-1])[:, None] / 2, (steps[1:] + steps[:-1]) / 2
    r, power = np.exp(log_r), max(fall - 2 * beta - 1.0 * np.isfinite(r_a), 1.2)
    weight = np.diff(speed2(log_r, steps) ** (1.5 - beta), axis=1)
    weight *= (1 + (r * np.exp(step) / size) ** 2) ** (-power / 2)
    weight *= r ** (3 - 2 * beta) * (1 + (r / r_a) ** 2) ** (beta - 1)
    i, j = np.divmod(rng.choice(weight.size, count, p=(weight / weight.sum()).ravel()), len(step))
    log_r = rng.uniform(edges[i], edges[i + 1])
    low, high = (speed2(log_r, steps[k]) ** (1.5 - beta) for k in (j, j + 1))
    r, w = np.exp(log_r), rng.uniform(low, high) ** (1 / (3 - 2 * beta))
    sine2 = rng.beta(1 - beta, 0.5, count)
    v_r = w * np.sqrt(1 - sine2) * rng.choice([-1, 1], count)
    v_t = w * np.sqrt(sine2 / (1 + (r / r_a) ** 2))
    out = rng.normal(size=(count, 3))
    out /= np.linalg.norm(out, axis=1, keepdims=True)
    across = np.cross(out, rng.normal(size=(count, 3)))
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    return r[:, None] * out, v_r[:, None] * out + v_t[:, None] * across


def steady_state(halo, rng, count, size, falls, reach):
    """One population or a mixture of two, shuffled."""
    parts, share = [], rng.uniform(0.3, 0.7) if rng.random() < 0.3 else 1.0
    for part, stretch in [(share, 1.0), (1 - share, 1.8)][: 1 + (share < 1)]:
        kind = rng.choice(["tangential", "isotropic", "radial", "rising"], p=[0.12, 0.2, 0.4, 0.28])
        beta = {"tangential": rng.uniform(-1.5, -0.3), "radial": 0.92 - 0.6 * rng.random() ** 1.5}
        r_a = size * log_uniform(rng, 0.4, 4) if kind == "rising" else np.inf
        shape = size * stretch, rng.uniform(*falls), beta.get(kind, rng.uniform(-0.2, 0.2)), r_a
        parts.append(population(halo, rng, int(count * part) + 1, *shape, reach))
    x, v = (np.concatenate(each) for each in zip(*parts, strict=True))
    order = rng.permutation(len(x))
    return x[order], v[order]


def anisotropy(x, v):
    v_r2 = np.sum(x * v, axis=1) ** 2 / np.sum(x * x, axis=1)
    return float(1 - (np.sum(v * v) / v_r2.sum() - 1) / 2)


def observed(sky, rng, errors):
    """A catalogue's columns. `errors` names those that were measured, with each row's error."""
    table = {"ra": sky.ra.deg * u.deg, "dec": sky.dec.deg * u.deg}
    for name, error in errors.items():
        unit = {"distance": u.kpc, "radial_velocity": KMS}.get(name, MASYR)
        true, noise = getattr(sky, name).to_value(unit), error * rng.normal(size=len(sky))
        table[name] = (true * np.exp(noise) if name == "distance" else true + noise) * unit
        table[f"{name}_error"] = error * (table[name] if name == "distance" else unit)
    return table


class Case(NamedTuple):
    tracers: object
    model: object
    halo: Halo
    radius: float
    labels: dict
    options: dict


def on_the_sky(x, v):
    motion = coords.CartesianDifferential(v.T * KMS)
    place = coords.CartesianRepresentation(x.T * u.kpc, differentials=motion)
    return coords.SkyCoord(FRAME.realize_frame(place)).icrs


def measured_radius(table):
    place = coords.SkyCoord(table["ra"], table["dec"], table["distance"])
    return place.transform_to(FRAME).cartesian.norm().value
