"""The scatter of real systems, the outskirts of haloes, the verdict, and data against the fit."""

import astropy.units as u
import h5py
import numpy as np
import pytest
from samples import KMS, WINDOW, ideal, steady
from views import (
    MASYR,
    PROPER_MOTION,
    blanked,
    dwarf,
    from_the_sun,
    notes,
    on_the_sky,
    spectra,
    width,
)

import opdf_galpy as opdf
from opdf_galpy.studies import mocks
from opdf_galpy.tracers.shape import ellipticity_of

R = 0.55 * u.kpc


@pytest.mark.parametrize(("count", "scatter"), [(100, 0.1), (2000, 0.05), (200_000, 0.1)])
def test_the_scatter_is_added_once_in_quadrature(count, scatter):
    plain, real = (opdf.fit(steady(count), opdf.NFW(), scatter=each) for each in (0, scatter))
    r = np.median(steady(count).r)
    assert width(real, r) == pytest.approx(np.hypot(width(plain, r), scatter), rel=0.08)
    assert abs(np.log10(real.enclosed_mass(r) / plain.enclosed_mass(r))) < 0.15 * scatter
    assert np.log10(real.sample().enclosed_mass(r).value).std() == pytest.approx(
        width(real, r), rel=0.1
    )
    low, high = real.enclosed_mass_interval(r, statistical=True)
    assert np.log10(float(high / low)) / 2 == pytest.approx(width(plain, r), rel=0.02)
    assert real.meta["convergence"]["converged"]


def test_it_is_on_by_default_and_depends_on_what_was_measured(tmp_path):
    stars = spectra(1000).with_density("sample")
    real, plain = opdf.fit(stars, opdf.NFW()), ideal(stars, opdf.NFW())
    levels = [each.meta["scatter"]["level"] for each in (real, opdf.fit(dwarf(300), opdf.NFW()))]
    assert levels[0] > 5 * levels[1] > 0 and width(real, R) > 3 * width(plain, R)
    j = [each.j_factor_interval(1 * u.deg, distance=80 * u.kpc) for each in (real, plain)]
    assert np.log10(j[0][1] / j[0][0]) > 3.5 * levels[0] > np.log10(j[1][1] / j[1][0])
    assert "statistical part" in repr(real) and "ideal system" in repr(plain)
    real.write(tmp_path / "fit.ecsv")
    assert repr(opdf.FitResult.read(tmp_path / "fit.ecsv")) == repr(real)
    cluster = opdf.fit(stars, opdf.Stars(1 * u.kpc))
    assert cluster.meta["scatter"]["kind"] == "a star cluster" and width(cluster, R) < 0.05


def test_a_limit_stays_a_limit():
    stars = spectra(30, velocity_error=60 * KMS).with_density(0.4 * u.kpc)
    fits = opdf.fit(stars, opdf.NFW()), ideal(stars, opdf.NFW())
    real, plain = (each.enclosed_mass_interval(R, 0.95) for each in fits)
    assert max(real[0], plain[0]) < plain[1] / 100 and u.isclose(real[1], plain[1], rtol=0.25)


@pytest.mark.parametrize(("method", "scatter"), [("distribution", -1), ("score", 0.1)])
def test_a_bad_scatter_is_refused(method, scatter):
    with pytest.raises(ValueError, match="scatter"):
        opdf.fit(steady(50), opdf.NFW(), method, scatter=scatter)


@pytest.mark.parametrize("ratio", [1, 0.7, 0.4])
def test_the_ellipticity_is_that_of_the_positions(ratio):
    x, y = np.random.default_rng(0).standard_t(4, (5000, 1)).T * np.random.default_rng(1).normal(
        size=(2, 5000)
    )
    rows = {"ra": 50 + 0.1 * (x + ratio * y), "dec": 0.1 * (x - ratio * y)}
    assert ellipticity_of(rows, {"ra": 50, "dec": 0}) == pytest.approx(1 - ratio, abs=0.06)


def test_a_flatter_host_has_more_scatter():
    table, _ = on_the_sky(dwarf(200), 80 * u.kpc)
    host = {"ra": np.median(table["ra"]), "dec": np.median(table["dec"]), "distance": 80}
    table = {name: table[name] for name in ("ra", "dec", "radial_velocity")}
    round_, flat = (
        opdf.fit(
            opdf.Tracers.from_table(table, host=host | more).with_density("sample"), opdf.NFW()
        )
        for more in ({}, {"ellipticity": 0.6})
    )
    assert round_.meta["scatter"]["ellipticity"] < 0.3 and width(flat, R) > 1.1 * width(round_, R)


