"""`fit_irt`: calibrating responses under any mix of item families."""

from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

from fastrt.choices import FITTED_TRAITS, RESPONSE_METHODS
from fastrt.errors import InputError, check_choice, check_whole
from fastrt.estimation.anchors import Anchoring, Consensus, sound_anchors
from fastrt.estimation.background import LARGEST, Background
from fastrt.estimation.linking import check_linking
from fastrt.estimation.sample import Sample
from fastrt.irt.coding import code_sample, models_of
from fastrt.irt.drift import compare_anchors
from fastrt.irt.methods import Resampling, fit_by, fit_default
from fastrt.irt.problem import Request
from fastrt.irt.result import IrtFit
from fastrt.irt.traits import Groups, Trait
from fastrt.model.bank import ItemBank
from fastrt.runtime.threads import serial_blas


def _compare_anchors(request: Request, sample: Sample, anchoring: Anchoring) -> list[Consensus]:
    request = request._replace(
        sample=sample, trait=_trait(sample, LARGEST if sample.described else None)
    )
    return compare_anchors(fit_default(request, "ml"), anchoring)


def _held(guessing: Any, models: list[str]) -> dict[str, float]:
    if guessing is None:
        return {}
    if not isinstance(guessing, Real) or not 0 <= float(guessing) < 1:
        raise InputError(f"guessing must be a number from 0 to under 1, not {guessing!r}.")
    if "3pl" not in models:
        raise InputError("guessing is a parameter of the 3PL, so pass --model 3pl with it.")
    return {"guessing": float(guessing)}


def _trait(sample: Sample, reference: str | None) -> Trait:
    if not sample.described and reference is None:
        return Trait()
    background = Background(sample.blocks, "responses", reference)
    if not background.terms:
        return Groups(background)
    from fastrt.irt.regression.trait import Regressed

    return Regressed(background)


def request_for(
    sample: Sample,
    model: str | Mapping[Any, str],
    guessing: float | None,
    anchors: ItemBank | None,
    reference: str | None,
    fineness: float,
    dimensions: Mapping[Any, Any] | None = None,
) -> Request:
    """With the anchors that have not drifted."""
    if not 0.5 <= fineness <= 16:
        raise InputError(f"fineness must lie between 0.5 and 16, not {fineness}.")
    models = models_of(model, sample.names)
    held = _held(guessing, models)
    if dimensions is not None:
        from fastrt.irt.dimensions.trait import Dimensions

        several = Dimensions(dimensions, sample, anchors is not None, reference is not None)
        coding = code_sample(sample, models, None)
        check_linking(sample, None)
        return Request(sample, coding, held, None, float(fineness), several)
    given = None if anchors is None else Anchoring(anchors, sample.anchor_rows(anchors), [])
    coding = code_sample(sample, models, given)
    check_linking(sample, anchors)
    request = Request(sample, coding, held, None, float(fineness), _trait(sample, reference))
    if anchors is None:
        return request
    anchoring = sound_anchors(sample, anchors, partial(_compare_anchors, request))
    return request._replace(anchoring=anchoring)


@serial_blas
def fit_irt(
    data: Any,
    model: str | Mapping[Any, str] = "2pl",
    method: str = "auto",
    *,
    guessing: float | None = None,
    trait: str = "normal",
    counts: Any = None,
    weights: Any = None,
    anchors: ItemBank | None = None,
    reference: str | None = None,
    dimensions: Mapping[Any, Any] | None = None,
    seed: int | None = 0,
    replicates: int = 200,
    fineness: float = 1.0,
    as_is: str | Sequence[str] = (),
) -> IrtFit:
    """Estimate each item's parameters from responses. Check `.converged`.

    `model` is "rasch", "2pl", "3pl", "graded" or "partial", or maps items to these. The last two
    take any whole codes. The 3PL's `guessing` is fixed at this value, or else has a prior.
    `method` is "auto" (iRBMp in small samples and ML in large ones, with items that have few
    answers shrunk towards the others), "ml", "erbm", "irbm", "irbmp", "jackknife", "bootstrap"
    (both with up to `replicates` refits, from `seed`) or "rmml".
    `trait` "flexible" lets ability be skewed or heavy-tailed; the summary says when that is needed.
    `counts` are row frequencies and `weights` sampling weights. Items in `anchors` keep their
    values and set the scale, except those that have drifted from the rest. `fineness` multiplies
    the quadrature nodes. `as_is` names the checks that are to take the data as they are.
    Data with a `group` or `covariates` get a regression of ability on them, in `bank.population`.
    The first group, or the `reference`, has mean 0 and SD 1 unless the items set the scale.
    `dimensions` maps the names of two or three correlated traits to their items.
    """
    check_choice("method", method, RESPONSE_METHODS)
    check_choice("trait", trait, FITTED_TRAITS)
    if dimensions is not None and trait != "normal":
        raise InputError("--dimensions takes normal traits, so leave out --trait.")
    check_whole(replicates=(replicates, 2), seed=(seed or 0, 0))
    sample = Sample(data, "responses", weights, counts, as_is)
    request = request_for(sample, model, guessing, anchors, reference, fineness, dimensions)
    if trait == "flexible":
        from fastrt.irt.flexible import fit_flexible

        return fit_flexible(request, method, Resampling(replicates, seed))
    return fit_by(request, method, Resampling(replicates, seed))


def fit_2pl(data: Any, method: str = "auto", **options: Any) -> IrtFit:
    """Estimate each item's slope and intercept from responses coded 0 and 1.

    This is `fit_irt` for the 2PL, and takes its options.
    """
    return fit_irt(data, "2pl", method, **options)
