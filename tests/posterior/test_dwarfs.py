"""A dwarf galaxy's own blocks: foreground, labels, binaries, rotation, size and distance."""

import json

import astropy.units as u
import numpy as np
import pytest
from astropy.table import QTable, Table, vstack
from samples import KMS, holds, ideal
from views import DWARF, assert_recovered, assert_unbiased, dwarf, notes, spectra, width

import opdf_galpy as opdf
from opdf_galpy.cli.main import main
from opdf_galpy.posterior.blocks import binaries

AWAY, SIZE, R, HALF = 80.0, 0.4 * u.kpc, 0.55 * u.kpc, 0.5 * u.deg
HOST = {"ra": 30.0, "dec": 0.0, "distance": AWAY, "pm_ra_cosdec": 0, "pm_dec": 0}


def field(members, others=0, seed=0, speeds=lambda x, v: v[:, 0], **settings):
    """A table of a dwarf's stars at 100 km/s, followed by those of a disc and a halo."""
    true, rng = dwarf(members, seed, **settings), np.random.default_rng(seed)
    x, v = true.position.value, true.velocity.value
    ring = 2 * np.sqrt(rng.random(others)) * np.exp(2j * np.pi * rng.random(others))
    disc, place = rng.random(others) < 0.7, np.r_[x[:, 1] + 1j * x[:, 2], ring]
    speed = np.r_[
        100 + speeds(x, v), np.where(disc, rng.normal(70, 35, others), rng.normal(0, 110, others))
    ]
    feh = np.r_[rng.normal(-2, 0.3, members), rng.normal(np.where(disc, -0.5, -1.4), 0.3)]
    table = {"ra": 30 + np.degrees(place.real / AWAY), "dec": np.degrees(place.imag / AWAY)}
    return Table(table | {"rv": rng.normal(speed, 1), "rv_err": np.ones(len(speed)), "feh": feh})


def read(table, density=SIZE, columns=None, **host):
    return opdf.Tracers.from_table(table, host=HOST | host, columns=columns).with_density(density)


@pytest.fixture(scope="module")
def uncut():
    return ideal(read(field(100, 900)), opdf.NFW() + opdf.Stars(SIZE, 2e6 * u.Msun))


def test_a_tenth_of_the_field_is_found_and_metallicity_sharpens_who_they_are(uncut):
    light = spectra(5000, 1)  # which is not Plummer's
    fields = [read(field(100, 900, seed), light, columns={"feh": None}) for seed in range(4)]
    blind, *others = (ideal(each, opdf.NFW()) for each in fields)
    assert_unbiased([blind, *others], R, 0.25, DWARF)
    assert_recovered(uncut, R, 0.12, DWARF)
    true = np.arange(1000) < 100
    wrong, more = (np.abs(result.membership - true).sum() for result in (uncut, blind))
    assert wrong < 15 < more / 2
    assert blind.membership.sum() == pytest.approx(100, abs=30)
    (label,) = uncut.meta["populations"][0]["labels"]["feh"]
    assert label["mean"] == pytest.approx(-2, abs=0.1)
    assert label["scatter"] == pytest.approx(0.3, abs=0.07)


def test_sculptors_fast_stars_are_interlopers_even_where_members_crowd(data):
    columns = {"ra": "col1", "dec": "col2", "radial_velocity": "col7"}
    columns |= {"radial_velocity_error": "col8"}
    host = {"ra": 15.0375, "dec": -33.7083, "distance": 86}
    stars = opdf.Tracers.read(data / "dwarfs/sculptor_spec.dat", columns=columns, host=host)
    result = opdf.fit(stars.with_density(9.4 * u.arcmin), opdf.GeneralisedNFW())
    fast = np.abs(stars.v_los_rest - np.median(stars.v_los_rest)) > 70 * KMS  # seven dispersions
    assert result.membership[fast].max() < 0.2


