"""DIF in times. Residuals are taken at each person's own speed, so that a group may have any
distribution of speeds."""

from typing import NamedTuple

import numpy as np

from fastrt.data.core import Data
from fastrt.item_checks.censored import completed, expected_powers
from fastrt.item_checks.dif.contrasts import Agreement, Contrast, Evidence, Line, agree, settled
from fastrt.item_checks.dif.groups import Groups
from fastrt.item_checks.dif.verdicts import compared
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats
from fastrt.runtime.blocks import Blocks
from fastrt.timing.limits import with_limits

LEAST_LOG_TIME, LEAST_LOG_SPREAD = 0.1, 0.2
_ROUNDS, _CHOOSING_ROUNDS, _SETTLED = 12, 6, 0.005
_BORROWED = 20  # A cell's variance leans on its item's as on this many times.


class TimeDif(NamedTuple):
    length: Agreement  # in log seconds
    spread: Agreement  # in the log of the residual SD

    def contrasts(self, reference: int | None) -> tuple[Contrast, Contrast]:
        spread = compared(self.spread, reference)[0]
        # A log variance is skewed. This gives the likelihood ratio's z where one side is small.
        lopsided = 2 / (self.spread.linked.precision * spread.variance) - 1
        ratio = 2 * spread.size * lopsided
        skew = np.where(abs(ratio) < 1e-4, 1, 0.5 * ratio**2 / (np.expm1(ratio) - ratio))
        return compared(self.length, reference)[0], Contrast(spread.size, spread.variance * skew)


def _sums(block: Data, bank: ItemBank, groups: Groups, offsets: Floats) -> tuple[Floats]:
    """By cell, weighted: 1, the weight, 1 − leverage, and the residual to the powers 1, 2, 4."""
    whole, sums = block.cells("times"), np.zeros((6, *offsets.shape))
    alpha, beta = bank.parameters(whole, "times")
    by_group = np.pad(offsets[:, bank.match(whole, "times")], ((0, 1), (0, 0)))
    for rows in whole.chunks():
        chunk = block.take(rows)
        cells = chunk.cells("times")
        shifts = by_group[cells.by_row(groups.numbers(chunk)), cells.items]
        chunk, hidden = completed(chunk, bank, shifts)
        cells = chunk.cells("times")
        precision = cells.observed() * alpha[cells.items] ** 2
        seen = precision > 0
        residual = np.log(np.where(seen, cells.values, 1.0))
        residual -= beta[cells.items] + shifts
        total = np.maximum(cells.matrix(precision).sum(axis=1), 1e-300)
        residual -= cells.by_row(cells.matrix(precision * residual).sum(axis=1) / total)
        # A lone time says nothing of its item.
        weight = seen * cells.by_row(chunk.mass() * (cells.row_counts(seen) > 1))
        squared = weight if chunk.weights is None else weight * cells.by_row(chunk.weights)
        own, first = weight * (1 - precision / cells.by_row(total)), weight * residual
        second, fourth = expected_powers(residual, hidden)
        terms = [weight, squared, own, first, weight * second, weight * fourth]
        sums += groups.sums(chunk, "times", bank, terms)
    return (sums,)


def time_dif(blocks: Blocks[Data], bank: ItemBank, groups: Groups) -> TimeDif:
    none: Floats = np.zeros((len(groups.names), len(bank)))
    blocks, offsets = with_limits(blocks, bank), none
    ones, length, spread = np.ones(len(bank)), None, None
    for rounds in range(_ROUNDS):
        weight, squared, own, first, second, fourth = blocks.total(_sums, bank, groups, offsets)[0]
        times, share = np.nan_to_num(weight**2 / squared), own / weight
        variance = np.maximum(second / weight - (first / weight) ** 2, 0)
        degrees = np.maximum(times - 1, 0)
        of_item = np.nansum(times * variance, axis=0) / degrees.sum(axis=0)
        steadied = (times * variance + _BORROWED * of_item) / (degrees + _BORROWED)
        cells = Evidence.of_levels(times, offsets + first / own, times * share**2 / steadied)
        length = agree(cells, ones, LEAST_LOG_TIME * ones, length, rounds < _CHOOSING_ROUNDS)
        last, offsets = offsets, length.working().level
        if settled(cells, Line(last, none), Line(offsets, none), _SETTLED):
            break
    # Heavy tails add to the error of a variance, and its logarithm falls short by half of that.
    kurtosis = np.nansum(times * fourth * weight / second**2, axis=0) / times.sum(axis=0)
    error = np.maximum(kurtosis - 1, 2) / degrees
    log_sd = 0.5 * (np.log(variance * times / degrees / of_item) + error / 2)
    log_sd -= 0.5 * np.log(share * weight.sum(axis=0) / own.sum(axis=0))
    cells = Evidence.of_levels(times, log_sd, 4 / error)
    for _ in range(2):
        spread = agree(cells, ones, LEAST_LOG_SPREAD * ones, spread)
    assert length is not None and spread is not None
    return TimeDif(length, spread)
