"""The options that choose a method of fitting, and what it allows for."""

import argparse
from typing import Any

from ..estimators.methods import DEFAULT, METHODS
from .constraints import add_constraint_arguments, constraints_of
from .reading import SUN


def add_method_arguments(parser: argparse.ArgumentParser) -> None:
    """Add them, and those of the constraints, to a command."""
    add_constraint_arguments(parser)
    add = parser.add_argument_group("the method").add_argument
    add("--method", type=_snake, choices=METHODS, default=DEFAULT, help=f"default: {DEFAULT}")
    add("--complete", action="store_true", help="seen from the Sun, the sample is fair in distance")
    add(
        "--lmc",
        nargs="*",
        type=float,
        metavar="MSUN",
        help="rewind the LMC, with this mass and perhaps its error in dex (default: 1.5e11 0.1)",
    )
    add("--no-lmc", action="store_true", help="leave the LMC out of a bundled catalogue's fit")
    add(
        "--sun-errors",
        nargs=4,
        type=float,
        metavar=("R", "VX", "VY", "VZ"),
        help="of the Sun's distance from the centre (kpc) and of its velocity (km/s)",
    )
    add(
        "--anisotropy",
        type=float,
        nargs=2,
        metavar=("MEAN", "SIGMA"),
        help="a Gaussian prior on the tracers' anisotropy beta (default: a wide one)",
    )
    add(
        "--scatter",
        type=float,
        metavar="DEX",
        help="of a real system; 0 for an ideal one (default: from simulations)",
    )
    add("--bins", type=int, metavar="N", help="of the radial likelihood (default: about ln N)")
    add("--no-errors", action="store_true", help="ignore measurement errors")
    add("--uncorrected", action="store_true", help="also show the fit with errors ignored")
    add("--no-interlopers", action="store_true", help="take every row to be a member")
    add("--no-clumps", action="store_true", help="treat all the tracers as independent")


def _snake(text: str) -> str:
    return text.lower().replace("-", "_")


def fit_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `fit` that the parsed options describe."""
    from .. import Normal

    options = {"method": args.method, "errors": not args.no_errors, "clumps": not args.no_clumps}
    options["constraints"] = constraints_of(args)
    # A method refuses the keywords that it does not take, so these are passed only if given.
    optional = {
        "interlopers": False if args.no_interlopers else None,
        "scatter": args.scatter,
        "uncorrected": args.uncorrected or None,
        "complete": args.complete or None,
        "anisotropy": args.anisotropy and Normal(*args.anisotropy),
        "perturber": _lmc(args),
        "sun": _sun(args),
        "bins": args.bins,
    }
    options |= {name: value for name, value in optional.items() if value is not None}
    return options | ({"perturber": None} if args.no_lmc else {})


def _lmc(args: argparse.Namespace) -> Any:
    from .. import LMC, LogNormal
    from ..units import MSUN

    if args.lmc is None:
        return None
    if args.no_lmc or len(args.lmc) > 2:
        raise ValueError("--lmc takes at most a mass and its error in dex, and not --no-lmc")
    if not args.lmc:
        return LMC()
    mass, *dex = args.lmc
    return LMC(LogNormal(mass * MSUN, *dex) if dex else mass * MSUN)


def _sun(args: argparse.Namespace) -> Any:
    from .. import Normal, Sun
    from ..units import KMS, KPC

    if not args.sun_errors:
        return None
    radius, _, *velocity = args.sun or SUN
    error, *errors = args.sun_errors
    distance = Normal(radius * KPC, error * KPC) if error else None
    return Sun(distance, Normal(velocity * KMS, errors * KMS))
