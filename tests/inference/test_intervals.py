import astropy.units as u
import numpy as np
import pytest
from galpy.potential import TwoPowerSphericalPotential
from samples import TRUTH, holds, steady, with_default_and_score
from scipy import optimize, stats

import opdf_galpy as opdf


def least_over_mass(objective, concentration):
    def cost(x):
        return objective(10**x * u.Msun, concentration)

    return optimize.minimize_scalar(cost, bounds=(11, 13.5)).fun


@pytest.mark.parametrize(("n", "level"), [(200, 0.683), (1000, 0.954), (60_000, 0.954)])
def test_an_interval_ends_where_the_profiled_statistic_meets_the_quantile(n, level):
    result = opdf.fit(steady(n, window=[5, 300] * u.kpc), opdf.NFW(), "score")
    rises = [least_over_mass(result.objective, c) for c in result.interval("concentration", level)]
    rises = np.array(rises) - result.meta["statistic"]
    assert rises == pytest.approx([stats.chi2.ppf(level, 1)] * 2, rel=0.05)


def test_the_defaults_band_and_contours_hold_their_share_of_its_objective():
    result = opdf.fit(steady(300, window=[5, 300] * u.kpc), opdf.NFW())
    x, y, rise, levels = result.contours(size=50)
    weights = np.exp([[-result.objective(mass, c) / 2 for mass in x] for c in y])
    weights /= weights.sum()
    assert [weights[rise < level].sum() for level in levels] == pytest.approx(
        [0.68, 0.95, 1], abs=0.03
    )
    masses = np.array(
        [[opdf.NFW(mass, c).enclosed_mass(60 * u.kpc).value for mass in x] for c in y]
    )
    ends = result.enclosed_mass_interval(60 * u.kpc)
    assert [weights[masses < end.value].sum() for end in ends] == pytest.approx(
        [0.16, 0.84], abs=0.03
    )


def test_the_band_and_the_contours_agree_with_a_grid():
    result = opdf.fit(steady(300, window=[5, 300] * u.kpc), opdf.NFW(), "score")
    x, y, rise, levels = result.contours(size=70)
    assert levels == pytest.approx([2.30, 6.18, 11.83], abs=0.01)
    expected = result.objective(x[20], y[30]) - result.meta["statistic"]
    assert rise[30, 20] == pytest.approx(expected, abs=1e-4)
    assert min(rise[0].min(), rise[-1].min(), rise[:, 0].min(), rise[:, -1].min()) > levels[1]
    r = [8, 60, 400] * u.kpc
    inside = [opdf.NFW(x[i], y[j]).enclosed_mass(r).value for j, i in np.argwhere(rise < 3.98)]
    low, high = result.enclosed_mass_interval(r, 0.954)
    assert low.value == pytest.approx(np.min(inside, axis=0), rel=0.025)
    assert high.value == pytest.approx(np.max(inside, axis=0), rel=0.025)
    near = result.enclosed_mass_interval(result.best_radius * [0.4, 1, 2.5])
    assert np.argmin(near[1] / near[0]) == 1


@with_default_and_score
def test_intervals_cover_at_about_their_level(method):
    model = opdf.NFW(concentration=10)
    results = [opdf.fit(steady(400, seed), model, method, scatter=0) for seed in range(150)]
    held = np.mean([holds(result.interval("mass"), 1e12 * u.Msun) for result in results])
    assert 0.58 < held < 0.78


def test_a_narrow_window_gives_a_limit_and_never_a_bound():
    result = opdf.fit(steady(60, window=[40, 60] * u.kpc), opdf.NFW(), "score")
    low, high = result.interval("concentration")
    assert "concentration" in result.limits
    assert low == 0 or high == np.inf
    assert not set(result.meta["bounds"]["concentration"]) & {low.value, high.value}
    assert result.to_dict()["parameters"]["concentration"]["limit"]
    assert "concentration" in " ".join(result.to_dict()["notes"])


def test_the_default_says_that_its_own_prior_closes_a_narrow_window():
    result = opdf.fit(steady(60, window=[40, 60] * u.kpc), opdf.NFW())
    assert result.prior_share("concentration") > 0.55 > result.prior_share(result.best_radius)
    assert "by default" in result.meta["priors"]["concentration"]
    assert any(
        "Set more by priors" in n and "concentration" in n for n in result.to_dict()["notes"]
    )


@pytest.mark.parametrize("method", ["radial_likelihood", "anderson_darling"])
def test_a_calibrated_method_reports_a_limit_too(method):
    result = opdf.fit(steady(30, 1, [40, 60] * u.kpc), opdf.NFW(), method, resamples=30)
    assert "concentration" in result.limits


@with_default_and_score
def test_bounds_that_the_tracers_reject_are_pointed_out(method):
    narrow = opdf.NFW(concentration=opdf.Free(bounds=(1, 3)))
    assert "reject this model" in repr(opdf.fit(steady(1000), narrow, method))
    assert "reject this model" not in repr(opdf.fit(steady(1000), opdf.NFW(), method))


def test_two_free_haloes_of_one_shape_are_not_degenerate():
    model = opdf.NFW(name="inner") + opdf.NFW(name="outer")
    result = opdf.fit(steady(2000, window=[2, 300] * u.kpc), model)
    assert u.allclose(result.enclosed_mass(50 * u.kpc), TRUTH.enclosed_mass(50 * u.kpc), rtol=0.15)


