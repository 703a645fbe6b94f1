"""`search`: find a group and its items in each half of the persons, and test them in the other."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from fastrt.data.core import Data, Kind
from fastrt.data.results import Result, immutable
from fastrt.errors import counted
from fastrt.io.inputs import scorable
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Bools, Floats, Ints
from fastrt.runtime.threads import pool_map, serial_blas
from fastrt.security.leaks.candidates import Candidates, improve, starts
from fastrt.security.leaks.mixture import Contrasts, Mixture, chances, fit, log_likelihood
from fastrt.security.leaks.residuals import MEASURES, bank_rows
from fastrt.security.leaks.sample import FEWEST_ITEMS, shuffled_sample
from fastrt.security.leaks.verdict import Verdict, judge

FEWEST_PERSONS = 100
_FEWEST_LEAKED = 4  # and as many secure
_MOST_SETS = 4  # that are fitted in each half
_SAME_SET = 0.7  # the share of two sets' items that are in both
_ALL = slice(None)


@immutable
class Leak(Result):
    """Unless a leak is `found`, all chances are 0. `p` is NaN if there was no search."""

    found: bool
    p: float
    names: list[str]  # the bank's
    item_chance: Floats
    person_chance: Floats
    items: list[str]
    notes: tuple[str, ...]

    def columns(self) -> dict[str, object]:
        return {"item": self.names, "leak_chance": self.item_chance}

    def summary(self) -> list[str]:
        return list(self.notes)


class _Group(NamedTuple):
    """Some persons who gain on the `marked` items."""

    item_chance: Floats
    marked: Bools
    mixture: Mixture
    verdict: Verdict


class _Tested(NamedTuple):
    group: _Group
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


class _Sample:
    """The persons to whom the search is fitted."""

    def __init__(self, data: Data, bank: ItemBank, kinds: list[Kind]) -> None:
        self._bank, self.size = bank, len(data)
        rows = [bank_rows(data.cells(kind), bank, kind) for kind in kinds]
        self.items: Ints = np.unique(np.concatenate(rows))
        self._measures = {kind: MEASURES[kind](data, bank, self.items) for kind in kinds}
        self._standardised = {kind: own.standardised() for kind, own in self._measures.items()}

    def _contrasts(self, marked: Bools, rows: slice) -> Contrasts:
        return Contrasts([own.contrast(marked) for own in self._measures.values()], rows)

    def groups(self, rows: slice, start: Floats | None = None) -> list[_Group]:
        """Those that these persons show, best first."""
        measures = {kind: own.rows(rows) for kind, own in self._standardised.items()}
        found = improve(measures, starts(measures) if start is None else start[:, None])
        groups = []
        for column in islice(_distinct(found), _MOST_SETS):
            marked = found.items[:, column] > 0.5
            contrasts = self._contrasts(marked, rows)
            mixture = fit(contrasts, found.persons[:, column])
            chance = chances(contrasts, mixture)
            late = next(iter(self._measures.values())).lateness(marked, rows, chance)
            verdict = judge(list(measures), contrasts, mixture, chance, late)
            groups.append(_Group(found.items[:, column], marked, mixture, verdict))
        return groups

    def held_out(self, halves: tuple[slice, slice]) -> _Tested | None:
        """The best group of one half, against the best fit without any group in the other.

        If there is none, this likelihood ratio has a mean of at most 1.
        """
        if not (groups := self.groups(halves[0])):
            return None
        group = min(groups, key=lambda own: bool(own.verdict.doubt))
        contrasts = self._contrasts(group.marked, halves[1])
        without = log_likelihood(contrasts, fit(contrasts))
        return _Tested(group, log_likelihood(contrasts, group.mixture) - without)

    def person_chance(self, data: Data, group: _Group) -> Floats:
        """Of anyone in the sitting."""

        def of_chunk(rows: Ints) -> Floats:
            chunk = data.take(rows)
            measures = [
                MEASURES[kind](chunk, self._bank, self.items, own.offsets).contrast(group.marked)
                for kind, own in self._measures.items()
            ]
            return chances(Contrasts(measures), group.mixture)

        chunks = data.cells(next(iter(self._measures))).chunks()
        return np.concatenate(list(pool_map(of_chunk, chunks)))


def _no_leak(data: Data, bank: ItemBank, p: float, *notes: str) -> Leak:
    return Leak(False, p, bank.names, np.zeros(len(bank)), np.zeros(len(data)), [], notes)


def _sampled(data: Data, bank: ItemBank, kinds: list[Kind]) -> Data:
    measures = []
    for kind in kinds:
        cells = data.cells(kind)
        measures.append((cells, ~bank.unused(kind)[bank_rows(cells, bank, kind)]))
    return data.take(shuffled_sample(measures))


def _best_group(sample: _Sample, level: float) -> tuple[_Group | None, float]:
    """The group that holds up in the other half, fitted again to both, and its p-value."""
    first, second = slice(sample.size // 2), slice(sample.size // 2, None)
    tests = [own for own in pool_map(sample.held_out, [(first, second), (second, first)]) if own]
    if not tests:
        return None, 1.0
    needed = math.log(2 / level)  # Either half may find it.
    best = max(
        tests, key=lambda own: (own.evidence > needed, not own.group.verdict.doubt, own.evidence)
    )
    p = math.exp(min(math.log(2) - best.evidence, 0))
    groups = sample.groups(_ALL, best.group.item_chance) if p < level else []
    if groups:
        return groups[0], p
    return None, 1.0 if p < level or best.group.verdict.doubt else p


def search(data: Data, bank: ItemBank, level: float = 0.01) -> Leak:
    """Look for items on which a group of persons is far faster, or right far more often, or both.

    A leak is `found` if such a group shows among persons who had no part in choosing the items,
    and gains more than a topic would give it. `p` is the larger p-value of those two tests.
    """
    kinds = scorable(data, bank)
    data = replace(data, ids=None, choices=None, group=None, kept={}, covariates={})
    if data.counts is not None and (data.counts != 1).any():
        return _no_leak(data, bank, math.nan, "No search for a leak: rows are not single persons.")
    if bank.population.traits:  # The mixture allows for everyone's differences between topics.
        bank = bank.replace(population=None)
    if len(data) < FEWEST_PERSONS or len(chosen := _sampled(data, bank, kinds)) < FEWEST_PERSONS:
        note = f"it takes {FEWEST_PERSONS} persons with {FEWEST_ITEMS} or more items each"
        return _no_leak(data, bank, math.nan, f"No search for a leak: {note}.")
    with serial_blas:
        sample = _Sample(chosen, bank, kinds)
        group, p = _best_group(sample, level)
        if group is None:
            return _no_leak(data, bank, p, "No leak was found.")
        verdict = group.verdict
        p = 1.0 if verdict.doubt else max(p, verdict.p)
        finding = (
            f"{group.mixture.share:.1%} of the persons, on {counted(group.marked.sum(), 'item')}: "
            f"{verdict.describe_gains()}"
        )
        if p >= level:
            doubt = verdict.doubt or "the gain is not clearly more than a topic gives"
            note = f"No leak was found. The nearest thing is {finding}; but {doubt}."
            return _no_leak(data, bank, p, note)
        person_chance = sample.person_chance(data, group)
    item_chance = np.zeros(len(bank))
    item_chance[sample.items] = group.item_chance
    items = [bank.names[item] for item in sample.items[group.marked]]
    note = f"A leak is likely (p = {max(p, 1e-300):.1g}) among {finding}."
    return Leak(True, p, bank.names, item_chance, person_chance, items, (note,))
