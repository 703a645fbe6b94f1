"""Rasch persons who have the same items and the same number right have the same posterior.

The log-likelihood is linear in their answers, so such a pool acts as one row of mean answers. Only
the products of the scores need more: the answers' scatter within pools, which never changes.
"""

from typing import NamedTuple

import numpy as np

from fastrt.irt.kernels.items import Slots
from fastrt.irt.kernels.patterns import Outcomes, Packed
from fastrt.irt.kernels.pools import find_pools, tally_pools
from fastrt.irt.kernels.scores import Tables
from fastrt.runtime.arrays import Floats

_ROWS_A_POOL = 64  # with fewer, rows are quicker one by one


class Pools(NamedTuple):
    masses: Floats
    shares: Floats  # by pool and outcome; 0 for "no answer"
    scatter: Floats  # by two items


def pools_of(packed: Packed, outcomes: Outcomes, masses: Floats) -> Pools | None:
    """None unless the rows fall into few enough pools to pay."""
    rows, items = len(masses), len(outcomes.first) - 1
    # A pool costs its pairs of items, and a row its pairs of departures.
    most = min(rows // _ROWS_A_POOL, len(packed.departures) ** 2 // max(rows * items**2, 1))
    if most < 2:
        return None
    scores = np.arange(len(outcomes.items)) - outcomes.first[outcomes.items] - 1
    marks = np.random.default_rng(0).integers(1 << 62, size=items)
    keys = np.where(scores < 0, 0, marks[outcomes.items] + scores)
    first_row = np.empty(most + 1, np.int64)
    if not (count := find_pools(packed, outcomes, keys, first_row)):
        return None
    tallies, departed = np.zeros((count, len(keys))), np.zeros((count, items))
    pairs = np.zeros((items, items))
    tally_pools(packed, outcomes, first_row, masses, tallies, departed, pairs)
    totals = np.add.reduceat(masses, first_row[:count])
    divisors = np.where(totals > 0, totals, 1.0)[:, None]
    scatter = pairs + pairs.T - departed.T @ (departed / divisors)
    return Pools(totals, tallies * (scores >= 0) / divisors, scatter)


def _posteriors(pools: Pools, table: Floats) -> tuple[Floats, float]:
    """By pool and node; and the log-likelihood."""
    heights = pools.shares @ table
    top = heights.max(axis=1, keepdims=True)
    weights = np.exp(heights - top)
    total = weights.sum(axis=1, keepdims=True)
    return weights / total, float(pools.masses @ (top + np.log(total))[:, 0])


def pooled_counts(pools: Pools, table: Floats) -> tuple[Floats, float]:
    weights, loglik = _posteriors(pools, table)
    return pools.shares.T @ (weights * pools.masses[:, None]), loglik


def pooled_products(
    pools: Pools, outcomes: Outcomes, slots: Slots, tables: Tables, parameters: int
) -> Floats:
    """Halves of Σ E ggᵀ and of Σ ψψᵀ."""
    widths, weights = np.diff(slots.first), _posteriors(pools, tables.log_chances)[0]
    owners = np.repeat(np.arange(len(widths)), widths)
    # By parameter, the outcomes of its item's lowest and highest score, and their lines.
    ends = np.array([outcomes.first[owners] + 1, outcomes.first[owners + 1] - 1])
    lines = tables.lines[slots.first_line[ends] + np.arange(len(owners)) - slots.first[owners]]
    lines[1, ends[0] == ends[1]] = 0.0
    sums = np.zeros((2, len(owners), len(owners)))
    sums += pools.scatter[np.ix_(owners, owners)]
    means = np.empty((len(weights), len(owners)))
    for pool, (mass, shares) in enumerate(zip(pools.masses, pools.shares, strict=True)):
        scores = np.einsum("sp,spq->pq", shares[ends], lines)
        means[pool] = scores @ weights[pool]
        scores *= np.sqrt(mass * weights[pool])
        sums[0] += scores @ scores.T
    sums[1] += means.T @ (means * pools.masses[:, None])
    halves = np.zeros((2, parameters, parameters))
    for half, own in zip(halves, sums, strict=True):
        np.add.at(half, np.ix_(slots.places, slots.places), 0.5 * own)
    return halves
