"""Plausible values: draws of ability from each person's posterior under their own prior.

A person's random numbers follow from the seed, their ID and their answers; the answers keep the
draws for two tests of the same persons independent. Without IDs, all that sets the prior stands
in, and rows that are still alike are told apart by how many such rows came before.
"""

import zlib
from typing import Any, NamedTuple

import numpy as np

from fastrt.choices import MAX_DRAWS
from fastrt.data.cells import Cells
from fastrt.data.core import Data
from fastrt.errors import InputError, check_whole
from fastrt.irt.coding import bank_scores
from fastrt.irt.kernels.draws import add_rows_to_keys
from fastrt.irt.personal import posteriors
from fastrt.irt.priors import Shaped, check_conditioned, check_one_trait, place, shaped
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array, Floats, Ints, frozen
from fastrt.runtime.compile import parts_for
from fastrt.timing.speed import Speed

_REPEAT = np.uint64(0xD1342543DE82EF95)  # spreads the keys of rows that are alike


def check_draws(option: str, draws: int, seed: int) -> None:
    check_whole(**{option: (draws, 1), "seed": (seed, 0)})
    if draws > MAX_DRAWS:
        raise InputError(f"{draws:,} plausible values exceed the limit of {MAX_DRAWS:,}.")


def draw_columns(values: Floats) -> dict[str, Floats]:
    return {f"pv_{number}": column for number, column in enumerate(values.T, 1)}


class Pending(NamedTuple):
    """A block that is ready for its draws."""

    scores: Cells
    priors: Shaped
    keys: Array
    draws: int

    def drawn(self, bank: ItemBank, repeats: Ints | int = 0) -> Floats:
        keys = self.keys + np.asarray(repeats, np.uint64) * _REPEAT
        counting = bank.without_unscored()
        return posteriors(self.scores, counting, self.priors, keys=keys, draws=self.draws).draws


def _item_keys(bank: ItemBank) -> Array:
    """By item and score, after a column for no answer. Zeros stand for what does not count."""
    model = bank.responses
    names = np.array([zlib.crc32(name.encode()) for name in bank.names], np.uint64)
    codes = names[:, None] * np.uint64(256) + np.arange(model.scores.max() + 1, dtype=np.uint64)
    keys = _hashed(codes.ravel(), 0).reshape(codes.shape)
    keys[:, 0] = keys[~model.used] = 0
    return keys


def _hashed(facts: Array, seed: int, scores: Cells | None = None, items: Any = None) -> Array:
    """A key for each column of `facts`, which may have any type of eight bytes."""
    facts = frozen(np.ascontiguousarray(np.atleast_2d(facts)).view(np.uint64))
    if scores is None:
        scores, items = Cells.dense(np.zeros((facts.shape[1], 0), np.int8)), np.zeros((0, 0), "u8")
    keys = np.full(scores.rows, np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
    parts = parts_for(scores.values.size + facts.size, 1 << 18)
    add_rows_to_keys(parts, scores.layout(), frozen(items), facts, keys)
    return keys


def draw_block(
    block: Data, bank: ItemBank, draws: int, seed: int, speed: Speed | None
) -> Floats | Pending:
    """Persons by draws. Unless IDs tell the rows apart, `Repeats` has to finish the work."""
    check_one_trait(bank, "Plausible values need")
    counting = bank.without_unscored()
    scores = bank_scores(block, counting).cells("responses")
    if counting.unused("responses").all():
        raise InputError("None of the bank's items counts: they are unscored, or set aside.")
    check_conditioned(block, bank.population)
    placed = place(block, bank, speed, pooled=False)
    if block.ids is None:
        speeds = [] if speed is None else [np.nan_to_num(speed.tau)]
        facts = np.vstack([placed.groups, placed.terms, *speeds])
    else:
        from fastrt.io.labels import keyed

        facts = keyed(block.ids)[0]
    items = counting.remember("item keys", lambda: _item_keys(counting))
    keys = _hashed(facts, seed, scores, items[counting.match(scores, "responses")])
    pending = Pending(scores, shaped(placed, bank, speed is not None, pooled=False), keys, draws)
    return pending.drawn(bank) if block.ids is not None and block.source else pending


class Repeats:
    """Sees the blocks in order, and counts how often each key has come before."""

    def __init__(self) -> None:
        self._runs: list[Array] = []  # sorted, and each over twice as long as the next

    def _count(self, keys: Array) -> Ints:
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

    def finish(self, found: Floats | Pending, bank: ItemBank) -> Floats:
        return found.drawn(bank, self._count(found.keys)) if isinstance(found, Pending) else found
