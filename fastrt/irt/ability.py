"""Ability θ, under any mix of item families.

EAP and MAP take the bank's population as their prior. With l the log-chance of an answer, ML solves
Σ l′ = 0, and WLE adds Warm's Σ(P′P″/P) / 2I. Huber and bisquare weight each term by its item's
logit, so that items far from the person count less (Schuster and Yuan, 2011). "sum" is the EAP
given the raw score alone. A bank's unscored items never count. Only `use_times` gives persons
different priors.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fastrt.choices import ABILITY_METHODS, RAPID
from fastrt.data.core import Data
from fastrt.data.results import (
    Result,
    describe_statuses,
    id_column,
    immutable,
    status_column,
    status_words,
)
from fastrt.data.statuses import NO_RESPONSES, OK
from fastrt.errors import InputError, check_choice
from fastrt.estimation.weights import check_tuning
from fastrt.io.inputs import as_data, check_bank
from fastrt.irt.coding import bank_scores
from fastrt.irt.kernels.bundles import bundled_means
from fastrt.irt.kernels.means import posterior_means
from fastrt.irt.kernels.roots import MAP, ML, WLE, Equation, roots
from fastrt.irt.scorers import (
    MODE_FINENESS,
    bundles_of,
    grid_of,
    is_logistic,
    panels_of,
    parameters_of,
)
from fastrt.model.bank import ItemBank
from fastrt.model.rapid import with_thresholds
from fastrt.runtime.arrays import Array, Floats, Ints, frozen
from fastrt.runtime.compile import parts_for
from fastrt.runtime.numerics import BISQUARE, HUBER, UNWEIGHTED

if TYPE_CHECKING:
    from fastrt.timing.speed import Speed

_SHARED_PRIOR = frozen(np.zeros((2, 0)))
_EQUATIONS = {
    "map": (MAP, UNWEIGHTED),
    "ml": (ML, UNWEIGHTED),
    "wle": (WLE, UNWEIGHTED),
    "huber": (ML, HUBER),
    "bisquare": (ML, BISQUARE),
}


@immutable
class Ability(Result):
    """Each person's ability, on the bank's scale."""

    theta: Floats
    se: Floats
    n_items: Ints
    codes: Ints
    method: str
    data: Data
    notes: tuple[str, ...] = ()

    @property
    def status(self) -> Array:
        return status_words(self.codes)

    def estimates(self) -> dict[str, Floats]:
        """As `score` names them."""
        return {"theta": self.theta, "theta_se": self.se}

    def columns(self) -> dict[str, Any]:
        numbers = {"theta": self.theta, "se": self.se, "n_items": self.n_items}
        return {**id_column(self.data), **numbers, "status": status_column(self.codes)}

    def summary(self) -> list[str]:
        return [describe_statuses(f"Ability ({self.method})", self.codes, self.data), *self.notes]


def run_kernel(
    data: Data,
    bank: ItemBank,
    method: str,
    tuning: float | None = None,
    fit: bool = False,
    priors: Floats = _SHARED_PRIOR,
) -> tuple[Floats, Ints]:
    """Rows of (θ, error, and with `fit` lz* and its skewness), and of (answers, status).

    "map" takes `priors`: rows of each person's own mean and precision.
    """
    bank = bank.without_unscored()
    cells, prior = bank_scores(data, bank).cells("responses"), bank.population.prior
    layout, matched = cells.layout(), bank.match(cells, "responses")
    shape = bank.population.shape
    key = None if isinstance(matched, slice) else matched.tobytes()
    chosen = bank.remember(("selection", key), lambda: bank.responses.select(matched))
    out, tally = np.empty((4 if fit else 2, cells.rows)), np.empty((2, cells.rows), np.int32)
    parts = parts_for(cells.values.size, 1 << 16)
    if chosen is None:
        out[:], tally[0], tally[1] = np.nan, 0, NO_RESPONSES
    elif method == "eap":
        grid = bank.remember(
            ("grid", key, layout.longest), lambda: grid_of(chosen, prior, layout.longest, shape)
        )
        bundles = None
        if not cells.sparse:  # A bank remembers no None, hence the list.
            [bundles] = bank.remember(
                ("bundles", key, cells.items.tobytes()),
                lambda: [bundles_of(chosen, grid, cells.items)],
            )
        if bundles is None:
            posterior_means(parts, layout, grid, out, tally)
        else:
            bundled_means(parts, layout, bundles, out, tally)
    elif method == "map" and shape is not None:
        from fastrt.irt.kernels.modes import posterior_modes

        grid = bank.remember(
            ("modes", key, layout.longest),
            lambda: grid_of(chosen, prior, layout.longest, shape, MODE_FINENESS),
        )
        posterior_modes(parts, layout, grid, out, tally)
    else:
        kind, rule = _EQUATIONS[method]
        parameters = bank.remember(("parameters", key), lambda: parameters_of(chosen))
        general = None
        if not is_logistic(chosen):
            general = bank.remember(("panels", key), lambda: panels_of(chosen, parameters, prior))
        equation = Equation(kind, rule, check_tuning(tuning, rule), prior[0], prior[1] ** -2)
        formulas = chosen.items.formulas
        roots(parts, layout, parameters, formulas, general, equation, priors, out, tally)
    return out, tally


def summed_ability(data: Data, bank: ItemBank, cuts: Floats) -> tuple[Ability, Floats]:
    """Also gives, by person and cut, the chance of lying above it."""
    from fastrt.irt.counted import counted_items
    from fastrt.irt.summed import given_sums

    bank_scores(data, bank.without_unscored())  # refuses codes that the bank does not know
    if (counted := counted_items(data.cells("responses"), bank)) is None:
        nobody = replace(estimate_ability(data, bank), method="sum")
        return nobody, np.full((len(data), len(cuts)), np.nan)
    found = given_sums(data.cells("responses"), counted, cuts)
    codes = np.where(found.answers > 0, OK, NO_RESPONSES).astype(np.int32)
    return Ability(found.theta, found.se, found.answers, codes, "sum", data), found.above


def check_has_prior(method: str) -> None:
    if method not in ("eap", "map"):
        reason = "follows from the raw score alone" if method == "sum" else "has no prior"
        raise InputError(
            f"--use-times changes the prior of ability, but the method {method!r} {reason}. "
            "Use eap or map."
        )


def timed_ability(
    data: Data, bank: ItemBank, method: str, speed: "Speed", cuts: Floats
) -> tuple[Ability, Floats]:
    """Given each person's `speed` too. Also gives, by person and cut, the chance above it."""
    from fastrt.irt.personal import posteriors
    from fastrt.irt.priors import place, shaped

    bank = bank.without_unscored()
    placed = place(data, bank, speed, pooled=True)
    above: Floats = np.zeros((len(data), 0))
    if method == "eap" or len(cuts):
        scores = bank_scores(data, bank).cells("responses")
        priors = shaped(placed, bank, timed=True, pooled=True)
        out, tally, above, _ = posteriors(scores, bank, priors, cuts=cuts)
    if method == "map":
        out, tally = run_kernel(
            data, bank, method, priors=frozen(np.array([placed.means, placed.sds**-2]))
        )
    return Ability(out[0], out[1], tally[0], tally[1], f"{method}, with times", data), above


