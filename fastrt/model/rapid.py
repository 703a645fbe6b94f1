"""Under how many seconds an answer is a rapid guess: Wise and Ma's (2012) normative threshold."""

from typing import Any

import numpy as np

from fastrt.data.seconds import AUTO, by_item, check_named, checked_seconds
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats, frozen

SHARE_OF_MEAN, LONGEST = 0.1, 10.0


def normative(mean_seconds: Floats) -> Floats:
    return np.minimum(SHARE_OF_MEAN * mean_seconds, LONGEST)


def _of_model(bank: ItemBank) -> Floats:
    if "times" not in bank.kinds:
        return np.full(len(bank), np.nan)
    variance = bank.alpha**-2.0 + (bank.speed_sd or 0.0) ** 2
    with np.errstate(over="ignore"):
        return normative(np.exp(bank.beta - bank.speed_mean + variance / 2))


def thresholds(bank: ItemBank) -> Floats:
    """Seconds by item; a shorter time is rapid. Where the bank stores none, they follow from the
    mean time under its model. An item with neither has NaN."""

    def make() -> Floats:
        derived, stored = _of_model(bank), bank.rapid_threshold
        return frozen(derived if stored is None else np.where(np.isnan(stored), derived, stored))

    return bank.remember("rapid thresholds", make)


def stated_thresholds(given: Any, names: list[str]) -> Floats:
    """What the option `rapid_threshold` gives these items, and NaN for the rest."""
    given = checked_seconds("rapid_threshold", given)
    check_named("rapid_threshold", given, names)
    return by_item("rapid_threshold", given, names)


def with_thresholds(bank: ItemBank, given: Any) -> ItemBank:
    """The bank under the option `rapid_threshold`."""
    if checked_seconds("rapid_threshold", given) == AUTO:
        return bank
    stated = stated_thresholds(given, bank.names)
    return bank.replace(rapid_threshold=np.where(np.isnan(stated), thresholds(bank), stated))
