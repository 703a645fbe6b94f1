"""Sets of items as rows of bits: which ones are booklets, and how their takers did."""

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import cell_item, row_cells
from fastrt.runtime.arrays import Array, Floats, Ints
from fastrt.runtime.compile import allocating, helper, inlined, serial

# In place of a booklet's number: in none of them, without items, and in any of several.
STRAY, EMPTY, UNSURE = -1, -2, -3
_NEIGHBOURS, _FEWEST_TAKERS, _TRIES = 16, 5, 30
_FULL = 0.75  # the share of a booklet that shows a person to have taken all of it
# A part of a booklet is a short form if it has this share of the whole's takers, and each of its
# items this share of its own. Endings that were not reached thin out instead.
_SHORT_FORM_TAKERS, _SHORT_FORM_ANSWERS = 0.5, 0.6


@inlined
def _count(word: np.uint64) -> int:
    count = 0
    while word:  # LLVM makes this one instruction.
        word &= word - np.uint64(1)
        count += 1
    return count


@inlined
def _shared(sets: Array, row: int, others: Array, other: int) -> int:
    count = 0
    for word in range(sets.shape[1]):
        count += _count(sets[row, word] & others[other, word])
    return count


@inlined
def _bit(item: int) -> np.uint64:
    return np.uint64(1) << np.uint64(item & 63)


