"""Items' answers against a bank.

The cohort's abilities are N(mean, sd²), both estimated. Its posteriors give each item's expected
answers and right answers at each ability, and to those the bank's logit is fitted anew, plus
level + tilt·(θ − pivot). Variances are those of known abilities, which for a sound item exceed
the true ones.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, expit

from fastrt.data.core import Data
from fastrt.irt.ability import estimate_ability
from fastrt.irt.curves import Curves
from fastrt.item_checks.changes import LEVEL, ROUNDS, SETTLED, Change, bank_error
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Bools, Floats
from fastrt.runtime.blocks import Blocks

_LEAST_DIFFICULTY, _LEAST_LOGIT, _LEAST_SLOPE, _LEAST_RMSD = 0.3, 0.2, 0.3, 0.05
# Weak priors keep estimates from a handful of answers finite.
_CHANGE_PRECISION, _MEAN_PRECISION, _LOG_SD_PRECISION = 0.25, 0.25, 8.0
# Difficulty is what most often moves, so it gets most of the 1% of false flags.
_CRITICAL_DIFFICULTY = 3.0
# Errors in the other items' parameters bend a curve a little, which large samples detect.
_LEAST_BEND = 0.025
_STEPS, _BINS = 20, 6
_ITEMS_AT_ONCE = 1024


class Cohort(NamedTuple):
    mean: float = 0.0
    sd: float = 1.0


class Counts(NamedTuple):
    """Items by abilities, scaled to the sample size that the weights are worth."""

    theta: Floats
    answers: Floats
    right: Floats


class Refit(NamedTuple):
    """By item."""

    pivot: Floats  # the ability at which the sitting knows the item best
    level: Floats
    tilt: Floats
    level_variance: Floats
    tilt_variance: Floats
    bank_pivot: Floats  # the same for the bank's own population
    bank_information: Floats  # on the level, from one person of that population
    bend: Floats  # the RMSD that no level and tilt explain
    shape_p: Floats  # and its p-value


class ResponseCheck(NamedTuple):
    cohort: Cohort
    answers: Floats
    share_right: Floats
    rmsd: Floats
    misfit: Bools
    difficulty: Change
    slope: Change


def _answer_sums(block: Data, bank: ItemBank) -> tuple[Floats]:
    """By item, the sums of the weights to the powers 0, 1 and 2."""
    sums, matched = np.zeros((3, len(bank))), bank.match(block.cells("responses"), "responses")
    for rows in block.cells("responses").chunks():
        chunk = block.take(rows)
        cells = chunk.cells("responses")
        seen = cells.observed()
        sums[:, matched] += [cells.item_sums(seen * cells.by_row(chunk.mass(p))) for p in range(3)]
    return (sums,)


def _standardised(bank: ItemBank, cohort: Cohort) -> ItemBank:
    """The same items, on the scale where the cohort is N(0, 1)."""
    slope, intercept = bank.slope * cohort.sd, bank.intercept + bank.slope * cohort.mean
    return bank.replace(
        slope=np.clip(slope, -99, 99), intercept=np.clip(intercept, -999, 999), population=None
    )


def _cohort_sums(block: Data, standard: ItemBank) -> tuple[float, ...]:
    """The score and information for the mean and the log SD; then the weights and their squares."""
    found, mass = estimate_ability(block, standard), block.mass()
    known = 1 - found.se**2
    terms = found.theta, known, found.theta**2 - known, 2 * known**2
    return (*(np.nansum(mass * term) for term in terms), mass.sum(), block.mass(2).sum())


def _fit_cohort(blocks: Blocks[Data], bank: ItemBank, cohort: Cohort) -> Cohort:
    for _ in range(_STEPS):
        *sums, weight, squared = blocks.total(_cohort_sums, _standardised(bank, cohort))
        pull, on_mean, spread, on_sd = np.nan_to_num(np.array(sums) * weight / squared)
        mean, sd = cohort
        shift = (pull - _MEAN_PRECISION * mean * sd) / (on_mean + _MEAN_PRECISION * sd**2)
        spread -= shift * pull + _LOG_SD_PRECISION * np.log(sd)
        stretch = np.clip(spread / (on_sd + _LOG_SD_PRECISION), -0.5, 0.5)
        cohort = Cohort(float(mean + sd * np.clip(shift, -2, 2)), float(sd * np.exp(stretch)))
        if max(abs(shift), abs(stretch)) < 0.5 * SETTLED:
            break
    return cohort


def _counts(curves: Curves, bank: ItemBank, cohort: Cohort, worth: Floats) -> Counts:
    theta, counts = curves.counts(bank, *cohort)
    mass = counts.sum(axis=(0, 1))
    reached = mass >= 1e-7 * mass.sum()
    counts = counts[..., reached] * worth[:, None, None]
    return Counts(theta[reached], counts.sum(axis=1), counts[:, 1])


def _moments(weights: Floats, theta: Floats) -> tuple[Floats, Floats, Floats]:
    """By item: the sum, the mean of θ, and the sum of squares about it."""
    total = weights.sum(axis=1)
    mean = weights @ theta / total
    return total, mean, np.maximum(weights @ theta**2 - total * mean**2, 0)


def _variances(logits: Floats) -> Floats:
    chances = expit(logits)
    return chances * (1 - chances)


def _rmsd(counts: Counts, chances: Floats) -> Floats:
    squares = (counts.right - counts.answers * chances) ** 2 / np.maximum(counts.answers, 1e-300)
    return np.sqrt(squares.sum(axis=1) / counts.answers.sum(axis=1))


def _shape_p(counts: Counts, logits: Floats) -> Floats:
    """Pearson's test in bins of equal size. One is added to each variance, for rare answers."""
    answers = counts.answers
    ranks = np.nan_to_num((answers.cumsum(axis=1) - answers / 2) / answers.sum(axis=1)[:, None])
    bins = np.minimum(ranks * _BINS, _BINS - 1).astype(int)
    bins += _BINS * np.arange(len(bins))[:, None]
    gaps, variances = (
        np.bincount(bins.ravel(), term.ravel(), _BINS * len(bins)).reshape(-1, _BINS)
        for term in (counts.right - answers * expit(logits), answers * _variances(logits))
    )
    return chdtrc(_BINS - 2, (gaps**2 / (variances + 1)).sum(axis=1))


