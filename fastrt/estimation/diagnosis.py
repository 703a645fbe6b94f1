"""What a calibration has to say about its items: those set aside, and unlinked groups."""

from collections import defaultdict
from functools import lru_cache, partial

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.core import Data, Kind
from fastrt.errors import listing
from fastrt.runtime.arrays import Bools, Ints
from fastrt.runtime.blocks import Blocks

_GOLDEN = 0.6180339887498949
_GLANCE, _LONG_LOOK = 64, 2000  # rows
_NEARLY_ALL = 0.95


def describe_set_aside(set_aside: dict[str, str], model: str) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in set_aside.items():
        by_reason[reason].append(name)
    return [f"Set aside from the {model} ({why}): {listing(by_reason[why])}." for why in by_reason]


def spread_rows(rows: int, wanted: int) -> Ints:
    """Evenly spread, but at no fixed step, which booklets given in rotation could share."""
    steps = np.arange(wanted + 1)
    edges = steps * rows // wanted
    return edges[:-1] + (steps[1:] * _GOLDEN % 1 * np.diff(edges)).astype(int)


_glanced = lru_cache(maxsize=32)(partial(spread_rows, wanted=_GLANCE))


def looks_complete(cells: Cells) -> bool:
    """Whether a glance finds no missing cell, so that nearly everyone took every item."""
    values = cells.values
    if values.size < cells.rows * len(cells.names):
        return False
    if len(values) > 4 * _GLANCE:
        values = values[_glanced(len(values))]
    return bool(values.min(initial=1) > (-1 if values.dtype == np.int8 else 0))


def nearly_complete(block: Data, kind: Kind) -> bool:
    """Whether each item has so many of the persons that no booklet could move it."""
    cells = block.cells(kind)
    if cells.values.size < _NEARLY_ALL * cells.rows * len(cells.names):
        return False
    if cells.rows > _LONG_LOOK:
        cells = cells.take(spread_rows(cells.rows, _LONG_LOOK))
    return bool(cells.item_sums(cells.observed()).min() >= _NEARLY_ALL * cells.rows)


def joined_items(cells: Cells, blank: float = 0.0) -> Ints:
    """Each item's lowest-numbered item that rows link it to. Cells above `blank` are observed."""
    from fastrt.data.kernels.links import linked_items

    return linked_items(cells.layout(), blank, len(cells.names))


def _links(block: Data, kind: Kind) -> Ints:
    return joined_items(block.cells(kind), 0.0 if kind == "times" else -1.0)


def linked_parts(blocks: Blocks[Data], kind: Kind, items: int) -> Ints:
    """`joined_items`, over all blocks."""
    labels = np.arange(items)
    for links in blocks.map(_links, kind):
        while (labels != labels[links]).any():
            np.minimum.at(labels, links, labels.copy())
            labels = np.minimum(labels, labels[links])
            labels = labels[labels]
        if not labels.any():
            break
    return labels


def describe_groups(blocks: Blocks[Data], kind: Kind, names: list[str], used: Bools) -> list[str]:
    """Say so if the items fall into groups that no person links."""
    labels = linked_parts(blocks, kind, len(names))
    if not labels.any() or len(groups := np.unique(labels[used])) < 2:
        return []
    return [
        f"The items with {kind} form {len(groups)} groups that share no person, starting at "
        f"{listing(names[group] for group in groups)}. Their scales agree only through anchors, "
        "named groups, or persons who are equally " + ("fast." if kind == "times" else "able.")
    ]
