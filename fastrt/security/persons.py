"""`screen`: statistics, p-values and flags for each person."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from fastrt.data.core import Data
from fastrt.data.results import Result, id_column
from fastrt.data.tally import Count
from fastrt.errors import InputError, counted
from fastrt.estimation.tails import normal_quantile, normal_tail
from fastrt.io.inputs import as_either, check_bank, scorable
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array, Floats, Ints, frozen
from fastrt.runtime.blocks import Blocks
from fastrt.security.kernels.screen import END_ITEMS
from fastrt.security.null_fit import (
    END_RANKS,
    FEWEST_PERSONS,
    ORDER_NULLS,
    lacking_nulls,
    with_sitting_nulls,
)
from fastrt.security.nulls import departure, p_values
from fastrt.security.statistics import Evidence, arbitrary_items, compromised_items, gather_evidence
from fastrt.timing.speed import Speed, block_speed, estimate_speed

TESTS = ("time_fit", "change", "preknowledge", "response_fit")
# How far the robust speed must lie from ML's under the warm-up and speeded rule.
_DISAGREEMENT = 0.1
# A change of speed marks a start or an end of at least this many times, and at most this share.
_FEWEST_AT_END, _MOST_AT_END = 2, 0.4
_DIRECTIONS = (None, "slower", "faster")
GROUPS = ("warm_up", "speeded")
_ORDER_BASED = ("change", "change_point", "change_size", "opening", "closing")
_NO_ORDER = (
    "Nobody is judged on change, warm_up, speeded: persons saw different items, in an unknown "
    "order. Pass --position, or --as-is order if they came in the order of their names."
)
# The null distributions on which each finding rests.
_NEEDS = {
    "time_fit": {"time_fit"},
    "change": {"change"},
    "preknowledge": {"contrast", "trend", "time_fit"},
    "response_fit": {"response_fit"},
    "warm_up": {"opening"},
    "speeded": {"closing"},
}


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

    def statistics(self) -> dict[str, Any]:
        import pyarrow as pa

        columns = {}
        for name in (field.name for field in fields(self)[3:]):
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
            for test in TESTS
            if (p := getattr(self, f"{test}_p")) is not None
        }

    def group_sizes(self) -> dict[str, Count]:
        if self.warm_up is None:
            return {}
        return {group: Count.of(self.data, getattr(self, group)) for group in GROUPS}

    def summary(self) -> list[str]:
        size = f"Screening of {counted(Count.of(self.data).persons, 'person')}."
        flags = describe_flags(self.counts(), self.level, self.data.weights is not None)
        return [size, flags, *self.notes]


def describe_flags(counts: dict[str, Flags], level: float, weighted: bool) -> str:
    parts = []
    for test, own in counts.items():
        share = f"; {own.flagged.weighted_share(own.tested)}" if weighted else ""
        found = f"{own.flagged.persons:,} (chance {level * own.tested.persons:,.0f}{share})"
        parts.append(f"{test} {found if own.tested.persons else 'not tested'}")
    return f"Flagged at level {level:g}: {', '.join(parts)}."


def _preknowledge_p(found: dict[str, Floats], items: Ints, bank: ItemBank) -> Floats:
    """A set of items near one end of the test also picks up people's ordinary trends."""
    most = int(items.max(initial=0))
    (_, spread), (drift, wander) = (
        departure(bank.nulls.get(n, []), most) for n in ("contrast", "trend")
    )
    overlap = found["overlap"]
    variance = 1 + spread[items] ** 2 * (1 - overlap**2) + (wander[items] * overlap) ** 2
    # A person's own variance counts as far as persons differ in it, and never narrows the null.
    between = departure(bank.nulls.get("time_fit", []), most)[1][items] ** 2
    degrees = np.maximum(items - 2, 1)
    own = (found["time_fit"] - found["preknowledge"] ** 2) / degrees
    variance *= 1 + np.maximum(own - 1, 0) * between / (between + 2 / degrees)
    return normal_tail((found["preknowledge"] - overlap * drift[items]) / np.sqrt(variance))


def _end_cutoff(name: str, bank: ItemBank) -> float:
    if bank.nulls.get(name):
        return bank.nulls[name][0].shift
    variance = (bank.speed_sd or 0) ** 2 + np.pi / 2 / END_ITEMS * np.nanmean(bank.alpha**-2.0)
    return float(-normal_quantile(END_RANKS[name]) * np.sqrt(variance) - bank.speed_mean)


