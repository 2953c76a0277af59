"""The Milky Way from its clusters, satellites and three surveys of halo stars, in 1e11 Msun.

Every survey gets the same treatment: the sky near Sagittarius is masked, distances are known to 5%,
and the density is that of Xue et al. (2015), in the range where they measured it. Its error is the
spread of the published slopes. The figure is saved as milky_way.png.
"""

import time
from functools import cache

from trials import DATA, header, line, main

# isort: split
import astropy.units as u
import numpy as np
from matplotlib.figure import Figure

import opdf_galpy as opdf

KMS = u.km / u.s
RADII, WINDOW = [50, 100] * u.kpc, [20, 80] * u.kpc
SUN = opdf.CircularVelocity(8.122 * u.kpc, 229 * KMS, 0.2 * KMS, systematic=0.05)  # Eilers et al.
SURVEYS = {
    "DESI": ("desi/bhb.csv", {}),
    "LAMOST": ("halo_stars/lamost_k_giants.fits", {}),
    "SEGUE": (
        "halo_stars/segue_k_giants.csv",
        {"distance_error": "16%", "radial_velocity_error": "3 km/s"},
    ),
}
PUBLISHED = {  # the masses at RADII, with their errors
    "arXiv:2603.08788, with the LMC": [(3.36, 0.15), (np.nan, 0)],
    "arXiv:2110.00018, with the LMC": [(np.nan, 0), (7.5, 1.0)],
    "arXiv:2408.11414, without": [(4.6, 0.8), (9.0, 1.3)],
    "arXiv:2111.09327, without": [(np.nan, 0), (6.9, 0.45)],
    "arXiv:2508.19351, without": [(np.nan, 0), (5.7, 0.75)],
}


def galaxy(baryons="mw2014"):
    return opdf.NFW() + opdf.mw_baryons(baryons)


@cache
def survey(name, slope=4.2):
    path, columns = SURVEYS[name]
    stars = opdf.Tracers.read(DATA / path, columns=columns, units={"distance": "kpc"})
    stars = stars[~opdf.in_sagittarius(stars)].within(*WINDOW)
    stars = stars.with_density(opdf.PowerLaw(opdf.Normal(slope, 0.3)))
    return stars.with_distance_scale(opdf.Normal(1, 0.05))


def weighed(tracers, baryons="mw2014", **options):
    result = opdf.fit(tracers, galaxy(baryons), **options)
    masses = u.Quantity([result.enclosed_mass(RADII), *result.enclosed_mass_interval(RADII)])
    return result, masses.value.T / 1e11


def cells(masses):
    return ["{:.1f} ({:.1f}-{:.1f})".format(*each) for each in masses]


def masses(_):
    clusters, satellites = opdf.milky_way()
    samples = {"clusters": clusters, "satellites": satellites} | {k: survey(k) for k in SURVEYS}
    samples["all five"] = list(samples.values())
    header(["", "tracers", "M(<50)", "M(<100)", "with no LMC", "", "the LMC", "p", "seconds"])
    found = {}
    for name, tracers in samples.items():
        start = time.perf_counter()
        result, rewound = weighed(tracers, perturber=opdf.LMC())
        seconds = time.perf_counter() - start
        found[name] = rewound, weighed(tracers, perturber=None)[1]
        lmc = "{mass:.2g} ± {error_dex:.2f} dex".format(**result.meta["perturber"])
        both = cells(np.vstack(found[name]))
        line([name, result.meta["tracers"], *both, lmc, f"{result.p_value:.2g}", f"{seconds:.0f}"])
        for each in result.meta["populations"] if name in SURVEYS else []:
            print({key: each[key] for key in ("power_law", "distance_scale", "misplaced")})
    figure_of(found).savefig("milky_way.png", dpi=110)


def figure_of(found):
    figure = Figure(figsize=(8, 4), layout="constrained")
    for index, ax in enumerate(figure.subplots(1, 2, sharey=True)):
        ax.axvspan(*found["all five"][0][index, 1:], color="C0", alpha=0.15, lw=0)
        for kind, (label, colour) in enumerate([("with the LMC", "C0"), ("without", "C1")]):
            best, low, high = np.array([each[kind][index] for each in found.values()]).T
            rows = np.arange(len(found)) + 0.25 * kind - 0.1
            ax.errorbar(best, rows, None, [best - low, high - best], "o", c=colour, label=label)
        for row, (name, each) in enumerate(PUBLISHED.items(), len(found)):
            colour = "C1" if name.endswith("without") else "C0"
            ax.errorbar(each[index][0], row, None, each[index][1], "s", c=colour, mfc="white")
        ax.set_xlabel(rf"$M(<{RADII[index].value:g}$ kpc$)$ [$10^{{11}} M_\odot$]")
    names = [*found, *(name.split(",")[0] for name in PUBLISHED)]
    ax.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.6))
    figure.axes[0].legend(loc="lower right")
    return figure


def choices(_):
    header(["", "M(<50)", "M(<100)"])
    for baryons in "mw2014", "mw2022", "mcmillan17", "cautun20":
        found = weighed(opdf.milky_way(), baryons, constraints=[SUN])[1]
        line([f"clusters, satellites and the Sun's v_c; {baryons}", *cells(found)])
    for slope in 3.7, 4.7:
        found = weighed(survey("SEGUE", slope), perturber=opdf.LMC())[1]
        line([f"SEGUE with a slope of {slope}", *cells(found)])


if __name__ == "__main__":
    main(__doc__, masses, choices)
