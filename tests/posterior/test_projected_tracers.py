"""The default method on a host that is seen from outside."""

import pickle

import astropy.units as u
import numpy as np
import pytest
from galpy.df import isotropicPlummerdf
from galpy.potential import PlummerPotential
from samples import KMS, holds, ideal
from views import (
    DWARF,
    PROPER_MOTION,
    assert_recovered,
    assert_unbiased,
    blanked,
    dwarf,
    notes,
    on_the_sky,
    spectra,
    width,
)

import opdf_galpy as opdf

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
R = 0.55 * u.kpc  # about 1.3 half-light radii


def fitted(tracers, density="sample", **options):
    return ideal(tracers.with_density(density), opdf.NFW(), **options)


def columns(tracers):
    return {key: getattr(tracers, key) for key in ("projected_r", "v_los_rest", "v_los_rest_error")}


@pytest.fixture(scope="module")
def fair():
    return fitted(spectra(600))


@pytest.fixture(scope="module")
def photometry():
    return spectra(8000, 5)


@pytest.mark.parametrize("beta", [-1, 0, 0.5])
def test_the_mass_near_the_half_light_radius_whatever_the_anisotropy(beta):
    result = fitted(spectra(1000, 2, beta=beta))
    r = 1.3 * np.median(spectra(1000, 2, beta=beta).projected_r)
    assert_recovered(result, r, 0.06, DWARF)
    assert holds(result.anisotropy_interval(r, 0.954), beta)
    assert result.goodness.p_value > 0.001
    assert "poorly fitted" not in notes(result)


@pytest.mark.parametrize("form", ["tracers", "positions", "table"])
def test_spectra_that_favour_the_centre_are_put_right_by_photometry(form, photometry):
    seen = spectra(2500, targeted=lambda r: 1 / (1 + (r / (0.2 * u.kpc)) ** 2))
    edges = np.geomspace(0.02, 4, 25) * u.kpc
    counts, area = np.histogram(photometry.projected_r, edges)[0].clip(1), np.diff(edges**2)
    table = {"projected_r": np.sqrt(edges[1:] * edges[:-1]), "surface_density": counts / area}
    density = {
        "tracers": photometry,
        "positions": {"projected_r": photometry.projected_r},
        "table": table | {"surface_density_error": np.sqrt(counts) / area},
    }[form]
    assert np.median(seen.projected_r) < 0.6 * np.median(photometry.projected_r)
    assert_recovered(fitted(seen, density), R, 0.08, DWARF)


def test_a_half_light_radius_serves_for_galpys_plummer_sphere():
    np.random.seed(0)  # noqa: NPY002 (galpy takes no generator)
    sphere = PlummerPotential(3e7 * u.Msun, 0.3 * u.kpc)
    stars = opdf.Tracers.from_galpy(isotropicPlummerdf(sphere, ro=8, vo=220).sample(n=3200))
    seen = opdf.studies.mocks.project(stars, velocity_error=1 * KMS, rng=1)
    parts = [seen[k::4].with_density(0.3 * u.kpc) for k in range(4)]
    result, *others = (ideal(each, opdf.Template(sphere)) for each in parts)
    assert_unbiased([result, *others], 0.4 * u.kpc, 0.06, opdf.Fixed(sphere))
    profile = result.meta["populations"][0]["projected"]["dispersion"]
    expected = np.sqrt(3 * np.pi / 64 * 4.301e-6 * 3e7 / np.hypot(0.3, [0.15, 0.5]))
    assert np.interp([0.15, 0.5], profile["r"], profile["value"]) == pytest.approx(expected, 0.1)


@pytest.mark.parametrize(("share", "error"), [(0.15, 0.07), (0.85, 0.15)])
def test_interlopers_are_fitted_and_named(share, error, photometry):
    seen = spectra(800, interlopers=share, window=[0, 2] * u.kpc)
    result, foreign = fitted(seen, photometry), np.strings.startswith(seen.names, "interloper")
    assert_recovered(result, R, error, DWARF)
    named = np.isin(seen.names, list(result.outliers))
    assert np.sum(named & foreign) > 0.7 * foreign.sum()
    assert np.sum(named & ~foreign) < 0.04 * len(seen)


def test_memberships_remove_interlopers_that_velocities_cannot(photometry):
    seen = spectra(1000, interlopers=0.3, interloper_dispersion=25 * KMS, window=[0, 1.5] * u.kpc)
    foreign = np.strings.startswith(seen.names, "interloper")
    told = fitted(seen.with_membership(np.where(foreign, 0.001, 0.999)), photometry)
    alone = fitted(seen[~foreign], photometry)
    assert u.isclose(told.enclosed_mass(R), alone.enclosed_mass(R), rtol=0.05)
    assert_recovered(told, R, 0.07, DWARF)


