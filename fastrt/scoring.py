"""`score`: every per-person result in one table, block by block."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastrt.arrays import Ints
from fastrt.bank import PAIRS, ItemBank
from fastrt.blocks import Blocks
from fastrt.calibration import calibrate
from fastrt.choices import ABILITY_METHODS, SPEED_METHODS
from fastrt.data import Data
from fastrt.errors import check_choice, counted, listing
from fastrt.inputs import check_bank, scorable
from fastrt.io.ledger import Ledger, Receipt, receipt
from fastrt.results import Table, arrow_table, describe_statuses, status_column
from fastrt.sources import as_blocks, kept_blocks
from fastrt.statuses import CONSTANT_TIMES, WORDS
from fastrt.timing.units import check_unit, off_scale


@dataclass(frozen=True)
class Settings:
    """See `score`."""

    method: str = "bisquare"
    tuning: float | None = None
    tol: float = 1e-4
    max_iter: int = 30
    ability_method: str = "eap"
    ability_tuning: float | None = None
    screen: bool = False
    level: float = 0.01
    compromised: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        check_choice("method", self.method, SPEED_METHODS)
        check_choice("ability_method", self.ability_method, ABILITY_METHODS)


class Scored(NamedTuple):
    """A block's table, without IDs, and what the summary needs to know of it."""

    table: Any
    id_column: str
    receipt: Receipt
    counts: dict[str, Ints]  # statuses by measure, "unit", and flags by test
    constants: Counter[float]
    notes: list[str]


def _notes(block: Data, bank: ItemBank, settings: Settings) -> Iterator[str]:
    for kind in block.kinds:
        if kind not in bank.kinds:
            yield f"The {kind} were not scored: the bank has no {' and '.join(PAIRS[kind])}."
            continue
        cells = block.cells(kind)
        unused = np.isnan(getattr(bank, PAIRS[kind][0])[bank.match(cells, kind)])
        if unused.any():
            names = listing(cells.names[item] for item in np.flatnonzero(unused))
            yield f"The bank sets aside the {kind} of {names}, so they do not count."
    if block.times and not block.order_known and (settings.screen or settings.method == "ordered"):
        yield "Without --position, items are taken in the order of their names."


def score_block(block: Data, bank: ItemBank, settings: Settings) -> Scored:
    kinds, speed, notes = scorable(block, bank), None, list(_notes(block, bank, settings))
    columns: dict[str, Any] = {}
    counts, constants = {}, Counter[float]()
    if "times" in kinds:
        from fastrt.timing.speed import block_speed

        chosen = settings.method, settings.tuning, settings.tol, settings.max_iter
        speed = block_speed(block, bank, *chosen)
        columns = {"n_times": speed.n_items, "tau": speed.tau, "tau_se": speed.se}
        columns |= {"tau_ml": speed.tau_ml, "speed_status": status_column(speed.codes)}
        counts = {
            "Speed": np.bincount(speed.codes, minlength=len(WORDS)),
            "unit": off_scale(speed.tau_ml),
        }
        if counts["Speed"][CONSTANT_TIMES]:
            rows = (
                block.cells("times").take(np.flatnonzero(speed.codes == CONSTANT_TIMES)).as_sparse()
            )
            constants.update(np.fmax.reduceat(rows.values, rows.starts[:-1]).tolist())
        if chosen != (Settings.method, Settings.tuning, Settings.tol, Settings.max_iter):
            speed = None
    if "responses" in kinds:
        from fastrt.irt.ability import estimate_ability

        ability = estimate_ability(
            block, bank, settings.ability_method, tuning=settings.ability_tuning
        )
        columns |= {"n_responses": ability.n_items, "theta": ability.theta, "theta_se": ability.se}
        columns["ability_status"] = status_column(ability.codes)
        counts["Ability"] = np.bincount(ability.codes, minlength=len(WORDS))
    if settings.screen:
        from fastrt.screening.persons import block_screening

        screening = block_screening(block, bank, settings.level, settings.compromised, speed)
        columns, counts = columns | screening.statistics(), counts | screening.counts()
        notes += screening.notes
    return Scored(arrow_table(columns), block.id_column, receipt(block), counts, constants, notes)


