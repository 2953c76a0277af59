"""The options that choose a model and a method, for the commands that fit one."""

import argparse
from typing import Any

from ..estimators.methods import DEFAULT, METHODS
from .constraints import add_constraint_arguments, constraints_of
from .reading import SUN, add_table_options, read_light
from .source import BUNDLED

# Spelt out, so that help imports nothing heavy. A test keeps them in step with the library's.
HALOES = ("nfw", "gnfw", "corenfw", "zhao", "einasto", "hernquist", "burkert", "plummer")
BARYONS = ("mw2014", "mcmillan17", "cautun20", "mw2022", "none")


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of the model and of the method to a command."""
    add = parser.add_argument_group("the model").add_argument
    add(
        "--halo",
        type=str.lower,
        choices=(*HALOES, "freeform"),
        default="nfw",
        help="its shape: gnfw has a free inner slope, corenfw a core, zhao three free slopes, and "
        "freeform assumes none (default: nfw)",
    )
    add(
        "--baryons",
        type=str.lower,
        choices=BARYONS,
        help="fixed beside the halo: those of galpy's MWPotential2014, McMillan17 or Cautun20, or "
        "of gala's MilkyWayPotential2022 (default: mw2014 for the Milky Way's bundled catalogues, "
        "else none)",
    )
    add(
        "--stars",
        metavar="KPC|FILE",
        help="add the mass of the galaxy's stars: a Plummer half-light radius, or a table of "
        "projected_r and surface_density",
    )
    add_table_options(add, "stars", "--stars")
    add(
        "--stellar-mass",
        type=float,
        nargs="+",
        metavar=("MSUN", "DEX"),
        help="fix the mass of --stars or, with a scatter, give it a prior (default: free)",
    )
    add("--mass", type=float, metavar="MSUN", help="fix the halo's mass")
    add("--concentration", type=float, metavar="C", help="fix the halo's concentration")
    add("--inner-slope", type=float, metavar="GAMMA", help="fix that of gnfw or zhao")
    optional: dict[str, Any] = {
        "nargs": "?",
        "const": "free",
        "type": lambda word: word if word == "free" else float(word),
    }
    add(
        "--edge",
        **optional,
        metavar="KPC",
        help="strip the halo at this radius, or at a fitted one",
    )
    add(
        "--point-mass", **optional, metavar="MSUN", help="add a central mass: this, or a fitted one"
    )
    add(
        "--mass-concentration",
        action="store_true",
        help="use the relation of Dutton & Maccio (2014) as a prior on the concentration",
    )
    add("--definition", default="200c", help="of the mass: 200c (default), 500c, 200m, vir, ...")
    add(
        "--cosmology",
        type=_cosmology,
        metavar="NAME",
        help="astropy's name, or H0,OMEGA_M (default: a snapshot's, or Planck18)",
    )
    add("--redshift", type=float, metavar="Z", help="of the halo (default: a snapshot's, or 0)")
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


def add_angles(add: Any) -> None:
    """Add the option that asks for J- and D-factors, through a group's ``add``."""
    add(
        "--j-factor",
        nargs="*",
        type=float,
        metavar="DEG",
        help="give the dark matter's J- and D-factors inside these angles (default: 0.5)",
    )


def angles_of(args: argparse.Namespace) -> Any:
    """The angles that the parsed options ask for."""
    import astropy.units as u

    if not all(0 < angle < 90 for angle in args.j_factor or []):
        raise ValueError("--j-factor takes angles between 0 and 90 degrees")
    return ([] if args.j_factor is None else args.j_factor or [0.5]) * u.deg


def _cosmology(text: str) -> Any:
    if "," not in text:
        return text
    hubble, matter = map(float, text.split(","))
    if not (hubble > 10 and 0 < matter <= 1):
        raise argparse.ArgumentTypeError("give H0 in km/s/Mpc and Omega_m, such as 70,0.3")
    return {"H0": hubble, "Om0": matter, "Ode0": 1 - matter}


def _snake(text: str) -> str:
    return text.lower().replace("-", "_")


