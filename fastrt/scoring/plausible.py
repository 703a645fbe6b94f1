"""`plausible_values`: draws of ability, from which figures about groups come out unbiased."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastrt.choices import RAPID
from fastrt.data.checks.sketch import Sketch
from fastrt.data.core import Data
from fastrt.data.persons import join_columns
from fastrt.data.rapid import Dropped
from fastrt.data.results import Result, id_column, immutable
from fastrt.errors import InputError, check_choice
from fastrt.io.inputs import check_bank
from fastrt.io.ledger import Ledger, Receipt, receipt
from fastrt.io.sitting import Overrides
from fastrt.irt.plausible import (
    Pending,
    check_draws,
    describe_draws,
    draw_block,
    draw_columns,
    finished,
)
from fastrt.irt.priors import check_joint, robust_speed
from fastrt.irt.rapid import count_dropped, effortful, rapid_notes
from fastrt.irt.streams import Repeats
from fastrt.model.bank import ItemBank
from fastrt.model.rapid import with_thresholds
from fastrt.runtime.arrays import Floats
from fastrt.scoring.scores import prepare, with_covariates
from fastrt.timing.limits import with_limits
from fastrt.timing.speed import examine_with_bank


@immutable
class PlausibleValues(Result):
    """Draws of each person's ability. They describe groups, and are no scores for persons."""

    values: Floats  # persons by draws, and by traits where there are several
    traits: list[str]
    labels: dict[str, Any]  # the IDs and the kept columns
    notes: list[str]

    def columns(self) -> dict[str, Any]:
        return self.labels | draw_columns(self.values, self.traits)

    def summary(self) -> list[str]:
        return list(self.notes)


class _Drawn(NamedTuple):
    draws: Floats | Pending
    labels: dict[str, Any]
    receipt: Receipt
    sketch: Sketch | None
    dropped: Dropped
    notes: list[str]


def _draw(
    block: Data, bank: ItemBank, draws: int, seed: int, use_times: bool, rapid: str
) -> _Drawn:
    counting, dropped = block, Dropped()
    speed = examined = robust_speed(block, bank) if use_times else None
    if rapid == "drop":
        found = effortful(block, bank)
        counting, dropped = found.data, count_dropped(found, bank)
        speed = robust_speed(counting, bank) if use_times else None
        if examined is None and "times" in bank.kinds:  # The thresholds need the bank's unit.
            examined = robust_speed(block, bank)
    return _Drawn(
        draws=draw_block(counting, bank, draws, seed, speed),
        labels=id_column(block) | dict(block.kept),
        receipt=receipt(block),
        sketch=None if examined is None else examined.sketch(),
        dropped=dropped,
        notes=[] if block.responses is None else list(rapid_notes(block, bank, rapid)),
    )


def plausible_values(
    data: Any,
    bank: ItemBank,
    draws: int = 10,
    seed: int = 0,
    *,
    use_times: bool = False,
    rapid: str = "keep",
    rapid_threshold: float | str | Mapping[Any, Any] | None = None,
    **options: Any,
) -> PlausibleValues:
    """Draw each person's ability from its posterior, given their answers, group and covariates.

    `use_times` adds their speed, for a bank from `fit_joint`. The same `seed` gives a person the
    same values, in any order of the rows. `data`, `rapid`, `rapid_threshold` and `options` are as
    in `score`.
    """
    check_bank(bank)
    check_draws("draws", draws, seed)
    check_choice("rapid", rapid, RAPID)
    if use_times:
        check_joint(bank)
    bank = with_thresholds(bank, rapid_threshold)
    blocks, bank, notes = prepare(data, bank, with_covariates(data, options, bank), Overrides(), {})
    blocks = with_limits(blocks, bank) if use_times else blocks
    ledger, repeats, values, labels = Ledger(), Repeats(), [], []
    sketch: Sketch | None = None
    dropped, remarks = Dropped(), dict[str, None]()
    for drawn in blocks.map(_draw, bank, draws, seed, use_times, rapid):
        dropped += drawn.dropped
        remarks |= dict.fromkeys(drawn.notes)
        ledger.add(drawn.receipt)
        values.append(finished(drawn.draws, bank, repeats))
        labels.append(drawn.labels)
        sketch = drawn.sketch if sketch is None else sketch + drawn.sketch
    if not ledger.rows:
        raise InputError("There are no persons.")
    if sketch is not None:
        examine_with_bank(sketch, bank)
    ledger.close()
    notes = [dropped.describe("ability")] * (rapid == "drop") + [*remarks, *notes]
    return PlausibleValues(
        np.concatenate(values),
        list(bank.population.traits),
        {name: join_columns([own[name] for own in labels]) for name in labels[0]},
        [*ledger.summary(), describe_draws(bank, draws, seed, use_times), *notes],
    )
