"""One population as the likelihood takes it: the rows in use, as lines of sight."""

import copy
from dataclasses import fields, replace
from typing import Any

import numpy as np
from scipy import special

from ..core import Array
from ..tracers.census import Census, Groups, spread_rows
from ..tracers.hosts import host_axes
from ..tracers.naming import listing
from ..tracers.radial_density import RadialDensity
from ..tracers.sightlines import Sightlines, axes_of, is_exact
from ..tracers.tracers import Tracers
from .finding import Hints
from .first_look import first_look
from .priors import HALO, ROUGHNESS, SATURATED, VIRIAL
from .weights import quantile

BATCH = 2**17  # rows handled at a time
HELD = 2**12  # of many exact tracers, those to which f is fitted
MOST, MOST_EXACT = 500_000, 3_000_000  # rows in the likelihood, with errors or gaps and without
FAR = 1e7  # stands for the distance of a distant observer, in projected radii
DEEP = 4.0  # how far past the outermost projected radius a host is followed
VAGUE = 0.5  # an error of ln(distance) that only a few tracers may have
SOFT = 0.012, 0.15  # the range of the softening of L, in typical radii times dispersions
NEVER = 1e5  # log odds that stand for a certainty
BLURS = 3.5  # errors of distance, by which f reaches beyond the window
SCALES = 4.0  # errors of a prior on the distances' scale, likewise
UNDECLARED = (
    "these tracers have no distances, so the fit needs their surface density, and a "
    "spectroscopic sample is rarely fair in radius. Give it with with_density(...) (--density): "
    "photometric positions, a table of surface density, a half-light radius, or 'sample' if the "
    "tracers' own positions are a fair sample"
)


def _joined(lines: list[Sightlines]) -> Sightlines:
    arrays: dict[str, Any] = {
        field.name: np.concatenate([getattr(each, field.name) for each in lines])
        for field in fields(Sightlines)
        if isinstance(getattr(lines[0], field.name), np.ndarray)
    }
    return replace(lines[0], **arrays)


