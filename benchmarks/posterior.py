"""Where a posterior is far from Gaussian: limits, a dwarf's inner slope and radial orbits.

The mocks are those of sweep.py. Misses are in dex.
"""

import time
from functools import partial

from trials import DATA, SUMMARY, header, line, main, mass_inside, summary

# isort: split
import astropy.coordinates as coords
import astropy.units as u
import numpy as np
import steady
import sweep
from scipy import special

import opdf_galpy as opdf

KMS = u.km / u.s


def dwarf(rng, count, slope, blur):
    """A halo, spectra with their photometry, and R_h. Errors are ``blur`` dispersions."""
    halo = steady.Halo(steady.log_uniform(rng, 1e8, 1e10), 15 * 10 ** rng.normal(0, 0.15), slope)
    size = halo.scale * steady.log_uniform(rng, 0.08, 0.6)
    x, v = steady.steady_state(halo, rng, 40_000, size, (4.5, 6.5), (size / 300, size * 100))
    projected = np.hypot(x[:, 1], x[:, 2])
    r_h = np.median(projected)
    v, projected = v[projected < 8 * r_h, 0], projected[projected < 8 * r_h] * u.kpc
    error = np.full(count, blur * v.std()) * KMS
    table = {"projected_r": projected[:count], "v_los_rest_error": error}
    stars = opdf.Tracers.from_table(
        table | {"v_los_rest": v[:count] * KMS + error * rng.normal(size=count)}
    )
    return (
        halo,
        stars.with_density({"projected_r": projected[count : count + max(5 * count, 300)]}),
        r_h,
    )


def slope_trial(given, seed):
    rng = np.random.default_rng([1, seed])
    halo, stars, r_h = dwarf(rng, 1000, slope := rng.uniform(0, 1.3), 0.2)
    result, r = opdf.fit(stars, opdf.GeneralisedNFW(inner_slope=given), scatter=0), r_h / 4
    drawn = result.sample().samples["inner_slope"].value  # `interval` is open at a given bound
    ends = np.quantile(drawn, [[0.1585, 0.8415], [0.023, 0.977]])
    own = [result.parameters["inner_slope"].value - slope, np.ptp(ends[0]) / 2]
    own += [low <= slope <= high for low, high in ends]
    return own + mass_inside(result, r * u.kpc, halo.mass(r) * u.Msun)


def slopes(trials):
    header(["1,000 stars, slopes of 0-1.3", *SUMMARY])
    for label, given in [("", None), (", told that range", opdf.Free(bounds=(0, 1.3)))]:
        rows = trials(partial(slope_trial, given), 100)
        line(["inner slope" + label, *summary(rows)])
        line(["M(<R_h/4)" + label, *summary(rows[:, 4:])])


def limit_trial(seed):
    """Our 95% upper limit over a plain Gaussian's, and detections, where errors hide everything."""
    rng = np.random.default_rng([2, seed])
    _, stars, r_h = dwarf(rng, count := int(steady.log_uniform(rng, 12, 60)), 1.0, 10)
    result, r = opdf.fit(stars, opdf.NFW(), scatter=0), 4 / 3 * r_h
    masses, concentrations = (
        np.exp(rng.uniform(*np.log(result.meta["bounds"]["mass"]), 20_000)),
        10 ** rng.normal(1, 0.5, 20_000),
    )
    values = np.column_stack([masses, concentrations.clip(0.5, 500)])
    inside = np.sort(opdf.NFW().mass_function(np.array([r]))(values)[:, 0])
    own = steady.G * inside / (3 * r)  # Wolf's formula
    spread = own + stars.v_los_rest_error[0].value ** 2
    squares = count * stars.v_los_rest.value.var() / spread
    log_density = -(squares + (count - 1) * np.log(spread) + np.log(spread / own)) / 2
    plain = np.interp(0.977, special.softmax(log_density).cumsum(), inside)
    ends = [result.enclosed_mass_interval(r * u.kpc, level) for level in (0.683, 0.954)]
    return [ends[1][1].value / plain, *(low > 0 for low, _ in ends)]


def hole_trial(seed):
    rng = np.random.default_rng([3, seed])
    _, stars, _ = dwarf(rng, 300, 1.0, 0.2)
    hole = opdf.PointMass()
    result = opdf.fit(stars, opdf.NFW() + hole, scatter=0)
    return [result.interval("central_mass", level)[0] > 0 for level in (0.683, 0.954)]


