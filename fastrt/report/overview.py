"""Everything that a report shows, gathered from blocks in bounded memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrt.arrays import Floats
from fastrt.bank import ItemBank
from fastrt.blocks import Blocks
from fastrt.data import Data, Kind
from fastrt.errors import InputError
from fastrt.inputs import scorable
from fastrt.irt.fit import fit_2pl
from fastrt.item_checks import item_drift, item_fit
from fastrt.results import Table
from fastrt.scoring import Run, Settings, score_block
from fastrt.screening.persons import TESTS

SAMPLE = 20_000
UNUSUAL = 8
GROUPS = ("warm_up", "speeded")
# Bias corrections are of interest up to this many persons, and quick up to this many items.
_SMALL_SAMPLE, _SHORT_TEST = 1000, 100


@dataclass
class Overview:
    run: Run
    kinds: list[Kind]
    flagged: int  # persons with any flag
    group_sizes: dict[str, int]
    reliability: dict[str, float]
    sample: Data  # evenly spaced persons
    groups: dict[str, Data]  # likewise, from each of GROUPS and from the others
    unusual: Data
    unusual_scores: list[dict[str, Any]]
    fit: Table
    drift: Table | None
    corrections: dict[str, ItemBank]
    notes: list[str]


def _surprise(table: Any) -> Floats:
    """The sum of −log p over the tests."""
    columns = (table[f"{test}_p"].to_numpy() for test in TESTS if f"{test}_p" in table.column_names)
    return np.nansum([-np.log(np.maximum(p, 1e-300)) for p in columns], axis=0)


def _select(block: Data, bank: ItemBank, settings: Settings, steps: dict[str, int]) -> Any:
    table = score_block(block, bank, settings).table
    members = {"sample": np.ones(len(block), bool)}
    if GROUPS[0] in table.column_names:
        members |= {group: table[group].to_numpy() for group in GROUPS}
        members["others"] = ~(members[GROUPS[0]] | members[GROUPS[1]])
    chosen = {
        name: block.take(np.flatnonzero(own)[:: steps[name]]) for name, own in members.items()
    }
    top = np.argsort(-_surprise(table), kind="stable")[:UNUSUAL]
    return chosen, block.take(top), table.take(top), top, len(block)


def _unusual(selected: list[Any]) -> tuple[Data, list[dict[str, Any]]]:
    import pyarrow as pa

    _, blocks, tables, rows, sizes = zip(*selected, strict=True)
    numbers = np.concatenate(
        [own + first for own, first in zip(rows, np.cumsum([1, *sizes]), strict=False)]
    )
    table = pa.concat_tables(tables)
    top = np.argsort(-_surprise(table), kind="stable")[:UNUSUAL]
    data = Data.stack(blocks).take(top)
    names = [f"Row {number}" for number in numbers[top]] if data.ids is None else data.persons
    return data, [
        {"name": n, **row} for n, row in zip(names, table.take(top).to_pylist(), strict=True)
    ]


def _corrections(blocks: Blocks[Data], notes: list[str]) -> dict[str, ItemBank]:
    banks = {}
    for name in ("ML", "eRBM", "iRBM", "iRBMp"):
        try:
            fit = fit_2pl(blocks, name.lower())
        except InputError:
            continue
        if fit.converged:
            banks[name] = fit.bank
        else:
            notes.append(f"{name} has no valid estimate on these data.")
    return banks


def overview(
    blocks: Blocks[Data],
    bank: ItemBank,
    own_bank: bool,
    settings: Settings,
    on_rows: Callable[[int], None] | None,
) -> Overview:
    """`own_bank` says that the bank was calibrated on these blocks, so that nothing can drift."""
    run, flagged, sizes = Run(bank, settings, on_rows), 0, dict.fromkeys(GROUPS, 0)
    moments = {"tau": np.zeros(4), "theta": np.zeros(4)}
    for table in run.tables(blocks):
        names = table.column_names[1:]
        flagged += int(np.any([table[n].to_numpy() for n in names if n.endswith("_flag")], 0).sum())
        for group in sizes.keys() & names:
            sizes[group] += int(table[group].to_numpy().sum())
        for name in moments.keys() & names:
            value, error = table[name].to_numpy(), table[f"{name}_se"].to_numpy()
            moments[name] += np.nansum([np.isfinite(value), value, value**2, error**2], axis=1)
    reliability = {}
    for name, (count, total, squares, errors) in moments.items():
        if count > 1 and (spread := squares - total**2 / count) > 0:
            shrunk = name == "theta" and settings.ability_method in ("eap", "map")
            reliability[name] = max(
                spread / (spread + errors) if shrunk else 1 - errors / spread, 0
            )

    persons, kinds = run.ledger.persons, next(iter(blocks.map(scorable, bank)))
    steps = {
        name: size // SAMPLE + 1
        for name, size in {**sizes, "sample": persons, "others": persons}.items()
    }
    selected = list(blocks.map(_select, bank, settings, steps))
    groups = {name: Data.stack([part[0][name] for part in selected]) for name in selected[0][0]}
    drift, corrections, notes = None, {}, []
    if not own_bank:
        try:
            drift = item_drift(blocks, bank)
        except InputError as error:
            notes.append(f"Drift could not be checked. {error}")
    if "responses" in kinds and persons <= _SMALL_SAMPLE and len(run.ledger.items) <= _SHORT_TEST:
        corrections = _corrections(blocks, notes)
    sample, fit = groups.pop("sample"), item_fit(blocks, bank)
    return Overview(
        run,
        kinds,
        flagged,
        sizes,
        reliability,
        sample,
        groups,
        *_unusual(selected),
        fit,
        drift,
        corrections,
        notes,
    )
