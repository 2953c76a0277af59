"""Rows with a motion across the sky, each of which is a set of nodes in phase space."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..core import Array
from ..core.motions import averages
from ..core.spline import summed
from .in_view import normalising
from .layout import Laid, Layout
from .radial import RadialGrid
from .rows import Cases, Maker, Members, Part, Rows, Slopes
from .sample import Sample
from .shells import Shells
from .state import TINY, State
from .views import Views
from .wake import Wake
from .weights import representatives


class _Kept(NamedTuple):
    located: np.ndarray  # at the present shift
    shares: np.ndarray
    profiles: Array
    by_shift: Array | None


def _by_shift(state: State, laid: Laid, shares: np.ndarray) -> Array:
    """Each row's slopes with its shift."""
    given = laid.located, shares, state.field, state.coefficients
    slope, misses = averages(laid.motions, laid.steps, *given)
    by_weights = np.vecdot(laid.precision, (misses - laid.rest)[:, None])
    return by_weights + np.vecdot(laid.hidden.mT, slope[:, None]) - slope


class NodeRows(Rows):
    """Rows whose likelihood is a sum of f over ``count`` nodes."""

    together = 512

    def __init__(
        self,
        sample: Sample,
        radial: RadialGrid,
        shells: Shells,
        index: np.ndarray,
        count: int,
        wake: Wake | None = None,
    ) -> None:
        self.layout = Layout(sample, radial, shells, index, count)
        self.views = Views(
            normalising(sample, self.layout.lines, shells.edges), index, shells, wake
        )
        super().__init__(sample, index, self.views.whole)
        sharp = (1 + sample.blur[index]) ** -2.0  # about the share of its information that is left
        self._sharp = representatives(self.weight * sharp, 256)
        few, factors = representatives(self.weight, np.clip(len(index) // 10, 2048, 8192))
        self._few = few, factors * sharp[few], factors * (1 - sharp[few])

    def members(self, laid: Laid, state: State, shift: Array | None) -> Members:
        laid = laid if shift is None else self.layout.moved(laid, state.field, shift)
        log_sums, shares = summed(laid.located, state.coefficients)
        totals = self.views.totals(profiles := self.views.profiles(state))
        by_shift = None if shift is None else _by_shift(state, laid, shares)
        kept = _Kept(laid.located, shares, profiles, by_shift)
        return Members(log_sums - state.level - np.log(totals), totals, kept)

    def gradient(
        self, state: State, members: Members, weight: Array, on_totals: Array
    ) -> tuple[Array, Array, Array | None]:
        kept, pull = members.kept, (on_totals - weight) / members.totals
        direct, on_shells = self.views.gradient(state, kept.profiles, pull)
        direct += state.of_rows(kept.located, kept.shares, weight)
        return direct, on_shells[:, None], kept.by_shift

    def by_total(self, state: State, rows: np.ndarray) -> Array:
        return self.views.by_density(state, rows) @ state.by_shell

    def slopes(self, state: State, members: Members, rows: np.ndarray, own: bool = True) -> Slopes:
        """Those with the `State` are left out unless its ``own`` are wanted."""
        kept, scores, by_total = members.kept, None, None
        if own:
            some = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows
            scores = state.gradients(kept.located[some], kept.shares[some])
            scores -= (by_total := self.by_total(state, rows))
        by_shift = 0.0 if kept.by_shift is None else kept.by_shift[rows]
        return Slopes(members.log_density[rows], scores, by_shift, by_total)

    def information(
        self, parts: list[Part], chances: Array, *_: object
    ) -> tuple[list[Maker], list[Array]]:
        """Cases, and a further matrix for the parameters of each part's `State`.

        An exact row gives what it is expected to, and a vague one the square of its own score.
        """
        (few, sharp, vague), (rows, counts), matrices = self._few, self._sharp, []
        starts = range(0, len(few) * bool(vague.any()), self.together)
        chunks = [slice(start, start + self.together) for start in starts]
        makers: list[Maker] = [partial(self.actual, parts, few[k], vague[k]) for k in chunks]
        if not len(rows):
            return makers, []
        for (own, state, _), members in zip(parts, counts * chances[:, rows], strict=True):
            views = np.maximum(own.views.by_density(state, rows), 0)
            views /= (views @ state.density)[:, None] + TINY  # shares, so that this is a covariance
            members = members if len(views) > 1 else members.sum(keepdims=True)
            on_shells, means = (members @ views * state.density)[:, None], views @ state.by_shell
            matrices.append(state.squares(state.shares * on_shells) - means.T * members @ means)
        blind = [own.slopes(state, members, few, False) for own, state, members in parts]
        return [*makers, partial(Cases, few, None, blind, sharp)], matrices
