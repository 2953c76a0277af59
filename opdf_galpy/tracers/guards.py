"""Checks that a sample is what every fit assumes: centred, at rest, distinct and uncut.

Each check needs an effect that matters, and one that a steady sample on any part of the sky would
hardly show by chance. What can be put right without a guess is; the rest is a question.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr, chdtrc

from ..core import Array
from ..units import KPC
from . import centring
from .edges import ENDS, supported_edge
from .gaps import missing
from .naming import listing, listing_of, names_of
from .rows import Rows, stacked, taken
from .tracers import Tracers
from .vectors import norm, triad

CHANCE = 1e-4  # of each test's firing on a steady sample
SAMPLE = 2000  # rows that stand for a larger sample
FEWEST = 10  # rows below which nothing can be told
DISPLACED = 0.6  # in sizes of the sample: the subhaloes of a merging pair are offset by less
REMOTE = 10.0  # a sample this many times its own size from the centre does not orbit it
# The mean square of the radial velocities due to a common motion, over that of the rest.
DRIFTING, MOVING = 0.1, 0.4  # enough to act on, and more than the reflex of the outer Milky Way
REPEATED = 0.01  # the share of repeated rows that would narrow an interval
PLACE = ("position", "r", "projected_r", "ra", "dec")
TRAITS = ("velocity", "v_r", "v_t", "v_los_rest", "magnitude")


class Survey(NamedTuple):
    """What one pass over a source finds."""

    sample: Rows  # with every copy of each row that it has
    ends: Rows  # the "radius" and "name" of the innermost and outermost rows, in order
    projected: bool  # whether that radius is projected
    fair: bool  # whether the radii should fill the window
    geometry: str | None


def vetted(source: Any, perturbed: bool = False) -> tuple[Any, list[str]]:
    """Return tracers, chunked tracers or a list of them as fit to be used, and what was done.

    Repeated rows are merged, the window is narrowed to where the tracers are, and a bulk velocity
    is removed from plain vectors. Any other sample that is off centre or in motion is refused.
    Where the user has set the centre or the velocity, there is only a note. Tracers that are
    ``perturbed`` may move together, since the fit explains that.
    """
    if isinstance(source, list | tuple):
        each = [vetted(population, perturbed) for population in source]
        return [tracers for tracers, _ in each], [note for _, notes in each for note in notes]
    if not (len(source) >= FEWEST if isinstance(source, Tracers) else hasattr(source, "chunks")):
        return source, []
    survey, meta = _survey(source), source.record if isinstance(source, Tracers) else source.meta
    members = _members(survey.sample)
    notes = _check_centre(members, survey.geometry, meta)
    source, moving = (source, []) if perturbed else _at_rest(source, members, survey.geometry, meta)
    source, narrowed = _narrowed(source, survey)
    source, merged = _merged(source, survey.sample)
    return source, notes + moving + narrowed + merged


def places_in(given: Tracers, kept: Tracers) -> np.ndarray:
    """Return where each row is among those that `vetted` kept, or its copy is, or else -1."""
    if len(kept) == len(given):
        return np.arange(len(given))
    keys = [key for key in (*PLACE, "v_los_rest", "v_t") if key in given.rows and key in kept.rows]
    if "bulk_velocity_km_s" in kept.record:  # which may have changed every velocity
        keys = [key for key in keys if key in PLACE]
    mine, theirs = (_packed([each.rows[key] for key in keys]) for each in (given, kept))
    order = np.argsort(theirs)
    places = order[theirs[order].searchsorted(mine).clip(max=len(kept) - 1)]
    return np.where(theirs[places] == mine, places, -1)


def _survey(source: Any) -> Survey:
    held = isinstance(source, Tracers)
    share = SAMPLE / (len(source) if held else source.total)
    samples, ends = [], []
    for chunk in [source] if held else source.chunks():
        r, across = chunk.r.value, chunk.projected_r.value
        unknown = np.isnan(r)
        projected = bool(2 * np.count_nonzero(unknown) > len(r))
        # Rows are drawn by a hash of their radius, so that copies come together.
        bits = (np.where(unknown, across, r) if unknown.any() else r).view(np.uint64)
        drawn = bits * np.uint64(0x9E3779B97F4A7C15) <= np.uint64(
            min(int(share * 2**64), 2**64 - 1)
        )
        samples.append(taken(chunk.rows, drawn))
        index = _outermost(radius := across if projected else r)
        ends.append({"radius": radius[index], "name": names_of(chunk.rows, index)})
    rows = stacked(ends)
    fair = chunk.limits is None and chunk.completeness is None
    if projected or chunk.density:
        fair &= projected and chunk.density is not None and chunk.density.kind == "sample"
    rows = taken(rows, _outermost(rows["radius"]))
    return Survey(stacked(samples), rows, projected, fair, chunk.geometry)


def _outermost(radius: Array) -> np.ndarray:
    """Return the positions of the least and the greatest radii above zero, in order of radius."""
    known = radius > 0
    if np.count_nonzero(known) > 2 * ENDS:
        low, high = np.partition(radius[known], [ENDS - 1, -ENDS])[[ENDS - 1, -ENDS]]
        known &= (radius <= low) | (radius >= high)
    index = np.flatnonzero(known)
    return index[np.argsort(radius[index])]


def _members(rows: Rows) -> Rows:
    """Return one copy of each row that is likely a member, and is not labelled as in a group."""
    first = _is_first(_identities(rows))
    first &= (rows.get("membership", 1.0) >= 0.5) & (rows.get("weight", 1.0) > 0)
    return taken(rows, first & ~rows.get("grouped", np.False_))


def _is_first(ids: np.ndarray) -> np.ndarray:
    return np.isin(np.arange(len(ids)), np.unique(ids, return_index=True)[1])


def _identities(rows: Rows) -> np.ndarray:
    """Return a value for each row, the same for rows that nothing tells apart."""
    return _packed(_place(rows) + _traits(rows))


def _place(rows: Rows) -> list[np.ndarray]:
    return [rows[key] for key in PLACE if key in rows]


def _traits(rows: Rows) -> list[np.ndarray]:
    """Return the motions, magnitudes and errors and, where a place is only a radius, the names.

    One object may be listed under two names, which only its whole position can show.
    """
    traits = [values for key, values in rows.items() if key in TRAITS or key.endswith("_error")]
    if "name" in rows and not rows.keys() & {"position", "ra"}:
        traits.append(np.unique(rows["name"], return_inverse=True)[1])
    return traits


def _packed(columns: list[np.ndarray]) -> np.ndarray:
    state = np.column_stack(columns)
    state = np.ascontiguousarray(np.where(np.isnan(state), np.inf, state))
    return state.view(f"V{state.shape[1] * state.itemsize}").ravel()


def _known(values: Array) -> Array:
    return values[np.isfinite(values).all(axis=1)]


def _check_centre(rows: Rows, geometry: str | None, meta: dict[str, Any]) -> list[str]:
    if geometry == "host" and "ra" in rows:
        host = meta["host"]
        offset = triad(rows["ra"], rows["dec"])[0] - triad(host["ra"], host["dec"])[0]
        offset, fix = host["distance"] * offset, "check the position in host= (--host)"
    elif "position" in rows and "ra" not in rows:
        offset = rows["position"]
        fix = (
            'give the centre, or "find", with centre= (--centre) or Tracers.centred. If the origin '
            "is right, give a centre of zero"
        )
    else:
        return []
    if len(offset := _known(offset)) < FEWEST:
        return []
    middle = np.median(offset, axis=0)
    size, away = np.median(norm(offset - middle)), norm(middle)
    # A footprint that moves the middle this far has a roundness under -0.3, give or take 1.5/√N.
    chance = 1 / np.sqrt(len(offset))
    displaced = "ra" not in rows and away > (DISPLACED + 3 * chance) * size
    is_round = displaced and _roundness(offset, middle) > max(5.5 * chance - 0.3, -0.05)
    if not (is_round or away > REMOTE * size):
        return []
    place = "" if "ra" in rows else ", at ({:.6g}, {:.6g}, {:.6g}) kpc".format(*middle)
    fault = f"tracers are gathered about a point {away:.3g} kpc from the centre{place}"
    if "centre_kpc" in meta:
        return [f"The {fault}: check the centre."]
    raise ValueError(f"the {fault}: {fix}")


def _roundness(position: Array, middle: Array) -> float:
    """Return how much better a sphere about ``middle`` fits than one about 0 with any footprint.

    It is the difference of the two entropies, and so a log likelihood ratio for each tracer.
    """
    from scipy.spatial import KDTree
    from scipy.stats import differential_entropy

    def radial(r: Array) -> float:
        log_r = np.log(np.unique(r[r > 0]))
        return differential_entropy(log_r) + 3 * log_r.mean() if len(log_r) >= FEWEST else np.nan

    r = norm(position)
    toward = position[r > 0] / r[r > 0, None]
    chord = KDTree(toward).query(toward, [2])[0]
    with np.errstate(divide="ignore"):  # the log of the share of the sky, from nearest neighbours
        sky = np.mean(np.log(len(toward) * chord**2 / 4)) + np.euler_gamma
    return float(radial(r) + min(sky, 0) - radial(norm(position - middle)))


def _at_rest(
    source: Any, rows: Rows, geometry: str | None, meta: dict[str, Any]
) -> tuple[Any, list[str]]:
    if "position" not in rows or geometry == "host":
        if not (geometry == "host" and meta.get("host", {}).get("velocity_estimated")):
            _require_both_signs(rows.get("v_los_rest", np.zeros(0)), geometry == "host")
        return source, []
    motion, strength = _common_motion(rows)
    if strength < DRIFTING:
        return source, []
    fault = "tracers move together, at about ({:.0f}, {:.0f}, {:.0f}) km/s".format(*motion)
    chosen = "bulk_velocity_km_s" in meta
    plain = isinstance(source, Tracers) and geometry is None and len(rows["r"]) >= centring.SAMPLE
    if plain and not chosen:
        source = source.centred(bulk_velocity="find")
        found = "({:.0f}, {:.0f}, {:.0f})".format(*source.record["bulk_velocity_km_s"])
        return source, [f"The tracers move together: a bulk velocity of {found} km/s was removed."]
    if chosen or strength < MOVING:
        return source, [
            f"The {fault}, which a steady state does not: the mass may be too high. If a second "
            "halo is among them, narrow the window."
        ]
    raise ValueError(
        f"the {fault}, so they are not in the host's rest frame: check the frame, or give the "
        'host\'s velocity, or "find", with bulk_velocity= (--bulk-velocity) or Tracers.centred. If '
        "the frame is right, give a velocity of zero"
    )


def _common_motion(rows: Rows) -> tuple[Array, float]:
    """Return a common velocity and its strength, which is 0 if chance could explain it.

    It is sought in the radial velocities, which rotation does not touch.
    """
    with np.errstate(invalid="ignore"):
        toward, speed = rows["position"] / rows["r"][:, None], rows["v_r"]
    if "ra" in rows:  # seen from the Sun, the line of sight serves where there is no more
        partial = np.isnan(speed)
        toward = np.where(partial[:, None], rows["sight"], toward)
        speed = np.where(partial, rows["v_los_rest"], speed)
    if len(known := _known(np.column_stack([toward, speed]))) < FEWEST:
        return np.zeros(3), 0.0
    toward, most = known[:, :3], 5 * np.median(np.abs(known[:, 3]))
    speed = np.clip(known[:, 3], -most, most)
    # In a steady state each sign is as likely as the other, so this is a chi-squared.
    signs = np.linalg.lstsq(toward * speed[:, None], np.ones(len(speed)))[0]
    if chdtrc(3, speed @ toward @ signs) > CHANCE:
        return np.zeros(3), 0.0
    motion = np.linalg.lstsq(toward, speed)[0]
    common = np.sum((toward @ motion) ** 2)
    return motion.astype(float), float(common / max(speed @ speed - common, 1e-9 * common))


def _require_both_signs(speed: Array, foreground: bool) -> None:
    """Refuse velocities nearly all of one sign, unless a few may be a host in a foreground."""
    speed = speed[np.abs(speed) > 0]
    fewer = min(np.count_nonzero(speed > 0), np.count_nonzero(speed < 0))
    most = min(0.03 * len(speed), FEWEST / 2 if foreground else np.inf)
    if fewer < most and 2 * bdtr(fewer, len(speed), 0.5) < CHANCE:
        raise ValueError(
            f"the line-of-sight velocities lie about {np.median(speed):.0f} km/s, not zero, so "
            "they are not in the host's rest frame: check the velocity in host= (--host), or "
            "leave it out to have it estimated"
        )


def _narrowed(source: Any, survey: Survey) -> tuple[Any, list[str]]:
    """Close the window on the tracers, which is always allowed, where they do not fill it."""
    radius = survey.ends["radius"]
    if not survey.fair or len(log_r := np.log(np.unique(radius))) < 2 * FEWEST:
        return source, []
    window = source.projected_window if survey.projected else source.window
    given: Any = [None, np.inf] if window is None else [float(edge.value) for edge in window]
    with np.errstate(divide="ignore"):
        inner = supported_edge(log_r, None if given[0] is None else np.log(given[0]))
    outer = supported_edge(-log_r[::-1], None if given[1] == np.inf else -np.log(given[1]))
    if inner is None and outer is None:
        return source, []
    inner = 0 if inner is None and window is None else inner  # as an open edge closes anyway
    distinct = np.unique(radius)  # the tracer that marks an edge is no fair sample, and stays out
    low = given[0] if inner is None else np.nextafter(distinct[inner], np.inf)
    high = given[1] if outer is None else np.nextafter(distinct[-1 - outer], 0)
    names = survey.ends["name"][(radius < low) | (radius > high)].tolist()
    source = source.within(low * KPC, high * KPC, **{"projected": True} if survey.projected else {})
    if isinstance(source, Tracers):
        reasons = dict.fromkeys(names, "at or beyond the edge of the other tracers")
        source = replace(source, removed=source.removed | reasons)
    ends = [("starts", low, inner), ("ends", high, outer)]
    where = " and ".join(
        f"{verb} at {edge:.4g} kpc" for verb, edge, moved in ends if moved is not None
    )
    return source, [
        f"The sample {where}, as if cut there: the window was narrowed to match, without "
        f"{listing(names)}."
    ]


def _may_repeat(rows: Rows) -> np.ndarray:
    """Say which rows have a velocity to tell them by, and are not already in a group."""
    return ~(missing(rows, "v_r") & missing(rows, "v_los_rest") | rows.get("grouped", np.False_))


def _beyond_chance(rows: Rows) -> bool:
    """Say whether more rows agree than would if rounded places and motions met at random."""

    def pairs(columns: list[np.ndarray]) -> float:
        counts = np.unique(_packed(columns), return_counts=True)[1]
        return float(counts @ (counts - 1) / 2)

    place, traits = _place(rows), _traits(rows)
    expected = pairs(place) * pairs(traits) / pairs([np.zeros(len(place[0]))])
    # Twice as many, since speeds depend somewhat on radius.
    return pairs(place + traits) > 2 * expected + 3 * np.sqrt(expected)


def _merged(source: Any, sample: Rows) -> tuple[Any, list[str]]:
    """Make the copies of a row one row, with their weight, so that the errors are honest."""
    sample = taken(sample, _may_repeat(sample))
    alone = _identities(sample)
    repeats = len(alone) - len(np.unique(alone))
    if repeats <= REPEATED * len(alone) or not _beyond_chance(sample):
        return source, []
    if not isinstance(source, Tracers):
        share = f"About {repeats / len(alone):.0%} of the rows repeat another"
        return source, [f"{share}, which makes errors too small: fit a subsample's unique()."]
    ids = np.unique(_identities(source.rows), return_inverse=True)[1]
    ids = np.where(_may_repeat(source.rows), ids, -1 - np.arange(len(ids)))
    merged = source.with_weights(source.rows.get("weight", 1.0)).unique(ids)
    names = listing_of(source.rows, ~_is_first(ids))
    return merged, [f"Rows that repeat another were merged with it, weights and all: {names}."]
