"""The 2PL's marginal log-likelihood, its gradient, and its complete-data information."""

import math

import numpy as np

from fastrt.irt.old.patterns import (
    ANSWERS,
    BASE,
    ITEMS,
    POSTERIOR,
    SIZE,
    Packed,
    add_to,
    answers_at,
    open_group,
    weighted_score,
)
from fastrt.irt.old.quadrature import NODES, chance_row, posterior
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import Kernel, helper
from fastrt.runtime.numerics import scratch
from fastrt.runtime.simd import LANES, count_lanes, lane_sum, load, splat, store

_PRESENT, _RIGHT, _RIGHT_TRAIT = range(POSTERIOR + 1, POSTERIOR + 4)


@helper
def _close_group(packed: Packed, row: int, group: Floats, present: Floats, sums: Floats) -> None:
    """Move the group's sums to its items."""
    _, items, index = packed
    first, size = index[row, ITEMS], index[row, SIZE]
    for node in range(0, present.shape[1], LANES):
        mass = load(group, _PRESENT, node)
        if count_lanes(mass > 0.0):
            for k in range(first, first + size):
                add_to(mass, present, items[np.uint64(k)], node)
            store(0.0, group, _PRESENT, node)
    for k in range(size):
        item = np.uint64(items[first + k])
        sums[0, item] += group[_RIGHT, k]
        sums[1, item] += group[_RIGHT_TRAIT, k]
        group[_RIGHT, k] = group[_RIGHT_TRAIT, k] = 0.0


@Kernel
def expectations(
    part: int,
    parts: int,
    packed: Packed,
    mass: Floats,
    theta: Floats,
    table: Floats,
    out: Floats,
    curves: Floats,
) -> None:
    """`out[part]` has a column for each item. Its rows are the gradient by intercept and by slope,
    E Σ P(1 − P)·(1, z, z²), and shares of the log-likelihood. Unless it is empty, `curves[part]`
    gets the expected answers and right answers by item and node."""
    _, items, index = packed
    sums, count, nodes = out[part], out.shape[2], table.shape[1]
    slope = theta[count:]
    group, present = scratch(LANES, max(count, nodes)), scratch(count, nodes)
    row, stop = len(mass) * part // parts, len(mass) * (part + 1) // parts
    loglik = 0.0
    while row < stop:
        end = open_group(packed, row, stop, slope, table, group)
        for person in range(row, end):
            score = weighted_score(packed, person, group)
            mean, _, total, top = posterior(table, group, BASE, score, group, POSTERIOR)
            weight = mass[person]
            loglik += weight * (top + math.log(total))
            for node in range(0, nodes, LANES):
                add_to(load(group, POSTERIOR, node) * (weight / total), group, _PRESENT, node)
            for k in range(0, index[row, SIZE], LANES):
                right = weight * answers_at(packed, person, k)
                add_to(right, group, _RIGHT, k)
                add_to(right * mean, group, _RIGHT_TRAIT, k)
            for k in range(index[row, SIZE] if curves.size else 0):
                share = weight / total * packed[0][index[person, ANSWERS] + k]
                for node in range(0, nodes, LANES):
                    at = (part, 1, items[index[row, ITEMS] + k], node)
                    store(load(curves, *at) + share * load(group, POSTERIOR, node), curves, *at)
        _close_group(packed, row, group, present, sums)
        row = end
    for item in range(count):
        right = right_trait = level = cross = steep = splat(0.0)
        for node in range(0, nodes, LANES):
            z, chance = load(table, NODES, node), load(table, chance_row(item), node)
            expected = load(present, item, node) * chance
            spread = expected * (1.0 - chance)
            right, right_trait = right + expected, right_trait + expected * z
            level, cross, steep = level + spread, cross + spread * z, steep + spread * z * z
            if curves.size:
                store(load(present, item, node), curves, part, 0, item, node)
        sums[5, item] = theta[item] * sums[0, item]
        sums[0, item] -= lane_sum(right)
        sums[1, item] -= lane_sum(right_trait)
        sums[2, item], sums[3, item], sums[4, item] = (
            lane_sum(level),
            lane_sum(cross),
            lane_sum(steep),
        )
    sums[5, 0] += loglik


@Kernel
def item_products(
    part: int, parts: int, packed: Packed, mass: Floats, slope: Floats, table: Floats, out: Floats
) -> None:
    """Each item's own 2 × 2 block of Σ ψψᵀ, for tests too long for the whole matrix."""
    answers, items, index = packed
    group = scratch(LANES, max(len(slope), table.shape[1]))
    row, stop = len(mass) * part // parts, len(mass) * (part + 1) // parts
    while row < stop:
        end = open_group(packed, row, stop, slope, table, group)
        for person in range(row, end):
            score = weighted_score(packed, person, group)
            weight = mass[person] / posterior(table, group, BASE, score, group, POSTERIOR)[2] ** 2
            for k in range(index[row, SIZE]):
                item, answer = items[index[row, ITEMS] + k], answers[index[person, ANSWERS] + k]
                level = steep = splat(0.0)
                for node in range(0, table.shape[1], LANES):
                    gap = (answer - load(table, chance_row(item), node)) * load(
                        group, POSTERIOR, node
                    )
                    level, steep = level + gap, steep + gap * load(table, NODES, node)
                first, second = lane_sum(level), lane_sum(steep)
                out[part, 0, item] += weight * first * first
                out[part, 1, item] += weight * first * second
                out[part, 2, item] += weight * second * second
        row = end
