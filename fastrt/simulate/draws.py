"""Persons, times and responses, as the models have them."""

from typing import Any

import numpy as np

from fastrt.choices import TRAITS
from fastrt.errors import InputError, check_choice
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array, Floats, Ints
from fastrt.simulate.banks import SPEED_SD

_ANSWERED_AT_ONCE = 1 << 16


def abilities(persons: int, trait: str, rng: np.random.Generator) -> Floats:
    """Normal, t with 5 degrees of freedom, or Beta(2, 5); each with mean 0 and variance 1."""
    check_choice("trait", trait, TRAITS)
    if trait == "t5":
        return rng.standard_t(5, persons) * np.sqrt(3 / 5)
    if trait == "beta":
        return (rng.beta(2, 5, persons) - 2 / 7) / np.sqrt(10 / 392)
    return rng.standard_normal(persons)


def logistic(logit: Floats) -> Floats:
    return 1 / (1 + np.exp(-logit))


def chance_right(theta: Floats, bank: ItemBank, item: Ints | slice) -> Floats:
    """Of items with two scores, for which this is several times as fast as the bank's chances."""
    chance = logistic(bank.intercept[item] + bank.slope[item] * theta)
    guessing = bank.guessing[item]
    return guessing + (1 - guessing) * chance if guessing.any() else chance


def _scores(theta: Floats, bank: ItemBank, rng: np.random.Generator) -> Array:
    """One uniform draw for each cell reaches every score whose upper tail exceeds it."""
    draws = rng.random((len(theta), len(bank)))
    if bank.responses.scores.max() == 2:
        return (draws < chance_right(theta[:, None], bank, slice(None))).view(np.int8)
    at_least = bank.responses.chances(theta)[:, :0:-1].cumsum(axis=1)
    return (draws.T[:, None] < at_least).sum(axis=1).T


def codes_of(scores: Array, bank: ItemBank, item: Ints) -> Array:
    """The bank's codes for the scores of these items."""
    categories = bank.responses.categories
    if all(own[-1] == len(own) - 1 for own in categories):
        return scores
    starts = np.cumsum([0, *map(len, categories)])
    return np.concatenate(categories).astype(np.int8)[starts[item] + scores]


def draw_persons(
    persons: int, bank: ItemBank, trait: str, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Speeds and abilities from the bank's population."""
    tau = rng.normal(bank.speed_mean, SPEED_SD if bank.speed_sd is None else bank.speed_sd, persons)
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
        answers[rows] = codes_of(_scores(theta[rows], bank, rng), bank, items)
    answers[:, bank.unused("responses")] = np.nan
    return answers


def random_answers(persons: int, bank: ItemBank, rng: np.random.Generator) -> Floats:
    scores = rng.integers(0, bank.responses.scores, (persons, len(bank)))
    return np.where(bank.responses.used, codes_of(scores, bank, np.arange(len(bank))), np.nan)


def times(tau: Floats, bank: ItemBank, rng: np.random.Generator, shift: Any = 0.0) -> Floats:
    """Seconds. `shift` is added to the log times, so a positive one lengthens them."""
    noise = rng.standard_normal((len(tau), len(bank))) / bank.alpha
    return np.exp(noise + bank.beta - tau[:, None] + shift)
