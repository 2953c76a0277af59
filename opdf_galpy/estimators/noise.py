"""Measurement errors for the methods that take exact tracers, by multiple imputation.

Each tracer is replaced by draws of its true orbit, given what was measured and the distribution
function that the default method fits. A sum over the draws has no noise bias, and their scatter
measures the information lost.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..core import Array
from ..core.block import Orbits
from ..core.density import KINETIC, MOMENTUM, PLACE, WEIGHT, locate
from ..core.spline import summed
from ..core.threads import map_chunks, one_blas_thread
from ..posterior.climb import Potentials, settle
from ..posterior.fitting import pilot_of, quadratic_surface, summit
from ..posterior.layout import Layout
from ..posterior.likelihood import Grids, Likelihood, Trial, fewer
from ..posterior.marginal import Marginal
from ..posterior.point import Point
from ..posterior.radial import STEP, RadialGrid
from ..posterior.sample import Sample, has_errors
from ..posterior.state import State
from ..posterior.weights import chosen
from ..potentials.models.space import Priors, Space
from ..potentials.profiles.profile import Profile
from ..tracers.census import Census, Groups
from ..units import KPC
from .population import Part, Population, joined

NODES, AT_A_TIME = 256, 256  # for each row, and the rows that are drawn together
KEPT, MANY = 64, 5000  # of those nodes, if so many tracers leave all the likely potentials alike
LEVEL = 1  # of the grids on which f is fitted: where errors dominate, coarser ones make it radial
# The last draws of some tracers, with their potential and number, for the tests that follow.
_DRAWN: WeakKeyDictionary[Any, tuple[Profile, int, list[Part]]] = WeakKeyDictionary()


def copies_for(size: int) -> int:
    """How many draws of each tracer to make. Their mean adds 1/copies to the noise's variance."""
    return int(np.clip(32_000 // size, 16, 64))


def is_noisy(population: Population) -> bool:
    """Whether any of the tracers in use has a measurement error."""
    return population.in_memory and has_errors(population.census)


def _sample_of(population: Population) -> Sample:
    tracers = population.source[population.used].within(*population.window * KPC)
    tracers = tracers.with_membership(None).with_labels(None).with_binaries(False)
    return Sample(Census(tracers, partial=True), Groups([]), errors=True)


def _likeliest(nodes: np.ndarray, state: State, offsets: Array) -> np.ndarray:
    """Fewer nodes for each row, drawn evenly under one f, and weighed to stand for all."""
    shares, rows = summed(locate(nodes, state.field), state.coefficients)[1], np.c_[: len(nodes)]
    kept = rows, chosen(shares, rows, (np.arange(KEPT) + offsets[:, None]) / KEPT)
    nodes = nodes[kept]
    nodes[..., WEIGHT] -= np.log(shares[kept])
    return nodes


def _drawn(point: Point, versions: list[tuple[Array, Array]], chances: Array) -> Array:
    """The radius, radial speed and tangential speed of draws of each row, in each version.

    Those are masses on the radial grid and a population's parameters, about those of ``point``.
    ``chances`` are uniform variates, for each version, draw and row. A choice among few nodes would
    lean to where they were laid, so these have more than a fit's.
    """
    likelihood, size = point.likelihood, len(point.shift)
    sample, units = likelihood.sample, likelihood.shells.units(point.trial.mass)
    states = [Trial(point.trial.grids, mass).states(own)[0] for mass, own in versions]
    nodes, rows = np.empty((*chances.shape, 4)), np.arange(size)

    def work(part: slice) -> None:
        own = Layout(sample, likelihood.radial, likelihood.shells, index := rows[part], NODES)
        laid, places = own.lay(units, None).nodes, np.arange(len(index))
        if len(states) > 1 and size > MANY:
            laid = _likeliest(laid, point.states[0], chances[0, 0, part] * 1e6 % 1)
        for drawn, chance, state in zip(nodes, chances, states, strict=True):
            shares = summed(locate(laid, state.field), state.coefficients)[1]
            drawn[:, part] = laid[places, chosen(shares, places, chance[:, part])]

    map_chunks(work, size, AT_A_TIME)
    nodes = nodes.reshape(-1, size, 4)
    r = np.exp(likelihood.radial.x[0] + STEP * nodes[..., PLACE])
    v_t = np.sqrt(np.maximum(np.exp(nodes[..., MOMENTUM]) - sample.softening**2, 0)) / r
    return np.stack([r, np.sqrt(np.maximum(2 * nodes[..., KINETIC] - v_t**2, 0)), v_t], axis=1)


def _imputed(
    population: Population, point: Point, versions: list[tuple[Array, Array]], each: int, rng: Any
) -> Population:
    """The population with ``each`` copies of its tracers drawn in each of the ``versions``.

    The window cuts the measured radius, so a draw's own window moves with its error of distance.
    An interloper has no weight, and nor has a draw that falls outside the window.
    """
    measured, (low, high) = population.whole("the correction for errors"), population.window
    copies = []
    for r, v_r, v_t in _drawn(point, versions, rng.random((len(versions), each, population.size))):
        r_min = np.clip(measured.r_min * r / measured.r, low, None)
        r_max = np.clip(measured.r_max * r / measured.r, None, high)
        drawn = Orbits(r, v_r, v_t, r_min, r_max, measured.weight * point.mixed.chance)
        kept = (r > low) & (r < high)
        copies.append(Orbits(*np.where(kept, drawn, measured._replace(weight=0 * r))))
    parts, start = [], 0
    for part in population.parts:
        own = joined(copy.take(slice(start, start + part.orbits.size)) for copy in copies)
        parts.append(Part(own, len(copies), part.group, part.vectors))
        start += part.orbits.size
    return replace(population, parts=parts, copies=len(copies))


def corrected(population: Population, profile: Profile) -> Population:
    """A population with any errors allowed for, in a potential that is given."""
    if not is_noisy(population):
        return population
    copies, last = copies_for(population.size), _DRAWN.get(population.source)
    if last and last[0] is profile and last[1] == population.size:
        return replace(population, parts=last[2], copies=copies)
    sample = _sample_of(population)
    whole = Likelihood(sample, RadialGrid([sample]), level=LEVEL)
    mass, own = profile.mass(whole.radial.radii), whole.start
    with one_blas_thread():
        for likelihood in [*fewer([whole], pilot_of), whole]:
            own = (point := settle(Trial(Grids(likelihood, mass, own), mass), own)[0]).own
        drawn = _imputed(population, point, [(mass, own)], copies, np.random.default_rng(0))
    _DRAWN[population.source] = profile, population.size, list(drawn.parts)
    return drawn


def corrected_together(
    populations: Sequence[Population], space: Space, copies: int, rng: np.random.Generator
) -> list[Population]:
    """Noisy populations with their errors allowed for, in potentials drawn about the best one."""
    samples = [_sample_of(population) for population in populations]
    potentials = Potentials(space, Priors(space, weak=True), radial := RadialGrid(samples))
    likelihoods = [Likelihood(sample, radial, level=LEVEL) for sample in samples]
    joint = summit(potentials, likelihoods)
    marginal = Marginal(potentials, joint.grids, joint.x, [point.own for point in joint.points])
    information = quadratic_surface(potentials, marginal.quadratic).information(joint.x)
    frame = np.linalg.cholesky(np.linalg.inv(information + np.eye(len(information)) / 2))
    normals = rng.standard_normal(((copies + 1) // 2, len(frame)))
    slopes = space.gradient(potentials.log_mass, joint.x)
    changes = (np.r_[normals, -normals][:copies] @ frame.T @ slopes).clip(-1, 1)

    masses, imputed = potentials.mass(joint.x) * np.exp(changes @ radial.anchored.T), []
    for population, point, response in zip(
        populations, marginal.points, marginal.responses, strict=True
    ):
        versions = list(zip(masses, point.own + changes @ response.T, strict=True))
        imputed.append(_imputed(population, point, versions, 1, rng))
    return imputed
