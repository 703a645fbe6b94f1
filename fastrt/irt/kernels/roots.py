"""Each person's ability as the root of an estimating equation, and how well their answers fit."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import cell_item, row_cells
from fastrt.data.statuses import ALL_CORRECT, ALL_WRONG, NO_RESPONSES, NO_SOLUTION, OK
from fastrt.irt.kernels.equations import (
    SCORE,
    SLOPE,
    Moments,
    Person,
    Shapes,
    Sums,
    general_moments,
    general_sums,
    logistic_moments,
    logistic_sums,
    new_shapes,
)
from fastrt.irt.kernels.panels import Panels, covers, panel_moments, panel_sums, robust_sums
from fastrt.model.items import Formulas
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel, helper, inlined
from fastrt.runtime.numerics import scratch, span
from fastrt.runtime.simd import LANES, lane_sum, store

MAP, ML, WLE = range(3)
_FARTHEST = 200.0
# None for a test of 2PL items alone, for which Numba then leaves the general way uncompiled.
General: TypeAlias = Panels | None


class Parameters(NamedTuple):
    """By item."""

    constants: Floats  # a row like a column of `Person.cells`, with the top score under SCORE
    shapes: Ints  # −1 if it is set aside
    examples: Ints  # by shape, one of its items in the formulas
    offsets: Floats  # see `Shapes`


class Equation(NamedTuple):
    kind: int
    rule: int  # the robust weight function
    tuning: float
    mean: float  # of the prior
    precision: float


@inlined
def _sums(
    person: Person, shapes: Shapes, general: General, theta: float, rule: int, tuning: float
) -> Sums:
    if general is None:
        return logistic_sums(person, theta, rule, tuning)
    if not covers(general, theta):
        return general_sums(person, shapes, theta, rule, tuning)
    if rule:
        return robust_sums(person, general, theta, rule, tuning)
    return panel_sums(person, general, theta)


@inlined
def _moments(
    person: Person, shapes: Shapes, general: General, theta: float, regression: float
) -> Moments:
    if general is None:
        return logistic_moments(person, theta, regression)
    if covers(general, theta):
        return panel_moments(person, general, theta, regression)
    return general_moments(person, shapes, theta, regression)


@helper
def _gather(
    cells: Layout, row: int, parameters: Parameters, person: Person
) -> tuple[int, bool, bool]:
    """Returns the number of answers, and whether any holds θ back from +∞, and from −∞."""
    constants, (start, width) = parameters.constants, row_cells(cells, row)
    answers, holds_above, holds_below = 0, False, False
    for shape in range(len(person.counts)):
        own, count = person.cells[shape], np.uint64(0)
        for k in range(width):
            item, score = np.uint64(cell_item(cells, start, k)), cells.values[np.uint64(start + k)]
            for line in range(np.uint64(constants.shape[1])):
                own[line, count] = constants[item, line]
            own[SCORE, count] = score
            taken = (score >= 0) & (parameters.shapes[item] == shape)
            slope, short = constants[item, SLOPE], score < constants[item, SCORE]
            holds_above |= taken & (((slope > 0) & short) | ((slope < 0) & (score > 0)))
            holds_below |= taken & (((slope < 0) & short) | ((slope > 0) & (score > 0)))
            count += np.uint64(taken)
        for line in range(constants.shape[1]):
            store(0.0, own, line, count)
        person.counts[shape], answers = count, answers + int(np.int64(count))
    return answers, holds_above, holds_below


@helper
def _root(
    person: Person, shapes: Shapes, general: General, theta: float, equation: Equation
) -> tuple[float, float]:
    """The root near `theta` and its standard error, or NaN. Secant steps, within a bracket."""
    low, high, last, last_value = -np.inf, np.inf, np.nan, np.nan
    # Robust equations have distant false roots, where their weights vanish.
    reach, prior = (
        0.5 if equation.rule else 2.0,
        equation.precision if equation.kind == MAP else 0.0,
    )
    for _ in range(200):
        sums = _sums(person, shapes, general, theta, equation.rule, equation.tuning)
        value, rate = sums.pull - prior * (theta - equation.mean), sums.information + prior
        if not (rate > 1e-100 and abs(theta) < _FARTHEST):
            break
        if equation.kind == WLE:
            value += 0.5 * sums.skew / rate
        # Only for the 2PL's plain equations is the information their exact rate of decline.
        exact = general is None and equation.kind != WLE and not equation.rule
        decline = rate if exact else (last_value - value) / (theta - last)
        step = value / (decline if decline > 0.05 * rate else rate)
        if abs(step) < 1e-8 or high - low < 1e-8:
            return theta + (step if abs(step) < 1e-8 else 0.0), math.sqrt(
                sums.variance + prior
            ) / rate
        low, high = (theta, high) if value > 0 else (low, theta)
        last, last_value = theta, value
        theta += max(min(step, reach), -reach)
        if not low < theta < high:
            theta = 0.5 * (low + high)
    return np.nan, np.nan


@helper
def _person_fit(
    person: Person, shapes: Shapes, general: General, theta: float
) -> tuple[float, float]:
    """Snijders' lz* and its skewness: the log-chances lose their regression on their slopes."""
    if math.isnan(theta):
        return np.nan, np.nan
    first = _moments(person, shapes, general, theta, 0.0)
    regression = lane_sum(first.products) / lane_sum(first.information)
    spread = math.sqrt(lane_sum(first.squares) - regression * lane_sum(first.products))
    if not spread > 1e-6:
        return np.nan, np.nan
    cubes = lane_sum(_moments(person, shapes, general, theta, regression).cubes)
    return (
        lane_sum(first.residual) - regression * lane_sum(first.pull)
    ) / spread, cubes / spread**3


@Kernel
def roots(
    part: int,
    parts: int,
    cells: Layout,
    parameters: Parameters,
    formulas: Formulas,
    general: General,
    shared: Equation,
    priors: Floats,
    out: Floats,
    tally: Ints,
) -> None:
    """As `posterior_means`. If `out` has four rows, it also gets lz* and its skewness.

    `priors` is empty, or has each person's own mean and precision.
    """
    kinds, lines = len(parameters.examples), parameters.constants.shape[1]
    space = scratch(kinds * lines, cells.longest + LANES)[: kinds * lines]
    person = Person(space.reshape(kinds, lines, space.shape[1]), np.zeros(kinds, np.int64))
    shapes = new_shapes(formulas, parameters.examples, parameters.offsets)
    equation, mode = shared, Equation(MAP, 0, shared.tuning, shared.mean, shared.precision)
    for row in span(part, parts, cells.rows):
        if priors.size:
            equation = Equation(MAP, 0, shared.tuning, priors[0, row], priors[1, row])
        count, holds_above, holds_below = _gather(cells, row, parameters, person)
        theta = error = np.nan
        if count == 0:
            status = NO_RESPONSES
        elif equation.kind == ML and holds_above != holds_below:
            status = ALL_CORRECT if holds_below else ALL_WRONG
        else:
            theta = (
                _root(person, shapes, general, equation.mean, mode)[0]
                if equation.rule
                else equation.mean
            )
            theta, error = _root(person, shapes, general, theta, equation)
            status = NO_SOLUTION if math.isnan(theta) else OK
        out[0, row], out[1, row], tally[0, row], tally[1, row] = theta, error, count, status
        if len(out) == 4:
            out[2, row], out[3, row] = _person_fit(person, shapes, general, theta)
