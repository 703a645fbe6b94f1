"""The tables of item fit and drift."""

from typing import Any, NamedTuple

import numpy as np

from fastrt.data.core import Data
from fastrt.data.results import Table
from fastrt.errors import counted, listing
from fastrt.io.inputs import check_bank, kept_blocks, scorable
from fastrt.io.marking import with_marking
from fastrt.item_checks.changes import Change
from fastrt.item_checks.responses import ResponseCheck, check_responses
from fastrt.item_checks.times import TimeCheck, check_times, robustly
from fastrt.model.bank import ItemBank
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.threads import serial_blas


class ItemTables(NamedTuple):
    fit: Table
    drift: Table
    times: TimeCheck | None  # behind the table of fit
    responses: ResponseCheck | None


def _table(
    title: str, bank: ItemBank, columns: dict[str, Any], flag: str, notes: list[str]
) -> Table:
    flags = [column for name, column in columns.items() if name.endswith(flag)]
    flagged = np.array(bank.names)[np.any(flags, axis=0)]
    names = f": {listing(flagged)}" if len(flagged) else ""
    note = f"{title} of {counted(len(bank), 'item')}; {len(flagged)} flagged{names}."
    return Table({"item": bank.names, **columns}, [note, *notes])


def _drift(**changes: Change) -> dict[str, Any]:
    return {
        f"{name}_{ending}": column
        for name, change in changes.items()
        for ending, column in (("change", change.size), ("z", change.z), ("drift", change.flag))
    }


def _time_fit(check: TimeCheck, bank: ItemBank) -> dict[str, Any]:
    found = check.against_bank
    return {
        "n_times": found.times.round().astype(int),
        "residual_mean": check.beta.size * bank.alpha * np.sqrt(found.own_share),
        "residual_sd": np.sqrt(found.variance),
        "stray_share": check.settled.stray_share,
        "time_misfit": check.beta.flag | check.log_alpha.flag | check.strays,
    }


def _response_fit(check: ResponseCheck) -> dict[str, Any]:
    return {
        "n_responses": check.answers.round().astype(int),
        "share_right": check.share_right,
        "rmsd": check.rmsd,
        "response_misfit": check.misfit,
    }


@serial_blas
def item_tables(blocks: Blocks[Data], bank: ItemBank, refit: bool = True) -> ItemTables:
    """Fit and drift from one comparison. `refit` is what the drift of a robust bank needs."""
    fit, drift, notes = dict[str, Any](), dict[str, Any](), []
    kinds = next(iter(blocks.map(scorable, bank)))
    times, responses = None, None
    with np.errstate(divide="ignore", invalid="ignore"):
        if "times" in kinds:
            times = check_times(blocks, bank)
            fit |= _time_fit(times, bank)
            notes.append(
                f"This group's time residuals have SD {times.spread:.2f} on the bank's scale."
            )
            moved = (
                robustly(times, blocks, bank) if refit and bank.time_method == "robust" else times
            )
            drift |= _drift(beta=moved.beta, alpha=moved.log_alpha)
        if "responses" in kinds:
            responses = check_responses(blocks, bank)
            fit |= _response_fit(responses)
            drift |= _drift(difficulty=responses.difficulty, slope=responses.slope)
            if bank.responses.scores.max() > 2:
                drift |= {"step": responses.which_step, **_drift(step=responses.step)}
            mean, sd = responses.cohort
            notes.append(
                f"This group's ability has mean {mean:z.2f} and SD {sd:.2f} on the bank's scale."
            )
            if guessed := [bank.names[item] for item in np.flatnonzero(responses.guessed)]:
                notes.append(
                    "The least able are right more often than the model allows, as if guessing: "
                    f"{listing(guessed)}. Consider --model 3pl."
                )
    tables = _table("Fit", bank, fit, "misfit", notes), _table("Drift", bank, drift, "drift", notes)
    return ItemTables(*tables, times, responses)


def sitting(data: Any, bank: ItemBank, options: dict[str, Any]) -> Blocks[Data]:
    check_bank(bank)
    data, options, _ = with_marking(data, options, bank)
    return kept_blocks(data, options, bank)


def item_fit(data: Any, bank: ItemBank, **options: Any) -> Table:
    """Each item's time residuals, and the distance (RMSD) of its responses from its curve.

    `data` and `options` are as in `calibrate`.
    """
    return item_tables(sitting(data, bank, options), bank, refit=False).fit


def item_drift(data: Any, bank: ItemBank, **options: Any) -> Table:
    """How far each item's parameters have moved from the bank's, beyond what most items share.

    A group that is faster or abler as a whole is no drift. α is compared by its logarithm.
    """
    return item_tables(sitting(data, bank, options), bank).drift
