import json

import astropy.units as u
import numpy as np
import pytest
from astropy.table import QTable

import opdf_galpy as opdf
from opdf_galpy.cli.main import main

HALO = opdf.NFW(1e12 * u.Msun, 10)
TRUE = ["--mass", "1e12", "--concentration", "10"]


@pytest.fixture(scope="module")
def tracers():
    return opdf.studies.mocks.steady_state(HALO, 400, [5, 300] * u.kpc, rng=1)


@pytest.fixture
def command(tracers, tmp_path):
    table = QTable({key: getattr(tracers, key).copy() for key in ("r", "v_r", "v_t")})
    table.add_row([50 * u.kpc, np.nan * u.km / u.s, 1 * u.km / u.s])
    table.write(tmp_path / "tracers.ecsv")
    return ["phases", str(tmp_path / "tracers.ecsv"), "--window", "5", "300"]


def test_a_given_potential_as_json_and_a_table_of_phases(command, tracers, capsys, tmp_path):
    assert main([*command, *TRUE, "--json", "--output", str(tmp_path / "phases.ecsv")]) == 0
    record, table = json.loads(capsys.readouterr().out), QTable.read(tmp_path / "phases.ecsv")
    assert np.asarray(table["phase"][:400]) == pytest.approx(
        opdf.phases(tracers, HALO)["phase"].value
    )
    assert record["mean_phase"] == pytest.approx(
        (12 * 400) ** 0.5 * (np.nanmean(table["phase"]) - 0.5)
    )
    assert sum(record["profiles"]["energy"]["count"]) == 400
    assert list(record["left_out"]) == [table["name"][400]]
    assert table.meta["potential"]["origin"] == "given"


def test_a_fitted_potential_as_text_and_a_sheet(command, capsys, tmp_path):
    assert main([*command, "--plot", str(tmp_path / "sheet.svg")]) == 0
    text = capsys.readouterr().out
    assert "400 tracers in 5-300 kpc, in the fitted potential" in text
    assert "Left out" in text
    assert "phase marks" in (tmp_path / "sheet.svg").read_text()


def test_a_stored_fit(command, tracers, capsys, tmp_path):
    result, path = opdf.fit(tracers, opdf.NFW(concentration=10)), str(tmp_path / "fit.ecsv")
    result.write(path)
    assert main([*command, "--potential", path, "--json"]) == 0
    distance = json.loads(capsys.readouterr().out)["anderson_darling"]
    assert distance == pytest.approx(result.goodness.anderson_darling, rel=1e-2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--potential", "particles"], "needs a snapshot"),
        (["--potential", "particles", "--stars", "1"], "leave out the model"),
        (["--potential", "absent.ecsv"], "absent.ecsv"),
        (["--potential", "absent.ecsv", *TRUE], "leave out the model's options"),
        ([*TRUE, "--phase-bins", "0"], "bins must be"),
    ],
)
def test_mistakes_are_named(command, capsys, options, message):
    assert main([*command, *options]) == 2
    assert message in capsys.readouterr().err


def test_tng_dark_matter_is_steady_in_its_particles_potential(data, capsys):
    options = "--particles dark_matter --unit position=kpc --unit velocity=km/s --unit mass=Msun"
    options += " --bulk-velocity 8.5 -4.9 -8.1 --window 5 22 --potential particles --json"
    assert main(["phases", str(data / "tng" / "gal394242.h5"), *options.split()]) == 0
    record = json.loads(capsys.readouterr().out)
    assert "57,284 particles" in record["potential"]["description"]
    assert abs(record["mean_phase"]) < 3


@pytest.mark.parametrize("option", ["--point-mass 4e6", "--edge", "--inner-slope 0"])
def test_a_given_potential_takes_no_part_of_a_model(capsys, option):
    assert main(["phases", "mw-globulars", "--potential", "fit.ecsv", *option.split()]) == 2
    assert "is the whole potential" in capsys.readouterr().err
