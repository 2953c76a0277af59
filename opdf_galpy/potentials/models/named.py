"""The haloes and baryons that the command line offers by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..libraries.adapter import as_profile
from ..libraries.probing import library
from .core_nfw import CoreNFW
from .milky_way import NAMES, mw_baryons
from .model import Model
from .nfw import NFW
from .parameters import Free
from .shape import Shape
from .template import Template
from .zhao import GeneralisedNFW, Zhao

EINASTO_ALPHA = 0.17
# Where a Burkert density has slope -2, in core radii: the real root of x³ = x + 2.
_BURKERT = 1.5213797068045676


def _halo(label: str, cls: str, arguments: dict[str, float], r_s: float, **options: Any) -> Model:
    """A galpy class, whose slope -2 radius is ``r_s`` kpc, in mass and concentration."""
    potential = getattr(library("galpy").gp, cls)(**arguments, ro=1.0, vo=100.0)
    shape = Shape(label, as_profile(potential), r_s)
    return Template(shape, **{"mass": Free(), **options})


#: Each takes the keywords of `NFW`.
HALOES: dict[str, Callable[..., Model]] = {
    "nfw": NFW,
    "gnfw": GeneralisedNFW,
    "corenfw": CoreNFW,
    "zhao": Zhao,
    "einasto": partial(
        _halo,
        f"Einasto (alpha = {EINASTO_ALPHA})",
        "EinastoPotential",
        {"rm2": 1.0, "n": 1 / EINASTO_ALPHA},
        1.0,
    ),
    "hernquist": partial(_halo, "Hernquist", "HernquistPotential", {"a": 2.0}, 1.0),
    "burkert": partial(_halo, "Burkert", "BurkertPotential", {"a": 1.0}, _BURKERT),
    "plummer": partial(_halo, "Plummer", "PlummerPotential", {"b": 1.0}, (2 / 3) ** 0.5),
}
BARYONS: dict[str, Callable[[], Model | None]] = {
    **{name: partial(mw_baryons, name) for name in NAMES},
    "none": lambda: None,
}
