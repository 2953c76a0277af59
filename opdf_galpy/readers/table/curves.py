"""A file that tabulates one quantity against radius: a speed, a completeness or a mass."""

from typing import Any

import astropy.units as u

from ...files import PathLike
from ...units import KPC
from . import questions
from .formats import read_table
from .reading import Reader, Reading
from .vocabulary import CURVE


def curve_of(path: PathLike, name: str, **options: Any) -> tuple[list[u.Quantity], Reading]:
    """Return the radii, the field ``name`` and any error that it needs; and how they were read."""
    reader = Reader(read_table(path), CURVE, **options)
    questions.ask_about_objects(reader)
    radius, *rest = reader.checked(reader.filled("r") | reader.filled(name)).values()
    if len(rest) == 1 and not CURVE[name].exact:
        raise reader.columns.absent(f"{name}_error", f"no error of {name}")
    return [radius * KPC, *(values * CURVE[name].unit for values in rest)], reader.reading
