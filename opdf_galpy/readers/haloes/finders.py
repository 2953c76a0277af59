"""A halo finder's HDF5 catalogue, in any of the `LAYOUTS`."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ...potentials.profiles.definitions import MassDefinition
from ...tracers.rows import Rows, stacked, taken, without
from ...units import UnitError
from ..snapshot.gadget import siblings
from ..snapshot.hdf5 import is_records, opened
from ..snapshot.header import Header
from ..snapshot.scales import NEEDS_H, UNITS, no_units
from .contents import Contents, sides_of
from .layouts import Layout, Names


def read_finder(
    path: Path, layout: Layout, units: Any = None, cosmology: Any = None, box: Any = None
) -> Contents:
    """Read all the chunks of a catalogue that lie beside ``path``."""
    with opened(path) as file:
        values, own = layout.settings(file)
    if cosmology is not None:
        given = MassDefinition(cosmology=cosmology).cosmology
        omegas = {"Omega0": given["Om0"], "OmegaLambda": given["Ode0"]}
        values = {"HubbleParam": given["H0"] / 100} | omegas | values
    header = Header.of_values(values, str(path), own)
    # Unlike a particle's, a halo's velocity is stored as its peculiar velocity.
    header.units["velocity"] = header.units["velocity"]._replace(a_power=0)
    if lacking := UNITS.keys() - header.scales({}, units or {}).keys():
        raise UnitError(f"{path} {NEEDS_H}") if own else no_units(path, lacking)
    paths = [each for each in siblings(path, header.files) if each.is_file()]
    found, notes = f"Found {len(paths)} of {header.files} chunks of the catalogue", []
    if (partial := len(paths) < header.files) and not layout.groups:
        raise FileNotFoundError(f"{found}: put the others beside {path}")
    haloes = _gathered(paths, layout.haloes, layout, header, units or {})
    if not {"position", "velocity"} <= haloes.keys():
        raise ValueError(f"{path} lists no haloes with positions and velocities")
    if layout.groups:
        groups = _gathered(paths, layout.groups, layout, header, units or {})
        haloes, hosts = _whole_groups(groups, haloes, partial, path)
    else:
        hosts = haloes
        haloes = {
            k: hosts[k] for k in ("id", "position", "velocity", "mass", "genuine") if k in hosts
        }
    if partial:
        notes.append(
            f"{found}: only the groups that are whole in them were read, without any neighbours "
            "from other chunks."
        )
        warnings.warn(notes[0], stacklevel=4)
    if "genuine" in haloes:
        notes.append(f"{layout.left_out} were left out.")
        genuine = haloes.pop("genuine").astype(bool)
        haloes, hosts = taken(haloes, genuine), hosts if layout.groups else taken(hosts, genuine)
    stored = header.sides if header.expansion else None
    sides = sides_of(stored if box is None else box, header.scales({}, units or {})["position"])
    hosts = without(hosts, "mass", "genuine")
    return Contents(haloes, hosts, sides, header.meta | {"notes": notes})


def _gathered(paths: list[Path], names: Names, layout: Layout, header: Header, units: Any) -> Rows:
    """Return those of some datasets that the chunks have, in physical units."""
    blocks = []
    for path in paths:
        with opened(path) as file:
            block = {}
            for theirs, ours in names.items():
                if (dataset := _dataset(file, theirs)) is not None and len(dataset):
                    block[ours] = dataset[:]
                    if (kind := ours.replace("radius", "position").partition("_")[0]) in UNITS:
                        own = {kind: getattr(dataset, "attrs", {})} if layout.own_units else {}
                        scale = header.scales(own, units)[kind]
                        block[ours] = np.multiply(block[ours], scale, dtype=float)
            blocks += [block] if block else []
    if any(block.keys() != blocks[0].keys() for block in blocks):
        raise ValueError(f"the chunks of {paths[0]} hold different datasets")
    rows = stacked(blocks) if blocks else {}
    for kind in (kind for kind in UNITS if f"{kind}_x" in rows):
        rows[kind] = np.column_stack([rows.pop(f"{kind}_{axis}") for axis in "xyz"])
    if "particles" in rows:
        rows["genuine"] = rows.pop("particles") > 1
    for name, mark in [("parent", -1), ("rank", 0), ("is_host", 1)]:  # the marks of a host
        if name in rows:
            rows["is_host"] = rows.pop(name).astype(np.int64) == mark
    return rows


def _dataset(file: Any, name: str) -> Any:
    """Return a dataset or a field of an array of records, or None."""
    group, _, last = name.rpartition("/")
    if is_records(node := file.get(group or "/", {})):
        return node.fields(last) if last in node.dtype.names else None
    return node.get(last)


def _whole_groups(groups: Rows, subhaloes: Rows, partial: bool, path: Path) -> tuple[Rows, Rows]:
    """Pair each of Subfind's groups with its subhaloes, of which the first is the host itself."""
    from scipy.spatial import KDTree

    if not ({"position", "count", "first"} <= groups.keys() and "group" in subhaloes):
        raise ValueError(f"{path} has no groups with subhaloes: give all its chunks")
    number, start, member, count = np.unique(subhaloes.pop("group"), True, True, True)
    centre, row = subhaloes["position"][start], np.flatnonzero(groups["count"])
    found = np.full(len(number), len(row) == len(number))
    if partial or not found.all():  # rows are not in step, but a group lies where its host does
        distance, row = KDTree(groups["position"]).query(centre)
        found = distance <= 1e-6 * np.abs(centre).max()
    hosts = taken(groups, np.where(found, row, 0))
    whole = found & (hosts.pop("count") == count)
    if not (whole.any() if partial else whole.all()):
        raise ValueError(f"the groups of {path} lack some of their subhaloes: give all its chunks")
    ids = (hosts.pop("first") - start)[member] * partial + np.arange(len(member))
    hosts |= {"id": number, "position": centre, "velocity": subhaloes["velocity"][start]}
    hosts["is_host"] = whole
    return taken(subhaloes | {"id": ids}, whole[member]), taken(hosts, whole)
