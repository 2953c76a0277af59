"""Samples at the edge of what users bring, each of which must give the mass with no warning."""

import astropy.units as u
import numpy as np
import pytest
from galpy import potential as gp
from samples import KMS, TRUTH, WINDOW, holds, ideal, steady
from views import (
    DWARF,
    MASYR,
    PROPER_MOTION,
    assert_recovered,
    assert_unbiased,
    from_the_sun,
    spectra,
    width,
)

import opdf_galpy as opdf
from opdf_galpy.studies import mocks

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def with_one_at(radius):
    tracers = steady(200)
    return opdf.Tracers.from_spherical(np.r_[radius, tracers.r[1:]], tracers.v_r, tracers.v_t)


def rounded():
    tracers = steady(500)
    columns = (column.round() for column in (tracers.r, tracers.v_r, tracers.v_t))
    return opdf.Tracers.from_spherical(*columns).within(*WINDOW)


def cut_off(tracers):
    def chance(r):
        return (1 - np.tanh(r.to_value(u.kpc) - 90)) / 2

    seen = np.random.default_rng(7).random(len(tracers)) < chance(tracers.r)
    return tracers[seen].with_completeness(chance)


HALOES = {
    "eight": (0.4, lambda: steady(8)),
    "eight without proper motions": (0.6, lambda: from_the_sun(14, pm_error=None)[:8]),
    "one at the centre": (0.06, lambda: with_one_at([1e-6] * u.kpc)),
    "one far away": (0.06, lambda: with_one_at([1e6] * u.kpc)),
    "a window from zero": (
        0.04,
        lambda: steady(500, window=[1e-3, 300] * u.kpc).within(0 * u.kpc, WINDOW[1]),
    ),
    "nearly circular": (0.02, lambda: steady(500, circular=1)),
    "tangential": (0.15, lambda: steady(500, beta=-5)),
    "mostly weightless": (0.2, lambda: steady(300).with_weights(1.0 * (np.arange(300) < 20))),
    "useless velocities": (0.1, lambda: from_the_sun(500, velocity_error=1e3 * KMS)),
    "errors in distance alone": (
        0.05,
        lambda: from_the_sun(500, pm_error=0 * MASYR, velocity_error=0 * KMS),
    ),
    "an abrupt completeness": (0.06, lambda: cut_off(steady(1500))),
    "whole numbers": (0.04, rounded),
}


@pytest.mark.parametrize("kind", HALOES)
def test_a_halo(kind):
    error, make = HALOES[kind]
    assert_recovered(ideal(make(), opdf.NFW()), 70 * u.kpc, error)


def test_weights_over_eight_decades():
    samples = [steady(2000, seed).with_weights(np.logspace(-8, 0, 2000)) for seed in range(6)]
    assert_unbiased([ideal(each, opdf.NFW()) for each in samples], 70 * u.kpc, 0.06)


def test_useless_proper_motions_are_as_good_as_none():
    r, ratios = 70 * u.kpc, []
    for seed in range(3):
        seen = from_the_sun(500, seed, pm_error=1e3 * MASYR)
        none = opdf.Tracers.from_table(seen.observables, columns=dict.fromkeys(PROPER_MOTION))
        useless, without = (
            ideal(each, opdf.NFW(), complete=True) for each in (seen, none.within(*WINDOW))
        )
        assert holds(without.enclosed_mass_interval(r), useless.enclosed_mass(r))
        ratios.append(width(useless, r) / width(without, r))
    # The prior sets the anisotropy here, so the two kinds of row differ by Laplace's error.
    assert np.mean(ratios) == pytest.approx(1, abs=0.35)


def test_very_radial_orbits_give_the_mass():
    result = ideal(from_the_sun(1400, beta=0.9), opdf.NFW())
    assert u.isclose(result.enclosed_mass(80 * u.kpc), TRUTH.enclosed_mass(80 * u.kpc), rtol=0.15)


@pytest.mark.parametrize(("n", "first"), [(8, 0.3), (300, 0), (300, 1000)])
def test_a_dwarf_with_few_stars_or_a_stray(n, first):
    seen = spectra(n)
    table = {"projected_r": np.r_[[first] * u.kpc, seen.projected_r[1:]]}
    tracers = opdf.Tracers.from_table(table | {"v_los_rest": seen.v_los_rest})
    result = ideal(tracers.with_density(spectra(3000, 5)), opdf.NFW())
    assert_recovered(result, 0.55 * u.kpc, 1.3 / np.sqrt(n), DWARF)


@pytest.mark.parametrize("projected", [False, True])
@pytest.mark.parametrize(
    ("potential", "edge", "p"),
    [
        (gp.KeplerPotential(4e6 * u.Msun), 1 * u.pc, 0.5),
        (gp.PlummerPotential(1e5 * u.Msun, 3 * u.pc), 30 * u.pc, 3.5),
        (gp.BurkertPotential(0.1 * u.Msun / u.pc**3, 5 * u.kpc), 10 * u.kpc, 8),
        (gp.NFWPotential(1e15 * u.Msun, 500 * u.kpc), 4 * u.Mpc, 3),
    ],
    ids=["black hole", "star cluster", "cored", "galaxy cluster"],
)
def test_a_host_of_any_size(potential, edge, p, projected):
    results = []
    for seed in 0, 2, 4:
        settings = {"beta": 0, "p": p, "r_cut": edge, "rng": seed}
        tracers = mocks.steady_state(potential, 400, [1e-3, 1] * edge, **settings)
        r = np.median(tracers.r)
        if projected:
            tracers = mocks.project(tracers, velocity_error=0 * KMS, rng=seed + 1)
            tracers = tracers.with_density("sample")
        results.append(ideal(tracers, opdf.Template(potential, scale=1)))
    assert_unbiased(results, r, 0.07, opdf.Fixed(potential))
