"""Systems that are neither round nor steady: TNG100's haloes, an EDGE dwarf and triaxial mocks.

Misses are in dex. "Left" is the error to add to an ideal fit's for 68.3% of the intervals to hold,
from which the table in posterior/blocks/scatter.py is taken. Of TNG100, only the odd-numbered hosts
were used for that, so the even ones are the fair test.
"""

import time
from functools import cache, partial

from trials import DATA, header, line, main, mass_inside, rms

# isort: split
import astropy.units as u
import h5py
import numba
import numpy as np
import steady
from astropy.table import Table
from matplotlib.figure import Figure
from scipy import optimize, stats

import opdf_galpy as opdf

KMS = u.km / u.s
COLUMNS = ["fits", "median", "rms", "worst", "error", "68% holds", "95% holds", "left"]


def left(miss, error):
    def excess(added):
        return np.quantile(np.abs(miss) / np.hypot(error, added), 0.683) - 1

    return optimize.brentq(excess, 0, 1) if excess(0) > 0 else 0.0


def judged(result, r, true):
    """`mass_inside`, and the statistical error alone."""
    low, high = result.enclosed_mass_interval(r * u.kpc, statistical=True)
    return [*mass_inside(result, r * u.kpc, true * u.Msun), np.log10(high / low).value / 2]


def cells(rows):
    miss, error, once, twice, statistical = rows.T[:5]
    sizes = (f"{size:.3f}" for size in (rms(miss), np.abs(miss).max(), np.median(error)))
    held = f"{once.mean():.0%}", f"{twice.mean():.0%}"
    return [len(rows), f"{np.median(miss):+.3f}", *sizes, *held, f"{left(miss, statistical):.3f}"]


def viewed(x, v, rng, count):
    """Projected radii and velocities along a random axis: of a few rows, and of all."""
    turn = stats.special_ortho_group.rvs(3, random_state=rng)
    x, v, some = x @ turn, v @ turn, rng.permutation(len(x))
    table = {"ra": np.degrees(x[:, 0] / 500) % 360, "dec": np.degrees(x[:, 1] / 500)}
    host = {"ra": 0, "dec": 0, "distance": 500, "pm_ra_cosdec": 0, "pm_dec": 0}
    spectra = {key: values[some[:count]] for key, values in table.items()}
    spectra |= {"rv": rng.normal(v[some[:count], 2], 1), "rv_error": np.ones(count)}
    stars, light = (opdf.Tracers.from_table(each, host=host) for each in (spectra, table))
    edge = 6 * np.median(light.projected_r)
    stars, light = (each.within(0 * u.kpc, edge, projected=True) for each in (stars, light))
    return stars.with_density(light)


@cache
def catalogue(fewest=150):
    """The hosts with so many subhaloes in 0.1-1 R200, each with their places and velocities."""
    with h5py.File(DATA / "tng100" / "hosts.hdf5") as file:
        hosts, subhaloes = file["hosts"][:], file["subhaloes"][:]
    found = []
    for host in hosts:
        own = subhaloes[subhaloes["host"] == host["host"]]
        x, v = (np.column_stack([own[prefix + k] for k in "xyz"]) for prefix in ("", "v_"))
        r = np.linalg.norm(x, axis=1) / host["r200c"]
        if (count := np.count_nonzero((r >= 0.1) & (r <= 1))) >= fewest:
            found.append((host, x.astype(float), v.astype(float), count))
    return found


