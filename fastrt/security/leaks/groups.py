"""Find a group and its items in each half of the persons, and test them in the other half."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from fastrt.data.core import Data
from fastrt.errors import counted
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Bools, Floats, Ints
from fastrt.runtime.threads import pool_map
from fastrt.security.leaks.candidates import Candidates, improve, starts
from fastrt.security.leaks.mixture import Contrasts, Mixture, chances, fit, log_likelihood
from fastrt.security.leaks.residuals import MEASURES, bank_rows
from fastrt.security.leaks.verdict import Verdict, judge

_FEWEST_LEAKED = 4  # and as many secure
_MOST_SETS = 4  # that are fitted in each half
_CLEARLY = 2  # SDs
_SAME_SET = 0.7  # the share of two sets' items that are in both


class Group(NamedTuple):
    """Some persons who gain on the `marked` items."""

    item_chance: Floats
    marked: Bools
    mixture: Mixture
    verdict: Verdict

    def describe(self) -> str:
        items, gains = counted(self.marked.sum(), "item"), self.verdict.describe_gains()
        return f"on {items}, {100 * self.verdict.share:.2g}% of the persons {gains}"


class _Tested(NamedTuple):
    group: Group
    evidence: float  # the log-likelihood ratio among persons who had no part in finding it


def _distinct(found: Candidates) -> Iterator[int]:
    """The starts that ended in different sets of items, best first."""
    sets: list[Bools] = []
    for start in np.argsort(-found.evidence, kind="stable").tolist():
        marked = found.items[:, start] > 0.5
        known = any((marked & own).sum() > _SAME_SET * (marked | own).sum() for own in sets)
        if not known and min(marked.sum(), (~marked).sum()) >= _FEWEST_LEAKED:
            sets.append(marked)
            yield start


class Sample:
    """The persons to whom the search is fitted, in no meaningful order."""

    def __init__(self, data: Data, bank: ItemBank) -> None:
        self._bank, self._size = bank, len(data)
        rows = [bank_rows(data.cells(kind), bank, kind) for kind in data.kinds]
        self.items: Ints = np.unique(np.concatenate(rows))  # rows of the bank
        self._measures = {kind: MEASURES[kind](data, bank, self.items) for kind in data.kinds}
        self._standardised = {kind: own.standardised() for kind, own in self._measures.items()}

    def _contrasts(self, marked: Bools, rows: slice) -> Contrasts:
        return Contrasts([own.contrast(marked) for own in self._measures.values()], rows)

    def _group(self, rows: slice, start: Floats | None = None) -> Group | None:
        """The best that these persons show and that may be a leak, or else the best of all."""
        measures = {kind: own.rows(rows) for kind, own in self._standardised.items()}
        found = improve(measures, starts(measures) if start is None else start[:, None])
        best, first_measure = None, next(iter(self._measures.values()))
        for column in islice(_distinct(found), _MOST_SETS):
            marked = found.items[:, column] > 0.5
            contrasts = self._contrasts(marked, rows)
            mixture = fit(contrasts, found.persons[:, column])
            chance = chances(contrasts, mixture)
            placing = first_measure.placing(marked, np.arange(self._size)[rows][chance > 0.5])
            verdict = judge(list(measures), contrasts, mixture, chance, placing)
            group = Group(found.items[:, column], marked, mixture, verdict)
            if not verdict.doubt:
                return group
            best = best or group
        return best

    def _held_out(self, halves: tuple[slice, slice]) -> _Tested | None:
        """One half's group as it stands, against the best fit without any in the other half.

        If there is none, this likelihood ratio has a mean of at most 1: its inverse is a p-value.
        """
        if (group := self._group(halves[0])) is None:
            return None
        contrasts = self._contrasts(group.marked, halves[1])
        without = log_likelihood(contrasts, fit(contrasts))
        return _Tested(group, log_likelihood(contrasts, group.mixture) - without)

    def best_group(self, level: float) -> tuple[Group | None, float]:
        """One that holds up in the other half, fitted again to both; and the p-value of a leak."""
        first, second = slice(self._size // 2), slice(self._size // 2, None)
        tests = [own for own in pool_map(self._held_out, [(first, second), (second, first)]) if own]
        if not tests:
            return None, 1.0
        needed = math.log(2 / level)  # Either half may find it.
        best = max(
            tests,
            key=lambda own: (own.evidence > needed, not own.group.verdict.doubt, own.evidence),
        )
        p = math.exp(min(math.log(2) - best.evidence, 0))
        if p >= level:
            return None, max(p, best.group.verdict.p)
        group = self._group(slice(None), best.group.item_chance)
        return group, 1.0 if group is None else max(p, group.verdict.p)

    def rushers(self, group: Group) -> Bools:
        """Those in a group that rushed, but for any who were clearly right more often."""
        fast = chances(self._contrasts(group.marked, slice(None)), group.mixture) > 0.5
        scores = self._measures["responses"].contrast(group.marked)
        return fast & ~(scores.value > _CLEARLY * np.sqrt(scores.variance))

    def person_chance(self, data: Data, group: Group) -> Floats:
        """Of anyone in the sitting."""

        def of_chunk(rows: Ints) -> Floats:
            chunk = data.take(rows)
            measures = [
                MEASURES[kind](chunk, self._bank, self.items, own.offsets).contrast(group.marked)
                for kind, own in self._measures.items()
            ]
            return chances(Contrasts(measures), group.mixture)

        return np.concatenate(list(pool_map(of_chunk, data.cells(data.kinds[0]).chunks())))
