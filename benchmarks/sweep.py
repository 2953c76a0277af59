"""Fit many random surveys of random steady states, and count how often the answer is wrong.

    python benchmarks/sweep.py FIRST_SEED COUNT [--workers 2] [--show] [--plot FILE]

Every seed draws its own halo, orbits, sample size, errors, gaps and foreground, so no table of
chosen cases can hide a corner. `case(seed)` returns one, to study. The mocks use no code of the
package. Units are kpc, km/s and Msun. Bias, miss and half-width are medians in dex, for the mass
inside the tracers' median radius. A fit is "rejected" if its goodness has p < 0.01, and
"unsure" if it says that it has not converged.
"""

import argparse
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise

import trials  # noqa: F401 (it gives each worker one thread)

# isort: split
import astropy.coordinates as coords
import astropy.units as u
import numpy as np
from scipy import optimize
from steady import (
    KMS,
    MASYR,
    MOTIONS,
    Case,
    Halo,
    anisotropy,
    log_uniform,
    measured_radius,
    observed,
    on_the_sky,
    steady_state,
)
from surveys import survey_of_the_halo

import opdf_galpy as opdf


def from_the_sun(rng, given=None):
    halo = Halo(log_uniform(rng, 5e11, 2e12), 10 * 10 ** rng.normal(0, 0.15), 1.0)
    count, inner = int(log_uniform(rng, 25, 3000)), rng.uniform(10, 25)
    outer = inner * log_uniform(rng, 3, 12)
    x, v = steady_state(halo, rng, 40 * count, inner, (3.0, 4.8), (inner / 2.5, outer * 2.5))
    data = rng.choice(["exact", "6D", "no velocity", "no motions", "near motions", "gaps"])
    data = given or data
    sky = on_the_sky(x, v)
    vary = np.exp(0.3 * rng.normal(size=len(x))) * (data != "exact")
    motion = log_uniform(rng, 0.02, 0.3) * vary
    errors = {"distance": rng.uniform(0.03, 0.15) * (vary > 0), "radial_velocity": 5 * vary}
    errors |= dict.fromkeys(MOTIONS, motion)
    table = observed(sky, rng, errors)
    blank = {"no velocity": (1.0, 0.0), "no motions": (0.0, 1.0), "gaps": (0.3, 0.3)}.get(
        data, (0, 0)
    )
    chance = rng.random(len(x))
    lacks = {"radial_velocity": chance < blank[0]} | dict.fromkeys(MOTIONS, 1 - chance < blank[1])
    if data == "near motions":
        lacks |= dict.fromkeys(MOTIONS, table["distance"].value > np.sqrt(inner * outer))
    for name, rows in lacks.items():
        table[name][rows] = table[f"{name}_error"][rows] = np.nan
        if rows.all():
            del table[name], table[f"{name}_error"]
    r = measured_radius(table)
    footprint = rng.random() < 0.5
    kept = np.flatnonzero((r > inner) & (r < outer) & ~(footprint & (sky.galactic.b.deg < 25)))[
        :count
    ]
    tracers = opdf.Tracers.from_table({name: column[kept] for name, column in table.items()})
    labels = {"data": f"Sun: {data}", "N": len(kept), "beta": anisotropy(x[kept], v[kept])}
    tracers = tracers.within(inner * u.kpc, outer * u.kpc)
    return Case(tracers, opdf.NFW(), halo, float(np.median(r[kept])), labels, {"complete": True})


