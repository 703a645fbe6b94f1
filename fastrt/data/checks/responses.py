"""Responses that repeat another item's, and a mass of records without any credit."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from fastrt.data.checks.stops import stop, wanted
from fastrt.data.core import Data
from fastrt.data.kernels.glance import glance_at_responses
from fastrt.errors import counted
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.blocks import Blocks

_GLANCED_ROWS = 1024
# Two sound items can agree throughout if one answer is rarer than this.
_FEWEST_EACH_WAY = 20
# On fewer items, steep slopes alone can leave any share without credit.
_FEWEST_ANSWERS = 6


def _glance(block: Data, whole: bool) -> tuple[Ints, int, int, bool]:
    cells = block.cells("responses")
    layout, marks = cells.layout(), np.zeros(len(cells.names), np.int64)
    step = 1 if whole or cells.sparse else layout.rows // _GLANCED_ROWS | 1
    none, one = glance_at_responses(layout, step, marks)
    return marks, none * step, one * step, block.counts is not None


def _each_way(block: Data) -> tuple[Floats, Floats]:
    cells = block.cells("responses")
    counts = cells.by_row(block.mass(0))
    return cells.item_sums(counts * (cells.values == 0)), cells.item_sums(
        counts * (cells.values > 0)
    )


def _repeats(blocks: Blocks[Data], names: list[str]) -> dict[str, str]:
    marks, alike = blocks.total(_glance, True)[0], defaultdict(list)
    for item in np.flatnonzero(np.minimum(*blocks.total(_each_way)) >= _FEWEST_EACH_WAY):
        alike[abs(marks[item])].append(names[item])
    return {name: f"it repeats {first!r}" for first, *rest in alike.values() for name in rest}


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


def _check_absent(blocks: Blocks[Data]) -> None:
    records = blocks.total(_records)[0]
    # The commonest records are enough, and bound the work.
    rows = [(*key, n) for key, n in records.items() if key[0] >= _FEWEST_ANSWERS and n]
    none = sum(n for _, credited, n in rows if not credited)
    others = np.array(sorted((row for row in rows if row[1]), key=lambda row: (-row[2], row)))
    if none < 4 or not len(others) or none < 0.01 * others[:, 2].sum():
        return
    most = _most_without_credit(*others[:2000].T) * others[:, 2].sum() / others[:2000, 2].sum()
    if none > 2.5 * most + 4 * math.sqrt(most) + 3 and none - most > 0.01 * others[:, 2].sum():
        raise stop(
            "absent",
            f"{counted(none, 'person')} have every answer wrong, where the others' scores imply "
            f"at most {math.ceil(most):,}. If they were absent, leave their responses empty or "
            "remove their rows.",
        )


def examine_responses(
    blocks: Blocks[Data], names: list[str], as_is: Collection[str]
) -> dict[str, str]:
    """The items to set aside, and why. A glance at some rows decides what needs a closer look."""
    marks, none, one, tabled = blocks.total(_glance, False)
    if (tabled or (none >= 4 and none > one)) and wanted("absent", as_is):
        _check_absent(blocks)
    distinct = [abs(mark) for mark in marks.tolist() if mark]
    if len(set(distinct)) < len(distinct) and wanted("repeats", as_is):
        return _repeats(blocks, names)
    return {}
