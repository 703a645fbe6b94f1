"""`Sample`: the data of one calibration, examined and with one numbering of their items."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastrt.data import values
from fastrt.data.checks.verdict import examine
from fastrt.data.core import Data, Kind, check_names, united
from fastrt.errors import InputError, listing
from fastrt.io.inputs import as_data, check_bank
from fastrt.model.bank import NEEDS, ItemBank
from fastrt.runtime.arrays import Ints
from fastrt.runtime.blocks import Blocks


class _Outline(NamedTuple):
    names: list[str]
    weighted: bool
    timed: bool
    as_is: tuple[str, ...]
    answered: bool
    described: bool  # by a group or covariates


def _outline(block: Data, kind: Kind) -> _Outline:
    return _Outline(
        names=block.cells(kind).names,
        weighted=block.weights is not None or block.counts_were_weights,
        timed=block.times is not None,
        as_is=block.as_is,
        answered=block.responses is not None,
        described=block.group is not None or bool(block.covariates),
    )


def _numbered(block: Data, kind: Kind, names: list[str], as_is: Any, keep: bool) -> Data:
    """Responses keep their times, which show what was not reached."""
    kept = block.responses if keep else None
    cells: dict[str, Any] = {"responses": kept, kind: block.cells(kind).renumbered(names)}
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
        keep_responses: bool = False,
    ) -> None:
        self.kind = kind
        if isinstance(data, Blocks):
            found = list(data.map(Data.taken_as_is, as_is).map(_outline, kind))
            self.names = united(own.names for own in found)
            check_names(self.names)
            self.named, outline = True, found[0]
            blocks = data.map(_numbered, kind, self.names, as_is, keep_responses)
        else:
            block = as_data(data, kind).taken_as_is(as_is)
            for what, given in (("weights", weights), ("counts", counts)):
                if given is not None:
                    own: Any = values.as_weights(given, len(block), what, lambda r: f"Row {r + 1}")
                    block = replace(block, **{what: own})
            blocks, outline = Blocks([block]), _outline(block, kind)
            self.names, self.named = outline.names, block.cells(kind).named
        self.as_is, self.answered = outline.as_is, outline.answered
        self.described = outline.described
        verdict = examine(blocks, kind, self.names, self.as_is, outline.timed, outline.weighted)
        self.blocks, self.set_aside, self.notes = verdict.blocks, verdict.set_aside, verdict.notes
        self.weighted = outline.weighted and not verdict.counted

    def anchor_rows(self, anchors: ItemBank) -> Ints:
        """Where each item stands among the anchors, or −1 where it is free."""
        check_bank(anchors)
        if self.kind not in anchors.kinds:
            raise InputError(f"The anchors have no {NEEDS[self.kind]}.")
        if self.kind == "responses":
            anchors.population.check_one_trait()
        rows = anchors.numbers(self.names)
        if not self.named and len(anchors) == len(self.names):
            rows = np.arange(len(anchors))
        rows[anchors.unused(self.kind)[rows]] = -1
        if (rows < 0).all():
            raise InputError(
                f"None of the anchors ({listing(anchors.names, 3)}) is among the data's items "
                f"({listing(self.names, 3)}). The columns of an array are named 1, 2, 3, ..."
            )
        return rows
