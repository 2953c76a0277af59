"""Cored, stripped and pointlike models, and their J- and D-factors."""

from itertools import pairwise

import astropy.constants
import astropy.units as u
import numpy as np
import pytest
from galpy import potential as gp
from scipy import integrate, special

import opdf_galpy as opdf
from opdf_galpy.potentials.models.parameters import Scales

MASS, RADII = 2e9 * u.Msun, np.geomspace(0.01, 30, 8)
DWARF = Scales(0.02, 0.3, 1.5, 1e7)
G = astropy.constants.G.to_value(u.kpc * (u.km / u.s) ** 2 / u.Msun)
GEV = (u.Msun * astropy.constants.c**2 / u.kpc**3).to(u.GeV / u.cm**3)
MODELS = {
    "cored": lambda: opdf.CoreNFW(MASS, 15, 0.4 * u.kpc, 0.8),
    "zhao": lambda: opdf.Zhao(MASS, 15, 0.6, 4.5, 2.2),
    "zhao to r^-3": lambda: opdf.Zhao(MASS, 15, 1.2, 3, 3),
    "two powers": lambda: opdf.Zhao(MASS, 15, 0.5, 4, 1),
    "stripped": lambda: opdf.NFW(MASS, 15, edge=2 * u.kpc),
    "stripped core": lambda: opdf.CoreNFW(MASS, 15, 0.4 * u.kpc, 1, edge=2 * u.kpc),
    "with a point": lambda: opdf.NFW(MASS, 15) + opdf.PointMass(1e6 * u.Msun),
}


@pytest.mark.parametrize("kind", MODELS)
def test_the_mass_the_density_and_the_potential_agree(kind):
    profile = MODELS[kind]().profile
    for low, high in pairwise(RADII):
        mass = integrate.quad(lambda r: 4 * np.pi * r * r * profile.density(r), low, high)[0]
        work = integrate.quad(lambda r: G * profile.mass(r) / r**2, low, high)[0]
        assert profile.mass(high) - profile.mass(low) == pytest.approx(mass, rel=1e-6)
        assert profile.potential(high) - profile.potential(low) == pytest.approx(work, rel=1e-5)


@pytest.mark.parametrize("kind", MODELS)
def test_both_libraries_get_the_same_force(kind):
    model = MODELS[kind]()
    speed = model.circular_velocity(RADII * u.kpc).value
    in_galpy = [gp.vcirc(model.to_galpy(), r * u.kpc, quantity=False) for r in RADII[::3]]
    assert in_galpy == pytest.approx(speed[::3], rel=1e-4)
    pytest.importorskip("gala")
    in_gala = model.to_gala().circular_velocity(np.outer([1, 0, 0], RADII) * u.kpc)
    assert in_gala.to_value(u.km / u.s) == pytest.approx(speed, rel=1e-4)


def test_each_has_its_published_form():
    cusp, r = opdf.NFW(MASS, 15), RADII * u.kpc
    cored = cusp.enclosed_mass(r) * np.tanh(RADII / 0.4) ** 0.8
    assert u.allclose(MODELS["cored"]().enclosed_mass(r), cored, rtol=1e-9)
    assert u.allclose(opdf.Zhao(MASS, 15, 1, 3, 1).enclosed_mass(r), cusp.enclosed_mass(r))
    zhao = MODELS["zhao"]()
    x = RADII / zhao.derived()["scale_radius"].value * (1.4 / 2.5) ** (1 / 2.2)
    assert np.ptp(np.log(zhao.profile.density(RADII) * x**0.6 * (1 + x**2.2) ** (3.9 / 2.2))) < 1e-9
    assert u.isclose(zhao.halo_mass()[0], MASS, rtol=1e-6)
    kept = MODELS["stripped"]().enclosed_mass([0.2, 200] * u.kpc)
    assert u.allclose(kept, cusp.enclosed_mass([0.2, 2] * u.kpc), rtol=1e-4)