def limits(trials):
    """A detection is an interval whose low end is closed. Chance gives 16% and 2.3% of them."""
    header(["", "mocks", "detected at 68%", "at 95%", "95% limit over a Gaussian's"])
    rows = trials(limit_trial, 100)
    ratios = "{:.2f} ({:.2f}-{:.2f})".format(*np.quantile(rows[:, 0], [0.5, 0, 1]))
    line(
        ["errors of ten dispersions", len(rows), *(f"{x:.0%}" for x in rows[:, 1:].mean(0)), ratios]
    )
    rows = trials(hole_trial, 100)
    line(["no central mass", len(rows), *(f"{x:.0%}" for x in rows.mean(axis=0)), ""])


def radial_trial(seed):
    rng, halo = np.random.default_rng([4, seed]), steady.Halo(1e12, 10, 1.0)
    x, v = steady.population(halo, rng, 20_000, 15, 4.0, 0.9, np.inf, (6, 200))
    place = coords.CartesianRepresentation(
        x.T * u.kpc, differentials=coords.CartesianDifferential(v.T * KMS)
    )
    with coords.galactocentric_frame_defaults.set("v4.0"):
        sky = coords.SkyCoord(coords.Galactocentric(place)).icrs
    errors = dict.fromkeys(("distance", *steady.MOTIONS), np.full(len(x), 0.05))
    stars = opdf.Tracers.from_table(steady.observed(sky, rng, errors)).within(
        15 * u.kpc, 80 * u.kpc
    )
    result, r = opdf.fit(stars[:1000], opdf.NFW(), complete=True, scatter=0), np.median(stars.r)
    return mass_inside(result, r, halo.mass(r.value) * u.Msun)


def unseen_trial(seed):
    tracers, model, halo, r, _, options = sweep.from_the_sun(
        np.random.default_rng([8, seed]), "no velocity"
    )
    result = opdf.fit(tracers, model, scatter=0, **options)
    return mass_inside(result, r * u.kpc, halo.mass(r) * u.Msun)


def radial(trials):
    header(["", *SUMMARY])
    line(["1,000 stars with β = 0.9 and no velocities", *summary(trials(radial_trial, 30))])
    rows = trials(unseen_trial, 240)
    line(["any survey with no velocities", *summary(rows)])
    far = rows[np.abs(rows[:, 0]) > 3 * rows[:, 1]]
    print("Off by over three errors:", ", ".join(f"{m:+.2f} ± {e:.2f}" for m, e in far[:, :2]))


def cored(_):
    columns = {"x": "col1", "y": "col2", "v_los_rest": "col6", "v_los_rest_error": "2 km/s"}
    path = DATA / "gaia_challenge" / "core_1000_1_err.dat"
    stars = opdf.Tracers.read(path, columns=columns, units={"position": "kpc"})
    result, r = (
        opdf.fit(stars.with_density("sample"), opdf.GeneralisedNFW(), scatter=0),
        np.array([0.25, 0.5, 1]),
    )
    true = 16e8 * np.pi * (np.log1p(r) - r * (2 + 3 * r) / (2 * (1 + r) ** 2)) * u.Msun
    header(["the Gaia Challenge's core", "R_h", "2 R_h", "4 R_h"])
    found = [mass_inside(result, each * u.kpc, mass) for each, mass in zip(r, true, strict=True)]
    line(["miss", *(f"{miss:+.3f} ± {error:.3f}" for miss, error, *_ in found)])


def seconds_trial(count, seed):
    stars = dwarf(np.random.default_rng([5, seed]), count, 1.0, 0.2)[1]
    start = time.process_time()
    assert np.isfinite(opdf.fit(stars, opdf.GeneralisedNFW()).log_evidence)
    return time.process_time() - start


def seconds(trials):
    """On one core, with the draws and the evidence."""
    header(["line-of-sight velocities", "mocks", "median seconds", "most"])
    for count in (30, 1000):
        rows = trials(partial(seconds_trial, count), 12)
        line([count, len(rows), f"{np.median(rows):.2f}", f"{rows.max():.2f}"])


if __name__ == "__main__":
    main(__doc__, slopes, limits, radial, cored, seconds)
