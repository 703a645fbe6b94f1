"""How surprising each person's closest partners are, under the model and among all their pairs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, ndtri_exp

from fastrt.runtime.arrays import Bools, Floats, Ints
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.compile import parts_for
from fastrt.security.similarity.answers import Answers
from fastrt.security.similarity.chances import Model
from fastrt.security.similarity.kernels import tails, tiles
from fastrt.security.similarity.kernels.sheets import count_options, residual_forms
from fastrt.security.similarity.residuals import scales_of
from fastrt.security.similarity.search import Persons, closest

LARGEST_DEVIATE = 35.0  # Beyond it, chances underflow.
_PRIOR_PAIRS = 100  # the weight of the sitting's usual inflation in a person's own
_PLAIN_PARTNERS, _PLAIN_DEVIATE = 5, 7.0  # put a person in a ring beyond doubt


class Tails(NamedTuple):
    """By person and partner. Where there is none, the deviate is −∞."""

    deviates: Floats  # normal, given the person's own answers
    products: Floats
    common: Floats
    matches: Floats
    expected: Floats


class Evidence(NamedTuple):
    """By sheet, and then by partner, most surprising first."""

    partners: Ints
    deviates: Floats
    others: Floats  # how many the person was compared with
    inflation: Floats  # the variance of all their pairs, over the model's
    squares: Floats  # of their own residuals
    plain: Bools  # whether they are plainly in a ring

    @property
    def outside(self) -> Bools:
        """By partner: whether that one is plainly in a ring, and the person is not."""
        return ~self.plain[:, None] & self.plain[self.partners] & (self.partners >= 0)


def tails_of(model: Model, persons: Ints, partners: Ints) -> Tails:
    out, longest = np.zeros((tails.FIELDS, *partners.shape)), np.diff(model.sheets.starts).max()
    parts, given = parts_for(len(persons), 256), (model.sheets, model.chances, model.nodes)
    tails.pair_tails(parts, *given, int(longest), persons, partners, out)
    deviates = np.maximum(out[tails.DEVIATE], -ndtri_exp(out[tails.LOG_BOUND]))
    return Tails(
        deviates=np.where(partners < 0, -np.inf, np.minimum(deviates, LARGEST_DEVIATE)),
        products=out[tails.PRODUCT],
        common=out[tails.COMMON],
        matches=out[tails.MATCHES],
        expected=out[tails.EXPECTED],
    )


def _variances(model: Model, persons: Persons) -> tuple[Floats, Floats]:
    """The model's variance of a person's scaled products, for each common item; and Σ rᵀr."""
    chances = model.chances.transpose(1, 2, 0)
    masses, counts = np.zeros(chances.shape), np.zeros((*chances.shape[:2], 1))
    count_options(model.sheets, model.nodes, persons.weights * persons.scales**2, masses)
    count_options(model.sheets, np.zeros_like(model.nodes), persons.weights, counts)
    weighted = masses.sum(axis=1, keepdims=True) * chances
    diagonal = weighted.sum(axis=2, keepdims=True) * np.eye(chances.shape[1])
    covariances, out = diagonal - weighted @ chances.swapaxes(1, 2), np.zeros((3, len(model.nodes)))
    takers = counts.sum(axis=(1, 2))
    residual_forms(model.sheets, model.chances, model.nodes, covariances, takers, out)
    forms, mass, squares = out
    return persons.scales**2 * forms / np.maximum(mass, 1e-9), squares


def _inflation(squares: Floats, expected: Floats, others: Floats) -> Floats:
    """Each person's own ratio, shrunk towards the sitting's, and at least 1."""
    known = expected > 1e-9
    if not known.any():
        return np.ones(len(squares))
    own, pairs = squares / np.where(known, expected, 1), others * known
    usual = np.median(own[known])
    usual += (1 - usual) * _PRIOR_PAIRS / (_PRIOR_PAIRS + pairs.sum())
    shrunk = (pairs * own + _PRIOR_PAIRS * usual) / (pairs + _PRIOR_PAIRS)
    return np.maximum(shrunk, 1)


def collect(
    answers: Answers,
    model: Model,
    trusted: Bools,
    crowds: Bools,
    place: Blocks[Any],
    on_block: Callable[[int, int], None],
) -> Evidence:
    weights = answers.counts * trusted
    persons = Persons(answers.groups, answers.counts, weights, scales_of(model))
    found = closest(model, persons, place, on_block)
    partners, others = found.partners, found.sums[tiles.OTHERS]
    judged = tails_of(model, np.arange(len(partners)), partners)

    # A true partner must not widen the standard by which it is judged.
    ordinary = -ndtri(0.05 / np.maximum(others, 1))[:, None]
    excess = 1 - (ordinary / np.maximum(judged.deviates, ordinary)) ** 2
    scaled = judged.products * persons.scales[:, None] * persons.scales[partners]
    squares = found.sums[tiles.SQUARES] - (weights[partners] * scaled**2 * excess).sum(axis=1)
    variances, own_squares = _variances(model, persons)
    inflation = _inflation(squares, variances * found.sums[tiles.COMMON], others)

    plain = crowds | ((judged.deviates > _PLAIN_DEVIATE).sum(axis=1) >= _PLAIN_PARTNERS)
    evidence = Evidence(partners, judged.deviates, others, inflation, own_squares, plain)
    # The model does not describe a ring's answers, but it does describe an outsider's.
    outsiders, ranks = np.nonzero(evidence.outside)
    back = tails_of(model, partners[outsiders, ranks], outsiders[:, None]).deviates[:, 0]
    np.minimum.at(evidence.deviates, (outsiders, ranks), back)
    order = np.argsort(-evidence.deviates, axis=1, kind="stable")
    return evidence._replace(
        partners=np.take_along_axis(partners, order, 1),
        deviates=np.take_along_axis(evidence.deviates, order, 1),
    )
