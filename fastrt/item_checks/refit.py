"""An item's curves fitted anew to expected counts, whatever its family.

To slope·θ is added level + tilt·(θ − pivot). Variances are those of known abilities, which for a
sound item exceed the true ones.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from fastrt.irt.curves import Alike, Trace, alike_items
from fastrt.item_checks.changes import SETTLED, bank_error
from fastrt.model.bank import ItemBank
from fastrt.model.families import FAMILIES
from fastrt.runtime.arrays import Floats

# A weak prior keeps estimates from a handful of answers finite.
_CHANGE_PRECISION = 0.25
_STEPS, _BINS = 20, 6
# A step's variance gains that of this many answers, since counts of rare scores are not normal.
_RARE_ANSWERS = 2
# Where guessing is looked for, chances count as this much higher, so that no tail rules.
_LEAST_CHANCE = 0.05
_STANDARD_GRID = np.linspace(-4, 4, 33)


class Counts(NamedTuple):
    """Expected answers, scaled to the sample size that the weights are worth."""

    theta: Floats
    by_score: Floats  # items by scores by abilities

    def of(self, items: Alike) -> "Counts":
        return Counts(self.theta, self.by_score[items.rows, : items.shape.scores])

    @property
    def answers(self) -> Floats:
        return self.by_score.sum(axis=1)


class Refit(NamedTuple):
    """By item."""

    pivot: Floats  # the ability at which the sitting knows the item best
    level: Floats
    tilt: Floats
    level_variance: Floats
    tilt_variance: Floats
    bank_pivot: Floats  # the same for the bank, whose errors in level and tilt are unrelated there
    bank_level_variance: Floats
    bank_tilt_variance: Floats
    bend: Floats  # the RMSD of the expected score that no level and tilt explain
    shape_p: Floats  # and its p-value
    floor: Floats  # the guessing that an item with two scores shows and its family lacks
    floor_variance: Floats
    step: Floats  # the one that most clearly moved by itself, from 1; NaN for two scores
    step_change: Floats
    step_variance: Floats  # from the sitting and the bank


def _moments(weights: Floats, theta: Floats) -> tuple[Floats, Floats, Floats]:
    """By item: the sum, the mean of θ, and the sum of squares about it."""
    total = weights.sum(axis=1)
    mean = weights @ theta / total
    return total, mean, np.maximum(weights @ theta**2 - total * mean**2, 0)


def _rmsd(gaps: Floats, answers: Floats) -> Floats:
    return np.sqrt((gaps**2 / np.maximum(answers, 1e-300)).sum(axis=1) / answers.sum(axis=1))


def rmsd(counts: Counts, bank: ItemBank) -> Floats:
    """By item, over the chances of reaching each of its scores above 0."""
    answers = counts.answers
    gaps = counts.by_score - answers[:, None] * bank.responses.chances(counts.theta)
    under = gaps.cumsum(axis=1)[:, :-1].swapaxes(0, 1)
    return np.sqrt(sum(_rmsd(own, answers) ** 2 for own in under) / (bank.responses.scores - 1))


def _bend(counts: Counts, chances: Floats, widening: Floats) -> tuple[Floats, Floats]:
    """The RMSD of the score as a share of the top one, and Pearson's test in bins of equal size.

    One is added to each variance, for rare answers.
    """
    answers, scores = counts.answers, np.arange(chances.shape[1], dtype=float)
    expected = scores @ chances
    gaps = scores @ counts.by_score - answers * expected
    ranks = np.nan_to_num((answers.cumsum(axis=1) - answers / 2) / answers.sum(axis=1)[:, None])
    bins = np.minimum(ranks * _BINS, _BINS - 1).astype(int)
    bins += _BINS * np.arange(len(bins))[:, None]
    binned, variances = (
        np.bincount(bins.ravel(), term.ravel(), _BINS * len(bins)).reshape(-1, _BINS)
        for term in (gaps, answers * (scores**2 @ chances - expected**2))
    )
    statistic = (binned**2 / (variances + scores[-1] ** 2)).sum(axis=1)
    return _rmsd(gaps, answers) / scores[-1], chdtrc(_BINS - 2, statistic / widening)


def _level_and_tilt(items: Alike, counts: Counts, pivot: Floats, sd: float) -> Floats:
    """Fisher scoring. `sd` is that of the bank's population, which sets the unit of ability."""
    answers, apart = counts.answers, (counts.theta - pivot[:, None]) / sd
    level, tilt = np.zeros((2, len(pivot)))
    for _ in range(_STEPS):
        trace = items.moved(level, tilt / sd, pivot).trace(counts.theta)
        gaps, weights = (counts.by_score * trace.rises).sum(axis=1), answers * trace.information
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
    return np.array([level, tilt / sd])


