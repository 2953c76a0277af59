"""Draws, limits and the evidence, against grids, emcee and a plain Gaussian likelihood."""

from types import SimpleNamespace

import astropy.units as u
import numpy as np
import pytest
from galpy.potential import KeplerPotential
from samples import KMS, TRUTH, WINDOW, ideal, steady
from scipy import special
from views import DWARF, MASYR, PROPER_MOTION, dwarf, notes, on_the_sky, spectra, width

import opdf_galpy as opdf
from opdf_galpy.posterior import fitting
from opdf_galpy.posterior.climb import Potentials
from opdf_galpy.posterior.draws import Cloud, Mixture, Straight, effective_size, evenly
from opdf_galpy.potentials.models.parameters import Scales
from opdf_galpy.potentials.models.space import Priors, Space
from opdf_galpy.units import G

RADII, R = np.geomspace(20, 300, 8), 0.55 * u.kpc
X = np.log(RADII / 80)
MODES = np.array([np.ones(8) / 8, X / (X @ X)])  # about ln M(<80 kpc), and the slope
SHARES = [0.05, 0.3, 0.7, 0.95]


def sampled(model, sigmas):
    """Draws under a measured mass and slope, ln of their integral, and their log density."""
    space, true = Space(model, Scales(20, 80, 300, 5e11)), np.log(TRUTH.profile.mass(RADII))
    potentials = Potentials(space, Priors(space), SimpleNamespace(radii=RADII, anchors=RADII))
    size = len(space.names)

    def log_likelihood(log_mass):
        return -np.square((log_mass - true) @ MODES.T / sigmas).sum(axis=-1) / 2

    straight = Straight(potentials, np.zeros(size), lambda log_mass: log_mass @ MODES[0])
    first = Mixture(np.ones(1), np.zeros((1, size)), np.eye(size)[None] / 2)
    cloud = Cloud(potentials, straight, first, np.random.default_rng(0))
    cloud.extend(1000)
    weights, log_total = cloud.filled(log_likelihood, 2000, 40_000)
    assert effective_size(weights) >= 2000

    def log_density(x):
        inside, x = (x == space.clip(x)).all(axis=1), space.clip(x)
        value = log_likelihood(potentials.log_mass(x)) + potentials.log_prior(x)
        return np.where(inside, value, -np.inf)

    return cloud.x[evenly(weights, 2000)], log_total, log_density


@pytest.mark.parametrize("sigmas", [(0.05, 0.14), (0.02, 10)])
def test_draws_and_their_integral_are_those_of_a_grid(sigmas):
    draws, log_total, log_density = sampled(opdf.NFW(), sigmas)
    axes = np.linspace(draws.min(axis=0) - 0.3, draws.max(axis=0) + 0.3, 500)
    grid = np.reshape(np.meshgrid(*axes.T), (2, -1)).T
    values = log_density(grid)
    cell = np.log(axes[1] - axes[0]).sum()
    assert log_total == pytest.approx(special.logsumexp(values) + cell, abs=0.05)
    for column, drawn in zip(grid.T, draws.T, strict=True):
        under = special.softmax(values) @ (column[:, None] < np.quantile(drawn, SHARES))
        assert under == pytest.approx(SHARES, abs=0.03)


def test_draws_of_four_parameters_agree_with_emcee():
    emcee = pytest.importorskip("emcee")
    halo = opdf.GeneralisedNFW(concentration=opdf.Free(prior=opdf.Normal(10, 4)))
    stars = opdf.Stars(5 * u.kpc, mass=opdf.Free(bounds=(1e9 * u.Msun, 1e12 * u.Msun)))
    draws, _, log_density = sampled(halo + stars, (0.05, 0.1))
    sampler = emcee.EnsembleSampler(64, 4, log_density, vectorize=True)
    starts = np.unique(draws[::20], axis=0)[:64]
    sampler.run_mcmc(emcee.State(starts, random_state=np.random.RandomState(1).get_state()), 1000)
    cuts = np.quantile(draws, [0.16, 0.5, 0.84], axis=0)
    below = (sampler.get_chain(discard=200, flat=True)[:, None] < cuts).mean(axis=0)
    assert np.abs(below - [[0.16], [0.5], [0.84]]).max() < 0.07


