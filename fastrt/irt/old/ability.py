"""Each person's ability: the posterior mean, or the root of an estimating equation."""

import math
from typing import TypeAlias

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import cell_item, is_sparse, row_cells
from fastrt.data.statuses import ALL_CORRECT, ALL_WRONG, NO_RESPONSES, NO_SOLUTION, OK
from fastrt.irt.old.quadrature import log_base, posterior
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel, helper, inlined
from fastrt.runtime.numerics import logistic, robust_weight, scratch, share
from fastrt.runtime.simd import LANES, lane_numbers, lane_sum, load, splat, where

MAP, ML, WLE = range(3)
# By item: slope, intercept, and 1 if it is in use.
Items: TypeAlias = tuple[Floats, Floats, Floats]
_SLOPE, _INTERCEPT, _ANSWER, _USED = range(4)


@helper
def _answered(cells: Layout, row: int, items: Items, found: Ints, person: Floats) -> int:
    """List a row's answered items in `found`, and their values in `person`."""
    slope, intercept, used = items
    start, width = row_cells(cells, row)
    count = np.uint64(0)
    for k in range(width):
        item, answer = np.uint64(cell_item(cells, start, k)), cells.values[np.uint64(start + k)]
        found[count], person[_ANSWER, count] = item, answer
        person[_SLOPE, count], person[_INTERCEPT, count] = slope[item], intercept[item]
        count += np.uint64((answer >= 0) & (used[item] > 0))
    for k in range(np.int64(count), np.int64(count) + LANES):
        person[_SLOPE, k] = person[_INTERCEPT, k] = person[_ANSWER, k] = 0.0
    return int(np.int64(count))


@inlined
def _complete_score(cells: Layout, row: int, columns: Floats) -> float:
    """Σ slope·y for a dense row that answers every item in use; otherwise NaN."""
    start, width = row_cells(cells, row)
    if is_sparse(cells) or start + width + LANES > len(cells.values):
        return np.nan
    score = splat(0.0)
    for k in range(0, width, LANES):
        answer = load(cells.values, start + k)
        term = where(answer < 0.0, np.nan, answer * load(columns, _SLOPE, k))
        score += where(load(columns, _USED, k) > 0.0, term, 0.0)
    return float(lane_sum(score))


@Kernel
def posterior_means(
    part: int, parts: int, cells: Layout, items: Items, table: Floats, out: Floats, tally: Ints
) -> None:
    """`out` gets the mean and standard deviation, and `tally` the answers and the status."""
    size = cells.longest + LANES
    person, columns, bases = scratch(4, size), scratch(4, size), scratch(3, table.shape[1])
    found, complete = np.empty(size, np.int32), 0
    for k in range(0 if is_sparse(cells) else cells.longest):
        item = found[complete] = cells.items[k]
        columns[_SLOPE, k], columns[_USED, k] = items[0][item], items[2][item]
        complete += items[2][item] > 0
    log_base(table, found, 0, complete, bases, 0)
    start, stop = share(part, parts, cells.rows)
    for row in range(start, stop):
        score, count, base = _complete_score(cells, row, columns), complete, 0
        if math.isnan(score):
            count, base, scores = _answered(cells, row, items, found, person), 1, splat(0.0)
            log_base(table, found, 0, count, bases, base)
            for k in range(0, count, LANES):
                scores += load(person, _SLOPE, k) * load(person, _ANSWER, k)
            score = lane_sum(scores)
        mean, variance, _, _ = posterior(table, bases, base, score, bases, 2)
        out[0, row], out[1, row] = (mean, math.sqrt(variance)) if count else (np.nan, np.nan)
        tally[0, row], tally[1, row] = count, OK if count else NO_RESPONSES


@helper
def _equation(
    person: Floats, count: int, theta: float, method: int, rule: int, tuning: float
) -> tuple[float, float, float, float]:
    """Its value, its expected and its observed rate of decline, and its variance."""
    pull = information = variance = skew = bend = splat(0.0)
    for k in range(0, count, LANES):
        slope = load(person, _SLOPE, k)
        logit = slope * theta + load(person, _INTERCEPT, k)
        right, weight = logistic(logit), robust_weight(logit, rule, tuning)
        spread = weight * slope * slope * right * (1.0 - right)
        pull += weight * slope * (load(person, _ANSWER, k) - right)
        information, variance = information + spread, variance + weight * spread
        skew += spread * slope * (1.0 - 2.0 * right)
        bend += spread * slope * slope * (1.0 - 6.0 * right * (1.0 - right))
    value, rate = lane_sum(pull), lane_sum(information)
    if method == MAP:
        return value - theta, rate + 1, rate + 1, lane_sum(variance) + 1
    if method == WLE:
        half = 0.5 * lane_sum(skew) / rate
        return value + half, rate, rate - 0.5 * lane_sum(bend) / rate + 2 * half * half, rate
    return value, rate, rate, lane_sum(variance)


