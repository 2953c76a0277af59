"""The part of a result that gives profiles of the potential, each with its band."""

from typing import Any

import astropy.units as u
import numpy as np

from ..core import Array
from ..potentials.models.model import Model
from ..potentials.profiles.cones import cone
from ..units import KPC, MSUN, check_level, strip

MAX_RADII = 10_000


def radii_of(r: u.Quantity) -> Array:
    """Radii in kpc, checked."""
    radii = strip(r, KPC, "r")
    if radii.size > MAX_RADII or not np.all((radii >= 0) & (radii < np.inf)):
        raise ValueError(f"r must be at most {MAX_RADII:,} finite radii, none negative")
    return radii


class Bands:
    """The methods of `FitResult` that take radii or angles."""

    best_model: Model
    meta: dict[str, Any]
    _uncertainty: Any

    def enclosed_mass(self, r: u.Quantity) -> u.Quantity:
        """The total mass inside radius ``r``.

        Parameters
        ----------
        r : Quantity
            One radius or several.

        Returns
        -------
        Quantity
            The mass at the best fit, in Msun.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> mass = result.enclosed_mass([50, 100] * u.kpc)
        """
        return self.best_model.enclosed_mass(r)

    def enclosed_mass_interval(
        self, r: u.Quantity, level: float = 0.683, *, statistical: bool = False
    ) -> tuple[u.Quantity, u.Quantity]:
        """The confidence interval of the total mass inside each radius.

        Parameters
        ----------
        r : Quantity
            One radius or several.
        level : float, optional
            The probability that the interval holds.
        statistical : bool, optional
            Leave out a real system's scatter, and any error of the host's distance.

        Returns
        -------
        tuple of Quantity
            The low and the high end at each radius, in Msun. An open end is zero or infinite.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> low, high = result.enclosed_mass_interval([50, 100] * u.kpc)
        """
        of = "statistical" if statistical and "scatter" in self.meta else "mass"
        return self._band(r, level, of, self.enclosed_mass)

    def circular_velocity(self, r: u.Quantity) -> u.Quantity:
        """The speed of a circular orbit in the plane z = 0.

        Parameters
        ----------
        r : Quantity
            One radius or several.

        Returns
        -------
        Quantity
            The speed at the best fit, in km/s.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> speed = result.circular_velocity(8.2 * u.kpc)
        """
        return self.best_model.circular_velocity(r)

    def circular_velocity_interval(
        self, r: u.Quantity, level: float = 0.683
    ) -> tuple[u.Quantity, u.Quantity]:
        """The confidence interval of the circular velocity at each radius.

        Parameters
        ----------
        r : Quantity
            One radius or several.
        level : float, optional
            The probability that the interval holds.

        Returns
        -------
        tuple of Quantity
            The low and the high end at each radius, in km/s. An open end is zero or infinite.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> low, high = result.circular_velocity_interval(8.2 * u.kpc)
        """
        return self._band(r, level, "speed", self.circular_velocity)

    def density(self, r: u.Quantity, *, dark: bool = False) -> u.Quantity:
        """The total density at radius ``r``, averaged over the sphere.

        Parameters
        ----------
        r : Quantity
            One radius or several, above zero.
        dark : bool, optional
            Take the dark matter alone, without the stars or other baryons.

        Returns
        -------
        Quantity
            The density at the best fit, in Msun / kpc³.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> density = result.density([50, 100] * u.kpc)
        """
        if not np.all(radii := radii_of(r)):
            raise ValueError("r must be above zero for a density")
        profile = self.best_model.dark_profile if dark else self.best_model.profile
        return profile.density(radii) * MSUN / KPC**3

    def density_interval(
        self, r: u.Quantity, level: float = 0.683, *, dark: bool = False
    ) -> tuple[u.Quantity, u.Quantity]:
        """The confidence interval of the `density` at each radius.

        Parameters
        ----------
        r : Quantity
            One radius or several, above zero.
        level : float, optional
            The probability that the interval holds.
        dark : bool, optional
            Take the dark matter alone, without the stars or other baryons.

        Returns
        -------
        tuple of Quantity
            The low and the high end, in Msun / kpc³. An open end is zero or infinite.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> low, high = result.density_interval([50, 100] * u.kpc)
        """
        low, high = self.density(r, dark=dark) * self._ratios(r, level, "dark " * dark + "density")
        return low, high

    def density_slope(self, r: u.Quantity, *, dark: bool = False) -> Array:
        """The logarithmic slope of the `density`, d ln ρ / d ln r: -1 in a cusp like NFW's.

        Parameters
        ----------
        r : Quantity
            One radius or several, above zero.
        dark : bool, optional
            Take the dark matter alone, without the stars or other baryons.

        Returns
        -------
        ndarray
            The slope at the best fit.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> slope = result.density_slope(50 * u.kpc)
        """
        inner, outer = (self.density(r * np.exp(step), dark=dark).value for step in (-1e-3, 1e-3))
        return np.log(outer / inner) / 2e-3

    def density_slope_interval(
        self, r: u.Quantity, level: float = 0.683, *, dark: bool = False
    ) -> tuple[Array, Array]:
        """The confidence interval of the `density_slope` at each radius.

        Parameters
        ----------
        r : Quantity
            One radius or several, above zero.
        level : float, optional
            The probability that the interval holds.
        dark : bool, optional
            Take the dark matter alone, without the stars or other baryons.

        Returns
        -------
        tuple of ndarray
            The low and the high end. An open end is infinite.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> low, high = result.density_slope_interval(50 * u.kpc)
        """
        slope = self.density_slope(r, dark=dark)
        with np.errstate(divide="ignore"):
            low, high = slope + np.log(self._ratios(r, level, "dark " * dark + "slope"))
        return low, high

    def j_factor(self, angle: u.Quantity, *, distance: Any = None) -> u.Quantity:
        """The dark matter's ∫ ρ² dℓ dΩ, which sets the flux from its annihilation.

        Parameters
        ----------
        angle : Quantity
            The half-angle of the cone, or several.
        distance : Quantity, optional
            By default the host's, with any error that it was given.

        Returns
        -------
        Quantity
            At the best fit, in GeV² cm⁻⁵.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> value = result.j_factor(0.5 * u.deg, distance=10 * u.Mpc)
        """
        return self.best_model.j_factor(angle, self._distance(distance))

    def j_factor_interval(
        self, angle: u.Quantity, level: float = 0.683, *, distance: Any = None
    ) -> tuple[u.Quantity, u.Quantity]:
        """The confidence interval of the `j_factor` at each angle.

        Parameters
        ----------
        angle : Quantity
            The half-angle of the cone, or several.
        level : float, optional
            The probability that the interval holds.
        distance : Quantity, optional
            By default the host's, with any error that it was given.

        Returns
        -------
        tuple of Quantity
            The low and the high end, in GeV² cm⁻⁵. An open end is zero or infinite.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> low, high = result.j_factor_interval(0.5 * u.deg, distance=10 * u.Mpc)
        """
        return self._cone_band(self.j_factor(angle, distance=distance), angle, level, distance, "j")

    def d_factor(self, angle: u.Quantity, *, distance: Any = None) -> u.Quantity:
        """The dark matter's ∫ ρ dℓ dΩ, which sets the flux from its decay.

        Parameters
        ----------
        angle : Quantity
            The half-angle of the cone, or several.
        distance : Quantity, optional
            By default the host's, with any error that it was given.

        Returns
        -------
        Quantity
            At the best fit, in GeV cm⁻².

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> value = result.d_factor(0.5 * u.deg, distance=10 * u.Mpc)
        """
        return self.best_model.d_factor(angle, self._distance(distance))

    def d_factor_interval(
        self, angle: u.Quantity, level: float = 0.683, *, distance: Any = None
    ) -> tuple[u.Quantity, u.Quantity]:
        """The confidence interval of the `d_factor` at each angle.

        Parameters
        ----------
        angle : Quantity
            The half-angle of the cone, or several.
        level : float, optional
            The probability that the interval holds.
        distance : Quantity, optional
            By default the host's, with any error that it was given.

        Returns
        -------
        tuple of Quantity
            The low and the high end, in GeV cm⁻². An open end is zero or infinite.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> low, high = result.d_factor_interval(0.5 * u.deg, distance=10 * u.Mpc)
        """
        return self._cone_band(self.d_factor(angle, distance=distance), angle, level, distance, "d")

    def _distance(self, given: Any) -> u.Quantity:
        hosts = (each["source"].get("host") or {} for each in self.meta["populations"])
        known = [host["distance"] * KPC for host in hosts if "distance" in host]
        if given is None and not known:
            raise ValueError(
                "the tracers have no host whose distance is known: give distance=, or read them "
                'with host={"distance": KPC} (--host distance=KPC)'
            )
        return known[0] if given is None else given

    def _cone_band(
        self, best: u.Quantity, angle: u.Quantity, level: float, distance: Any, of: str
    ) -> tuple[u.Quantity, u.Quantity]:
        angles, away = cone(angle, self._distance(distance))
        low, high = best * self._ratios(away * np.sin(angles) * KPC, level, of)
        return low, high

    def _ratios(self, r: u.Quantity, level: float, of: str) -> Array:
        """The ends of a band over the best fit's profile."""
        check_level(level)
        radii = radii_of(r)
        return self._uncertainty.band(radii.ravel(), level, of).reshape(2, *radii.shape)

    def _band(self, r: u.Quantity, level: float, of: str, best: Any) -> tuple[Any, Any]:
        ratios, middle = self._ratios(r, level, of), best(r)
        low, high = middle * np.where(middle > 0, np.sqrt(ratios) if of == "speed" else ratios, 1)
        return low, high
