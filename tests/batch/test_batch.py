"""What a batch takes, and the table that it gives."""

import json
import sys
import threading

import astropy.units as u
import numpy as np
import pytest
from astropy.table import QTable
from batches import KMS, MODEL, UNITS, WINDOW, batch, catalogue, halo, mass, snapshot

import opdf_galpy as opdf
from opdf_galpy.batch import jobs
from opdf_galpy.batch.manifest import read_manifest


def test_a_row_is_the_fit_of_that_halo_alone(tmp_path):
    output, radius = tmp_path / "fits.ecsv", 50 * u.kpc
    returned = batch([halo(0)], opdf.NFW(), radii=radius, output=output)
    alone = opdf.fit(halo(0), opdf.NFW())
    for table in returned, QTable.read(output):
        row = table[0]
        for name, value in alone.parameters.items():
            assert row[name] == value
            assert (row[f"{name}_low"], row[f"{name}_high"]) == alone.interval(name)
        assert row["mass_within_50kpc"] == alone.enclosed_mass(radius)
        assert row["mass_within_50kpc_high"] == alone.enclosed_mass_interval(radius)[1]
        assert (row["best_radius"], row["best_mass"]) == (alone.best_radius, alone.best_mass)
        assert (row["p_value"], row["tracers"]) == (alone.goodness.p_value, 250)
        assert (row["window_low"], row["window_high"]) == tuple(WINDOW)
        assert (row["frame"], row["mass_definition"]) == ("host-centred", "200c")
        assert table.meta["method"] == alone.meta["method"]
        assert table.meta["model"]["cosmology"]["name"] == "Planck18"


def test_every_kind_of_source(tmp_path):
    path = catalogue(tmp_path / "one.ecsv", 1)
    chunked = opdf.ChunkedTracers.from_arrays(halo(3).position, halo(3).velocity, chunk_size=200)
    sources = [halo(0), path, lambda: halo(2), chunked, {"source": [halo(4)], "name": "list"}]
    table = batch(sources, window=WINDOW, output=tmp_path / "fits.ecsv")
    assert list(table["name"]) == ["0", str(path), "2", "3", "list"]
    assert u.allclose(table["mass"], [mass(n) for n in range(5)], rtol=1e-5)
    assert u.allclose(table["mass"], np.arange(1, 6) * 1e12 * u.Msun, rtol=0.4)


def test_bad_haloes_become_rows(tmp_path):
    (tmp_path / "junk.csv").write_text("a,b\n1,2\n")
    lock = threading.Lock()
    sources = {
        "absent": tmp_path / "absent.csv",
        "junk": tmp_path / "junk.csv",
        '# few, "odd"': halo(0)[:2],
        "raises": lambda: {}["Coordinates"],
        "exits": lambda: sys.exit("gave up"),
        "nothing": lambda: None,
        "unpicklable": lambda: lock,
        "good": halo(0),
    }
    batch(sources, output=tmp_path / "fits.ecsv")
    table = QTable.read(tmp_path / "fits.ecsv")
    assert list(table["name"]) == list(sources)
    assert list(table["ok"]) == [False] * 7 + [True]
    assert np.isnan(table["mass"][:7]).all() and table["mass"][7] == mass(0)
    causes = ["no file", "column", "too few", "KeyError", "gave up", "NoneType", "cannot be sent"]
    for cause, error in zip(causes, table["error"], strict=False):
        assert cause in error


def test_an_open_interval_is_marked_as_a_limit():
    few, model = halo(0)[:12], opdf.NFW(concentration=opdf.Free(bounds=(8, 12)))
    alone, row = opdf.fit(few, model), batch([few], model)[0]
    assert alone.limits
    for name, kind in alone.limits.items():
        assert row[f"{name}_limit"] == kind
        assert (row[f"{name}_low"], row[f"{name}_high"]) == alone.interval(name)


