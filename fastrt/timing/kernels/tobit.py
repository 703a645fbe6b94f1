"""Sums over persons for the lognormal likelihood, where some times are censored at a limit.

The exact times leave τ normal, as m + s·u with u standard. Each censored time multiplies that by
Φ(z − b·u), where z = α(β − m − log limit) and b = αs. The integral over u is by Gauss–Hermite
around its mode, with more nodes the more these factors bend.
"""

import math
from typing import NamedTuple

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.tiles import load_tile, new_tile
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import Kernel, allocating, helper, inlined
from fastrt.runtime.numerics import add_to, clear, exp, log, polynomial, scratch, share
from fastrt.runtime.simd import (
    LANES,
    Vec,
    absolute,
    count_lanes,
    gather,
    lane_max,
    lane_numbers,
    lane_sum,
    load,
    load_strided,
    maximum,
    minimum,
    nearest_integer,
    splat,
    sqrt,
    store,
    where,
)
from fastrt.timing.kernels.lognormal import LOG_2PI, add_errors, weigh

MOST_NODES, ROW_TERMS, CELL_TERMS = 48, 4, 9
# The nodes, as a quadratic in (Σb⁴)^¼, that keep a person's log-likelihood within about 1e-6.
_NODE_SERIES = 3.0, 4.7, 2.0
_NEAR_MODE, _MOST_STEPS = 0.15, 50  # in posterior SDs
_CERTAIN = 20.0  # the z of a lane that has no such cell
_LEAST_VARIANCE = 1e-10
_RUN = 64  # factors whose product cannot underflow
_DENSITY = 1 / math.sqrt(2 * math.pi)
# Φ(−x)·exp(x²/2)/t as a polynomial in 2t − 1, where t = 4/(4 + x), within 2e-10 of itself. It
# interpolates at the Chebyshev nodes.
_TAIL_SERIES = (
    8.285661068166791e-07,
    -5.871037622226361e-08,
    -7.98892187640883e-06,
    -2.5661708367170145e-07,
    5.726042098054282e-05,
    3.321514292425717e-05,
    -0.00040753058737770796,
    -0.0008698858664278966,
    0.0018850187582668807,
    0.015099137971057892,
    0.04663046625395565,
    0.09678435053129299,
    0.15197416047500553,
    0.18882128260043704,
)


class Censored(NamedTuple):
    """By each person's k-th censored cell, and by node."""

    z: Floats
    b: Floats
    hazards: Floats  # φ/Φ, by node and cell
    nodes: Floats
    chances: Floats
    sums: Floats


class Details(NamedTuple):
    """Posterior means, alone and times p₁ and p₂, the orthonormal polynomials in τ. λ is the hazard
    φ/Φ, and κ = λ(λ + z). Both arrays are empty where they are not wanted."""

    by_row: Floats  # τ, then with d = τ − E τ: d·p₁, d²·p₁ and d²·p₂; padded by LANES
    by_cell: Floats  # λ and zλ; both times p₁; both times p₂; κ, κz − λ, and that times z


@allocating
def _new_censored(longest: int) -> Censored:
    z, b, hazards = (
        scratch(longest, LANES),
        scratch(longest, LANES),
        scratch(MOST_NODES * longest, LANES),
    )
    return Censored(
        z,
        b,
        hazards,
        scratch(MOST_NODES, LANES),
        scratch(MOST_NODES, LANES),
        scratch(CELL_TERMS, LANES),
    )


@inlined
def _normal(z: Vec) -> tuple[Vec, Vec, Vec]:
    """Φ(z) as a factor and an exponent, and φ(z)/Φ(z)."""
    t = 4.0 / (4.0 + absolute(z))
    scaled_tail, exponent = t * polynomial(2.0 * t - 1.0, _TAIL_SERIES), -0.5 * z * z
    bell = where(z < 0.0, 1.0, exp(exponent))
    factor = where(z < 0.0, scaled_tail, 1.0 - scaled_tail * bell)
    return factor, where(z < 0.0, exponent, 0.0), _DENSITY * bell / factor


@helper
def _stage(bounds: Layout, first: int, alpha: Floats, beta: Floats, own: Censored) -> int:
    """Put α(β − log limit) in `z` and α in `b`, and say how many cells the longest row has."""
    persons, starts, width = min(LANES, bounds.rows - first), bounds.starts, 0
    for person in range(persons):
        width = max(width, starts[first + person + 1] - starts[first + person])
    for k in range(width):
        store(0.0, own.b, k)
    for person in range(persons):
        start = starts[first + person]
        for k in range(starts[first + person + 1] - start):
            at = np.uint64(start + k)
            item = np.uint32(bounds.items[at])
            own.z[k, person] = alpha[item] * (beta[item] - bounds.values[at])
            own.b[k, person] = alpha[item]
    return width