def test_memberships_follow_the_rows_that_were_given():
    table = field(60, 20)
    table = vstack([table, table[:10]])
    table["rv"][[5, 85]] = np.nan
    result = ideal(read(table), opdf.NFW())
    chance = result.membership
    assert np.flatnonzero(np.isnan(chance)).tolist() == [5, 85]
    np.testing.assert_equal(chance[80:], chance[:10])
    assert np.nanmean(chance[:60]) > 0.9 > 0.2 > chance[60:80].mean()


def test_hedged_memberships_are_sharpened_and_zero_is_certain():
    stars = read(field(500), columns={"feh": None})
    hedged = np.exp(-np.square(stars.v_los_rest.value / 25) / 2) * 0.9 * (np.arange(500) > 0)
    result, sure = ideal(stars.with_membership(hedged), opdf.NFW()), ideal(stars, opdf.NFW())
    assert u.isclose(result.enclosed_mass(R), sure.enclosed_mass(R), rtol=0.16)
    assert hedged.mean() < 0.85
    assert result.membership[0] == 0 and result.membership[1:].mean() > 0.95


def test_two_chemical_populations_are_told_apart_in_one_potential():
    def fitted(seed):
        compact, wide = field(400, 50, seed, p=12), field(600, 0, seed + 1, p=6)
        compact["feh"][:400] += 0.9
        return ideal(read(vstack([compact, wide]), "sample").with_labels("feh"), opdf.NFW())

    result, *others = map(fitted, (1, 3, 5, 7))
    found = result.meta["populations"][0]
    assert [each["mean"] for each in found["labels"]["feh"]] == pytest.approx([-1.1, -2], abs=0.06)
    assert found["shares"][0][0] == pytest.approx(0.4, abs=0.05)
    assert_unbiased([result, *others], R, 0.05, DWARF)
    assert result.goodness.p_value > 0.01 and "Chemical population 2" in notes(result)


def test_the_binaries_kernel_has_the_tails_of_their_orbits():
    v = np.abs(binaries.orbital_velocities(200_000, np.random.default_rng(1)))
    shares = np.exp(binaries.Binaries.log_shares(None, np.array([30.0]))[0])
    drawn = np.random.default_rng(2).choice(binaries.WIDTHS, 100_000, p=shares)
    drawn = np.abs(np.random.default_rng(3).normal(0, drawn))
    for speed in (1, 3, 10):
        assert np.mean(drawn > speed) == pytest.approx(np.mean(v > speed), rel=0.1)


def test_binaries_no_longer_inflate_a_cold_dwarf():
    rng = np.random.default_rng(4)
    orbits = binaries.orbital_velocities(3000, rng)[:400] * (rng.random(400) < 0.5)
    table = field(400, speeds=lambda _, v: v[:, 0] / 9 + orbits)
    true, stars = DWARF.enclosed_mass(R) / 81, read(table, "sample")
    allowed = ideal(stars.with_binaries(), opdf.NFW(), interlopers=False)
    assert holds(allowed.enclosed_mass_interval(R, 0.954), true) and width(allowed, R) < 0.15
    assert ideal(stars, opdf.NFW(), interlopers=False).enclosed_mass_interval(R, 0.954)[0] > true
    assert allowed.meta["populations"][0]["binaries"]["share"] == pytest.approx(0.5, abs=0.2)
    assert any("Duquennoy" in text for text in allowed.references)


def reversed_orbits(x, v):
    return v[:, 0] * np.where(np.cross(x, v)[:, 2] > 0, -1, 1) ** (np.arange(len(x)) % 3 > 0)


