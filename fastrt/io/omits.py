"""`omits="wrong"`: which unanswered items were shown, and the score that they get.

A first pass judges each kind of unanswered cell (empty, or one of the codes) over the whole input.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastrt.data.answers import OMITTED, SCORED, Choices, normalised
from fastrt.data.core import Data
from fastrt.errors import InputError, listing
from fastrt.io.answers import EMPTY, reasons
from fastrt.io.options import BLANK, ReadOptions
from fastrt.runtime.arrays import Bools
from fastrt.runtime.blocks import Blocks

# Unanswered cells look like a design if they take this share of one item's persons, or this share
# of all cells, or if this share of persons, and at least `_FEW`, lack the same run of items.
_OF_AN_ITEM, _OF_ALL, _ALIKE, _FEW, _RUN = 0.4, 0.3, 0.05, 10, 3
# Long data with this share of all persons' items were reshaped from wide, so rows show nothing.
_GRID = 0.99
# With fewer answers, an item's lowest code may not have come up.
_ENOUGH_ANSWERS = 30


class _Survey(NamedTuple):
    persons: int
    cells: Counter[str]  # by item
    codes: Counter[tuple[str, int]]  # by item and score or mark
    doubts: Counter[tuple[int, str]]  # by mark and item: cells of which no time tells
    alike: Counter[tuple[int, bytes]]  # by mark and set of items: persons


class _Rule(NamedTuple):
    shown: list[int]  # the marks that always are omits
    if_timed: list[int]  # and those that are where there is a time
    lowest: dict[str, int]
    reasons: dict[int, str]


def _timing(block: Data) -> tuple[Bools, Bools]:
    """For each response: whether it has a time, and whether its item is timed at all."""
    cells, times = block.cells("responses"), block.times
    timed = np.zeros(cells.values.shape, bool)
    if times is None:
        return timed, timed
    if cells.sparse:  # long form, whose measures lie alike
        return times.observed(), ~timed
    numbers = {name: number for number, name in enumerate(times.names)}
    columns = np.array([numbers.get(name, -1) for name in cells.names])[cells.items]
    return (np.asarray(times)[:, columns] > 0) & (columns >= 0), timed | (columns >= 0)


def _survey(block: Data) -> _Survey:
    cells = block.cells("responses")
    names, (timed, has_times) = cells.names, _timing(block)

    def by_item(marked: Bools) -> list[tuple[str, int]]:
        counts = cells.item_sums(marked)
        return [(names[item], int(counts[item])) for item in np.flatnonzero(counts)]

    present = Counter(dict(by_item(cells.values != -1)))
    found = _Survey(len(block), present, Counter(), Counter(), Counter())
    for code in np.flatnonzero(np.bincount(cells.values.ravel("K").view(np.uint8))):
        mark = int(code.astype(np.int8))
        marked = cells.values == mark
        found.codes.update({(name, mark): count for name, count in by_item(marked)})
        if mark <= EMPTY:
            marked &= ~(has_times if mark == EMPTY else timed)
            found.doubts.update({(mark, name): count for name, count in by_item(marked)})
            lacking = cells.row_counts(marked)
            if not cells.sparse:
                sets = np.packbits(marked[(lacking >= _RUN) & (lacking < cells.longest)], axis=1)
                alike = Counter((mark, own.tobytes()) for own in sets)
                found.alike.update({own: count for own, count in alike.items() if count > 1})
    return found


def _design(survey: _Survey, mark: int) -> list[str]:
    """The items that lack most answers, if this mark lies as booklets or adaptive tests put it."""
    counts = Counter({name: count for (own, name), count in survey.doubts.items() if own == mark})
    alike = max((count for (own, _), count in survey.alike.items() if own == mark), default=0)
    designed = (
        any(count >= max(_FEW, _OF_AN_ITEM * survey.cells[name]) for name, count in counts.items())
        or counts.total() >= max(_FEW, _OF_ALL * survey.cells.total())
        or alike >= max(_FEW, _ALIKE * survey.persons)
    )
    return [name for name, _ in counts.most_common(3)] if designed else []


def _shown(survey: _Survey, options: ReadOptions, is_long: bool) -> list[int]:
    codes = dict(zip(reasons(options), [BLANK, *options.response_codes], strict=True))
    if options.omit_codes:
        declared = set(map(normalised, options.omit_codes))
        return [mark for mark, code in codes.items() if normalised(code) in declared]
    if is_long and survey.cells.total() < _GRID * survey.persons * len(survey.cells):
        return list(codes)
    designs = {mark: _design(survey, mark) for mark in {mark for mark, _ in survey.doubts}}
    shown = [mark for mark, items in designs.items() if not items]
    timed = sum(count for (_, mark), count in survey.codes.items() if mark <= EMPTY)
    if designs and not shown and timed == survey.doubts.total():
        mark = min(designs)
        raise InputError(
            f"--omits wrong cannot tell which items were shown: the {reasons(options)[mark]} of "
            f"{listing(designs[mark])} lie as in booklets or an adaptive test. If these items were "
            f"shown, pass --omit-codes {codes[mark]}. If not, give the times, or mark the omitted "
            "answers with a code and pass that to --omit-codes, or leave out --omits."
        )
    return shown


def _lowest(survey: _Survey, options: ReadOptions, key: Any) -> dict[str, int]:
    """Each scored item's lowest code: 0, unless its scale clearly starts higher."""
    scores: dict[str, Counter[int]] = {
        name: Counter() for name in survey.cells if key is None or key[name] == SCORED
    }
    for (name, code), count in survey.codes.items():
        if code >= 0 and name in scores:
            scores[name][code] = count
    every, given = sum(scores.values(), Counter[int]()), options.omit_score
    stated = given if isinstance(given, Mapping) else dict.fromkeys(scores, given)
    unanswered, lowest = {name for name, mark in survey.codes if mark <= EMPTY}, {}
    for name in (name for name in scores if name in unanswered):
        own = scores[name]
        if stated.get(name) is not None:
            lowest[name] = int(stated[name])
        elif 0 in own or max(every, default=0) <= 1 or (0 in every and max(own, default=0) <= 3):
            lowest[name] = 0
        elif own.total() >= _ENOUGH_ANSWERS:
            lowest[name] = min(own) if 0 in every else min(every)
        else:
            raise InputError(
                f"Item {name!r} has too few answers to show its lowest code, which --omits wrong "
                "needs. Pass --omit-score 0 for scores, or --omit-score 1 for ratings from 1."
            )
    return lowest