def own_information(trace: Trace, answers: Floats) -> Floats:
    """By item and two of its values."""
    lines = trace.gradients.reshape(*trace.gradients.shape[:2], -1)
    weights = (trace.chances * answers[:, None]).reshape(len(lines), 1, -1)
    return (lines * weights) @ lines.swapaxes(1, 2)


def _bank_covariance(items: Alike, bank: ItemBank) -> Floats:
    """By item and two of its values, less the error in its sample's mean, which all items share.

    A bank stores no covariances, so its errors get the correlations that its population implies.
    """
    rows, scores, extras = items.rows, items.shape.scores, FAMILIES[items.shape.model].extras
    errors, prior = np.zeros(items.values.shape), np.zeros(items.values.shape[1])
    errors[:, 0] = bank_error(bank, "slope")[rows]
    errors[:, 1:scores] = bank_error(bank, "steps")[rows, : scores - 1]
    for column, extra in enumerate(extras, scores):
        share = getattr(bank, extra.name)[rows]
        errors[:, column] = bank_error(bank, extra.name)[rows] / (share * (1 - share) + 1e-12)
        prior[column] = extra.spread**-2
    mean, sd = bank.population.prior
    density = np.exp(bank.population.log_density(mean + sd * _STANDARD_GRID))
    trace = items.trace(mean + sd * _STANDARD_GRID, gradients=True)
    information = own_information(trace, density[None] / density.sum())
    information *= (errors[:, :, None] > 0) & (errors[:, None] > 0)
    shared = np.outer(sd * items.values[:, 0], items.shift) ** 2
    inverse_persons = np.full(len(rows), 1e-3)
    # A prior counts for less the more persons there were, whose number the errors imply.
    for _ in range(4 if extras else 1):
        ridge = np.outer(inverse_persons, prior) + 1e-9
        one_person = np.linalg.inv(information + ridge[:, None] * np.eye(len(prior)))
        scales = errors / np.sqrt(one_person.diagonal(0, 1, 2) + shared)
        inverse_persons = scales[:, 1] ** 2
    return one_person * scales[:, :, None] * scales[:, None]


def level_and_tilt_information(
    items: Alike, trace: Trace, answers: Floats, theta: Floats
) -> tuple[Floats, Floats, Floats]:
    """The level and the tilt as directions among the values; the information between those and
    the values; and their own information, which has no cross term."""
    total, centre, squares = _moments(answers * trace.information, theta)
    directions = np.stack(
        [np.tile(items.shift, (len(centre), 1)), -np.outer(centre, items.shift)], 1
    )
    directions[:, 1, 0] = 1
    return (
        directions,
        directions @ own_information(trace, answers),
        np.column_stack([total, squares]),
    )


def _beside_level_and_tilt(items: Alike, counts: Counts, trace: Trace) -> tuple[Floats, Floats]:
    """The score and the information for the values, which a level and a tilt leave over."""
    answers = counts.answers
    directions, between, own = level_and_tilt_information(items, trace, answers, counts.theta)
    regression = (between / own[:, :, None]).swapaxes(1, 2)
    pull = np.einsum("iakq,ikq->ia", trace.gradients, counts.by_score)
    pull -= (regression @ directions @ pull[:, :, None])[:, :, 0]
    return pull, own_information(trace, answers) - regression @ between


def _floor(items: Alike, counts: Counts, chances: Floats) -> Floats:
    """The size and variance of a lower asymptote, by least squares beside a level and a tilt."""
    if items.shape.scores > 2 or FAMILIES[items.shape.model].extras:
        return np.full((2, len(items.rows)), np.nan)
    wrong, right = chances.swapaxes(0, 1)
    weights = counts.answers * wrong / (right + _LEAST_CHANCE)
    total, centre, squares = _moments(weights * right**2, counts.theta)
    left = np.ones(right.shape)
    for line, size in ((right, total), (right * (counts.theta - centre[:, None]), squares)):
        left -= line * ((weights * line).sum(axis=1) / size)[:, None]
    gaps = (counts.by_score[:, 1] - counts.answers * right) / (right + _LEAST_CHANCE)
    information = (weights * left**2).sum(axis=1) + _RARE_ANSWERS / _LEAST_CHANCE**2
    return np.array([(gaps * left).sum(axis=1) / information, 1 / information])


