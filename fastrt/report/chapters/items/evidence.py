"""Everything that is measured about the items, from all the persons."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastrt.data.answers import OMITTED
from fastrt.data.core import Data, Kind
from fastrt.data.rapid import without_rapid
from fastrt.data.results import Table
from fastrt.errors import InputError
from fastrt.irt.rapid import effortful
from fastrt.item_checks.changes import bank_error
from fastrt.item_checks.classical import Classical, Scores, sums_of_scores, under_bank
from fastrt.item_checks.dif.table import dif_table
from fastrt.item_checks.medians import median_times
from fastrt.item_checks.responses import ResponseCheck
from fastrt.item_checks.tables import item_tables
from fastrt.model.bank import ItemBank
from fastrt.model.rapid import thresholds
from fastrt.report.overview import Overview
from fastrt.report.request import FEWEST_ANONYMOUS
from fastrt.runtime.arrays import Array, Bools, Floats, Ints
from fastrt.runtime.blocks import Blocks
from fastrt.security.statistics import compromised_items

# A form is fixed if this share of the persons answered its typical item. An item that under half
# answered was hardly given to all.
_FIXED_FORM, _GIVEN_TO_ALL = 0.8, 0.5
_COUNTS = ("n_responses", "n_times")


@dataclass
class Evidence:
    found: Overview
    blocks: Blocks[Data]  # the answers, as they were checked
    drops_rapid: bool
    figures: dict[str, Array] = field(default_factory=dict)  # by the bank's item
    notes: list[str] = field(default_factory=list)
    checks: list[ResponseCheck] = field(default_factory=list)  # one for each trait
    classical: Classical | None = None
    in_bank: Ints = field(default_factory=lambda: np.zeros(0, int))  # of `classical`'s items
    dif_notes: list[str] = field(default_factory=list)
    by_group: list[Table] = field(default_factory=list)
    reference: str | None = None  # None if each group is compared with the others

    def listed(self) -> dict[str, Array]:
        """The figures by row of the list."""
        return {name: own[self.found.items] for name, own in self.figures.items()}

    def seen(self) -> Ints:
        """By row of the list, how many persons have an answer or a time."""
        counts = [self.figures[name] for name in _COUNTS if name in self.figures]
        return np.max(counts, axis=0)[self.found.items]

    def set_aside(self, kind: Kind) -> Bools:
        """By row of the list. An item that nobody saw, or that has no column, loses nothing."""
        bank, read = self.found.bank, np.zeros(len(self.found.bank), bool)
        read[bank.match(self.found.sample.data.cells(kind), kind)] = True
        return (read & bank.unused(kind))[self.found.items] & (self.seen() > 0)

    def checked(self, data: Data) -> Data:
        return _without_rapid(data, self.found.bank) if self.drops_rapid else data

    def put(self, name: str, values: Any, rows: Ints | Bools | slice = slice(None)) -> None:
        """Give these items these values. Others keep theirs, or stay blank."""
        values = np.asarray(values)
        values = values.astype(object) if values.dtype.kind in "UT" else values
        if name not in self.figures:
            blank = {"b": False, "O": "", "i": 0}.get(values.dtype.kind, np.nan)
            self.figures[name] = np.full(len(self.found.bank), blank, values.dtype)
        self.figures[name][rows] = values

    def put_table(self, columns: dict[str, Any], rows: Bools | slice = slice(None)) -> None:
        for name, values in columns.items():
            self.put(name, np.asarray(values)[rows], rows)


def _without_rapid(block: Data, bank: ItemBank) -> Data:
    """On pretest items too, as in a calibration."""
    if block.responses is not None and "responses" in bank.kinds:
        every = bank.remember(
            "all scored", lambda: bank.replace(unscored=None, scale=None, cuts=None)
        )
        return effortful(block, every).data
    seconds = thresholds(bank)[bank.match(block.cells("times"), "times")]
    return without_rapid(replace(block, responses=None), seconds, np.zeros(0, int)).data


def _only(block: Data, kind: Kind) -> Data:
    if kind == "times":
        return replace(block, responses=None, choices=None)
    return replace(block, times=None, kept={})


def trait_banks(bank: ItemBank) -> dict[str, ItemBank]:
    """By the trait's name, which is empty if there is just one. Each has items in use."""
    banks = {name: bank.trait(name) for name in bank.population.traits} or {"": bank}
    return {name: own for name, own in banks.items() if own.responses.used.any()}


