"""The SOURCE of a command: a catalogue, a snapshot or a halo catalogue, loaded as tracers."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from ..readers.table import BOTH, WINDOWS
from .reading import add_reading, in_kpc, keep_reading, reading_options, show_readings
from .selection import add_density, add_selection, add_stars, selected

if TYPE_CHECKING:
    from ..tracers.tracers import Tracers

BUNDLED = (*WINDOWS, BOTH)
MOTIONS = {"radial_velocity", "redshift", "pm_dec", "pm_b", "v_x", "v_r", "v_los_rest"}


def add_source_arguments(parser: argparse.ArgumentParser) -> list[str]:
    """Add SOURCE and its options to a command, and return the names of the options."""
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="a catalogue or a snapshot, or the bundled mw-globulars, mw-satellites or, for "
        "a fit to both, milky-way",
    )
    parser.set_defaults(readings={})  # of the files of other options, as they are read
    names = []

    def group(title: str) -> Any:
        add = parser.add_argument_group(title).add_argument
        return lambda flag, **settings: names.append(add(flag, **settings).dest)

    add_reading(group("reading SOURCE"))
    add_selection(group("selecting tracers"))
    add_density(group("the density of tracers that are no fair sample"))
    add_stars(group("the stars of a dwarf galaxy or a cluster"))
    _add_snapshot(group("snapshots"))
    _add_haloes(group("halo catalogues"))
    return names


def _add_snapshot(add: Any) -> None:
    add("--particles", nargs="+", metavar="KIND", help="dark, stars, gas, all, or a dataset")
    add(
        "--hubble-flow",
        nargs="?",
        const=True,
        type=float,
        metavar="H",
        help="add the Hubble flow, with the header's H(z) or this one in km/s/Mpc",
    )
    add("--sample", choices=["full", "smooth", "subhalo"], help="a sample, by subhalo labels")
    add("--unique", action="store_true", help="keep each multiply tagged particle once")


def _add_haloes(add: Any) -> None:
    add("--host-id", metavar="ID", help="take the satellites of this host, or Subfind group")
    add(
        "--virial-window",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="range of radius in virial radii (default: 0.1 1)",
    )
    add("--box", type=float, metavar="SIDE", help="of a table's periodic box, in its own unit")


def show_reading(tracers: Any, args: argparse.Namespace) -> None:
    """Print how the columns of each of a user's files were read, and where the centre was put."""
    if density := getattr(tracers, "density", None):
        keep_reading(args, "--density", density.reading)
    if args.source not in BUNDLED and tracers.reading is not None:
        print(tracers.reading, end="\n\n")
    show_readings(args)
    if args.source in BUNDLED:
        return
    if true := tracers.record.get("true"):
        sizes = (
            f"{name[0].upper()}{name.partition('_')[2]} = {value:.3g} "
            + ("Msun" if name.startswith("mass") else "kpc")
            for name, value in true.items()
            if name != "scale_radius"
        )
        print(f"Host {tracers.record['halo']} in the catalogue: {', '.join(sizes)}.")
    frame = [
        text.format(*tracers.record[key])
        for key, text in [
            ("centre_kpc", "Centre: ({:.7g}, {:.7g}, {:.7g}) kpc."),
            ("bulk_velocity_km_s", "Bulk velocity: ({:.1f}, {:.1f}, {:.1f}) km/s."),
        ]
        if key in tracers.record
    ]
    if frame:
        print(*frame, end="\n\n")


def load_populations(args: argparse.Namespace) -> Any:
    """Read the tracers of a fit, which for the Milky Way may be a list of two populations."""
    if args.source != BOTH:
        return load_tracers(args)
    from ..readers.table.bundled import bundled_table
    from ..tracers.naming import plain_names

    # Each object to leave out goes to the catalogue that has it.
    satellites = plain_names(bundled_table("mw-satellites")["name"])
    apart: dict[str, list[str]] = {source: [] for source in WINDOWS}
    for name in args.exclude or []:
        apart["mw-satellites" if plain_names(name) in satellites else "mw-globulars"].append(name)
    changes: dict[str, dict[str, Any]] = {
        source: {"exclude": names} for source, names in apart.items()
    }
    changes["mw-globulars"] |= dict.fromkeys(["flux_limit", "magnitude_limits"])
    return [load_tracers(argparse.Namespace(**vars(args) | changes[s]), s) for s in WINDOWS]


