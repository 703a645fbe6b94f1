"""`screen`: statistics, p-values and flags for each person."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from fastrt.arrays import Array, Bools, Floats, Ints
from fastrt.bank import ItemBank
from fastrt.data import Data
from fastrt.errors import InputError, counted, listing
from fastrt.inputs import as_either, check_bank, scorable
from fastrt.irt.person_fit import response_fit
from fastrt.kernels.screen import END_ITEMS
from fastrt.results import Result, id_column
from fastrt.screening.null_fit import END_RANKS
from fastrt.screening.nulls import departure, p_values
from fastrt.screening.statistics import block_statistics
from fastrt.timing.speed import Speed, block_speed, estimate_speed

TESTS = ("time_fit", "change", "preknowledge", "response_fit")
# How far the robust speed must lie from ML's under the warm-up and speeded rule.
_DISAGREEMENT = 0.1
_DIRECTIONS = (None, "slower", "faster")


@dataclass(eq=False, repr=False)
class Screening(Result):
    """Fields that the input does not allow are None. A flag is a reason to look, not evidence."""

    data: Data
    level: float
    notes: list[str]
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

    def counts(self) -> dict[str, Ints]:
        """For each test, how many persons were flagged and how many could be tested."""
        return {
            test: np.array([getattr(self, f"{test}_flag").sum(), np.isfinite(p).sum()])
            for test in TESTS
            if (p := getattr(self, f"{test}_p")) is not None
        }

    def summary(self) -> list[str]:
        size = f"Screening of {counted(len(self.data), 'person')}."
        return [size, describe_flags(self.counts(), self.level), *self.notes]


def describe_flags(counts: dict[str, Ints], level: float) -> str:
    parts = (f"{test} {n:,} (chance {level * of:,.0f})" for test, (n, of) in counts.items())
    return f"Flagged at level {level:g}: {', '.join(parts)}."


def _marked(bank: ItemBank, compromised: Any) -> Bools:
    marked = np.zeros(len(bank), bool)
    if compromised is None:
        return marked
    given = [compromised] if isinstance(compromised, str | int) else compromised
    names = list(dict.fromkeys(map(str, given)))
    numbers = bank.numbers(names)
    if (numbers < 0).any():
        lacking = (name for name, number in zip(names, numbers, strict=True) if number < 0)
        raise InputError(f"The bank lacks the compromised items {listing(lacking)}.")
    marked[numbers] = True
    if marked.all():
        raise InputError("Preknowledge compares compromised with secure items; none is secure.")
    return marked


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
    own = (found["time_fit"] - found["contrast"] ** 2) / degrees
    variance *= 1 + np.maximum(own - 1, 0) * between / (between + 2 / degrees)
    return ndtr((overlap * drift[items] - found["contrast"]) / np.sqrt(variance))


def _end_cutoff(name: str, bank: ItemBank) -> float:
    if name in bank.nulls:
        return bank.nulls[name][0].shift
    variance = (bank.speed_sd or 0) ** 2 + np.pi / 2 / END_ITEMS * np.nanmean(bank.alpha**-2.0)
    return float(ndtri(END_RANKS[name]) * np.sqrt(variance))


def _time_fields(data: Data, bank: ItemBank, marked: Bools, speed: Speed) -> dict[str, Any]:
    found, items = block_statistics(data, bank, marked), speed.n_items
    own = {
        n: found[n] for n in ("time_fit", "change", "change_point", "change_size", "rapid_share")
    }
    for name in ("time_fit", "change"):
        own[f"{name}_p"] = p_values(name, found[name], items, bank.nulls.get(name, []))
    if marked.any():
        own |= {
            "preknowledge": found["contrast"],
            "preknowledge_p": _preknowledge_p(found, items, bank),
        }
    lift = speed.tau - speed.tau_ml
    return own | {
        "warm_up": (found["opening"] > _end_cutoff("opening", bank)) & (lift > _DISAGREEMENT),
        "speeded": (found["closing"] < _end_cutoff("closing", bank)) & (lift < -_DISAGREEMENT),
    }


def block_screening(
    data: Data, bank: ItemBank, level: float, compromised: Any, speed: Speed | None = None
) -> Screening:
    """`speed` saves work if it is the default bisquare's."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level must lie between 0 and 1, not {level!r}.")
    kinds, marked, own, notes = scorable(data, bank), _marked(bank, compromised), {}, []
    if "times" in kinds:
        own = _time_fields(data, bank, marked, speed or block_speed(data, bank))
    elif marked.any():
        raise InputError("Preknowledge is a statistic of times, which the data or the bank lack.")
    if "responses" in kinds:
        fit = response_fit(data, bank)
        p = p_values("response_fit", fit.misfit, fit.n_items, bank.nulls.get("response_fit", []))
        own |= {"response_fit": fit.statistic, "response_fit_p": p}
    own |= {f"{test}_flag": own[f"{test}_p"] < level for test in TESTS if test in own}
    if any(test in own and test not in bank.nulls for test in ("time_fit", "response_fit")):
        notes.append(
            "The bank has no fitted null distributions, so flags use the model's. Real people vary "
            "more than the model allows: expect far too many flags. Use calibrate to fit them."
        )
    return Screening(data, float(level), notes, **own)


def screen(
    data: Any, bank: ItemBank, *, level: float = 0.01, compromised: Sequence[Any] | None = None
) -> Screening:
    """Test each person's times and responses against the bank, and flag p-values under `level`.

    `compromised` names the items for the test of preknowledge.
    """
    check_bank(bank)
    data = as_either(data, bank)
    speed = estimate_speed(data, bank) if "times" in scorable(data, bank) else None
    return block_screening(data, bank, level, compromised, speed)
