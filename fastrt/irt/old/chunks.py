"""Matrices for a chunk of persons who answered the same p items, for second and third derivatives.

Given z, a person's score is g = (y − π) ⊗ (1, z), ordered as p intercepts and then p slopes.
"""

from typing import TypeAlias

import numpy as np

from fastrt.irt.old.patterns import BASE, ITEMS, SIZE, Packed, answers_at, weighted_score
from fastrt.irt.old.quadrature import NODES, chance_row, posterior
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import allocating, helper
from fastrt.runtime.numerics import PLAIN, multiply, scratch
from fastrt.runtime.simd import LANES, lane_max, lane_numbers, load, maximum, splat, store, where

CHUNK = 64
_FAINT = 1e-9

# By person: the posterior h; mass·h; (y, y); ψ = E g; and (E z, E z²). By node: (π, zπ, z²π).
# Last, the mass at each node.
Chunk: TypeAlias = tuple[Floats, Floats, Floats, Floats, Floats, Floats, Floats]


@allocating
def new_chunk(longest: int, nodes: int) -> Chunk:
    rows, wide = CHUNK, 2 * longest + LANES
    return (
        scratch(rows, nodes),
        scratch(rows, nodes),
        scratch(rows, wide),
        scratch(rows, wide),
        scratch(rows, 2),
        scratch(nodes + LANES, wide + longest),
        scratch(1, nodes),
    )


@helper
def load_chunk(
    packed: Packed,
    mass: Floats,
    first: int,
    persons: int,
    table: Floats,
    group: Floats,
    chunk: Chunk,
) -> tuple[int, int]:
    """Fill the chunk. Returns the range of nodes that matter."""
    weights, weighted, answers, scores, moments, chances, present = chunk
    first_item, size, nodes = packed[2][first, ITEMS], packed[2][first, SIZE], table.shape[1]
    for node in range(0, nodes, LANES):
        store(0.0, present, 0, node)
    lowest = highest = splat(-np.inf)
    for person in range(persons):
        score = weighted_score(packed, first + person, group)
        mean, variance, total, _ = posterior(table, group, BASE, score, weights, person)
        moments[person, 0], moments[person, 1] = mean, variance + mean * mean
        for node in range(0, nodes, LANES):
            weight = load(weights, person, node) * (1.0 / total)
            store(weight, weights, person, node)
            store(weight * mass[first + person], weighted, person, node)
            store(load(present, 0, node) + weight * mass[first + person], present, 0, node)
            lowest = where(weight > _FAINT, maximum(-node - lane_numbers(), lowest), lowest)
            highest = where(weight > _FAINT, maximum(node + lane_numbers(), highest), highest)
        # Halves need not be whole vectors, so each overwrites what the one before spilled.
        for half in (0, size):
            for k in range(0, size, LANES):
                store(answers_at(packed, first + person, k), answers, person, half + k)
    window = -int(lane_max(lowest)), int(lane_max(highest)) + 1
    for k in range(size):
        row = np.uint64(chance_row(packed[1][first_item + k]))
        for node in range(np.uint64(window[0]), np.uint64(window[1])):
            chances[node, np.uint64(k)] = table[row, node]
    for node in range(window[0], window[1]):
        for third in (0, size):
            for k in range(0, size, LANES):
                store(
                    table[NODES, node] * load(chances, node, third + k),
                    chances,
                    node,
                    third + size + k,
                )
    multiply(scores, weights, chances, (persons, 2 * size), window, PLAIN, False)
    for person in range(persons):
        for k in range(0, 2 * size, LANES):
            trait = where(lane_numbers() < size - k, 1.0, moments[person, 0])
            store(trait * load(answers, person, k) - load(scores, person, k), scores, person, k)
    return window
