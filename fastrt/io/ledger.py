"""The running account of what was read: persons, items, missing cells and repeated IDs."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastrt.data.answers import Key
from fastrt.data.checks.labels import Labelled, check_labels, labels_of
from fastrt.data.checks.stops import wanted
from fastrt.data.core import Data, describe_missing, describe_omits, united
from fastrt.data.tally import Count
from fastrt.errors import InputError, counted
from fastrt.io.key_checks import check_key
from fastrt.io.labels import keyed
from fastrt.runtime.arrays import Ints
from fastrt.runtime.spool import Spool


class Marking(NamedTuple):
    """How a block's responses were scored."""

    key: Key
    options: Counter[tuple[str, str]]  # how often each was chosen, by item
    omits: str
    omitted: int
    as_is: tuple[str, ...]


class Receipt(NamedTuple):
    rows: int
    ids: Any
    keys: Ints | None
    items: list[str]
    missing: Counter[str]
    source: str
    size: Count
    weighted: bool
    marking: Marking
    labels: dict[Labelled, list[str]]


def _missing(block: Data) -> Counter[str]:
    """The reader counts a table's cells. Here each row counts as often as its frequency."""
    if block.counts is None:
        return block.missing
    missing = block.missing.copy()
    for kind in block.kinds:
        cells, reasons = block.cells(kind), sorted(r for r in +missing if kind in r.split())
        blank = ~cells.observed()
        if reasons and blank.sum() == sum(missing[reason] for reason in reasons):
            for reason in reasons:
                del missing[reason]
            missing[" or ".join(reasons)] = round((blank * cells.by_row(block.counts)).sum())
    return missing


def receipt(block: Data) -> Receipt:
    """Only IDs that were read from a source have to differ."""
    keys = keyed(block.ids)[0] if block.ids is not None and block.source else None
    size, weighted = Count.of(block), block.weights is not None
    options = Counter() if block.choices is None else block.choices.counts()
    marking = Marking(block.key or {}, options, block.omits, block.omitted, block.as_is)
    missing, labels = _missing(block), labels_of(block) if wanted("labels", block.as_is) else {}
    return Receipt(
        len(block),
        block.ids,
        keys,
        block.items,
        missing,
        block.source,
        size,
        weighted,
        marking,
        labels,
    )


class Ledger:
    def __init__(self, on_rows: Callable[[int], None] | None = None) -> None:
        self.rows, self.size, self.weighted = 0, Count(), False
        self.missing = Counter[str]()
        self.items: list[str] = []
        self.key: Key = {}
        self.omits, self.omitted = "missing", 0
        self._options = Counter[tuple[str, str]]()
        self._as_is: tuple[str, ...] = ()
        self._labels = defaultdict[Labelled, set[str]](set)
        self._keys: list[Ints] = []
        self._ids: list[Callable[[], tuple[Any, str]]] = []
        self._spool, self._on_rows = Spool(32 << 20), on_rows

    @property
    def persons(self) -> int:
        return self.size.persons

    def add(self, found: Receipt) -> None:
        self.rows += found.rows
        self.size += found.size
        self.weighted |= found.weighted
        self.missing.update(found.missing)
        self.items = united([self.items, found.items])
        self.key |= found.marking.key
        self._options.update(found.marking.options)
        self.omits, self._as_is = found.marking.omits, found.marking.as_is
        self.omitted += found.marking.omitted
        for column, labels in found.labels.items():
            self._labels[column].update(labels)
        if found.keys is not None:
            self._keys.append(found.keys)
            self._ids.append(self._spool.put((found.ids, found.source)))
        if self._on_rows:
            self._on_rows(self.persons)

    def close(self) -> None:
        """Make the checks that need the whole input."""
        self._refuse_repeats()
        check_labels(self._labels)
        if self._options:
            check_key(self.key, self._options, self._as_is)

    def _refuse_repeats(self) -> None:
        """Refuse persons who have more than one row. Keys find suspects, and their IDs decide."""
        if not self._keys:
            return
        keys = np.concatenate(self._keys)
        keys.sort()
        repeated, sources = keys[1:][keys[1:] == keys[:-1]], dict[str, str]()
        for own, stored in zip(self._keys, self._ids, strict=True) if len(repeated) else ():
            ids, source = stored()
            for name in ids.filter(np.isin(own, repeated)).to_pylist():
                if name in sources:
                    places = " and ".join(dict.fromkeys([sources[name], source]))
                    raise InputError(
                        f"Person {name!r} has more than one row in {places}. Remove the duplicate, "
                        "name a column of unique IDs with --person, or pass --item for long form."
                    )
                sources[name] = source

    def summary(self) -> list[str]:
        size = f"Read {counted(self.persons, 'person')} and {counted(len(self.items), 'item')}"
        if self.rows != self.persons:
            size += f", in {counted(self.rows, 'row')}"
        if self.weighted:
            size += f"; the weights add up to {self.size.weight:,.10g}"
        return [
            f"{size}.",
            *describe_missing(self.missing),
            *describe_omits(self.omits, self.omitted),
        ]
