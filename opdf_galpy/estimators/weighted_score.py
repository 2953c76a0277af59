"""The orbit score under a fitted f: the default method's last step for many exact tracers.

Each tracer counts by ∂ ln f / ∂E. That is constant along an orbit, so the score averages zero in
the true potential however wrong f is.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core import Array
from ..core.averages import score_sums
from ..core.density import locate
from ..core.spline import differentiate, evaluate
from ..core.threads import map_chunks
from ..posterior.blocks.foreground import mix
from ..posterior.marginal import Quadratic
from ..posterior.point import Point
from ..posterior.sample import stated_odds
from ..potentials.models.model import Model
from ..progress import progress
from ..units import G
from .mesh import Mesh
from .population import Population


class Scored(NamedTuple):
    """Some tracers' part of the score."""

    chance: Array  # of being a member
    gradient: Array  # with ln M at the anchors: summed, or with a row for each tracer
    information: Array


def scored(
    population: Population, point: Point, model: Model, values: Array, each: bool = False
) -> Iterator[Scored]:
    """The score of a model at its free ``values``, a chunk at a time, under a point's f."""
    likelihood, (rows, state, members) = point.likelihood, point.parts[0][0]
    sample, radial, foreground = likelihood.sample, likelihood.radial, likelihood.foreground
    mesh = Mesh([population], 1 if population.completeness is None else 2)
    mass = model.mass_function(mesh.grid.radii)(values)
    table, rule, edges = mesh.table(mass), mesh.rule(population), mesh.grid.edges
    curves = mesh.grid.integrals(G * mass[::4] / edges**2 * radial.basis(edges).T)
    # The members in view for each unit of interlopers: it only decides which is which.
    ratio = np.log(members.totals / rows.views.whole)
    ratio, share = np.median(ratio) + state.level, sample.scored / sample.clumping

    start, stated = 0, sample.stated(sample.source) if sample.in_memory else None
    stated = None if stated is None else stated[population.used]

    def work(rows: slice) -> Scored:
        r, v_r, v_t, _, _, weight = orbits = part.orbits.take(rows)
        columns = (
            radial.place(r),
            (v_r**2 + v_t**2) / 2,
            np.log((r * v_t) ** 2 + sample.softening**2),
        )
        located = locate(np.stack([*columns, 3 * np.log(r)], 1, dtype=np.float32), state.field)
        chance, own = np.ones(len(r)), point.blocks["foreground"]
        if sample.has_interlopers:
            velocity = np.column_stack([v_t, 0 * v_t, v_r])
            other = foreground.density(own, 0.0, rows, (velocity, np.zeros((len(r), 3))))[0]
            given = stated_odds(stated if stated is None else stated[start:][rows]) + 0 * r
            odds = foreground.odds(own, rows, given, 0)[0]
            chance = mix(evaluate(located, state.coefficients) - ratio, other, odds)[1]
        root = np.sqrt(share * weight * chance)
        pull = root * differentiate(located, state.field, state.coefficients)[0]
        terms = np.empty((len(r), len(curves)))
        sums = score_sums(orbits._replace(weight=pull), table, rule, curves, terms)
        return Scored(
            chance, terms * (root * pull)[:, None] if each else root * pull @ terms, sums[1:]
        )

    for part in population.parts if population.in_memory else progress(population.parts, "orbits"):
        yield from map_chunks(work, part.orbits.size, 2**14)
        start += part.orbits.size


def summed(parts: Iterator[Scored], origin: Array) -> tuple[Quadratic, np.ndarray]:
    """The score as a quadratic, and each tracer's chance of being a member."""
    gradient, information, chances = 0 * origin, np.zeros((len(origin),) * 2), []
    for part in parts:
        gradient, information = gradient + part.gradient, information + part.information
        chances.append(part.chance.astype(np.float16))
    return Quadratic(origin, gradient, information), np.concatenate(chances)
