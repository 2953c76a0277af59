"""A fit with measurement errors ignored, to show beside the true one."""

from dataclasses import dataclass

import astropy.units as u

from ..potentials.models.model import Model, checked_radii
from ..potentials.profiles.profile import Profile
from ..units import MSUN


@dataclass(frozen=True, eq=False)
class Uncorrected:  # numpydoc ignore=PR01
    """The same fit with measurement errors ignored: its ``parameters`` and its mass profile.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> true = opdf.studies.mocks.steady_state(halo, 100, [20, 300] * u.kpc, rng=1)
    >>> plain = opdf.fit(opdf.studies.mocks.observe(true, rng=1), opdf.NFW()).uncorrected
    >>> mass = plain.parameters["mass"]
    """

    parameters: dict[str, u.Quantity]
    profile: Profile

    @classmethod
    def of(cls, model: Model) -> "Uncorrected":
        """Take both from a model with no free parameter.

        Parameters
        ----------
        model : Model
            At the best fit.

        Returns
        -------
        Uncorrected
            Its parameters and profile.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> float(Uncorrected.of(halo).parameters["concentration"])
        10.0
        """
        return cls(model.parameters | model.derived(), model.profile)

    def enclosed_mass(self, r: u.Quantity) -> u.Quantity:
        """The total mass inside radius ``r``.

        Parameters
        ----------
        r : Quantity
            One radius or several.

        Returns
        -------
        Quantity
            In Msun.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> mass = Uncorrected.of(halo).enclosed_mass(50 * u.kpc)
        """
        return self.profile.mass(checked_radii(r)) * MSUN
