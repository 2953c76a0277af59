"""The options that say how to read a catalogue: its columns, units, frame and host."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

SUN = 8.122, 0.0208, 12.9, 245.6, 7.78


def add_reading(add: Any) -> None:
    """Add the options, through a group's ``add``."""
    add(
        "--column",
        action="append",
        metavar="NAME=COLUMN",
        help="the column that holds a quantity, such as distance=dist_gr (repeatable)",
    )
    add(
        "--unit",
        action="append",
        metavar="NAME=UNIT",
        help="the unit of a quantity, such as distance=pc or position=kpc (repeatable)",
    )
    add(
        "--where",
        action="append",
        metavar="COLUMN=VALUE",
        help="keep the rows with this value, or one of several, such as flag=0,1 (repeatable)",
    )
    add("--missing", nargs="*", type=float, metavar="NUMBER", help="numbers that mark a gap")
    add("--table-format", metavar="READER", help="an astropy reader, such as ascii.latex")
    add(
        "--host",
        nargs="+",
        metavar="VALUE",
        help="another galaxy or a cluster: M31; or RA DEC (deg) DISTANCE (kpc), then VELOCITY "
        "(km/s, heliocentric) and PMRA PMDEC (mas/yr) if known; or RA DEC z=REDSHIFT, or z=median; "
        "or, for projected radii, distance=KPC",
    )
    add("--centre", nargs="+", metavar="X", help="find, or X Y Z in the file's own coordinates")
    add("--bulk-velocity", nargs="+", metavar="V", help="find, or VX VY VZ in km/s")
    add(
        "--sun",
        nargs=5,
        type=float,
        metavar=("R", "Z", "VX", "VY", "VZ"),
        help="the Sun's distance from the centre and height (kpc), and its velocity (km/s) with "
        f"the Galaxy's rotation; default: astropy's v4.0, {' '.join(map(str, SUN))}",
    )


def add_table_options(add: Any, table: str, option: str) -> None:
    """Add --column and its like for the file of another ``option``, as --TABLE-column."""
    for name, form in [("column", "NAME=COLUMN"), ("unit", "NAME=UNIT"), ("where", "COLUMN=VALUE")]:
        add(f"--{table}-{name}", action="append", metavar=form, help=f"as --{name}, for {option}")
    numbers = {"nargs": "*", "type": float, "metavar": "NUMBER"}
    add(f"--{table}-missing", **numbers, help=f"as --missing, for {option}")


def table_options(args: argparse.Namespace, prefix: str = "") -> dict[str, Any]:
    """The keywords of a table's reader, from --column and its like with a prefix."""
    options = {}
    for keyword, name in [("columns", "column"), ("units", "unit"), ("where", "where")]:
        given = getattr(args, f"{prefix}{name}".replace("-", "_"))
        if pairs := pairs_of(given, f"--{prefix}{name}").items():
            options[keyword] = {k: v.split(",") if "," in v else v or None for k, v in pairs}
    missing = getattr(args, f"{prefix}missing".replace("-", "_"))
    return options | ({} if missing is None else {"missing": missing})


@contextmanager
def other_table(args: argparse.Namespace, table: str, option: str) -> Iterator[dict[str, Any]]:
    """Give the keywords for the file of an ``option``, and make advice name its own options."""
    try:
        yield table_options(args, f"{table}-")
    except ValueError as error:
        advice = re.sub(r"--(column|unit|where|missing)\b", rf"--{table}-\1", str(error))
        raise ValueError(f"in the file of {option}, {advice}") from error


def read_other_curve(args: argparse.Namespace, name: str, table: str, option: str) -> list[Any]:
    """The radii and the field ``name`` in the file of an ``option``."""
    from ..readers.table.curves import curve_of

    path = getattr(args, option[2:].replace("-", "_"))
    with other_table(args, table, option) as options:
        curve, reading = curve_of(path, name, **options)
    keep_reading(args, option, reading)
    return curve