def _halo(args: argparse.Namespace) -> Any:
    from .. import Free, FreeForm, MassConcentration
    from ..potentials.models import named
    from ..units import KPC, MSUN

    if args.mass_concentration and args.concentration is not None:
        raise ValueError("give --concentration or --mass-concentration, not both")
    if args.mass_concentration and args.halo != "nfw":
        raise ValueError(f"--mass-concentration is a relation for NFW haloes, not for {args.halo}")
    options = {key: getattr(args, key) for key in ("definition", "cosmology", "redshift")}
    if args.inner_slope is not None:
        if args.halo not in ("gnfw", "zhao"):
            raise ValueError("--inner-slope is a parameter of --halo gnfw and zhao")
        options["inner_slope"] = args.inner_slope
    if args.edge is not None:
        if args.halo not in HALOES[:4]:
            raise ValueError(f"--edge is for --halo {', '.join(HALOES[:4])}")
        options["edge"] = Free() if args.edge == "free" else args.edge * KPC
    if args.halo == "freeform":
        if args.mass is not None or args.concentration is not None:
            raise ValueError("--halo freeform has no --mass or --concentration to fix")
        return FreeForm(**options)
    free = Free(prior=MassConcentration() if args.mass_concentration else None)
    return named.HALOES[args.halo](
        mass=Free() if args.mass is None else args.mass * MSUN,
        concentration=free if args.concentration is None else args.concentration,
        **options,
    )


def _stars(args: argparse.Namespace) -> Any:
    from .. import Free, LogNormal, Stars
    from ..units import KPC, MSUN

    light, given = args.stars, args.stellar_mass
    if light is None:
        if given:
            raise ValueError("--stellar-mass needs --stars, which says where that mass lies")
        return None
    if given and len(given) > 2:
        raise ValueError("--stellar-mass takes a mass in Msun and, for a prior, a scatter in dex")
    mass = given[0] * MSUN if given else None
    if given and len(given) == 2:
        mass = Free(mass, prior=LogNormal(mass, given[1]))
    try:
        radius = float(light)
    except ValueError:
        return Stars(read_light(args), mass)
    return Stars(radius * KPC, mass)


def build_model(args: argparse.Namespace, bundled: bool | None = None) -> Any:
    """The model that the parsed options describe, for a ``bundled`` catalogue or for another."""
    from .. import PointMass
    from ..potentials.models import named
    from ..units import MSUN

    halo, stars, point = _halo(args), _stars(args), args.point_mass
    if point is not None:
        point = PointMass(None if point == "free" else point * MSUN)
    bundled = getattr(args, "source", None) in BUNDLED if bundled is None else bundled
    baryons = named.BARYONS[args.baryons or ("mw2014" if bundled else "none")]()
    return sum(part for part in (halo, stars, point, baryons) if part is not None)


def _frame_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `fit` for the LMC and the Sun."""
    from .. import LMC, LogNormal, Normal, Sun
    from ..units import KMS, KPC, MSUN

    if args.lmc is not None and (args.no_lmc or len(args.lmc) > 2):
        raise ValueError("--lmc takes at most a mass and its error in dex, and not --no-lmc")
    options: dict[str, Any] = {"perturber": None} if args.no_lmc else {}
    if args.lmc is not None:
        mass = [args.lmc[0] * MSUN] if args.lmc else []
        options["perturber"] = LMC(
            *[LogNormal(mass[0], args.lmc[1])] if len(args.lmc) > 1 else mass
        )
    if args.sun_errors:
        radius, _, *velocity = args.sun or SUN
        error, *errors = args.sun_errors
        distance = Normal(radius * KPC, error * KPC) if error else None
        options["sun"] = Sun(distance, Normal(velocity * KMS, errors * KMS))
    return options


def fit_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `fit` that the parsed options describe."""
    options = {"method": args.method, "errors": not args.no_errors, "clumps": not args.no_clumps}
    options["constraints"] = constraints_of(args)
    if args.no_interlopers:
        options["interlopers"] = False
    if args.scatter is not None:
        options["scatter"] = args.scatter
    if args.uncorrected:
        options["uncorrected"] = True
    if args.complete:
        options["complete"] = True
    if args.anisotropy:
        from .. import Normal

        options["anisotropy"] = Normal(*args.anisotropy)
    return options | _frame_options(args) | ({} if args.bins is None else {"bins": args.bins})
