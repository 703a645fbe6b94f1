"""What real persons do that the models leave out. Each function changes an `Exam` in place."""

from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np

from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Bools, Floats, Ints
from fastrt.simulate.draws import codes_of, random_answers
from fastrt.simulate.truth import Exam

_GUESS_SHARE, _LONGEST_GUESS, _GUESS_SD = 0.04, 4.0, 0.35  # the first two give a guess's median
USUAL_OPTIONS = 4


def some_items(rows: int, items: int, share: float, rng: np.random.Generator) -> Bools:
    """For each row, its own choice of this share of the items."""
    chosen = np.arange(items) < round(share * items)
    return rng.permuted(np.tile(chosen, (rows, 1)), axis=1)


def cast(free: Ints, persons: int, shares: Sequence[float], rng: np.random.Generator) -> list[Ints]:
    """Different rows among the `free` for each share of the persons, and last the rest.

    Sizes are rounded at random, so that the small blocks of a long file add up to the share.
    """
    sizes = np.floor(np.array(shares) * persons + rng.random(len(shares))).astype(int)
    return np.split(rng.permutation(free), sizes.cumsum())


def _right_or_wrong(right: Bools, bank: ItemBank) -> Floats:
    """The codes of each item's top score and of its lowest."""
    codes = codes_of(right * (bank.responses.scores - 1), bank, np.arange(len(bank)))
    return np.where(bank.responses.used, codes, np.nan)


def vary_steadiness(exam: Exam, shifts: Floats, nu: float, rng: np.random.Generator) -> None:
    """Give each person a precision factor from Gamma(ν/2, ν/2). Over all persons, log times keep
    their variance, and so α stays true."""
    exam.bank = exam.bank.replace(steadiness=nu)
    if nu < np.inf:
        medians = np.exp(exam.bank.beta - exam.tau[:, None] + shifts)
        spread = np.sqrt((nu - 2) / rng.chisquare(nu, (len(medians), 1)))
        exam.times[:] = medians * (exam.times / medians) ** spread


def guess_rapidly(
    exam: Exam, rows: Ints, share: float, options: int, rng: np.random.Generator
) -> None:
    """A guess is right as often as one of the `options`, or gets any score of several."""
    bank, own = exam.bank, some_items(len(rows), len(exam.bank), share, rng)
    exam.behaviour[rows], exam.guessed[rows] = "rapid_guesser", own
    if "times" in bank.kinds:
        medians = np.minimum(_GUESS_SHARE * np.exp(bank.beta), _LONGEST_GUESS)
        seconds = medians * rng.lognormal(0, _GUESS_SD, own.shape)
        exam.times[rows] = np.where(own, seconds, exam.times[rows])
    if "responses" in bank.kinds:
        lucky = _right_or_wrong(rng.random(own.shape) < 1 / options, bank)
        answers = np.where(bank.responses.scores == 2, lucky, random_answers(len(rows), bank, rng))
        exam.responses[rows] = np.where(own, answers, exam.responses[rows])


def recall(
    exam: Exam, rows: Ints, leak: Bools, speed: float, accuracy: float, rng: np.random.Generator
) -> None:
    bank, known = exam.bank, (rows[:, None], np.flatnonzero(leak))
    exam.behaviour[rows], exam.leaked = "preknowledge", np.array(bank.names)[leak].tolist()
    exam.times[known] /= speed
    if "responses" in bank.kinds:
        right = rng.random((len(rows), len(bank))) < accuracy
        exam.responses[known] = _right_or_wrong(right, bank)[:, leak]


def choose_options(
    exam: Exam, options: int, item_rng: np.random.Generator, rng: np.random.Generator
) -> None:
    """Each item's wrong options differ in appeal, as real ones do."""
    items = len(exam.bank)
    right, appeal = item_rng.integers(0, options, items), item_rng.gamma(2, size=(items, options))
    appeal[np.arange(items), right] = 0
    draws = rng.random(exam.responses.shape) * appeal.sum(axis=1)
    wrong = sum(draws >= below for below in appeal.cumsum(axis=1).T[:-1])
    exam.chosen = np.where(exam.responses == 1, right, wrong).astype(np.uint8) + 1
    letters = (ascii_uppercase[option] for option in right)
    exam.bank = exam.bank.replace(key=dict(zip(exam.bank.names, letters, strict=True)))


def copy(exam: Exam, rows: Ints, sources: Ints, share: float, rng: np.random.Generator) -> None:
    """Copiers keep their own times."""
    exam.behaviour[rows], exam.source[rows] = "copier", sources
    own = some_items(len(rows), len(exam.bank), share, rng)
    for answers in (exam.responses, exam.chosen):
        if answers is not None:
            answers[rows] = np.where(own, answers[sources], answers[rows])
