"""Responses grouped by the set of items answered, with equal rows counted once."""

from typing import TypeAlias

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import cell_item, row_cells
from fastrt.irt.old.quadrature import log_base
from fastrt.runtime.arrays import Array, Floats, Ints
from fastrt.runtime.compile import helper, inlined, serial
from fastrt.runtime.simd import (
    LANES,
    Vec,
    lane_numbers,
    lane_sum,
    load,
    prefetch,
    splat,
    store,
    where,
)

# Flat answers; flat items; and for each row, where its answers and its group's items start and
# how many it has. Rows of one group are neighbours.
Packed: TypeAlias = tuple[Ints, Ints, Ints]
ANSWERS, ITEMS, SIZE = range(3)
# The rows of a group's scratch matrix.
SLOPES, BASE, POSTERIOR = range(3)


@serial
def sort_keys(cells: Layout, item_keys: Array, keys: Array) -> None:
    """Keys that bring equal sets of items together, and equal answers within them.

    `item_keys` has a random number for each item and each of missing, wrong and right.
    """
    for row in range(cells.rows):
        start, count = row_cells(cells, row)
        key = np.uint64(0)
        for k in range(count):
            answer = np.uint64(cells.values[np.uint64(start + k)] + 1)
            key += item_keys[np.uint64(cell_item(cells, start, k)), answer]
        keys[row] = key


@serial
def pack(
    cells: Layout,
    numbers: Ints,
    order: Ints,
    given: Floats,
    packed: Packed,
    kept: Floats,
    tallies: Floats,
) -> int:
    """Fill `packed` from the rows in `order`, leaving out items whose new number is -1.

    `given` and `kept` hold each row's count and weight. `tallies` gets the weight of each
    item's wrong and right answers. Returns the number of rows.
    """
    answers, items, index = packed
    found = np.empty((cells.longest + 1, 2), np.uint32)
    # For each item, the last group that held it and its place there. Row 0 is for -1.
    places = np.zeros((len(numbers) + 1, 2), np.uint32)
    rows = group = size = first_item = next_answer = 0
    for position, row in enumerate(order):
        prefetch(cells.values, row_cells(cells, order[min(position + 8, len(order) - 1)])[0])
        start, count = row_cells(cells, row)
        seen = members = 0
        for k in range(count):
            item = numbers[np.uint64(cell_item(cells, start, k))]
            answer = cells.values[np.uint64(start + k)]
            found[np.uint64(seen), 0], found[np.uint64(seen), 1] = item, answer
            present = ~(answer | item) >> 63 & 1
            seen += present
            members += present & (places[np.uint64(item + 1), 0] == group)
        mass = given[row, 0] * given[row, 1]
        if seen == 0 or mass == 0:
            continue
        repeated = members == seen == size
        if not repeated:
            group, first_item, size = group + 1, first_item + size, seen
            for k in range(size):
                item = items[np.uint64(first_item + k)] = found[np.uint64(k), 0]
                places[np.uint64(item + 1), 0], places[np.uint64(item + 1), 1] = group, k
        for k in range(np.uint64(size)):
            item, answer = found[k, 0], found[k, 1]
            answers[np.uint64(next_answer + places[np.uint64(item + 1), 1])] = answer
            tallies[item, answer] += mass
        k = 0
        while repeated and k < size:
            repeated, k = answers[next_answer + k] == answers[next_answer - size + k], k + 1
        if repeated and kept[rows - 1, 1] == given[row, 1]:
            kept[rows - 1, 0] += given[row, 0]
        else:
            index[rows, ANSWERS], index[rows, ITEMS], index[rows, SIZE] = (
                next_answer,
                first_item,
                size,
            )
            kept[rows, 0], kept[rows, 1] = given[row, 0], given[row, 1]
            rows, next_answer = rows + 1, next_answer + size
    return rows


@helper
def open_group(
    packed: Packed, row: int, stop: int, slope: Floats, table: Floats, group: Floats
) -> int:
    """Store the slopes and the log base of this row's group. Returns where the group ends."""
    _, items, index = packed
    first, size = index[row, ITEMS], index[row, SIZE]
    for k in range(size):
        group[SLOPES, k] = slope[items[first + k]]
    log_base(table, items, first, size, group, BASE)
    while row < stop and index[row, ITEMS] == first:
        row += 1
    return row


@inlined
def answers_at(packed: Packed, row: int, k: int) -> Vec:
    """Eight of a row's answers, with zeros past its end."""
    answers, _, index = packed
    at = np.uint64(row)
    return where(lane_numbers() < index[at, SIZE] - k, load(answers, index[at, ANSWERS] + k), 0.0)


@inlined
def weighted_score(packed: Packed, row: int, group: Floats) -> float:
    score = splat(0.0)
    for k in range(0, packed[2][np.uint64(row), SIZE], LANES):
        score += answers_at(packed, row, k) * load(group, SLOPES, k)
    return float(lane_sum(score))


@inlined
def add_to(amount: Vec, matrix: Floats, row: int, column: int) -> None:
    store(load(matrix, row, column) + amount, matrix, row, column)
