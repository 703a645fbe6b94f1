"""How much persons differ in the scatter of their times.

A person's residuals have the variance (ν − 2) / χ²(ν), which is 1 on average. Their sum of squares
Q, on d degrees of freedom, then has the log-likelihood

    log Γ((ν + d)/2) − log Γ(ν/2) + ν/2 · log((ν − 2)/2) − (ν + d)/2 · log((ν − 2 + Q)/2),

up to terms that it shares with the plain model's −Q/2. Both need only histograms of Q and of d.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from fastrt.data.checks.survey import survey
from fastrt.data.core import Data
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats
from fastrt.runtime.blocks import Blocks
from fastrt.timing.limits import limits_for, stating
from fastrt.timing.speed import person_scatter

_ENOUGH_ROWS, _LOTS = 10_000, 1 << 16  # So many rows give ν to a few percent.
_BINS, _BIN_WIDTH = 4096, 1 / 256  # of log(1 + Q)
_CANDIDATES, _NEARBY = np.arange(-1.0, 7.1, 0.5), np.arange(-8, 9) / 16  # for log(ν − 2)
_EVIDENCE = 5.41 / 2  # in log-likelihood, for a one-sided test at 0.01
_NOTE = "Steadiness:"
# Importing SciPy's would take longer than a whole calibration.
_log_gamma = np.vectorize(math.lgamma, [float])


class _Sums(NamedTuple):
    """Over persons, by their weights."""

    persons: Floats  # by bin of Q
    freedom: Floats  # by bin of Q
    lengths: Counter[float]  # persons by d
    squared_weights: float


def _drawn(block: Data, bank: ItemBank, share: float) -> Data:
    """Lots come from a row's own times, so neither order nor blocks change who is drawn."""
    if share >= 1:
        return block
    lots = survey(block, with_products=False).speeds.view(np.int64) >> 20 & _LOTS - 1
    return stating(block.take(np.flatnonzero(lots < share * _LOTS)), limits_for(block, bank))


def _sums(block: Data, bank: ItemBank, share: float) -> _Sums:
    block = _drawn(block, bank, share)
    squares, freedom = person_scatter(block, bank)
    used = freedom > 0
    mass, freedom = block.mass()[used], freedom[used]
    bins = np.minimum(np.log1p(squares[used]) / _BIN_WIDTH, _BINS - 1).astype(int)
    lengths = np.bincount(freedom.astype(int), mass)
    return _Sums(
        np.bincount(bins, mass, _BINS).astype(float),
        np.bincount(bins, mass * freedom, _BINS).astype(float),
        Counter({length: lengths[length] for length in np.flatnonzero(lengths).tolist()}),
        block.mass(2)[used].sum(),
    )


def _gains(sums: _Sums, candidates: Floats) -> Floats:
    """Each candidate's log-likelihood, less the plain model's."""
    filled = np.flatnonzero(sums.persons)
    persons, freedom = sums.persons[filled], sums.freedom[filled]
    squares, excess = np.expm1((filled + 0.5) * _BIN_WIDTH), np.exp(candidates)
    nu, logs = excess + 2, np.log1p(squares / excess[:, None])
    lengths, takers = np.array(list(sums.lengths.items())).T
    gammas = _log_gamma((nu[:, None] + np.append(lengths, 0)) / 2) @ np.append(
        takers, -takers.sum()
    )
    spread = nu * (logs @ persons) + logs @ freedom + freedom.sum() * np.log(excess / 2)
    return gammas + (persons @ squares - spread) / 2


def _estimate(sums: _Sums) -> float:
    if not sums.lengths:
        return math.inf
    nearby = _CANDIDATES[_gains(sums, _CANDIDATES).argmax()] + _NEARBY
    gains = _gains(sums, nearby)
    best = int(gains.argmax())
    # Sampling weights add no persons.
    if gains[best] * sums.persons.sum() < _EVIDENCE * sums.squared_weights:
        return math.inf
    place = nearby[best]
    if 0 < best < len(gains) - 1:  # the top of the parabola through its neighbours
        before, top, after = gains[best - 1 : best + 2]
        place += (nearby[1] - nearby[0]) * (after - before) / (4 * top - 2 * (before + after))
    return float(f"{2 + math.exp(place):.3g}")


def with_steadiness(blocks: Blocks[Data], rows: int, bank: ItemBank) -> ItemBank:
    """The bank with the ν of the sample that gave its α and β: inf unless persons differ."""
    steadiness = _estimate(_Sums(*blocks.total(_sums, bank, _ENOUGH_ROWS / max(rows, 1))))
    notes = [note for note in bank.notes if not note.startswith(_NOTE)]
    if steadiness < math.inf:
        notes.append(
            f"{_NOTE} persons differ in how much their times scatter (nu {steadiness:g}), so each "
            "standard error of speed follows the person's own scatter."
        )
    return bank.replace(steadiness=steadiness, notes=notes)
