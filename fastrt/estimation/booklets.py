"""Finding booklets in which items persons answered, and making groups of them."""

import math
import zlib
from dataclasses import replace
from itertools import chain, compress, groupby
from typing import NamedTuple

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.core import Data, Kind, united
from fastrt.data.kernels.booklets import EMPTY, STRAY, booklet_numbers, find_booklets, item_sets
from fastrt.errors import InputError
from fastrt.estimation.diagnosis import spread_rows
from fastrt.runtime.arrays import Array, Bools, Floats, Ints
from fastrt.runtime.blocks import Blocks

_PROBED = 4000  # persons, in each round
_MOST_ROUNDS = 4
_STRAYS = 0.3  # If a larger share of persons is in no booklet, there are none.
_FEWEST_PATHS = 4  # that make an adaptive test
_LONGEST_LABEL = 60


class Measure(NamedTuple):
    """The cells that count."""

    kind: Kind
    usable: Bools  # by item

    def seen(self, block: Data) -> Cells:
        cells = block.cells(self.kind)
        seen = cells.observed()
        return cells.holding(seen if self.usable.all() else seen & self.usable[cells.items])

    def sets(self, block: Data) -> Array:
        return item_sets(self.seen(block).layout(), len(self.usable))

    def unpacked(self, sets: Array) -> Bools:
        """By set and item."""
        return np.unpackbits(sets.view(np.uint8), 1, len(self.usable), "little").view(bool)


class Booklets(NamedTuple):
    """As a probe of the persons shows them."""

    sets: Array  # of items, as bits; none where the design is of another kind
    probe: Data
    # By row of the probe. Only those who answered most of a booklet have one: to place the
    # others where that is possible would put more of the weak in some booklets.
    numbers: Ints
    shares: Floats  # likewise: the share of such rows that the probe has


def _thinned(block: Data, share: float) -> Data:
    if share >= 1:
        return block
    return block.take(spread_rows(len(block), math.ceil(share * len(block))))


def _probe(blocks: Blocks[Data], share: float) -> Data:
    if blocks.single:
        return _thinned(next(iter(blocks)), share)
    return Data.stack(list(blocks.map(_thinned, share)))


def _strays(block: Data, measure: Measure, sets: Array) -> Data:
    return block.take(np.flatnonzero(booklet_numbers(measure.sets(block), sets, False) == STRAY))


def _are_paths(items: Bools, numbers: Ints) -> bool:
    """Whether most persons' sets have a twin that differs in a last item or two, as the paths
    through an adaptive test do."""
    marks = items.astype(np.float32)
    shared = marks @ marks.T
    lengths = shared.diagonal().copy()
    shared[shared == lengths[:, None]] = 0  # itself, and any longer form
    twinned = lengths - shared.max(axis=1) <= np.where(lengths < 10, 1, 2)
    of_persons = twinned[numbers[numbers >= 0]]
    return bool(2 * of_persons.sum() > len(of_persons))


def _with_rare(found: Booklets, blocks: Blocks[Data], measure: Measure) -> Booklets:
    """One more round, among the persons who are in no booklet yet."""
    strays = blocks.map(_strays, measure, found.sets).keep()
    if not (count := sum(strays.map(len))):
        return found
    share = min(_PROBED / count, 1.0)
    fresh, placed = _probe(strays, share), np.flatnonzero(found.numbers >= 0)
    sets = np.concatenate([found.sets, find_booklets(measure.sets(fresh))])
    probe = Data.stack([found.probe.take(placed), fresh])
    shares = np.append(found.shares[placed], np.full(len(fresh), share))
    return Booklets(sets, probe, booklet_numbers(measure.sets(probe), sets, False), shares)


def booklets_of(blocks: Blocks[Data], measure: Measure, rows: int, every: bool = False) -> Booklets:
    """A rare booklet is sought if it has items of its own, or if `every` one is wanted."""
    share = min(_PROBED / rows, 1.0)
    probe = _probe(blocks, share)
    of_persons = measure.sets(probe)
    sets = find_booklets(of_persons)
    numbers = booklet_numbers(of_persons, sets, False)
    found = Booklets(sets, probe, numbers, np.full(len(numbers), share))
    if np.count_nonzero(numbers == STRAY) > _STRAYS * np.count_nonzero(numbers != EMPTY) or (
        len(sets) >= _FEWEST_PATHS and _are_paths(measure.unpacked(sets), numbers)
    ):
        return found._replace(sets=sets[:0])
    for _ in range(_MOST_ROUNDS if share < 1 else 0):
        if not every and measure.unpacked(found.sets)[:, measure.usable].any(axis=0).all():
            break
        known, found = len(found.sets), _with_rare(found, blocks, measure)
        if len(found.sets) == known or found.shares[-1] == 1:
            break
    return found


def labels_of(items: Bools, names: list[str]) -> list[str]:
    """For each row of `items`, its runs of items, as in "1-4+9-12". Long ones end in a checksum."""
    from fastrt.io.selection import natural_order

    order, labels = sorted(range(len(names)), key=lambda at: natural_order(names[at])), []
    for own in items:
        runs = ([names[at] for at in run] for has, run in groupby(order, own.__getitem__) if has)
        label = "+".join(run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
        if len(label) > _LONGEST_LABEL:
            label = f"{label[: _LONGEST_LABEL - 11]}...{zlib.crc32(label.encode()):08x}"
        labels.append(label)
    return labels


def in_booklets(block: Data, kind: Kind, booklets: dict[str, list[str]]) -> Data:
    """With each person's booklet as their group. Those whose booklet is unsure have no group."""
    import pyarrow as pa

    known, labels = set(chain(*booklets.values())), list(booklets)
    own = block.cells(kind)
    names = united([own.names, sorted(known)])
    measure = Measure(kind, np.array([name in known for name in names]))
    items = np.array([[name in taken for name in names] for taken in map(set, booklets.values())])
    sets = item_sets(Cells.dense(items).layout(), len(names))
    numbers = booklet_numbers(measure.sets(block), sets, True)
    # Persons without items say nothing about any group, and need none of their own.
    numbers[numbers == EMPTY] = 0
    group = pa.array(labels, pa.string()).take(pa.array(numbers, mask=numbers < 0))
    return replace(block, group=group, by_booklet=False)


def named_booklets(
    blocks: Blocks[Data], measure: Measure, names: list[str], rows: int
) -> dict[str, list[str]]:
    """Each booklet's label and items."""
    sets = booklets_of(blocks, measure, rows, every=True).sets
    if not len(sets):
        raise InputError(
            f"No column is called 'booklet', and the {measure.kind} show no booklets: too few "
            "persons took the same items. Name the column of the groups with --group."
        )
    items = measure.unpacked(sets)
    pairs = zip(labels_of(items, names), items, strict=True)
    return dict(sorted((label, list(compress(names, own))) for label, own in pairs))
