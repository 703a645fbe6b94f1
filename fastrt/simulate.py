"""Seeded data from both models, with the aberrant behaviour that the methods are meant for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrt.choices import MAX_CATEGORIES, MAX_ITEMS, TRAITS
from fastrt.data.cells import Cells
from fastrt.data.core import KINDS, Data
from fastrt.errors import InputError, check_choice, check_whole
from fastrt.model.bank import ItemBank
from fastrt.model.families import DEFAULT, FAMILIES
from fastrt.runtime.arrays import Array, Floats, Ints

_BLOCK_CELLS = 1 << 20
_ANSWERED_AT_ONCE = 1 << 16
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
        measures: dict[str, Any] = {kind: getattr(self, kind) for kind in self.bank.kinds}
        return Data.from_arrays(**measures, items=self.bank.names)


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


def _falling_steps(intercept: Floats, categories: int, rng: np.random.Generator) -> Floats:
    """Cuts about the intercept, which give an average item like shares of each score."""
    cuts = np.arange(1, categories) + rng.uniform(-0.25, 0.25, (len(intercept), categories - 1))
    return intercept[:, None] / 2 + 1.4 * np.log(categories / cuts - 1)


def _families(
    slope: Floats, intercept: Floats, models: Array, categories: int, rng: np.random.Generator
) -> dict[str, Any]:
    """The response model that a 2PL's parameters become in each item's family."""
    found: dict[str, Any] = {"slope": np.where(models == "rasch", 1.0, slope)}
    steps, several = intercept[:, None], np.isin(models, ("graded", "partial"))
    if several.any():
        steps = _falling_steps(intercept, categories, rng)
        steps[~several, 0], steps[~several, 1:] = intercept[~several], np.nan
        # Neighbouring scores differ less, the more of them there are.
        partial, closeness = models == "partial", (categories - 1) ** -0.5
        found["slope"][partial] *= closeness
        steps[partial] = closeness * steps[partial].cumsum(axis=1)
    if (guessed := models == "3pl").any():
        found["guessing"] = guessed * rng.uniform(0.1, 0.3, len(slope))
    return {**found, "steps": steps, "models": models.tolist()}


def item_bank(
    items: int,
    seed: Any = 0,
    speed_sd: float = _SPEED_SD,
    *,
    model: str | Sequence[str] = DEFAULT,
    categories: int = 5,
) -> ItemBank:
    """α ~ U(1.75, 3.25), β ~ N(3.8, 0.25), slope ~ U(1, 2) and intercept ~ U(−1.5, 1.5).

    `model` names a family, or several that take turns. 3PL items have guessing ~ U(0.1, 0.3).
    Graded and partial-credit items have `categories` scores, and the latter's slopes are divided
    by √(categories − 1).
    """
    check_whole(items=(items, 1), categories=(categories, 2))
    if items > MAX_ITEMS:
        raise InputError(f"{items:,} items exceed the limit of {MAX_ITEMS:,}.")
    if categories > MAX_CATEGORIES:
        raise InputError(f"{categories:,} categories exceed the limit of {MAX_CATEGORIES}.")
    models = [model] if isinstance(model, str) else list(model)
    for name in models or [""]:
        check_choice("model", name, FAMILIES)
    rng = np.random.default_rng(seed)
    alpha, beta = rng.uniform(1.75, 3.25, items), rng.normal(3.8, 0.5, items)
    slope, intercept = rng.uniform(1, 2, items), rng.uniform(-1.5, 1.5, items)
    families: dict[str, Any] = {"slope": slope, "intercept": intercept}
    if models != [DEFAULT]:
        families = _families(slope, intercept, np.resize(models, items), categories, rng)
    return ItemBank(alpha=alpha, beta=beta, speed_sd=speed_sd, **families)


def abilities(persons: int, trait: str, rng: np.random.Generator) -> Floats:
    """Normal, t with 5 degrees of freedom, or Beta(2, 5); each with mean 0 and variance 1."""
    check_choice("trait", trait, TRAITS)
    if trait == "t5":
        return rng.standard_t(5, persons) * np.sqrt(3 / 5)
    if trait == "beta":
        return (rng.beta(2, 5, persons) - 2 / 7) / np.sqrt(10 / 392)
    return rng.standard_normal(persons)


def _logistic(logit: Floats) -> Floats:
    return 1 / (1 + np.exp(-logit))


def _chance_right(theta: Floats, bank: ItemBank, item: Ints | slice) -> Floats:
    """Of items with two scores, for which this is several times as fast as the bank's chances."""
    chance = _logistic(bank.intercept[item] + bank.slope[item] * theta)
    guessing = bank.guessing[item]
    return guessing + (1 - guessing) * chance if guessing.any() else chance


