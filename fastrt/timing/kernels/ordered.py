"""Speed that discounts a shifted start, a shifted end, or both.

The hypotheses are: no shift, a steady trend, scattered shifts, and a block at the start, the end
or both, shifted by δ ~ N(0, ω²). With τ integrated out, a contrast whose pull is C and whose
precision is W has the Bayes factor exp(C² / (2(W + 1/ω²))) / √(1 + ω²W). Two blocks are weighed as
the best single block times a second one given it. A cell's trust is the posterior probability that
no block holds it, and bisquare then runs with its weights multiplied by the trust.

Stray times must not pass for blocks. So the hypotheses see times pulled towards their neighbours,
and their evidence is divided by the person's variance from item to item.
"""

import math
from typing import NamedTuple

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.tiles import Tile, load_tile, longest_times, new_tile
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel, helper, inlined
from fastrt.runtime.numerics import exp, scratch, share
from fastrt.runtime.simd import LANES, Vec, load, maximum, minimum, splat, sqrt, store, where
from fastrt.timing.kernels.contrasts import split_precision, trend
from fastrt.timing.kernels.speed import (
    Outputs,
    Settings,
    begin,
    iterate,
    variance,
    write_details,
    write_persons,
)

_SHIFT_VARIANCE = 1.0
_LONGEST_BLOCK = 0.45  # of a person's times
_LONGEST_PAIR = 0.65
# Prior odds against no shift.
_BLOCK_ODDS = 0.6  # at each end
_SECOND_BLOCK_ODDS = 0.3
_TREND_ODDS = 0.6
_SPIKE = 2.5
_CALM_VARIANCE = 1.2
# A jump is a step between neighbours of over 2.5 standard deviations. Scattered shifts make 25%
# of steps jump, and a few strays or blocks 4%.
_JUMP = 2.5**2
_JUMP_EVIDENCE, _STEP_EVIDENCE = math.log(0.25 / 0.04), math.log(0.75 / 0.96)
_MOST_SCATTERED = 60.0


class Splits(NamedTuple):
    """For the split after each cell: its posterior weight, and what it implies."""

    weights: Floats
    speeds: Floats
    variances: Floats


@helper
def _despike(tile: Tile, width: int, count: Vec, mean: Vec, calm: Floats) -> tuple[Vec, Vec]:
    """Fill `calm` with the pulled-in gaps.

    Returns the factor on the evidence, and the log Bayes factor of scattered shifts.
    """
    gaps, alphas = tile.gaps, tile.alphas
    neighbour = mean
    for k in range(width):
        store(neighbour, calm, k)
        neighbour = where(load(alphas, k) > 0.0, load(gaps, k), neighbour)
    neighbour, last_variance = mean, splat(np.inf)
    steps = jumps = splat(0.0)
    for k in range(width - 1, -1, -1):
        gap, used, spread = load(gaps, k), load(alphas, k) > 0.0, 1.0 / load(alphas, k)
        low = minimum(load(calm, k), neighbour) - _SPIKE * spread
        high = maximum(load(calm, k), neighbour) + _SPIKE * spread
        store(minimum(maximum(gap, low), high), calm, k)
        precision = 1.0 / (spread * spread + last_variance)
        step = (gap - neighbour) * (gap - neighbour) * precision
        steps += minimum(step, 25.0)
        jumps += where(step > _JUMP, 1.0, 0.0)
        neighbour = where(used, gap, neighbour)
        last_variance = where(used, spread * spread, last_variance)
    scattered = jumps * _JUMP_EVIDENCE + (count - 1.0 - jumps) * _STEP_EVIDENCE
    return minimum(_CALM_VARIANCE * (count - 1.0) / steps, 1.0), minimum(scattered, _MOST_SCATTERED)