def from_afar(rng):
    halo = Halo(log_uniform(rng, 1e8, 1e10), 15 * 10 ** rng.normal(0, 0.15), rng.uniform(0, 1.3))
    count, size = int(log_uniform(rng, 12, 3000)), halo.scale * log_uniform(rng, 0.08, 0.6)
    x, v = steady_state(halo, rng, 40_000, size, (4.5, 6.5), (size / 300, size * 100))
    radius, projected = np.median(np.linalg.norm(x, axis=1)), np.hypot(x[:, 1], x[:, 2])
    data = rng.choice(["velocities", "every star", "unresolved", "with motions", "foreground"])
    field = np.median(projected) * (30 if data == "every star" else rng.uniform(3, 8))
    count = int(log_uniform(rng, 12, 60)) if data == "unresolved" else count
    x, v = x[projected < field], v[projected < field]
    distance, sigma, beta = 60 * field, v[:, 0].std(), anisotropy(x, v)
    share = rng.uniform(0.05, 0.5) * (data == "foreground")

    def survey(rows, count):
        """Members from `rows`, and a foreground that is even on the sky: a disc and a halo."""
        others = rng.binomial(count, share)
        ring, angle = field * np.sqrt(rng.random(others)), rng.uniform(0, 2 * np.pi, others)
        place = np.column_stack([0 * ring, ring * np.cos(angle), ring * np.sin(angle)])
        cold = rng.random(others) < 0.6
        speed = np.where(cold, rng.normal(offset, 40, others), rng.normal(offset / 2, 110, others))
        place = np.r_[x[rows][: count - others], place] + [distance, 0, 0]
        speed = np.r_[v[rows][: count - others], speed[:, None] * [1, 0, 0]] + [systemic, 0, 0]
        motion = coords.CartesianDifferential(speed.T * KMS)
        return coords.SkyCoord(
            coords.ICRS(coords.CartesianRepresentation(place.T * u.kpc, differentials=motion))
        )

    systemic, offset = rng.uniform(-200, 200), rng.choice([-1, 1]) * rng.uniform(40, 250)
    blur = log_uniform(rng, *(1.0, 3.0) if data == "unresolved" else (0.05, 0.7))
    error = blur * sigma * np.exp(0.3 * rng.normal(size=count))
    errors = {"radial_velocity": error}
    if data == "with motions":
        errors |= dict.fromkeys(MOTIONS, error / (4.74047 * distance))
    host = {"ra": 0 * u.deg, "dec": 0 * u.deg, "distance": distance * u.kpc}
    host |= dict.fromkeys(MOTIONS, 0 * MASYR)
    tracers = opdf.Tracers.from_table(observed(survey(slice(count), count), rng, errors), host=host)
    light = survey(slice(count, None), int(np.clip(5 * count, 300, 10_000)))
    photometry = opdf.Tracers.from_table(observed(light, rng, {}), host=host)
    photometry = photometry.within(0 * u.kpc, field * u.kpc, projected=True)
    tracers = tracers.with_density("sample" if data == "every star" else photometry)
    labels = {"data": f"afar: {data}", "N": count, "beta": beta, "blur": blur, "foreground": share}
    return Case(tracers, opdf.GeneralisedNFW(), halo, float(radius), labels, {})


def cluster(rng):
    """Galaxies that fall off about as slowly as the mass does, and go on far past the field."""
    halo = Halo(log_uniform(rng, 1e13, 1e15), 5 * 10 ** rng.normal(0, 0.15), 1.0)
    count, field = int(log_uniform(rng, 50, 1500)), halo.scale * rng.uniform(3, 8)
    size, reach = halo.scale * rng.uniform(1, 2), (field / 300, field * 20)
    x, v = steady_state(halo, rng, 40 * count, size, (2.8, 3.8), reach)
    projected = np.hypot(x[:, 1], x[:, 2])
    kept = np.flatnonzero((projected > field / 20) & (projected < field))[:count]
    table = {"projected_r": projected[kept] * u.kpc, "v_los_rest": v[kept, 0] * KMS}
    tracers = opdf.Tracers.from_table(table).within(
        field / 20 * u.kpc, field * u.kpc, projected=True
    )
    labels = {"data": "afar: cluster", "N": len(kept), "beta": anisotropy(x[kept], v[kept])}
    radius = float(np.median(np.linalg.norm(x[kept], axis=1)))
    return Case(tracers.with_density("sample"), opdf.NFW(), halo, radius, labels, {})