def _moved_step(items: Alike, counts: Counts, trace: Trace, covariance: Floats) -> Floats:
    """By a score test of each step: which moved most clearly, how far, and the variance."""
    if items.shape.scores == 2:
        return np.full((3, len(items.rows)), np.nan)
    answers, steps = counts.answers, slice(1, items.shape.scores)
    pull, left = _beside_level_and_tilt(items, counts, trace)
    expected = trace.chances * answers[:, None]
    by_answer = np.einsum("iakq,ikq->iak", trace.gradients**2, expected)
    rarest = (by_answer / (expected.sum(axis=2)[:, None] + 1e-300)).max(axis=2)
    information = left.diagonal(0, 1, 2) + _RARE_ANSWERS * rarest
    in_bank = (left @ covariance @ left).diagonal(0, 1, 2)
    sizes = (pull / information)[:, steps]
    variances = ((information + in_bank) / information**2)[:, steps]
    step = np.nan_to_num(sizes**2 / variances).argmax(axis=1)
    best = np.arange(len(step)), step
    return np.array(
        [np.where(np.isnan(sizes[best]), np.nan, step + 1), sizes[best], variances[best]]
    )


def _refit_alike(items: Alike, counts: Counts, bank: ItemBank) -> Refit:
    theta, answers = counts.theta, counts.answers
    pivot = _moments(answers * items.trace(theta).information, theta)[1]
    level, tilt = _level_and_tilt(items, counts, pivot, bank.population.prior[1])
    # Information halfway between the two curves gives about the likelihood ratio's z.
    halfway = items.moved(level / 2, tilt / 2, pivot).trace(theta, gradients=True)
    centre = _moments(answers * halfway.information, theta)[1]
    _, between, own = level_and_tilt_information(items, halfway, answers, theta)
    covariance, carried = _bank_covariance(items, bank), between / own[:, :, None]
    in_bank = carried @ covariance @ carried.swapaxes(1, 2)
    apart = -in_bank[:, 0, 1] / (in_bank[:, 1, 1] + 1e-12)
    fitted = items.moved(level, tilt, pivot).trace(theta, gradients=len(items.shift) > 2)
    widening, extras = np.ones(len(pivot)), slice(items.shape.scores, None)
    if FAMILIES[items.shape.model].extras:  # An error in the bank's guessing bends the curve.
        left = _beside_level_and_tilt(items, counts, fitted)[1]
        widening += (left * covariance)[:, extras, extras].sum(axis=(1, 2))
    bend, shape_p = _bend(counts, fitted.chances, widening)
    floor, floor_variance = _floor(items, counts, fitted.chances)
    step, step_change, step_variance = _moved_step(items, counts, fitted, covariance)
    return Refit(
        pivot=centre,
        level=level + tilt * (centre - pivot),
        tilt=tilt,
        level_variance=1 / own[:, 0],
        tilt_variance=1 / own[:, 1],
        bank_pivot=centre + apart,
        bank_level_variance=np.maximum(in_bank[:, 0, 0] + apart * in_bank[:, 0, 1], 0),
        bank_tilt_variance=in_bank[:, 1, 1],
        bend=bend,
        shape_p=shape_p,
        floor=floor,
        floor_variance=floor_variance,
        step=step,
        step_change=step_change,
        step_variance=step_variance,
    )


def refit_items(counts: Counts, bank: ItemBank) -> Refit:
    """The pivot is where the sitting and the bank together know the item best."""
    found = np.full((len(Refit._fields), len(bank)), np.nan)
    for items in alike_items(bank):
        found[:, items.rows] = _refit_alike(items, counts.of(items), bank)
    refit = Refit(*found)
    share = refit.bank_tilt_variance / (refit.bank_tilt_variance + refit.tilt_variance)
    step = (refit.bank_pivot - refit.pivot) * share
    return refit._replace(
        pivot=refit.pivot + step,
        level=refit.level + refit.tilt * step,
        level_variance=refit.level_variance + refit.tilt_variance * step**2,
    )
