"""One catalogue of many systems, each of which takes its host from a table of them."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import astropy.units as u
import numpy as np

from ..potentials.models.priors import Normal
from ..readers.table.catalogue import as_table
from ..readers.table.formats import read_table
from ..readers.table.reading import Reader, Reading
from ..readers.table.vocabulary import FIELDS, Field, key_of, spelt
from ..tracers.distances import with_distance
from ..tracers.hosts import UNITS
from ..tracers.tracers import Tracers
from ..tracers.vectors import norm, triad
from ..units import KPC
from .jobs import deliver

_RADII = spelt("halflightradius|rhalf|rh|reff", "|circ|sph")
HOSTS = FIELDS | {
    "half_light_radius": Field(KPC, "rhalfsphphysical halflightradius", False, _RADII)
}
HOSTS["ellipticity"] = Field(u.one, "ellipticity ell", True, exact=True)
SYSTEM = {"system": Field(None, "system galaxy host dwarf cluster object target")}
Host = dict[str, Any]


def loaders_by_host(
    catalogue: Any, hosts: list[Host], by: str | None, /, **read: Any
) -> tuple[dict[str, Callable[[], Tracers]], Reading | None]:
    """A loader for each system, and how the stars were read with the keywords of `Tracers.read`."""
    table = _table(catalogue, read.pop("format", None))
    reader = Reader(
        table, FIELDS | SYSTEM, {"system": by} if by else None, where=read.pop("where", None)
    )
    if not reader.columns.has("system"):
        raise ValueError(
            f"no column names the systems: give it with by= (--by); {reader.columns.listed()}"
        )
    reader.refuse_blanks("system", (systems := reader.words("system")) == "")
    table = table[reader.labels["row"]] if reader.labels else table
    table.remove_column(reader.reading.columns["system"])
    loaders, first = {}, None
    for name in dict.fromkeys(systems.tolist()):
        try:
            tracers = _tracers_of(name, table[systems == name], hosts, read)
            loaders[name], first = partial(deliver, tracers), first or tracers.reading
        except ValueError as error:
            loaders[name] = partial(deliver, str(error))
    return dict(loaders), first


def _table(source: Any, format: str | None = None) -> Any:
    return read_table(source, format) if isinstance(source, str | os.PathLike) else as_table(source)


def read_hosts(source: Any, **options: Any) -> tuple[list[Host], Reading]:
    """Each host's names and its values, without those that are blank."""
    reader = Reader(_table(source), HOSTS, **options)
    columns, values = reader.columns, reader.filled("ra") | reader.filled("dec")
    values |= reader.measured("distance") or reader.filled("distance_modulus")
    values |= reader.measured("radial_velocity")
    values |= reader.measured("pm_ra_cosdec", "pm_dec") if columns.has("pm_dec") else {}
    values |= reader.read("half_light_radius", columns.candidates("half_light_radius")[:1])
    values |= reader.read("ellipticity")
    values = with_distance(reader.checked(values), None)[0]
    for key in reader.angles:
        values[key] = values[key] * values["distance"]
    if "ellipticity" in values and reader.reading.columns.get("half_light_radius"):
        _require_circular(reader.reading.columns["half_light_radius"], options)
    names = [np.asarray(column.data).astype(str) for column in columns.candidates("name")]
    hosts = []
    for row in range(columns.count):
        own = {k: float(v[row]) for k, v in values.items() if np.isfinite(v[row])}
        own = {k: v for k, v in own.items() if not k.endswith("_error") or (v and k[:-6] in own)}
        hosts.append(own | {"names": [each[row] for each in names] or [f"row {row}"]})
    return hosts, reader.reading


def _require_circular(label: str, options: dict[str, Any]) -> None:
    """A radius beside an ellipticity may be the major axis's, which would raise every mass."""
    if "half_light_radius" not in (options.get("columns") or {}) and not any(
        word in label.lower() for word in ("sph", "circ")
    ):
        raise ValueError(
            f"column {label!r} may be along the major axis: give that times √(1 - ellipticity) or, "
            f"if it is already, say so with --column half_light_radius={label}"
        )


def _matched(name: str, stars: Any, hosts: list[Host], read: dict[str, Any]) -> Host:
    """The host of this name or, failing that, the only one in the midst of the stars."""
    found = [host for host in hosts if key_of(name) in map(key_of, host["names"])]
    reader = Reader(stars, FIELDS, read.get("columns"), read.get("units"), read.get("missing"))
    if not found and reader.columns.has("ra", "dec"):
        places = triad(reader.read("ra")["ra"], reader.read("dec")["dec"])[0]
        middle = np.nanmedian(places, axis=0)
        field = np.nanquantile(norm(places - middle), 0.9)
        apart = norm(triad(*np.array([(host["ra"], host["dec"]) for host in hosts]).T)[0] - middle)
        found = [host for host, gap in zip(hosts, apart, strict=True) if gap < field]
    if len(found) != 1:
        several = " and ".join(host["names"][0] for host in found)
        fault = f"{several} may both be its host" if found else "no host has this name or position"
        raise ValueError(f"{fault}: give the table of hosts one row named {name}")
    return found[0]


def _tracers_of(name: str, stars: Any, hosts: list[Host], read: dict[str, Any]) -> Tracers:
    host = _matched(name, stars, hosts, read)
    tracers = Tracers.from_table(stars, host={k: v for k, v in host.items() if k in UNITS}, **read)
    matched = {"name": host["names"][0]}
    if (radius := host.get("half_light_radius")) is not None:
        error = host.get("half_light_radius_error", 0.0)
        size, matched["half_light_kpc"] = radius * u.kpc, radius
        tracers = tracers.with_density(Normal(size, error * u.kpc) if error else size)
    return replace(tracers, record=tracers.record | {"matched": matched})
