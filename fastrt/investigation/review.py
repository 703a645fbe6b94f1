"""`investigate`: read and calibrate, then the search for a leak, screening and the pairs."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from operator import attrgetter
from typing import Any, NamedTuple

from fastrt.calibration import calibrate
from fastrt.data.core import Data
from fastrt.data.persons import join_columns
from fastrt.errors import InputError, check_level, listing
from fastrt.investigation import tables
from fastrt.investigation.result import Investigation
from fastrt.investigation.summary import describe
from fastrt.io.inputs import kept_blocks, scorable
from fastrt.io.ledger import Ledger
from fastrt.io.marking import with_marking
from fastrt.io.sitting import Overrides
from fastrt.model.bank import ItemBank
from fastrt.runtime.blocks import Blocks
from fastrt.scoring.scores import prepare
from fastrt.security.leaks import search
from fastrt.security.null_fit import with_sitting_nulls
from fastrt.security.persons import Screen, screen
from fastrt.security.similarity import Similarity, check_size, compare, no_similarity
from fastrt.security.statistics import compromised_items

CALIBRATING = signature(calibrate).parameters.keys() - {"data", "nulls", "options"}


@dataclass(frozen=True)
class _Scope:
    level: float
    pairs: bool
    within_groups: bool
    model_nulls: bool
    show: Callable[[str], Any]

    def __post_init__(self) -> None:
        check_level(self.level)
        if self.within_groups and not self.pairs:
            raise InputError("--within-groups is for pairs. Leave out either it or --no-pairs.")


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


def _check_pairs(blocks: Blocks[Data], rows: int, bank: ItemBank | None, scope: _Scope) -> None:
    kinds, group = next(iter(blocks.map(attrgetter("kinds", "group"))))
    if scope.within_groups and group is None:
        raise InputError("--within-groups needs the column of the groups. Name it with --group.")
    if scope.pairs and "responses" in kinds and (bank is None or "responses" in bank.kinds):
        groups = blocks.map(attrgetter("group"))
        check_size(rows, join_columns(list(groups)) if scope.within_groups else None)


def _sitting(
    source: Any, bank: ItemBank | None, options: dict[str, Any], scope: _Scope
) -> _Sitting:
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


def _with_own_speeds(data: Data, bank: ItemBank, scope: _Scope) -> tuple[ItemBank, list[str]]:
    """A whole cohort may be faster than the bank's, so `fast` is judged against the sitting."""
    if scope.model_nulls or not bank.nulls.get("fast") or "times" not in scorable(data, bank):
        return bank, []
    times = replace(data, responses=None)
    evidence = Screen(bank, scope.level, None, False).gather(times, bank, None)
    own, fitted = with_sitting_nulls(Blocks([evidence]), bank, {"fast"})
    return own, ["`fast` means fast for this sitting, not for the bank's sample."] * bool(fitted)


def _similarity(sitting: _Sitting, scope: _Scope) -> Similarity:
    if not scope.pairs:
        return no_similarity(len(sitting.data), ["No pairs were compared, as asked."])
    scope.show("Comparing pairs")
    return compare(
        sitting.data,
        sitting.bank,
        scope.level,
        within=sitting.data.group if scope.within_groups else None,
        client=sitting.client,
        on_progress=lambda done, total: scope.show(f"Comparing pairs: {done / total:.0%}"),
    )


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
    scope = _Scope(level, pairs, within_groups, model_nulls, on_progress or str)
    sitting, given_bank = _sitting(data, bank, options, scope), bank is not None
    data, bank, leak = sitting.data, sitting.bank, None
    listed = compromised_items(bank, compromised)
    if leak_search:
        scope.show("Searching for a leak")
        leak = search(data, bank, level)
    leaked = [] if leak is None else leak.items

    scope.show("Screening")
    judge, notes = _with_own_speeds(data, bank, scope) if given_bank else (bank, [])
    suspected = (leaked or None) if listed is None else compromised
    screening = screen(data, judge, level=level, compromised=suspected, model_nulls=model_nulls)
    similarity = _similarity(sitting, scope)
    findings = tables.Findings(screening.with_similarity(similarity.p), similarity, leak, listed)
    found = tables.tabulate(findings, bank.names)
    return Investigation(
        **found._asdict(),
        leaked=list(leaked),
        leak_p=math.nan if leak is None else leak.p,
        bank=bank,
        notes=[*sitting.read, *describe(findings, found), *notes, *sitting.notes],
    )