def test_the_method_and_its_options_are_used_and_recorded():
    options = {"method": "radial_likelihood", "bins": 7, "resamples": 20}
    table = batch([halo(0)], **options)
    assert table["mass"][0] == opdf.fit(halo(0), MODEL, **options).parameters["mass"]
    edges = json.loads(table["details"][0])["populations"][0]["bins"]
    assert table.meta["bins"] == 7 and edges == pytest.approx(np.geomspace(10, 200, 8))


def test_haloes_may_have_their_own_redshift_or_model():
    def model(redshift):
        return opdf.NFW(concentration=10, redshift=redshift)

    own = opdf.NFW(concentration=5, definition="200m")
    sources = [halo(0), {"source": halo(0), "redshift": 1}, {"source": halo(0), "model": own}]
    table = batch(sources, model)
    expected = [opdf.fit(halo(0), m).parameters["mass"] for m in (model(0), model(1), own)]
    assert list(table["mass"]) == list(batch(sources, MODEL)["mass"]) == expected
    assert list(table["redshift"]) == [0, 1, 0]
    assert list(table["mass_definition"]) == ["200c", "200c", "200m"]


@pytest.fixture
def box(tmp_path):
    """One file with two haloes, far apart and moving."""
    position = np.vstack([halo(0).position + [5, 0, 0] * u.Mpc, halo(1).position])
    velocity = np.vstack([halo(0).velocity, halo(1).velocity + [0, 300, 0] * KMS])
    return snapshot(tmp_path / "box.hdf5", position, velocity)


def test_a_manifest_places_each_halo(box):
    manifest = QTable({"name": ["a", "b"], "source": [str(box)] * 2})
    manifest["centre"] = [[5, 0, 0], [0, 0, 0]] * u.Mpc
    manifest["bulk_velocity"] = [[0, 0, 0], [0, 300, 0]] * KMS
    manifest["r_min"], manifest["r_max"] = [10, 20] * u.kpc, [200, 150] * u.kpc
    table = batch(manifest, read=UNITS)
    narrow = opdf.fit(halo(1).within(20 * u.kpc, 150 * u.kpc), MODEL).parameters["mass"]
    # Centring rounds the positions, and a search may then stop elsewhere by 1% of an error.
    assert u.allclose(table["mass"], [mass(0), narrow], rtol=2e-3)
    source = json.loads(table["details"][0])["populations"][0]["source"]
    assert source["centre_kpc"] == [5000, 0, 0]


def test_a_manifest_as_people_save_it(box):
    (path := box.with_name("haloes.csv")).write_text(
        "Haloes of my box\n\n"
        "ID;File;Center_X;Center_Y;Center_Z;VX [km/s];VY [km/s];VZ [km/s];rmin_kpc;Rmax (Mpc)\n"
        "17;box.hdf5;5000;0;0;0;0;0;10;0.2\n\n"
        "42;box.hdf5;0;0;0;0;300;0;10;0.2\n"
    )
    table = batch(path, read=UNITS)
    assert list(table["name"]) == ["17", "42"]
    clean = QTable({"source": [str(box)] * 2, "centre": [[5000, 0, 0], [0, 0, 0]] * u.kpc})
    clean["bulk_velocity"] = [[0, 0, 0], [0, 300, 0]] * KMS
    assert list(table["mass"]) == list(batch(clean, read=UNITS, window=WINDOW)["mass"])