@helper
def _root(
    person: Floats, count: int, theta: float, method: int, rule: int, tuning: float
) -> tuple[float, float]:
    """The root near `theta` and its standard error, or NaN. Newton's method, within a bracket."""
    low, high, last, last_value = -np.inf, np.inf, np.nan, np.nan
    # Robust equations have distant false roots, where their weights vanish.
    reach = 0.5 if rule else 2.0
    for _ in range(200):
        value, rate, decline, variance = _equation(person, count, theta, method, rule, tuning)
        if not rate > 0:
            break
        if rule:
            decline = (last_value - value) / (theta - last)
        step = value / (decline if decline > 0.05 * rate else rate)
        if abs(step) < 1e-8 or high - low < 1e-8:
            return theta + (step if abs(step) < 1e-8 else 0.0), math.sqrt(variance) / rate
        low, high = (theta, high) if value > 0 else (low, theta)
        last, last_value = theta, value
        theta += max(min(step, reach), -reach)
        if not low < theta < high:
            theta = 0.5 * (low + high)
    return np.nan, np.nan


@helper
def _person_fit(person: Floats, count: int, theta: float) -> tuple[float, float]:
    """Snijders' lz*, and its skewness: the logits lose their regression on the slopes."""
    information = covariance = splat(0.0)
    for k in range(0, count, LANES):
        slope = load(person, _SLOPE, k)
        logit = slope * theta + load(person, _INTERCEPT, k)
        spread = logistic(logit) * (1.0 - logistic(logit))
        information, covariance = (
            information + spread * slope * slope,
            covariance + spread * slope * logit,
        )
    regression = lane_sum(covariance) / lane_sum(information)
    total = second = third = splat(0.0)
    for k in range(0, count, LANES):
        logit = load(person, _SLOPE, k) * theta + load(person, _INTERCEPT, k)
        right = logistic(logit)
        weight = where(
            lane_numbers() < count - k, logit - regression * load(person, _SLOPE, k), 0.0
        )
        total += weight * (load(person, _ANSWER, k) - right)
        second += weight * weight * right * (1.0 - right)
        third += weight * weight * weight * right * (1.0 - right) * (1.0 - 2.0 * right)
    spread = math.sqrt(lane_sum(second))
    if not spread > 1e-6:
        return np.nan, np.nan
    return lane_sum(total) / spread, lane_sum(third) / spread**3


@Kernel
def roots(
    part: int,
    parts: int,
    cells: Layout,
    items: Items,
    settings: tuple[int, int, float],
    out: Floats,
    tally: Ints,
) -> None:
    """As `posterior_means`. If `out` has four rows, it also gets lz* and its skewness."""
    method, rule, tuning = settings
    person, found = scratch(4, cells.longest + LANES), np.empty(cells.longest + LANES, np.int32)
    start, stop = share(part, parts, cells.rows)
    for row in range(start, stop):
        count = _answered(cells, row, items, found, person)
        against = towards = 0
        for k in range(count if method == ML else 0):
            direction = person[_SLOPE, k] * (person[_ANSWER, k] - 0.5)
            against, towards = against + (direction < 0), towards + (direction > 0)
        theta = error = np.nan
        if count == 0:
            status = NO_RESPONSES
        elif (against == 0) != (towards == 0):
            status = ALL_CORRECT if towards else ALL_WRONG
        else:
            theta = _root(person, count, 0.0, MAP, 0, tuning)[0] if rule else 0.0
            theta, error = _root(person, count, theta, method, rule, tuning)
            status = NO_SOLUTION if math.isnan(theta) else OK
        out[0, row], out[1, row], tally[0, row], tally[1, row] = theta, error, count, status
        if len(out) == 4:
            out[2, row], out[3, row] = _person_fit(person, count, theta)
