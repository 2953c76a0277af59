"""Mock surveys of halo stars as they come: unknown selection, wrong distances and the LMC.

The LMC's mocks are test particles in the model of Vasiliev (2023), whose path and reflex come from
an N-body run. Its disc is made spherical, so that the particles start in a steady state. Masses
are those inside the stars' median radius, unless a radius is named. Bias, rms and error are in dex.
"""

from functools import cache, partial

from trials import DATA, SUMMARY, header, line, main, mass_inside, summary

# isort: split
import astropy.coordinates as coords
import astropy.units as u
import numba
import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline
from steady import (
    MOTIONS,
    Case,
    G,
    Halo,
    anisotropy,
    log_uniform,
    measured_radius,
    observed,
    on_the_sky,
    steady_state,
)

import opdf_galpy as opdf

KINDS = ["power law", "density table", "photometry", "stragglers", "distance scale", "LMC"]
LMC_MASS = 1.5e11


def _enclosed(r, density):
    return cumulative_trapezoid(4 * np.pi * r**3 * density, np.log(r), initial=0) + 1e-9 * r


@cache
def galaxy():
    """That model's Milky Way, its baryons as a fixed component, and ln of its LMC's mass."""
    halo = Halo(1e12, 10, 1.0)
    r = np.exp(halo.log_r)
    bulge = _enclosed(r, (1 + r / 0.2) ** -1.8 * np.exp(-((r / 1.8) ** 2)))
    baryons = 1.2e10 * bulge / bulge[-1] + 5e10 * (1 - (1 + r / 3) * np.exp(-r / 3)).clip(0)
    dark = _enclosed(r, 1.35e7 * 14 / r / (1 + r / 14) ** 2 * np.exp(-((r / 300) ** 4)))
    halo.set_mass(baryons + dark)
    lmc = _enclosed(r, 1 / r / (1 + r / 10.84) ** 2 * np.exp(-((r / 108.4) ** 2)))
    return halo, opdf.mw_baryons("mw2014"), LMC_MASS * lmc / lmc[-1]


@numba.njit(fastmath=True, cache=True)
def _leapfrog(x, v, dt, path, pull, first, step, host, lmc):
    def pulled(table, a, b, c):
        r2 = a * a + b * b + c * c + 0.04
        place = (np.log(r2) / 2 - first) / step
        k = int(place)
        return (table[k] + (place - k) * (table[k + 1] - table[k])) / (r2 * np.sqrt(r2))

    for k in range(len(path)):
        for i in range(len(x)):
            a, b, c = (
                x[i, 0] + v[i, 0] * dt / 2,
                x[i, 1] + v[i, 1] * dt / 2,
                x[i, 2] + v[i, 2] * dt / 2,
            )
            own, other = (
                pulled(host, a, b, c),
                pulled(lmc, a - path[k, 0], b - path[k, 1], c - path[k, 2]),
            )
            for j, place in enumerate((a, b, c)):
                v[i, j] += dt * (pull[k, j] - own * place - other * (place - path[k, j]))
                x[i, j] = place + v[i, j] * dt / 2


def stirred(x, v, start=-4.0, dt=0.002):
    """Test particles today, from their state at the ``start``."""
    (halo, _, lmc), times = galaxy(), np.arange(start + dt / 2, 0, dt)
    tables = (np.loadtxt(DATA / "lmc" / name) for name in ("trajlmc.txt", "accel.txt"))
    path, pull = (CubicSpline(table[:, 0], table[:, 1:4])(times) for table in tables)
    masses = G * halo.mass(np.exp(halo.log_r)), G * lmc
    _leapfrog(x, v, dt, path, pull, halo.log_r[0], halo.log_r[1] - halo.log_r[0], *masses)
    return x, v


def catalogue(rng, sky, blur=0.1, motion=None):
    """The errors grow with distance as those of DESI's blue horizontal-branch stars do."""
    far = sky.distance.kpc / 40 * np.exp(0.15 * rng.normal(size=len(sky)))
    motion = 0.27 * far.clip(0.2, 1.7) ** 1.3 if motion is None else motion + 0 * far
    errors = {"distance": blur + 0 * far, "radial_velocity": 1 + 5 * far.clip(0, 2)}
    return observed(sky, rng, errors | dict.fromkeys(MOTIONS, motion))