@helper
def _standardise(own: Censored, width: int, mean: Vec, sd: Vec) -> tuple[Vec, Vec]:
    """Finish `z` and `b`. Returns each person's number of nodes, and the log of Πα."""
    bend, product, logs = splat(0.0), splat(1.0), splat(0.0)
    for k in range(width):
        alpha = load(own.b, k)
        store(where(alpha > 0.0, load(own.z, k) - alpha * mean, _CERTAIN), own.z, k)
        b = alpha * sd
        store(b, own.b, k)
        bend += b * b * b * b
        product *= where(alpha > 0.0, alpha, 1.0)
        if k % LANES == LANES - 1:
            logs, product = logs + log(product), splat(1.0)
    bend = sqrt(sqrt(bend))
    nodes = nearest_integer(_NODE_SERIES[0] + bend * (_NODE_SERIES[1] + bend * _NODE_SERIES[2]))
    return minimum(nodes, MOST_NODES), logs + log(product)


@helper
def _mode(own: Censored, width: int) -> tuple[Vec, Vec]:
    """Roughly the mode of u, and the SD that the curvature there gives."""
    u, precision, moving = splat(0.0), splat(1.0), splat(0.0) == 0.0
    for _ in range(_MOST_STEPS):
        slope, curvature = -u, splat(1.0)
        for k in range(width):
            b = load(own.b, k)
            z = load(own.z, k) - b * u
            hazard = _normal(z)[2]
            slope -= b * hazard
            curvature += b * b * minimum(maximum(hazard * (hazard + z), 0.0), 1.0)
        step = slope / curvature
        u, precision = where(moving, u + step, u), where(moving, curvature, precision)
        moving = moving & (step * slope > _NEAR_MODE**2)
        if not count_lanes(moving):
            break
    return u, 1.0 / sqrt(precision)


@helper
def _integrate(own: Censored, width: int, rules: Floats, sizes: Vec) -> tuple[int, Vec]:
    """Fill the nodes, their posterior chances and the hazards. Returns how many nodes the longest
    rule has, and the log of the integral."""
    (centre, spread), size, highest = _mode(own, width), int(lane_max(sizes)), splat(-np.inf)
    for node in range(size):
        u = centre + spread * gather(rules[0, node], sizes)
        height, product = gather(rules[1, node], sizes) - 0.5 * u * u, splat(1.0)
        for k in range(width):
            factor, exponent, hazard = _normal(load(own.z, k) - load(own.b, k) * u)
            store(hazard, own.hazards, node * width + k)
            height, product = height + exponent, product * factor
            if k % _RUN == _RUN - 1:
                height, product = height + log(product), splat(1.0)
        height += log(product)
        store(u, own.nodes, node)
        store(height, own.chances, node)
        highest = maximum(height, highest)
    total = splat(0.0)
    for node in range(size):
        store(exp(load(own.chances, node) - highest), own.chances, node)
        total += load(own.chances, node)
    scale = 1.0 / total
    for node in range(size):
        store(scale * load(own.chances, node), own.chances, node)
    return size, highest + log(total * spread)


@inlined
def _moments_of_u(own: Censored, size: int) -> tuple[Vec, Vec, Vec, Vec]:
    """The mean, and the second to fourth central moments."""
    mean = second = third = fourth = splat(0.0)
    for node in range(size):
        mean += load(own.chances, node) * load(own.nodes, node)
    for node in range(size):
        offset = load(own.nodes, node) - mean
        term = load(own.chances, node) * offset * offset
        second, third, fourth = (
            second + term,
            third + term * offset,
            fourth + term * offset * offset,
        )
    return mean, second, third, fourth


@helper
def _expand(
    bounds: Layout, first: int, own: Censored, shape: tuple[int, int], sd: Vec, out: Details
) -> None:
    """Fill the details of a tile, but for the mean. `sd` is the unit of u."""
    (size, width), sums, starts = shape, own.sums, bounds.starts
    mean, second, third, fourth = _moments_of_u(own, size)
    unit, rest = sqrt(second), sqrt(fourth - second * second - third * third / second)
    store(sd * unit, out.by_row, 1, first)
    store(sd * sd * third / unit, out.by_row, 2, first)
    store(sd * sd * rest, out.by_row, 3, first)
    by_unit, by_rest, skew = 1.0 / unit, 1.0 / rest, third / second
    for k in range(width):
        clear(sums, CELL_TERMS, LANES)
        for node in range(size):
            u, hazard = load(own.nodes, node), load(own.hazards, node * width + k)
            z, offset = load(own.z, k) - load(own.b, k) * u, u - mean
            linear, quadratic = offset * by_unit, (offset * (offset - skew) - second) * by_rest
            term = load(own.chances, node) * hazard
            bend = term * (hazard + z)
            crossed = bend * z - term
            of_scores = (
                term,
                term * z,
                term * linear,
                term * z * linear,
                term * quadratic,
                term * z * quadratic,
            )
            terms = (*of_scores, bend, crossed, z * crossed)
            for row in range(CELL_TERMS):
                add_to(terms[row], sums, row, 0)
        for person in range(min(LANES, bounds.rows - first)):
            if starts[first + person] + k < starts[first + person + 1]:
                for row in range(CELL_TERMS):
                    out.by_cell[row, starts[first + person] + k] = sums[row, person]


