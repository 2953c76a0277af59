"""Every kind of tracer along its own line of sight, against astropy's transforms."""

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import Galactocentric, SkyCoord
from numpy.testing import assert_allclose

from opdf_galpy import Tracers

KMS, MASYR = u.km / u.s, u.mas / u.yr
N = 40
FRAME = Galactocentric(galcen_distance=8.3 * u.kpc)


def sky(stretch=1.0, kick=(0, 0, 0)):
    rng = np.random.default_rng(1)
    return SkyCoord(
        rng.uniform(0, 360, N) * u.deg,
        rng.uniform(-80, 80, N) * u.deg,
        rng.uniform(3, 60, N) * stretch * u.kpc,
        pm_ra_cosdec=(rng.normal(size=N) + kick[0]) * MASYR,
        pm_dec=(rng.normal(size=N) + kick[1]) * MASYR,
        radial_velocity=(rng.normal(0, 100, N) + kick[2]) * KMS,
    )


def by_astropy(coords):
    """Return positions and velocities along (e1, e2, e3)."""
    moved = coords.transform_to(FRAME)
    x, v = moved.cartesian.xyz.value.T, moved.velocity.d_xyz.to_value(KMS).T
    sun = SkyCoord(0 * u.deg, 0 * u.deg, 0 * u.kpc).transform_to(FRAME).cartesian.xyz.value
    e3 = (x - sun) / coords.distance.value[:, None]
    e1 = x - np.sum(x * e3, axis=1, keepdims=True) * e3
    e1 /= np.linalg.norm(e1, axis=1, keepdims=True)
    axes = np.stack([e1, np.cross(e3, e1), e3], axis=1)
    return np.einsum("nij,nj->ni", axes, x), np.einsum("nij,nj->ni", axes, v)


def test_sky_rows_match_astropy_at_any_distance():
    lines, (x, v) = Tracers.from_skycoord(sky(), FRAME).sightlines, by_astropy(sky())
    assert (lines.observer, lines.angular, lines.covariance) == ("sun", True, None)
    assert_allclose(np.column_stack([lines.impact, np.zeros(N), lines.depth]), x, atol=1e-9)
    assert_allclose(lines.velocity, v, atol=1e-7)
    assert_allclose(lines.closest + lines.depth, sky().distance.value)
    assert (lines.closest < 0).any()
    farther = lines.drift + 1.3 * (lines.velocity[:, :2] - lines.drift)
    assert_allclose(farther, by_astropy(sky(1.3))[1][:, :2], atol=1e-7)


def test_the_covariance_is_that_of_the_catalogue():
    errors = {"pm_ra_cosdec_error": 0.1 * MASYR, "pm_dec_error": 0.3 * MASYR, "pm_correlation": 0.6}
    errors |= {"radial_velocity_error": 4 * KMS, "distance_error": 0.07 * sky().distance}
    lines = Tracers.from_skycoord(sky(), FRAME, **errors).sightlines
    jacobian = np.stack([by_astropy(sky(kick=k))[1] - by_astropy(sky())[1] for k in np.eye(3)], -1)
    given = np.array([[0.01, 0.018, 0], [0.018, 0.09, 0], [0, 0, 16]])
    assert_allclose(lines.covariance, jacobian @ given @ jacobian.mT, atol=1e-6)
    assert_allclose(lines.log_distance_error, 0.07)


def test_a_row_keeps_what_it_has_and_a_bulk_velocity_is_included():
    table = Tracers.from_skycoord(sky(), FRAME, pm_dec_error=0.1 * MASYR).observables
    table["pm_ra_cosdec_error"] = 0.1 * MASYR
    for row, key in enumerate(["distance", "pm_dec", "radial_velocity", "ra"]):
        table[key][row] = np.nan
    bulk = [10, -20, 30] * KMS
    lines = Tracers.from_table(table, frame=FRAME).centred(None, bulk).sightlines
    whole = Tracers.from_skycoord(sky(), FRAME).centred(None, bulk)
    full = whole.sightlines
    assert_allclose(np.linalg.norm(full.velocity, axis=1), np.hypot(whole.v_r, whole.v_t).value)
    assert np.isnan(lines.depth[0]) and np.isnan(lines.impact[3])
    assert np.isnan(lines.velocity[:3]).tolist() == [[0, 0, 0], [1, 1, 0], [0, 0, 1]]
    assert np.isfinite(lines.covariance).all() and not lines.covariance[1].any()
    stretch = full.reference[0] / lines.reference[0]
    across = lines.drift[0] + stretch * (lines.velocity[0, :2] - lines.drift[0])
    assert_allclose(across, full.velocity[0, :2])
    assert_allclose(lines.take(slice(4, None)).velocity, full.velocity[4:])