def _keys(block: Data) -> tuple[list[Any]]:
    return ([block.key],)


def _filled(block: Data, rule: _Rule) -> Data:
    cells, missing, choices = block.cells("responses"), block.missing.copy(), block.choices
    timed, omitted = _timing(block)[0], np.zeros(cells.values.shape, bool)
    for mark in {*rule.shown, *rule.if_timed}:
        own = (cells.values == mark) & (True if mark in rule.shown else timed)
        missing[rule.reasons[mark]] -= int(np.count_nonzero(own))
        omitted |= own
    lowest = np.array([rule.lowest.get(name, 0) for name in cells.names], np.int8)
    scores = np.where(omitted, lowest[cells.items], np.maximum(cells.values, -1))
    if choices is not None:
        chosen = np.where(omitted, len(choices.labels), choices.cells.values)
        choices = Choices(choices.cells.holding(chosen), [*choices.labels, OMITTED])
    return replace(
        block,
        responses=cells.holding(scores),
        choices=choices,
        missing=missing,
        omits="wrong",
        omitted=round(float(cells.row_counts(omitted) @ block.mass(0))),
    )


def score_omits(blocks: Blocks[Data], options: ReadOptions, is_long: bool) -> Blocks[Data]:
    """`blocks` are kept, and their responses still have their marks."""
    survey, key = _Survey(*blocks.total(_survey)), None
    if options.key is not None:
        key = {name: own for found in blocks.total(_keys)[0] for name, own in found.items()}
    words = reasons(options)
    if_timed = [EMPTY] if options.omit_codes else list(words)
    rule = _Rule(_shown(survey, options, is_long), if_timed, _lowest(survey, options, key), words)
    return blocks.map(_filled, rule)
