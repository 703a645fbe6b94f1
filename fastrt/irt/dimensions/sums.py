"""What one block adds to the likelihood of several traits, and to its derivatives.

Workers run these. The third-order sums are those of `irt.kernels.trace`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastrt.irt.dimensions.grid import Grid
from fastrt.irt.dimensions.kernels.heights import Chunk, add_counts
from fastrt.irt.dimensions.posterior import Window, chunks_of, posterior_of
from fastrt.irt.dimensions.prior import pairs
from fastrt.irt.kernels.items import Slots
from fastrt.irt.patterns import Patterns, outcomes_by_item
from fastrt.runtime.arrays import Floats


class Derivatives(NamedTuple):
    """The first ones. The items' parameters come before the prior's."""

    slots: Slots
    lines: Floats
    prior: Floats  # by parameter, a polynomial


class Traces(NamedTuple):
    sandwich: Floats
    inverse: Floats
    of_items: Floats  # tr(M H), by outcome and node
    of_prior: Floats  # likewise, as a polynomial


def by_chunks(block: Patterns, func: Callable[..., Any], size: int, *more: Any) -> Any:
    return chunks_of(block, size).total(func, block, *more)


def first_order(chunk: Chunk, block: Patterns, grid: Grid) -> tuple[Floats, float, Floats]:
    """Expected counts, the log-likelihood, and the sums of the traits' products."""
    found, rows = posterior_of(chunk, block, grid), slice(chunk.first, chunk.last)
    masses, counts = block.counts[rows] * block.weights[rows], np.zeros(grid.table.shape)
    marginals = found.marginals.reshape(-1, len(grid.nodes))
    add_counts(block.packed, grid.outcomes, grid.traits, chunk, masses, marginals, counts)
    return counts, float(masses @ found.logliks), masses @ found.moments


def _flat(scores: Floats) -> Floats:
    return scores.reshape(len(scores), -1)


def _carried(scores: Floats, matrices: Floats) -> Floats:
    """Scores by parameter, person and node, each times the person's matrix."""
    out = np.empty((*scores.shape[:2], matrices.shape[2]))
    np.matmul(scores.transpose(1, 0, 2), matrices, out.transpose(1, 0, 2))
    return out


class _Scores:
    """A chunk's scores. Lists are by trait, of arrays by parameter, person and node."""

    def __init__(self, chunk: Chunk, block: Patterns, grid: Grid, first: Derivatives) -> None:
        window, rows, slots = (
            Window(chunk, block, grid),
            slice(chunk.first, chunk.last),
            first.slots,
        )
        self.window, self.weights = window, block.weights[rows]
        self.masses = block.counts[rows] * self.weights
        self.outcomes = outcomes_by_item(block.packed, grid.outcomes, rows).T
        owners = np.repeat(np.arange(len(slots.first) - 1), np.diff(slots.first))
        within = np.arange(len(owners)) - slots.first[owners]
        lines, traits = (
            slots.first_line[self.outcomes[owners]] + within[:, None],
            range(window.count),
        )
        self.places = [np.flatnonzero(grid.traits[owners] == trait) for trait in traits]
        self.lines = [lines[places] for places in self.places]
        self.of_items = [window.gather(first.lines, self.lines[trait], trait) for trait in traits]
        self.marginals = [window.onto(window.chances, trait) for trait in traits]
        self.prior_places = np.arange(len(first.prior)) + len(owners)
        self.of_prior = np.array([window.polynomial(own) for own in first.prior])
        # The prior's scores times the posterior, and that by each trait's nodes.
        self.weighted = self.of_prior * window.chances
        self.prior_onto = [
            np.array([window.onto(own, trait) for own in self.weighted]) for trait in traits
        ]
        self.means = np.empty((len(owners) + len(first.prior), len(self.masses)))
        self.means[self.prior_places] = self.prior_onto[0].sum(axis=2)
        for places, own, marginal in zip(self.places, self.of_items, self.marginals, strict=True):
            self.means[places] = _carried(own, marginal[:, :, None])[:, :, 0]


