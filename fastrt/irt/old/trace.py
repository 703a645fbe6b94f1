"""The gradient of tr(j⁻¹e), the penalty of empirical bias reduction.

With M = j⁻¹ej⁻¹, the derivatives g, H, T of a person's log-likelihood given z, their sampling
weight ρ and r = (ρj⁻¹ − M)ψ, each person adds

    E tr(M T) + E[(f − E f)·g] + 2 E[H(Mg + r)],    f = tr(M H) + gᵀMg + 2gᵀr.

H and T have a 2 × 2 block for each item: −P(1 − P) and −P(1 − P)(1 − 2P) times powers of (1, z).
With g = A − B as in `information`, (1, z)·(MA + r) is a quadratic in z for each item. Its
coefficients are all that a person brings to the nodes, at a cost of O(p² + pQ).
"""

from fastrt.irt.old.chunks import CHUNK, load_chunk, new_chunk
from fastrt.irt.old.patterns import ITEMS, SIZE, Packed, add_to, answers_at, open_group
from fastrt.irt.old.quadrature import NODES, chance_row
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import Kernel, helper, inlined
from fastrt.runtime.numerics import CROSS, PLAIN, clear, multiply, scratch
from fastrt.runtime.simd import LANES, Vec, lane_numbers, lane_sum, load, splat, store, where

# Rows of sums and values by item, and by node.
_LEVEL, _CROSS, _STEEP, _BY_INTERCEPT, _BY_SLOPE, _SHARED, _PUSH = range(7)


@helper
def _gather(
    packed: Packed,
    row: int,
    table: Floats,
    matrices: Floats,
    local: tuple[Floats, Floats, Floats, Floats],
) -> None:
    """The group's share of M and j⁻¹, the blocks on M's diagonal, and (π, zπ, z²π) by item."""
    sandwich, inverse, powers, lines = local
    first, size, count = packed[2][row, ITEMS], packed[2][row, SIZE], matrices.shape[1] // 2
    for i in range(2 * size):
        source = packed[1][first + i % size] + i // size * count
        for k in range(size):
            item = packed[1][first + k]
            sandwich[i, k], sandwich[i, size + k] = (
                matrices[0, source, item],
                matrices[0, source, count + item],
            )
            inverse[i, k], inverse[i, size + k] = (
                matrices[1, source, item],
                matrices[1, source, count + item],
            )
    for k in range(size):
        lines[_LEVEL, k], lines[_CROSS, k] = sandwich[k, k], 2 * sandwich[k, size + k]
        lines[_STEEP, k] = sandwich[size + k, size + k]
        for node in range(0, table.shape[1], LANES):
            z, chance = (
                load(table, NODES, node),
                load(table, chance_row(packed[1][first + k]), node),
            )
            store(chance, powers, k, node)
            store(chance * z, powers, size + k, node)
            store(chance * z * z, powers, 2 * size + k, node)


@inlined
def _quadratic(matrix: Floats, row: int, k: int, size: int, z: float) -> Vec:
    return load(matrix, row, k) + z * (
        load(matrix, row, size + k) + z * load(matrix, row, 2 * size + k)
    )


@inlined
def _node_terms(
    chances: Floats, turned: Floats, lines: Floats, node: int, k: int, size: int, z: float
) -> tuple[Vec, Vec, Vec]:
    """For eight items: π (0 past the last), (1, z)·M·(1, z) and (1, z)·MB."""
    block = load(lines, _LEVEL, k) + z * (load(lines, _CROSS, k) + z * load(lines, _STEEP, k))
    chance = where(lane_numbers() < size - k, load(chances, node, k), 0.0)
    return chance, block, load(turned, node, k) + z * load(turned, node, size + k)