def _check(evidence: Evidence, blocks: Blocks[Data], bank: ItemBank, trait: str) -> None:
    """Fit, drift and DIF, on the one measure that the blocks have."""
    found, label = evidence.found, f"Trait {trait}: " * bool(trait)
    rows = bank.responses.used if trait else slice(None)
    tables = item_tables(blocks, bank, refit=not found.own_bank)
    evidence.put_table(tables.fit.columns(), rows)
    evidence.notes += [label + note for note in tables.fit.notes[1:]]
    if not found.own_bank:
        evidence.put_table(tables.drift.columns(), rows)
    if (check := tables.responses) is not None:
        evidence.checks.append(check)
        now = {
            "slope_now": bank.slope + check.slope.size,
            "slope_now_se": np.sqrt(check.slope.variance),
            "guessed": check.guessed,
            "unit": np.full(len(bank), bank.population.prior[1]),
        }
        evidence.put_table(now, rows)
    if found.everyone.group is None:
        return
    try:
        dif = dif_table(blocks, bank, found.request.reference)
    except InputError as error:  # Groups that cannot be compared stop no report.
        evidence.dif_notes.append(str(error))
        return
    evidence.put_table(dif.columns(), rows)
    evidence.dif_notes += [dif.notes[0], *(label + note for note in dif.notes[1:])]
    evidence.by_group.append(dif.by_group)
    evidence.reference = dif.reference


def _no_answer(evidence: Evidence, found: Classical) -> Floats:
    """The share without an answer, where that can be told from not being given the item."""
    scores, persons, numbers = found.scores, found.persons, found.rest_score.numbers
    omitted = np.zeros(len(numbers))
    if found.distractors is not None:
        own = found.distractors.option == OMITTED
        omitted[[numbers[name] for name in found.distractors.item[own]]] = found.distractors.share[
            own
        ]
    omitted *= scores.weight
    if evidence.drops_rapid:
        sums, persons = evidence.found.blocks.total(sums_of_scores, numbers)
        scores = Scores(*sums)
    answered = scores.weight / persons
    known = np.where(omitted.any(), omitted / scores.weight, np.nan)
    fixed = (np.median(answered) > _FIXED_FORM) & (answered > _GIVEN_TO_ALL)
    return np.where(fixed, np.maximum(1 - answered + omitted / persons, 0), known)


def _classical(evidence: Evidence) -> None:
    bank, sample = evidence.found.bank, evidence.found.sample.data
    found, rows = under_bank(evidence.blocks, sample, bank)
    evidence.classical, evidence.in_bank = found, rows
    names, scores = list(found.rest_score.numbers), found.scores
    mean, codes = scores.first / scores.weight, [bank.responses.categories[row] for row in rows]
    low, high = np.array([(own[0], own[-1]) for own in codes]).T
    rated = np.array(list(map(len, codes))) > 2
    evidence.figures.pop("share_right", None)  # Item fit has none for the items set aside.
    columns = {
        "n_responses": scores.answers.round().astype(int),
        "share_right": np.where(rated, np.nan, (mean - low) / (high - low)),
        "mean_score": np.where(rated.any(), mean, np.nan),
        "item_rest": found.rests.correlation(),
        "item_rest_se": np.sqrt(found.rests.squared_weight) / found.rests.weight,
        "no_answer": _no_answer(evidence, found),
        "rated": rated,
        "reversed": rated & (bank.slope[rows] < 0),
    }
    for name, values in columns.items():
        evidence.put(name, values, rows)
    if (table := found.distractors) is not None:
        evidence.put("key", ["|".join((sample.key or {})[name]) for name in names], rows)
        best = [
            found.better.get(item) == own
            for item, own in zip(table.item, table.option, strict=True)
        ]
        owners = rows[np.array([found.rest_score.numbers[name] for name in table.item[best]], int)]
        evidence.put("proposed_key", table.option[best].astype(object), owners)
        evidence.put("proposed_share", table.share[best], owners)
        evidence.put("proposed_rest", table.correlation[best], owners)