def test_intervals_are_quantiles_of_the_draws_and_are_stored_with_them(tmp_path):
    result = opdf.fit(spectra(200).with_density("sample"), opdf.GeneralisedNFW())
    drawn, r = result.sample(), [0.1, 0.55, 2] * u.kpc
    assert drawn.converged and result.meta["convergence"]["converged"]
    masses = drawn.enclosed_mass(r)
    assert u.allclose(result.enclosed_mass_interval(r, 0.9), np.quantile(masses, [0.05, 0.95], 0))
    assert u.allclose(result.interval("inner_slope"), drawn.interval("inner_slope"))
    misses = np.log(result.enclosed_mass(r) / np.median(masses, axis=0)) / np.log(masses.value).std(
        0
    )
    assert np.abs(misses).max() < 0.2
    result.write(tmp_path / "fit.ecsv")
    opdf.FitResult.read(tmp_path / "fit.ecsv").write(tmp_path / "again.ecsv")
    back = opdf.FitResult.read(tmp_path / "again.ecsv")
    assert back.log_evidence == result.log_evidence
    assert all(np.array_equal(back.sample().samples[k], drawn.samples[k]) for k in drawn.samples)
    assert u.allclose(back.sample().enclosed_mass(r), masses, rtol=0.005)
    first = opdf.Fixed(back.sample().potentials(1)[0])
    assert u.allclose(first.enclosed_mass(r), masses[0], rtol=0.01)


def test_the_evidence_of_a_prior_is_the_mean_of_those_of_its_parts():
    tracers = spectra(150).with_density("sample")

    def log_evidence(low, high):
        mass = opdf.Free(bounds=[low, high] * u.Msun)
        return opdf.fit(tracers, opdf.NFW(mass, 15)).log_evidence

    halves = log_evidence(1e7, 1e9), log_evidence(1e9, 1e11)
    assert log_evidence(1e7, 1e11) == pytest.approx(np.logaddexp(*halves) - np.log(2), abs=0.4)
    assert log_evidence(1e10, 1e11) < max(halves) - 10


def test_an_unresolved_dispersion_has_the_limit_of_a_plain_gaussian_likelihood():
    seen = spectra(30, 1, velocity_error=60 * KMS).with_density(0.4 * u.kpc)
    result = opdf.fit(seen, opdf.NFW(concentration=15))
    low, high = result.enclosed_mass_interval(R, 0.954)
    assert low == 0 and result.limits == {"mass": "upper"} and "upper limit" in notes(result)
    masses = np.geomspace(*result.meta["bounds"]["mass"], 2000)
    inside = opdf.NFW(concentration=15).mass_function(np.array([R.value]))(masses[:, None])[:, 0]
    own, v = G * inside / (3 * R.value), seen.v_los_rest.value  # Wolf's formula
    spread = own + 60**2
    log_density = -(np.var(v) * 30 / spread + 29 * np.log(spread) + np.log(spread / own)) / 2
    expected = np.interp(0.977, special.softmax(log_density).cumsum(), inside)
    assert 1 / 2 < high.value / expected < 2


def test_a_central_mass_that_is_not_there_gets_only_a_limit():
    hole = opdf.Template(KeplerPotential(1e6 * u.Msun), scale=1, name="hole")
    result = opdf.fit(spectra(300).with_density("sample"), opdf.NFW(concentration=15) + hole)
    assert result.interval("amplitude", 0.954)[0] == 0
    assert result.limits["amplitude"] == "upper"
    assert result.enclosed_mass_interval(R, 0.954)[0] > 0


