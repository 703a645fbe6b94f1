"""Rapid answers: the mean times that they are judged by, and data without them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.core import Data
from fastrt.errors import InputError, counted
from fastrt.runtime.arrays import Bools, Floats, Ints
from fastrt.runtime.blocks import Blocks

# Times over this multiple of an item's geometric mean are breaks. One session that stayed open
# overnight would otherwise make everyone else's answer rapid.
_STRAY = 50.0


def _sums(block: Data, names: list[str], longest: Floats | None) -> tuple[Floats, Floats]:
    """By item, the mass of its times up to `longest` and their sum; or that of all their logs."""
    whole, masses = block.cells("times").renumbered(names), block.mass()
    sums = np.zeros((2, len(names)))
    for rows in whole.chunks():
        cells, mass = whole.take(rows), masses[rows]
        seen = cells.observed()
        if longest is None:
            amounts = np.log(np.where(seen, cells.values, 1))
        else:
            seen &= cells.values <= longest[cells.items]
            amounts = np.where(seen, cells.values, 0)
        for total, own in zip(sums, (seen, amounts), strict=True):
            weighted = own * cells.by_row(mass) if cells.sparse else mass @ own
            total += np.bincount(cells.items, weighted, len(names))
    return sums[0], sums[1]


def mean_times(blocks: Blocks[Data], names: list[str], logs: Floats | None = None) -> Floats:
    """Of these items, among which are all that have times. NaN for the others.

    `logs` are their mean log times, if those are known.
    """
    with np.errstate(invalid="ignore"):
        if logs is None:
            mass, total = blocks.total(_sums, names, None)
            logs = total / mass
        mass, seconds = blocks.total(_sums, names, np.fmin(_STRAY * np.exp(logs), np.inf))
        return seconds / mass


@dataclass(frozen=True)
class Dropped:
    """How many rapid answers were left out, and whose."""

    answers: int = 0
    among: int = 0
    persons: int = 0

    @classmethod
    def of(cls, block: Data, rapid: Ints, kept: Ints) -> "Dropped":
        """From each row's numbers of answers."""
        counts = block.mass(0)
        return cls(*(round(float(counts @ own)) for own in (rapid, rapid + kept, rapid > 0)))

    def __add__(self, other: "Dropped") -> "Dropped":
        return Dropped(
            self.answers + other.answers, self.among + other.among, self.persons + other.persons
        )

    def describe(self, what: str) -> str:
        if not self.answers:
            return f"No answer was rapid, so none was left out of {what}."
        return (
            f"Left out of {what} as rapid: {counted(self.answers, 'answer')} "
            f"({self.answers / self.among:.1%}) of {counted(self.persons, 'person')}."
        )


class Effortful(NamedTuple):
    """A block without its rapid times and their answers, and how many each row lost."""

    data: Data
    n_times: Ints
    n_responses: Ints


def check_timed(block: Data) -> None:
    if block.times is None:
        raise InputError(
            "Rapid answers are known by their times, and these data have none. Name the times "
            "with --times (in Python, pass Data that hold both), or leave out --rapid."
        )


def _answers_to(times: Cells, marked: Bools, responses: Cells, items: Ints) -> Bools:
    """The responses of the marked times. `items` has each time item's number among the
    responses', or −1."""
    firsts, own = np.arange(times.rows) * len(responses.names), items[times.items]
    alike = own.shape == responses.items.shape and np.array_equal(times.starts, responses.starts)
    if alike and ((own == responses.items) | (own < 0)).all():  # usual, and much faster
        return marked & (own >= 0) & responses.observed()
    keys = (times.by_row(firsts) + own)[marked & (own >= 0)]
    return np.isin(responses.by_row(firsts) + responses.items, keys) & responses.observed()


def _blanked(cells: Cells, marked: Bools) -> Cells:
    values = cells.values.copy("K")
    values[marked] = cells.blank
    return cells.holding(values)


def without_rapid(block: Data, thresholds: Floats, items: Ints) -> Effortful:
    """Both arrays are by item number of the times: its threshold, and its number among the
    responses, or −1. An answer without a time stays."""
    times, responses = block.cells("times"), block.responses
    rapid = times.observed() & (times.values < thresholds[times.items].astype(times.values.dtype))
    n_times, n_responses = times.row_counts(rapid), np.zeros(len(block), np.int64)
    if responses is not None:
        if (items < 0).all():
            raise InputError(
                "No item has both times and responses, so no answer can be told to be rapid. Pair "
                "their names with --pair, or leave out --rapid."
            )
        answers = _answers_to(times, rapid, responses, items)
        responses, n_responses = _blanked(responses, answers), responses.row_counts(answers)
    data = replace(block, times=_blanked(times, rapid), responses=responses)
    return Effortful(data, n_times, n_responses)
