import astropy.units as u
import numpy as np
import pytest
from galpy.potential import NFWPotential, PlummerPotential
from oracles import SlowOrbit
from samples import KMS, TRUTH, WINDOW, holds, paper_mock, steady, with_default_and_score
from scipy.interpolate import CubicSpline

import opdf_galpy as opdf
from opdf_galpy.estimators import population
from opdf_galpy.estimators.score import radial_variance
from opdf_galpy.potentials.models.milky_way import mw_baryons
from opdf_galpy.studies import mocks


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (1.316e12, 16.64)),
        ({"method": "score"}, (1.316e12, 16.64)),
        ({"method": "radial_likelihood", "bins": 50}, (1.311e12, 16.72)),
    ],
)
def test_the_fits_to_the_papers_mock(data, options, expected):
    tracers, model, _ = paper_mock(data)
    result = opdf.fit(tracers.within(1 * u.kpc, 300 * u.kpc), model, scatter=0, **options)
    found = np.array([result.parameters[name].value for name in model.free_names])
    # The default is another estimator of the same tracers, with errors of 1.5% and 2%.
    assert found == pytest.approx(expected, rel=0.005 if options else 0.015)
    if result.method == "score":
        errors = np.sqrt(result.covariance.diagonal()) / found / np.log(10)
        assert errors == pytest.approx([0.009, 0.013], abs=0.001)


def test_a_dwarf_with_radial_orbits_and_no_hint_of_scale(data):
    rows = np.loadtxt(data / "gaia_challenge" / "cusp_10000.dat")
    tracers = opdf.Tracers.from_cartesian(rows[:, :3] * u.kpc, rows[:, 3:] * KMS)
    tracers = tracers.within(0.01 * u.kpc, 2 * u.kpc)
    x = np.median(tracers.r.value)
    truth = 4 * np.pi * 6.4e7 * (np.log1p(x) - x / (1 + x)) * u.Msun
    assert holds(opdf.fit(tracers, opdf.NFW()).enclosed_mass_interval(x * u.kpc, 0.954), truth)


def test_the_milky_ways_clusters_match_an_independent_prototype():
    clusters = opdf.Tracers.read("mw-globulars").within(5 * u.kpc, 150 * u.kpc)
    result = opdf.fit(clusters, opdf.NFW() + mw_baryons(), "score", errors=False, clumps=False)
    assert result.meta["tracers"] == 84
    masses = result.enclosed_mass([21.1, 39.5] * u.kpc).value
    assert masses == pytest.approx([2.82e11, 4.99e11], rel=0.02)


@pytest.mark.parametrize("mass", [1e8, 1e15])
def test_a_dwarf_or_a_cluster_of_galaxies_needs_no_start(mass):
    truth = opdf.NFW(mass * u.Msun, 6)
    window = np.array([0.02, 1]) * truth.derived()["virial_radius"]
    result = opdf.fit(mocks.steady_state(truth, 3000, window, rng=0), opdf.NFW())
    assert holds(result.interval("mass", 0.954), mass * u.Msun)
    assert holds(result.interval("concentration", 0.954), 6)
    assert not result.limits


@pytest.mark.parametrize(
    "method",
    ["distribution", "score", "mean_phase", "radial_likelihood", "anderson_darling", "empdf"],
)
def test_every_method_finds_the_mass_with_a_like_error(method):
    model = opdf.NFW(concentration=10)
    result = opdf.fit(steady(1500), model, method, resamples=30)
    assert holds(result.interval("mass", 0.954), 1e12 * u.Msun)
    low, high = result.interval("mass")
    assert 0.01 < np.log10(high / low) / 2 < 0.04
    assert result.goodness.p_value > 0.01


def test_the_score_is_its_definition():
    tracers, values = steady(10), np.array([1.3e12, 7.0])
    objective = opdf.Objective(tracers, opdf.NFW(), "score")
    radii = np.geomspace(*WINDOW.value, 2000)
    mass = opdf.NFW().mass_function(radii)
    slopes = np.array([mass(values * (1 + 1e-5 * step)) - mass(values) for step in np.eye(2)])
    slopes /= radii * radial_variance(objective.solution.populations[0].pilot, radii)
    tests = [CubicSpline(radii, slope / radii).antiderivative() for slope in slopes]
    total, covariance, potential = 0, 0, opdf.NFW().at(values).profile.potential
    for row in zip(tracers.r.value, tracers.v_r.value, tracers.v_t.value, strict=True):
        orbit = SlowOrbit(potential, *row, WINDOW.value)
        means = np.array([orbit.average(g) for g in tests])
        products = [[orbit.average(lambda r, f=f, g=g: f(r) * g(r)) for f in tests] for g in tests]
        total = total + np.array([g(orbit.r) for g in tests]) - means
        covariance = covariance + (products - np.outer(means, means))
    expected = total @ np.linalg.solve(covariance, total)
    assert objective(values[0] * u.Msun, values[1]) == pytest.approx(expected, rel=0.01)


