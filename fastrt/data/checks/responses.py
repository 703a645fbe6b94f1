"""Responses that repeat another item's, and a mass of records without any credit."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from fastrt.choices import MAX_CODE
from fastrt.data.checks.stops import stop, wanted
from fastrt.data.core import Data
from fastrt.data.kernels.glance import glance_at_responses
from fastrt.errors import counted
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.blocks import Blocks

_GLANCED_ROWS = 1024
# Two sound items can agree throughout if fewer than this depart from the commonest answer.
_FEWEST_UNUSUAL = 20
# On fewer items, steep slopes alone can leave any share without credit.
_FEWEST_ANSWERS = 6


def _glance(block: Data) -> tuple[Ints, int, int, bool, bool]:
    cells = block.cells("responses")
    layout, marks = cells.layout(), np.zeros(len(cells.names), np.int64)
    step = 1 if cells.sparse else layout.rows // _GLANCED_ROWS | 1
    none, one = glance_at_responses(layout, step, marks)
    rated = bool(cells.values.max(initial=0) > 1)
    return marks, none * step, one * step, block.counts is not None, rated


def _mark_sums(block: Data, whole: bool) -> tuple[Ints, Ints]:
    """By item, for its codes and then for a 1 in place of each: the mark, and the plain sum."""
    if not whole and len(block) > _GLANCED_ROWS:
        block = block.take(np.arange(0, len(block), len(block) // _GLANCED_ROWS))
    cells = block.cells("responses")
    marks, sums = np.zeros((2, 2, len(cells.names)), np.int64)
    for row, own in enumerate((cells, cells.holding(np.where(cells.observed(), 1, cells.values)))):
        glance_at_responses(own.layout(), 1, marks[row])
        sums[row] = own.item_sums(np.maximum(own.values, 0))
    return marks, sums


def _centred_marks(blocks: Blocks[Data], whole: bool) -> Ints:
    """Equal for items whose codes differ by a constant, and opposite if they add up to one."""
    (marks, lots), (totals, answers) = blocks.total(_mark_sums, whole)
    return answers * marks - (2 * totals - answers) * lots


def _any_alike(marks: Ints) -> bool:
    distinct = [abs(mark) for mark in marks.tolist() if mark]
    return len(set(distinct)) < len(distinct)


def _persons_by_code(block: Data) -> tuple[Floats]:
    cells = block.cells("responses")
    counts, persons = cells.by_row(block.mass(0)), np.zeros((MAX_CODE + 1, len(cells.names)))
    for code in range(cells.values.max(initial=0) + 1):
        persons[code] = cells.item_sums(counts * (cells.values == code))
    return (persons,)


def _repeats(blocks: Blocks[Data], names: list[str]) -> dict[str, str]:
    marks, alike = _centred_marks(blocks, True), defaultdict(list)
    persons = blocks.total(_persons_by_code)[0]
    for item in np.flatnonzero(persons.sum(axis=0) - persons.max(axis=0) >= _FEWEST_UNUSUAL):
        alike[abs(marks[item])].append(names[item])
    return {name: f"it repeats {first!r}" for first, *rest in alike.values() for name in rest}


def _straight_liners(block: Data) -> tuple[Floats]:
    """By code, the persons who gave it throughout, and then how many answers have it."""
    cells, found = block.cells("responses"), np.zeros((2, MAX_CODE + 1))
    answers = cells.row_counts(cells.observed())
    for code in range(cells.values.max(initial=0) + 1):
        own = cells.row_counts(cells.values == code)
        found[:, code] = np.array([(own == answers) & (own >= _FEWEST_ANSWERS), own]) @ block.mass(
            0
        )
    return (found,)


def _records(block: Data) -> tuple[Counter[tuple[int, int]]]:
    """Persons by their numbers of answers and of answers with credit."""
    cells = block.cells("responses")
    answers, credited = cells.row_counts(cells.observed()), cells.row_counts(cells.values > 0)
    keys, places = np.unique(answers << 32 | credited, return_inverse=True)
    records = (divmod(key, 1 << 32) for key in keys.tolist())
    return (Counter(dict(zip(records, np.bincount(places, block.mass(0)), strict=True))),)


def _most_without_credit(answers: Floats, credited: Floats, persons: Floats) -> float:
    """The most persons without credit that these others, who all have some, could go with.

    Credit is binomial, with a normal logit. Every mean and SD that fits nearly best is tried.
    """
    logits = np.linspace(-14, 14, 141)
    right, wrong = -np.logaddexp(0, -logits), -np.logaddexp(0, logits)
    means, sds = np.meshgrid(np.linspace(-6, 6, 97), np.geomspace(0.2, 6, 30))
    priors = np.exp(-0.5 * ((logits[:, None] - means.ravel()) / sds.ravel()) ** 2)
    priors /= priors.sum(axis=0)
    logs = np.outer(credited, right) + np.outer(answers - credited, wrong)
    chances = np.exp(logs - logs.max(axis=1, keepdims=True)) @ priors
    none = np.exp(np.outer(answers, wrong)) @ priors
    # The model is a rough one, so a large sample must not make it look exact.
    fits = persons @ np.log(chances / (1 - none) + 1e-300) * min(1, 2000 / persons.sum())
    return float((persons @ (none / (1 - none)))[fits > fits.max() - 3].max())


def _check_absent(blocks: Blocks[Data], rated: bool) -> None:
    records = blocks.total(_records)[0]
    # The commonest records are enough, and bound the work.
    rows = [(*key, n) for key, n in records.items() if key[0] >= _FEWEST_ANSWERS and n]
    none = sum(n for _, credited, n in rows if not credited)
    others = np.array(sorted((row for row in rows if row[1]), key=lambda row: (-row[2], row)))
    if none < 4 or not len(others) or none < 0.01 * others[:, 2].sum():
        return
    most = _most_without_credit(*others[:2000].T) * others[:, 2].sum() / others[:2000, 2].sum()
    if rated:  # Where some tick one middle box throughout, as many may tick the first.
        liners, answers = blocks.total(_straight_liners)[0]
        most += liners[1 : np.flatnonzero(answers).max()].max(initial=0)
    if none > 2.5 * most + 4 * math.sqrt(most) + 3 and none - most > 0.01 * others[:, 2].sum():
        what = "a 0 on every item" if rated else "every answer wrong"
        raise stop(
            "absent",
            f"{counted(none, 'person')} have {what}, where the others' scores imply "
            f"at most {math.ceil(most):,}. If they were absent, leave their responses empty or "
            "remove their rows.",
        )


def examine_responses(
    blocks: Blocks[Data], names: list[str], as_is: Collection[str]
) -> dict[str, str]:
    """The items to set aside, and why. A glance at some rows decides what needs a closer look."""
    marks, none, one, tabled, rated = blocks.total(_glance)
    if (tabled or (none >= 4 and none > one)) and wanted("absent", as_is):
        _check_absent(blocks, rated)
    if wanted("repeats", as_is) and _any_alike(_centred_marks(blocks, False) if rated else marks):
        return _repeats(blocks, names)
    return {}
