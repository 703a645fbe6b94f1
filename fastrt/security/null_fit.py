"""Fitting the null distributions to a calibration sample.

Histograms of each standardised statistic, by class of test length, add up over blocks. A class's
shift and spread come from its median and its 80th or 90th percentile, whichever is wider. Persons
far out in the tail, beyond what the fitted null leaves there, are taken for aberrant and do not
count in those ranks.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fastrt.data.core import Data, Kind
from fastrt.model.bank import ItemBank
from fastrt.model.document import Null
from fastrt.model.families import FAMILIES as ITEM_FAMILIES
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.blocks import Blocks
from fastrt.security.nulls import FAMILIES, UPPER_LEVEL
from fastrt.security.skewed import CUTOFF_VARIANCE, fit_skewed
from fastrt.security.statistics import Evidence, Sets, arbitrary_items, gather_evidence

FEWEST_PERSONS = 50
_FULL_CLASS = 300
_FEWEST_ORDINARY = 0.7
_EDGES = np.linspace(-30, 30, 3001)
_UPPER_LEVELS, _FAR_TAIL = (UPPER_LEVEL, 0.1), 1e-4
# The percentiles of the paper's warm-up and speeded rule, and the scale of their histograms.
END_RANKS = {"opening": 0.8, "closing": 0.2}
_END_UNIT = 0.2

_OF_THE_HEADLINE = ("cut_fit", "cut_change")
NULLS: dict[Kind, tuple[str, ...]] = {
    "times": ("time_fit", "change", "contrast", "trend", "fast", *_OF_THE_HEADLINE, *END_RANKS),
    "responses": ("response_fit", "score_contrast"),
}
SET_NULLS = frozenset({"contrast", "trend", "score_contrast"})  # Only preknowledge needs these.
# Never fitted to an unknown order: they would misjudge later sittings, whose order is known.
ORDER_NULLS = frozenset({"change", "cut_change", "trend", *END_RANKS})


@dataclass(frozen=True)
class Histogram:
    """Sums of the persons' weights: by bin, times their numbers of items, and squared."""

    bins: Floats
    items: float = 0.0
    squares: float = 0.0

    def __add__(self, other: "Histogram") -> "Histogram":
        return Histogram(
            self.bins + other.bins, self.items + other.items, self.squares + other.squares
        )

    @property
    def persons(self) -> float:
        """The sample size that the weights are worth."""
        return round(float(self.bins.sum() ** 2 / (self.squares or 1)), 6)


_EMPTY = Histogram(np.zeros(len(_EDGES) - 1))
Histograms = dict[tuple[str, int], Histogram]


class _Classes:
    """Persons by length of test. Classes are a factor of √2 apart, unless they are `pooled`."""

    def __init__(self, persons: Data, items: Ints, pooled: bool = False) -> None:
        self.items, self.mass, self.squares = items, persons.mass(), persons.mass(2)
        lengths = np.maximum(np.arange(items.max(initial=0) + 1), 1)
        numbers = (2 * np.log2(lengths)).astype(int)[items] * (not pooled)
        self.members = {int(n): numbers == n for n in np.flatnonzero(np.bincount(numbers))}

    def histograms(self, name: str, standard: Floats) -> Histograms:
        found, known = {}, np.isfinite(standard)
        places = np.clip((standard - _EDGES[0]) / (_EDGES[1] - _EDGES[0]), 0, len(_EDGES) - 2)
        for number, members in self.members.items():
            if (own := members & known).any():
                mass = self.mass[own]
                counts = np.bincount(places[own].astype(int), mass, len(_EDGES) - 1).astype(float)
                items = (self.items[own] * mass).sum()
                found[name, number] = Histogram(counts, items, self.squares[own].sum())
        return found


def _block_histograms(evidence: Evidence) -> Histograms:
    found: Histograms = {}
    persons = evidence.persons
    measures = (evidence.times, evidence.n_times), (evidence.responses, evidence.n_responses)
    for statistics, items in (measure for measure in measures if measure[0]):
        classes = _Classes(persons, items)
        for name in statistics.keys() & FAMILIES:
            found |= classes.histograms(name, FAMILIES[name].standardised(statistics[name], items))
    if evidence.times:
        everyone = _Classes(persons, evidence.n_times, pooled=True)
        for name in END_RANKS:
            found |= everyone.histograms(name, evidence.times[name] / _END_UNIT)
    if persons.order_known:
        return found
    return {key: histogram for key, histogram in found.items() if key[0] not in ORDER_NULLS}


def _merged(classes: list[Histogram]) -> Iterator[Histogram]:
    """Neighbouring classes, joined until they are large enough."""
    held = _EMPTY
    for place, histogram in enumerate(classes, 1):
        held += histogram
        if held.persons >= _FULL_CLASS <= sum(classes[place:], _EMPTY).persons:
            yield held
            held = _EMPTY
    if held.persons >= FEWEST_PERSONS:
        yield held


