"""Fits to several haloes, set against their truths."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable, Table

from ..core import Array
from ..display import rounded
from ..inference.notes import at_bounds
from ..inference.result import FitResult
from ..inference.uncertainty.regions import quantile
from ..potentials.libraries.adapter import as_profile
from ..tracers.naming import listing
from ..units import KPC, strip
from .truth import true_value

BIAS = "half_mass_bias"


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:  # numpydoc ignore=PR01
    """One kind of fit to several haloes, from `ensemble`.

    Attributes
    ----------
    table : astropy.table.QTable
        A row for each ``halo``: each parameter over its true value; the tracers'
        ``half_mass_radius``, and there fitted over true mass less one, ``half_mass_bias``;
        and ``at_bound``, true if a parameter ran to the end of its range.
    names : tuple of str
        The parameters.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> draw = opdf.studies.mocks.steady_state
    >>> mocks = [draw(halo, 200, [5, 300] * u.kpc, rng=seed) for seed in range(3)]
    >>> fits = opdf.studies.ensemble([opdf.fit(mock, opdf.NFW()) for mock in mocks], halo)
    >>> fits.ratios.shape
    (3, 2)
    """

    table: QTable
    names: tuple[str, ...]

    @property
    def ratios(self) -> Array:
        """Fitted over true, with a row for each halo and a column for each parameter."""
        return np.column_stack([np.asarray(self.table[name]) for name in self.names])

    @property
    def mean(self) -> Array:
        """The mean of `ratios` over the haloes."""
        return self.ratios.mean(axis=0)

    @property
    def covariance(self) -> Array:
        """The covariance of `ratios` from halo to halo."""
        if len(self.table) < 2:
            raise ValueError("a covariance needs at least two haloes")
        return np.atleast_2d(np.cov(self.ratios.T))

    def ellipse(self, level: float = 0.683, *, log: bool = False) -> Array:
        """The outline that holds a share of a Gaussian like the first two parameters' `ratios`.

        Parameters
        ----------
        level : float, optional
            The share.
        log : bool, optional
            Take the Gaussian in their logarithms, so that the outline stays above zero.

        Returns
        -------
        ndarray
            The two ratios along the outline, as two rows.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> draw = opdf.studies.mocks.steady_state
        >>> mocks = [draw(halo, 200, [5, 300] * u.kpc, rng=seed) for seed in range(3)]
        >>> fits = opdf.studies.ensemble([opdf.fit(mock, opdf.NFW()) for mock in mocks], halo)
        >>> mass, concentration = fits.ellipse(log=True)
        """
        if len(self.names) < 2 or len(self.table) < 2 or not 0 < level < 1:
            raise ValueError(
                "an ellipse needs two parameters, two haloes, and a level between 0 and 1"
            )
        points = np.log(self.ratios.T[:2]) if log else self.ratios.T[:2]
        values, directions = np.linalg.eigh(np.cov(points))
        angle = np.linspace(0, 2 * np.pi, 181)
        axes = directions * np.sqrt(np.maximum(values, 0) * quantile(level, 2))
        outline = points.mean(axis=1)[:, None] + axes @ [np.cos(angle), np.sin(angle)]
        return np.exp(outline) if log else outline

    def __repr__(self) -> str:
        return "\n".join(self.table.pformat())


def _of_batch(fits: QTable, parameters: Sequence[str] | None) -> Ensemble:
    """The ratios of a batch's columns to the true values beside them."""
    true = {name: "true_" + name.replace("mass_within_r", "mass_") for name in fits.colnames}
    known = [name for name in true if true[name] in true and name != "virial_radius"]
    names = tuple(parameters or known)
    if not names or any(true.get(name) not in true for name in names):
        raise ValueError(
            f"the table has true values for {', '.join(known) or 'nothing'}: fit a HaloCatalogue "
            "with masses, or add a column such as true_mass"
        )
    ratios = {name: strip(fits[name] / fits[true[name]], u.one, name) for name in names}
    if (lacking := ~np.isfinite([*ratios.values()]).all(axis=0)).any():
        raise ValueError(
            f"there is no fit or no true value for {listing(fits['name'][lacking])}: leave those "
            "rows out, as with table[table['ok']]"
        )
    details = [json.loads(text) for text in fits["details"]]
    pairs = zip(fits, details, strict=True)
    at_bound = [bool(own.get("piled") or at_bounds(row, own["bounds"])) for row, own in pairs]
    return Ensemble(rounded(QTable({"halo": fits["name"], **ratios, "at_bound": at_bound})), names)


