"""The ML or robust estimate of the time model, with its errors and its population."""

import numpy as np

from fastrt.estimation.background import Background
from fastrt.estimation.booklets import Measure
from fastrt.estimation.linking import check_groups
from fastrt.estimation.sample import Sample
from fastrt.model.population import Population
from fastrt.runtime.arrays import Floats
from fastrt.timing.group_errors import group_errors
from fastrt.timing.groups import GroupLikelihood
from fastrt.timing.ml import Estimate, estimate_ml
from fastrt.timing.uncertainty import Errors, standard_errors


def calibrated(
    sample: Sample,
    anchors: Floats,
    trim: bool,
    background: Background | None,
    reference: int | None = None,
) -> tuple[Estimate, Errors]:
    """Without anchors, the mean speed is 0 in the `reference` group, or else among all persons."""
    blocks, spread, location = sample.blocks, 1.0, 1.0
    estimate = estimate_ml(blocks, sample, anchors, background=background)
    if background is not None and not sample.complete:
        # An item that the fit set aside, or a freed anchor, may have been the only link.
        used = estimate.model.used
        check_groups(sample, Measure("times", used), used & ~estimate.model.free)
    if trim:
        from fastrt.timing import robust

        estimate, blocks = robust.estimate_robust(blocks, sample, anchors, estimate, background)
        spread, location = robust.error_factors()
    model, weighted = estimate.model, blocks if sample.weighted else None
    origin = np.ones(1)
    if isinstance(model, GroupLikelihood):
        origin = model.shares if reference is None else np.eye(1, len(model.shares), reference)[0]
        estimate = estimate._replace(x=model.centred(estimate.x, origin))
    if sample.limits is not None:
        from fastrt.timing.tobit_errors import censored_errors

        errors = censored_errors(model, estimate.x, sample.limits, weighted, origin)
    elif isinstance(model, GroupLikelihood):
        errors = group_errors(model, estimate.x, weighted, sample.names, origin)
    else:
        errors = standard_errors(model, estimate.x, sample.names, weighted)
    return estimate, Errors(
        alpha=errors.alpha * spread,
        beta=errors.beta * location,
        sd=errors.sd * spread,
        mean=errors.mean * location,
        coefficients=np.multiply(errors.coefficients, location),
    )


def population_of(estimate: Estimate, errors: Errors) -> Population:
    model, x = estimate.model, estimate.x
    mean, sd = x[model.means], np.abs(x[model.sds])
    sd[sd < 1e-5] = 0
    normal = {"mean": mean, "sd": sd, "mean_se": errors.mean, "sd_se": errors.sd}
    if not isinstance(model, GroupLikelihood):
        return Population(**normal)
    return model.background.population(
        effects=x[model.effects], coefficients_se=errors.coefficients, **normal
    )
