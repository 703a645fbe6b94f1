"""What a person's answers add up to at one ability, with an item in each lane.

For the chance P of each score and l = log P, the sums are over items, and derivatives are by θ.
Items of any family go through their formulas. A test of 2PL items alone has a quicker way,
and `panels` tables the others for all but extreme abilities.
"""

from typing import NamedTuple

import numpy as np

from fastrt.irt.kernels.sums import Space, log_sum, new_space, scores_of, sums_of, terms_of
from fastrt.model.items import Formulas
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import allocating, helper, inlined
from fastrt.runtime.numerics import add_to, clear, exp, logistic, robust_weight, scratch
from fastrt.runtime.simd import (
    LANES,
    Vec,
    gather,
    lane_numbers,
    lane_sum,
    load,
    splat,
    store,
    where,
)

# The rows of a person's matrix, which has a column for each answer. The 2PL's way has no ITEM.
SLOPE, LEVEL, SCORE, ITEM = range(4)
_LOG, _RISE, _BEND = range(3)  # l, and its derivatives by slope·θ


class Person(NamedTuple):
    """Answers by shape of item, padded with zeros to whole vectors."""

    cells: Floats  # by shape, row and answer
    counts: Ints  # by shape


class Shapes(NamedTuple):
    formulas: Formulas
    examples: Ints  # an item of each shape
    offsets: Floats  # by term of its own formula and by item, the form at θ = 0
    space: Space
    by_score: Floats


class Sums(NamedTuple):
    """Each item has its robust weight w."""

    pull: float  # Σ w·l′ of the answers
    information: float  # Σ w·I
    variance: float  # Σ w²·I
    skew: float  # Warm's Σ P′P″/P


class Moments(NamedTuple):
    """Of l and l′ under the model, summed over items."""

    residual: Vec  # l of the answers, less its mean
    pull: Vec
    squares: Vec
    products: Vec
    information: Vec
    cubes: Vec  # of l − regression·l′


@helper
def logistic_sums(person: Person, theta: float, rule: int, tuning: float) -> Sums:
    cells, pull = person.cells[0], splat(0.0)
    information = variance = skew = splat(0.0)
    for k in range(0, person.counts[0], LANES):
        slope = load(cells, SLOPE, k)
        logit = slope * theta + load(cells, LEVEL, k)
        right, weight = logistic(logit), robust_weight(logit, rule, tuning) if rule else splat(1.0)
        spread = weight * slope * slope * right * (1.0 - right)
        pull += weight * slope * (load(cells, SCORE, k) - right)
        information, variance = information + spread, variance + weight * spread
        skew += spread * slope * (1.0 - 2.0 * right)
    return Sums(lane_sum(pull), lane_sum(information), lane_sum(variance), lane_sum(skew))


@helper
def logistic_moments(person: Person, theta: float, regression: float) -> Moments:
    cells, residual = person.cells[0], splat(0.0)
    pull = squares = products = information = cubes = splat(0.0)
    for k in range(0, person.counts[0], LANES):
        slope = load(cells, SLOPE, k)
        logit = slope * theta + load(cells, LEVEL, k)
        right, rest = logistic(logit), logit - regression * slope
        gap, spread = load(cells, SCORE, k) - right, right * (1.0 - right)
        residual, pull = residual + logit * gap, pull + slope * gap
        squares, products = squares + spread * logit * logit, products + spread * logit * slope
        information += spread * slope * slope
        cubes += rest * rest * rest * spread * (1.0 - 2.0 * right)
    return Moments(residual, pull, squares, products, information, cubes)


@allocating
def new_shapes(formulas: Formulas, examples: Ints, offsets: Floats) -> Shapes:
    by_score = scratch(3 * formulas.powers.shape[1], LANES)
    return Shapes(formulas, examples, offsets, new_space(formulas), by_score)