def _for_each(given: Any, haloes: list[Any], name: str) -> list[Any]:
    if isinstance(given, Mapping):
        if missing := [halo for halo in haloes if halo not in given]:
            raise ValueError(f"{name} has nothing for the halo {missing[0]!r}")
        return [given[halo] for halo in haloes]
    if not isinstance(given, list | tuple) and np.ndim(getattr(given, "value", 0)) == 0:
        return [given] * len(haloes)
    if len(given) != len(haloes):
        raise ValueError(f"there are {len(haloes)} results, but {len(given)} {name}")
    return list(given)


def ensemble(
    results: Mapping[Any, FitResult] | Sequence[FitResult] | Table,
    truths: Any = None,
    parameters: Sequence[str] | None = None,
    *,
    half_mass_radii: Any = None,
) -> Ensemble:
    """Compare fits to several haloes with their true parameters and mass profiles.

    Parameters
    ----------
    results : dict or list of FitResult, or Table
        One for each halo. A dict's keys name the haloes. Or the table that `fit_batch` gives for
        a `HaloCatalogue`, which holds its own truths.
    truths : dict or list, optional
        Each halo's `true_halo`, model or potential, in the same form; or one for all.
    parameters : sequence of str, optional
        By default mass and concentration. For a table, every column that has a true value, such
        as ``mass`` and ``mass_within_r500c``.
    half_mass_radii : Quantity or dict, optional
        By default those of the fitted tracers. Results that were read from files need them.

    Returns
    -------
    Ensemble
        Fitted over true values, for each halo.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> truths = [opdf.NFW(1e12 * u.Msun, c) for c in (8, 10, 12)]
    >>> mocks = [opdf.studies.mocks.steady_state(t, 3000, [5, 300] * u.kpc, rng=1) for t in truths]
    >>> fits = ensemble([opdf.fit(tracers, opdf.NFW()) for tracers in mocks], truths)
    >>> bool(np.allclose(fits.mean, 1, atol=0.3))
    True
    """
    if isinstance(results, Table):
        if truths is not None:
            raise ValueError("a batch's table holds its truths, in columns such as true_mass")
        return _of_batch(QTable(results), parameters)
    if truths is None:
        raise TypeError("give the truths: each halo's true_halo, model or potential")
    parameters = parameters or ("mass", "concentration")
    named = results if isinstance(results, Mapping) else dict(enumerate(results))
    if not named:
        raise ValueError("results is empty: give a fit for each halo")
    haloes, rows = list(named), []
    truths, radii = _for_each(truths, haloes, "truths"), _for_each(half_mass_radii, haloes, "radii")
    for (halo, result), truth, given in zip(named.items(), truths, radii, strict=True):
        r = (
            result.objective.solution.half_radius
            if given is None
            else strip(given, KPC, "half_mass_radii")
        )
        true = {name: true_value(truth, name, result.best_model) for name in parameters}
        rows.append(
            {
                "halo": str(halo),
                **{name: float(result.parameters[name].value) / true[name] for name in true},
                "half_mass_radius": r * KPC,
                BIAS: float(as_profile(result).mass(r) / as_profile(truth).mass(r) - 1),
                "at_bound": bool(
                    result.meta.get("piled") or at_bounds(result.parameters, result.meta["bounds"])
                ),
            }
        )
    return Ensemble(rounded(QTable(rows)), tuple(parameters))


def summary(ensembles: Mapping[str, Ensemble]) -> QTable:
    """Tabulate several kinds of fit: a row for each, with means and scatters over the haloes.

    Each parameter's ratio to the truth, and ``half_mass_bias``, has a column for its mean and
    one ending in ``_scatter`` for its standard deviation. ``at_bound`` counts the fits that ran
    to the end of a parameter's range.

    Parameters
    ----------
    ensembles : dict of Ensemble
        Each kind of fit, by its label.

    Returns
    -------
    astropy.table.QTable
        A row for each ``fit``.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> draw = opdf.studies.mocks.steady_state
    >>> mocks = [draw(halo, 200, [5, 300] * u.kpc, rng=seed) for seed in range(3)]
    >>> fits = opdf.studies.ensemble([opdf.fit(mock, opdf.NFW()) for mock in mocks], halo)
    >>> opdf.studies.summary({"NFW": fits})["haloes"].tolist()
    [3]
    """
    if not ensembles:
        raise ValueError("ensembles is empty: give an Ensemble for each kind of fit")
    rows = []
    for label, fits in ensembles.items():
        row = {"fit": str(label), "haloes": len(fits.table)}
        for name in (*fits.names, BIAS):
            values = np.asarray(fits.table[name] if name in fits.table.columns else [np.nan])
            scatter = values.std(ddof=1) if len(values) > 1 else np.nan
            row |= {name: values.mean(), f"{name}_scatter": scatter}
        rows.append(row | {"at_bound": int(fits.table["at_bound"].sum())})
    return rounded(QTable(rows))
