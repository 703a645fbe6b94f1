"""All pairs, as products of matrices of residuals, keeping only each person's closest partners.

Persons are cut into bands, and a block is two bands. It is worked through in squares that fit the
cache, so memory does not grow with the number of pairs.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.simd import LANES
from fastrt.security.similarity.chances import Model
from fastrt.security.similarity.kernels.sheets import Sheets, residual_rows
from fastrt.security.similarity.kernels.tiles import Side, harvest

PARTNERS = 12  # kept for each person
_SQUARE = 512
_MOST_BAND, _BAND_VALUES, _FEWEST_BANDS = 4096, 1 << 23, 4
# Nanoseconds: of a column in a dense product, and of a pair and a term in a sparse one.
_DENSE_COLUMN, _SPARSE_PAIR, _SPARSE_TERM = 0.02, 30, 3


class Persons(NamedTuple):
    """By sheet."""

    groups: Ints
    counts: Floats
    weights: Floats  # the counts, or 0 for those who are not to set the standard
    scales: Floats  # bring residuals to a mean square near 1


class _Band(NamedTuple):
    first: int
    sheets: Sheets
    nodes: Ints
    persons: Persons


class Closest(NamedTuple):
    """By sheet, from `first` on."""

    first: int
    sums: Floats
    closeness: Floats
    partners: Ints


def _nobody(first: int, size: int) -> Closest:
    shape = (size, PARTNERS)
    return Closest(first, np.zeros((3, size)), np.full(shape, -np.inf), np.full(shape, -1))


def _band(model: Model, persons: Persons, rows: slice) -> _Band:
    starts = model.sheets.starts[rows.start : rows.stop + 1]
    cells = slice(starts[0], starts[-1])
    sheets = Sheets(starts - starts[0], model.sheets.items[cells], model.sheets.options[cells])
    return _Band(rows.start, sheets, model.nodes[rows], Persons(*(own[rows] for own in persons)))


class _Edge(NamedTuple):
    """A band, ready to be multiplied."""

    side: Side
    residuals: Any
    seen: Any


def _edge(band: _Band, chances: Floats, offsets: Ints, dense: bool) -> _Edge:
    sheets, persons, spare = band.sheets, band.persons, -len(band.nodes) % LANES
    size, room = len(band.nodes) + spare, len(sheets.items) * (chances.shape[2] - 1)
    values, columns = np.empty(room, np.float32), np.empty(room, np.int32)
    starts = np.zeros(len(band.nodes) + 1, np.int64)
    residual_rows(sheets, chances, band.nodes, persons.scales, offsets, values, columns, starts)

    def padded(column: Any) -> Any:
        return np.pad(column, (0, spare), "edge")

    def matrix(values: Floats, columns: Ints, starts: Ints, width: int) -> Any:
        parts = (values[: starts[-1]], columns[: starts[-1]], padded(starts).astype(np.int32))
        rows = csr_array(parts, (size, width))
        return rows.toarray() if dense else rows

    residuals = matrix(values, columns, starts, offsets[-1])
    seen = matrix(np.ones(len(sheets.items), np.float32), sheets.items, sheets.starts, len(offsets))
    found, groups = _nobody(band.first, size), padded(persons.groups).astype(float)
    given = (groups, padded(persons.counts), padded(persons.weights))
    lists = (found.closeness, found.partners, np.full(size, -np.inf))
    return _Edge(Side(band.first, *given, found.sums, *lists), residuals, seen)


def _compare_bands(
    bands: list[_Band], chances: Floats, offsets: Ints, dense: bool
) -> list[Closest]:
    """One band with itself, or two with each other."""
    edges = [_edge(band, chances, offsets, dense) for band in bands]
    rows, columns = edges[0], edges[-1]
    for left in range(0, len(columns.side.groups), _SQUARE):
        across = slice(left, left + _SQUARE)
        factors = [matrix[across].T for matrix in (columns.residuals, columns.seen)]
        residuals, seen = factors if dense else [factor.tocsr() for factor in factors]
        for top in range(0, left + 1 if rows is columns else len(rows.side.groups), _SQUARE):
            down = slice(top, top + _SQUARE)
            if rows.side.groups[down][-1] >= columns.side.groups[left]:
                square = [rows.residuals[down] @ residuals, rows.seen[down] @ seen]
                products, commons = square if dense else [part.toarray() for part in square]
                harvest(products, commons, rows.side, top, columns.side, left)
    sides = ((edge.side, len(band.nodes)) for edge, band in zip(edges, bands, strict=True))
    return [
        Closest(side.first, side.sums[:, :size], side.closeness[:size], side.partners[:size])
        for side, size in sides
    ]


def _merge(found: Closest, part: Closest) -> None:
    rows = slice(part.first, part.first + len(part.partners))
    found.sums[:, rows] += part.sums
    closeness = np.hstack([found.closeness[rows], part.closeness])
    partners = np.hstack([found.partners[rows], part.partners])
    best = np.argsort(-closeness, axis=1, kind="stable")[:, :PARTNERS]
    found.closeness[rows] = np.take_along_axis(closeness, best, 1)
    found.partners[rows] = np.take_along_axis(partners, best, 1)


def _is_dense(model: Model) -> bool:
    """Whether full matrices are the quicker."""
    shares = np.bincount(model.sheets.items, minlength=len(model.widths)) / len(model.nodes)
    sparse = _SPARSE_PAIR + _SPARSE_TERM * shares**2 @ model.widths
    return bool(_DENSE_COLUMN * model.widths.sum() < sparse)


def closest(
    model: Model, persons: Persons, place: Blocks[Any], on_block: Callable[[int, int], None]
) -> Closest:
    """`place` says where blocks are worked on. `on_block` hears how many are done, of how many."""
    size, dense, groups = len(model.nodes), _is_dense(model), persons.groups
    offsets = np.append(0, np.cumsum(model.widths - 1))
    values = model.widths.sum() if dense else model.widths.max() * len(model.sheets.items) // size
    step = min(_MOST_BAND, _BAND_VALUES // max(int(values), 1), size // _FEWEST_BANDS)
    step = (max(step - 1, 0) // _SQUARE + 1) * _SQUARE
    runs = [slice(first, min(first + step, size)) for first in range(0, size, step)]
    blocks = [
        [rows] if rows is columns else [rows, columns]
        for at, rows in enumerate(runs)
        for columns in runs[at:]
        if groups[rows.stop - 1] >= groups[columns.start]
    ]
    bands = ([_band(model, persons, rows) for rows in block] for block in blocks)
    found = _nobody(0, size)
    compared = place.like(bands).map(_compare_bands, model.chances, offsets, dense)
    for done, parts in enumerate(compared, 1):
        for part in parts:
            _merge(found, part)
        on_block(done, len(blocks))
    return found
