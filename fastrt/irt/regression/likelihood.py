"""The marginal likelihood of responses, where a structure gives each person their own prior."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastrt.estimation.optimize import Point
from fastrt.irt.kernels.grid import Extent
from fastrt.irt.kernels.scores import Tables
from fastrt.irt.likelihood import Likelihood, Terms
from fastrt.irt.regression import sums, trace
from fastrt.irt.regression.structure import Structure
from fastrt.model.parameters import ParameterMap
from fastrt.runtime.arrays import Floats, frozen

# Persons times squared parameters, at which a gradient of the penalty takes about a second.
_MOST_DENSE_WORK = 2e8


@dataclass(slots=True)
class RegressionTerms:
    values: Floats
    blocks: Floats
    structure: Structure
    of_items: Terms


def _of_items(by_value: Any, items: int) -> Any:
    """The items' rows, and one for a standard normal group."""
    return np.concatenate([by_value[:items], np.zeros_like(by_value[:1])])


class Regression(Likelihood):
    """The rows of values after the items' are the structure's. Its parameters come last."""

    def __init__(self, structure: Callable[[Floats], Structure], *arguments: Any) -> None:
        super().__init__(*arguments)
        size, self._structure = len(self.items), structure
        parameters = ParameterMap(_of_items(self.map.initial, size), _of_items(self.map.free, size))
        self._plain = Likelihood(self.blocks, self.totals, self.items, parameters, self.weighted)
        self._own, self._width = (slice(size, None), slice(2)), len(parameters)
        self._places = self.design.places[self._own].ravel()

    @property
    def reducible(self) -> bool:
        return self.full and self.persons * len(self.map) ** 2 <= _MOST_DENSE_WORK

    def moves(self, values: Floats) -> Floats:
        own, size = self._structure(values[self._own]).moves(), len(self.items)
        moves = np.zeros((len(own), *values.shape))
        moves[:2, :size] = self._plain.moves(_of_items(values, size))[:, :size]
        moves[:, size:, :2] = own
        return moves

    def _with_diagonal(self, of_items: Floats, diagonal: Floats) -> Floats:
        """Blocks by row of values, from the items' and the structure's."""
        size = len(self.items)
        blocks = np.zeros((len(self.map.free), *of_items.shape[1:]))
        blocks[:size] = of_items[:size]
        np.einsum("iaa->ia", blocks)[self._own] = diagonal.reshape(-1, 2)
        return self._add_prior(blocks)

    def rough(self, x: Floats) -> Point | None:
        values, design, size = self.map.values(x), self._plain.design, len(self.items)
        structure, own = self._structure(values[self._own]), frozen(_of_items(values, size))
        low, high, least, largest = zip(*self.blocks.map(sums.extent_of, structure), strict=True)
        extent = Extent(*map(float, (min(low), max(high), min(least), max(largest))))
        nodes, table = design.tabulate(own, self.longest, self.fineness, extent)
        if not (self.items.linear or table.min() > -np.inf):
            return None
        tables = Tables(table, table, self.items.concave)
        counts, value, (by_structure, diagonal) = self.blocks.total(
            sums.first_order, structure, design.outcomes, nodes, tables
        )
        by_item, blocks = design.differentiate(own, nodes, frozen(counts), table)
        gradient = np.append(self._plain.map.select(by_item), by_structure[self._places >= 0])
        of_items = Terms(own, nodes, table, frozen(counts), blocks)
        terms = RegressionTerms(values, self._with_diagonal(blocks, diagonal), structure, of_items)
        return self._with_prior(x, value, gradient, terms)

    def _given_priors(self, terms: RegressionTerms) -> Likelihood:
        """The likelihood of the items alone, with the persons' priors held fixed."""
        plain = copy(self._plain)
        plain.blocks = self.blocks.map(sums.tilted, terms.structure, terms.of_items.nodes)
        return plain

    def _total(self, func: Callable[..., Any], terms: RegressionTerms, *more: Any) -> Any:
        design, tables = self._plain.design, self._plain.tables(terms.of_items)
        given = terms.structure, design.outcomes, design.slots, terms.of_items.nodes, tables
        return self.blocks.total(func, *given, *more)

    def information(self, terms: Any) -> tuple[Floats, Floats]:
        size, width = len(self.map), self._width
        halves = self._total(sums.second_order, terms, self._places)[0][:, :size, :size]
        whole = halves + halves.transpose(0, 2, 1)
        whole[:, :width, :width] = self._given_priors(terms).information(terms.of_items)
        if self.prior is not None:
            np.einsum("aa->a", whole[0])[:] += self.prior.precision
        return whole[0], whole[1]

    def item_information(self, terms: Any) -> Floats:
        own, outcomes = terms.of_items, self._plain.design.outcomes
        [squares] = self.blocks.total(
            sums.score_squares, terms.structure, outcomes, own.nodes, self._plain.tables(own)
        )
        return self._with_diagonal(self._given_priors(terms).item_information(own), squares)

    def trace_gradient(self, terms: Any, sandwich: Floats, inverse: Floats) -> Floats:
        design, own, width = self._plain.design, terms.of_items, self._width
        at = own.values, own.nodes, frozen(sandwich[:width, :width].copy())
        pad = partial(np.pad, pad_width=(0, 1))
        matrices = trace.Matrices(pad(sandwich), pad(inverse), self._places)
        pushes, pulls, gradient = self._total(
            trace.pushes_and_pulls, terms, design.hessian_traces(*at), matrices
        )
        by_item = design.third_order(*at, own.counts, frozen(pushes), frozen(pulls))
        gradient[:width] = self._plain.map.select(by_item)
        return gradient
