"""The result of `tracer_mass`."""

from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable

from ..tracers.naming import by_name, listing, names_of
from ..tracers.rows import counted
from ..tracers.tracers import Tracers
from ..units import KMS, KPC, MSUN, check_level
from . import display
from .power_law_test import ScaleFreeTest, check_power_laws
from .settings import Settings
from .slopes import Measured
from .solve import density_slope, solve

REFERENCES = (
    "Watkins, Evans & An 2010, arXiv:1002.4565",
    "Di Cintio et al. 2012, arXiv:1204.0005",
)
FAR = 1.25  # r_out is remarked on if it differs from the outermost radius by this factor


class MassEstimate:  # numpydoc ignore=PR01
    """A mass from a scale-free estimator, with its errors. Print it for a summary.

    Attributes
    ----------
    mass, error, r_out : Quantity
        The total mass inside ``r_out``, and its standard error from all causes.
    estimator, velocity, cut : str
        What was used; see `tracer_mass`.
    alpha, beta, gamma : float
        The slopes, given or measured.
    slope_errors, sensitivities : named tuple of alpha, beta and gamma
        The slopes' errors, and the derivatives of ln(mass) by them.
    budget : dict of Quantity
        The error from each of sampling, measurement, alpha, beta and gamma alone. A slope that
        is measured from the sample is correlated with the sampling error, which ``error`` allows
        for, so the parts need not add to it in quadrature.
    n_tracers : int
        The number of tracers used.
    effective_tracers : float
        The number of independent tracers of equal weight that would be as precise.
    references : list of str
        The papers to cite.

    Examples
    --------
    >>> import opdf_galpy as opdf
    >>> tracers = opdf.studies.mocks.scale_free(0.5, 0.0, 2.5, 500, rng=1)
    >>> estimate = opdf.tracer_mass(tracers, alpha=0.5)
    >>> estimate.estimator, estimate.n_tracers
    ('FIE', 500)
    """

    def __init__(self, tracers: Tracers, settings: Settings) -> None:
        self._tracers, self._settings = tracers, settings
        self._solution = found = solve(tracers, settings)
        self.estimator, self.velocity, self.cut = found.form[:3]
        self.mass, self.r_out = found.terms.mass * MSUN, found.r_out * KPC
        self.error = found.error * self.mass
        self.alpha, self.beta, self.gamma = found.slopes
        self.slope_errors, self.sensitivities = found.slope_errors, found.terms.sensitivities
        self.budget = {cause: part * self.mass for cause, part in found.budget.items()}
        self.n_tracers, self.effective_tracers = len(found.radius), found.rows.effective_units()
        self.references = list(REFERENCES)

    def interval(self, level: float = 0.683) -> tuple[u.Quantity, u.Quantity]:
        """Return a confidence interval. It is even in ln(mass), and widened for small samples.

        Parameters
        ----------
        level : float, optional
            The probability that the interval holds.

        Returns
        -------
        tuple of Quantity
            The low and the high end, in Msun.

        Examples
        --------
        >>> import opdf_galpy as opdf
        >>> tracers = opdf.studies.mocks.scale_free(0.5, 0.0, 2.5, 500, rng=1)
        >>> estimate = opdf.tracer_mass(tracers, alpha=0.5)
        >>> low, high = estimate.interval(0.954)
        """
        check_level(level)
        low, high = self._solution.interval(level)
        return low * MSUN, high * MSUN

    @cached_property
    def uncorrected_mass(self) -> u.Quantity:
        """The mass that ``errors=False`` gives; NaN if those settings give none."""
        with suppress(ValueError):
            return solve(self._tracers, self._settings._replace(errors=False)).terms.mass * MSUN
        return np.nan * MSUN

    @property
    def shares(self) -> QTable:
        """Each tracer used: its radius, speed, final weight and share of the mass."""
        found = self._solution
        return QTable(
            {
                "name": self._names(slice(None)),
                "radius": found.radius * KPC,
                "speed": np.sqrt(found.squares.measured) * KMS,
                "weight": found.rows.weight,
                "share": self._shares,
            }
        )

    @property
    def left_out(self) -> dict[str, str]:
        """The rows that were not used, with the reason."""
        tracers, found = self._tracers, self._solution
        reasons = tracers.gaps(*found.form.needs)
        for what, values in [("weight", tracers.weights), ("membership", tracers.membership)]:
            if values is not None:
                none = np.flatnonzero(values == 0).tolist()
                reasons = dict.fromkeys(none, f"{what} of zero") | reasons
        return tracers.excluded | by_name(tracers.rows, reasons)

    @cached_property
    def scale_free_test(self) -> ScaleFreeTest:
        """Whether the sample follows the power laws that the estimator assumes."""
        found, density = self._solution, self._density
        radius = getattr(self._tracers, found.form.selected_in).value[found.rows.at]
        # Only against the radius that the sample was cut in should the masses show no trend.
        in_3d = found.form.selected_in == "r"
        comparable = in_3d or self._tracers.projected_window or self.cut == "projected"
        known = comparable and np.all(radius > 0) and found.rows.enough()
        # The error of an alpha that was fitted to a profile is the very bend that is tested for.
        slack = 0.0 if found.alpha_range else found.slope_errors.alpha
        bend = density and density[1:]
        return check_power_laws(
            radius if known else None, found.terms.masses, found.rows, slack, bend
        )

    @property
    def notes(self) -> list[str]:
        """What to know before quoting the mass."""
        found, settings, tracers, notes = self._solution, self._settings, self._tracers, []
        outermost = found.radius.max()
        if not 1 / FAR < found.r_out / outermost < FAR:
            notes.append(
                f"The outermost tracer is at {outermost:.4g} kpc; the power law carries the mass "
                f"to r_out = {found.r_out:.4g} kpc."
            )
        if settings.gamma is not None and self._density:
            fitted = self._density[0]
            if abs(fitted.value - self.gamma) > 3 * np.hypot(fitted.error, settings.gamma_error):
                notes.append(f"The radii give gamma = {fitted.value:.2f} ± {fitted.error:.2f}.")
        exact = [name for name, error in self.slope_errors._asdict().items() if error == 0]
        if exact:
            notes.append(f"Taken as exact, and so missing from the error: {', '.join(exact)}.")
        if not -2 <= self.alpha <= 1 + 1e-6:
            notes.append("No positive density gives an alpha above 1, nor a falling one below -2.")
        if tracers.membership is not None:
            notes.append("Each tracer is weighted by its chance of being a member.")
        given = 1.0 if (weight := counted(tracers.rows)) is None else weight[found.rows.at]
        damped = np.flatnonzero(found.rows.weight < given)
        if len(damped):
            notes.append(
                "Errors above the typical speed lower the weight of "
                f"{listing(self._names(damped))}."
            )
        if not found.rows.enough():
            notes.append("Too few independent tracers to show their scatter: it is Gaussian here.")
        if self.velocity == "los" and self.estimator == "RIE" and tracers.sin2_phi is None:
            notes.append("With no sky positions, line-of-sight velocities are taken as radial.")
        if lacking := tracers.meta.get("without_errors"):
            notes.append(f"No errors were given for {', '.join(lacking)}: taken as exact.")
        if settings.errors and (blank := tracers.blank_errors):
            used = [name for name in self._names(slice(None)).tolist() if name in blank]
            notes += [f"Blank errors are taken as 0 for {listing(used)}."] if used else []
        return notes

    @property
    def meta(self) -> dict[str, Any]:
        """The method, the windows in kpc, where each slope came from, and the tracers' frame."""
        found, settings, tracers = self._solution, self._settings, self._tracers
        alpha = "gamma-2" if settings.alpha == "gamma-2" else "given"
        if found.alpha_range:
            alpha = "fitted to the profile in {:.4g}-{:.4g} kpc".format(*found.alpha_range)
        radii = "radii" if found.form.selected_in == "r" else "projected radii"
        windows = {"window": tracers.window, "projected_window": tracers.projected_window}
        return {
            "method": self.estimator,
            "chosen_automatically": found.form.automatic,
            "velocity": self.velocity,
            "cut": self.cut,
            "geometry": tracers.geometry,
            "mass_definition": "total mass inside r_out",
            **{key: pair and [float(edge.value) for edge in pair] for key, pair in windows.items()},
            "alpha": alpha,
            "beta": "measured" if settings.beta is None else "given",
            "gamma": f"fitted to the {radii}" if settings.gamma is None else "given",
            "errors": settings.errors,
            "clumps": settings.clumps,
            "tracers": tracers.meta,
        }

    def to_dict(self) -> dict[str, Any]:
        """Return the whole result as plain values, in Msun and kpc.

        Returns
        -------
        dict
            Ready for JSON.

        Examples
        --------
        >>> import opdf_galpy as opdf
        >>> tracers = opdf.studies.mocks.scale_free(0.5, 0.0, 2.5, 500, rng=1)
        >>> estimate = opdf.tracer_mass(tracers, alpha=0.5)
        >>> estimate.to_dict()["alpha"]
        0.5
        """
        found = self._solution
        return {
            "estimator": self.estimator,
            "mass": found.terms.mass,
            "error": found.terms.mass * found.error,
            **dict(zip(("low", "high"), found.interval(0.683), strict=True)),
            "r_out": found.r_out,
            "units": {"mass": "Msun", "radius": "kpc"},
            "uncorrected": float(np.nan_to_num(self.uncorrected_mass.value)) or None,
            **found.slopes._asdict(),
            "slope_errors": self.slope_errors._asdict(),
            "sensitivities": self.sensitivities._asdict(),
            "budget": {cause: float(part.value) for cause, part in self.budget.items()},
            "tracers": self.n_tracers,
            "effective_tracers": self.effective_tracers,
            "radial_range": [float(found.radius.min()), float(found.radius.max())],
            "scale_free_test": asdict(self.scale_free_test)
            | {"p_value": self.scale_free_test.p_value},
            "left_out": self.left_out,
            "notes": self.notes,
            "meta": self.meta,
            "references": self.references,
        }

    def __repr__(self) -> str:
        return display.text(*self._summary())

    def _repr_html_(self) -> str:
        return display.html(*self._summary())

    def _summary(self) -> display.Summary:
        top = np.argsort(self._shares)[::-1][:3]
        largest = list(zip(self._names(top).tolist(), self._shares[top].tolist(), strict=True))
        return display.summarise(self.to_dict(), largest, str(self.scale_free_test))

    def _names(self, used: Any) -> np.ndarray:
        return names_of(self._tracers.rows, self._solution.rows.at[used])

    @property
    def _shares(self) -> np.ndarray:
        weighted = self._solution.rows.weight * self._solution.terms.masses
        return weighted / weighted.sum()

    @cached_property
    def _density(self) -> tuple[Measured, Measured, Any] | None:
        with suppress(ValueError):  # the radii need not fix gamma when it is given
            return density_slope(self._tracers, self._solution.form, self._solution.table)
        return None
