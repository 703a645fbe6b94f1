"""One sum of an item's formula, at eight abilities or for eight items at once.

With shares p = ± exp(form·values) / sum, the derivatives of log sum by the values are the
cumulants of the forms under p. A form's coefficient on the slope is multiplied by θ.
"""

from typing import NamedTuple

import numpy as np

from fastrt.model.items import Formulas
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import allocating, helper, inlined
from fastrt.runtime.numerics import exp, log, scratch
from fastrt.runtime.simd import LANES, Vec, load, maximum, splat, store, where


class Space(NamedTuple):
    offsets: Floats  # by term, its form at θ = 0
    shares: Floats  # by term
    mean: Floats  # by value
    centred: Floats  # by value, one term's form less the mean


@allocating
def new_space(formulas: Formulas) -> Space:
    terms, width = formulas.forms.shape
    return Space(
        scratch(terms, LANES), scratch(terms, LANES), scratch(width, LANES), scratch(width, LANES)
    )


@inlined
def terms_of(formulas: Formulas, factor: int) -> range:
    return range(np.uint64(formulas.first_term[factor]), np.uint64(formulas.first_term[factor + 1]))


@inlined
def sums_of(formulas: Formulas, item: int) -> range:
    return range(np.uint64(formulas.first_sum[item]), np.uint64(formulas.last_sum[item]))


@inlined
def scores_of(formulas: Formulas, item: int) -> tuple[int, int]:
    """The outcome of score 0, and the number of scores."""
    first = formulas.first_outcome[item] + 1
    return first, formulas.first_outcome[item + 1] - first


@helper
def open_item(formulas: Formulas, values: Floats, item: int, space: Space) -> None:
    first = formulas.first_term[formulas.first_sum[item]]
    for term in range(first, formulas.first_term[formulas.last_sum[item]]):
        offset = 0.0
        for value in range(1, formulas.sizes[item]):
            offset += formulas.forms[term, value] * values[item, value]
        store(offset, space.offsets, term)


@inlined
def weigh_terms(formulas: Formulas, factor: int, trait: Vec, space: Space) -> tuple[Vec, Vec]:
    """Fill the shares. The sum is e^first times second."""
    first, stop = formulas.first_term[factor], formulas.first_term[factor + 1]
    top = load(space.offsets, first) + formulas.forms[first, 0] * trait
    if stop == first + 1:
        store(1.0, space.shares, first)
        return top, splat(1.0)
    for term in terms_of(formulas, factor):
        top = maximum(load(space.offsets, term) + formulas.forms[term, 0] * trait, top)
    total = splat(0.0)
    for term in terms_of(formulas, factor):
        part = exp(load(space.offsets, term) + formulas.forms[term, 0] * trait - top)
        store(formulas.signs[term] * part, space.shares, term)
        total += formulas.signs[term] * part
    inverse = 1.0 / total
    for term in terms_of(formulas, factor):
        store(load(space.shares, term) * inverse, space.shares, term)
    return top, total


@inlined
def log_sum(formulas: Formulas, factor: int, trait: Vec, space: Space) -> Vec:
    """NaN where the sum is not positive, as when graded steps are out of order."""
    top, total = weigh_terms(formulas, factor, trait, space)
    if formulas.first_term[factor + 1] == formulas.first_term[factor] + 1:
        return top
    return where(total > 0.0, top + log(total), np.nan)


@inlined
def average_forms(formulas: Formulas, factor: int, size: int, theta: Vec, space: Space) -> None:
    """Fill `mean`, the gradient of the log sum, from the shares."""
    for value in range(np.uint64(size)):
        mean = splat(0.0)
        for term in terms_of(formulas, factor):
            mean += formulas.forms[term, value] * load(space.shares, term)
        store(mean, space.mean, value)
    store(load(space.mean, 0) * theta, space.mean, 0)


@inlined
def centre_form(formulas: Formulas, term: int, size: int, theta: Vec, space: Space) -> None:
    store(formulas.forms[term, 0] * theta - load(space.mean, 0), space.centred, 0)
    for value in range(np.uint64(1), np.uint64(size)):
        store(formulas.forms[term, value] - load(space.mean, value), space.centred, value)


@inlined
def by_powers(formulas: Formulas, factor: int, item: int, table: Floats, node: int) -> Vec:
    """Σ power·table over the item's scores: the weight that a table by outcome gives this sum."""
    first, scores = scores_of(formulas, item)
    total = splat(0.0)
    for score in range(np.uint64(scores)):
        total += formulas.powers[factor, score] * load(table, first + np.int64(score), node)
    return total