@inlined
def _evidence(pull: Vec, precision: Vec, temper: Vec) -> tuple[Vec, Vec]:
    """A Bayes factor, as an exponent and the square of the factor before it."""
    shrink = 1.0 / (1.0 + _SHIFT_VARIANCE * temper * precision)
    return 0.5 * _SHIFT_VARIANCE * temper * temper * pull * pull * shrink, shrink


@helper
def _weigh(
    calm: Floats,
    alphas: Floats,
    width: int,
    count: Vec,
    kept: tuple[Vec, Vec],
    longest: tuple[Vec, Vec],
    temper: Vec,
    splits: Splits,
) -> tuple[Vec, Vec, Vec, Vec]:
    """Weigh every block at the start or end of the times whose rank is in (`kept`].

    `longest` bounds the blocks at each end. Returns the best split's rank, the log of the factor
    taken out of the weights, and the mean and Σα² of the kept times.
    """
    weights, speeds, variances = splits.weights, splits.speeds, splits.variances
    seen = information = mean = splat(0.0)
    for k in range(width):
        seen = where(load(alphas, k) > 0.0, seen + 1.0, seen)
        precision = where((seen > kept[0]) & (seen <= kept[1]), load(alphas, k), 0.0)
        store(precision * precision, weights, k)
        information += precision * precision
        mean += precision * precision * load(calm, k)
    mean = mean / information
    seen = pull = before = best = splat(0.0)
    top = splat(-1.0)
    for k in range(width):
        seen = where(load(alphas, k) > 0.0, seen + 1.0, seen)
        precision = load(weights, k)
        pull += precision * (load(calm, k) - mean)
        before += precision
        at_start = seen <= longest[0]
        possible = (precision > 0.0) & (at_start | (count - seen <= longest[1])) & (seen < count)
        exponent, shrink = _evidence(pull, split_precision(before, information), temper)
        better = possible & (exponent > top)
        top, best = where(better, exponent, top), where(better, seen, best)
        store(where(possible, shrink, 0.0), weights, k)
        store(exponent, speeds, k)
        store(where(at_start, before - information, before), variances, k)
    pull = splat(0.0)
    seen = splat(0.0)
    for k in range(width):
        seen = where(load(alphas, k) > 0.0, seen + 1.0, seen)
        inside = (seen > kept[0]) & (seen <= kept[1])
        pull += where(inside, load(alphas, k) * load(alphas, k) * (load(calm, k) - mean), 0.0)
        possible = load(weights, k) > 0.0
        store(where(possible, sqrt(load(weights, k)) * exp(load(speeds, k) - top), 0.0), weights, k)
        signed = where(possible, 1.0 / load(variances, k), 0.0)
        store(mean + pull * signed, speeds, k)
        store(signed, variances, k)
    return best, top, mean, information


@helper
def _totals(splits: Splits, width: int, centre: Vec) -> tuple[Vec, Vec, Vec, Vec]:
    """The weight of blocks at the start and at the end, and Σ weight × E(τ − centre)^(1, 2).

    The variances of blocks at the start are stored negated.
    """
    weights, speeds, variances = splits.weights, splits.speeds, splits.variances
    start = end = first = second = splat(0.0)
    for k in range(width):
        weight, offset, signed = load(weights, k), load(speeds, k) - centre, load(variances, k)
        start += where(signed < 0.0, weight, 0.0)
        end += where(signed > 0.0, weight, 0.0)
        first += weight * offset
        second += weight * (offset * offset + maximum(signed, -signed))
    return start, end, first, second


@helper
def _distrust(
    splits: Splits, width: int, start: Vec, scale: tuple[Vec, Vec], trust: Floats
) -> None:
    """Take from each cell's trust the scaled weight of the blocks that hold it."""
    weights, variances = splits.weights, splits.variances
    holding = start * scale[0]
    for k in range(width):
        store(maximum(load(trust, k) - holding, 0.0), trust, k)
        holding += load(weights, k) * where(load(variances, k) < 0.0, -scale[0], scale[1])


