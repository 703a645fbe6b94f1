"""One person at a time: their node, their runs of mindless answers, and their residuals.

A node is an ability together with a share of guessing. `chances` are by node, item and option.
"""

import math
from typing import NamedTuple

import numpy as np

from fastrt.runtime.arrays import Array, Bools, Floats, Ints
from fastrt.runtime.compile import Kernel, helper, serial
from fastrt.runtime.numerics import add_to, clear, scratch, span
from fastrt.runtime.simd import LANES, load

# Log odds against beginning the test in a run, and against entering or leaving one later.
_START, _SWITCH = 2.0, 4.5
_REPEATED, _BROKEN = math.log(0.97), -4.0
_ENGAGED, _GUESSING = 0, 1  # Each later state repeats the answer from one item further back.


class Sheets(NamedTuple):
    """Row r owns `starts[r]:starts[r + 1]`, in the order in which the items were seen."""

    starts: Ints
    items: Ints
    options: Ints


class Options(NamedTuple):
    """By item and option."""

    labels: Ints  # the same for the same letter or score on any item; -1 pads
    scores: Ints
    right: Bools
    guessed: Floats  # the chance of a blind guess


@serial
def fingerprints(starts: Ints, items: Ints, values: Ints, out: Array) -> None:
    """Mix each row's cells into its 64 bits of `out`."""
    for row in range(len(out)):
        mixed = out[row]
        for cell in range(starts[row], starts[row + 1]):
            for word in (np.uint64(items[cell]), np.uint64(values[cell])):
                mixed = (mixed + word + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
                mixed ^= mixed >> np.uint64(29)
        out[row] = mixed


@Kernel
def likeliest_nodes(
    part: int, parts: int, sheets: Sheets, logs: Floats, prior: Floats, nodes: Ints
) -> None:
    """`logs` are by item, option and node. The nodes make whole vectors."""
    sums = scratch(1, len(prior))
    for row in span(part, parts, len(nodes)):
        clear(sums, 1, len(prior))
        for cell in range(sheets.starts[row], sheets.starts[row + 1]):
            item, option = sheets.items[cell], sheets.options[cell]
            for node in range(0, len(prior), LANES):
                add_to(load(logs, item, option, node), sums, 0, node)
        best = 0
        for node in range(len(prior)):
            if sums[0, node] + prior[node] > sums[0, best] + prior[best]:
                best = node
        nodes[row] = best


@serial
def count_options(sheets: Sheets, nodes: Ints, weights: Floats, counts: Floats) -> None:
    """By item, option and node."""
    for row in range(len(nodes)):
        for cell in range(sheets.starts[row], sheets.starts[row + 1]):
            counts[sheets.items[cell], sheets.options[cell], nodes[row]] += weights[row]


@Kernel
def mark_runs(
    part: int,
    parts: int,
    sheets: Sheets,
    options: Options,
    log_guessed: Floats,
    logs: Floats,
    nodes: Ints,
    lags: int,
    longest: int,
    engaged: Bools,
) -> None:
    """Viterbi's path through engagement, guessing, and patterns that repeat at up to `lags`."""
    states = lags + 2
    paths, labels = np.zeros(states), np.zeros(longest, np.int64)
    origins = np.zeros((longest, states), np.int64)
    for row in span(part, parts, len(nodes)):
        first, length = sheets.starts[row], sheets.starts[row + 1] - sheets.starts[row]
        for state in range(states):
            paths[state] = 0.0 if state == _ENGAGED else -_START
        leader = _ENGAGED
        for at in range(length):
            item, option = sheets.items[first + at], sheets.options[first + at]
            labels[at], usual = options.labels[item, option], logs[item, option, nodes[row]]
            # A key may itself repeat, so right answers are no sign of a pattern.
            repeated = 0.0 if options.right[item, option] else _REPEATED - usual
            switched, previous = paths[leader] - _SWITCH, leader
            leader = _ENGAGED
            for state in range(states):
                origins[at, state] = state if paths[state] >= switched else previous
                path, lag = max(paths[state], switched), state - _GUESSING
                if state == _GUESSING:
                    path += log_guessed[item, option] - usual
                elif 0 < lag <= at:
                    path += repeated if labels[at] == labels[at - lag] else _BROKEN
                paths[state] = path
                if path > paths[leader]:
                    leader = state
        for at in range(length - 1, -1, -1):
            engaged[first + at] = leader == _ENGAGED
            leader = origins[at, leader]


@helper
def _spread(chances: Floats, node: int, item: int) -> float:
    spread = 1.0
    for option in range(chances.shape[2]):
        spread -= chances[node, item, option] * chances[node, item, option]
    return spread


@serial
def expected_squares(sheets: Sheets, chances: Floats, nodes: Ints, out: Floats) -> None:
    """The sum of squares that each row's residuals are expected to have."""
    for row in range(len(nodes)):
        for cell in range(sheets.starts[row], sheets.starts[row + 1]):
            out[row] += _spread(chances, nodes[row], sheets.items[cell])


@serial
def residual_forms(
    sheets: Sheets, chances: Floats, nodes: Ints, matrices: Floats, masses: Floats, out: Floats
) -> None:
    """Rows of Σ rᵀMr, of Σ mass and of Σ rᵀr, over each person's items."""
    width = chances.shape[2]
    residual = np.zeros(width)
    for row in range(len(nodes)):
        form, mass, squares = 0.0, 0.0, 0.0
        for cell in range(sheets.starts[row], sheets.starts[row + 1]):
            item = sheets.items[cell]
            for option in range(width):
                chosen = option == sheets.options[cell]
                residual[option] = chosen - chances[nodes[row], item, option]
            for option in range(width):
                product = 0.0
                for other in range(width):
                    product += matrices[item, option, other] * residual[other]
                form += product * residual[option]
                squares += residual[option] * residual[option]
            mass += masses[item]
        out[0, row], out[1, row], out[2, row] = form, mass, squares


@serial
def residual_rows(
    sheets: Sheets,
    chances: Floats,
    nodes: Ints,
    scales: Floats,
    offsets: Ints,
    values: Floats,
    columns: Ints,
    starts: Ints,
) -> None:
    """Scaled residuals as compressed rows. Helmert's contrasts save a column of each item."""
    lengths = np.zeros(chances.shape[2])
    for option in range(1, len(lengths)):
        lengths[option] = 1 / math.sqrt(option * (option + 1))
    at = 0
    for row in range(len(nodes)):
        for cell in range(sheets.starts[row], sheets.starts[row + 1]):
            item, chosen = sheets.items[cell], sheets.options[cell]
            before = (chosen == 0) - chances[nodes[row], item, 0]
            for option in range(1, offsets[item + 1] - offsets[item] + 1):
                residual = (chosen == option) - chances[nodes[row], item, option]
                values[at] = (before - option * residual) * lengths[option] * scales[row]
                columns[at] = offsets[item] + option - 1
                before += residual
                at += 1
        starts[row + 1] = at
