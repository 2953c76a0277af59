"""The options that repeat a fit in narrower windows, and what they print."""

import argparse
import math
import textwrap
from typing import Any

from .reading import in_kpc


def add_scan_arguments(parser: argparse.ArgumentParser) -> None:
    """Add them to a command."""
    group = parser.add_argument_group("a scan of M(<r) against the window")
    either = group.add_mutually_exclusive_group()
    for edge in ("inner", "outer"):
        text = f"fit again with the {edge} edge at each of these radii"
        either.add_argument(f"--scan-{edge}", nargs="+", type=float, metavar="KPC", help=text)
    group.add_argument("--scan-plot", metavar="FILE", help="save a figure of the scan")


def edges_of(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword of `studies.window_scan` that the parsed options describe, if any."""
    given = {"inner": args.scan_inner, "outer": args.scan_outer}
    edges = {edge: in_kpc(radii) for edge, radii in given.items() if radii}
    if args.scan_plot and not edges:
        raise ValueError("--scan-plot needs --scan-inner or --scan-outer")
    return edges


def plain(scan: Any) -> list[dict[str, Any]]:
    """The rows for JSON, with None for a number that is not finite."""
    return [
        {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in zip(scan.colnames, row, strict=True)
        }
        for row in scan.as_array().tolist()
    ]


def text(scan: Any) -> str:
    """The scan for a terminal."""
    from ..display import aligned
    from ..inference.report import row_of

    rows = [["window (kpc)", "tracers", "", "value", "68.3% interval", "unit", "p"]]
    failures = {}
    for row in scan[scan.argsort(["radius", scan.meta["by"]])]:
        window = "-".join(f"{round(row[edge].value, 6):.4g}" for edge in ("inner", "outer"))
        if row["error"]:
            failures[window] = textwrap.fill(f"No fit in {window} kpc: {row['error']}.", 88)
            continue
        label, ends = f"M(<{row['radius'].value:.4g} kpc)", (row["mass_low"], row["mass_high"])
        mass = row_of(label, row["enclosed_mass"], ends, None)
        rows.append([window, f"{row['tracers']:,}", *mass, f"{row['p_value']:.2g}"])
    note = "The windows share tracers, so they should agree better than their intervals suggest."
    return "\n".join([*aligned(rows), *failures.values(), note])
