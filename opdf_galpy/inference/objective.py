"""What a fit minimises, prepared once for some tracers, a model and a method."""

from collections.abc import Mapping, Sequence
from typing import Any

import astropy.units as u
import numpy as np

from ..core import Array
from ..core.threads import one_blas_thread
from ..estimators.methods import DEFAULT, METHODS
from ..pickling import Pickled
from ..potentials.models.model import Model
from ..tracers.census import NOT_TRACERS
from ..tracers.record import redshift_of
from ..tracers.tracers import Tracers
from ..units import number
from .constraints import checked
from .solutions import SOLUTIONS
from .solutions.base import Problem
from .survey import check_frame, check_selection, perturbed


class Objective(Pickled):
    """A method's statistic as a function of a model's parameters. Lower is better.

    It does the work of `fit` once, and can be pickled. Call it with the parameters by name, or in
    the order of ``names``. For a sampler, use `log_probability`.

    For the default method the statistic is -2 ln L with all but the model integrated out, less its
    value at the central model. For the score and the mean phase it is a χ²,
    and for the likelihoods -2 ln L. Priors and constraints are included.

    Parameters
    ----------
    tracers : Tracers, ChunkedTracers or list
        With whatever was measured. They are taken as they are, without the checks of `fit`.
    model : Model
        With at least one free parameter.
    method : str, optional
        "distribution", or another method of `fit`.
    constraints : list of CircularVelocity, optional
        Other measurements of the potential.
    errors, clumps : bool, optional
        Allow for measurement errors, and for tracers that move together.
    complete : bool, optional
        As in `fit`.
    scatter : float, optional
        As in `fit`.
    rng : int or numpy.random.Generator, optional
        For the methods that draw at random.
    **options
        For the method: ``anisotropy``, ``interlopers``, ``perturber`` and ``sun`` for the default,
        and ``bins`` for the radial likelihood, as in `fit`.

    Attributes
    ----------
    names : tuple of str
        The free parameters.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> truth = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(truth, 500, [20, 300] * u.kpc, rng=1)
    >>> objective = opdf.Objective(tracers, opdf.NFW())
    >>> objective(mass=1e12 * u.Msun, concentration=10) < objective([2e12 * u.Msun, 10])
    True
    """

    def __init__(
        self,
        tracers: Any,
        model: Model,
        method: str = DEFAULT,
        *,
        constraints: Any = (),
        errors: bool = True,
        clumps: bool = True,
        complete: bool = False,
        scatter: float | None = None,
        rng: Any = 0,
        **options: Any,
    ) -> None:
        check_method(model, method, options | {"scatter": scatter})
        sources = tracers if isinstance(tracers, list | tuple) else [tracers]
        _check_sources(sources, method)
        check_selection(sources, method, complete)
        sources, perturber = perturbed(sources, method, options)
        check_frame(sources, perturber, options.get("sun"))
        options = {key: value for key, value in options.items() if key != "perturber"}
        options |= {"perturber": perturber} if perturber else {}
        if (redshift := redshift_of(sources[0].meta)) is not None:
            model = model.at_redshift(redshift, sources[0].meta.get("cosmology"))
        self.method, self.names = method, model.free_names
        rng, constraints = np.random.default_rng(rng), checked(constraints)
        problem = Problem(
            sources, model, method, errors, clumps, rng, options, constraints, scatter
        )
        with one_blas_thread():
            self.solution = SOLUTIONS[METHODS[method].kind](problem)
        self.space, self.surface = self.solution.space, self.solution.surface
        self.model = self.space.model

    @property
    def best(self) -> Array:
        """The point of the space at which the statistic is least."""
        return self.solution.best

    def __call__(self, *values: Any, **named: Any) -> float:
        given: Any = values[0] if len(values) == 1 and np.iterable(values[0]) else values or named
        if not isinstance(given, Mapping) and len(given) == len(self.names):
            given = dict(zip(self.names, given, strict=True))
        if not isinstance(given, Mapping) or set(given) != set(self.names) or (values and named):
            raise ValueError(f"give one value for each of {', '.join(self.names)}")
        plain = np.array([number(given[p.name], p.unit, p.name) for p in self.space.parameters])
        if (negative := np.flatnonzero(self.space.log & (plain <= 0))).size:
            raise ValueError(f"{self.names[negative[0]]} must be above zero")
        return float(self.solution.statistic([self.space.point(plain)])[0])

    @property
    def bounds(self) -> Array:
        """The range of each coordinate of a sampler's vector, with shape (parameters, 2)."""
        return np.column_stack([self.vector(self.space.low), self.vector(self.space.high)])

    @property
    def start(self) -> Array:
        """The best fit, as a sampler's vector."""
        return self.vector(self.best)

    def vector(self, x: Array) -> Array:
        """The sampler's vector for a point in the search's own coordinates.

        Parameters
        ----------
        x : ndarray
            A point, such as `best`, or a row for each of several.

        Returns
        -------
        ndarray
            In the order of ``names``: log10 of each positive parameter, and the value of any other.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 100, [20, 300] * u.kpc, rng=1)
        >>> objective = opdf.Objective(tracers, opdf.NFW())
        >>> objective.vector(objective.best).shape
        (2,)
        """
        values = self.space.values(x)
        return np.log10(values, out=values, where=self.space.log)

    def point(self, vector: Any) -> Array:
        """The inverse of `vector`.

        Parameters
        ----------
        vector : array_like
            A sampler's vector, or a row for each of several.

        Returns
        -------
        ndarray
            The point in the search's own coordinates.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 100, [20, 300] * u.kpc, rng=1)
        >>> objective = opdf.Objective(tracers, opdf.NFW())
        >>> print(objective.vector(objective.point([12.0, 1.0])).round(6))
        [12.  1.]
        """
        values = np.array(vector, dtype=float)
        if values.shape[-1:] != (len(self.names),):
            raise ValueError(f"the vector needs one number for each of {', '.join(self.names)}")
        return self.space.point(np.power(10, values, out=values, where=self.space.log))

    def parameters(self, vector: Any) -> dict[str, u.Quantity]:
        """The parameters for a sampler's vector, or for a whole chain.

        Parameters
        ----------
        vector : array_like
            A sampler's vector, or a row for each of several.

        Returns
        -------
        dict
            A Quantity for each free parameter, by name.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 100, [20, 300] * u.kpc, rng=1)
        >>> objective = opdf.Objective(tracers, opdf.NFW())
        >>> print(f"{objective.parameters([12.0, 1.0])['mass']:.1e}")
        1.0e+12 solMass
        """
        return self.space.quantities(self.point(vector))

    def log_probability(self, vector: Any) -> float:
        """The log posterior density of a vector of plain numbers, up to a constant.

        Parameters
        ----------
        vector : array_like
            In the order of ``names``: log10 of each positive parameter (in Msun, kpc or the unit
            that it was given in), and the value of any other.

        Returns
        -------
        float
            Minus infinity outside `bounds`. Without priors the density is flat within them.

        Examples
        --------
        >>> import astropy.units as u
        >>> import opdf_galpy as opdf
        >>> halo = opdf.NFW(1e12 * u.Msun, 10)
        >>> tracers = opdf.studies.mocks.steady_state(halo, 100, [20, 300] * u.kpc, rng=1)
        >>> objective = opdf.Objective(tracers, opdf.NFW())
        >>> objective.log_probability(objective.start) > objective.log_probability([13.0, 1.0])
        True
        """
        if not self.solution.is_likelihood:
            raise ValueError(f"{self.method!r} is not a likelihood: sample the default method")
        with np.errstate(all="ignore"):
            x = self.point(vector)
        if not np.allclose(x, self.space.clip(x), rtol=0, atol=1e-9):
            return -np.inf
        return float(-0.5 * self.solution.statistic([x])[0] + self.solution.priors.log_jacobian(x))