@serial
def item_sets(seen: Layout, items: int) -> Array:
    """By person. The cells are true or false."""
    sets = np.zeros((seen.rows, (items + 63) // 64), np.uint64)
    for row in range(seen.rows):
        start, count = row_cells(seen, row)
        for k in range(count):
            item = cell_item(seen, start, k)
            sets[row, item >> 6] |= _bit(item) * np.uint64(seen.values[start + k * seen.cell_step])
    return sets


@helper
def _nearest(sets: Array, leader: int, left: Ints, least: float, near: Ints) -> int:
    """Fill `near` with the rows that share most with the leader, and how much; count them."""
    found = 0
    for row in left:
        shared = _shared(sets, row, sets, leader)
        if shared >= least and (found < _NEIGHBOURS or shared > near[1, found - 1]):
            found = min(found + 1, _NEIGHBOURS)
            at = found - 1
            while at and near[1, at - 1] < shared:
                near[0, at], near[1, at] = near[0, at - 1], near[1, at - 1]
                at -= 1
            near[0, at], near[1, at] = row, shared
    return found


@helper
def _having(sets: Array, rows: Ints, item: int) -> int:
    count = 0
    for row in rows:
        count += (sets[row, item >> 6] & _bit(item)) != 0
    return count


@helper
def _fill_gaps(sets: Array, leader: int, near: Ints, booklet: Array) -> None:
    """The leader's items, and those that neighbours answered as well, not in place of any."""
    for word in range(sets.shape[1]):
        booklet[word], offered = sets[leader, word], np.uint64(0)
        for row in near:
            offered |= sets[row, word] & ~sets[leader, word]
        for item in range(64 * word, 64 * word + 64 if offered else 0):
            fits = (offered & _bit(item)) != 0 and 3 * _having(sets, near, item) >= len(near)
            for other in range(sets.shape[1] if fits else 0):
                lacking = sets[leader, other]
                for row in near:
                    if sets[row, word] & _bit(item):
                        lacking &= ~sets[row, other]
                fits &= lacking == 0
            if fits:
                booklet[word] |= _bit(item)


@helper
def _is_short_form(sets: Array, takers: Ints, booklet: Array, of_whole: int) -> bool:
    if len(takers) < _SHORT_FORM_TAKERS * of_whole:
        return False
    for item in range(64 * len(booklet)):
        if booklet[item >> 6] & _bit(item):  # noqa: SIM102
            if _having(sets, takers, item) < _SHORT_FORM_ANSWERS * len(takers):
                return False
    return True


@allocating
def _longest_first(lengths: Ints) -> Ints:
    """The rows that are not empty, by counting."""
    places = np.zeros(lengths.max() + 2, np.int64)
    for length in lengths:
        places[length] += 1
    before = 0
    for length in range(len(places) - 1, -1, -1):
        places[length], before = before, before + places[length]
    order, filled = np.empty(len(lengths), np.int64), places[0]
    for row, length in enumerate(lengths):
        order[places[length]] = row
        places[length] += 1
    return order[:filled]


@serial
def find_booklets(sets: Array) -> Array:
    """Sets that many persons answered most of, and nothing else.

    The person with most answers proposes one, whose takers then leave. The search ends after some
    failures, which are counted apart for persons who lie within a booklet already found.
    """
    rows = len(sets)
    lengths, takers = np.empty(rows, np.int64), np.empty(rows, np.int64)
    for row in range(rows):
        lengths[row] = _shared(sets, row, sets, row)
    left, near = _longest_first(lengths), np.empty((2, _NEIGHBOURS), np.int64)
    within = np.zeros(rows, np.int64)  # the takers of the last booklet that holds the row
    booklets = np.zeros((rows // _FEWEST_TAKERS + 1, sets.shape[1]), np.uint64)
    found, failed, failed_within = 0, 0, 0
    while len(left) >= _FEWEST_TAKERS and failed < _TRIES + found:
        leader, left = left[0], left[1:]
        if within[leader] and (
            failed_within >= _TRIES or len(left) + 1 < _SHORT_FORM_TAKERS * within[leader]
        ):
            continue
        neighbours = _nearest(sets, leader, left, _FULL * lengths[leader], near)
        _fill_gaps(sets, leader, near[0, :neighbours], booklets[found])
        least = _FULL * _shared(booklets, found, booklets, found)
        takers[0], taken, kept = leader, 1, 0
        for row in left:
            if lengths[row] >= least and _shared(sets, row, booklets, found) == lengths[row]:
                takers[taken] = row
                taken += 1
            else:
                left[kept] = row
                kept += 1
        left = left[:kept]
        if taken >= _FEWEST_TAKERS and (
            not within[leader]
            or _is_short_form(sets, takers[:taken], booklets[found], within[leader])
        ):
            for row in left:
                if _shared(sets, row, booklets, found) == lengths[row]:
                    within[row] = taken
            found += 1
        elif within[leader]:
            failed_within += 1
        else:
            failed += 1
    return booklets[:found]


@serial
def booklet_numbers(sets: Array, booklets: Array, partial: bool) -> Ints:
    """By person, the one booklet that holds all their items and that they answered most of. With
    `partial`, the only one that holds their items will do."""
    numbers, least = np.empty(len(sets), np.int64), np.empty(len(booklets))
    for booklet in range(len(booklets)):
        least[booklet] = _FULL * _shared(booklets, booklet, booklets, booklet)
    for row in range(len(sets)):
        length, holding, filled = _shared(sets, row, sets, row), 0, 0
        for booklet in range(len(booklets)):
            if _shared(sets, row, booklets, booklet) == length:
                holding += 1
                if not filled:
                    numbers[row] = booklet
                filled += length >= least[booklet]
        if not length:
            numbers[row] = EMPTY
        elif not holding:
            numbers[row] = STRAY
        elif filled != 1 and not (partial and holding == 1):
            numbers[row] = UNSURE
    return numbers


@serial
def booklet_sums(cells: Layout, numbers: Ints, masses: Floats, sums: Floats) -> None:
    """`sums` is by booklet, item and power from 0 to 2. Missing cells are NaN."""
    for row in range(cells.rows):
        start, count = row_cells(cells, row)
        for k in range(count if numbers[row] >= 0 else 0):
            value = cells.values[start + k * cells.cell_step]
            if not np.isnan(value):
                booklet, item = numbers[row], cell_item(cells, start, k)
                sums[booklet, item, 0] += masses[row]
                sums[booklet, item, 1] += masses[row] * value
                sums[booklet, item, 2] += masses[row] * value * value


@serial
def residual_sums(cells: Layout, numbers: Ints, means: Floats, factors: Floats) -> Floats:
    """By person, the sums of v·e, (v·e)², v and v². A residual e is from the booklet's mean on the
    item, and `factors` holds each item's weight v, and v over its SD."""
    sums = np.zeros((4, cells.rows))
    for row in range(cells.rows):
        start, count = row_cells(cells, row)
        total = squares = weight = weight_squares = 0.0
        for k in range(count if numbers[row] >= 0 else 0):
            value = cells.values[start + k * cells.cell_step]
            if not np.isnan(value):
                item = cell_item(cells, start, k)
                residual = (value - means[numbers[row], item]) * factors[1, item]
                total, squares = total + residual, squares + residual**2
                weight += factors[0, item]
                weight_squares += factors[0, item] ** 2
        sums[0, row], sums[1, row] = total, squares
        sums[2, row], sums[3, row] = weight, weight_squares
    return sums
