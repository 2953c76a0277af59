"""One population's log posterior, as a function of the potential and of its own blocks."""

from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..core import Array, mixture
from ..core.threads import map_chunks, map_each
from .blocks.base import Term
from .blocks.foreground import mix
from .likelihood import Trial
from .rows import Cases, Maker, Part, Slopes, along_sight
from .state import State
from .weights import representatives

Index = np.ndarray | slice


class Mixed(NamedTuple):
    """Rows (columns) as a mixture of the components of the members and the foreground's parts."""

    log_likelihood: Array
    chance: Array  # of being a member
    members: Array  # that of each component
    others: Array  # and that of each part
    by_numbers: Array  # the slope of ln L with ln of each component's number along the line
    by_foreground: Array  # with each of its parameters, as columns
    terms: list[Term]


class Pulls(NamedTuple):
    """The slopes of some rows' ln L."""

    members: Array  # with ln of their density in each component (rows)
    numbers: Array  # as in `Mixed`
    shift: Array  # through the factors, with the members' mean line-of-sight velocity
    blocks: dict[str, Array]  # with the parameters (columns) of the foreground and of each factor

    def take(self, index: np.ndarray) -> "Pulls":
        """Those of some of the rows."""
        blocks = {name: own[index] for name, own in self.blocks.items()}
        return Pulls(self.members[:, index], self.numbers[:, index], self.shift[index], blocks)


