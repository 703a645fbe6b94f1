"""Marginal maximum likelihood for the lognormal model."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastrt.choices import MAX_HESSIAN_ITEMS
from fastrt.data.checks.stops import wanted
from fastrt.data.core import Data
from fastrt.errors import InputError
from fastrt.estimation.background import Background
from fastrt.estimation.diagnosis import describe_set_aside
from fastrt.estimation.optimize import maximize
from fastrt.estimation.sample import Sample
from fastrt.runtime.arrays import Bools, Floats
from fastrt.runtime.blocks import Blocks
from fastrt.timing.groups import GroupLikelihood, summarize_groups
from fastrt.timing.likelihood import Likelihood, Summary, moments, summarize

# An item's α times the standard deviation of its log times. Beyond the first value α is running
# away, and gets a ridge; beyond the second despite the ridge, the item copies another.
_RUNAWAY, _COPY = 30.0, 10.0
# An item whose α is this many times the typical one, and which outweighs a person's other items,
# would define the scale. With enough persons and items that is no chance, and it is set aside.
_SWAMPING, _SURE_PERSONS, _SURE_ITEMS = 4.0, 100, 5
# An adaptive pool has many rare items: with fewer times than this, from under this share of the
# persons. All get the ridge, or else some α would be in the thousands by chance.
_RARE_TIMES, _RARE_SHARE = 10, 0.05
# In a large pool the last digits take half the climb, and lie far below any standard error.
_POOL_TOLERANCE = 1e-5
_QUADRATURE_ERROR = 1e-6  # for a person with censored times


class Estimate(NamedTuple):
    model: Likelihood
    x: Floats
    loglik: float
    converged: bool
    persons: float
    seen: Floats  # by about how many persons
    set_aside: dict[str, str]


def _counts(summary: Summary) -> tuple[float, int, float]:
    return summary.persons, summary.paired, sum(rows.mass.sum() for rows in summary.rows)


def _summaries(
    blocks: Blocks[Data], limits: Floats | None, background: Background | None
) -> Blocks[Summary]:
    plainly = summarize if background is None else partial(summarize_groups, background=background)
    if limits is None:
        return blocks.map(plainly).keep()
    from fastrt.timing.tobit import summarize_censored

    return blocks.map(summarize_censored, limits, background, plainly).keep()


def _swamping(alpha: Floats, seen: Floats, mass: float) -> tuple[Bools, float]:
    """The items that would define the scale, and the typical α."""
    used = alpha > 0
    order = np.argsort(alpha[used])
    below = seen[used][order].cumsum()
    typical = alpha[used][order][min(np.searchsorted(below, below[-1] / 2), len(order) - 2)]
    return alpha > typical * max(_SWAMPING, np.sqrt(below[-1] / mass)), typical


def estimate_ml(
    blocks: Blocks[Data],
    sample: Sample,
    anchors: Floats,
    start: Floats | None = None,
    tolerance: float = 1e-8,
    background: Background | None = None,
) -> Estimate:
    """`anchors` holds α and β, NaN where they are free. Without a `background`, the persons are
    one population."""
    names, summaries = sample.names, _summaries(blocks, sample.limits, background)
    persons, paired, mass = summaries.total(_counts)
    items, free = len(names), np.isnan(anchors[0])
    if items > MAX_HESSIAN_ITEMS:
        tolerance = max(tolerance, _POOL_TOLERANCE)
    if sample.limits is None:
        plain = moments(summaries, np.ones(items), np.zeros(items), 0.0)
        censoring, hopeless, blur = None, np.zeros(items, bool), 0.0
    else:
        from fastrt.timing.tobit import margins

        plain, censoring, hopeless = margins(summaries, sample.limits)
        tolerance, blur = max(tolerance, _QUADRATURE_ERROR), _QUADRATURE_ERROR * mass
    seen = np.where(plain.seen > 0, plain.seen, 1)
    means = -plain.errors / seen
    variances = plain.squares / seen - means**2
    reasons = np.select(
        [plain.seen == 0, free & (variances < 1e-10)], ["no times", "no variance"], ""
    ).astype(object)
    reasons[free & hopeless] = "too few times are under its limit"
    for item, name in enumerate(names):
        if name in sample.set_aside and free[item]:
            reasons[item] = sample.set_aside[name]
    guarded = free & wanted("fixed", sample.as_is)
    variances = np.where(variances < 1e-10, 1.0, variances)
    rare = free & (plain.seen * persons < min(_RARE_TIMES, _RARE_SHARE * persons) * mass)
    usual = np.average(variances, weights=seen)
    ridge = rare * np.maximum(variances, usual) * mass / max(persons, 1)
    fresh = np.concatenate(
        [
            np.where(free, means, anchors[1]),
            np.log(np.where(free, (0.7 * variances + ridge / seen) ** -0.5, anchors[0])),
            [np.sqrt(0.3 * usual), 0.0],
        ]
    )
    x = fresh if start is None else start

    def excess(x: Floats) -> Floats:
        ratios = model.unpack(x)[0] * np.sqrt(variances) * model.free
        return ratios / np.where(ridge > 0, _COPY, _RUNAWAY)

    while True:
        set_aside = {name: why for name, why in zip(names, reasons, strict=True) if why}
        if background is None:
            model = Likelihood(summaries, reasons == "", free)
        else:
            model = GroupLikelihood(summaries, reasons == "", free, background)
        model.ridge, model.censoring = ridge, censoring
        if model.used.sum() < 2 or not paired or persons < 2:
            raise InputError(
                "Too few times to calibrate: it takes two items whose times vary, and persons "
                "who have more than one time. Score with a bank (--bank), or add data. "
                + " ".join(describe_set_aside(set_aside, "time model"))
            )
        x = model.start(x)
        ascent = maximize(
            model, model(x), tolerance, 500, escaped=lambda x: excess(x).max() > 1, blur=blur
        )
        # Slow runaways flatten the likelihood so much that the climb stalls before the bound.
        worst = excess(ascent.x)
        if worst.max() < 1 and (ascent.converged or worst.max() < 0.2):
            swamping, typical = _swamping(model.unpack(ascent.x)[0], plain.seen, mass)
            swamping &= guarded
            if not swamping.any():
                break
            sure = (plain.seen * persons / mass >= _SURE_PERSONS) & (
                model.used.sum() >= _SURE_ITEMS
            )
            reasons[swamping & sure] = "it alone would define the scale"
            ridge[swamping] = plain.seen[swamping] / (_SWAMPING * typical) ** 2 * 2
            guarded &= ~swamping
            x = fresh
            continue
        offenders = worst >= min(0.5, worst.max())
        reasons[offenders & (ridge > 0)] = "its times follow from other items'"
        ridge[offenders] = variances[offenders] * mass / persons
        x = fresh
    loglik = model.loglik(ascent.point.x, ascent.point.terms)
    seen = plain.seen * persons / mass
    return Estimate(
        model, model.centred(ascent.x), loglik, ascent.converged, persons, seen, set_aside
    )
