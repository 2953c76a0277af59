"""The command line's SOURCE and its options."""

import argparse
import shlex

import astropy.units as u
import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

from opdf_galpy.cli.source import add_source_arguments, load_tracers

TABLE = """\
name,host,ra,dec,far,pmra,pmdec,vlos,M_V
Star,mw,150,60,50000,1,0,100,0
LMC,mw,80,-69,50000,1.9,0.3,262,-18
SMC,lmc,13,-73,62000,0.8,-1.2,-999,-17
"""
READ = "t.csv --column distance=far --unit distance=pc --missing -999"


def load(line):
    parser = argparse.ArgumentParser()
    add_source_arguments(parser)
    return load_tracers(parser.parse_args(shlex.split(line)))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text(TABLE)
    return tmp_path


def test_bundled_catalogues_have_windows():
    assert len(load("mw-globulars")) == 84
    assert load("mw-satellites").window == (20 * u.kpc, 300 * u.kpc)
    assert load("mw-globulars --window 10 40 --subsample 9").window == (10 * u.kpc, 40 * u.kpc)


def test_the_stream_is_masked():
    names = set(load("mw-globulars --mask-sagittarius").names)
    assert "Pyxis" in names
    assert not names & {"NGC6715", "Pal12", "Whiting1"}


def test_reading_and_selecting(folder):
    (folder / "c.txt").write_text("r_kpc completeness\n0 1\n100 0.5\n")
    tracers = load(f"{READ} --group-by-host --exclude lmc --flux-limit M_V 20 --completeness c.txt")
    assert_allclose(tracers.v_t.value, [381.748, np.nan], atol=1e-3)
    assert tracers.groups.tolist() == ["", "lmc"]
    assert tracers.limits[1][0].value == pytest.approx(105, abs=1)
    assert tracers.completeness(np.array([50.0])) == pytest.approx(0.75)


def test_frames():
    sun = load(f"{READ} --sun 8.5 0 10 225 7").meta
    assert sun["galactocentric"]["galcen_v_sun_km_s"] == [10, 225, 7]
    assert load(f"{READ} --host m31").meta["host"]["radial_velocity"] == -300
    at_the_star = load(f"{READ} --host 150 60 50 100 1 0")
    assert_allclose(at_the_star.velocity.value[0], 0, atol=1e-9)


def test_the_advice_of_an_error_can_be_pasted(folder):
    (folder / "p.txt").write_text("R(kpc) v_z(km/s)\n10 50\n200 -70\n")
    with pytest.raises(ValueError, match="--column") as caught:
        load("p.txt")
    advice = "--column" + str(caught.value).partition("(--column")[2][:-1]
    assert load(f"p.txt {advice} --window 0 100").v_los_rest.value.tolist() == [50]


def test_snapshot_options():
    with h5py.File("s.h5", "w") as file:
        file.update(
            {"dm/x": [[11, 0, 0], [10, 2, 0], [10, 2, 0], [10, 0, 3]], "dm/v": np.ones((4, 3))}
        )
        file["dm/subhalo"] = [0, 0, 0, 5]
    tracers = load(
        "s.h5 --particles dm --unit position=Mpc --unit velocity=km/s --centre 10 0 0 "
        "--bulk-velocity 1 1 1 --hubble-flow 70 --unique --sample smooth --seen-from -1 0 0"
    )
    assert_allclose(tracers.v_r.value, [70, 140])
    assert_allclose(tracers.v_los_rest.value, [70, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--column distance", "NAME=VALUE"),
        ("--host 10 41", "--host takes"),
        ("--particles dark", "--particles is for snapshots"),
        ("--host 10 41 far", "with numbers"),
    ],
)
def test_misused_options(options, message):
    with pytest.raises(ValueError, match=message):
        load(f"t.csv {options}")


@pytest.mark.parametrize(
    ("sun", "message"),
    [("8.122 20.8 12.9 245.6 7.78", "in kpc"), ("8.122 0.02 11.1 12.2 7.25", "circular speed")],
)
def test_a_sun_in_parsecs_or_without_rotation_is_refused(sun, message):
    with pytest.raises(ValueError, match=message):
        load(f"{READ} --sun {sun}")


def test_a_gap_in_the_completeness_is_named(folder):
    (folder / "c.csv").write_text("Radius [kpc],completeness\n0,1\n50,\n100,0.5\n")
    with pytest.raises(ValueError, match="'completeness' is blank in row 1"):
        load(f"{READ} --completeness c.csv")