class Point:
    """ln of the likelihood times the prior of the population's ``own`` parameters.

    `gradient` and `information` have the ``directions`` of the potential first, and then those.

    Attributes
    ----------
    states : list of State
        One for each chemical population.
    parts : list of list of Part
        For each pattern of measurement, one for each component.
    numbers : ndarray
        What each component's f is multiplied by, to have its share of the members.
    shift : ndarray
        The members' mean velocity at each row.
    mixed : Mixed
    """

    def __init__(self, trial: Trial, own: Array, directions: Array | None = None) -> None:
        self.trial, self.own, self.likelihood = trial, own, (likelihood := trial.likelihood)
        self.states = states = trial.states(own, directions)
        self.blocks = {name: own[part] for name, part in likelihood.slices.items()}
        self._first = first = 0 if directions is None else directions.shape[1]
        self.slices = {
            k: slice(s.start + first, s.stop + first) for k, s in likelihood.slices.items()
        }
        self.size, self.slack, self.shift = (
            first + len(own),
            likelihood.slack,
            likelihood.shift(own),
        )
        self._shifts = likelihood.shifts_of(self.shift)
        self.parts = [
            [
                Part(rows[k], state, rows[k].members(laid[k], state, shift))
                for state in states
                for rows, laid in zip(likelihood.rows, trial.laid, strict=True)
            ]
            for k, shift in enumerate(self._shifts)
        ]
        log_shares, self._by_shares = self._shares()
        self._means = np.array(
            [likelihood.mean_view @ part.state.density for part in self.parts[0]]
        )
        self.numbers = np.exp(log_shares) / self._means
        log_density, totals = np.empty((2, len(log_shares), len(self.shift)))
        for parts in self.parts:
            for index, (rows, _, members) in enumerate(parts):
                log_density[index, rows.at], totals[index, rows.at] = members[:2]
        totals *= self.numbers[:, None]
        self._split, self._contrast = totals / totals.sum(axis=0), np.log(totals.sum(axis=0))
        self.mixed = self.weighed(slice(None), None, log_density)

        self._pull = likelihood.precision @ (own - likelihood.mean)
        self.falling = likelihood.orbits.falling(self.blocks["orbits"])
        self.value = likelihood.sample.weight @ self.mixed.log_likelihood + self.falling.value
        self.value += likelihood.log_height - self._pull @ (own - likelihood.mean) / 2
        if likelihood.counts:
            self._densities = np.array([part.state.density for part in self.parts[0]])
            self.density = self.numbers @ self._densities
            self.counted = likelihood.counts.weighed(self.density, own[likelihood.counting])
            self.value += self.counted.value

    def _shares(self) -> tuple[Array, Array]:
        """ln of each component's share of the members, and its gradient."""
        components = self.likelihood.components
        logs, slopes = np.zeros(len(components)), np.zeros((len(components), self.size))
        for block, kinds in zip(self.likelihood.kinds, components.T, strict=True):
            own, own_slopes = block.log_shares(self.blocks[block.name])
            logs += own[kinds]
            slopes[:, self.slices[block.name]] = own_slopes[kinds]
        return logs, slopes

    @cached_property
    def _places(self) -> list[Any]:
        """Where the gradient of each component's `State` goes."""
        orbits, kinds = self.slices["orbits"], len(self.likelihood.rows)
        if len(self.states) == 1:
            return [slice(orbits.stop)] * kinds
        each = np.split(np.arange(orbits.start, orbits.stop), len(self.states))
        return [np.append(np.arange(orbits.start), own) for own in each for _ in range(kinds)]

    def weighed(self, index: Index, velocity: Array | None, log_density: Array | float) -> Mixed:
        """All the rows, or some with other velocities, if they have these densities as members."""
        likelihood, split = self.likelihood, self._split[:, index]
        sample, foreground, values = likelihood.sample, likelihood.foreground, self.blocks
        imagined = None if velocity is None else (velocity, sample.variance[index])
        velocity = sample.lines.velocity if velocity is None else velocity
        v, each = velocity[:, 2] - self.shift[index, 2], log_density + np.log(split + 1e-300)
        terms = [block.term(values[block.name], index, v) for block in likelihood.factors]
        for term in terms:
            each += np.repeat(term.members, len(each) // len(term.members), axis=0)
        log_member, members = mixture.mixed(each)
        factors, own = sum(term.others for term in terms), values["foreground"]
        log_other, others, by_values = (
            foreground.density(own, factors, index, imagined)
            if imagined
            else foreground.of_all(own, factors)
        )
        if np.ndim(log_density):
            log_other = log_other + likelihood.log_place[index]
        stated = foreground.stated[index]
        odds, odds_slopes, by_contrast = foreground.odds(own, index, stated, self._contrast[index])
        total, chance, by_odds = mix(log_member, log_other, odds)
        members, rest = chance * members, 1 - chance
        by_values *= rest
        by_values += odds_slopes * by_odds
        by_numbers = members - split * (chance - by_contrast * by_odds)
        return Mixed(total, chance, members, others * rest, by_numbers, by_values.T, terms)

    def beforehand(self, index: np.ndarray) -> Mixed:
        """Some rows, from their places and labels alone."""
        return self.weighed(index, np.full((len(index), 3), np.nan), 0.0)

    def _pulls_of(self, mixed: Mixed) -> Pulls:
        blocks = {"foreground": mixed.by_foreground}
        for block, term in zip(self.likelihood.factors, mixed.terms, strict=True):
            members = mixed.members.reshape(len(self.states), -1, len(mixed.chance)).sum(axis=1)
            blocks[block.name] = block.scores(term, members, mixed.others)
        shift = mixed.chance * sum(term.by_shift for term in mixed.terms)
        return Pulls(mixed.members, mixed.by_numbers, shift, blocks)

    @cached_property
    def _pulls(self) -> Pulls:
        return self._pulls_of(self.mixed)

    @cached_property
    def gradient(self) -> Array:
        """The slopes of the value."""
        likelihood, at, pulls = self.likelihood, self.slices, self._pulls
        weight, gradient = likelihood.sample.weight, np.zeros(self.size)
        gradient[self._first :] -= self._pull
        gradient[at["orbits"]] += self.falling.gradient
        for name, scores in pulls.blocks.items():
            gradient[at[name]] += weight @ scores
        members, by_numbers = weight * pulls.members, weight * pulls.numbers
        on_nodes: dict[State, Any] = dict.fromkeys(self.states, 0.0)
        on_shift = along_sight(weight * pulls.shift) if likelihood.motions else np.empty(0)
        for parts in self.parts:
            for index, (rows, state, found) in enumerate(parts):
                own, on_totals = members[index, rows.at], by_numbers[index, rows.at]
                direct, weights, by_shift = rows.gradient(state, found, own, on_totals)
                gradient[self._places[index]] += direct
                on_nodes[state] = on_nodes[state] + weights
                if by_shift is not None:
                    on_shift[rows.at] += np.einsum("ia,i->ia", by_shift, own)
        if likelihood.motions:
            moves = likelihood.shifts.reshape(on_shift.size, -1)
            gradient[self._first + likelihood.moving] += on_shift.ravel() @ moves
        on_numbers, on_density = by_numbers.sum(axis=1), np.zeros(1)
        if likelihood.counts:
            both = self.counted.pull @ self.counted.slopes
            on_density, on_values = np.split(both, [len(self.density)])
            gradient[self._first + likelihood.counting] += on_values
            on_numbers += self.numbers * (self._densities @ on_density)
        gradient += on_numbers @ self._by_shares
        for index, part in enumerate(self.parts[0]):
            on_mean = on_numbers[index] / self._means[index] * likelihood.mean_view
            on_nodes[part.state] += (self.numbers[index] * on_density - on_mean)[:, None]
        for state, place in zip(self.states, self._places[:: len(likelihood.rows)], strict=True):
            gradient[place] += state.sums((on_nodes[state] * state.f).reshape(1, -1))[0]
        return gradient

    @cached_property
    def _by_numbers(self) -> Array:
        """The gradient of ln of each of `numbers`."""
        slopes = self._by_shares.copy()
        for index, part in enumerate(self.parts[0]):
            by_mean = self.likelihood.mean_view @ part.state.by_shell / self._means[index]
            slopes[index, self._places[index]] -= by_mean
        return slopes

    def blended(self, values: list[Array], slopes: list[Array]) -> tuple[Array, Array]:
        """The sum over all members of something that is linear in f, and its gradient.

        Give it, and its gradient as in `State`, for each population.
        """
        kinds = len(self.likelihood.rows)
        each = np.repeat(values, kinds, axis=0).T * self.numbers
        gradient = each @ self._by_numbers
        for index, place in enumerate(self._places):
            gradient[:, place] += self.numbers[index] * slopes[index // kinds]
        return each.sum(axis=1), gradient

    def _scores(self, index: np.ndarray, pulls: Pulls, slopes: list[Slopes]) -> Array:
        """The gradient of each row's ln L. With no ``by_total`` it starts after the states'."""
        likelihood = self.likelihood
        start = self.slices["orbits"].stop if slopes[0].by_total is None else 0
        scores = np.zeros((len(index), self.size - start))
        mixing = len(slopes) > 1 or likelihood.foreground.even  # or the numbers do not count
        for k, own in enumerate(slopes):
            if own.scores is not None:
                scores[:, self._places[k]] += own.scores * pulls.members[k, :, None]
            if mixing and own.by_total is not None:
                scores += pulls.numbers[k, :, None] * self._by_numbers[k]
                scores[:, self._places[k]] += own.by_total * pulls.numbers[k, :, None]
        if likelihood.motions:
            on_shift = along_sight(pulls.shift)
            on_shift += sum(
                own.by_shift * pulls.members[k, :, None] for k, own in enumerate(slopes)
            )
            moved = np.einsum("ia,iak->ik", on_shift, likelihood.shifts[index])
            scores[:, self._first - start + likelihood.moving] += moved
        for name, own_scores in pulls.blocks.items():
            at = self.slices[name]
            scores[:, at.start - start : at.stop - start] += own_scores
        return scores

    def scores(self, index: np.ndarray, cases: Cases) -> Array:
        """The gradient of ln L for each of some cases (rows), which are at ``index``."""
        if cases.velocity is None:
            return self._scores(index, self._pulls.take(index), cases.slopes)
        log_density = np.array([own.log_density for own in cases.slopes])
        mixed = self.weighed(index, cases.velocity, log_density)
        return self._scores(index, self._pulls_of(mixed), cases.slopes)

    def _label_scores(self, index: np.ndarray, before: Mixed, by_totals: list[Any]) -> Array:
        """The gradient of ln of the density of some rows' labels alone, from `beforehand`."""
        slopes = [Slopes(np.empty(0), None, 0.0, by_total) for by_total in by_totals]
        return self._scores(index, self._pulls_of(before), slopes)

    def _square(self, among: np.ndarray, labelled: bool, make: Maker) -> Array:
        """The information in some cases' velocities, on all the parameters or on the last."""
        index, weights = among[(cases := make()).rows], cases.weights
        scores = self.scores(index, cases)
        if labelled or np.ndim(cases.shares):
            before = self.beforehand(index)
        if labelled:
            scores -= self._label_scores(index, before, [own.by_total for own in cases.slopes])
        if np.ndim(cases.shares):
            weights = np.sum(cases.shares * np.vstack([before.members, before.others]), 0)
        scores *= np.sqrt(weights)[:, None]
        return scores.T @ scores

    @cached_property
    def prior_information(self) -> Array:
        """The part of the `information` that is not the rows' own."""
        likelihood, at = self.likelihood, self.slices["orbits"]
        matrix = np.zeros((self.size, self.size))
        matrix[self._first :, self._first :] = likelihood.precision
        matrix[at, at] += self.falling.information
        if likelihood.counts:
            densities, slopes = [state.density for state in self.states], self.counted.slopes
            by_density = self.blended(densities, [state.by_shell for state in self.states])[1]
            both = np.vstack([by_density, np.eye(self.size)[self._first + likelihood.counting]])
            matrix += both.T @ (slopes.T @ slopes) @ both
        return matrix

    def along(self, directions: Array) -> Array:
        """The slopes of each row's ln L along some changes of the parameters (columns)."""
        found = np.empty((len(self.shift), directions.shape[1]))

        def work(parts: list[Part], k: slice) -> None:
            rows = parts[0].rows
            cases = rows.actual(parts, np.arange(*k.indices(len(rows.index))), rows.weight[k])
            found[rows.index[k]] = self.scores(rows.index[k], cases) @ directions

        for parts in self.parts:
            map_chunks(partial(work, parts), len(parts[0].rows.index), parts[0].rows.together)
        return found

    @cached_property
    def information(self) -> Array:
        """The Fisher matrix, with the prior's precision.

        That of the velocities is taken at each row's own labels, and the labels add their squared
        scores.
        """
        likelihood, matrix = self.likelihood, self.prior_information.copy()
        labelled = not all(block.of_velocity for block in likelihood.factors)
        others = likelihood.foreground.velocities(self.blocks["foreground"])
        for parts, shift in zip(self.parts, self._shifts, strict=True):
            rows = parts[0].rows
            each, more = rows.information(parts, self.mixed.members[:, rows.at], shift, others)
            for place, own in zip(self._places, more, strict=False):
                matrix[(place, place) if isinstance(place, slice) else np.ix_(place, place)] += own
            for square in map_each(partial(self._square, rows.index, labelled), each):
                matrix[self.size - len(square) :, self.size - len(square) :] += square
            if labelled:
                few, weights = representatives(rows.weight, 1024)
                by_totals = [own.by_total(state, few) for own, state, _ in parts]
                index = rows.index[few]
                scores = self._label_scores(index, self.beforehand(index), by_totals)
                scores *= np.sqrt(weights)[:, None]
                matrix += scores.T @ scores
        return matrix
