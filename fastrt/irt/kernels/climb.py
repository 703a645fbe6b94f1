"""The rough climb of a small sample in one call, since Python would take longer than its sums.

It serves one block of persons from a standard normal population, on a grid that stays put.
"""

from typing import NamedTuple

import numpy as np

from fastrt.estimation.kernels.secants import FALL, STEP, dot, rewind, unwind
from fastrt.irt.kernels.counts import add_counts
from fastrt.irt.kernels.items import Slots, add_log_chances, fill_derivatives
from fastrt.irt.kernels.patterns import Outcomes, Packed
from fastrt.irt.kernels.steps import expanded_step
from fastrt.model.items import Formulas
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import allocating, helper, serial
from fastrt.runtime.numerics import clear
from fastrt.runtime.simd import LANES, lane_sum, load, splat, store


class Task(NamedTuple):
    formulas: Formulas
    slots: Slots
    outcomes: Outcomes
    packed: Packed
    concave: bool
    masses: Floats  # by row of responses
    nodes: Floats
    population: Floats  # its log mass by node, in one row
    centre: Floats  # of the prior, by value
    precision: Floats
    moves: Floats  # see `Design.moves`; at slopes of 1
    bounds: Floats
    ridge: float
    reliability: float


class State(NamedTuple):
    """The last evaluation."""

    x: Floats
    step: Floats  # the next one; at first zeros
    gradient: Floats
    values: Floats
    table: Floats
    counts: Floats  # and then scratch space of the same shape
    blocks: Floats


@allocating
def _evaluate(task: Task, state: State) -> float:
    """Fill `state` from its `x`. Returns the log posterior, or NaN outside the model's domain."""
    slots, values, table, blocks = task.slots, state.values, state.table, state.blocks
    (rows, width), (outcomes, nodes) = values.shape, table.shape
    for item in range(rows):
        for slot in range(slots.first[item], slots.first[item + 1]):
            values[item, slots.columns[slot]] = state.x[slots.places[slot]]
    clear(table, outcomes, nodes)
    add_log_chances(0, 1, task.formulas, values, task.nodes, table)
    total = splat(0.0)
    for node in range(0, nodes, LANES):
        store(load(task.population, 0, node), table, outcomes - 1, node)
        for outcome in range(outcomes):
            total += load(table, outcome, node)
    if not lane_sum(total) > -np.inf:
        return np.nan
    counts, loglik = state.counts[0], np.zeros(1)
    clear(counts, outcomes, nodes)
    add_counts(
        0, 1, task.packed, task.outcomes, task.masses, table, task.concave, state.counts, loglik
    )
    by_value = np.zeros(rows * width).reshape(rows, width)
    for item in range(rows):
        for column in range(width):
            blocks[item, column, column] = 0.0
    fill_derivatives(0, 1, task.formulas, values, task.nodes, counts, table, by_value, blocks)
    value = loglik[0]
    for item in range(rows):
        for column in range(width):
            blocks[item, column, column] += task.precision[item, column]
        for slot in range(slots.first[item], slots.first[item + 1]):
            column = slots.columns[slot]
            distance = task.centre[item, column] - values[item, column]
            pull = task.precision[item, column] * distance
            state.gradient[slots.places[slot]] = by_value[item, column] + pull
            value -= 0.5 * pull * distance
    return value


@helper
def _scale_moves(task: Task, values: Floats, moves: Floats) -> None:
    for move in range(len(moves)):
        for row in range(len(values)):
            slope = values[row, 0] if row < len(task.formulas.sizes) else 1.0
            for column in range(values.shape[1]):
                moves[move, row, column] = slope * task.moves[move, row, column]


@serial
def climb(
    task: Task, state: State, history: Floats, count: int, tolerance: float, steps: int
) -> tuple[bool, float, int, int]:
    """Move `state.x` as `optimize.maximize` would, with a step cut short counted as another.

    Returns whether it converged, the last value, the steps taken, and the new `count` of the
    `history` (see `secants`). With no `steps`, this is one evaluation.
    """
    x, step, size = state.x, state.step, len(state.x)
    shares, gradient, fall = np.zeros(len(history)), np.zeros(size), np.zeros(size)
    moves, floor = np.zeros(task.moves.size).reshape(task.moves.shape), -np.inf
    for taken in range(steps + 1):
        value = _evaluate(task, state)
        if not value >= floor:
            kept = 0.4 if taken < steps else 0.0
            for at in range(size):
                x[at] -= (1 - kept) * step[at]
                step[at] *= kept
            continue
        floor, escaped = value - 1e-10 * abs(value), False
        for at in range(size):
            fall[at], gradient[at] = gradient[at] - state.gradient[at], state.gradient[at]
            escaped |= abs(x[at]) > task.bounds[at]
        if escaped or taken == steps:
            break
        if dot(step, fall) > 0:
            for at in range(size):
                history[count % len(history), STEP, at] = step[at]
                history[count % len(history), FALL, at] = fall[at]
            count += 1
        for at in range(size):
            fall[at] = gradient[at]
        _scale_moves(task, state.values, moves)
        unwind(history, count, fall, shares)
        direction = expanded_step(
            task.slots, state.blocks, moves, task.precision, task.ridge, task.reliability, fall
        )
        rewind(history, count, direction, shares)
        if not dot(direction, direction) < np.inf:
            break
        longest, excess = 0.0, 1.0
        for at in range(size):
            longest = max(longest, abs(direction[at]))
            excess = max(excess, abs(direction[at]) / (1 + 0.3 * abs(x[at])))
        for at in range(size):
            step[at] = direction[at] / excess
        if longest < tolerance:
            return True, value, taken, count
        for at in range(size):
            x[at] += step[at]
    return False, value, taken, count
