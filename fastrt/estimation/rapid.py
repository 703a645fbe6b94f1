"""Rapid answers in a calibration: each item's threshold, and the sample without them."""

from operator import attrgetter
from typing import Any

import numpy as np

from fastrt.data.core import Data, united
from fastrt.data.rapid import Dropped, Effortful, check_timed, mean_times, without_rapid
from fastrt.errors import InputError
from fastrt.estimation.sample import Sample
from fastrt.model.bank import ItemBank
from fastrt.model.rapid import normative, stated_thresholds
from fastrt.runtime.blocks import Blocks


def find_thresholds(
    blocks: Blocks[Data], given: Any, anchors: ItemBank | None, fitted: ItemBank | None = None
) -> dict[str, float]:
    """By item: the one `given`, or else the anchors', or else the norm for its mean time.

    That mean is of all times, the rapid ones too, so it is the same whether they are dropped or
    not. The time model's mean would not do: guesses widen the log times, and so raise it.
    A bank that was `fitted` to these blocks saves two passes over them.
    """
    names = united(blocks.map(attrgetter("items"))) if fitted is None else fitted.names
    logs = None if fitted is None else fitted.beta - fitted.speed_mean
    seconds = stated_thresholds(given, names)
    if anchors is not None and anchors.rapid_threshold is not None:
        inherited = np.append(anchors.rapid_threshold, np.nan)[anchors.numbers(names)]
        seconds = np.where(np.isnan(seconds), inherited, seconds)
    if np.isnan(seconds).any():
        seconds = np.where(np.isnan(seconds), normative(mean_times(blocks, names, logs)), seconds)
    return dict(zip(names, seconds.tolist(), strict=True))


def _effortful(block: Data, thresholds: dict[str, float]) -> Effortful:
    timed = block.cells("times").names
    answered = [] if block.responses is None else block.responses.names
    numbers = {name: number for number, name in enumerate(answered)}
    items = np.array([numbers.get(name, -1) for name in timed])
    return without_rapid(block, np.array([thresholds[name] for name in timed]), items)


def _dropped(found: Effortful) -> tuple[Dropped]:
    times = found.data.cells("times")
    return (Dropped.of(found.data, found.n_times, times.row_counts(times.observed())),)


def effortful_sample(
    blocks: Blocks[Data], given: Any, anchors: ItemBank | None
) -> tuple[Blocks[Data], dict[str, float], str]:
    """The blocks without rapid answers, the thresholds, and what the summary says."""
    next(iter(blocks.map(check_timed)))
    Sample(blocks, "times")  # Its checks come first: codes and other units look rapid too.
    thresholds = find_thresholds(blocks, given, anchors)
    found = blocks.map(_effortful, thresholds).keep()
    dropped: Dropped = found.total(_dropped)[0]
    if dropped.answers == dropped.among > 0:
        raise InputError("Every answer is rapid. --rapid-threshold is in seconds; lower it.")
    return found.map(attrgetter("data")).keep(), thresholds, dropped.describe("calibration")
