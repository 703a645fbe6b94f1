"""Items' times against a bank.

A residual at the person's own ML speed, over √(1 − leverage), is standard normal however fast
the cohort is. Its mean tells of β, and its variance of α.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from fastrt.data.core import Data
from fastrt.errors import InputError
from fastrt.item_checks.censored import completed
from fastrt.item_checks.changes import LEVEL, ROUNDS, SETTLED, Change, bank_error
from fastrt.item_checks.kernels.sums import add_residuals
from fastrt.item_checks.tallies import by_rows, masses
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Bools, Floats, frozen
from fastrt.runtime.blocks import Blocks
from fastrt.timing.fit import fit_lognormal
from fastrt.timing.limits import limits_for, stating, with_limits
from fastrt.timing.speed import block_speed

_LEAST_BETA, _LEAST_LOG_ALPHA = 0.1, 0.2
_STRAY_CHANCE, _MOST_STRAYS = 0.0027, 0.03
_FEWEST_FOR_SPREAD, _FEWEST_FOR_REFIT = 5, 100


class Residuals(NamedTuple):
    """By item."""

    times: Floats
    effective: Floats  # the count that sampling weights are worth
    mean: Floats
    variance: Floats
    fourth: Floats  # the central moment
    stray_share: Floats
    own_share: Floats  # 1 − leverage: how much of a residual's variance is the item's


class TimeCheck(NamedTuple):
    against_bank: Residuals
    settled: Residuals  # against the working copy
    beta: Change
    log_alpha: Change
    spread: float  # the cohort's residual SD over the bank's

    @property
    def strays(self) -> Bools:
        """Whether an item has clearly more stray times than the others."""
        count, share = self.settled.effective, self.settled.stray_share
        usual = max(np.nansum(count * share) / np.nansum(count), _STRAY_CHANCE)
        chance = betainc(count * share, count * (1 - share) + 1, usual)
        return (share > _MOST_STRAYS) & (chance < LEVEL)


def _sums(block: Data, bank: ItemBank) -> tuple[Floats]:
    sums, matched = np.zeros((9, len(bank))), bank.match(block.cells("times"), "times")
    alpha = bank.parameters(block.cells("times"), "times")[0]
    # The variance of an ML speed must be the model's, 1/Σα².
    steady = bank.remember("steady", lambda: bank.replace(steadiness=None))
    timed = replace(block, responses=None, choices=None, group=None, kept={}, covariates={})
    own = np.zeros((len(alpha), len(sums)))
    for rows in block.cells("times").chunks():
        chunk, hidden = completed(timed.take(rows), bank)
        speed = block_speed(chunk, steady, "ml", details=True)
        residuals = by_rows(chunk.cells("times").holding(speed.details[0]))
        doubt = np.where(speed.n_items > 1, speed.se**2, np.nan)
        hidden = np.ravel(hidden) if np.ndim(hidden) else np.zeros(0)
        add_residuals(residuals, frozen(hidden), alpha, frozen(doubt), masses(chunk), own)
    sums[:, matched] = own.T
    return (sums,)


def _residuals(blocks: Blocks[Data], bank: ItemBank) -> Residuals:
    count, weight, squared, *sums = blocks.total(_sums, bank)[0]
    mean, second, third, fourth, strays, own = np.array(sums) / weight
    fourth += -4 * mean * third + 6 * mean**2 * second - 3 * mean**4
    variance = np.maximum(second - mean**2, 0)
    return Residuals(count, weight**2 / squared, mean, variance, fourth, strays, own)


def _tail_factor(found: Residuals) -> float:
    """How much heavy tails add to the sampling variance of a variance, over all items."""
    excess = np.nansum(found.effective * (found.fourth - found.variance**2))
    return float(np.fmax(excess / np.nansum(2 * found.effective * found.variance**2), 1))


def _changes(found: Residuals, working: ItemBank, bank: ItemBank) -> tuple[Change, Change]:
    unit = 1 / (working.alpha * np.sqrt(found.own_share))
    variance = unit**2 * np.maximum(found.variance, 1) / found.effective
    beta = Change(
        working.beta - bank.beta + unit * found.mean,
        variance + bank_error(bank, "beta") ** 2,
        _LEAST_BETA,
    )
    degrees = np.where(found.effective >= _FEWEST_FOR_SPREAD, found.effective - 1, np.nan)
    ratio = np.maximum(found.variance * found.effective / degrees, 1e-4)
    step = np.clip(-0.5 * np.log(ratio) / found.own_share, -2, 2)
    size = np.log(working.alpha / bank.alpha) + step
    # The variance that gives the likelihood ratio's z, as a log variance is skewed.
    log_ratio = -2 * found.own_share * size
    skew = np.where(abs(log_ratio) < 1e-4, 2, log_ratio**2 / (np.expm1(log_ratio) - log_ratio))
    variance = skew / (4 * degrees * found.own_share**2)
    variance += (bank_error(bank, "alpha") / bank.alpha) ** 2
    return beta, Change(size, _tail_factor(found) * variance, _LEAST_LOG_ALPHA)


def check_times(blocks: Blocks[Data], bank: ItemBank) -> TimeCheck:
    blocks, working = with_limits(blocks, bank), bank
    against_bank = found = _residuals(blocks, bank)
    for _ in range(ROUNDS):
        (beta, _), (log_alpha, shared) = (c.linked() for c in _changes(found, working, bank))
        betas = bank.beta + np.where(beta.suspect, beta.size, 0)
        alphas = bank.alpha * np.exp(shared + np.where(log_alpha.suspect, log_alpha.size, 0))
        alphas = np.clip(alphas, bank.alpha / 100, np.minimum(bank.alpha * 100, 1e5))
        moves = np.abs([betas - working.beta, 0.5 * np.log(alphas / working.alpha)])
        if not (moves > SETTLED).any():
            break
        working = bank.replace(alpha=alphas, beta=betas)
        found = _residuals(blocks, working)
    return TimeCheck(against_bank, found, beta, log_alpha, float(np.exp(-shared)))


def _named_as(block: Data, bank: ItemBank) -> Data:
    """And as one population, like the residuals."""
    cells = block.cells("times")
    names = np.array(bank.names)[bank.match(cells, "times")].tolist()
    renamed = replace(
        block, times=replace(cells, names=names), group=None, by_booklet=False, covariates={}
    )
    return stating(renamed, limits_for(block, bank))


def robustly(check: TimeCheck, blocks: Blocks[Data], bank: ItemBank) -> TimeCheck:
    """A robust bank leaves stray times out, so its drift is measured by the same method."""
    enough = check.settled.effective >= _FEWEST_FOR_REFIT
    if not enough.any():
        return check
    named = with_limits(blocks, bank).map(_named_as, bank)
    try:
        fresh = fit_lognormal(named, "robust", as_is="booklets").bank
    except InputError:  # too few items or persons to trim
        return check
    rows = fresh.numbers(bank.names)

    def refitted(plain: Change, size: Floats) -> Change:
        linked = plain._replace(size=np.where(enough & (rows >= 0), size, np.nan)).linked()[0]
        return linked._replace(size=np.where(np.isnan(linked.size), plain.size, linked.size))

    return check._replace(
        beta=refitted(check.beta, fresh.beta[rows] - bank.beta),
        log_alpha=refitted(check.log_alpha, np.log(fresh.alpha[rows] / bank.alpha)),
    )
