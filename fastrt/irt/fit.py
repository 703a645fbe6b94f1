"""`fit_2pl`: calibrating responses."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from fastrt.choices import RESPONSE_METHODS
from fastrt.errors import InputError, check_choice, check_whole
from fastrt.estimation.anchors import Anchoring, Consensus, sound_anchors
from fastrt.estimation.sample import Sample
from fastrt.irt.drift import compare_anchors
from fastrt.irt.methods import Resampling, fit_by, fit_default
from fastrt.irt.problem import Request
from fastrt.irt.result import IrtFit
from fastrt.model.bank import ItemBank
from fastrt.model.items import Shape
from fastrt.runtime.threads import serial_blas


def _compare_anchors(request: Request, _: Sample, anchoring: Anchoring) -> list[Consensus]:
    return compare_anchors(fit_default(request, "ml"), anchoring)


@serial_blas
def fit_2pl(
    data: Any,
    method: str = "auto",
    *,
    counts: Any = None,
    weights: Any = None,
    anchors: ItemBank | None = None,
    seed: int | None = 0,
    replicates: int = 200,
    fineness: float = 1.0,
    as_is: str | Sequence[str] = (),
) -> IrtFit:
    """Estimate each item's slope and intercept from responses coded 0 and 1.

    `method` is "auto" (iRBMp in small samples and ML in large ones, with items that have few
    answers shrunk towards the others), "ml", "erbm", "irbm", "irbmp",
    "jackknife", "bootstrap" (both with up to `replicates` refits, from `seed`) or "rmml".
    `counts` are row frequencies and `weights` sampling weights. Items in `anchors` keep their
    values and set the scale, except those that have drifted from the rest. `fineness` multiplies
    the quadrature nodes. Check `.converged`.
    `as_is` names the checks that are to take the data as they are.
    """
    check_choice("method", method, RESPONSE_METHODS)
    check_whole(replicates=(replicates, 2), seed=(seed or 0, 0))
    if not 0.5 <= fineness <= 16:
        raise InputError(f"fineness must lie between 0.5 and 16, not {fineness}.")
    sample = Sample(data, "responses", weights, counts, as_is)
    request = Request(sample, [Shape("2pl", 2)] * len(sample.names), {}, None, float(fineness))
    if anchors is not None:
        anchoring = sound_anchors(sample, anchors, partial(_compare_anchors, request))
        request = request._replace(anchoring=anchoring)
    return fit_by(request, method, Resampling(replicates, seed))
