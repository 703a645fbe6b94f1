"""Centres or schools with more flags than the rest of the sitting explains.

A group's flags are Poisson, at a rate that varies innocently between groups as a gamma with
variance `variation` × rate². The mean rate comes from the other groups. Each of them counts by its
precision, n / (1 + n × rate × variation), so that a huge one cannot set the standard alone, and
the mean's own error widens the null. Groups far out in the tail are set aside, in rounds, from
both the mean and the variation, so that they hide neither themselves nor each other.
"""

from typing import NamedTuple

import numpy as np

from fastrt.runtime.arrays import Bools, Floats, Ints

# Groups' innocent rates have an SD of at least a quarter of their mean.
_LEAST_VARIATION = 0.25**2
_FEWEST_OTHERS = 20  # tested persons
_OUTLYING = 0.002  # the p-value under which a group sets no standard
_ROUNDS = 30


class Excess(NamedTuple):
    """By group. The last three are NaN where it, or the rest, has too few tested persons."""

    tested: Floats
    flags: Floats
    expected: Floats
    p: Floats
    p_adjusted: Floats  # for the number of groups, by Bonferroni


def _others(amounts: Floats) -> Floats:
    return np.maximum(amounts.sum() - amounts, 0)


def _weights(tested: Floats, rate: float, variation: float, ordinary: Bools) -> Floats:
    """What each of a group's persons counts for in the mean rate."""
    return ordinary / (1 + tested * rate * variation)


def _rate_elsewhere(flags: Floats, tested: Floats, weights: Floats, level: float) -> Floats:
    """Half a flag is Jeffreys's prior. Nobody's innocent rate is taken to be under the level."""
    persons = np.maximum(_others(weights * tested), 1)
    return np.clip((_others(weights * flags) + 0.5) / persons, level, 1)


def _tail(
    events: Floats, tested: Floats, weights: Floats, variation: float, level: float
) -> Floats:
    """The negative binomial's chance of as many events or more."""
    from scipy.special import betainc

    rate = _rate_elsewhere(events, tested, weights, level)
    error = 1 / np.maximum(rate * _others(weights * tested), 0.5)
    shape, mean = 1 / (variation + error + variation * error), rate * tested
    return np.where(events > 0, betainc(np.maximum(events, 1), shape, mean / (mean + shape)), 1.0)


def _settled(events: Floats, tested: Floats, level: float) -> tuple[Floats, Floats]:
    """The p-values, and the weights in the mean. Starting from the least variation finds the
    narrowest null that explains the groups which it keeps."""
    rate, variation = max(events.sum() / tested.sum(), level), _LEAST_VARIATION
    weights = _weights(tested, rate, variation, tested > 0)
    for number in range(_ROUNDS):
        p = _tail(events, tested, weights, variation, level)
        weights = _weights(tested, rate, variation, p >= _OUTLYING)
        rate = max(float(weights @ events + 0.5) / max(float(weights @ tested), 1), level)
        if number >= _ROUNDS // 3:
            expected = rate * tested
            beyond_poisson = weights**2 @ ((events - expected) ** 2 - events)
            variation = max(beyond_poisson / (weights**2 @ expected**2), _LEAST_VARIATION)
    return _tail(events, tested, weights, variation, level), weights


def _shared_flags(groups: Ints, clusters: Ints, flagged: Bools, size: int) -> Floats:
    """By group. One chance likeness flags two persons, so k of a cluster are k − 1 events."""
    members = np.column_stack([groups, clusters])[flagged & (clusters > 0)]
    present, sizes = np.unique(members, axis=0, return_counts=True)
    return np.bincount(present[:, 0], sizes > 1, size).astype(float)


def excess_flags(
    groups: Ints, p: Floats, level: float, frequencies: Floats, clusters: Ints
) -> Excess:
    """Each row has its group's number, a p-value or NaN, and its cluster or 0."""
    size, flagged = int(groups.max(initial=-1)) + 1, (p < level) & (frequencies > 0)
    tested = np.bincount(groups, frequencies * np.isfinite(p), size).astype(float)
    flags = np.bincount(groups, frequencies * flagged, size).astype(float)
    judged = (tested > 0) & (_others(tested) >= _FEWEST_OTHERS)
    if not judged.any():
        unknown = np.full(size, np.nan)
        return Excess(tested, flags, unknown, unknown, unknown)
    events = flags - _shared_flags(groups, clusters, flagged, size)
    tail, weights = _settled(events, tested, level)
    expected = tested * _rate_elsewhere(flags, tested, weights, level)
    expected, tail = (np.where(judged, own, np.nan) for own in (expected, tail))
    return Excess(tested, flags, expected, tail, np.minimum(tail * judged.sum(), 1))
