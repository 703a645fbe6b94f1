"""A sitting's answers as they are compared: numbered options, in an order set by content alone."""

from typing import NamedTuple

import numpy as np

from fastrt.data.answers import OMITTED, SCORED
from fastrt.data.cells import Cells
from fastrt.data.core import Data
from fastrt.irt.coding import bank_scores
from fastrt.model.bank import ItemBank
from fastrt.model.rapid import thresholds
from fastrt.runtime.arrays import Array, Bools, Floats, Ints
from fastrt.security.similarity.kernels.sheets import Options, Sheets, fingerprints
from fastrt.security.similarity.kernels.tiles import FEWEST_COMMON

MOST_OPTIONS = 10  # of an item; rarer answers are left out
_GUESSED_RIGHT = 0.25  # where only right and wrong are known


class Answers(NamedTuple):
    sheets: Sheets
    options: Options
    bank_rows: Ints  # by item
    keyed: bool
    rows: Ints  # the data's row of each sheet
    groups: Ints  # by sheet, rising
    counts: Floats
    sheet_of: Ints  # by row of the data, or -1. Duplicated records share a sheet
    rapid: int  # answers left out


def take(sheets: Sheets, rows: Ints) -> Sheets:
    taken = Cells(sheets.options, [], sheets.items, sheets.starts).take(rows)
    return Sheets(taken.starts, taken.items, taken.values)


def only(sheets: Sheets, kept: Bools) -> Sheets:
    """These cells alone."""
    if kept.all():
        return sheets
    starts = sheets.starts - np.searchsorted(np.flatnonzero(~kept), sheets.starts)
    return Sheets(starts, sheets.items[kept], sheets.options[kept])


def _flat(cells: Cells, values: Array) -> Sheets:
    """Every cell, with `values` in place of options."""
    if cells.sparse:
        return Sheets(cells.starts.astype(np.int64), cells.items.astype(np.int32), values)
    starts = np.arange(cells.rows + 1) * values.shape[1]
    return Sheets(starts, np.tile(cells.items.astype(np.int32), cells.rows), values.ravel())


def _ranks(texts: list[str]) -> Ints:
    """Numbers that do not depend on which text came first in the data."""
    return np.unique(texts, return_inverse=True)[1].astype(np.int32)


def _labels(data: Data, scores: Cells) -> tuple[Array, Bools]:
    """Each cell's option, or else its score, or -1; and which items have options."""
    labels = scores.values.astype(np.int32)
    if data.choices is None or data.key is None:
        return labels, np.zeros(len(scores.names), bool)
    keyed = np.array([data.key.get(name, SCORED) != SCORED for name in scores.names])
    ranks = _ranks(data.choices.labels)
    ranks[np.isin(data.choices.labels, ("", OMITTED))] = -1
    np.copyto(labels, ranks[data.choices.cells.values], where=keyed[scores.items] & (labels >= 0))
    return labels, keyed


def _is_rapid(data: Data, bank: ItemBank, scores: Cells, answers: Sheets) -> Bools:
    """For each cell of `answers`. Times may lie in other places than responses."""
    rapid = np.zeros(len(answers.items), bool)
    if data.times is None:
        return rapid
    times, numbers = data.times, {name: number for number, name in enumerate(scores.names)}
    items = np.array([numbers.get(name, -1) for name in times.names])
    limits = np.where(items < 0, 0, thresholds(bank)[bank.match(scores, "responses")][items])
    if (under := times.observed() & (times.values < limits[times.items])).any():
        quick, firsts = (
            only(_flat(times, under), under.ravel()),
            np.arange(len(data)) * len(numbers),
        )
        places = np.repeat(firsts, np.diff(quick.starts)) + items[quick.items]
        rapid = np.isin(np.repeat(firsts, np.diff(answers.starts)) + answers.items, places)
    return rapid


