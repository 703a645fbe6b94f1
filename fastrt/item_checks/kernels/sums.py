"""Sums by item over persons. Cells lie row by row, and `masses` has a column for each power of the
sampling weight, from 0 to 2."""

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import cell_item, row_cells
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import serial

STRAY = 3.0


@serial
def add_scores(cells: Layout, masses: Floats, sums: Floats) -> float:
    """Add the three masses, and the weighted code and its square. Return the weight of those who
    answered anything."""
    anything = 0.0
    for row in range(cells.rows):
        start, length = row_cells(cells, row)
        count, weight, squared, answered = masses[row, 0], masses[row, 1], masses[row, 2], False
        for k in range(length):
            code = cells.values[np.uint64(start + k)]
            if code >= 0:
                item, answered = np.uint64(cell_item(cells, start, k)), True
                sums[item, 0] += count
                sums[item, 1] += weight
                sums[item, 2] += squared
                sums[item, 3] += weight * code
                sums[item, 4] += weight * code * code
        anything += weight * answered
    return anything


@serial
def find_rests(cells: Layout, means: Floats, signs: Floats, traits: Ints, rests: Floats) -> None:
    """For each answer, the mean signed distance of the person's other answers on its trait from
    their items' means; or NaN."""
    totals, others = np.zeros(traits.max() + 1), np.zeros(traits.max() + 1)
    for row in range(cells.rows):
        start, length = row_cells(cells, row)
        for trait in range(len(totals)):
            total, count = 0.0, 0
            for k in range(length):
                code = cells.values[np.uint64(start + k)]
                item = np.uint64(cell_item(cells, start, k))
                if code >= 0 and traits[item] == trait:
                    total += signs[item] * (code - means[item])
                    count += 1
            totals[trait], others[trait] = total, count - 1 if count > 1 else np.nan
        for k in range(length):
            place, item = np.uint64(start + k), np.uint64(cell_item(cells, start, k))
            code, own = cells.values[place], np.uint64(traits[item])
            rest = (totals[own] - signs[item] * (code - means[item])) / others[own]
            rests[place] = rest if code >= 0 else np.nan


@serial
def add_rests(
    cells: Layout, rests: Floats, chosen: Ints, masses: Floats, sums: Floats, options: Floats
) -> None:
    """Add `classical.Rests`. Unless `chosen` is empty, add by option too: the count and weight of
    all answers, and the weight and the weighted rest of those that have one."""
    for row in range(cells.rows):
        start, length = row_cells(cells, row)
        count, weight, squared = masses[row, 0], masses[row, 1], masses[row, 2]
        for k in range(length):
            place, item = np.uint64(start + k), np.uint64(cell_item(cells, start, k))
            code, rest = cells.values[place], rests[place]
            if not np.isnan(rest):
                sums[item, 0] += weight
                sums[item, 1] += squared
                sums[item, 2] += weight * code
                sums[item, 3] += weight * code * code
                sums[item, 4] += weight * rest
                sums[item, 5] += weight * rest * rest
                sums[item, 6] += weight * rest * code
            if len(chosen) and code >= 0:
                option = np.uint64(chosen[place])
                options[item, option, 0] += count
                options[item, option, 1] += weight
                if not np.isnan(rest):
                    options[item, option, 2] += weight
                    options[item, option, 3] += weight * rest


@serial
def add_residuals(
    residuals: Layout, hidden: Floats, alpha: Floats, doubt: Floats, masses: Floats, sums: Floats
) -> None:
    """Add the three masses; then, weighted, four powers of the residual over √(1 − leverage),
    whether that is stray, and 1 − leverage.

    `doubt` is the variance of each person's speed. `hidden` is empty, or by cell the variance that
    censoring hides, in log seconds.
    """
    # Roots are slow, and complete rows all have the same doubt.
    last_doubt, shares, roots = alpha * np.nan, alpha.copy(), alpha.copy()
    for row in range(residuals.rows):
        start, length = row_cells(residuals, row)
        count, weight, squared = masses[row, 0], masses[row, 1], masses[row, 2]
        if np.isnan(doubt[row]):
            continue
        for k in range(length):
            place, item = np.uint64(start + k), np.uint64(cell_item(residuals, start, k))
            if np.isnan(residuals.values[place]):
                continue
            if last_doubt[item] != doubt[row]:
                shares[item] = max(1 - alpha[item] * alpha[item] * doubt[row], 1e-12)
                last_doubt[item], roots[item] = doubt[row], 1 / np.sqrt(shares[item])
            z, own, variance = residuals.values[place] * roots[item], shares[item], 0.0
            if len(hidden):
                variance = hidden[place] * alpha[item] * alpha[item] / own
            square = z * z
            sums[item, 0] += count
            sums[item, 1] += weight
            sums[item, 2] += squared
            sums[item, 3] += weight * z
            sums[item, 4] += weight * (square + variance)
            sums[item, 5] += weight * z * (square + 3 * variance)
            sums[item, 6] += weight * (square * square + variance * (6 * square + 3 * variance))
            sums[item, 7] += weight * (abs(z) > STRAY)
            sums[item, 8] += weight * own
