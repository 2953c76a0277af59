"""Nodes as they were before a perturber came, when f was steady.

f is constant along any orbit, so a node has the f of its old E and L. The members' density then
depends on direction, which `Wake` follows in patches of the sky.
"""

import numpy as np

from ..core import Array
from ..core.density import KINETIC, MOMENTUM
from ..core.rewind import rewind, series_of
from ..potentials.models.lmc import RADII, Path
from ..units import G

PAST, STEPS = 2.5, 160  # in kpc / (km/s), which is 0.98 Gyr
INNERMOST, OUTERMOST = 1.5, 800.0  # kpc, between which the host's force is matched


class Rewinder:
    """The kernel's view of a perturber's path, and of a host with these masses inside `RADII`."""

    def __init__(self, path: Path, host: Array) -> None:
        share = np.linspace(0, 1, STEPS + 1)
        times = -PAST * share * (1 + 2 * share) / 3  # the steps are short while the LMC is near
        middles = (times[1:] + times[:-1]) / 2
        steps = np.vstack([np.diff(times), path.state(middles)[:3], path.acceleration(middles)]).T
        used = (RADII > INNERMOST) & (RADII < OUTERMOST)
        series = series_of(RADII[used], G * host[used] / RADII[used])
        self._given = steps, series, G * path.mass, path.scale

    def earlier(
        self, nodes: np.ndarray, position: np.ndarray, velocity: np.ndarray, soft: float
    ) -> np.ndarray:
        """Nodes with the E and L that they had. Their vectors have a first axis of three."""
        start = np.concatenate([position, velocity], dtype=np.float32).reshape(6, -1)
        gain, momentum = rewind(start, *self._given).reshape(2, *nodes.shape[:-1])
        nodes = nodes.copy()
        nodes[..., KINETIC] += gain
        nodes[..., MOMENTUM] = np.log(momentum + np.float32(soft**2))
        return nodes


def vectors(
    axes: Array, impact: Array, depth: np.ndarray, velocity: np.ndarray
) -> tuple[Array, Array]:
    """Positions and velocities in the host's axes, with the shape (3, rows, nodes).

    Each row has its own ``axes``, along which ``velocity`` has the shape (rows, 3, nodes).
    """
    axes = axes.astype(np.float32)
    position = (
        axes[:, 0].T[..., None] * impact[:, None].astype("f4") + axes[:, 2].T[..., None] * depth
    )
    return position, (axes.mT @ velocity).swapaxes(0, 1)