def _scores(theta: Floats, bank: ItemBank, rng: np.random.Generator) -> Array:
    """One uniform draw for each cell reaches every score whose upper tail exceeds it."""
    draws = rng.random((len(theta), len(bank)))
    if bank.responses.scores.max() == 2:
        return (draws < _chance_right(theta[:, None], bank, slice(None))).view(np.int8)
    at_least = bank.responses.chances(theta)[:, :0:-1].cumsum(axis=1)
    return (draws.T[:, None] < at_least).sum(axis=1).T


def _codes(scores: Array, bank: ItemBank, item: Ints) -> Array:
    """The bank's codes for the scores of these items."""
    categories = bank.responses.categories
    if all(own[-1] == len(own) - 1 for own in categories):
        return scores
    starts = np.cumsum([0, *map(len, categories)])
    return np.concatenate(categories).astype(np.int8)[starts[item] + scores]


def _persons(
    persons: int, bank: ItemBank, trait: str, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Speeds and abilities from the bank's population."""
    tau = rng.normal(
        bank.speed_mean, _SPEED_SD if bank.speed_sd is None else bank.speed_sd, persons
    )
    if trait == "normal" and bank.population.shape is not None:
        return tau, bank.population.mixture().draw(persons, rng)
    mean, sd = bank.population.prior
    return tau, mean + sd * abilities(persons, trait, rng)


def responses(theta: Floats, bank: ItemBank, rng: np.random.Generator) -> Floats:
    """Persons by items, in the bank's codes. Items that are set aside are blank.

    For a bank of several traits, `theta` is persons by traits.
    """
    theta, answers = np.asarray(theta, float), np.empty((len(theta), len(bank)))
    if traits := bank.population.traits:
        if theta.shape[1:] != (len(traits),):
            raise InputError(f"theta needs a column for each of the bank's {len(traits)} traits.")
        each = zip(theta.T, map(bank.trait, traits), strict=True)
        return np.fmax.reduce([responses(own, one, rng) for own, one in each])
    step, items = max(_ANSWERED_AT_ONCE // len(bank), 256), np.arange(len(bank))
    for first in range(0, len(theta), step):
        rows = slice(first, first + step)
        answers[rows] = _codes(_scores(theta[rows], bank, rng), bank, items)
    answers[:, bank.unused("responses")] = np.nan
    return answers


def _careless(persons: int, bank: ItemBank, rng: np.random.Generator) -> Floats:
    scores = rng.integers(0, bank.responses.scores, (persons, len(bank)))
    return np.where(bank.responses.used, _codes(scores, bank, np.arange(len(bank))), np.nan)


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
    model: str | Sequence[str] = DEFAULT,
    categories: int = 5,
) -> Exam:
    """Simulate times and responses, for a number of items of a `model`, or for a bank.

    A share `warm_up` of the persons is `shift` slower on the first `span` of the items, `speeded`
    are as much faster on the last, and `careless` choose any category. `missing` cells are blank,
    and so is a measure that the bank lacks. Abilities come from its population, whose shape
    a `trait` of "t5" or "beta" replaces.
    """
    check_whole(persons=(persons, 1))
    shares = [warm_up, speeded, careless, 1 - warm_up - speeded - careless]
    if not all(0 <= share <= 1 for share in (*shares, span, missing)):
        raise InputError(
            "Shares must lie between 0 and 1, and those of persons add up to at most 1."
        )
    rng = np.random.default_rng(seed)
    if not isinstance(bank := items, ItemBank):
        bank = item_bank(bank, rng, model=model, categories=categories)
    elif model != DEFAULT:
        raise InputError("A bank has its own models. Give a number of items, or no model.")
    tau, theta = _persons(persons, bank, trait, rng)
    kinds = rng.choice(4, persons, p=shares)
    length, shifts = round(span * len(bank)), np.zeros((4, len(bank)))
    shifts[0, :length], shifts[1, len(bank) - length :] = shift, -shift
    shape = persons, len(bank)
    timed, answered = (kind in bank.kinds for kind in KINDS)
    seconds = times(tau, bank, rng, shifts[kinds]) if timed else np.full(shape, np.nan)
    answers = responses(theta, bank, rng) if answered else np.full(shape, np.nan)
    if answered and careless:
        answers[kinds == 2] = _careless(int((kinds == 2).sum()), bank, rng)
    if missing:
        blank = rng.random(shape) < missing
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
    mean, sd = bank.population.prior
    estimate, precision = np.full(len(theta), mean), np.full(len(theta), sd**-2)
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
        true_chance = _chance_right(theta, bank, item)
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
    tau, theta = _persons(persons, bank, "normal", rng)
    groups = np.split(theta, range(_ADAPTED_AT_ONCE, persons, _ADAPTED_AT_ONCE))
    adapted = [_adapt(group, bank, length, choices, rng) for group in groups]
    given, answers = map(np.concatenate, zip(*adapted, strict=True))
    noise = rng.standard_normal(given.shape) / bank.alpha[given]
    seconds = np.exp(noise + bank.beta[given] - tau[:, None])
    return AdaptiveExam(given, seconds, _codes(answers, bank, given), bank, tau, theta)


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
