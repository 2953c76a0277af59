"""Samples that are not what a fit assumes, and the ways to put them right."""

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from samples import KMS, TRUTH, WINDOW, holds, steady

import opdf_galpy as opdf
from opdf_galpy import ChunkedTracers, Tracers
from opdf_galpy.studies import mocks
from opdf_galpy.tracers.guards import vetted

KPC = u.kpc
CLEAN = steady(1000, 3)
X, V = CLEAN.position, CLEAN.velocity
SOURCES = [Tracers.from_cartesian, lambda x, v: ChunkedTracers.from_arrays(x, v, chunk_size=300)]


def fitted(tracers):
    return opdf.fit(tracers, opdf.NFW(concentration=10), "score")


def mass(tracers):
    return fitted(tracers).parameters["mass"]


def test_clean_samples_pass_untouched():
    wide = steady(3000, 4, [5, 200] * KPC)
    for sample in (
        CLEAN,
        Tracers.from_cartesian(X, V)[X[:, 2] > 0.7 * CLEAN.r],
        mocks.observe(wide, footprint=lambda sky: sky.dec > 20 * u.deg, pm_error=None, rng=1),
        mocks.project(wide, interlopers=0.2, rng=1),
    ):
        same, notes = vetted(sample)
        assert same is sample and not notes


def test_rotation_seen_on_one_side_is_no_bulk_motion():
    spinning = np.where(np.cross(X.value, V.value)[:, 2:] > 0, 1, -1) * V
    assert not vetted(Tracers.from_cartesian(X, spinning)[X[:, 0] > 0.5 * CLEAN.r])[1]


@pytest.mark.parametrize("make", SOURCES)
@pytest.mark.parametrize("offset", [200, 5000])
def test_an_off_centre_sample_is_a_question(make, offset):
    with pytest.raises(ValueError, match=r"gathered about a point.*centre="):
        fitted(make(X + [0, offset, 0] * KPC, V))


def test_a_table_is_centred_in_its_own_units():
    columns = np.hstack([(X + 7 * u.Mpc).to_value(u.Mpc), V.value + 300]).T
    table = dict(zip(["x", "y", "z", "v_x", "v_y", "v_z"], columns, strict=True))
    units = {"position": "Mpc", "velocity": "km/s"}
    read = Tracers.from_table(table, units=units, centre=[7] * 3, bulk_velocity=[300] * 3 * KMS)
    assert u.allclose(read.r, CLEAN.r) and u.allclose(read.v_r, CLEAN.v_r)
    found = Tracers.from_table(table, units=units, centre="find", bulk_velocity="find").meta
    assert found["centre_kpc"] == pytest.approx([7000] * 3, abs=8)
    assert found["bulk_velocity_km_s"] == pytest.approx([300] * 3, abs=15)
    with pytest.raises(ValueError, match="before any window"):
        CLEAN.centred([1, 0, 0] * KPC)


def test_a_bulk_velocity_is_removed_or_asked_about():
    fast = V + [0, 0, 250] * KMS
    moving = Tracers.from_cartesian(X, fast).within(*WINDOW)
    result = fitted(moving)
    assert u.allclose(result.parameters["mass"], mass(CLEAN), rtol=0.02)
    assert "km/s was removed" in str(result).replace("\n ", "")
    assert "may be too high" in vetted(moving.centred(bulk_velocity=[0, 0, 0] * KMS))[1][0]
    for source in (SOURCES[1](X, fast), mocks.observe(moving, pm_error=None, rng=1)):
        with pytest.raises(ValueError, match="bulk_velocity="):
            fitted(source)


def test_a_wrong_host_is_a_question():
    ra, dec, speed = np.random.default_rng(1).normal([40, 10, 150], [0.1, 0.1, 9], (60, 3)).T
    stars = SkyCoord(ra * u.deg, dec * u.deg, radial_velocity=speed * KMS)
    host = {"ra": 40, "dec": 10, "distance": 90, "radial_velocity": 150}
    assert not vetted(Tracers.from_skycoord(stars, host=host))[1]
    for wrong, message in [({"dec": -10}, "position"), ({"radial_velocity": 0}, "velocity")]:
        with pytest.raises(ValueError, match=f"check the {message} in host="):
            vetted(Tracers.from_skycoord(stars, host=host | wrong))


