"""The coordinates in which a fit searches, and the priors on them."""

from typing import Any

import astropy.units as u
import numpy as np

from ...core import Array
from .model import Model
from .parameters import Scales

# Where the searches start, along the parameters that set the shape.
SHAPES = (0.0, -1.5, 1.5, -3.0, 3.5)
STEP = 1e-3  # of a finite difference; a point this near a bound is on it


class Space:
    """A model's free parameters as numbers of order one, which are zero at the start.

    A point holds the logarithm of each positive parameter, and a multiple of each other one.
    """

    def __init__(self, model: Model, scales: Scales) -> None:
        self.model, self.scales, self.names = model.over(scales), scales, model.free_names
        self.parameters = self.model.search_space(scales)
        self.start, low, high = np.array([(p.start, p.low, p.high) for p in self.parameters]).T
        self.log = np.array([p.log for p in self.parameters])
        self._all_log = bool(self.log.all())
        self.unit = np.where(self.log, 1.0, (high - low) / 10)  # of ln(value), or of the value
        # A forward difference from the top of the range must stay inside the user's bounds.
        self.low, self.high = self.point(low), self.point(high)
        self.high -= np.minimum(STEP, (self.high - self.low) / 2)
        self.steps = STEP * np.eye(len(self.names))

    def values(self, x: Array) -> Array:
        """The parameters at a point, or at each row of points."""
        if self._all_log:
            return self.start * np.exp(x)
        return np.where(self.log, self.start * np.exp(x * self.log), self.start + self.unit * x)

    def point(self, values: Array) -> Array:
        """The point that has these parameters."""
        ratio = np.divide(values, self.start, out=np.ones(np.shape(values)), where=self.log)
        return np.where(self.log, np.log(ratio), (values - self.start) / self.unit)

    def quantities(self, x: Array) -> dict[str, u.Quantity]:
        """The parameters at a point, or at each row of points, by name."""
        values = self.values(x)
        return {p.name: values[..., i] * p.unit for i, p in enumerate(self.parameters)}

    def clip(self, x: Array) -> Array:
        """The nearest point within the bounds."""
        return np.minimum(np.maximum(x, self.low), self.high)

    def inside(self, x: Array, margin: float = STEP) -> np.ndarray:
        """Which coordinates of a point are clear of their bounds."""
        return (x > self.low + margin) & (x < self.high - margin)

    def shaped(self, shift: float) -> Array:
        """The start with its shapes shifted, each by a different amount so that no two agree."""
        shapes = self.having("shape")
        return self.clip(shapes * (shift + 0.7 * (shapes.cumsum() - 1)))

    def having(self, role: str) -> np.ndarray:
        """Which parameters have this role, "amplitude" or "shape"."""
        return np.array([p.role == role for p in self.parameters])

    def chosen(self, side: np.ndarray) -> np.ndarray:
        """Whether the user set each parameter's low (-1) or high (+1) bound."""
        return np.array([p.chosen[int(s > 0)] for p, s in zip(self.parameters, side, strict=True)])

    def gradient(self, function: Any, x: Array) -> Array:
        """The forward differences of a function of the point, with a row for each parameter."""
        here = function(x)
        return np.array([function(x + step) - here for step in self.steps]) / STEP


def refuse_degenerate(space: Space, priors: Any) -> None:
    """Raise if some change of the parameters leaves the mass at the tracers as it was."""
    mass = space.model.mass_function(np.geomspace(space.scales.r_min, space.scales.r_max, 48))
    free = ~priors.held
    if not free.any():
        return
    tangled = None
    for shape in SHAPES:
        x = space.shaped(shape)
        slopes = space.gradient(lambda x: mass(space.values(x)), x)[free]
        slopes /= np.maximum(mass(space.values(x)), 1e-100)
        lengths = np.linalg.norm(slopes, axis=1, keepdims=True)
        directions, sizes, _ = np.linalg.svd(slopes / np.where(lengths > 1e-9, lengths, np.inf))
        if sizes[-1] > 1e-4:
            return
        tangled = np.abs(directions[:, -1]) > 0.05
    names = np.array(space.names)[free][tangled].tolist()
    where = f"between {space.scales.r_min:.3g} and {space.scales.r_max:.3g} kpc"
    if len(names) == 1:
        raise ValueError(f"{names[0]} does not change the mass {where}: give it a fixed value")
    raise ValueError(
        f"{' and '.join(names)} are degenerate: they change the mass in the same way {where}, as "
        "the amplitude and scale of a power law do. Give one of them a fixed value"
    )


class Priors:
    """The priors of a space's model. With ``weak``, shapes that have none get their defaults.

    Attributes
    ----------
    meta : dict
        A description of each prior, under the name of its parameter or its own.
    names : list of str
        The key in ``meta`` of each residual.
    touches : ndarray of bool
        Whether each residual (a row) depends on each parameter (a column).
    held : ndarray of bool
        Which parameters have a prior that is not flat.
    """

    def __init__(self, space: Space, weak: bool = False) -> None:
        penalties = space.model.penalties(space.parameters, weak)
        self.space, self._residuals = space, [p.residuals for p in penalties.values()]
        self.meta = {name: penalty.description for name, penalty in penalties.items()}
        self.references = sorted({text for p in penalties.values() for text in p.references})
        self.names: list[str] = []
        self.held, self._to_point = np.zeros(len(space.names), bool), np.zeros(len(space.names))
        touches = []
        for name, penalty in penalties.items():
            count = np.size(penalty.residuals(space.start))
            self.names += [name] * count
            touches += [np.isin(space.names, penalty.of + penalty.given)] * count
            own = np.isin(space.names, penalty.of)
            self.held |= own
            self._to_point[own] = space.log[own].astype(int) - penalty.in_log
        self.touches = np.array(touches, bool).reshape(len(touches), len(space.names))

    def __call__(self, x: Array) -> Array:
        """The residuals at a point, or a row of them for each row of points."""
        values, rows = self.space.values(x).T, np.shape(x)[:-1]
        each = [np.asarray(own(values)).reshape(-1, *rows) for own in self._residuals]
        return np.concatenate([np.empty((0, *rows)), *each]).T

    def log_jacobian(self, x: Array) -> Any:
        """What makes exp(-residuals² / 2) a density in the space's own coordinates."""
        if not (used := self._to_point.nonzero()[0]).size:
            return np.zeros(np.shape(x)[:-1])
        return np.log(self.space.values(x)[..., used]) @ self._to_point[used]
