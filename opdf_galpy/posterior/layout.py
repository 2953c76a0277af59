"""Nodes over what some rows' true places and velocities may be."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from ..core import Array
from ..core.density import AT_A_TIME, Field, locate
from ..core.motions import moved
from ..core.nodes import lay
from ..core.threads import map_chunks
from .in_view import completeness, geometry_of
from .radial import STEP, RadialGrid
from .rewinding import Rewinder, vectors
from .sample import Sample
from .shells import Shells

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


class Layout:
    """What lays ``count`` nodes for each of the rows at ``index``."""

    def __init__(
        self, sample: Sample, radial: RadialGrid, shells: Shells, index: np.ndarray, count: int
    ) -> None:
        self.lines = lines = sample.lines.take(index)
        self._directions = sample.directions[index] if sample.rewinder else np.empty(0)
        self._count, self._fastest, self._soft = count, shells.rule.fastest, sample.softening
        self._seen = np.log(completeness(sample, np.exp(radial.x).clip(*sample.reach)))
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
        self._lines = np.column_stack([geometry_of(sample, lines), *own])

    def lay(self, units: Array, shift: Array | None, rewinder: Rewinder | None = None) -> Laid:
        """Nodes for a potential with these units of speed. They are not yet located."""
        size, offset = len(self.lines), np.zeros((1, 3)) if shift is None else shift
        means = np.einsum("iab,ib->ia", self._axes, np.nan_to_num(self.lines.velocity - offset))
        own = self.lines.drift - offset[:, :2], self._axes.reshape(-1, 9), means, self._errors
        rows, nodes = np.hstack([self._lines, *own]), np.empty((size, self._count, 4), np.float32)
        motions = np.empty((0 if shift is None else size, 7, self._count), np.float32)
        radial = np.column_stack([units, units * self._fastest, self._seen])
        normals = _normals(self._count)

        def work(k: slice) -> None:
            own = motions[k]
            if rewinder and shift is None:
                own = np.empty((len(rows[k]), *motions.shape[1:]), np.float32)
            lay(rows[k], normals, radial, self._scales, nodes[k], own)
            if rewinder:
                now = vectors(self._directions[k], self.lines.impact[k], own[:, 6], own[:, :3])
                nodes[k] = rewinder.earlier(nodes[k], *now, self._soft)

        map_chunks(work, size, 2 * SETS if self._count > 1 else AT_A_TIME // 4)
        if shift is None:
            return Laid(nodes, nodes[:0])
        inverse = 1 / (self._errors**2 + (self._leeway * units[self._places, None]) ** 2)
        precision = self._axes.mT * inverse[:, None] @ self._axes
        hidden = np.isnan(self.lines.velocity)[..., None] * np.eye(3)
        hidden += 0 if self.lines.covariance is None else self.lines.covariance @ precision
        return Laid(nodes, nodes[:0], shift, motions, precision, hidden)

    def moved(self, laid: Laid, field: Field, shift: Array) -> Laid:
        """Those nodes under another shift, and located."""
        assert laid.shift is not None
        change = shift - laid.shift
        pull, rest = (np.vecdot(each, change[:, None]) for each in (laid.precision, laid.hidden))
        columns = self.lines.impact, change - rest, pull, -np.vecdot(pull, rest) / 2
        steps = np.column_stack(columns).astype(np.float32)
        nodes = moved(laid.nodes, laid.motions, steps, self._soft)
        return laid._replace(located=locate(nodes, field), steps=steps, rest=rest)
