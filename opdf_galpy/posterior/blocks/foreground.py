"""The block of the interlopers: their share of the rows, and their velocities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from ...core import Array
from ...core.mixture import mixed
from ...core.threads import map_chunks
from .. import priors
from ..priors import Gaussian
from ..sample import Sample, stated_odds
from .base import Block

Rows = np.ndarray | slice
AT_A_TIME = 2**14  # rows
_QUANTILES = 1.2 * special.ndtri((np.arange(6) + 0.5) / 6)  # in widths


def mix(log_member: Array, log_other: Array, odds: Array) -> tuple[Array, Array, Array]:
    """Weigh the two densities, given the log odds that a row is an interloper.

    Give ln of the sum, the chance of a member, and the slope of the first with the odds.
    """
    before, (stated, _) = mixed(np.array([0 * odds, odds]))
    total, (chance, _) = mixed(np.array([log_member, log_other + odds]))
    return total - before, chance, stated - chance


def log_student(
    square: Array, scale2: Array, degrees: Array | float, dimensions: int
) -> tuple[Array, Array]:
    """ln of a Student density at a squared offset, and the precision that its slopes have."""
    half = (degrees + dimensions) / 2
    level = special.gammaln(half) - special.gammaln(degrees / 2) - dimensions / 2 * np.log(np.pi)
    wider = (width := degrees * scale2) + square
    return level + degrees / 2 * np.log(width) - half * np.log(wider), 2 * half / wider


class Foreground(Block):
    """Interlopers. The first parameter sets their odds.

    About a host that is seen from outside they are `even` on the sky, so a row's odds go as one
    over the members' surface density. To those are added strays, which go as the members do:
    spurious velocities, or more targets where the members crowd. The velocities along the line of
    sight are then a disc and a halo, whose balance, centres and widths are fitted, as is their
    width across the sky. Among other tracers there are only strays, in one broad distribution. No
    width may fall far under its prior, or the foreground could pass for a part of the host.

    Stated memberships give each row its odds. Catalogues' are often too hedged, so the fit may
    raise all the odds to one power over 1. That keeps every row on its side of a half.
    """

    name = "foreground"

    def __init__(self, sample: Sample) -> None:
        allowed, stated, speed = sample.has_interlopers, sample.membership, sample.look.speed
        self.stated = np.zeros(len(sample.lines)) + stated_odds(stated)
        self.even, self.count = sample.outside and stated is None, 1 + sample.outside
        self._measured = sample.lines.velocity, sample.variance
        self._stray, self._field = priors.WIDER[1] * speed, allowed and sample.outside
        odds = priors.FIELD if sample.outside else priors.STRAYS
        pairs = {"odds": odds} if stated is None else {"power": priors.POWER} if allowed else {}
        self._floors = np.zeros(1)
        if self._field:
            widths = priors.widths_for(speed)
            offset = (
                np.median(sample.look.centre[:, 2]),
                np.hypot(priors.OFFSET, priors.WIDER[0] * speed),
            )
            pairs |= {"balance": (0.0, 1.0), "disc": offset, "halo": offset}
            if sample.virial_radius:  # there the galaxies that are falling in take the disc's place
                widths[0], pairs["disc"] = priors.INFALL * speed, (offset[0], 0.2 * speed)
            self._floors = priors.NARROWEST * widths[:, None]
            excess = np.log(widths * np.sqrt(1 - priors.NARROWEST**2))
            pairs["disc width"] = excess[0], priors.WIDTH_SCATTER
            pairs["halo width"] = excess[1], priors.WIDTH_SCATTER
            pairs["sky width"] = np.log(widths[1]), priors.SKY_SCATTER
            pairs |= {"strays": priors.STRAYS} if self.even else {}
        self.names, self.prior = list(pairs), Gaussian.of(*pairs.values())
        self._start = self.prior.mean.copy()
        self._ends = np.equal.outer(range(len(pairs)), [0, len(pairs) - 1]).astype(float)
        if self._field and (found := sample.look.found):
            share = sample.look.members.sum() / sample.weight.sum()
            starts = dict(zip(("disc", "halo"), found.middles.ravel().tolist(), strict=True))
            starts["disc"] = pairs["disc"][0] if sample.virial_radius else starts["disc"]
            starts["balance"] = special.logit(found.shares.ravel()[0])
            starts["odds"] = max(-special.logit(min(share, 0.99)), priors.FIELD[0])
            self._start = np.array([starts.get(name, pair[0]) for name, pair in pairs.items()])
        self._fixed = None if self._field else self._parted(self._start, *self._measured)

    @property
    def start(self) -> Array:
        return self._start

    def odds(
        self, values: Array, rows: Rows, stated: Array, log_contrast: Any
    ) -> tuple[Array, Array, Array | float]:
        """ln of some rows' odds, its slopes with the parameters (rows), and with the contrast.

        The rows have these ``stated`` odds, and members so much denser than over the field.
        """
        first = self._ends[:, :1]
        if self.even:  # then the last parameter is the strays'
            total, shares = mixed(np.array([values[0] - log_contrast, values[-1] + stated]))
            return total, self._ends @ shares, -shares[0]
        if "odds" in self.names:
            return values[0] + stated, first, 0.0
        slope = stated * np.exp(values[:1]).sum()
        return stated + slope, first * slope, 0.0

    def density(
        self,
        values: Array,
        factors: Array | float,
        rows: Rows,
        imagined: tuple[Array, Array] | None,
    ) -> tuple[Array, Array, Array]:
        """ln of the density of some rows' velocities: their own, or ``imagined`` ones.

        A gap is NaN. ``factors`` are ln of those that other data give each part. Also give the
        chance of each part, and the slopes (rows) with the parameters.
        """
        if imagined is None and self._fixed:
            logs, by_part, across = (each[..., rows] for each in self._fixed)
        else:
            measured = imagined or (each[rows] for each in self._measured)
            logs, by_part, across = self._parted(values, *measured)
        total, owned = mixed(logs + factors)
        slopes = np.zeros((len(values), len(total)))
        if self._field:  # in the order of the names, after the odds
            balance = owned[0] - self._parts(values)[0][0]
            each = balance, *(by_part * owned).reshape(4, -1), across
            slopes[1 : 1 + len(each)] = each
        return total, owned, slopes

    def of_all(self, values: Array, factors: Array | float) -> Sequence[Array]:
        """The `density` of every row's own velocity, worked out in cache and on threads."""

        def work(k: slice) -> tuple[Array, Array, Array]:
            own = factors[..., k] if isinstance(factors, np.ndarray) else factors
            return self.density(values, own, k, None)

        first, *rest = map_chunks(work, len(self.stated), AT_A_TIME)
        return [np.hstack(each) for each in zip(first, *rest, strict=True)] if rest else first

    def _parted(self, values: Array, velocity: Array, variance: Array) -> tuple[Array, ...]:
        """ln of each part's density, its slopes with centre and width, and that across the sky."""
        shares, centres, widths = self._parts(values)
        along, across = np.isfinite(velocity[:, 2]), np.isfinite(velocity[:, 0])
        offset, scale2 = np.where(along, velocity[:, 2] - centres, 0), widths**2 + variance[:, 2]
        degrees = np.array(priors.DEGREES if self._field else priors.DEGREES[1:])[:, None]
        logs, precision = log_student(offset**2, scale2, degrees, 1)
        logs, by_centre = logs * along + np.log(shares), precision * offset
        by_width, by_sky = (
            (by_centre * offset - along) * (widths**2 - self._floors**2) / scale2,
            np.zeros(len(along)),
        )
        if across.any():
            width2 = self._stray**2
            if self._field:
                width2 = np.exp(2 * values[self.names.index("sky width")])
            square = np.square(velocity[across, :2]).sum(axis=1)
            scale2 = width2 + variance[across, :2].mean(axis=1)
            sky, precision = log_student(square, scale2, priors.DEGREES[1], 2)
            logs[:, across] += sky
            by_sky[across] = (precision * square - 2) * width2 / scale2
        return logs, np.array([by_centre, by_width]), by_sky

    def _parts(self, values: Array) -> tuple[Array, Array, Array]:
        """The shares, centres and widths of the disc and the halo, as columns."""
        if not self._field:
            shares = np.full((self.count, 1), 1 / self.count)
            return shares, np.zeros((1, 1)), np.full((1, 1), self._stray)
        named = dict(zip(self.names, values, strict=True))
        return (
            special.expit(named["balance"] * np.array([[1], [-1]])),
            np.array([[named["disc"]], [named["halo"]]]),
            np.hypot(self._floors, np.exp([[named["disc width"]], [named["halo width"]]])),
        )

    def velocities(self, values: Array) -> Array:
        """Velocities along the line of sight that stand for each part (rows), in equal shares."""
        shares, centres, widths = self._parts(values)
        return 0 * shares + centres + widths * _QUANTILES
