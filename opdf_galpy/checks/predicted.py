"""A population's data beside its fit's: counts, dispersions and the velocities' shape."""

from itertools import pairwise
from typing import Any

import numpy as np

from ..core import Array
from ..posterior.in_view import in_view
from ..posterior.profiles import Profiles, lists
from ..posterior.shells import hats
from ..posterior.weights import quantile
from ..tracers.census import spread_rows
from .replicas import replicas

MOST, REPLICAS = 3000, 32  # rows that are compared, and the replicas of each
SHAPE = np.arange(0, 4.1, 0.4)  # the edges of the histogram of speeds, in dispersions
# For each kind of observer, the components' names and their axes.
COMPONENTS = {
    "centre": {"radial": [2], "tangential": [0, 1]},
    "sun": {"line of sight": [2], "sky, toward the centre": [0], "sky, sideways": [1]},
    "host": {"line of sight": [2], "sky, radial": [0], "sky, tangential": [1]},
}
COMPONENTS["distant"] = COMPONENTS["host"]


def placed(sample: Any) -> Array:
    """The radius by which each row is binned: on the sky, for a host that is seen from outside."""
    return sample.lines.impact if sample.outside else sample.r


def predicted(profiles: Profiles) -> dict[str, Any]:
    """Plain lists for each comparison. Radii are in kpc and speeds in km/s."""
    point, rng = profiles.point, np.random.default_rng(0)
    sample = point.likelihood.sample
    weight = sample.weight * point.mixed.chance
    rows = np.flatnonzero(weight > 1e-3 * weight.max())
    rows = rows[spread_rows(len(rows), MOST)]
    rows = rows[np.argsort(placed(sample)[rows])]
    both = (sample.lines.velocity - point.shift)[rows, None], replicas(point, rows, REPLICAS, rng)
    velocity, dispersions, shapes = np.concatenate(both, axis=1), {}, {}
    for name, axes in COMPONENTS[sample.lines.observer].items():
        squares = np.square(velocity[..., axes]).mean(axis=2)
        if (known := np.isfinite(squares[:, 0])).any():
            some = rows[known], weight[rows][known], squares[known], axes
            dispersions[name], scaled = _dispersion(profiles, *some)
            shapes[name] = _shape(np.sqrt(scaled), some[1])
    return {"dispersions": dispersions, "shapes": shapes, "counts": _counts(profiles, rows)}


def _dispersion(
    profiles: Profiles, rows: np.ndarray, weight: Array, squares: Array, axes: list[int]
) -> tuple[dict[str, list[float]], Array]:
    """One component in bins of equal numbers, less its errors; and its squares over their means."""
    likelihood, sample = profiles.point.likelihood, profiles.point.likelihood.sample
    count = int(np.clip(np.sqrt(weight.sum() ** 2 / (weight @ weight)) / 2.5, 1, 12))
    zone = np.minimum((weight.cumsum() - weight / 2) * count // weight.sum(), count - 1).astype(int)
    zone, noise2 = (
        np.unique(zone, return_inverse=True)[1],
        sample.variance[rows][:, axes].mean(axis=1),
    )
    shares = np.eye(zone.max() + 1)[zone].T * weight / (sample.look.speed**2 + noise2) ** 2
    shares /= shares.sum(axis=1, keepdims=True)
    variances = shares @ (squares - noise2[:, None])
    model = np.maximum(variances[:, 1:].mean(axis=1), 0.01 * sample.look.speed**2)
    # The model's own error is that of its moments at about the rows' places.
    r = sample.r[rows]
    sine2 = np.minimum(sample.lines.impact[rows] / r, 1) ** 2
    radial = np.array([sine2, 0 * r, 1 - sine2])[axes].mean(axis=0)
    near = hats(np.log(likelihood.shells.radii), np.log(r)) / profiles.density
    whole, along = shares @ near, shares * radial @ near
    error = profiles.log_ratio(
        lambda n, out, side: (along @ out + (whole - along) @ side, whole @ n)
    )[1]
    return lists(
        r=shares @ placed(sample)[rows],
        value=np.sqrt(variances[:, 0].clip(0)),
        error=variances[:, 1:].std(axis=1) / (2 * np.sqrt(model)),
        model=np.sqrt(model),
        log_error=error / 2,
    ), squares / (model[zone] + noise2)[:, None]


def _shape(speeds: Array, weight: Array) -> dict[str, list[float]]:
    """The share of the members in each bin of speed, and the replicas' mean and scatter."""
    counts = np.array([np.histogram(each, SHAPE, weights=weight)[0] for each in speeds.T])
    counts /= weight.sum() * np.diff(SHAPE)
    return lists(
        edges=SHAPE, value=counts[0], model=counts[1:].mean(axis=0), error=counts[1:].std(axis=0)
    )


def _counts(profiles: Profiles, rows: np.ndarray) -> dict[str, list[float]] | None:
    """The members in bins of measured radius, each along its own line of sight."""
    point = profiles.point
    sample, shells = point.likelihood.sample, point.likelihood.shells
    known = np.isfinite(sample.lines.depth)
    if sample.window is None or sample.conditional or not (rows := rows[known[rows]]).size:
        return None
    weight = (sample.weight * point.mixed.chance * known).clip(1e-12)
    low, high = quantile(sample.r, weight, [0.002, 1])
    count = int(np.clip(np.sqrt(len(rows)) / 1.5, 3, 14))
    edges = np.geomspace(
        max(low / 1.001, sample.window[0]), min(high * 1.001, sample.window[1]), count + 1
    )
    lines = sample.lines.take(rows := rows[spread_rows(len(rows), 200)])
    views = np.array(
        [in_view(sample.changed(window=ends), lines, shells.edges) for ends in pairwise(edges)]
    )
    views = views @ shells.straight * np.ones((len(rows), 1))
    shares = weight[rows] / (views.sum(axis=0) @ profiles.density + 1e-200)
    views = shares @ views + 1e-200
    value, error = profiles.log_ratio(
        lambda n, *_: (views @ n, np.ones((count, count)) @ views @ n)
    )
    counts = np.histogram(sample.r, edges, weights=weight)[0] / sample.weight.mean()
    return lists(edges=edges, value=counts, model=np.exp(value) * counts.sum(), log_error=error)
