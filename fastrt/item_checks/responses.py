"""Items' answers against a bank.

The cohort's abilities have the bank's shape, and their own mean and SD. Its posteriors give each
item's expected answers by score and ability, and to those its curves are fitted anew.
"""

from typing import NamedTuple

import numpy as np

from fastrt.data.core import Data
from fastrt.irt.ability import estimate_ability
from fastrt.irt.curves import Curves, alike_items
from fastrt.item_checks.changes import LEVEL, ROUNDS, SETTLED, Change
from fastrt.item_checks.refit import Counts, Refit, refit_items, rmsd
from fastrt.item_checks.strata import strata
from fastrt.item_checks.tallies import score_sums
from fastrt.model.bank import ItemBank
from fastrt.model.families import DEFAULT, FAMILIES
from fastrt.runtime.arrays import Bools, Floats
from fastrt.runtime.blocks import Blocks

# Where ability has a unit, in these and in the priors, it is the SD of the bank's population.
_LEAST_DIFFICULTY, _LEAST_LOGIT, _LEAST_SLOPE, _LEAST_STEP, _LEAST_RMSD = 0.3, 0.2, 0.3, 0.3, 0.05
# Weak priors keep estimates from a handful of answers finite.
_MEAN_PRECISION, _LOG_SD_PRECISION = 0.25, 8.0
# Difficulty is what most often moves, so it gets most of the 1% of false flags.
_CRITICAL_DIFFICULTY, _CRITICAL_STEP = 3.0, 3.7
# Errors in the other items' parameters bend a curve a little, which large samples detect.
_LEAST_BEND, _LEAST_FLOOR = 0.025, 0.08
_STEPS, _FEW_ANSWERS = 20, 0.002


class Cohort(NamedTuple):
    mean: float
    sd: float


class ResponseCheck(NamedTuple):
    cohort: Cohort
    answers: Floats
    share_right: Floats  # the mean score, as a share of the top one
    rmsd: Floats
    misfit: Bools
    guessed: Bools  # though their family allows for no guessing
    difficulty: Change
    slope: Change
    step: Change
    which_step: Floats
    counts: Counts
    linked: ItemBank  # with the change that most items share: what the counts are compared with


def _answer_sums(block: Data, bank: ItemBank) -> tuple[Floats]:
    """By item, the sums of the weights to the powers 0, 1 and 2."""
    sums, matched = np.zeros((3, len(bank))), bank.match(block.cells("responses"), "responses")
    sums[:, matched] = score_sums(block)[0][:3]
    return (sums,)


def _cohort_sums(block: Data, bank: ItemBank) -> tuple[float, ...]:
    """The score and information for the standardised mean and the log SD of the bank's
    population; then the weights and their squares."""
    found, mass, (mean, sd) = estimate_ability(block, bank), block.mass(), bank.population.prior
    theta, known = (found.theta - mean) / sd, 1 - (found.se / sd) ** 2
    terms = theta, known, theta**2 - known, 2 * known**2
    return (*(float(np.nansum(mass * term)) for term in terms), mass.sum(), block.mass(2).sum())


def _fit_cohort(blocks: Blocks[Data], bank: ItemBank, cohort: Cohort) -> Cohort:
    centre, unit = bank.population.prior
    for _ in range(_STEPS):
        mean, sd = cohort
        assumed = bank.replace(population=bank.population.pooled(mean, sd))
        *sums, weight, squared = blocks.total(_cohort_sums, assumed)
        pull, on_mean, spread, on_sd = np.nan_to_num(np.array(sums) * weight / squared)
        precision = _MEAN_PRECISION / unit**2
        shift = (pull - precision * (mean - centre) * sd) / (on_mean + precision * sd**2)
        spread -= shift * pull + _LOG_SD_PRECISION * np.log(sd / unit)
        stretch = np.clip(spread / (on_sd + _LOG_SD_PRECISION), -0.5, 0.5)
        cohort = Cohort(
            float(np.clip(mean + sd * np.clip(shift, -2, 2), -999, 999)),
            float(np.clip(sd * np.exp(stretch), 0.002, 999)),
        )
        if max(abs(shift), abs(stretch)) < 0.5 * SETTLED:
            break
    return cohort


def _counts(
    curves: list[Curves], bank: ItemBank, cohorts: list[Cohort], worth: Floats
) -> tuple[Counts, Cohort]:
    """Of all strata, each on its own grid, and their mean and SD together."""
    found = [own.counts(bank, *cohort) for own, cohort in zip(curves, cohorts, strict=True)]
    (theta, counts), (means, sds) = found[0], np.transpose(cohorts)
    weights = np.array([own.sum() for _, own in found]) + 1e-300
    mean = np.average(means, weights=weights)
    sd = np.sqrt(np.average(sds**2 + (means - mean) ** 2, weights=weights))
    if len(found) > 1:
        theta, counts = (np.concatenate(own, axis=-1) for own in zip(*found, strict=True))
    mass, order = counts.sum(axis=(0, 1)), theta.argsort(kind="stable")
    reached = order[mass[order] >= 1e-7 * mass.sum()]
    whole = Cohort(float(mean), float(sd))
    return Counts(theta[reached], counts[..., reached] * worth[:, None, None]), whole


