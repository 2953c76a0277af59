"""``opdf mass``."""

import argparse
import json
import re
import subprocess
import sys

import astropy.units as u
import numpy as np
import pytest
from astropy.table import QTable

from opdf_galpy import tracer_mass
from opdf_galpy.cli import mass
from opdf_galpy.studies import mocks

TRACERS = mocks.scale_free(0.5, 0.0, 2.5, 50, rng=1)


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    QTable({name: getattr(TRACERS, name) for name in ("r", "v_r", "v_t")}).write("t.ecsv")

    def command(words):
        parser = argparse.ArgumentParser()
        mass.add_arguments(parser)
        mass.run(parser.parse_args(["t.ecsv", "--window", "20", "300", *words.split()]))
        return capsys.readouterr().out

    return command


def test_json_is_the_library_s_result(run):
    words = "--estimator rie --alpha 0.5 --beta -0.5 --beta-error 0.2 --r-out 250 --json --shares"
    printed = json.loads(run(words))
    settings = {"alpha": 0.5, "beta": -0.5, "beta_error": 0.2, "r_out": 250 * u.kpc}
    expected = tracer_mass(TRACERS, "RIE", **settings)
    assert printed["mass"] == pytest.approx(expected.mass.value)
    assert printed["error"] == pytest.approx(expected.error.value)
    assert sum(row["share"] for row in printed["shares"]) == pytest.approx(1)


def test_text_shares_and_plot(run, tmp_path):
    printed = run("--alpha gamma-2 --shares --plot out.png")
    assert "FIE: M(<" in printed and "error budget" in printed and "row 49" in printed
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_alpha_from_a_table(run):
    r = np.geomspace(1, 500, 20)
    QTable({"radius": r * u.kpc, "enclosed_mass": 1e10 * r**0.7 * u.Msun}).write("m.ecsv")
    assert json.loads(run("--alpha m.ecsv --json"))["alpha"] == pytest.approx(0.3, abs=1e-4)


def test_alpha_is_asked_for(run):
    with pytest.raises(ValueError, match="--alpha"):
        run("")


def test_alpha_from_a_csv_file(run, tmp_path):
    rows = "".join(f"{r};{1e10 * r**0.7}\n" for r in np.geomspace(5, 500, 9))
    (tmp_path / "m.csv").write_text(f"A profile\nr_kpc;ENCLOSED_MASS_MSUN\n{rows}")
    assert json.loads(run("--alpha m.csv --json"))["alpha"] == pytest.approx(0.3, abs=1e-4)


def test_the_table_of_alpha_has_its_own_options_and_account(run, tmp_path):
    rows = "".join(f"{r},{10 + 0.7 * np.log10(r)}\n" for r in np.geomspace(5, 500, 9))
    (tmp_path / "m.csv").write_text(f"shell,logM\n{rows}")
    with pytest.raises(ValueError, match="--alpha-column r="):
        run("--alpha m.csv")
    line = "--alpha m.csv --alpha-column r=shell --alpha-column enclosed_mass=logM"
    line += " --alpha-unit r=kpc --alpha-unit enclosed_mass=Msun"
    assert json.loads(run(f"{line} --json"))["alpha"] == pytest.approx(0.3, abs=1e-4)
    assert "logM" in run(line).partition("The file of --alpha:")[2]


def test_the_command_imports_no_more_than_it_uses(tmp_path):
    QTable({"r": TRACERS.r, "v_r": TRACERS.v_r, "v_t": TRACERS.v_t}).write(tmp_path / "t.ecsv")
    words = ["-X", "importtime", "-m", "opdf_galpy", "mass", tmp_path / "t.ecsv", "--alpha", "0.5"]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True)
    unused = r"numba|matplotlib|galpy|astropy\.cosmology|scipy\.(optimize|spatial|ndimage|stats)"
    assert not re.findall(rf"\| +({unused})\b", done.stderr)
