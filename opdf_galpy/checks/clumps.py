"""How far the tracers move together, as clumps, streams and infall make them do.

In any steady state a tracer is as likely to be moving in as out, whatever its place, speed and
orbit, and no fit makes use of which it is. So the signs of v_r, summed against smooth functions
of position, have a known variance. Tracers that move together raise it by about the factor by
which they raise the variance of a fit's own sums.
"""

import numpy as np
from scipy import special

from ..core import Array
from ..estimators.population import Part, Population

CHANCE = 0.05  # a larger excess is put down to clumps


def _modes(part: Part, typical: float, moving: bool) -> Array:
    """Each row's sign of v_r times the harmonics of direction up to l = 2, with a row for each.

    The sign counts for less across the radius. Tracers with no direction use their radius and the
    angle of their velocity. Labelled groups give zeros. The dipole of a ``moving`` host is fitted.
    """
    r, v_r, v_t, _, _, weight = part.first
    sign = weight * v_r / np.sqrt(v_r * v_r + v_t * v_t / 6 + 1e-100)
    if part.vectors:
        x, y, z = part.vectors[0].T / r
        shapes = [x, y, z] * (not moving) + [x * y, y * z, z * x, x * x - y * y, z * z]
    else:
        sine, x = v_t / (np.hypot(v_r, v_t) + 1e-100), np.log(r / typical)
        shapes = [sine, x, sine * sine, sine * x, x * x]
    return np.array([np.ones(len(r)), *shapes]) * (
        sign if part.group is None else sign * (part.group < 0)
    )


def clumping(population: Population, perturbed: bool = False) -> float:
    """The factor by which clumps raise the variance, or 1 where chance would explain it.

    A perturber moves the tracers as a whole, so then what the first four modes hold does not count.
    """
    sums, squares, inward, typical = np.zeros(1), np.zeros((1, 1)), False, 0.0
    moving = getattr(population.source, "geometry", None) == "host"
    for part in population.parts:
        typical = typical or float(np.median(part.orbits.r[:1000]))
        modes = _modes(part, typical, moving)
        sums, squares = sums + modes.sum(axis=1), squares + modes @ modes.T
        inward |= bool(np.any(modes[0] < 0))
    if not inward:  # the table gives speeds with no signs
        return 1.0
    power, count = _power(sums, squares) - (_power(sums[:4], squares[:4, :4]) if perturbed else 0)
    return float(power / count) if special.chdtrc(count, power) < CHANCE else 1.0


def _power(sums: Array, squares: Array) -> Array:
    """The χ² of some sums, and its degrees of freedom."""
    values, directions = np.linalg.eigh(squares)
    kept = values > 1e-9 * values[-1]
    return np.array([np.sum((sums @ directions[:, kept]) ** 2 / values[kept]), kept.sum()])
