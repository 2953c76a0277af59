"""The log posterior against a plain version, Monte Carlo and differences."""

import astropy.units as u
import numpy as np
import plain
import pytest
from samples import KMS, TRUTH, steady
from scipy import special, stats
from views import DWARF, MASYR, PROPER_MOTION, blanked, dwarf, from_the_sun, on_the_sky, spectra

import opdf_galpy as opdf
from opdf_galpy.core.density import KINETIC, MOMENTUM, PLACE, WEIGHT, WIDTH
from opdf_galpy.posterior.blocks.perturber import Perturber
from opdf_galpy.posterior.climb import settle
from opdf_galpy.posterior.draws import effective_size
from opdf_galpy.posterior.evidence import about
from opdf_galpy.posterior.in_view import geometry_of
from opdf_galpy.posterior.layout import Layout, _normals
from opdf_galpy.posterior.likelihood import Grids, Likelihood, Trial
from opdf_galpy.posterior.point import Point
from opdf_galpy.posterior.radial import STEP, RadialGrid
from opdf_galpy.posterior.sample import Sample
from opdf_galpy.posterior.volume import Volume, below
from opdf_galpy.tracers.census import Census, Groups

SIZE = opdf.Normal(0.4 * u.kpc, 0.1 * u.kpc)
SLOPE, BREAK = opdf.Normal(3.5, 0.3), opdf.Normal(50 * u.kpc, 10 * u.kpc)
RADII = np.geomspace(20, 300, 8) * u.kpc
ERRORS = {"distance_error": 0.15, "pm_error": 0.3 * MASYR, "velocity_error": 50 * KMS}


def with_gaps(*columns):
    """Noisy halo tracers, of which the first five lack these columns."""
    table = dict(from_the_sun(100, pm_correlation=0.6, **ERRORS).observables)
    return opdf.Tracers.from_table(blanked(table, np.arange(len(table["ra"])) < 5, *columns))


def motions_only():
    table, host = on_the_sky(dwarf(80), 80 * u.kpc)
    table |= {f"{name}_error": np.full(80, 0.01) * MASYR for name in PROPER_MOTION}
    return opdf.Tracers.from_table(blanked(table, True, "distance"), host=host)


def in_a_field():
    """A dwarf's stars on the sky, of which the first few have proper motions."""
    table, host = on_the_sky(dwarf(80), 80 * u.kpc)
    table |= {f"{name}_error": np.full(80, 0.01) * MASYR for name in PROPER_MOTION}
    table = blanked(blanked(table, True, "distance"), np.arange(80) > 10, *PROPER_MOTION)
    return opdf.Tracers.from_table(table | {"rv_error": np.ones(80) * KMS}, host=host)


def labelled(tracers, populations):
    first, second = np.random.default_rng(0).normal(size=(2, len(tracers)))
    first[::5] = np.nan
    return tracers.with_labels(a=(first, 0.3), b=second, populations=populations)


def uneven(tracers, stated=False):
    rng = np.random.default_rng(0)
    tracers = tracers.with_weights(rng.uniform(0.5, 2, len(tracers)))
    return tracers.with_membership(rng.uniform(0.3, 1, len(tracers))) if stated else tracers


