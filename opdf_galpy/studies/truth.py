"""What a simulated halo really is, from its particles' positions alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np
from scipy.optimize import minimize_scalar

from ..estimators.population import median_radius
from ..potentials.models.model import Model
from ..potentials.models.nfw import NFW
from ..potentials.models.parameters import Free
from ..potentials.models.shape import shape_of
from ..potentials.models.template import Template
from ..potentials.profiles import from_data
from ..potentials.profiles.definitions import MassDefinition, as_definition
from ..potentials.profiles.profile import ScaledProfile
from ..tracers.tracers import Tracers
from ..tracers.window import window_of
from ..units import KPC, MSUN, strip

REACH = 100.0  # how far beyond the particles, as a factor, a scale radius is sought
CELLS = 2**14  # of ln r, in which a large sample is summed


@dataclass(frozen=True, eq=False)
class TrueHalo:  # numpydoc ignore=PR01
    """A halo's own spherical profile. It serves wherever a potential or a truth is asked for.

    Attributes
    ----------
    mass, virial_radius : Quantity
        Where the particles' mean density falls through that of the mass definition.
    scale_radius, concentration : Quantity
        Where their density falls through a slope of -2, and the virial radius over that.
    template : Model
        The same shape with its mass and concentration free, for `fit`.
    best_model : Model
        The template at the true values.

    Examples
    --------
    >>> import astropy.units as u
    >>> import numpy as np
    >>> share = np.sqrt(np.random.default_rng(1).uniform(0, 0.9, 20_000))
    >>> radius = 40 * u.kpc * share / (1 - share)
    >>> true_halo(radius, 5e7 * u.Msun).template.free_names
    ('mass', 'concentration')
    """

    mass: u.Quantity
    concentration: u.Quantity
    virial_radius: u.Quantity
    scale_radius: u.Quantity
    template: Model
    best_model: Model


def true_halo(
    radius: u.Quantity,
    mass: u.Quantity,
    *,
    definition: MassDefinition | str = "200c",
    cosmology: Any = None,
    redshift: float | None = None,
) -> TrueHalo:
    """Find a halo's true mass, concentration and scale radius, with no form assumed.

    Parameters
    ----------
    radius, mass : Quantity
        Every particle's distance from the centre, and its mass or one mass for all. They must
        reach from the centre to beyond the virial radius.
    definition, cosmology, redshift : optional
        As for `NFW`.

    Returns
    -------
    TrueHalo
        Its numbers, and its shape as a model.

    Examples
    --------
    >>> share = np.sqrt(np.random.default_rng(1).uniform(0, 0.9, 100_000))
    >>> radius = 40 * u.kpc * share / (1 - share)  # a Hernquist sphere, with slope -2 at 20 kpc
    >>> print(true_halo(radius, 1e7 * u.Msun).scale_radius.round(-1))
    20.0 kpc
    """
    overdensity = as_definition(definition, cosmology, redshift)
    profile = from_data.from_particles(radius, mass)
    virial_mass, edge = overdensity.solve(profile)
    if not edge <= profile.radii[-1]:
        raise ValueError(
            f"the particles end at {profile.radii[-1]:.4g} kpc, and no virial radius lies among "
            "them. For the true profile alone, use Template.from_particles(radius, mass, "
            "amplitude=1, scale=1)"
        )
    shape = shape_of(profile, f"{len(radius):,} particles", noisy=True)
    pinned = MassDefinition.from_meta(overdensity.meta)  # so that a fit keeps the truth's own
    template = Template(shape, mass=Free(), definition=pinned)
    assert shape.scale_radius is not None  # the template has refused any other
    best = template.at([virial_mass, edge / shape.scale_radius])
    return TrueHalo(**best.parameters, **best.derived(), template=template, best_model=best)


def nfw_from_positions(
    radius: u.Quantity,
    mass: u.Quantity,
    window: Any = None,
    *,
    definition: MassDefinition | str = "200c",
    cosmology: Any = None,
    redshift: float | None = None,
) -> Model:
    """Fit an NFW density to particles by extended likelihood, with no dynamics and no bins.

    It maximises Σ m ln ρ(r) over the particles in the window, less the model's mass there.

    Parameters
    ----------
    radius, mass : Quantity
        As in `true_halo`, but the particles need not reach the centre or the virial radius.
    window : pair of Quantity, optional
        The range of radius to fit. By default it is that of the particles, which also limits it.
    definition, cosmology, redshift : optional
        As for `NFW`.

    Returns
    -------
    Model
        An `NFW` at the best fit: see its ``parameters`` and ``derived()``.

    Examples
    --------
    >>> import astropy.units as u
    >>> import numpy as np
    >>> share = np.sqrt(np.random.default_rng(1).uniform(0, 0.9, 20_000))
    >>> radius = 40 * u.kpc * share / (1 - share)
    >>> halo = nfw_from_positions(radius, 5e7 * u.Msun, [5, 200] * u.kpc)
    """
    overdensity = as_definition(definition, cosmology, redshift)
    r, m = from_data.checked_columns(radius, mass, "mass")
    low, high = (0.0, np.inf) if window is None else window_of(*window)
    low, high = max(low, r.min()), min(high, r.max())
    inside = (r >= low) & (r <= high) & (r > 0) & (m > 0)
    r, m = r[inside], m[inside]
    if len(r) < from_data.MIN_PARTICLES or low == high:
        raise ValueError(
            f"the window holds particles at {len(np.unique(r))} radii, and the fit needs "
            f"{from_data.MIN_PARTICLES}"
        )
    shells, x = np.histogram(np.log(r), CELLS, weights=m)
    middles, total = np.exp((x[1:] + x[:-1]) / 2), shells.sum()
    reference = NFW(1e12 * MSUN, 10)
    size = float(reference.derived()["scale_radius"].value)

    def profile(log_scale: float) -> ScaledProfile:
        """At each scale radius, the best amplitude gives the window its observed mass."""
        unit = ScaledProfile(reference.profile, 1.0, np.exp(log_scale) / size)
        return ScaledProfile(unit, total / float(unit.mass(high) - unit.mass(low)), 1.0)

    bounds = x[0] - np.log(REACH), x[-1] + np.log(REACH)
    best = minimize_scalar(
        lambda y: -np.log(profile(y).density(middles)) @ shells / total, bounds=bounds
    ).x
    if np.abs(np.subtract(bounds, best)).min() < 0.01:
        raise ValueError(
            f"no NFW profile fits the particles in {low:.4g}-{high:.4g} kpc: the slope of their "
            "density is not between -1 and -3"
        )
    virial_mass, edge = overdensity.solve(profile(best))
    return NFW(virial_mass * MSUN, edge / np.exp(best), definition=overdensity)


def half_mass_radius(tracers: Tracers) -> u.Quantity:
    """The radius that holds half of the tracers, by weight if they have weights.

    Parameters
    ----------
    tracers : Tracers
        The sample, with its window set.

    Returns
    -------
    Quantity
        In kpc.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
    >>> radius = opdf.studies.half_mass_radius(tracers)
    """
    known = ~np.isnan(tracers.r.value)
    if not known.any():
        raise ValueError("no tracer has a distance from the centre")
    weights = None if tracers.weights is None else tracers.weights[known]
    return median_radius(tracers.r.value[known], weights) * KPC


def true_value(truth: Any, name: str, fitted: Model) -> float:
    """The true value of one of a fitted model's parameters, in that parameter's unit.

    ``truth`` is a dict of Quantities, a model, or any potential. A potential's mass and
    concentration are those of its whole profile, under the fitted model's mass definition.
    """
    own = fitted.parameters | fitted.derived()
    if name not in own:
        raise ValueError(f"the fit has no parameter {name!r}: it has {', '.join(own)}")
    truth, wanted = getattr(truth, "best_model", truth), fitted.definition
    if not isinstance(truth, Mapping):
        if not isinstance(truth, Model) or not truth.definition:
            truth = Template(truth, amplitude=1, scale=1, definition=wanted or "200c")
        given = truth.definition
        if wanted and given and not np.isclose(given.density, wanted.density, 1e-4, 0):
            raise ValueError(
                f"the truth's mass definition is {given}, and the fit's is {wanted}: give both "
                "the same definition, cosmology and redshift"
            )
        truth = truth.parameters | truth.derived()
    if name not in truth:
        raise ValueError(f"the truth has no {name!r}: it has {', '.join(truth)}")
    return float(strip(truth[name], own[name].unit, name))
