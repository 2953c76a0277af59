"""Repeated spectra of one star, combined into one row."""

import numpy as np
from scipy import special

from ..core import Array
from .naming import listing_of
from .rows import Rows, taken
from .vectors import norm, triad

ARCSEC = np.radians(1 / 3600)
MATCH, NAMED = 0.5 * ARCSEC, 5 * ARCSEC  # the most that a star's rows lie apart, and if named alike
VARIES = 0.01  # the p-value under which a star's velocity varies
JITTER = 10.0  # km/s, added to the error of a star that a catalogue flags as variable
SPEEDS = ("radial_velocity", "v_los_rest", "redshift")
AVERAGED = (*SPEEDS, "feh")


def combined(values: Rows, labels: Rows) -> tuple[Rows, Rows, list[str]]:
    """Return the values and labels with one row for each star, and what was done.

    Velocities and metallicities are means, weighted by their errors. Of anything else, a star has
    the first value that was measured. Rows that are mere copies are left as they are.
    """
    speed = next((name for name in SPEEDS if name in values), None)
    if speed is None or (stars := _stars(values, labels, values[speed])) is None:
        return values, labels, []
    first, stars = np.unique(stars, return_index=True, return_inverse=True)[1:]
    stars, first = np.argsort(np.argsort(first))[stars], np.sort(first)
    labels = {"row": np.arange(len(stars))} | labels
    merged, varying = {}, np.zeros(len(first), bool)
    for name, value in values.items():
        key = values.get(name.removesuffix("_error"), value)
        order = np.lexsort([np.isnan(key), stars])
        merged[name] = value[order[stars[order].searchsorted(np.arange(len(first)))]]
    for name in (name for name in AVERAGED if name in values):
        given = values.get(f"{name}_error")
        merged[name], error, varies = _mean(values[name], given, stars)
        merged |= {} if given is None else {f"{name}_error": error}
        varying |= varies & (name == speed)
    labels, repeated = taken(labels, first), np.count_nonzero(np.bincount(stars) > 1)
    note = f"{repeated:,} stars have repeated spectra, which were combined: {len(stars):,} rows "
    note += f"are {len(first):,} tracers."
    if varying.any():
        names = listing_of(labels, varying)
        note += f" Their scatter was added to the errors of those that vary: {names}."
    return merged, labels, [note]


def _mean(value: Array, error: Array | None, stars: np.ndarray) -> tuple[Array, Array, np.ndarray]:
    """Each star's mean, its error, and whether the values scatter beyond theirs.

    The orbit of a binary need not average out, so such scatter counts in full.
    """
    known = np.isfinite(value)
    error = np.zeros(len(value)) if error is None else np.nan_to_num(error)
    told = np.bincount(stars, known & (error > 0)) > 0
    weight = np.where(known, np.where(error > 0, error, np.inf) ** -2.0 + ~told[stars], 0)
    # A spectrum that is listed twice is still one.
    again = np.ones(len(value), bool)
    again[np.unique(np.column_stack([stars, value, error]), axis=0, return_index=True)[1]] = False
    weight[again] = 0
    with np.errstate(invalid="ignore", divide="ignore"):
        total, degrees = np.bincount(stars, weight), np.bincount(stars, weight > 0) - 1
        mean = np.bincount(stars, weight * np.nan_to_num(value)) / total
        squares = np.bincount(stars, weight * np.nan_to_num(value - mean[stars]) ** 2)
        varies = told & (degrees > 0) & (special.chdtrc(degrees, squares) < VARIES)
        excess = (squares - degrees) / (total - np.bincount(stars, weight**2) / total)
        variance = 1 / total + np.where(varies, excess, 0)
        return mean, np.where(told, np.sqrt(variance), np.nan), varies


def _stars(values: Rows, labels: Rows, speed: Array) -> np.ndarray | None:
    """A number for each row that its star's other rows share, or None if no star has two."""
    angles = [values[key] for key in ("ra", "dec", "l", "b") if key in values][:2]
    pairs, count = np.empty((0, 2), int), len(speed)
    place = triad(*angles)[0] if angles else None
    if "name" in labels:
        _, first, same = np.unique(labels["name"], return_index=True, return_inverse=True)
        pairs = np.column_stack([first[same], np.arange(count)])[first[same] < np.arange(count)]
        if place is not None:
            close = norm(np.subtract(*place[pairs.T])) < NAMED
        else:
            one, other = values["projected_r"][pairs.T]
            close = np.isclose(one, other, rtol=0.01)
        pairs = pairs[close & (2 * close.sum() > len(close))]  # or they name something else
    if place is not None:
        pairs = np.vstack([pairs, _matches(place, angles[1])])
    if "distance" in values:
        apart = np.abs(np.subtract(*values["distance"][pairs.T]))
        allowed = 0.05 * values["distance"] + 3 * np.nan_to_num(values.get("distance_error", 0.0))
        pairs = pairs[~(apart > allowed[pairs.T].sum(axis=0))]
    if not np.any(np.abs(np.subtract(*np.nan_to_num(speed, nan=1e9)[pairs.T])) > 0):
        return None
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    return csgraph.connected_components(links, directed=False)[1]


def _matches(place: Array, latitude: Array) -> np.ndarray:
    """Pairs of rows at one place, if there are far more than crowding or rounding would make."""
    from scipy.spatial import KDTree

    rows = np.flatnonzero(np.isfinite(place[:, 0]))
    none, steps = np.empty((0, 2), int), np.diff(np.unique(latitude[rows]))
    if len(steps) < 3:
        return none
    # Rows at the very same place go to the first of them, and those to their neighbours.
    bits = np.ascontiguousarray(place[rows]).view("V24").ravel()
    _, first, same = np.unique(bits, return_index=True, return_inverse=True)
    tree = KDTree(place[rows[first]], balanced_tree=False)
    order = tree.indices  # its own, in which the search stays in the cache
    gaps, nearest = tree.query(tree.data[order], range(2, 10), distance_upper_bound=MATCH)
    near = np.column_stack([order[np.nonzero(gaps < np.inf)[0]], nearest[gaps < np.inf]])
    pairs = rows[np.vstack([np.column_stack([first[same], np.arange(len(rows))]), first[near]])]
    if not len(pairs := pairs[pairs[:, 0] != pairs[:, 1]]):
        return none
    # The density of stars about each row, from the fourth that is well apart.
    some = tree.data[:: len(first) // 2000 + 1]
    radii = tree.query(some, 40)[0]
    radii = np.sort(np.where(radii > 2 * MATCH, radii, np.inf), axis=1)[:, 3:4]
    reach2 = max(MATCH**2, np.radians(steps.min()) ** 2 / np.pi)
    expected = len(first) * np.mean(3 * reach2 / radii**2)
    return pairs if len(np.unique(pairs)) > 10 * expected else none
