"""L-BFGS's two loops, which go before and after the product with a rough inverse curvature.

`history` is a ring of the last steps and of the falls in the gradient that they brought. `count`
says how many it has taken.
"""

from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import helper

STEP, FALL = range(2)
MEMORY = 12


@helper
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for at in range(len(left)):
        total += left[at] * right[at]
    return total


@helper
def unwind(history: Floats, count: int, gradient: Floats, shares: Floats) -> None:
    """Take from `gradient` the `shares` that the history explains."""
    for age in range(min(count, len(history))):
        pair = history[(count - 1 - age) % len(history)]
        share = shares[age] = dot(pair[STEP], gradient) / dot(pair[STEP], pair[FALL])
        for at in range(len(gradient)):
            gradient[at] -= share * pair[FALL, at]


@helper
def rewind(history: Floats, count: int, step: Floats, shares: Floats) -> None:
    """Add to `step` what those shares call for."""
    for age in range(min(count, len(history)) - 1, -1, -1):
        pair = history[(count - 1 - age) % len(history)]
        share = shares[age] - dot(pair[FALL], step) / dot(pair[STEP], pair[FALL])
        for at in range(len(step)):
            step[at] += share * pair[STEP, at]
