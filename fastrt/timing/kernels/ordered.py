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
from typing import Any, NamedTuple

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.tiles import Tile, load_tile, longest_times, new_tile
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel, allocating, helper, inlined
from fastrt.runtime.numerics import exp, scratch, share
from fastrt.runtime.simd import (
    LANES,
    Vec,
    absolute,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    where,
)
from fastrt.timing.kernels.censored import censor, impute, new_beyond, withdraw
from fastrt.timing.kernels.contrasts import split_precision, trend
from fastrt.timing.kernels.scatter import Scaling
from fastrt.timing.kernels.speed import (
    Outputs,
    Settings,
    begin,
    own_factor,
    reweight,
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
    exponents: Floats  # of the Bayes factor
    pulls: Floats  # Σα²(gap − mean) up to the split
    rests: Floats  # Σα² outside the block: negated if that is at the start, 0 if there is none


@allocating
def _new_splits(size: int) -> Splits:
    return Splits(
        scratch(size, LANES), scratch(size, LANES), scratch(size, LANES), scratch(size, LANES)
    )


@helper
def _despike(tile: Tile, width: int, count: Vec, mean: Vec, calm: Floats) -> tuple[Vec, Vec]:
    """Fill `calm` with the pulled-in gaps.

    Returns the factor on the evidence, and the log Bayes factor of scattered shifts.
    """
    gaps, alphas = tile.gaps, tile.alphas
    neighbour, last_precision = mean, splat(0.0)
    steps = jumps = splat(0.0)
    for k in range(width):
        store(neighbour, calm, k)
        gap, precision = load(gaps, k), load(alphas, k) * load(alphas, k)
        joint = maximum(precision * last_precision / (precision + last_precision), 0.0)
        step = (gap - neighbour) * (gap - neighbour) * joint
        steps += minimum(step, 25.0)
        jumps += where(step > _JUMP, 1.0, 0.0)
        neighbour = where(precision > 0.0, gap, neighbour)
        last_precision = where(precision > 0.0, precision, last_precision)
    neighbour = mean
    for k in range(width - 1, -1, -1):
        gap, reach = load(gaps, k), _SPIKE / load(alphas, k)
        low = minimum(load(calm, k), neighbour) - reach
        high = maximum(load(calm, k), neighbour) + reach
        store(minimum(maximum(gap, low), high), calm, k)
        neighbour = where(load(alphas, k) > 0.0, gap, neighbour)
    scattered = jumps * _JUMP_EVIDENCE + (count - 1.0 - jumps) * _STEP_EVIDENCE
    return minimum(_CALM_VARIANCE * (count - 1.0) / steps, 1.0), minimum(scattered, _MOST_SCATTERED)


@inlined
def _shrink(precision: Vec, temper: Vec) -> Vec:
    """A Bayes factor is √`_shrink` × exp `_exponent`."""
    return 1.0 / (1.0 + _SHIFT_VARIANCE * temper * precision)


@inlined
def _exponent(pull: Vec, shrink: Vec, temper: Vec) -> Vec:
    return 0.5 * _SHIFT_VARIANCE * temper * temper * pull * pull * shrink


@helper
def _rank(alphas: Floats, width: int, ranks: Floats) -> None:
    """Number each person's times from 1. Missing ones get NaN, which fails every comparison."""
    seen = splat(0.0)
    for k in range(width):
        seen += where(load(alphas, k) > 0.0, 1.0, 0.0)
        store(where(load(alphas, k) > 0.0, seen, np.nan), ranks, k)


@helper
def _weigh(
    calm: Floats,
    alphas: Floats,
    ranks: Floats,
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
    weights, exponents, pulls, rests = splits
    # Each loop is short enough for AVX2's registers.
    information = mean = splat(0.0)
    for k in range(width):
        inside = (load(ranks, k) > kept[0]) & (load(ranks, k) <= kept[1])
        precision = where(inside, load(alphas, k) * load(alphas, k), 0.0)
        store(precision, weights, k)
        information += precision
        mean += precision * load(calm, k)
    mean = mean / information
    pull = before = splat(0.0)
    for k in range(width):
        rank, precision = load(ranks, k), load(weights, k)
        pull += precision * (load(calm, k) - mean)
        before += precision
        rest = where(count - rank <= longest[1], before, 0.0)
        rest = where(rank <= longest[0], before - information, rest)
        store(pull, pulls, k)
        store(where((precision > 0.0) & (rank < count), rest, 0.0), rests, k)
    for k in range(width):
        rest = absolute(load(rests, k))
        shrink = _shrink(split_precision(rest, information), temper)
        store(where(rest > 0.0, shrink, 0.0), weights, k)
    top, best = splat(-1.0), splat(0.0)
    for k in range(width):
        exponent = _exponent(load(pulls, k), load(weights, k), temper)
        exponent = where(load(weights, k) > 0.0, exponent, -1.0)
        top, best = maximum(exponent, top), where(exponent > top, load(ranks, k), best)
        store(exponent, exponents, k)
    for k in range(width):
        store(sqrt(load(weights, k)) * exp(load(exponents, k) - top), weights, k)
    return best, top, mean, information


@helper
def _totals(splits: Splits, width: int, mean: Vec) -> tuple[Vec, Vec, Vec, Vec]:
    """The weight of blocks at the start and at the end, and Σ weight × E τ^(1, 2).

    `mean` is that of the times which were split, on the scale on which τ is wanted.
    """
    weights, pulls, rests = splits.weights, splits.pulls, splits.rests
    start = end = first = second = splat(0.0)
    for k in range(width):
        weight, rest = load(weights, k), load(rests, k)
        signed = where(weight > 0.0, 1.0 / rest, 0.0)
        speed = mean + load(pulls, k) * signed
        start += where(rest < 0.0, weight, 0.0)
        end += where(rest > 0.0, weight, 0.0)
        first += weight * speed
        second += weight * (speed * speed + absolute(signed))
    return start, end, first, second


@helper
def _distrust(
    splits: Splits, width: int, start: Vec, scale: tuple[Vec, Vec], trust: Floats
) -> None:
    """Take from each cell's trust the scaled weight of the blocks that hold it."""
    weights, rests = splits.weights, splits.rests
    holding = start * scale[0]
    for k in range(width):
        store(maximum(load(trust, k) - holding, 0.0), trust, k)
        holding += load(weights, k) * where(load(rests, k) < 0.0, -scale[0], scale[1])


@helper
def _posterior(
    tile: Tile,
    width: int,
    count: Vec,
    mean: Vec,
    space: tuple[Splits, Splits, Floats, Floats],
    trust: Floats,
) -> Vec:
    """Fill `trust`. Returns the posterior variance of τ."""
    single, double, calm, ranks = space
    alphas = tile.alphas
    _rank(alphas, width, ranks)
    temper, scattered = _despike(tile, width, count, mean, calm)
    longest = _LONGEST_BLOCK * count
    nothing = splat(0.0)
    best, top, mean, information = _weigh(
        calm, alphas, ranks, width, count, (nothing, count), (longest, longest), temper, single
    )
    opens = best <= longest
    room = minimum(_LONGEST_PAIR * count - where(opens, best, count - best), longest)
    kept = where(opens, best, 0.0), where(opens, count, best)
    others = where(opens, 0.0, room), where(opens, room, 0.0)
    _, second_top, second_mean, _ = _weigh(
        calm, alphas, ranks, width, count, kept, others, temper, double
    )

    pull, spread, _ = trend(calm, alphas, width, information, mean)
    shrink = _shrink(spread / (count * count), temper)
    drifting = _TREND_ODDS * sqrt(shrink) * exp(_exponent(pull / count, shrink, temper) - top)
    plain = exp(-top) + exp(scattered - top) + drifting
    # Under a trend, τ is as uncertain as it is variable.
    wander = drifting * pull * pull / (spread * information)
    start, end, first, second = _totals(single, width, nothing)
    next_start, next_end, next_first, next_second = _totals(double, width, second_mean - mean)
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
    layout: tuple[Any, ...],
    alpha: Floats,
    beta: Floats,
    chosen: tuple[tuple[Any, ...], tuple[float, ...]],
    censoring: tuple[Floats, Floats, Floats] | None,
    arrays: tuple[Floats, Ints, Floats],
) -> None:
    cells, out = Layout(*layout), Outputs(*arrays)
    settings, scaling = Settings(*chosen[0]), Scaling(*chosen[1])
    tile, state, size = new_tile(cells), scratch(LANES, LANES), cells.longest
    space = _new_splits(size), _new_splits(size), scratch(size, LANES), scratch(size, LANES)
    trust, beyond = scratch(size, LANES), new_beyond(cells, censoring)
    start, stop = share(part, parts, cells.rows)
    for first in range(start, stop, LANES):
        width, status, count, information, tau_ml = load_tile(cells, first, alpha, beta, tile)
        store(longest_times(cells, tile), out.numbers, 3, first)
        if censoring is not None:  # The hypotheses see expected times.
            loaded = status, count, information, tau_ml
            status, information, tau_ml = censor(cells, tile, width, beyond, loaded)
            impute(beyond, tile, tau_ml)
        doubt = _posterior(tile, width, count, tau_ml, space, trust)
        enough = _LONGEST_BLOCK * count >= 1.0
        pull = mass = splat(0.0)
        for k in range(width):
            store(where(enough, load(trust, k), 1.0), trust, k)
            weight = load(trust, k) * load(tile.alphas, k) * load(tile.alphas, k)
            pull, mass = pull + weight * load(tile.gaps, k), mass + weight
        if censoring is not None:
            withdraw(beyond, tile, trust)
        begin(state, pull / mass, information, status, settings.rule)
        reweight(tile, trust, beyond, width, state, settings, 0)
        robust = variance(state, settings)
        total = where(enough, maximum(robust, doubt), robust)
        total *= own_factor(tile, trust, beyond, width, state, count, settings, scaling)
        write_persons(first, state, total, tau_ml, count, out)
        if out.details.size:
            write_details(cells, first, tile, trust, beyond, width, settings, out)