@helper
def _add_censored(
    bounds: Layout, first: int, own: Censored, shape: tuple[int, int], weight: Vec, sums: Floats
) -> None:
    """Add the weight, and its products with E λ and E zλ for the hazard λ, to each item's row."""
    size, width = shape
    for k in range(width):
        mean = crossed = splat(0.0)
        for node in range(size):
            term = load(own.chances, node) * load(own.hazards, node * width + k)
            mean, crossed = mean + term, crossed + term * load(own.nodes, node)
        store(weight * (load(own.z, k) * mean - load(own.b, k) * crossed), own.z, k)
        store(weight * mean, own.b, k)
    store(weight, own.nodes, 0)
    for person in range(min(LANES, bounds.rows - first)):
        start = bounds.starts[first + person]
        for k in range(bounds.starts[first + person + 1] - start):
            item = np.uint32(bounds.items[np.uint64(start + k)])
            sums[item, 0] += own.nodes[0, person]
            sums[item, 1] += own.b[k, person]
            sums[item, 2] += own.z[k, person]


@Kernel
def censored_moments(
    part: int,
    parts: int,
    cells: Layout,
    mass: Floats,
    alpha: Floats,
    beta: Floats,
    common_variance: float,
    priors: Floats,
    per_item: Floats,
    totals: Floats,
    bounds: Layout,
    rules: Floats,
    details: Details,
) -> None:
    """As `lognormal.moments`, with expectations over the censored times too.

    `cells` lack those, and the sparse `bounds` hold their log limits. `rules` has Gauss–Hermite
    nodes x and log weights plus x²/2, by node and by the size of the rule.
    """
    tile, own = new_tile(cells), _new_censored(bounds.longest)
    sums, of_censored = scratch(cells.longest, 3 * LANES), np.zeros((len(alpha), 3))
    value = slope = on_variance = on_mean = splat(0.0)
    start, stop = share(part, parts, cells.rows)
    for first in range(start, stop, LANES):
        width, _, count, information, tau_ml = load_tile(cells, first, alpha, beta, tile)
        last = cells.rows - 1 - first
        weight = where(lane_numbers() <= last, load_strided(mass, first, 1, last), 0.0)
        mean, variance, shrink, pull = weigh(priors, common_variance, first, information, tau_ml)
        tau, sd = mean + variance * pull, sqrt(maximum(variance * shrink, _LEAST_VARIANCE))
        censored = _stage(bounds, first, alpha, beta, own)
        sizes, log_alphas = _standardise(own, censored, tau, sd)
        size, log_chance = _integrate(own, censored, rules, sizes)
        shift, spread, _, _ = _moments_of_u(own, size)
        if details.by_row.size:
            store(tau + sd * shift, details.by_row, 0, first)
            _expand(bounds, first, own, (size, censored), sd, details)
        _add_censored(bounds, first, own, (size, censored), weight, of_censored)
        posterior, ends = (tau + sd * shift, sd * sd * spread), first + LANES >= stop
        squares = add_errors(cells, tile, width, weight, posterior, sums, per_item[part], ends)
        # The exact times' density wants their squares at `tau`, not at the posterior mean.
        squares += sd * shift * (2.0 * pull - information * sd * shift)
        exact = log(shrink) - squares - variance * pull * pull - count * LOG_2PI
        value += weight * (0.5 * exact + log_chance - log_alphas)
        pull += shrink * shift / sd
        precision = information * shrink + shrink * shrink * (1.0 - spread) / (sd * sd)
        if priors.size:
            store(pull, priors, 0, first)
            store(precision, priors, 1, first)
        slope += weight * (pull * pull - precision)
        on_variance += weight * precision * precision
        on_mean += weight * precision
    for item in range(len(alpha)):
        if alpha[item] > 0:
            seen, hazard, crossed = of_censored[item, 0], of_censored[item, 1], of_censored[item, 2]
            per_item[part, 0, item] += seen
            per_item[part, 1, item] -= hazard / alpha[item]
            per_item[part, 2, item] += (seen - crossed) / (alpha[item] * alpha[item])
    totals[part, 0], totals[part, 1] = lane_sum(value), 0.5 * lane_sum(slope)
    totals[part, 2], totals[part, 3] = 0.5 * lane_sum(on_variance), lane_sum(on_mean)
