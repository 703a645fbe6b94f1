"""Upper tails of the normal and chi-square distributions."""

import math

from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import helper, serial

_NEGLIGIBLE = 1e-17


@serial
def normal_tails(z: Floats, out: Floats) -> None:
    for row in range(len(z)):
        out[row] = 0.5 * math.erfc(z[row] * math.sqrt(0.5))


@helper
def _gamma_tail(x: float, shape: float, log_factorial: float) -> float:
    """The terms e⁻ˣxˢ/s! add up to the lower tail for s = shape, shape + 1, …, and to the upper
    for s = shape − 1, shape − 2, … Whichever series falls is summed."""
    term, total = math.exp(shape * math.log(x) - x - log_factorial), 0.0
    if x < shape:
        while term > _NEGLIGIBLE:
            total += term
            shape += 1
            term *= x / shape
        return 1 - total
    inverse = 1 / x
    while shape >= 1 and term > _NEGLIGIBLE * total:
        term *= shape * inverse
        total += term
        shape -= 1
    return total + math.erfc(math.sqrt(x)) if shape == 0.5 else total


@serial
def chi_square_tails(x: Floats, degrees: Floats, out: Floats) -> None:
    shape = log_factorial = 0.0
    for row in range(len(x)):
        if not (x[row] >= 0 and degrees[row] >= 1):
            out[row] = math.nan
            continue
        if 0.5 * degrees[row] != shape:
            shape = 0.5 * degrees[row]
            log_factorial = math.lgamma(shape + 1)
        out[row] = _gamma_tail(min(0.5 * x[row], 1e300), shape, log_factorial)
