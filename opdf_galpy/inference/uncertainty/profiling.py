"""The least of a sum of squares over some of its coordinates, for many points at once."""

from typing import Any

import numpy as np

from ...core import Array
from ...potentials.models.space import STEP

CONVERGED = 0.02  # a step that gains less than this share of the rise, or of one, is the last


def minimise_over(surface: Any, points: Array, others: np.ndarray, least: float) -> Array:
    """Lower each point over the ``others``, in place, by Levenberg-Marquardt. Give its rise."""
    space, residuals = surface.space, surface.residuals(points)
    rise, damping = np.square(residuals).sum(axis=1) - least, np.full(len(points), 0.1)
    moving = np.arange(len(points) if len(others) else 0)
    for _ in range(20):
        if not len(moving):
            break
        x, here = points[moving], residuals[moving]
        slopes = np.stack([surface.residuals(x + space.steps[i]) - here for i in others], 1) / STEP
        gradient = np.einsum("pkm,pm->pk", slopes, here)
        outward = np.where(
            gradient > 0, x[:, others] - space.low[others], (space.high - x)[:, others]
        )
        slopes, gradient = slopes * (outward > 0)[..., None], gradient * (outward > 0)
        hessian = slopes @ slopes.mT + damping[moving, None, None] * np.eye(len(others))
        move = np.linalg.solve(hessian, -gradient[..., None])[..., 0]
        hoped = -(gradient * move).sum(axis=1)
        x[:, others] += move
        found = surface.residuals(x := space.clip(x))
        gained = rise[moving] + least - np.square(found).sum(axis=1)
        better = moving[gained > 0]
        points[better], residuals[better] = x[gained > 0], found[gained > 0]
        rise[better] -= gained[gained > 0]
        damping[moving] = np.where(gained > 0, damping[moving] / 4, 8 * damping[moving] + 1)
        close = CONVERGED * np.maximum(rise[moving], 1)
        moving = moving[(np.abs(hoped - gained) > close) | (hoped > 25 * close)]
    return rise
