"""The words and ticks on axes."""

from typing import Any

import astropy.units as u
import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, NullLocator

from .axes import plain

RADIUS = "$r$ [kpc]"
PROJECTED = "$R$ [kpc]"
MASS = r"$M({<}r)$ [$\mathrm{M_\odot}$]"
MASS_RATIO = r"$M({<}r)\,/\,M_\mathrm{true}({<}r)$"
DENSITY = r"$\rho$ [$\mathrm{M_\odot\,kpc^{-3}}$]"
SPEED = r"$v_\mathrm{c}$ [$\mathrm{km\,s^{-1}}$]"
GUIDE: dict[str, Any] = {"color": "0.3", "linewidth": 0.8, "linestyle": "--"}
POINTS: dict[str, Any] = {"fmt": "o", "markersize": 3.5, "linewidth": 0.9, "zorder": 3}
LEGEND: dict[str, Any] = {"edgecolor": "none", "framealpha": 0.85, "fontsize": "small"}


def with_unit(name: str, unit: u.UnitBase) -> str:
    """A parameter's name as plain text, and its unit in brackets."""
    words = plain(name.replace("_", " "))
    return words if unit == u.one else f"{words} [{unit:latex_inline}]"


def _number(value: float, _: object = None) -> str:
    digits, _, power = f"{value:.5g}".partition("e")
    if not power:
        return digits
    return "$" + (rf"{digits}{{\times}}" if digits != "1" else "") + f"10^{{{int(power)}}}$"


def log_ticks(axis: Axis) -> None:
    """Give a logarithmic axis a few plain labels, however short its range is."""
    low, high = axis.get_view_interval()
    decades = np.log10(high / low)
    if decades < 0.55:
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axis.set_minor_locator(NullLocator())
    elif decades < 0.9:
        axis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    elif decades < 2.2:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 1.5 else (1, 3)))
    axis.set_major_formatter(FuncFormatter(_number))
    axis.set_minor_formatter(NullFormatter())
