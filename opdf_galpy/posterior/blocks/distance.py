"""The blocks of distance, which scales sizes and speeds across the sky: a host's, or a survey's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import Array
from ..priors import Gaussian
from ..radial import RadialGrid
from ..sample import SCALES, Sample
from .base import Setting


def distance_error(samples: Sequence[Sample]) -> float:
    """That of ln(distance), if the host is seen from outside and was given one."""
    hosts = [sample.record.get("host", {}) for sample in samples if sample.outside]
    return max(
        (h["distance_error"] / h["distance"] for h in hosts if "distance_error" in h), default=0
    )


def distance_modes(samples: Sequence[Sample], radial: RadialGrid, log_mass: Array) -> Array:
    """How ln M seems to change at the anchors if the host is one error farther than was said.

    The tracers then lie at greater radii than they were put at. Those with proper motions are
    faster too, which counts by the share of the information that those hold.
    """
    if not (error := distance_error(samples)):
        return np.empty((len(log_mass), 0))
    shares = [sample.across * sample.lines.angular for sample in samples]
    across = np.average(shares, weights=[sample.independent for sample in samples])
    slopes = np.gradient(log_mass, np.log(radial.anchors))
    return error * (slopes - 1 - 2 * across)[:, None]


class DistanceScale(Setting):
    """ln of the true distances of one population, seen from the Sun, over the catalogued ones."""

    name = "distance scale"
    population: int

    def __init__(self, samples: Sequence[Sample], index: int) -> None:
        self.population, self._given = index, samples[index].record["distance_scale"]
        if self._given[1]:
            self.prior, self.steps = Gaussian.of(self._given), np.array([0.01])
            self.bounds = self._given[0] + SCALES * self._given[1] * np.array([[-1], [1]])

    def _scale(self, values: Array) -> float:
        return float(np.exp(values[0] if len(values) else self._given[0]))

    def applied(self, samples: list[Sample], values: Array, _: Any) -> list[Sample]:
        samples, scale = list(samples), self._scale(values)
        lines = samples[self.population].lines
        lines = replace(lines, depth=scale * (lines.closest + lines.depth) - lines.closest)
        samples[self.population] = samples[self.population].changed(lines=lines, scale=scale)
        return samples

    def record(self, values: Array, covariance: Array) -> dict[str, Any]:
        """The factor and its error."""
        scale = self._scale(values)
        return {"distance_scale": [scale, scale * float(np.sqrt(covariance.sum()))]}
