"""How surprising each person's closest partners are, under the model and among all their pairs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, ndtri_exp

from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.compile import parts_for
from fastrt.security.similarity.answers import Answers
from fastrt.security.similarity.chances import Model
from fastrt.security.similarity.kernels import tails, tiles
from fastrt.security.similarity.kernels.sheets import (
    count_options,
    expected_squares,
    residual_forms,
)
from fastrt.security.similarity.search import Persons, closest

LARGEST_DEVIATE = 35.0  # Beyond it, chances underflow.
_PRIOR_PAIRS = 100  # the weight of the sitting's usual inflation in a person's own
_LEAST_INFLATION = 0.7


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


def _scales(model: Model) -> Floats:
    squares = np.ones(len(model.nodes))
    expected_squares(model.sheets, model.chances, model.nodes, squares)
    return np.sqrt(np.diff(model.sheets.starts) / squares)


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
    """Each person's own ratio, shrunk towards the sitting's."""
    known = expected > 1e-9
    if not known.any():
        return np.ones(len(squares))
    own, pairs = squares / np.where(known, expected, 1), others * known
    usual = np.median(own[known])
    usual += (1 - usual) * _PRIOR_PAIRS / (_PRIOR_PAIRS + pairs.sum())
    shrunk = (pairs * own + _PRIOR_PAIRS * usual) / (pairs + _PRIOR_PAIRS)
    return np.maximum(shrunk, _LEAST_INFLATION)


def collect(
    answers: Answers,
    model: Model,
    weights: Floats,
    place: Blocks[Any],
    on_block: Callable[[int, int], None],
) -> Evidence:
    persons = Persons(answers.groups, answers.counts, weights, _scales(model))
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

    order = np.argsort(-judged.deviates, axis=1, kind="stable")
    partners, deviates = (np.take_along_axis(own, order, 1) for own in (partners, judged.deviates))
    return Evidence(partners, deviates, others, inflation, own_squares)
