"""Whose records a report keeps: samples for its figures, and the persons who get a view."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastrt.data.core import Data
from fastrt.data.tally import Count
from fastrt.runtime.arrays import Bools, Floats, Ints
from fastrt.security.persons import Screening

SAMPLE = 20_000


class Wanted(NamedTuple):
    persons: int  # in all blocks
    most_shown: int
    include: tuple[str, ...]
    paired: Bools | None  # by row, where pairs were compared


class Selection(NamedTuple):
    """A block's part in the overview."""

    sample: Data
    sample_rows: Ints
    ends: dict[str, Data]
    shown: Data
    shown_rows: Ints
    ranks: Floats  # of those; the lowest are shown
    flagged: Count
    by_person: dict[str, Any]  # the group and the frequencies and weights
    screening: Screening | None  # where pairs were compared


def _picks(block: Data, members: Bools, step: int) -> Floats:
    """How often each row holds a `step`-th of these persons, since it may stand for several."""
    return np.diff(np.ceil((block.mass(0) * members).cumsum() / step), prepend=0)


def _picked(block: Data, picks: Floats) -> Data:
    rows = np.flatnonzero(picks)
    sample = block.take(rows)
    return sample if block.counts is None else replace(sample, counts=picks[rows])


def _end_sample(block: Data, members: Bools, persons: int) -> Data:
    """The block's share of a group's sample. Each row counts for the members it stands for."""
    size, times = Count.of(block, members).persons, Data(block.times, weights=block.weights)
    step = size * persons // (max(Count.of(block).persons, 1) * SAMPLE) + 1
    times = replace(times, counts=block.counts, order=block.order, as_is=block.as_is)
    sample = _picked(times, _picks(block, members, step))
    return replace(sample, counts=sample.mass(0) * size / max(sample.mass(0).sum(), 1))


def _ends(screening: Screening, block: Data, persons: int) -> dict[str, Data]:
    if screening.warm_up is None:
        return {}
    members = {"others": ~(screening.warm_up | screening.speeded)}
    members |= {"warm_up": screening.warm_up, "speeded": screening.speeded}
    return {name: _end_sample(block, own, persons) for name, own in members.items()}


def lowest(ranks: Floats, most: int) -> Ints:
    """The rows with the lowest finite ranks, in order. Included persons always fit."""
    rows = np.flatnonzero(np.isfinite(ranks))
    return rows[np.argsort(ranks[rows], kind="stable")][: max(most, np.count_nonzero(ranks < 0))]


def select(screening: Screening, wanted: Wanted) -> Selection:
    # The whole is examined, and its extremes are not typical.
    block = screening.data.taken_as_is("all")
    flags = [
        own for name, own in vars(screening).items() if name.endswith("_flag") and own is not None
    ]
    flagged = np.any(flags if wanted.paired is None else [*flags, wanted.paired], axis=0)
    ranks = np.where(flagged & (block.mass(0) > 0), np.fmin(screening.any_p, 1), np.inf)
    if wanted.include:
        named = pc.is_in(block.ids, pa.array(wanted.include, block.ids.type))
        ranks[named.to_numpy(zero_copy_only=False)] = -1
    shown = lowest(ranks, wanted.most_shown)
    picks = _picks(block, np.ones(len(block), bool), wanted.persons // SAMPLE + 1)
    by_person = {name: getattr(block, name) for name in ("group", "counts", "weights")}
    return Selection(
        sample=_picked(block, picks),
        sample_rows=np.flatnonzero(picks),
        ends=_ends(screening, block, wanted.persons),
        shown=block.take(shown),
        shown_rows=shown,
        ranks=ranks[shown],
        flagged=Count.of(block, flagged),
        by_person={name: own for name, own in by_person.items() if own is not None},
        screening=None if wanted.paired is None else screening,
    )
