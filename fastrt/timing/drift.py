"""How a free calibration of times compares with its anchors."""

import numpy as np

from fastrt.estimation.anchors import Anchoring, Consensus, Readings, consensus
from fastrt.estimation.sample import Sample
from fastrt.timing.ml import estimate_ml
from fastrt.timing.uncertainty import standard_errors

_LEAST_SHIFT = 0.15  # in log seconds; a smaller change is no drift


def compare_anchors(trim: bool, sample: Sample, anchoring: Anchoring) -> list[Consensus]:
    """The anchors' readings of the sitting's mean speed. `trim` is for the robust method."""
    names, blocks, none = sample.names, sample.blocks, np.full((2, len(sample.names)), np.nan)
    free = estimate_ml(blocks, sample, none)
    if trim:
        from fastrt.timing.robust import estimate_robust

        free, blocks = estimate_robust(blocks, sample, none, free)
    beta = free.model.unpack(free.x)[1]
    beta_se = standard_errors(free.model, free.x, names, blocks if sample.weighted else None)[1]
    least = np.full(len(names), _LEAST_SHIFT)
    fixed, errors = anchoring.values("beta", "beta_se")
    return [consensus(Readings(fixed - beta, np.hypot(beta_se, np.nan_to_num(errors)), least))]
