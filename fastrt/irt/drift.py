"""How a free calibration of responses compares with its anchors."""

import numpy as np

from fastrt.estimation.anchors import Consensus, Readings, consensus
from fastrt.irt.result import TwoPLFit
from fastrt.runtime.arrays import Floats

# Smaller changes are no drift: in logits, and as a share of the slope (or of 1, if that is more).
_LEAST_SHIFT, _LEAST_STRETCH = 0.5, 0.5


@np.errstate(divide="ignore", invalid="ignore")
def compare_anchors(free: TwoPLFit, fixed: Floats, errors: Floats) -> list[Consensus]:
    """The anchors' readings of the sitting's standard deviation, and of its mean."""
    (slope, intercept), (slope_se, intercept_se) = fixed, errors
    size, ratios = np.abs(slope), free.bank.slope / slope
    least = _LEAST_STRETCH * np.maximum(size, 1) / size
    rough = consensus(Readings(ratios, free.slope_se / size, least)).value
    doubt = np.hypot(free.slope_se, rough * slope_se) / size
    sd = consensus(Readings(ratios, doubt, least * abs(rough)))

    # Logits are compared where the sitting measures each item best, which the slope cannot move.
    at = -free.pair_cov / free.slope_se**2
    ability = (free.bank.intercept + free.bank.slope * at - intercept) / slope
    in_sitting = free.intercept_se**2 + at * free.pair_cov
    in_bank = intercept_se**2 + (ability * slope_se) ** 2
    doubt = np.sqrt((in_sitting + in_bank) / slope**2 + (at * sd.error) ** 2)
    means = np.where(sd.dissenting, np.nan, ability - sd.value * at)
    return [sd, consensus(Readings(means, doubt, _LEAST_SHIFT / size))]
