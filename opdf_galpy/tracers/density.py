"""How the tracers' parent population is spread on the sky, as counts in annuli."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np

from ..core import Array
from ..potentials.models.priors import LogNormal, Normal, gaussian_of
from ..units import KPC, positive
from .naming import refuse
from .record import projected_length
from .rows import Rows, counted
from .shape import ellipticity_of

ANNULI = 48  # the most in which positions are counted
FEWEST = 10  # positions, or twice the rows of a table, that make a profile
DEFAULT_ERROR = 0.1  # relative, of a surface density that is given with none
PLUMMER = np.concatenate([[0], np.geomspace(0.05, 20, 32)])  # edges, in half-light radii
# The shares of the tracers that may lie inside the first annulus, and beyond the last.
INSIDE, BEYOND = 0.5, 0.2
KINDS = (
    'the density must be "sample", a half-light radius, Tracers with projected radii, or a table '
    "or a file of positions or of a profile"
)


class Profile(NamedTuple):
    """A linear density, on the sky or in space, as a table gives it."""

    radius: u.Quantity  # a length or an angle
    value: Array
    error: Array | None
    weight: Array  # relative inverse variances, which stand in for errors
    reading: Any

    def rises(self) -> bool:
        """Say whether the outer half of the rows is the denser."""
        inner, outer = map(np.median, np.array_split(self.value[np.argsort(self.radius)], 2))
        return bool(outer > inner)


@dataclass(frozen=True)
class Density:
    """What is known of a surface density, as plain floats in kpc.

    Attributes
    ----------
    kind : {"sample", "positions", "table", "plummer"}
        With "sample" the tracers' own positions are fair, and there are no annuli.
    meta : dict
        The kind, and what the density was made from.
    reading : str
        How the columns of its table were read, if it came from one.
    """

    kind: str
    meta: dict[str, Any]
    edges: tuple[float, ...] = ()
    numbers: tuple[float, ...] = ()  # for a Plummer profile, shares of the whole
    exposure: tuple[float, ...] = ()
    reading: str = ""

    def counts(self, size: float) -> tuple[Array, Array, Array]:
        """Return the edges of K annuli, their counts and their exposures.

        Each count is Poisson, with a mean proportional to the exposure times the mean surface
        density in its annulus. A Plummer profile holds ``size`` stars; the rest ignore it.
        """
        if self.kind == "sample":
            raise ValueError("a fair sample has no annuli: use the tracers' own positions")
        scale = size if self.kind == "plummer" else 1.0
        return np.array(self.edges), scale * np.array(self.numbers), np.array(self.exposure)


def density_of(source: Any, rows: Rows, record: dict[str, Any]) -> Density:
    """Return the density that ``source`` gives, for tracers with these rows and this record."""
    if isinstance(source, str) and source == "sample":
        return Density("sample", {"kind": "sample"})
    if not np.isfinite(rows.get("projected_r", np.nan)).any():
        raise ValueError(
            "a surface density is for tracers with projected radii, and these have none: make "
            "them with host=, or call seen_from"
        )
    if hasattr(source, "projected_span"):
        _require_same_host(source.record.get("host"), record.get("host"))
        density = _from_positions(source.rows, source.projected_span)
        if (flattening := ellipticity_of(source.rows, record.get("host"))) is not None:
            density.meta["ellipticity"] = flattening
    elif isinstance(source, u.Quantity | int | float) and np.ndim(source) == 0:
        name = "the half-light radius"
        density = _plummer(positive(projected_length(source, record, name), KPC, name))
    elif isinstance(source, Normal | LogNormal):
        middle = source.mean if isinstance(source, Normal) else source.median
        density, unit = density_of(middle, rows, record), u.Quantity(middle).unit
        density.meta["log_error"] = gaussian_of(source, unit, "the half-light radius", log=True)[1]
    elif isinstance(source, Profile):
        density = _from_profile(source, record)
    else:
        raise ValueError(f"{KINDS}; not {source!r:.60}")
    _require_overlap(density, rows)
    return replace(density, reading=str(getattr(source, "reading", None) or ""))


def _made(kind: str, edges: Array, counts: Array, exposure: Array, **meta: Any) -> Density:
    meta = {"kind": kind, **meta, "range_kpc": [float(edges[0]), float(edges[-1])]}
    sides, numbers, exposed = (tuple(each.tolist()) for each in (edges, counts, exposure))
    return Density(kind, meta, sides, numbers, exposed)


def _areas(edges: Array) -> Array:
    return np.pi * np.diff(edges**2)


def _plummer(radius: float) -> Density:
    edges, light = radius * PLUMMER, np.diff(PLUMMER**2 / (1 + PLUMMER**2))
    return _made("plummer", edges, light / light.sum(), _areas(edges), half_light_kpc=radius)


def _from_positions(rows: Rows, window: tuple[float, float] | None) -> Density:
    if "projected_r" not in rows:
        raise ValueError("the photometric positions have no projected radii: make them with host=")
    radius = rows["projected_r"]
    refuse(rows, np.isnan(radius), "the photometry has no position for {rows}: remove such rows")
    weight = rows.get("weight", np.ones(len(radius)))
    if weight.any():  # in units such that their sum has the variance of a count
        weight = weight * weight.sum() / (weight @ weight)
    weight = weight * rows.get("membership", 1.0)
    if (total := float(weight.sum())) < FEWEST:
        raise ValueError(
            f"the photometry has {total:.3g} members, too few for a profile: give at least "
            f"{FEWEST}, or a half-light radius"
        )
    low, high = window or (0.0, np.inf)
    high = high if high < np.inf else float(radius.max())
    number = int(min(ANNULI, 2 * np.sqrt(total)))
    share = max(0.005, 2 / total)
    first = np.quantile(radius, share, weights=weight, method="inverted_cdf")
    first = max(first, low * (high / low) ** (1 / number) if low else 1e-4 * high)
    if first >= high:
        raise ValueError(f"the photometric positions are all at {high:g} kpc: check their radii")
    edges = np.concatenate([[low], np.geomspace(first, high, number)])
    counts = np.histogram(radius, edges, weights=weight)[0]
    return _made("positions", edges, counts, _areas(edges), stars=len(radius), members=total)


def _from_profile(profile: Profile, record: dict[str, Any]) -> Density:
    radius = projected_length(profile.radius, record, "projected_r").to_value(KPC)
    value, error = profile.value, profile.error
    stated = {"assumed_error": DEFAULT_ERROR} if error is None else {}
    if error is None:
        error = DEFAULT_ERROR * value / np.sqrt(profile.weight / profile.weight.max())
    fault = "is not above zero for {rows}: correct it, or remove such rows"
    logs = '. For logarithms, add units={"surface_density": "dex"} (--unit surface_density=dex)'
    message = f"surface_density {fault}{logs}" if stated else f"surface_density_error {fault}"
    refuse({}, ~(error > 0), message)
    # Measurements at one radius, as from several telescopes, are averaged.
    radius, place = np.unique(radius, return_inverse=True)
    scale = np.median(error)  # which keeps the squares in range, in any unit
    weight = np.bincount(place, (scale / error) ** 2)
    value = np.bincount(place, value * scale / error**2) / weight
    error = np.asarray(weight**-0.5, float)
    if 2 * len(radius) < FEWEST or not (value > error).any():
        raise ValueError(
            f"the density table needs {FEWEST // 2} or more radii, and values above their errors"
        )
    # A value below its error is like an empty annulus, whose error is one count.
    exposure = np.maximum(value, error) / error**2
    counts = np.maximum(value, 0) * exposure
    return _made(
        "table", _edges_about(radius), counts, exposure / scale, rows=len(radius), **stated
    )


def _edges_about(radius: Array) -> Array:
    """Return edges halfway between radii, in their logarithms if those are more evenly spaced."""

    def halfway(x: Array) -> tuple[float, Array]:
        step = np.diff(x)
        middles = [x[:1] - step[0] / 2, x[1:] - step / 2, x[-1:] + step[-1] / 2]
        return step.std() / step.mean(), np.concatenate(middles)

    uneven, edges = halfway(radius)
    if radius[0] > 0 and (logarithmic := halfway(np.log(radius)))[0] < uneven:
        return np.exp(logarithmic[1])
    return np.maximum(edges, 0)


def _require_same_host(theirs: Any, ours: Any) -> None:
    if theirs and ours:
        shift = np.hypot(*(theirs.get(k, np.nan) - ours.get(k, np.nan) for k in ("ra", "dec")))
        if abs(theirs["distance"] / ours["distance"] - 1) > 1e-3 or 1e-3 < shift < 359.999:
            raise ValueError(
                "the photometry and the tracers have different centres or distances: give both "
                "the same host="
            )


def _require_overlap(density: Density, rows: Rows) -> None:
    known, weight = np.isfinite(rows["projected_r"]), counted(rows)
    radius = rows["projected_r"][known]
    weight = np.ones(len(radius)) if weight is None else weight[known]
    low, high = density.edges[0] or density.edges[1], density.edges[-1]
    inside, beyond = weight[radius < low].sum(), weight[radius > high].sum()
    if inside > INSIDE * weight.sum() or beyond > BEYOND * weight.sum():
        raise ValueError(
            f"the density misses the tracers' range: it is resolved in {low:.3g}-{high:.3g} kpc, "
            f"and they lie in {radius.min():.3g}-{radius.max():.3g} kpc. Check its unit, or first "
            "cut the tracers with within(low, high, projected=True)"
        )
