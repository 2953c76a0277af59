"""The seconds that each feature takes, through Python and through the command.

    python benchmarks/features.py [SIZE ...]

Each size is run without and with measurement errors. What a result does is timed from a result
that has worked out nothing. A command's time includes starting Python and reading its file.
"""

import copy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from trials import header, line

# isort: split
import astropy.units as u
import matplotlib

import opdf_galpy as opdf
from opdf_galpy import plots, studies
from opdf_galpy.studies import mocks

TRUTH, WINDOW = opdf.NFW(1e12 * u.Msun, 10), [20, 300] * u.kpc

EXACT = {"distance_error": 0, "pm_error": 0 * u.mas / u.yr, "velocity_error": 0 * u.km / u.s}
LAW = opdf.PowerLaw(opdf.Normal(2.8, 0.5))
CURVE = opdf.CircularVelocity(30 * u.kpc, 170 * u.km / u.s, 10 * u.km / u.s)


def features(size, errors, folder):
    """Each feature's name, and a function that uses it."""
    true = mocks.steady_state(TRUTH, 2 * size, [12, 450] * u.kpc, rng=1)
    stars = mocks.observe(true, window=WINDOW, rng=1, **({} if errors else EXACT))[:size]
    # Those are a shell, which no steady state gives in projection, so that fit is rejected.
    whole = mocks.steady_state(TRUTH, size, [0.1, 450] * u.kpc, r_cut=450 * u.kpc, rng=1)
    flat, shell = (
        mocks.project(each, velocity_error=20 * errors * u.km / u.s, rng=1).with_density("sample")
        for each in (whole, true[:size])
    )
    path, result = folder / "stars.csv", opdf.fit(stars, opdf.NFW())
    stars.observables.write(path, overwrite=True)
    units, fresh = {"distance": "kpc"}, [copy.deepcopy(result) for _ in range(6)]

    def command(name, *options):
        source = [str(path), "--unit", "distance=kpc", "--window", "20", "300"]
        source += ["--complete"] * (name != "mass")
        words = [sys.executable, "-m", "opdf_galpy", name, *source, *map(str, options)]
        return lambda: subprocess.run(words, check=True, capture_output=True)

    return {
        "`Tracers.read`": lambda: opdf.Tracers.read(path, units=units),
        "`fit`": lambda: opdf.fit(stars, opdf.NFW()),
        "`fit`, `FreeForm` with a constraint": lambda: opdf.fit(
            stars, opdf.FreeForm(), constraints=[CURVE]
        ),
        "`fit`, projected": lambda: opdf.fit(flat, opdf.GeneralisedNFW()),
        "`fit`, projected and rejected": lambda: opdf.fit(shell, opdf.GeneralisedNFW()),
        "`fit`, with a density and a distance scale": lambda: opdf.fit(
            stars.with_density(LAW).with_distance_scale(opdf.Normal(1, 0.05)), opdf.NFW()
        ),
        "`fit`, with the LMC": lambda: opdf.fit(stars, opdf.NFW(), perturber=opdf.LMC()),
        "`fit`, by the score": lambda: opdf.fit(stars, opdf.NFW(), "score"),
        "`print`": lambda: repr(fresh[0]),
        "`write`": lambda: fresh[1].write(folder / "fit.ecsv"),
        "`plots.fit_sheet`, saved": lambda: plots.save(
            plots.fit_sheet(fresh[2]), folder / "fit.png"
        ),
        "`sample`, and 100 potentials": lambda: fresh[3].sample().potentials(100),
        "`contours`": fresh[4].contours,
        "`influence`": fresh[5].influence,
        "`phases`": lambda: opdf.phases(stars, TRUTH),
        "`phase_test`": lambda: opdf.phase_test(stars, TRUTH),
        "`studies.phase_profile`": lambda: studies.phase_profile(stars, TRUTH),
        "`studies.phase_marks`": lambda: studies.phase_marks(stars),
        "`tracer_mass`": lambda: repr(opdf.tracer_mass(stars, alpha=0.5)),
        "`opdf fit`": command("fit"),
        "`opdf fit --output --plot`": command(
            "fit", "--output", folder / "a.ecsv", "--plot", folder / "a.png"
        ),
        "`opdf mass`": command("mass", "--alpha", 0.5),
        "`opdf phases`": command("phases"),
    }


def seconds(work):
    start = time.perf_counter()
    work()
    return f"{time.perf_counter() - start:.2f}"


if __name__ == "__main__":
    matplotlib.use("Agg")
    opdf.set_threads(2)
    cases = [
        (int(float(size)), errors) for size in sys.argv[1:] or (100, 1e4, 1e5) for errors in (0, 1)
    ]
    with tempfile.TemporaryDirectory() as folder:
        names = features(100, 1, Path(folder))
        for name, work in names.items():  # imports and kernels
            if not name.startswith("`opdf "):
                work()
        columns = []
        for case in cases:
            columns.append([])
            for name, work in features(*case, Path(folder)).items():
                columns[-1].append(seconds(work))
                print(case, name, columns[-1][-1], file=sys.stderr, flush=True)
    header(["seconds", *(f"{size:,}{', errors' * errors}" for size, errors in cases)])
    for row in zip(names, *columns, strict=True):
        line(row)
