"""The default method on tracers with distances: exact, noisy, selected and contaminated."""

import json

import astropy.units as u
import numpy as np
import pytest
from astropy.table import QTable
from galpy.potential import MiyamotoNagaiPotential
from samples import KMS, WINDOW, holds, ideal, steady
from views import MASYR, PROPER_MOTION, assert_recovered, blanked, from_the_sun, notes, width

import opdf_galpy as opdf
from opdf_galpy.studies import mocks

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
R, SCALED = 80 * u.kpc, opdf.NFW(concentration=10)


@pytest.mark.parametrize(("n", "beta", "p"), [(1000, -1, 2), (1000, 0.7, 3), (12_000, -1, 2)])
def test_exact_tracers_give_the_mass_and_the_anisotropy(n, beta, p):
    result = ideal(steady(n, beta=beta, p=p), opdf.NFW())
    assert_recovered(result, R, 1.5 / np.sqrt(n))
    r = [30, 80, 200] * u.kpc
    low, high = result.anisotropy_interval(r)
    assert holds((low, high), result.anisotropy(r))
    assert holds(result.anisotropy_interval(r, 0.999), beta)
    assert np.all(high - low < 0.3 * (1 - beta))
    assert not result.outliers
    assert result.goodness.p_value > 0.001


def test_radial_halo_stars_with_poor_distances():
    true = steady(5000, window=[10, 160] * u.kpc, beta=0.8)
    seen = mocks.observe(true, distance_error=0.17, window=[20, 80] * u.kpc, rng=1)
    result = ideal(seen, opdf.NFW())
    assert_recovered(result, 50 * u.kpc, 0.025)
    assert result.anisotropy(40 * u.kpc) == pytest.approx(0.8, abs=0.05)
    assert result.goodness.p_value > 0.001


@pytest.mark.parametrize("scale", [0, 1])
def test_a_footprint_toward_the_anticentre_needs_no_declaring(scale):
    seen = mocks.observe(
        steady(20_000, window=[6, 60] * u.kpc),
        distance_error=0.05 * scale,
        pm_error=0.1 * scale * MASYR,
        velocity_error=2 * scale * KMS,
        footprint=lambda sky: np.cos(sky.galactic.l) * np.cos(sky.galactic.b) < -0.6,
        window=[10, 40] * u.kpc,
        rng=1,
    )
    assert_recovered(ideal(seen, SCALED), 25 * u.kpc, 0.04)


def test_foreground_stars_are_named_and_leave_the_mass():
    seen = from_the_sun(1200, interlopers=0.03)
    result, foreign = ideal(seen, SCALED), np.strings.startswith(seen.names, "interloper")
    assert_recovered(result, R, 0.03)
    named = np.isin(seen.names, list(result.outliers))
    assert np.sum(named & foreign) > 0.6 * foreign.sum()
    assert np.sum(named & ~foreign) <= 2
    assert all(0.5 <= chance <= 1 for chance in result.outliers.values())
    assert next(iter(result.outliers)) in notes(result)


@pytest.mark.parametrize("source", ["made up", "files"])
def test_one_wild_proper_motion_is_named_and_changes_nothing(source, request):
    if source == "files":
        folder, name = request.getfixturevalue("data").parent / "faults", "row 1085"
        clean, wild = (opdf.Tracers.read(folder / f"{n}_pm.csv") for n in ("clean", "one_wild"))
    else:
        seen = from_the_sun(500, pm_error=0.2 * MASYR)
        table, row = QTable(seen.observables), seen.r.argmax()
        clean = opdf.Tracers.from_table(table.copy())
        table["pm_dec"][row], name = 20 * MASYR, clean.names[row]
        wild = opdf.Tracers.from_table(table)
    clean, wild = (
        ideal(tracers.within(*WINDOW), opdf.NFW(), complete=True) for tracers in (clean, wild)
    )
    assert u.allclose(wild.interval("mass"), clean.interval("mass"), rtol=0.03)
    assert set(wild.outliers) - set(clean.outliers) == {name}


@pytest.mark.parametrize("source", ["made up", "files"])
def test_noisy_tracers_are_steady_once_their_errors_are_allowed_for(source, request):
    if source == "files":
        seen = opdf.Tracers.read(request.getfixturevalue("data").parent / "faults/with_errors.csv")
    else:
        seen = from_the_sun(2000, pm_error=0.2 * MASYR)
    seen = seen.within(*WINDOW)
    result = ideal(seen, opdf.NFW(), complete=True)
    assert result.goodness.p_value > 0.01
    assert opdf.phase_test(seen, result).p_value > 0.01
    assert opdf.phase_test(seen, result, errors=False).p_value < 1e-4
    assert opdf.phase_test(seen, opdf.NFW(3e12 * u.Msun, 10)).p_value < 1e-4


def flux_limited():
    magnitudes = np.random.default_rng(2).normal(0.5, 1.0, 6000)
    return from_the_sun(6000, pm_error=0.02 * MASYR, absolute_magnitude=magnitudes, depth=20)


def test_a_flux_limit_that_was_declared_costs_little():
    result = ideal(flux_limited(), opdf.NFW())
    assert_recovered(result, 50 * u.kpc, 0.02)
    assert result.goodness.p_value > 0.01


