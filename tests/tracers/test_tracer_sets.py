"""Making tracers from arrays, and choosing among them."""

import pickle

import astropy.units as u
import numpy as np
import pytest
from astropy.table import MaskedColumn, QTable
from numpy.testing import assert_allclose, assert_array_equal

from opdf_galpy import Tracers, distance_limit, group_by_host

KPC, KMS = u.kpc, u.km / u.s


@pytest.fixture
def cloud():
    x, v = np.random.default_rng(0).normal(size=(2, 200, 3))
    return Tracers.from_cartesian(50 * x * KPC, 100 * v * KMS)


@pytest.fixture
def trio():
    names = ["Leo I", "Draco", "Fornax"]
    return Tracers.from_spherical([10, 20, 30] * KPC, [1, 2, 3] * KMS, [4, 5, 6] * KMS, names=names)


def test_cartesian_components_and_units():
    tracers = Tracers.from_cartesian([[3000, 4000, 0]] * u.pc, [[30, 40, 120]] * KMS)
    assert_allclose([tracers.r.value, tracers.v_r.value, tracers.v_t.value], [[5], [50], [120]])


def test_the_callers_array_can_change_afterwards():
    x = np.ones((2, 3)) * KPC
    tracers = Tracers.from_cartesian(x, np.ones((2, 3)) * KMS)
    x *= 2
    assert_array_equal(tracers.position.value, 1)


@pytest.mark.parametrize(
    ("position", "error", "message"),
    [
        (np.ones((2, 3)), u.UnitsError, "position has no unit"),
        (np.ones((2, 3)) * KMS, u.UnitsError, "position is in"),
        (np.ones((4, 3)) * KPC, ValueError, "shape"),
        ([[1, 1, 1], [1, np.nan, 1]] * KPC, ValueError, "position is NaN.*row 1"),
    ],
)
def test_bad_arrays_name_the_cause(position, error, message):
    with pytest.raises(error, match=message):
        Tracers.from_cartesian(position, np.ones((2, 3)) * KMS)


def test_windows_only_narrow(trio):
    inner = trio.within(15 * KPC, 40 * KPC).within(0 * KPC, 25 * KPC)
    assert inner.names.tolist() == ["Draco"]
    assert inner.window == (15 * KPC, 25 * KPC)
    with pytest.raises(ValueError, match="is empty: r runs from 10 to 30"):
        trio.within(50 * KPC, 60 * KPC)


def test_exclusion_by_name(trio):
    assert trio.exclude("leo_i").excluded == {"Leo I": "excluded by name"}
    with pytest.raises(ValueError, match="closest are Draco"):
        trio.exclude("Drako")


def test_groups_from_labels_or_members(trio):
    assert trio.with_groups([-1, 0, 0]).grouped.tolist() == [False, True, True]
    assert trio.with_groups(["a", "", None]).grouped.tolist() == [True, False, False]
    assert trio.with_groups({"pair": ["draco", "fornax"]}).groups.tolist() == ["", "pair", "pair"]


def test_groups_of_the_lmc_and_sagittarius(data):
    read = [Tracers.read(data / "lvdb" / f"{name}.csv") for name in ("dwarf_mw", "gc_harris")]
    dwarfs, clusters = group_by_host(read)
    hosts = read[0].table["host"]
    assert set(dwarfs.names[dwarfs.groups == "lmc"]) == {"LMC", *dwarfs.names[hosts == "lmc"]}
    assert dwarfs.names[dwarfs.groups == "sagittarius_1"].tolist() == ["Sagittarius"]
    assert clusters.groups[clusters.grouped].tolist() == ["sagittarius_1"] * 7
    with pytest.raises(ValueError, match="no row is or orbits 'lcm'"):
        group_by_host(read, ["lcm"])


def test_distance_limit():
    assert_allclose(distance_limit([0, -5] * u.mag, 20 * u.mag).to_value(KPC), [100, 1000])
    assert np.isnan(distance_limit(MaskedColumn([0.0], mask=[True]), 20)[0])


def test_a_distance_limit_is_where_the_ray_leaves_the_survey(cloud):
    sun = [-8, 0, 0] * KPC
    distance = np.linalg.norm(cloud.position - sun, axis=1)
    seen = cloud[(distance < 90 * KPC) & (distance > 20 * KPC)].seen_from(observer=sun)
    limits = seen.with_limits(distance_min=20 * KPC, distance_max=90 * KPC).limits
    for limit, expected in zip(limits, (20, 90), strict=True):
        edge = seen.position * (limit / seen.r)[:, None]
        assert_allclose(np.linalg.norm(edge - sun, axis=1).value, expected)


def test_a_tracer_outside_its_limits_is_named(trio):
    with pytest.raises(ValueError, match="Fornax: the radius is outside"):
        trio.with_limits(r_max=25 * KPC)


def test_completeness_from_a_table_or_a_lambda(trio):
    table = QTable({"r": [0, 0.1] * u.Mpc, "completeness": [1, 0.5]})
    assert trio.with_completeness(table).completeness(np.array([50.0])) == pytest.approx(0.75)
    copy = pickle.loads(pickle.dumps(trio.with_completeness(lambda r: 10 * KPC / r)))
    assert copy.completeness(np.array([20.0])) == pytest.approx(0.5)


def test_a_bulk_velocity_reaches_the_lines_of_sight():
    tracers = Tracers.read("mw-satellites")
    moved = tracers.centred(bulk_velocity=[0, 0, 30] * KMS)
    assert_allclose((moved.velocity - tracers.velocity).value - [0, 0, -30], 0, atol=1e-10)
    sight = tracers.noise.position_lever / tracers.observables["distance"].value[:, None]
    assert_allclose((moved.v_los_rest - tracers.v_los_rest).value, -30 * sight[:, 2])


def test_views_of_a_simulation(cloud):
    (x, y, _), (*_, v_z) = cloud.position.T, cloud.velocity.T
    for view in (cloud.seen_from([0, 0, 2]), cloud.seen_from(observer=[0, 0, 1e9] * KPC)):
        assert u.allclose(view.projected_r, np.hypot(x, y), rtol=1e-5)
        assert u.allclose(view.v_los_rest, -v_z, atol=1e-3 * KMS)
    assert cloud.seen_from(observer=[8, 0, 0] * KPC).geometry == "sun"


def test_subhalo_samples(cloud):
    labels = np.where(cloud.r < 60 * KPC, 7, np.where(cloud.r < 120 * KPC, 3, -1))
    samples = cloud.with_subhaloes(labels).split_subhaloes()
    assert (labels == 3).sum() > (labels == 7).sum()
    assert set(samples["smooth"].subhalo) == {7, -1}
    assert len(samples["subhalo"]) == (labels == 3).sum()
    assert len(samples["full"]) == 200


def test_unique_particles_sum_their_tags(cloud):
    tagged = cloud[[5, 2, 5, 9, 5]].with_weights([1, 2, 3, 4, 5])
    for kept in (tagged.unique(), tagged.unique([50, 20, 50, 90, 50])):
        assert_array_equal(kept.r, cloud.r[[5, 2, 9]])
        assert kept.weights.tolist() == [9, 2, 4]
