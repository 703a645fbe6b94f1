"""Whether some persons stand apart from the rest on one set of items.

Everyone's contrasts, of times and of scores, follow a t distribution about a line on their own
level. Its spread and correlation are free, since all people are quicker and better at some topics
than at others. Those who know lie a gain above that line.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastrt.runtime.arrays import Floats
from fastrt.security.leaks.candidates import MOST_KNOWING
from fastrt.security.leaks.residuals import Contrast

# Degrees of freedom. The others have the heavier tails, so an oddity is not taken for knowledge.
_OTHERS, _KNOWING = 8, 30
_SCALE_OF_NORMAL = 0.82  # what the others' t makes of a variance of 1
_GAIN_SPREAD = 0.15  # the SD of a person's gain, as a share of the mean
_ROUNDS, _TOLERANCE = 60, 1e-5


class Contrasts:
    """Measures by persons, with harmless values where `seen` is false."""

    def __init__(self, measures: Sequence[Contrast], rows: slice = slice(None)) -> None:
        value, variance, lever, level = np.array(measures).transpose(1, 0, 2)[:, :, rows]
        self.seen = np.isfinite(value)
        self.value, self.lever, self.level = np.where(self.seen, [value, lever, level], 0.0)
        self.variance = np.where(self.seen, variance, 1.0)
        self.dimensions = self.seen.sum(axis=0)
        self.tested = max(int(np.count_nonzero(self.dimensions)), 1)

    def mean(self, values: Floats, weights: Floats) -> Floats:
        """By measure."""
        return (values * self.seen) @ weights / (self.seen @ weights + 1e-9)


class Mixture(NamedTuple):
    """Arrays are columns, with a row for each measure."""

    intercept: Floats
    slope: Floats
    gain: Floats
    scale: Floats
    correlation: float
    share: float  # of persons who know

    def baseline(self, contrasts: Contrasts) -> Floats:
        return self.intercept + self.slope * contrasts.level

    def variances(self, contrasts: Contrasts) -> tuple[Floats, Floats]:
        """Of the others, and of those who know."""
        variance = self.scale * contrasts.variance
        return variance, variance + (_GAIN_SPREAD * self.gain * contrasts.lever) ** 2

    def true_spread(self, contrasts: Contrasts, weights: Floats) -> Floats:
        """By measure, the SD of the others' contrasts beyond their noise."""
        excess = np.maximum(self.scale[:, 0] / _SCALE_OF_NORMAL - 1, 0)
        return np.sqrt(excess * contrasts.mean(contrasts.variance, weights))


class _Part(NamedTuple):
    log_density: Floats
    precision: Floats  # each value's weight in the next fit


def _student(
    contrasts: Contrasts, gaps: Floats, variance: Floats, correlation: float, degrees: int
) -> _Part:
    z, dimensions = gaps * contrasts.seen / np.sqrt(variance), contrasts.dimensions
    own = correlation * (dimensions == 2)
    distance = ((z * z).sum(axis=0) - 2 * own * z[0] * z[-1]) / (1 - own**2)
    constants = [
        math.lgamma((degrees + size) / 2) - math.lgamma(degrees / 2) - size / 2 * math.log(degrees)
        for size in range(3)
    ]
    volume = np.where(contrasts.seen, variance, 1).prod(axis=0) * (1 - own**2)
    tail = (degrees + dimensions) * np.log1p(distance / degrees)
    weight = (degrees + dimensions) / (degrees + distance)
    density = np.take(constants, dimensions) - (np.log(volume) + tail) / 2
    return _Part(density, weight * contrasts.seen / variance)


def _parts(contrasts: Contrasts, mixture: Mixture, capped: bool = False) -> tuple[_Part, _Part]:
    """The others' part and the knowing persons', each times its share."""
    gaps, gain = contrasts.value - mixture.baseline(contrasts), mixture.gain * contrasts.lever
    narrow, wide = mixture.variances(contrasts)
    if capped:
        gaps = np.minimum(gaps, gain + np.sqrt(wide))
    others = _student(contrasts, gaps, narrow, mixture.correlation, _OTHERS)
    knowing = _student(contrasts, gaps - gain, wide, mixture.correlation, _KNOWING)
    others.log_density[:] += math.log1p(-mixture.share)
    knowing.log_density[:] += math.log(mixture.share) if mixture.share else -math.inf
    return others, knowing


def _posterior(others: _Part, knowing: _Part) -> tuple[Floats, float]:
    total = np.logaddexp(others.log_density, knowing.log_density)
    return np.exp(knowing.log_density - total), float(total.sum())


def log_likelihood(contrasts: Contrasts, mixture: Mixture) -> float:
    return _posterior(*_parts(contrasts, mixture))[1]


def chances(contrasts: Contrasts, mixture: Mixture) -> Floats:
    """That each person knows. To gain far more than the rest who know counts no further."""
    return _posterior(*_parts(contrasts, mixture, capped=True))[0]


def _maximise(contrasts: Contrasts, chance: Floats, others: Floats, knowing: Floats) -> Mixture:
    """Weighted least squares, given each value's precision in either part."""
    others, knowing = others * (1 - chance), knowing * chance
    design = np.stack([contrasts.seen, contrasts.level, contrasts.lever], axis=1)
    weighted = design * knowing[:, None]
    weighted[:, :2] += design[:, :2] * others[:, None]
    normal = weighted @ design.transpose(0, 2, 1)
    normal[:, :2, 2] = normal[:, 2, :2]
    lines = np.linalg.solve(normal + 1e-6 * np.eye(3), weighted @ contrasts.value[:, :, None])
    intercept, slope, gain = lines.transpose(1, 0, 2)
    z = (contrasts.value - intercept - slope * contrasts.level) * np.sqrt(others)
    products = z @ z.T + np.eye(len(z))
    squares = products.diagonal()
    correlation = products[0, -1] / math.sqrt(squares.prod()) if len(z) > 1 else 0.0
    scale = squares / (contrasts.seen @ (1 - chance) + 1)
    share = min(float(chance @ (contrasts.dimensions > 0)) / contrasts.tested, MOST_KNOWING)
    return Mixture(intercept, slope, gain, scale[:, None], correlation, share)


def fit(contrasts: Contrasts, chance: Floats | None = None) -> Mixture:
    """By EM from these chances of knowing. Without them, nobody knows."""
    chance = np.zeros(len(contrasts.dimensions)) if chance is None else chance.astype(float)
    precision = contrasts.seen / contrasts.variance
    mixture, before = _maximise(contrasts, chance, precision, precision), -math.inf
    for _ in range(_ROUNDS):
        others, knowing = _parts(contrasts, mixture)
        chance, now = _posterior(others, knowing)
        if abs(now - before) < _TOLERANCE * len(chance):
            break
        precisions = (mixture.scale * part.precision for part in (others, knowing))
        mixture, before = _maximise(contrasts, chance, *precisions), now
    return mixture