class Run:
    """One pass of scoring: its tables, and afterwards its totals."""

    def __init__(
        self, bank: ItemBank, settings: Settings, on_rows: Callable[[int], None] | None = None
    ) -> None:
        self.bank, self.settings, self.ledger = bank, settings, Ledger(on_rows)
        self.counts: dict[str, Any] = defaultdict(int)
        self.constants = Counter[float]()
        self.notes: dict[str, None] = {}

    def tables(self, blocks: Blocks[Data]) -> Iterator[Any]:
        """Raises before it ends if the input as a whole is at fault."""
        units: dict[str, Any] = defaultdict(int)
        name = ""
        for scored in blocks.map(score_block, self.bank, self.settings):
            ids, rows, first = scored.receipt.ids, scored.receipt.rows, self.ledger.persons + 1
            if ids is None:
                ids = pa.array(np.arange(first, first + rows)).cast(pa.string())
            self.ledger.add(scored.receipt)
            if "unit" in scored.counts:
                units[scored.receipt.source] += scored.counts.pop("unit")
            for key, counts in scored.counts.items():
                self.counts[key] += counts
            self.constants += scored.constants
            self.notes |= dict.fromkeys(scored.notes)
            taken = scored.id_column in scored.table.column_names
            name = name or ("person" if taken else scored.id_column)
            yield scored.table.add_column(0, name, ids)
        for source, counts in units.items():
            check_unit(counts, source)
        self.ledger.close()

    @property
    def flags(self) -> dict[str, Ints]:
        return {key: counts for key, counts in self.counts.items() if key.islower()}

    def remarks(self) -> list[str]:
        """What the summary says beyond its counts."""
        constants = [
            f"{counted(rows, 'row')} had the time {value:g} s on every item, and got no speed. "
            "If it is a code, pass it to --missing-times."
            for value, rows in self.constants.most_common(3)
        ]
        return [*constants, *self.notes]

    def summary(self) -> list[str]:
        lines = self.ledger.summary()
        for key, method in (
            ("Speed", self.settings.method),
            ("Ability", self.settings.ability_method),
        ):
            if key in self.counts:
                lines.append(f"{key} ({method}): {describe_statuses(self.counts[key])}.")
        if self.flags:
            from fastrt.screening.persons import describe_flags

            lines.append(describe_flags(self.flags, self.settings.level))
        return lines + self.remarks()


def score(
    data: Any,
    bank: ItemBank | None = None,
    *,
    method: str = "bisquare",
    tuning: float | None = None,
    tol: float = 1e-4,
    max_iter: int = 30,
    ability_method: str = "eap",
    ability_tuning: float | None = None,
    screen: bool = False,
    level: float | None = None,
    compromised: Sequence[Any] | None = None,
    time_method: str = "ml",
    response_method: str = "auto",
    **options: Any,
) -> Table:
    """Speed, ability and, with `screen`, `level` or `compromised`, the screening columns.

    `method`, `tuning`, `tol` and `max_iter` go to `estimate_speed`, and the two `ability_`
    options to `estimate_ability`. Without a bank, the data are calibrated first. `data` and
    `options` are as in `calibrate`.
    """
    screen = screen or level is not None or compromised is not None
    level = Settings.level if level is None else level
    settings = Settings(
        method, tuning, tol, max_iter, ability_method, ability_tuning, screen, level, compromised
    )
    notes = []
    if bank is None:
        data = kept_blocks(data, options)
        bank = calibrate(data, time_method, response_method, nulls=screen)
        notes = bank.notes
    check_bank(bank)
    run = Run(bank, settings)
    table = pa.concat_tables(list(run.tables(as_blocks(data, options, bank))))
    return Table(dict(zip(table.column_names, table.columns, strict=True)), run.summary() + notes)
