"""Rows with a motion across the sky, each of which is a set of nodes in phase space."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from ..core import Array
from ..core import nodes as layout
from ..core.density import AT_A_TIME, locate
from ..core.motions import averages, moved
from ..core.spline import summed
from ..core.threads import map_chunks
from .radial import STEP, RadialGrid
from .rewinding import Rewinder, vectors
from .rows import Cases, Members, Part, Rows, Slopes
from .sample import Sample
from .shells import Shells
from .state import TINY, State
from .wake import Wake
from .weights import representatives

SETS = 509  # of nodes, which the rows take in turn


@functools.cache
def _normals(count: int) -> Array:
    """Sets of ``count`` normal variates in four dimensions. Each half is a lattice, randomly moved.

    So a sum over them is unbiased. A rule that erred alike in every row would be fitted by f.
    """
    if count == 1:
        return np.zeros((1, 4, 1))
    size = count // 2
    axes = np.outer(np.arange(1, size, 2), np.arange(size)) % size / size
    errors, chosen = 1 + np.pi**2 * (axes * (axes - 1) + 1 / 6), [0]
    for _ in range(3):  # each axis has the step that best integrates smooth functions
        chosen.append(int(np.argmin(np.round(errors @ errors[chosen].prod(axis=0), 6))))
    even = (axes[chosen, None] + np.random.default_rng(count).random((SETS, 4, 2, 1))) % 1
    return special.ndtri(even.clip(1e-9, 1 - 1e-9)).reshape(SETS, 4, count)


class Laid(NamedTuple):
    """The rows' nodes, with the shape (rows, nodes, 4), and where those lie in a potential.

    If the host's motion is fitted, they were laid for one ``shift``. Under another, each moves by
    the share of the difference that its errors do not hide, and is weighed for the rest.
    """

    nodes: np.ndarray
    located: np.ndarray
    shift: Array | None = None
    motions: np.ndarray = np.empty((0, 7, 0), np.float32)  # as `core.nodes.lay` gives them
    precision: Array = np.empty(0)  # the inverse of the errors' covariance plus the leeway's
    hidden: Array = np.empty(0)  # the matrix that gives the part of a shift which the errors hide
    steps: np.ndarray = np.empty(0)  # to the shift at which they are located, for `core.motions`
    rest: Array = np.empty(0)  # and the hidden part of that


class _Kept(NamedTuple):
    laid: Laid  # at the present shift
    shares: np.ndarray


class NodeRows(Rows):
    """Rows whose likelihood is a sum of f over ``count`` nodes."""

    def __init__(
        self,
        sample: Sample,
        radial: RadialGrid,
        shells: Shells,
        index: np.ndarray,
        count: int,
        wake: Wake | None = None,
    ) -> None:
        lines = sample.lines.take(index)
        self.view = sample.normalising(lines, shells.edges)
        super().__init__(sample, index, self.view.sum(axis=1))
        self._wake = wake
        if wake:
            self._directions, self._patch = sample.directions[index], wake.patch[index]
            self.view = np.broadcast_to(self.view, (len(index), self.view.shape[1]))
        self.count, self._shells, self._soft = count, shells, sample.softening
        self._seen = np.log(sample.completeness(np.exp(radial.x).clip(*sample.reach)))
        (low, high), typical = sample.reach, sample.span[1]
        self._scales = np.array([radial.x[0], STEP, low, typical, high, sample.softening])
        self._places = radial.place(sample.r[index]).round().astype(int).clip(0, len(radial.x) - 1)
        # In dispersions, well over how far the members' mean velocity may move.
        self._leeway = min(1.0, 5 / np.sqrt(sample.look.members.sum()))
        # Axes in which the velocity's errors are independent.
        axes, variance = np.tile(np.eye(3), (len(lines), 1, 1)), np.zeros((len(lines), 3))
        missing = np.isnan(lines.velocity)
        if lines.covariance is not None:
            k = 2 if lines.angular or missing.any() else 3
            variance[:, 2] = lines.covariance[:, 2, 2]
            variance[:, :k], turned = np.linalg.eigh(lines.covariance[:, :k, :k])
            axes[:, :k, :k] = turned.mT
        self._axes, self._errors = axes, np.where(missing, np.inf, np.sqrt(variance.clip(0)))
        own = lines.depth, lines.reference, np.full(len(lines), lines.angular)
        self._lines = np.column_stack([sample.geometry(lines), *own])
        sharp = (1 + sample.blur[index]) ** -2.0  # about the share of its information that is left
        self._sharp = representatives(self.weight * sharp, 256)
        self._few, factors = representatives(self.weight, np.clip(len(index) // 10, 2048, 8192))
        self._factors = factors * sharp[self._few], factors * (1 - sharp[self._few])

    def lay(self, units: Array, shift: Array | None, rewinder: Rewinder | None = None) -> Laid:
        """Nodes for a potential with these units of speed. They are not yet located."""
        size, offset = len(self.index), np.zeros((1, 3)) if shift is None else shift
        means = np.einsum("iab,ib->ia", self._axes, np.nan_to_num(self.lines.velocity - offset))
        own = self.lines.drift - offset[:, :2], self._axes.reshape(-1, 9), means, self._errors
        rows, nodes = np.hstack([self._lines, *own]), np.empty((size, self.count, 4), np.float32)
        motions = np.empty(
            (size if shift is not None or rewinder else 0, 7, self.count), np.float32
        )
        radial = np.column_stack([units, units * self._shells.rule.fastest, self._seen])
        normals = _normals(self.count)
        map_chunks(
            lambda k: layout.lay(rows[k], normals, radial, self._scales, nodes[k], motions[k]),
            size,
            2 * SETS if self.count > 1 else AT_A_TIME,
        )
        if rewinder:
            now = vectors(self._directions, self.lines.impact, motions[:, 6], motions[:, :3])
            nodes = rewinder.earlier(nodes, *now, self._soft)
        if shift is None:
            return Laid(nodes, nodes[:0])
        inverse = 1 / (self._errors**2 + (self._leeway * units[self._places, None]) ** 2)
        precision = self._axes.mT * inverse[:, None] @ self._axes
        hidden = np.isnan(self.lines.velocity)[..., None] * np.eye(3)
        hidden += 0 if self.lines.covariance is None else self.lines.covariance @ precision
        return Laid(nodes, nodes[:0], shift, motions, precision, hidden)

    def _moved(self, laid: Laid, state: State, shift: Array) -> Laid:
        assert laid.shift is not None
        change = shift - laid.shift
        pull, rest = (np.vecdot(each, change[:, None]) for each in (laid.precision, laid.hidden))
        columns = self.lines.impact, change - rest, pull, -np.vecdot(pull, rest) / 2
        steps = np.column_stack(columns).astype(np.float32)
        nodes = moved(laid.nodes, laid.motions, steps, self._soft)
        return laid._replace(located=locate(nodes, state.field), steps=steps, rest=rest)

    def _by_shift(self, state: State, kept: _Kept) -> Array | None:
        laid, shares = kept
        if laid.shift is None:
            return None
        given = laid.located, shares, state.field, state.coefficients
        slope, misses = averages(laid.motions, laid.steps, *given)
        by_weights = np.vecdot(laid.precision, (misses - laid.rest)[:, None])
        return by_weights + np.vecdot(laid.hidden.mT, slope[:, None]) - slope

    def _profile(self, state: State) -> Array:
        """r³ν in the slices."""
        return np.exp(self._shells.smooth @ np.log(state.density))

    def _on_shells(self, state: State, weights: Array) -> Array:
        """The slopes of Σ weights × `_profile` with each shell's density."""
        return weights * self._profile(state) @ self._shells.smooth / state.density

    def _stirred(self, state: State) -> Array:
        """Each row's view times r³ν in the slices, as a perturber has left it in its patch."""
        assert self._wake
        logs = np.log(state.density) + self._wake.log_ratios(state.wake)
        return self.view * np.exp(logs @ self._shells.smooth.T)[self._patch]

    def members(self, laid: Laid, state: State, shift: Array | None) -> Members:
        laid = laid if shift is None else self._moved(laid, state, shift)
        log_sums, shares = summed(laid.located, state.coefficients)
        totals = self._stirred(state).sum(1) if self._wake else self.view @ self._profile(state)
        totals = totals + np.full(len(log_sums), TINY)
        return Members(log_sums - state.level - np.log(totals), totals, _Kept(laid, shares))

    def gradient(
        self, state: State, members: Members, weight: Array, on_totals: Array
    ) -> tuple[Array, Array, Array | None]:
        laid, shares = members.kept
        single = np.where(weight > 1e-15, weight, 0).astype(np.float32)[:, None]

        def work(k: slice) -> Array:
            weights = (shares[k] * single[k]).reshape(1, -1)
            return state.gradients(laid.located[k], weights)[0]

        direct = np.sum(map_chunks(work, len(shares), max(AT_A_TIME // self.count, 1)), axis=0)
        pull = (on_totals - weight) / members.totals
        if self._wake:
            patches = (self._patch == np.arange(self._wake.patch.max() + 1)[:, None]) * pull
            on_logs = patches @ self._stirred(state) @ self._shells.smooth
            direct += self._wake.gradient(state.wake, on_logs)
            return direct, (on_logs.sum(axis=0) / state.density)[:, None], None
        pull = pull.sum() * self.view[0] if len(self.view) == 1 else pull @ self.view
        return direct, self._on_shells(state, pull)[:, None], self._by_shift(state, members.kept)

    def _views(self, state: State, rows: np.ndarray) -> Array:
        """The slopes of ln of some rows' totals with each shell's density."""
        view = self.view[rows % len(self.view)]
        return self._on_shells(state, view) / (view @ self._profile(state) + TINY)[:, None]

    def by_total(self, state: State, rows: np.ndarray) -> Array:
        return self._views(state, rows) @ state.by_shell

    def slopes(self, state: State, members: Members, rows: np.ndarray) -> Slopes:
        (laid, shares), by_total = members.kept, self.by_total(state, rows)
        some = rows if len(rows) < len(shares) else slice(None)
        own = state.gradients(laid.located[some], shares[some]) - by_total
        by_shift = self._by_shift(state, members.kept)
        by_shift = np.zeros((len(rows), 3)) if by_shift is None else by_shift[rows]
        return Slopes(members.log_density[rows], own, by_shift, by_total)

    def information(
        self, parts: list[Part], chances: Array, *_: object
    ) -> tuple[list[Cases], list[Array]]:
        """Cases, and a further matrix for the parameters of each part's `State`.

        An exact row gives what it is expected to, and a vague one the square of its own score.
        """
        (sharp, vague), (rows, counts) = self._factors, self._sharp
        cases, matrices = self.actual(parts, self._few, vague), []
        both = [cases] * bool(vague.any())
        if not len(rows):
            return both, []
        blank = 0 * cases.slopes[0].scores
        slopes = [each._replace(scores=blank, by_total=blank) for each in cases.slopes]
        for (own, state, _), members in zip(parts, counts * chances[:, rows], strict=True):
            views = np.maximum(own._views(state, rows), 0)
            views /= (views @ state.density)[:, None] + TINY  # shares, so that this is a covariance
            on_shells, means = (members @ views * state.density)[:, None], views @ state.by_shell
            matrices.append(state.squares(state.shares * on_shells) - means.T * members @ means)
        return [*both, cases._replace(slopes=slopes, weights=sharp)], matrices