def second_order(
    chunk: Chunk, block: Patterns, grid: Grid, first: Derivatives
) -> tuple[Floats, Floats]:
    """The sum of the scores' posterior covariances, and e."""
    scores = _Scores(chunk, block, grid, first)
    window, means, masses = scores.window, scores.means, scores.masses[:, None]
    spread, last = -(means * masses.T) @ means.T, scores.prior_places

    def add(one: Any, other: Any, amounts: Floats) -> None:
        spread[one[:, None], other] += amounts
        if one is not other:
            spread[other[:, None], one] += amounts.T

    add(last, last, _flat(scores.weighted * window.spread(masses)) @ _flat(scores.of_prior).T)
    for one, other in pairs(window.count):
        joint = window.onto(window.chances, one, other) * masses[:, :, None]
        carried = _flat(_carried(scores.of_items[one], joint))
        add(scores.places[one], scores.places[other], carried @ _flat(scores.of_items[other]).T)
    for trait, (places, own) in enumerate(zip(scores.places, scores.of_items, strict=True)):
        add(last, places, _flat(scores.prior_onto[trait] * masses) @ _flat(own).T)
        own *= np.sqrt(scores.marginals[trait] * masses)
        add(places, places, _flat(own) @ _flat(own).T)
    return spread, (means * (scores.masses * scores.weights)) @ means.T


def third_order(
    chunk: Chunk, block: Patterns, grid: Grid, first: Derivatives, traces: Traces
) -> tuple[Floats, Floats, Floats]:
    """The items' pushes and pulls, and the moments of the prior's push and then of its pulls."""
    scores, matrix = _Scores(chunk, block, grid, first), traces.sandwich
    window, last, traits = scores.window, scores.prior_places, range(grid.prior.ndim)
    rest = (traces.inverse @ scores.means * scores.weights - matrix @ scores.means)[:, :, None]
    turned = [
        np.tensordot(matrix[:, scores.places[own]], scores.of_items[own], 1) for own in traits
    ]
    outcomes = [scores.outcomes[grid.traits == trait] for trait in traits]
    weights = window.chances * window.spread(scores.masses)

    force, prior_pulls = window.polynomial(traces.of_prior), []
    for place, own in zip(last, scores.of_prior, strict=True):
        outer = window.spread(rest[place])
        for trait in traits:
            outer = outer + window.spread(turned[trait][place], trait)
        pull = outer + np.tensordot(matrix[place, last], scores.of_prior, 1)
        force += own * (outer + pull)
        prior_pulls.append(window.moments(weights * pull))
    pulled = []
    for trait, (places, own) in enumerate(zip(scores.places, scores.of_items, strict=True)):
        pull = turned[trait][places] + rest[places]
        alone = np.einsum("pnq,pnq->nq", own, pull + rest[places])
        alone += window.gather(traces.of_items, outcomes[trait], trait).sum(axis=0)
        force += window.spread(alone, trait)
        pull *= scores.marginals[trait]
        pulled.append(
            pull + np.tensordot(matrix[places[:, None], last], scores.prior_onto[trait], 1)
        )
    for one, other in pairs(window.count):
        joint, across = window.onto(window.chances, one, other), turned[other][scores.places[one]]
        both = scores.of_items[one].transpose(1, 2, 0) @ across.transpose(1, 0, 2)
        force += window.spread(2 * both, one, other)
        pulled[one] += _carried(across, joint.transpose(0, 2, 1))
        pulled[other] += _carried(turned[one][scores.places[other]], joint)

    force -= window.spread(window.onto(force * window.chances))
    force *= weights
    pushes, pulls = np.zeros(grid.table.shape), np.zeros(first.lines.shape)
    for trait in traits:
        window.scatter(pushes, outcomes[trait], trait, window.onto(force, trait))
        window.scatter(pulls, scores.lines[trait], trait, pulled[trait] * scores.masses[:, None])
    return pushes, pulls, np.array([window.moments(force), *prior_pulls])
