"""Dwarf galaxies from catalogues as they come: foreground, labels, binaries and J-factors."""

import time
import warnings
from functools import partial
from pathlib import Path

from trials import DATA, SUMMARY, header, line, main, mass_inside, summary

# isort: split
import astropy.units as u
import numpy as np
import steady
import sweep
from astropy.table import Table
from scipy import optimize

import opdf_galpy as opdf

G, KMS, HALF = 4.30091727e-6, u.km / u.s, 0.5 * u.deg
FIGURE = Path(__file__).parents[1] / "docs/figures/j_factors.png"


def dispersion(v, error):
    """A plain Gaussian's, and the rise of ln L from none at all."""

    def cost(sigma):
        weight = 1 / (sigma**2 + error**2)
        return (weight @ (v - weight @ v / weight.sum()) ** 2 - np.log(weight).sum()) / 2

    found = optimize.minimize_scalar(cost, bounds=(0, 40))
    return found.x, cost(0) - found.fun


def deimos_fits(**read):
    start = time.perf_counter()
    table = opdf.fit_batch(
        DATA / "dwarfs/deimos.mrt",
        opdf.NFW(),
        hosts=DATA / "lvdb/dwarf_mw.csv",
        read=read,
        angles=HALF,
        workers=2,
    )
    print(f"{table['ok'].sum()} of {len(table)} fitted in {time.perf_counter() - start:.0f} s")
    return table[table["ok"]]


def deimos(_):
    """Dex from Wolf's mass of the authors' members, where 11 or more resolve the dispersion."""
    stars = Table.read(DATA / "dwarfs/deimos.mrt", format="ascii.mrt")
    stars = stars[(stars["Pmem"] > 0.5) & (stars["Var"].filled(0) != 1)]
    tables = [deimos_fits(columns={"membership": c}) for c in (None, "Pmem")]
    header(["", "host", "stars", "members", "σ", "every star", "error", "Pmem", "error"])
    misses = []
    for name in tables[0]["name"]:
        own = stars[stars["System"] == name]
        if len(own) < 11 or (found := dispersion(own["HRV"].data, own["e_HRV"].data))[1] < 2:
            continue
        rows, cells = [table[table["name"] == name][0] for table in tables], []
        wolf = 4 * found[0] ** 2 * rows[0]["half_light_radius"].value / G
        for row in rows:
            low, high = (row[f"half_light_mass_{end}"].value for end in ("low", "high"))
            cells += [np.log10(row["half_light_mass"].value / wolf), np.log10(high / (low + 1)) / 2]
        misses.append(cells[::2])
        counts = rows[0]["tracers"], len(own), f"{found[0]:.1f}"
        line([name, rows[0]["host"], *counts, *(f"{cell:+.2f}" for cell in cells)])
    for limit in (0.3, 0.5):
        counts = np.sum(np.abs(misses) > limit, axis=0)
        print(f"Off by over {limit} dex, of {len(misses)}: {counts[0]}, and with Pmem {counts[1]}")
    draw_j_factors(tables[0])


def draw_j_factors(table):
    import matplotlib.pyplot as plt

    published = Table.read(DATA / "lvdb/j_factor.csv")
    published = published[(published["angle"] == 0.5)]
    figure, ax, pulls = *plt.subplots(figsize=(6, 5.6), layout="constrained"), []
    for row in table[table["j_factor_0.5deg_limit"] == ""]:
        names = Table.read(DATA / "lvdb/dwarf_mw.csv")
        key = names["key"][(names["name"] == row["host"]) | (names["key"] == row["host"])][0]
        if not len(own := published[published["key"] == key]):
            continue
        theirs = np.median(own["logj"])
        error = np.ma.median((abs(own["logj_em"]) + own["logj_ep"]) / 2)
        ours, low, high = (
            np.log10(row[f"j_factor_0.5deg{k}"].value) for k in ("", "_low", "_high")
        )
        ends = np.abs([[ours - low], [high - ours]])
        ax.errorbar(theirs, ours, ends, error, "o", color="C0", lw=0.6, ms=4)
        if abs(ours - theirs) > 0.7:  # the rest are too crowded to name
            ax.annotate(row["name"], (theirs, ours), (3, 3), textcoords="offset points", size=8)
        pulls.append([ours - theirs, (ours - theirs) / np.hypot(error, (high - low) / 2)])
    ax.axline((18, 18), slope=1, color="0.6", lw=0.8, zorder=0)
    label = r"$\log_{10} J(0.5°)$ [GeV$^2$ cm$^{-5}$]"
    ax.set(xlabel=f"published {label}", ylabel=f"every DEIMOS star, {label}")
    figure.savefig(FIGURE, dpi=110)
    misses, pulls = np.transpose(pulls)
    print(f"log J less the published, for {len(pulls)}: median {np.median(misses):+.2f}")
    print(f"within one and two errors: {np.sum(abs(pulls) < 1)} and {np.sum(abs(pulls) < 2)}")


