"""The block of a real system's departure from a steady sphere.

Its tracers show a mass that is off by a factor, and by a power of radius. `TABLE` has how far, and
is the only thing in a fit that is taken from simulations: benchmarks/real_systems.py measures it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core import Array
from ...tracers.shape import ellipticity_of
from ..sample import Sample

DEX = float(np.log(10))


class Departure(NamedTuple):
    """In dex: the scatter of the mass at the typical radius, and more for each e-fold from it."""

    level: float
    tilt: float
    flattening: float = 0.0  # what a unit of ellipticity adds to the level


TABLE = {
    "3D velocities": Departure(0.02, 0.015),
    "a halo in projection": Departure(0.04, 0.02),
    "a galaxy in projection": Departure(0.13, 0.03, 0.1),
    "a star cluster": Departure(0.01, 0.01, 0.3),
}
ELLIPTICITY = {"a galaxy in projection": 0.3, "a star cluster": 0.05}  # where none was measured


def _ellipticity(sample: Sample) -> float | None:
    """The host's own, or that of the photometry, or that of a fair sample."""
    host, density = sample.record.get("host", {}), sample.source.density
    if "ellipticity" in host or not density:
        return host.get("ellipticity")
    if density.kind != "sample" or not sample.lines.angular:
        return density.meta.get("ellipticity")
    places = {key: sample.column(key) for key in ("ra", "dec")}
    return ellipticity_of(places | {"weight": sample.look.members}, host)


def departure_of(samples: Sequence[Sample], dark: bool, size: float | None) -> dict[str, Any]:
    """That of the largest sample, with or without dark matter, or one of this ``size``."""
    sample, kind = max(samples, key=lambda each: each.independent), "3D velocities"
    if sample.outside and sample.across < 0.5:
        kind = "a halo in projection" if sample.virial_radius else "a galaxy in projection"
        kind = kind if dark else "a star cluster"
    level, tilt, flattening = TABLE[kind]
    if size is not None:
        return {"kind": "as given", "level": float(size), "tilt": size * tilt / level}
    measured = _ellipticity(sample) if flattening else None
    level += flattening * (ELLIPTICITY.get(kind, 0.0) if measured is None else measured)
    return {"kind": kind, "level": level, "tilt": tilt, "ellipticity": measured}


def scatter_modes(departure: dict[str, Any], x: Array) -> Array:
    """The ways (columns) in which ln M may seem to change, at some ln(r / the typical radius)."""
    modes = np.column_stack([departure["level"] + 0 * x, departure["tilt"] * x])
    return DEX * modes[:, modes.any(axis=0)]
