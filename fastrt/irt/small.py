"""The likelihood of a sample so small that one compiled call does all of its sums."""

import math
from functools import partial

import numpy as np

from fastrt.estimation.kernels.secants import MEMORY
from fastrt.estimation.optimize import Ascent, Point
from fastrt.irt.kernels.climb import State, Task, climb
from fastrt.irt.likelihood import Likelihood, Terms, Totals
from fastrt.irt.patterns import Patterns
from fastrt.irt.sums import table_parts
from fastrt.model.items import Items
from fastrt.model.normal import LOG_SD, MEAN
from fastrt.model.parameters import ParameterMap
from fastrt.runtime.arrays import Floats, frozen
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.numerics import aligned_zeros

_MOST_OUTCOMES = 400  # Beyond this, the tables are worth sharing among the cores.
_NEAR = 0.05  # A grid is as good for parameters that differ by a few times this.
_NO_HISTORY = np.zeros((0, 2, 0))


class SmallLikelihood(Likelihood):
    """For one block of persons from a standard normal population."""

    def _prepare(self, x: Floats) -> tuple[Task, State]:
        design, values = self.design, self.map.values(x)
        [block] = self.blocks.inputs
        if self.prior is None:
            centre: Floats = np.zeros(values.shape)
            precision: Floats = np.zeros(values.shape)
        else:
            centre, precision = map(self.map.spread, self.prior)
        # The population's values are fixed, so this adds to their information alone.
        mass = block.counts.dot(block.weights)
        precision[-1, MEAN], precision[-1, LOG_SD] = mass, 2 * mass
        nodes, population = design.grid(frozen(values), self.longest, self.fineness)
        task = Task(
            design.formulas,
            design.slots,
            design.outcomes,
            block.packed,
            self.items.concave,
            block.counts * block.weights,
            nodes,
            population,
            centre,
            precision,
            design.unit_moves,
            self.bounds,
            self.ridge,
            self.reliability,
        )
        outcomes = len(design.outcomes.items)
        tables = aligned_zeros(3 * outcomes, len(nodes)).reshape(3, outcomes, -1)
        blocks = np.zeros((*values.shape, values.shape[1]))
        step, gradient = np.zeros(len(x)), np.empty(len(x))
        return task, State(x.copy(), step, gradient, values, tables[0], tables[1:], blocks)

    def _point(self, task: Task, state: State, value: float) -> Point:
        tables = frozen(state.table), frozen(state.counts[0])
        terms = Terms(frozen(state.values), task.nodes, *tables, state.blocks)
        return Point(state.x, value, state.gradient, partial(self._em_step, terms), terms)

    def rough(self, x: Floats) -> Point | None:
        task, state = self._prepare(x)
        _, value, _, _ = climb(task, state, _NO_HISTORY, 0, 0.0, 0)
        return None if math.isnan(value) else self._point(task, state, value)

    def ascend(self, x: Floats, tolerance: float, steps: int) -> Ascent:
        """In legs, each on the grid that suits its start, until one ends near its start."""
        history, count, aim = np.empty((MEMORY, 2, len(x))), 0, max(tolerance, _NEAR)
        start, left = x, steps
        while left > 0:
            task, state = self._prepare(x)
            converged, value, taken, count = climb(task, state, history, count, aim, left)
            if not converged:
                x = state.x
                break
            distances, x = np.abs(state.x - x), state.x + state.step
            if aim == tolerance and not np.count_nonzero(distances > 3 * _NEAR):
                return Ascent(x, self._point(task, state, value), True)
            aim, left = tolerance, left - taken - 1
        if (point := self.rough(x)) is None:  # The last step was never tried.
            return super().ascend(start, tolerance, steps)
        return Ascent(x, point, False)


def likelihood_of(
    blocks: Blocks[Patterns],
    totals: Totals,
    items: Items,
    parameters: ParameterMap,
    weighted: bool,
    fineness: float,
) -> Likelihood:
    """The kind that suits the sample."""
    small = (
        blocks.single
        and not blocks.steps
        and len(totals.tallies) < _MOST_OUTCOMES
        and table_parts(next(iter(blocks.inputs)), totals.tallies) == 1
        and not np.count_nonzero(parameters.free[len(items) :])
    )
    kind = SmallLikelihood if small else Likelihood
    return kind(blocks, totals, items, parameters, weighted, fineness)
