"""Recognising a table's columns, units, errors and gaps."""

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, QTable, Table
from numpy.testing import assert_allclose

from opdf_galpy import Tracers

KPC, KMS, MASYR = u.kpc, u.km / u.s, u.mas / u.yr
STAR = {"ra": 150.0, "dec": 60.0, "distance_kpc": 50.0, "pmra": 1.0, "pmdec": 0.0, "vlos": 100.0}
COORDS = SkyCoord(
    ra=[150] * u.deg,
    dec=[60] * u.deg,
    distance=[50] * KPC,
    pm_ra_cosdec=[1] * MASYR,
    pm_dec=[0] * MASYR,
    radial_velocity=[100] * KMS,
)
GALACTIC = COORDS.galactic


def star(without="", changes=(), **options):
    row = {k: v for k, v in STAR.items() if k not in without.split()} | dict(changes)
    return Tracers.from_table({k: np.atleast_1d(v) for k, v in row.items()}, **options)


def rows(count, **changes):
    return Table({k: [v] * count for k, v in STAR.items()} | changes)


def assert_is_the_star(tracers):
    found = [tracers.r.value[0], tracers.v_r.value[0], tracers.v_t.value[0]]
    assert_allclose(found, [55.357, 139.501, 381.748], atol=1e-3)


@pytest.mark.parametrize(
    ("without", "changes"),
    [
        ("", {}),
        ("pmra", {"pmRA": 1}),
        ("pmra", {"pm_ra_cosdec": 1000 * u.uas / u.yr}),
        ("ra dec pmdec vlos", {"RA_ICRS": 150, "DE_ICRS": 60, "pmDE": 0, "RV": 100}),
        ("", {"_RAJ2000": 150.0001}),
        ("vlos", {"Vr": 100}),
        ("vlos", {"V_LOS (M/S)": 1e5}),
        ("vlos", {"rv_km_s": 100}),
        ("distance_kpc", {"Dist [pc]": 5e4}),
        ("distance_kpc", {"D/Mpc": 0.05}),
        ("distance_kpc", {"DistKpc": 50, "plx": 0.5}),
        ("distance_kpc", {"(m-M)0": 5 * np.log10(5000)}),
        ("distance_kpc", {"parallax": 0.02}),
        ("ra dec", {"RA (J2000)": "10:00:00", "Dec.": "+60:00:00"}),
        ("ra dec", {"ra": "10h00m00s", "dec": "60°00'00\""}),
        ("ra dec", {"ra": "150d00m00s", "dec": "60 00"}),
        ("ra dec", {"RAh": 10, "RAm": 0, "RAs": 0, "DE-": "+", "DEd": 60, "DEm": 0, "DEs": 0}),
        ("ra", {"ra_hours": 10}),
        ("ra dec", {"GLON": GALACTIC.l.deg, "GLAT": GALACTIC.b.deg}),
        ("pmra pmdec", {"pm_l": GALACTIC.pm_l_cosb, "pm_b": GALACTIC.pm_b}),
        ("", {"alpha": 0.3, "r": 18.2, "b": 19.0, "rmax": 3.0, "x": 1.0}),
    ],
)
def test_spellings_and_units(without, changes):
    assert_is_the_star(star(without, changes))


def test_kinds_of_table():
    frame = pd.DataFrame([STAR], index=["Ours"])
    for table in (frame, frame.to_records(index=False), QTable({"coords": COORDS}), rows(1)):
        assert_is_the_star(Tracers.from_table(table))
    assert Tracers.from_table(frame).names.tolist() == ["Ours"]


def test_a_rest_frame_velocity_beside_sky_positions():
    assert_is_the_star(star("vlos", {"v_gsr": star().v_los_rest}))


def test_a_negative_zero_declination():
    for changes in ({"dec": "-00:30:00"}, {"DE-": "-", "DEd": 0, "DEm": 30}):
        assert star("dec", changes).observables["dec"][0] == -0.5 * u.deg
    with pytest.raises(ValueError, match="cannot tell -00 from"):
        star("dec", {"DEd": 0, "DEm": 30})


def test_overrides_and_the_account_of_them():
    tracers = star("", {"dist_gr": 5e4}, columns={"distance": "dist_gr"}, units={"distance": "pc"})
    assert_is_the_star(tracers)
    assert "distance dist_gr pc units=" in " ".join(str(tracers.reading).split())
    assert tracers.meta["columns"]["radial_velocity"] == "vlos"


