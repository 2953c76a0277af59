import json
import subprocess
import sys

import astropy.units as u
import pytest
from astropy.table import QTable
from samples import steady

import opdf_galpy as opdf
from opdf_galpy.cli import method, model
from opdf_galpy.cli.main import main
from opdf_galpy.estimators.methods import METHODS
from opdf_galpy.potentials.models import named as shapes


def test_the_milky_way_as_a_table_and_a_figure(capsys, tmp_path):
    assert main(["fit", "mw-globulars", "--plot", str(tmp_path / "mw.png")]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "84 tracers in 5-150 kpc" in text
    assert "M(<50 kpc)" in text
    assert (tmp_path / "mw.png").read_bytes().startswith(b"\x89PNG")


def test_json_has_the_uncorrected_masses_of_an_independent_prototype(capsys):
    options = "--method score --no-clumps --uncorrected --json --radii 21.1 39.5"
    assert main(["fit", "mw-globulars", *options.split()]) == 0
    rows = json.loads(capsys.readouterr().out)["enclosed_mass"]
    assert [row["uncorrected"] for row in rows] == pytest.approx([2.82e11, 4.99e11], rel=0.02)
    assert all(row["low"] < row["value"] < row["high"] for row in rows)


def test_the_options_make_the_same_fit_as_python(tmp_path):
    tracers, source, output = steady(300), tmp_path / "t.ecsv", tmp_path / "fit.ecsv"
    QTable({"r": tracers.r, "v_r": tracers.v_r, "v_t": tracers.v_t}).write(source)
    options = "--halo hernquist --baryons mw2014 --definition 200m --concentration 8"
    options += " --method mean-phase --window 30 200"
    assert main(["fit", str(source), *options.split(), "--output", str(output)]) == 0
    halo = shapes.HALOES["hernquist"](concentration=8, definition="200m") + shapes.mw_baryons()
    expected = opdf.fit(tracers.within(30 * u.kpc, 200 * u.kpc), halo, "mean_phase")
    assert u.allclose(opdf.FitResult.read(output).interval("mass"), expected.interval("mass"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.csv", "missing.csv"),
        ("mw-globulars --window 500 600", "empty"),
        ("mw-globulars --definition big", "not a mass definition"),
        ("mw-globulars --method mean_phase", "at most 1 parameter"),
    ],
)
def test_bad_input_is_one_line(capsys, arguments, message):
    assert main(["fit", *arguments.split()]) == 2
    captured = capsys.readouterr()
    assert message in captured.err
    assert captured.out == ""


def test_the_choices_are_the_librarys():
    assert (tuple(shapes.HALOES), tuple(shapes.BARYONS)) == (model.HALOES, model.BARYONS)
    assert set(method.METHODS) == set(METHODS)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "opdf_galpy", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--method" in done.stdout
    assert not any(name in done.stderr for name in ("numpy", "astropy", "numba"))


def test_outputs_are_checked_before_the_work(capsys, tmp_path):
    source = tmp_path / "t.csv"
    source.write_text("my only copy")
    assert main(["fit", str(source), "--output", str(tmp_path / "." / "t.csv")]) == 2
    assert "would replace" in capsys.readouterr().err
    assert main(["fit", "mw-globulars", "--stars", str(source), "--output", str(source)]) == 2
    assert "would replace" in capsys.readouterr().err
    assert source.read_text() == "my only copy"
    assert main(["fit", str(source), "--plot", str(tmp_path / "absent" / "t.png")]) == 2
    assert "create the folder" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("option", "name", "message"),
    [
        ("--memberships", "t.ecsv", "would replace"),
        ("--memberships", "m.fits", "with .ecsv"),
        ("--memberships", "absent/m.ecsv", "create the folder"),
        ("--plot", "figure", "cannot tell the format"),
        ("--output", ".", "is a folder"),
    ],
)
def test_every_kind_of_output_is_checked_first(capsys, tmp_path, option, name, message):
    (source := tmp_path / "t.ecsv").write_text("my only copy")
    assert main(["fit", str(source), option, str(tmp_path / name)]) == 2
    assert message in capsys.readouterr().err
    assert source.read_text() == "my only copy"


def test_memberships_keep_names_that_look_like_comments(tmp_path):
    tracers, source, output = steady(60), tmp_path / "t.ecsv", tmp_path / "m.ecsv"
    names = [f"#{number}" for number in range(60)]
    QTable({"r": tracers.r, "v_r": tracers.v_r, "v_t": tracers.v_t, "name": names}).write(source)
    assert main(["fit", str(source), "--memberships", str(output)]) == 0
    assert QTable.read(output)["name"].tolist() == names
