"""DIF in responses. The bank gives the families, the scale and a start.

Each round finds every group's posteriors, and then moves the groups' normal distributions, the
curves that they share, and the curves of the cells that are suspected of DIF.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastrt.data.core import Data
from fastrt.irt import sums
from fastrt.irt.coding import bank_scores
from fastrt.irt.curves import Alike
from fastrt.irt.design import design_of
from fastrt.irt.kernels.grid import Extent
from fastrt.irt.patterns import Patterns, outcomes_of, to_patterns
from fastrt.irt.tables import table_of_zeros
from fastrt.item_checks.dif.contrasts import Agreement, Evidence, Line, agree, settled
from fastrt.item_checks.dif.groups import Groups
from fastrt.item_checks.refit import Counts, level_and_tilt_information, own_information
from fastrt.model import normal
from fastrt.model.bank import ItemBank
from fastrt.model.families import FAMILIES
from fastrt.model.items import Items, formula
from fastrt.model.responses import Selection
from fastrt.runtime.arrays import Bools, Floats, Ints, frozen
from fastrt.runtime.blocks import Blocks

_LEAST_LOGIT = 0.3
_ROUNDS, _CHOOSING_ROUNDS, _SETTLED = 20, 8, 0.01
# Weak priors, in SDs of the bank's population, keep small groups and rare scores finite.
_MEAN_PRECISION, _LOG_SD_PRECISION, _STEP_PRECISION = 0.25, 8.0, 1.0
_FAR = 0.3  # Items wait while the groups' means still move by this many SDs.
_LEAST_KNOWN = 0.4  # the least share of the spread of ability that counts as known
_TRACED_AT_ONCE = 512
_NORMAL_GRID = np.linspace(-4, 4, 33)


class _Curves(NamedTuple):
    chances: Floats  # by curve, score and ability
    rises: Floats
    information: Floats  # by curve and ability


class _Pass(NamedTuple):
    items: Items
    table: Floats
    powers: Floats  # of the standardised abilities, from 0 to 2
    priors: Floats  # by group
    shared: _Curves
    free: Bools
    own: _Curves  # of the free cells, group by group
    pooling: Floats | None  # each cell's weight in the pooled counts


def _by_group(
    block: Data, bank: ItemBank, chosen: Selection, groups: Groups
) -> dict[int, Patterns]:
    numbers = chosen.numbers[bank.match(block.cells("responses"), "responses")]
    scores = bank_scores(block, bank)
    scores = Data(responses=scores.responses, weights=block.weights, counts=block.counts)
    members = groups.numbers(block)
    rows = np.split(members.argsort(kind="stable"), np.bincount(members).cumsum())
    return {
        group: to_patterns(scores.take(own), chosen.items, numbers)
        for group, own in enumerate(rows[: len(groups.names)])
        if len(own)
    }


def _weights(block: Data, bank: ItemBank, groups: Groups) -> tuple[Floats, Floats, list[int]]:
    """The weights and their squares, by cell and by group; and the most answers of a person."""
    cells, size = block.cells("responses"), len(groups.names)
    by_cell, by_group, longest = np.zeros((2, size, len(bank))), np.zeros((2, size)), 1
    for rows in cells.chunks():
        chunk = block.take(rows)
        own = chunk.cells("responses")
        seen, masses = own.observed(), [chunk.mass(1), chunk.mass(2)][: 2 - (chunk.weights is None)]
        lengths, members = own.row_counts(seen), groups.numbers(chunk)
        by_cell += groups.sums(chunk, "responses", bank, [seen * own.by_row(m) for m in masses])
        by_group += [np.bincount(members, m * (lengths > 0), size)[:size] for m in masses]
        longest = max(longest, int(lengths.max()))
    return by_cell, by_group, [longest]


def _sums(block: dict[int, Patterns], at: _Pass) -> tuple[Floats, Floats, Floats]:
    """By cell: two scores, three informations, and the information at the shared curve. Then the
    moments of ability by group, and the expected counts of the cells that share their curves."""
    outcomes, places = outcomes_of(at.items, 1), at.items.outcomes
    by_cell, moments = np.zeros((*at.free.shape, 6)), np.zeros((len(at.free), 3))
    pooled, firsts = np.zeros(at.shared.rises.shape), np.append(0, at.free.sum(axis=1).cumsum())
    table = table_of_zeros(*at.table.shape)
    for group, patterns in block.items():
        free, own = at.free[group], slice(firsts[group], firsts[group + 1])
        table[:] = at.table
        table[places[free]], table[-1] = np.log(at.own.chances[own]), at.priors[group]
        found = sums.counts_and_loglik(patterns, outcomes, frozen(table), at.items.concave)[0]
        found[outcomes.first[:-1]] = 0
        counts = found[places]
        answers, pulls = counts.sum(axis=1), np.einsum("ikq,ikq->iq", counts, at.shared.rises)
        information = answers * at.shared.information
        by_cell[group, :, 5] = information.sum(axis=1)
        pulls[free] = np.einsum("ikq,ikq->iq", counts[free], at.own.rises[own])
        information[free] = answers[free] * at.own.information[own]
        by_cell[group, :, :2] = pulls @ at.powers[:, :2]
        by_cell[group, :, 2:5] = information @ at.powers
        moments[group] = found[-1] @ at.powers
        if at.pooling is not None:
            pooled += counts * at.pooling[group, :, None, None]
    return by_cell, moments, pooled


class ResponseDif:
    """Arrays run over the bank's items in use. Abilities are standardised by its population."""

    def __init__(self, blocks: Blocks[Data], bank: ItemBank, groups: Groups) -> None:
        chosen = bank.responses.select()
        assert chosen is not None
        self.items, self.used = chosen.items, bank.responses.used
        origin, unit = bank.population.prior
        self._start = chosen.values + origin * chosen.values[:, :1] * self.items.shifts
        self._start[:, 0] *= unit
        self._values = self._start.copy()
        self._blocks = blocks.map(_by_group, bank, chosen, groups).keep()
        by_cell, by_group, longest = blocks.total(_weights, bank, groups)
        self._masses, squares = by_cell[:, :, self.used]
        self._worth, self._longest = np.nan_to_num(self._masses / squares), max(longest)
        self._mass, self.persons = by_group[0], np.nan_to_num(by_group[0] ** 2 / by_group[1])
        self.mean, self.sd = np.zeros(len(groups.names)), np.ones(len(groups.names))
        # A partial-credit logit acts once for each step, so a small one goes further.
        partial = np.array(bank.responses.models)[self.used] == "partial"
        self.least = _LEAST_LOGIT / np.where(partial, np.sqrt(self.items.scores - 1), 1)
        self._working = Line(*np.zeros((2, *self._masses.shape)))
        self._common = Line(*np.zeros((2, len(self.items))))
        self.agreement = self._purify()

    def _moved(self, items: Ints, line: Line) -> Floats:
        values = self._values[items] + line.level[:, None] * self.items.shifts[items]
        values[:, 0] += line.tilt
        return values

    def _alike(self, items: Ints, values: Floats) -> Iterator[Alike]:
        for number, shape in enumerate(self.items.shapes):
            members = np.flatnonzero(self.items.shape_numbers[items] == number)
            for first in range(0, len(members), _TRACED_AT_ONCE):
                rows = members[first : first + _TRACED_AT_ONCE]
                yield Alike(shape, rows, values[rows, : len(formula(shape).shift)])

    def _curves(self, items: Ints, line: Line, theta: Floats) -> _Curves:
        """A score that an item lacks has the chance 1, as "no answer" has."""
        size = len(items), self.items.outcomes.shape[1], len(theta)
        curves = _Curves(np.ones(size), np.zeros(size), np.zeros(size[::2]))
        for alike in self._alike(items, self._moved(items, line)):
            trace, own = alike.trace(theta), (alike.rows, slice(alike.shape.scores))
            curves.chances[own] = np.maximum(trace.chances, 1e-300)
            curves.rises[own], curves.information[alike.rows] = trace.rises, trace.information
        return curves

    def _pass(self, free: Bools) -> _Pass:
        everyone, width = np.arange(len(self.items)), self._values.shape[1]
        values = frozen(np.vstack([self._moved(everyone, self._common), np.zeros(width)]))
        extent = Extent(self.mean.min(), self.mean.max(), self.sd.min(), self.sd.max())
        design = design_of(self.items, np.zeros(values.shape, bool))
        theta, table = design.tabulate(values, self._longest, 1.0, extent)
        own = Line(self._working.level[free], self._working.tilt[free])
        return _Pass(
            items=self.items,
            table=table,
            powers=np.vander(theta, 3, increasing=True),
            priors=normal.log_masses(np.column_stack([self.mean, np.log(self.sd)]), theta),
            shared=self._curves(everyone, self._common, theta),
            free=free,
            own=self._curves(free.nonzero()[1], own, theta),
            pooling=self._worth * ~free if width > 2 else None,
        )

    def _evidence(self, by_cell: Floats, slope: Floats) -> tuple[Evidence, Floats]:
        """And each group's reliability. Doubt about abilities takes from the information."""
        pull, turn, total, first, second, at_shared = np.moveaxis(by_cell, 2, 0)
        on_ability = slope**2 * total
        of_test = on_ability.sum(axis=1, keepdims=True)
        doubt = 1 / (np.nan_to_num(of_test / self._mass[:, None]) + self.sd[:, None] ** -2)
        unknown = doubt / self.sd[:, None] ** 2
        own_share = on_ability * (doubt / self._masses + unknown / of_test)
        kept, centre = np.maximum(1 - own_share, _LEAST_KNOWN), first / total
        spread = second / total - centre**2
        on_tilt = total * np.maximum(spread - doubt, _LEAST_KNOWN * spread)
        found = Evidence(
            answers=self._masses * self._worth,
            level=self._working.at(centre) + np.clip(pull / (total * kept), -2, 2),
            # Information between that of the two curves gives about the likelihood ratio's z.
            precision=np.sqrt(total * at_shared) * kept * self._worth,
            centre=centre,
            tilt=self._working.tilt + np.clip((turn - centre * pull) / on_tilt, -2, 2),
            tilt_precision=on_tilt * self._worth,
        )
        known = (self._masses > 0) & np.isfinite(found).all(axis=0)
        return Evidence(*np.where(known, found, 0)), np.maximum(1 - unknown[:, 0], _LEAST_KNOWN)

    def _move_groups(self, moments: Floats, reliability: Floats) -> Floats:
        """Newton's step. Returns the larger move of each group."""
        first, second = np.nan_to_num(moments[:, 1:] / moments[:, :1]).T
        persons, mean, variance = self.persons, self.mean, self.sd**2
        pull = persons * (first - mean) / variance - _MEAN_PRECISION * mean
        shift = np.clip(pull / (persons * reliability / variance + _MEAN_PRECISION), -2, 2)
        spread = persons * ((second - first**2) / variance - 1)
        spread -= _LOG_SD_PRECISION * np.log(self.sd)
        stretch = np.clip(spread / (2 * persons * reliability**2 + _LOG_SD_PRECISION), -0.5, 0.5)
        self.mean, self.sd = mean + shift, self.sd * np.exp(stretch)
        return np.maximum(np.abs(shift), np.abs(stretch))

    def _move_shapes(self, counts: Counts) -> None:
        """A scoring step for the steps and the guessing, which leaves levels and tilts alone."""
        everyone = np.arange(len(self.items))
        for alike in self._alike(everyone, self._moved(everyone, self._common)):
            size, family = len(alike.shift), FAMILIES[alike.shape.model]
            if size == 2:
                continue
            own, trace = counts.of(alike), alike.trace(counts.theta, gradients=True)
            prior = np.full(size, _STEP_PRECISION)
            prior[alike.shape.scores :] = [extra.spread**-2 for extra in family.extras]
            directions, between, along = level_and_tilt_information(
                alike, trace, own.answers + 1e-9, counts.theta
            )
            # This takes out of a move what a level and a tilt can do as well.
            beside = np.eye(size) - directions.swapaxes(1, 2) @ (between / along[:, :, None])
            pull = np.einsum("iakq,ikq->ia", trace.gradients, own.by_score)
            pull -= prior * (self._values - self._start)[alike.rows, :size]
            information = beside.swapaxes(1, 2) @ own_information(trace, own.answers) @ beside
            step = np.linalg.solve(
                information + np.diag(prior), beside.swapaxes(1, 2) @ pull[:, :, None]
            )
            step = np.nan_to_num(beside @ step)[:, :, 0]
            step /= np.maximum(2 * np.abs(step).max(axis=1, keepdims=True), 1)
            if family.falling_steps:
                gaps = -np.diff(alike.values[:, 1:], axis=1)
                step /= np.maximum(2 * np.diff(step[:, 1:], axis=1) / gaps, 1).max(axis=1)[:, None]
            self._values[alike.rows, :size] += step

    def _purify(self) -> Agreement:
        found, free, rounds = None, np.zeros(self._masses.shape, bool), 0
        for left in range(_ROUNDS, 0, -1):
            at, slope = self._pass(free), self._values[:, 0] + self._common.tilt
            by_cell, moments, pooled = self._blocks.total(_sums, at)
            cells, reliability = self._evidence(by_cell, slope)
            moves = self._move_groups(moments, reliability)
            if found is None and left > 1 and self.persons @ moves > _FAR * self.persons.sum():
                continue
            found = agree(cells, slope, self.least, found, rounds < _CHOOSING_ROUNDS)
            if at.pooling is not None:
                self._move_shapes(Counts(at.powers[:, 1], pooled))
            last, self._working = self._working, found.working()
            self._common = Line(found.common.level[0], found.common.tilt[0])
            # Curves that move up take over from the group's mean.
            change = self._working.at(cells.centre) - last.at(cells.centre)
            self.mean -= (cells.precision * change) @ slope / (cells.precision @ slope**2 + 1e-9)
            free, rounds = found.free, rounds + 1
            steady = (moves < np.maximum(_SETTLED, 0.2 / np.sqrt(self.persons))).all()
            if steady and settled(cells, last, self._working, _SETTLED):
                break
        assert found is not None
        return found

    def score_gaps(self, group: Ints, level: Floats) -> Floats:
        """By item, how much this uniform DIF adds to this group's mean score."""
        everyone, linked = np.arange(len(self.items)), self.agreement.linked
        centre = linked.centre[group, everyone]
        own = linked.level[group, everyone] - self._common.tilt * centre
        slope = self._values[:, 0] + self._common.tilt
        # Each item is traced on its own group's standard scale.
        tilt = slope * self.sd[group] - self._values[:, 0]
        density, scores = np.exp(-0.5 * _NORMAL_GRID**2), np.arange(self.items.scores.max())
        scores = scores * (scores < self.items.scores[:, None])

        def mean_score(shift: Floats) -> Floats:
            line = Line(shift + slope * self.mean[group], tilt)
            chances = self._curves(everyone, line, _NORMAL_GRID).chances
            return np.einsum("ik,ikq,q->i", scores, chances, density / density.sum())

        return mean_score(own) - mean_score(own - level)
