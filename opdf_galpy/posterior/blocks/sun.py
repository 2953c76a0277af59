"""The block of the Sun's distance from the centre, and of its velocity."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import Array
from ...tracers.sun import Sun, priors_of
from ...tracers.vectors import norm
from ..priors import SPIN, Gaussian
from ..sample import Sample
from .base import Setting


def _boosted(sample: Sample, velocity: Array) -> Sample:
    """The sample if the observer's velocity, in the host's axes, is greater by this at each row."""
    lines, change = sample.lines, (sample.directions @ velocity[..., None])[..., 0]
    moved = replace(lines, velocity=lines.velocity + change, drift=lines.drift + change[:, :2])
    return sample.changed(lines=moved)


class SolarFrame(Setting):
    """Those of the distance and the velocity's three components that have a width."""

    name = "sun"

    def __init__(self, samples: Sequence[Sample], sun: Sun) -> None:
        if not (seen := [s.source.observer for s in samples if s.from_the_sun]):
            raise ValueError("sun= is for tracers of the Milky Way with positions on the sky")
        stated = np.append(norm(seen[0].position), seen[0].velocity)
        means, widths = priors_of(sun)
        self._means, self._free = np.where(np.isnan(means), stated, means), widths > 0
        self.prior = Gaussian(self._means[self._free], np.diag(widths[self._free] ** 2))
        self.steps = np.array([0.1, 3, 3, 3])[self._free]

    def _whole(self, values: Array) -> Array:
        whole = self._means.copy()
        whole[self._free] = values
        return whole

    def applied(self, samples: list[Sample], values: Array, _: Any) -> list[Sample]:
        def moved(sample: Sample) -> Sample:
            observer, lines = sample.source.observer, sample.lines
            lever = whole[0] / norm(observer.position)
            depth = lines.depth + (1 - lever) * lines.closest
            lines = replace(lines, impact=lever * lines.impact, closest=lever * lines.closest)
            sample = sample.changed(lines=replace(lines, depth=depth), lever=lever)
            return _boosted(sample, whole[1:] - observer.velocity)

        whole = self._whole(values)
        return [moved(sample) if sample.from_the_sun else sample for sample in samples]

    def record(self, values: Array, covariance: Array) -> dict[str, Any]:
        """The distance in kpc and the velocity in km/s, each with its error."""
        errors = np.zeros(4)
        errors[self._free] = np.sqrt(covariance.diagonal())
        distance, *velocity = np.column_stack([self._whole(values), errors]).tolist()
        return {"sun": {"distance": distance, "velocity": velocity}}


class Spin(Setting):
    """A population's mean speed about the Galaxy's axis.

    The Sun's reflex in the proper motions measures its velocity and the distances' scale. f has no
    sense of rotation, so without this a turning halo would be taken for an error in those.
    """

    name, prior, steps = "spin", Gaussian.of(SPIN), np.array([5.0])
    population: int

    def __init__(self, index: int) -> None:
        self.population = index

    def applied(self, samples: list[Sample], values: Array, _: Any) -> list[Sample]:
        samples, sample = list(samples), samples[self.population]
        x, y, z = np.nan_to_num(sample.column("position")).T
        along = np.column_stack([y, -x, 0 * z]) / (np.hypot(x, y)[:, None] + 1e-100)
        samples[self.population] = _boosted(sample, -values[0] * along)
        return samples
