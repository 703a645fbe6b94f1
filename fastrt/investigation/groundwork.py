"""What a review does before it screens anyone: the search for a leak, and the pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from fastrt.data.core import Data
from fastrt.errors import InputError, check_level
from fastrt.investigation.tables import Findings
from fastrt.io.inputs import scorable
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Bools
from fastrt.runtime.blocks import Blocks
from fastrt.security.leaks import Leak, search
from fastrt.security.null_fit import with_sitting_nulls
from fastrt.security.persons import Screen, Screening
from fastrt.security.similarity import Similarity, compare, no_similarity
from fastrt.security.statistics import compromised_items


@dataclass(frozen=True)
class Scope:
    level: float
    pairs: bool
    within_groups: bool
    leak_search: bool
    model_nulls: bool
    show: Callable[[str], Any]

    def __post_init__(self) -> None:
        check_level(self.level)
        if self.within_groups and not self.pairs:
            raise InputError("--within-groups is for pairs. Leave out either it or --no-pairs.")

    def check_group(self, group: Any) -> None:
        if self.within_groups and group is None:
            raise InputError(
                "--within-groups needs the column of the groups. Name it with --group."
            )


class Groundwork(NamedTuple):
    bank: ItemBank  # to screen with
    suspected: Sequence[Any] | None  # the items for the test of preknowledge
    similarity: Similarity
    leak: Leak | None
    listed: Bools | None
    notes: list[str]

    def findings(self, screening: Screening) -> Findings:
        return Findings(screening, self.similarity, self.leak, self.listed)


def _with_own_speeds(data: Data, bank: ItemBank, scope: Scope) -> tuple[ItemBank, list[str]]:
    """A whole cohort may be faster than the bank's, so `fast` is judged against the sitting."""
    if scope.model_nulls or not bank.nulls.get("fast") or "times" not in scorable(data, bank):
        return bank, []
    times = replace(data, responses=None)
    evidence = Screen(bank, scope.level, None, False).gather(times, bank, None)
    own, fitted = with_sitting_nulls(Blocks([evidence]), bank, {"fast"})
    return own, ["`fast` means fast for this sitting, not for the bank's sample."] * bool(fitted)


def _similarity(data: Data, bank: ItemBank, scope: Scope, client: Any) -> Similarity:
    if not scope.pairs:
        return no_similarity(len(data), ["No pairs were compared, as asked."])
    scope.show("Comparing pairs")
    return compare(
        data,
        bank,
        scope.level,
        within=data.group if scope.within_groups else None,
        client=client,
        on_progress=lambda done, total: scope.show(f"Comparing pairs: {done / total:.0%}"),
    )


def groundwork(
    data: Data,
    bank: ItemBank,
    given_bank: bool,
    compromised: Sequence[Any] | None,
    scope: Scope,
    client: Any,
) -> Groundwork:
    listed, leak = compromised_items(bank, compromised), None
    if scope.leak_search:
        scope.show("Searching for a leak")
        leak = search(data, bank, scope.level)
    if listed is None:
        compromised = leak.items if leak is not None and leak.items else None
    judge, notes = _with_own_speeds(data, bank, scope) if given_bank else (bank, [])
    similarity = _similarity(data, bank, scope, client)
    return Groundwork(judge, compromised, similarity, leak, listed, notes)
