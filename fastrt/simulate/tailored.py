"""A simulated adaptive test."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.core import Data
from fastrt.errors import InputError, check_whole
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats, Ints
from fastrt.simulate.banks import item_bank
from fastrt.simulate.draws import chance_right, codes_of, draw_persons, logistic

_ADAPTED_AT_ONCE = 1 << 12


@dataclass(frozen=True, eq=False)
class AdaptiveExam:
    """Persons by positions in the test, and the truth. `items` index the bank."""

    items: Ints
    times: Floats
    responses: Ints
    bank: ItemBank
    tau: Floats
    theta: Floats

    @property
    def data(self) -> Data:
        starts = np.arange(0, self.items.size + 1, self.items.shape[1])
        cells = Cells(self.times.ravel(), list(self.bank.names), self.items.ravel(), starts)
        return Data(cells, cells.holding(self.responses.ravel()))

    def to_arrow(self) -> Any:
        """Long form, with one row for each person and item."""
        import pyarrow as pa

        persons, length = self.items.shape
        return pa.table(
            {
                "id": np.repeat(np.arange(persons) + 1, length),
                "item": pa.array(self.bank.names).take(self.items.ravel()),
                "position": np.tile(np.arange(length, dtype=np.int32) + 1, persons),
                "rt": self.times.ravel(),
                "resp": self.responses.ravel(),
            }
        )


def _adapt(
    theta: Floats, bank: ItemBank, length: int, choices: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """The items that these persons get, and their responses."""
    rows = np.arange(len(theta))
    items = np.empty((len(theta), length), np.int32)
    answers = np.empty(items.shape, np.int8)
    mean, sd = bank.population.prior
    estimate, precision = np.full(len(theta), mean), np.full(len(theta), sd**-2)
    first_strand = rng.integers(0, length, len(theta))
    for position in range(length):
        strand = ((first_strand + position) % length)[:, None]
        strand_size = (len(bank) - strand + length - 1) // length
        offered = strand + length * (rng.random((len(theta), choices)) * strand_size).astype(int)
        slope = bank.slope[offered]
        chance = logistic(bank.intercept[offered] + slope * estimate[:, None])
        information = slope**2 * chance * (1 - chance)
        best = rows, information.argmax(axis=1)
        item = items[:, position] = offered[best]
        true_chance = chance_right(theta, bank, item)
        right = answers[:, position] = rng.random(len(theta)) < true_chance
        precision += information[best]
        estimate += slope[best] * (right - chance[best]) / precision
    return items, answers


def adaptive(
    persons: int, items: int | ItemBank, seed: Any = 0, *, length: int = 30, choices: int = 10
) -> AdaptiveExam:
    """Simulate an adaptive test of `length` items, from a pool of `items` or a bank.

    The pool is dealt into `length` content strands, and a person gets one item from each. To limit
    exposure, `choices` of the strand's items are drawn at random. The one with the most information
    at the running estimate is given, and the answer moves that estimate by a Newton step; both
    ignore guessing.
    """
    check_whole(persons=(persons, 1), length=(length, 1), choices=(choices, 1))
    rng = np.random.default_rng(seed)
    bank = items if isinstance(items, ItemBank) else item_bank(items, rng)
    if len(bank.kinds) < 2 or len(bank) < length:
        raise InputError(f"The pool needs both models, and at least {length:,} items.")
    if bank.responses.scores.max() > 2:
        raise InputError("An adaptive test is simulated from items with two scores.")
    tau, theta = draw_persons(persons, bank, "normal", rng)
    groups = np.split(theta, range(_ADAPTED_AT_ONCE, persons, _ADAPTED_AT_ONCE))
    adapted = [_adapt(group, bank, length, choices, rng) for group in groups]
    given, answers = map(np.concatenate, zip(*adapted, strict=True))
    noise = rng.standard_normal(given.shape) / bank.alpha[given]
    seconds = np.exp(noise + bank.beta[given] - tau[:, None])
    return AdaptiveExam(given, seconds, codes_of(answers, bank, given), bank, tau, theta)
