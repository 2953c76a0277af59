"""How the parent population of tracers with distances falls with radius."""

from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np

from ..potentials.models.priors import gaussian_of
from ..units import KPC
from .density import DEFAULT_ERROR, FEWEST, Profile
from .gaps import missing
from .naming import refuse
from .rows import Rows

STEEPEST, MOST = 12.0, 2_000_000  # the greatest slope, and the most rows of a catalogue
KINDS = (
    "tracers with distances take a density in space: opdf.PowerLaw(slope), a table of r and "
    "density, or Tracers from a photometric catalogue"
)


@dataclass(frozen=True)
class PowerLaw:
    """A density that falls as r to the power of minus ``slope``, for `Tracers.with_density`.

    Each argument is a value, or a `Normal` or `LogNormal` prior whose width reaches the mass.

    Parameters
    ----------
    slope : float or prior
        Such as 4.2. If there is a break, it is the slope inside that.
    outer_slope : float or prior, optional
        The slope beyond the break.
    break_radius : Quantity or prior, optional
        About the centre of the host.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> single = opdf.PowerLaw(opdf.Normal(4.2, 0.3))
    >>> broken = opdf.PowerLaw(2.3, opdf.Normal(4.6, 0.2), 27 * u.kpc)
    """

    slope: Any
    outer_slope: Any = None
    break_radius: Any = None

    def __post_init__(self) -> None:
        if (self.outer_slope is None) != (self.break_radius is None):
            raise ValueError("a broken power law needs both outer_slope and break_radius")
        for name, (mean, _) in _priors_of(self).items():
            if "slope" in name and not 0 <= mean <= STEEPEST:
                raise ValueError(
                    f"the density falls as r^-{name}, so {name} must be from 0 to {STEEPEST:g}, "
                    f"such as 4.2, and not {mean:g}"
                )


def _priors_of(law: PowerLaw) -> dict[str, list[float]]:
    found = {"slope": gaussian_of(law.slope, u.one, "slope")}
    if law.outer_slope is not None:
        found["outer_slope"] = gaussian_of(law.outer_slope, u.one, "outer_slope")
        found["log_break"] = gaussian_of(law.break_radius, KPC, "break_radius", log=True)
    return {name: list(pair) for name, pair in found.items()}


@dataclass(frozen=True)
class RadialDensity:
    """What is known of a density in space, in kpc.

    Attributes
    ----------
    kind : {"power law", "radial table", "catalogue"}
    meta : dict
        The kind, and what the density was made from: for a power law, each mean and width.
    source
        A table's radii, densities and errors, or the `Tracers` of a catalogue.
    reading : str
        How the columns of its table were read, if it came from one.
    """

    kind: str
    meta: dict[str, Any]
    source: Any = None
    reading: str = ""


def radial_density_of(source: Any, rows: Rows) -> RadialDensity:
    """Return the density that ``source`` gives, for tracers with these rows."""
    unknown = missing(rows, "r")
    fix = "cut with within(low, high), which lists them as left out"
    refuse(rows, unknown, f"a density in space needs distances, and {{rows}} have none: {fix}")
    reading = str(getattr(source, "reading", None) or "")
    if isinstance(source, PowerLaw):
        return RadialDensity("power law", {"kind": "power law", "priors": _priors_of(source)})
    if isinstance(source, Profile):
        table, meta = _table(source)
        return RadialDensity("radial table", {"kind": "radial table", **meta}, table, reading)
    if not hasattr(source, "projected_span"):
        raise ValueError(f"{KINDS}; not {source!r:.60}")
    if not FEWEST <= len(source) <= MOST:
        raise ValueError(f"the catalogue has {len(source):,} rows: give {FEWEST} to {MOST:,}")
    gaps = np.isnan(source.r.value)
    refuse(source.rows, gaps, f"the photometric catalogue has no distance for {{rows}}: {fix}")
    if source.density is not None and source.density.kind != "sample":
        raise ValueError("the photometric catalogue has a density of its own: give that instead")
    return RadialDensity("catalogue", {"kind": "catalogue", "stars": len(source)}, source, reading)


def _table(profile: Profile) -> tuple[Any, dict[str, Any]]:
    radius, value = profile.radius.to_value(KPC), profile.value
    stated = {"assumed_error": DEFAULT_ERROR} if profile.error is None else {}
    error = DEFAULT_ERROR * value if profile.error is None else profile.error
    fault = "r, density and its error must be above zero, and are not for {rows}"
    refuse({}, ~((radius > 0) & (value > 0) & (error > 0)), f"{fault}: remove such rows")
    if profile.rises():
        raise ValueError("the density rises outward: give the number for each unit of volume")
    span = [float(radius.min()), float(radius.max())]
    return np.array([radius, value, error]), {"rows": len(radius), "range_kpc": span, **stated}