@helper
def evaluate(shapes: Shapes, shape: int, items: Vec, trait: Vec) -> int:
    """Fill `by_score` for eight items of a shape, each at its slope·θ. Returns how many scores."""
    formulas, space, item = shapes.formulas, shapes.space, shapes.examples[shape]
    scores = scores_of(formulas, item)[1]
    first = formulas.first_term[formulas.first_sum[item]]
    clear(shapes.by_score, 3 * scores, LANES)
    for factor in sums_of(formulas, item):
        for term in terms_of(formulas, factor):
            store(gather(shapes.offsets[np.int64(term) - first], items), space.offsets, term)
        found, mean, square = log_sum(formulas, factor, trait, space), splat(0.0), splat(0.0)
        for term in terms_of(formulas, factor):
            mean += formulas.forms[term, 0] * load(space.shares, term)
            square += formulas.forms[term, 0] ** 2 * load(space.shares, term)
        for score in range(scores):
            power = formulas.powers[factor, score]
            if power:
                add_to(power * found, shapes.by_score, 3 * score + _LOG, 0)
                add_to(power * mean, shapes.by_score, 3 * score + _RISE, 0)
                add_to(power * (square - mean * mean), shapes.by_score, 3 * score + _BEND, 0)
    return scores


@inlined
def _at_score(shapes: Shapes, score: int, row: int, left: int) -> Vec:
    """Zero in the lanes past the last answer."""
    return where(lane_numbers() < left, load(shapes.by_score, 3 * score + row), 0.0)


@inlined
def score_terms(shapes: Shapes, score: int, slope: Vec, left: int) -> tuple[Vec, Vec, Vec, Vec]:
    """P, l, l′ and l″. The last three are zero from lane `left` on."""
    level = _at_score(shapes, score, _LOG, left)
    rise, bend = _at_score(shapes, score, _RISE, left), _at_score(shapes, score, _BEND, left)
    return exp(level), level, slope * rise, slope * slope * bend


@helper
def mean_log(shapes: Shapes, scores: int, left: int) -> Vec:
    mean = splat(0.0)
    for score in range(scores):
        level = _at_score(shapes, score, _LOG, left)
        mean += exp(level) * level
    return mean


@helper
def general_sums(person: Person, shapes: Shapes, theta: float, rule: int, tuning: float) -> Sums:
    pull = information = variance = skew = splat(0.0)
    for shape in range(len(person.counts)):
        cells, count = person.cells[shape], person.counts[shape]
        for k in range(0, count, LANES):
            slope = load(cells, SLOPE, k)
            weight = robust_weight(slope * theta + load(cells, LEVEL, k), rule, tuning)
            for score in range(evaluate(shapes, shape, load(cells, ITEM, k), slope * theta)):
                chance, _, rise, bend = score_terms(shapes, score, slope, count - k)
                weighted = weight * rise * chance
                pull += where(load(cells, SCORE, k) == score, weight * rise, 0.0)
                information, variance = (
                    information + weighted * rise,
                    variance + weight * weighted * rise,
                )
                skew += weighted * (bend + rise * rise)
    return Sums(lane_sum(pull), lane_sum(information), lane_sum(variance), lane_sum(skew))


@helper
def general_moments(person: Person, shapes: Shapes, theta: float, regression: float) -> Moments:
    residual = pull = squares = products = information = cubes = splat(0.0)
    for shape in range(len(person.counts)):
        cells, count = person.cells[shape], person.counts[shape]
        for k in range(0, count, LANES):
            slope = load(cells, SLOPE, k)
            scores = evaluate(shapes, shape, load(cells, ITEM, k), slope * theta)
            mean = mean_log(shapes, scores, count - k)
            for score in range(scores):
                chance, level, rise, _ = score_terms(shapes, score, slope, count - k)
                own, given = level - mean, load(cells, SCORE, k) == score
                residual, pull = residual + where(given, own, 0.0), pull + where(given, rise, 0.0)
                squares, products = squares + chance * own * own, products + chance * own * rise
                rest = own - regression * rise
                information, cubes = (
                    information + chance * rise * rise,
                    cubes + chance * rest * rest * rest,
                )
    return Moments(residual, pull, squares, products, information, cubes)
