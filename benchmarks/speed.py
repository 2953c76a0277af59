"""The speed and memory of the kernels and of whole fits, against galpy in the same run.

    python benchmarks/speed.py [kernels gradient fits scaling threads startup]

The tracers have the orbits of the mock halo of Han et al. (2016) in ../shared/data, each at a
fresh random phase. Run it on an idle machine. Every time is the best of several.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
from functools import cache, partial
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")

import astropy.units as u
import h5py
import numba
import numpy as np
from astropy.cosmology import FlatLambdaCDM
from galpy.actionAngle import actionAngleSpherical

import opdf_galpy as opdf
from opdf_galpy.core.phases import move_to_phases
from opdf_galpy.core.threads import one_blas_thread
from opdf_galpy.estimators.phases import resolve
from opdf_galpy.estimators.population import prepare
from opdf_galpy.posterior.point import Point
from opdf_galpy.studies import mocks

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
KMS, WINDOW, MILLION = u.km / u.s, [1, 300] * u.kpc, 10**6
MODEL = opdf.NFW(cosmology=FlatLambdaCDM(100, 0.3))
TRUTH = MODEL.at([1.3396e12, 16.16])


@cache
def tracers(n, seed=0):
    with h5py.File(DATA / "opdf_mock" / "mockhalo.hdf5") as file:
        mock = opdf.Tracers.from_cartesian(file["x"][:] * u.kpc, file["v"][:] * KMS)
    population, rng = prepare(mock.within(*WINDOW)), np.random.default_rng(seed)
    orbits = population.pilot.take(rng.integers(population.size, size=n))
    r, v_r, v_t, *_ = move_to_phases(orbits, *resolve(population, TRUTH.profile), rng.random(n))
    outward = rng.normal(size=(n, 3))
    across = np.cross(outward, rng.normal(size=(n, 3)))
    outward, across = (a / np.linalg.norm(a, axis=1, keepdims=True) for a in (outward, across))
    velocity = v_r[:, None] * outward + v_t[:, None] * across
    position = np.clip(r, 1 + 1e-9, 300 - 1e-9)[:, None] * outward
    return opdf.Tracers.from_cartesian(position * u.kpc, velocity * KMS).within(*WINDOW)


def best(work, repeat=7):
    work()
    return min(timeit.repeat(work, number=1, repeat=repeat))


def evaluation(sample, method, **options):
    """One call of a prepared objective, at parameters that it has not seen."""
    objective, rng = opdf.Objective(sample, MODEL, method, **options), np.random.default_rng(0)
    return lambda: objective(rng.normal(1.34e12, 1e9) * u.Msun, 16.16)


def whole_fit(sample, method="distribution", model=MODEL):
    result = opdf.fit(sample, model, method)
    return [result.interval(name) for name in result.free_names]


def noisy(n):
    """Halo stars with errors of 0.1 mas/yr and 5% in distance."""
    true = mocks.steady_state(opdf.NFW(1e12 * u.Msun, 10), 2 * n, [12, 450] * u.kpc, rng=1)
    return mocks.observe(true, window=[20, 300] * u.kpc, rng=1)[:n]


def dwarf(n):
    """Projected radii and line-of-sight velocities, with errors of 2 km/s."""
    halo, edge = opdf.NFW(1e9 * u.Msun, 15), 4 * u.kpc
    true = mocks.steady_state(halo, n, [1e-4 * u.kpc, edge], p=8, r_cut=edge, rng=1)
    return mocks.project(true, rng=1).with_density("sample")


def peak(work):
    """The most bytes that some work holds at once."""
    tracemalloc.start()
    work()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def yardstick():
    """galpy's seconds a tracer. Callers take the least of several, spread among their own jobs."""
    sample, solver = tracers(1000), actionAngleSpherical(pot=TRUTH.to_galpy(ro=8, vo=220))
    r, v_r, v_t = sample.r.value / 8, sample.v_r.value / 220, sample.v_t.value / 220
    where = (r, v_r, 0.8 * v_t, 0 * r, 0.6 * v_t, 0 * r)
    return best(lambda: solver.actionsFreqsAngles(*where, fixed_quad=True), 1) / len(r)


