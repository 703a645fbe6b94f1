"""Joint draws of several correlated traits, exactly and without a Markov chain.

The prior's precision is a diagonal D plus a remainder R that is never negative. Around any centre
c, the posterior is a product of one-trait posteriors, with priors N(−Rc/D, 1/D), times
exp(−(θ − c)ᵀR(θ − c)/2). That factor is at most 1, and is the chance of keeping a draw from the
product. A centre near the posterior mean keeps the most.
"""

from typing import Any

import numpy as np

from fastrt.data.cells import Cells
from fastrt.irt.kernels.draws import Findings, Priors
from fastrt.irt.personal import posteriors
from fastrt.irt.priors import STANDARD_SHAPE, Shaped
from fastrt.irt.streams import branched, uniforms
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array, Bools, Floats, frozen
from fastrt.runtime.threads import serial_blas

_OFFERS = 32  # to each person in a round
_ROWS = 1 << 13
_CENTRINGS = 3


class _Split:
    def __init__(self, bank: ItemBank) -> None:
        population = bank.population
        sds, correlation = population.trait_sd, population.correlation
        self.banks = [bank.trait(name).without_unscored() for name in population.traits]
        self.precision = np.linalg.inv(correlation * np.outer(sds, sds))
        self.diagonal = 1 / (np.linalg.eigvalsh(correlation)[-1] * sds**2)
        self.remainder = self.precision - np.diag(self.diagonal)

    def _means(self, centres: Floats) -> Floats:
        return -np.einsum("pt,ts->ps", centres, self.remainder) / self.diagonal

    def _alone(self, scores: Cells, trait: int, means: Floats, **wanted: Any) -> Findings:
        sd = self.diagonal[trait] ** -0.5
        arrays = means[:, trait].copy(), np.full(len(means), sd), np.zeros(len(means), np.int32)
        priors = Priors(*map(frozen, (*arrays, STANDARD_SHAPE[None])))
        return posteriors(scores, self.banks[trait], Shaped(priors, sd), **wanted)

    def centres(self, scores: Cells) -> Floats:
        """By person and trait: the posterior mean, if each trait's likelihood were normal."""
        count = len(self.banks)
        centres = np.zeros((scores.rows, count))
        for _ in range(_CENTRINGS):
            means = self._means(centres)
            found = [self._alone(scores, trait, means).moments for trait in range(count)]
            thetas, sds = np.transpose(found, (1, 2, 0))
            information = np.fmax(sds**-2 - self.diagonal, 0.0)
            pull = np.nan_to_num((information + self.diagonal) * thetas - self.diagonal * means)
            precision = self.precision + information[:, :, None] * np.eye(count)
            centres = np.linalg.solve(precision, pull[:, :, None])[:, :, 0]
        return centres

    def offers(self, scores: Cells, centres: Floats, keys: Array) -> tuple[Floats, Bools]:
        """By person, offer and trait; and which offers are kept."""
        means, count = self._means(centres), len(self.banks)
        each = [
            self._alone(scores, trait, means, keys=branched(keys, trait), draws=_OFFERS).draws
            for trait in range(count)
        ]
        offers = np.stack(each, axis=-1)
        gaps = (offers - centres[:, None]).reshape(-1, count)
        squares = np.einsum("nt,nt->n", gaps @ self.remainder, gaps).reshape(len(keys), -1)
        return offers, uniforms(branched(keys, count), _OFFERS) < np.exp(-0.5 * squares)


@serial_blas
def correlated_draws(scores: Cells, bank: ItemBank, keys: Array, draws: int) -> Floats:
    """By person, draw and trait."""
    split = _Split(bank)
    values = np.empty((scores.rows, draws, len(split.banks)))
    filled, centres = np.zeros(scores.rows, int), split.centres(scores)
    for first in range(0, scores.rows, _ROWS):
        rows, rounds = np.arange(first, min(first + _ROWS, scores.rows)), 0
        while len(rows):
            own_keys = branched(keys[rows], rounds)
            offers, kept = split.offers(scores.take(rows), centres[rows], own_keys)
            places = filled[rows, None] + kept.cumsum(axis=1) - 1
            person, offer = np.nonzero(kept & (places < draws))
            values[rows[person], places[person, offer]] = offers[person, offer]
            filled[rows] += kept.sum(axis=1)
            rows, rounds = rows[filled[rows] < draws], rounds + 1
    return values