KINDS = {
    "exact": (TRUTH, lambda: steady(80)),
    "incomplete": (TRUTH, lambda: steady(80).with_completeness(lambda r: 1 / r.value)),
    "noisy": (TRUTH, lambda: from_the_sun(100, **ERRORS)),
    "no proper motion": (TRUTH, lambda: from_the_sun(100, pm_error=None)),
    "mixed": (TRUTH, lambda: uneven(with_gaps(*PROPER_MOTION), stated=True)),
    "power law": (TRUTH, lambda: with_gaps(*PROPER_MOTION).with_density(opdf.PowerLaw(SLOPE))),
    "broken": (TRUTH, lambda: from_the_sun(100).with_density(opdf.PowerLaw(2, SLOPE, BREAK))),
    "table": (TRUTH, lambda: steady(80).with_density({"r": RADII, "density": RADII**-3.5})),
    "catalogue": (TRUTH, lambda: from_the_sun(100).with_density(from_the_sun(300, 4))),
    "perturbed": (TRUTH, lambda: with_gaps(*PROPER_MOTION)),
    "projected": (DWARF, lambda: spectra(80, interlopers=0.1).with_density("sample")),
    "labels": (DWARF, lambda: labelled(spectra(80, interlopers=0.1).with_density("sample"), 1)),
    "two populations": (DWARF, lambda: labelled(in_a_field().with_density(SIZE), 2)),
    "two in the halo": (TRUTH, lambda: labelled(with_gaps(*PROPER_MOTION), 2)),
    "binaries": (DWARF, lambda: uneven(in_a_field(), True).with_density("sample").with_binaries()),
    "no distance": (DWARF, lambda: motions_only().with_density(0.4 * u.kpc)),
}


def peak_of(tracers, truth, level=0, perturbed=False):
    sample = Sample(Census(tracers, partial=True), Groups([]), errors=True)
    if perturbed:
        (sample,) = Perturber([sample], opdf.LMC(2e11 * u.Msun)).applied(
            [sample], [], truth.profile.mass
        )
    likelihood = Likelihood(sample, RadialGrid([sample]), level=level)
    mass = truth.profile.mass(likelihood.radial.radii)
    return settle(Trial(Grids(likelihood, mass, likelihood.start), mass), likelihood.start)[0]


@pytest.mark.parametrize("kind", KINDS)
def test_the_gradient_is_that_of_the_value_in_every_block(kind):
    truth, make = KINDS[kind]
    peak, rng = peak_of(uneven(make()), truth, 0, kind == "perturbed"), np.random.default_rng(1)
    likelihood, mass = peak.likelihood, peak.trial.mass
    own = peak.own + 0.3 * rng.normal(size=len(peak.own))
    own[likelihood.slices["foreground"]][: 1 + likelihood.sample.from_the_sun] = -1
    grids, directions = Grids(likelihood, mass, peak.own), likelihood.radial.anchored

    def at(change):
        there, rest = np.split(change, [directions.shape[1]])
        trial = Trial(grids, mass * np.exp(directions @ there))
        return Point(trial, own + rest, directions)

    point = at(np.zeros(directions.shape[1] + len(own)))
    blocks = {"potential": slice(directions.shape[1])} | point.slices
    for name, block in blocks.items():
        step, slope = np.zeros(point.size), point.gradient[block]
        if not slope.any():
            continue
        step[block] = 0.001 * np.sign(slope) * rng.uniform(0.5, 1, len(slope))
        expected = (at(step).value - at(-step).value) / 2
        assert point.gradient @ step == pytest.approx(expected, rel=0.02, abs=2e-4), name
    assert np.linalg.eigvalsh(point.information).min() > -1e-4


@pytest.mark.parametrize("kind", ["perturbed", "labels", "two in the halo", "binaries"])
def test_rows_that_are_taken_a_few_at_a_time_give_the_same(kind, monkeypatch):
    truth, make = KINDS[kind]
    whole = peak_of(uneven(make()), truth, 0, kind == "perturbed")
    slopes, information = whole.along(np.eye(whole.size)), whole.information
    for name in "core.views.ROWS", "posterior.blocks.foreground.AT_A_TIME":
        monkeypatch.setattr(f"opdf_galpy.{name}", 17)
    monkeypatch.setattr("opdf_galpy.posterior.node_rows.NodeRows.together", 13)
    parted = Point(whole.trial, whole.own)
    assert parted.value == pytest.approx(whole.value, abs=1e-8)
    np.testing.assert_allclose(parted.gradient, whole.gradient, atol=1e-6)
    np.testing.assert_allclose(parted.information, information, atol=1e-6)
    np.testing.assert_allclose(parted.along(np.eye(whole.size)), slopes, atol=1e-6)


