"""Elementary functions on vectors of eight, and scratch space for them."""

import math

import numpy as np

from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import allocating, helper, inlined, serial
from fastrt.runtime.simd import (
    LANES,
    Vec,
    absolute,
    binary_exponent,
    load,
    mantissa,
    maximum,
    minimum,
    nearest_integer,
    power_of_two,
    splat,
    store,
)

_LN2 = math.log(2)
# 2 atanh(r) / r as a polynomial in r², interpolated at the Chebyshev nodes of [0, 0.02944].
_ATANH_SERIES = (
    0.19608107989549797,
    0.22174251082579546,
    0.2857216601944547,
    0.3999999489468714,
    0.6666666667955585,
    1.9999999999999478,
)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))

UNWEIGHTED, HUBER, BISQUARE = range(3)


@inlined
def polynomial(x: Vec, coefficients: tuple[float, ...]) -> Vec:
    """An even number of coefficients, highest power first. Two chains halve the latency."""
    square = x * x
    odd, even = splat(coefficients[0]), splat(coefficients[1])
    for index in range(2, len(coefficients), 2):
        odd, even = odd * square + coefficients[index], even * square + coefficients[index + 1]
    return odd * x + even


@inlined
def log(x: Vec) -> Vec:
    """The logarithm of positive numbers, within 2e-14: k log 2 + 2 atanh((x - 2^k) / (x + 2^k))."""
    ratio = (mantissa(x) - 1.0) / (mantissa(x) + 1.0)
    return binary_exponent(x) * _LN2 + ratio * polynomial(ratio * ratio, _ATANH_SERIES)


@inlined
def exp(x: Vec) -> Vec:
    """The exponential, held within e^±300 so that products of two stay normal numbers."""
    x = minimum(maximum(x, -300.0), 300.0)
    exponent = nearest_integer(x * (1 / _LN2))
    return polynomial(x - exponent * _LN2, _EXP_SERIES) * power_of_two(exponent)


@inlined
def logistic(logit: Vec) -> Vec:
    return 1.0 / (1.0 + exp(-logit))


@inlined
def softplus(logit: Vec) -> Vec:
    """log(1 + e^logit)"""
    return maximum(logit, 0.0) + log(1.0 + exp(-absolute(logit)))


@inlined
def weighted_precision(alpha: Vec, distance: Vec, rule: int, tuning: float) -> Vec:
    """α² times the weight of the residual α·distance, up to a constant factor."""
    residual = alpha * distance
    if rule == BISQUARE:
        zero = 0.0 * tuning  # With a literal, AVX2 would compare and mask in two steps.
        root = alpha * maximum(tuning * tuning - residual * residual, zero)
        return root * root
    if rule == HUBER:
        return alpha * alpha * minimum(tuning / absolute(residual), 1.0)
    return alpha * alpha


@inlined
def robust_weight(residual: Vec, rule: int, tuning: float) -> Vec:
    full = weighted_precision(splat(1.0), splat(0.0), rule, tuning)
    return weighted_precision(splat(1.0), residual, rule, tuning) * (1.0 / full)


@serial
def robust_weights(residuals: Floats, rule: int, tuning: float, out: Floats) -> None:
    """Weights of a whole number of vectors of residuals."""
    for at in range(0, len(residuals), LANES):
        store(robust_weight(load(residuals, at), rule, tuning), out, at)


@inlined
def padded(size: int) -> int:
    return (size + LANES - 1) // LANES * LANES


@inlined
def share(part: int, parts: int, size: int) -> tuple[int, int]:
    """The rows that one part of a kernel handles. Starts are whole vectors."""
    vectors = padded(size) // LANES
    return vectors * part // parts * LANES, min(vectors * (part + 1) // parts * LANES, size)


@helper
def clear(matrix: Floats, rows: int, columns: int) -> None:
    for row in range(rows):
        for column in range(0, columns, LANES):
            store(0.0, matrix, row, column)


@allocating
def scratch(rows: int, columns: int) -> Floats:
    """A zeroed matrix, padded to whole vectors both ways, which do not straddle cache lines."""
    rows, columns = padded(rows), padded(columns)
    space = np.zeros(rows * columns + LANES)
    start = (LANES - np.int64(space.ctypes.data) // 8 % LANES) % LANES
    return space[start : start + rows * columns].reshape(rows, columns)


@inlined
def add_to(amount: Vec, matrix: Floats, row: int, column: int) -> None:
    store(load(matrix, row, column) + amount, matrix, row, column)


@inlined
def span(part: int, parts: int, size: int) -> range:
    """The numbers below `size` that one part of a kernel handles."""
    return range(size * part // parts, size * (part + 1) // parts)


@allocating
def aligned_copy(matrix: Floats) -> Floats:
    """Of a matrix whose rows are whole vectors."""
    copy = scratch(matrix.shape[0], matrix.shape[1])
    for row in range(len(matrix)):
        for column in range(0, matrix.shape[1], LANES):
            store(load(matrix, row, column), copy, row, column)
    return copy


@serial
def aligned_zeros(rows: int, columns: int) -> Floats:
    """For Python to call: a matrix of whole vectors that do not straddle cache lines."""
    return scratch(rows, columns)[:rows]