@pytest.mark.parametrize(
    ("without", "changes", "message"),
    [
        ("", {"rv": 90}, r'columns=\{"radial_velocity": "vlos"\} \(--column radial_velocity=vlos'),
        ("distance_kpc", {"dist": 50}, r'units=\{"distance": "kpc"\} \(--unit distance=kpc'),
        ("distance_kpc", {"dist": 50 * u.mag}, "'dist' is in 'mag'"),
        ("distance_kpc", {"dist_pc": 50 * KPC}, "unlike its name"),
        ("distance_kpc", {}, "no distance.*host="),
        ("", {"distmod": 17}, "disagree"),
        ("pmdec", {}, "pm_ra_cosdec but no pm_dec"),
        ("", {"dec": 95}, "dec cannot be 95, as it is for row 0"),
        ("", {"distance_kpc": 0}, "distance cannot be 0"),
        ("", {"vlos": np.inf}, "radial_velocity cannot be inf"),
        ("", {"e_vlos": -1}, "radial_velocity_error cannot be -1"),
        ("", {"pmcorr": 1.5}, "pm_correlation cannot be 1.5"),
        ("", {"vlos": "<100", "name": "Ours"}, "'vlos' holds '<100' for Ours"),
    ],
)
def test_doubt_is_an_error_that_shows_the_fix(without, changes, message):
    with pytest.raises(ValueError, match=message):
        star(without, changes)


def test_wrong_overrides():
    with pytest.raises(ValueError, match="did you mean 'pm_ra_cosdec'"):
        star(columns={"pmra": "pmra"})
    with pytest.raises(ValueError, match=r"no column 'vlso'.*did you mean 'vlos'"):
        star(columns={"radial_velocity": "vlso"})


def test_angles_that_look_like_radians_or_hours():
    for ra, dec, unit in [
        ([1, 2, 4, 6], [-1, 0, 1, 1], "rad"),
        ([1, 9, 15, 23], [-60, 0, 9, 70], "hour"),
    ]:
        with pytest.raises(ValueError, match=f'"ra": "{unit}'):
            Tracers.from_table(rows(4, ra=ra, dec=dec))


@pytest.mark.parametrize(
    "velocity",
    [[100, np.nan], MaskedColumn([100, 0], mask=[0, 1], unit=KMS), ["100", "--"], [100, None]],
)
def test_a_blank_velocity_is_a_named_gap(velocity):
    table = rows(2, vlos=velocity, name=["a", "b"])
    for given in (table, QTable(table)):
        tracers = Tracers.from_table(given)
        assert_is_the_star(tracers)
        assert tracers.gaps("r", "v_r") == {1: "no radial velocity"}


def test_a_negative_parallax_is_a_row_with_no_distance():
    table = rows(2, parallax=[0.02, -0.02], parallax_error=[0.002] * 2, name=["a", "b"])
    del table["distance_kpc"]
    tracers = Tracers.from_table(table)
    assert_is_the_star(tracers)
    assert tracers.noise.log_distance_error[0] == pytest.approx(0.1)
    assert tracers.within(1 * KPC, 99 * KPC).excluded == {"b": "no distance"}


def test_a_marker_of_gaps_is_never_a_velocity():
    table = rows(2, vlos=[100, -999])
    with pytest.raises(ValueError, match="looks like a gap"):
        Tracers.from_table(table)
    assert Tracers.from_table(table, missing=-999).gaps("v_r") == {1: "no radial velocity"}
    assert not Tracers.from_table(table, missing=[]).gaps("v_r")


@pytest.mark.parametrize(
    "changes",
    [
        {"distance_error": 5},
        {"e_Dist": 5},
        {"dist_err_pc": 5000},
        {"distance_kpc_err": 5},
        {"distance_err": 10 * u.percent},
        {"distance_em": 4, "distance_ep": 6},
        {"e_Dist": 4, "E_Dist": 6},
        {"dist_err_lo": -4, "dist_err_hi": 6},
        {"dist_err-": 5, "dist_err+": np.nan},
        {"distance_lower": 46, "distance_upper": 56},
        {"distance_lower": 4, "distance_upper": 6},
        {"b_Dist": 46, "B_Dist": 56},
        {"distance_error": 0, "distmod": 18.49485, "e_distmod": 0.5 / np.log(10)},
    ],
)
def test_errors_symmetric_or_not(changes):
    assert star("", changes).noise.log_distance_error[0] == pytest.approx(0.1)


def test_what_is_not_an_error():
    assert star("", {"vlos_sigma": 9}).noise is None
    other = {"mine_kpc": 50, "distance_error": 9}
    assert star("", other, columns={"distance": "mine"}).noise is None


def test_galactic_errors_turn_with_the_motions():
    errors = {"e_pml": 0.1, "e_pmb": 0.0}
    tracers = star("pmra pmdec", {"pml": GALACTIC.pm_l_cosb, "pmb": GALACTIC.pm_b} | errors)
    kicked = star("pmra pmdec", {"pml": GALACTIC.pm_l_cosb + 0.1 * MASYR, "pmb": GALACTIC.pm_b})
    kick = (kicked.velocity - tracers.velocity).value[0]
    assert_allclose(tracers.noise.velocity_covariance[0], np.outer(kick, kick), atol=1e-6)


