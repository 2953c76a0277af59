"""The result of a fit."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable
from scipy import special

from ..core import Array
from ..core.threads import one_blas_thread
from ..estimators.uniformity import Uniformity
from ..files import PathLike
from ..potentials.models.lmc import exported
from ..potentials.models.model import Model
from ..units import KPC, check_level, positive
from . import report, storage, verdict
from .bands import Bands, radii_of
from .sampling import Posterior, sample
from .uncertainty.contours import MAX_GRID, Contours
from .uncertainty.credible import Credible
from .uncertainty.intervals import Uncertainty
from .uncorrected import Uncorrected


class FitResult(Bands):  # numpydoc ignore=PR01
    """A best-fitting potential and its uncertainty, from `fit` or `read`.

    The default method's intervals are quantiles of its draws. An end that the data do not set is
    zero or infinite, never the bound of the search.

    Attributes
    ----------
    best_model : Model
        The posterior's central model or, for the other methods, the best fit.
    parameters : dict of Quantity
        The fitted parameters, the fixed ones, and those that follow, such as the virial radius.
        See `limits` before quoting one.
    compared : Uncorrected or None
        The `uncorrected` fit, if `fit` was asked to show it beside this one.
    meta : dict
        The method, frame, cosmology, mass definition, window (kpc), counts and more.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
    >>> result = opdf.fit(tracers, opdf.NFW())
    >>> result.free_names
    ('mass', 'concentration')
    """

    def __init__(
        self,
        best_model: Model,
        meta: dict[str, Any],
        uncertainty: Uncertainty | Credible | storage.Stored,
        compared: Uncorrected | None = None,
        places: Sequence[Any] = (),
    ) -> None:
        self.best_model, self.meta, self.compared = best_model, meta, compared
        given = best_model.parameters
        self.parameters, self._fixed = given | best_model.derived(), given.keys() - meta["free"]
        self._uncertainty, self._places = uncertainty, places

    @cached_property
    def uncorrected(self) -> Uncorrected | None:
        """The fit with measurement errors ignored, if they were corrected for, run on demand."""
        if self.stored or not self.meta["errors"]:
            return self.compared
        with one_blas_thread():
            plain = self.objective.solution.without_errors()
        return Uncorrected.of(plain.space.model.at(plain.space.values(plain.best)))

    @property
    def method(self) -> str:
        """The name of the method."""
        return self.meta["method"]

    @property
    def window(self) -> tuple[u.Quantity, u.Quantity]:
        """The range of radius that the populations' windows span."""
        low, high = self.meta["window"] * KPC
        return low, high

    @property
    def free_names(self) -> tuple[str, ...]:
        """The parameters that were fitted."""
        return tuple(self.meta["free"])

    @property
    def effective_tracers(self) -> float:
        """The number of independent tracers of equal weight that the sample is worth."""
        return self.meta["effective_tracers"]

    @property
    def left_out(self) -> dict[str, str]:
        """The names of the rows that were not used, with the reasons."""
        return self._by_name("left_out")

    @property
    def outliers(self) -> dict[str, float]:
        """The names of the rows taken for interlopers, with the chance that each is one."""
        return self._by_name("outliers")

    @property
    def membership(self) -> Array:
        """Each tracer's chance of belonging to the host, in the order given: NaN if left out.

        For a list of populations, theirs follow one another.
        """
        if isinstance(self._uncertainty, storage.Stored):
            if (chances := self._uncertainty.record.get("membership")) is None:
                raise ValueError(
                    "this result was stored with no memberships: fit the tracers again"
                )
            return chances.astype(float)
        solution = self.objective.solution
        if not isinstance(self._uncertainty, Credible) or any(p is None for p in self._places):
            raise ValueError("memberships need the default method, and tracers that are in memory")
        return np.concatenate([solution.memberships(*each) for each in enumerate(self._places)])

    def _by_name(self, key: str) -> dict[str, Any]:
        populations = self.meta["populations"]
        return {
            name if len(populations) == 1 else f"{name} (population {number})": value
            for number, population in enumerate(populations, 1)
            for name, value in population.get(key, ())
        }

    def anisotropy(self, r: u.Quantity, population: int = 0) -> Array:
        """The tracers' velocity anisotropy, β = 1 - ⟨v_t²⟩ / 2⟨v_r²⟩, from the fitted distribution.

        Parameters
        ----------
        r : Quantity
            Radii, in any unit of length.
        population : int, optional
            Its place in the list that was fitted, from 0.

        Returns
        -------
        ndarray
            The anisotropy at each radius, or NaN beyond the tracers.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo, window = opdf.NFW(1e12 * u.Msun, 10), [20, 300] * u.kpc
        >>> tracers = opdf.studies.mocks.steady_state(halo, 2000, window, beta=0.5, rng=1)
        >>> print(opdf.fit(tracers, opdf.NFW()).anisotropy(100 * u.kpc).round(1))
        0.5
        """
        return self._anisotropy(r, population, 0.0)

    def anisotropy_interval(
        self, r: u.Quantity, level: float = 0.683, population: int = 0
    ) -> tuple[Array, Array]:
        """The confidence interval of `anisotropy` at each radius.

        Parameters
        ----------
        r : Quantity
            Radii, in any unit of length.
        level : float, optional
            The probability that the interval holds the truth.
        population : int, optional
            Its place in the list that was fitted, from 0.

        Returns
        -------
        tuple of ndarray
            The low and the high end, or NaN beyond the tracers.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo, window = opdf.NFW(1e12 * u.Msun, 10), [20, 300] * u.kpc
        >>> tracers = opdf.studies.mocks.steady_state(halo, 2000, window, beta=0.5, rng=1)
        >>> low, high = opdf.fit(tracers, opdf.NFW()).anisotropy_interval(100 * u.kpc, 0.997)
        >>> bool(low < 0.5 < high)
        True
        """
        check_level(level)
        sigmas = special.ndtri((1 + level) / 2)
        return self._anisotropy(r, population, sigmas), self._anisotropy(r, population, -sigmas)

    def _anisotropy(self, r: u.Quantity, population: int, sigmas: float) -> Array:
        populations = self.meta["populations"]
        if population not in range(len(populations)):
            raise ValueError(f"population must be from 0 to {len(populations) - 1}: {population}")
        if not (known := populations[population].get("anisotropy")):
            raise ValueError(f"the method {self.method!r} gives no anisotropy: use the default")
        ends = np.array(known["log_ratio"]) + sigmas * np.array(known["error"])
        x = np.log(radii_of(r) + 1e-100)
        return 1 - np.exp(np.interp(x, np.log(known["r"]), ends, np.nan, np.nan))

    @property
    def goodness(self) -> Uniformity:
        """The test of a steady state at the best fit, in the population that passes it worst.

        It counts the `effective_tracers`. Fitting makes the p-value somewhat too high.
        """
        tests = (Uniformity(**population["goodness"]) for population in self.meta["populations"])
        return min(tests, key=lambda test: (test.p_value, -test.anderson_darling))

    @property
    def p_value(self) -> float:
        """The one verdict, from the `goodness` and every other test: under 0.01 rejects the fit."""
        return verdict.p_value(self.meta)

    @property
    def predicted(self) -> list[dict[str, Any]] | None:
        """Each population's binned data beside the fit's, as plots draw them, or None."""
        return self._uncertainty.predicted

    @property
    def log_evidence(self) -> float:
        """ln of the likelihood's mean under all the priors, or NaN for a method that has none.

        Compare it between models, for the same tracers and options.
        """
        return self._uncertainty.log_evidence

    @property
    def references(self) -> list[str]:
        """The papers to cite for the method."""
        return list(self.meta["references"])

    @property
    def covariance(self) -> Array:
        """The covariance of the free parameters, in the order and units of `parameters`."""
        return self._uncertainty.covariance

    def interval(self, name: str, level: float = 0.683) -> tuple[u.Quantity, u.Quantity]:
        """The confidence interval of one of `parameters`, whatever the others are.

        Parameters
        ----------
        name : str
            A free, fixed or derived parameter.
        level : float, optional
            The probability that the interval holds.

        Returns
        -------
        tuple of Quantity
            The low and the high end. An open end is zero or infinite.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> low, high = result.interval("concentration", level=0.954)
        """
        check_level(level)
        if self._is_fixed(name):
            return self.parameters[name], self.parameters[name]
        low, high = self._uncertainty.interval(name, level) * self.parameters[name].unit
        return low, high

    def _is_fixed(self, name: str) -> bool:
        if name not in self.parameters:
            raise KeyError(
                f"no parameter is named {name!r}: there are {', '.join(self.parameters)}"
            )
        return name in self._fixed

    @cached_property
    def limits(self) -> dict[str, str]:
        """The free parameters whose 68.3% interval is open: "upper", "lower" or "unconstrained"."""
        kinds = {name: report.limit_of(*self.interval(name)) for name in self.free_names}
        return {name: kind for name, kind in kinds.items() if kind}

    def prior_share(self, of: str | u.Quantity) -> Any:
        """How far priors and bounds, and not the data, set a 68.3% interval.

        If they were all 1% wider, the interval would be this many per cent wider. An open end
        counts as 1.

        Parameters
        ----------
        of : str or Quantity
            The name of a parameter, or radii for the mass inside them.

        Returns
        -------
        float or ndarray
            From 0, for the data alone, to 1. It is NaN for a file that does not hold it.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> result.prior_share("mass") < 0.5
        True
        """
        if isinstance(of, str):
            return 1.0 if self._is_fixed(of) else self._uncertainty.prior_share(of)
        radii = radii_of(of)
        return self._uncertainty.mass_prior_share(radii.ravel()).reshape(radii.shape)[()]

    @property
    def best_radius(self) -> u.Quantity:
        """The radius at which the mass is best constrained."""
        return self._uncertainty.best_radius * KPC

    @property
    def best_mass(self) -> u.Quantity:
        """The total mass inside `best_radius`: the number that depends least on the model."""
        return self.enclosed_mass(self.best_radius)

    def halo_mass(
        self, definition: Any = None, *, name: str | None = None
    ) -> tuple[u.Quantity, u.Quantity]:
        """The halo's own mass and virial radius under any definition, as `Model.halo_mass`.

        Parameters
        ----------
        definition : str or MassDefinition, optional
            Such as "200m". By default, the model's own.
        name : str, optional
            The component to weigh, if the model has several.

        Returns
        -------
        tuple of Quantity
            The mass in Msun, and the radius in kpc.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> mass, radius = result.halo_mass("200m")
        """
        return self.best_model.halo_mass(definition, name=name)

    def halo_mass_interval(
        self, definition: Any = None, level: float = 0.683, *, name: str | None = None
    ) -> tuple[u.Quantity, u.Quantity]:
        """The confidence interval of the mass that `halo_mass` gives.

        Parameters
        ----------
        definition : str or MassDefinition, optional
            Such as "200m". By default, the model's own.
        level : float, optional
            The probability that the interval holds.
        name : str, optional
            The component to weigh, if the model has several.

        Returns
        -------
        tuple of Quantity
            The low and the high end, in Msun.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> low, high = result.halo_mass_interval("200m")
        """
        return self.interval_of(lambda model: model.halo_mass(definition, name=name)[0], level)

    def interval_of(
        self, function: Callable[[Model], u.Quantity], level: float = 0.683
    ) -> tuple[u.Quantity, u.Quantity]:
        """The confidence interval of any positive number, given as a function of a model.

        Parameters
        ----------
        function : callable
            Takes a model with no free parameter, and gives one Quantity above zero.
        level : float, optional
            The probability that the interval holds.

        Returns
        -------
        tuple of Quantity
            The low and the high end. An open end is zero or infinite.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> low, high = result.interval_of(lambda model: model.halo_mass("500c")[1])
        """
        check_level(level)
        live, best = self._live("this interval"), u.Quantity(function(self.best_model))
        if best.size != 1 or not best.value > 0:
            raise ValueError(f"the function must give one number above zero, not {best}")
        low, high = best * live.range_of(lambda m, v: float(function(m.at(v)) / best), level)
        return low, high

    def to_galpy(self, *, perturber: bool | None = None, **options: Any) -> Any:
        """The best fit as a galpy potential, with the options of `Model.to_galpy`.

        Parameters
        ----------
        perturber : bool, optional
            Add the moving LMC and the frame's acceleration, from 5 Gyr ago to 1 Gyr on. By default
            they are added if `fit` was given ``perturber=``.
        **options
            ``ro``, ``vo`` and ``spherical``.

        Returns
        -------
        galpy.potential.Potential
            With physical output on.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> potential = result.to_galpy()
        """
        return self._exported("galpy", perturber, options)

    def to_gala(self, *, perturber: bool | None = None, **options: Any) -> Any:
        """The best fit as a gala potential, with the options of `Model.to_gala`.

        Parameters
        ----------
        perturber : bool, optional
            Add the moving LMC and the frame's acceleration, from 5 Gyr ago to 1 Gyr on. By default
            they are added if `fit` was given ``perturber=``.
        **options
            ``units`` and ``spherical``.

        Returns
        -------
        gala.potential.PotentialBase
            In galactic units, unless the model has others.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> potential = result.to_gala()
        """
        return self._exported("gala", perturber, options)

    def _exported(self, library: str, perturber: bool | None, options: dict[str, Any]) -> Any:
        lmc = self.meta.get("perturber") or {}
        if not (lmc.get("asked_for") if perturber is None else perturber):
            return getattr(self.best_model, f"to_{library}")(**options)
        if not lmc:
            raise ValueError("this fit has no perturber: fit again with perturber=opdf.LMC()")
        return exported(self.best_model, lmc, library, **options)

    @property
    def stored(self) -> bool:
        """Whether this result was read from a file, and so is without its tracers."""
        return isinstance(self._uncertainty, storage.Stored)

    def _live(self, purpose: str) -> Uncertainty | Credible:
        if isinstance(self._uncertainty, storage.Stored):
            raise ValueError(f"{purpose} needs the tracers and the model: fit them again")
        return self._uncertainty

    @property
    def objective(self) -> Any:
        """The `Objective` that was minimised."""
        return self._live("the objective").objective

    def contours(self, x: str | None = None, y: str | None = None, size: int = 41) -> Contours:
        """The 1, 2 and 3 sigma regions of two free parameters, by default the first two.

        Parameters
        ----------
        x, y : str, optional
            The parameters.
        size : int, optional
            The number of points on each side of the grid.

        Returns
        -------
        Contours
            The statistic on a grid, and its levels.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> result.contours(size=11).rise.shape
        (11, 11)
        """
        live, free = self._live("a confidence region"), self.free_names
        x = x or next((name for name in free if name != y), None)
        y = y or next((name for name in free if name != x), None)
        if x == y or x not in free or y not in free:
            raise ValueError(f"a region needs two of the free parameters: {', '.join(free)}")
        if not isinstance(size, int | np.integer) or not 3 <= size <= MAX_GRID:
            raise ValueError(f"size must be a whole number from 3 to {MAX_GRID}, not {size}")
        return live.contours([free.index(x), free.index(y)], size)

    def influence(self, r: u.Quantity | None = None) -> QTable:
        """How much each tracer pulls on the mass inside ``r``, by default `best_radius`.

        Parameters
        ----------
        r : Quantity, optional
            One radius.

        Returns
        -------
        astropy.table.QTable
            Each tracer's ``name``, ``r`` and ``influence``: the fraction by which that mass would
            fall without it, to first order. If any lacks a distance, there is ``projected_r`` too.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> result.influence().colnames
        ['name', 'r', 'influence']
        """
        live, radius = self._live("influence"), self.best_radius if r is None else r
        used, shares = live.objective.solution.influence(positive(radius, KPC, "r"))
        columns = {
            "name": np.concatenate([tracers.names for tracers in used]),
            "r": np.concatenate([tracers.r for tracers in used]),
            "influence": shares,
        }
        if np.isnan(columns["r"]).any():
            columns["projected_r"] = np.concatenate([tracers.projected_r for tracers in used])
        return QTable(columns, meta={"radius": radius})

    def sample(
        self, steps: int | None = None, *, walkers: int = 16, pool: Any = None, rng: Any = 0
    ) -> Posterior:
        """Draw from the posterior.

        The default method has its draws already, as does its stored result. The others need emcee,
        which the extra ``sampling`` installs.

        Parameters
        ----------
        steps : int, optional
            The number of trials for each walker. By default it runs until it has converged.
        walkers : int, optional
            At least four are used for each parameter.
        pool : object, optional
            For emcee: anything with a ``map`` method, such as a `multiprocessing.Pool`.
        rng : int or numpy.random.Generator, optional
            The seed, or the source of chance.

        Returns
        -------
        Posterior
            The draws.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> posterior = result.sample(steps=30)
        >>> list(posterior.samples)
        ['mass', 'concentration']
        """
        sound = self.meta.get("convergence", {}).get("converged", True)
        return sample(self._uncertainty, sound, steps, walkers, pool, rng)

    def to_dict(self) -> dict[str, Any]:
        """The values, 68.3% intervals, notes and `meta` as plain data, ready for JSON.

        Returns
        -------
        dict
            In Msun and kpc, with None for an infinite end.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
        >>> result = opdf.fit(tracers, opdf.NFW())
        >>> result.to_dict()["parameters"]["mass"]["unit"]
        'Msun'
        """
        return report.plain(self)

    def write(self, path: PathLike) -> None:
        """Store the result as ECSV, with any draws, and its intervals and bands at 68.3% and 95.4%.

        Parameters
        ----------
        path : path
            The file. An older one of that name stays whole if the writing fails.

        Examples
        --------
        >>> result.write("fit.ecsv")  # doctest: +SKIP
        """
        storage.write(self, self._uncertainty, path)

    @classmethod
    def read(cls, path: PathLike) -> "FitResult":
        """Read a result that `write` stored.

        Parameters
        ----------
        path : path
            The file.

        Returns
        -------
        FitResult
            Without its tracers: it has intervals at the two stored levels, and any draws.

        Examples
        --------
        >>> result = FitResult.read("fit.ecsv")  # doctest: +SKIP
        """
        model, meta, stored, uncorrected = storage.read(path)
        return cls(model, meta, stored, uncorrected and Uncorrected(*uncorrected))

    def __repr__(self) -> str:
        return report.text(self)

    def _repr_html_(self) -> str:
        return report.html(self)
