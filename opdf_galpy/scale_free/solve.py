"""From tracers and settings to a mass and its error budget, on plain floats."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..core import Array
from ..tracers.naming import listing
from ..tracers.radial_density import RadialDensity
from ..tracers.rows import counted
from ..tracers.tracers import Tracers
from . import squares as squared
from .choice import SHARE, Form, choose, usable
from .formulas import Slopes, Terms, weigh
from .influence import Weighted
from .settings import Settings
from .slopes import Measured, fit_alpha, fit_gamma, measure_beta


class Weighing(NamedTuple):
    """A mass, and all that went into it. The errors in ``budget`` and ``error`` are relative."""

    form: Form
    table: Weighted  # all the tracers
    rows: Weighted  # those that were used, with their final weights
    radius: Array
    r_out: float
    squares: squared.Squares
    terms: Terms
    slopes: Slopes
    slope_errors: Slopes
    alpha_range: tuple[float, float] | None
    budget: dict[str, float]
    error: float
    degrees_of_freedom: float  # of the error's own estimate

    def interval(self, level: float) -> tuple[float, float]:
        """Return a confidence interval of the mass, from Student's distribution for its log."""
        quantile = stdtrit(self.degrees_of_freedom, (1 + level) / 2)
        factor = float(np.exp(min(quantile * self.error, 50)))
        return self.terms.mass / factor, self.terms.mass * factor


def solve(tracers: Tracers, settings: Settings) -> Weighing:
    """Weigh the host."""
    form = choose(tracers, settings.estimator, settings.velocity, settings.cut)
    table = _table(tracers, settings.clumps)
    rows = table.where(usable(tracers, *form.needs)[table.at])
    if not len(rows.at):
        raise ValueError(f"every tracer that {form.estimator} can use has a weight of zero")
    radius = _radii(tracers, form.needs[0], rows)
    r_out = settings.r_out or float(radius.max())
    fixed = np.zeros(table.n_units)

    if settings.gamma is None:
        gamma = density_slope(tracers, form, table)[0]
    else:
        gamma = Measured(settings.gamma, fixed)
    alpha, alpha_error, alpha_range = _alpha(tracers, settings, gamma.value, radius)
    if settings.beta is None:
        beta = _beta(tracers, settings, table, alpha, len(radius))
    else:
        beta = Measured(settings.beta, fixed)
    slopes = Slopes(alpha, beta.value, gamma.value)

    sin2_phi: Array | float = 0.0
    if form.velocity == "los":
        squares = squared.line_of_sight(tracers, rows.at, form.needs[0], settings.errors)
        if form.estimator == "RIE" and tracers.sin2_phi is not None:
            sin2_phi = tracers.sin2_phi[rows.at]
    else:
        squares = squared.in_space(tracers, rows.at, form.estimator == "RIE", settings.errors)
    rows = squared.damp_noisy(rows, squares, radius**alpha)
    terms = weigh(
        form.estimator, slopes, radius, squares.corrected, rows.weight, r_out, form.cut, sin2_phi
    )

    by_alpha, by_beta, by_gamma = terms.sensitivities
    tied = settings.alpha == "gamma-2"
    by_gamma += by_alpha * tied
    beta_error = float(np.hypot(beta.error, settings.beta_error))
    gamma_error = float(np.hypot(gamma.error, settings.gamma_error))
    own = rows.influence(terms.masses / terms.mass - 1) if rows.enough() else fixed
    sampling, measurement, unseen = _scatter(form, rows, squares, terms, alpha, own)
    joint = own + by_beta * beta.influence + by_gamma * gamma.influence
    outside = [by_alpha * alpha_error, by_beta * settings.beta_error]
    outside.append(by_gamma * settings.gamma_error)
    variance = joint @ joint + unseen + np.sum(np.square(outside))
    budget = {
        "sampling": sampling,
        "measurement": measurement,
        "alpha": abs(by_alpha) * alpha_error,
        "beta": abs(by_beta) * beta_error,
        "gamma": abs(by_gamma) * gamma_error,
    }
    estimated = joint @ joint / variance if variance and rows.enough() else 0.0
    return Weighing(
        form,
        table,
        rows,
        radius,
        r_out,
        squares,
        terms,
        slopes,
        Slopes(float(np.hypot(alpha_error, gamma_error * tied)), beta_error, gamma_error),
        alpha_range,
        budget,
        float(np.sqrt(variance)),
        (rows.effective_units() - 1) / estimated**2 if estimated else np.inf,
    )


