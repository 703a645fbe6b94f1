"""How a free calibration of responses compares with its anchors."""

import numpy as np

from fastrt.estimation.anchors import Anchoring, Consensus, Readings, consensus
from fastrt.irt.result import IrtFit
from fastrt.model.bank import ItemBank
from fastrt.model.items import Shape, formula
from fastrt.runtime.arrays import Floats

# Smaller changes are no drift: in logits, and as a share of the slope (or of 1, if that is more).
_LEAST_SHIFT, _LEAST_STRETCH = 0.5, 0.5


def _level_weights(bank: ItemBank) -> Floats:
    """By item and step. They sum an item's steps into a level that moves as an intercept does."""
    weights = np.zeros(bank.steps.shape)
    for row, shape in enumerate(map(Shape, bank.responses.models, bank.responses.scores.tolist())):
        shift = formula(shape).shift[1 : shape.scores]
        weights[row, : len(shift)] = shift / shift.dot(shift)
    return weights


@np.errstate(divide="ignore", invalid="ignore")
def compare_anchors(free: IrtFit, anchoring: Anchoring) -> list[Consensus]:
    """The anchors' readings of the sitting's standard deviation, and of its mean."""
    anchors, slope = anchoring.bank, anchoring.values("slope")[0]
    slope_se = np.nan_to_num(anchoring.values("slope_se")[0])
    weights, errors = _level_weights(anchors), anchors.steps_se
    level = np.nansum(weights * anchors.steps, axis=1)[anchoring.rows]
    level_se = 0 if errors is None else np.nansum(weights * errors, axis=1)[anchoring.rows]

    size, ratios = np.abs(slope), free.bank.slope / slope
    least = _LEAST_STRETCH * np.maximum(size, 1) / size
    rough = consensus(Readings(ratios, free.slope_se / size, least)).value
    # A slope's error grows about as hypot(1, slope). One that is flat by chance would look surer
    # than it is, so the error is taken at the slope that is being tested.
    growth = np.maximum(np.hypot(1, rough * slope) / np.hypot(1, free.bank.slope), 1)
    doubt = np.hypot(growth * free.slope_se, rough * slope_se) / size
    sd = consensus(Readings(ratios, doubt, least * abs(rough)))

    weights = _level_weights(free.bank)
    steps = slice(1, min(weights.shape[1] + 1, free.item_cov.shape[1]))
    own = weights[:, : steps.stop - 1]
    variance = np.einsum("ia,iab,ib->i", own, free.item_cov[:, steps, steps], own)
    with_slope = (own * free.item_cov[:, 0, steps]).sum(axis=1)
    # Logits are compared where the sitting measures each item best, which the slope cannot move.
    at = np.nan_to_num(-with_slope / free.slope_se**2)
    ability = (np.nansum(weights * free.bank.steps, axis=1) + free.bank.slope * at - level) / slope
    in_sitting, in_bank = variance + at * with_slope, level_se**2 + (ability * slope_se) ** 2
    doubt = np.sqrt((in_sitting + in_bank) / slope**2 + (at * sd.error) ** 2)
    means = np.where(sd.dissenting, np.nan, ability - sd.value * at)
    return [sd, consensus(Readings(means, doubt, _LEAST_SHIFT / size))]
