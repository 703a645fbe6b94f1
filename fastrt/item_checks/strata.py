"""Groups that take different items need their own distributions of ability. Under one for all, the
items of an able group's booklet would look too easy."""

from dataclasses import replace

import numpy as np

from fastrt.data.core import Data
from fastrt.estimation.booklets import in_booklets
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.blocks import Blocks

_MOST_STRATA, _PROBED = 24, 2000
# Groups take different items if their shares who answer one differ by this much.
_APART, _FEWEST = 0.5, 20


def _strata_of(block: Data, bank: ItemBank) -> Ints:
    """Where the bank's groups are many, those with close means share one. Others come last."""
    import pyarrow as pa
    import pyarrow.compute as pc

    population, cells = bank.population, block.cells("responses")
    if population.booklets:
        names = np.array(bank.names)[bank.match(cells, "responses")].tolist()
        named = Data(responses=replace(cells, names=names))
        block = in_booklets(named, "responses", population.booklets)
    size = len(population.groups)
    ranks = population.mean.argsort().argsort() * min(size, _MOST_STRATA) // size
    groups = pc.index_in(block.group, pa.array(population.groups, block.group.type))
    return np.append(ranks, _MOST_STRATA)[groups.fill_null(size).to_numpy()]


def _probe(block: Data, bank: ItemBank) -> tuple[Floats, Floats, Floats]:
    """By stratum: of some persons, the answers to each item and their number; and its weight."""
    strata, rows = _strata_of(block, bank), np.arange(0, len(block), len(block) // _PROBED + 1)
    cells, answers = block.cells("responses").take(rows), np.zeros((_MOST_STRATA + 1, len(bank)))
    members = (strata[rows] == np.arange(len(answers))[:, None]) * block.mass(0)[rows]
    answers[:, bank.match(cells, "responses")] = members @ cells.matrix(cells.observed())
    return (
        answers,
        members.sum(axis=1),
        np.bincount(strata, block.mass(), len(answers)).astype(float),
    )


def _members(block: Data, bank: ItemBank, stratum: int) -> Data:
    lean = Data(responses=block.responses, weights=block.weights, counts=block.counts)
    return lean.take(np.flatnonzero(_strata_of(block, bank) == stratum))


def _has_group(block: Data) -> bool:
    return block.group is not None


def strata(blocks: Blocks[Data], bank: ItemBank) -> list[Blocks[Data]]:
    """The persons by the bank's groups or booklets; or together, if these take the same items."""
    population = bank.population
    if len(population.groups) < 2 or not (population.booklets or all(blocks.map(_has_group))):
        return [blocks]
    answers, persons, weights = blocks.total(_probe, bank)
    shares = answers[persons >= _FEWEST] / persons[persons >= _FEWEST, None]
    if len(shares) < 2 or np.ptp(shares, axis=0).max() < _APART:
        return [blocks]
    return [blocks.map(_members, bank, stratum).keep() for stratum in np.flatnonzero(weights)]
