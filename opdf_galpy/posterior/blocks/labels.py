"""The block of labels, such as metallicity, which tell members and populations apart."""

from typing import Any

import numpy as np
from scipy import special

from ...core import Array
from .. import priors
from ..priors import Gaussian
from ..sample import Sample
from ..weights import quantile
from .base import Factor, Term
from .foreground import log_student


class Labels(Factor):
    """The centre and ln(width) of each label in each population and each part of the foreground.

    They are Student distributions, widened by each row's error, in units of the label's spread over
    the sample. A label that has gaps also has the odds that a member is measured, and the factor on
    those for an interloper, since a survey may measure only likely members.
    """

    name = "labels"

    def __init__(self, sample: Sample) -> None:
        if sample.labels is None:
            return
        self._names, self._populations = sample.record["labels"], sample.populations
        values, errors = (each.T for each in sample.labels)
        self._known = known = np.isfinite(values)
        self._centres, self._scales = np.zeros((2, len(values), 1))
        parts, pairs, starts = 1 + sample.outside, [], []
        for index, (value, rows) in enumerate(zip(values, known, strict=True)):
            self._centres[index] = quantile(value[rows], sample.look.members[rows], 0.5)
            self._scales[index] = scale = value[rows].std()
            value, members = (value[rows] - self._centres[index]) / scale, sample.look.members[rows]
            others = np.maximum(sample.weight[rows] - members, 0) + members / members.sum()
            own = quantile(value, members, _middles(self._populations))
            starts += [*own, *quantile(value, others, _middles(parts))]
            pairs += [(mean, priors.LABEL_CENTRES[0]) for mean in own]
            pairs += [(value.mean(), priors.LABEL_CENTRES[1])] * parts
        self._shape = len(values), self._populations + parts, 1
        self._gappy = np.flatnonzero(~known.all(axis=1) & sample.has_interlopers)
        pairs += [priors.LABEL_WIDTH] * len(pairs) + [*priors.MEASURED] * len(self._gappy)
        self.prior = Gaussian.of(*pairs)
        self._start = np.append(starts, self.prior.mean[len(starts) :])
        self._values = np.nan_to_num((values - self._centres) / self._scales)[:, None]
        self._variance = np.square(np.nan_to_num(errors / self._scales))[:, None]
        self._variance += priors.LABEL_FLOOR**2
        self._degrees = np.repeat(priors.LABEL_DEGREES, [self._populations, parts])[:, None]

    @property
    def start(self) -> Array:
        return self._start

    def _split(self, values: Array) -> tuple[Array, Array, Array]:
        """The centres, ln of the widths and the odds, by label, kind and row."""
        count = int(np.prod(self._shape))
        centres, log_widths = values[: 2 * count].reshape(2, *self._shape)
        return centres, log_widths, values[2 * count :].reshape(-1, 2, 1).cumsum(axis=1)

    def term(self, values: Array, rows: np.ndarray | slice, v: Array) -> Term:
        (centres, log_widths, odds), known = self._split(values), self._known[:, None, rows]
        offset, width2 = self._values[..., rows] - centres, np.exp(2 * log_widths)
        scale2 = width2 + self._variance[..., rows]
        logs, precision = log_student(offset**2, scale2, self._degrees, 1)
        by_centre = known * precision * offset
        by_width = (by_centre * offset - known) * width2 / scale2
        members, others = np.split((known * logs).sum(axis=0), [self._populations])
        measured = known[self._gappy]
        chances = special.log_expit(np.where(measured, odds, -odds)).sum(axis=0)
        kept = by_centre, by_width, measured - special.expit(odds)
        return Term(members + chances[0], others + chances[1], 0.0, kept)

    def scores(self, term: Term, members: Array, others: Array) -> Array:
        others = others.reshape(len(np.atleast_2d(term.others)), -1, len(members.T)).sum(axis=1)
        (by_centre, by_width, by_odds), each = term.kept, np.vstack([members, others])
        by_odds = by_odds * [members.sum(axis=0), others.sum(axis=0)]
        by_odds[:, 0] += by_odds[:, 1]
        slopes = by_centre * each, by_width * each, by_odds
        return np.vstack([slope.reshape(-1, each.shape[1]) for slope in slopes]).T

    def record(self, values: Array, covariance: Array) -> dict[str, Any]:
        """Each label's mean, the error of that, and its intrinsic scatter, in each population."""
        (centres, log_widths, _), errors = self._split(values), np.sqrt(covariance.diagonal())
        scatter = np.exp(log_widths) * np.sqrt(self._degrees / (self._degrees - 2))
        found = np.concatenate([centres, self._split(errors)[0], scatter], axis=2)
        found = found[:, : self._populations] * self._scales[..., None]
        found[..., 0] += self._centres
        keys = "mean", "error", "scatter"
        return {
            "labels": {
                name: [dict(zip(keys, row, strict=True)) for row in rows]
                for name, rows in zip(self._names, found.tolist(), strict=True)
            }
        }


def _middles(count: int) -> list[float]:
    """The middles of equal shares, from the top."""
    return [1 - (index + 0.5) / count for index in range(count)]
