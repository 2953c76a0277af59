"""Fit many haloes or catalogues into one table, in parallel. Run it again to resume."""

import argparse
from functools import partial
from typing import Any

from . import source
from .method import fit_options
from .model import add_angles, add_model_arguments, angles_of, build_model
from .reading import (
    add_table_options,
    in_kpc,
    keep_reading,
    other_table,
    reading_options,
    show_readings,
)
from .selection import selected

SHOWN = 10  # errors that are printed; the table has them all


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of ``opdf batch``."""
    parser.set_defaults(reading=source.add_source_arguments(parser))
    parser.add_argument("more", nargs="*", default=[], metavar="SOURCE", help="the other haloes")
    add = parser.add_argument_group("the batch").add_argument
    add("--output", required=True, metavar="FILE.ecsv", help="the table of results")
    add(
        "--manifest",
        action="store_true",
        help="SOURCE is a table with a row for each halo: source, and optionally name, centre_x, "
        "centre_y, centre_z, bulk_velocity_x, _y and _z, r_min, r_max and redshift",
    )
    add_table_options(add, "manifest", "--manifest")
    add(
        "--hosts",
        nargs="*",
        metavar="ID",
        help="SOURCE is a halo catalogue: fit these hosts, or all, from their satellites",
    )
    add(
        "--host-table",
        metavar="FILE",
        help="SOURCE is one catalogue of many systems, and this has each host's name, ra, dec, "
        "distance and, if known, its motion and half_light_radius",
    )
    add_table_options(add, "host-table", "--host-table")
    add("--by", metavar="COLUMN", help="the column of SOURCE that names each star's system")
    add_angles(add)
    add("--min-satellites", type=int, default=20, metavar="N", help="of a host (default: 20)")
    add("--radii", nargs="+", type=float, metavar="KPC", help="where to give the enclosed mass")
    add("--workers", type=int, metavar="N", help="the most local processes (default: one a core)")
    add("--threads", type=int, default=1, metavar="N", help="for each fit (default: 1)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")
    add("--no-recheck", action="store_true", help="keep saved rows even if their files changed")
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Fit, write the table, and say how it went."""
    from ..batch.jobs import FileReader
    from ..batch.run import fit_batch
    from ..tracers.window import window_of

    if args.scheduler and args.workers is not None:
        raise ValueError("--workers is for local processes: a --scheduler has its own")
    if args.window:
        window_of(*in_kpc(args.window))
    options = {name: value for name in args.reading if (value := getattr(args, name)) is not None}
    sources = (
        _systems(args) if args.host_table else _files(args) if args.hosts is None else _hosts(args)
    )
    model, fitting = build_model(args, bundled=False), fit_options(args)
    show_readings(args)
    table = fit_batch(
        sources,
        model,
        output=args.output,
        read=FileReader(partial(source.load_tracers, args), options),
        radii=in_kpc(args.radii),
        angles=angles_of(args),
        executor=args.scheduler,
        workers=args.workers,
        threads=args.threads,
        recheck=not args.no_recheck,
        **fitting,
    )
    failed, counts = table[~table["ok"]], table.meta["run"]
    summary = "{fitted:,} fitted, {reused:,} kept from an earlier run, {failed:,} failed"
    print(f"{args.output}: {summary.format(**counts)}")
    for row in failed[:SHOWN]:
        print(f"  {row['name']}: {row['error']}")
    if len(failed) > SHOWN:
        print(f"  and {len(failed) - SHOWN:,} more, in the column 'error'")
    if len(failed) == len(table):
        raise ValueError("no halo could be fitted")


def _hosts(args: argparse.Namespace) -> dict[str, Any]:
    """A loader for each host of a halo catalogue."""
    from ..batch.jobs import loaders_of

    if args.more or args.manifest or args.host_id:
        raise ValueError("--hosts takes one halo catalogue, and no --manifest or --host-id")
    window, fewest = in_kpc(args.window), args.min_satellites
    catalogue = source.load_catalogue(args, args.source, window, min_satellites=fewest)
    keep_reading(args, "--hosts", catalogue.contents.reading)
    loaders = loaders_of(catalogue.select(args.hosts) if args.hosts else catalogue)
    return {name: lambda load=load: selected(load(), args) for name, load in loaders.items()}


def _systems(args: argparse.Namespace) -> dict[str, Any]:
    """A loader for each system of one catalogue."""
    from ..batch.systems import loaders_by_host, read_hosts

    if args.more or args.manifest or args.host or args.hosts is not None:
        raise ValueError("--host-table takes one catalogue, and no --manifest, --host or --hosts")
    with other_table(args, "host-table", "--host-table") as options:
        hosts, hosts_reading = read_hosts(args.host_table, **options)
    loaders, reading = loaders_by_host(args.source, hosts, args.by, **reading_options(args))
    keep_reading(args, "SOURCE", reading)
    keep_reading(args, "--host-table", hosts_reading)
    window = in_kpc(args.window)
    return {
        name: lambda load=load: selected(load(), args, window) for name, load in loaders.items()
    }


def _files(args: argparse.Namespace) -> list[dict[str, Any]]:
    """Each halo's file, and what it has of its own."""
    from ..batch.manifest import read_manifest

    if not args.manifest:
        entries = [{"source": path, "name": path} for path in (args.source, *args.more)]
    elif args.more:
        raise ValueError(f"--manifest takes one table, not {1 + len(args.more)}")
    else:
        with other_table(args, "manifest", "--manifest") as options:
            entries, reading = read_manifest(args.source, **options)
        keep_reading(args, "--manifest", reading)
    for key in ("window", "centre", "bulk_velocity", "redshift"):
        if getattr(args, key) is not None and any(key in entry for entry in entries):
            raise ValueError(f"the manifest gives the {key}: leave out --{key.replace('_', '-')}")
    for entry in entries:
        if entry["source"] in source.WINDOWS:
            entry["model"] = build_model(args, bundled=True)
    return entries