def test_exact_tracers_have_the_plain_likelihood():
    point = peak_of(steady(200, beta=0.5), TRUTH)
    assert point.parts[0][0].members.log_density == pytest.approx(plain.log_exact(point), abs=0.015)


@pytest.mark.parametrize("beta", [-1, 0.5])
def test_line_of_sight_velocities_have_the_plain_likelihood(beta):
    seen = spectra(300, beta=beta, velocity_error=3 * KMS).with_density("sample")
    point, rows = peak_of(seen, DWARF), np.argsort(seen.projected_r)[10::40]
    expected = [plain.log_along_sight(point, row) for row in rows]
    assert point.parts[0][0].members.log_density[rows] == pytest.approx(expected, abs=0.03)


def test_a_rows_likelihood_adds_up_to_one_over_all_velocities():
    v = np.sinh(np.linspace(-8, 8, 401)) * 3
    table = {"projected_r": np.full(401, 0.3) * u.kpc, "v_los_rest": v * KMS}
    tracers = opdf.Tracers.from_table(table | {"v_los_rest_error": np.ones(401) * KMS})
    sample = Sample(Census(tracers.with_density(0.4 * u.kpc), partial=True), Groups([]), True)
    likelihood = Likelihood(sample, RadialGrid([sample]))
    mass, own = DWARF.profile.mass(likelihood.radial.radii), likelihood.mean.copy()
    own[likelihood.slices["foreground"]][0] = 1
    mixed = Point(Trial(Grids(likelihood, mass, own), mass), own).mixed
    assert 0.1 < np.trapezoid(np.exp(mixed.log_likelihood) * mixed.chance, v) < 0.99
    assert np.trapezoid(np.exp(mixed.log_likelihood), v) == pytest.approx(1, abs=0.005)


def test_a_peak_that_finer_grids_refute_leaves_no_hole(monkeypatch):
    marginal = opdf.Objective(from_the_sun(200), opdf.NFW()).solution.fit.marginal
    honest = marginal.add(x := marginal.peaks[0].x + np.array([0.2, 0.1]))
    monkeypatch.setattr("opdf_galpy.posterior.marginal.SUSPECT", -100)
    monkeypatch.setattr(marginal, "refinement", lambda _: np.array([[0, -600], [0, 0]]))
    assert marginal.add(x).value == pytest.approx(
        min(honest.value, marginal.peaks[0].value), abs=0.3
    )


def test_the_chance_of_lying_under_many_walls_is_that_of_monte_carlo():
    rng = np.random.default_rng(0)
    mixing = 2 * rng.normal(size=(20, 6))
    mean, covariance = rng.normal(-4, 1, 20), mixing @ mixing.T + np.eye(20)
    drawn = special.ndtr(-rng.multivariate_normal(mean, covariance, 100_000)).prod(axis=1)
    assert below(mean, covariance)[0] == pytest.approx(np.log(drawn.mean()), abs=0.1)


def test_the_gaussian_that_allows_for_the_wall_is_the_better_one_to_draw_from():
    point, root = opdf.Objective(from_the_sun(30), opdf.NFW()).solution.fit.points[0]
    offset, better = Volume(point).gaussian()
    plain, walled = (
        effective_size(special.softmax(about(point, each, 300, np.random.default_rng(0), mean)[1]))
        for each, mean in [(root, 0.0), (better, offset)]
    )
    assert walled > max(2 * plain, 60)


@pytest.mark.parametrize("count", [32, 64, 128])
def test_the_nodes_of_many_rows_have_no_error_in_common(count):
    normals = np.moveaxis(_normals(count), 1, 0).reshape(4, -1)
    for each in normals:
        found = [np.mean(np.abs(each) > level) for level in (0.5, 1.5, 2, 2.5)]
        assert found == pytest.approx(2 * stats.norm.sf([0.5, 1.5, 2, 2.5]), rel=0.12)
    assert np.cov(normals) == pytest.approx(np.eye(4), abs=0.04)


