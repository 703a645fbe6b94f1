"""Seeded data from both models, with the aberrant behaviour that the methods are meant for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrt.choices import MAX_ITEMS, TRAITS
from fastrt.data.cells import Cells
from fastrt.data.core import Data
from fastrt.errors import InputError, check_choice, check_whole
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array, Floats, Ints

_BLOCK_CELLS = 1 << 20
_SPEED_SD = 0.3
_ADAPTED_AT_ONCE = 1 << 12


@dataclass(eq=False)
class Exam:
    """Simulated data, and the truth behind them."""

    times: Floats
    responses: Floats
    bank: ItemBank
    tau: Floats
    theta: Floats
    behaviour: Array  # "ordinary", "warm_up", "speeded" or "careless"

    @property
    def data(self) -> Data:
        return Data.from_arrays(self.times, self.responses, items=self.bank.names)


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


def item_bank(items: int, seed: Any = 0, speed_sd: float = _SPEED_SD) -> ItemBank:
    """α ~ U(1.75, 3.25), β ~ N(3.8, 0.25), slope ~ U(1, 2) and intercept ~ U(−1.5, 1.5)."""
    check_whole(items=(items, 1))
    if items > MAX_ITEMS:
        raise InputError(f"{items:,} items exceed the limit of {MAX_ITEMS:,}.")
    rng = np.random.default_rng(seed)
    return ItemBank(
        alpha=rng.uniform(1.75, 3.25, items),
        beta=rng.normal(3.8, 0.5, items),
        slope=rng.uniform(1, 2, items),
        intercept=rng.uniform(-1.5, 1.5, items),
        speed_sd=speed_sd,
    )


def abilities(persons: int, trait: str, rng: np.random.Generator) -> Floats:
    """Normal, t with 5 degrees of freedom, or Beta(2, 5); each with mean 0 and variance 1."""
    check_choice("trait", trait, TRAITS)
    if trait == "t5":
        return rng.standard_t(5, persons) * np.sqrt(3 / 5)
    if trait == "beta":
        return (rng.beta(2, 5, persons) - 2 / 7) / np.sqrt(10 / 392)
    return rng.standard_normal(persons)


def responses(theta: Floats, bank: ItemBank, rng: np.random.Generator) -> Floats:
    return (rng.random((len(theta), len(bank))) < bank.chances(theta).T).astype(float)


def times(tau: Floats, bank: ItemBank, rng: np.random.Generator, shift: Any = 0.0) -> Floats:
    """Seconds. `shift` is added to the log times, so a positive one lengthens them."""
    noise = rng.standard_normal((len(tau), len(bank))) / bank.alpha
    return np.exp(noise + bank.beta - tau[:, None] + shift)


def exam(
    persons: int,
    items: int | ItemBank,
    seed: Any = 0,
    *,
    warm_up: float = 0.0,
    speeded: float = 0.0,
    careless: float = 0.0,
    shift: float = 1.5,
    span: float = 0.3,
    missing: float = 0.0,
    trait: str = "normal",
) -> Exam:
    """Simulate times and responses, for a number of items or for a bank with both models.

    A share `warm_up` of the persons is `shift` slower on the first `span` of the items, `speeded`
    are as much faster on the last, and `careless` answer at random. `missing` cells are blank.
    """
    check_whole(persons=(persons, 1))
    shares = [warm_up, speeded, careless, 1 - warm_up - speeded - careless]
    if not all(0 <= share <= 1 for share in (*shares, span, missing)):
        raise InputError(
            "Shares must lie between 0 and 1, and those of persons add up to at most 1."
        )
    rng = np.random.default_rng(seed)
    bank = items if isinstance(items, ItemBank) else item_bank(items, rng)
    speed_sd = _SPEED_SD if bank.speed_sd is None else bank.speed_sd
    tau, theta = rng.normal(0, speed_sd, persons), abilities(persons, trait, rng)
    kinds = rng.choice(4, persons, p=shares)
    length, shifts = round(span * len(bank)), np.zeros((4, len(bank)))
    shifts[0, :length], shifts[1, len(bank) - length :] = shift, -shift
    seconds, answers = times(tau, bank, rng, shifts[kinds]), responses(theta, bank, rng)
    answers[kinds == 2] = rng.integers(0, 2, answers[kinds == 2].shape)
    if missing:
        blank = rng.random(seconds.shape) < missing
        seconds[blank] = answers[blank] = np.nan
    behaviour = np.array(["warm_up", "speeded", "careless", "ordinary"], object)[kinds]
    return Exam(seconds, answers, bank, tau, theta, behaviour)


def _adapt(
    theta: Floats, bank: ItemBank, length: int, choices: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """The items that these persons get, and their responses."""
    rows = np.arange(len(theta))
    items = np.empty((len(theta), length), np.int32)
    answers = np.empty(items.shape, np.int8)
    estimate, precision = np.zeros(len(theta)), np.ones(len(theta))
    first_strand = rng.integers(0, length, len(theta))
    for position in range(length):
        strand = ((first_strand + position) % length)[:, None]
        strand_size = (len(bank) - strand + length - 1) // length
        offered = strand + length * (rng.random((len(theta), choices)) * strand_size).astype(int)
        slope = bank.slope[offered]
        chance = _logistic(bank.intercept[offered] + slope * estimate[:, None])
        information = slope**2 * chance * (1 - chance)
        best = rows, information.argmax(axis=1)
        item = items[:, position] = offered[best]
        true_chance = _logistic(bank.intercept[item] + slope[best] * theta)
        right = answers[:, position] = rng.random(len(theta)) < true_chance
        precision += information[best]
        estimate += slope[best] * (right - chance[best]) / precision
    return items, answers


def _logistic(logit: Floats) -> Floats:
    return 1 / (1 + np.exp(-logit))


def adaptive(
    persons: int, items: int | ItemBank, seed: Any = 0, *, length: int = 30, choices: int = 10
) -> AdaptiveExam:
    """Simulate an adaptive test of `length` items, from a pool of `items` or a bank.

    The pool is dealt into `length` content strands, and a person gets one item from each. To limit
    exposure, `choices` of the strand's items are drawn at random. The one with the most information
    at the running estimate is given, and the answer moves that estimate by a Newton step.
    """
    check_whole(persons=(persons, 1), length=(length, 1), choices=(choices, 1))
    rng = np.random.default_rng(seed)
    bank = items if isinstance(items, ItemBank) else item_bank(items, rng)
    if len(bank.kinds) < 2 or len(bank) < length:
        raise InputError(f"The pool needs both models, and at least {length:,} items.")
    speed_sd = _SPEED_SD if bank.speed_sd is None else bank.speed_sd
    tau, theta = rng.normal(0, speed_sd, persons), rng.standard_normal(persons)
    groups = np.split(theta, range(_ADAPTED_AT_ONCE, persons, _ADAPTED_AT_ONCE))
    adapted = [_adapt(group, bank, length, choices, rng) for group in groups]
    given, answers = map(np.concatenate, zip(*adapted, strict=True))
    noise = rng.standard_normal(given.shape) / bank.alpha[given]
    seconds = np.exp(noise + bank.beta[given] - tau[:, None])
    return AdaptiveExam(given, seconds, answers, bank, tau, theta)


def exam_tables(
    persons: int, bank: ItemBank, seed: int, measures: str, long: bool, **options: Any
) -> Iterator[Any]:
    """An exam of any size as Arrow tables, in the columns that `read` takes without options."""
    import pyarrow as pa

    step = max(1, _BLOCK_CELLS // len(bank))
    for first in range(0, persons, step):
        part = exam(min(step, persons - first), bank, [seed, 1, first], **options)
        ids = np.arange(first, first + len(part.tau)) + 1
        found = {"rt": np.maximum(part.times.round(3), 0.001), "resp": part.responses}
        found.pop({"times": "resp", "responses": "rt"}.get(measures, ""), None)
        if long:
            rows, items = np.nonzero(~np.isnan(part.times))
            columns = {"id": ids[rows], "item": items + 1} | {
                n: v[rows, items] for n, v in found.items()
            }
        else:
            columns = {"id": ids}
            for prefix, values in found.items():
                columns |= {f"{prefix}_{n}": v for n, v in zip(bank.names, values.T, strict=True)}
        arrays = {name: pa.array(values, from_pandas=True) for name, values in columns.items()}
        yield pa.table(
            {n: a.cast(pa.int8()) if n.startswith("resp") else a for n, a in arrays.items()}
        )
