"""`screen`: statistics, p-values and flags for each person."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from fastrt.data.core import Data
from fastrt.data.results import Result, Table, id_column
from fastrt.data.tally import Count
from fastrt.errors import InputError, check_level, counted
from fastrt.io.inputs import as_either, check_bank, scorable
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array, Floats, Ints, frozen
from fastrt.runtime.blocks import Blocks
from fastrt.security.fairness import count_by_group
from fastrt.security.judging import GROUPS, TESTS, findings, flagged
from fastrt.security.null_fit import SET_NULLS, lacking_nulls, with_sitting_nulls
from fastrt.security.statistics import (
    Evidence,
    Sets,
    arbitrary_items,
    compromised_items,
    gather_evidence,
)
from fastrt.timing.speed import Speed, estimate_speed

_DIRECTIONS = (None, "slower", "faster")
# So many times its level, `fast` tells of the cohort more than of its persons.
_FASTER_COHORT, _FEWEST_IN_COHORT = 8, 20


@dataclass(frozen=True)
class Flags:
    flagged: Count
    tested: Count

    def __add__(self, other: "Flags") -> "Flags":
        return Flags(self.flagged + other.flagged, self.tested + other.tested)


@dataclass(frozen=True, eq=False, repr=False)
class Screening(Result):
    """Fields that the input does not allow are None. A flag is a reason to look, not evidence."""

    data: Data
    level: float
    notes: tuple[str, ...]
    lasting_time_fit: Any = None  # These two p-values serve `any_p`, and are no columns.
    lasting_change: Any = None
    time_fit: Any = None
    time_fit_p: Any = None
    time_fit_flag: Any = None
    change: Any = None
    change_p: Any = None
    change_flag: Any = None
    change_point: Any = None  # how many times come before the change
    change_size: Any = None  # speed after it, less speed before
    preknowledge: Any = None
    preknowledge_p: Any = None
    preknowledge_flag: Any = None
    rapid_share: Any = None
    warm_up: Any = None
    speeded: Any = None
    response_fit: Any = None
    response_fit_p: Any = None
    response_fit_flag: Any = None
    preknowledge_scores: Any = None
    rapid_flag: Any = None
    fast: Any = None
    fast_p: Any = None
    fast_flag: Any = None
    similarity_p: Any = None  # from `investigate`
    similarity_flag: Any = None
    any_p: Any = None
    any_flag: Any = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                object.__setattr__(self, name, frozen(value))

    @property
    def change_direction(self) -> Array | None:
        """Whether the person became "faster" or "slower"."""
        return None if self.change is None else np.array(_DIRECTIONS)[self._directions()]

    def _directions(self) -> Ints:
        return (self.change_size <= 0) + np.int8(2) * (self.change_size > 0)

    def with_similarity(self, p: Floats) -> "Screening":
        return replace(self, **flagged(vars(self) | {"similarity_p": p}, self.level))

    def statistics(self) -> dict[str, Any]:
        import pyarrow as pa

        columns = {}
        for name in (own.name for own in fields(self)[5:]):
            if (column := getattr(self, name)) is not None:
                columns[name] = column
                if name == "change_size":
                    columns["change_direction"] = pa.array(_DIRECTIONS).take(self._directions())
        return columns

    def columns(self) -> dict[str, Any]:
        return {**id_column(self.data), **self.statistics()}

    def counts(self) -> dict[str, Flags]:
        """For each test, how many persons were flagged and how many could be tested."""
        return {
            test: Flags(
                Count.of(self.data, getattr(self, f"{test}_flag")),
                Count.of(self.data, np.isfinite(p)),
            )
            for test in ("any", *TESTS)
            if (p := getattr(self, f"{test}_p")) is not None
        }

    def group_sizes(self) -> dict[str, Count]:
        if self.warm_up is None:
            return {}
        return {group: Count.of(self.data, getattr(self, group)) for group in GROUPS}

    def summary(self) -> list[str]:
        size = f"Screening of {counted(Count.of(self.data).persons, 'person')}."
        flags = describe_flags(self.counts(), self.level, self.data.weights is not None)
        groups = count_by_group(self)
        return [size, flags, *(groups.summary() if groups else []), *self.notes]

    def by_group(self) -> Table:
        """How many persons of each group have each flag, and their share."""
        if (groups := count_by_group(self)) is None:
            raise InputError("The data have no groups. Name their column with group in read.")
        return groups.table()


def describe_flags(counts: dict[str, Flags], level: float, weighted: bool) -> str:
    parts = []
    for test, own in counts.items():
        share = f"; {own.flagged.weighted_share(own.tested)}" if weighted else ""
        found = f"{own.flagged.persons:,} (chance {level * own.tested.persons:,.0f}{share})"
        parts.append(f"{test} {found if own.tested.persons else 'not tested'}")
    line, fast = f"Flagged at level {level:g}: {', '.join(parts)}.", counts.get("fast")
    if fast and fast.flagged.persons >= max(
        _FASTER_COHORT * level * fast.tested.persons, _FEWEST_IN_COHORT
    ):
        line += (
            " So many are fast that this cohort may simply be faster than the bank's. "
            "investigate judges each person's speed against the sitting."
        )
    return line


class Screen:
    """How one sitting is screened: `gather` each block, `settle` the nulls, `judge` each block.

    Where `fits_nulls`, `settle` passes over the evidence, which must then be kept.
    """

    def __init__(self, bank: ItemBank, level: Any, compromised: Any, model_nulls: bool) -> None:
        check_level(level)
        self._level, self._model_nulls = float(level), model_nulls
        named = compromised_items(bank, compromised)
        self._lacking = set() if model_nulls else lacking_nulls(bank, named is not None)
        self._sets = Sets(named, arbitrary_items(bank) if SET_NULLS & self._lacking else None)
        self.fits_nulls = bool(self._lacking)

    def gather(self, data: Data, bank: ItemBank, speed: Speed | None) -> Evidence:
        """`speed` saves work if it is the default bisquare's."""
        return gather_evidence(data, bank, self._sets, speed, cut_pauses=not self._model_nulls)

    def settle(self, evidence: Blocks[Evidence], bank: ItemBank) -> tuple[ItemBank, list[str]]:
        """The bank to judge these persons with, and what the summary says of its nulls."""
        if self.fits_nulls:
            return with_sitting_nulls(evidence, bank, self._lacking)
        if not self._model_nulls:
            return bank, []
        note = (
            "Flags use the model's null distributions, as asked. Real people vary more than the "
            "model allows: expect far too many flags."
        )
        return bank.replace(nulls={}), [note]

    def judge(self, evidence: Evidence, bank: ItemBank) -> Screening:
        """`bank` is from `settle`."""
        own, notes = findings(evidence, bank, self._level, self._model_nulls)
        return Screening(evidence.persons, self._level, tuple(notes), **own)


def screen(
    data: Any,
    bank: ItemBank,
    *,
    level: float = 0.01,
    compromised: Sequence[Any] | None = None,
    model_nulls: bool = False,
    as_is: str | Sequence[str] = (),
) -> Screening:
    """Test each person's times and responses against the bank, and flag p-values under `level`.

    `compromised` names the items for the test of preknowledge. Null distributions that the bank
    lacks are fitted to these persons; `model_nulls` takes the model's in place of any fitted ones.
    `as_is` names the checks that are to take the data as they are.
    """
    check_bank(bank)
    data = as_either(data, bank).taken_as_is(as_is)
    speed = estimate_speed(data, bank) if "times" in scorable(data, bank) else None
    plan = Screen(bank, level, compromised, model_nulls)
    evidence = plan.gather(data, bank, speed)
    bank, notes = plan.settle(Blocks([evidence]), bank)
    found = plan.judge(evidence, bank)
    return replace(found, data=data, notes=(*notes, *found.notes))