def test_tng_haloes_in_projection_are_not_too_heavy(data):
    with h5py.File(data / "tng100" / "hosts.hdf5") as file:
        hosts, subhaloes, misses = file["hosts"][:24], file["subhaloes"][:], []
    for host in hosts[::2]:
        own = subhaloes[subhaloes["host"] == host["host"]]
        table = {"projected_r": np.hypot(own["x"], own["y"]) * u.kpc, "v_los_rest": own["v_z"]}
        seen = opdf.Tracers.from_table(table).within(
            *[0.05, 1] * u.kpc * host["r200c"], projected=True
        )
        result = opdf.fit(seen.subsample(400, 0).with_density("sample"), opdf.NFW())
        misses.append(np.log10(result.enclosed_mass(host["r500c"] * u.kpc).value / host["m500c"]))
    assert abs(np.mean(misses)) < 0.05 and "falling in" in notes(result)


def test_comas_mass_does_not_depend_on_the_window(data):
    galaxies = opdf.Tracers.read(data / "other/coma.dat", columns={"projected_r": "R"})
    inner, whole = (
        opdf.fit(
            galaxies.within(0 * u.Mpc, edge, projected=True).with_density("sample"), opdf.NFW()
        )
        for edge in [1.5, 3] * u.Mpc
    )
    r = 1.5 * u.Mpc
    apart = np.log10(inner.enclosed_mass(r) / whole.enclosed_mass(r))
    assert abs(apart) < min(np.hypot(width(inner, r), width(whole, r)), 0.1)


def test_populations_that_disagree_are_said_to():
    heavy = mocks.steady_state(opdf.NFW(2e12 * u.Msun, 10), 500, WINDOW, rng=3)
    result, fine = (opdf.fit([steady(500), other], opdf.NFW()) for other in (heavy, steady(500, 3)))
    assert result.p_value < 1e-3 and fine.p_value > 0.05
    assert "populations disagree" in notes(result) and "disagree" not in notes(fine)


def test_the_disagreement_is_that_between_the_populations_own_fits():
    light, misses = ideal(steady(500), opdf.NFW()), []
    for seed in (3, 4, 5, 6):
        heavy = mocks.steady_state(opdf.NFW(2e12 * u.Msun, 10), 500, WINDOW, rng=seed)
        said = opdf.fit([steady(500), heavy], opdf.NFW()).meta["agreement"]["log_masses"]
        r = np.median(heavy.r)
        ratio = ideal(heavy, opdf.NFW()).enclosed_mass(r) / light.enclosed_mass(r)
        misses.append(np.diff(said) - np.log(float(ratio)))
    assert abs(np.mean(misses)) < 0.07


def test_only_members_count_toward_saturation(monkeypatch):
    monkeypatch.setattr("opdf_galpy.posterior.sample.SATURATED", 200)
    for share, saturated in [(0.1, True), (0.7, False)]:
        stars = spectra(400, interlopers=share).with_density(0.4 * u.kpc)
        assert opdf.fit(stars, opdf.NFW(concentration=15)).meta["saturated"] == saturated


def test_the_sheet_has_the_notes_verdict():
    result = opdf.fit(steady(3000), opdf.NFW(concentration=60))
    title = " ".join(opdf.plots.fit_sheet(result).get_suptitle().split())
    assert result.p_value < 0.01 and "REJECTED" in title and result.to_dict()["notes"][0] in title


def motions_only():
    table, host = on_the_sky(dwarf(600), 80 * u.kpc)
    table |= {f"{name}_error": np.full(600, 0.01) * MASYR for name in PROPER_MOTION}
    table = blanked(table, True, "distance", "radial_velocity")
    return opdf.Tracers.from_table(table, host=host).with_density("sample")


@pytest.mark.parametrize(
    ("make", "components"),
    [(lambda: steady(1000), 2), (lambda: from_the_sun(1200), 3), (motions_only, 2)],
    ids=["exact", "halo stars", "proper motions"],
)
def test_the_data_scatter_about_a_true_fit_as_it_predicts(make, components):
    tracers = make()
    result = ideal(tracers, opdf.NFW())
    (found,) = result.predicted
    assert len(found["dispersions"]) == len(found["shapes"]) == components
    for kind in ("dispersions", "shapes"):
        value, model, error = (
            np.concatenate([each[key] for each in found[kind].values()])
            for key in ("value", "model", "error")
        )
        assert 0.5 < np.std(((value - model) / (error + 1e-3))[error > 0]) < 1.4
    if counts := found["counts"]:
        pulls = np.subtract(counts["value"], counts["model"]) / np.sqrt(counts["model"])
        assert pulls.std() < 1.4 and sum(counts["value"]) == pytest.approx(len(tracers), rel=0.01)
    assert len(opdf.plots.fit_sheet(result).axes) >= 7
    radii = tracers.r if counts else tracers.projected_r
    assert np.quantile(radii, 0.02) < result.best_radius < 1.5 * np.quantile(radii, 0.98)