@with_default_and_score
def test_a_fit_that_presses_on_the_users_bound_is_a_limit(method):
    model = opdf.NFW(opdf.Free(bounds=(1e11 * u.Msun, 5e11 * u.Msun)), 10)
    result = opdf.fit(steady(500), model, method)
    assert result.limits == {"mass": "lower"}
    assert "lower limit" in repr(result)


def test_the_users_bounds_on_one_parameter_close_the_intervals_of_the_others():
    model = opdf.NFW(concentration=opdf.Free(bounds=(9, 11)))
    result = opdf.fit(steady(100, window=[10, 30] * u.kpc), model)
    assert result.limits == {"concentration": "unconstrained"}


@with_default_and_score
def test_a_converted_mass_has_its_interval(method):
    flat = opdf.Free(prior=opdf.LogNormal(10, 100))  # a narrower one depends on the definition
    result = opdf.fit(steady(500), opdf.NFW(concentration=flat), method)
    direct = opdf.fit(steady(500), opdf.NFW(concentration=flat, definition="200m"), method)
    leeway = 1e-3 if method == "score" else 0.01  # the default's are medians of different draws
    assert u.allclose(result.halo_mass("200m")[0], direct.parameters["mass"], rtol=leeway)
    leeway = 0.01 if method == "score" else 0.02  # three times the draws' noise at the ends
    assert u.allclose(result.halo_mass_interval("200m"), direct.interval("mass"), rtol=leeway)


@pytest.mark.parametrize("method", ["radial_likelihood", "anderson_darling"])
def test_a_calibrated_region_is_about_as_wide_as_the_real_scatter(method):
    model = opdf.NFW(concentration=10)
    fits = [opdf.fit(steady(200, seed), model, method) for seed in range(40)]
    scatter = np.std([np.log(fit.parameters["mass"].value) for fit in fits])
    widths = [np.log(high / low) / 2 for low, high in (fit.interval("mass") for fit in fits[:3])]
    assert np.mean(widths) == pytest.approx(scatter, rel=0.35)


@pytest.mark.parametrize("method", ["radial_likelihood", "anderson_darling", "empdf"])
def test_every_method_has_contours_that_hold_the_truth(method):
    result = opdf.fit(steady(400, window=[3, 300] * u.kpc), opdf.NFW(), method, resamples=30)
    levels = result.contours(size=5).levels
    assert np.all(np.diff(levels) > 0)
    assert result.objective(TRUTH.parameters) - result.meta["statistic"] < levels[2]


def three_parameters(method):
    def make(amp, a, alpha):
        return TwoPowerSphericalPotential(amp=amp, a=a, alpha=alpha, beta=4)

    free = {"amp": opdf.Free(3e12 * u.Msun), "a": opdf.Free(40 * u.kpc)}
    model = opdf.Family(make, **free, alpha=opdf.Free(1.0, bounds=(0, 2)))
    return opdf.fit(steady(2000, window=[2, 300] * u.kpc), model, method)


def test_the_defaults_contours_of_three_parameters_are_summed_over_the_third():
    result = three_parameters("distribution")
    x, y, rise, levels = result.contours("amp", "a", size=20)
    alphas = np.linspace(0.04, 1.96, 25)
    cube = np.array([[[result.objective(amp, a, k) for k in alphas] for amp in x] for a in y])
    weights = np.exp((cube.min() - cube) / 2).sum(axis=2)
    shares = [weights[rise < level].sum() / weights.sum() for level in levels]
    assert shares == pytest.approx([0.68, 0.95, 1], abs=0.03)


def test_the_scores_contours_of_three_parameters_are_profiled_over_the_third():
    result = three_parameters("score")
    x, y, rise, _ = result.contours("amp", "a", size=3)
    alphas = np.linspace(0, 1.99, 200)
    least = min(result.objective(x[1], y[1], alpha) for alpha in alphas) - result.meta["statistic"]
    assert rise[1, 1] == pytest.approx(least, rel=0.1, abs=0.3)


@with_default_and_score
def test_influence_predicts_what_leaving_a_tracer_out_does(method):
    tracers, model = steady(400), opdf.NFW(concentration=10)
    result = opdf.fit(tracers, model, method)
    table, r = result.influence(), result.best_radius
    for row in np.argsort(table["influence"])[[0, -1]]:
        without = opdf.fit(tracers[np.arange(400) != row], model, method)
        drop = 1 - without.enclosed_mass(r) / result.enclosed_mass(r)
        # The most extreme tracers also shape a fitted f, which is beyond first order.
        leeway = 0.35 if method == "score" else 0.5
        assert drop.value == pytest.approx(table["influence"][row], rel=leeway)


@pytest.mark.parametrize("level", [0, 1, 68.3])
def test_a_level_is_a_probability(level):
    with pytest.raises(ValueError, match="probability"):
        opdf.fit(steady(50), opdf.NFW()).interval("mass", level)


def test_a_rough_statistic_with_a_level_floor_is_not_closed_by_its_stand_in():
    result = opdf.fit(steady(40, 3), opdf.NFW(), "anderson_darling", resamples=30)
    floor = min(result.objective(mass * u.Msun, 0.5) for mass in np.geomspace(1e12, 1e15, 60))
    assert floor - result.meta["statistic"] < 0.5
    assert result.interval("concentration", 0.954)[0] == 0