def test_without_proper_motions_the_interval_is_wide_until_the_anisotropy_is_given():
    seen = from_the_sun(500, beta=0.5, pm_error=None)
    free, told = (ideal(seen, SCALED, anisotropy=a) for a in (None, opdf.Normal(0.5, 0.05)))
    assert_recovered(free, R, 0.3)
    assert_recovered(told, R, 0.7 * width(free, R))
    assert holds(free.anisotropy_interval(R, 0.954), 0.5)
    assert told.anisotropy(R) == pytest.approx(0.5, abs=0.1)
    assert "Prior on the anisotropy: 0.5" in notes(told)


@pytest.mark.parametrize(
    ("prior", "error", "message"),
    [(0.5, TypeError, "must be a prior"), (opdf.Normal(1.2, 0.1), ValueError, "-9 to 1")],
)
def test_a_bad_prior_on_the_anisotropy_is_refused(prior, error, message):
    with pytest.raises(error, match=message):
        ideal(steady(30), SCALED, anisotropy=prior)


def test_each_row_is_used_for_what_it_has():
    table = from_the_sun(1200).observables
    kind = np.arange(len(table["ra"])) % 8
    table = blanked(
        blanked(table, kind < 4, *PROPER_MOTION), (kind > 3) & (kind < 7), "radial_velocity"
    )
    mixed = opdf.Tracers.from_table(table).within(*WINDOW)
    result, complete = (ideal(each, SCALED, complete=True) for each in (mixed, mixed[kind == 7]))
    assert (result.meta["tracers"], result.left_out) == (len(kind), {})
    assert_recovered(result, R, 0.7 * width(complete, R))
    assert f"{np.sum(kind < 4)} lack a motion across the sky" in notes(result)
    json.dumps(result.to_dict(), allow_nan=False)


def test_the_threads_change_nothing_and_the_order_of_the_rows_little():
    seen = from_the_sun(700)
    former = opdf.set_threads(3)
    threaded = ideal(seen, SCALED)
    opdf.set_threads(1)
    plain, backward = ideal(seen, SCALED), ideal(seen[::-1], SCALED)
    opdf.set_threads(former)
    assert threaded.parameters == plain.parameters
    shift = np.log10(backward.enclosed_mass(R) / plain.enclosed_mass(R))
    assert abs(shift) < width(plain, R) / 3  # each row has its own nodes


def test_populations_keep_their_own_anisotropy():
    result = ideal([steady(600, beta=-1), from_the_sun(600, 1, beta=0.7)], SCALED)
    assert_recovered(result, R, 0.03)
    assert result.anisotropy(R, 0) == pytest.approx(-1, abs=0.4)
    assert result.anisotropy(R, 1) == pytest.approx(0.7, abs=0.12)


def test_a_weight_of_two_moves_the_mass_as_a_second_row_does():
    tracers = steady(600)
    twice = np.hypot(tracers.v_r, tracers.v_t) > 200 * KMS
    rows = np.r_[np.arange(600), np.flatnonzero(twice)]
    jitter = 1 + 1e-9 * np.arange(len(rows))  # exact copies would be merged
    repeated = opdf.Tracers.from_spherical(
        tracers.r[rows] * jitter, tracers.v_r[rows], tracers.v_t[rows]
    )
    plain, weighted, repeated = (
        ideal(each.within(*WINDOW), SCALED, clumps=False)
        for each in (tracers, tracers.with_weights(1.0 + twice), repeated)
    )
    assert weighted.enclosed_mass(R) > 1.1 * plain.enclosed_mass(R)
    assert u.isclose(weighted.enclosed_mass(R), repeated.enclosed_mass(R), rtol=0.02)
    assert weighted.effective_tracers < 600


def test_rows_with_no_chance_of_membership_play_no_part():
    members, others = steady(300), steady(100, 1)
    velocity = np.concatenate([members.velocity, 1.5 * others.velocity])
    both = opdf.Tracers.from_cartesian(
        np.concatenate([members.position, others.position]), velocity
    )
    told = ideal(both.within(*WINDOW).with_membership(1.0 * (np.arange(400) < 300)), SCALED)
    assert u.allclose(told.interval("mass"), ideal(members, SCALED).interval("mass"), rtol=0.02)


def test_a_parameter_that_is_pinned_by_its_prior_is_as_good_as_fixed():
    clusters = opdf.Tracers.read("mw-globulars").within(5 * u.kpc, 150 * u.kpc)
    disc = opdf.spherical_average(MiyamotoNagaiPotential(7e10 * u.Msun, 3 * u.kpc, 0.3 * u.kpc))
    halo = opdf.NFW(name="halo")
    fixed, pinned = (
        ideal(clusters, halo + opdf.Template(disc, amplitude=amplitude, scale=1, name="disc"))
        for amplitude in (1, opdf.Free(prior=opdf.Normal(1, 0.001)))
    )
    for name in ("halo.mass", "halo.concentration"):
        low, high = fixed.interval(name)
        leeway = np.log(high / low).value / 10  # a fifth of an error, as their draws differ
        assert u.isclose(pinned.parameters[name], fixed.parameters[name], rtol=leeway)
        assert u.allclose(pinned.interval(name), fixed.interval(name), rtol=leeway)
