"""Robust calibration: maximum likelihood on the times that survive trimming.

Each round trims under the current estimates and refits. The first rounds cut deep, which finds
the majority even from a distorted start; the rest cut lightly, which keeps the efficiency.
Variances are divided by what the same cut leaves of a normal variance.
"""

import math
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np

from fastrt.data.core import Data
from fastrt.estimation.background import Background
from fastrt.estimation.sample import Sample
from fastrt.runtime.arrays import Floats, frozen
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.compile import parts_for
from fastrt.runtime.simd import LANES
from fastrt.timing.change import change_quantile
from fastrt.timing.kernels.trim import trim
from fastrt.timing.likelihood import Priors
from fastrt.timing.ml import Estimate, estimate_ml

_DEEP_CUT, _DEEP_ROUNDS = 2.0, 3
_CUT, _SPEED_CUT, _CHANGE_LEVEL = 2.8, 3.3, 0.002
_MOST_ROUNDS, _SETTLED = 30, 0.002


def _truncated_moments(cut: float) -> tuple[float, float]:
    """E z² and E z⁴ for a standard normal z within ±cut."""
    edge = 2 * cut * NormalDist().pdf(cut) / (2 * NormalDist().cdf(cut) - 1)
    return 1 - edge, 3 * (1 - edge) - cut * cut * edge


def error_factors() -> tuple[float, float]:
    """How much less precise trimming makes α and β than the kept times would suggest."""
    second, fourth = _truncated_moments(_CUT)
    return math.sqrt(2 / (fourth - second**2)), math.sqrt(1 / second)


def _corrections(
    estimate: Estimate, parameters: tuple[Floats, Floats], time_limits: Floats | None, cut: float
) -> Any:
    """What undoes the cut, for β and for log α. A time limit hides the upper tail from it."""
    narrowing = 0.5 * math.log(_truncated_moments(cut)[0])
    if time_limits is None:
        return 0.0, narrowing
    from fastrt.timing.tobit import trimming_bias

    bias = trimming_bias(time_limits, parameters, estimate.model.pooled(estimate.x), cut)
    return bias * narrowing / (cut * NormalDist().pdf(cut))


def _trimmed(
    block: Data,
    alpha: Floats,
    beta: Floats,
    priors: Priors,
    cuts: tuple[float, float],
    time_limits: Floats | None,
) -> Data:
    """A censored time is judged by its expected value, and stays censored if it is kept."""
    cells = judged = block.cells("times")
    if time_limits is not None:
        from fastrt.timing.tobit import complete

        judged = complete(block, time_limits, (alpha, beta), priors.of(block)).times
    layout, kept = judged.layout(), np.empty(cells.values.size)
    knots = np.unique(np.geomspace(1, layout.longest + 1, 16).round().astype(int))
    limits = np.interp(np.arange(layout.longest + 1), knots, change_quantile(_CHANGE_LEVEL, knots))
    parts, by_row = parts_for(len(kept), 1 << 16), np.zeros((2, len(block) + LANES))
    by_row[0, :-LANES], by_row[1, :-LANES] = priors.of(block)
    trim(parts, layout, frozen(alpha), frozen(beta), by_row, cuts, limits, kept)
    kept *= cells.layout().values
    return replace(block, times=cells.holding(kept))


def estimate_robust(
    blocks: Blocks[Data],
    sample: Sample,
    anchors: Floats,
    plain: Estimate,
    background: Background | None,
) -> tuple[Estimate, Blocks[Data]]:
    """The estimate, from the ML one, and the trimmed blocks that it rests on."""
    items, estimate, raw = len(sample.names), plain, plain.x
    alphas, sds = plain.model.alphas, plain.model.sds
    for number in range(_MOST_ROUNDS):
        cut = _DEEP_CUT if number < _DEEP_ROUNDS else _CUT
        speed_cut = cut + _SPEED_CUT - _CUT
        before = estimate
        alpha, beta, *_ = before.model.unpack(before.x)
        # An item that one round loses to trimming gets its chance again in the next.
        lost = plain.model.used & ~before.model.used
        alpha = np.where(lost, plain.model.unpack(plain.x)[0], alpha)
        beta = np.where(lost, plain.x[:items], beta)
        priors = before.model.priors(before.x)
        trimmed = blocks.map(_trimmed, alpha, beta, priors, (cut, speed_cut), sample.limits)
        shift, narrowing = _corrections(before, (alpha, beta), sample.limits, cut)
        narrowed = np.array([anchors[0] * np.exp(-narrowing), anchors[1] - shift])
        raw = raw.copy()
        # σ = 0 is stationary, whether or not it is the maximum.
        raw[sds] = np.maximum(np.abs(raw[sds]), 0.02)
        raw[alphas] = np.where(np.isnan(anchors[0]), raw[alphas], np.log(narrowed[0]))
        raw[:items] = np.where(np.isnan(anchors[0]), raw[:items], narrowed[1])
        estimate = estimate_ml(trimmed, sample, narrowed, raw, 1e-4, background)
        raw, x = estimate.x, estimate.x.copy()
        x[:items] += shift
        x[alphas] += narrowing
        x[sds] /= math.sqrt(_truncated_moments(speed_cut)[0])
        estimate = estimate._replace(x=x)
        # One time crossing the cut moves a thinly seen item by about 4 / its persons.
        noise = 8 / np.tile(np.maximum(estimate.seen * estimate.model.efficiency, 1), 2)
        moved = (np.abs(x - before.x) * estimate.model.movable)[: alphas.stop]
        if settled := number > _DEEP_ROUNDS and (moved < _SETTLED + noise).all():
            break
    loglik = plain.model.loglik(x, plain.model(x).terms)
    converged = bool(settled and estimate.converged)
    return estimate._replace(loglik=loglik, converged=converged, persons=plain.persons), trimmed
