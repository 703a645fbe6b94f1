"""The parameter-expanded EM step, compiled because small fits take dozens a millisecond."""

import numpy as np

from fastrt.irt.kernels.items import Slots
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import allocating, helper, serial


@helper
def _solve_block(system: Floats, size: int, kept: float) -> None:
    """Gauss–Jordan on a positive definite matrix, whose column `size` becomes the solution.

    The first unknown has only the share `kept` of the curvature that the others leave it.
    """
    for pivot in range(size - 1, -1, -1):
        scale = 1 / (system[pivot, pivot] * (1.0 if pivot else kept))
        for column in range(size + 1):
            system[pivot, column] *= scale
        for row in range(size):
            factor = system[row, pivot] if row != pivot else 0.0
            for column in range(size + 1):
                system[row, column] -= factor * system[pivot, column]


@allocating
def expanded_step(
    slots: Slots,
    blocks: Floats,
    moves: Floats,
    precision: Floats,
    ridge: float,
    reliability: float,
    vector: Floats,
) -> Floats:
    """`vector` times a rough inverse of the information.

    That is each item's own block, plus the directions in which EM crawls. Each of `moves` changes
    the values as shifting or stretching the trait does, and only those held fixed resist it,
    with the prior, whose `precision` is by value or empty.
    EM overrates what is known of a slope, whose regressor has only this `reliability`.
    """
    width, step = blocks.shape[1], np.zeros(len(vector))
    system, fixed = np.empty((width, width + 1)), np.empty(width)
    for item in range(len(blocks)):
        first, size = slots.first[item], slots.first[item + 1] - slots.first[item]
        for row in range(size):
            for column in range(size):
                system[row, column] = blocks[
                    item, slots.columns[first + row], slots.columns[first + column]
                ]
            system[row, row] += ridge
            system[row, size] = vector[slots.places[first + row]]
        has_slope = size > 0 and slots.columns[first] == 0
        _solve_block(system, size, reliability if has_slope else 1.0)
        for row in range(size):
            step[slots.places[first + row]] += system[row, size]
    for move in moves:
        along, resistance = 0.0, ridge
        for item in range(len(blocks)):
            for column in range(width):
                fixed[column] = move[item, column]
            for slot in range(slots.first[item], slots.first[item + 1]):
                along += fixed[slots.columns[slot]] * vector[slots.places[slot]]
                if len(precision):
                    column = slots.columns[slot]
                    resistance += precision[item, column] * fixed[column] ** 2
                fixed[slots.columns[slot]] = 0.0
            for row in range(width):
                for column in range(width):
                    resistance += fixed[row] * blocks[item, row, column] * fixed[column]
        for item in range(len(blocks)):
            for slot in range(slots.first[item], slots.first[item + 1]):
                step[slots.places[slot]] += move[item, slots.columns[slot]] * along / resistance
    return step


em_step = serial(expanded_step)
