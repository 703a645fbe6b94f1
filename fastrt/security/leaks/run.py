"""`search`: the leaks of one sitting."""

import math
from dataclasses import replace

import numpy as np

from fastrt.data.core import Data
from fastrt.data.results import Result, immutable
from fastrt.io.inputs import scorable
from fastrt.irt.coding import settle_codes
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.threads import serial_blas
from fastrt.security.leaks.groups import Group, Sample
from fastrt.security.leaks.sample import FEWEST_ITEMS, shuffled_sample
from fastrt.timing.limits import limits_for, stating
from fastrt.timing.speed import block_speed

FEWEST_PERSONS = 100
_MOST_SEARCHES = 4
_WORTH_A_NOTE = 0.8  # the size of a gain that is no leak


@immutable
class Leak(Result):
    """Unless a leak is `found`, all chances are 0. `p` is NaN if there was no search."""

    found: bool
    p: float
    names: list[str]  # the bank's
    item_chance: Floats
    person_chance: Floats
    notes: list[str]

    @property
    def items(self) -> list[str]:
        """Those judged to have leaked."""
        return [self.names[item] for item in np.flatnonzero(self.item_chance > 0.5)]

    def columns(self) -> dict[str, object]:
        return {"item": self.names, "leak_chance": self.item_chance}

    def summary(self) -> list[str]:
        return list(self.notes)


def _prepared(whole: Data, bank: ItemBank) -> tuple[Data, ItemBank]:
    """The cells that the bank can score, with all settled that takes the whole sitting."""
    measures = {kind: whole.cells(kind) for kind in scorable(whole, bank)}
    if "times" in measures:
        block_speed(whole, bank, "ml")  # to refuse what is no time
    measures = {kind: own for kind, own in measures.items() if own.observed().any()} or measures
    data = Data(measures.get("times"), measures.get("responses"))
    if data.times is not None:
        data = stating(data, limits_for(whole, bank))
    if bank.population.traits:  # The mixture lets everyone differ between topics.
        bank = bank.replace(population=None)
    if data.responses is not None and bank.responses.assumed.any():
        bank = settle_codes(Blocks([data]), bank)[1]
    return data, bank


def _no_leak(group: Group | None) -> str:
    if group is None or not group.verdict.distinct or group.verdict.size < _WORTH_A_NOTE:
        return "No leak was found."
    doubt = group.verdict.doubt or "that is not clearly more than a topic gives"
    return f"No leak was found. Note that {group.describe()}, but {doubt}."


def search(data: Data, bank: ItemBank, level: float = 0.01) -> Leak:
    """Look for items on which a group of persons is far faster, or right far more often, or both.

    A leak is `found` if such a group shows among persons who had no part in choosing the items,
    and gains more than a topic would give it. `p` is the larger p-value of those two tests.
    The search goes on among the other persons, for groups who knew other items, and likewise
    without persons who rushed, since they can hide a leak of the same items.
    """
    item_chance, person_chance = np.zeros(len(bank)), np.zeros(len(data))
    unsearched = Leak(False, math.nan, bank.names, item_chance, person_chance, [])
    if data.counts is not None and (data.counts != 1).any():
        return replace(unsearched, notes=["No search for a leak: rows are not single persons."])
    data, bank = _prepared(data, bank)
    rows = shuffled_sample(data, bank)
    if len(rows) < FEWEST_PERSONS:
        needs = f"{FEWEST_PERSONS} persons with {FEWEST_ITEMS} or more items each"
        return replace(unsearched, notes=[f"No search for a leak: it takes {needs}."])
    p_values, leaks, otherwise = list[float](), list[str](), list[str]()
    with serial_blas:
        while len(p_values) < _MOST_SEARCHES and len(rows) >= FEWEST_PERSONS:
            sample, tries = Sample(data.take(rows), bank), len(p_values) + 1
            group, p = sample.best_group(level)
            p_values.append(p := min(p * tries, 1.0))
            otherwise.append(_no_leak(group))
            if group is not None and p < level:
                item_chance[sample.items] = np.maximum(item_chance[sample.items], group.item_chance)
                person_chance = np.maximum(person_chance, sample.person_chance(data, group))
                leaks.append(f"Signs of a leak (p = {max(p, 1e-300):.1g}): {group.describe()}.")
                rows = rows[person_chance[rows] < 0.5]
            elif group is not None and group.verdict.rushed:
                rows = rows[~sample.rushers(group)]
            else:
                break
            del sample  # before the next is made
    notes = leaks or otherwise[:1]
    return Leak(bool(leaks), min(p_values), bank.names, item_chance, person_chance, notes)