@pytest.mark.parametrize("make", SOURCES)
@pytest.mark.parametrize("radius", [2, 3000])
def test_a_stray_does_not_set_the_edge(make, radius):
    x = np.vstack([X, [[radius, 0, 0]] * KPC])
    result = fitted(make(x, np.vstack([V, V[:1]])))
    assert u.allclose(result.parameters["mass"], mass(make(X, V)), rtol=1e-3)
    assert "row 1000" in result.meta["notes"][-1]


@pytest.mark.parametrize("make", SOURCES)
def test_a_window_wider_than_the_data_is_narrowed(make):
    result = fitted(make(X, V).within(0 * KPC, 600 * KPC))
    assert result.meta["window"] == pytest.approx(WINDOW.value, rel=0.02)
    assert holds(result.interval("mass", level=0.954), TRUTH.parameters["mass"])


def test_declared_limits_explain_an_empty_window():
    limited = Tracers.from_cartesian(X, V).with_limits(r_min=20 * KPC, r_max=300 * KPC)
    assert not vetted(limited.within(0 * KPC, 600 * KPC))[1]


def test_repeated_rows_do_not_narrow_the_interval():
    once, thrice = fitted(CLEAN), fitted(CLEAN[np.tile(np.arange(1000), 3)])
    assert u.allclose(u.Quantity(thrice.interval("mass")), u.Quantity(once.interval("mass")))
    assert "1995 more" in thrice.meta["notes"][-1]
    assert "repeat another" in vetted(SOURCES[1](np.tile(X, (2, 1)), np.tile(V, (2, 1))))[1][0]


def dwarf(size, digits):
    rng = np.random.default_rng(5)
    radius, speed = rng.uniform(1, 20, size).round(digits), rng.normal(0, 9, size).round(digits - 1)
    return {"R [arcmin]": radius, "v_los_rest": speed}


def stars_left(table):
    return len(vetted(Tracers.from_table(table, host={"distance": 80}))[0])


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("id", np.arange(40)),
        ("v_los_rest_error", np.r_[2, 3, [2] * 38]),
        ("Vmag", np.r_[19:21:40j]),
    ],
)
def test_two_stars_may_share_a_radius_and_a_velocity(column, values):
    table = {name: each[[0, *range(39)]] for name, each in dwarf(39, 2).items()}
    assert stars_left(table | {column: values}) == 40
    assert stars_left(table | {column: values[[0, *range(39)]]}) == 39


def test_rows_that_agree_only_by_rounding_are_not_merged():
    table = dwarf(1500, 1)
    assert len(set(zip(*table.values(), strict=True))) < 1400
    assert stars_left(table) == 1500
    assert stars_left({name: np.tile(each, 3) for name, each in dwarf(500, 4).items()}) == 500


def test_one_particle_under_two_names_is_merged():
    twice = Tracers.from_cartesian(np.tile(X, (2, 1)), np.tile(V, (2, 1)), names=range(2000))
    assert len(vetted(twice.within(*WINDOW))[0]) == 1000


def test_the_files_that_failed(data):
    faults, model = data.parent / "faults", opdf.NFW()
    stray = Tracers.read(faults / "stray_inner.csv")
    with_it, without = (opdf.fit(t, model, "score").parameters["mass"] for t in (stray, stray[1:]))
    assert u.allclose(with_it, without, rtol=1e-3)
    moving = opdf.fit(Tracers.read(faults / "bulk200.csv").within(*WINDOW), model, "score")
    assert holds(moving.interval("mass", level=0.95), 1e12 * u.Msun)
    with pytest.raises(ValueError, match="centre="):
        fitted(Tracers.read(faults / "box_coordinates.txt"))
    box = Tracers.read(faults / "box_coordinates.txt", centre=[20] * 3).within(*[10, 100] * KPC)
    inside = opdf.fit(box, model, "score").enclosed_mass(50 * KPC)
    assert inside.value == pytest.approx(3.6e11, rel=0.02)
