"""Simulated sittings of four-option items, for the tests, study and benchmark of similarity."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from fastrt import Data, ItemBank
from fastrt.data.answers import Choices
from fastrt.data.cells import Cells

LETTERS = ["A", "B", "C", "D"]


class Sitting(NamedTuple):
    chosen: np.ndarray  # persons by items: 0 to 3, or -1 for no answer
    key: np.ndarray
    bank: ItemBank

    def scores(self) -> Data:
        right = np.where(self.chosen < 0, np.nan, self.chosen == self.key)
        return Data.from_arrays(responses=right)

    def options(self) -> Data:
        """As `read` gives them, with a key."""
        responses = self.scores().cells("responses")
        choices = Choices(Cells.dense((self.chosen + 1).astype(np.uint8)), ["", *LETTERS])
        key = {name: (LETTERS[own],) for name, own in zip(responses.names, self.key, strict=True)}
        return Data(responses=responses, choices=choices, key=key)


def sitting(
    persons: int,
    items: int,
    seed: int = 0,
    *,
    ease: float = 0.5,
    second: float = 0.0,
    guessing: float = 0.0,
    drift: float = 0.0,
) -> Sitting:
    """2PL items whose wrong options vary in appeal, and with ability.

    The bank does not know of `second` (the SD of loadings on a second trait, of the right answer
    and of each wrong one), `guessing`, or `drift` (the SD of changes in the intercepts).
    """
    rng = np.random.default_rng(seed)
    slope, intercept = rng.lognormal(0, 0.3, items), rng.normal(ease, 1, items)
    key, (theta, other) = rng.integers(0, 4, items), rng.normal(size=(2, persons))
    chosen = np.empty((persons, items), np.int8)
    for item in range(items):
        logit = slope[item] * theta + intercept[item] + rng.normal(0, drift)
        right = guessing + (1 - guessing) * expit(logit + rng.normal(0, second) * other)
        appeal = rng.normal(0, 0.7, (3, 1)) + rng.normal(0, 0.3, (3, 1)) * theta
        shares = softmax(appeal + rng.normal(0, second, (3, 1)) * other, axis=0)
        wrong = 1 + (rng.random(persons) > shares.cumsum(axis=0)[:2]).sum(axis=0)
        chosen[:, item] = (key[item] + np.where(rng.random(persons) < right, 0, wrong)) % 4
    return Sitting(chosen, key, ItemBank(slope=slope, intercept=intercept))


def copy(chosen: np.ndarray, pairs: int, share: float, rng: np.random.Generator) -> None:
    """Rows 1, 3, … take this share of their answers from the row before."""
    for source in range(0, 2 * pairs, 2):
        items = rng.permutation(chosen.shape[1])[: round(share * chosen.shape[1])]
        chosen[source + 1, items] = chosen[source, items]


def leak(own: Sitting, members: int, share: float, rng: np.random.Generator) -> None:
    """The first rows recall 80% of a sheet for this share of the items, of which 30% is wrong."""
    items = rng.permutation(len(own.key))[: round(share * len(own.key))]
    errors = (rng.random(len(items)) < 0.3) * rng.integers(1, 4, len(items))
    recalled = rng.random((members, len(items))) < 0.8
    sheet = (own.key[items] + errors) % 4
    own.chosen[:members, items] = np.where(recalled, sheet, own.chosen[:members, items])