@pytest.mark.parametrize(
    "text",
    [
        "source\n{}\n{}\n",
        "name, file\nA,{}\n\nB,{}\n",
        "Name;File\nA;{}\nB;{}",
        "id file\nA {}\nB {}",
    ],
)
def test_a_manifest_of_words_alone(tmp_path, text):
    files = [catalogue(tmp_path / f"halo_{n}.ecsv", n).name for n in range(2)]
    (tmp_path / "list.csv").write_text(text.format(*files))
    table = batch(tmp_path / "list.csv", window=WINDOW)
    assert u.allclose(table["mass"], [mass(0), mass(1)], rtol=1e-5)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"GroupPos": [[1, 2, 3], [4, 5, 6]]}, "'GroupPos' is none of"),
        ({"centre_x": [1, 2]}, "no centre_y, centre_z"),
        ({"r_min": [1, 2], "r_max": [5, 6]}, "no unit for 'r_min', 'r_max'"),
        ({"r_min": [1, np.nan] * u.kpc, "r_max": [5, 6] * u.kpc}, "'r_min' is blank in row 1"),
        ({"r_min": [1, 9] * u.kpc, "r_max": [5, 6] * u.kpc}, "halo b: the window"),
        ({"r_min": [1, 2] * u.s, "r_max": [5, 6] * u.kpc}, "'r_min' is in 's'"),
        ({"file": ["c", "d"]}, "source may be the column 'source' or 'file'"),
        ({"name": ["same", "same"]}, "more than one halo is named same"),
        ({"source": ["a", "a"]}, "the same file, read in the same way"),
        ({"redshift": [0, 2]}, "at redshift 2, and its model at 0"),
    ],
)
def test_a_faulty_manifest_is_refused(columns, message):
    with pytest.raises(ValueError, match=message):
        batch(QTable({"source": ["a", "b"]} | columns), opdf.NFW(redshift=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "guess"}, "method must be"),
        ({"bins": 5}, "takes no bins"),
        ({"method": "radial_likelihood", "bins": 10**9}, "bins must be"),
        ({"resamples": 10**9}, "resamples must be"),
        ({"radii": np.arange(1, 102) * u.kpc}, "at most 100"),
        ({"radii": [50, 50] * u.kpc}, "must differ"),
        ({"radii": [50]}, "no unit"),
        ({"workers": 0}, "workers must be"),
        ({"threads": 10**6}, "threads must be"),
        ({"rng": np.random.default_rng(0)}, "whole number"),
        ({"read": {"centre": "find"}}, "centre is for files"),
        ({"model": "nfw"}, "the model must be"),
        ({"output": "fits.csv"}, "end fits.csv with .ecsv"),
    ],
)
def test_bad_settings_are_refused_for_the_whole_batch(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        batch([lambda: halo(0)], **options)


def test_bad_lists_are_refused(monkeypatch):
    monkeypatch.setattr(jobs, "MAX_HALOES", 5)
    with pytest.raises(ValueError, match="at most 5 haloes"):
        batch(iter(lambda: "endless.csv", None))
    with pytest.raises(ValueError, match="no haloes"):
        batch([])
    with pytest.raises(TypeError, match=r"use opdf\.fit"):
        batch(halo(0))
    with pytest.raises(TypeError, match="the source of halo 0"):
        batch([3.0])


def test_a_manifest_of_words_from_a_spreadsheet(tmp_path):
    path = tmp_path / "haloes.csv"
    path.write_text("My haloes;;\n;;\nName;Source;\na;a.hdf5;\nb;b.hdf5;\n;;\n")
    assert read_manifest(path)[0] == [{"source": tmp_path / f"{n}.hdf5", "name": n} for n in "ab"]


def test_a_manifest_takes_the_options_of_any_table(tmp_path):
    (path := tmp_path / "haloes.csv").write_text(
        "tag,snap,x,y,z,inner,rmax,run\n007,h_-1_-2.h5,999,2,3,10,0.2,A\n008,b.h5,4,5,6,20,0.3,B\n"
    )
    columns = {"name": "tag", "source": "snap", "r_min": "inner"}
    units = {"r_min": "kpc", "r_max": "Mpc"}
    (entry,), reading = read_manifest(path, columns=columns, units=units, where={"run": "A"})
    assert (entry["name"], entry["source"]) == ("007", tmp_path / "h_-1_-2.h5")
    assert entry["centre"].tolist() == [999, 2, 3]
    assert u.allclose(entry["window"], [10, 200] * u.kpc)
    assert reading.units["r_max"] == "Mpc" and "1 of 2" in str(reading)
