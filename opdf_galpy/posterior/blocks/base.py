"""The ways in which a block of nuisance parameters may act on a population's likelihood."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...core import Array
from ..priors import Gaussian
from ..sample import Sample


class Block:
    """Parameters with a Gaussian ``prior``. A sample that does not call for them gets none."""

    name: str
    prior = Gaussian.of()

    def __init__(self, sample: Sample) -> None:
        """Set the `prior`, if the sample needs this block."""

    @property
    def start(self) -> Array:
        """Where the search begins."""
        return self.prior.mean

    def record(self, values: Array, covariance: Array) -> dict[str, Any]:
        """What a result holds of the fitted values."""
        return {}


class Motion(Block):
    """A block that moves the members' mean velocity.

    ``shifts``, with the shape (rows, 3, parameters), is what each parameter adds at each row.
    """

    shifts: Array


class Term(NamedTuple):
    """ln of a factor on the likelihood of some rows (columns)."""

    members: Array  # as one of each population, or of any
    others: Array | float  # as one of each part of the foreground
    by_shift: Array | float  # the slope of the first with the members' mean line-of-sight velocity
    kept: Any  # for `Factor.scores`


class Factor(Block):
    """A block that multiplies each row's likelihood, as a further measurement does."""

    of_velocity = False  # whether it only reshapes the velocities, and is no datum of its own

    def term(self, values: Array, rows: np.ndarray | slice, v: Array) -> Term:
        """The factor, if the rows have line-of-sight velocities ``v`` about the members' mean.

        Where that is NaN, give the mean over all velocities.
        """
        raise NotImplementedError

    def scores(self, term: Term, members: Array, others: Array) -> Array:
        """Each row's slopes with the parameters, given its chance of each population and part."""
        raise NotImplementedError


class Kinds(Block):
    """A block that makes the members a mixture of ``count`` kinds, whose shares are fitted."""

    count = 1

    def log_shares(self, values: Array) -> tuple[Array, Array]:
        """ln of each kind's share, and its slopes with the parameters (columns)."""
        raise NotImplementedError

    def varied(self, sample: Sample, kind: int) -> Sample:
        """The sample as it would be read if every row were of this kind."""
        return sample


class Counted(NamedTuple):
    """ln of a likelihood. Its gradient is ``pull @ slopes``, and its information their square.

    The columns are the shells' densities, and then the block's parameters.
    """

    value: float
    pull: Array
    slopes: Array


class Counts(Block):
    """A block of other data, which tell the members' density."""

    shared = False  # whether its first parameter is the odds of the foreground

    def weighed(self, density: Array, values: Array) -> Counted:
        """Those data, if r³ν on the shells is in proportion to ``density``."""
        raise NotImplementedError


class Setting(Block):
    """A block that changes how the rows of any population are read. `frame.Frame` fits these."""

    steps = np.empty(0)  # of each parameter, over which slopes are taken
    bounds = np.array([[-np.inf], [np.inf]])
    amount = False  # whether each is ln of something to which its effect is in proportion
    follows = False  # whether the reading depends on the potential
    population: int | None = None  # the only one that it acts on

    def applied(
        self, samples: list[Sample], values: Array, mass: Callable[[Array], Array]
    ) -> list[Sample]:
        """The samples at these values, in a host with this M(<r)."""
        raise NotImplementedError
