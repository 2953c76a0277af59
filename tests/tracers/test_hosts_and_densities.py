"""Other galaxies and clusters as hosts; membership; and the density behind a sample."""

import pickle

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import CartesianDifferential, CartesianRepresentation, SkyCoord
from astropy.cosmology import FlatLambdaCDM
from numpy.testing import assert_allclose

import opdf_galpy as opdf
from opdf_galpy import Tracers

KPC, KMS, MASYR = u.kpc, u.km / u.s, u.mas / u.yr
LIGHT = 299_792.458
PLACE = {"ra": 200 * u.deg, "dec": -20 * u.deg, "distance": 40 * KPC}
MOTION = {"pm_ra_cosdec": 2 * MASYR, "pm_dec": -1 * MASYR}


def dwarf(n=300, dispersion=0.0, rng=1):
    """Return the positions and heliocentric velocities of stars that move with their host."""
    host, rng = SkyCoord(**PLACE, **MOTION, radial_velocity=250 * KMS), np.random.default_rng(rng)
    x = host.cartesian.xyz[:, None] + rng.normal(0, 1, (3, n)) * KPC
    v = host.velocity.d_xyz[:, None] + rng.normal(0, dispersion, (3, n)) * KMS
    stars = SkyCoord(CartesianRepresentation(x, differentials=CartesianDifferential(v)))
    return stars.ra, stars.dec, stars.radial_velocity.to(KMS)


def stars_about(host, ra, dec, speed, **options):
    return Tracers.from_skycoord(SkyCoord(ra, dec, radial_velocity=speed), host=host, **options)


@pytest.mark.parametrize("given", [{}, {"radial_velocity": 250 * KMS}])
def test_the_perspective_rotation_is_removed_exactly(given):
    ra, dec, speed = dwarf()
    stars = stars_about(SkyCoord(**PLACE, **MOTION, **given), ra, dec, speed)
    assert speed.std() > 8 * KMS
    assert_allclose(stars.v_los_rest.value, 0, atol=1e-7)
    assert stars.meta["host"]["velocity_estimated"] == (not given)
    assert stars.meta["host"]["proper_motion_given"]
    assert not stars_about(PLACE | given, ra, dec, speed).meta["host"]["proper_motion_given"]


def test_the_systemic_velocity_resists_the_foreground():
    ra, dec, speed = dwarf(1000, 8)
    for foreground, membership in [(300, None), (700, np.arange(1000) >= 700)]:
        speed[:foreground] = np.linspace(-100, 150, foreground) * KMS
        stars = stars_about(PLACE | MOTION, ra, dec, speed, membership=membership)
        assert stars.meta["host"]["radial_velocity"] == pytest.approx(250, abs=1.5)
    with pytest.raises(ValueError, match="too few to estimate"):
        stars_about(PLACE, ra[:2], dec[:2], speed[:2])


def test_a_cluster_takes_the_angular_diameter_distance_and_one_plus_z():
    cosmology, centre = FlatLambdaCDM(70, 0.3), {"ra": 30, "dec": 0}
    speeds = np.array([-900.0, 0, 600])
    z = 0.2 + 1.2 * speeds / LIGHT
    places = SkyCoord([30] * 3, [0.01, 0.02, -0.1], unit="deg")
    options = {"cosmology": cosmology, "host": centre | {"redshift": 0.2}}
    cz = SkyCoord(places.ra, places.dec, radial_velocity=LIGHT * z * KMS)
    for galaxies in (
        Tracers.from_skycoord(places, redshift=z, redshift_error=120 / LIGHT, **options),
        Tracers.from_skycoord(cz, radial_velocity_error=120 * KMS, **options),
        Tracers.from_skycoord(cz, radial_velocity_error=120 * KMS, **options | {"host": centre}),
    ):
        assert_allclose(galaxies.v_los_rest.value, speeds, atol=1e-6)
        assert_allclose(galaxies.sightlines.covariance[:, 2, 2], 100**2)
        scale = cosmology.kpc_proper_per_arcmin(0.2)
        assert u.allclose(galaxies.projected_r, [0.6, 1.2, 6] * u.arcmin * scale, rtol=1e-5)
        assert opdf.tracers.record.redshift_of(galaxies.meta) == pytest.approx(0.2)
        assert galaxies.meta["cosmology"]["H0"] == 70
    with pytest.raises(ValueError, match="too near for its redshift"):
        Tracers.from_skycoord(places, redshift=z, host=centre | {"redshift": 0.001})


def test_membership_is_checked_and_follows_a_selection():
    stars = stars_about(PLACE, *dwarf(5), names=list("abcde"))
    assert stars.membership is None and stars.magnitudes is None
    assert stars.with_membership([0, 0.2, 1, 1, 1])[1:3].membership.tolist() == [0.2, 1]
    with pytest.raises(ValueError, match="from 0 to 1, and is not for b, e"):
        stars.with_membership([0, 20, 1, 1, -0.1])
    with pytest.raises(ValueError, match="blank for c"):
        stars.with_membership([0, 1, np.nan, 1, 1])


