"""Assembling a model's terms into one potential of galpy or gala."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core import Array
from ..profiles.profile import Profile
from ..profiles.tabulate import GRID, tabulate
from .probing import library
from .terms import Term


def export(
    terms: Sequence[Term], name: str, spherical: bool = False, moving: Any = None, **units: Any
) -> Any:
    """Each term in the truest form that the library of this ``name`` has, summed.

    ``units`` are for its ``Builder``, and ``moving`` for that class's method of the same name.
    """
    builder = library(name).Builder([term.original for term in terms], **units)
    built: dict[str, Any] = {}
    for term in terms:
        for potential in _build(term, builder, spherical):
            label, count = term.label, 1
            while label in built:
                count += 1
                label = f"{term.label}_{count}"
            built[label] = potential
    if moving:
        built["lmc"], *frame = builder.moving(*moving)
        built |= {f"frame_{count}": potential for count, potential in enumerate(frame, 1)}
    return builder.total(list(built.items())) if len(built) > 1 else built.popitem()[1]


def _build(term: Term, builder: Any, spherical: bool) -> list[Any]:
    if not (spherical and term.flattened):
        if (original := builder.original(term.original, term.amplitude)) is not None:
            return [original]
        recipes = [native.translated(builder.library) for native in term.natives]
        natives = [builder.native(recipe) if recipe else None for recipe in recipes]
        if natives and all(native is not None for native in natives):
            return natives
        if term.flattened:
            raise ValueError(
                f"{term.label} is not spherical, and cannot be rebuilt in {builder.library}: pass "
                "spherical=True to export its spherical average, which is what a fit uses"
            )
    return [builder.spline(term.profile, _knots(term.profile))]


def _knots(profile: Profile) -> Array:
    """Radii that are dense everywhere, and denser still at any sharp feature."""
    x = np.log(tabulate(profile.mass, GRID).radii)
    return np.exp(np.interp(np.arange(8 * len(x) - 7) / 8, np.arange(len(x)), x))
