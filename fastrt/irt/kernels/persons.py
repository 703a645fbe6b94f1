"""Posteriors person by person, for rows that each have their own prior in `Packed.tilts`."""

import math

import numpy as np

from fastrt.irt.kernels.items import Slots
from fastrt.irt.kernels.patterns import Outcomes, Packed
from fastrt.irt.kernels.posterior import BASE, WEIGHTS, Window
from fastrt.irt.kernels.runs import (
    count_row,
    departures_of,
    posterior,
    rebase,
    restore,
    rows_in,
    settle,
    typical_of,
)
from fastrt.irt.kernels.scores import Tables
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import Kernel, inlined
from fastrt.runtime.numerics import aligned_copy, scratch
from fastrt.runtime.simd import LANES, lane_sum, load, splat, store

MEAN, SD, SKEW, BEND = range(4)  # BEND is the norm of u² − 1 − SKEW·u, for the standard score u
_PRESENT, _FIRST, _SECOND = range(WEIGHTS + 1, WEIGHTS + 4)


@inlined
def _mean_and_sd(nodes: Floats, window: Window, total: float, work: Floats) -> tuple[float, float]:
    centre, first, second = nodes[(window.low + window.high) // 2], splat(0.0), splat(0.0)
    for node in range(window.low, window.high, LANES):
        offset = load(nodes, node) - centre
        first += load(work, WEIGHTS, node) * offset
        second += load(work, WEIGHTS, node) * offset * offset
    shift = lane_sum(first) / total
    return centre + shift, math.sqrt(max(lane_sum(second) / total - shift * shift, 1e-12))


@Kernel
def counts_and_moments(
    part: int,
    parts: int,
    packed: Packed,
    outcomes: Outcomes,
    masses: Floats,
    table: Floats,
    concave: bool,
    nodes: Floats,
    counts: Floats,
    found: Floats,
) -> None:
    """The E-step. `found` gets the posteriors' means, their SDs, and the log-likelihoods."""
    sums, changes, work = counts[part], aligned_copy(table), scratch(_PRESENT + 1, len(nodes))
    window = Window(0, LANES)
    for run in range(len(packed.first_row) - 1):
        rows = rows_in(packed, run, part, parts)
        if not len(rows):
            continue
        rebase(packed, outcomes, run, table, changes, work, BASE)
        settle(packed, outcomes, run, 1.0, work, _PRESENT, sums)
        for row in rows:
            window, total, top = posterior(packed, row, changes, window, concave, work)
            found[MEAN, row], found[SD, row] = _mean_and_sd(nodes, window, total, work)
            found[-1, row] = top + math.log(total)
            count_row(packed, row, window, masses[row] / total, work, _PRESENT, sums)
        settle(packed, outcomes, run, -1.0, work, _PRESENT, sums)
        restore(packed, outcomes, run, table, changes)


@inlined
def _weigh_polynomials(
    nodes: Floats, window: Window, total: float, work: Floats
) -> tuple[float, float, float, float]:
    """Scale the weights to a sum of 1, and multiply them by the posterior's first two orthonormal
    polynomials. Returns its shape."""
    mean, sd = _mean_and_sd(nodes, window, total, work)
    third = fourth = splat(0.0)
    for node in range(window.low, window.high, LANES):
        weight, u = load(work, WEIGHTS, node) * (1 / total), (load(nodes, node) - mean) * (1 / sd)
        store(weight, work, WEIGHTS, node)
        store(weight * u, work, _FIRST, node)
        third, fourth = third + weight * u * u * u, fourth + weight * u * u * u * u
    skew = lane_sum(third)
    bend = math.sqrt(max(lane_sum(fourth) - 1 - skew * skew, 1e-12))
    for node in range(window.low, window.high, LANES):
        u = (load(nodes, node) - mean) * (1 / sd)
        second = load(work, _FIRST, node) * (u - skew) - load(work, WEIGHTS, node)
        store(second * (1 / bend), work, _SECOND, node)
    return mean, sd, skew, bend


@inlined
def _project(
    outcome: int,
    item: int,
    slots: Slots,
    lines: Floats,
    window: Window,
    work: Floats,
    row: int,
    out: Floats,
) -> None:
    line = slots.first_line[np.uint64(outcome)]
    for slot in range(np.uint64(slots.first[item]), np.uint64(slots.first[item + 1])):
        mean = first = second = splat(0.0)
        for node in range(window.low, window.high, LANES):
            score = load(lines, line, node)
            mean += score * load(work, WEIGHTS, node)
            first += score * load(work, _FIRST, node)
            second += score * load(work, _SECOND, node)
        at, line = np.uint64(row), line + 1
        out[0, at, slot], out[1, at, slot] = lane_sum(mean), lane_sum(first)
        out[2, at, slot] = lane_sum(second)


@Kernel
def project_scores(
    part: int,
    parts: int,
    packed: Packed,
    outcomes: Outcomes,
    slots: Slots,
    tables: Tables,
    nodes: Floats,
    chunk: int,
    chunks: int,
    shapes: Floats,
    scores: Floats,
) -> None:
    """For one of so many equal `chunks` of rows: the posteriors' `shapes`, and by row and item
    parameter, the score's mean and its covariances with two orthonormal polynomials."""
    table, window = tables.log_chances, Window(0, LANES)
    changes, work = aligned_copy(table), scratch(_SECOND + 1, len(nodes))
    departed = np.zeros(len(outcomes.first), np.int64)  # by item, the last row that did, plus one
    offset = (len(packed.first_departure) - 1) * chunk // chunks
    for run in range(len(packed.first_row) - 1):
        rows = rows_in(packed, run, chunk * parts + part, chunks * parts)
        if not len(rows):
            continue
        rebase(packed, outcomes, run, table, changes, work, BASE)
        for row in rows:
            window, total, _ = posterior(packed, row, changes, window, tables.concave, work)
            shape, at = _weigh_polynomials(nodes, window, total, work), row - offset
            shapes[MEAN, at], shapes[SD, at], shapes[SKEW, at], shapes[BEND, at] = shape
            for departure in departures_of(packed, row):
                outcome = packed.departures[departure]
                item = outcomes.items[outcome]
                departed[item] = row + 1
                _project(outcome, item, slots, tables.lines, window, work, at, scores)
            for usual in typical_of(packed, run):
                outcome = packed.typical[usual]
                item = outcomes.items[outcome]
                if departed[item] != row + 1:
                    _project(outcome, item, slots, tables.lines, window, work, at, scores)
        restore(packed, outcomes, run, table, changes)