def check_method(model: Model, method: str, options: dict[str, Any]) -> None:
    if not isinstance(model, Model):
        raise TypeError(
            f"the model must be opdf.NFW(), a Template, a Family or a sum of them, not "
            f"{type(model).__name__}: to fit a galpy or gala potential, wrap it in opdf.Template"
        )
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if (scatter := options.get("scatter")) is not None:
        if not 0 <= number(scatter, u.one, "scatter") <= 1:
            raise ValueError(f"scatter is in dex, from 0 to 1, not {scatter}")
        if scatter and method != DEFAULT:
            raise ValueError(f"the method {method!r} is for ideal systems, and takes no scatter")
    given = {name for name, value in options.items() if value or name != "perturber"}
    if unknown := given - {"scatter", "complete"} - set(METHODS[method].options):
        raise TypeError(f"the method {method!r} takes no {', '.join(sorted(unknown))}")
    free, most = model.free_names, METHODS[method].most_parameters
    if not free:
        raise ValueError("the model has no free parameter: to test it as it is, use phase_test")
    if len(free) > most:
        raise ValueError(
            f"{method!r} can fit at most {most} parameter{'s' * (most > 1)}, and the model has "
            f"{len(free)} free ({', '.join(free)}): give the others fixed values"
        )


def _check_sources(sources: Sequence[Any], method: str) -> None:
    if not sources:
        raise ValueError("too few tracers: the list of populations is empty")
    for source in sources:
        if isinstance(source, Tracers):
            continue
        if not hasattr(source, "chunks"):
            raise TypeError(NOT_TRACERS.format(type(source).__name__))
        if not METHODS[method].in_chunks:
            others = ", ".join(repr(name) for name, row in METHODS.items() if row.in_chunks)
            raise ValueError(
                f"the method {method!r} needs all the tracers in memory: use a subsample, or one "
                f"of {others}"
            )