@numba.njit(error_model="numpy", fastmath={"contract", "reassoc", "nsz"})
def roots_and_divisions(values, times):
    total = 0.0
    for turn in range(times):
        for i in range(len(values)):
            total += turn / np.sqrt(values[i])
    return total


def table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def kernels():
    sample, few = tracers(MILLION), tracers(10_000)
    found, edges = opdf.phases(sample, TRUTH), np.geomspace(*WINDOW, 51)
    cells = np.mean(edges.searchsorted(found["r_outer"]) - edges.searchsorted(found["r_inner"]) + 1)
    values, times = np.linspace(1, 2, 1000), round(cells * 1000)
    jobs = {
        f"floor, {cells:.0f} cells": (lambda: roots_and_divisions(values, times), MILLION, "-"),
        "50-bin likelihood": (evaluation(sample, "radial_likelihood", bins=50), MILLION, 6000),
        "the same, with its set-up": (
            lambda: opdf.radial_likelihood(sample, TRUTH, 50),
            MILLION,
            "-",
        ),
        "`phases`, with its set-up": (lambda: opdf.phases(sample, TRUTH), MILLION, 2300),
        "two-parameter score": (evaluation(sample, "score"), MILLION, 2000),
        "emPDF, N = 10,000": (evaluation(few, "empdf"), len(few), 500),
    }
    rows, galpy, seconds = [], np.inf, np.full((len(jobs), 2), np.inf)
    for _ in range(7):
        galpy = min(galpy, yardstick())
        for pair, (work, n, _) in zip(seconds, jobs.values(), strict=True):
            for threads in (1, 2):
                opdf.set_threads(threads)
                pair[threads - 1] = min(pair[threads - 1], best(work, 1) / n)
    print(f"galpy takes {galpy * 1e6:.0f} µs a tracer.")
    for (name, (_, n, target)), (one, two) in zip(jobs.items(), seconds, strict=True):
        gain = f"{one / two:.2f}" if n == MILLION and "floor" not in name else "-"
        rows.append([name, f"{one * 1e9:.0f}", f"{galpy / one:,.0f}", target, gain])
    table(["one thread", "ns a tracer", "times galpy", "target", "gain from two threads"], rows)


@numba.njit(fastmath=True)
def products(basis, coefficients, values, sums):
    """For each node, nine products to sum its spline, and nine to spread its weight."""
    for node in range(len(values)):
        value = np.float32(0)
        for k in range(9):
            value += basis[k, node] * coefficients[k]
        values[node] = value
    for k in range(9):
        total = np.float32(0)
        for node in range(len(values)):
            total += basis[k, node] * values[node]
        sums[k] = total