def _refit_some(counts: Counts, intercept: Floats, slope: Floats) -> Refit:
    theta, answers, right = counts
    before = intercept[:, None] + np.outer(slope, theta)
    pivot = _moments(answers * _variances(before), theta)[1]
    apart, (level, tilt) = theta - pivot[:, None], np.zeros((2, len(slope)))
    for _ in range(_STEPS):
        logits = before + level[:, None] + tilt[:, None] * apart
        chances = expit(logits)
        gaps, weights = right - answers * chances, answers * chances * (1 - chances)
        on_level, cross = weights.sum(axis=1) + _CHANGE_PRECISION, (weights * apart).sum(axis=1)
        on_tilt = (weights * apart**2).sum(axis=1) + _CHANGE_PRECISION
        pull = gaps.sum(axis=1) - _CHANGE_PRECISION * level
        turn = (gaps * apart).sum(axis=1) - _CHANGE_PRECISION * tilt
        steps = np.array([on_tilt * pull - cross * turn, on_level * turn - cross * pull])
        steps /= on_level * on_tilt - cross**2
        # Long steps overshoot, where the curve is flat.
        level, tilt = [level, tilt] + steps / np.maximum(np.abs(steps).sum(axis=0), 1)
        if not (np.abs(steps) > 0.1 * SETTLED).any():
            break
    # Information halfway between the two curves gives about the likelihood ratio's z.
    total, centre, squares = _moments(answers * _variances((before + logits) / 2), theta)
    grid = np.linspace(-4, 4, 33)
    density = np.exp(-0.5 * grid**2)
    in_bank = density / density.sum() * _variances(intercept[:, None] + np.outer(slope, grid))
    information, bank_pivot, _ = _moments(in_bank, grid)
    return Refit(
        pivot=centre,
        level=level + tilt * (centre - pivot),
        tilt=tilt,
        level_variance=1 / total,
        tilt_variance=1 / squares,
        bank_pivot=bank_pivot,
        bank_information=information,
        bend=_rmsd(counts, expit(logits)),
        shape_p=_shape_p(counts, logits),
    )


