"""Where a sample's members could have been found: its completeness, and volumes along its lines."""

from dataclasses import replace

import numpy as np

from ..core import Array
from ..core.sight import slice_volumes
from ..tracers.sightlines import Sightlines
from .priors import OUTSKIRTS
from .sample import FAR, Sample


def completeness(sample: Sample, r: Array) -> Array:
    """The chance that a tracer at each radius is among the members, up to a factor."""
    seen, cut = np.ones(len(r)), sample.source.projected_window if sample.in_memory else None
    if sample.selection is not None:
        seen = sample.selection(r.clip(*sample.window) if sample.window else r)
    if sample.virial_radius:
        seen = seen / (1 + (r / (OUTSKIRTS[0] * sample.virial_radius)) ** OUTSKIRTS[1])
    if cut is not None and sample.lines.observer == "centre":
        inner, outer = (np.sqrt(np.maximum(1 - (end.value / r) ** 2, 0)) for end in cut)
        seen = seen * (inner - outer)
    return np.maximum(seen, 1e-100)


def geometry_of(sample: Sample, lines: Sightlines) -> Array:
    """Each line's impact, closest approach, error of ln(distance) and unit of distance."""
    closest = np.minimum(lines.closest, FAR * sample.span[1])
    unit = np.maximum(np.abs(closest), sample.span[1])
    return np.column_stack([lines.impact, closest, lines.log_distance_error, unit])


def probes(sample: Sample, impact: Array) -> Sightlines:
    """Lines like the typical one, at these projected radii."""
    typical = np.argsort(sample.lines.log_distance_error)[len(sample.lines) // 2]
    like = sample.lines.take(np.full(len(impact), typical))
    return replace(like, impact=impact, radius_limits=None, distance_limits=None)


def in_view(sample: Sample, lines: Sightlines, edges: Array) -> Array:
    """`slice_volumes` for the observable part of each line, or for one if all are alike."""
    geometry, distances = geometry_of(sample, lines), lines.distance_limits
    radii = np.broadcast_to(sample.window or (0, np.inf), (len(lines), 2))
    if (own := lines.radius_limits) is not None:
        radii = np.column_stack([np.fmax(radii, own)[:, 0], np.fmin(radii, own)[:, 1]])
    b, closest, _, unit = geometry.T[:, :, None]
    b, closest = b / sample.lever, closest / sample.lever  # as they were when the rows were chosen
    depths = np.sqrt(np.maximum(np.minimum(radii, 10 * edges[-1]) ** 2 - b * b, 0))
    ends = np.stack([closest - depths[:, ::-1], closest + depths], axis=1)
    if distances is not None:
        ends = np.clip(ends, distances[:, None, :1], distances[:, None, 1:])
    stretches = np.log(np.maximum(sample.scale * ends / unit[:, None], 1e-9))
    rows = np.column_stack([geometry, stretches.reshape(-1, 4)])
    alike = slice(1 if np.all(rows == rows[0]) else None)
    return _volumes(sample, geometry[alike], stretches[alike], edges)


def at_distance(sample: Sample, lines: Sightlines, edges: Array) -> Array:
    """`slice_volumes` for each row's measured distance, as a density in its logarithm."""
    geometry, stretches = geometry_of(sample, lines), np.zeros((len(lines), 2, 2))
    _, closest, blur, unit = geometry.T
    half = np.maximum(blur / 8, 1e-4 * sample.span[1] / unit)[:, None]
    stretches[:, 0] = np.log((closest + lines.depth) / unit)[:, None] + half * [-1, 1]
    return _volumes(sample, geometry, stretches, edges) / (2 * half)


def normalising(sample: Sample, lines: Sightlines, edges: Array) -> Array:
    """The volumes over which the rows' likelihoods add up to one."""
    return (at_distance if sample.conditional else in_view)(sample, lines, edges)


def _volumes(sample: Sample, geometry: Array, stretches: Array, edges: Array) -> Array:
    volumes = slice_volumes(geometry, stretches, edges)
    return np.multiply(volumes, completeness(sample, (edges[1:] + edges[:-1]) / 2), out=volumes)