def halo_trial(projected, index):
    host, x, v, _ = catalogue()[index]
    if projected:
        radius, window = np.hypot(x[:, 0], x[:, 1]), [0.05, 1] * u.kpc * host["r200c"]
        rows = np.flatnonzero((radius > window[0].value) & (radius < window[1].value))
        rows = np.random.default_rng(index).permutation(rows)[:500]
        table = {"projected_r": radius[rows] * u.kpc, "v_los_rest": v[rows, 2] * KMS}
        tracers = (
            opdf.Tracers.from_table(table).within(*window, projected=True).with_density("sample")
        )
    else:
        tracers = opdf.Tracers.from_cartesian(x * u.kpc, v * KMS)
        tracers = tracers.within(*[0.1, 1] * u.kpc * host["r200c"])
    result = opdf.fit(tracers, opdf.NFW(cosmology="Planck15"))
    virial = np.log10(result.parameters["mass"].value / host["m200c"])
    low, high = (end.value for end in result.interval("mass"))
    more = virial, low < host["m200c"] < high, result.anisotropy(host["r500c"] * u.kpc)
    return [
        *judged(result, host["r500c"], host["m500c"]),
        *more,
        np.log10(v[rows, 2].std()) if projected else 0,
    ]


def haloes(trials):
    """M(<R500), in 6D and from up to 500 subhaloes in 0.05-1 R200 along z. It saves tng100.png."""
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    hosts = np.array([each[0] for each in catalogue()])
    odd, counts = hosts["host"] % 2 == 1, np.array([each[3] for each in catalogue()])
    groups = {
        "odd": odd,
        "even": ~odd,
        "even, richest third": ~odd & (counts > np.quantile(counts, 2 / 3)),
    }
    header(["", "hosts", *COLUMNS, "M200: median", "rms", "68% holds", "β"])
    for projected in (False, True):
        rows = np.array(list(trials.pool.map(partial(halo_trial, projected), range(len(hosts)))))
        for label, chosen in groups.items():
            virial, held, beta = rows[chosen, 5:8].T
            more = f"{np.median(virial):+.3f}", f"{rms(virial):.3f}", f"{held.mean():.0%}"
            view = "projected" if projected else "6D"
            line([view, label, *cells(rows[chosen]), *more, f"{np.nanmedian(beta):.2f}"])
        ax, miss, error = panels[int(projected)], *rows[~odd, :2].T
        ax.errorbar(hosts["m500c"][~odd], miss, error, fmt="o", ms=3, elinewidth=0.6, alpha=0.8)
        ax.axhline(0, c="k", lw=1)
        ax.set(xscale="log", xlabel=r"true $M_{500}$ [$M_\odot$]", title=view)
    panels[0].set_ylabel("fitted over true mass [dex]")
    figure.savefig("tng100.png", dpi=100)
    for name in ("m500c", "m200c"):
        true = np.log10(hosts[name])
        miss = np.polyval(np.polyfit(rows[odd, -1], true[odd], 1), rows[~odd, -1]) - true[~odd]
        print(f"{name} from a power of the dispersion, set on the odd hosts: rms {rms(miss):.3f}")


def batch(_):
    """Every host in 6D as one batch, with the workers' start, beside the classic oPDF score."""
    hosts = {
        str(host["host"]): opdf.Tracers.from_cartesian(x * u.kpc, v * KMS).within(
            *[0.1, 1] * u.kpc * host["r200c"]
        )
        for host, x, v, _ in catalogue(0)
    }
    header(["method", "hosts", "fitted", "seconds"])
    for method in ("distribution", "score"):
        start = time.perf_counter()
        table = opdf.fit_batch(hosts, opdf.NFW(), method, workers=2)
        line([method, len(table), table["ok"].sum(), f"{time.perf_counter() - start:.0f}"])


def edge_trial(seed):
    stars, truth = Table.read(DATA / "edge/stars.csv"), Table.read(DATA / "edge/truth.csv")
    x, v = (np.column_stack([stars[prefix + k] for k in "xyz"]) for prefix in ("", "v"))
    seen = viewed(x, v, np.random.default_rng([8, seed]), 1000)
    result = opdf.fit(seen, opdf.GeneralisedNFW())
    masses = np.exp(
        np.interp(np.log([0.3, 0.6, 1.5]), np.log(truth["r"]), np.log(truth["M_total"]))
    )
    return [
        cell for each in zip([0.3, 0.6, 1.5], masses, strict=True) for cell in judged(result, *each)
    ]


