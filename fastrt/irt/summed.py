"""Ability from the raw score alone: its posterior given that sum over the items answered."""

from typing import NamedTuple

import numpy as np

from fastrt.choices import MAX_SUMMED_ITEMS
from fastrt.data.cells import Cells
from fastrt.errors import InputError
from fastrt.irt.counted import Counted, sum_answers
from fastrt.irt.kernels.summed import Recursion, Wanted, summed_expectations
from fastrt.runtime.arrays import Floats, Ints, frozen
from fastrt.runtime.compile import parts_for

# The recursion starts from e^640, which leaves room for the least likely sum of a long test.
_HEADROOM = 640.0
_LEAST_LOG_CHANCE = -80.0


class Summed(NamedTuple):
    theta: Floats
    se: Floats
    above: Floats  # by row and cut, the chance of lying above it
    answers: Ints


def _recursion(counted: Counted, cuts: Floats) -> Recursion:
    nodes, table, points = counted.nodes, counted.table, counted.marking.points
    scores = np.where(
        counted.score_zero < 0, 0, counted.chosen.items.scores[counted.chosen.numbers]
    )
    item, score = np.nonzero(np.arange(points.shape[1]) < scores[:, None])
    by_outcome = np.zeros(len(table), np.int64)
    by_outcome[counted.score_zero[item] + score] = points[item, score]
    functions = np.vstack([nodes**0, nodes, nodes**2, *(counted.above(cuts) if len(cuts) else ())])
    chances, prior = np.exp(np.maximum(table, _LEAST_LOG_CHANCE)), np.exp(table[-1] + _HEADROOM)
    arrays = chances, prior, functions, counted.score_zero, scores, by_outcome, points.max(axis=1)
    return Recursion(*map(frozen, arrays))


def _expectations(cells: Cells, counted: Counted, wanted: Wanted, cuts: Floats) -> Floats:
    """By wanted row: the mean, the SD, and the chance of lying above each cut."""
    out = np.empty((len(wanted.rows), 2 + len(cuts)))
    parts, wanted = parts_for(len(out), 1 << 9, 1 << 10), Wanted(*map(frozen, wanted))
    summed_expectations(parts, cells.layout(), _recursion(counted, cuts), wanted, out)
    out[:, 1] = np.sqrt(out[:, 1] - out[:, 0] ** 2)
    return out


def _check_length(answers: int) -> None:
    if answers > MAX_SUMMED_ITEMS:
        raise InputError(
            f"Summed scores take up to {MAX_SUMMED_ITEMS:,} items a person, not {answers:,}. "
            "Use the ability method eap, or name one form's items with --items."
        )


def given_sums(codes: Cells, counted: Counted, cuts: Floats) -> Summed:
    """For rows of codes that the bank knows. NaN for those without answers."""
    marking, none = counted.marking, np.zeros(len(codes.names))
    counts = np.abs(marking.signs)
    answers = sum_answers(codes, none, counts).astype(np.int32)
    _check_length(int(answers.max(initial=0)))
    sums = sum_answers(codes, marking.signs, marking.offsets - marking.lowest).astype(np.int64)
    # Whole numbers add up alike in any order. Keys only bring equal sets of items together.
    keys = sum_answers(
        codes, none, counts * np.random.default_rng(0).integers(1 << 40, size=len(none))
    )
    rows = np.argsort(keys)
    found = np.empty((codes.rows, 2 + len(cuts)))
    found[rows] = _expectations(codes, counted, Wanted(rows, keys[rows], sums[rows]), cuts)
    found[answers == 0] = np.nan
    return Summed(found[:, 0].copy(), found[:, 1].copy(), found[:, 2:].copy(), answers)


def every_sum(form: Cells, counted: Counted, cuts: Floats) -> tuple[Ints, Summed]:
    """Each raw score that can be had on the items of the one row in `form`, and its posterior."""
    answers = np.count_nonzero(counted.score_zero >= 0)
    _check_length(int(answers))
    reached = np.zeros(1, np.int64)
    for points in counted.marking.points:
        reached = np.unique(reached[:, None] + points)
    wanted = Wanted(np.zeros_like(reached), np.zeros(len(reached)), reached)
    found = _expectations(form, counted, wanted, cuts)
    summed = Summed(
        found[:, 0].copy(), found[:, 1], found[:, 2:].copy(), np.full(len(found), answers)
    )
    return reached + int(counted.marking.lowest.sum()), summed
