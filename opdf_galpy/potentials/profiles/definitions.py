"""Where a halo ends: the mean density inside its virial radius."""

import copy
import re
from typing import Any

import astropy.units as u
import numpy as np

from ...units import KMS, KPC, MSUN, G, number
from .profile import Profile

_NAME = re.compile(r"m?(?:(\d+\.?\d*)[ _]?(c|crit|critical|m|mean)|vir|virial|bn98)")
_DENSITY = MSUN / KPC**3
# Written out, because astropy.cosmology takes seconds to import.
_PLANCK18 = {"name": "Planck18", "H0": 67.66, "Om0": 0.30966, "Ode0": 0.6888463055445441}
_RADII = np.logspace(-8, 8, 65)


class MassDefinition:
    """The overdensity that defines a halo's mass and radius.

    Parameters
    ----------
    name : str
        A multiple of the critical density ("200c", "500c") or of the mean density of matter
        ("200m", "354m"), or "vir" for the overdensity of Bryan & Norman (1998).
    cosmology : astropy.cosmology.FLRW, str or dict, optional
        A cosmology, the name of one that astropy ships, or a snapshot's ``meta["cosmology"]``:
        H0 in km/s/Mpc, Om0 and Ode0. By default Planck18, or in a fit that of the snapshot.
    redshift : float, optional
        The halo's redshift: by default 0, or in a fit that of the tracers' snapshot.
        Radii are always physical, not comoving.

    Attributes
    ----------
    density : float
        The mean density inside the virial radius, in Msun / kpc³.

    Examples
    --------
    >>> round(MassDefinition("200c").radius(1e12), 1)  # kpc, from Msun
    211.0
    """

    def __init__(self, name: str = "200c", cosmology: Any = None, redshift: Any = None) -> None:
        self._given = cosmology, redshift  # for `at_redshift`
        redshift = 0.0 if redshift is None else redshift
        self.redshift = number(getattr(redshift, "value", redshift), u.one, "redshift")
        if self.redshift < 0:
            raise ValueError(f"redshift must be zero or more, not {redshift}")
        self.cosmology, self._critical, self._matter = _background(cosmology, self.redshift)
        self.name, self.density = self._parse(name)

    def _parse(self, name: str) -> tuple[str, float]:
        match = _NAME.fullmatch(str(name).strip().lower())
        if not match or (match[1] and not float(match[1])):
            raise ValueError(
                f"{name!r} is not a mass definition: give a multiple of the critical density "
                "('200c') or of the mean density ('200m'), or 'vir' for Bryan & Norman's"
            )
        if match[1]:
            multiple, kind = float(match[1]), match[2][0]
            density = multiple * self._critical * (self._matter if kind == "m" else 1)
            return f"{multiple:.10g}{kind}", density
        x = self._matter - 1
        if abs(self.cosmology["Om0"] + self.cosmology["Ode0"] - 1) < 0.01:
            return "vir", (18 * np.pi**2 + 82 * x - 39 * x**2) * self._critical
        if self.cosmology["Ode0"] == 0:
            return "vir", (18 * np.pi**2 + 60 * x - 32 * x**2) * self._critical
        raise ValueError(
            "Bryan & Norman's overdensity holds for a flat cosmology or one without dark energy: "
            "for this one give a multiple, such as '200c'"
        )

    def renamed(self, name: str) -> "MassDefinition":
        """Another definition in the same cosmology, at the same redshift.

        Parameters
        ----------
        name : str
            Such as "200m" or "vir".

        Returns
        -------
        MassDefinition
            A new one.

        Examples
        --------
        >>> import opdf_galpy as opdf
        >>> print(opdf.MassDefinition().renamed("vir"))
        vir, Planck18, z = 0
        """
        other = copy.copy(self)
        other.name, other.density = self._parse(name)
        return other

    def at_redshift(self, redshift: float | None, cosmology: Any = None) -> "MassDefinition":
        """The same definition at this redshift and in this cosmology, where it was given none.

        Parameters
        ----------
        redshift : float or None
            That of the halo, if it is known.
        cosmology : astropy.cosmology.FLRW or str, optional
            That of the halo, if it is known.

        Returns
        -------
        MassDefinition
            A new one, or this one.

        Examples
        --------
        >>> import opdf_galpy as opdf
        >>> opdf.MassDefinition().at_redshift(0).redshift
        0.0
        """
        pairs = list(zip(self._given, (cosmology, redshift), strict=True))
        if not any(own is None and new is not None for own, new in pairs):
            return self
        return MassDefinition(self.name, *(new if own is None else own for own, new in pairs))

    def radius(self, mass: Any) -> Any:
        """The virial radius of a halo.

        Parameters
        ----------
        mass : float or ndarray
            The virial mass, in Msun.

        Returns
        -------
        float or ndarray
            The radius, in kpc.

        Examples
        --------
        >>> import opdf_galpy as opdf
        >>> round(opdf.MassDefinition().radius(1e12))
        211
        """
        return (mass / (4 * np.pi / 3 * self.density)) ** (1 / 3)

    def solve(self, profile: Profile) -> tuple[float, float]:
        """A profile's virial mass and radius, or NaN if its density never falls through ours.

        Parameters
        ----------
        profile : Profile
            Such as the ``profile`` of a model with nothing free.

        Returns
        -------
        mass : float
            In Msun.
        radius : float
            In kpc.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> round(opdf.MassDefinition().solve(opdf.NFW(1e12 * u.Msun, 10).profile)[1])
        211
        """
        from scipy.optimize import brentq

        sphere = 4 * np.pi / 3 * self.density
        dense = np.flatnonzero(profile.mass(_RADII) > sphere * _RADII**3)
        if not len(dense) or dense[-1] == len(_RADII) - 1:
            return np.nan, np.nan
        low, high = _RADII[dense[-1] : dense[-1] + 2]
        radius = brentq(lambda r: profile.mass(r) / (sphere * r**3) - 1, low, high, xtol=1e-20)
        return sphere * radius**3, radius

    @property
    def meta(self) -> dict[str, Any]:
        """The definition as plain values. The critical density is in Msun / kpc³."""
        return {
            "definition": self.name,
            "cosmology": dict(self.cosmology),
            "redshift": self.redshift,
            "critical_density": self._critical,
            "matter_fraction": self._matter,
        }

    @classmethod
    def from_meta(cls, meta: dict[str, Any]) -> "MassDefinition":
        """The definition whose `meta` this is.

        Parameters
        ----------
        meta : dict
            The record of a definition.

        Returns
        -------
        MassDefinition
            An equal one.

        Examples
        --------
        >>> import opdf_galpy as opdf
        >>> print(opdf.MassDefinition.from_meta(opdf.MassDefinition().meta))
        200c, Planck18, z = 0
        """
        self = cls(redshift=0)
        self.cosmology, self.redshift = dict(meta["cosmology"]), meta["redshift"]
        self._given = self.cosmology, self.redshift
        self._critical, self._matter = meta["critical_density"], meta["matter_fraction"]
        return self.renamed(meta["definition"])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MassDefinition) and self.meta == other.meta

    def __hash__(self) -> int:
        return hash((self.name, self.density))

    def __repr__(self) -> str:
        return f"<MassDefinition {self}>"

    def __str__(self) -> str:
        label = self.cosmology["name"] or "H0 = {H0:g}, Om0 = {Om0:g}".format(**self.cosmology)
        return f"{self.name}, {label}, z = {self.redshift:g}"


