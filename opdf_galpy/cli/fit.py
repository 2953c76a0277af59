"""Fit a halo to whatever was measured of its tracers, and print its mass profile."""

import argparse
import json
from typing import Any

from .. import plots
from . import scan
from .method import fit_options
from .model import add_angles, add_model_arguments, angles_of, build_model
from .source import add_source_arguments, load_populations, show_reading


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of ``opdf fit``."""
    add_source_arguments(parser)
    add_model_arguments(parser)
    add = parser.add_argument_group("output").add_argument
    add(
        "--radii",
        nargs="+",
        type=float,
        metavar="KPC",
        help="where to give M(<r) and the anisotropy (default: round numbers across the tracers)",
    )
    add_angles(add)
    add(
        "--memberships",
        metavar="FILE",
        help="store each tracer's chance of being a member, as ECSV",
    )
    add("--json", action="store_true", help="print the result as JSON, in Msun and kpc")
    add("--plot", metavar="FILE", help="save a figure of the fit and its profiles")
    add("--output", metavar="FILE", help="store the result as ECSV, for FitResult.read")
    scan.add_scan_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Fit, and print the result."""
    from ..inference import report
    from ..inference.fitting import fit
    from ..units import KPC

    if args.radii and min(args.radii) <= 0:
        raise ValueError("--radii must all be above zero")
    edges, options, angles = scan.edges_of(args), fit_options(args), angles_of(args)
    model, tracers = build_model(args), load_populations(args)
    result, table = fit(tracers, model, **options), None
    if edges:
        from ..studies.windows import window_scan

        inside = args.radii * KPC if args.radii else result.best_radius
        table = window_scan(tracers, model, inside, **edges, **options)
    radii = (args.radii or _round_radii(result)) * KPC
    if args.json:
        more = {} if table is None else {"window_scan": scan.plain(table)}
        print(json.dumps(report.plain(result, radii, angles) | more, indent=2))
    else:
        show_reading(tracers, args)
        print(report.text(result, radii, angles))
        if table is not None:
            print("\n" + scan.text(table))
    if args.output:
        result.write(args.output)
    if args.memberships:
        _write_memberships(tracers, result, args.memberships)
    if args.plot:
        plots.save(plots.fit_sheet(result), args.plot)
    if args.scan_plot:
        plots.save(plots.window_scan(table), args.scan_plot)


def _write_memberships(tracers: Any, result: Any, path: str) -> None:
    import numpy as np
    from astropy.table import QTable

    from ..files import replacing, write_ecsv

    names = [each.names for each in (tracers if isinstance(tracers, list) else [tracers])]
    table = QTable({"name": np.concatenate(names), "membership": result.membership})
    with replacing(path) as scratch:
        write_ecsv(table, scratch)


def _round_radii(result: Any) -> list[float]:
    """Up to six round radii among the tracers."""
    from ..inference.report import span

    low, high = span(result)
    low = max(low, result.objective.space.scales.r_min)
    high = min(high, result.meta["outermost_tracer"])
    for digits in [(1, 2, 5), (1, 3), (1,)]:
        radii = [float(f"{digit}e{power}") for power in range(-6, 6) for digit in digits]
        if len(radii := [r for r in radii if low <= r <= high]) <= 6:
            break
    return radii[-6:]
