"""The block of unresolved binaries, whose orbits add to the line-of-sight velocities."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from ...core import Array
from ..priors import BINARIES, Gaussian
from ..sample import Sample
from .base import Kinds

REFERENCE = "Duquennoy & Mayor 1991, A&A 248, 485"
WIDTHS = np.array([0, 0.8, 2.2, 5.5, 13.0])  # km/s, of the Gaussians that stand for the orbits
PRIMARY, CLOSEST = 0.8, 0.2  # an old giant's mass in Msun, and the least separation in au
EARTH = 29.785  # km/s, the speed of a circular orbit at 1 au from 1 Msun


def orbital_velocities(count: int, rng: np.random.Generator) -> Array:
    """Line-of-sight velocities of giants about their binaries' centres of mass, up to ``count``.

    Periods, mass ratios and eccentricities are distributed as `REFERENCE` found.
    """
    years, ratio = 10 ** rng.normal(4.8, 2.3, count) / 365.25, rng.normal(0.23, 0.42, count)
    e = np.where(years > 1000 / 365.25, np.sqrt(rng.random(count)), rng.normal(0.31, 0.15, count))
    axis = np.cbrt(PRIMARY * (1 + ratio) * years**2)
    kept = (ratio > 0.1) & (ratio < 1) & (e >= 0) & (axis * (1 - e) > CLOSEST)
    axis, ratio, e = axis[kept], ratio[kept], e[kept]
    anomaly = mean = rng.uniform(0, np.pi, len(e))
    for _ in range(30):  # Kepler's equation
        anomaly = mean + e * np.sin(anomaly)
    speed2 = PRIMARY / (1 + ratio) / axis * (2 / (1 - e * np.cos(anomaly)) - 1)
    return EARTH * ratio * np.sqrt(speed2) * rng.uniform(-1, 1, len(e))


@functools.cache
def _shares() -> Array:
    """The mixture of `WIDTHS` that is likeliest for those velocities, seen with a small error."""
    rng, widths = np.random.default_rng(0), np.hypot(WIDTHS, WIDTHS[1] / 2)[:, None]
    v = orbital_velocities(100_000, rng)
    counts, edges = np.histogram(np.abs(rng.normal(v, widths[0])), np.geomspace(1e-3, 60, 60))
    chances = np.diff(special.ndtr(edges / widths), axis=1) + 1e-12
    shares = np.full(len(widths), 1 / len(widths))
    for _ in range(500):
        shares *= chances @ (counts / (shares @ chances)) / counts.sum()
    return shares


class Binaries(Kinds):
    """ln of the odds that a member is a binary. Each kind adds one of `WIDTHS` to the errors."""

    name, count = "binaries", len(WIDTHS)

    def __init__(self, sample: Sample) -> None:
        if sample.record.get("binaries"):
            self.prior = Gaussian.of(BINARIES)

    def log_shares(self, values: Array) -> tuple[Array, Array]:
        share, single = special.expit(values[0]), WIDTHS == 0
        shares = single + share * (_shares() - single)
        return np.log(shares), (share * (1 - share) * (_shares() - single) / shares)[:, None]

    def varied(self, sample: Sample, kind: int) -> Sample:
        lines = sample.lines
        added = np.zeros((len(lines), 3, 3))
        added[:, 2, 2] = WIDTHS[kind] ** 2 * np.isfinite(lines.velocity[:, 2])
        known = 0 if lines.covariance is None else lines.covariance
        return sample.read_as(replace(lines, covariance=known + added))

    def record(self, values: Array, covariance: Array) -> dict[str, Any]:
        """The share of binaries, and its 68.3% interval."""
        ends = special.expit(values[0] + np.sqrt(covariance[0, 0]) * np.array([0, -1, 1]))
        return {"binaries": dict(zip(("share", "low", "high"), ends.tolist(), strict=True))}
