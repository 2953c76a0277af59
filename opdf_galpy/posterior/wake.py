"""How far a perturber has changed the members' density, in each patch of the sky."""

import numpy as np

from ..core import Array
from ..core.threads import map_each
from .in_view import normalising
from .rewinding import Rewinder
from .sample import Sample
from .shells import Shells
from .state import State


def _patches(toward: Array, depth: int) -> np.ndarray:
    """Halve some directions along their widest spread, so many times."""
    patch = np.zeros(len(toward), int)
    for _ in range(depth):
        patch *= 2
        for label in np.unique(patch):
            rows = np.flatnonzero(patch == label)
            offsets = toward[rows] - toward[rows].mean(axis=0)
            along = offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, -1]
            patch[rows[np.argsort(along)[: len(rows) // 2]]] += 1
    return np.unique(patch, return_inverse=True)[1]


class Wake:
    """The shells' nodes again for each patch, in directions where its tracers could have been.

    Each node comes with its opposite in velocity, which cancels most of the noise of the reflex.
    A last patch is not rewound, so that the errors of the coarse rule cancel too.

    Attributes
    ----------
    patch : ndarray
        That of each row.
    directions : ndarray
        The sample's.
    """

    def __init__(self, sample: Sample, shells: Shells) -> None:
        self._soft, self._shells = sample.softening, shells.coarse()
        self.directions = axes = sample.directions
        lines, rng = sample.lines, np.random.default_rng(0)
        b, depth = lines.impact[:, None], np.nan_to_num(lines.depth, nan=sample.span[1])[:, None]
        toward = (axes[:, 0] * b + axes[:, 2] * depth) / np.hypot(b, depth)
        count = np.clip(round(np.log2(len(lines) / 8) / 2 + shells.level / 3), 2, 5)
        self.patch = _patches(toward, count)
        shares = normalising(sample, lines, shells.edges) @ shells.straight
        shares = np.broadcast_to(
            shares / (shares.sum(axis=1, keepdims=True) + 1e-200), (len(b), len(shells.radii))
        )
        size = len(self._shells.v_r2)
        rows = np.empty((self.patch.max() + 1, len(shells.radii), size), int)
        for label, chosen in enumerate(rows):
            own = np.flatnonzero(self.patch == label)
            for shell, running in enumerate((shares[own] + 1e-6).cumsum(axis=0).T):
                marks = (rng.permutation(size) + 0.5) / size * running[-1]
                chosen[shell] = own[running.searchsorted(marks)]
        # From here on a vector's components come first, and single precision is enough.
        r, y = shells.radii[:, None].astype(np.float32), b[:, 0].astype(np.float32)[rows]
        first, second, third = np.take(axes.astype(np.float32).transpose(1, 2, 0), rows, axis=2)
        z = np.sqrt(np.maximum(r * r - y * y, 0))
        np.negative(z, out=z, where=depth[rows, 0] < 0)
        out = (first * y + third * z) / np.hypot(y, z)
        turns = np.arange(size) * 0.618034 % 1 + rng.random((*rows.shape[:2], 1))
        turn = (2 * np.pi * turns).astype(np.float32)
        across = np.cos(turn) * second + np.sin(turn) * np.cross(out, second, axis=0)
        v_r, v_t = np.sqrt([self._shells.v_r2, self._shells.v_t2], dtype=np.float32)
        self._position, self._velocity = r * out, v_r * out + v_t * across

    def lay(self, units: Array, rewinder: Rewinder) -> np.ndarray:
        """The nodes, with the shape (patches × shells, nodes, 4)."""
        unit, nodes = self._shells.lay(units)
        nodes, unit = np.concatenate([nodes] * 2, axis=1), unit[:, None].astype(np.float32)

        def work(patch: int) -> np.ndarray:
            x, v = self._position[:, patch], self._velocity[:, patch] * unit
            return rewinder.earlier(nodes, np.dstack([x, x]), np.dstack([v, -v]), self._soft)

        return np.concatenate([*map_each(work, range(self._position.shape[1])), nodes])

    def log_ratios(self, state: State) -> Array:
        """ln of the density over its steady value, for each patch (rows) and shell."""
        logs = state.stirred[0].reshape(-1, len(self._shells.radii))
        return logs[:-1] - logs[-1]

    def gradient(self, state: State, weights: Array) -> Array:
        """That of Σ weights × `log_ratios`."""
        assert state.wake is not None
        return state.of_rows(state.wake, state.stirred[1], np.append(weights, -weights.sum(axis=0)))
