"""A sample's rows and blocks of parameters, and the grids on which a potential is tried."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import product
from typing import Any, cast

import numpy as np
from scipy import linalg

from ..core import Array
from ..core.density import locate
from .blocks import NUISANCES
from .blocks.base import Block, Counts, Factor, Kinds, Motion
from .blocks.foreground import Foreground
from .blocks.misplaced import Misplaced
from .blocks.orbits import Orbits
from .blocks.photometry import Photometry
from .blocks.populations import Populations
from .blocks.radial_density import DENSITIES
from .node_rows import NodeRows
from .radial import RadialGrid
from .sample import Sample
from .shells import Shells
from .sight_rows import SightRows
from .state import State
from .wake import Wake

MOST_STEP = 2.0  # the prior's widths by which one climb may move a parameter


class Likelihood:
    """A sample's kinds of datum, and the blocks of parameters that are its own.

    The members are a mixture of components: each chemical population, as each of the kinds that
    the blocks tell apart. A higher ``level`` has finer grids.

    Attributes
    ----------
    blocks : list of Block
    slices : dict
        The place of each block in the vector of all the parameters, by name.
    samples : list of Sample
        The sample as each kind would read it.
    rows : list of list of Rows
        For each of those, the rows of each pattern of measurement.
    components : ndarray
        For each component (rows), its population and then its kind in each block of `kinds`.
    """

    def __init__(
        self,
        sample: Sample,
        radial: RadialGrid,
        anisotropy: tuple[float, float] | None = None,
        level: int = 0,
    ) -> None:
        self.sample, self.radial, self.anisotropy, self.level = sample, radial, anisotropy, level
        across = np.isfinite(sample.lines.velocity[:, 0])
        self.shells = shells = Shells(sample, radial, not (across.all() or sample.rewinder), level)
        self.wake = sample.rewinder and Wake(sample, shells)
        misplaced = sample.from_the_sun and sample.membership is None and across.any()
        self.orbits = Orbits(sample, radial, anisotropy)
        self.foreground = (Misplaced if misplaced else Foreground)(sample)
        self.photometry, self.counts = None, cast(Counts | None, None)
        # What gives each population's number of members, to which its share refers.
        self.mean_view = np.exp(-np.square(np.log(shells.radii / sample.span[1])))
        if sample.outside:
            self.counts = self.photometry = Photometry(sample, shells, self.foreground.even)
            self.mean_view = self.photometry.mean_view
        elif sample.conditional:
            self.counts = DENSITIES[sample.source.density.kind](sample, shells)
        made = [Populations(sample), *(each(sample) for each in NUISANCES)]
        self._nuisances = nuisances = [block for block in made if len(block.prior.mean)]
        self.motions = [block for block in nuisances if isinstance(block, Motion)]
        self.factors = [block for block in nuisances if isinstance(block, Factor)]
        self.kinds = [block for block in nuisances if isinstance(block, Kinds)]
        self.components = np.array(list(product(*(range(block.count) for block in self.kinds))))
        self.samples = [sample]
        for block in self.kinds[sample.populations > 1 :]:
            self.samples = [block.varied(s, k) for s in self.samples for k in range(block.count)]
        self.rows = [self._rows_of(each, across) for each in self.samples]
        self.log_place = np.empty(len(across))
        for rows in self.rows[0]:
            self.log_place[rows.index] = rows.log_place
        self._arrange()

    def _rows_of(self, sample: Sample, across: np.ndarray) -> list[Any]:
        across = across | bool(self.wake)  # a projection of the shells cannot be rewound
        exact = np.all([each.blur == 0 for each in self.samples], axis=0)
        # The noise of the sums over nodes averages out over a larger sample.
        vague = np.count_nonzero(across & ~exact) * sample.thinning
        fewest = 16 if np.isfinite(sample.blur[across]).all() else 32
        count = (128 if vague < 1500 else 64 if vague < 6000 else fewest) << self.level
        rows: list[Any] = [
            NodeRows(sample, self.radial, self.shells, np.flatnonzero(chosen), nodes, self.wake)
            for chosen, nodes in [(exact, 1), (across & ~exact, count)]
            if chosen.any()
        ]
        if not across.all():
            rows.append(SightRows(sample, self.shells, np.flatnonzero(~across)))
        return rows

    def _arrange(self) -> None:
        blocks: list[Block] = [self.orbits, self.foreground, *self._nuisances]
        self.blocks = blocks = blocks + ([self.counts] if self.counts else [])
        self.start = np.concatenate([block.start for block in blocks])
        ends = np.cumsum([0, *(len(block.prior.mean) for block in blocks)]).tolist()
        self.slices = {block.name: slice(*ends[i : i + 2]) for i, block in enumerate(blocks)}
        self.mean = np.concatenate([block.prior.mean for block in blocks])
        covariance = linalg.block_diag(*(block.prior.covariance for block in blocks))
        self.slack = 1 / (MOST_STEP * np.sqrt(covariance.diagonal()))
        self.precision = np.linalg.inv(covariance)
        self.log_height = -np.linalg.slogdet(2 * np.pi * covariance)[1] / 2
        # The places of the parameters that move the members, and of those behind the counts.
        places, size = np.arange(len(self.start)), len(self.log_place)
        self.moving = np.concatenate(
            [places[:0], *(places[self.slices[b.name]] for b in self.motions)]
        )
        self.shifts = np.concatenate([np.empty((size, 3, 0)), *(b.shifts for b in self.motions)], 2)
        self._still = np.broadcast_to(0.0, (size, 3))
        if self.counts:
            odds = places[self.slices["foreground"]][: int(self.counts.shared)]
            self.counting = np.append(odds, places[self.slices[self.counts.name]])

    def of(self, sample: Sample) -> "Likelihood":
        """The same posterior for another reading of the sample."""
        if sample is self.sample:
            return self
        before = vars(self.sample)
        changed = {key for key, value in vars(sample).items() if value is not before.get(key)}
        if changed - ({"rewinder"} if self.wake else set()):
            return Likelihood(sample, self.radial, self.anisotropy, self.level)
        other = copy.copy(self)  # a perturber's path acts only when the nodes are laid
        other.sample = sample
        return other

    def refined(self) -> "Likelihood":
        """The same posterior on finer grids."""
        return Likelihood(self.sample, self.radial, self.anisotropy, self.level + 1)

    def shift(self, own: Array) -> Array:
        """The members' mean velocity at each row."""
        if not self.motions:
            return self._still
        return (self.shifts.reshape(3 * len(self.shifts), -1) @ own[self.moving]).reshape(-1, 3)

    def shifts_of(self, shift: Array) -> list[Array | None]:
        """That at the rows of each pattern, or None if it is not fitted."""
        return [shift[rows.at] if self.motions else None for rows in self.rows[0]]


