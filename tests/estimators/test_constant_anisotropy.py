import pickle

import astropy.units as u
import numpy as np
import pytest

import opdf_galpy as opdf
from opdf_galpy.estimators.constant_anisotropy_df import Inversion, Radii
from opdf_galpy.studies import mocks
from opdf_galpy.units import G

MASS, A, WINDOW = 1.5e12, 40.0, [5, 300] * u.kpc
METHOD = "constant_anisotropy"


def hernquist(r):
    return MASS * (r / (r + A)) ** 2


def model(**options):
    r = np.geomspace(1e-3, 1e9, 300)
    return opdf.Template.from_table(r * u.kpc, hernquist(r) * u.Msun, **options)


def mock(n, **options):
    return mocks.steady_state(model(amplitude=1, scale=1), n, WINDOW, **options)


def pull(result, name="amplitude"):
    index = result.free_names.index(name)
    return (result.parameters[name].value - 1) / result.covariance[index, index] ** 0.5


def isotropic(e):
    q = np.sqrt(e)
    polynomial = q * np.sqrt(1 - e) * (1 - 2 * e) * (8 * e**2 - 8 * e - 3)
    return (3 * np.arcsin(q) + polynomial) / (1 - e) ** 2.5


@pytest.mark.parametrize(
    ("beta", "inner", "outer", "closed_form"),
    [
        (0.0, 1.0, 4.0, isotropic),  # Hernquist (1990)
        (0.5, 1.0, 4.0, np.square),
        (0.8, 1.6, 5.3, lambda e: e**3),
        (-1.0, -2.0, 3.5, lambda e: e**3),
    ],
)
def test_the_inversion_has_hernquists_closed_forms(beta, inner, outer, closed_form):
    grid = Radii(5.0, 300.0)
    inversion = Inversion(grid, hernquist(grid.radii))
    r = np.exp(grid.x)
    assert inversion.depth == pytest.approx(G * MASS / (r + A), rel=2e-3)
    log_f = inversion.log_f(*np.array([[beta], [inner], [outer], [np.log(A)]]))
    ratio = log_f[0] - np.log(closed_form(A / (r + A)))
    assert np.ptp(ratio[r < 600]) < 0.05
    shells = r[grid.shells]
    density = shells ** (3 - inner) * (shells + A) ** (inner - outer)
    assert np.ptp(np.log(inversion.counts(np.array([beta]), log_f)[0] / density)) < 0.05


def test_its_own_family_is_recovered():
    result = opdf.fit(mock(20_000, beta=0.4, rng=1), model(), METHOD)
    assert abs(pull(result)) < 3
    assert abs(pull(result, "scale")) < 3
    assert result.covariance[0, 0] ** 0.5 < 0.015
    found = result.meta["populations"][0]["method"]
    assert found["beta"] == pytest.approx(0.4, abs=0.03)
    assert found["outer_slope"] == pytest.approx(4.9, abs=0.3)
    assert found["unbound"] == 0


def test_limits_and_completeness_are_honoured():
    tracers, rng = mock(6000, rng=2), np.random.default_rng(3)
    reach = rng.choice([30, 60, 300], len(tracers)) * u.kpc
    limited = tracers[tracers.r < reach].with_limits(r_max=reach[tracers.r < reach])

    def chance(r):
        return np.where(r < 40 * u.kpc, 1.0, 0.2)

    thinned = tracers[rng.random(len(tracers)) < chance(tracers.r)]
    for selected in limited, thinned.with_completeness(chance):
        assert abs(pull(opdf.fit(selected, model(scale=1), METHOD))) < 3
    assert abs(pull(opdf.fit(thinned, model(scale=1), METHOD, clumps=False))) > 3


@pytest.mark.parametrize("speed", [500, 900, 5000])
def test_an_unbound_tracer_is_an_interloper_and_leaves_the_mass_alone(speed):
    clean, fast = mock(500, rng=4), speed * u.km / u.s
    columns = zip(
        (clean.r, clean.v_r, clean.v_t), (50 * u.kpc, 0.6 * fast, 0.8 * fast), strict=True
    )
    tracers = opdf.Tracers.from_spherical(*(np.append(*pair) for pair in columns)).within(*WINDOW)
    before, result = (opdf.fit(each, model(scale=1), METHOD) for each in (clean, tracers))
    assert result.meta["tracers"] == 501
    assert u.allclose(result.interval("amplitude"), before.interval("amplitude"), rtol=0.015)
    assert "taken for interlopers: 1." in " ".join(repr(result).split())


def test_the_objective_pickles_and_forgets_earlier_calls():
    objective = opdf.Objective(mock(300, rng=5), model(), METHOD)
    first = objective(1.1, 0.9)
    assert objective(0.2, 3.0) > first
    assert pickle.loads(pickle.dumps(objective))(1.1, 0.9) == first == objective(1.1, 0.9)


def test_orbits_beyond_its_range_of_anisotropy_are_refused():
    with pytest.raises(ValueError, match="too tangential"):
        opdf.fit(mock(300, beta=-4, rng=6), model(scale=1), METHOD)
