"""Posterior means for dense rows, from the chances of several answers at once.

Neighbouring columns form a bundle, which has a row of a table for each way to answer or skip them.
A posterior is then the product of one row from each bundle, and takes no exponential.
"""

from typing import NamedTuple

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import row_cells
from fastrt.irt.kernels.means import write_moments
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel
from fastrt.runtime.numerics import span
from fastrt.runtime.simd import LANES, load, splat

STRIDE = 2 * LANES  # nodes are padded to a multiple of this


class Bundles(NamedTuple):
    nodes: Floats
    prior: Floats  # up to a factor
    chances: Floats  # by pattern and node
    answers: Ints  # by pattern
    first_column: Ints  # by bundle, and one more
    all_zero: Ints  # by bundle, the pattern whose scores are all 0
    steps: Ints  # by column, how many patterns on a score of one more lies


@Kernel
def bundled_means(
    part: int, parts: int, cells: Layout, bundles: Bundles, out: Floats, tally: Ints
) -> None:
    """As `posterior_means`."""
    nodes, chances, columns = bundles.nodes, bundles.chances, bundles.first_column
    patterns = np.empty(len(bundles.all_zero), np.int64)
    for row in span(part, parts, cells.rows):
        start, count = np.uint64(row_cells(cells, row)[0]), 0
        for bundle in range(len(patterns)):
            pattern = bundles.all_zero[bundle]
            for k in range(np.uint64(columns[bundle]), np.uint64(columns[bundle + 1])):
                pattern += bundles.steps[k] * cells.values[start + k]
            patterns[bundle] = pattern
            count += bundles.answers[np.uint64(pattern)]
        total = first = second = splat(0.0)
        for node in range(0, len(nodes), STRIDE):
            one, two = load(bundles.prior, node), load(bundles.prior, node + LANES)
            for bundle in range(len(patterns)):
                one *= load(chances, patterns[bundle], node)
                two *= load(chances, patterns[bundle], node + LANES)
            lower, upper = load(nodes, node), load(nodes, node + LANES)
            total += one + two
            first += one * lower + two * upper
            second += one * lower * lower + two * upper * upper
        write_moments(total, first, second, count, row, out, tally)
