"""What `Tracers` hold, and what can be read out of them."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable

from .density import Density
from .gaps import gaps_of, missing
from .naming import listing, names_of
from .noise import Noise, noise_of
from .radial_density import RadialDensity
from .rows import Rows, count_of
from .schema import COLUMNS, OBSERVABLES, require_declared
from .sightlines import Sightlines, sightlines_of
from .vectors import Observer
from .window import in_kpc

Range = tuple[float, float]


def _column(key: str, doc: str, absent: float | None = None) -> Any:
    """Make a read-only attribute of one stored array, filled with ``absent`` if there is none."""
    unit = COLUMNS[key].unit

    def get(self: "Held") -> Any:
        if key in self.rows:
            values = self.rows[key].view()
            values.flags.writeable = False
        elif absent is None:
            return None
        else:
            values = np.broadcast_to(absent, len(self))
        return values if unit is None else u.Quantity(values, unit, copy=False)

    return property(get, doc=doc)


@dataclass(frozen=True, eq=False, repr=False)
class Held:
    """The rows of a sample, as `schema.COLUMNS` lists them, and all that was said of it."""

    rows: Rows
    record: dict[str, Any] = field(default_factory=lambda: {"frame": "host-centred"})
    #: Where lines of sight start: "sun" (inside the host), "host" (outside it), "distant" or None.
    geometry: str | None = None
    #: The chance of observing a tracer, as a function of radius in kpc, or None.
    completeness: Any = None
    #: How the columns of the table were read, ready to print, or None.
    reading: Any = None
    #: The density that `with_density` gave, or None.
    density: Density | RadialDensity | None = None
    # The rest, like `rows` and `record`, are for the package's own use, in kpc and km/s.
    observer: Observer | None = None
    span: Range | None = None
    projected_span: Range | None = None
    removed: dict[str, str] = field(default_factory=dict)
    source_table: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.rows, dict):
            raise TypeError("make tracers with Tracers.read, Tracers.from_table or another from_")
        require_declared(self.rows)

    r = _column("r", "Distance from the host's centre.", np.nan)
    v_r = _column("v_r", "Radial velocity about the host, positive outward.", np.nan)
    v_t = _column("v_t", "Tangential speed about the host.", np.nan)
    projected_r = _column("projected_r", "Projected radius.", np.nan)
    v_los_rest = _column("v_los_rest", "Line-of-sight velocity in the host's frame.", np.nan)
    r_error = _column("r_error", "Error of `r`, 0 where unknown.", 0.0)
    projected_r_error = _column("projected_r_error", "Error of `projected_r`, or 0.", 0.0)
    v_los_rest_error = _column("v_los_rest_error", "Error of `v_los_rest`, or 0.", 0.0)
    position = _column("position", "Positions about the host, shape (N, 3), or None.")
    velocity = _column("velocity", "Velocities about the host, shape (N, 3), or None.")
    sin2_phi = _column("sin2_phi", "sin² of the angle of radius to line of sight, or None.")
    weights = _column("weight", "Statistical weights, or None.")
    membership = _column("membership", "The chance that each is a member, or None.")
    magnitudes = _column("magnitude", "Apparent magnitudes, or None.")
    groups = _column("group", "Labels of tracers that are not independent, or None.")
    grouped = _column("grouped", "Which tracers belong to a group.", False)
    masses = _column("mass", "Masses of a snapshot's particles, or None.")
    ids = _column("id", "IDs of a snapshot's particles, or None.")
    subhalo = _column("subhalo", "Subhalo labels of a snapshot's particles, or None.")

    def __len__(self) -> int:
        return count_of(self.rows)

    @property
    def names(self) -> np.ndarray:
        """The tracers' names; where none were given, "row N" of the input, counted from 0."""
        return names_of(self.rows, np.arange(len(self)))

    @property
    def window(self) -> tuple[u.Quantity, u.Quantity] | None:
        """The radial range that `within` selected, or None."""
        return in_kpc(self.span)

    @property
    def projected_window(self) -> tuple[u.Quantity, u.Quantity] | None:
        """The range of projected radius that `within` selected, or None."""
        return in_kpc(self.projected_span)

    @property
    def limits(self) -> tuple[u.Quantity, u.Quantity] | None:
        """Each tracer's observable range of radius (0 and infinity where open), or None."""
        rows = self.rows
        return in_kpc((rows["r_min"], rows["r_max"]) if "r_min" in rows else None)

    @property
    def excluded(self) -> dict[str, str]:
        """The rows removed by `exclude`, or by `within` for want of a radius, with the reason."""
        return dict(self.removed)

    @property
    def noise(self) -> Noise | None:
        """The measurement errors, or None if the input had none."""
        return noise_of(self.rows, self.observer)

    @property
    def sightlines(self) -> Sightlines:
        """Every row along its own line of sight, as plain floats. Worked out at each use."""
        return sightlines_of(self.rows, self.geometry, self.observer)

    @property
    def observables(self) -> QTable | None:
        """The ICRS observables and their errors, NaN in gaps; None unless seen on the sky."""
        if "ra" not in self.rows:
            return None
        held = {k: self.rows[k] * COLUMNS[k].unit for k in OBSERVABLES if k in self.rows}
        return QTable({"name": self.names} | held)

    @property
    def blank_errors(self) -> dict[str, str]:
        """The tracers that have a value but a blank error, which is taken as 0, and for what."""
        if "blank_errors" not in self.rows:
            return {}
        index = np.flatnonzero(self.rows["blank_errors"] != "")
        names, fields = names_of(self.rows, index), self.rows["blank_errors"][index]
        return dict(zip(names.tolist(), fields.tolist(), strict=True))

    @property
    def meta(self) -> dict[str, Any]:
        """The frame, host, source and corrections, as plain values."""
        blank = self.blank_errors
        more = {"blank_errors": blank, "density": self.density and self.density.meta}
        return deepcopy(self.record | {key: value for key, value in more.items() if value})

    @property
    def table(self) -> Any:
        """These tracers' rows of the table that they were read from, or None."""
        if self.source_table is None:
            return None
        return self.source_table[self.rows.get("row", np.arange(len(self)))]

    def gaps(self, *fields: str) -> dict[int, str]:
        """Say which rows lack any of some attributes, and why.

        Parameters
        ----------
        *fields : str
            Any of "r", "v_r", "v_t", "position", "velocity", "projected_r", "v_los_rest" and
            "sin2_phi".

        Returns
        -------
        dict
            The reason, for the index of each such row.

        Examples
        --------
        >>> from opdf_galpy import Tracers
        >>> star = dict(ra=[150], dec=[60], dist_kpc=[50], v_los=[100])
        >>> Tracers.from_table(star).gaps("v_t")
        {0: 'no proper motion'}
        """
        return gaps_of(self.rows, fields)

    def __repr__(self) -> str:
        complete = ~missing(self.rows, "r", "v_r", "v_t")
        parts = [f"{len(self)} rows", f"{complete.sum()} with r, v_r and v_t"]
        if "v_los_rest" in self.rows:
            along = ~missing(self.rows, "v_los_rest")
            parts.append(f"{along.sum()} with a line-of-sight velocity")
        for label, window in [("r", self.span), ("projected r", self.projected_span)]:
            if window:
                parts.append(f"{label} in {window[0]:g}-{window[1]:g} kpc")
        if self.removed:
            parts.append(f"without {listing(self.removed)}")
        return f"<Tracers: {'; '.join(parts)}>"
