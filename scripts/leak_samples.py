"""Sittings with and without a leak, by people who depart from the model as real ones do."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

import fastrt


@dataclass(frozen=True)
class Design:
    persons: int = 3000
    items: int = 90
    measures: tuple[str, ...] = ("times", "responses")
    seen: float = 1.0  # the share of the items that each person is given
    booklets: int = 0  # each has two neighbouring blocks of this many
    adaptive: int = 0  # the length of a test whose items suit the person
    easiness: float = 0.2
    old_bank: bool = False  # the true values before any drift, or else calibrated on the sitting
    drift: float = 0.0  # the SD of changes in the intercepts; of β it is 0.4 times this
    # The leak.
    knowing: float = 0.0
    leaked: float = 0.3
    faster: float = 2.0
    right: float | None = 0.92
    recalled: float = 1.0  # the share of the leaked items that each knows
    block: float | None = None  # where a run of leaked items starts, as a share of the test
    knowing_ability: float = 0.0
    # People.
    steadiness: float = np.inf
    tails: float = np.inf  # degrees of freedom of single times
    skewed: bool = False
    correlation: float = 0.0  # of speed with ability
    loadings: float = 0.0  # their SD about 1
    warming: float = 0.0  # the share of persons who start slowly
    rushing: float = 0.0  # who guess at the end
    guessing: float = 0.0  # who guess at once on many items, above all the hard ones
    topic: float = 0.0  # who are quicker and better at 30% of the items
    topic_faster: float = 1.25
    topic_logits: float = 0.5
    trait: float = 0.0  # the SD of everyone's own gain on 30%, in logits; a third of it in speed
    limited: float = 0.0  # the share of times at a limit
    whole_seconds: bool = False


# Most departures at once.
UNRULY = Design(
    steadiness=6,
    tails=6,
    skewed=True,
    correlation=0.3,
    loadings=0.2,
    warming=0.2,
    rushing=0.08,
    guessing=0.03,
    topic=0.2,
    trait=0.3,
    limited=0.03,
    whole_seconds=True,
)


class Sitting(NamedTuple):
    data: fastrt.Data
    bank: fastrt.ItemBank
    knows: np.ndarray
    leaked: np.ndarray


def _some(rng: np.random.Generator, size: int, share: float) -> np.ndarray:
    return rng.permutation(size) < round(share * size)


def _given(design: Design, rng: np.random.Generator, logits: np.ndarray) -> np.ndarray:
    persons, items = logits.shape
    if design.booklets:
        blocks = np.arange(items) * design.booklets // items
        return (blocks - np.arange(persons)[:, None]) % design.booklets < 2
    if design.adaptive:
        misfit = np.abs(logits + rng.normal(0, 0.5, (persons, 1))) + rng.random(logits.shape)
        return misfit.argsort(axis=1).argsort(axis=1) < design.adaptive
    return rng.random(logits.shape) < design.seen


def _noise(design: Design, rng: np.random.Generator) -> np.ndarray:
    shape = design.persons, design.items
    noise = rng.normal(size=shape)
    for degrees, size in ((design.tails, shape), (design.steadiness, (design.persons, 1))):
        if np.isfinite(degrees):
            noise *= np.sqrt((degrees - 2) / rng.chisquare(degrees, size))
    return noise


def sitting(design: Design, seed: int) -> Sitting:
    rng, persons, items = np.random.default_rng(seed), design.persons, design.items
    alpha, beta = rng.uniform(1.4, 2.4, items), rng.normal(3.8, 0.4, items)
    slope, intercept = rng.lognormal(0, 0.3, items), rng.normal(design.easiness, 1, items)
    knows, leaked = _some(rng, persons, design.knowing), _some(rng, items, design.leaked)
    if design.block is not None:
        leaked = np.roll(np.sort(leaked)[::-1], round(design.block * items))
    theta = rng.normal(size=persons) + design.knowing_ability * knows
    own = (rng.gamma(2, size=persons) - 2) / 2**0.5 if design.skewed else rng.normal(size=persons)
    speed = 0.3 * (design.correlation * theta + (1 - design.correlation**2) ** 0.5 * own)
    logits = intercept + design.drift * rng.normal(size=items) + slope * theta[:, None]
    given = _given(design, rng, logits)
    logs = beta + 0.4 * design.drift * rng.normal(size=items) + _noise(design, rng) / alpha
    logs -= speed[:, None] * rng.normal(1, design.loadings, items)

    suited = np.outer(_some(rng, persons, design.topic), _some(rng, items, 0.3))
    gain = np.outer(rng.normal(0, design.trait, persons), _some(rng, items, 0.3))
    logs -= np.log(design.topic_faster) * suited + gain / 3
    chance = expit(logits + design.topic_logits * suited + gain)
    place = (given.cumsum(axis=1) - 0.5) / np.maximum(given.sum(axis=1, keepdims=True), 1)
    logs += 0.7 * (_some(rng, persons, design.warming)[:, None] & (place < 0.12))

    known = np.outer(knows, leaked) & (rng.random(logs.shape) < design.recalled)
    logs -= np.log(design.faster) * known
    if design.right is not None:
        chance[known] = design.right
    rushed = place > rng.uniform(0.7, 0.9, (persons, 1))
    rushed &= _some(rng, persons, design.rushing)[:, None]
    logs -= np.log(3) * rushed
    guessed = rng.random(logs.shape) < expit(-1 - intercept)
    guessed &= _some(rng, persons, design.guessing)[:, None]
    logs[guessed] = rng.normal(1, 0.4, guessed.sum())
    chance[rushed | guessed] = 0.25

    times = np.exp(logs)
    if design.limited:
        times = np.minimum(times, np.quantile(times, 1 - design.limited).round())
    drawn = {
        "times": np.ceil(times) if design.whole_seconds else times,
        "responses": rng.random(logs.shape) < chance,
    }
    arrays = {kind: np.where(given, drawn[kind], np.nan) for kind in design.measures}
    data = fastrt.Data.from_arrays(**arrays, as_is="all")
    if design.old_bank:
        bank = fastrt.ItemBank(alpha=alpha, beta=beta, slope=slope, intercept=intercept)
    else:
        bank = fastrt.calibrate(data, nulls=False)
    return Sitting(data, bank, knows, leaked & knows.any())
