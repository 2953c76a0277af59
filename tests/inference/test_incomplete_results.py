"""A fit to projected or to mixed data can be stored, exported, sampled and batched like any."""

import json
from concurrent.futures import ThreadPoolExecutor

import astropy.units as u
import matplotlib.pyplot as plt
import numpy as np
import pytest
from astropy.table import QTable
from samples import holds, steady

import opdf_galpy as opdf
from opdf_galpy.cli.main import main
from opdf_galpy.studies import mocks

KPC = u.kpc
R = [30, 100] * KPC


def on_sky(seed):
    seen = mocks.project(steady(200, seed, [0.1, 300] * KPC, r_cut=300 * KPC), rng=seed)
    return QTable({"projected_r": seen.projected_r, "v_los_rest": seen.v_los_rest})


def mixed():
    table = mocks.observe(steady(300, 2, [10, 400] * KPC), distance_error=0, rng=2).observables
    for name in ("pm_ra_cosdec", "pm_dec"):
        table[name][::2] *= np.nan
    table["radial_velocity"][1::4] *= np.nan
    return opdf.Tracers.from_table(table).within(20 * KPC, 300 * KPC).with_density("sample")


@pytest.fixture(scope="module", params=["projected", "mixed"])
def result(request):
    if request.param == "mixed":
        return opdf.fit(mixed(), opdf.NFW())
    return opdf.fit(opdf.Tracers.from_table(on_sky(1)).with_density("sample"), opdf.NFW())


def test_it_is_stored_and_read_and_is_strict_json(result, tmp_path):
    result.write(tmp_path / "fit.ecsv")
    read = opdf.FitResult.read(tmp_path / "fit.ecsv")
    assert read.meta == json.loads(json.dumps(result.to_dict(), allow_nan=False))["meta"]
    assert repr(read) == repr(result)
    assert read.anisotropy(R) == pytest.approx(result.anisotropy(R))
    assert holds(read.enclosed_mass_interval(R, 0.954), result.enclosed_mass(R))


def test_it_is_exported_and_sampled(result):
    assert u.allclose(result.to_galpy().mass(R[0], quantity=True), result.enclosed_mass(R[0]))
    posterior = result.sample()
    ends = np.quantile(posterior.samples["mass"], [0.16, 0.84])
    assert u.allclose(ends, u.Quantity(result.interval("mass")), rtol=0.15)
    assert len(posterior.potentials(3, library="galpy")) == 3
    region = result.contours(size=11)
    assert region.rise.min() < region.levels[0] < region.rise.max()


def test_each_tracer_has_an_influence_and_a_place_in_its_figure(result):
    table = result.influence()
    assert len(table) == result.meta["tracers"]
    low, high = np.array(u.Quantity(result.enclosed_mass_interval(result.best_radius)))
    assert np.linalg.norm(table["influence"]) == pytest.approx(np.log(high / low) / 2, rel=0.4)
    assert np.isfinite(opdf.plots.influence(result).lines[0].get_xydata()).all()
    plt.close("all")


def test_the_command_and_the_batches_take_a_density_a_window_and_a_prior(tmp_path, capsys):
    on_sky(1).write(source := tmp_path / "stars.ecsv")
    stars, prior = opdf.Tracers.read(source), opdf.Normal(-0.5, 0.05)
    cut = stars.within(0 * KPC, 150 * KPC, projected=True).with_density("sample")
    expected = opdf.fit(cut, opdf.NFW(), anisotropy=prior)
    assert expected.anisotropy(R[0]) == pytest.approx(-0.5, abs=0.2)
    mass = expected.parameters["mass"]

    words = [
        str(source),
        *["--density", "sample", "--window", "0", "150", "--anisotropy", "-0.5", "0.05"],
    ]
    assert main(["fit", *words, "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert record["parameters"]["mass"]["value"] == pytest.approx(mass.value)
    radii = [row["radius"] for row in record["enclosed_mass"]]
    assert len(radii) >= 3
    assert np.quantile(cut.projected_r.value, 0.005) < min(radii) < max(radii) <= 150
    beta = [row["value"] for row in record["anisotropy"]]
    assert beta == pytest.approx(expected.anisotropy(radii * KPC))

    assert main(["batch", *words, "--workers", "1", "--output", str(tmp_path / "all.ecsv")]) == 0
    assert u.isclose(QTable.read(tmp_path / "all.ecsv")["mass"][0], mass)
    options = {"window": [0, 150] * KPC, "density": "sample", "anisotropy": prior}
    with ThreadPoolExecutor(1) as pool:
        table = opdf.fit_batch({"a": source, "b": stars}, opdf.NFW(), executor=pool, **options)
    assert u.allclose(table["mass"], mass)


def test_a_batch_knows_when_its_density_has_changed(tmp_path):
    stars, photometry = opdf.Tracers.from_table(on_sky(1)), on_sky(2)[["projected_r"]]

    def run():
        sources = {"a": {"source": stars, "density": photometry}, "b": mixed()}
        with ThreadPoolExecutor(1) as pool:
            table = opdf.fit_batch(sources, opdf.NFW(), output=tmp_path / "a.ecsv", executor=pool)
        assert table["ok"].all()
        return table.meta["run"]["fitted"]

    assert (run(), run()) == (2, 0)
    photometry["projected_r"][100] *= 1.1
    assert run() == 1


def test_the_command_prints_the_anisotropy(capsys):
    assert main(["fit", "mw-globulars", "--radii", "20", "400"]) == 0
    text = capsys.readouterr().out
    assert "beta(20 kpc)" in text
    assert "beta(400 kpc)" not in text
    assert main(["fit", "mw-globulars", "--anisotropy", "2", "0.1"]) == 2
    assert "anisotropy" in capsys.readouterr().err


def test_a_best_fit_at_a_bound_says_so(result):
    assert "at its bound" not in str(result)
    stars = opdf.Tracers.from_table(on_sky(1)).with_density("sample")
    pinned = opdf.fit(stars, opdf.NFW(concentration=opdf.Free(150, bounds=(100, 200))))
    assert "concentration piled up at its bound, 100," in str(pinned)


@pytest.mark.parametrize(
    ("own", "hosts", "noted"), [(True, False, True), (True, True, False), (False, False, False)]
)
def test_proper_motions_about_a_host_that_has_none_get_a_note(own, hosts, noted):
    true, shift = steady(40, 3), [0, 0, 780] * KPC
    far = opdf.Tracers.from_cartesian(true.position + shift, true.velocity)
    table = mocks.observe(far, distance_error=0, pm_error=0 * u.mas / u.yr, rng=1).observables
    names = ["ra", "dec", "distance", "radial_velocity", "pm_ra_cosdec", "pm_dec"]
    host = {name: table[name].mean() for name in names[: 6 if hosts else 4]}
    tracers = opdf.Tracers.from_table(table[names[: 6 if own else 4]], host=host)
    assert ("The host has no proper motion" in str(opdf.fit(tracers, opdf.NFW()))) == noted
