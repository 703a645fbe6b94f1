"""Whether a group's gain is a leak's: too large for a topic, and not that of a rush."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fastrt.data.core import Kind
from fastrt.runtime.arrays import Floats
from fastrt.security.leaks.mixture import Contrasts, Mixture

# Gains in log speed and in the log odds of a right answer. Either is a leak's at this size, and
# so are both together if they lie outside the ellipse through these two.
_LARGE: dict[Kind, float] = {"times": math.log(1.4), "responses": 1.2}
_LEAST_LOG_ODDS = 0.5
_MOST_SLOWER = math.log(1.2)
_GUESSING = math.log(5)
_LEAST_SEPARATION = 2.5  # in SDs of the others' contrasts as measured
_LEAST_TRUE_SEPARATION = 4.0  # in SDs of them without their noise
_AT_AN_END = 0.85
_MANY = 0.2
_FEWEST_KNOWING = 5


class Verdict(NamedTuple):
    knowing: float  # persons
    gains: dict[Kind, float]
    p: float  # of the gains, if they were no larger than a topic's
    doubt: str  # why this is no leak; empty if it may be one

    def describe_gains(self) -> str:
        words = {
            "times": "{:.1f} times as fast",
            "responses": "{:.1f} times the odds of being right",
        }
        return " and ".join(words[kind].format(math.exp(own)) for kind, own in self.gains.items())


def _log_odds(angle: float) -> float:
    return 2 * math.log(math.tan(min(max(angle, 0.05), math.pi / 2 - 0.05)))


def _doubt(gains: dict[Kind, float], size: float, apart: bool, share: float, late: float) -> str:
    timed, scored = (gains.get(kind, 0) > large / 2 for kind, large in _LARGE.items())
    if gains.get("responses", math.inf) < _LEAST_LOG_ODDS:
        return "they are not right much more often"
    if gains.get("times", 0) < -_MOST_SLOWER:
        return "they take longer, as those do who try harder"
    if size < 1:
        return "a topic that suits some people gives as much"
    if not apart:
        return "they do not stand apart from the others, who also differ on these items"
    if "responses" not in gains and late > _AT_AN_END:
        return "the items end the test, and without responses that looks like a rush"
    if "responses" not in gains and gains["times"] > _GUESSING:
        return "without responses such speed looks like guessing"
    if not (timed and scored) and share > _MANY and max(late, 1 - late) > _AT_AN_END:
        return "the items lie at one end of the test, where the others may warm up or rush"
    return ""


def judge(
    kinds: Sequence[Kind], contrasts: Contrasts, mixture: Mixture, chance: Floats, late: float
) -> Verdict:
    """`late` is the chance that one of the items came after one of the others."""
    chance = chance * (contrasts.dimensions > 0)
    predicted = contrasts.level + mixture.baseline(contrasts)
    own, usual = contrasts.mean(predicted, chance), contrasts.mean(predicted, 1 - chance)
    lever = contrasts.mean(contrasts.lever, chance)
    shift, (narrow, wide) = mixture.gain[:, 0] * lever, mixture.variances(contrasts)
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
    rise = np.maximum(shift, 0)
    separation = math.sqrt(np.sum(rise**2 / (contrasts.mean(narrow, chance) + 1e-9)))
    true_separation = math.hypot(*(rise / (mixture.true_spread(contrasts, chance) + 1e-9)))
    apart = separation > _LEAST_SEPARATION and true_separation > _LEAST_TRUE_SEPARATION
    doubt = _doubt(gains, size, apart, mixture.share, late)
    if chance.sum() < _FEWEST_KNOWING:
        doubt = "they are too few"
    return Verdict(float(chance.sum()), gains, NormalDist().cdf((1 - size) / (error + 1e-9)), doubt)