def read_light(args: argparse.Namespace) -> Any:
    """The profile in the file of --stars, as the table that `Stars` takes."""
    from astropy.table import QTable

    from ..readers.table.profiles import read_profile
    from ..tracers.measurements import in_host_frame
    from ..tracers.record import projected_length

    with other_table(args, "stars", "--stars") as options:
        radius, density, error, weight, reading = read_profile(args.stars, **options)
    keep_reading(args, "--stars", reading)
    if radius.unit.physical_type == "angle":
        host = getattr(args, "host", None) and _host(args.host)
        if not host or (isinstance(host, dict) and not host.keys() & {"distance", "redshift"}):
            raise ValueError(
                "the radii of --stars are angles: give the distance or the redshift in --host"
            )
        record = in_host_frame({}, 1, host, args.cosmology)[1]
        radius = projected_length(radius, record, "projected_r")
    table = QTable({"projected_r": radius, "surface_density": density})
    if error is not None or (weight != 1).any():
        table["surface_density_error"] = density / weight**0.5 if error is None else error
    return table


def keep_reading(args: argparse.Namespace, option: str, reading: Any) -> None:
    """Keep the account of how the file of an ``option`` was read, for `show_readings`."""
    vars(args).setdefault("readings", {})[option] = reading


def show_readings(args: argparse.Namespace) -> None:
    """Print how the file of each option was read."""
    for option, reading in getattr(args, "readings", {}).items():
        if reading:
            print(f"The file of {option}:", reading, sep="\n", end="\n\n")


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `Tracers.read` that the parsed options describe."""
    from ..tracers.frames import default_frame
    from ..units import KMS, KPC

    options = table_options(args) | {
        "format": args.table_format,
        "host": args.host and _host(args.host),
        "cosmology": args.host and getattr(args, "cosmology", None),
    }
    if args.sun:
        radius, height, *velocity = args.sun
        if not abs(height) < 1 < radius < 100:
            raise ValueError(f"--sun takes R and Z in kpc, not {radius:g} and {height:g}")
        if velocity[1] < 100:
            raise ValueError(
                f"--sun takes the Sun's whole velocity: add the circular speed to {velocity[1]:g}"
            )
        options["frame"] = default_frame(
            galcen_distance=radius * KPC, z_sun=height * KPC, galcen_v_sun=velocity * KMS
        )
    return {name: value for name, value in options.items() if value is not None}


def in_kpc(values: Any) -> Any:
    """An option's number or numbers as a length, or None if it was not given."""
    from ..units import KPC

    return None if values is None else values * KPC


def number_or_text(text: str) -> float | str:
    """An option's word as a number, if it is one."""
    try:
        return float(text)
    except ValueError:
        return text


def pairs_of(given: list[str] | None, option: str) -> dict[str, str]:
    """An option's NAME=VALUE words as a dict."""
    pairs = {}
    for text in given or []:
        name, equals, value = text.partition("=")
        if not equals or name.strip() in pairs:
            raise ValueError(f"{option} takes NAME=VALUE, once for each name, not {text!r}")
        pairs[name.strip()] = value.strip()
    return pairs


def _host(words: list[str]) -> Any:
    import astropy.units as u

    words = " ".join(words).replace(",", " ").split()
    plain = [word for word in words if "=" not in word]
    named = pairs_of([word for word in words if "=" in word], "--host")
    if plain and plain[0][0].isalpha() and not named:
        return "".join(plain)
    names = ["ra", "dec", "distance", *["radial_velocity"] * (len(plain) != 5)]
    names += ["pm_ra_cosdec", "pm_dec"]
    forms = "M31, RA DEC KPC [KM/S] [PMRA PMDEC], RA DEC z=REDSHIFT, or distance=KPC"
    if len(plain) not in ((0, 2, 3, 4, 5, 6) if named else (3, 4, 5, 6)):
        raise ValueError(f"--host takes {forms}")
    given = dict(zip(names, plain, strict=False)) | named
    given |= {"redshift": given.pop("z")} if "z" in given else {}
    try:
        values = {key: u.Quantity(text) for key, text in given.items() if text != "median"}
    except (TypeError, ValueError):
        raise ValueError(f"--host takes {forms}, with numbers: not {' '.join(words)}") from None
    return {key: float(value) if value.unit == u.one else value for key, value in values.items()}
