"""Where each halo finder's HDF5 files keep what we need."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ...units import KPC, MSUN
from ..snapshot.header import CodeUnit, settings_of
from .contents import DEFINITIONS

Names = dict[str, str]  # for each of a finder's datasets, our name
Settings = tuple[dict[str, Any], dict[str, CodeUnit] | None]  # as `Header.of_values` takes them


class Layout(NamedTuple):
    """One finder's files."""

    finder: str
    marks: tuple[str, ...]  # the groups or datasets that tell them
    settings: Callable[[Any], Settings]  # of an open file
    haloes: Names
    groups: Names | None = None  # if the hosts' masses are listed apart, as in Subfind
    takes: tuple[str, ...] = ()  # the options for what the files may not say
    own_units: bool = True  # whether a dataset's attributes outrank the header
    left_out: str = ""  # the haloes that are not "genuine"


def _spheres(mass: str, radius: str, *names: str) -> Names:
    """The masses and radii, from a finder's names for each of `DEFINITIONS`."""
    pairs = list(zip(DEFINITIONS, names, strict=False))
    forms = {"mass": mass, "radius": radius}
    return {
        forms[kind].format(theirs): f"{kind}_{ours}" for kind in forms for ours, theirs in pairs
    }


def _units(kpc: Any, kms: Any, msun: Any, comoving: float) -> dict[str, CodeUnit]:
    """Peculiar velocities, with lengths and masses that are physical, or comoving and over h."""
    return {
        "position": CodeUnit(float(kpc) * KPC.to("cm"), comoving, -comoving),
        "velocity": CodeUnit(float(kms) * 1e5, 0, 0),
        "mass": CodeUnit(float(msun) * MSUN.to("g"), 0, -comoving),
    }


def _like_a_snapshot(file: Any) -> Settings:
    values = settings_of(file)
    return values | ({"NumFiles": values["NTask"]} if "NTask" in values else {}), None


def _velociraptor(file: Any) -> Settings:
    given = {**file.get("SimulationInfo", file).attrs, **file.attrs}
    names = {"Cosmological_Sim": "ComovingIntegrationOn", "Period": "BoxSize", "Time": "Time"}
    names |= {"h_val": "HubbleParam", "Omega_m": "Omega0", "Omega_Lambda": "OmegaLambda"}
    values = {ours: given[theirs] for theirs, ours in names.items() if theirs in given}
    values["NumFiles"] = file.get("Num_of_files", [1])[0]
    kpc, kms = given["Length_unit_to_kpc"], given["Velocity_to_kms"]
    comoving = float(given["Comoving_or_Physical"])
    return values, _units(kpc, kms, given["Mass_unit_to_solarmass"], comoving)


def _hbt(file: Any) -> Settings:
    """Its HubbleParam is H(z) in its own units, so nothing in it gives h."""
    log = Path(file.filename).absolute().parents[1] / "Parameters.log"
    lines = map(str.split, log.read_text("utf-8").splitlines()) if log.is_file() else ()
    given: dict[str, Any] = {words[0]: words[1] for words in lines if len(words) == 2}
    given |= {k: v[0] for group in ("Cosmology", "Units") for k, v in file.get(group, {}).items()}
    if "LengthInMpch" not in given:
        raise ValueError(f"{file.filename} gives no units: put the run's log at {log}")
    names = {"ScaleFactor": "Time", "OmegaM0": "Omega0", "OmegaLambda0": "OmegaLambda"}
    values = {ours: given[theirs] for theirs, ours in names.items()}
    values |= {"ComovingIntegrationOn": 1, "BoxSize": float(given.get("BoxSize", 0))}
    values["NumFiles"] = file.get("NumberOfFiles", [1])[0]
    length = 1e3 * float(given["LengthInMpch"])
    return values, _units(length, given["VelInKmS"], given["MassInMsunh"], 1)


def _under(group: str, **names: str) -> Names:
    return {f"{group}/{theirs}": ours for theirs, ours in names.items()}


_SUBFIND = ("Crit200", "TopHat200", "Mean200", "Crit500")
LAYOUTS = [
    Layout(
        "Subfind",  # of AREPO (Illustris, TNG, Auriga) and Gadget-4
        ("Header", "Group", "Subhalo"),
        _like_a_snapshot,
        _under("Subhalo", SubhaloPos="position", SubhaloVel="velocity", SubhaloMass="mass")
        | _under("Subhalo", SubhaloGrNr="group", SubhaloGroupNr="group", SubhaloFlag="genuine"),
        _under("Group", GroupPos="position", GroupNsubs="count", GroupFirstSub="first")
        | _spheres("Group/Group_M_{}", "Group/Group_R_{}", *_SUBFIND),
        takes=("units",),
        own_units=False,
        left_out="Subhaloes with SubhaloFlag 0",  # TNG's fragments of discs
    ),
    Layout(
        "Subfind",  # of EAGLE
        ("Header", "FOF", "Subhalo"),
        _like_a_snapshot,
        _under("Subhalo", CentreOfPotential="position", Velocity="velocity", Mass="mass")
        | _under("Subhalo", GroupNumber="group"),
        _under("FOF", GroupCentreOfPotential="position", NumOfSubhalos="count")
        | _under("FOF", FirstSubhaloID="first")
        | _spheres("FOF/Group_M_{}", "FOF/Group_R_{}", *_SUBFIND),
        takes=("units",),
    ),
    Layout(
        "SOAP",
        ("InputHalos", "BoundSubhalo"),
        _like_a_snapshot,
        _under("InputHalos", HaloCatalogueIndex="id", HaloCentre="position", IsCentral="is_host")
        | _under("BoundSubhalo", CentreOfMassVelocity="velocity", TotalMass="mass")
        | _spheres("SO/{}/TotalMass", "SO/{}/SORadius", "200_crit", "BN98", "200_mean", "500_crit"),
    ),
    Layout(
        "VELOCIraptor",
        ("hostHaloID", "Xc"),
        _velociraptor,
        _under("", ID="id", hostHaloID="parent", Mass_tot="mass")
        | _under("", Xc="position_x", Yc="position_y", Zc="position_z")
        | _under("", VXc="velocity_x", VYc="velocity_y", VZc="velocity_z")
        | _spheres("/Mass_{}", "/R_{}", "200crit", "BN98", "200mean"),
        takes=("cosmology",),
    ),
    Layout(
        "HBT",
        ("Subhalos", "SnapshotId"),
        _hbt,
        _under("Subhalos", TrackId="id", Rank="rank", Mbound="mass", Nbound="particles")
        | _under("Subhalos", ComovingMostBoundPosition="position")
        | _under("Subhalos", PhysicalAverageVelocity="velocity")
        | _spheres("Subhalos/BoundM{}", "Subhalos/BoundR{}Comoving", "200Crit"),
        takes=("cosmology", "box"),
        left_out="Orphans, which have lost their particles,",
    ),
]