def binary_velocities(rng, count):
    """Of giants of 0.8 Msun, from orbital elements like Duquennoy & Mayor's."""
    n = 20 * count + 200
    days, q = 10 ** rng.normal(4.8, 2.3, n), rng.normal(0.23, 0.42, n)
    e = np.where(days > 1000, np.sqrt(rng.random(n)), np.abs(rng.normal(0.31, 0.15, n))).clip(
        0, 0.99
    )
    axis = np.cbrt(0.8 * (1 + q) * (days / 365.25) ** 2)
    kept = np.flatnonzero((q > 0.1) & (q < 1) & (axis * (1 - e) > rng.uniform(0.1, 0.4)))[:count]
    q, e, axis = q[kept], e[kept], axis[kept]
    mean, node = rng.uniform(0, 2 * np.pi, (2, count))
    anomaly = optimize.newton(
        lambda x: x - e * np.sin(x) - mean, np.pi + 0 * e, lambda x: 1 - e * np.cos(x)
    )
    true = 2 * np.arctan(np.sqrt((1 + e) / (1 - e)) * np.tan(anomaly / 2))
    amplitude = (
        29.785 * q * np.sqrt(0.8 / (1 + q) / axis / (1 - e * e) * (1 - rng.random(count) ** 2))
    )
    return amplitude * (np.cos(true + node) + e * np.cos(node))


def as_it_comes(rng, data=None, sigma=None, count=None):
    """A dwarf with two chemical populations, seen through a foreground, with all that is said of it
    known only to within its error."""
    kinds = ["a tenth", "labels", "two populations", "binaries", "turning", "spurious"]
    data = data or rng.choice(kinds)
    halo = Halo(log_uniform(rng, 1e8, 1e10), 15 * 10 ** rng.normal(0, 0.15), rng.uniform(0, 1.3))
    size, share = halo.scale * log_uniform(rng, 0.08, 0.5), rng.uniform(0.3, 0.7)
    parts = [
        steady_state(
            halo, rng, int(40_000 * part), size * stretch, (4.5, 6.5), (size / 300, size * 100)
        )
        for part, stretch in [(share, 1), (1 - share, rng.uniform(1.3, 2.2))]
    ]
    order = rng.permutation(sum(len(x) for x, _ in parts))
    x, v = (np.concatenate(each)[order] for each in zip(*parts, strict=True))
    feh = rng.normal(rng.uniform(-2, -1.2) - 0.6 * (order >= len(parts[0][0])), 0.25)
    if data == "binaries":  # a halo of the same shape that gives this dispersion
        halo._mass *= (boost := (sigma or rng.uniform(1, 5)) / v[:, 0].std()) ** 2
        v *= boost
    radius, projected = np.median(np.linalg.norm(x, axis=1)), np.hypot(x[:, 1], x[:, 2])
    field = np.median(projected) * rng.uniform(3, 6)
    x, v, feh = (each[projected < field] for each in (x, v, feh))
    sigma, beta, distance = v[:, 0].std(), anisotropy(x, v), 60 * field
    count = count or int(
        log_uniform(
            rng, 100 if data == "two populations" else 20, 300 if data == "a tenth" else 1500
        )
    )
    others = int(count * {"a tenth": 9, "labels": rng.uniform(1, 4)}.get(data, rng.uniform(0, 0.3)))
    speed, light = v[:count, 0].copy(), np.hypot(*x[count : count + 5000, 1:].T)
    if data == "binaries":
        speed += binary_velocities(rng, count) * (rng.random(count) < 0.5)
    if data == "spurious":  # some members' velocities are nonsense
        spoilt = rng.random(count) < rng.uniform(0.01, 0.06)
        speed += spoilt * rng.normal(0, rng.uniform(60, 200), count)
    if data == "turning" and rng.random() < 0.5:  # tides shear it
        speed += rng.uniform(0, 0.4) * sigma * x[:count, 1] / radius
    elif data == "turning":  # or some of its orbits are reversed
        spin = np.cross(x[:count], v[:count])[:, 2]
        speed *= np.where((spin < 0) & (rng.random(count) < rng.uniform(0, 0.8)), -1, 1)
    ring, angle = field * np.sqrt(rng.random(others)), rng.uniform(0, 2 * np.pi, others)
    cold, offset = rng.random(others) < 0.6, rng.choice([-1, 1]) * rng.uniform(20, 250)
    speed = np.r_[
        speed, np.where(cold, rng.normal(offset, 40, others), rng.normal(offset / 2, 110, others))
    ]
    feh = np.r_[
        feh[:count], np.where(cold, rng.normal(-0.6, 0.35, others), rng.normal(-1.5, 0.5, others))
    ]
    east, north = np.r_[
        x[:count, 1:], np.column_stack([np.cos(angle), np.sin(angle)]) * ring[:, None]
    ].T
    error = log_uniform(rng, 0.1, 0.6) * sigma * np.exp(0.3 * rng.normal(size=len(speed)))
    table = {
        "ra": np.degrees(east / distance) % 360 * u.deg,
        "dec": np.degrees(north / distance) * u.deg,
    }
    table |= {"rv": rng.normal(speed + 90, error) * KMS, "rv_error": error * KMS}
    if data in ("labels", "two populations"):
        table["feh"] = np.where(
            rng.random(len(feh)) < rng.uniform(0, 0.4), np.nan, rng.normal(feh, 0.15)
        )
        table["feh_error"] = np.full(len(feh), 0.15)
    stretch = np.exp(0.05 * rng.normal())
    host = {
        "ra": 0,
        "dec": 0,
        "distance": distance * stretch,
        "distance_error": 0.05 * distance * stretch,
    }
    tracers = opdf.Tracers.from_table(table, host=host | dict.fromkeys(MOTIONS, 0))
    tracers = tracers.with_density({"projected_r": light * stretch * u.kpc})
    tracers = tracers.with_labels("feh") if data == "two populations" else tracers
    labels = {"data": f"dwarf: {data}", "N": count, "beta": beta}
    return Case(
        tracers.with_binaries(bool(data == "binaries")),
        opdf.GeneralisedNFW(),
        halo,
        float(radius),
        labels,
        {},
    )