def test_the_nodes_find_radial_orbits_anywhere_along_a_distant_hosts_lines():
    table, host = on_the_sky(dwarf(300, beta=0.6), 80 * u.kpc)
    table |= {f"{name}_error": np.full(300, 0.002) * MASYR for name in PROPER_MOTION}
    table = blanked(table, True, "distance") | {"rv_error": np.full(300, 0.8) * KMS}
    stars = opdf.Tracers.from_table(table, host=host).with_density("sample")
    point = opdf.Objective(stars, opdf.NFW()).solution.fit.points[0][0]
    given, mass = point.likelihood, point.trial.mass
    coarse, fine = (
        Point(Trial(Grids(each, mass, point.own), mass), point.own).mixed.log_likelihood
        for each in (Likelihood(given.sample, given.radial, level=level) for level in (0, 3))
    )
    assert np.std(coarse - fine) < 0.08


def test_the_prior_forbids_a_ridge_at_high_energy_on_the_most_radial_orbits():
    point = peak_of(with_gaps("radial_velocity"), TRUTH)
    orbits, ridge = point.likelihood.orbits, point.blocks["orbits"].copy()
    ridge[-WIDTH] += 4  # which the spline carries on, and magnifies, toward L = 0
    assert point.falling.value > -1 and orbits.falling(ridge).value < -100


def log_f(r, speed2, l2):
    """Any smooth function of the three will do."""
    return -3.5 * np.log(r) - speed2 / (2 * 120**2) - np.log1p(l2 / (100 * r) ** 2)


@pytest.mark.parametrize("lacking", [(), ("radial_velocity",), ("distance",)])
def test_the_nodes_weights_give_the_density_of_what_was_measured(lacking):
    point, rng, n = peak_of(with_gaps(*lacking), TRUTH), np.random.default_rng(2), 400_000
    sample, radial, shells = (getattr(point.likelihood, k) for k in ("sample", "radial", "shells"))
    rows = Layout(sample, radial, shells, np.arange(5), 2048)
    lines, nodes = rows.lines, rows.lay(shells.units(point.trial.mass), None).nodes.astype(float)
    r = np.exp(radial.x[0] + STEP * nodes[..., PLACE])
    terms = nodes[..., WEIGHT] + log_f(r, 2 * nodes[..., KINETIC], np.exp(nodes[..., MOMENTUM]))
    for i, (b, closest, blur, unit) in enumerate(geometry_of(sample, lines)):
        # True distances evenly in the logarithm, and true velocities from a Gaussian.
        measured, known = closest + lines.depth[i], np.isfinite(lines.velocity[i])
        low, high = np.log(measured) + 4 * blur * np.array([-1, 1]) if blur else np.log([1, 1e3])
        d, v = np.exp(rng.uniform(low, high, n)), rng.normal(0, 120, (n, 3))
        position = np.column_stack([b + 0 * d, 0 * d, d - closest])
        r, l2 = np.linalg.norm(position, axis=1), np.square(np.cross(position, v)).sum(axis=1)
        logs = log_f(r, np.vecdot(v, v), l2 + sample.softening**2) - stats.norm.logpdf(
            v, scale=120
        ).sum(axis=1)
        logs += np.log((high - low) * d**3 / unit**2 / n)
        logs += stats.norm.logpdf(np.log(measured / d), scale=blur) if blur else 0
        v[:, :2] = lines.drift[i] + (v[:, :2] - lines.drift[i]) * (lines.reference[i] / d)[:, None]
        noise = lines.velocity[i, known], lines.covariance[i][np.ix_(known, known)]
        logs += stats.multivariate_normal(*noise).logpdf(v[:, known])
        expected = special.logsumexp(logs[(r > sample.reach[0]) & (r < sample.reach[1])])
        assert special.logsumexp(terms[i]) == pytest.approx(expected, abs=0.07)