def test_the_systemic_velocity_is_fitted(fair):
    table = columns(spectra(600))
    table["v_los_rest"] = table["v_los_rest"] + 8 * KMS
    moving = fitted(opdf.Tracers.from_table(table))
    found = moving.meta["populations"][0]["systemic"]
    assert found["error"] == pytest.approx(table["v_los_rest"].std().value / np.sqrt(600), rel=0.2)
    assert found["offset"] == pytest.approx(8, abs=3 * found["error"])
    assert u.isclose(moving.enclosed_mass(R), fair.enclosed_mass(R), rtol=0.01)
    assert "systemic velocity was fitted" in notes(moving)


def test_errors_as_large_as_the_dispersion_are_taken_out():
    result = fitted(spectra(1500, velocity_error=12 * KMS))
    assert_recovered(result, R, 0.08, DWARF)
    assert result.uncorrected.enclosed_mass(R) > 1.5 * DWARF.enclosed_mass(R)


@pytest.mark.parametrize(
    "lacking",
    [("distance",), ("distance", "radial_velocity"), PROPER_MOTION, ("distance", *PROPER_MOTION)],
    ids=" ".join,
)
def test_a_catalogue_on_the_sky_with_any_coordinates(lacking, fair):
    results = []
    for seed in range(3):
        table, host = on_the_sky(dwarf(600, seed), 80 * u.kpc)
        table = {name: column for name, column in table.items() if name not in lacking}
        results.append(result := fitted(opdf.Tracers.from_table(table, host=host)))
    assert_unbiased(results, R, 1.3 * width(fair, R), DWARF)
    if "pm_dec" in table:  # which measures the anisotropy
        assert holds(result.anisotropy_interval(R, 0.954), 0)
        assert np.ptp(result.anisotropy_interval(R)) < 0.7 * np.ptp(fair.anisotropy_interval(R))


def test_proper_motions_for_some_rows_are_used(fair):
    table, host = on_the_sky(dwarf(600), 80 * u.kpc)
    table = blanked(blanked(table, True, "distance"), np.arange(600) % 2, *PROPER_MOTION)
    result = fitted(opdf.Tracers.from_table(table, host=host))
    assert (result.meta["tracers"], result.left_out) == (600, {})
    assert_recovered(result, R, width(fair, R), DWARF)


def test_influence_predicts_what_leaving_a_star_out_does(photometry):
    seen, model = spectra(200).with_density(photometry), opdf.NFW(concentration=15)
    result = ideal(seen, model)
    table = result.influence(R)
    row = table[np.argmax(table["influence"])]
    without = ideal(seen.exclude([row["name"]]), model)
    drop = 1 - without.enclosed_mass(R) / result.enclosed_mass(R)
    assert drop.value == pytest.approx(row["influence"], rel=0.35)


def test_a_projected_result_is_stored_and_pickled_whole(fair, tmp_path):
    fair.write(tmp_path / "fit.ecsv")
    for back in (opdf.FitResult.read(tmp_path / "fit.ecsv"), pickle.loads(pickle.dumps(fair))):
        assert (back.meta, back.interval("mass")) == (fair.meta, fair.interval("mass"))
        assert back.anisotropy_interval(R) == fair.anisotropy_interval(R)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: spectra(7).with_density(0.4 * u.kpc), "too few tracers: 7 have a velocity"),
        (lambda: spectra(50), "rarely fair in radius.*with_density"),
        (lambda: spectra(50).with_density(0.4 * u.pc), "misses the tracers' range"),
        (lambda: spectra(50).with_density(400 * u.kpc), "misses the tracers' range"),
        (lambda: spectra(50).with_membership(np.full(50, 95.0)), "membership"),
        (
            lambda: spectra(50).with_density("sample").with_membership(np.zeros(50)),
            "membership is zero",
        ),
    ],
)
def test_what_cannot_be_fitted_names_its_cause(make, message):
    with pytest.raises(ValueError, match=message):
        ideal(make(), opdf.NFW())


def test_a_few_stars_near_zero_are_not_taken_for_a_cold_core_among_interlopers():
    v, ones = np.array([*range(-3, 4)] * 3 + [*range(-16, 17, 2)], float), np.ones(38)
    r = np.random.default_rng(0).uniform(0.1, 1, len(v))
    table = {"projected_r": r * u.kpc, "v_los_rest": v * KMS, "v_los_rest_error": 3 * ones * KMS}
    assert not fitted(opdf.Tracers.from_table(table), 0.4 * u.kpc).outliers