def edge(trials):
    """1,000 stars along random axes."""
    header(["EDGE, inside kpc", *COLUMNS])
    rows = trials(edge_trial, 20)
    for index, r in enumerate([0.3, 0.6, 1.5]):
        line([r, *cells(rows[:, 5 * index :])])


@numba.njit(fastmath=True)
def mixed(x, v, axes, log_r, speed2, steps):
    """Orbits in a potential that is constant on ellipsoids, each for its own number of periods."""
    for i in range(len(x)):
        place, speed, step = x[i], v[i], 0.0
        for k in range(steps[i]):
            m2 = (place[0] / axes[0]) ** 2 + (place[1] / axes[1]) ** 2 + (place[2] / axes[2]) ** 2
            row = (np.log(m2) / 2 - log_r[0]) / (log_r[1] - log_r[0])
            pull = speed2[min(max(int(row + 0.5), 0), len(log_r) - 1)] / m2
            step = step if k else 0.04 * np.sqrt(m2 / (pull * m2 + speed @ speed))
            for axis in range(3):
                speed[axis] -= step * pull * place[axis] / axes[axis] ** 2
                place[axis] += step * speed[axis]


def triaxial_trial(seed):
    """Stars with an axis ratio of 0.3-0.8, mostly prolate as haloes are, in a rounder potential."""
    rng = np.random.default_rng([9, seed])
    halo = steady.Halo(steady.log_uniform(rng, 1e9, 1e10), 15, rng.uniform(0, 1))
    size, short = halo.scale * steady.log_uniform(rng, 0.1, 0.4), rng.uniform(0.3, 0.8)
    x, v = steady.population(
        halo, rng, 6000, size, 5.5, rng.uniform(-0.2, 0.3), np.inf, (size / 50, 20 * size)
    )
    axes = np.array([1, short + (1 - short) * rng.beta(1, 2.5), short])
    axes /= axes.prod() ** (1 / 3)
    x, v, speed2 = x * axes, v * axes**0.7, steady.G * halo._mass / np.exp(halo.log_r)
    mixed(x, v, potential := axes**0.3, halo.log_r, speed2, rng.integers(2500, 4000, len(x)))
    radii = np.median(np.linalg.norm(x, axis=1)) * np.array([0.5, 1, 2.5])
    ways = stats.uniform_direction(3).rvs(4000, random_state=rng) / potential
    stretch = np.linalg.norm(ways, axis=1)
    masses = [np.mean(halo.mass(r * stretch) / stretch) for r in radii]  # by Gauss's law
    stars = viewed(x, v, rng, 1000)
    whole = opdf.Tracers.from_cartesian(x[:2000] * u.kpc, v[:2000] * KMS).within(
        *[0.2, 4] * u.kpc * radii[1]
    )
    fits = [opdf.fit(each, opdf.GeneralisedNFW()) for each in (stars, whole)]
    found = [judged(result, *each) for result in fits for each in zip(radii, masses, strict=True)]
    return [*np.ravel(found), stars.density.meta["ellipticity"]]


def triaxial(trials):
    header(["triaxial mocks", "inside, of the median radius", *COLUMNS])
    rows = trials(triaxial_trial, 100)
    for index in range(6):
        line(
            [
                ("projected", "6D")[index // 3],
                (0.5, 1, 2.5)[index % 3],
                *cells(rows[:, 5 * index :]),
            ]
        )
    for low, high in [(0, 0.15), (0.15, 0.3), (0.3, 1)]:
        chosen = (rows[:, -1] >= low) & (rows[:, -1] < high)
        line([f"ellipticity {low}-{high}", 1, *cells(rows[chosen, 5:])])


if __name__ == "__main__":
    main(__doc__, haloes, batch, edge, triaxial)
