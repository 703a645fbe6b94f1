"""Fitting the null distributions to a calibration sample.

Histograms of each standardised statistic, by class of test length, add up over blocks. A class's
shift and spread come from its median and its 80th or 90th percentile, whichever is wider. Persons
far out in the tail, beyond what the fitted null leaves there, are taken for aberrant and do not
count in those ranks.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastrt.arrays import Floats, Ints
from fastrt.bank import ItemBank, Null
from fastrt.blocks import Blocks
from fastrt.data import Data
from fastrt.irt.person_fit import response_fit
from fastrt.screening.nulls import FAMILIES, UPPER_LEVEL
from fastrt.screening.statistics import block_statistics
from fastrt.timing.speed import block_speed

FEWEST_PERSONS = 50
_FULL_CLASS = 300
_FEWEST_ORDINARY = 0.7
_EDGES = np.linspace(-30, 30, 3001)
_UPPER_LEVELS, _FAR_TAIL = (UPPER_LEVEL, 0.1), 1e-4
# The percentiles of the paper's warm-up and speeded rule, and the scale of their histograms.
END_RANKS = {"opening": 0.8, "closing": 0.2}
_END_UNIT = 0.2

Histograms = dict[tuple[str, int], Floats]


def _histograms(name: str, standard: Floats, items: Ints, mass: Floats) -> Histograms:
    """Each class's bins, followed by its sum of items. Classes are a factor of √2 apart."""
    known = np.isfinite(standard)
    standard, items, mass = standard[known], items[known], mass[known]
    bins = np.clip((standard - _EDGES[0]) / (_EDGES[1] - _EDGES[0]), 0, len(_EDGES) - 2).astype(int)
    classes = np.zeros(len(items), int) if name in END_RANKS else (2 * np.log2(items)).astype(int)
    found: dict[Any, Any] = {}
    for number in np.flatnonzero(np.bincount(classes)):
        own = classes == number
        counts = np.bincount(bins[own], mass[own], len(_EDGES))
        counts[-1] = (items[own] * mass[own]).sum()
        found[name, int(number)] = counts
    return found


def _block_histograms(block: Data, bank: ItemBank, halves: Floats) -> Histograms:
    statistics: dict[str, tuple[Floats, Ints]] = {}
    if block.times is not None:
        items = block_speed(block, bank, "ml").n_items
        statistics = {n: (s, items) for n, s in block_statistics(block, bank, halves > 0).items()}
    if block.responses is not None:
        statistics["response_fit"] = response_fit(block, bank)[1:]
    found: Histograms = {}
    for name, (statistic, items) in statistics.items():
        if name in END_RANKS:
            found |= _histograms(name, statistic / _END_UNIT, items, block.mass(0))
        elif family := FAMILIES.get(name):
            centre, spread = family.centre_and_spread(items)[:, items]
            found |= _histograms(
                name, (family.scaled(statistic) - centre) / spread, items, block.mass(0)
            )
    return found


def _merged(classes: list[Floats]) -> Iterator[Floats]:
    """Neighbouring classes, joined until they are large enough."""
    held, left = np.zeros(len(_EDGES)), sum(counts[:-1].sum() for counts in classes)
    for counts in classes:
        held, left = held + counts, left - counts[:-1].sum()
        if held[:-1].sum() >= _FULL_CLASS <= left or (
            not left and held[:-1].sum() >= FEWEST_PERSONS
        ):
            yield held
            held = np.zeros(len(_EDGES))


def _fit_class(name: str, counts: Floats, may_be_model: bool) -> Null:
    persons = float(counts[:-1].sum())
    ranks, items = np.append(0, np.cumsum(counts[:-1])) / persons, float(counts[-1] / persons)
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
    if may_be_model and persons >= 1000 and not departs:
        return Null(items, persons, 0.0, 0.0)
    # The fitted cut-off has a sampling variance of about 14 / persons, which widens the null.
    excess = max(ratio, 1) ** 2 * (1 + 14 / persons) - 1
    return Null(items, persons, float(median * unit), float(np.sqrt(excess) * unit))


def _for_new_persons(name: str, null: Null, parameters: float) -> Null:
    """The sample fits its own estimates better than new persons will.

    In log-likelihood, the gap is `parameters`, their number for each person. `time_fit` is −2
    times a log-likelihood, and `response_fit` one whose SD is about 0.3 √items.
    """
    gaps = {"time_fit": 2 / null.items, "response_fit": 1 / (0.3 * null.items**0.5)}
    return replace(null, shift=null.shift + parameters * gaps.get(name, 0.0))


def fit_nulls(blocks: Blocks[Data], bank: ItemBank) -> dict[str, list[Null]]:
    # An arbitrary half of the items stands in for any set that may be named as compromised.
    halves = np.argsort(np.argsort([zlib.crc32(name.encode()) for name in bank.names])) % 2
    totals: Histograms = defaultdict(lambda: np.zeros(len(_EDGES)))
    for found in blocks.map(_block_histograms, bank, halves):
        for key, counts in found.items():
            totals[key] += counts
    classes = defaultdict(list)
    for (name, _), counts in sorted(totals.items()):
        classes[name].append(counts)
    nulls: dict[str, list[Null]] = {}
    for name in sorted(classes, key=lambda name: name != "time_fit"):
        # Where persons' variances differ, no statistic of times can follow the model.
        uneven = name != "response_fit" and any(c.spread > 0.1 for c in nulls.get("time_fit", []))
        if fitted := [_fit_class(name, counts, not uneven) for counts in _merged(classes[name])]:
            parameters = 2 * len(bank) / sum(null.persons for null in fitted)
            nulls[name] = [_for_new_persons(name, null, parameters) for null in fitted]
    return nulls
