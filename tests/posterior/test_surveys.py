"""Surveys of the Milky Way: their selection, a density from elsewhere, and wrong distances."""

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import Galactocentric
from astropy.table import QTable, vstack
from samples import KMS, TRUTH, holds, ideal, steady
from views import MASYR, assert_recovered, notes, spectra, width

import opdf_galpy as opdf
from opdf_galpy.cli.main import main
from opdf_galpy.studies import mocks

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
WINDOW, R, SCALED = [20, 80] * u.kpc, 35 * u.kpc, opdf.NFW(concentration=10)


@pytest.fixture(scope="module")
def true():
    return steady(60_000, 3, [6, 200] * u.kpc, beta=0.5, p=7)


@pytest.fixture(scope="module")
def table(true):
    """Every star as the Sun sees it, with nothing declared."""
    seen = mocks.observe(true, pm_error=0.05 * MASYR, window=[6, 200] * u.kpc, rng=1).observables
    seen["mag"] = np.random.default_rng(0).normal(0, 1, len(seen))
    seen["mag"] += 5 * np.log10(seen["distance"].value) + 10
    return seen


def read(table, count=None, **options):
    return opdf.Tracers.from_table(table, **options).within(*WINDOW)[:count]


@pytest.fixture(scope="module")
def thinned(table):
    """A soft limit, which is deeper in the north."""
    depth = 16.5 + (table["dec"] > 0) + np.random.default_rng(1).logistic(0, 0.3, len(table))
    return read(table[table["mag"] < depth], 800)


def profile(true):
    edges = np.geomspace(16, 100, 11)
    r, counts = np.sqrt(edges[1:] * edges[:-1]), np.histogram(true.r.value, edges)[0]
    return {"r": r * u.kpc, "density": counts / r**3, "density_error": np.sqrt(counts) / r**3}


def slope_of(true):
    known = profile(true)
    return -np.polyfit(np.log(known["r"].value[1:-1]), np.log(known["density"][1:-1]), 1)[0]


@pytest.mark.parametrize("method", ["distribution", "score"])
def test_a_catalogue_that_says_nothing_of_its_selection_is_asked(table, method):
    stars = read(table, 100)
    with pytest.raises(ValueError, match=r"(?s)complete=True.*with_limits.*with_density"):
        opdf.fit(stars, SCALED, method)
    with pytest.raises(ValueError, match="population 2"):
        opdf.fit([steady(50), stars], SCALED, method)
    said = opdf.fit(stars, SCALED, method, complete=True, errors=False).parameters["mass"]
    declared = stars.with_completeness(lambda r: 1.0)
    found = opdf.fit(declared, SCALED, method, errors=False).parameters["mass"]
    assert u.isclose(found, said, rtol=0.02)


def test_an_unknown_selection_makes_a_sample_too_heavy(thinned):
    low, _ = ideal(thinned, opdf.NFW(), complete=True).enclosed_mass_interval(R, 0.997)
    assert low > TRUTH.enclosed_mass(R)


@pytest.mark.parametrize("kind", ["power law", "radial table", "catalogue"])
def test_a_density_from_elsewhere_mends_that(kind, true, table, thinned):
    photometry = read(table["ra", "dec", "distance", "distance_error", "mag"])
    density = {
        "power law": opdf.PowerLaw(opdf.Normal(slope_of(true), 0.1)),
        "radial table": profile(true),
        "catalogue": photometry.with_limits(magnitude_max=19),
    }[kind]
    result = ideal(thinned.with_density(density), opdf.NFW())
    assert holds(result.enclosed_mass_interval(R, 0.954), TRUTH.enclosed_mass(R))
    assert width(result, R) < 0.04 and result.p_value > 0.01
    assert f"a {kind} gives their density" in notes(result)


def test_the_slope_and_its_error_reach_the_mass_as_in_jeans_equation(true, thinned):
    slope = slope_of(true)
    laws = slope - 0.3, slope + 0.3, opdf.Normal(slope, 0.4)
    low, high, loose = (ideal(thinned[:200].with_density(opdf.PowerLaw(s)), SCALED) for s in laws)
    gain = np.log(high.enclosed_mass(R) / low.enclosed_mass(R)).value / 0.6
    assert gain == pytest.approx(1 / (slope - 2 * 0.5), rel=0.4)
    assert width(loose, R) > 1.15 * width(low, R)