@pytest.mark.parametrize("speeds", [lambda x, v: v[:, 0] + 8 * x[:, 1], reversed_orbits])
def test_neither_shear_nor_spin_moves_the_mass_and_both_are_reported(speeds):
    table = field(1500, speeds=speeds)
    turning, still = (ideal(read(t, "sample"), opdf.NFW()) for t in (table, field(1500)))
    assert holds(still.enclosed_mass_interval(R, 0.954), turning.enclosed_mass(R))
    found, east = turning.meta["populations"][0]["rotation"], np.radians(table["ra"] - 30) * AWAY
    inner = np.hypot(east, np.radians(table["dec"]) * AWAY) < 1.5
    assert found["gradient"] == pytest.approx(
        np.polyfit(east[inner], table["rv"][inner], 1)[0], rel=0.15
    )
    assert found["angle"] == pytest.approx(90, abs=3 * found["angle_error"])
    assert found["p_value"] < 1e-9 < 0.01 < still.meta["populations"][0]["rotation"]["p_value"]
    assert "degrees east of north" in notes(turning)


def spread(interval):
    return float(np.log(interval[1] / interval[0]) / 2)


def test_an_error_of_distance_reaches_the_result_as_refits_at_other_distances_do():
    table, size, model = field(2000), SIZE / AWAY / u.kpc * u.rad, opdf.NFW()
    near, plain, far = (
        ideal(read(table, size, distance=AWAY * np.exp(s)), model) for s in (-0.2, 0, 0.2)
    )
    result = ideal(read(table, size, distance_error=0.2 * AWAY), model)
    for name, at in [("enclosed_mass", R), ("j_factor", HALF)]:
        moved = spread([getattr(each, name)(at) for each in (near, far)])
        before, after = (spread(getattr(each, f"{name}_interval")(at)) for each in (plain, result))
        assert after == pytest.approx(np.hypot(before, moved), rel=0.15)
        assert after > 1.5 * before
    assert abs(result.log_evidence - plain.log_evidence) < 0.3


def test_an_error_of_the_half_light_radius_does_too():
    table, model = field(2000), opdf.NFW(concentration=15)
    small, plain, large = (ideal(read(table, SIZE * np.exp(s)), model) for s in (-0.1, 0, 0.1))
    result = ideal(read(table, opdf.Normal(SIZE, 0.1 * SIZE)), model)
    moved = spread([large.enclosed_mass(R), small.enclosed_mass(R)])
    before, after = (spread(each.enclosed_mass_interval(R)) for each in (plain, result))
    assert 1.3 * before < after < 1.1 * np.hypot(before, moved)


def test_factors_and_slopes_have_the_bands_of_the_draws_and_are_stored(uncut, tmp_path):
    uncut.write(tmp_path / "fit.ecsv")
    stored, samples = opdf.FitResult.read(tmp_path / "fit.ecsv"), uncut.sample().samples
    haloes = [opdf.NFW(m, c) for m, c in zip(*samples.values(), strict=True)]
    for name in ("j_factor", "d_factor"):
        drawn = [getattr(halo, name)(HALF, AWAY * u.kpc).value for halo in haloes[::4]]
        band = u.Quantity(getattr(uncut, f"{name}_interval")(HALF))
        assert np.mean(np.array(drawn)[:, None] < band.value, axis=0) == pytest.approx(
            [0.16, 0.84], abs=0.045
        )
        assert u.allclose(u.Quantity(getattr(stored, f"{name}_interval")(HALF)), band, rtol=0.02)
        assert u.isclose(getattr(stored, name)(HALF), getattr(uncut, name)(HALF), rtol=1e-4)
    x = [(R / halo.derived()["scale_radius"]).value for halo in haloes]
    slopes = np.quantile(-3 + 2 / np.add(1, x), [0.1585, 0.5, 0.8415])
    for result in (uncut, stored):
        assert result.density_slope_interval(R, dark=True) == pytest.approx(slopes[::2], abs=0.01)
        assert result.density_slope(R, dark=True) == pytest.approx(slopes[1], abs=0.05)
        assert result.density(R, dark=True) < result.density(R)
    assert stored.membership == pytest.approx(uncut.membership, abs=1e-3)


def test_a_factor_needs_a_distance():
    result = ideal(dwarf(100), opdf.NFW())
    with pytest.raises(ValueError, match="give distance="):
        result.j_factor(HALF)
    assert holds(
        result.j_factor_interval(HALF, 0.954, distance=1 * u.Mpc), DWARF.j_factor(HALF, 1 * u.Mpc)
    )


