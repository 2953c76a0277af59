"""Mock halo stars seen from the Sun: errors, interlopers, footprints and gaps.

The mass is that inside the stars' median radius. Bias, rms and error are in dex.
"""

from functools import partial

from trials import SUMMARY, header, line, main, mass_inside, summary

# isort: split
import astropy.units as u
import numpy as np

import opdf_galpy as opdf
from opdf_galpy.studies import mocks

TRUTH = opdf.NFW(1e12 * u.Msun, 10)


def anticentre(sky):
    """Within 60° of the Galactic anticentre."""
    return np.cos(sky.galactic.l) * np.cos(sky.galactic.b) < -0.5


def stars(n, window, seed, beta=0.8, oversample=6, **survey):
    """``n`` stars measured inside a window, from a mock that reaches far beyond it."""
    rng, (low, high) = np.random.default_rng(seed), window
    reach = [low / 4, high * 3] * u.kpc
    true = mocks.steady_state(TRUTH, oversample * n, reach, beta=beta, p=5, rng=rng)
    seen = mocks.observe(true, window=window * u.kpc, rng=rng, **survey)
    return seen.subsample(n, rng)


def trial(make, seed, **options):
    tracers = make(seed)
    result, r = opdf.fit(tracers, opdf.NFW(), scatter=0, **options), np.median(tracers.r)
    return mass_inside(result, r, TRUTH.enclosed_mass(r))


def radial(trials):
    header(["β = 0.8, 4,000 stars, 0.1 mas/yr", "distances", *SUMMARY])
    for label, window, survey in [
        ("20-80 kpc", [20, 80], {}),
        ("20-80 kpc, 1% foreground", [20, 80], {"interlopers": 0.01}),
        ("10-40 kpc, anticentre", [10, 40], {"footprint": anticentre, "oversample": 30}),
    ]:
        for error in (0.1, 0.17):
            make = partial(stars, 4000, window, distance_error=error, **survey)
            line([label, f"{error:.0%}", *summary(trials(partial(trial, make), 30))])


def without_motions(trials):
    header(["β", "N", "prior on β", *SUMMARY])
    for beta in (-1.0, 0.0, 0.7):
        for n, prior in [(50, None), (1000, None), (1000, opdf.Normal(beta, 0.1))]:
            if prior and beta:
                continue
            make = partial(stars, n, [20, 150], beta=beta, pm_error=None)
            rows = trials(partial(trial, make, anisotropy=prior), 20)
            line([beta, n, "true ± 0.1" if prior else "default", *summary(rows)])


if __name__ == "__main__":
    main(__doc__, radial, without_motions)