@helper
def _posterior(
    tile: Tile,
    width: int,
    count: Vec,
    mean: Vec,
    space: tuple[Splits, Splits, Floats],
    trust: Floats,
) -> Vec:
    """Fill `trust`. Returns the posterior variance of τ."""
    single, double, calm = space
    alphas = tile.alphas
    temper, scattered = _despike(tile, width, count, mean, calm)
    longest = _LONGEST_BLOCK * count
    nothing = splat(0.0)
    best, top, mean, information = _weigh(
        calm, alphas, width, count, (nothing, count), (longest, longest), temper, single
    )
    opens = best <= longest
    room = minimum(_LONGEST_PAIR * count - where(opens, best, count - best), longest)
    kept = where(opens, best, 0.0), where(opens, count, best)
    others = where(opens, 0.0, room), where(opens, room, 0.0)
    _, second_top, _, _ = _weigh(calm, alphas, width, count, kept, others, temper, double)

    pull, spread, _ = trend(calm, alphas, width, information, mean)
    exponent, shrink = _evidence(pull / count, spread / (count * count), temper)
    drifting = _TREND_ODDS * sqrt(shrink) * exp(exponent - top)
    plain = exp(-top) + exp(scattered - top) + drifting
    # Under a trend, τ is as uncertain as it is variable.
    wander = drifting * pull * pull / (spread * information)
    start, end, first, second = _totals(single, width, mean)
    next_start, next_end, next_first, next_second = _totals(double, width, mean)
    one = _BLOCK_ODDS / longest
    further = _SECOND_BLOCK_ODDS / longest * exp(second_top)
    two = one * where(opens, start, end) * further
    scale = 1.0 / (plain + one * (start + end) + two * (next_start + next_end))

    for k in range(width):
        store(1.0, trust, k)
    alone, paired = one * scale, one * scale * (1.0 + further * (next_start + next_end))
    _distrust(
        single, width, start, (where(opens, paired, alone), where(opens, alone, paired)), trust
    )
    _distrust(double, width, next_start, (two * scale, two * scale), trust)
    offset = scale * (one * first + two * next_first)
    squares = scale * (plain / information + wander + one * second + two * next_second)
    return squares - offset * offset


@Kernel
def ordered_speeds(
    part: int,
    parts: int,
    cells: Layout,
    alpha: Floats,
    beta: Floats,
    chosen: tuple[int, float, float, int, float],
    arrays: tuple[Floats, Ints, Floats],
) -> None:
    settings, out = Settings(*chosen), Outputs(*arrays)
    tile, state, size = new_tile(cells), scratch(LANES, LANES), cells.longest
    single = Splits(scratch(size, LANES), scratch(size, LANES), scratch(size, LANES))
    double = Splits(scratch(size, LANES), scratch(size, LANES), scratch(size, LANES))
    space, trust = (single, double, scratch(size, LANES)), scratch(size, LANES)
    start, stop = share(part, parts, cells.rows)
    for first in range(start, stop, LANES):
        width, status, count, information, tau_ml = load_tile(cells, first, alpha, beta, tile)
        store(longest_times(cells, tile), out.numbers, 3, first)
        doubt = _posterior(tile, width, count, tau_ml, space, trust)
        enough = _LONGEST_BLOCK * count >= 1.0
        pull = mass = splat(0.0)
        for k in range(width):
            store(where(enough, load(trust, k), 1.0), trust, k)
            weight = load(trust, k) * load(tile.alphas, k) * load(tile.alphas, k)
            pull, mass = pull + weight * load(tile.gaps, k), mass + weight
        begin(state, pull / mass, information, status, settings.rule)
        iterate(tile, trust, width, state, settings, 0)
        robust = variance(state, settings)
        total = where(enough, maximum(robust, doubt), robust)
        write_persons(first, state, total, tau_ml, count, out)
        if out.details.size:
            write_details(cells, first, tile, trust, width, settings, out)
