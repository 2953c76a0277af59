"""The arguments of `tracer_mass`, checked and stripped of their units."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np

from ..potentials.libraries.adapter import as_profile
from ..potentials.models.template import Template
from ..potentials.profiles.profile import Profile
from ..tracers.window import closed_window
from ..units import KPC, number, positive


class Settings(NamedTuple):
    """How to weigh a sample. None means that the data decide."""

    estimator: str | None
    alpha: float | str | Profile
    beta: float | None
    gamma: float | None
    r_out: float | None
    velocity: str | None
    cut: str | None
    alpha_range: tuple[float, float] | None
    alpha_error: float | None
    beta_error: float
    gamma_error: float
    errors: bool
    clumps: bool


def checked(arguments: Mapping[str, Any]) -> Settings:
    """Check the arguments of `tracer_mass`, given by name."""
    given = {name: arguments[name] for name in Settings._fields}
    given["alpha"] = _alpha(given["alpha"])
    for name in ("beta", "gamma", "alpha_error"):
        if given[name] is not None:
            given[name] = number(given[name], u.one, name, 0 if name == "alpha_error" else -np.inf)
    for name in ("beta_error", "gamma_error"):
        given[name] = number(given[name], u.one, name, 0)
    if given["r_out"] is not None:
        given["r_out"] = positive(given["r_out"], KPC, "r_out")
    if (span := given["alpha_range"]) is not None:
        if not isinstance(given["alpha"], Profile):
            raise ValueError("alpha_range is for an alpha that is fitted to a potential")
        given["alpha_range"] = closed_window(span, "alpha_range")
    return Settings(**given)


def profile_of(potential: Any) -> Profile:
    """Return a potential's profile. A `Template`, such as one of particles, stands as given."""
    free = getattr(potential, "free_names", ())
    if isinstance(potential, Template) and free and set(free) <= {"amplitude", "scale"}:
        potential = potential.at(np.ones(len(free)))
    return as_profile(potential)


def _alpha(alpha: Any) -> float | str | Profile:
    if isinstance(alpha, str) and alpha.replace(" ", "").lower() == "gamma-2":
        return "gamma-2"
    if alpha is None or isinstance(alpha, str):
        raise ValueError(
            "give alpha (--alpha), the slope in M(<r) ∝ r^(1 - alpha): a number (about 0.55 for "
            "the outer parts of an NFW halo), 'gamma-2', or a potential to fit it to"
            + ("" if alpha is None else f"; not {alpha!r}")
        )
    if not isinstance(alpha, int | float | np.number | np.ndarray):
        return profile_of(alpha)
    value = number(alpha, u.one, "alpha")
    if not -2 <= value <= 1:
        raise ValueError(f"alpha must be from -2 (uniform) to 1 (a point mass), not {value:g}")
    return value
