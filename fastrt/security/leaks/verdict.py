"""Whether a group's gain is a leak's: too large for a topic, and not that of a rush."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastrt.data.core import Kind
from fastrt.runtime.arrays import Floats
from fastrt.security.leaks.mixture import Contrasts, Mixture
from fastrt.security.leaks.residuals import Placing

# Gains in log speed and in the log odds of a right answer. Either is a leak's at this size, and
# so are both together if they lie outside the ellipse through these two.
_LARGE: dict[Kind, float] = {"times": math.log(1.4), "responses": 1.2}
_LEAST_LOG_ODDS = 0.5
_LEAST_RIGHT = 0.6  # A guess at a hard item is also fast, and right more often than an attempt.
_MOST_SLOWER = math.log(1.2)
_LEAST_SEPARATION = 2.5  # in SDs of the others' contrasts as measured
_LEAST_TRUE_SEPARATION = 4.0  # in SDs of them without their noise
_AT_AN_END, _IN_RUNS = 0.75, 0.5
_MANY_PERSONS = 0.2
_LONGEST_END, _MANY_ITEMS = 0.25, 0.5  # shares of the test
_FEWEST_KNOWING, _MOST_KNOWING = 5, 0.55
_FEWEST_UNTIMED = 8  # items on either side; the share right of fewer is too coarse


class Verdict(NamedTuple):
    share: float  # of the persons
    gains: dict[Kind, float]
    size: float  # of both together, where 1 is the most that a topic is taken to give
    p: float  # of the gains, if they were no larger than a topic's; 1 in case of doubt
    doubt: str  # why this is no leak; empty if it may be one
    distinct: bool  # whether there is a group to speak of

    @property
    def rushed(self) -> bool:
        """Far faster, and wrong more often."""
        return self.gains.get("times", 0) > _LARGE["times"] and self.gains.get("responses", 0) < 0

    def describe_gains(self) -> str:
        words = {
            "times": "are {:.1f} times as fast",
            "responses": "have {:.1f} times the odds of being right",
        }
        return " and ".join(words[kind].format(math.exp(own)) for kind, own in self.gains.items())


def _log_odds(angle: float) -> float:
    return 2 * math.log(math.tan(min(max(angle, 0.05), math.pi / 2 - 0.05)))


def _shows(gains: dict[Kind, float], kind: Kind) -> bool:
    return gains.get(kind, 0) > _LARGE[kind] / 2


def _doubt_of_gains(gains: dict[Kind, float], size: float, right: float) -> str:
    if gains.get("responses", math.inf) < _LEAST_LOG_ODDS:
        return "they are not right much more often"
    if right < _LEAST_RIGHT:
        return "they are still often wrong, as guessers are"
    if gains.get("times", 0) < -_MOST_SLOWER:
        return "they take longer, as those do who try harder"
    return "a topic that suits some people gives as much" if size < 1 else ""


def _doubt_of_placing(gains: dict[Kind, float], placing: Placing, share: float) -> str:
    """A rush is fast and wrong, and a warm-up slow, so only both measures tell them from a leak."""
    if all(_shows(gains, kind) for kind in _LARGE):
        return ""
    opening, closing = placing.late < 1 - _AT_AN_END, placing.late > _AT_AN_END
    if "responses" not in gains and (closing or (placing.in_runs > _IN_RUNS and not opening)):
        return "the items come late or in runs, and without responses that looks like a rush"
    long_block = _LONGEST_END < placing.share < _MANY_ITEMS
    if (opening or closing) and (share > _MANY_PERSONS or not long_block):
        return "the items lie at one end of the test, where a warm-up or a rush does the same"
    return ""


def _stands_apart(contrasts: Contrasts, mixture: Mixture, chance: Floats) -> bool:
    """Unlike the upper end of a spread that everyone shares."""
    rise = np.maximum(mixture.gain[:, 0] * contrasts.mean(contrasts.lever, chance), 0)
    spread = np.sqrt(contrasts.mean(mixture.variances(contrasts)[0], chance))
    true_spread = mixture.true_spread(contrasts, chance)
    measured, true = (math.hypot(*rise / (own + 1e-9)) for own in (spread, true_spread))
    return measured > _LEAST_SEPARATION and true > _LEAST_TRUE_SEPARATION


def judge(
    kinds: Sequence[Kind], contrasts: Contrasts, mixture: Mixture, chance: Floats, placing: Placing
) -> Verdict:
    chance = chance * (contrasts.dimensions > 0)
    predicted = contrasts.level + mixture.baseline(contrasts)
    own, usual = contrasts.mean(predicted, chance), contrasts.mean(predicted, 1 - chance)
    lever = contrasts.mean(contrasts.lever, chance)
    shift, wide = mixture.gain[:, 0] * lever, mixture.variances(contrasts)[1]
    errors = lever / np.sqrt(contrasts.lever**2 / wide @ chance**2 * (1 - mixture.share) + 1e-9)
    gains, sizes, size_errors = {}, [], []
    for at, kind in enumerate(kinds):
        unit = _log_odds if kind == "responses" else float
        reached = unit(own[at] + shift[at])
        # To be slow or wrong on the other items is no gain on these.
        gain = min(reached - unit(own[at]), 2 * max(reached - unit(usual[at]), 0))
        gains[kind] = gain
        sizes.append(max(gain, 0) / _LARGE[kind])
        size_errors.append((reached - unit(own[at] + shift[at] - errors[at])) / _LARGE[kind])
    size = math.hypot(*sizes)
    error = math.hypot(*np.multiply(sizes, size_errors)) / max(size, 1e-9)
    right = math.sin(own[-1] + shift[-1]) ** 2 if kinds[-1] == "responses" else 1.0
    share = float(chance.sum()) / contrasts.tested
    distinct = (
        chance.sum() >= _FEWEST_KNOWING
        and (_shows(gains, "times") or placing.fewer >= _FEWEST_UNTIMED)
        and _stands_apart(contrasts, mixture, chance)
    )
    doubt = _doubt_of_gains(gains, size, right) or _doubt_of_placing(gains, placing, share)
    if share > _MOST_KNOWING:
        doubt = doubt or "they are the majority, so it may be the others who are unusual"
    if not distinct:
        doubt = "they do not stand apart"
    p = math.erfc((size - 1) / (error * math.sqrt(2) + 1e-9)) / 2
    return Verdict(share, gains, size, 1.0 if doubt else p, doubt, distinct)
