"""The options that choose a model, for the commands that fit one."""

import argparse
from typing import Any

from .method import add_method_arguments
from .reading import add_table_options, number_or_text, read_light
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
    add_method_arguments(parser)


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
    radius = number_or_text(light)
    return Stars(read_light(args) if isinstance(radius, str) else radius * KPC, mass)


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
