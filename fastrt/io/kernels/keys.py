"""Grouping rows by ID: IDs as 64-bit keys, keys as running numbers, and rows into buckets."""

from typing import NamedTuple

import numpy as np

from fastrt.data.statuses import BLANK_KEY
from fastrt.runtime.arrays import Array, Bools, Ints
from fastrt.runtime.compile import inlined, serial
from fastrt.runtime.simd import prefetch

MOST_DIGITS = 18
# Keys up to this are hashes, which different IDs may share. Any other key is one ID's alone.
HASHED = -(1 << 62)


class Texts(NamedTuple):
    """An Arrow column of text."""

    offsets: Ints
    letters: Array
    words: Array  # the eight letters from each place on, as one number


class Known(NamedTuple):
    """The IDs that have numbers."""

    table: Ints  # a power of two of rows: a key, and its number plus one or, if a hash, its record
    records: Ints  # from 1 on: an ID's length above its number, and then its words
    sizes: Ints  # the IDs, and the first free place in `records`


@inlined
def scrambled(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return bits ^ (bits >> np.uint64(32))


@inlined
def _span(texts: Texts, entry: int) -> tuple[int, int]:
    return int(np.int64(texts.offsets[entry])), int(np.int64(texts.offsets[entry + 1]))


@inlined
def _word(texts: Texts, at: int, stop: int) -> int:
    """The last word of a text overlaps the one before it."""
    return texts.words[np.uint64(min(at, stop - 8))]


@inlined
def _key(texts: Texts, start: int, stop: int) -> int:
    letters, length = texts.letters, stop - start
    if length <= MOST_DIGITS and (length == 1 or letters[np.uint64(start)] != 48):
        number, at = 0, start
        while at < stop and 48 <= letters[np.uint64(at)] <= 57:
            number, at = number * 10 + letters[np.uint64(at)] - 48, at + 1
        if at == stop:
            return number
    if length < 8:
        packed = length
        for at in range(start, stop):
            packed = packed * 256 + letters[np.uint64(at)]
        return -2 - packed
    state = scrambled(np.uint64(length))
    for at in range(start, stop, 8):
        state = scrambled(state ^ np.uint64(_word(texts, at, stop)))
    return HASHED - int(np.int64(state >> np.uint64(2)))


@serial
def text_keys(texts: Texts, keys: Ints) -> tuple[int, bool]:
    """A whole number is its own key, so that 7 and "7" agree. Short text is packed into a negative
    key, and longer text is hashed.

    Returns the longest text's length, and whether any may have white space at an end.
    """
    longest, padded, letters = 0, False, texts.letters
    for row in range(len(keys)):
        start, stop = _span(texts, row)
        if start == stop:
            keys[row] = BLANK_KEY
            continue
        longest = max(longest, stop - start)
        first, last = letters[np.uint64(start)], letters[np.uint64(stop - 1)]
        padded |= not (32 < first < 128 and 32 < last < 128)
        keys[row] = _key(texts, start, stop)
    return longest, padded


@inlined
def _home(key: int, mask: np.uint64) -> np.uint64:
    """Consecutive numbers get consecutive slots: no collisions, and few cache misses."""
    return (np.uint64(key) + scrambled(np.uint64(key) & ~mask)) & mask


@inlined
def _next(slot: np.uint64, key: int, mask: np.uint64) -> np.uint64:
    return (slot + (scrambled(np.uint64(key)) | np.uint64(1))) & mask


@serial
def move_table(old: Ints, table: Ints) -> None:
    mask = np.uint64(len(table) - 1)
    for row in range(len(old)):
        if old[row, 1]:
            slot = _home(old[row, 0], mask)
            while table[slot, 1]:
                slot = _next(slot, old[row, 0], mask)
            table[slot, 0], table[slot, 1] = old[row, 0], old[row, 1]


@inlined
def _spells(records: Ints, record: int, texts: Texts, start: int, stop: int) -> bool:
    same = records[np.uint64(record)] >> 32 == stop - start
    for at in range(start, stop if same else start, 8):
        record += 1
        same &= records[np.uint64(record)] == _word(texts, at, stop)
    return same


@serial
def intern(keys: Ints, texts: Texts, entries: Ints, known: Known, codes: Ints, fresh: Ints) -> int:
    """Number the rows' IDs. Where a key is a hash, the ID is compared letter for letter.

    `entries` are the rows' places in `texts`, or empty if those are the rows themselves.
    `fresh` gets the rows whose IDs are new. Returns how many there are.
    """
    table, records, sizes = known
    mask, last, added, code, free = np.uint64(len(table) - 1), len(keys) - 1, 0, 0, sizes[1]
    for row in range(len(keys)):
        key = keys[row]
        if key <= HASHED:
            prefetch(table, _home(keys[min(row + 24, last)], mask))
            prefetch(records, np.uint64(table[_home(keys[min(row + 12, last)], mask), 1]))
            start, stop = _span(texts, entries[row] if len(entries) else row)
            slot = _home(key, mask)
            while table[slot, 1]:
                if table[slot, 0] == key and _spells(records, table[slot, 1], texts, start, stop):
                    break
                slot = _next(slot, key, mask)
            if not table[slot, 1]:
                table[slot, 0], table[slot, 1] = key, free
                records[free], free = (stop - start) << 32 | (sizes[0] + added), free + 1
                for at in range(start, stop, 8):
                    records[free], free = _word(texts, at, stop), free + 1
                fresh[added], added = row, added + 1
            code = records[np.uint64(table[slot, 1])] & 0xFFFFFFFF
        elif row == 0 or key != keys[row - 1]:
            prefetch(table, _home(keys[min(row + 24, last)], mask))
            slot = _home(key, mask)
            while table[slot, 1] and table[slot, 0] != key:
                slot = _next(slot, key, mask)
            if not table[slot, 1]:
                fresh[added], added = row, added + 1
                table[slot, 0], table[slot, 1] = key, sizes[0] + added
            code = table[slot, 1] - 1
        codes[row] = code
    sizes[0], sizes[1] = sizes[0] + added, free
    return added


@serial
def add_reach(persons: Array, items: Array, filled: Bools, ranks: Ints, reach: Ints) -> None:
    """For each person, count the filled rows, and keep the highest of their items' ranks plus 1."""
    for row in range(len(persons)):
        person, rank = persons[row], ranks[items[row]]
        if filled[row] and rank >= 0:
            reach[0, person] += 1
            reach[1, person] = max(reach[1, person], rank + 1)


@serial
def deal(values: Array, buckets: Ints, starts: Ints, out: Array) -> None:
    """Copy each value to the next free place of its bucket: the last step of a counting sort."""
    for row in range(len(values)):
        bucket = np.uint64(buckets[row])
        out[np.uint64(starts[bucket])] = values[row]
        starts[bucket] += 1
