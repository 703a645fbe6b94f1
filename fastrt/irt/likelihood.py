"""The marginal likelihood of responses, for any item families and population."""

from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from fastrt.choices import MAX_HESSIAN_ITEMS
from fastrt.estimation.objective import Objective
from fastrt.estimation.optimize import Point
from fastrt.irt import sums
from fastrt.irt.design import design_of
from fastrt.irt.distributions import NORMAL
from fastrt.irt.kernels.scores import Tables
from fastrt.irt.kernels.steps import em_step
from fastrt.irt.normality import PROBES, Probes, with_probes
from fastrt.irt.patterns import Patterns
from fastrt.model.items import Items
from fastrt.model.normal import LOG_SD
from fastrt.model.parameters import ParameterMap
from fastrt.runtime.arrays import Floats, frozen
from fastrt.runtime.blocks import Blocks

# An item steeper than this is a step function: its slope has run away.
_STEEPEST, _STEEPEST_IN_LONG_TESTS = 25.0, 10.0
_HALF_RELIABLE = 6.0  # items of two scores, in a typical test
_LARGEST_LOG_SD = 6.0
_NO_PRIOR = np.zeros((0, 0))
MOST_PARAMETERS = 2 * MAX_HESSIAN_ITEMS  # slopes and steps, for a whole Hessian


class Totals(NamedTuple):
    tallies: Floats  # by outcome
    persons: float
    mass: float
    answers: float
    lengths: Floats  # how many rows have each number of answers


@dataclass(slots=True)
class Terms:
    """What an evaluation leaves for the higher derivatives."""

    values: Floats
    nodes: Floats
    table: Floats  # log-chances, by outcome and node
    counts: Floats  # expected, likewise
    blocks: Floats  # each item's complete-data information, with the prior's
    tables: Tables | None = None
    probes: Probes | None = None


def totals_of(blocks: Blocks[Patterns], items: Items) -> Totals:
    return Totals(*blocks.total(sums.totals, len(items)))


