"""How often the checks that `fit` makes of a sample fire: on clean mocks, faults and real data.

    python benchmarks/guards.py [mocks of each kind]

A check fires if it refuses a sample, or changes it or remarks on it with a note.
"""

import sys
from collections import Counter
from pathlib import Path

import astropy.units as u
import h5py
import numpy as np

import opdf_galpy as opdf
from opdf_galpy import Tracers
from opdf_galpy.studies import mocks
from opdf_galpy.tracers.guards import vetted

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
KPC, KMS = u.kpc, u.km / u.s
TRUTH, SIZES = opdf.NFW(1e12 * u.Msun, 10), (12, 30, 160, 1000, 5000)
POPULATIONS = [{"beta": -1, "p": 2}, {"beta": 0.3, "p": 3}, {"beta": 0.8, "p": 3}]


def outcome(tracers):
    try:
        notes = " ".join(vetted(tracers)[1])
    except ValueError:
        return "refused"
    kinds = {
        "narrowed": "narrowed",
        "merged": "merged",
        "removed": "put at rest",
        "move together": "motion noted",
    }
    return next((kind for word, kind in kinds.items() if word in notes), "noted" * bool(notes))


def bare(tracers):
    return Tracers.from_cartesian(tracers.position, tracers.velocity)


def pools(population):
    """Large steady samples of each kind, from which the mocks are drawn."""
    shell = mocks.steady_state(TRUTH, 400_000, [20, 300] * KPC, rng=1, **population)
    whole = mocks.steady_state(
        TRUTH, 400_000, [1e-3, 300] * KPC, r_cut=300 * KPC, rng=2, **population
    )
    wide = mocks.steady_state(TRUTH, 400_000, [5, 150] * KPC, rng=3, **population)
    up, survey = shell.position[:, 2] / shell.r, {"window": [15, 80] * KPC, "rng": 4}

    def anticentre(sky):
        return sky.separation(sky.__class__(86.4, 28.9, unit="deg")) < 60 * u.deg

    return {
        "in a window": shell,
        "with no window": bare(shell),
        "a whole population, with no window": bare(whole),
        "a whole population, in a far wider window": bare(whole).within(0 * KPC, 900 * KPC),
        "half of the sky": bare(shell[up > 0]),
        "a cone of 30°": shell[up > 0.866],
        "from the Sun, with errors": mocks.observe(wide, distance_error=0.1, **survey),
        "the anticentre": mocks.observe(wide, footprint=anticentre, **survey),
        "the anticentre, as vectors": bare(mocks.observe(wide, footprint=anticentre, **survey)),
        "with no proper motions": mocks.observe(wide, pm_error=None, **survey),
        "with 2% of interlopers": mocks.observe(wide, interlopers=0.02, **survey),
        "projected": mocks.project(whole, window=[0, 200] * KPC, rng=5).with_density("sample"),
        "projected, with 20% of interlopers": mocks.project(whole, interlopers=0.2, rng=6),
    }


def clean(count):
    found, rng = {}, np.random.default_rng(0)
    for population in POPULATIONS:
        for name, pool in pools(population).items():
            for draw in range(count // len(POPULATIONS)):
                sample = pool.subsample(SIZES[draw % len(SIZES)], rng)
                found.setdefault(name, Counter())[outcome(sample)] += 1
    table("clean mocks", found)


def faulty(count):
    pool, rng, found = pools(POPULATIONS[1])["in a window"], np.random.default_rng(0), {}
    for size in (30, 160, 1000):
        for _ in range(count):
            good = bare(pool.subsample(size, rng))
            x, v = good.position.copy(), good.velocity
            x[0] *= 2 * KPC / good.r[0]
            for name, bad in {
                "moving at 200 km/s": good.centred(bulk_velocity=[200, 0, 0] * KMS),
                "100 kpc off centre": good.centred([100, 0, 0] * KPC),
                "a stray at 2 kpc": Tracers.from_cartesian(x, v),
                "a window of 10-500 kpc": good.within(10 * KPC, 500 * KPC),
            }.items():
                bad = bad if bad.window else bare(bad)
                found.setdefault(f"{name}, N = {size}", Counter())[outcome(bad)] += 1
    table(
        "faults, in 20-300 kpc", dict(sorted(found.items(), key=lambda row: row[0].split(",")[0]))
    )


def real():
    with h5py.File(DATA / "tng100" / "hosts.hdf5") as file:
        hosts, subhaloes = file["hosts"][:], file["subhaloes"][:]
    found = {"TNG100 hosts, whole": Counter(), "TNG100 hosts, in 0.1-1 R200": Counter()}
    for host in hosts:
        own = subhaloes[subhaloes["host"] == host["host"]]
        x, v = (np.column_stack([own[prefix + k] for k in "xyz"]) for prefix in ("", "v_"))
        tracers = Tracers.from_cartesian(x * KPC, v * KMS)
        cut = tracers.within(*[0.1, 1] * KPC * host["r200c"])
        for counts, sample in zip(found.values(), (tracers, cut), strict=True):
            counts[outcome(sample)] += 1
    units = {"units": {"position": "kpc", "velocity": "km/s"}}
    files = {
        "lvdb/dwarf_mw.csv": {},
        "lvdb/gc_harris.csv": {},
        "lvdb/dwarf_m31.csv": {"host": "M31"},
        "other/m31_clusters.mrt": {"host": "M31"},
        "other/mw_clusters_edr3.txt": {"units": {"distance": "kpc"}},
        "other/coma.dat": {"columns": {"projected_r": "R"}},
        "gaia_challenge/cusp_10000.dat": {"columns": ["x", "y", "z", "v_x", "v_y", "v_z"]} | units,
        "via_lactea/vltwosubs.txt": {},
        "opdf_mock/mockhalo.hdf5": units,
        "tng/gal394242.h5": {"particles": "dark_matter"} | units,
        "snapshots/gadget4_isolated.hdf5": {"particles": "dark"},
        "desi/bhb.csv": {"units": {"distance": "kpc"}},
    }
    samples = {name: Tracers.read(name) for name in ("mw-globulars", "mw-satellites")}
    samples |= {name: Tracers.read(DATA / name, **options) for name, options in files.items()}
    samples["desi/bhb.csv, in 50-100 kpc"] = samples["desi/bhb.csv"].within(50 * KPC, 100 * KPC)
    for name, distance in [("sculptor", 86), ("fornax", 140)]:
        ra, dec, speed = np.loadtxt(DATA / "dwarfs" / f"{name}_spec.dat", usecols=(0, 1, 6)).T
        host = {"ra": np.median(ra), "dec": np.median(dec), "distance": distance}
        samples[name] = Tracers.from_table({"ra": ra, "dec": dec, "v_los": speed}, host=host)
    table("real data", found | {name: Counter([outcome(each)]) for name, each in samples.items()})


def table(title, found):
    print(f"\n| {title} | samples | fired |\n|---|---|---|")
    for name, counts in found.items():
        fired = ", ".join(f"{count} {kind}" for kind, count in counts.items() if kind)
        print(f"| {name} | {counts.total()} | {fired or 0} |", flush=True)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1200
    clean(count)
    faulty(count // 12)
    if DATA.is_dir():
        real()
