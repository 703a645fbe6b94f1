"""`fit_joint`: responses and times in one model, by marginal maximum likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastrt.choices import JOINT_METHODS
from fastrt.data.core import Data
from fastrt.data.results import immutable
from fastrt.errors import InputError, check_choice
from fastrt.estimation.anchors import sound_anchors
from fastrt.estimation.background import Background
from fastrt.estimation.linking import check_linking
from fastrt.estimation.sample import Sample
from fastrt.io.inputs import check_bank
from fastrt.irt.fit import request_for
from fastrt.irt.methods import Resampling, fit_by, fit_default
from fastrt.irt.result import BankFit
from fastrt.joint.trait import Joint
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats
from fastrt.runtime.threads import serial_blas
from fastrt.timing.drift import compare_anchors
from fastrt.timing.limits import limit_notes, stating
from fastrt.timing.ml import estimate_ml
from fastrt.timing.steadiness import with_steadiness


@immutable
class JointFit(BankFit):
    """Both models' item parameters, and the correlation of speed with ability."""

    bank: ItemBank
    correlation: float  # among persons of the same group and covariates
    correlation_se: float
    speed_sd: float
    loglik: float  # of the responses and the log times
    converged: bool
    method: str
    n_persons: int
    n_parameters: int
    mean_weight: float
    freed: list[str]  # anchors that had drifted, in either model


def _named_times(block: Data, limits: Floats | None) -> Data:
    """The bank may have more items than an array of times has columns."""
    return stating(replace(block, times=replace(block.cells("times"), named=True)), limits)


def _trait(background: Background, timed: Sample, anchors: Floats) -> Joint:
    if timed.limits is None:
        separate = estimate_ml(timed.blocks, timed, anchors, tolerance=1e-4)
        return Joint(background, timed.names, separate)
    from fastrt.joint.censored import CensoredJoint

    return CensoredJoint(background, timed, anchors)


@serial_blas
def fit_joint(
    data: Any,
    model: str | Mapping[Any, str] = "2pl",
    method: str = "ml",
    *,
    guessing: float | None = None,
    weights: Any = None,
    anchors: ItemBank | None = None,
    reference: str | None = None,
    fineness: float = 1.0,
    as_is: str | Sequence[str] = (),
) -> JointFit:
    """Estimate the response model, the time model and the correlation of their traits together.

    `data` come from `read` or `Data.from_arrays`, with times and responses; their groups and
    covariates apply to both traits. `method` is "ml", in which items with too few answers are
    shrunk towards the others, "erbm", "irbm", "irbmp" or "auto". `anchors` may hold either model
    or both. The other options are those of `fit_irt`.
    """
    check_choice("method", method, JOINT_METHODS)
    timed = Sample(data, "times", weights, as_is=as_is, keep_responses=True)
    if not timed.answered:
        raise InputError("The joint model needs times and responses, as from read or from_arrays.")
    if anchors is not None:
        check_bank(anchors)
    check_linking(timed, anchors if anchors is not None and "times" in anchors.kinds else None)
    fixed, freed, notes = np.full((2, len(timed.names)), np.nan), [], []
    if anchors is not None:
        if "times" in anchors.kinds:
            anchoring = sound_anchors(timed, anchors, partial(compare_anchors, False))
            fixed, freed = anchoring.values("alpha", "beta"), anchoring.freed
            notes = anchoring.notes("time model")
        anchors = anchors if "responses" in anchors.kinds else None
    examined: Any = timed.blocks
    if examined.single:  # As one Data, it still knows whether its items are named.
        examined = next(iter(examined))
    sample = Sample(examined, "responses")
    sample.booklets = sample.booklets or timed.booklets
    request = request_for(sample, model, guessing, anchors, reference, fineness)
    background = Background(sample.blocks, "responses", reference)
    trait = _trait(background, timed, fixed)
    request = request._replace(trait=trait)
    if method == "ml":
        fit = fit_default(request, method)
    else:
        fit = fit_by(request, method, Resampling(0, None))
    notes = [
        *fit.bank.notes,
        *limit_notes(timed.blocks, timed.names, timed.limits),
        *timed.notes,
        *notes,
    ]
    limits = np.full(len(fit.bank), np.nan)
    limits[fit.bank.numbers(timed.names)] = timed.time_limit
    bank = fit.bank.replace(time_limit=limits, notes=list(dict.fromkeys(notes)))
    bank = with_steadiness(timed.blocks.map(_named_times, timed.limits), timed.rows, bank)
    return JointFit(
        bank=bank,
        correlation=float(bank.population.correlation),
        correlation_se=float(bank.population.correlation_se),
        speed_sd=float(bank.speed_sd or 0),
        loglik=fit.loglik,
        converged=fit.converged,
        method=fit.method,
        n_persons=fit.n_persons,
        n_parameters=fit.n_parameters + trait.fitted_apart,
        mean_weight=fit.mean_weight,
        freed=list(dict.fromkeys(freed + fit.freed)),
    )
