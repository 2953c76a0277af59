"""Measurement errors, selection and clumps."""

import astropy.units as u
import numpy as np
import pytest
from samples import KMS, TRUTH, WINDOW, holds, ideal, steady, with_default_and_score
from views import assert_unbiased

import opdf_galpy as opdf
from opdf_galpy.studies import mocks

MASYR, R = u.mas / u.yr, 100 * u.kpc
TRUE = TRUTH.enclosed_mass(R)


def observed(n, seed=0, **errors):
    return mocks.observe(steady(n, seed, [15, 400] * u.kpc), window=WINDOW, rng=seed + 1, **errors)


def width(result):
    low, high = result.enclosed_mass_interval(R)
    return float(np.log(high / low))


@with_default_and_score
def test_noise_bias_is_removed_and_the_interval_widened(method):
    tracers = observed(5000, pm_error=0.2 * MASYR)
    result, plain = (ideal(tracers, opdf.NFW(), method, errors=flag) for flag in (True, False))
    others = [ideal(observed(5000, k, pm_error=0.2 * MASYR), opdf.NFW(), method) for k in (2, 4, 6)]
    if method == "score":  # its draws come from a fitted f, which leaves it 0.01 dex low here
        mean = u.Quantity([each.enclosed_mass(R) for each in (result, *others)]).mean()
        assert u.isclose(mean, TRUE, rtol=0.05)
    else:
        assert_unbiased([result, *others], R, 0.02)
    assert plain.enclosed_mass(R) > (1.3 if method == "score" else 1.15) * TRUE
    assert result.uncorrected.enclosed_mass(R) == plain.enclosed_mass(R)
    assert plain.uncorrected is None
    assert width(result) > 1.1 * width(ideal(steady(len(tracers)), opdf.NFW(), method))


@with_default_and_score
def test_large_distance_errors_alone_are_corrected(method):
    true = steady(12_000, window=[8, 700] * u.kpc)
    tracers = mocks.observe(true, distance_error=0.25, pm_error=0 * MASYR, window=WINDOW, rng=1)
    result = ideal(tracers, opdf.NFW(), method)
    r = [30, 250] * u.kpc
    assert np.abs(np.log10(result.enclosed_mass(r) / TRUTH.enclosed_mass(r))).max() < 0.035
    options = (
        {"interlopers": False} if method == "distribution" else {}
    )  # they would take the tails
    ignored = ideal(tracers, opdf.NFW(), method, errors=False, **options)
    assert np.abs(np.log10(ignored.enclosed_mass(r) / TRUTH.enclosed_mass(r))).max() > 0.05
    assert not result.meta["hidden_clumps"]


@with_default_and_score
def test_distances_that_are_mostly_guesses_are_refused(method):
    true = steady(300, window=[8, 700] * u.kpc)
    with pytest.raises(ValueError, match="distance errors over 50%"):
        ideal(mocks.observe(true, distance_error=0.6, window=WINDOW, rng=1), opdf.NFW(), method)


@with_default_and_score
def test_tracers_whose_errors_exceed_their_speeds_do_no_harm(method):
    errors = np.where(np.arange(600) % 10, 0.01, 5.0) * MASYR
    result = ideal(observed(600, pm_error=errors), opdf.NFW(), method)
    assert holds(result.enclosed_mass_interval(R, 0.954), TRUE)
    assert width(result) < 0.2


@with_default_and_score
def test_tiny_errors_change_nothing_and_a_fit_repeats(method):
    tracers = observed(200, distance_error=1e-6, pm_error=1e-6 * MASYR, velocity_error=1e-4 * KMS)
    result, plain = (ideal(tracers, opdf.NFW(), method, errors=flag) for flag in (True, False))
    # Exact tracers take the default's last step too, which is worth a part of the 17% error.
    rtol = 0.01 if method == "score" else 0.05
    assert u.allclose(result.interval("mass"), plain.interval("mass"), rtol=rtol)
    first, second = (ideal(observed(200), opdf.NFW(), method).parameters for _ in range(2))
    assert first == second


@pytest.mark.parametrize("method", ["radial_likelihood", "empdf", "mean_phase"])
def test_the_other_methods_are_corrected_too(method):
    result = ideal(observed(1500, pm_error=0.2 * MASYR), opdf.NFW(concentration=10), method)
    assert abs(np.log10(result.enclosed_mass(R) / TRUE)) < 0.06
    assert result.uncorrected.enclosed_mass(R) > 1.3 * TRUE


@pytest.mark.parametrize("method", ["distribution", "score", "radial_likelihood"])
@pytest.mark.parametrize("kind", ["limits", "completeness"])
def test_selection_is_allowed_for(kind, method):
    tracers = steady(10_000)
    reach = np.random.default_rng(1).uniform(20, 300, len(tracers)) * u.kpc
    seen = tracers[tracers.r < reach]
    if kind == "limits":
        told = seen.with_limits(r_max=reach[tracers.r < reach])
    else:
        told = seen.with_completeness((WINDOW, [1, 0]))
    right, wrong = (ideal(t, opdf.NFW(concentration=10), method) for t in (told, seen))
    assert abs(np.log10(right.enclosed_mass(R) / TRUE)) < 0.025
    assert abs(np.log10(wrong.enclosed_mass(R) / TRUE)) > 0.05