def test_limits_in_magnitude_are_bright_and_faint_and_vary_by_field(table):
    stars = read(table, 4000)
    faint = np.where(stars.table["dec"] > 0, 18.0, 17.0)
    limited = stars.with_limits(magnitude_min=16, magnitude_max=faint)
    inside = (stars.magnitudes.value > 16) & (stars.magnitudes.value < faint)
    assert (len(limited), len(limited.excluded)) == (inside.sum(), (~inside).sum())
    assert set(limited.excluded.values()) == {"too bright", "too faint"}
    absolute = limited.magnitudes.value - 5 * np.log10(limited.observables["distance"].value) - 10
    ends = [opdf.distance_limit(absolute, limit).value for limit in (16, faint[inside])]
    assert limited.rows["distance_limits"] == pytest.approx(np.transpose(ends))
    assert_recovered(ideal(limited, opdf.NFW()), R, 0.04)


def test_blue_stragglers_are_found_and_change_nothing(table):
    wrong = table.copy()
    wrong["name"] = ["straggler"] * len(wrong)
    wrong["distance"] *= 2.5
    wrong["distance_error"] *= 2.5
    clean = read(table, 900)
    mixed = read(vstack([clean.table, read(wrong, 100).table]))
    without, result = (ideal(each, SCALED, complete=True) for each in (clean, mixed))
    assert u.isclose(result.enclosed_mass(R), without.enclosed_mass(R), rtol=0.035)
    found = result.meta["populations"][0]["misplaced"]
    assert (found["share"], found["factor"]) == pytest.approx((0.1, 2.5), rel=0.2)
    assert result.membership[900:].mean() < 0.3 and "blue stragglers" in notes(result)
    assert "blue stragglers" not in notes(without)
    ignored = ideal(mixed, SCALED, complete=True, interlopers=False)
    assert ignored.enclosed_mass(R) > 1.15 * without.enclosed_mass(R)


def stretched(table, factor):
    table = table.copy()
    table["distance"] *= factor
    table["distance_error"] *= factor
    return table


def test_a_fixed_distance_scale_is_the_same_as_other_distances(table):
    near, law = read(stretched(table, 1 / 1.2), 300), opdf.PowerLaw(4)
    right = opdf.Tracers.from_table(stretched(near.table, 1.2)).within(20 * u.kpc, 100 * u.kpc)
    scaled, plain, wrong = (
        ideal(each.with_density(law), SCALED).enclosed_mass(R)
        for each in (near.with_distance_scale(1.2), right, near)
    )
    assert u.isclose(scaled, plain, rtol=0.015) and not u.isclose(wrong, plain, rtol=0.04)


def test_the_suns_reflex_measures_the_distance_scale(table):
    stars = read(stretched(table, 1.1), 1000).with_distance_scale(opdf.Normal(1, 0.1))
    result = ideal(stars, SCALED, complete=True)
    scale, error = result.meta["populations"][0]["distance_scale"]
    assert abs(scale - 1 / 1.1) < 2 * error < 0.05
    assert holds(result.enclosed_mass_interval(R, 0.954), TRUTH.enclosed_mass(R))


@pytest.mark.parametrize("clumps", [1.0, 3.0])
def test_a_saturated_sample_fits_its_scale_on_a_share_and_its_mass_on_all(
    table, monkeypatch, clumps
):
    monkeypatch.setattr("opdf_galpy.posterior.sample.SATURATED", 700)
    monkeypatch.setattr("opdf_galpy.inference.solutions.distribution.clumping", lambda *_: clumps)
    stars = read(stretched(table, 1.1), 2800).with_distance_scale(opdf.Normal(1, 0.1))
    result = opdf.fit(stars, SCALED, complete=True)
    scale, error = result.meta["populations"][0]["distance_scale"]
    assert abs(scale - 1 / 1.1) < 2 * error < 0.05 and result.meta["convergence"]["converged"]
    fixed = opdf.fit(stars.with_distance_scale(scale), SCALED, complete=True)
    assert u.isclose(result.enclosed_mass(R), fixed.enclosed_mass(R), rtol=0.01)
    assert len(result.objective.solution.fit.points[0][0].shift) == 2800
    assert len(result.objective.solution.samples[0].stand_in().rows) == 700