def fewer(likelihoods: Sequence[Likelihood], share: Callable[[Sample], Sample]) -> list[Likelihood]:
    """Those of a ``share`` of each sample, or none if all are whole or a share lacks parameters."""
    pairs = [(each, each.of(share(each.sample))) for each in likelihoods]
    whole = all(each is some for each, some in pairs)
    alike = all(each.slices == some.slices for each, some in pairs)
    return [some for _, some in pairs if alike and not whole]


class Grids:
    """The nodes of the shells and of the rows, laid for one potential and one systemic motion.

    The rows' nodes cost more to lay, so they may be those of a ``like`` potential, if its speeds
    are ``within`` a factor.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        mass: Array,
        own: Array,
        like: "Grids | None" = None,
        within: float = 1.5,
    ) -> None:
        self.likelihood, units = likelihood, likelihood.shells.units(mass)
        self.unit, self.nodes = likelihood.shells.lay(units)
        self.mass, self.wake, rewinder = mass, None, likelihood.sample.rewinder
        self._speed: float = np.log(self.unit).mean()  # ln of that for which the rows' were laid
        if like and abs(self._speed - like._speed) < np.log(within):
            self._speed = like._speed
        else:
            like = None
        if likelihood.wake:
            self.wake = like.wake if like else likelihood.wake.lay(units, rewinder)
        shifts = likelihood.shifts_of(likelihood.shift(own))
        self.laid: list[list[Any]] = (like and like.laid) or [
            [
                rows.layout.lay(units, shift, rewinder) if isinstance(rows, NodeRows) else None
                for rows, shift in zip(each, shifts, strict=True)
            ]
            for each in likelihood.rows
        ]

    def moved(self, mass: Array, own: Array) -> "Grids":
        """Those for the point that a climb has reached, which is often near."""
        return Grids(self.likelihood, mass, own, None if self.likelihood.motions else self, 1.05)


class Trial:
    """A potential, given by its mass on the radial grid, with the nodes located in it."""

    def __init__(self, grids: Grids, mass: Array) -> None:
        self.grids, self.mass, self.likelihood = grids, mass, (likelihood := grids.likelihood)
        self.field = likelihood.orbits.field(likelihood.radial.table(mass))
        self.located = locate(grids.nodes, self.field)
        self._wake = None if grids.wake is None else locate(grids.wake, self.field)

    @cached_property
    def laid(self) -> list[list[Any]]:
        """The rows' nodes. Those that move with the systemic motion are located as they do."""
        return [
            [
                laid._replace(located=locate(laid.nodes, self.field))
                if laid and laid.shift is None
                else laid
                for laid in each
            ]
            for each in self.grids.laid
        ]

    def states(self, own: Array, directions: Array | None = None) -> list[State]:
        """Each population's f on the shells, with slopes along any changes of ln M (columns)."""
        grids, likelihood, changes = self.grids, self.likelihood, np.empty((0, 3, 0))
        if directions is not None:
            changes = likelihood.radial.changes(self.mass, directions)
        each = own[likelihood.slices["orbits"]].reshape(likelihood.sample.populations, -1)
        return [State(self.located, grids.unit, self.field, f, changes, self._wake) for f in each]