def _changes(refit: Refit, bank: ItemBank, cohort: Cohort) -> tuple[Change, Change]:
    """In slope·θ at the pivot, and in the slope."""
    # A slope that the bank underestimates also has too small a standard error.
    steeper = np.clip(np.nan_to_num(1 + refit.tilt / bank.slope), 1, 2)
    unit, in_bank = bank.population.prior[1], refit.bank_tilt_variance
    tilt = Change(refit.tilt, refit.tilt_variance + in_bank * steeper, _LEAST_SLOPE / unit)
    tilt, stretch = tilt.linked(bank.slope)
    in_bank = refit.bank_level_variance + (refit.pivot - refit.bank_pivot) ** 2 * in_bank
    level = Change(
        refit.level - stretch * bank.slope * (refit.pivot - cohort.mean),
        refit.level_variance + in_bank,
        np.maximum(_LEAST_DIFFICULTY * unit * np.abs(bank.slope), _LEAST_LOGIT),
        _CRITICAL_DIFFICULTY,
    )
    return level.linked(bank.slope)[0], tilt


def _moved(bank: ItemBank, pivot: Floats, level: Floats, tilt: Floats, which: Bools) -> ItemBank:
    steps, offsets = bank.steps.copy(), np.where(which, level - tilt * pivot, 0)
    for items in alike_items(bank):
        shift = items.shift[1 : items.shape.scores]
        steps[items.rows, : len(shift)] += np.outer(offsets[items.rows], shift)
    return bank.replace(
        slope=np.clip(bank.slope + np.where(which, tilt, 0), -99, 99),
        steps=steps,
        models=[DEFAULT if FAMILIES[own].unit_slope else own for own in bank.responses.models],
    )


def check_responses(blocks: Blocks[Data], bank: ItemBank) -> ResponseCheck:
    parts = strata(blocks, bank)
    curves, cohorts = (
        [Curves(own, bank) for own in parts],
        [Cohort(*bank.population.prior)] * len(parts),
    )
    answers, weight, squared = blocks.total(_answer_sums, bank)[0]
    working, worth = bank, np.nan_to_num(weight / squared)
    for rounds in range(ROUNDS):
        cohorts = [
            _fit_cohort(own, working, last) for own, last in zip(parts, cohorts, strict=True)
        ]
        counts, cohort = _counts(curves, working, cohorts, worth)
        refit = refit_items(counts, bank)
        level, tilt = _changes(refit, bank, cohort)
        last = working
        working = _moved(bank, refit.pivot, level.size, tilt.size, level.suspect | tilt.suspect)
        moves = np.abs([working.steps[:, 0] - last.steps[:, 0], working.slope - last.slope])
        moving = (moves > 2 * SETTLED).any(axis=0)
        # In a large pool, some items always move by chance, and are too few to disturb the rest.
        if not moving.any() or (rounds and answers[moving].sum() < _FEW_ANSWERS * answers.sum()):
            break
    shared = refit.level - level.size, refit.tilt - tilt.size
    linked = _moved(bank, refit.pivot, *shared, np.isfinite(sum(shared)))
    distance, totals = rmsd(counts, linked), counts.by_score.sum(axis=2)
    step = Change(refit.step_change, refit.step_variance, _LEAST_STEP, _CRITICAL_STEP)
    mean_score = totals @ np.arange(totals.shape[1]) / totals.sum(axis=1)
    bent = (refit.shape_p < LEVEL) & (refit.bend > _LEAST_BEND)
    clear = level.significant | tilt.significant | step.significant | bent
    guessed = Change(refit.floor, refit.floor_variance, _LEAST_FLOOR).flag & (refit.floor > 0)
    unit = np.abs(bank.slope)
    return ResponseCheck(
        cohort=cohort,
        answers=np.where(np.isnan(bank.slope), 0, answers),
        share_right=mean_score / (bank.responses.scores - 1),
        rmsd=distance,
        misfit=clear & (distance > _LEAST_RMSD) | guessed,
        guessed=guessed,
        difficulty=level._replace(
            size=-level.size / unit, variance=level.variance / unit**2, least=level.least / unit
        ),
        slope=tilt,
        step=step,
        which_step=refit.step,
        counts=counts,
        linked=linked,
    )