def _fit_class(name: str, histogram: Histogram, may_be_model: bool) -> Null:
    persons, weight = histogram.persons, histogram.bins.sum()
    ranks, items = np.append(0, histogram.bins.cumsum()) / weight, float(histogram.items / weight)
    if name in END_RANKS:
        return Null(
            items, persons, float(np.interp(END_RANKS[name], ranks, _EDGES)) * _END_UNIT, 0.0
        )
    family, typical = FAMILIES[name], np.array([max(round(items), 2)])
    centre, unit = family.centre_and_spread(typical)[:, -1]
    levels = np.array([*_UPPER_LEVELS, _FAR_TAIL])
    *expected, far = (
        (family.scaled(family.quantile(p, typical))[0] - centre) / unit for p in levels
    )
    ordinary = _FEWEST_ORDINARY
    for _ in range(30):
        median, *upper = np.interp(ordinary * (1 - np.append(0.5, levels[:-1])), ranks, _EDGES)
        ratios = (np.array(upper) - median) / expected
        below = np.interp(median + far * max(ratios[0], 1), _EDGES, ranks)
        ordinary = float(np.clip(below / (1 - _FAR_TAIL), _FEWEST_ORDINARY, 1))
    ratio = ratios.max()
    # A large sample that agrees with the model within sampling error gets the model, exactly.
    departs = max(abs(median) / 1.25, abs(ratio - 1) / 1.6) > 2.2 / np.sqrt(persons)
    is_model = may_be_model and persons >= 1000 and not departs
    if name == "fast" and is_model:
        return Null(items, persons, 0.0, 1.0)  # A skewed null's spread is its whole scale.
    if name in ("fast", "cut_fit"):
        return fit_skewed(ranks, _EDGES, items, persons, _FEWEST_ORDINARY)
    if is_model:
        return Null(items, persons, 0.0, 0.0)
    # The fitted cut-off's sampling variance widens the null.
    excess = max(ratio, 1) ** 2 * (1 + CUTOFF_VARIANCE / persons) - 1
    return Null(items, persons, float(median * unit), float(np.sqrt(excess) * unit))


def _for_new_persons(name: str, null: Null, parameters: float) -> Null:
    """The sample fits its own estimates better than new persons will.

    In log-likelihood, the gap is `parameters`, their number for each person. `time_fit` is −2
    times a log-likelihood, and `response_fit` one whose SD is about 0.3 √items.
    """
    gaps = {"time_fit": 2 / null.items, "response_fit": 1 / (0.3 * null.items**0.5)}
    return replace(null, shift=null.shift + parameters * gaps.get(name, 0.0))


def _fitted(evidence: Blocks[Evidence], parameters: dict[str, int]) -> dict[str, list[Null]]:
    """`parameters` counts, by statistic, those that were estimated from these persons."""
    totals: Histograms = defaultdict(lambda: _EMPTY)
    for found in evidence.map(_block_histograms):
        for key, counts in found.items():
            totals[key] += counts
    classes = defaultdict(list)
    for (name, _), counts in sorted(totals.items()):
        classes[name].append(counts)
    nulls: dict[str, list[Null]] = {}
    for name in sorted(classes, key=lambda name: name != "time_fit"):
        # Where persons' variances differ, no statistic of times can follow the model.
        uneven = name in NULLS["times"] and any(c.spread > 0.1 for c in nulls.get("time_fit", []))
        if fitted := [_fit_class(name, counts, not uneven) for counts in _merged(classes[name])]:
            each = parameters.get(name, 0) / sum(null.persons for null in fitted)
            nulls[name] = [_for_new_persons(name, null, each) for null in fitted]
    return nulls


def _item_parameters(bank: ItemBank) -> dict[str, int]:
    """By the statistic that measures their model's fit."""
    found = {}
    if "times" in bank.kinds:
        found["time_fit"] = 2 * int((~bank.unused("times")).sum())
    if "responses" in bank.kinds:
        model = bank.without_unscored().responses
        families = [ITEM_FAMILIES[name] for name in model.models]
        others = np.array([len(own.extras) + (not own.unit_slope) for own in families])
        found["response_fit"] = int((model.scores - 1 + others)[model.used].sum())
    return found


def fit_nulls(blocks: Blocks[Data], bank: ItemBank) -> dict[str, list[Null]]:
    """For a bank whose parameters were estimated from these blocks."""
    evidence = blocks.map(gather_evidence, bank, Sets(arbitrary=arbitrary_items(bank)))
    return _fitted(evidence, _item_parameters(bank))


def lacking_nulls(bank: ItemBank, preknowledge: bool) -> set[str]:
    """Those that screening may need, with or without the test of `preknowledge`."""
    needed = {name for kind in bank.kinds for name in NULLS[kind]}
    needed -= set() if preknowledge else SET_NULLS
    return {name for name in needed if not bank.nulls.get(name)}


def with_sitting_nulls(
    evidence: Blocks[Evidence], bank: ItemBank, lacking: set[str]
) -> tuple[ItemBank, list[str]]:
    """The bank, with the `lacking` nulls fitted to these persons, and a note that says so."""
    added = {name: fitted for name, fitted in _fitted(evidence, {}).items() if name in lacking}
    if not added:
        return bank, []
    kinds = " and ".join(kind for kind, names in NULLS.items() if added.keys() & names)
    note = (
        f"The bank lacks null distributions for {kinds}, so they were fitted to this sitting: "
        "a flag means unusual among these persons."
    )
    return bank.replace(nulls=bank.nulls | added), [note]
