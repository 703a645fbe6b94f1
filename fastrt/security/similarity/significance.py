"""One p-value for each person, from their closest partner and from their ten closest.

Given a person's answers, the others are independent, so −log p of their M pairs are M exponential
variables. That gives the law of the largest and of the sum of the ten largest, as normal scores.
Each is then centred and scaled on the bulk of the sitting, and the larger is judged.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, log_ndtr, ndtr, ndtri, ndtri_exp, owens_t, zeta

from fastrt.runtime.arrays import Bools, Floats, Ints
from fastrt.security.similarity.chances import GRID, Model
from fastrt.security.similarity.evidence import LARGEST_DEVIATE, Evidence

RING = 10
_CLEAR_RING = 4.0  # a normal score
_OUTLYING, _HUBER, _RIDGE = 3.5, 1.5, 10.0
# On a short test nobody can be surprising, and the least ordinary must not be made to seem so.
_LOWEST_CENTRE = -1.5
_UPPER = 0.85  # the quantile that measures the bulk's spread
# A few persons set much of their own standard, so their scores' variance is only n/(n + this).
_SINGLE_SHORTFALL, _RING_SHORTFALL = 12, 90
_TAIL = 0.05  # Larger p-values are ranks.
_CORRELATION = 0.65  # of the two scores, under the model


class Bulk(NamedTuple):
    centres: Floats  # by sheet
    spread: float

    def standardised(self, scores: Floats, rows: Ints | slice = slice(None)) -> Floats:
        return (scores - self.centres[rows]) / self.spread


class Verdict(NamedTuple):
    """By sheet; NaN for those who were compared with nobody."""

    p: Floats
    in_ring: Bools  # clearly, and by their ten closest rather than by one
    single: Bulk


def largest_score(deviates: Floats, others: Floats) -> Floats:
    """The normal score of the largest of so many deviates."""
    return ndtri_exp(others * log_ndtr(np.clip(deviates, -8, LARGEST_DEVIATE)))


def ring_score(deviates: Floats, others: Floats) -> Floats:
    """Rényi's representation gives the sum's cumulants, and Wilson and Hilferty's root a score."""
    taken = np.isfinite(deviates[:, :RING]).sum(axis=1)
    total, others = -log_ndtr(-deviates[:, :RING]).sum(axis=1), np.maximum(others, taken)
    mean = taken * (1 + digamma(others + 1) - digamma(taken + 1))
    variance = taken + taken**2 * (zeta(2, taken + 1) - zeta(2, others + 1))
    third = 2 * taken + 2 * taken**3 * (zeta(3, taken + 1) - zeta(3, others + 1))
    shape = 4 * variance**3 / third**2
    root = np.cbrt(1 + (total - mean) / np.sqrt(variance * shape))
    return (root - 1 + 1 / (9 * shape)) * np.sqrt(9 * shape)


def _design(model: Model, evidence: Evidence, compared: Bools) -> Floats:
    def standard(column: Floats) -> Floats:
        column = column[compared]
        return np.clip((column - column.mean()) / max(column.std(), 0.05), -3, 3)

    ability, squares = standard(GRID[model.nodes % len(GRID)]), standard(np.log1p(evidence.squares))
    sizes = (standard(np.log1p(size)) for size in (np.diff(model.sheets.starts), evidence.others))
    curves = (standard_column**2 - 1 for standard_column in (ability, squares))
    return np.column_stack([np.ones(len(ability)), ability, squares, *curves, *sizes])


def _bulk(scores: Floats, design: Floats, trusted: Bools, shortfall: float) -> Bulk:
    """Huber's regression without the high outliers. The spread is never under the model's."""
    centres, spread = np.full(len(scores), np.median(scores[trusted])), 1.0
    least = np.sqrt(trusted.sum() / (trusted.sum() + shortfall))
    ridge = np.diag([1.0] + [_RIDGE] * (design.shape[1] - 1))
    for _ in range(8):
        residuals = (scores - centres) / spread
        inside = trusted & (residuals < _OUTLYING)
        weighted = design.T * inside / np.maximum(np.abs(residuals) / _HUBER, 1)
        centres = design @ np.linalg.solve(weighted @ design + ridge, weighted @ scores)
        centres = np.maximum(centres, _LOWEST_CENTRE)
        spread = max(float(np.quantile((scores - centres)[inside], _UPPER) / ndtri(_UPPER)), least)
    return Bulk(centres, spread)


def _p_of_larger(larger: Floats) -> Floats:
    slant = np.sqrt((1 - _CORRELATION) / (1 + _CORRELATION))
    p = ndtr(-larger) + 2 * owens_t(larger, slant)
    body = p > _TAIL
    rising = np.sort(-larger[body])
    ranks = sum(np.searchsorted(rising, -larger[body], side) for side in ("left", "right")) / 2
    p[body] = _TAIL + (1 - _TAIL) * ranks / len(rising)
    return p


def judge(model: Model, evidence: Evidence, trusted: Bools) -> Verdict:
    """The `trusted` make the bulk. Some of them must have been compared."""
    compared = evidence.others > 0
    deviates = (evidence.deviates / np.sqrt(evidence.inflation)[:, None])[compared]
    others, design = np.maximum(evidence.others[compared], 1), _design(model, evidence, compared)
    # Whoever resembles one of a ring by chance resembles them all, which is no further evidence.
    ranks = np.arange(deviates.shape[1]) + 0.7
    usual = -ndtri(ranks / (np.maximum(others[:, None], ranks) + 0.4))
    separate = np.where(evidence.outside[compared], np.minimum(deviates, usual), deviates)
    single, ring = largest_score(deviates[:, 0], others), ring_score(separate, others)
    singles = _bulk(single, design, trusted[compared], _SINGLE_SHORTFALL)
    rings = _bulk(ring, design, trusted[compared], _RING_SHORTFALL)
    single, ring = singles.standardised(single), rings.standardised(ring)

    def by_sheet(values: Floats) -> Floats:
        spread_out = np.full(len(compared), np.nan)
        spread_out[compared] = values
        return spread_out

    p = _p_of_larger(np.minimum(np.maximum(single, ring), LARGEST_DEVIATE))
    in_ring = by_sheet(ring) > np.maximum(by_sheet(single), _CLEAR_RING)
    return Verdict(by_sheet(p), in_ring, Bulk(by_sheet(singles.centres), singles.spread))
