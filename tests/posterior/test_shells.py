"""The shells' sums and their projection, against closed forms."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats

from opdf_galpy.core.density import KINETIC, MOMENTUM, WEIGHT
from opdf_galpy.core.sight import slice_volumes
from opdf_galpy.posterior.radial import RadialGrid
from opdf_galpy.posterior.shells import Shells, projection_of
from opdf_galpy.posterior.sight_rows import mixing


def shells_of(unit, level=0):
    """Shells from 0.02 to 100 with this unit of speed, their nodes, and the nodes' volumes."""
    sample = SimpleNamespace(reach=(0.02, 100), span=(0.1, 1, 10), softening=1e-9)
    shells = Shells(sample, radial := RadialGrid([sample]), True, level)
    nodes = shells.lay(np.full(len(radial.x), unit))[1].astype(float)
    return shells, nodes, np.exp(nodes[..., WEIGHT])


def plummer():
    """Shells, their nodes' terms in a Plummer sphere with GM = a = 1, and its potential."""
    shells, nodes, volumes = shells_of(0.55)
    depth = 1 / np.hypot(1, shells.radii)
    return shells, volumes * (depth[:, None] - nodes[..., KINETIC]).clip(0) ** 3.5, depth


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("beta", [-2, 0, 0.5])
def test_density_and_anisotropy_of_a_gaussian_times_a_power_of_l(beta, level):
    (shells, nodes, volumes), sigma = shells_of(150, level), 85
    f = volumes * np.exp(-nodes[..., KINETIC] / sigma**2 - beta * nodes[..., MOMENTUM])
    expected = (2 * np.pi) ** 1.5 * 2.0**-beta * special.gamma(1 - beta)
    assert f.sum(axis=1) == pytest.approx(
        expected * (sigma * shells.radii) ** (3 - 2 * beta), 0.002
    )
    radial, across = 150**2 * f @ shells.v_r2, 150**2 * f @ shells.v_t2
    assert radial / f.sum(axis=1) == pytest.approx(sigma**2, rel=0.002)
    assert across / (2 * radial) == pytest.approx(1 - beta, rel=0.002)


def test_the_density_of_a_plummer_sphere():
    shells, f, depth = plummer()
    expected = 4 * np.pi * np.sqrt(2) * special.beta(1.5, 4.5) * depth**5 * shells.radii**3
    assert f.sum(axis=1)[shells.radii < 10] == pytest.approx(expected[shells.radii < 10], rel=0.002)


@pytest.mark.parametrize(("radial", "across"), [(0.6, 0.6), (0.8, 0.35), (0.4, 0.7)])
def test_a_gaussian_ellipsoid_projects_to_a_gaussian_at_every_tilt(radial, across):
    (shells, _, volumes), (centres, widths, matrix, _) = shells_of(1), projection_of(0)
    f = volumes[0] * np.exp(-(shells.v_r2 / radial**2 + shells.v_t2 / across**2) / 2)
    shares, tilts = (matrix @ f / f.sum()).reshape(-1, len(centres)), shells.rule.tilts
    variance = radial**2 * (1 - tilts) + across**2 * tilts
    assert shares @ (centres**2 + widths**2) == pytest.approx(variance, rel=0.02)
    v = np.linspace(0, 2, 21)
    pairs = sum(stats.norm.pdf(v, sign * centres[:, None], widths[:, None]) for sign in (-1, 1)) / 2
    expected = stats.norm.pdf(v, scale=np.sqrt(variance)[:, None])
    misses = np.abs((shares @ pairs - expected) / expected[:, :1]).max(axis=1)
    # Near the radius, which few shells of a line meet, the edges of the patches show.
    assert np.all(misses < np.where(tilts < 0.1, 0.12, 0.06))


def test_a_plummer_sphere_on_the_sky():
    (shells, f, _), impact = plummer(), np.array([0.03, 0.3, 1, 3])
    lines = np.column_stack([impact, [[1e6, 0, 1e6]] * len(impact)])
    slices = slice_volumes(lines, np.tile([[-1.0, 1], [0, 0]], (len(impact), 1, 1)), shells.edges)
    centres, widths, matrix, _ = projection_of(0)
    shares = mixing(slices, impact, shells) @ (f @ matrix.T).reshape(-1, len(centres))
    surface = shares.sum(axis=1) * (1 + impact**2) ** 2
    # The coarsest grid's shells and patches set these errors. A fit refines it where they matter.
    assert surface == pytest.approx(16 / 3 * np.pi * np.sqrt(2) * special.beta(1.5, 4.5), rel=0.05)
    variance = 0.55**2 * shares @ (centres**2 + widths**2) / shares.sum(axis=1)
    assert variance == pytest.approx(3 * np.pi / 64 / np.hypot(1, impact), rel=0.035)
