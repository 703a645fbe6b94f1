"""Which checks run on a sample, and in what order. Each stops the job or adds to the verdict."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastrt.data.checks import rows, units
from fastrt.data.checks.codes import check_codes
from fastrt.data.checks.columns import unfit_columns
from fastrt.data.checks.frequencies import as_frequencies
from fastrt.data.checks.piles import sample_limits
from fastrt.data.checks.responses import examine_responses
from fastrt.data.checks.sketch import Sketch, sketch
from fastrt.data.checks.stops import wanted
from fastrt.data.checks.survey import survey
from fastrt.data.checks.untimed import leave_out_unseen
from fastrt.data.core import Data, Kind
from fastrt.data.seconds import Seconds, by_item
from fastrt.runtime.arrays import Floats
from fastrt.runtime.blocks import Blocks


class Verdict(NamedTuple):
    blocks: Blocks[Data]  # what the model is to be fitted to
    set_aside: dict[str, str]  # items, and why
    notes: list[str]
    counted: bool = False  # whether the weights turned out to be frequencies
    limits: Floats | None = None  # of the times, by item: inf for none, and NaN where unknown


def _check_values(found: Sketch) -> None:
    checks = {"constant": rows.check_constant, "clock": rows.check_clock, "codes": check_codes}
    for name, check in checks.items():
        if wanted(name, found.as_is):
            check(found)


def examine_scored(found: Sketch, beta: Floats) -> None:
    """The checks on times that were scored with a bank, whose β for the probe's items is given."""
    _check_values(found)
    if wanted("units", found.as_is):
        units.check_against_bank(found)
        units.check_rows(found)
        expected = dict(zip(found.probe.names, beta.tolist(), strict=True))
        units.check_columns(found, expected=expected)


def _sketch(block: Data) -> tuple[Sketch]:
    return (sketch(block, survey(block, with_products=False)),)


def _examine_times(blocks: Blocks[Data], stated: Floats) -> Verdict:
    if blocks.single:  # The fit starts from the same pass.
        block = next(iter(blocks))
        blocks = Blocks([block.with_survey(survey(block))])
    found: Sketch = blocks.total(_sketch)[0]
    limits = sample_limits(blocks, found, stated)
    if "all" in found.as_is:
        return Verdict(blocks, {}, [], limits=limits)
    if np.isfinite(limits).any():
        found = replace(found, limits=frozenset(limits.tolist()))
    if wanted("scores", found.as_is):
        rows.check_scores(found)
    _check_values(found)
    if wanted("units", found.as_is):
        units.check_rows(found)
    set_aside = unfit_columns(found, found.as_is, limits)
    if wanted("units", found.as_is):
        units.check_columns(found, set_aside)
    return Verdict(blocks, set_aside, [], limits=limits)


def examine(
    blocks: Blocks[Data],
    kind: Kind,
    names: list[str],
    as_is: tuple[str, ...],
    timed: bool,
    weighted: bool,
    time_limit: Seconds,
) -> Verdict:
    """Examine one measure before its model is fitted. `timed` says that the blocks hold times."""
    if kind == "times":
        return _examine_times(blocks, by_item("time_limit", time_limit, names))
    if "all" in as_is:
        return Verdict(blocks, {}, [])
    blocks, notes = leave_out_unseen(blocks, as_is) if timed else (blocks, [])
    table = as_frequencies(next(iter(blocks))) if weighted and blocks.single else None
    counted = table is not None and table.counts_were_weights
    if counted:
        blocks = Blocks([table])
        notes.append("Each pattern has one row, so the whole weights were read as frequencies.")
    return Verdict(blocks, examine_responses(blocks, names, as_is), notes, counted)