def case(seed):
    survey = cluster if seed % 11 == 10 else from_afar if seed % 2 else from_the_sun
    survey = as_it_comes if seed % 5 == 4 else survey
    survey = survey_of_the_halo if seed % 5 == 3 else survey
    return survey(np.random.default_rng([2027, seed]))


def trial(seed):
    """One fit. It is wild if the truth is 0.05 dex outside the 99.9% interval, and vacuous if the
    95% interval reaches 30 times the truth."""
    warnings.simplefilter("ignore")
    tracers, model, halo, radius, labels, options = case(seed)
    row, start, truth = {"seed": seed, **labels}, time.process_time(), halo.mass(radius)
    try:
        result = opdf.fit(tracers, model, scatter=0, **options)
        r = radius * u.kpc
        ends = [result.enclosed_mass_interval(r, level) for level in (0.683, 0.954, 0.999)]
        ends = np.log10(np.maximum([[end.value / truth for end in pair] for pair in ends], 1e-3))
        row["miss"] = np.log10(max(result.enclosed_mass(r).value / truth, 1e-3))
    except Exception as error:
        return row | {"refused": f"{type(error).__name__}: {error}"[:150]}
    holds = (ends[:, 0] <= 0) & (ends[:, 1] >= 0)
    row |= {"in68": holds[0], "in95": holds[1], "width": min(np.ptp(ends[0]), 3) / 2}
    row |= {"wild": ends[2, 0] > 0.05 or ends[2, 1] < -0.05, "vacuous": ends[1, 1] > 1.5}
    return row | {
        "rejected": result.goodness.p_value < 0.01,
        "unsure": not result.meta["convergence"]["converged"],
        "seconds": time.process_time() - start,
    }


