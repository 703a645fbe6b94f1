"""What a calibration has to say about its items: those set aside, and unlinked groups."""

from collections import defaultdict

import numpy as np

from fastrt.data.core import Data, Kind
from fastrt.errors import listing
from fastrt.runtime.arrays import Bools, Ints
from fastrt.runtime.blocks import Blocks


def describe_set_aside(set_aside: dict[str, str], model: str) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in set_aside.items():
        by_reason[reason].append(name)
    return [f"Set aside from the {model} ({why}): {listing(by_reason[why])}." for why in by_reason]


def _links(block: Data, kind: Kind) -> Ints:
    from fastrt.data.kernels.links import linked_items

    cells = block.cells(kind)
    return linked_items(cells.layout(), 0.0 if kind == "times" else -1.0, len(cells.names))


def describe_groups(blocks: Blocks[Data], kind: Kind, names: list[str], used: Bools) -> list[str]:
    """Say so if the items fall into groups that no person links."""
    labels = np.arange(len(names))
    for links in blocks.map(_links, kind):
        while (labels != labels[links]).any():
            np.minimum.at(labels, links, labels.copy())
            labels = np.minimum(labels, labels[links])
            labels = labels[labels]
        if not labels.any():
            return []
    groups = np.unique(labels[used])
    if len(groups) < 2:
        return []
    return [
        f"The items with {kind} form {len(groups)} groups that share no person, starting at "
        f"{listing(names[group] for group in groups)}. Their scales agree only if the groups "
        "of persons are equally " + ("fast." if kind == "times" else "able.")
    ]