def tracers_of(table, rows, window):
    columns = {name: column[rows] for name, column in table.items()}
    tracers = opdf.Tracers.from_table(columns, missing=[])  # chance may give a 99.99
    return tracers.within(*window * u.kpc)


def chosen(rng, table, window, count, chance=1.0):
    r = measured_radius(table)
    kept = (r > window[0]) & (r < window[1]) & (rng.random(len(r)) < chance)
    return np.flatnonzero(kept)[:count]


def unknown_selection(rng, table, window):
    """Each of 24 fields has its own soft bright and faint ends."""
    field = (table["ra"].value // 60 * 4 + (table["dec"].value + 90) // 45).astype(int)
    modulus = 5 * np.log10(table["distance"].value / np.sqrt(np.prod(window)))
    bright, faint = rng.normal([[-2.0], [0.0]], 0.6, (2, 24))[:, field]
    return 1 / (1 + np.exp((bright - modulus) / 0.3)) / (1 + np.exp((modulus - faint) / 0.4))


def density_of(rng, data, x, table, window):
    """What is known of the parent's density, from all its stars or from its last half."""
    edges = np.geomspace(*window, 9)
    r, counts = np.sqrt(edges[1:] * edges[:-1]), np.histogram(np.linalg.norm(x, axis=1), edges)[0]
    density = (counts + 0.5) / r**3
    if data == "power law":
        slope = -np.polyfit(np.log(r), np.log(density), 1)[0]
        return opdf.PowerLaw(opdf.Normal(rng.normal(slope, 0.2), 0.2))
    if data == "density table":
        density *= np.exp(0.15 * rng.normal(size=len(r)))
        return {"r": r * u.kpc, "density": density, "density_error": 0.15 * density}
    reach = window[1] * rng.uniform(0.5, 1.2, len(x)) * u.kpc
    later = (np.arange(len(x)) > len(x) / 2) & (table["distance"] < reach)
    rows = chosen(rng, table, window, int(log_uniform(rng, 500, 20_000)), later)
    names = "ra", "dec", "distance", "distance_error"
    return tracers_of({k: table[k] for k in names} | {"distance_max": reach}, rows, window)


def survey_of_the_halo(rng, data=None, count=None, share=None, south=None, **options):
    """One of the `KINDS`, with whatever is not given left to chance."""
    data = data or rng.choice(KINDS[: None if (DATA / "lmc").is_dir() else -1])
    halo, model = (
        Halo(log_uniform(rng, 5e11, 2e12), 10 * 10 ** rng.normal(0, 0.15), 1.0),
        opdf.NFW(),
    )
    count, inner = count or int(log_uniform(rng, 60, 3000)), rng.uniform(15, 25)
    window, size = np.array([inner, inner * rng.uniform(3, 5)]), inner * rng.uniform(0.2, 0.5)
    if data == "LMC":
        halo, model, window = galaxy()[0], model + galaxy()[1], np.array([20, 120])
        x, v = stirred(*steady_state(halo, rng, 14 * count, 15, (3.2, 4.2), (2, 600)))
        options = {"perturber": opdf.LMC(opdf.LogNormal(LMC_MASS * u.Msun, 0.3))} | options
    else:
        size = inner if data in KINDS[3:] else size
        number = 60 * count + 60_000 * (data in KINDS[:3])
        x, v = steady_state(halo, rng, number, size, (3.2, 4.6), (inner / 4, window[1] * 2.5))
    sky = on_the_sky(x, v)
    table = catalogue(
        rng, sky, rng.uniform(0.05, 0.13), None if data == "LMC" else log_uniform(rng, 0.03, 0.3)
    )
    chance, factor = np.ones(len(x)), np.ones(len(x))
    if data in KINDS[:3]:
        chance = unknown_selection(rng, table, window) * (
            np.arange(len(x)) < len(x) / 2 + len(x) * (data != "photometry")
        )
    elif data == "stragglers":  # enough of them that they are this share of those in the window
        wrong = 10 ** (rng.normal(rng.uniform(1.7, 2.3), 0.4, len(x)) / 5)
        seen = chosen(rng, table | {"distance": table["distance"] * wrong}, window, None)
        share = rng.uniform(0, 0.2) if share is None else share
        odds = share / (1 - share) * len(chosen(rng, table, window, None)) / len(seen)
        factor = np.where(rng.random(len(x)) < odds / (1 + odds), wrong, 1)
    elif data == "distance scale":
        factor /= rng.normal(1, 0.05)
    elif (south := rng.choice([None, False, True]) if south is None else south) is not None:
        chance = (sky.transform_to(coords.Galactic()).b.deg < 0) == south
    table |= {name: table[name] * factor for name in ("distance", "distance_error")}
    tracers = tracers_of(table, rows := chosen(rng, table, window, count, chance), window)
    if data in KINDS[:3]:
        tracers = tracers.with_density(density_of(rng, data, x, table, window))
    elif data == "distance scale":
        tracers = tracers.with_distance_scale(opdf.Normal(1, 0.05))
    labels = {"data": f"halo: {data}", "N": len(rows), "beta": anisotropy(x[rows], v[rows])}
    options |= {"complete": data not in KINDS[:3]}
    return Case(tracers, model, halo, float(np.median(tracers.r.value)), labels, options)


def trial(seed, radii=(), bare=False, **settings):
    """``bare`` leaves out the density, the distances' scale and the LMC."""
    tracers, model, halo, radius, _, options = survey_of_the_halo(
        np.random.default_rng(seed), **settings
    )
    if bare:
        tracers = tracers.with_density(None).with_distance_scale(None)
        options = {"complete": True}
    result = opdf.fit(tracers, model, scatter=0, **options)
    cells = [mass_inside(result, r * u.kpc, halo.mass(r) * u.Msun) for r in radii or [radius]]
    lmc = result.meta["perturber"] or {"mass": np.nan, "error_dex": np.nan}
    return [*np.ravel(cells), np.log10(lmc["mass"] / LMC_MASS), lmc["error_dex"], result.p_value]


def selection(trials):
    header(["1,000 stars", *SUMMARY, "rejected"])
    for label, count, settings in [
        ("unknown selection, taken as complete", 12, {"data": "power law", "bare": True}),
        ("with the slope to ±0.2", 60, {"data": "power law"}),
        ("with a table to 15%", 30, {"data": "density table"}),
        ("with photometry", 30, {"data": "photometry"}),
    ]:
        rows = trials(partial(trial, count=1000, **settings), count)
        line([label, *summary(rows), np.sum(rows[:, -1] < 0.01)])


def distances(trials):
    header(["1,000 stars", *SUMMARY, "rejected"])
    for label, count, settings in [
        ("a tenth are blue stragglers", 40, {"data": "stragglers", "share": 0.1}),
        ("none is", 20, {"data": "stragglers", "share": 0}),
        ("a scale of 1 ± 0.05, ignored", 12, {"data": "distance scale", "bare": True}),
        ("and declared", 30, {"data": "distance scale"}),
    ]:
        rows = trials(partial(trial, count=1000, **settings), count)
        line([label, *summary(rows), np.sum(rows[:, -1] < 0.01)])


def lmc(trials):
    header(
        ["3,000 stars", "radius", *SUMMARY, "the LMC's mass", "its error", "within two", "rejected"]
    )
    for south, bare in [(False, True), (False, False), (True, True), (True, False)]:
        settings = {"data": "LMC", "count": 3000, "south": south, "bare": bare}
        rows = trials(partial(trial, radii=(50, 100), **settings), 4 if bare else 10)
        miss, error, chance = rows.T[-3:]
        found = [
            f"{miss.mean():+.3f} ± {miss.std() / len(miss) ** 0.5:.3f}",
            f"{np.median(error):.3f}",
        ]
        found = [*"---"] if bare else [*found, f"{np.mean(np.abs(miss) < 2 * error):.0%}"]
        label = ("south" if south else "north") + (", ignored" if bare else ", rewound")
        line([label, 50, *summary(rows), *found, np.sum(chance < 0.01)])
        line(["", 100, *summary(rows[:, 4:])])


if __name__ == "__main__":
    main(__doc__, selection, distances, lmc)