def _scatter(
    form: Form, rows: Weighted, squares: squared.Squares, terms: Terms, alpha: float, own: Array
) -> tuple[float, float, float]:
    """Return the errors from sampling and measurement, and the variance that ``own`` lacks.

    The tracers' scatter already holds their measurement errors, so these are not added again.
    """
    by_distance = squares.by_distance + alpha * squares.corrected * squares.log_radius_by_distance
    lever = rows.weight * terms.per_square / (rows.weight.sum() * terms.mass)
    measurement = float(np.sum(lever**2 * (squares.variance + by_distance**2)))
    seen = float(own @ own)
    if rows.enough():
        sampling = max(seen - measurement, 0.0)
    else:  # too few to show their scatter: take that of Gaussian velocities
        sampling = 2 / (3 if form.estimator == "FIE" else 1) / rows.effective_units()
    return sampling**0.5, measurement**0.5, max(sampling + measurement - seen, 0.0)


def _table(tracers: Tracers, clumps: bool) -> Weighted:
    """Return the tracers that have any weight, each with the number of its independent unit."""
    n = len(tracers)
    index = np.arange(n)
    unit, n_units = index, n
    if clumps and tracers.groups is not None:
        labels, group = np.unique(tracers.groups, return_inverse=True)
        unit, n_units = np.where(tracers.grouped, n + group, index), n + len(labels)
    weight = np.ones(n) if (given := counted(tracers.rows)) is None else given
    return Weighted(index, weight, unit, n_units).where(weight > 0)


def _radii(tracers: Tracers, key: str, rows: Weighted) -> Array:
    radius = getattr(tracers, key).value[rows.at]
    if not radius.all():
        raise ValueError(
            f"{listing(tracers.names[rows.at[radius == 0]])} lies at the very centre, where a "
            "power law has no value: exclude it, or select a window with within"
        )
    return radius


def density_slope(
    tracers: Tracers, form: Form, table: Weighted
) -> tuple[Measured, Measured, Weighted]:
    """Fit γ to every tracer with a radius. Also return the density's bend, and those rows."""
    key, projected = form.selected_in, form.selected_in == "projected_r"
    window = tracers.projected_span if projected else tracers.span
    selected = tracers.limits is not None or tracers.completeness is not None
    if isinstance(tracers.density, RadialDensity):
        raise ValueError(
            "these tracers have a density from elsewhere, so their own radii do not give gamma: "
            "give gamma= (--gamma)"
        )
    if projected and (selected or (form.cut == "3d" and window is None)):
        raise ValueError(
            "gamma cannot be fitted to projected radii when the selection is in true radius, as "
            "they then follow no power law: give gamma= (--gamma)"
        )
    rows = table.where(usable(tracers, key)[table.at])
    radius = _radii(tracers, key, rows)
    low, high = window or (0.0, np.inf)
    # With no edge, the last tracer marks it, and the rest are a fair sample of what lies between.
    inner = np.ones(len(radius), bool)
    if low == 0:
        low = radius.min(initial=np.inf)
        inner &= radius > low
    if high == np.inf:
        high = radius.max(initial=0.0)
        inner &= radius < high
    rows = rows.where(inner)
    if not rows.enough():
        raise ValueError("too few independent tracers to fit gamma to: give gamma= (--gamma)")
    lows, highs = np.array([low]), np.array([high])
    if tracers.limits is not None:
        lows, highs = (np.clip(edge.value[rows.at], low, high) for edge in tracers.limits)
    return *fit_gamma(radius[inner], lows, highs, rows, tracers.completeness), rows


def _alpha(
    tracers: Tracers, settings: Settings, gamma: float, radius: Array
) -> tuple[float, float, tuple[float, float] | None]:
    """Return α, its own error, and the range over which it was fitted."""
    if isinstance(settings.alpha, str | float):
        alpha = gamma - 2 if isinstance(settings.alpha, str) else settings.alpha
        return alpha, settings.alpha_error or 0.0, None
    span = settings.alpha_range
    if span is None:
        low, high = tracers.span or tracers.projected_span or (0.0, np.inf)
        span = low or float(radius.min()), high if high < np.inf else float(radius.max())
    if span[0] == span[1]:
        raise ValueError("the tracers span no range of radii to fit alpha over: give alpha_range=")
    alpha, spread = fit_alpha(settings.alpha.mass, *span)
    return alpha, spread if settings.alpha_error is None else settings.alpha_error, span


def _beta(
    tracers: Tracers, settings: Settings, table: Weighted, alpha: float, used: int
) -> Measured:
    """Measure β, if the tracers with 3D velocities can stand for the ``used`` ones."""
    rows = table.where(usable(tracers, "r", "v_r", "v_t")[table.at])
    if settings.velocity == "los" or not rows.enough() or len(rows.at) < SHARE * used:
        known = 0 if settings.velocity == "los" else len(rows.at)
        raise ValueError(
            f"beta cannot be measured with 3D velocities for {known} of {used} tracers: give "
            "beta= (--beta), such as 0 for isotropy, and beta_error= (--beta-error)"
        )
    scale = _radii(tracers, "r", rows) ** alpha
    radial = squared.in_space(tracers, rows.at, True, settings.errors)
    full = squared.in_space(tracers, rows.at, False, settings.errors)
    rows = squared.damp_noisy(rows, full, scale)
    return measure_beta(radial.corrected, full.corrected - radial.corrected, rows)
