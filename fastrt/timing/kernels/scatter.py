"""How far a person's times scatter around their speed, and what that does to its variance."""

from typing import NamedTuple

from fastrt.data.kernels.tiles import Tile
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import helper, inlined
from fastrt.runtime.simd import Vec, load, maximum, minimum, splat, where
from fastrt.timing.kernels.censored import COUNT, Beyond, expected_scatter


class Scaling(NamedTuple):
    prior: float  # for how many times the population's scatter counts; inf if it is everyone's
    cap: float  # on a squared residual
    unit: float  # the mean of such a square under the plain model
    growth: float  # the efficiency that the weights lose, for each unit of variance beyond 1
    level: float  # a factor on every variance


@helper
def scatter(
    tile: Tile,
    trust: Floats,
    beyond: Beyond | None,
    width: int,
    tau: Vec,
    count: Vec,
    scaling: Scaling,
) -> tuple[Vec, Vec]:
    """The sum of squared residuals, and its degrees of freedom. `trust` may be empty."""
    gaps, alphas, cap = tile.gaps, tile.alphas, scaling.cap
    squares = splat(0.0)
    if beyond is not None:
        count -= load(beyond.lanes, COUNT)
    if trust.size:
        count = splat(0.0)
        for k in range(width):
            residual = load(alphas, k) * (load(gaps, k) - tau)
            squares += load(trust, k) * minimum(residual * residual, cap)
            count += where(load(alphas, k) > 0.0, load(trust, k), 0.0)
    else:
        for k in range(width):
            residual = load(alphas, k) * (load(gaps, k) - tau)
            squares += minimum(residual * residual, cap)
    squares *= 1.0 / scaling.unit
    if beyond is not None:
        squares = maximum(squares + expected_scatter(beyond, tau), 0.0)
    return squares, maximum(count - 1.0, 0.0)


@inlined
def widening(squares: Vec, freedom: Vec, scaling: Scaling) -> Vec:
    """The factor on the variance that the plain model gives."""
    evidence = freedom + scaling.prior
    variance = (squares + scaling.prior) / evidence
    inefficiency = 1.0 + scaling.growth * maximum(variance - 1.0, 0.0)
    tails = 1.0 + 1.0 / (evidence + 2.0)  # as of Student's t, since the variance is an estimate
    return scaling.level * variance * inefficiency * tails