def _rapid_counts(block: Data, bank: ItemBank) -> tuple[Floats]:
    """By the bank's item: the persons with a rapid time, and those with any."""
    cells, counts = block.cells("times"), np.zeros((2, len(bank)))
    rows, seen = bank.match(cells, "times"), cells.observed()
    rapid = seen & (cells.values < thresholds(bank)[rows].astype(cells.values.dtype)[cells.items])
    for total, marked in zip(counts, (rapid, seen), strict=True):
        amounts = marked if block.counts is None else marked * cells.by_row(block.counts)
        total[rows] = cells.item_sums(amounts)
    return (counts,)


def _times(evidence: Evidence) -> None:
    found, bank = evidence.found, evidence.found.bank
    cells = found.sample.data.cells("times")
    numbers = {name: number for number, name in enumerate(cells.names)}
    medians = median_times(Blocks([found.sample.data]), numbers)
    evidence.put("median_time", medians, bank.match(cells, "times"))
    rapid, times = found.blocks.total(_rapid_counts, bank)[0]
    evidence.put("n_times", times.round().astype(int))
    evidence.put_table({"n_rapid": rapid, "rapid_share": rapid / times})
    evidence.put("rapid_threshold", thresholds(bank))
    evidence.figures.pop("time_limit", None)  # The sitting's may differ from the bank's.
    if (censored := found.run.totals.censored.get("times")) is not None:
        limits = np.where(np.isinf(censored.limits), np.nan, censored.limits)
        share = np.where(np.isnan(limits), np.nan, censored.counts[0] / censored.counts[1])
        evidence.put_table(
            {"time_limit": limits, "n_limit": censored.counts[0], "limit_share": share}
        )


def _security(evidence: Evidence) -> None:
    found = evidence.found
    if found.review is None:
        listed = compromised_items(found.bank, found.run.settings.compromised)
    else:
        listed, search = found.review.findings.listed, found.review.findings.search
        if search is not None and search.found:
            evidence.put("leak_chance", search.item_chance)
            evidence.put("leaked", np.isin(found.bank.names, search.items))
    if listed is not None:
        evidence.put("compromised", listed)


def _hide_few(evidence: Evidence, of_bank: set[str]) -> None:
    """The figures of an item that a few persons saw would tell their answers and times."""
    counts = [evidence.figures[name] for name in _COUNTS if name in evidence.figures]
    few = np.any([(own > 0) & (own < FEWEST_ANONYMOUS) for own in counts], axis=0)
    for name in evidence.figures.keys() - of_bank - {*_COUNTS, "key", "rated", "unit"}:
        values = evidence.figures[name]
        values[few] = {"b": False, "O": ""}.get(values.dtype.kind, np.nan)


@np.errstate(divide="ignore", invalid="ignore")
def gather(found: Overview) -> Evidence:
    bank = found.bank
    # A sitting is compared with its bank as that was calibrated.
    drops = "drop" in (found.run.settings.rapid, bank.rapid) and "times" in found.sample.data.kinds
    blocks = found.blocks.map(_without_rapid, bank).keep() if drops else found.blocks
    evidence = Evidence(found, blocks, drops)
    evidence.put_table(bank.columns())
    evidence.put("scored", ~np.isin(bank.names, bank.unscored))
    of_bank = set(evidence.figures)
    if "responses" in found.kinds:
        # Many passes read the answers, which are a small part of the blocks.
        evidence.blocks = blocks.map(_only, "responses").keep()
        for trait, own in trait_banks(bank).items():
            _check(evidence, evidence.blocks, own, trait)
        evidence.put("slope_error", bank_error(bank, "slope"))
        _classical(evidence)
    if "times" in found.kinds:
        _check(evidence, blocks.map(_only, "times"), bank, "")
        _times(evidence)
    _security(evidence)
    if found.request.anonymous:
        _hide_few(evidence, of_bank)
    return evidence
