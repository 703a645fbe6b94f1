"""Calibrating the lognormal model."""

from collections.abc import Sequence
from dataclasses import field
from functools import partial
from typing import Any

import numpy as np

from fastrt.choices import TIME_METHODS
from fastrt.data.checks.units import describe_scale
from fastrt.data.results import Result, immutable
from fastrt.errors import InputError, check_choice, check_whole, counted, listing
from fastrt.estimation.anchors import sound_anchors
from fastrt.estimation.background import Background
from fastrt.estimation.diagnosis import describe_groups, describe_set_aside
from fastrt.estimation.linking import check_linking
from fastrt.estimation.sample import Sample
from fastrt.model.bank import ItemBank
from fastrt.model.population import Population
from fastrt.runtime.arrays import Floats
from fastrt.runtime.threads import serial_blas
from fastrt.timing.drift import compare_anchors
from fastrt.timing.estimate import calibrated, population_of
from fastrt.timing.limits import limit_notes, stating
from fastrt.timing.ml import Estimate, estimate_ml
from fastrt.timing.steadiness import with_steadiness
from fastrt.timing.uncertainty import Errors

_MOST_DRAWN_NUMBERS = 100_000_000


@immutable
class LognormalFit(Result):
    """Item parameters of the time model. Items that were set aside have NaN."""

    bank: ItemBank
    alpha_se: Floats
    beta_se: Floats
    # Of all persons together; `bank.speed_population` has each group's.
    speed_sd: float
    speed_mean: float  # 0 unless anchors or a reference group fix the scale
    loglik: float
    converged: bool
    method: str
    n_persons: int
    set_aside: dict[str, str]
    freed: list[str]  # anchors that had drifted
    # For "bayes". R-hat and effective sample size are the worse of each item's two.
    draws: dict[str, Floats] = field(default_factory=dict)
    intervals: dict[str, Floats] = field(default_factory=dict)
    r_hat: Floats | None = None
    ess: Floats | None = None

    @property
    def message(self) -> str:
        return " ".join(self.bank.notes)

    def columns(self) -> dict[str, Any]:
        columns = self.bank.columns()
        for name in ("alpha", "beta") if self.draws else ():
            columns[f"{name}_low"], columns[f"{name}_high"] = self.intervals[name].T
        return columns | ({"r_hat": self.r_hat, "ess": self.ess} if self.draws else {})

    def summary(self) -> list[str]:
        return list(self.bank.notes)


def _posterior(estimate: Estimate, chains: int, draws: int, seed: int | None) -> dict[str, Any]:
    from fastrt.timing import bayes

    model, items = estimate.model, len(estimate.model.used)
    if chains * draws * len(estimate.x) > _MOST_DRAWN_NUMBERS:
        raise InputError(f"{chains * draws:,} draws of {items:,} items are too many. Use ml.")
    kept = bayes.sample(model, estimate.x, chains, draws, seed)
    r_hat, ess = np.full((2, len(estimate.x)), np.nan)
    r_hat[model.movable], ess[model.movable] = bayes.diagnostics(kept[..., model.movable])
    blank = np.where(model.used, 0, np.nan)
    named = {
        "alpha": np.exp(kept[..., items:-2]) + blank,
        "beta": kept[..., :items] + blank,
        "speed_sd": kept[..., -2],
    }
    x = kept.mean(axis=(0, 1))
    x[items:-2] = np.log(np.exp(kept[..., items:-2]).mean(axis=(0, 1)))
    converged = bool(np.nanmax(r_hat) <= 1.01)
    return {
        "estimate": estimate._replace(x=x, loglik=model(x).value, converged=converged),
        "errors": Errors(
            *(own.std(axis=(0, 1), ddof=1) for own in (*named.values(), kept[..., -1]))
        ),
        "draws": named,
        "intervals": {name: np.quantile(named[name], [0.025, 0.975], (0, 1)).T for name in named},
        "r_hat": r_hat[:-2].reshape(2, items).max(axis=0),
        "ess": ess[:-2].reshape(2, items).min(axis=0),
    }


