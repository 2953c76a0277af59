"""Weigh a host with a scale-free estimator: FIE, RIE, LIE or PIE."""

import argparse
import json
from pathlib import Path
from typing import Any

from .. import plots
from .reading import add_table_options, in_kpc, number_or_text, read_other_curve
from .source import add_source_arguments, load_tracers, show_reading


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of ``opdf mass``."""
    add_source_arguments(parser)
    add = parser.add_argument_group("the estimator").add_argument
    add(
        "--estimator",
        type=str.upper,
        choices=["FIE", "RIE", "LIE", "PIE"],
        help="default: the best that the data and their geometry support",
    )
    add(
        "--alpha",
        help="required: the slope in M(<r) ~ r^(1 - alpha). A number (about 0.55 for the outer "
        "parts of an NFW halo), gamma-2, or a table with the columns radius and enclosed_mass "
        "to fit it to",
    )
    add_table_options(add, "alpha", "--alpha")
    add("--beta", type=float, help="velocity anisotropy (default: measured from 3D velocities)")
    add("--gamma", type=float, help="3D slope of the tracers' density (default: fitted)")
    for slope in ("alpha", "beta", "gamma"):
        add(f"--{slope}-error", type=float, metavar="ERROR", help=f"uncertainty of {slope}")
    add(
        "--alpha-range",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="radii in kpc over which to fit alpha to a table (default: the window)",
    )
    add("--r-out", type=float, metavar="KPC", help="give M(<KPC) (default: the outermost tracer)")
    add("--velocity", choices=["3d", "los"], help="los uses line-of-sight velocities only")
    add("--cut", choices=["3d", "projected"], help="the factor of LIE and PIE (default: as cut)")
    add("--cosmology", metavar="NAME", help="astropy's name, for a cluster (default: Planck18)")
    add("--no-errors", action="store_true", help="ignore measurement errors")
    add("--no-clumps", action="store_true", help="treat the members of a group as independent")
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print the result as JSON, in Msun and kpc")
    add("--shares", action="store_true", help="list each tracer's share of the mass")
    add("--plot", metavar="FILE", help="save a figure of the shares and the sensitivities")


def run(args: argparse.Namespace) -> None:
    """Weigh the host, and print the result."""
    from ..scale_free import tracer_mass

    tracers = load_tracers(args)
    estimate = tracer_mass(
        tracers,
        args.estimator,
        alpha=_alpha(args),
        beta=args.beta,
        gamma=args.gamma,
        r_out=in_kpc(args.r_out),
        velocity=args.velocity,
        cut=args.cut,
        alpha_range=in_kpc(args.alpha_range),
        alpha_error=args.alpha_error,
        beta_error=args.beta_error or 0.0,
        gamma_error=args.gamma_error or 0.0,
        errors=not args.no_errors,
        clumps=not args.no_clumps,
    )
    if args.plot:
        _plot(estimate, args.plot)
    if args.json:
        result = estimate.to_dict()
        if args.shares:
            rows = estimate.shares.iterrows("name", "share")
            result["shares"] = [{"name": name, "share": share} for name, share in rows]
        print(json.dumps(result, indent=2))
        return
    show_reading(tracers, args)
    print(estimate)
    if args.shares:
        shares = estimate.shares
        shares.sort("share", reverse=True)
        for name in shares.colnames[1:]:
            shares[name].info.format = ".2%" if name == "share" else ".4g"
        print("", *shares.pformat(max_lines=-1, max_width=-1), sep="\n")


def _alpha(args: argparse.Namespace) -> Any:
    """Return a number, a table's profile, or the text as it is for `tracer_mass` to judge."""
    alpha = args.alpha and number_or_text(args.alpha)
    if not (isinstance(alpha, str) and Path(alpha).is_file()):
        return alpha
    from ..potentials.models.template import Template

    return Template.from_table(*read_other_curve(args, "enclosed_mass", "alpha", "--alpha"))


def _plot(estimate: Any, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    plots.tracer_shares(estimate, ax=left)
    plots.sensitivities(estimate.alpha, estimate.beta, estimate.gamma, cut=estimate.cut, ax=right)
    plots.save(figure, path)
