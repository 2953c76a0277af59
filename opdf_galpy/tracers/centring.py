"""Finding a halo's centre and bulk velocity among particles."""

from typing import Any

import numpy as np

from ..core import Array
from .rows import Rows, counted
from .vectors import norm

SHRINK = 0.9  # of the radius, at each step
FEWEST = 1000  # particles in the last sphere, of a large halo
SAMPLE = 30  # the fewest tracers that may set their own frame
CELLS = 16  # a side, of the grid that gives the first guess
COARSER = 7  # times the lightest particles: a zoom's boundary is 8 or more, dark matter about 5
DENSER = 1000  # times a boundary's density, which shows that light particles are the halo


def refuse_other_words(**given: Any) -> None:
    """Refuse a centre or a bulk velocity that is any text but "find"."""
    for name, value in given.items():
        if isinstance(value, str) and value != "find":
            raise ValueError(f'{name} must be three components or "find", not {value!r}')


def wrapped(offset: Array, box: Array | None) -> Array:
    """Move each offset, in place, to its nearest periodic image."""
    if box is not None:
        offset -= box * np.rint(offset / box)
    return offset


def densest(position: Array, mass: Array, box: Array | None) -> Array:
    """Return the centre of the halo in the fullest eight neighbouring cells of a coarse grid."""
    if box is None:
        low, high = np.quantile(position[:: len(position) // 100_000 + 1], [0.02, 0.98], axis=0)
        cell = np.full(3, (high - low).max() / (CELLS - 2) or 1.0)
        low = low - cell
    else:
        low, cell = np.zeros(3), box / CELLS
    scaled = (position - low) / cell
    grid, _ = np.histogramdd(
        scaled if box is None else scaled % CELLS, CELLS, [(0, CELLS)] * 3, weights=mass
    )
    for axis in range(3):
        grid = grid + np.roll(grid, 1, axis)
    corner = low + cell * np.unravel_index(np.argmax(grid), grid.shape)
    offset = wrapped(position - corner, box)
    near = (np.abs(offset) <= 1.001 * cell).all(axis=1)
    guess = corner + (np.median(offset[near], axis=0) if near.any() else 0)
    return guess + shrinking_sphere(wrapped(position - guess, box), mass, 2 * cell.max())


def heaviest_resolved(position: Array, mass: Array, box: Array | None, zoom: bool) -> float:
    """Return the mass above which particles are a zoom's boundary, or infinity if there is none.

    Unless the run may be a ``zoom``, its light particles could be a satellite's. They then count
    alone only if the heavy ones make no halo of their own.
    """
    limit = COARSER * float(np.quantile(mass[mass > 0], 0.01)) if mass.any() else np.inf
    light = mass <= limit
    if mass[~light].sum() <= 0.1 * mass.sum() or light.sum() < SAMPLE:
        return np.inf

    def density(some: Any) -> float:
        r = norm(wrapped(position - densest(position[some], mass[some], box), box))
        core = np.argpartition(r, SAMPLE)[:SAMPLE]
        return float(mass[core].sum() / r[core].max() ** 3)

    return limit if zoom or density(light) > DENSER * density(slice(None)) else np.inf


def shrinking_sphere(offset: Array, mass: Array, radius: float = 0.0) -> Array:
    """Return where a sphere about zero ends, if it follows its centre of mass while it shrinks.

    It would wander in a flat core. So it starts wide enough to see the density fall, at
    ``radius`` or more, and the last sphere in which the density still falls gives the answer.
    """
    fewest = min(max(len(offset) // 100, 100), FEWEST, len(offset) // 2 + 1)
    r = norm(offset)
    radius = max(radius, np.quantile(r, min(10 * fewest / len(r), 1)))
    while 0 < radius < r.max() and not _is_peaked(r, radius / 1.5):
        radius *= 1.5
    centre, peak = np.zeros(3), None
    for _ in range(400):  # coincident particles would otherwise never leave the sphere
        inside = (r := norm(offset)) <= radius
        if np.count_nonzero(inside) < fewest or not mass[inside].any():
            break
        offset, mass = offset[inside], mass[inside]
        step = mass @ offset / mass.sum()
        offset, centre = offset - step, centre + step
        peak = centre if _is_peaked(r, radius) else peak
        radius *= SHRINK
    return centre if peak is None else peak


def _is_peaked(r: Array, radius: float) -> bool:
    """Say whether the inner half of a radius holds clearly more than a uniform sphere's eighth."""
    count = np.count_nonzero(r <= radius)
    return bool(np.count_nonzero(r <= radius / 2) > count / 5 + np.sqrt(count))


def core_velocity(offset: Array, velocity: Array, mass: Array) -> Array:
    """Return the mean velocity inside the first peak of the particles' own circular velocity."""
    r = norm(offset)
    order = np.argsort(r)
    fewest = min(len(r) - 1, 300)
    with np.errstate(divide="ignore", invalid="ignore"):
        speed2 = (np.cumsum(mass[order]) / r[order])[fewest:]
    fallen = speed2 < 0.7 * np.maximum.accumulate(speed2)
    peak = np.argmax(speed2[: np.argmax(fallen)] if fallen.any() else speed2)
    core = order[: fewest + peak + 1]
    return mass[core] @ velocity[core] / mass[core].sum()


def middle(rows: Rows) -> Array:
    """Return the centre of some tracers."""
    position, mass = _known(rows, "position")
    return densest(position, mass, None)


def mean_velocity(rows: Rows) -> Array:
    """Return the bulk velocity of some tracers that are centred."""
    position, velocity, mass = _known(rows, "position", "velocity")
    return core_velocity(position, velocity, mass)


def _known(rows: Rows, *keys: str) -> list[Array]:
    """Return some vectors, and how much each counts, for the rows that have them all."""
    weight = counted(rows)
    weight = rows.get("mass", np.ones(len(rows["r"]))) if weight is None else weight
    known = np.isfinite(sum(rows[key] for key in keys)).all(axis=1) & (weight > 0)
    if known.sum() < SAMPLE:
        raise ValueError(
            f'"find" needs {SAMPLE} or more tracers with a {" and ".join(keys)}, and there are '
            f"{known.sum()}: give the three components"
        )
    return [*(rows[key][known] for key in keys), weight[known]]


def is_displaced(vectors: Array) -> bool:
    """Say whether positions or velocities are plainly not centred on zero."""
    middle = np.median(vectors, axis=0)
    spread = np.median(norm(vectors - middle))
    return bool(norm(middle) > spread * (0.3 + 4 / np.sqrt(len(vectors))))
