"""The default method's likelihood, slowly and plainly: scipy's splines and brute-force sums.

It shares only its definitions with the package: the knots, and the potential's zero and end.
"""

import numpy as np
from scipy import stats
from scipy.integrate import cumulative_simpson
from scipy.interpolate import CubicSpline, NdBSpline

from opdf_galpy.core.density import BEND, LEAST, SPAN, TURNS
from opdf_galpy.posterior.radial import LIFT, STEP
from opdf_galpy.units import G


def _continued(spline, points, cells):
    """A spline's values, with straight lines beyond its cells."""
    held = np.clip(points, 0, cells)
    a, b = (points - held).T
    corners = spline(held) + a * spline(held, nu=(1, 0)) + b * spline(held, nu=(0, 1))
    return corners + a * b * spline(held, nu=(1, 1))


def log_f_of(point):
    """ln f(r, v², L²) for a `Point`'s potential and coefficients."""
    field, x = point.trial.field, point.likelihood.radial.x
    speed2 = G * point.trial.mass / point.likelihood.radial.radii
    potential = cumulative_simpson(speed2, x=x, initial=0)
    lift = LIFT * speed2[x.searchsorted(np.log(point.likelihood.sample.span[1])) - 1]
    of_r, energies = CubicSpline(x, potential + lift), potential + speed2 / 2
    columns = np.column_stack([x, 2 * x + np.log(speed2)])
    circular, rates = CubicSpline(energies, columns), np.diff(columns[-2:].T)[:, 0]
    spike, table = (
        point.blocks["orbits"][0],
        point.blocks["orbits"][1:].reshape(field.cells + 2, -1),
    )
    spline = NdBSpline((np.arange(-2, field.cells + 3), np.arange(-2, TURNS + 3)), table, 2)

    def log_f(r, v2, l2):
        r, v2, l2 = np.broadcast_arrays(r, v2, l2 + np.exp(field.soft))
        energy = (of_r(np.log(r)) + v2 / 2).ravel()
        over = np.maximum(energy - energies[-1], 0) / (energies[-1] - energies[-2])
        log_r, log_l2 = (circular(energy.clip(energies[0], energies[-1])) + over[:, None] * rates).T
        along = field.stretch * (log_r - x[0]) / STEP + field.offset
        across = TURNS * (1 + np.maximum(np.log(l2.ravel()) - log_l2, LEAST) / SPAN)
        values = _continued(spline, np.column_stack([along, across]), [field.cells, TURNS])
        values -= BEND * np.maximum(along - field.cells, 0) ** 2 / 2
        return values.reshape(r.shape) + spike * np.exp(field.soft) / l2

    return log_f


def _velocities(unit, count=(40, 24, 1)):
    """Speeds, angles from the radius and turns about it, with the volume of each."""
    y, z, turn = np.meshgrid(*((np.arange(n) + 0.5) / n for n in count), indexing="ij")
    v, angle = 0.3 * unit * np.sinh(3.6 * y), np.pi / 2 * z * z
    volume = 4 * np.pi * v * v * 1.08 * unit * np.cosh(3.6 * y) * np.sin(angle) * np.pi * z
    return v.ravel(), angle.ravel(), np.pi * turn.ravel(), volume.ravel() / v.size


def density(point, r):
    """The members' density at some radii."""
    v, angle, _, volume = _velocities(point.states[0].unit.max())
    return (
        np.exp(log_f_of(point)(r[:, None], v * v, (r[:, None] * v * np.sin(angle)) ** 2)) @ volume
    )


def log_exact(point):
    """ln of the density, in ln r and velocity, of exact tracers about the centre."""
    sample = point.likelihood.sample
    r, (v_t, _, v_r) = sample.r, sample.lines.velocity.T
    radii = np.geomspace(*sample.window, 101)
    total = np.trapezoid(density(point, radii) * radii**3, np.log(radii))
    return log_f_of(point)(r, v_r**2 + v_t**2, (r * v_t) ** 2) + np.log(r**3 / total)


def log_along_sight(point, row):
    """ln of the density of one member's measured velocity, for a distant observer."""
    sample, log_f = point.likelihood.sample, log_f_of(point)
    b, measured = sample.lines.impact[row], (sample.lines.velocity - point.shift)[row, 2]
    stretch = np.arccosh(sample.reach[1] / b) * (np.arange(20) + 0.5) / 20
    v, angle, turn, volume = _velocities(point.states[0].unit[0], (40, 20, 8))
    error, sums = np.sqrt(sample.variance[row, 2]), np.zeros(2)
    for z, r in zip(b * np.sinh(stretch), b * np.cosh(stretch), strict=True):
        weights = r * volume * np.exp(log_f(r, v * v, (r * v * np.sin(angle)) ** 2))
        along = v * (z * np.cos(angle) + b * np.sin(angle) * np.cos(turn)) / r
        blur = stats.norm.pdf(measured, along, error) + stats.norm.pdf(measured, -along, error)
        sums += [weights @ blur / 2, weights.sum()]
    return np.log(sums[0] / sums[1])
