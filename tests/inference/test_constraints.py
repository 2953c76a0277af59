"""Circular velocities as constraints and as results, and potentials from the posterior."""

import json
from concurrent.futures import ThreadPoolExecutor

import astropy.units as u
import numpy as np
import pytest
from galpy.potential import MiyamotoNagaiPotential, vcirc
from samples import KMS, TRUTH, steady

import opdf_galpy as opdf
from opdf_galpy.cli.main import main
from opdf_galpy.inference.sampling import Posterior

R = [6, 9, 14] * u.kpc
SUN = opdf.CircularVelocity(8 * u.kpc, TRUTH.circular_velocity(8 * u.kpc), 2 * KMS)
DISC = MiyamotoNagaiPotential(6e10 * u.Msun, 3 * u.kpc, 0.3 * u.kpc)


@pytest.fixture(scope="module")
def with_disc():
    disc = opdf.Fixed(opdf.spherical_average(DISC))
    tracers = opdf.studies.mocks.steady_state(TRUTH + disc, 200, [20, 300] * u.kpc, rng=0)
    sun = opdf.CircularVelocity(8 * u.kpc, 215 * KMS, 2 * KMS)
    return opdf.fit(tracers, opdf.NFW() + disc, constraints=[sun])


@pytest.mark.parametrize("systematic", [0, 7 * KMS, 0.05])
def test_a_curve_adds_the_chi_square_of_its_covariance(systematic):
    v, error = np.array([150.0, 140, 165]), np.array([2.0, 3, 5])
    curve = opdf.CircularVelocity(R.to(u.pc), v * KMS, error * KMS, systematic)
    told, plain = (
        opdf.Objective(steady(60), opdf.NFW(), "score", constraints=c) for c in (curve, [])
    )
    shared = np.full(3, systematic.value) if hasattr(systematic, "unit") else systematic * v
    miss = TRUTH.circular_velocity(R).value - v
    expected = miss @ np.linalg.solve(np.diag(error**2) + np.outer(shared, shared), miss)
    assert told(TRUTH.parameters) - plain(TRUTH.parameters) == pytest.approx(expected, abs=1e-3)


def test_a_curve_takes_lists_of_quantities():
    curve = opdf.CircularVelocity([8 * u.kpc, 9000 * u.pc], [220 * KMS, 230 * KMS], 5 * KMS)
    assert curve.meta["r"] == pytest.approx([8, 9])


def test_a_constraint_is_judged_in_the_plane_of_the_disc(with_disc):
    speed = vcirc(with_disc.to_galpy(), 8 * u.kpc, quantity=True)
    assert u.allclose(with_disc.circular_velocity(8 * u.kpc), speed, rtol=1e-4)
    low, high = with_disc.circular_velocity_interval(8 * u.kpc)
    assert (low.value, high.value) == pytest.approx((213, 217), abs=0.6)
    assert with_disc.best_radius > 40 * u.kpc
    assert with_disc.prior_share(8 * u.kpc) < 0.01
    notes = " ".join(with_disc.to_dict()["notes"])
    assert ("215 ± 2 km/s at 8 kpc" in notes, "disagree" in notes) == (True, False)


def test_the_curve_and_the_priors_shares_are_stored_and_drawn(with_disc, tmp_path):
    with_disc.write(tmp_path / "fit.ecsv")
    back = opdf.FitResult.read(tmp_path / "fit.ecsv")
    assert back.meta == with_disc.meta
    assert u.allclose(*(fit.circular_velocity_interval(R) for fit in (back, with_disc)), rtol=3e-3)
    assert back.prior_share("mass") == with_disc.prior_share("mass")
    ax = opdf.plots.circular_velocity(back)
    r, curve = ax.lines[0].get_data()
    assert curve == pytest.approx(with_disc.circular_velocity(r * u.kpc).value, rel=1e-4)
    assert ax.containers[0][0].get_xydata().tolist() == [[8, 215]]


