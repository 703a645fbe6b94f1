"""The sums from which the 2PL's observed information j and score products e follow.

j = E Σ P(1 − P)·(1, z)(1, z)ᵀ − Σ E ggᵀ + Σ ψψᵀ. With A = y ⊗ (1, z) and B = π ⊗ (1, z),
E ggᵀ = E AAᵀ + E (BDᵀ + DBᵀ) for D = B/2 − A. Persons are summed inside D, node by node, so each
costs O(p² + pQ).
"""

from typing import TypeAlias

import numpy as np

from fastrt.irt.old.chunks import CHUNK, Chunk, load_chunk, new_chunk
from fastrt.irt.old.patterns import ITEMS, SIZE, Packed, open_group
from fastrt.irt.old.quadrature import NODES
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel, helper
from fastrt.runtime.numerics import CROSS, CROSS_UPPER, Span, clear, multiply, scratch
from fastrt.runtime.simd import LANES, lane_numbers, load, store, where

Space: TypeAlias = tuple[Floats, Floats, Floats, Floats, Floats]


@helper
def _scatter(local: Floats, places: Ints, size: int, out: Floats) -> None:
    """Add the upper triangle to `out` at `places`, which may put entries on either side."""
    for row in range(np.uint64(size)):
        target = np.uint64(places[row])
        for column in range(row, np.uint64(size)):
            out[target, np.uint64(places[column])] += local[row, column]


@helper
def _one_person(chunk: Chunk, table: Floats, size: int, window: Span, space: Space) -> None:
    """E ggᵀ straight from its definition, which is cheaper for a chunk of one."""
    _, weighted, answers, _, _, chances, _ = chunk
    local, _, _, _, halves = space
    for node in range(window[0], window[1]):
        for k in range(0, 2 * size, LANES):
            trait = where(lane_numbers() < size - k, 1.0, table[NODES, node])
            score = trait * load(answers, 0, k) - load(chances, node, k)
            store(score, chances, node, k)
            store(score * weighted[0, node], halves, node, k)
    multiply(local, chances, halves, (2 * size, 2 * size), window, CROSS_UPPER, False)


@helper
def _many_persons(
    chunk: Chunk, table: Floats, mass: Floats, size: int, window: Span, space: Space
) -> None:
    """Σ E ggᵀ."""
    _, weighted, answers, _, moments, chances, present = chunk
    local, corner, scaled, right, halves = space
    both, persons, (low, high) = 2 * size, (0, len(mass)), window
    multiply(right, weighted, answers, (high, size), persons, CROSS, False)
    for node in range(low, high):
        for half, trait in ((0, 1.0), (size, table[NODES, node])):
            for k in range(0, size, LANES):
                gap = 0.5 * present[0, node] * load(chances, node, k) - load(right, node, k)
                store(trait * gap, halves, node, half + k)

    # E AAᵀ: its rows of intercepts, then the corner of slopes.
    for person in range(len(mass)):
        for k in range(0, both, LANES):
            trait = where(lane_numbers() < size - k, 1.0, moments[person, 0])
            store(mass[person] * trait * load(answers, person, k), scaled, person, k)
    multiply(local, answers, scaled, (size, both), persons, CROSS_UPPER, False)
    clear(local[size:], size, both)
    for person in range(len(mass)):
        for k in range(0, size, LANES):
            store(moments[person, 1] * load(scaled, person, k), scaled, person, k)
    multiply(corner, answers, scaled, (size, size), persons, CROSS_UPPER, False)
    for item in range(size):
        for k in range(item // LANES * LANES, size, LANES):
            store(load(corner, item, k), local, size + item, size + k)

    multiply(local, chances, halves, (both, both), window, CROSS_UPPER, True)
    multiply(local, halves, chances, (both, both), window, CROSS_UPPER, True)


@Kernel
def products(
    part: int,
    parts: int,
    packed: Packed,
    masses: Floats,
    slope: Floats,
    table: Floats,
    longest: int,
    out: Floats,
) -> None:
    """`out[part]` gets Σ E ggᵀ, then Σ ψψᵀ under each row of `masses`; each pair on one side."""
    _, items, index = packed
    nodes, wide = table.shape[1], 2 * longest + LANES
    group, chunk = scratch(LANES, max(longest, nodes)), new_chunk(longest, nodes)
    local, scaled, scores = scratch(wide, wide), scratch(CHUNK, wide), chunk[3]
    space = local, scratch(longest, longest), scaled, scratch(nodes, longest), scratch(nodes, wide)
    places, mass = np.empty(2 * longest, np.int64), masses[0]
    row, stop = len(mass) * part // parts, len(mass) * (part + 1) // parts
    while row < stop:
        end, size = open_group(packed, row, stop, slope, table, group), index[row, SIZE]
        both = 2 * size
        for k in range(size):
            places[k] = items[index[row, ITEMS] + k]
            places[size + k] = places[k] + len(slope)
        for first in range(row, end, CHUNK):
            count = min(CHUNK, end - first)
            window = load_chunk(packed, mass, first, count, table, group, chunk)
            if count == 1:
                _one_person(chunk, table, size, window, space)
            else:
                _many_persons(chunk, table, mass[first : first + count], size, window, space)
            _scatter(local, places, both, out[part, 0])
            for power in range(len(masses)):
                for person in range(count):
                    for k in range(0, both, LANES):
                        store(
                            masses[power, first + person] * load(scores, person, k),
                            scaled,
                            person,
                            k,
                        )
                multiply(local, scores, scaled, (both, both), (0, count), CROSS_UPPER, False)
                _scatter(local, places, both, out[part, 1 + power])
        row = end
