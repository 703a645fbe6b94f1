"""All pairs, as products of matrices of residuals, keeping only each person's closest partners.

Persons are cut into bands, and a block is two bands. It is worked through in squares that fit the
cache, so memory does not grow with the number of pairs.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastrt.runtime.arrays import Bools, Floats, Ints
from fastrt.runtime.blocks import Blocks
from fastrt.security.similarity.answers import take
from fastrt.security.similarity.chances import Model
from fastrt.security.similarity.kernels.tiles import Side, harvest
from fastrt.security.similarity.residuals import (
    Matrices,
    is_dense,
    matrices,
    padded,
    product,
    run_of,
    scales_of,
)

PARTNERS = 12  # kept for each person
_SQUARE = 512
_MOST_BAND, _BAND_VALUES, _FEWEST_BANDS = 4096, 1 << 23, 2
# A crowd: of a sample, so many are near copies, by cosine and in rough SDs.
_SAMPLE, _CROWD, _CROWD_COSINE, _CROWD_SDS = 256, 5, 0.45, 5.0


class Persons(NamedTuple):
    """By sheet."""

    groups: Ints
    counts: Floats
    weights: Floats  # the counts, or 0 for those who are not to set the standard
    scales: Floats


class _Band(NamedTuple):
    first: int
    model: Model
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


def _side(band: _Band) -> Side:
    given = band.persons.groups.astype(float), band.persons.counts, band.persons.weights
    groups, counts, weights = (padded(column, len(column)) for column in given)
    return Side(
        band.first,
        groups,
        counts,
        weights,
        *_nobody(band.first, len(groups))[1:],
        bars=np.full(len(groups), -np.inf),
    )


def _compare_bands(bands: list[_Band], dense: bool) -> list[Closest]:
    """One band with itself, or two with each other."""
    sides = [_side(band) for band in bands]
    factors = [matrices(band.model, band.persons.scales, dense) for band in bands]
    rows, columns = sides[0], sides[-1]
    for left in range(0, len(columns.groups), _SQUARE):
        across = [matrix[left : left + _SQUARE].T for matrix in factors[-1]]
        residuals, seen = across if dense else [matrix.tocsr() for matrix in across]
        for top in range(0, left + 1 if rows is columns else len(rows.groups), _SQUARE):
            down = slice(top, top + _SQUARE)
            if rows.groups[down][-1] >= columns.groups[left]:
                products = product(factors[0].residuals[down], residuals)
                harvest(products, product(factors[0].seen[down], seen), rows, top, columns, left)
    sizes = (len(band.model.nodes) for band in bands)
    return [
        Closest(side.first, side.sums[:, :size], side.closeness[:size], side.partners[:size])
        for side, size in zip(sides, sizes, strict=True)
    ]


def _merge(found: Closest, part: Closest) -> None:
    rows = slice(part.first, part.first + len(part.partners))
    found.sums[:, rows] += part.sums
    closeness = np.hstack([found.closeness[rows], part.closeness])
    partners = np.hstack([found.partners[rows], part.partners])
    best = np.argsort(-closeness, axis=1, kind="stable")[:, :PARTNERS]
    found.closeness[rows] = np.take_along_axis(closeness, best, 1)
    found.partners[rows] = np.take_along_axis(partners, best, 1)


def _runs(model: Model, dense: bool) -> list[slice]:
    """Each band's persons."""
    size = len(model.nodes)
    values = model.widths.sum() if dense else model.widths.max() * len(model.sheets.items) // size
    step = min(_MOST_BAND, _BAND_VALUES // max(int(values), 1), size // _FEWEST_BANDS)
    step = (max(step - 1, 0) // _SQUARE + 1) * _SQUARE
    return [slice(first, min(first + step, size)) for first in range(0, size, step)]


def closest(
    model: Model, persons: Persons, place: Blocks[Any], on_block: Callable[[int, int], None]
) -> Closest:
    """`place` says where blocks are worked on. `on_block` hears how many are done, of how many."""
    dense = is_dense(model)
    bands = [
        _Band(rows.start, run_of(model, rows), Persons._make(column[rows] for column in persons))
        for rows in _runs(model, dense)
    ]
    blocks = [
        [rows] if rows is columns else [rows, columns]
        for at, rows in enumerate(bands)
        for columns in bands[at:]
        if rows.persons.groups[-1] >= columns.persons.groups[0]
    ]
    found = _nobody(0, len(model.nodes))
    for done, parts in enumerate(place.like(blocks).map(_compare_bands, dense), 1):
        for part in parts:
            _merge(found, part)
        on_block(done, len(blocks))
    return found


def _lengths(residuals: Any) -> Floats:
    return np.sqrt((residuals * residuals).sum(axis=1))


def _near_copies(model: Model, sample: Matrices, dense: bool) -> Ints:
    """How many of the sample each person has."""
    own = matrices(model, scales_of(model), dense)
    products = product(own.residuals, sample.residuals.T)
    by_cosine = _CROWD_COSINE * np.outer(_lengths(own.residuals), _lengths(sample.residuals))
    by_chance = _CROWD_SDS * np.sqrt(product(own.seen, sample.seen.T))
    return np.count_nonzero(products > np.maximum(by_cosine, by_chance), axis=1)[: len(model.nodes)]


def in_crowds(model: Model) -> Bools:
    """Who is a near copy of some hundredths of the sitting, as when many have one key sheet."""
    size, dense = len(model.nodes), is_dense(model)
    rows = np.linspace(0, size - 1, min(size, _SAMPLE)).astype(np.int64)
    few = model._replace(sheets=take(model.sheets, rows), nodes=model.nodes[rows])
    bands: Blocks[Model] = Blocks([run_of(model, rows) for rows in _runs(model, dense)])
    copies = bands.map(_near_copies, matrices(few, scales_of(few), dense), dense)
    return np.concatenate(list(copies)) >= _CROWD