def test_the_command_gives_factors_and_memberships(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    field(80, 40).write("stars.csv")
    line = "fit stars.csv --host 30 0 80 distance_error=4 --density 0.4 --density-error 0.1"
    line += " --halo corenfw --edge 3 --point-mass 1e3 --labels feh --populations 1"
    line += " --j-factor 0.2 0.5 --memberships m.ecsv"
    assert main([*line.split(), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    true = DWARF.j_factor(HALF, AWAY * u.kpc).value
    assert (
        found["j_factor"][1]["angle"] == 0.5
        and abs(np.log10(found["j_factor"][1]["value"] / true)) < 0.6
    )
    assert (
        found["meta"]["distance_error"] == 0.05 and found["parameters"]["edge_radius"]["value"] == 3
    )
    assert QTable.read("m.ecsv")["membership"][:80].mean() > 0.9


def test_one_catalogue_of_many_systems_gives_one_table(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    systems = [field(60, 20, seed) for seed in range(3)]
    for table, name, shift in zip(systems, ["one", "Tw 2", "lost"], [0, 10, 20], strict=True):
        table["System"], table["ra"] = name, table["ra"] + shift
    vstack(systems).write("stars.csv")
    hosts = "name,ra,dec,distance [kpc],pmra,pmdec,r_h [pc]\n"
    hosts += "The first,30,0,80,0,0,400\ntw_2,40,0,80,,,400\n"
    line = "batch stars.csv --host-table hosts.csv --j-factor --workers 1 --output t.ecsv"
    (tmp_path / "hosts.csv").write_text(hosts)
    assert main(line.split()) == 0
    table, alone = QTable.read("t.ecsv"), opdf.fit(read(systems[0]), opdf.NFW())
    assert table["ok"].tolist() == [True, True, False] and list(table["host"][:2]) == [
        "The first",
        "tw_2",
    ]
    assert "no host has this name or position" in table["error"][2]
    assert u.isclose(table["j_factor_0.5deg"][0], alone.j_factor(HALF), rtol=0.02)
    assert u.isclose(table["half_light_mass"][0], alone.enclosed_mass(4 / 3 * SIZE), rtol=0.01)
    assert "half_light_radius r_h [pc]" in " ".join(capsys.readouterr().out.split())


def test_uncut_draco_has_its_published_annihilation(data):
    columns = {"ra": "col1", "dec": "col2", "radial_velocity": "col7", "feh": "col13"}
    columns |= {"radial_velocity_error": "col8", "feh_error": "col14"}
    host = {"ra": 260.0517, "dec": 57.9153, "distance": 76}
    stars = opdf.Tracers.read(data / "dwarfs/draco_spec.dat", columns=columns, host=host)
    result = ideal(stars.with_density(0.198 * u.kpc), opdf.NFW())
    assert np.log10(result.j_factor(HALF).value) == pytest.approx(18.83, abs=0.25)


def test_velocities_across_the_sky_of_a_projected_table_are_used():
    results, widths = [], []
    for seed in range(3):
        true = dwarf(300, seed, beta=0.5)
        (x, y, _), (v_x, v_y, v_z) = true.position.value.T, true.velocity.value.T
        table = {"projected_r": np.hypot(x, y) * u.kpc, "v_los_rest": v_z * KMS}
        across = (v_x + 1j * v_y) * np.exp(-1j * np.arctan2(y, x))
        stars = opdf.Tracers.from_table(table | {"v_sky_r": across.real, "v_sky_t": across.imag})
        results.append(three := ideal(stars.with_density("sample"), opdf.NFW()))
        one = ideal(opdf.Tracers.from_table(table).with_density("sample"), opdf.NFW())
        widths.append(width(one, R))
    assert_unbiased(results, R, 0.85 * np.median(widths), DWARF)
    assert three.anisotropy(R) == pytest.approx(0.5, abs=0.2)
