"""The ways in which a catalogue can see a host, for the tests of the default method."""

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from samples import KMS, TRUTH, WINDOW, holds, steady

import opdf_galpy as opdf
from opdf_galpy.studies import mocks

MASYR = u.mas / u.yr
DWARF = opdf.NFW(2e9 * u.Msun, 15)
PROPER_MOTION = ("pm_ra_cosdec", "pm_dec")


def from_the_sun(n, seed=0, *, beta=0.3, **errors):
    """About three quarters of ``n`` halo tracers, in the window."""
    true = steady(n, seed, [14, 420] * u.kpc, beta=beta)
    return mocks.observe(true, window=WINDOW, rng=seed + 1, **errors)


def dwarf(n, seed=0, **settings):
    """All the stars of a dwarf, whose projected half-light radius is about 0.4 kpc."""
    settings = {"beta": 0.0, "p": 8} | settings
    return mocks.steady_state(DWARF, n, [0.001, 8] * u.kpc, r_cut=8 * u.kpc, rng=seed, **settings)


def spectra(n, seed=0, *, beta=0.0, **settings):
    """The projected radii and line-of-sight velocities of a `dwarf`."""
    settings = {"velocity_error": 1 * KMS} | settings
    return mocks.project(dwarf(n, seed, beta=beta), rng=seed + 1, **settings)


def on_the_sky(true, distance):
    """A catalogue of a host that is put at this distance from the Sun, and that host."""
    centre, motion = distance * np.array([0.6, 0.48, 0.64]), [40, -90, 120] * KMS

    def seen(position, velocity):
        place = SkyCoord(
            **dict(
                zip(["x", "y", "z", "v_x", "v_y", "v_z"], [*position.T, *velocity.T], strict=True)
            ),
            representation_type="cartesian",
            differential_type="cartesian",
        )
        place.representation_type, place.differential_type = "spherical", "sphericalcoslat"
        return place

    stars = seen(true.position + centre, true.velocity + motion)
    names = "ra", "dec", "distance", *PROPER_MOTION, "radial_velocity"
    return {name: u.Quantity(getattr(stars, name)) for name in names}, seen(centre, motion)


def blanked(table, rows, *columns):
    """A copy of a table with gaps in these rows of these columns."""
    return dict(table) | {name: np.where(rows, np.nan, 1) * table[name] for name in columns}


def width(result, r):
    """Half the 68% interval of M(<r), in dex."""
    low, high = result.enclosed_mass_interval(r)
    return float(np.log10(high / low) / 2)


def assert_recovered(result, r, error, truth=TRUTH):
    """M(<r) is within its 95% interval, and its error is under ``error`` dex."""
    interval = result.enclosed_mass_interval(r, 0.954)
    assert holds(interval, truth.enclosed_mass(r)), u.Quantity(interval) / truth.enclosed_mass(r)
    assert width(result, r) < error


def assert_unbiased(results, r, error, truth=TRUTH):
    """The mean miss of several mocks is within 2.5 of its own, smaller, error."""
    misses = [np.log10(each.enclosed_mass(r) / truth.enclosed_mass(r)).value for each in results]
    errors = [width(each, r) for each in results]
    assert abs(np.sum(misses)) < 2.5 * np.linalg.norm(errors), (misses, errors)
    assert np.median(errors) < error


def notes(result):
    return " ".join(result.to_dict()["notes"])
