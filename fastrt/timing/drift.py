"""How a free calibration of times compares with its anchors."""

import numpy as np

from fastrt.estimation.anchors import Anchoring, Consensus, Readings, consensus
from fastrt.estimation.background import Background
from fastrt.estimation.sample import Sample
from fastrt.timing.estimate import calibrated

_LEAST_SHIFT = 0.15  # in log seconds; a smaller change is no drift


def compare_anchors(trim: bool, sample: Sample, anchoring: Anchoring) -> list[Consensus]:
    """The anchors' readings of the sitting's mean speed. `trim` is for the robust method."""
    names, blocks, none = sample.names, sample.blocks, np.full((2, len(sample.names)), np.nan)
    background = Background(blocks, "times") if sample.described else None
    free, errors = calibrated(sample, none, trim, background)
    beta, beta_se = free.model.unpack(free.x)[1], errors.beta
    least = np.full(len(names), _LEAST_SHIFT)
    fixed, fixed_se = anchoring.values("beta", "beta_se")
    return [consensus(Readings(fixed - beta, np.hypot(beta_se, np.nan_to_num(fixed_se)), least))]
