"""Grouping rows by ID: IDs as 64-bit keys, keys as running numbers, and rows into buckets."""

import numpy as np

from fastrt.data.statuses import BLANK_KEY
from fastrt.runtime.arrays import Array, Ints
from fastrt.runtime.compile import inlined, serial
from fastrt.runtime.simd import prefetch

MOST_DIGITS = 18


@inlined
def _mixed(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return bits ^ (bits >> np.uint64(32))


@serial
def text_keys(offsets: Ints, text: Array, keys: Ints) -> tuple[int, bool]:
    """A whole number is its own key, so that 7 and "7" agree; other text gets a negative hash.

    Returns the longest text's length, and whether any may have white space at an end.
    """
    longest, padded = 0, False
    for row in range(len(keys)):
        start, stop = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        length = offsets[row + 1] - offsets[row]
        if length == 0:
            keys[row] = BLANK_KEY
            continue
        longest = max(longest, length)
        padded |= not (32 < text[start] < 128 and 32 < text[stop - np.uint64(1)] < 128)
        number, plain = 0, length <= MOST_DIGITS and (length == 1 or text[start] != 48)
        word, state, filled = np.uint64(0), _mixed(np.uint64(length)), 0
        for at in range(start, stop):
            digit = int(text[at]) - 48
            number, plain = number * 10 + digit, plain & (np.uint64(digit) < np.uint64(10))
            word, filled = word << np.uint64(8) | np.uint64(text[at]), filled + 1
            if filled % 8 == 0:
                word, state = np.uint64(0), _mixed(state ^ word)
        keys[row] = number if plain else -2 - np.int64(_mixed(state ^ word) >> np.uint64(2))
    return longest, padded


@inlined
def _home(key: int, mask: np.uint64) -> np.uint64:
    """Consecutive numbers get consecutive slots: no collisions, and few cache misses."""
    return (np.uint64(key) + _mixed(np.uint64(key) & ~mask)) & mask


@serial
def intern(keys: Ints, table: Ints, known: int, codes: Ints, fresh: Ints) -> int:
    """Number the keys. `table` holds keys and their number plus one, in a power of two of rows.

    `fresh` gets the rows whose keys are new. Returns how many there are.
    """
    mask, added, code = np.uint64(len(table) - 1), 0, 0
    for row in range(len(keys)):
        key = keys[row]
        if row == 0 or key != keys[row - 1]:
            prefetch(table, _home(keys[min(row + 24, len(keys) - 1)], mask))
            slot = _home(key, mask)
            while table[slot, 1] and table[slot, 0] != key:
                slot = (slot + (_mixed(np.uint64(key)) | np.uint64(1))) & mask
            if not table[slot, 1]:
                fresh[added], added = row, added + 1
                table[slot, 0], table[slot, 1] = key, known + added
            code = table[slot, 1] - 1
        codes[row] = code
    return added


@serial
def deal(values: Array, buckets: Ints, starts: Ints, out: Array) -> None:
    """Copy each value to the next free place of its bucket: the last step of a counting sort."""
    for row in range(len(values)):
        bucket = np.uint64(buckets[row])
        out[np.uint64(starts[bucket])] = values[row]
        starts[bucket] += 1