def summary(rows):
    fitted = [row for row in rows if "miss" in row]

    def column(name):
        return np.array([row[name] for row in fitted], float)

    counts = {name: int(column(name).sum()) for name in ("wild", "vacuous", "rejected", "unsure")}
    figures = {"bias": np.median(column("miss")), "miss": np.median(np.abs(column("miss")))}
    figures |= {"width": np.median(column("width")), "in68": column("in68").mean()}
    figures |= {"in95": column("in95").mean(), "seconds": column("seconds").mean()}
    return {"fits": len(rows), "refused": len(rows) - len(fitted), **counts, **figures}


def slices(rows):
    for data in sorted({row["data"] for row in rows}):
        yield data, [row for row in rows if row["data"] == data]
    for name, cuts in [("N", (0, 40, 400, 1e4)), ("beta", (-9, -0.3, 0.3, 0.7, 1))]:
        for low, high in pairwise(cuts):
            yield f"{low:g} <= {name} < {high:g}", [row for row in rows if low <= row[name] < high]
    yield "all", rows


def run(seeds, workers=2):
    with ProcessPoolExecutor(workers) as pool:
        return list(pool.map(trial, seeds))


def report(rows, show=False):
    for row in rows if show else []:
        if any(row.get(name) for name in ("refused", "wild", "vacuous", "unsure")):
            print(
                {
                    name: round(float(x), 3) if isinstance(x, float) else str(x)
                    for name, x in row.items()
                }
            )
    print(f"{'':24}" + "".join(f"{name:>9}" for name in summary(rows)))
    for label, some in slices(rows):
        if any("miss" in row for row in some):
            cells = (
                f"{x:9d}" if isinstance(x, int) else f"{x:9.3f}" for x in summary(some).values()
            )
            print(f"{label:24}" + "".join(cells))


def figure_of(rows):
    """For each slice, the fits' misses over their errors, the errors, and how often they hold."""
    from matplotlib.figure import Figure

    labels, groups = zip(*slices([row for row in rows if "miss" in row]), strict=True)
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    pulls, errors, held = figure.subplots(1, 3, sharey=True, width_ratios=[2, 1.3, 1.3])
    for y, some in enumerate(groups):
        each, found = np.array([row["miss"] / row["width"] for row in some]), summary(some)
        pulls.plot(each, y + np.linspace(-0.25, 0.25, len(some)), ".", c="C0", ms=3, alpha=0.5)
        pulls.plot(np.median(each), y, "k|", ms=12)
        errors.plot(found["width"], y, "o", c="C0")
        for key, level in [("in68", 0.683), ("in95", 0.954)]:
            chance = np.sqrt(level * (1 - level) / len(some))
            held.errorbar(100 * found[key], y, None, 100 * chance, "o", c="C0", ms=4)
    names = [f"{label} ({len(some)})" for label, some in zip(labels, groups, strict=True)]
    pulls.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names), -1))
    pulls.set(xlabel="miss over error")
    errors.set(xscale="log", xlabel="median error [dex]")
    errors.set_xticks([0.03, 0.1, 0.3], ["0.03", "0.1", "0.3"])
    errors.minorticks_off()
    held.set(xlabel="intervals that hold [%]", xlim=(25, 103))
    for ax, x in [(pulls, 0), (held, 68.3), (held, 95.4)]:
        ax.axvline(x, c="0.6", lw=1, zorder=0)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--step", type=int, default=1, help="between seeds: 5 keeps one family")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--show", action="store_true", help="list the fits that failed")
    parser.add_argument("--plot", metavar="FILE")
    arguments = parser.parse_args()
    last = arguments.first + arguments.count * arguments.step
    rows = run(range(arguments.first, last, arguments.step), arguments.workers)
    report(rows, arguments.show)
    if arguments.plot:
        figure_of(rows).savefig(arguments.plot, dpi=100)