def _time_fields(found: dict[str, Floats], items: Ints, bank: ItemBank) -> dict[str, Any]:
    own = {
        n: found[n] for n in ("time_fit", "change", "change_point", "change_size", "rapid_share")
    }
    for name in ("time_fit", "change"):
        own[f"{name}_p"] = p_values(name, found[name], items, bank.nulls.get(name, []))
    if "preknowledge" in found:
        own |= {
            "preknowledge": found["preknowledge"],
            "preknowledge_p": _preknowledge_p(found, items, bank),
        }
    lift = found["lift"]
    return own | {
        "warm_up": (found["opening"] > _end_cutoff("opening", bank)) & (lift > _DISAGREEMENT),
        "speeded": (found["closing"] < _end_cutoff("closing", bank)) & (lift < -_DISAGREEMENT),
    }


def _withhold(own: dict[str, Any], bank: ItemBank, unordered: bool) -> list[str]:
    """Blank the findings that the bank has no nulls for, and say so."""
    fitted = {name for name, classes in bank.nulls.items() if classes}
    fitted |= ORDER_NULLS if unordered else set()  # Nothing is judged by those then.
    withheld = [name for name, needs in _NEEDS.items() if name in own and needs - fitted]
    for name in withheld:
        if name in GROUPS:
            own[name] = np.zeros(len(own[name]), bool)
        else:
            own[f"{name}_p"] = np.full(len(own[name]), np.nan)
    note = (
        f"Nobody is judged on {', '.join(withheld)}: the bank has no null distributions for "
        f"that, and fitting them takes {FEWEST_PERSONS} persons. Use a bank from calibrate on that "
        "many, screen more persons together, or pass --model-nulls (model_nulls=True), which "
        "flags far too many real people."
    )
    return [note] if withheld else []


def _add_changed_ends(own: dict[str, Any], items: Ints) -> None:
    """On a long test a short end barely moves the speed, but the change test finds it."""
    faster = own["change_flag"] & (own["change_size"] > 0)
    lengths = {"warm_up": own["change_point"], "speeded": items - own["change_point"]}
    for group, length in lengths.items():
        own[group] |= faster & (length >= _FEWEST_AT_END) & (length <= _MOST_AT_END * items)


class Screen:
    """How one sitting is screened: `gather` each block, `settle` the nulls, `judge` each block.

    Where `fits_nulls`, `settle` passes over the evidence, which must then be kept.
    """

    def __init__(self, bank: ItemBank, level: Any, compromised: Any, model_nulls: bool) -> None:
        if not isinstance(level, Real) or not 0 < float(level) < 1:
            raise InputError(f"level must lie between 0 and 1, not {level!r}.")
        self._level, self._model_nulls = float(level), model_nulls
        self._compromised = compromised_items(bank, compromised)
        preknowledge = self._compromised is not None
        self._lacking = set() if model_nulls else lacking_nulls(bank, preknowledge)
        self._arbitrary = arbitrary_items(bank) if "contrast" in self._lacking else None
        self.fits_nulls = bool(self._lacking)

    def gather(self, data: Data, bank: ItemBank, speed: Speed | None) -> Evidence:
        """`speed` saves work if it is the default bisquare's."""
        if speed is None and "times" in scorable(data, bank):
            speed = block_speed(data, bank)
        return gather_evidence(data, bank, speed, self._compromised, self._arbitrary)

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
        times, rows = evidence.times, len(evidence.n_times) if evidence.times else 0
        if unordered := bool(times) and not evidence.persons.order_known:
            times = times | dict.fromkeys(_ORDER_BASED, np.full(rows, np.nan))
            times["overlap"] = np.zeros(rows)
        own = _time_fields(times, evidence.n_times, bank) if times else {}
        if fit := evidence.responses:
            nulls = bank.nulls.get("response_fit", [])
            p = p_values("response_fit", fit["response_fit"], evidence.n_responses, nulls)
            own |= {"response_fit": fit["statistic"], "response_fit_p": p}
        notes = [] if self._model_nulls else _withhold(own, bank, unordered)
        notes += [_NO_ORDER] if unordered else []
        own |= {f"{test}_flag": own[f"{test}_p"] < self._level for test in TESTS if test in own}
        if evidence.times:
            _add_changed_ends(own, evidence.n_times)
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
