"""How far a person's times scatter around their speed, and what that does to its variance."""

from typing import NamedTuple

from fastrt.data.kernels.tiles import Tile
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import helper, inlined
from fastrt.runtime.simd import Vec, load, maximum, minimum, splat, where
from fastrt.timing.kernels.censored import COUNT, Beyond, expected_scatter

CUT = 4.0  # Robust methods count a stray time as one this far out, where bisquare's weights end.


class Scaling(NamedTuple):
    prior: float  # for how many times the population's scatter counts; inf if it is everyone's
    cap: float  # on a squared residual
    unit: float  # the mean of such a square under the plain model
    growth: float  # the efficiency that the weights lose, for each unit of variance beyond 1
    level: float  # a factor on every variance


@helper
def capped_squares(tile: Tile, trust: Floats, width: int, tau: Vec, cap: float) -> tuple[Vec, Vec]:
    """Σ min(r², cap), and how many times `trust` takes out of it. That may be empty."""
    gaps, alphas = tile.gaps, tile.alphas
    squares = discounted = splat(0.0)
    for k in range(width):
        residual = load(alphas, k) * (load(gaps, k) - tau)
        square = minimum(residual * residual, cap)
        if trust.size:
            square *= load(trust, k)
            discounted += where(load(alphas, k) > 0.0, 1.0 - load(trust, k), 0.0)
        squares += square
    return squares, discounted


@inlined
def scatter(
    squares: Vec, count: Vec, beyond: Beyond | None, tau: Vec, scaling: Scaling
) -> tuple[Vec, Vec]:
    """Σr² and its degrees of freedom, as the tile's capped squares and censored times imply."""
    squares *= 1.0 / scaling.unit
    if beyond is not None:
        squares += expected_scatter(beyond, tau)
        count -= load(beyond.lanes, COUNT)
    return maximum(squares, 0.0), maximum(count - 1.0, 0.0)


@inlined
def widening(squares: Vec, freedom: Vec, scaling: Scaling) -> Vec:
    """The factor on the variance that the plain model gives."""
    evidence = freedom + scaling.prior
    variance = (squares + scaling.prior) / evidence
    inefficiency = 1.0 + scaling.growth * maximum(variance - 1.0, 0.0)
    tails = 1.0 + 1.0 / (evidence + 2.0)  # as of Student's t, since the variance is an estimate
    return scaling.level * variance * inefficiency * tails
