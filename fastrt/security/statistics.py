"""The statistics of a block's persons, before any comparison with a null distribution."""

import zlib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.core import Data
from fastrt.errors import InputError, listing
from fastrt.io.inputs import scorable
from fastrt.model.bank import ItemBank
from fastrt.model.rapid import thresholds
from fastrt.runtime.arrays import Bools, Floats, Ints, frozen
from fastrt.runtime.compile import parts_for
from fastrt.runtime.simd import LANES
from fastrt.security.kernels.screen import ROWS, time_statistics
from fastrt.timing.censored import expected_times
from fastrt.timing.speed import Speed, block_speed

_OF_THE_SET = ("plain_contrast", "contrast", "overlap", "trend")
# Only scales `fast`, whose null is then fitted.
_USUAL_SPEED_SD = 0.3


@dataclass(frozen=True)
class Evidence:
    """All that flags and null distributions are made from. It holds none of the cells.

    `times` has the kernel's `ROWS`, `fast`, and `lift`, by which the robust speed exceeds ML's.
    `contrast` and `score_contrast` are of an arbitrary set. Those of the compromised items are
    `preknowledge`, and with pauses cut short `named_contrast`.
    """

    persons: Data  # for their weights, frequencies and groups
    times: dict[str, Floats]
    n_times: Ints
    responses: dict[str, Floats]  # lz* as `statistic`, and on the normal scale as `response_fit`
    n_responses: Ints

    def run(self, rows: slice) -> "Evidence":
        """The statistics of these rows. `persons` stays whole."""
        times, responses = (
            {name: column[rows] for name, column in own.items()}
            for own in (self.times, self.responses)
        )
        return Evidence(self.persons, times, self.n_times[rows], responses, self.n_responses[rows])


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


def _time_statistics(
    cells: Cells, bank: ItemBank, marked: Bools | None, robust: Floats
) -> dict[str, Floats]:
    """`marked` picks, among the bank's items, the set to contrast with the rest."""
    alpha, beta = bank.parameters(cells, "times")
    matched = bank.match(cells, "times")
    with np.errstate(divide="ignore"):
        rapid_gap = beta - np.log(thresholds(bank)[matched])
    own = np.zeros(0) if marked is None else marked[matched].astype(float)
    out = np.empty((len(ROWS), cells.rows + LANES))
    parts = parts_for(cells.values.size, 1 << 16)
    padded = np.append(robust, np.zeros(LANES))
    time_statistics(parts, cells.layout(), alpha, beta, *map(frozen, (own, padded, rapid_gap)), out)
    found = dict(zip(ROWS, out[:, : cells.rows], strict=True))
    return {name: found[name] for name in ROWS if len(own) or name not in _OF_THE_SET}


def without_cells(data: Data) -> Data:
    return replace(data, times=Cells.dense(np.empty((len(data), 0))), responses=None, ids=None)


class Sets(NamedTuple):
    """The items to contrast with the rest, among the bank's."""

    compromised: Bools | None = None
    arbitrary: Bools | None = None  # for the nulls of preknowledge


def _own_variance(found: dict[str, Floats], steadiness: float | None) -> Floats | float:
    """What a change leaves of each person's variance, as a share of the model's, and at least 1."""
    if steadiness is None or steadiness == np.inf:
        return 1.0
    left = found["cut_fit"] - found["cut_change"]
    return np.maximum((left + steadiness) / (np.maximum(found["count"] - 2, 0) + steadiness), 1)


def _time_evidence(
    data: Data, bank: ItemBank, speed: Speed, sets: Sets, cut_pauses: bool
) -> dict[str, Floats]:
    cells, (compromised, arbitrary) = expected_times(data, bank, speed).cells("times"), sets
    robust = speed.tau if cut_pauses else np.full(cells.rows, -np.inf)
    found = _time_statistics(cells, bank, arbitrary if compromised is None else compromised, robust)
    if compromised is not None:
        found["preknowledge"] = found.pop("plain_contrast")
        found["named_contrast"] = found.pop("contrast")
        if arbitrary is not None:
            found["contrast"] = _time_statistics(cells, bank, arbitrary, robust)["contrast"]
    found["cut_change"] /= _own_variance(found, bank.steadiness)
    sd = _USUAL_SPEED_SD if bank.speed_sd is None else bank.speed_sd
    fast = (speed.tau - bank.speed_mean) / np.sqrt(sd**2 + speed.se**2)
    fast[np.isnan(found["time_fit"])] = np.nan
    return found | {"fast": fast, "lift": speed.tau - speed.tau_ml}


def _response_evidence(data: Data, bank: ItemBank, sets: Sets) -> dict[str, Floats]:
    from fastrt.irt.person_fit import response_fit
    from fastrt.security.score_contrast import score_contrast

    fit = response_fit(data, bank)
    found: dict[str, Any] = {"statistic": fit.statistic, "response_fit": fit.misfit}
    found["count"] = fit.n_items
    if sets.compromised is not None:
        found["preknowledge"] = score_contrast(data, bank, sets.compromised)
    if sets.arbitrary is not None:
        found["score_contrast"] = score_contrast(data, bank, sets.arbitrary)
    return found


def gather_evidence(
    data: Data, bank: ItemBank, sets: Sets, speed: Speed | None = None, cut_pauses: bool = True
) -> Evidence:
    """`speed` saves work if it is the default bisquare's."""
    kinds, times, responses = scorable(data, bank), {}, {}
    if "times" in kinds:
        speed = block_speed(data, bank) if speed is None else speed
        times = _time_evidence(data, bank, speed, sets, cut_pauses)
    if "responses" in kinds:
        responses = _response_evidence(data, bank, sets)
    n_times, n_responses = (
        own.pop("count", np.zeros(0)).astype(np.int32, copy=False) for own in (times, responses)
    )
    return Evidence(without_cells(data), times, n_times, responses, n_responses)
