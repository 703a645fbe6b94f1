"""`Sample`: the data of one calibration, examined and with one numbering of their items."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastrt.data import values
from fastrt.data.checks.piles import finite_limits
from fastrt.data.checks.verdict import examine
from fastrt.data.core import Data, Kind, check_names, united
from fastrt.data.seconds import Seconds
from fastrt.errors import InputError, listing
from fastrt.estimation.diagnosis import looks_complete
from fastrt.io.inputs import as_data, check_bank
from fastrt.model.bank import NEEDS, ItemBank
from fastrt.runtime.arrays import Bools, Ints
from fastrt.runtime.blocks import Blocks


class _Outline(NamedTuple):
    names: list[str]
    weighted: bool
    timed: bool
    as_is: tuple[str, ...]
    answered: bool
    described: bool  # by a group or covariates
    grouped: bool
    by_booklet: bool
    rows: int
    complete: bool
    time_limit: Seconds


def _outline(block: Data, kind: Kind) -> _Outline:
    return _Outline(
        names=block.cells(kind).names,
        weighted=block.weights is not None or block.counts_were_weights,
        timed=block.times is not None,
        as_is=block.as_is,
        answered=block.responses is not None,
        described=block.group is not None or bool(block.covariates),
        grouped=block.group is not None,
        by_booklet=block.by_booklet,
        rows=len(block),
        complete=looks_complete(block.cells(kind)),
        time_limit=block.time_limit,
    )


def _numbered(block: Data, kind: Kind, names: list[str], as_is: Any, keep: bool) -> Data:
    """Responses keep their times, which show what was not reached."""
    kept = block.responses if keep else None
    cells: dict[str, Any] = {"responses": kept, kind: block.cells(kind).renumbered(names)}
    return replace(block, **cells).taken_as_is(as_is)


def _takers_of(block: Data, kind: Kind, items: Bools) -> Data:
    cells = block.cells(kind)
    return block.take(np.flatnonzero(cells.row_counts(cells.observed() & items[cells.items])))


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
            complete = all(own.complete and len(own.names) == len(self.names) for own in found)
            outline = found[0]._replace(rows=sum(own.rows for own in found), complete=complete)
            if stated := [own.time_limit for own in found if isinstance(own.time_limit, Mapping)]:
                limits = {name: limit for own in stated for name, limit in own.items()}
                outline = outline._replace(time_limit=limits)
            self.named = True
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
        self.described, self.grouped = outline.described, outline.grouped
        self.rows, self.complete = outline.rows, outline.complete
        told = outline.timed, outline.weighted, outline.time_limit
        verdict = examine(blocks, kind, self.names, self.as_is, *told)
        self.time_limit = verdict.limits  # by item, as a bank holds them
        self.limits = None if verdict.limits is None else finite_limits(verdict.limits)
        self.blocks, self.set_aside, self.notes = verdict.blocks, verdict.set_aside, verdict.notes
        self.weighted = outline.weighted and not verdict.counted
        self.booklets: dict[str, list[str]] = {}  # the items of groups that no column names
        if outline.by_booklet and not self.complete:
            from fastrt.estimation.booklets import Measure, in_booklets, named_booklets

            measure = Measure(kind, self.usable)
            self.booklets = named_booklets(self.blocks, measure, self.names, self.rows)
            self.blocks = self.blocks.map(in_booklets, kind, self.booklets).keep()
            self.described = self.grouped = True

    @property
    def usable(self) -> Bools:
        return np.array([name not in self.set_aside for name in self.names])

    def takers_of(self, items: Bools) -> "Sample":
        """The persons who answered any of these items."""
        part = copy(self)
        part.blocks = self.blocks.map(_takers_of, self.kind, items).keep()
        return part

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
