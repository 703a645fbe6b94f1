"""Working speed τ, where log t ~ N(β − τ, 1/α²).

The ML estimate is the α²-weighted mean of β − log t. The robust ones multiply each α² by a
weight w(α(log t − β + τ)) and iterate from it. Their variance is κ·E w / Σwα², where
κ = E ψ² / (E ψ′)² for ψ(r) = r·w(r) and a standard normal r. A bank's `steadiness`
scales it by each person's own scatter, and times at their limit count as censored.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from fastrt.choices import SPEED_METHODS
from fastrt.data import values
from fastrt.data.checks.sketch import Sketch, sketch
from fastrt.data.checks.stops import stop
from fastrt.data.checks.survey import Survey
from fastrt.data.checks.verdict import examine_scored
from fastrt.data.core import Data
from fastrt.data.results import Result, describe_statuses, id_column, status_column, status_words
from fastrt.data.statuses import INVALID
from fastrt.errors import InputError, check_choice, check_whole
from fastrt.estimation.weights import check_tuning, variance_factor
from fastrt.io.inputs import as_data, check_bank
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array, Floats, Ints, frozen
from fastrt.runtime.compile import parts_for
from fastrt.runtime.numerics import BISQUARE, HUBER, UNWEIGHTED
from fastrt.runtime.simd import LANES
from fastrt.timing.censored import censoring, mean_capped_square
from fastrt.timing.kernels.ordered import ordered_speeds
from fastrt.timing.kernels.scatter import CUT, Scaling
from fastrt.timing.kernels.speed import USUAL_ROWS, Settings, speeds
from fastrt.timing.limits import count_censored, describe_limits, limits_for, stating

_RULES = {"bisquare": BISQUARE, "huber": HUBER, "ml": UNWEIGHTED, "ordered": BISQUARE}
_NO_DETAILS = np.zeros((2, 0))
# An array of fewer persons is examined only if it holds a time of this many seconds.
_FEWEST_EXAMINED, _SUSPECT_TIME = 5, 900
# The posterior would count the population as ν − 2 times. Its intervals then hold on average, but
# too seldom for the erratic persons, who are those that get looked at.
_PRIOR_SHARE, _LEAST_PRIOR = 0.25, 0.5
# Doubt about blocks that are not there makes `ordered` cover 97% and more.
_ORDERED_LEVEL = 0.85


def _estimates(table: str, row: int) -> Any:
    """A row of a kernel's output, which is cut out only when it is asked for."""
    return property(lambda speed: frozen(getattr(speed, table)[row, :-LANES]))


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Speed(Result):
    """Each person's speed. Higher is faster; 0.69 means twice as fast as average."""

    method: str
    data: Data
    _numbers: Floats
    _tally: Ints
    _details: Floats  # residuals and weights, laid out like the data's values
    limits: Floats | None = None  # seconds by item number, at which times were censored

    tau = _estimates("_numbers", 0)
    se = _estimates("_numbers", 1)
    tau_ml = _estimates("_numbers", 2)
    longest = _estimates("_numbers", 3)  # each person's longest time
    n_items = _estimates("_tally", 0)
    iterations = _estimates("_tally", 1)
    codes = _estimates("_tally", 2)

    @property
    def details(self) -> Floats:
        return frozen(self._details)

    @property
    def status(self) -> Array:
        return status_words(self.codes)

    @property
    def residuals(self) -> Floats | None:
        """α(log t − β + τ), persons by items, if `details` were asked for. Positive is slow.

        A censored time has its expected residual and weight.
        """
        return self._detail(0)

    @property
    def weights(self) -> Floats | None:
        """Each time's weight, persons by items, if `details` were asked for."""
        return self._detail(1)

    def _detail(self, row: int) -> Floats | None:
        cells = self.data.cells("times")
        return (
            cells.scattered(cells.holding(self.details[row]).values) if self.details.size else None
        )

    def sketch(self) -> Sketch:
        """What the examination needs of this block."""
        data = self.data if self.limits is None else stating(self.data, self.limits)
        return sketch(data, Survey(self.codes, self.n_items, self.tau_ml, self.longest))

    def columns(self) -> dict[str, Any]:
        fields = ("tau", "se", "tau_ml", "n_items", "iterations")
        numbers = {field: getattr(self, field) for field in fields}
        return {**id_column(self.data), **numbers, "status": status_column(self.codes)}

    def summary(self) -> list[str]:
        lines = [describe_statuses(f"Speed ({self.method})", self.codes, self.data)]
        if self.limits is not None:
            (counts,) = count_censored(self.data, self.limits)
            lines += describe_limits(self.data.cells("times").names, self.limits, counts)
        return lines


