"""Whatever users pass as data, in the form that a model needs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastrt.data import values
from fastrt.data.checks.verdict import examine
from fastrt.data.core import Data, Kind, check_names
from fastrt.errors import InputError, listing
from fastrt.model.bank import PAIRS, ItemBank
from fastrt.runtime.arrays import Floats
from fastrt.runtime.blocks import Blocks


def check_bank(bank: Any) -> None:
    if not isinstance(bank, ItemBank):
        raise InputError(
            f"Expected an ItemBank, not {type(bank).__name__}. Pass a fit's .bank, or open a "
            "file with ItemBank.load."
        )


def scorable(data: Data, bank: ItemBank) -> list[Kind]:
    """The measures that both have. It is an error if there are none."""
    kinds = [kind for kind in data.kinds if kind in bank.kinds]
    if not kinds:
        raise InputError(f"The data hold {data.kinds[0]}, but the bank is for {bank.kinds[0]}.")
    return kinds


def as_data(data: Any, kind: Kind) -> Data:
    """`Data`, from itself or from an array or frame that holds `kind`."""
    if isinstance(data, Data):
        return data
    if type(data) is not np.ndarray and values.is_frame(data):
        from fastrt.io.frames import read_item_columns

        return read_item_columns(data, kind)
    return Data.from_arrays(data) if kind == "times" else Data.from_arrays(responses=data)


def as_either(data: Any, bank: ItemBank | None = None) -> Data:
    """`Data`, where an array or frame may hold either measure: zeros and ones are responses."""
    if isinstance(data, Data):
        return data
    if bank is not None and len(bank.kinds) == 1:
        return as_data(data, bank.kinds[0])
    try:
        return as_data(data, "responses")
    except InputError:
        times = as_data(data, "times")
        cells = times.cells("times").values
        if np.count_nonzero(cells > 2) * 2 < np.count_nonzero(np.isin(cells, (0, 1, 2))):
            raise  # responses with stray codes
        return times


class _Outline(NamedTuple):
    names: list[str]
    weighted: bool
    timed: bool
    as_is: tuple[str, ...]


def _outline(block: Data, kind: Kind) -> _Outline:
    timed = block.times is not None
    return _Outline(block.cells(kind).names, block.weights is not None, timed, block.as_is)


def _numbered(block: Data, kind: Kind, names: list[str], as_is: Any) -> Data:
    """Responses keep their times, which show what was not reached."""
    cells: dict[str, Any] = {"responses": None, kind: block.cells(kind).renumbered(names)}
    return replace(block, **cells).taken_as_is(as_is)


class Sample:
    """The examined blocks of a calibration, with one numbering of their items.

    The fit leaves out the items in `set_aside`, and passes on the `notes`.
    """

    def __init__(
        self,
        data: Any,
        kind: Kind,
        weights: Any = None,
        counts: Any = None,
        as_is: str | Sequence[str] = (),
    ) -> None:
        self.kind = kind
        if isinstance(data, Blocks):
            found = list(data.map(Data.taken_as_is, as_is).map(_outline, kind))
            self.names = list(dict.fromkeys(name for own in found for name in own.names))
            check_names(self.names)
            self.named, outline = True, found[0]
            blocks = data.map(_numbered, kind, self.names, as_is)
        else:
            block = as_data(data, kind).taken_as_is(as_is)
            for what, given in (("weights", weights), ("counts", counts)):
                if given is not None:
                    own: Any = values.as_weights(given, len(block), what, lambda r: f"Row {r + 1}")
                    block = replace(block, **{what: own})
            blocks, outline = Blocks([block]), _outline(block, kind)
            self.names, self.named = outline.names, block.cells(kind).named
        self.as_is = outline.as_is
        verdict = examine(blocks, kind, self.names, self.as_is, outline.timed, outline.weighted)
        self.blocks, self.set_aside, self.notes = verdict.blocks, verdict.set_aside, verdict.notes
        self.weighted = outline.weighted and not verdict.counted

    def anchored(self, anchors: ItemBank, suffix: str = "") -> Floats:
        """The model's pair of parameters for each item, NaN where it is free.

        The suffix "_se" gives their standard errors, NaN where there are none.
        """
        check_bank(anchors)
        if self.kind not in anchors.kinds:
            raise InputError(f"The anchors have no {' and '.join(PAIRS[self.kind])}.")
        numbers = anchors.numbers(self.names)
        if not self.named and len(anchors) == len(self.names):
            numbers = np.arange(len(anchors))
        columns, blank = anchors.columns(), np.full(len(anchors), np.nan)
        pair = np.array([columns.get(field + suffix, blank)[numbers] for field in PAIRS[self.kind]])
        pair[:, numbers < 0] = np.nan
        if np.isnan(pair).all() and not suffix:
            raise InputError(
                f"None of the anchors ({listing(anchors.names, 3)}) is among the data's items "
                f"({listing(self.names, 3)}). The columns of an array are named 1, 2, 3, ..."
            )
        return pair
