"""The pairs that are significant for both their persons, and the clusters that they form."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtr

from fastrt.runtime.arrays import Floats, Ints
from fastrt.security.similarity.chances import Model
from fastrt.security.similarity.evidence import Evidence, tails_of
from fastrt.security.similarity.significance import Bulk, largest_score


class Pairs(NamedTuple):
    first: Ints
    second: Ints
    common: Ints
    matches: Ints
    expected: Floats
    p: Floats
    p_adjusted: Floats


def _chances(
    deviates: Floats, persons: Ints, evidence: Evidence, bulk: Bulk
) -> tuple[Floats, Floats]:
    """The p-value and the adjusted one. The sitting can only make them larger than the model."""
    deviates = deviates / np.sqrt(evidence.inflation[persons])
    scores = largest_score(deviates, np.maximum(evidence.others[persons], 1))
    return ndtr(-deviates), ndtr(-np.minimum(scores, bulk.standardised(scores, persons)))


def significant(model: Model, evidence: Evidence, bulk: Bulk, level: float) -> Pairs:
    """Between sheets, most significant first. A pair takes the larger p of its two persons."""
    persons, ranks = np.nonzero(evidence.partners >= 0)
    passed = _chances(evidence.deviates[persons, ranks], persons, evidence, bulk)[1] < level
    ends = np.sort([persons[passed], evidence.partners[persons, ranks][passed]], axis=0)
    first, second = np.divmod(np.unique(ends[0] * len(model.nodes) + ends[1]), len(model.nodes))
    forth, back = tails_of(model, first, second[:, None]), tails_of(model, second, first[:, None])
    p, adjusted = np.maximum(
        _chances(forth.deviates[:, 0], first, evidence, bulk),
        _chances(back.deviates[:, 0], second, evidence, bulk),
    )
    counts = forth.common[:, 0].astype(int), forth.matches[:, 0].astype(int)
    found = Pairs(first, second, *counts, forth.expected[:, 0], p, adjusted)
    order = np.argsort(adjusted, kind="stable")[: np.count_nonzero(adjusted < level)]
    return Pairs._make(column[order] for column in found)


def clusters(pairs: Pairs, size: int) -> Ints:
    """By sheet: from 1 for the largest, and 0 for those in no pair."""
    links = coo_array((np.ones(len(pairs.first)), (pairs.first, pairs.second)), (size, size))
    components = connected_components(links, directed=False)[1]
    sizes = np.bincount(components)
    numbers = np.argsort(np.argsort(-sizes, kind="stable")) + 1
    return np.where(sizes > 1, numbers, 0)[components]