def _scaling(method: str, tuning: float, steadiness: float | None) -> Scaling:
    rule = _RULES[method]
    prior = math.inf if steadiness is None else max(_PRIOR_SHARE * (steadiness - 2), _LEAST_PRIOR)
    cap = math.inf if rule == UNWEIGHTED else max(tuning, CUT) ** 2
    # Four times the variance is half the tuning.
    loss = variance_factor(rule, tuning / 2) / variance_factor(rule, tuning) - 1
    level = _ORDERED_LEVEL if method == "ordered" and steadiness is not None else 1.0
    return Scaling(prior, cap, mean_capped_square(cap), max(loss, 0.0) / 3, level)


@lru_cache(maxsize=64)
def _settings(
    method: str, tuning: Any, tol: Any, max_iter: Any, steadiness: float | None
) -> tuple[Any, ...]:
    """`Settings` and `Scaling`, as plain tuples."""
    if not isinstance(tol, Real) or not 0 <= float(tol) < math.inf:
        raise InputError(f"tol must be a number of 0 or more, not {tol!r}.")
    check_whole(max_iter=(max_iter, 1))
    rule = _RULES[method]
    tuning = check_tuning(tuning, rule)
    settings = Settings(rule, tuning, float(tol), int(max_iter), variance_factor(rule, tuning))
    return settings[:], _scaling(method, tuning, steadiness)[:]


def _solve(
    data: Data, bank: ItemBank, method: str, chosen: Any, details: bool, outputs: int
) -> Speed:
    cells, limits = data.cells("times"), limits_for(data, bank)
    layout = cells.layout()
    rows, size = layout.rows, cells.values.size
    numbers, tally = np.empty((outputs, rows + LANES)), np.empty((3, rows + LANES), np.int32)
    out = numbers, tally, np.empty((2, size)) if details else _NO_DETAILS
    kernel = ordered_speeds if method == "ordered" else speeds
    alpha, beta = bank.parameters(cells, "times")
    beyond = None
    if limits is not None:
        settings, scaling = Settings(*chosen[0]), Scaling(*chosen[1])
        beyond = censoring(cells, limits, beta, settings.rule, settings.tuning, scaling.cap)
    kernel(parts_for(size, 1 << 16), layout[:], alpha, beta, chosen, beyond, out)
    if (tally[2, 0] if rows == 1 else tally[2, :rows].max(initial=0)) == INVALID:
        values.refuse_times(cells, data.places(cells))
    return Speed(method, data, *out, limits)


def person_scatter(data: Data, bank: ItemBank) -> tuple[Floats, Floats]:
    """Each row's Σr² around its ML speed, and the degrees of freedom: 0 without a speed."""
    speed = _solve(data, bank, "ml", _settings("ml", None, 0, 1, None), False, USUAL_ROWS + 2)
    squares, freedom = speed._numbers[USUAL_ROWS:, :-LANES]
    return squares, np.where(np.isnan(speed.tau), 0.0, freedom)


def block_speed(
    data: Data,
    bank: ItemBank,
    method: str = "bisquare",
    tuning: float | None = None,
    tol: float = 1e-4,
    max_iter: int = 30,
    details: bool = False,
) -> Speed:
    """`estimate_speed` for one block of a larger whole, which is examined elsewhere."""
    check_choice("method", method, SPEED_METHODS)
    if method == "ordered" and not data.order_known:
        raise stop(
            "order",
            "The method ordered needs each person's order of items. These persons saw different "
            "items, so the items' names may not give it. Name the column that does with "
            "--position (position in read).",
        )
    chosen = _settings(method, tuning, tol, max_iter, bank.steadiness)
    return _solve(data, bank, method, chosen, details, USUAL_ROWS)


def examine_with_bank(found: Sketch, bank: ItemBank) -> None:
    examine_scored(found, bank.beta[bank.match(found.probe, "times")])


def estimate_speed(
    data: Any,
    bank: ItemBank,
    method: str = "bisquare",
    *,
    tuning: float | None = None,
    tol: float = 1e-4,
    max_iter: int = 30,
    details: bool = False,
    as_is: str | Sequence[str] = (),
) -> Speed:
    """Estimate each person's working speed from their times in seconds.

    `method` is "bisquare" (`tuning` 4), "huber" (1), "ml", or "ordered", which also discounts a
    shifted start or end. Iteration stops at a change under `tol` or after `max_iter` updates.
    `details` adds `.weights` and `.residuals`. `as_is` names the checks that are to take the data
    as they are. Times at the limits of the data or the bank count as censored.
    """
    check_bank(bank)
    data = as_data(data, "times").taken_as_is(as_is)
    speed = block_speed(data, bank, method, tuning, tol, max_iter, details)
    numbers = speed._numbers
    rows = numbers.shape[1] - LANES
    few = rows < _FEWEST_EXAMINED and not data.source
    if not few or (numbers[3, 0] if rows == 1 else speed.longest.max(initial=0)) > _SUSPECT_TIME:
        examine_with_bank(speed.sketch(), bank)
    return speed
