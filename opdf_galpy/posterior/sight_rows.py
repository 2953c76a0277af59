"""Rows with only a line-of-sight velocity, which are sums over a projection of the shells."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ..core import Array
from ..core.projection import blurred, gathered
from ..tracers.sightlines import Sightlines
from .in_view import at_distance, normalising, probes
from .rows import Cases, Maker, Members, Part, Rows, Slopes, along_sight
from .sample import Sample
from .shells import Shells, hats, projection_of
from .state import TINY, State
from .weights import representatives

BLOCK = 4096  # rows handled at a time
ANNULI = 40  # between which rows with no distance are interpolated
_TRIED = np.sinh(np.linspace(-2.7, 2.7, 27)) * 0.7  # velocities, in dispersions


def mixing(volumes: Array, impact: Array, shells: Shells) -> Array:
    """Slices' volumes as weights on each shell at each tilt, with a row for each line."""
    b = np.maximum(impact, 1e-6 * shells.radii[0])[:, None]
    depths = np.sqrt(np.maximum(shells.edges**2 - b * b, 0))
    sines = b * np.diff(np.arctan(depths / b)) / (np.diff(depths) + TINY)
    return (shells.straight.T @ (volumes[..., None] * hats(shells.rule.tilts, sines))).reshape(
        len(b), -1
    )


