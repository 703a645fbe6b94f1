"""The covariances of an estimate."""

from typing import NamedTuple

import numpy as np

from fastrt.estimation.inverse import sandwich
from fastrt.estimation.objective import Estimate
from fastrt.irt.likelihood import Likelihood
from fastrt.irt.patterns import Patterns
from fastrt.runtime.arrays import Floats


class Covariances(NamedTuple):
    blocks: Floats  # by row of values, over its own columns
    whole: Floats | None  # over the parameters: j⁻¹, and then the sandwich j⁻¹ej⁻¹


def _squared_mass(block: Patterns) -> tuple[float]:
    return (block.counts.dot(block.weights**2),)


def _from_own_blocks(objective: Likelihood, x: Floats) -> Floats:
    """For very long tests: each item's own information, plus the doubt about the scale."""
    point, free = objective.rough(x), objective.map.free
    assert point is not None
    blocks = objective.own_covariances(objective.item_information(point.terms))
    for move in objective.moves(point.terms.values):
        fixed, moved = move * ~free, move * free
        resistance = np.einsum("ia,iab,ib", fixed, point.terms.blocks, fixed)
        blocks += moved[:, :, None] * moved[:, None] / resistance
    return blocks * objective.blocks.total(_squared_mass)[0] / objective.totals.mass


def covariances(objective: Likelihood, estimate: Estimate) -> Covariances | None:
    """None if the data do not identify every parameter."""
    if estimate.curvature is None:
        return Covariances(_from_own_blocks(objective, estimate.x), None)
    if (inverse := objective.covariance(estimate.curvature)) is None:
        return None
    products = estimate.curvature.products
    if objective.prior is not None:
        products = products + np.diag(objective.unit * objective.prior.precision)
    whole = np.array([inverse, sandwich(estimate.curvature.information, inverse, products)])
    return Covariances(objective.design.own_blocks(whole[int(objective.weighted)]), whole)