def gradient():
    """ln L and its gradient, beside those products and one exponential a node, all in cache."""
    opdf.set_threads(1)
    point = opdf.fit(noisy(10_000), opdf.NFW()).objective.solution.fit.points[0][0]
    count = point.parts[0][0].members.kept.shares.size + point.states[0].f.size
    basis, values = np.ones((9, 4096), np.float32), np.ones(4096, np.float32)
    given, sums = np.full(9, -0.1, np.float32), np.empty(9, np.float32)

    def floor():
        for _ in range(count // len(values)):
            products(basis, given, values, sums)
            np.exp(values, out=values)

    with one_blas_thread():
        least, ours = best(floor), best(lambda: Point(point.trial, point.own).gradient)
    rows = [
        [f"{count:,}", *(f"{t / count * 1e9:.1f}" for t in (least, ours)), f"{ours / least:.1f}"]
    ]
    table(["nodes", "floor, ns a node", "the gradient", "ratio"], rows)


def fits():
    galpy, rows = min(yardstick() for _ in range(3)), []
    opdf.set_threads(2)
    for name, samples in [
        ("100 exact, mean of 20", [tracers(100, seed) for seed in range(20)]),
        ("1,000,000 exact", [tracers(MILLION)]),
        ("10,000 with errors", [noisy(10_000)]),
    ]:
        new, score = (
            np.mean([best(partial(whole_fit, each, method), 2) for each in samples])
            for method in ("distribution", "score")
        )
        rows.append([name, f"{new:.3g}", f"{score:.3g}", f"{new / galpy:,.0f}", "-"])
    opdf.set_threads(1)
    for n in (1000, 10_000):
        work = partial(dwarf_fit, dwarf(n))
        seconds, name = best(work, 2), f"{n:,} projected, with bands, one thread"
        rows.append(
            [name, f"{seconds:.3g}", "-", f"{seconds / galpy:,.0f}", f"{peak(work) / 1e6:.0f}"]
        )
    print(f"galpy takes {galpy * 1e6:.0f} µs a tracer.")
    table(["tracers", "seconds", "with the score", "galpy's tracers in that time", "peak MB"], rows)


def dwarf_fit(stars):
    result = opdf.fit(stars, opdf.GeneralisedNFW())
    return repr(result), result.enclosed_mass_interval(np.geomspace(0.05, 3, 50) * u.kpc)


def scaling():
    rows = []
    opdf.set_threads(2)
    for kind, make, sizes in [
        ("exact", tracers.__wrapped__, (10**5, 10**6, 10**7)),
        ("with errors", noisy, (10**3, 10**4, 10**5)),
        ("projected", dwarf, (10**3, 10**4, 10**5)),
    ]:
        for n in sizes:
            work = partial(dwarf_fit if make is dwarf else whole_fit, make(n))
            most = peak(work)
            rows.append(
                [f"{n:,} {kind}", f"{timeit.timeit(work, number=1):.2f}", f"{most / 1e6:.0f}"]
            )
    table(["tracers", "seconds", "peak MB above the input"], rows)


def threads():
    """A dwarf's fit with the libraries' own threads and with one, alone and beside another."""
    code = (
        "import os, sys; own = dict(os.environ); import numpy, scipy.linalg, speed; "
        "os.environ.clear(); os.environ.update(own); stars = speed.dwarf(1000); "
        "print(speed.best(lambda: speed.dwarf_fit(stars), 4))"
    )
    names = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"
    plain, rows = {k: v for k, v in os.environ.items() if k not in names}, []
    for label, environment in [("default", plain), ("one", plain | dict.fromkeys(names, "1"))]:
        options = {"env": environment, "cwd": Path(__file__).parent, "stdout": subprocess.PIPE}
        rows.append([label])
        for count in (1, 2):
            runs = [subprocess.Popen([sys.executable, "-c", code], **options) for _ in range(count)]
            rows[-1].append(f"{max(float(run.communicate()[0]) for run in runs):.2f}")
    table(["threads", "seconds alone", "two at once"], rows)


def startup():
    def run(*arguments, **environment):
        start = time.perf_counter()
        command = [sys.executable, *arguments]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
        return time.perf_counter() - start

    def imported(code):
        return min(run("-c", code) for _ in range(5))

    peer = imported("import numba, astropy.units, astropy.table")
    rows = [
        ["`import numba, astropy.units, astropy.table`", peer],
        ["`import opdf_galpy`", imported("import opdf_galpy")],
        [
            "`from opdf_galpy import NFW, Tracers, fit`",
            imported("from opdf_galpy import NFW, Tracers, fit"),
        ],
        ["`opdf --help`", min(run("-m", "opdf_galpy", "--help") for _ in range(5))],
    ]
    command = ["-m", "opdf_galpy", "fit", "mw-globulars"]
    with tempfile.TemporaryDirectory() as folder:
        cold, warm = (run(*command, NUMBA_CACHE_DIR=folder) for _ in range(2))
    rows.append(["compiling its kernels, once", cold - warm])
    rows.append(["`opdf fit mw-globulars`", run("-m", "opdf_galpy", "fit", "mw-globulars")])
    table(["", "seconds"], [[name, f"{seconds:.2f}"] for name, seconds in rows])


if __name__ == "__main__":
    sections = {
        each.__name__: each for each in (kernels, gradient, fits, scaling, threads, startup)
    }
    for name in sys.argv[1:] or sections:
        sections[name]()
