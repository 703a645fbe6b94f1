"""Sums over persons for the marginal likelihood of the lognormal model."""

import math

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import is_sparse
from fastrt.data.kernels.tiles import Tile, add_to_items, load_tile, new_tile
from fastrt.data.statuses import ONE_TIME
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import Kernel, inlined
from fastrt.runtime.numerics import add_to, clear, log, scratch, share
from fastrt.runtime.simd import LANES, Vec, lane_sum, load, load_strided, splat, store, where

LOG_2PI = math.log(2 * math.pi)


@inlined
def weigh(
    priors: Floats, common_variance: float, first: int, information: Vec, tau_ml: Vec
) -> tuple[Vec, Vec, Vec, Vec]:
    """A tile's prior mean and variance, the share of that variance that the times leave, and the
    log-likelihood's derivative by that mean."""
    mean, variance = splat(0.0), splat(common_variance)
    if priors.size:
        mean, variance = load(priors, 0, first), load(priors, 1, first)
    shrink = 1.0 / (1.0 + variance * information)
    return mean, variance, shrink, information * (tau_ml - mean) * shrink


@inlined
def add_errors(
    cells: Layout,
    tile: Tile,
    width: int,
    weight: Vec,
    posterior: tuple[Vec, Vec],
    sums: Floats,
    per_item: Floats,
    ends: bool,
) -> Vec:
    """Add a tile to `per_item` by way of `sums`, given the mean and variance of τ. `ends` marks a
    part's last tile. Returns Σα²e² at that mean."""
    gaps, alphas, (tau, doubt), squares = tile.gaps, tile.alphas, posterior, splat(0.0)
    for k in range(width):
        used = where(load(alphas, k) > 0.0, weight, 0.0)
        error = load(gaps, k) - tau
        squares += load(alphas, k) * load(alphas, k) * error * error
        add_to(used, sums, k, 0)
        add_to(used * error, sums, k, LANES)
        add_to(used * (error * error + doubt), sums, k, 2 * LANES)
    if is_sparse(cells) or ends:  # Dense tiles all have the same items.
        seen, first_moment, second_moment = per_item[0], per_item[1], per_item[2]
        for k in range(width):
            add_to_items(cells, tile, k, load(sums, k, 0), seen)
            add_to_items(cells, tile, k, load(sums, k, LANES), first_moment)
            add_to_items(cells, tile, k, load(sums, k, 2 * LANES), second_moment)
        clear(sums, width, 3 * LANES)
    return squares


@Kernel
def moments(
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
) -> None:
    """With e = β − log t − τ, and expectations over each person's posterior of τ:

    `per_item` gets the weighted sums of 1, E e and E e². `totals` gets the log-likelihood
    without its Σ log α, its derivative by σ², and the information on σ² and on the mean speed.
    `priors` may hold each row's own mean speed and σ², padded by LANES. The row's derivative by
    that mean, and its information on it, then take their place.
    """
    tile = new_tile(cells)
    sums = scratch(cells.longest, 3 * LANES)  # of the three, for each cell of the tile
    value = slope = on_variance = on_mean = splat(0.0)
    start, stop = share(part, parts, cells.rows)
    for first in range(start, stop, LANES):
        width, status, count, information, tau_ml = load_tile(cells, first, alpha, beta, tile)
        weight = where(
            status <= ONE_TIME, load_strided(mass, first, 1, cells.rows - 1 - first), 0.0
        )
        mean, variance, shrink, pull = weigh(priors, common_variance, first, information, tau_ml)
        tau = mean + variance * pull
        if priors.size:
            store(pull, priors, 0, first)
            store(information * shrink, priors, 1, first)
        posterior, ends = (tau, variance * shrink), first + LANES >= stop
        squares = add_errors(cells, tile, width, weight, posterior, sums, per_item[part], ends)
        value += weight * (log(shrink) - squares - variance * pull * pull - count * LOG_2PI)
        slope += weight * (pull * pull - information * shrink)
        on_variance += weight * information * shrink * information * shrink
        on_mean += weight * information * shrink
    totals[part, 0], totals[part, 1] = 0.5 * lane_sum(value), 0.5 * lane_sum(slope)
    totals[part, 2], totals[part, 3] = 0.5 * lane_sum(on_variance), lane_sum(on_mean)