def logarithm(value, interval):
    with np.errstate(divide="ignore"):
        return "{:.2f} ({:.2f} to {:.2f})".format(*np.log10(u.Quantity([value, *interval]).value))


def draco(_):
    """Walker's catalogues, whole and cut at a membership of a half. Masses are log10 Msun."""
    columns = {"ra": "col1", "dec": "col2", "radial_velocity": "col7"}
    columns |= {"radial_velocity_error": "col8", "membership": "col16"}
    metals = {"feh": "col13", "feh_error": "col14"}
    hosts = {
        "draco": ({"ra": 260.0517, "dec": 57.9153, "distance": 76}, 0.198, metals),
        "sculptor": ({"ra": 15.0375, "dec": -33.7083, "distance": 86}, 0.23, {}),
        "fornax": ({"ra": 39.9958, "dec": -34.45, "distance": 140}, 0.68, {}),
    }
    header(["", "stars", "members", "M(<R_h)", "M(<4 R_h)", "J(0.5°)", "p"])
    for name, (host, size, more) in hosts.items():
        path, size = DATA / f"dwarfs/{name}_spec.dat", size * u.kpc
        stars = opdf.Tracers.read(path, columns=columns | more, host=host).with_density(size)
        whole = stars.with_membership(None)
        cases = {"cut": whole[stars.membership > 0.5], "every star": whole}
        if more:
            cases |= {
                "no [Fe/H]": whole.with_labels(None),
                "two populations": whole.with_labels("feh"),
            }
        for label, tracers in cases.items():
            result = opdf.fit(tracers, opdf.NFW(), interlopers=label != "cut")
            masses = [
                (result.enclosed_mass(r), result.enclosed_mass_interval(r))
                for r in (size, 4 * size)
            ]
            cells = [
                logarithm(*each)
                for each in [*masses, (result.j_factor(HALF), result.j_factor_interval(HALF))]
            ]
            members, p = f"{np.nansum(result.membership):.0f}", f"{result.goodness.p_value:.2g}"
            line([f"{name}, {label}", result.meta["tracers"], members, *cells, p])


def fornax(_):
    """The N-body dwarf under tides, whose dark slope at R_h is -1.14 and log J(0.5°) 17.90."""
    folder, size, away = DATA / "tidal_fornax", 0.767 * u.kpc, 147 * u.kpc
    truth, radii = Table.read(folder / "truth_dark.csv"), size * np.geomspace(0.25, 4, 17)
    true = np.exp(np.interp(np.log(radii.value), np.log(truth["r"]), np.log(truth["rho_dark"])))
    light = {"projected_r": Table.read(folder / "photometry_R.csv")["R"] * u.kpc}
    columns = {"projected_r": "R", "v_los_rest": "v_los"}
    header(["", "", "radii in the 95% band", "slope at R_h", "precision", "J(0.5°)", "seconds"])
    for name in ("10", "25", "50", "100", "1k", "pm_100", "pm_1k"):
        more = {"v_sky_r": "v_R", "v_sky_t": "v_t"} if "pm" in name else {}
        stars = opdf.Tracers.read(
            folder / f"los_{name}.csv", columns=columns | more, units={"projected_r": "kpc"}
        )
        for halo, scatter in [(opdf.CoreNFW, None), (opdf.CoreNFW, 0), (opdf.Zhao, 0)]:
            start, model = time.perf_counter(), halo() + opdf.Stars(size, 4.3e7 * u.Msun)
            result = opdf.fit(stars.with_density(light), model, scatter=scatter)
            seconds = f"{time.perf_counter() - start:.1f}"
            low, high = (end.value for end in result.density_interval(radii, 0.954, dark=True))
            held = f"{np.sum((low < true) & (true < high))} of {len(radii)}"
            slope = result.density_slope(size, dark=True)
            error = np.ptp(result.density_slope_interval(size, dark=True)) / 2
            j = result.j_factor(HALF, distance=away), result.j_factor_interval(HALF, distance=away)
            cells = [held, f"{slope:.2f} ± {error:.2f}", f"{-error / slope:.0%}", logarithm(*j)]
            line([name, halo.__name__ + ", ideal" * (scatter == 0), *cells, seconds])