def _notes(estimate: Estimate, sample: Sample, method: str, speed: Population) -> list[str]:
    model = estimate.model
    beta, sd = model.unpack(estimate.x)[1], speed.prior[1]
    size = f"{counted(estimate.persons, 'person')}, {counted(model.used.sum(), 'item')}"
    likelihood = f"Log-likelihood {estimate.loglik:,.3f}."
    notes = [f"Time model ({method}): {size}, speed SD {sd:.3f}. {likelihood}"]
    notes += speed.summary("Speed")
    if not estimate.converged:
        notes.append("The time model did not converge.")
    if not sd:
        notes.append("The speed variance is zero: persons differ by no more than chance.")
    if (held := np.flatnonzero(model.used & (model.ridge > 0))).size:
        names = listing(sample.names[item] for item in held)
        notes.append(f"Too few persons for a sound alpha, which a weak prior holds: {names}.")
    notes += limit_notes(sample.blocks, sample.names, sample.limits)
    notes += describe_set_aside(estimate.set_aside, "time model")
    notes += describe_groups(sample.blocks, "times", sample.names, model.used)
    return notes + describe_scale(beta[model.used])


def _background(
    sample: Sample, method: str, reference: str | None, anchored: bool
) -> Background | None:
    if not sample.described and reference is None:
        return None
    if method == "bayes":
        raise InputError(
            "The method bayes takes all persons as one population. Use ml or robust, or leave out "
            "--group and --covariates."
        )
    background = Background(sample.blocks, "times", reference)
    if not anchored:
        background.check_reference()
    return background


@serial_blas
def fit_lognormal(
    data: Any,
    method: str = "ml",
    *,
    weights: Any = None,
    anchors: ItemBank | None = None,
    reference: str | None = None,
    seed: int | None = 0,
    chains: int = 4,
    draws: int = 1000,
    as_is: str | Sequence[str] = (),
) -> LognormalFit:
    """Estimate each item's α and β from times in seconds, with any pattern of missing ones.

    `method` is "ml", "robust" (trims stray times and aberrant persons) or "bayes" (`chains` of
    `draws` each, from `seed`). `weights` are sampling weights. Items in `anchors` keep their
    values and set the scale, except those that have drifted from the rest.
    Data with a `group` or `covariates` get each group's mean speed and SD, and coefficients, in
    `bank.speed_population`. Without anchors, the mean is 0 in the `reference` group, or the first.
    `as_is` names the checks that are to take the data as they are.
    """
    check_choice("method", method, TIME_METHODS)
    check_whole(chains=(chains, 2), draws=(draws, 10), seed=(seed or 0, 0))
    sample = Sample(data, "times", weights, as_is=as_is)
    if method == "bayes" and sample.weighted:
        raise InputError("A posterior has no place for sampling weights. Use ml or robust.")
    names, background = sample.names, _background(sample, method, reference, anchors is not None)
    check_linking(sample, anchors)
    fixed, freed, anchor_notes = np.full((2, len(names)), np.nan), [], []
    if anchors is not None:
        anchoring = sound_anchors(sample, anchors, partial(compare_anchors, method == "robust"))
        fixed, freed = anchoring.values("alpha", "beta"), anchoring.freed
        anchor_notes = anchoring.notes("time model")
    if method == "bayes":
        extras = _posterior(estimate_ml(sample.blocks, sample, fixed), chains, draws, seed)
        estimate, errors = extras.pop("estimate"), extras.pop("errors")
    else:
        extras, origin = {}, None if background is None else background.reference
        estimate, errors = calibrated(sample, fixed, method == "robust", background, origin)
    alpha, beta, *_ = estimate.model.unpack(estimate.x)
    pair = np.where(np.isnan(fixed), np.where(estimate.model.used, [alpha, beta], np.nan), fixed)
    speed = population_of(estimate, errors)
    (mean, sd), notes = speed.prior, _notes(estimate, sample, method, speed)
    bank = ItemBank(
        names=names,
        alpha=pair[0],
        beta=pair[1],
        alpha_se=errors.alpha,
        beta_se=errors.beta,
        time_limit=sample.time_limit,
        speed_sd=sd,
        speed_population=None if background is None and anchors is None else speed,
        time_method=method,
        notes=notes + ([] if background is None else background.notes()) + anchor_notes,
    )
    bank = with_steadiness(sample.blocks.map(stating, sample.limits), sample.rows, bank)
    return LognormalFit(
        bank=bank,
        alpha_se=bank.alpha_se,
        beta_se=bank.beta_se,
        speed_sd=float(sd),
        speed_mean=float(mean),
        loglik=float(estimate.loglik),
        converged=estimate.converged,
        method=method,
        n_persons=round(estimate.persons),
        set_aside=estimate.set_aside,
        freed=freed,
        **extras,
    )
