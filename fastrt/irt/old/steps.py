"""The 2PL's parameter-expanded EM step, compiled because small fits take dozens a millisecond."""

from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import serial


@serial
def em_step(
    x: Floats, blocks: Floats, on_trait: Floats, ridge: float, mass: float, vector: Floats
) -> Floats:
    """`vector` times a rough inverse of the information.

    That is each item's 2 × 2 block, plus the two directions in which EM crawls: shifting and
    stretching the trait, which `mass` persons fix with variances of 1/mass and 1/(2·mass).
    """
    items, step = blocks.shape[1], vector.copy()
    shift = stretch = 0.0
    for item in range(items):
        shift += x[items + item] * vector[item]
        stretch += x[items + item] * vector[items + item]
    if len(on_trait):
        shift, stretch = shift + x[-1] * vector[-2], stretch + x[-1] * vector[-1]
        step[-2] = vector[-2] / on_trait[0] + x[-1] * shift / mass
        step[-1] = vector[-1] / on_trait[1] + x[-1] * stretch / (2 * mass)
    for item in range(items):
        level, cross, steep = blocks[0, item] + ridge, blocks[1, item], blocks[2, item] + ridge
        first, second, slope = vector[item], vector[items + item], x[items + item]
        inverse = 1 / (level * steep - cross * cross)
        step[item] = (steep * first - cross * second) * inverse + slope * shift / mass
        step[items + item] = (level * second - cross * first) * inverse + slope * stretch / (
            2 * mass
        )
    return step