def _without_rapid(
    data: Data, bank: ItemBank, method: str, tuning: float | None, use_times: bool
) -> Ability:
    from fastrt.irt.priors import robust_speed
    from fastrt.irt.rapid import count_dropped, effortful, rapid_notes

    found = effortful(data, bank)
    if "times" in bank.kinds:
        robust_speed(data, bank, whole=True)  # refuses times in another unit than the bank's
    ability = estimate_ability(found.data, bank, method, tuning=tuning, use_times=use_times)
    notes = count_dropped(found, bank).describe("ability"), *rapid_notes(data, bank, "drop")
    return replace(ability, notes=notes)


def estimate_ability(
    data: Any,
    bank: ItemBank,
    method: str = "eap",
    *,
    tuning: float | None = None,
    use_times: bool = False,
    rapid: str = "keep",
    rapid_threshold: float | str | Mapping[Any, Any] | None = None,
) -> Ability:
    """Estimate each person's ability from their responses.

    `method` is "eap", "map", "ml", "wle", "huber" (`tuning` 1), "bisquare" (4), or "sum": the EAP
    given the raw score on the items answered. Under "ml", "huber" and "bisquare", all-right and
    all-wrong rows get a status instead of an estimate. `use_times` lets a person's speed inform
    "eap" and "map", for a bank from `fit_joint`. A bank of several traits gives `Subscores`.
    `rapid="drop"` leaves out answers that took less than the bank's threshold for their item, or
    than `rapid_threshold` (see `calibrate`); `data` must then hold the times too.
    """
    check_choice("method", method, ABILITY_METHODS)
    check_bank(bank)
    data = as_data(data, "responses")
    if rapid != RAPID[0] or rapid_threshold is not None:
        check_choice("rapid", rapid, RAPID)
        bank = with_thresholds(bank, rapid_threshold)
        if rapid == "drop":
            return _without_rapid(data, bank, method, tuning, use_times)
    if use_times:
        from fastrt.irt.priors import check_joint, robust_speed

        check_has_prior(method)
        check_joint(bank)
        speed = robust_speed(data, bank, whole=True)
        return timed_ability(data, bank, method, speed, np.zeros(0))[0]
    if bank.population.traits:
        from fastrt.irt.dimensions.subscores import subscores

        return subscores(data, bank, method, tuning)  # type: ignore[return-value]
    if method == "sum":
        return summed_ability(data, bank, np.zeros(0))[0]
    out, tally = run_kernel(data, bank, method, tuning)
    return Ability(out[0], out[1], tally[0], tally[1], method, data)
