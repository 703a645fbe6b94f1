"""What one block adds to the likelihood and its derivatives. Workers run these."""

from typing import Any

import numpy as np

from fastrt.irt.kernels.counts import expected_counts
from fastrt.irt.kernels.information import score_products
from fastrt.irt.kernels.items import Slots
from fastrt.irt.kernels.own import own_products
from fastrt.irt.kernels.patterns import Outcomes
from fastrt.irt.kernels.scores import Tables
from fastrt.irt.kernels.trace import trace_sums
from fastrt.irt.patterns import Patterns
from fastrt.irt.pools import pooled_counts, pooled_products
from fastrt.irt.tables import LARGE, table_of_zeros
from fastrt.runtime.arrays import Floats, frozen
from fastrt.runtime.compile import parts_for

_UNWEIGHTED = frozen(np.zeros(0))


def by_part(parts: int, like: Floats) -> Floats:
    return table_of_zeros(parts * len(like), like.shape[1]).reshape(parts, *like.shape)


def summed(parts: Floats) -> Floats:
    total = parts[0]
    for part in range(1, len(parts)):
        total += parts[part]
    return total


def table_parts(block: Patterns, table: Floats) -> int:
    """Each part has its own tables, and large ones cost fresh memory."""
    each = len(table) * (16 if table.size < LARGE // 16 else 80)
    return parts_for(len(block.packed.departures), max(1 << 14, each), 16)


def _matrix_parts(block: Patterns, parameters: int) -> int:
    """Each part has its own square sums, so long tests get fewer."""
    most = 16 if parameters < 200 else 8 if parameters < 600 else 4 if parameters < 1500 else 2
    return parts_for(len(block.packed.departures), 1 << 13, most)


def totals(block: Patterns, items: int) -> tuple[Any, ...]:
    counts, lengths = block.counts, np.bincount(block.lengths, minlength=items + 1)
    return (
        block.tallies,
        counts.sum(),
        counts.dot(block.weights),
        counts.dot(block.lengths),
        lengths,
    )


def counts_and_loglik(
    block: Patterns, outcomes: Outcomes, table: Floats, concave: bool
) -> tuple[Floats, float]:
    if block.pools is not None:
        return pooled_counts(block.pools, table)
    parts = table_parts(block, table)
    space, logliks = by_part(2 * parts, table), np.empty(parts)
    masses = block.counts * block.weights
    expected_counts(parts, block.packed, outcomes, masses, table, concave, space, logliks)
    return summed(space[:parts]), sum(logliks.tolist())


def products(
    block: Patterns,
    outcomes: Outcomes,
    slots: Slots,
    tables: Tables,
    parameters: int,
    weighted: bool,
) -> tuple[Floats]:
    if block.pools is not None:
        return (pooled_products(block.pools, outcomes, slots, tables, parameters),)
    parts, masses = _matrix_parts(block, parameters), block.counts * block.weights
    out = np.zeros((parts, 3 if weighted else 2, parameters, parameters))
    weights = frozen(block.weights) if weighted else _UNWEIGHTED
    score_products(parts, block.packed, outcomes, slots, masses, weights, tables, out)
    return (summed(out),)


def item_products(
    block: Patterns, outcomes: Outcomes, slots: Slots, tables: Tables, width: int
) -> tuple[Floats]:
    parts, masses = table_parts(block, tables.log_chances), block.counts * block.weights
    out = np.zeros((parts, len(outcomes.first) - 1, width, width))
    own_products(parts, block.packed, outcomes, slots, masses, tables, out)
    return (summed(out),)


def pushes_and_pulls(
    block: Patterns,
    outcomes: Outcomes,
    slots: Slots,
    tables: Tables,
    matrices: Floats,
    traces: Floats,
    weighted: bool,
) -> tuple[Floats, Floats]:
    parts, masses = _matrix_parts(block, matrices.shape[1]), block.counts * block.weights
    out = by_part(parts, traces), by_part(parts, tables.lines)
    weights = frozen(block.weights) if weighted else _UNWEIGHTED
    trace_sums(
        parts, block.packed, outcomes, slots, masses, weights, tables, matrices, traces, *out
    )
    return summed(out[0]), summed(out[1])