def _numbered(
    labelled: Sheets, scores: Ints, keyed: Bools, binary: Bools
) -> tuple[Sheets, Options]:
    """Each item's options are those that somebody chose, commonest first."""
    span = int(labelled.options.max(initial=0)) + 1
    slots = labelled.items.astype(np.intp) * span + labelled.options
    counts = np.bincount(slots, minlength=len(keyed) * span).reshape(-1, span)
    width = int(np.clip(np.count_nonzero(counts, axis=1).max(), 1, MOST_OPTIONS))
    labels = np.argsort(-counts, axis=1, kind="stable")[:, :width]
    chosen = np.take_along_axis(counts, labels, 1) > 0
    numbers, score_of = np.full(counts.shape, -1, np.int8), np.zeros(counts.shape, np.int8)
    np.put_along_axis(numbers, labels, np.arange(width), 1)
    score_of.ravel()[slots] = scores
    scores = np.take_along_axis(score_of, labels, 1)
    right = binary[:, None] & (scores > 0)
    by_score = np.where(right, _GUESSED_RIGHT, 1 - _GUESSED_RIGHT)
    guessed = np.where(chosen, np.where((binary & ~keyed)[:, None], by_score, 1.0), 0.0)
    guessed[~chosen[:, 0], 0] = 1
    guessed /= guessed.sum(axis=1, keepdims=True)
    sheets = labelled._replace(options=numbers.ravel()[slots])
    options = Options(np.where(guessed > 0, labels, -1), scores, right, guessed)
    return only(sheets, sheets.options >= 0), options


def _add_times(times: Cells, prints: Array) -> Bools:
    """Mix the times into the fingerprints. Says whose vary enough to tell records apart."""
    telling, ranks = np.zeros(times.rows, bool), _ranks(times.names)
    for rows in times.chunks():
        own = times.take(rows).as_sparse()
        seconds, mixed = own.values.astype(float), prints[rows[0] : rows[-1] + 1]
        fingerprints(own.starts, ranks[own.items], seconds.view(np.int64), mixed)
        changes = own.row_counts(np.diff(seconds, prepend=0) != 0)
        telling[rows] = changes >= FEWEST_COMMON // 2
    return telling


def gather(data: Data, bank: ItemBank, groups: Ints) -> Answers:
    """Leaves out omitted and rapid answers, rows with too few, and rows of the group -1."""
    scores = bank_scores(data, bank).cells("responses")
    bank_rows = np.arange(len(bank))[bank.match(scores, "responses")]
    labels, keyed = _labels(data, scores)
    labelled = _flat(scores, labels)
    given = labelled.options >= 0
    rapid = given & _is_rapid(data, bank, scores, labelled)
    kept, binary = given & ~rapid, bank.responses.scores[bank_rows] == 2
    sheets, options = _numbered(only(labelled, kept), scores.values.ravel()[kept], keyed, binary)

    prints, counts = np.zeros(len(data), np.uint64), data.mass(0)
    fingerprints(sheets.starts, _ranks(scores.names)[sheets.items], sheets.options, prints)
    timed = np.zeros(len(data), bool) if data.times is None else _add_times(data.times, prints)
    rows = np.lexsort((counts, prints, groups))
    rows = rows[((np.diff(sheets.starts) >= FEWEST_COMMON) & (groups >= 0) & (counts > 0))[rows]]
    new = np.ones(len(rows), bool)
    new[1:] = (np.diff(prints[rows]) != 0) | (np.diff(groups[rows]) != 0) | ~timed[rows[1:]]
    sheet_of = np.full(len(data), -1)
    sheet_of[rows], rows = new.cumsum() - 1, rows[new]
    return Answers(
        sheets=take(sheets, rows),
        options=options,
        bank_rows=bank_rows,
        keyed=bool(keyed.any()),
        rows=rows,
        groups=groups[rows],
        counts=counts[rows].astype(float),
        sheet_of=sheet_of,
        rapid=int(np.count_nonzero(rapid)),
    )