def as_definition(definition: Any, cosmology: Any, redshift: float | None) -> MassDefinition:
    """The definition that a model's three keywords describe."""
    if not isinstance(definition, MassDefinition):
        name = "200c" if definition is None else definition
        return MassDefinition(name, cosmology, redshift)
    if cosmology is not None or redshift is not None:
        raise ValueError(
            "a MassDefinition has its own cosmology and redshift: set them there, or give the "
            f"definition by its name, {definition.name!r}"
        )
    return definition


def hubble_rate(cosmology: dict[str, Any], redshift: float) -> float:
    """H(z) in km/s/kpc from a cosmology's record, with no radiation, as simulations have it."""
    x, matter, vacuum = 1 + redshift, cosmology["Om0"], cosmology["Ode0"]
    w0, wa = cosmology.get("w0", -1.0), cosmology.get("wa", 0.0)
    dark = vacuum * x ** (3 * (1 + w0 + wa)) * np.exp(-3 * wa * redshift / x)
    growth = matter * x**3 + (1 - matter - vacuum) * x**2 + dark
    return float(cosmology["H0"] / 1000 * growth**0.5)


def _background(cosmology: Any, redshift: float) -> tuple[dict[str, Any], float, float]:
    """A cosmology's record, and its critical density and matter fraction at a redshift."""
    if cosmology in (None, "Planck18") and redshift == 0:
        cosmology = _PLANCK18
    if isinstance(cosmology, dict) and cosmology.keys() >= {"H0", "Om0", "Ode0"}:
        hubble, today = hubble_rate(cosmology, redshift), hubble_rate(cosmology, 0)
        matter = cosmology["Om0"] * (1 + redshift) ** 3 * (today / hubble) ** 2
        return {"name": None} | cosmology, float(3 * hubble**2 / (8 * np.pi * G)), matter
    cosmology = cosmology_named(cosmology)
    record = {"name": cosmology.name, "H0": float(cosmology.H0.to_value(KMS / u.Mpc))}
    keys = ["Om0", "Ode0", *(key for key in cosmology.parameters if key.startswith("w"))]
    record |= {key: float(getattr(cosmology, key)) for key in keys}
    critical = cosmology.critical_density(redshift).to_value(_DENSITY)
    return record, float(critical), float(cosmology.Om(redshift))


def cosmology_named(cosmology: Any) -> Any:
    """The astropy cosmology that is given or named; by default Planck18."""
    from astropy.cosmology import FLRW, realizations

    cosmology = "Planck18" if cosmology is None else cosmology
    if isinstance(cosmology, str):
        known = {name.lower(): name for name in realizations.available}
        cosmology = getattr(realizations, known.get(cosmology.lower(), ""), cosmology)
    if not isinstance(cosmology, FLRW):
        raise ValueError(
            f"cosmology must be an astropy cosmology or one of "
            f"{', '.join(realizations.available)}, not {cosmology!r}"
        )
    return cosmology