def test_without_proper_motions_the_scales_error_stays_and_widens_the_mass(table):
    stars = read(table["ra", "dec", "distance", "distance_error", "radial_velocity"], 1000)
    options = {"complete": True, "anisotropy": opdf.Normal(0.5, 0.01)}
    plain = ideal(stars, SCALED, **options)
    doubted = ideal(stars.with_distance_scale(opdf.Normal(1, 0.15)), SCALED, **options)
    assert doubted.meta["populations"][0]["distance_scale"][1] > 0.1
    assert width(doubted, R) > width(plain, R)


def test_the_suns_velocity_is_fitted(table):
    stars = read(table, 1000, frame=Galactocentric(galcen_v_sun=[12.9, 215, 7.78] * KMS))
    velocity = opdf.Normal([12.9, 215, 7.78] * KMS, [0, 30, 0] * KMS)
    sun = opdf.Sun(opdf.Normal(8.122 * u.kpc, 0.1 * u.kpc), velocity)
    found = ideal(stars, SCALED, complete=True, sun=sun).meta["sun"]
    speed, error = found["velocity"][1]
    assert abs(speed - 245.6) < 2 * error < 10
    assert found["distance"] == pytest.approx([8.122, 0.1], abs=0.05)


def test_the_command_takes_each_declaration(true, thinned, tmp_path, capsys):
    thinned[:150].table.write(path := tmp_path / "stars.ecsv")
    QTable(profile(true)).write(density := tmp_path / "density.csv")
    start = f"fit {path} --window 20 80 --concentration 10"
    assert main(start.split()) != 0 and "--slope" in capsys.readouterr().err
    for options, words in {
        "--slope 2.3 0 --outer-slope 4.6 0.2 --break-radius 27 2": "break radius in kpc",
        f"--density {density} --density-unit r=kpc --lmc 1e11": "LMC came (1e+11 Msun)",
        "--magnitude-limits 15 17 --distance-scale 1 0.05": "too faint",
        "--complete --sun-errors 0.03 3 1.4 0": "The Sun was fitted",
    }.items():
        assert not main(f"{start} {options}".split())
        assert words in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: opdf.PowerLaw(-4.2), "from 0 to 12"),
        (lambda s: opdf.PowerLaw(2, 4), "break_radius"),
        (lambda s: opdf.PowerLaw(2, 4, 27), "no unit"),
        (lambda s: s.with_density(3 * u.kpc), "PowerLaw"),
        (lambda s: s.with_density({"r": [20, 40, 80] * u.kpc, "density": [1, 2, 3]}), "rises"),
        (lambda s: spectra(30).with_density(opdf.PowerLaw(4)), "from inside"),
        (lambda s: opdf.fit(s.with_density(opdf.PowerLaw(4)), SCALED, "score"), "default method"),
        (
            lambda s: opdf.fit(
                s.with_density({"r": [2, 4, 8] * u.pc, "density": [3, 2, 1]}), SCALED
            ),
            "misses the tracers' range",
        ),
        (
            lambda s: opdf.fit(read(s.table["ra", "dec", "distance"]), SCALED, complete=True),
            'name it, as in columns={"radial_velocity"',
        ),
        (lambda s: opdf.phase_test(s.with_density(opdf.PowerLaw(4)), TRUTH), "fair sample"),
        (lambda s: opdf.tracer_mass(s.with_density(opdf.PowerLaw(4)), alpha=0.5), "give gamma"),
        (lambda s: s.with_distance_scale(opdf.Normal(1, 5)), "known to 25%"),
        (lambda s: steady(30).with_distance_scale(1.1), "on the sky"),
        (lambda s: s.with_limits(magnitude_min=18, magnitude_max=15), "the bright limit"),
        (lambda s: s.with_limits(magnitude_max=5), "magnitudes run from"),
        (lambda s: opdf.Sun(velocity=opdf.Normal([11, 12, 7] * KMS, 1 * KMS)), "whole velocity"),
        (lambda s: opdf.fit(steady(30), SCALED, sun=opdf.Sun(8 * u.kpc)), "on the sky"),
    ],
)
def test_bad_declarations_name_the_fix(call, message, table):
    with pytest.raises(ValueError, match=message):
        call(read(table, 60))
