"""The options that select tracers, and that say how the sample was selected."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .reading import add_table_options, number_or_text, other_table, read_other_curve

if TYPE_CHECKING:
    from ..tracers.tracers import Tracers


def _file(text: str) -> Path:
    """A file that an option names. It is absolute, as a batch's worker has its own folder."""
    return Path(text).expanduser().absolute()


def add_selection(add: Any) -> None:
    """Add the options that cut a sample or declare its limits, through a group's ``add``."""
    radii = {"nargs": 2, "type": float, "metavar": ("LOW", "HIGH")}
    vector = {"nargs": 3, "type": float}
    add(
        "--window",
        **radii,
        help="range of radius in kpc, projected if the table has no other (default: all; "
        "mw-globulars: 5 150; mw-satellites: 20 300)",
    )
    add("--projected-window", **radii, help="range of projected radius in kpc")
    add("--exclude", nargs="+", action="extend", metavar="NAME", help="objects to leave out")
    add("--mask-sagittarius", action="store_true", help="leave out the sky near that stream")
    add("--subsample", type=int, metavar="N", help="keep at most N tracers, drawn at random")
    add("--subsample-seed", type=int, default=0, metavar="SEED", help="of that draw (default: 0)")
    add(
        "--group-by-host",
        nargs="*",
        metavar="HOST",
        help="group satellites with their companions, by the table's column 'host'",
    )
    add(
        "--flux-limit",
        nargs=2,
        metavar=("COLUMN", "DEPTH"),
        help="the column of absolute magnitudes, and the survey's limiting magnitude",
    )
    add(
        "--magnitude-limits",
        nargs=2,
        metavar=("BRIGHT", "FAINT"),
        help="keep the stars in which the survey is complete: two magnitudes, or their columns",
    )
    add(
        "--distance-scale",
        nargs="+",
        type=float,
        metavar="FACTOR",
        help="the true distances over the catalogued ones, and perhaps its error: 1 0.05",
    )
    add(
        "--completeness",
        type=_file,
        metavar="FILE",
        help="a table with the columns radius and completeness",
    )
    add_table_options(add, "completeness", "--completeness")
    add(
        "--seen-from",
        **vector,
        metavar=("X", "Y", "Z"),
        help="for a simulation, the direction toward a distant observer",
    )


def add_density(add: Any) -> None:
    """Add the options that give the tracers' density, through a group's ``add``."""
    add(
        "--density",
        type=lambda text: _file(text) if _file(text).is_file() else text,
        metavar="FILE|RADIUS|sample",
        help="photometric positions, or a table of projected_r and surface_density; a half-light "
        "radius in kpc, or such as 11.2arcmin; or sample, if the tracers are fair in radius. From "
        "the Sun: a table of r and density, or a catalogue with distances",
    )
    law = {"nargs": 2, "type": float, "metavar": ("VALUE", "ERROR")}
    add("--slope", **law, help="from the Sun, the density falls as this power of radius: 4.2 0.3")
    add("--outer-slope", **law, help="and as this one beyond --break-radius")
    add("--break-radius", **law, help="in kpc")
    add("--density-error", type=float, metavar="SHARE", help="the relative error of that radius")
    add_table_options(add, "density", "--density")


def add_stars(add: Any) -> None:
    """Add the options that say more of the stars themselves, through a group's ``add``."""
    add(
        "--labels",
        nargs="*",
        metavar="COLUMN",
        help="columns, such as feh, that tell members and chemical populations apart; with none, "
        "the metallicity is not even used against the foreground",
    )
    add("--populations", type=int, metavar="N", help="that --labels tell apart (default: 2)")
    add("--binaries", action="store_true", help="fit the share of unresolved binaries")


def selected(tracers: Tracers, args: argparse.Namespace, window: Any = None) -> Tracers:
    """Apply the options that select tracers."""
    from ..tracers.groups import group_by_host
    from ..tracers.sagittarius import in_sagittarius
    from ..tracers.window import cut_to
    from ..units import KPC

    if args.group_by_host is not None:
        tracers = group_by_host(tracers, args.group_by_host or None)
    if args.exclude:
        tracers = tracers.exclude(args.exclude)
    if args.mask_sagittarius:
        tracers = tracers[~in_sagittarius(tracers)]
    if args.seen_from:
        tracers = tracers.seen_from(args.seen_from)
    if window is not None:
        tracers = cut_to(tracers, *window)
    if args.projected_window:
        tracers = tracers.within(*args.projected_window * KPC, projected=True)
    if args.unique:
        tracers = tracers.unique()
    if args.sample:
        tracers = tracers.split_subhaloes()[args.sample]
    if args.subsample is not None:
        tracers = tracers.subsample(min(args.subsample, len(tracers)), args.subsample_seed)
    if args.flux_limit:
        tracers = _flux_limited(tracers, *args.flux_limit)
    if args.magnitude_limits:
        bright, faint = map(number_or_text, args.magnitude_limits)
        tracers = tracers.with_limits(magnitude_min=bright, magnitude_max=faint)
    if args.distance_scale:
        tracers = tracers.with_distance_scale(_prior(args.distance_scale, "--distance-scale"))
    if args.completeness:
        curve = read_other_curve(args, "completeness", "completeness", "--completeness")
        tracers = tracers.with_completeness(tuple(curve))
    if args.populations is not None and not args.labels:
        raise ValueError("--populations needs --labels, such as --labels feh")
    if args.labels is not None:
        count = 2 if args.populations is None else args.populations
        tracers = tracers.with_labels(*args.labels or [None], populations=count)
    if args.binaries:
        tracers = tracers.with_binaries()
    if args.density_error is not None and (
        isinstance(args.density, Path) or args.density in (None, "sample")
    ):
        raise ValueError("--density-error is for a --density that is a half-light radius")
    if args.slope or args.outer_slope or args.break_radius:
        return tracers.with_density(_power_law(args))
    if isinstance(args.density, Path):
        with other_table(args, "density", "--density") as options:
            return tracers.with_density(args.density, **options)
    return tracers.with_density(_density(args)) if args.density else tracers


def _prior(given: list[float] | None, option: str, unit: Any = 1) -> Any:
    """A value or, with an error above zero, a Gaussian."""
    from ..potentials.models.priors import Normal

    if not given:
        return None
    if len(given) > 2:
        raise ValueError(f"{option} takes a value and its error")
    return Normal(*(each * unit for each in given)) if any(given[1:]) else given[0] * unit


def _power_law(args: argparse.Namespace) -> Any:
    from ..tracers.radial_density import PowerLaw
    from ..units import KPC

    if args.density or not args.slope:
        raise ValueError("a power law needs --slope, and takes the place of --density")
    slopes = _prior(args.slope, "--slope"), _prior(args.outer_slope, "--outer-slope")
    return PowerLaw(*slopes, _prior(args.break_radius, "--break-radius", KPC))


def _density(args: argparse.Namespace) -> Any:
    import astropy.units as u

    from ..potentials.models.priors import Normal

    if args.density == "sample":
        return args.density
    try:
        radius = u.Quantity(args.density)
    except (TypeError, ValueError):
        raise ValueError(
            f"--density takes a file, a half-light radius or 'sample': there is no file "
            f"{args.density}"
        ) from None
    radius = radius * u.kpc if radius.unit == u.one else radius
    return radius if args.density_error is None else Normal(radius, radius * args.density_error)


def _flux_limited(tracers: Tracers, label: str, depth: str) -> Tracers:
    from ..readers.table.labels import column_of
    from ..tracers.limits import distance_limit

    return tracers.with_limits(distance_max=distance_limit(column_of(tracers, label), float(depth)))
