"""What holds for every spherical potential of galpy and gala."""

import inspect

import astropy.units as u
import gala.potential as ga
import galpy.potential as gp
import numpy as np
import pytest
from astropy.constants import G as NEWTON
from oracles import SlowOrbit
from potentials.catalogue import (
    CASES,
    KMS,
    KPC,
    MSUN,
    OTHERS,
    A,
    M,
    installed,
    library_mass,
    library_potential,
)

import opdf_galpy as opdf

pytestmark = pytest.mark.filterwarnings("ignore:'where' used without 'out'")  # galpy's SCF
RADII = np.geomspace(1.1, 290, 25)
WINDOW = (2.0, 200.0)
# r, v_r and v_t: a rosette, a nearly radial orbit, a nearly circular one and an unbound one.
ORBITS = np.array([[10, 120, 90], [55, 60, 15], [30, 8, 215], [130, -700, 150.0]])


@pytest.fixture(scope="module", params=CASES, ids=lambda case: f"{case.library} {case.name}")
def case(request):
    if not installed(request.param):
        pytest.skip("needs a newer gala")
    potential = request.param.make()
    return request.param, potential, opdf.Fixed(potential), library_mass(potential, RADII)


def assert_masses(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-12 * expected.max() + 1e-50)


def test_enclosed_mass_is_the_librarys(case):
    _, _, model, expected = case
    assert_masses(model.enclosed_mass(RADII * KPC).to_value(MSUN), expected)


def test_phases_match_slow_quadrature_of_the_librarys_potential(case):
    entry, potential, model, _ = case
    tracers = opdf.Tracers.from_spherical(ORBITS[:, 0] * KPC, *ORBITS.T[1:] * KMS)
    found = opdf.phases(tracers.within(*WINDOW * KPC), model)["phase"]
    phi = library_potential(potential)
    slow = [SlowOrbit(phi, *orbit, WINDOW, kinks=entry.kinks).phase for orbit in ORBITS]
    np.testing.assert_allclose(found, slow, rtol=0, atol=1e-4)


@pytest.mark.parametrize("export", ["to_galpy", "to_gala"])
def test_exports_return_the_force(case, export):
    _, _, model, expected = case
    assert_masses(library_mass(getattr(model, export)(), RADII), expected)


@pytest.mark.parametrize("export", ["to_galpy", "to_gala"])
def test_exports_of_a_stretched_template_return_the_force(case, export):
    entry, _, model, expected = case
    if entry.cls == "NullPotential":
        with pytest.raises(ValueError, match="no mass"):
            opdf.Template(model)
        return
    exported = getattr(opdf.Template(model, amplitude=0.4, scale=1.7), export)()
    assert_masses(library_mass(exported, 1.7 * RADII), 0.4 * 1.7 * expected)


@pytest.mark.parametrize(
    ("library", "module", "base"), [("galpy", gp, gp.Potential), ("gala", ga, ga.PotentialBase)]
)
def test_every_class_is_accounted_for(library, module, base):
    classes = {
        name for name, cls in inspect.getmembers(module, inspect.isclass) if issubclass(cls, base)
    }
    assert classes - {c.cls for c in CASES if c.library == library} - {*OTHERS[library]} == set()


def test_the_perfect_ellipsoid_follows_its_closed_form():
    """galpy 1.12's own ``mass`` method gives this class a negative mass inside 0.55 a."""
    x = RADII / A.value
    expected = 2 / np.pi * M.value * (np.arctan(x) - x / (1 + x**2))
    model = opdf.Fixed(gp.PerfectEllipsoidPotential(M, a=A))
    assert_masses(model.enclosed_mass(RADII * KPC).value, expected)


def test_a_class_that_has_a_force_but_no_potential_works():
    """galpy 1.12 divides by zero in the potential of PowerTriaxialPotential at alpha = 2."""
    model = opdf.Fixed(gp.PowerTriaxialPotential(normalize=1.0, alpha=2.0, ro=8, vo=220))
    expected = (220 * KMS) ** 2 * RADII * KPC / NEWTON
    assert u.allclose(model.enclosed_mass(RADII * KPC), expected, rtol=1e-6)