@Kernel
def trace_gradient(
    part: int,
    parts: int,
    packed: Packed,
    masses: Floats,
    slope: Floats,
    table: Floats,
    longest: int,
    matrices: Floats,
    out: Floats,
) -> None:
    """`masses` holds each row's mass and sampling weight, and `matrices` M and j⁻¹."""
    _, items, index = packed
    nodes, wide = table.shape[1], 2 * longest + LANES
    group, chunk = scratch(LANES, max(longest, nodes)), new_chunk(longest, nodes)
    weights, weighted, answers, scores, _, chances, present = chunk
    sandwich, inverse, powers = (
        scratch(wide, wide),
        scratch(wide, wide),
        scratch(3 * longest, nodes),
    )
    lines, turned = scratch(LANES, max(wide, nodes)), scratch(nodes + LANES, wide)
    level, steep, left = scratch(CHUNK, wide), scratch(CHUNK, wide), scratch(CHUNK, wide)
    quadratics, crossed = scratch(CHUNK, wide + longest), scratch(CHUNK, nodes)
    summed, mass = scratch(nodes, wide + longest), masses[0]
    row, stop = len(mass) * part // parts, len(mass) * (part + 1) // parts
    while row < stop:
        end, size = open_group(packed, row, stop, slope, table, group), index[row, SIZE]
        both = 2 * size
        _gather(packed, row, table, matrices, (sandwich, inverse, powers, lines))
        for first in range(row, end, CHUNK):
            count = min(CHUNK, end - first)
            shape = (count, both)
            low, high = load_chunk(packed, mass, first, count, table, group, chunk)
            clear(lines[_BY_INTERCEPT:], 4, lines.shape[1])
            multiply(
                turned[low:], chances[low:], sandwich, (high - low, both), (0, both), PLAIN, False
            )
            for node in range(low, high):
                z, shared = table[NODES, node], splat(0.0)
                for k in range(0, size, LANES):
                    chance, block, pushed = _node_terms(chances, turned, lines, node, k, size, z)
                    shared += chance * (pushed - (1.0 - chance) * block)
                lines[_SHARED, node] = lane_sum(shared)

            # MA + r = level + z·steep.
            multiply(steep, answers, sandwich, shape, (size, both), PLAIN, False)
            for person in range(count):
                for k in range(0, both, LANES):
                    answer = where(lane_numbers() < size - k, load(answers, person, k), 0.0)
                    store(answer - load(scores, person, k), left, person, k)
                    store(masses[1, first + person] * load(scores, person, k), scores, person, k)
            multiply(level, left, sandwich, shape, (0, both), PLAIN, False)
            multiply(level, scores, inverse, shape, (0, both), PLAIN, True)
            for person in range(count):
                for k in range(0, size, LANES):
                    store(load(level, person, k), quadratics, person, k)
                for k in range(0, size, LANES):
                    middle = load(level, person, size + k) + load(steep, person, k)
                    store(middle, quadratics, person, size + k)
                for k in range(0, size, LANES):
                    store(load(steep, person, size + k), quadratics, person, both + k)
            multiply(crossed, quadratics, powers, (count, nodes), (0, 3 * size), PLAIN, False)
            multiply(summed, weighted, quadratics, (high, 3 * size), (0, count), CROSS, False)

            for person in range(count):
                linear = square = mean = moment = splat(0.0)
                for k in range(0, size, LANES):
                    linear += answers_at(packed, first + person, k) * load(level, person, size + k)
                    square += answers_at(packed, first + person, k) * load(steep, person, size + k)
                by_z, by_square = 2 * lane_sum(linear), lane_sum(square)
                for node in range(0, nodes, LANES):
                    traits = load(table, NODES, node)
                    f = load(lines, _SHARED, node) - 2.0 * load(crossed, person, node)
                    store(f + traits * (by_z + traits * by_square), crossed, person, node)
                    mean += load(weights, person, node) * load(crossed, person, node)
                centre = lane_sum(mean)
                for node in range(0, nodes, LANES):
                    push = load(weighted, person, node) * (load(crossed, person, node) - centre)
                    add_to(push, lines, _PUSH, node)
                    moment += push * load(table, NODES, node)
                for k in range(0, size, LANES):
                    add_to(
                        lane_sum(moment) * answers_at(packed, first + person, k),
                        lines,
                        _BY_SLOPE,
                        k,
                    )

            for node in range(low, high):
                z, here = table[NODES, node], present[0, node]
                for k in range(0, size, LANES):
                    chance, block, pushed = _node_terms(chances, turned, lines, node, k, size, z)
                    inner = 2.0 * (_quadratic(summed, node, k, size, z) - here * pushed)
                    inner += here * (1.0 - 2.0 * chance) * block
                    term = -chance * (lines[_PUSH, node] + (1.0 - chance) * inner)
                    add_to(term, lines, _BY_INTERCEPT, k)
                    add_to(term * z, lines, _BY_SLOPE, k)
            for k in range(size):
                out[part, 0, items[index[row, ITEMS] + k]] += lines[_BY_INTERCEPT, k]
                out[part, 1, items[index[row, ITEMS] + k]] += lines[_BY_SLOPE, k]
        row = end