def populations(_):
    """Two populations and a foreground, in a cusp with M(<1 kpc) = 1.553e8 Msun.

    The file's mg tells only the foreground: it is 0.31 ± 0.17 in both populations. So they are also
    fitted with a label of our own, which is mg with 0.5 added for the more compact one.
    """
    stars, rng = Table.read(DATA / "two_populations/cusp.csv"), np.random.default_rng(0)
    speed = np.where(stars["component"] < 3, rng.normal(stars["vz"], 2), stars["v_los_obs"] - 188)
    table = {"projected_r": np.hypot(stars["x"], stars["y"]) * u.kpc, "v_los_rest": speed * KMS}
    table |= {"v_los_rest_error": np.full(len(stars), 2) * KMS, "mg": stars["mg"]}
    table |= {"apart": stars["mg"] + 0.5 * (stars["component"] == 1), "error": stars["mg_err"]}
    whole = opdf.Tracers.from_table(table, columns={"v_los_rest_error": "v_los_rest_error"})
    radii = np.array([0.1, 0.3, 1])
    true = 4 * np.pi * 6.4e7 * (np.log1p(radii) - radii / (1 + radii))
    header(
        ["stars", "label", "populations", *(f"M(<{r})" for r in radii), "inner slope", "seconds"]
    )
    for count in (1000, len(whole)):
        tracers = whole.subsample(count, 0).with_density("sample")
        for label, number in [("mg", 1), ("mg", 2), ("apart", 2)]:
            start, labelled = (
                time.perf_counter(),
                tracers.with_labels(mg=(label, "error"), populations=number),
            )
            result = opdf.fit(labelled, opdf.GeneralisedNFW(), scatter=0)
            misses = np.log10(result.enclosed_mass(radii * u.kpc).value / true)
            errors = np.log10(np.divide(*result.enclosed_mass_interval(radii * u.kpc)[::-1])) / 2
            cells = [
                f"{miss:+.3f} ± {error:.3f}" for miss, error in zip(misses, errors, strict=True)
            ]
            slope = result.parameters["inner_slope"], *result.interval("inner_slope")
            cells.append("{:.2f} ({:.2f} to {:.2f})".format(*slope))
            line([count, label, number, *cells, f"{time.perf_counter() - start:.1f}"])


def binaries_trial(sigma, seed):
    case = sweep.as_it_comes(np.random.default_rng([6, seed]), "binaries", sigma, 150)
    r, true = case.radius * u.kpc, case.halo.mass(case.radius) * u.Msun
    fits = (
        opdf.fit(case.tracers.with_binaries(allow), case.model, scatter=0)
        for allow in (True, False)
    )
    return [cell for result in fits for cell in mass_inside(result, r, true)]


def binaries(trials):
    """150 stars, of which half are in binaries."""
    header(["dispersion, km/s", "with_binaries", *SUMMARY])
    for sigma in (1, 2, 5):
        rows = trials(partial(binaries_trial, sigma), 24)
        line([sigma, "yes", *summary(rows)])
        line([sigma, "no", *summary(rows[:, 4:])])


def motion_trial(error, seed):
    rng, halo, distance = np.random.default_rng([7, seed]), steady.Halo(2e9, 15, 1.0), 80
    x, v = steady.steady_state(halo, rng, 500, 0.4, (5, 6), (0.002, 20))
    table = {"ra": np.degrees(x[:, 1] / distance) % 360, "dec": np.degrees(x[:, 2] / distance)}
    table |= {"rv": rng.normal(v[:, 0], 1), "rv_error": np.ones(len(x))}
    host = {"ra": 0, "dec": 0, "distance": distance}
    for name, speed in zip(steady.MOTIONS, v.T[1:] / (4.74047 * distance), strict=True):
        table |= {name: rng.normal(speed, 0.005), f"{name}_error": np.full(len(x), 0.005)}
        host[name] = error
    stars = opdf.Tracers.from_table(table, host=host).with_density("sample")
    r = np.median(np.linalg.norm(x, axis=1))
    return mass_inside(opdf.fit(stars, opdf.NFW(), scatter=0), r * u.kpc, halo.mass(r) * u.Msun)


def motion(trials):
    """500 stars with proper motions, about a host whose own is wrong in both components."""
    header(["by, mas/yr", *SUMMARY])
    for error in (0, 0.02):
        line([error, *summary(trials(partial(motion_trial, error), 12))])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(__doc__, deimos, draco, fornax, populations, binaries, motion)
