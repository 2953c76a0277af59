"""Fits of every kind of model to tracers whose potential is known."""

import astropy.units as u
import gala.potential as ga
import galpy.potential as gp
import h5py
import numpy as np
import pytest
from gala.units import galactic
from potentials.catalogue import KMS, KPC, MSUN, RHO, A, G, M, bulge, hernquist, library_mass, nfw

import opdf_galpy as opdf
from opdf_galpy import NFW, Family, Fixed, Free, Template
from opdf_galpy.studies.mocks import steady_state

TWO_SIGMA = 0.954
WINDOW = [2, 150] * KPC


def mock(potential, n=20_000):
    return steady_state(potential, n, WINDOW, rng=1)


def assert_holds(result, truth):
    """The truth is within three sigma, and the interval is a measurement."""
    for name, value in truth.items():
        low, high = result.interval(name, TWO_SIGMA)
        assert value / 3 < low < value < high < 3 * value, name


# The truth, a template of another size and mass, and the amplitude and scale that relate them.
UNLIKE = {
    "cusp": (hernquist, lambda: ga.HernquistPotential(M / 50, A / 5, units=galactic), 10, 5),
    "core": (
        lambda: ga.BurkertPotential(RHO, A, units=galactic),
        lambda: gp.BurkertPotential(RHO, a=2 * A),
        1 / 4,
        1 / 2,
    ),
    "Kepler": (lambda: gp.KeplerPotential(M), lambda: gp.KeplerPotential(1 * MSUN), 1e12, None),
    "logarithmic": (
        lambda: gp.LogarithmicHaloPotential((200 * KMS) ** 2, core=5 * KPC),
        lambda: ga.LogarithmicPotential(100 * KMS, 1 * KPC, units=galactic),
        4,
        5,
    ),
    "truncated": (
        lambda: gp.KingPotential(W0=5.0, M=M, rt=120 * KPC),
        lambda: gp.KingPotential(W0=5.0, M=1e5 * MSUN, rt=30 * u.pc),
        1e7 / 4e3,
        4e3,
    ),
    "composite": (lambda: nfw() + bulge(), lambda: [3 * nfw(), 3 * bulge()], 1 / 3, 1),
}


@pytest.mark.parametrize("name", UNLIKE)
def test_a_template_recovers_the_potential(name):
    truth, template, amplitude, scale = UNLIKE[name]
    result = opdf.fit(mock(truth()), Template(template(), scale=None if scale else 1))
    assert_holds(result, {"amplitude": amplitude} | ({"scale": scale} if scale else {}))
    r = np.array([20.0])
    low, high = result.enclosed_mass_interval(r * KPC, TWO_SIGMA)
    assert low.value < library_mass(truth(), r) < high.value
    assert low.value < library_mass(result.to_galpy(), r) < high.value


# A template's default prior is on its scale and not its concentration, which moves the default fit
# by a small part of its 5% error.
@pytest.mark.parametrize(("method", "rtol"), [("distribution", 0.025), ("score", 1e-3)])
def test_both_forms_of_a_template_give_the_nfw_fit(method, rtol):
    """By default a scale and a concentration have different weak priors."""
    tracers = mock(NFW(M, 10), 3000)
    expected = opdf.fit(tracers, NFW(), method)
    for model in Template(nfw()), Template(nfw(), mass=Free()):
        result = opdf.fit(tracers, model, method)
        for name in "mass", "concentration":
            assert u.allclose(result.parameters[name], expected.parameters[name], rtol=rtol)
            assert u.allclose(result.interval(name), expected.interval(name), rtol=2 * rtol)


def test_a_family_recovers_an_inner_slope():
    def halo(mass, a, alpha):  # galpy takes far longer to build from Quantities
        return gp.DehnenSphericalPotential(G * mass.value, a.value, alpha, ro=1, vo=1)

    model = Family(halo, mass=Free(M / 30), a=Free(5 * KPC), alpha=Free(1.0))
    result = opdf.fit(mock(halo(M, A, 1.4)), model)
    assert_holds(result, {"mass": M, "a": A, "alpha": 1.4})
    assert type(result.to_galpy()) is gp.DehnenSphericalPotential


def test_a_discs_mass_beside_a_halos():
    def disc(mass):
        return opdf.spherical_average(gp.MiyamotoNagaiPotential(mass, a=3 * KPC, b=0.3 * KPC))

    model = NFW(concentration=10) + Family(disc, mass=Free(M / 100), name="disc")
    result = opdf.fit(mock(NFW(M, 10) + Fixed(disc(M / 15))), model)
    assert_holds(result, {"mass": M, "disc.mass": M / 15})
    exported = result.to_gala()["disc"]
    assert type(exported) is ga.MiyamotoNagaiPotential
    assert u.allclose(exported.parameters["m"], result.parameters["disc.mass"])


def test_a_constant_added_to_the_potential_changes_no_fit():
    class Raised(gp.IsochronePotential):
        def _evaluate(self, R, z, phi=0.0, t=0.0):
            return super()._evaluate(R, z, phi, t) + 1e4

    plain = gp.IsochronePotential(M, b=A)
    fits = [opdf.fit(mock(plain, 2000), Template(p)) for p in (plain, Raised(M, b=A))]
    assert fits[0].parameters == fits[1].parameters
    assert_holds(fits[1], {"amplitude": 1})


@pytest.mark.parametrize(
    "make",
    [
        lambda: Template(gp.KeplerPotential(M)),
        lambda: Template(gp.PowerSphericalPotential(alpha=2.3)),
        lambda: Template(gp.LogarithmicHaloPotential()),
        lambda: Family(gp.PowerSphericalPotential, amp=Free(0.1), r1=Free(1.0), alpha=2.3),
    ],
)
def test_degenerate_parameters_are_caught(make):
    tracers = mock(gp.PowerSphericalPotential(normalize=1.0, alpha=2.3), 1000)
    with pytest.raises(ValueError, match="degenerate"):
        opdf.fit(tracers, make())


def test_a_template_of_a_simulated_galaxy_weighs_it(data):
    with h5py.File(data / "tng" / "gal394242.h5") as file:
        dark, *baryons = (file[name][()] for name in ("dark_matter", "stars", "gas"))
    particles = np.concatenate([dark, *baryons])
    radius = np.linalg.norm([particles[axis] for axis in "xyz"], axis=0)
    masses = particles["m"] * MSUN
    as_given = Template.from_particles(radius * KPC, masses, amplitude=1, scale=1)
    assert as_given.enclosed_mass(22 * KPC).value == pytest.approx(1.905e11, rel=3e-3)

    position = np.column_stack([dark[axis] for axis in "xyz"])
    velocity = np.column_stack([dark[f"v{axis}"] for axis in "xyz"]) - [8.5, -4.9, -8.1]
    tracers = opdf.Tracers.from_cartesian(position * KPC, velocity * KMS).within(5 * KPC, 22 * KPC)
    result = opdf.fit(tracers, Template.from_particles(radius * KPC, masses))
    median = np.median(tracers.r)
    summed = masses[radius * KPC < median].sum()
    assert u.allclose(result.enclosed_mass(median), summed, rtol=0.05)
