"""The marginal likelihood of responses to items on correlated traits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrt.estimation.optimize import Point
from fastrt.irt.design import design_of
from fastrt.irt.dimensions import sums
from fastrt.irt.dimensions.grid import Grid, Layout
from fastrt.irt.dimensions.posterior import WHOLE_ROWS, window_rows
from fastrt.irt.dimensions.prior import Correlated
from fastrt.irt.kernels.steps import em_step
from fastrt.irt.likelihood import Likelihood
from fastrt.model.normal import LOG_SD
from fastrt.runtime.arrays import Floats, frozen

_LEAST_INFORMATION = 0.02  # from a person, in a rough step; an angle has none at the limit


@dataclass(slots=True)
class DimensionTerms:
    values: Floats
    blocks: Floats
    of_items: Floats  # their values, and a row for a standard normal group
    prior: Correlated
    grid: Grid
    counts: Floats
    moments: Floats


class Multidimensional(Likelihood):
    """The rows of values after the items' hold each trait's log SD, and then each pair's angle."""

    def __init__(self, layout: Layout, *arguments: Any) -> None:
        super().__init__(*arguments)
        size, self.layout, self.count = len(self.items), layout, len(layout.members)
        rows = np.arange(size, len(self.map.free))
        self.own = rows, np.where(rows < size + self.count, LOG_SD, 0)  # the prior's values
        self.free = np.flatnonzero(self.map.free[self.own])
        self._item_free = self._of_items(self.map.free)
        self._plain = design_of(self.items, self._item_free)
        # As if the trait were measured with this reliability.
        self._noise = np.full(self.count, self.count * (1 / self.reliability - 1))

    def _of_items(self, by_value: Any) -> Any:
        return np.concatenate([by_value[: len(self.items)], np.zeros_like(by_value[:1])])

    def correlated(self, values: Floats) -> Correlated:
        return Correlated(*np.split(values[self.own], [self.count]))

    def grid(self, values: Floats, prior: Correlated) -> Grid | None:
        return self.layout.grid(frozen(values), prior.covariance(), self.longest, self.fineness)

    def rough(self, x: Floats) -> Point | None:
        values, size = self.map.values(x), len(self.items)
        prior, own = self.correlated(values), frozen(self._of_items(values))
        if (grid := self.grid(own, prior)) is None or not grid.table.min() > -np.inf:
            return None
        counts, value, moments = self.blocks.total(
            sums.by_chunks, sums.first_order, WHOLE_ROWS[self.count], grid
        )
        by_item, of_items = self._plain.differentiate(own, grid.nodes, frozen(counts), grid.table)
        gradient = np.append(by_item[self._item_free], prior.derivatives(1, self.free) @ moments)
        blocks = np.zeros((*values.shape, values.shape[1]))
        blocks[:size] = of_items[:size]
        information = prior.rough_information(self._noise) + _LEAST_INFORMATION
        np.einsum("iaa->ia", blocks)[self.own] = moments[-1] * information
        blocks = self._add_prior(blocks)
        terms = DimensionTerms(values, blocks, own, prior, grid, frozen(counts), moments)
        return self._with_prior(x, value, gradient, terms)

    def _em_step(self, terms: Any, vector: Floats) -> Floats:
        """Each trait's items also shift and stretch as one, and the traits' do so together."""
        no_moves = np.zeros((0, *terms.values.shape))
        step = em_step(
            self.design.slots,
            terms.blocks,
            no_moves,
            self.precision,
            self.ridge,
            self.reliability,
            vector,
        )
        on_trait = self.layout.traits[np.nonzero(self._item_free)[0]] == np.c_[: self.count]
        shifts, stretches = (
            self._plain.moves(terms.of_items)[:, self._item_free][:, None] * on_trait
        )
        stretches[self.free[self.free < self.count]] = 0.0
        own, mass = slice(on_trait.shape[1]), terms.moments[-1]
        step[own] += shifts @ vector[own] @ terms.prior.covariance() @ shifts / mass
        step[own] += (
            stretches @ vector[own] @ terms.prior.correlation() ** 2 @ stretches / (2 * mass)
        )
        return step

    def _total(self, func: Callable[..., Any], terms: DimensionTerms, *more: Any) -> Any:
        lines = self._plain.score_lines(terms.of_items, terms.grid.nodes)
        first = sums.Derivatives(self._plain.slots, lines, terms.prior.derivatives(1, self.free))
        rows = window_rows(terms.grid)
        return self.blocks.total(sums.by_chunks, func, rows, terms.grid, first, *more)

    def information(self, terms: Any) -> tuple[Floats, Floats]:
        design, width = self._plain, self._plain.parameters
        spread, products = self._total(sums.second_order, terms)
        blocks = design.differentiate(terms.of_items, terms.grid.nodes, terms.counts)[1]
        whole = -0.5 * (spread + spread.T)
        whole[np.divmod(design.in_matrix, width)] += blocks.take(design.in_blocks)
        whole[width:, width:] -= terms.prior.derivatives(2, self.free) @ terms.moments
        if self.prior is not None:
            np.einsum("aa->a", whole)[:] += self.prior.precision
        return whole, products

    def trace_gradient(self, terms: Any, sandwich: Floats, inverse: Floats) -> Floats:
        design, width = self._plain, self._plain.parameters
        at = terms.of_items, terms.grid.nodes, frozen(sandwich[:width, :width].copy())
        own, second = sandwich[width:, width:], terms.prior.derivatives(2, self.free)
        traces = sums.Traces(
            sandwich, inverse, design.hessian_traces(*at), np.tensordot(own, second)
        )
        pushes, pulls, moments = self._total(sums.third_order, terms, traces)
        by_item = design.third_order(*at, terms.counts, frozen(pushes), frozen(pulls))
        by_prior = (
            np.tensordot(own, terms.prior.derivatives(3, self.free)) @ terms.moments
            + terms.prior.derivatives(1, self.free) @ moments[0]
            + 2 * np.tensordot(second, moments[1:])
        )
        return np.append(by_item[self._item_free], by_prior)