def _refit(counts: Counts, bank: ItemBank) -> Refit:
    parts = []
    for first in range(0, len(bank), _ITEMS_AT_ONCE):
        some = slice(first, first + _ITEMS_AT_ONCE)
        own = Counts(counts.theta, counts.answers[some], counts.right[some])
        parts.append(_refit_some(own, bank.intercept[some], bank.slope[some]))
    return Refit(*np.concatenate(parts, axis=1))


def _at_shared_pivot(refit: Refit, bank: ItemBank) -> Refit:
    """Move the pivot to where the sitting and the bank together know the item best."""
    in_bank = bank_error(bank, "slope") ** 2
    step = (refit.bank_pivot - refit.pivot) * in_bank / (in_bank + refit.tilt_variance)
    return refit._replace(
        pivot=refit.pivot + step,
        level=refit.level + refit.tilt * step,
        level_variance=refit.level_variance + refit.tilt_variance * step**2,
    )


def _changes(refit: Refit, bank: ItemBank, cohort: Cohort) -> tuple[Change, Change]:
    """In the logit at the pivot, and in the slope."""
    # A slope that the bank underestimates also has too small a standard error.
    steeper = np.clip(np.nan_to_num(1 + refit.tilt / bank.slope), 1, 2)
    slope_variance = bank_error(bank, "slope") ** 2
    tilt = Change(refit.tilt, refit.tilt_variance + slope_variance * steeper, _LEAST_SLOPE)
    tilt, stretch = tilt.linked(bank.slope)
    # A bank stores no covariances, but its errors are uncorrelated at its own pivot.
    at_pivot = bank_error(bank, "intercept") ** 2
    at_pivot = np.maximum(at_pivot - refit.bank_pivot**2 * slope_variance, at_pivot / 4)
    # The error in its sample's mean ability is common to all items, and so is no change.
    at_pivot /= 1 + bank.slope**2 * refit.bank_information
    level = Change(
        refit.level - stretch * bank.slope * (refit.pivot - cohort.mean),
        refit.level_variance + at_pivot + (refit.pivot - refit.bank_pivot) ** 2 * slope_variance,
        np.maximum(_LEAST_DIFFICULTY * np.abs(bank.slope), _LEAST_LOGIT),
        _CRITICAL_DIFFICULTY,
    )
    return level.linked(bank.slope)[0], tilt


def _moved(bank: ItemBank, pivot: Floats, level: Floats, tilt: Floats, which: Bools) -> ItemBank:
    return bank.replace(
        slope=np.clip(bank.slope + np.where(which, tilt, 0), -99, 99),
        intercept=bank.intercept + np.where(which, level - tilt * pivot, 0),
    )


def check_responses(blocks: Blocks[Data], bank: ItemBank) -> ResponseCheck:
    curves = Curves(blocks, bank)
    answers, weight, squared = blocks.total(_answer_sums, bank)[0]
    working, cohort, worth = bank, Cohort(), np.nan_to_num(weight / squared)
    for _ in range(ROUNDS):
        cohort = _fit_cohort(blocks, working, cohort)
        counts = _counts(curves, working, cohort, worth)
        refit = _at_shared_pivot(_refit(counts, bank), bank)
        level, tilt = _changes(refit, bank, cohort)
        last = working
        working = _moved(bank, refit.pivot, level.size, tilt.size, level.suspect | tilt.suspect)
        moves = np.abs([working.intercept - last.intercept, working.slope - last.slope])
        if not (moves > 2 * SETTLED).any():
            break
    shared = refit.level - level.size, refit.tilt - tilt.size
    linked = _moved(bank, refit.pivot, *shared, np.isfinite(sum(shared)))
    rmsd = _rmsd(counts, linked.chances(counts.theta))
    bent = (refit.shape_p < LEVEL) & (refit.bend > _LEAST_BEND)
    clear = level.significant | tilt.significant | bent
    unit = np.abs(bank.slope)
    return ResponseCheck(
        cohort=cohort,
        answers=np.where(np.isnan(bank.slope), 0, answers),
        share_right=counts.right.sum(axis=1) / counts.answers.sum(axis=1),
        rmsd=rmsd,
        misfit=clear & (rmsd > _LEAST_RMSD),
        difficulty=level._replace(
            size=-level.size / unit, variance=level.variance / unit**2, least=level.least / unit
        ),
        slope=tilt,
    )
