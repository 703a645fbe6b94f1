"""The statistics of a block's persons, before any comparison with a null distribution."""

import math
import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.core import Data
from fastrt.errors import InputError, listing
from fastrt.io.inputs import scorable
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Bools, Floats, Ints, frozen
from fastrt.runtime.compile import parts_for
from fastrt.runtime.simd import LANES
from fastrt.security.kernels.screen import ROWS, time_statistics
from fastrt.timing.speed import Speed

_OF_THE_SET = ("contrast", "overlap", "trend")


@dataclass(frozen=True)
class Evidence:
    """All that flags and null distributions are made from. It holds none of the cells.

    `times` has the kernel's `ROWS` and `lift`, by which the robust speed exceeds ML's. The contrast
    of the compromised items is `preknowledge`; `contrast` is that of an arbitrary set.
    """

    persons: Data  # for their weights and frequencies
    times: dict[str, Floats]
    n_times: Ints
    responses: dict[str, Floats]  # lz* as `statistic`, and on the normal scale as `response_fit`
    n_responses: Ints


def compromised_items(bank: ItemBank, compromised: Any) -> Bools | None:
    """Among the bank's items. None if there are none."""
    if compromised is None:
        return None
    given = [compromised] if isinstance(compromised, str | int) else compromised
    names = list(dict.fromkeys(map(str, given)))
    numbers = bank.numbers(names)
    if (numbers < 0).any():
        lacking = (name for name, number in zip(names, numbers, strict=True) if number < 0)
        raise InputError(f"The bank lacks the compromised items {listing(lacking)}.")
    marked = np.zeros(len(bank), bool)
    marked[numbers] = True
    if marked.all():
        raise InputError("Preknowledge compares compromised with secure items; none is secure.")
    return marked if names else None


def arbitrary_items(bank: ItemBank) -> Bools:
    """Half of the items, which stand in for any set that may be named as compromised."""
    return np.argsort(np.argsort([zlib.crc32(name.encode()) for name in bank.names])) % 2 > 0


def log_mean_excess(alpha: Floats, speed_sd: float | None) -> Floats:
    """The log of an item's mean time under the model, less β, at a mean speed of 0."""
    with np.errstate(divide="ignore"):
        return 0.5 * (alpha**-2.0 + (speed_sd or 0.0) ** 2)


def _time_statistics(cells: Cells, bank: ItemBank, marked: Bools | None) -> dict[str, Floats]:
    """`marked` picks, among the bank's items, the set to contrast with the rest."""
    alpha, beta = bank.parameters(cells, "times")
    # Rapid means under a tenth of the item's mean.
    rapid_gap = math.log(10) - log_mean_excess(alpha, bank.speed_sd) + bank.speed_mean
    own = np.zeros(0) if marked is None else marked[bank.match(cells, "times")].astype(float)
    out = np.empty((len(ROWS), cells.rows + LANES))
    parts = parts_for(cells.values.size, 1 << 16)
    time_statistics(parts, cells.layout(), alpha, beta, frozen(own), frozen(rapid_gap), out)
    found = dict(zip(ROWS, out[:, : cells.rows], strict=True))
    return {name: found[name] for name in ROWS if len(own) or name not in _OF_THE_SET}


def without_cells(data: Data) -> Data:
    return replace(data, times=Cells.dense(np.empty((len(data), 0))), responses=None, ids=None)


def gather_evidence(
    data: Data,
    bank: ItemBank,
    speed: Speed | None = None,
    compromised: Bools | None = None,
    arbitrary: Bools | None = None,
) -> Evidence:
    """Flags need `speed`, the default bisquare's. The nulls of preknowledge need `arbitrary`."""
    kinds, times, responses = scorable(data, bank), {}, {}
    n_times = n_responses = np.zeros(0, np.int32)
    if "times" in kinds:
        cells = data.cells("times")
        times = _time_statistics(cells, bank, arbitrary if compromised is None else compromised)
        n_times = times.pop("count").astype(np.int32)
        if compromised is not None:
            times["preknowledge"] = times.pop("contrast")
            if arbitrary is not None:
                times["contrast"] = _time_statistics(cells, bank, arbitrary)["contrast"]
        if speed is not None:
            times["lift"] = speed.tau - speed.tau_ml
    elif compromised is not None:
        raise InputError("Preknowledge is a statistic of times, which the data or the bank lack.")
    if "responses" in kinds:
        from fastrt.irt.person_fit import response_fit

        fit = response_fit(data, bank)
        responses = {"statistic": fit.statistic, "response_fit": fit.misfit}
        n_responses = fit.n_items
    return Evidence(without_cells(data), times, n_times, responses, n_responses)
