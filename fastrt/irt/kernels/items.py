"""Any family's log-chances and their three derivatives, as tables by outcome and node, or summed
against such tables."""

from typing import NamedTuple

from fastrt.irt.kernels.sums import (
    Space,
    average_forms,
    by_powers,
    centre_form,
    log_sum,
    new_space,
    open_item,
    scores_of,
    sums_of,
    terms_of,
    weigh_terms,
)
from fastrt.model.items import Formulas
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel, allocating, helper, inlined, serial
from fastrt.runtime.numerics import add_to, clear, exp, scratch, span
from fastrt.runtime.simd import LANES, Vec, lane_sum, load, splat, store


class Slots(NamedTuple):
    """The values that are estimated. Tables of first derivatives have a line for each slot of
    each outcome; those of "no answer" are zero."""

    first: Ints  # by item, and one more
    columns: Ints  # by slot, its column among the values
    places: Ints  # by slot, its place among the estimated parameters
    first_line: Ints  # by outcome


@allocating
def add_log_chances(
    part: int, parts: int, formulas: Formulas, values: Floats, nodes: Floats, table: Floats
) -> None:
    """Add to `table`, which starts as zeros."""
    space = new_space(formulas)
    for item in span(part, parts, len(formulas.sizes)):
        open_item(formulas, values, item, space)
        first, scores = scores_of(formulas, item)
        for factor in sums_of(formulas, item):
            for node in range(0, len(nodes), LANES):
                found = log_sum(formulas, factor, values[item, 0] * load(nodes, node), space)
                for score in range(scores):
                    add_to(formulas.powers[factor, score] * found, table, first + score, node)


@allocating
def fill_derivatives(
    part: int,
    parts: int,
    formulas: Formulas,
    values: Floats,
    nodes: Floats,
    counts: Floats,
    log_table: Floats,
    gradient: Floats,
    blocks: Floats,
) -> None:
    """The gradient and negative Hessian of Σ counts·log-chance, by item.

    Unless `log_table` is empty, the Hessian takes the counts that the model expects. That is the
    Fisher information, which is never indefinite.
    """
    space, width = new_space(formulas), values.shape[1]
    totals, expected = scratch(width * (width + 1), LANES), scratch(width, LANES)
    for item in span(part, parts, len(formulas.sizes)):
        open_item(formulas, values, item, space)
        size, (first, scores) = formulas.sizes[item], scores_of(formulas, item)
        clear(totals, size * (size + 1), LANES)
        for node in range(0, len(nodes), LANES):
            theta, answers = load(nodes, node), splat(0.0)
            for score in range(scores if log_table.size else 0):
                answers += load(counts, first + score, node)
                store(exp(load(log_table, first + score, node)), expected, score)
            for factor in sums_of(formulas, item):
                weigh_terms(formulas, factor, values[item, 0] * theta, space)
                average_forms(formulas, factor, size, theta, space)
                weight = by_powers(formulas, factor, item, counts, node)
                for value in range(size):
                    add_to(weight * load(space.mean, value), totals, value, 0)
                if len(terms_of(formulas, factor)) == 1:
                    continue
                if log_table.size:
                    weight = splat(0.0)
                    for score in range(scores):
                        weight += formulas.powers[factor, score] * answers * load(expected, score)
                for term in terms_of(formulas, factor):
                    centre_form(formulas, term, size, theta, space)
                    for one in range(size):
                        scaled = weight * load(space.shares, term) * load(space.centred, one)
                        for other in range(one + 1):
                            at = size * (one + 1) + other
                            add_to(scaled * load(space.centred, other), totals, at, 0)
        for one in range(size):
            gradient[item, one] = lane_sum(load(totals, one))
            for other in range(one + 1):
                bend = -lane_sum(load(totals, size * (one + 1) + other))
                blocks[item, one, other] = blocks[item, other, one] = bend


log_chances, differentiate = Kernel(add_log_chances), Kernel(fill_derivatives)