@pytest.mark.parametrize("method", ["distribution", "score", "mean_phase"])
def test_copies_of_a_tracer_in_one_group_count_once(method):
    single, model = steady(300), opdf.NFW(concentration=10)
    rows = np.repeat(np.arange(300), 9)
    copied = single[rows].with_groups(rows)
    result, once = ideal(copied, model, method), ideal(single, model, method)
    assert width(result) == pytest.approx(width(once), rel=0.15)
    assert result.effective_tracers == pytest.approx(300, rel=0.25)
    naive, once = (ideal(each, model, method, clumps=False) for each in (copied, single))
    # The default leans less on f for more tracers, which costs a little.
    # The default also fits f, whose prior counts for more in the smaller sample.
    assert width(naive) == pytest.approx(
        width(once) / 3, rel=0.15 if method == "distribution" else 0.1
    )


@with_default_and_score
def test_one_large_group_does_not_drag_the_fit(method):
    tracers, model = (
        mocks.clumped(TRUTH, 1, 150, WINDOW, smooth=100, rng=3),
        opdf.NFW(concentration=10),
    )
    result, without = (ideal(t, model, method) for t in (tracers, tracers[~tracers.grouped]))
    assert u.allclose(result.interval("mass"), without.interval("mass"), rtol=0.04)
    assert result.effective_tracers == pytest.approx(without.effective_tracers + 1, rel=0.05)
    assert 80 < without.effective_tracers <= 100  # chance makes some samples look a little clumpy


@with_default_and_score
def test_one_populations_weights_do_not_drown_another(method):
    small, model = steady(30, 3), opdf.NFW(concentration=10)
    plain = ideal([steady(1000), small], model, method)
    for scale in (1e5, 1e-120):
        weighted = ideal([steady(1000), small.with_weights(np.full(30, scale))], model, method)
        assert u.allclose(weighted.interval("mass"), plain.interval("mass"), rtol=1e-3)


@with_default_and_score
def test_an_error_on_the_tangential_speed_is_corrected(method):
    true, noise = steady(2000), np.random.default_rng(1).normal(0, 70, (2, 2000)) * KMS
    table = {"r": true.r, "v_r": true.v_r, "v_t": np.hypot(true.v_t + noise[0], noise[1])}
    tracers = opdf.Tracers.from_table(table | {"v_t_error": np.full(2000, 70) * KMS})
    result = ideal(tracers.within(*WINDOW), opdf.NFW(), method)
    exact = ideal(true, opdf.NFW(), method).enclosed_mass(R)
    assert holds(result.enclosed_mass_interval(R, 0.954), exact)
    assert result.uncorrected.enclosed_mass(R) > 1.2 * TRUE


@pytest.mark.parametrize(
    ("method", "error"), [("distribution", 0.2), ("distribution", 0), ("score", 0.2), ("empdf", 0)]
)
def test_an_interloper_hardly_moves_the_mass(method, error):
    true, masses = steady(300, window=[15, 400] * u.kpc), []
    for speed in (1, 20):
        velocity = true.velocity.copy()
        velocity[np.argmin(abs(true.r - 200 * u.kpc))] *= speed
        tracers = opdf.Tracers.from_cartesian(true.position, velocity).within(*true.window)
        if error:
            tracers = mocks.observe(tracers, pm_error=error * MASYR, rng=1)
        masses.append(ideal(tracers, opdf.NFW(concentration=10), method).enclosed_mass(R))
    assert u.allclose(*masses, rtol=0.05)


@with_default_and_score
def test_unlabelled_clumps_are_found_and_a_smooth_sample_is_left_alone(method):
    clumps = mocks.clumped(TRUTH, 100, 40, WINDOW, rng=0)
    labelled, found = (ideal(t, opdf.NFW(), method) for t in (clumps, clumps.with_groups(None)))
    assert found.meta["hidden_clumps"]
    # Clumps that have to be found count at the precision of their phases alone.
    assert 0.6 < width(found) / width(labelled) < 1.8
    smooth = [ideal(steady(4000), opdf.NFW(), method, clumps=flag) for flag in (True, False)]
    assert width(smooth[0]) == width(smooth[1])


@with_default_and_score
@pytest.mark.parametrize("vectors", [True, False])
def test_a_wrong_model_is_not_taken_for_clumps(vectors, method):
    tracers = steady(20_000, window=[1, 300] * u.kpc, p=6)
    if not vectors:
        tracers = opdf.Tracers.from_spherical(tracers.r, tracers.v_r, tracers.v_t)
    assert ideal(tracers, opdf.NFW(concentration=20), method).effective_tracers > 10_000


def test_a_sample_of_too_few_groups_is_refused():
    with pytest.raises(ValueError, match="4 groups and 0 others"):
        ideal(steady(100).with_groups(np.arange(100) % 4), opdf.NFW())


def test_a_large_samples_fewer_nodes_draw_the_same_orbits(monkeypatch):
    tracers, means = observed(1500, pm_error=0.3 * MASYR), []
    for many in (10**6, 0):
        monkeypatch.setattr("opdf_galpy.estimators.noise.MANY", many)
        (drawn,) = opdf.Objective(tracers, opdf.NFW(), "score").solution.populations
        orbits = drawn.whole("the test")
        means.append(
            [np.log(orbits.r).mean(), np.log(orbits.v_t + 10).mean(), orbits.v_t.std() / 50]
        )
    assert means[0] == pytest.approx(means[1], abs=0.02) and means[0] != means[1]
