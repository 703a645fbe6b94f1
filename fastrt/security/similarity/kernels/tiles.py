"""Reading a rectangle of pairs: each person's closest partners, and their sums over all."""

from typing import NamedTuple

from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import helper, serial
from fastrt.runtime.numerics import add_to
from fastrt.runtime.simd import (
    LANES,
    absolute,
    count_lanes,
    lane,
    lane_numbers,
    lane_sum,
    load,
    minimum,
    splat,
    where,
)

FEWEST_COMMON = 10
# Rows of `sums`: over the others who were compared, their number, squared products and items.
OTHERS, SQUARES, COMMON = range(3)


class Side(NamedTuple):
    """The persons along one edge, padded to whole vectors."""

    first: int  # the number of the first among all persons
    groups: Floats
    counts: Floats
    weights: Floats
    sums: Floats
    closeness: Floats  # by person and rank, falling
    partners: Ints
    bars: Floats  # the closeness that it takes to enter each list


@helper
def _offer(side: Side, row: int, partner: int, closeness: float) -> None:
    if closeness > side.bars[row]:
        rank = last = side.partners.shape[1] - 1
        while rank > 0 and side.closeness[row, rank - 1] < closeness:
            side.closeness[row, rank] = side.closeness[row, rank - 1]
            side.partners[row, rank] = side.partners[row, rank - 1]
            rank -= 1
        side.closeness[row, rank], side.partners[row, rank] = closeness, partner
        side.bars[row] = side.closeness[row, last]


@serial
def harvest(
    products: Floats, commons: Floats, rows: Side, top: int, columns: Side, left: int
) -> None:
    """`products` and `commons` begin at person `top` of `rows` and `left` of `columns`."""
    for down in range(products.shape[0]):
        row = top + down
        group, count, weight = rows.groups[row], rows.counts[row], rows.weights[row]
        others, squares, overlap = splat(0.0), splat(0.0), splat(0.0)
        own = rows.first + row - columns.first
        for across in range(0, products.shape[1], LANES):
            column, common = left + across, load(commons, down, across)
            compared = (common >= FEWEST_COMMON) & (load(columns.groups, column) == group)
            compared = compared & (lane_numbers() > own - column)
            product = where(compared, load(products, down, across), 0.0)
            counted, shared = where(compared, 1.0, 0.0), where(compared, common, 0.0)
            square, weights = product * product, load(columns.weights, column)
            others += counted * load(columns.counts, column)
            squares += square * weights
            overlap += shared * weights
            add_to(counted * count, columns.sums, OTHERS, column)
            add_to(square * weight, columns.sums, SQUARES, column)
            add_to(shared * weight, columns.sums, COMMON, column)
            signed = product * absolute(product)
            bars = minimum(load(columns.bars, column), rows.bars[row])
            if count_lanes(compared & (signed > bars * common)):
                for at in range(LANES):
                    if lane(counted, at):
                        closeness = lane(signed, at) / lane(common, at)
                        _offer(rows, row, columns.first + column + at, closeness)
                        _offer(columns, column + at, rows.first + row, closeness)
        rows.sums[OTHERS, row] += lane_sum(others)
        rows.sums[SQUARES, row] += lane_sum(squares)
        rows.sums[COMMON, row] += lane_sum(overlap)