@serial
def score_lines(
    formulas: Formulas, slots: Slots, values: Floats, nodes: Floats, lines: Floats
) -> None:
    """Add the first derivatives to `lines`, which start as zeros."""
    space = new_space(formulas)
    for item in range(len(formulas.sizes)):
        open_item(formulas, values, item, space)
        first, scores = scores_of(formulas, item)
        for factor in sums_of(formulas, item):
            for node in range(0, len(nodes), LANES):
                theta = load(nodes, node)
                weigh_terms(formulas, factor, values[item, 0] * theta, space)
                average_forms(formulas, factor, formulas.sizes[item], theta, space)
                for score in range(scores):
                    power = formulas.powers[factor, score]
                    line = slots.first_line[first + score] - slots.first[item]
                    for slot in range(slots.first[item], slots.first[item + 1] if power else 0):
                        add_to(
                            power * load(space.mean, slots.columns[slot]), lines, line + slot, node
                        )


@helper
def _quadratic(slots: Slots, item: int, matrix: Floats, space: Space) -> Vec:
    """centredᵀ·matrix·centred, over the item's slots."""
    total = splat(0.0)
    for one in range(slots.first[item], slots.first[item + 1]):
        inner = splat(0.0)
        for other in range(slots.first[item], slots.first[item + 1]):
            entry = matrix[slots.places[one], slots.places[other]]
            inner += entry * load(space.centred, slots.columns[other])
        total += inner * load(space.centred, slots.columns[one])
    return total


@serial
def hessian_traces(
    formulas: Formulas, slots: Slots, values: Floats, nodes: Floats, matrix: Floats, table: Floats
) -> None:
    """Add tr(matrix·H) to `table`, by outcome and node."""
    space = new_space(formulas)
    for item in range(len(formulas.sizes)):
        open_item(formulas, values, item, space)
        size, (first, scores) = formulas.sizes[item], scores_of(formulas, item)
        for factor in sums_of(formulas, item):
            for node in range(0, len(nodes) if len(terms_of(formulas, factor)) > 1 else 0, LANES):
                theta, trace = load(nodes, node), splat(0.0)
                weigh_terms(formulas, factor, values[item, 0] * theta, space)
                average_forms(formulas, factor, size, theta, space)
                for term in terms_of(formulas, factor):
                    centre_form(formulas, term, size, theta, space)
                    trace += load(space.shares, term) * _quadratic(slots, item, matrix, space)
                for score in range(scores):
                    add_to(formulas.powers[factor, score] * trace, table, first + score, node)


@inlined
def _line_by_powers(
    formulas: Formulas, slots: Slots, factor: int, item: int, slot: int, lines: Floats, node: int
) -> Vec:
    first, scores = scores_of(formulas, item)
    total = splat(0.0)
    for score in range(scores):
        line = slots.first_line[first + score] + slot - slots.first[item]
        total += formulas.powers[factor, score] * load(lines, line, node)
    return total


@serial
def third_order(
    formulas: Formulas,
    slots: Slots,
    values: Floats,
    nodes: Floats,
    matrix: Floats,
    counts: Floats,
    pushes: Floats,
    pulls: Floats,
    gradient: Floats,
) -> None:
    """By item, the gradient of Σ counts·tr(matrix·H) + pushes·log-chance + 2·pulls·g."""
    space, width = new_space(formulas), values.shape[1]
    totals, pulled = scratch(width, LANES), scratch(width, LANES)
    for item in range(len(formulas.sizes)):
        open_item(formulas, values, item, space)
        size, own = formulas.sizes[item], range(slots.first[item], slots.first[item + 1])
        clear(totals, size, LANES)
        for factor in sums_of(formulas, item):
            for node in range(0, len(nodes), LANES):
                theta = load(nodes, node)
                weigh_terms(formulas, factor, values[item, 0] * theta, space)
                average_forms(formulas, factor, size, theta, space)
                push = by_powers(formulas, factor, item, pushes, node)
                for value in range(size):
                    add_to(push * load(space.mean, value), totals, value, 0)
                if len(terms_of(formulas, factor)) == 1:
                    continue
                weight = by_powers(formulas, factor, item, counts, node)
                for slot in own:
                    pull = _line_by_powers(formulas, slots, factor, item, slot, pulls, node)
                    store(2.0 * pull, pulled, slots.columns[slot])
                for term in terms_of(formulas, factor):
                    centre_form(formulas, term, size, theta, space)
                    force = weight * _quadratic(slots, item, matrix, space)
                    for slot in own:
                        column = slots.columns[slot]
                        force += load(pulled, column) * load(space.centred, column)
                    force *= load(space.shares, term)
                    for value in range(size):
                        add_to(force * load(space.centred, value), totals, value, 0)
        for value in range(size):
            gradient[item, value] = lane_sum(load(totals, value))
