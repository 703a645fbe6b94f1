"""A block's responses, packed for the likelihood."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastrt.choices import MAX_HESSIAN_ITEMS
from fastrt.data.core import Data
from fastrt.irt.kernels.patterns import Outcomes, Packed, merge_rows, pack, sort_keys
from fastrt.irt.pools import Pools, pools_of
from fastrt.model.items import Items
from fastrt.runtime.arrays import Array, Floats, Ints, frozen
from fastrt.runtime.blocks import Blocks

_NO_GROUPS: Ints = frozen(np.zeros(0, np.int32))
# Every block costs some work for each outcome, which this many departures outweigh.
_DEPARTURES_AN_OUTCOME = 256


class Patterns(NamedTuple):
    """A block's distinct rows."""

    packed: Packed
    counts: Floats
    weights: Floats
    lengths: Ints  # their numbers of answers
    tallies: Floats  # by outcome, the weight of those who have it
    pools: Pools | None = None  # for Rasch items, the same rows in less room
    persons: Any = None  # what else a regression knows of them


@lru_cache(maxsize=8)
def outcomes_of(items: Items, groups: int) -> Outcomes:
    first = items.formulas.first_outcome
    first = np.append(first, first[-1] + 2 * np.arange(1, groups + 1))
    owners = np.repeat(np.arange(len(first) - 1, dtype=np.int32), np.diff(first))
    return Outcomes(frozen(first), frozen(owners))


@lru_cache(maxsize=8)
def _item_keys(items: int) -> Array:
    return frozen(np.random.default_rng(0).integers(0, 1 << 32, (2, items), np.uint32))


def to_patterns(
    block: Data, items: Items, numbers: Ints, groups: Ints = _NO_GROUPS, n_groups: int = 1
) -> Patterns:
    """`numbers` says where each of the block's items stands in `items`; −1 leaves one out."""
    return _packed(block, items, numbers, groups, outcomes_of(items, n_groups), groups)[0]


def to_person_patterns(block: Data, items: Items, numbers: Ints) -> tuple[Patterns, Ints]:
    """With no rows merged. Also returns where each stood in the block."""
    distinct = frozen(np.arange(len(block), dtype=np.int32))
    patterns, keys = _packed(block, items, numbers, _NO_GROUPS, outcomes_of(items, 1), distinct)
    return patterns, (keys & np.uint64((1 << len(block).bit_length()) - 1)).view(np.int64)


def _packed(
    block: Data, items: Items, numbers: Ints, groups: Ints, outcomes: Outcomes, kinds: Ints
) -> tuple[Patterns, Array]:
    """And the rows' keys. Equal rows merge only if they are of equal `kinds`."""
    cells = block.cells("responses")
    layout, rows = cells.layout(), cells.rows
    row_bits, keys = rows.bit_length(), np.empty(rows, np.uint64)
    sort_keys(layout, groups, _item_keys(len(numbers)), row_bits, keys)
    keys.sort()
    given, kept = np.ones((2, rows)), np.empty((2, rows))
    for row, values in enumerate((block.counts, block.weights)):
        if values is not None:
            given[row] = values
    rows = merge_rows(layout, kinds, keys, row_bits, given, kept)
    counts, weights = kept[:, :rows].copy()
    # A row has under twice as many departures as answers, on average over its run.
    room = 2 * (cells.values.size + rows) + 1
    index = np.zeros((3, rows + 1), np.int64)
    packed = Packed(np.empty(room, np.int32), index[0], np.empty(room, np.int32), *index[1:])
    lengths, tallies = np.empty(rows, np.int32), np.zeros(len(outcomes.items))
    score_zero = np.where(numbers < 0, -1, outcomes.first[numbers] + 1)
    first_group, masses = outcomes.first[len(items)], counts * weights
    runs = pack(
        layout,
        groups,
        keys[:rows],
        row_bits,
        score_zero,
        first_group,
        outcomes,
        masses,
        packed,
        lengths,
        tallies,
    )
    used = (
        packed.departures[: packed.first_departure[rows]],
        packed.first_departure,
        packed.typical[: packed.first_typical[runs]],
        packed.first_typical[: runs + 1],
        packed.first_row[: runs + 1],
    )
    copies: list[Any] = [frozen(part.copy()) for part in used]
    packed = Packed(*copies)
    return Patterns(packed, counts * (lengths > 0), weights, lengths, tallies), keys[:rows]


def with_pools(block: Patterns, outcomes: Outcomes) -> Patterns:
    """For Rasch items, and persons without sampling weights."""
    return block._replace(pools=pools_of(block.packed, outcomes, block.counts * block.weights))


def outcomes_by_item(packed: Packed, outcomes: Outcomes, rows: slice) -> Ints:
    """By row and item."""

    def fill(grid: Ints, listed: Ints, first: Ints) -> Ints:
        own = listed[first[0] : first[-1]]
        grid[np.repeat(np.arange(len(grid)), np.diff(first)), outcomes.items[own]] = own
        return grid

    runs = packed.first_row.searchsorted(np.arange(rows.start, rows.stop), "right") - 1
    unanswered = np.tile(outcomes.first[:-1], (runs[-1] - runs[0] + 1, 1))
    typical = fill(unanswered, packed.typical, packed.first_typical[runs[0] : runs[-1] + 2])
    first = packed.first_departure[rows.start : rows.stop + 1]
    return fill(typical[runs - runs[0]], packed.departures, first)


def _chained(firsts: tuple[Ints, ...]) -> Ints:
    return np.concatenate([[0], *map(np.diff, firsts)]).cumsum()


def _joined(blocks: list[Patterns]) -> Patterns:
    packs, counts, weights, lengths, tallies, *_ = zip(*blocks, strict=True)
    departures, first_departure, typical, first_typical, first_row, _ = zip(*packs, strict=True)
    packed = Packed(
        departures=frozen(np.concatenate(departures)),
        first_departure=frozen(_chained(first_departure)),
        typical=frozen(np.concatenate(typical)),
        first_typical=frozen(_chained(first_typical)),
        first_row=frozen(_chained(first_row)),
    )
    return Patterns(
        packed,
        counts=np.concatenate(counts),
        weights=np.concatenate(weights),
        lengths=np.concatenate(lengths),
        tallies=np.sum(tallies, axis=0),
    )


def _in_large_blocks(blocks: Iterable[Patterns]) -> Iterator[Patterns]:
    held, departures = [], 0
    for block in blocks:
        held.append(block)
        departures += len(block.packed.departures)
        if departures >= _DEPARTURES_AN_OUTCOME * len(block.tallies):
            yield _joined(held)
            held, departures = [], 0
    if held:
        yield _joined(held)


def kept_patterns(blocks: Blocks[Patterns], items: Items) -> Blocks[Patterns]:
    """For many passes. Neighbours are joined until their rows outweigh a large bank's tables."""
    if len(items) > MAX_HESSIAN_ITEMS and not blocks.single:
        blocks = blocks.like(_in_large_blocks(blocks))
    return blocks.keep()