def test_limits_are_kept_as_given():
    tracers = Tracers.from_skycoord(sky(), FRAME).with_limits(distance_max=70 * u.kpc)
    assert tracers.sightlines.radius_limits is None
    lines = tracers.with_limits(r_min=0.1 * u.kpc, distance_max=90 * u.kpc)[:3].sightlines
    assert lines.distance_limits.tolist() == [[0, 70]] * 3
    assert lines.radius_limits.tolist() == [[0.1, np.inf]] * 3


def test_simulated_tracers():
    real = Tracers.from_skycoord(sky(), FRAME)
    tracers = Tracers.from_cartesian(real.position, real.velocity)
    for lines in (tracers.sightlines, tracers.seen_from([0, 0, 1]).sightlines):
        assert (lines.observer, lines.angular) == ("centre", False)
        assert not (lines.impact.any() or lines.closest.any())
        assert_allclose(lines.depth, real.r.value)
        assert_allclose(lines.velocity.T, [real.v_t.value, np.zeros(N), real.v_r.value])
    lines = tracers.seen_from(observer=real.observer.position * u.kpc).sightlines
    assert lines.observer == "sun"
    assert_allclose(lines.velocity, by_astropy(sky())[1], atol=1e-7)
    assert_allclose(lines.impact, by_astropy(sky())[0][:, 0])


def test_tables_about_the_host():
    def lines_of(**columns):
        units = {k: KMS if k[0] == "v" else u.one if k[0] == "s" else u.kpc for k in columns}
        return Tracers.from_table({k: [v] * units[k] for k, v in columns.items()}).sightlines

    lines = lines_of(r=10, v_r=50, v_r_error=3, r_error=1)
    assert lines.observer == "centre" and lines.log_distance_error == 0.1
    assert_allclose(lines.velocity, [[np.nan, np.nan, 50]])
    assert_allclose(lines.covariance[0], np.diag([0, 0, 9]))
    motion = {"v_x": 1, "v_y": 0, "v_z": 7, "v_x_error": 1, "v_y_error": 2, "v_z_error": 3}
    assert_allclose(lines_of(x=5, y=0, z=0, **motion).covariance[0], np.diag([9, 4, 1]))
    lines = lines_of(projected_r=3, v_los_rest=50, v_los_rest_error=2)
    assert (lines.observer, lines.impact, lines.closest) == ("distant", 3, np.inf)
    assert np.isnan(lines.depth) and lines.covariance[0, 2, 2] == 4
    assert lines_of(r=5, projected_r=3, v_los_rest=50).depth == 4
    lines = lines_of(r=10, v_los_rest=50, sin2_phi=0.36)
    assert (lines.observer, lines.impact, lines.depth) == ("sun", 6, 8)
    assert_allclose(np.hypot(lines.closest, 6), 8.122)
    with pytest.raises(ValueError, match="where they are seen from"):
        lines_of(r=10, v_los_rest=50)


@pytest.mark.parametrize(("name", "axis"), [("v_sky_r", 0), ("v_sky_t", 1)])
def test_either_error_across_the_sky_counts_alone(name, axis):
    table = dict.fromkeys(["v_los_rest", "v_sky_r", "v_sky_t"], [5, -5] * KMS)
    table |= {"projected_r": [1, 2] * u.kpc, f"{name}_error": [3, 3] * KMS}
    assert_allclose(Tracers.from_table(table).sightlines.covariance[:, axis, axis], 9)