@pytest.mark.parametrize("model", [opdf.CoreNFW(edge=opdf.Free()), opdf.Zhao()], ids=str)
def test_many_trials_at_once_are_each_alone(model):
    values = np.array([[1e9, 12, 0.5, 0.7, 3.0], [3e9, 20, 1.2, 0.2, 1.0]])
    values[:, 3] += 3 * ("sharpness" in model.free_names)
    alone = [model.at(row).profile.mass(RADII) for row in values]
    assert model.mass_function(RADII)(values) == pytest.approx(np.array(alone), rel=1e-9)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: opdf.CoreNFW(core_strength=1.5), "core_strength must be from"),
        (lambda: opdf.CoreNFW(core_radius=0.3), "core_radius"),
        (lambda: opdf.Zhao(outer_slope=2), "outer_slope must be from 3"),
        (lambda: opdf.NFW(edge=-1 * u.kpc), "edge"),
        (lambda: opdf.Zhao().at([1e9, 10, 1, 2.5, 1]), "outer_slope must be from 3"),
        (lambda: opdf.CoreNFW().at([1e9, 10, 0.3, 1.5]), "core_strength must be from"),
        (lambda: opdf.NFW(edge=opdf.Free()).at([1e9, 10, -1]), "edge_radius must be above zero"),
        (lambda: opdf.NFW().derived([-1e9, 10]), "mass must be above zero"),
        (lambda: opdf.PointMass().at([0]), "central_mass must be above zero"),
        (lambda: opdf.FreeForm([1, 9] * u.kpc, knots=2).at([1e9, 1, -1]), "slope_2 must be from 0"),
        (
            lambda: opdf.Zhao(outer_slope=opdf.Free(bounds=(8, None))).search_space(DWARF),
            "outer_slope is searched from 3 to 7 by default.*give both bounds",
        ),
        (lambda: MODELS["cored"]().j_factor(0.5, 80 * u.kpc), "angle"),
        (lambda: MODELS["cored"]().j_factor(100 * u.deg, 80 * u.kpc), "between 0 and 90"),
        (lambda: opdf.Stars(1 * u.kpc, MASS).j_factor(1 * u.deg, 80 * u.kpc), "dark matter"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.parametrize("distance", [20, 2e4])
@pytest.mark.parametrize("degrees", [0.001, 0.5, 10])
def test_a_plummer_sphere_has_its_closed_factors(distance, degrees):
    """With a² + b² = c², its columns are ∫ (c² + z²)^-n dz from the observer on."""
    model, angle = opdf.Zhao(MASS, 40, 0, 5, 2), np.radians(degrees)
    a, central = model.derived()["scale_radius"].value * 1.5**0.5, model.profile.density(1e-9)

    def column(theta, n):
        c2, z = a * a + (distance * np.sin(theta)) ** 2, distance * np.cos(theta)
        whole = c2 ** (0.5 - n) * special.beta(0.5, n - 0.5) * a ** (2 * n)
        return (
            np.pi
            * np.sin(theta)
            * whole
            * (1 + special.betainc(0.5, n - 0.5, z * z / (c2 + z * z)))
        )

    for power, factor in [(1, model.d_factor), (2, model.j_factor)]:
        bends = angle * np.logspace(-5, -0.5, 10)
        exact = integrate.quad(column, 0, angle, (2.5 * power,), points=bends, epsabs=0)[0]
        found = factor(degrees * u.deg, distance * u.kpc)
        assert u.isclose(found, exact * (central * GEV) ** power * u.kpc, rtol=1e-6)


def test_a_distant_cusp_has_its_whole_annihilation_and_the_stars_have_none():
    halo, away = opdf.NFW(MASS, 15), 20 * u.Mpc
    scale = halo.derived()["scale_radius"]
    density = 4 * halo.profile.density(scale.value) * GEV
    whole = (halo + opdf.Stars(1 * u.kpc, MASS)).j_factor(2 * u.deg, away)
    assert u.isclose(whole, 4 * np.pi / 3 * density**2 * scale**3 / away**2, rtol=1e-5)


def test_a_steep_cusp_goes_on_to_the_centre_or_diverges():
    halo, away = opdf.GeneralisedNFW(MASS, 15, 1.45), 20 * u.Mpc
    scale = halo.derived()["scale_radius"] / 0.55
    density = halo.profile.density(scale.value) * 2**1.55 * GEV
    exact = 4 * np.pi * density**2 * scale**3 * special.beta(0.1, 3) / away**2
    assert u.isclose(halo.j_factor(2 * u.deg, away), exact, rtol=1e-3)
    assert np.isinf(opdf.GeneralisedNFW(MASS, 15, 1.6).j_factor(2 * u.deg, away))
