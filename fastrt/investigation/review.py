"""`investigate`: read and calibrate, then the groundwork, screening and the tables."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from inspect import signature
from operator import attrgetter
from typing import Any, NamedTuple

from fastrt.calibration import calibrate
from fastrt.data.core import Data
from fastrt.data.persons import join_columns
from fastrt.errors import InputError, listing
from fastrt.investigation import tables
from fastrt.investigation.groundwork import Scope, groundwork
from fastrt.investigation.result import Investigation
from fastrt.investigation.summary import describe
from fastrt.io.inputs import kept_blocks
from fastrt.io.ledger import Ledger
from fastrt.io.marking import with_marking
from fastrt.io.sitting import Overrides
from fastrt.model.bank import ItemBank
from fastrt.runtime.blocks import Blocks
from fastrt.scoring.scores import prepare
from fastrt.security.persons import screen
from fastrt.security.similarity import check_size

CALIBRATING = signature(calibrate).parameters.keys() - {"data", "nulls", "options"}


class _Sitting(NamedTuple):
    data: Data
    bank: ItemBank
    client: Any
    read: list[str]  # what the summary says of the data
    notes: list[str]  # and of the bank


def _without_group(block: Data) -> Data:
    return replace(block, group=None)


def _check_ids(data: Data) -> None:
    """For arrays. A file's IDs are checked as it is read."""
    if data.ids is not None and len(data.ids.unique()) < len(data):
        repeated = (name for name, rows in Counter(data.persons).items() if rows > 1)
        raise InputError(f"Pairs name persons by their IDs, but these repeat: {listing(repeated)}.")


def _check_pairs(blocks: Blocks[Data], rows: int, bank: ItemBank | None, scope: Scope) -> None:
    kinds, group = next(iter(blocks.map(attrgetter("kinds", "group"))))
    scope.check_group(group)
    if scope.pairs and "responses" in kinds and (bank is None or "responses" in bank.kinds):
        groups = blocks.map(attrgetter("group"))
        check_size(rows, join_columns(list(groups)) if scope.within_groups else None)


def _sitting(source: Any, bank: ItemBank | None, options: dict[str, Any], scope: Scope) -> _Sitting:
    calibrating = {name: options.pop(name) for name in CALIBRATING & options.keys()}
    anchors, client = calibrating.get("anchors"), options.get("client")
    if bank is None:
        source, options, notes = with_marking(source, options, anchors)
    elif anchors is not None:
        raise InputError("--anchors is for calibration. Leave out either it or the bank.")
    else:
        rules = Overrides(*map(calibrating.get, Overrides._fields))
        source, bank, notes = prepare(source, bank, options, rules, calibrating)
    ledger = Ledger(lambda persons: scope.show(f"Reading: {persons:,} persons"))
    blocks = kept_blocks(source, options, bank, ledger, calibrating.get("model") is not None)
    if blocks.single:
        _check_ids(next(iter(blocks)))
    _check_pairs(blocks, ledger.rows, bank, scope)
    if bank is None:
        scope.show("Calibrating")
        # A centre is no population, and its own mean would explain away what its persons did.
        sample = blocks.map(_without_group) if calibrating.get("reference") is None else blocks
        bank = calibrate(sample, **calibrating)
        notes = [*notes, *bank.notes]
    client = getattr(blocks, "client", client)
    return _Sitting(Data.stack(list(blocks)), bank, client, ledger.summary(), notes)


def investigate(
    data: Any,
    bank: ItemBank | None = None,
    level: float = 0.01,
    compromised: Sequence[Any] | None = None,
    *,
    within_groups: bool = False,
    pairs: bool = True,
    leak_search: bool = True,
    model_nulls: bool = False,
    on_progress: Callable[[str], Any] | None = None,
    **options: Any,
) -> Investigation:
    """Review a whole sitting: its persons, similar pairs, groups, and items that may have leaked.

    `data` is as in `score`, and `options` are those of `read` and `calibrate`, and `client`.
    Without a bank, the data are calibrated first: as one population, unless a `reference` group is
    named. `level`, `compromised` and `model_nulls` are as in `screen`. With no `compromised` items,
    those of a leak that is found take their place.

    `within_groups` compares only persons of the same `group`. `pairs=False` compares nobody, and
    `leak_search=False` skips that search. `on_progress` is given a line of text now and then.
    """
    if isinstance(compromised, Iterable) and not isinstance(compromised, str):
        compromised = list(compromised)
    scope = Scope(level, pairs, within_groups, leak_search, model_nulls, on_progress or str)
    sitting, given_bank = _sitting(data, bank, options, scope), bank is not None
    data, bank = sitting.data, sitting.bank
    laid = groundwork(data, bank, given_bank, compromised, scope, sitting.client)
    scope.show("Screening")
    screening = screen(
        data, laid.bank, level=level, compromised=laid.suspected, model_nulls=model_nulls
    )
    leak, findings = laid.leak, laid.findings(screening.with_similarity(laid.similarity.p))
    found = tables.tabulate(findings, bank.names)
    return Investigation(
        **found._asdict(),
        leaked=[] if leak is None else list(leak.items),
        leak_p=math.nan if leak is None else leak.p,
        bank=bank,
        notes=[*sitting.read, *describe(findings, found), *laid.notes, *sitting.notes],
    )