def test_a_blank_error_is_reported():
    tracers = Tracers.from_table(rows(2, e_vlos=[1, np.nan], name=["a", "b"]))
    assert tracers.blank_errors == {"b": "radial_velocity"}


def test_selection_columns_need_their_exact_names():
    table = rows(2, weight=[1, 2], group=["", "lmc"], r_max_kpc=[80, np.nan], rmin=[1, 1])
    tracers = Tracers.from_table(table)
    assert tracers.weights.tolist() == [1, 2]
    assert tracers.grouped.tolist() == [False, True]
    assert [limit.value.tolist() for limit in tracers.limits] == [[0, 0], [80, np.inf]]


def test_host_centred_tables():
    vectors = {"pos": [[3, 4, 0]] * KPC, "vel": [[30, 40, 120]] * KMS}
    spherical = {"R_GC": [5] * KPC, "VR": [50] * KMS, "VT": [120] * KMS}
    listed = Table(rows=[(0, 3, 4, 0, 30, 40, 120)])
    names, units = [None, "x", "y", "z", "v_x", "v_y", "v_z"], {"position": "kpc", "velocity": KMS}
    for tracers in (
        Tracers.from_table(vectors),
        Tracers.from_table(spherical),
        Tracers.from_table(listed, columns=names, units=units),
    ):
        assert_allclose([tracers.r.value, tracers.v_r.value, tracers.v_t.value], [[5], [50], [120]])
    errors = {"e_VR": [2] * KMS, "e_VT": [3] * KMS, "e_R_GC": [1] * KPC}
    noise = Tracers.from_table(spherical | errors).noise
    assert_allclose(noise.velocity_covariance[0], np.diag([4, 9, 9]))
    assert_allclose(noise.log_distance_error, 0.2)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("R_kpc v_los_rest", "'R_kpc' may be a projected radius"),
        ("r_kpc vlos", "'vlos' may be .* heliocentric"),
        ("projected_r_kpc Vr", "'Vr' may be"),
        ("R_kpc vR_kms vT_kms z_kpc vz_kms", "cylindrical"),
        ("x y z vx vy vz", r'units=\{"position": "kpc", "velocity": "km/s"\}'),
    ],
)
def test_doubtful_host_centred_tables(names, message):
    with pytest.raises(ValueError, match=message):
        Tracers.from_table({name: [1.0] for name in names.split()})


def test_a_systemic_velocity_left_in_is_refused():
    table = {"projected_r": np.arange(30) * KPC, "cz": np.linspace(6000, 8000, 30) * KMS}
    with pytest.raises(ValueError, match="subtract the systemic velocity"):
        Tracers.from_table(table, columns={"v_los_rest": "cz"})


@pytest.mark.parametrize("label", ["pm_err", "dpmra", "pmra_stdev", "err_mu_alpha_1"])
def test_a_likely_error_of_proper_motion_is_not_passed_over(label):
    with pytest.raises(ValueError, match=f"--column pm_ra_cosdec_error={label}"):
        star("", {label: 0.1})
    names = ["pm_ra_cosdec_error", "pm_dec_error"]
    assert star("", {label: 0.1}, columns=dict.fromkeys(names)).noise is None
    noise = star("", {label: 0.1}, columns=dict.fromkeys(names, label)).noise
    assert np.trace(noise.velocity_covariance[0]) == pytest.approx(2 * 23.702**2, rel=1e-4)


def test_quantities_with_no_errors_are_recorded():
    tracers = star("", {"sig_pmra": 0.1, "sig_pmdec": 0.1, "vlos_sig": 9, "Star ID": "a"})
    assert tracers.meta["without_errors"] == ["distance", "radial_velocity"]
    assert tracers.names.tolist() == ["a"]


def test_the_class_is_not_a_reader():
    with pytest.raises(TypeError, match="from_table"):
        Tracers(rows(2))


def test_a_blank_name_is_the_row_of_the_input_after_where():
    table = rows(3, name=["a", "b", ""], field=[1, 2, 2], vlos=[100, 110, 120], ra=[10, 20, 30])
    assert Tracers.from_table(table, where={"field": 2}).names.tolist() == ["b", "row 2"]


def test_the_error_of_radius_is_along_the_radius_from_the_centre():
    place = {"x": [10, 0] * KPC, "y": [1000, 1010] * KPC, "z": [0, 0] * KPC}
    table = place | dict.fromkeys(["v_x", "v_y", "v_z"], [1, 2] * KMS) | {"e_x": [2, 2] * KPC}
    tracers = Tracers.from_table(table, centre=[0, 1000, 0] * KPC)
    assert_allclose(tracers.r_error.value, [2, 0])
