"""What one block adds to a likelihood with personal priors. Workers run these."""

from collections.abc import Iterator

import numpy as np

from fastrt.irt.kernels.grid import Extent
from fastrt.irt.kernels.items import Slots
from fastrt.irt.kernels.patterns import Outcomes, Tilts
from fastrt.irt.kernels.persons import BEND, MEAN, SD, counts_and_moments, project_scores
from fastrt.irt.kernels.scores import Tables
from fastrt.irt.patterns import Patterns
from fastrt.irt.regression.layers import COORDINATES, Block, Part, Piece, Variable, products
from fastrt.irt.regression.structure import Priors, Structure
from fastrt.irt.sums import by_part, summed, table_parts
from fastrt.runtime.arrays import Floats, Ints, frozen
from fastrt.runtime.compile import parts_for

_CHUNK_SCORES = 1 << 19


def extent_of(block: Patterns, structure: Structure) -> Extent:
    _, linear, precision = structure.priors(block.persons)
    means, sds = linear / precision, precision**-0.5
    lowest, least = means.min(initial=np.inf), sds.min(initial=np.inf)
    return Extent(lowest, means.max(initial=-np.inf), least, sds.max(initial=0.0))


def _with_priors(block: Patterns, priors: Priors, nodes: Floats) -> Patterns:
    """The tables hold a standard normal prior, which the tilts replace."""
    tilts = Tilts(nodes, priors.linear, 0.5 * (priors.precision - 1))
    return block._replace(packed=block.packed._replace(tilts=tilts))


def tilted(block: Patterns, structure: Structure, nodes: Floats) -> Patterns:
    return _with_priors(block, structure.priors(block.persons), nodes)


def ability_of(moments: Floats) -> Variable:
    return np.array([moments[MEAN], moments[SD], np.zeros(moments.shape[1])])


def _expect(
    block: Patterns, structure: Structure, outcomes: Outcomes, nodes: Floats, tables: Tables
) -> tuple[Floats, float, list[Part]]:
    priors, table = structure.priors(block.persons), tables.log_chances
    parts, masses = table_parts(block, table), block.counts * block.weights
    counts, found = by_part(parts, table), np.empty((3, len(masses)))
    packed = _with_priors(block, priors, nodes).packed
    counts_and_moments(parts, packed, outcomes, masses, table, tables.concave, nodes, counts, found)
    loglik = masses.dot(found[-1] + priors.constant) + structure.shared_loglik(block.persons)
    return summed(counts), loglik, structure.parts(block.persons, ability_of(found))


def first_order(
    block: Patterns, structure: Structure, outcomes: Outcomes, nodes: Floats, tables: Tables
) -> tuple[Floats, float, Floats]:
    """Expected counts, the log-likelihood, and the structure's gradient and rough curvature."""
    counts, loglik, parts = _expect(block, structure, outcomes, nodes, tables)
    derivatives = np.zeros((2, structure.values.size))
    for part in parts:
        part.add_gradient(block.counts * block.weights, *derivatives)
    return counts, loglik, derivatives


def score_squares(
    block: Patterns, structure: Structure, outcomes: Outcomes, nodes: Floats, tables: Tables
) -> tuple[Floats]:
    """The diagonal of Σ ψψᵀ over the structure's values."""
    squares, masses = np.zeros(structure.values.size), block.counts * block.weights
    for part in _expect(block, structure, outcomes, nodes, tables)[2]:
        for at, matrix, factors, scales in part.means():
            squares[at] += (masses * factors[0] ** 2) @ (matrix * matrix) * scales**2
    return (squares,)


def second_order(
    block: Patterns,
    structure: Structure,
    outcomes: Outcomes,
    slots: Slots,
    nodes: Floats,
    tables: Tables,
    places: Ints,
) -> tuple[Floats]:
    """Halves of j and e, but for the items' own block, with a spare last row and column.

    `places` has each of the structure's values' place among the parameters, or −1.
    """
    packed = tilted(block, structure, nodes).packed
    width, rows = len(slots.places), len(block.counts)
    places = np.append(places, np.arange(width))
    out, at = np.zeros((2, places.max() + 2, places.max() + 2)), np.arange(-width, 0)
    chunks, units = 1 + rows * len(places) // _CHUNK_SCORES, np.eye(COORDINATES)[:, :, None]
    chunks = min(chunks, 1 + rows // len(places))

    def add(halves: Floats, sign: float, blocks: Iterator[Block]) -> None:
        for one, other, amounts in blocks:
            halves[places[one, None], places[other]] += sign * amounts

    for chunk in range(chunks):
        own = slice(rows * chunk // chunks, rows * (chunk + 1) // chunks)
        weights, size = block.weights[own], own.stop - own.start
        masses, shapes = block.counts[own] * weights, np.empty((BEND + 1, size))
        scores = np.zeros((3, size, width))
        where = packed, outcomes, slots, tables, frozen(nodes), chunk, chunks
        project_scores(parts_for(size, 256, 8), *where, shapes, scores)
        parts = structure.parts(block.persons.take(own), ability_of(shapes))
        for part in parts:
            add(out[0], 1.0, part.curvature(masses))
        of_items = [Piece(at, scores[1], units[0]), Piece(at, scores[2], units[1])]
        deviations = [piece for part in parts for piece in part.deviations(shapes)]
        add(out[0], -1.0, products(of_items, deviations, masses))
        means = [piece for part in parts for piece in part.means()]
        of_items = [Piece(at, scores[0], np.ones((1, 1)))]
        add(out[1], 1.0, products(of_items, means, masses * weights))
    return (out,)