class SightRows(Rows):
    """Rows with or without a distance. No node depends on the row, so they are cheap and smooth."""

    def __init__(self, sample: Sample, shells: Shells, index: np.ndarray) -> None:
        lines, self._projection = sample.lines.take(index), projection_of(shells.level)
        lines, under, part = _shared_lines(sample, lines, ANNULI + 16 * shells.level)
        self._places, views, mixings = (under, part), [], []
        columns = np.column_stack([under, np.minimum(under + 1, len(lines) - 1)]).ravel()
        entries = np.column_stack([1 - part, part]).ravel(), columns, 2 * np.arange(len(part) + 1)
        self._between = sparse.csr_array(entries, shape=(len(part), len(lines)))
        for start in range(0, len(lines), BLOCK):
            some = lines.take(slice(start, start + BLOCK))
            volumes = normalising(sample, some, shells.edges) * np.ones((len(some), 1))
            views.append(volumes @ shells.straight)
            if (placed := np.isfinite(some.depth)).any():
                volumes[placed] = at_distance(sample, some.take(placed), shells.edges)
            mixings.append(mixing(volumes, some.impact, shells))
        self._line_views, self._mixing = np.concatenate(views), np.concatenate(mixings)
        super().__init__(sample, index, self._between @ self._line_views.sum(axis=1))
        self._v, self._variance = self.lines.velocity[:, 2], sample.variance[index, 2]
        # The rows whose expected information stands for that of all.
        order = np.argsort(sample.r[index])
        count = 28 * np.clip(len(index) / 3000, 1, 30) ** 0.4 * sample.populations
        few, self._factors = representatives(self.weight[order], int(count))
        self._few = few = order[few]
        self._few_lines = self._between[few] @ self._mixing, self._views(few)

    def _views(self, rows: np.ndarray) -> Array:
        return self._between[rows] @ self._line_views

    def _pairs(self, state: State) -> Array:
        return state.unit[0] * np.array(self._projection[:2])

    def members(self, _: Any, state: State, shift: Array | None) -> Members:
        table = (state.f @ self._projection.matrix.T).reshape(self._mixing.shape[1], -1)
        v = self._v if shift is None else self._v - shift[:, 2]
        lines = self._mixing @ table, *self._places
        blur, both = blurred(v, self._variance, self._pairs(state), lines)
        sums = both[:, 0] + TINY
        totals = self._between @ (self._line_views @ state.density) + TINY
        by_shift = None if shift is None else along_sight(both[:, 1] / sums)
        return Members(np.log(sums / totals), totals, (blur, sums, by_shift))

    def gradient(
        self, state: State, members: Members, weight: Array, on_totals: Array
    ) -> tuple[float, Array, Array | None]:
        blur, sums, by_shift = members.kept
        pull = self._mixing.T @ gathered(blur, weight / sums, *self._places, len(self._mixing))
        on_nodes = pull.reshape(len(state.f), -1) @ self._projection.matrix
        on_shells = (on_totals - weight) / members.totals @ self._between @ self._line_views
        return 0.0, on_nodes + on_shells[:, None], by_shift

    def _tables(self, state: State) -> np.ndarray:
        """The shells' projections over their densities, followed by the gradient of each."""
        tables, pairs = state.mapped(self._projection.by_node), len(self._projection.centres)
        return np.ascontiguousarray(tables.reshape(*tables.shape[:2], -1, pairs).swapaxes(1, 2))

    def _along(self, state: State, tables: np.ndarray, mixings: Array, views: Array) -> np.ndarray:
        """The tables along some lines, over their totals."""
        totals = (views @ state.density + TINY)[:, None]
        weights = mixings * np.repeat(state.density, mixings.shape[1] // len(state.f)) / totals
        weights = np.where(weights > 1e-12, weights, 0).astype(np.float32)
        both = weights @ tables.reshape(mixings.shape[1], -1)
        return both.reshape(len(views), *tables.shape[2:]).mT

    def by_total(self, state: State, rows: np.ndarray) -> Array:
        views = self._views(rows)
        return views @ state.by_shell / (views @ state.density + TINY)[:, None]

    def slopes(self, state: State, members: Members, rows: np.ndarray) -> Slopes:
        (blur, _, by_shift), tables, own = members.kept, self._tables(state), []
        for some in np.split(rows, range(BLOCK // 4, len(rows), BLOCK // 4)):
            both = self._along(state, tables, self._between[some] @ self._mixing, self._views(some))
            both = (blur[some, None] @ both)[:, 0].astype(float)
            own.append(both[:, 1:] / (both[:, :1] + TINY))
        by_shift = 0.0 if by_shift is None else by_shift[rows]
        by_total = self.by_total(state, rows)
        return Slopes(members.log_density[rows], np.concatenate(own) - by_total, by_shift, by_total)

    def information(
        self, parts: list[Part], chances: Array, shift: Array | None, others: Array
    ) -> tuple[list[Maker], list[Array]]:
        """Every velocity that a few rows might have had, in each part or among the ``others``."""
        few, unit = self._few, parts[0].state.unit[0]
        tables = {state: self._tables(state) for state in {part.state for part in parts}}
        lines = [own._along(state, tables[state], *own._few_lines) for own, state, _ in parts]
        variances, tried = [part.rows._variance[few, None] for part in parts], []
        for both, variance in zip(lines, variances, strict=True):
            shares = both[..., 0] / (both[..., 0].sum(axis=1, keepdims=True) + 1e-30)
            square = shares @ (unit * self._projection.centres[:, None]) ** 2
            tried.append(np.sqrt(square + variance) * _TRIED)
        centre = np.zeros((len(few), 1)) if shift is None else shift[few, 2:]
        v = np.hstack([*tried, others.ravel() - centre])
        # Each part has its own stretch of those velocities.
        counts = [len(_TRIED)] * len(parts) + [others.shape[1]] * len(others)
        shares = np.repeat(np.eye(len(counts)), counts, axis=1)[:, None] * np.ones(v.shape)
        shares[: len(parts), :, : -others.size] *= np.tile(np.gradient(_TRIED), len(parts))
        slopes = []
        for index, ((own, state, _), both) in enumerate(zip(parts, lines, strict=True)):
            both_ways = blurred(
                v.ravel(), np.repeat(variances[index], v.shape[1]), self._pairs(state)
            )
            blur, moved = (each.reshape(*v.shape, -1) for each in both_ways)
            found, by_total = (blur @ both).astype(float), own.by_total(state, few)
            density = found[..., 0] + TINY
            scores = (found[..., 1:] / density[..., None] - by_total[:, None]).reshape(v.size, -1)
            by_shift = along_sight(((moved @ both[..., :1])[..., 0] / density).ravel())
            by_total = np.repeat(by_total, v.shape[1], axis=0)
            slopes.append(Slopes(np.log(density).ravel(), scores, by_shift, by_total))
            shares[index] *= density
        shares *= self._factors[:, None] / shares.sum(axis=2, keepdims=True)
        velocity = np.full((v.size, 3), np.nan)
        velocity[:, 2] = (v + centre).ravel()
        rows = np.repeat(few, v.shape[1])
        return [partial(Cases, rows, velocity, slopes, 0.0, shares.reshape(len(counts), -1))], []


def _shared_lines(sample: Sample, lines: Sightlines, count: int) -> tuple[Sightlines, Any, Array]:
    """The lines along which f is projected, and the line and the part beyond it for each row."""
    own = lines.radius_limits is not None or lines.distance_limits is not None
    if own or len(lines) <= count or not sample.outside or np.isfinite(lines.depth).any():
        return lines, np.arange(len(lines)), np.zeros(len(lines))
    x = np.log(np.maximum(lines.impact, sample.reach[0] / 4))
    grid = np.linspace(x.min(), x.max() + 1e-9, count)
    under, part = np.divmod(np.interp(x, grid, np.arange(count)).clip(0, count - 1.000001), 1)
    return probes(sample, np.exp(grid)), under.astype(np.int64), part