class Likelihood(Objective):
    distribution = NORMAL
    probed = False  # whether the information also leaves what a test of normality needs

    def __init__(
        self,
        blocks: Blocks[Patterns],
        totals: Totals,
        items: Items,
        parameters: ParameterMap,
        weighted: bool,
        fineness: float = 1.0,
    ) -> None:
        self.blocks, self.totals, self.items, self.map = blocks, totals, items, parameters
        self.weighted, self.fineness = weighted, fineness
        self.design = design_of(items, parameters.free, self.distribution)
        self.longest = int(totals.lengths.nonzero()[0][-1])
        self.persons, self.unit = totals.persons, totals.mass / totals.persons
        scores = int(items.scores.sum())
        self.ridge = 1e-9 * self.unit  # keeps an EM step finite
        steps = totals.answers / totals.persons * (scores / len(items) - 1)
        self.reliability = steps / (steps + _HALF_RELIABLE)  # a guess, which only speeds the climb
        self.full = scores <= MOST_PARAMETERS
        self.work = totals.answers * self.longest + len(parameters) ** 3 / 8
        steepest = _STEEPEST if self.full else _STEEPEST_IN_LONG_TESTS
        bounds = 3 * steepest * np.maximum(items.shifts, 1.0)
        bounds[:, 0] = steepest
        bounds = np.concatenate([bounds, np.full_like(parameters.initial[len(items) :], steepest)])
        bounds[len(items) :, LOG_SD] = _LARGEST_LOG_SD
        self.bounds = parameters.select(bounds)

    @property
    def reducible(self) -> bool:
        """Whether bias reduction is quick enough to be the default."""
        return self.full

    def start(self) -> Floats:
        return self.map.select(self.map.initial)

    @property
    def precision(self) -> Floats:
        """The prior's, by value. Empty without one."""
        return _NO_PRIOR if self.prior is None else self.map.spread(self.prior.precision)

    def _add_prior(self, blocks: Floats) -> Floats:
        if self.prior is not None:
            np.einsum("iaa->ia", blocks)[:] += self.precision
        return blocks

    def rough(self, x: Floats) -> Point | None:
        """With EM's curvature."""
        design, values = self.design, frozen(self.map.values(x))
        nodes, table = design.tabulate(values, self.longest, self.fineness)
        if not (self.items.linear or table.min() > -np.inf):  # NaN, as from steps out of order
            return None
        counts, value = self.blocks.total(
            sums.counts_and_loglik, design.outcomes, table, design.concave
        )
        by_value, blocks = design.differentiate(values, nodes, frozen(counts), table)
        terms = Terms(values, nodes, table, frozen(counts), self._add_prior(blocks))
        return self._with_prior(x, value, self.map.select(by_value), terms)

    def _with_prior(self, x: Floats, value: float, gradient: Floats, terms: Any) -> Point:
        if self.prior is not None:
            value, gradient = value + self.prior.value(x), gradient + self.prior.gradient(x)
        return Point(x, value, gradient, partial(self._em_step, terms), terms)

    def moves(self, values: Floats) -> Floats:
        """The changes in the values that only those held fixed resist."""
        return self.design.moves(values)

    def _em_step(self, terms: Terms, vector: Floats) -> Floats:
        moves = self.moves(terms.values)
        return em_step(
            self.design.slots,
            terms.blocks,
            moves,
            self.precision,
            self.ridge,
            self.reliability,
            vector,
        )

    def tables(self, terms: Terms) -> Tables:
        if terms.tables is None:
            lines = self.design.score_lines(terms.values, terms.nodes)
            terms.tables = Tables(terms.table, lines, self.design.concave)
        return terms.tables

    def information(self, terms: Terms) -> tuple[Floats, Floats]:
        design, blocks = self.design, terms.blocks
        slots, tables, size = design.slots, self.tables(terms), len(self.map)
        if self.probed:
            slots, tables = with_probes(design, terms.values, terms.nodes, tables)
        [halves] = self.blocks.total(
            sums.products,
            design.outcomes,
            slots,
            tables,
            size + PROBES * self.probed,
            self.weighted,
        )
        halves[0] = halves[1] - halves[0]
        whole = halves + halves.transpose(0, 2, 1)
        if self.probed:
            terms.probes = Probes(whole[0, size:], whole[-1, size:])
            whole = whole[:, :size, :size].copy()
        if not (self.items.linear and design.standard):  # Or else the Hessian ignores the scores.
            blocks = self._add_prior(
                design.differentiate(terms.values, terms.nodes, terms.counts)[1]
            )
        whole.ravel()[design.in_matrix] += blocks.take(design.in_blocks)
        return whole[0], whole[-1]

    def item_information(self, terms: Terms) -> Floats:
        """Each item's own block of the information, from the products of the scores."""
        design, tables = self.design, self.tables(terms)
        width = terms.values.shape[1]
        [blocks] = self.blocks.total(
            sums.item_products, design.outcomes, design.slots, tables, width
        )
        return self._add_prior(blocks)

    def own_covariances(self, blocks: Floats) -> Floats:
        """The inverses of the free parts of blocks by row of values; 0 where a value is fixed."""
        free = self.map.free[:, :, None] & self.map.free[:, None]
        floor = np.eye(blocks.shape[1]) * np.where(free, 1e-12 * self.unit, 1)
        return np.linalg.inv(blocks * free + floor) * free

    def trace_gradient(self, terms: Terms, sandwich: Floats, inverse: Floats) -> Floats:
        design, matrices = self.design, frozen(np.array([sandwich, inverse - sandwich]))
        at = terms.values, terms.nodes, matrices[0]
        pushes, pulls = self.blocks.total(
            sums.pushes_and_pulls,
            design.outcomes,
            design.slots,
            self.tables(terms),
            matrices,
            design.hessian_traces(*at),
            self.weighted,
        )
        return self.map.select(design.third_order(*at, terms.counts, frozen(pushes), frozen(pulls)))

    def counts(self) -> Floats:
        return np.concatenate([block.counts for block in self.blocks])

    def recounted(self, counts: Floats) -> Self:
        blocks, other = list(self.blocks), copy(self)
        parts = np.split(counts, np.cumsum([len(block.counts) for block in blocks])[:-1])
        other.blocks = Blocks(
            [
                block._replace(counts=own, pools=None)
                for block, own in zip(blocks, parts, strict=True)
            ]
        )
        return other
