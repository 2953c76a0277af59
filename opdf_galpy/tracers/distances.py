"""Distances from moduli and parallaxes, where those say something of a tracer's depth."""

from typing import Any

import numpy as np

from ..core import Array
from .frames import equatorial
from .hosts import HOST_EXAMPLE, described
from .rows import Rows
from .vectors import norm, triad

LN_PER_MAG = np.log(10) / 5
PRECISE = 0.2  # the largest relative error at which the inverse of a parallax is a distance
DEEP = 2  # times a host's size, beyond which an error in distance hides its depth
STRETCHED = 10  # times a host's size, which the depths of its tracers cannot be
FEWEST = 10  # distances from which that is judged


def with_distance(values: Rows, host: Any) -> tuple[Rows, list[str]]:
    """Return the observables with a distance and its error, and notes. A parallax is kept too."""
    values, notes = dict(values), []
    away, size = (np.nan, np.nan) if host is None else _extent(values, described(host))
    if "distance_modulus" in values:
        notes += _from_modulus(values)
    if "distance" in values:
        notes += _checked_depths(values, away, size)
    elif "parallax" in values and host is None:
        notes += _from_own_parallax(values)
    elif "parallax" in values:
        notes += _from_parallax_in_host(values, away, size)
    return values, notes


def _extent(values: Rows, host: dict[str, float]) -> tuple[float, float]:
    """Return a host's distance, and the median projected radius of its tracers."""
    sky, away = equatorial(values), host.get("distance", np.nan)
    apart = norm(triad(sky["ra"], sky["dec"])[0] - triad(host["ra"], host["dec"])[0])
    return away, away * _median(apart)


def _median(values: Array) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else np.nan


def _from_modulus(values: Rows) -> list[str]:
    """Fill the gaps in the distances, and in their errors."""
    distance, notes = 10 ** (values.pop("distance_modulus") / 5 - 2), []
    given = values.get("distance", distance)
    values["distance"] = np.where(np.isnan(given), distance, given)
    if count := np.count_nonzero(np.isnan(given) & ~np.isnan(distance)):
        notes.append(f"Rows whose distance comes from the modulus: {count}.")
    if "distance_modulus_error" in values:
        error = values.pop("distance_modulus_error") * LN_PER_MAG * values["distance"]
        given = values.get("distance_error", np.full(len(error), np.nan))
        lacking = ~(given > 0) & ~np.isnan(error)
        if "distance_error" in values and lacking.any():
            notes.append(f"Rows whose distance error comes from the modulus: {lacking.sum()}.")
        values["distance_error"] = np.where(lacking, error, given)
    return notes


def _invert(values: Rows, usable: np.ndarray) -> list[str]:
    """Give a distance to the ``usable`` rows whose parallax is above zero."""
    parallax = values["parallax"]
    values["distance"] = 1 / np.where(usable & (parallax > 0), parallax, np.nan)
    if "parallax_error" in values:
        values["distance_error"] = values["parallax_error"] * values["distance"] ** 2
    count = np.count_nonzero(np.isnan(values["distance"]) & ~np.isnan(parallax))
    note = f"Rows with no distance, as the parallax is too uncertain or not above zero: {count}."
    return [note] if count else []


def _from_own_parallax(values: Rows) -> list[str]:
    """In the Milky Way, each tracer's own parallax must be well above its error."""
    usable = values.get("parallax_error", 0.0) <= PRECISE * values["parallax"]
    if not usable.any():
        raise ValueError(
            f"no parallax is above zero with an error under {PRECISE:.0%}, so none gives a "
            f"distance: add a column of distances or, for another galaxy, {HOST_EXAMPLE}"
        )
    return _invert(values, usable)


def _from_parallax_in_host(values: Rows, away: float, size: float) -> list[str]:
    """About a host, the error alone decides: a cut on the value would pick out the foreground."""
    parallax = values["parallax"]
    scatter = _median(np.abs(parallax - 1 / away))
    error = values.get("parallax_error", np.zeros(len(parallax)))
    error = np.where(error > 0, error, scatter)  # a blank or a zero does not make a parallax exact
    usable = error * away**2 <= min(DEEP * size, PRECISE * away)
    if usable.any():
        return _invert(values, usable)
    return ["The parallaxes are too uncertain to give depths in the host, and are not distances."]


def _checked_depths(values: Rows, away: float, size: float) -> list[str]:
    """Pass over a distance that is the host's in every row, and refuse impossible ones."""
    distance = values["distance"]
    known = distance[np.isfinite(distance)]
    if len(known) < FEWEST or np.isnan(away):
        return []
    if not np.ptp(known):
        del values["distance"]
        values.pop("distance_error", None)
        return ["The distance is the same in every row, so it gives no depths."]
    depth, error = np.abs(distance - away), np.nan_to_num(values.get("distance_error", 0.0))
    if _median(depth - 3 * error) > STRETCHED * size:
        raise ValueError(
            f"the distances are typically {_median(depth):.3g} kpc from the host's, beyond their "
            f"errors, and the tracers only {size:.3g} kpc from it on the sky: correct them, give "
            'their errors, or pass over them with columns={"distance": None} (--column distance=)'
        )
    return []
