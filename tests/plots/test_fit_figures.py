"""The figure for a paper, and the density that it shows."""

import astropy.units as u
import matplotlib.pyplot as plt
import numpy as np
import pytest
from samples import KMS, TRUTH, holds, steady

import opdf_galpy as opdf
from opdf_galpy import plots
from opdf_galpy.studies import mocks

KPC = u.kpc


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def on_sky(size, seed):
    true = steady(size, seed, [0.1, 300] * KPC, r_cut=300 * KPC)
    return mocks.project(true, velocity_error=0 * KMS, rng=seed)


@pytest.fixture(scope="module")
def stars():
    return on_sky(400, 1).with_density("sample")


@pytest.fixture(scope="module")
def result(stars):
    return opdf.fit(stars, opdf.NFW())


@pytest.fixture(scope="module")
def stored(result, tmp_path_factory):
    result.write(path := tmp_path_factory.mktemp("figures") / "fit.ecsv")
    return opdf.FitResult.read(path)


def test_the_density_is_nfws_and_its_band_is_the_range_over_the_region(result, stored):
    r, best = [3, 30, 200] * KPC, result.parameters

    def nfw(parameters, r):
        c, scale = parameters["concentration"].value, parameters["scale_radius"]
        x = (r / scale).value
        own = parameters["mass"] / (np.log1p(c) - c / (1 + c)) / (4 * np.pi * scale**3)
        return own / (x * (1 + x) ** 2)

    assert u.allclose(result.density(r), nfw(best, r), rtol=1e-6)
    each = [result.interval_of(lambda m, at=at: nfw(m.parameters | m.derived(), at)) for at in r]
    exact = u.Quantity([u.Quantity(ends) for ends in each]).T
    band = u.Quantity(result.density_interval(r))
    # interval_of takes 500 of the draws, whose noise at an end is a thirtieth of the interval.
    assert np.all(np.abs(np.log(band / exact)) < np.log(band[1] / band[0]) / 10)
    assert u.allclose(u.Quantity(stored.density_interval(r)), band, rtol=0.015)
    assert holds(result.density_interval(r, 0.954), nfw(TRUTH.parameters | TRUTH.derived(), r))
    with pytest.raises(ValueError, match="above zero"):
        result.density(0 * KPC)


def test_the_points_are_the_samples_own(stars, result):
    ax = plots.dispersion(result)
    r, sigma = ax.containers[0][0].get_xydata().T
    assert np.sqrt(np.mean(sigma**2)) == pytest.approx(stars.v_los_rest.value.std(), rel=0.03)
    assert np.interp(r, *ax.lines[0].get_data()) == pytest.approx(sigma, rel=0.3)
    r, density = plots.surface_density(result).containers[0][0].get_xydata().T
    radii = stars.projected_r.value
    counted = np.sum((radii > 30) & (radii < 60)) / (np.pi * (60**2 - 30**2))
    assert density[(r > 30) & (r < 60)].mean() == pytest.approx(counted, rel=0.25)


def test_the_sheet_suits_the_data_and_a_stored_result_gives_the_same_curves(result, stored):
    live, read = plots.fit_sheet(result), plots.fit_sheet(stored)
    assert (len(live.axes), len(read.axes)) == (8, 6)
    assert f"p = {result.p_value:.2g}" in live.get_suptitle()
    for mine, theirs in zip(live.axes[:3] + live.axes[4:], read.axes, strict=False):
        for one, other in zip(mine.lines, theirs.lines, strict=True):
            np.testing.assert_allclose(one.get_xydata(), other.get_xydata(), rtol=1e-3)
    older = opdf.fit(steady(100), opdf.NFW(), "score")
    assert len(plots.fit_sheet(older).axes) == 2
    for figure in plots.anisotropy, plots.dispersion, plots.counts, plots.velocities:
        with pytest.raises(ValueError, match="default method"):
            figure(older)


def test_each_population_has_its_own_anisotropy():
    both = [steady(1500, 1, beta=0.6), steady(1500, 2, [40, 300] * KPC, beta=-1)]
    result = opdf.fit(both, opdf.NFW())
    radial, tangential = plots.anisotropy(result).lines[1:]
    assert np.interp(100, *radial.get_data()) == pytest.approx(0.6, abs=0.1)
    assert np.interp(100, *tangential.get_data()) == pytest.approx(-1, abs=0.3)
    assert tangential.get_xdata().min() == 40
    alone = plots.anisotropy(result, population=1).lines[1]
    assert alone.get_ydata() == pytest.approx(tangential.get_ydata())
    with pytest.raises(ValueError, match="population must be"):
        plots.anisotropy(result, population=2)


def test_the_phase_figures_allow_for_errors():
    true = steady(2500, 3, [10, 150] * KPC)
    seen = mocks.observe(true, pm_error=0.6 * u.mas / u.yr, window=[20, 100] * KPC, rng=3)

    def unevenness(errors):
        heights = plots.phase_histogram(seen, TRUTH, errors=errors).patches[1].get_data().values
        return np.var(heights) * len(seen) / (len(heights) - 1)

    assert unevenness(True) < 2.5 < 4 < unevenness(False)
    residuals = opdf.studies.radial_counts(seen, TRUTH)["residual"]
    assert np.abs(residuals).max() < 3
