"""The baryons of published models of the Milky Way."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ...units import G
from ..libraries.adapter import as_profile, spherical_average
from ..libraries.probing import library
from ..libraries.terms import Term
from ..profiles.profile import FlattenedProfile, Profile
from .component import Constant, terms_of
from .model import Model
from .parameters import Values


class _Disc(NamedTuple):
    """Σ = ``level`` exp(-``hole`` / R - R / ``length``), in Msun / pc² and kpc.

    Its vertical profile is exp(-|z| / ``height``) or, for gas, sech²(z / 2 ``height``).
    """

    level: float
    length: float
    height: float
    hole: float = 0.0
    gas: bool = False

    def density(self, radius: Any, z: Any) -> Any:
        """In Msun / kpc³."""
        fall = np.exp(-np.abs(z) / self.height)
        vertical = (fall / (1 + fall) ** 2 if self.gas else fall / 2) / self.height
        radial = np.exp(-self.hole / np.maximum(radius, 1e-30) - radius / self.length)
        return 1e6 * self.level * radial * vertical


def _expanded(discs: list[_Disc], bulge_density: float, ro: float, vo: float) -> list[Any]:
    """Discs, and a bulge of this central density in Msun / pc³, as galpy's expansions.

    The parameters are those of galpy's own models, whose larger expansions of the discs take five
    times as long to make and differ by 0.3% in the force.
    """
    gp, natural = library("galpy").gp, G * ro**2 / vo**2  # the second is 1 Msun / kpc³

    def bulge(radius: Any, z: Any) -> Any:
        r = ro * np.hypot(radius, z / 0.5)
        return natural * 1e9 * bulge_density * (1 + r / 0.075) ** -1.8 * np.exp(-((r / 2.1) ** 2))

    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        disc = gp.DiskSCFPotential(
            dens=lambda radius, z: natural * sum(d.density(ro * radius, ro * z) for d in discs),
            Sigma=[
                {
                    "amp": natural * 1e6 * d.level / ro,
                    "h": d.length / ro,
                    "Rhole": d.hole / ro,
                    "type": "exp",
                }
                for d in discs
            ],
            hz=[{"type": "sech2" if d.gas else "exp", "h": d.height / ro} for d in discs],
            a=1.0,
            N=16,
            L=15,
            ro=ro,
            vo=vo,
        )
        terms = gp.scf_compute_coeffs_axi(bulge, 20, 10, a=0.1)[0]
    return [spherical_average([disc, gp.SCFPotential(Acos=terms, a=0.1, ro=ro, vo=vo)])]


def _galpys_mw2014() -> list[Any]:
    bulge, disc, _ = (part * 1.0 for part in library("galpy").gp.MWPotential2014)
    # The model is defined for these scales, whatever galpy is configured to use.
    for part in bulge, disc:
        part.turn_physical_on(ro=8.0, vo=220.0)
    return [bulge, spherical_average(disc)]


class _MW2014(Constant):
    """It is the command's default, and galpy takes seconds to import: that waits for an export."""

    def __init__(self) -> None:
        r, (y, weights) = np.geomspace(1e-6, 1e6, 1400), np.polynomial.legendre.leggauss(96)
        cosines, weights = ((y + 1) / 2) ** 4, 2 * weights * ((y + 1) / 2) ** 3

        def disc(r: Any, cosine: Any) -> Any:  # r² times the radial force of a unit GM
            z, height = r * cosine, np.hypot(r * cosine, 0.28)
            return r * (r * r + 3 * z * z / height) / (r * r - z * z + (3 + height) ** 2) ** 1.5

        def bulge(r: Any) -> Any:
            return special.gammainc(0.6, (r / 1.9) ** 2)

        inside = 8 * 220**2 / G  # of which the two have 5% and 60% of the pull at 8 kpc
        round_, rate = 0.05 * inside * bulge(r) / bulge(8), 0.6 * inside / disc(8, 0)
        masses = round_ + rate * disc(r[:, None], cosines) @ weights, round_ + rate * disc(r, 0)
        super().__init__(
            "MWPotential2014's bulge and averaged disc", None, FlattenedProfile(r, *masses)
        )

    def terms(self, values: Values, profile: Profile) -> list[Term]:
        self._terms = self._terms or terms_of(as_profile(_galpys_mw2014()), self.label)
        return self._terms


def _mcmillan17() -> tuple[str, list[Any]]:
    stars = [_Disc(896, 2.5, 0.3), _Disc(183, 3.02, 0.9)]
    gas = [_Disc(53.1, 7, 0.085, 4, gas=True), _Disc(2180, 1.5, 0.045, 12, gas=True)]
    return "McMillan17's averaged bulge and discs", _expanded(stars + gas, 98.4, 8.21, 233.1)


def _cautun20() -> tuple[str, list[Any]]:
    ro, vo = 8.122, 229.0
    stars = [_Disc(731, 2.63, 0.3), _Disc(101, 3.8, 0.9)]
    gas = [_Disc(53, 7, 0.085, 4, gas=True), _Disc(2200, 1.5, 0.045, 12, gas=True)]
    # At R200 = 219 kpc, the hot gas is 0.19 of the cosmic share of 200 critical densities.
    density = 0.19 * (4.825 / 30.7) * 200 * 127.5 * G * ro**2 / vo**2
    hot = library("galpy").gp.PowerSphericalPotentialwCutoff(
        amp=density, alpha=1.46, r1=219 / ro, rc=2 * 219 / ro, ro=ro, vo=vo
    )
    parts = [*_expanded(stars + gas, 103, ro, vo), hot]
    return "Cautun20's hot gas and averaged bulge and discs", parts


def _mw2022() -> tuple[str, list[Any]]:
    galaxy = library("gala").gp.MilkyWayPotential(version="v2")
    parts = [galaxy["nucleus"], galaxy["bulge"], spherical_average(galaxy["disk"])]
    return "MilkyWayPotential2022's nucleus, bulge and averaged disc", parts


MILKY_WAYS: dict[str, Callable[[], tuple[str, list[Any]]]] = {
    "mcmillan17": _mcmillan17,
    "cautun20": _cautun20,
    "mw2022": _mw2022,
}
NAMES = ("mw2014", *MILKY_WAYS)
_FULL_NAMES = {"mwpotential2014": "mw2014", "milkywaypotential2022": "mw2022"}


@cache
def _baryons(key: str) -> Model:
    if key in MILKY_WAYS:
        label, parts = MILKY_WAYS[key]()
        baryons = Constant(label, None, as_profile(parts))
    else:
        baryons = _MW2014()
    baryons.darkness = -1
    return Model(baryons)


def mw_baryons(name: str = "mw2014") -> Model:
    """The baryons of a model of the Milky Way, fixed, to add to a halo.

    Tracers feel their average over spheres. Circular velocities and exports have the discs.

    Parameters
    ----------
    name : str, optional
        "mw2014" is the bulge and disc of galpy's MWPotential2014, and "mw2022" the nucleus, bulge
        and disc of gala's MilkyWayPotential2022. "mcmillan17" and "cautun20" are the bulge and
        the discs of stars and gas of galpy's McMillan17 and Cautun20; the second has hot gas too.

    Returns
    -------
    Model
        It has no free parameter, and no dark matter.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> opdf.mw_baryons().circular_velocity(8 * u.kpc).round()
    <Quantity 177. km / s>
    """
    key = _FULL_NAMES.get(str(name).lower(), str(name).lower())
    if key not in NAMES:
        raise ValueError(f"{name!r} is not one of the Milky Way's models: {', '.join(NAMES)}")
    return _baryons(key)