class Sample:
    """The rows of a `Census`. Their weights are divided by ``clumping``.

    Exact tracers about the centre give up a share of their weight to the orbit score, which grows
    with the ``total`` number of tracers in the fit.

    Attributes
    ----------
    conditional : bool
        Whether each row gives only its velocity at its measured place, as the density is given.
    scale, lever : float
        What the catalogued distances, and the Sun's own from the centre, are multiplied by.
    tempering : float
        A further factor on the weights of a sample with very many members. It is 1 for an ideal
        system, which has no ``period``.
    thinning : float
        The rows of the whole sample for each one here.
    rewinder : Rewinder or None
        What takes nodes back to before a perturber came.
    noisy : bool
        Whether any row has an error that is allowed for.
    lines, weight, rows
        The rows in the likelihood, their weights there, and their positions among all the rows.
        Of many exact tracers they are an even share.
    membership : ndarray or None
        As it was stated, or 1 if there are no ``interlopers``.
    labels : (values, errors) or None
        With a column for each label.
    virial_radius : float
        A rough one, for tracers in projection that fill a real halo, and else 0. It needs the
        ``period`` of a circular orbit there, over 2π.
    populations : int
        The number of chemical populations, each with its own f.
    axes : ndarray, shape (rows, 3, 3)
        For a host seen from outside, what its velocity away, east and north adds at each row.
    r : ndarray
        Their measured radii or, for want of a distance, typical ones.
    blur : ndarray
        The share of a row's squared speed that errors make up, which is infinite for a gap.
    scored : float
        The share of the weight that the orbit score has.
    look : FirstLook
    reach : (low, high)
        The range of true radius from which the tracers come.
    span : (inner, typical, outer)
        The radii at which they mostly are.
    independent : float
        The number of independent tracers that the sample is worth.
    softening : float
        The angular momentum under which f is flat: more where errors hide it anyway.
    """

    scale = lever = thinning = 1.0
    rewinder: Any = None

    def __init__(
        self,
        census: Census,
        groups: Groups,
        errors: bool,
        clumping: float = 1.0,
        total: float = 0,
        interlopers: bool = True,
        period: float = 0.0,
    ) -> None:
        self.census, self.source, self.size = census, census.source, census.size
        self.window, self.in_memory = census.window, isinstance(census.source, Tracers)
        self.record = self.source.record if self.in_memory else {}
        self.populations, self.selection = (
            self.record.get("populations", 1),
            self.source.completeness,
        )
        self._period, self.virial_radius = period, 0.0
        self.conditional = self.in_memory and isinstance(self.source.density, RadialDensity)
        self.noisy = errors and self.in_memory and has_errors(census)
        self.clumping, self.scored, self.interlopers = clumping, 0.0, interlopers
        exact = census.complete == census.size and not self.noisy
        self._take(groups, HELD if exact else MOST)
        if not self.effective_size:
            return
        cut = self.in_memory and self.source.projected_window
        self._describe()
        plain = self.populations == 1 and not (self.record.get("binaries") or self.conditional)
        if self.lines.observer == "centre" and plain and not cut:
            # The score ignores errors, so it yields as their bias outgrows the noise.
            rough, bias = total / clumping * ROUGHNESS**2, np.minimum(self.blur, 1).mean()
            self.scored = rough / (1 + rough) / (1 + self.size * bias**2) ** 2
        kept = self.size * (1 - self.scored) / (clumping if exact and self.scored else 1)
        count = min(self.size, int(max(HELD, 4 * kept)))
        if count > (most := MOST_EXACT if exact else MOST):
            raise ValueError(
                f"there are {self.size:,} tracers, and at most {most:,} of this kind can be "
                "fitted: take a subsample"
            )
        if count != len(self.rows):
            self._take(groups, count)
            self._describe()
        share = self.look.members.sum() / self.weight.sum()
        self.weight *= (1 - self.scored) * self.size / (count * clumping)
        members = share * self.weight.sum()
        self.tempering = min(1.0, SATURATED / members) if period else 1.0
        self.weight *= self.tempering
        self.independent = self.tempering * self.effective_size / clumping

    def changed(self, **attributes: Any) -> "Sample":
        """A copy with some attributes replaced."""
        other = copy.copy(self)
        vars(other).update(attributes)
        return other

    def thinned(self, count: int) -> "Sample":
        """An even share of the rows in the likelihood, with the same scales, priors and grids."""
        if count >= len(self.rows):
            return self
        kept, names = spread_rows(len(self.rows), count), "rows weight r blur variance membership"
        cut = {k: v[kept] for k in names.split() if (v := getattr(self, k)) is not None}
        look = self.look._replace(centre=self.look.centre[kept], members=self.look.members[kept])
        cut |= {"axes": self.axes[kept]} if self.outside else {}
        cut |= {"labels": tuple(each[kept] for each in self.labels)} if self.labels else {}
        thinning = self.thinning * len(self.rows) / count
        return self.changed(lines=self.lines.take(kept), look=look, thinning=thinning, **cut)

    def stand_in(self) -> "Sample":
        """Of a sample far past saturation, as many rows as it is worth, with all its weight."""
        count = max(round(self.tempering * len(self.rows) / self.clumping), SATURATED)
        if 2 * count > len(self.rows):
            return self
        some = self.thinned(count)
        return some.changed(weight=some.weight * len(self.rows) / count)

    def unscored(self) -> "Sample":
        """The rows in the likelihood, with the weight that the orbit score took given back."""
        return self.changed(weight=self.weight * len(self.rows) / (self.size * (1 - self.scored)))

    def looked_again(self, chance: Array) -> "Sample":
        """Itself or, if a fit's members are far from those of the first look, a sample of those."""
        if not self.outside or chance @ self.weight < 2 * self.look.members.sum():
            return self
        other = copy.copy(self)
        other._describe(chance)
        return other

    def read_as(self, lines: Sightlines) -> "Sample":
        """The same rows with other measurements or errors."""
        other = self.changed(lines=lines)
        other._set_errors()
        return other

    def stated(self, chunk: Tracers) -> Array | None:
        """The memberships of all of a chunk's rows."""
        if not self.interlopers:
            return np.broadcast_to(1.0, len(chunk))
        return chunk.membership if self.in_memory else None

    def _take(self, groups: Groups, count: int) -> None:
        self.rows, start, self.effective_size = spread_rows(self.size, count), 0, 0.0
        lines, weights, memberships = [], [], []
        for chunk, rows in self.census.pieces(BATCH):
            index = np.arange(*rows.indices(len(chunk))) if isinstance(rows, slice) else rows
            weight = np.broadcast_to(self.census.weights(chunk, rows, groups)[0], index.shape)
            stated = self.stated(chunk)
            self.effective_size += float(np.sum(weight * (1 if stated is None else stated[rows])))
            low, high = self.rows.searchsorted([start, start + len(index)])
            wanted, start = self.rows[low:high] - start, start + len(index)
            if len(wanted):
                lines.append(chunk[index[wanted]].sightlines)
                weights.append(weight[wanted])
                memberships += [] if stated is None else [stated[index[wanted]]]
        if lines:
            self.lines, self.weight = _joined(lines), np.concatenate(weights)
            self.membership = np.concatenate(memberships) if memberships else None

    def column(self, key: str) -> Array:
        """One of the arrays of a source in memory, at the rows in the likelihood."""
        return self.source.rows[key][self.census.usable(self.source)][self.rows]

    @property
    def from_the_sun(self) -> bool:
        """Whether the rows are on the sky, about the Galactic centre."""
        return self.lines.observer == "sun" and self.lines.angular

    @property
    def directions(self) -> Array:
        """Each row's own three axes (rows), in those of the host."""
        if self.lines.observer == "centre":
            return axes_of(self.column("position") / self.r[:, None], self.column("velocity"))
        sight, place = self.column("sight"), self.source.observer.position
        return axes_of(sight, place - (sight @ place)[:, None] * sight)

    @property
    def counted(self) -> Array:
        """The weights, times any stated memberships."""
        return self.weight if self.membership is None else self.weight * self.membership

    @property
    def across(self) -> float:
        """The share of the information on speed that is in motions across the sky."""
        clear = np.isfinite(self.lines.velocity) / (1 + self.variance / self.look.speed**2) ** 2
        each = self.look.members @ clear
        return float(each[:2].sum() / each.sum())

    @property
    def has_interlopers(self) -> bool:
        """Whether any row may be an interloper."""
        return self.membership is None or bool(np.any(self.membership < 1))

    @property
    def projected_window(self) -> tuple[float, float]:
        """The range of projected radius that was selected, closed on the data where it is open."""
        cut = self.source.projected_window
        low, high = (0.0, np.inf) if cut is None else (float(end.value) for end in cut)
        return low, high if high < np.inf else float(self.lines.impact.max())

    @property
    def outside(self) -> bool:
        """Whether the host is seen from outside."""
        return self.lines.observer in ("host", "distant")

    def _describe(self, chance: Array | None = None) -> None:
        lines = self.lines
        if not self.noisy:
            lines = replace(lines, covariance=None, log_distance_error=np.zeros(len(lines)))
        vague = np.flatnonzero(lines.log_distance_error > VAGUE)
        if len(vague) > len(lines) / 10 and not self.outside:
            raise ValueError(
                f"{listing(self.census.names(self.rows[vague]))} have distance errors over "
                f"{VAGUE:.0%}, which is too many to correct: keep to a window in which the "
                "distances are better"
            )
        self.r = r = np.hypot(lines.impact, lines.depth)
        if (unknown := np.isnan(r)).any():
            depth = np.median(lines.impact if unknown.all() else r[~unknown])
            r[unknown] = np.hypot(1.2 * lines.impact[unknown], 0.4 * depth)
        self.lines, self.labels = lines, self._labels()
        self.axes = np.empty(0)
        hints = self._hints() if self.outside else None
        if hints and chance is not None:
            hints = hints._replace(odds=stated_odds(chance), stated=True)
        self.look = look = first_look(
            lines, _variance(lines), self.weight, self.counted, hints, self.axes
        )
        inner, typical, outer = quantile(r, look.members, [0.002, 0.5, 0.998])
        radius = VIRIAL * look.speed * self._period * (self.outside and unknown.mean() > 0.5)
        fills = (
            look.speed > HALO[0] and quantile(lines.impact, look.members, 0.98) > HALO[1] * radius
        )
        self.virial_radius = radius * fills
        if lines.observer == "distant":
            far = np.full(len(r), FAR * typical)
            lines = replace(lines, closest=far, reference=far)
        self.lines = lines
        self.reach = self._reach(r, typical)
        if self.outside:
            inner, outer = self._with_light(inner, outer * (1 + unknown.any() / 2), unknown.mean())
        self.span = max(inner, self.reach[0]), typical, min(outer, self.reach[1])
        self._set_errors()
        # It must not depend on the potential, or a sample of radial orbits would pull on that.
        drifting = lines.angular * lines.log_distance_error * np.hypot(*lines.drift.T) / 2
        across = np.isfinite(lines.velocity[:, 0]) * self.outside  # the host's own motion is fitted
        unsure2 = across * look.speed**2 / max(look.members @ across, 1)
        hidden = np.quantile(np.sqrt(self.variance[:, 0] + drifting**2 + unsure2) * r, 0.1)
        self.softening = float(np.clip(hidden, *np.multiply(SOFT, typical * look.speed)))

    def _hints(self) -> Hints:
        """Set the `axes`. The members are taken to thin out as a Plummer profile, for a start."""
        lines, host, density = self.lines, self.record.get("host", {}), self.source.density
        places = (self.column("ra"), self.column("dec")) if lines.angular else ()
        self.axes = host_axes(host, len(lines), *places)
        size = quantile(lines.impact, self.weight, 0.5)
        if density and density.kind != "sample":
            edges, counts, _ = density.counts(1)
            size = quantile(edges[1:], counts, 0.5)
        odds = 1.5 * np.log1p((lines.impact / (size + 1e-100)) ** 2)
        odds += np.log(np.mean(np.exp(-odds)))
        stated = self.membership is not None
        error = np.inf if host.get("velocity_estimated") else host.get("radial_velocity_error", 0)
        return Hints(stated_odds(self.membership) if stated else odds, stated, error)

    def _set_errors(self) -> None:
        lines, self.variance = self.lines, _variance(self.lines)
        blur = self.variance.sum(axis=1) / (3 * self.look.speed**2)
        blur += (2 * lines.log_distance_error * lines.reference / self.r) ** 2
        self.blur = np.where(np.isnan(lines.velocity.sum(axis=1) + lines.depth), np.inf, blur)

    def _labels(self) -> tuple[Array, Array] | None:
        """Those that have something to tell apart. A catalogue's own are for a distant host."""
        wanted = "populations" in self.record or self.outside
        if "labels" not in self.record or not (
            wanted and (self.has_interlopers or self.populations > 1)
        ):
            return None
        values = self.column("labels")
        if all(len(np.unique(each[np.isfinite(each)])) > 1 for each in values.T):
            return values, self.column("labels_error")
        if "populations" in self.record:
            raise ValueError(
                f"the tracers in use have under two values of one of {self.record['labels']}: "
                "leave it out of with_labels (--labels)"
            )
        return None

    def _reach(self, r: Array, typical: float) -> tuple[float, float]:
        lines = self.lines
        if self.window is None:
            low = quantile(lines.impact, self.look.members, 0.01) / 2
            return max(low, 1e-3 * typical), DEEP * quantile(r, self.weight, 0.999)
        error = np.quantile(lines.log_distance_error, 0.98)
        if self.conditional and (other := self.source.density).kind == "catalogue":
            some = other.source[:: len(other.source) // HELD + 1].sightlines
            error = max(error, np.quantile(some.log_distance_error, 0.98))
        mean, width = self.record.get("distance_scale", (0, 0))
        blur = np.hypot(BLURS * min(error, 0.4), SCALES * width) + abs(mean)
        lever = np.abs(lines.closest).max()
        low, high = self.window[0], min(self.window[1], 3 * max(self.census.outermost, r.max()))
        low = max(low + np.expm1(-blur) * (low + lever), low * np.exp(-2 * blur), r.min() / 3)
        return min(low, r.min()), min(high + np.expm1(blur) * (high + lever), DEEP * high)

    def _with_light(self, inner: float, outer: float, unknown: float) -> tuple[float, float]:
        """Widen the `reach`, and a range of radius, to hold the photometry too."""
        if (density := self.source.density) is None and unknown > 0.5:
            raise ValueError(UNDECLARED)
        if density is None or density.kind == "sample":
            return inner, outer
        edges, counts, _ = density.counts(1)
        low, high = quantile(edges[1:], counts, [0.02, 0.98])
        self.reach = min(self.reach[0], low / 2), max(self.reach[1], 2 * edges[-1])
        return min(inner, low), max(outer, high)


def stated_odds(membership: Array | None) -> Any:
    """ln of the odds of an interloper that memberships give."""
    return 0.0 if membership is None else np.clip(-special.logit(membership), -NEVER, NEVER)


def _variance(lines: Sightlines) -> Array:
    known = lines.covariance
    return np.zeros(lines.velocity.shape) if known is None else known.diagonal(axis1=1, axis2=2)


def has_errors(census: Census) -> bool:
    """Whether any row in use, of a source in memory, has a measurement error."""
    source = census.source
    if is_exact(source.rows):
        return False
    lines = source.sightlines.take(census.usable(source))
    return bool(lines.log_distance_error.any() or np.any(lines.covariance))
