"""Which persons the search is fitted to, in an order that follows from their cells alone."""

import numpy as np

from fastrt.data.core import Data, Kind
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array, Ints
from fastrt.security.leaks.residuals import bank_rows

FEWEST_ITEMS = 10  # of one person
MOST_CELLS = 4_000_000  # of one measure


def _scrambled(numbers: Array) -> Array:
    """SplitMix64's output function."""
    bits = numbers.astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return bits ^ bits >> np.uint64(31)


def _fingerprints(data: Data, bank: ItemBank, kind: Kind) -> tuple[Array, Ints]:
    """By row, a hash of the usable cells, and their number."""
    cells = data.cells(kind)
    numbers = bank_rows(cells, bank, kind)
    usable, factors = ~bank.unused(kind)[numbers], _scrambled(numbers + 1)
    hashes, counts = [np.zeros(0, np.uint64)], [np.zeros(0, np.int64)]
    for rows in cells.chunks():
        own = cells.take(rows)
        seen = own.observed() & usable[own.items]
        bits = np.where(seen, own.values + 1.0, 0).astype(float).view(np.uint64)
        terms = (bits >> np.uint64(32)) * factors[own.items]
        if own.sparse:
            hashes.append(np.diff(np.append(np.uint64(0), terms.cumsum())[own.starts]))
        else:
            hashes.append(terms.sum(axis=1))
        counts.append(own.row_counts(seen))
    return np.concatenate(hashes), np.concatenate(counts)


def shuffled_sample(data: Data, bank: ItemBank) -> Ints:
    """Rows with enough items, as if drawn at random."""
    hashes, counts = zip(*(_fingerprints(data, bank, kind) for kind in data.kinds), strict=True)
    lengths = np.max(counts, axis=0)
    rows = np.flatnonzero(lengths >= FEWEST_ITEMS)
    keys = _scrambled(np.sum(hashes, axis=0)[rows])
    order = np.argsort(keys)
    rows, keys = rows[order], keys[order]
    # Equal rows are common on a short test, and must fall into the halves independently.
    repeats = np.arange(len(keys)) - np.searchsorted(keys, keys)
    rows = rows[np.argsort(_scrambled(keys + repeats.astype(np.uint64)))]
    return rows[lengths[rows].cumsum() <= MOST_CELLS]