def test_masses_count_only_members():
    halo = opdf.NFW(1e12 * u.Msun, 10)
    true = opdf.studies.mocks.steady_state(halo, 600, [20, 300] * KPC, rng=1)
    seen = opdf.studies.mocks.project(true, interlopers=0.2, rng=2)
    member = ~np.strings.startswith(seen.names, "interloper")
    given = {"alpha": 0.5, "beta": 0, "gamma": 3, "r_out": 300 * KPC}
    clean = opdf.tracer_mass(seen[member], **given).mass
    assert opdf.tracer_mass(seen, **given).mass > 10 * clean
    assert u.allclose(opdf.tracer_mass(seen.with_membership(member), **given).mass, clean)
    weighted = opdf.fit(true.with_membership(member), opdf.NFW(concentration=10), "mean_phase")
    kept = opdf.fit(true[member], opdf.NFW(concentration=10), "mean_phase")
    assert u.allclose(weighted.parameters["mass"], kept.parameters["mass"], rtol=1e-3)


def plummer_share(edges, a):
    return np.diff(edges**2 / (edges**2 + a**2))


def test_each_kind_of_density_gives_the_same_plummer_profile():
    stars, a = stars_about(PLACE, *dwarf()), 1.2
    share = (np.arange(20_000) + 0.5) / 20_000
    angle = np.arcsin(a * np.sqrt(share / (1 - share))[:19_000] / 40) * u.rad
    centre = SkyCoord(PLACE["ra"], PLACE["dec"])
    photometry = Tracers.from_skycoord(centre.directional_offset_by(0, angle), host=PLACE)
    radius = np.geomspace(0.05, 6, 40)
    table = {"projected_r": radius * KPC, "surface_density": 5 / (a**2 + radius**2) ** 2}
    for kind, source in [
        ("plummer", a * KPC),
        ("plummer", np.arcsin(a / 40) * u.rad),
        ("positions", photometry),
        ("positions", photometry.within(0.2 * KPC, 300 * u.arcmin, projected=True)),
        ("positions", {"projected_r": angle, "membership": 0.5 + 0 * angle.value}),
        ("table", table),
    ]:
        kept = pickle.loads(pickle.dumps(stars.with_density(source)[:100]))
        assert kept.density.kind == kept.meta["density"]["kind"] == kind
        edges, counts, exposure = kept.density.counts(5000)
        mean = exposure * plummer_share(edges, a) / np.diff(edges**2)
        assert len(counts) <= 48
        assert_allclose(counts, mean * counts.sum() / mean.sum(), atol=1.5, rtol=0.01)
    assert_allclose(counts, 100)  # the table's, from errors of 10%
    assert stars.with_density(a * KPC).density.counts(5000)[1].sum() == pytest.approx(5000)
    assert stars.with_density("sample").with_density(None).density is None


def test_a_table_keeps_its_errors_and_its_linear_bins():
    table = {"projected_r": np.arange(0.5, 5) * KPC, "surface_density": [40, 20, 6, 2, -1]}
    density = stars_about(PLACE, *dwarf()).with_density(table | {"error": [2] * 5}).density
    edges, counts, exposure = density.counts(0)
    assert_allclose(edges, range(6))
    assert_allclose(counts, [400, 100, 9, 1, 0])
    assert_allclose(exposure, [10, 5, 1.5, 0.5, 0.5])


RADII = np.arange(1.0, 7) * KPC


@pytest.mark.parametrize(
    ("density", "message"),
    [
        (1.2 * u.pc, "misses the tracers' range"),
        (1200 * KPC, "misses the tracers' range"),
        (1.2, "no unit"),
        ([1, 2] * KPC, 'must be "sample"'),
        ({"projected_r": RADII, "counts": RADII.value}, "may be a profile"),
        ({"projected_r": RADII, "surface_density": RADII.value * u.one}, "rises outward"),
        ({"projected_r": RADII, "surface_density": [5, 4, np.nan, 2, 1, 1]}, "blank.*row 2"),
        ({"projected_r": RADII}, "too few for a profile"),
    ],
)
def test_a_bad_density_is_refused(density, message):
    with pytest.raises(ValueError, match=message):
        stars_about(PLACE, *dwarf()).with_density(density)


def test_photometry_must_share_the_host_and_angles_need_one():
    ra, dec, speed = dwarf()
    farther = Tracers.from_skycoord(SkyCoord(ra, dec), host=PLACE | {"distance": 50 * KPC})
    with pytest.raises(ValueError, match="the same host="):
        stars_about(PLACE, ra, dec, speed).with_density(farther)
    table = Tracers.from_table({"projected_r": RADII, "v_los_rest": RADII.value * KMS})
    with pytest.raises(ValueError, match="is an angle"):
        table.with_density(10 * u.arcmin)


@pytest.mark.parametrize("edge", [90, 179.9, 180, np.inf])
def test_a_window_of_a_right_angle_or_more_keeps_the_outer_tracers(edge):
    table = {"ra": [15.0] * 3, "dec": [-33.6, -33.0, -31.0], "v_los": [104.0, 118.0, 111.0]}
    stars = Tracers.from_table(table, host={"ra": 15.0, "dec": -33.7, "distance": 86})
    assert len(stars.within(0.5 * u.deg, edge * u.deg, projected=True)) == 2
