"""Blanking the times that a robust calibration leaves out."""

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.tiles import load_tile, new_tile, write_cells
from fastrt.data.statuses import ONE_TIME
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import Kernel
from fastrt.runtime.numerics import BISQUARE, scratch, share
from fastrt.runtime.simd import LANES, gather, load, maximum, minimum, splat, store, where
from fastrt.timing.kernels.contrasts import largest_change
from fastrt.timing.kernels.speed import TAU, Settings, begin, iterate

# Residuals beyond this have no say in what the other times predict.
_WILD = 4.0


@Kernel
def trim(
    part: int,
    parts: int,
    cells: Layout,
    alpha: Floats,
    beta: Floats,
    priors: Floats,
    cuts: tuple[float, float],
    change_limits: Floats,
    kept: Floats,
) -> None:
    """Mark with 1 the cells to keep. `priors` are each row's mean speed and σ², padded by LANES,
    and `cuts` are for cells and for speeds.

    A cell goes if it is far from what the person's other times predict. A whole person goes for
    an extreme speed, or for a change statistic above the limit for their number of times.
    """
    cut, speed_cut = cuts
    tile, state, clipped = new_tile(cells), scratch(LANES, LANES), scratch(cells.longest, LANES)
    gaps, alphas = tile.gaps, tile.alphas
    settings = Settings(BISQUARE, _WILD, 1e-3, 10, 1.0)
    start, stop = share(part, parts, cells.rows)
    for first in range(start, stop, LANES):
        width, status, count, information, tau = load_tile(cells, first, alpha, beta, tile)
        begin(state, tau, information, status, settings.rule)
        iterate(tile, state[:0], width, state, settings, 0)
        tau = load(state, TAU)
        pull = inner_pull = inner = splat(0.0)
        for k in range(width):
            item_alpha = load(alphas, k)
            residual = item_alpha * (load(gaps, k) - tau)
            bounded = minimum(maximum(residual, -cut), cut)
            store(where(item_alpha > 0.0, bounded / item_alpha, 0.0), clipped, k)
            pull += item_alpha * bounded
            own = where(residual * residual < _WILD**2, item_alpha * item_alpha, 0.0)
            inner, inner_pull = inner + own, inner_pull + own * load(gaps, k)
        change, _, _ = largest_change(
            clipped, alphas, width, count, information, pull / information
        )
        ordinary = (status <= ONE_TIME) & ~(change > gather(change_limits, count))
        mean, variance = load(priors, 0, first), load(priors, 1, first)
        lead = tau - mean
        ordinary = ordinary & (lead * lead < speed_cut * speed_cut * (variance + 1.0 / information))
        for k in range(width):
            precision, gap = load(alphas, k) * load(alphas, k), load(gaps, k)
            own = where(precision * (gap - tau) * (gap - tau) < _WILD**2, precision, 0.0)
            doubt = variance / (1.0 + variance * (inner - own))
            error = gap - mean - doubt * (inner_pull - own * gap - mean * (inner - own))
            near = error * error * precision < cut * cut * (1.0 + doubt * precision)
            store(where(ordinary & near, 1.0, np.nan), clipped, k)
        write_cells(cells, first, clipped, kept)