def test_a_constraint_that_the_tracers_reject_is_pointed_out():
    wrong = opdf.CircularVelocity(80 * u.kpc, 260 * KMS, 3 * KMS)
    result = opdf.fit(steady(300), opdf.NFW(), constraints=wrong)
    assert "constraints and the tracers disagree" in " ".join(result.to_dict()["notes"])


def test_the_best_radius_is_never_where_the_baryons_are_all_of_the_mass():
    bulge = opdf.Fixed(opdf.NFW(3e11 * u.Msun, 400))
    core = opdf.GeneralisedNFW(1e12 * u.Msun, 10, 0)
    tracers = opdf.studies.mocks.steady_state(core + bulge, 1000, [0.02, 200] * u.kpc, rng=1)
    result = opdf.fit(tracers, opdf.GeneralisedNFW(inner_slope=0) + bulge)
    assert core.enclosed_mass(result.best_radius) > bulge.enclosed_mass(result.best_radius) / 2


def test_a_batch_and_the_command_take_constraints(tmp_path, capsys):
    tracers = steady(100)
    expected = opdf.fit(tracers, opdf.NFW(), constraints=SUN).parameters["concentration"]
    with ThreadPoolExecutor(1) as pool:
        table = opdf.fit_batch([tracers], opdf.NFW(), constraints=[SUN], executor=pool)
    assert table["concentration"][0] == pytest.approx(expected.value)
    columns = np.column_stack([tracers.r.value, tracers.v_r.value, tracers.v_t.value])
    header = "r [kpc],v_r [km/s],v_t [km/s]"
    np.savetxt(tmp_path / "t.csv", columns, delimiter=",", header=header, comments="")
    (tmp_path / "c.csv").write_text("R [pc],v_c [km/s],v_c_error [km/s]\n6000,130,4\n9000,145,5\n")
    options = ["--rotation-curve", str(tmp_path / "c.csv"), "--curve-systematic", "0.02"]
    options += ["--circular-velocity", "8", "140", "3", "--json"]
    assert main(["fit", str(tmp_path / "t.csv"), *options]) == 0
    point, curve = json.loads(capsys.readouterr().out)["meta"]["constraints"]
    assert (point["v"], curve["r"], curve["systematic"]) == ([140], [6, 9], [2.6, 2.9])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((8, 220 * KMS, 5 * KMS), "r has no unit"),
        ((R, 220 * KMS, 5 * KMS), "v must have one value for each of the 3"),
        ((R, [220, np.nan, 200] * KMS, 5 * KMS), "v of a circular velocity .* point 2"),
        ((8 * u.kpc, 220 * KMS, 0 * KMS), "error of a circular velocity"),
        ((8 * u.kpc, 220 * KMS, 5 * KMS, 3), "fraction under 1"),
    ],
)
def test_a_bad_constraint_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        opdf.CircularVelocity(*arguments)


def test_constraints_need_a_likelihood_and_their_own_class():
    with pytest.raises(ValueError, match="no prior or constraint"):
        opdf.fit(steady(60), opdf.NFW(), "anderson_darling", constraints=[SUN])
    with pytest.raises(TypeError, match="CircularVelocity"):
        opdf.fit(steady(60), opdf.NFW(), constraints=[(8, 220, 5)])


def test_draws_become_potentials_of_either_library():
    samples = {"mass": [1e12, 2e12] * u.Msun, "concentration": [10, 7] * u.one}
    posterior = Posterior(samples, {}, 1, 1.0, opdf.Objective(steady(60), opdf.NFW()))
    second = opdf.NFW(2e12 * u.Msun, 7)
    speed = vcirc(posterior.potentials(2)[1], 50 * u.kpc, quantity=True)
    assert u.allclose(speed, second.circular_velocity(50 * u.kpc), rtol=1e-4)
    mass = posterior.potentials(2, library="gala")[1].mass_enclosed([50, 0, 0] * u.kpc)
    assert u.allclose(mass, second.enclosed_mass(50 * u.kpc), rtol=1e-4)
    with pytest.raises(ValueError, match="from 1 to 2"):
        posterior.potentials(3)
