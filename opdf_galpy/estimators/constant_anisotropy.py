"""The likelihood under f = F(E) L^(-2β), with β and the tracers' density fitted as well."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import special

from ..core import Array
from .constant_anisotropy_df import Inversion, Radii, spread, stencil
from .mesh import Mesh, Trial
from .population import Population

BETAS = (-1.4, 0.97)  # the inversion needs -3/2 < β < 1
# Both scale with the sample, so that the wall at the escape speed is smooth within the errors.
STIFFNESS = 300.0  # the penalty on (ln of kinetic over escape energy)², for each tracer there is
SOFTENING = 0.3  # over √N, the share of the escape energy within which ε is rounded above zero
WIDTHS = np.array([3.0, 10.0, 2.0, 1.5])  # of a weak prior, which settles what the data leave open
REACH = np.array([6.0, 12.0, 3.5, 5.0])
SUSPECTS = 20  # the fastest so many may be interlopers, but at least 5% and at most half

_AXES, _PAIRS = np.eye(4), np.triu_indices(4, 1)
_PROBES = np.vstack([np.zeros(4), _AXES, -_AXES, _AXES[_PAIRS[0]] + _AXES[_PAIRS[1]]])
_H = 2e-3


def _least(cost: Callable[[Array], Array], z: Array) -> tuple[float, Array]:
    """The minimum within `REACH` of a function that takes many points at once, by Newton."""
    best, step, reach = (np.inf, z), np.zeros(4), 1.0
    for _ in range(60):
        values = cost(z + _H * _PROBES)
        if not values[0] < best[0] or not np.isfinite(values).all():
            step /= 3
            z, reach = best[1] + step, float(np.abs(step).max())
            if reach < 1e-5:
                break
            continue
        best, (ahead, behind, both) = (values[0], z), np.split(values[1:] - values[0], [4, 8])
        slope, curvature = (ahead - behind) / (2 * _H), np.diag(ahead + behind)
        curvature[_PAIRS] = both - ahead[_PAIRS[0]] - ahead[_PAIRS[1]]
        free = (np.abs(z) < REACH) | (slope * z > 0)
        bends, axes = np.linalg.eigh(curvature[free][:, free] / _H**2, "U")
        pulls, step = slope[free] @ axes, np.zeros(4)
        moves = pulls / (np.abs(bends) + 1e-6)
        if pulls @ moves < 1e-3:
            return values[0] - pulls @ moves / 2, z
        step[free] = -axes @ np.clip(moves, -reach, reach)
        z, reach = np.clip(z + step, -REACH, REACH), min(2 * reach, 1.0)
    return best


class ConstantAnisotropy:
    """-2 ln L in each trial potential, at the best β and double power-law density.

    The density is r^-inner (r + r_break)^(inner - outer). The likelihood is normalised over each
    tracer's own window, under the completeness. f describes bound tracers only, so each of the
    fastest may instead be an interloper, with a Cauchy distribution of velocity and a share that
    is integrated out. A potential that fails to bind any other meets a steep penalty.
    """

    def __init__(self, population: Population, mesh: Mesh) -> None:
        self.options: dict[str, Any] = {}
        orbits = population.whole("the method 'constant_anisotropy'")
        orbits = orbits.take(orbits.weight > 0)
        self._count, self._copies = population.effective_size, population.copies
        self._share, self._x = orbits.weight / orbits.weight.sum(), np.log(orbits.r)
        self._kinetic = (orbits.v_r**2 + orbits.v_t**2) / 2
        v_t = np.maximum(orbits.v_t, 1e-6 * np.sqrt(self._kinetic.mean()))
        self._log_momentum = self._x + np.log(v_t)
        self._middle = self._share @ self._x
        # Far from every tracer, a window holds none of a density that fits them.
        low = max(population.window[0], orbits.r.min() / 30)
        high = min(population.window[1], orbits.r.max() * 30)
        self._grid = Radii(low, high)
        limits = np.log(np.clip(orbits.r_min, low, high)) + 1j * np.log(
            orbits.r_max.clip(low, high)
        )
        distinct, which = np.unique(limits, return_inverse=True)
        self._window_shares = np.bincount(which, self._share)
        self._windows = self._shell_weights(distinct.real, distinct.imag, population.completeness)

        speed = self._kinetic * np.sqrt(orbits.r)  # about as a share of the escape energy
        cut = np.quantile(speed, 1 - np.clip(SUSPECTS / self._count, 0.05, 0.5))
        self._suspects = rows = np.flatnonzero(speed > cut)
        shells = self._grid.x[self._grid.shells]
        place = (self._x[rows].clip(*np.log([low, high])) - shells[0]) / (shells[1] - shells[0])
        self._to_suspects = spread(place, len(shells)).T
        width = 8 * np.median(self._kinetic)  # the square of twice the usual speed
        self._log_stray = -np.log(
            np.pi**2 * width**1.5 * (1 + 2 * self._kinetic[rows] / width) ** 2
        )
        self._log_stray -= np.log(4 * np.pi) + 3 * self._x[rows]  # to go with counts in ln r
        self._stray_shares = np.geomspace(min(0.1 / self._count, 0.01), 0.1, 6)[:, None]

        beta = 1 - (self._share @ v_t**2) / (2 * self._share @ orbits.v_r**2 + 1e-100)
        lean = special.logit(np.clip((beta - BETAS[0]) / np.ptp(BETAS), 0.1, 0.95))
        self._start = np.array([lean, 0.0, 0.0, 0.0])
        self._model: Any = None
        self._mass: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_model": None, "_mass": None}

    def _shell_weights(self, low: Array, high: Array, completeness: Any) -> Array:
        """For each window, the weights that add the counts at the shells up to those seen in it."""
        shells, edges = (
            self._grid.x[self._grid.shells],
            np.linspace(low.min(), high.max(), 4001),
        )
        x = (edges[1:] + edges[:-1]) / 2
        parts = spread((x - shells[0]) / (shells[1] - shells[0]), len(shells)).T * np.diff(edges)
        if completeness is not None:
            parts *= completeness(np.exp(x))
        totals = np.pad(parts.cumsum(axis=1), [(0, 0), (1, 0)])
        return np.array([np.interp(high, edges, t) - np.interp(low, edges, t) for t in totals])

    def _settings(self, z: Array) -> tuple[Array, Array, Array, Array]:
        """β, the two slopes and ln r_break. The search varies the slope amid the tracers."""
        beta = BETAS[0] + np.ptp(BETAS) * special.expit(z[..., 0])
        amid, outer = 3 + z[..., 1], 3 + np.exp(z[..., 2])
        # F would be negative at the centre under an inner slope of 2β, so that is its smooth limit.
        half = (amid - (outer - amid) * np.exp(-z[..., 3])) / 2 - beta
        return beta, 2 * beta + half + np.hypot(half, 0.1), outer, self._middle + z[..., 3]

    def _solve(self, trial: Trial) -> tuple[float, Array, Array]:
        """The statistic, the best settings, and each tracer's kinetic over its escape energy."""
        grid = self._grid
        if trial.model is not self._model:
            self._model, self._mass = trial.model, trial.model.mass_function(grid.radii)
        mass = self._mass(trial.values)
        if not np.isfinite(mass).all():
            raise ValueError(
                "the method 'constant_anisotropy' needs the potential out to infinity, and it "
                f"has no finite force at {grid.radii[~np.isfinite(mass)][0]:.4g} kpc"
            )
        inversion = Inversion(grid, mass)
        depth = np.interp(self._x, grid.fine_x, inversion.fine_depth)
        half, soft = (depth - self._kinetic) / 2, SOFTENING / np.sqrt(max(self._count, 400))
        knots, weights = stencil(inversion.place(half + np.hypot(half, soft * depth)), grid.size)
        held = np.bincount(knots.ravel(), (weights * self._share[:, None]).ravel(), grid.size)
        energy, rows, counts = self._kinetic / depth, self._suspects, self._count * self._share
        wall = STIFFNESS * self._count * np.log(np.maximum(energy, 1)) ** 2 / 2
        shares, log_momentum = self._stray_shares, self._share @ self._log_momentum

        def likelihoods(z: Array) -> tuple[Array, Array]:
            """ln L if all are members, and each suspect's odds of being an interloper."""
            beta, *density = self._settings(z)
            log_f = inversion.log_f(beta, *density)
            log_f -= (log_f @ held)[:, None]
            shells = inversion.counts(beta, log_f)
            seen = np.maximum(shells @ self._windows, 0)
            terms = np.log(np.where(seen > 0, seen, np.inf)) @ self._window_shares
            member = (log_f[:, knots[rows]] * weights[rows]).sum(axis=2)
            member -= 2 * beta[:, None] * self._log_momentum[rows]
            stray = np.log(shells + 1e-300) @ self._to_suspects + self._log_stray
            return -self._count * (terms + 2 * beta * log_momentum), stray - member

        def cost(z: Array) -> Array:
            log_l, log_odds = likelihoods(z)
            either = np.exp(-wall[rows]) + (shares / (1 - shares))[..., None] * np.exp(log_odds)
            each = np.log(either) @ counts[rows] + self._count * np.log1p(-shares)
            log_l += np.logaddexp.reduce(each)
            return np.square(z / WIDTHS).sum(axis=1) - 2 * log_l

        with np.errstate(all="ignore"):
            value, z = _least(cost, self._start)
        return value + 2 * np.delete(counts * wall, rows).sum(), z, energy

    def __call__(self, trials: Sequence[Trial]) -> Array:
        return np.array([self._solve(trial)[0] for trial in trials])

    def report(self, trial: Trial) -> dict[str, Any]:
        """The tracers' anisotropy and density in a potential, and how well it binds them."""
        _, z, energy = self._solve(trial)
        beta, inner, outer, turn = map(float, self._settings(z))
        if not -3.5 < z[0] < 5.5:  # pressed against an end of BETAS
            raise ValueError(
                f"the tracers' orbits are too {'radial' if beta > 0 else 'tangential'} for the "
                f"method 'constant_anisotropy', which covers β from {BETAS[0]} to {BETAS[1]}: "
                "use the default method"
            )
        unbound = round((energy > 1).sum() / self._copies)
        note = f"The tracers' anisotropy is {beta:.2f}."
        note += f" Unbound in this potential, and taken for interlopers: {unbound}." * bool(unbound)
        return {
            "beta": beta,
            "inner_slope": inner,
            "outer_slope": outer,
            "break_radius": float(np.exp(turn)),
            "unbound": unbound,
            "escape_fraction": float(np.sqrt(energy.max())),
            "note": note,
        }
