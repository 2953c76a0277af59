"""The LMC: the kernel and the exports against galpy and gala, and fits to orbits from gala."""

from itertools import pairwise

import astropy.units as u
import numpy as np
import pytest
from galpy.orbit import Orbit
from samples import KMS, TRUTH, holds, ideal, steady
from views import MASYR, PROPER_MOTION, blanked, notes, spectra

import opdf_galpy as opdf
from opdf_galpy.core.density import KINETIC, MOMENTUM
from opdf_galpy.posterior.rewinding import PAST, Rewinder
from opdf_galpy.potentials.models.lmc import RADII, exported, path_of
from opdf_galpy.studies import mocks

NOW = np.array([-0.61, -41.02, -26.83, -69.86, -221.69, 214.15])
LMC, TIME = {"mass": 2e11, "state": NOW}, (u.kpc / KMS).to(u.Gyr) * u.Gyr
R, SCALED = 80 * u.kpc, opdf.NFW(concentration=10)


def by_gala(tracers, start, end, steps):
    dynamics = pytest.importorskip("gala.dynamics")
    points = dynamics.PhaseSpacePosition(tracers.position.T, tracers.velocity.T)
    galaxy = exported(TRUTH, LMC, "gala")
    for ends in pairwise(np.linspace(start, end, 6) * TIME.to(u.Myr)):
        points = galaxy.integrate_orbit(points, t=np.linspace(*ends, steps // 5))[-1]
    return opdf.Tracers.from_cartesian(points.xyz.T, points.v_xyz.T)


def by_galpy(tracers, start, end, steps):
    (x, y, z), (v_x, v_y, v_z) = tracers.position.T, tracers.velocity.T
    radius = np.hypot(x, y)
    along, around = (x * v_x + y * v_y) / radius, (y * v_x - x * v_y) / radius
    orbits = Orbit([radius, along, around, z, v_z, np.arctan2(y, -x)])
    orbits.integrate(times := np.linspace(start, end, steps) * TIME, exported(TRUTH, LMC, "galpy"))
    return opdf.Tracers.from_galpy(orbits, t=times[-1])


def energy(tracers):
    return TRUTH.profile.potential(tracers.r.value) + (tracers.v_r**2 + tracers.v_t**2).value / 2


@pytest.mark.parametrize("integrate", [by_gala, by_galpy])
def test_the_kernel_rewinds_as_the_exported_potential_does(integrate):
    today = steady(24, 1, [30, 150] * u.kpc)
    before, host = integrate(today, 0, -PAST, 1500), TRUTH.profile.mass(RADII)
    rewinder = Rewinder(path_of(LMC["mass"], NOW, host, PAST), host)
    blank = np.zeros((len(today), 4), np.float32)
    found = rewinder.earlier(blank, today.position.value.T, today.velocity.value.T, 0)
    old, new = ((each.r * each.v_t).value for each in (before, today))
    for ours, change in [
        (found[:, KINETIC], energy(before) - energy(today)),
        (np.exp(found[:, MOMENTUM] / 2) - new, old - new),
    ]:
        assert np.std(ours - change) < 0.04 * np.std(change)


def test_the_path_is_that_of_an_n_body_run(data):
    path = path_of(1.5e11, NOW, (TRUTH + opdf.mw_baryons()).profile.mass(RADII), 1)
    place, pull = (np.loadtxt(data / "lmc" / f)[-64:, :4].T for f in ("trajlmc.txt", "accel.txt"))
    assert np.abs(path.state(place[0])[:3] - place[1:]).max() < 6
    reflex, theirs = path.acceleration(pull[0]).sum(axis=1), pull[1:].sum(axis=1)
    assert np.linalg.norm(reflex - theirs) < 0.25 * np.linalg.norm(theirs)


@pytest.fixture(scope="module")
def south():
    stirred = by_gala(steady(9000, 2, [3, 500] * u.kpc, p=4.5), -3, 0, 700)
    return stirred[stirred.position[:, 2] < 0].within(30 * u.kpc, 150 * u.kpc)[:900]


def test_rewinding_removes_the_bias_and_weighs_the_lmc(south, tmp_path):
    ignored = ideal(south.centred(bulk_velocity=[0, 0, 0] * KMS), SCALED, clumps=False)
    assert ignored.enclosed_mass_interval(R, 0.997)[0] > TRUTH.enclosed_mass(R)
    lmc = opdf.LMC(opdf.LogNormal(1e11 * u.Msun, 0.4))
    result = ideal(south, SCALED, perturber=lmc, clumps=False)
    assert holds(result.enclosed_mass_interval(R, 0.954), TRUTH.enclosed_mass(R))
    found = result.meta["perturber"]
    assert abs(np.log10(found["mass"] / 2e11)) < found["error_dex"] < 0.1
    assert result.p_value > 0.01
    assert found["state"] == pytest.approx(NOW, abs=0.01) and "do not include" in notes(result)
    result.write(tmp_path / "fit.ecsv")
    stored = opdf.FitResult.read(tmp_path / "fit.ecsv")
    assert "lmc" in stored.to_gala() and stored.to_gala(perturber=False).energy([9, 0, 0]) < 0


def test_noisy_and_incomplete_rows_are_rewound(south):
    table = dict(
        mocks.observe(south, distance_error=0.02, pm_error=0.05 * MASYR, rng=1).observables
    )
    kind = np.arange(len(table["ra"])) % 3
    table = blanked(blanked(table, kind == 0, *PROPER_MOTION), kind == 1, "radial_velocity")
    stars = opdf.Tracers.from_table(table).within(33 * u.kpc, 140 * u.kpc)
    result = ideal(stars, SCALED, complete=True, perturber=opdf.LMC(2e11 * u.Msun), clumps=False)
    assert holds(result.enclosed_mass_interval(R, 0.954), TRUTH.enclosed_mass(R))
    assert result.p_value > 0.01


def test_the_bundled_catalogues_have_it_unless_told_otherwise():
    satellites, model = opdf.milky_way()[1], SCALED + opdf.mw_baryons()
    rewound, plain = opdf.fit(satellites, model), opdf.fit(satellites, model, perturber=None)
    assert rewound.left_out["SMC"] == "came with the LMC" and np.isnan(rewound.membership).any()
    objective = opdf.Objective(satellites, model)
    assert dict(objective.solution.samples[0].census.left_out)["SMC"] == "came with the LMC"
    assert rewound.enclosed_mass(R) < plain.enclosed_mass(R) and "not allowed for" in notes(plain)
    assert len(rewound.to_galpy(perturber=True)) == len(rewound.to_galpy()) + 2
    with pytest.raises(ValueError, match="no perturber"):
        plain.to_galpy(perturber=True)


def test_only_tracers_of_the_milky_way_take_it():
    with pytest.raises(ValueError, match="perturber=None"):
        opdf.fit(spectra(40).with_density("sample"), SCALED, perturber=opdf.LMC())
    with pytest.raises(TypeError, match="takes no perturber"):
        opdf.fit(steady(40), SCALED, "score", perturber=opdf.LMC())
    with pytest.raises(ValueError, match="must be from"):
        opdf.LMC(1.5 * u.Msun)