def test_a_fit_that_has_not_converged_says_so(monkeypatch):
    monkeypatch.setattr(fitting, "SETTLED", 1e-9)
    monkeypatch.setattr(fitting, "FINEST", 1)
    result = opdf.fit(steady(50), opdf.NFW())
    assert result.meta["convergence"]["level"] == 1
    assert "NOT converged" in notes(result)


@pytest.mark.parametrize("n", [100, 3000])
def test_an_error_of_a_metre_a_second_or_a_split_changes_nothing_that_matters(n):
    true, r = steady(n), 80 * u.kpc
    table = {"r": true.r, "v_r": true.v_r, "v_t": true.v_t}
    blurred = opdf.Tracers.from_table(table | {"v_r_error": 1.0 * (np.arange(n) == 0) * u.m / u.s})
    plain = opdf.fit(true, opdf.NFW(), clumps=False)
    for tracers, leeway in [(blurred.within(*WINDOW), 0.1), ([true[::2], true[1::2]], 0.4)]:
        other = opdf.fit(tracers, opdf.NFW(), clumps=False)
        shift = np.log10(other.enclosed_mass(r) / plain.enclosed_mass(r))
        assert abs(shift) < leeway * width(plain, r)
        assert width(other, r) == pytest.approx(width(plain, r), rel=leeway / 2)


def test_a_certain_member_is_never_an_interloper():
    seen = spectra(100)
    table = {key: getattr(seen, key).copy() for key in ("projected_r", "v_los_rest")}
    table["v_los_rest"][0] = 90 * KMS
    tracers = opdf.Tracers.from_table(table).with_density(0.4 * u.kpc)
    model, sure = opdf.NFW(concentration=15), np.where(np.arange(100) == 0, 1, 0.99)
    free = ideal(tracers, model)
    assert list(free.outliers) == ["row 0"]
    for told in (
        ideal(tracers, model, interlopers=False),
        ideal(tracers.with_membership(sure), model),
    ):
        assert not told.outliers
        assert told.enclosed_mass(R) > 1.2 * free.enclosed_mass(R)


def test_the_hosts_motion_across_the_sky_is_fitted_under_its_errors():
    table, host = on_the_sky(dwarf(300), 80 * u.kpc)
    names = "ra", "dec", "distance", "radial_velocity", *PROPER_MOTION
    host = {name: u.Quantity(getattr(host, name)) for name in names}
    host["pm_dec"] = host["pm_dec"] + 0.02 * MASYR
    del table["distance"]

    def fitted(error):
        errors = {f"{name}_error": error * MASYR for name in PROPER_MOTION}
        tracers = opdf.Tracers.from_table(table, host=host | errors).with_density("sample")
        return opdf.fit(tracers, opdf.NFW(concentration=15))

    honest, pinned = fitted(0.02), fitted(1e-5)
    found = honest.meta["populations"][0]["proper_motion"]["pm_dec"]
    assert (
        found["offset"] == pytest.approx(-0.02, abs=3 * found["error"]) and found["error"] < 0.003
    )
    assert abs(np.log10(honest.enclosed_mass(R) / DWARF.enclosed_mass(R))) < 0.06
    assert pinned.enclosed_mass(R) > 1.1 * honest.enclosed_mass(R)


def test_a_row_with_no_chance_may_lack_what_all_the_others_have():
    table, host = on_the_sky(dwarf(60), 80 * u.kpc)
    del table["distance"]
    table["pm_dec"][0] = table["pm_ra_cosdec"][0] = np.nan
    stars = opdf.Tracers.from_table(table, host=host).with_density(0.4 * u.kpc)
    chance = np.where(np.arange(60) == 0, 0, 0.99)
    told, without = (
        opdf.fit(each, opdf.NFW(concentration=15))
        for each in (stars.with_membership(chance), stars.with_membership(chance)[1:])
    )
    assert u.isclose(told.enclosed_mass(R), without.enclosed_mass(R), rtol=0.03)