def load_tracers(
    args: argparse.Namespace, source: str | None = None, window: Any = None, **own: Any
) -> Tracers:
    """Read the tracers that the parsed options describe.

    A halo of a batch has its ``own`` source, window and keywords of `Tracers.read`.
    """
    from ..tracers.tracers import Tracers

    source = source or args.source
    if window is None:
        window = in_kpc(args.window or WINDOWS.get(source))
    if args.host_id is not None:
        return selected(load_catalogue(args, source, window).satellites(args.host_id), args)
    if args.box or args.virial_window:
        raise ValueError("--box and --virial-window are for a halo catalogue: add --host-id")
    options = reading_options(args) | _snapshot_options(args, source, window) | own
    tracers = Tracers.read(source, **options)
    if tracers.reading and not tracers.reading.columns.keys() & MOTIONS:
        raise ValueError(
            f"{source} has no velocity that is recognised: name it with --column radial_velocity="
            f"COLUMN or v_los_rest=COLUMN. Not used: {', '.join(tracers.reading.unused)}"
        )
    return selected(tracers, args, window)


def load_catalogue(args: argparse.Namespace, source: str, window: Any, **own: Any) -> Any:
    """Read the halo catalogue that the parsed options describe."""
    from ..readers.haloes.catalogue import HaloCatalogue
    from ..readers.haloes.kinds import finder_of
    from ..readers.snapshot.opening import first_file

    foreign = ("host", "sun", "particles", "centre", "bulk_velocity")
    if given := [name.replace("_", "-") for name in foreign if getattr(args, name) is not None]:
        raise ValueError(f"--{given[0]} is not for a halo catalogue")
    if window is not None and args.virial_window:
        raise ValueError("give --window or --virial-window, not both")
    own |= {"window": args.virial_window or window, "box": args.box, "hubble_flow": _flow(args)}
    finder = finder_of(first_file(source))
    for name in ("cosmology", "redshift"):  # which are the model's too
        own[name] = getattr(args, name, None) if not finder or name in finder.takes else None
    options = reading_options(args) | {name: v for name, v in own.items() if v is not None}
    return HaloCatalogue.read(source, **options)


def _flow(args: argparse.Namespace) -> Any:
    from ..units import KMS, KPC

    flow = args.hubble_flow
    return flow / 1000 * KMS / KPC if isinstance(flow, float) else flow


def _snapshot_options(args: argparse.Namespace, source: str, window: Any) -> dict[str, Any]:
    from ..readers.snapshot.opening import is_snapshot
    from ..units import KMS

    def three(words: list[str] | None, option: str, unit: Any) -> Any:
        if words is None or words == ["find"]:
            return words and "find"
        if len(words) != 3:
            raise ValueError(f"{option} takes three numbers or 'find', not {' '.join(words)}")
        return [float(word) for word in words] * unit

    options = {
        "particles": args.particles,
        "centre": three(args.centre, "--centre", 1),
        "bulk_velocity": three(args.bulk_velocity, "--bulk-velocity", KMS),
        "hubble_flow": _flow(args),
    }
    options = {name: value for name, value in options.items() if value is not None}
    snapshot = not args.table_format and is_snapshot(source)
    if snapshot and (args.host or args.sun or args.where or args.missing is not None):
        raise ValueError(f"--host, --sun, --where and --missing are for tables, not for {source}")
    if not snapshot and (foreign := options.keys() - {"centre", "bulk_velocity"}):
        option = min(foreign).replace("_", "-")
        raise ValueError(f"--{option} is for snapshots, and {source} is not such a file")
    return options | ({"window": window} if snapshot and window is not None else {})
