"""Each person's own stream of random numbers, named by a key of 64 bits.

A key follows from the seed, the person's ID and their answers; the answers keep the draws for two
tests of the same persons independent. Without IDs, all that sets the prior stands in, and rows that
are still alike are told apart by how many such rows came before.
"""

import zlib
from typing import Any

import numpy as np

from fastrt.data.cells import Cells
from fastrt.irt.kernels.draws import add_rows_to_keys
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array, Floats, Ints, frozen
from fastrt.runtime.compile import parts_for


def _hashed(facts: Array, seed: int, scores: Cells, item_keys: Array) -> Array:
    facts = frozen(np.ascontiguousarray(np.atleast_2d(facts)).view(np.uint64))
    keys = np.full(scores.rows, np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
    parts = parts_for(scores.values.size + facts.size, 1 << 18)
    add_rows_to_keys(parts, scores.layout(), frozen(item_keys), facts, keys)
    return keys


def branched(keys: Array, numbers: Any) -> Array:
    """Keys of independent streams, one for each number. The two broadcast."""
    facts = np.array(np.broadcast_arrays(keys, np.asarray(numbers, np.uint64)))
    no_answers = Cells.dense(np.zeros((facts[0].size, 0), np.int8))
    found = _hashed(facts.reshape(2, -1), 0, no_answers, np.zeros((0, 0), np.uint64))
    return found.reshape(facts.shape[1:])


def uniforms(keys: Array, count: int) -> Floats:
    """By key, so many numbers between 0 and 1."""
    return ((branched(keys[:, None], np.arange(count)) >> np.uint64(12)) + 0.5) * 2.0**-52


def _item_keys(bank: ItemBank) -> Array:
    """By item and score, after a column for no answer. Zeros stand for what does not count."""
    names = np.array([zlib.crc32(name.encode()) for name in bank.names], np.uint64)
    keys = branched(names[:, None], np.arange(bank.responses.scores.max() + 1))
    keys[:, 0] = keys[~bank.responses.used] = 0
    return keys


def person_keys(scores: Cells, bank: ItemBank, facts: Array, seed: int) -> Array:
    """`facts` has a column for each person, of any type of eight bytes."""
    item_keys = bank.remember("item keys", lambda: _item_keys(bank))
    return _hashed(facts, seed, scores, item_keys[bank.match(scores, "responses")])


class Repeats:
    """Sees the blocks in order, and counts how often each key has come before."""

    def __init__(self) -> None:
        self._runs: list[Array] = []  # sorted, and each over twice as long as the next

    def count(self, keys: Array) -> Ints:
        order, places = keys.argsort(), np.arange(len(keys))
        run = keys[order]
        repeated = np.append(False, run[1:] == run[:-1])[: len(run)]
        if repeated.any():
            order = keys.argsort(kind="stable")
        before = places - np.maximum.accumulate(np.where(repeated, 0, places))
        for earlier in self._runs:
            before += earlier.searchsorted(run, "right") - earlier.searchsorted(run)
        while self._runs and len(self._runs[-1]) <= 2 * len(run):
            run = np.sort(np.concatenate([self._runs.pop(), run]))
        self._runs.append(run)
        repeats = np.empty_like(before)
        repeats[order] = before
        return repeats