def test_nearly_circular_orbits_bring_in_the_mean_phase():
    tracers, model = steady(400, circular=0.5), opdf.NFW(concentration=10)
    result, phase = opdf.fit(tracers, model, "score"), opdf.fit(tracers, model, "mean_phase")
    assert result.meta["with_phase"]
    assert holds(result.interval("mass", 0.954), 1e12 * u.Msun)
    assert result.covariance < 1.05 * phase.covariance
    assert not opdf.fit(steady(400), model, "score").meta["with_phase"]


@with_default_and_score
def test_a_false_root_is_passed_over(method):
    potential = NFWPotential(amp=7e11 * u.Msun, a=20 * u.kpc)
    potential += PlummerPotential(amp=6e10 * u.Msun, b=2 * u.kpc)
    tracers = mocks.steady_state(potential, 5000, [2, 150] * u.kpc, rng=1)
    result = opdf.fit(tracers, opdf.Template(potential, scale=opdf.Free(31.0)), method)
    assert holds(result.interval("scale", 0.954), 1)


@with_default_and_score
def test_scaling_the_weights_changes_nothing_and_zero_weight_removes_a_tracer(method):
    tracers = steady(200)
    kept = opdf.fit(tracers[:150], opdf.NFW(), method)
    tracers = tracers.with_weights(7.0 * (np.arange(200) < 150))
    weighted, independent = (opdf.fit(tracers, opdf.NFW(), method, clumps=c) for c in (True, False))
    assert independent.effective_tracers == pytest.approx(150)
    assert weighted.effective_tracers == pytest.approx(kept.effective_tracers, rel=0.01)
    assert u.allclose(weighted.interval("mass"), kept.interval("mass"), rtol=0.01)


@with_default_and_score
def test_populations_keep_their_own_windows(method):
    inner, outer = (
        steady(1500, 1, [2, 30] * u.kpc, p=6),
        steady(1500, 2, [80, 300] * u.kpc, beta=-1),
    )
    both, alone = (opdf.fit(tracers, opdf.NFW(), method) for tracers in ([inner, outer], outer))
    assert holds(both.interval("mass", 0.954), 1e12 * u.Msun)
    assert holds(both.interval("concentration", 0.954), 10)
    assert both.covariance[1, 1] < alone.covariance[1, 1] / 4
    assert [p["window"] for p in both.meta["populations"]] == [[2, 30], [80, 300]]


def test_a_large_sample_starts_from_a_share_and_ends_at_the_same_root(monkeypatch):
    tracers = steady(20_000)
    whole = opdf.fit(tracers, opdf.NFW(), "score")
    monkeypatch.setattr(population, "PILOT", 4000)
    monkeypatch.setattr(population, "PART", 3000)
    shared = opdf.fit(tracers, opdf.NFW(), "score")
    assert shared.meta["statistic"] < 1e-5
    assert u.allclose(shared.interval("mass"), whole.interval("mass"), rtol=0.003)


@with_default_and_score
def test_with_no_window_the_edge_tracers_are_named(method):
    mock = steady(100)
    result = opdf.fit(opdf.Tracers.from_spherical(mock.r, mock.v_r, mock.v_t), opdf.NFW(), method)
    assert set(result.left_out) == {f"row {mock.r.argmin()}", f"row {mock.r.argmax()}"}
    assert result.window == (mock.r.min(), mock.r.max())


@with_default_and_score
def test_a_wrong_model_fails_the_test_of_fit(method):
    tracers = steady(30_000, window=[1, 300] * u.kpc, p=6)
    result = opdf.fit(tracers, opdf.NFW(concentration=100), method)
    assert result.goodness.p_value < 0.01
    assert "not in a steady state" in result._repr_html_()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"tracers": steady(7)}, ValueError, "too few tracers: 7 have a velocity and can be used"),
        ({"tracers": np.zeros((9, 6))}, TypeError, "tracers must be Tracers"),
        ({"tracers": []}, ValueError, "too few"),
        ({"model": TRUTH}, ValueError, "no free parameter"),
        ({"model": "nfw"}, TypeError, "wrap it in opdf.Template"),
        ({"method": "best"}, ValueError, "method must be one of distribution, score"),
        ({"method": "mean_phase"}, ValueError, "at most 1 parameter"),
        ({"bins": 5}, TypeError, "takes no bins"),
        ({"resamples": 10**7}, ValueError, "resamples must be"),
    ],
)
def test_bad_input_names_its_cause(change, error, message):
    with pytest.raises(error, match=message):
        opdf.fit(**{"tracers": steady(30), "model": opdf.NFW()} | change)


def test_the_score_sends_line_of_sight_data_to_the_default_or_tracer_mass():
    table = {"projected_r": [1, 2, 3] * u.kpc, "v_los_rest": [4, 5, 6] * KMS}
    with pytest.raises(ValueError, match=r"default method.*tracer_mass"):
        opdf.fit(opdf.Tracers.from_table(table), opdf.NFW(), "score")
