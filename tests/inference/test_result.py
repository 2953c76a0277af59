"""A result on the screen and in a file."""

import json
import pickle
from dataclasses import replace

import astropy.units as u
import numpy as np
import pytest
from astropy.table import QTable
from galpy.potential import HernquistPotential, evaluaterforces
from samples import WINDOW, steady

import opdf_galpy as opdf
from opdf_galpy.studies import mocks
from opdf_galpy.units import G

RADII = [7, 33, 100, 420] * u.kpc


@pytest.fixture(scope="module")
def result():
    tracers = mocks.observe(steady(120, window=[15, 400] * u.kpc), window=WINDOW, rng=0)
    bulge = opdf.Fixed(HernquistPotential(amp=2e10 * u.Msun, a=1 * u.kpc), name="<b>$x$")
    prior = opdf.Free(prior=opdf.LogNormal(10, 0.3))
    return opdf.fit(
        tracers,
        opdf.NFW(concentration=prior, definition="vir", redshift=0.5) + bulge,
        uncorrected=True,
    )


@pytest.fixture(scope="module")
def path(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("result") / "fit.ecsv"
    result.write(path)
    return path


def test_a_result_records_how_it_was_made(result):
    meta = json.loads(json.dumps(result.to_dict(), allow_nan=False))["meta"]
    assert (meta["method"], meta["mass_definition"], meta["redshift"]) == (
        "distribution",
        "vir",
        0.5,
    )
    assert (meta["window"], meta["cosmology"]["name"]) == ([20, 300], "Planck18")
    assert "Galactocentric" in meta["frame"]
    assert "1507.00769" in result.references[0]


def test_the_displays_show_the_same_numbers_and_names_stay_text(result):
    cell = f"{result.parameters['virial_radius'].value:.0f}"
    assert cell in repr(result)
    assert f"<td>{cell}</td>" in result._repr_html_()
    assert "errors ignored" in repr(result)
    assert "<b>" not in result._repr_html_()


def test_a_negative_radius_has_no_mass(result):
    for each in result, result.sample(), result.uncorrected:
        with pytest.raises(ValueError, match="r must not be negative"):
            each.enclosed_mass(-5 * u.kpc)


def test_an_interval_or_a_region_of_the_wrong_shape_is_refused(result):
    with pytest.raises(ValueError, match="must give one number"):
        result.interval_of(lambda model: model.enclosed_mass(RADII))
    with pytest.raises(ValueError, match="size must be a whole number"):
        result.contours(size=11.0)


def test_a_prior_that_populations_share_is_stated_once():
    both = opdf.fit([steady(60, 1), steady(60, 2)], opdf.NFW(), anisotropy=opdf.Normal(0, 0.3))
    assert str(both).count("Prior on the anisotropy") == 1


def test_a_virial_radius_beyond_the_tracers_is_pointed_out():
    near, far = (steady(2000, window=[5, edge] * u.kpc) for edge in (100, 400))
    assert "beyond the outermost tracer" in repr(opdf.fit(near, opdf.NFW()))
    assert "beyond the outermost tracer" not in repr(opdf.fit(far, opdf.NFW()))


def test_a_stored_result_comes_back_whole(result, path):
    back = opdf.FitResult.read(path)
    assert (back.parameters, back.meta) == (result.parameters, result.meta)
    assert np.array_equal(back.covariance, result.covariance)
    assert back.uncorrected.parameters == result.uncorrected.parameters
    assert u.allclose(
        back.uncorrected.enclosed_mass(RADII), result.uncorrected.enclosed_mass(RADII)
    )
    assert u.allclose(back.halo_mass("200m")[0], result.halo_mass("200m")[0])
    for level in (0.683, 0.954):
        for name in result.parameters:
            assert back.interval(name, level) == result.interval(name, level)
        bands = (fit.enclosed_mass_interval(RADII, level) for fit in (back, result))
        assert u.allclose(*bands, rtol=0.01)


def test_a_stored_result_exports_to_both_libraries(result, path):
    back, mass = opdf.FitResult.read(path), result.enclosed_mass(50 * u.kpc)
    force = evaluaterforces(back.to_galpy(), 50 * u.kpc, 0 * u.kpc, quantity=True)
    assert -force.to_value(u.km**2 / u.s**2 / u.kpc) == pytest.approx(G * mass.value / 50**2, 1e-5)
    assert u.allclose(back.to_gala().mass_enclosed([50, 0, 0] * u.kpc), mass, rtol=1e-4)


def test_what_a_file_does_not_hold_asks_for_a_new_fit(path):
    back = opdf.FitResult.read(path)
    asks = [back.contours, back.influence, lambda: back.interval("mass", 0.9)]
    for ask in [*asks, lambda: back.enclosed_mass_interval(1 * u.pc)]:
        with pytest.raises(ValueError, match="again"):
            ask()


def test_a_result_read_back_can_be_written_again(path, tmp_path):
    opdf.FitResult.read(path).write(tmp_path / "again.ecsv")
    assert repr(opdf.FitResult.read(tmp_path / "again.ecsv")) == repr(opdf.FitResult.read(path))


@pytest.mark.parametrize(
    ("method", "concentration"),
    [("distribution", opdf.Free(bounds=(8, 12))), ("score", opdf.Free())],
)
def test_limits_survive_a_file_and_a_pickle(method, concentration, tmp_path):
    model = opdf.NFW(concentration=concentration)
    result = opdf.fit(steady(60, window=[40, 60] * u.kpc), model, method)
    result.write(tmp_path / "open.ecsv")
    back = opdf.FitResult.read(tmp_path / "open.ecsv")
    assert back.limits == result.limits == pickle.loads(pickle.dumps(result)).limits != {}
    assert not np.isnan(u.Quantity(back.enclosed_mass_interval(RADII, 0.954))).any()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) * 9 // 10], "not a whole result"),
        (lambda text: "".join(text.splitlines(True)[:-5]), "of its .* rows"),
        (lambda text: "r,v\n1,2\n", "not a whole result"),
        (lambda text: "", "not a whole result"),
        (lambda text: text.replace("format_version: 1", "format_version: 9"), "upgrade"),
    ],
)
def test_a_damaged_or_foreign_file_is_named(path, tmp_path, damage, message):
    (tmp_path / "bad.ecsv").write_text(damage(path.read_text("utf-8")), "utf-8")
    with pytest.raises(ValueError, match=message):
        opdf.FitResult.read(tmp_path / "bad.ecsv")


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def fail(self, target, **options):
        target.write_text("half")
        raise OSError("no space left")

    before, back = path.read_bytes(), opdf.FitResult.read(path)
    monkeypatch.setattr(QTable, "write", fail)
    with pytest.raises(OSError, match="no space"):
        back.write(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_snapshots_redshift_is_the_default_and_notes_name_another_and_missing_errors():
    source = {"frame": "host-centred", "scale_factor": 0.5, "without_errors": ["pm_dec"]}
    tracers = replace(steady(100), record=source)
    silent, told = (opdf.fit(tracers, opdf.NFW(concentration=10, redshift=z)) for z in (None, 1))
    assert (silent.meta["redshift"], silent.parameters) == (1, told.parameters)
    today, then = (
        " ".join(opdf.fit(tracers, opdf.NFW(concentration=10, redshift=z)).to_dict()["notes"])
        for z in (0, 1)
    )
    assert "The snapshot is at z = 1," in today
    assert "snapshot" not in then
    assert "No errors were given for pm_dec" in then
