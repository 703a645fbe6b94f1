"""Everything that a report shows, gathered from blocks in bounded memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastrt.data.core import Data, Kind
from fastrt.data.results import Table
from fastrt.data.tally import Count
from fastrt.errors import InputError
from fastrt.io.inputs import scorable
from fastrt.irt.fit import fit_irt
from fastrt.item_checks.changes import bank_error
from fastrt.item_checks.tables import item_tables
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Bools, Floats, Ints
from fastrt.runtime.blocks import Blocks
from fastrt.scoring import Run, Settings
from fastrt.security.persons import GROUPS, TESTS

SAMPLE = 20_000
UNUSUAL = 8
# Bias corrections are of interest up to this many persons, and quick up to this many items.
_SMALL_SAMPLE, _SHORT_TEST = 1000, 100


@dataclass(frozen=True)
class Overview:
    run: Run
    kinds: list[Kind]
    flagged: Count  # persons with any flag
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

    @property
    def judges_ends(self) -> bool:
        """Whether anyone could have been found to warm up or to be speeded."""
        has_cutoffs = self.run.settings.model_nulls or bool(self.run.bank.nulls.get("closing"))
        return "times" in self.kinds and self.sample.order_known and has_cutoffs


def _surprise(table: Any) -> Floats:
    """The sum of −log p over the tests."""
    columns = (table[f"{test}_p"].to_numpy() for test in TESTS if f"{test}_p" in table.column_names)
    return np.nansum([-np.log(np.maximum(p, 1e-300)) for p in columns], axis=0)


class Selection(NamedTuple):
    """A block's part in the overview."""

    samples: dict[str, Data]
    unusual: Data
    unusual_scores: Any
    unusual_rows: Ints
    rows: int
    flagged: Count
    moments: dict[str, Floats]  # weighted sums of 1, the score, its square and its squared error


def _every(block: Data, members: Bools, step: int) -> Data:
    """Every `step`-th of these persons, where a row may stand for several."""
    picks = np.diff(np.ceil((block.mass(0) * members).cumsum() / step), prepend=0)
    rows = np.flatnonzero(picks)
    sample = block.take(rows)
    return sample if block.counts is None else replace(sample, counts=picks[rows])


def _group(block: Data, members: Bools, persons: int) -> Data:
    """The block's share of a group's sample. Each row counts for the members it stands for."""
    size = Count.of(block, members).persons
    step = size * persons // (max(Count.of(block).persons, 1) * SAMPLE) + 1
    sample = _every(block, members, step)
    return replace(sample, counts=sample.mass(0) * size / max(sample.mass(0).sum(), 1))


def _most_unusual(surprise: Floats) -> Ints:
    top = np.argsort(-surprise, kind="stable")[:UNUSUAL]
    return top[surprise[top] > 0]


def _select(block: Data, table: Any, persons: int) -> Selection:
    """`table` holds the block's scores, and `persons` counts those of all blocks."""
    block = block.taken_as_is("all")  # The whole is examined, and its extremes are not typical.
    names = table.column_names
    samples = {"sample": _every(block, np.ones(len(block), bool), persons // SAMPLE + 1)}
    if "warm_up" in names:
        members = {group: table[group].to_numpy() for group in GROUPS}
        members["others"] = ~(members["warm_up"] | members["speeded"])
        samples |= {name: _group(block, own, persons) for name, own in members.items()}
    flags = [table[f"{test}_flag"].to_numpy() for test in TESTS if f"{test}_flag" in names]
    moments = {}
    for name in {"tau", "theta"}.intersection(names):
        value, error = table[name].to_numpy(), table[f"{name}_se"].to_numpy()
        terms = np.array([np.isfinite(value), value, value**2, error**2])
        moments[name] = np.nansum(terms * block.mass(), axis=1)
    top = _most_unusual(_surprise(table) * (block.mass(0) > 0))
    return Selection(
        samples=samples,
        unusual=block.take(top),
        unusual_scores=table.take(top),
        unusual_rows=top,
        rows=len(block),
        flagged=Count.of(block, np.any(flags, axis=0)),
        moments=moments,
    )


def _unusual(selected: list[Selection]) -> tuple[Data, list[dict[str, Any]]]:
    import pyarrow as pa

    firsts = np.cumsum([1, *(part.rows for part in selected)])
    numbers = np.concatenate(
        [part.unusual_rows + first for part, first in zip(selected, firsts, strict=False)]
    )
    table = pa.concat_tables([part.unusual_scores for part in selected])
    top = _most_unusual(_surprise(table))
    data = Data.stack([part.unusual for part in selected]).take(top)
    names = [f"Row {number}" for number in numbers[top]] if data.ids is None else data.persons
    return data, [
        {"name": n, **row} for n, row in zip(names, table.take(top).to_pylist(), strict=True)
    ]


def _reliability(selected: list[Selection], settings: Settings) -> dict[str, float]:
    reliability = {}
    for name in selected[0].moments:
        weight, total, squares, errors = np.sum([part.moments[name] for part in selected], axis=0)
        # Rounding leaves a trace of spread in scores that are all the same.
        if weight and (spread := squares - total**2 / weight) > 1e-12 * squares:
            shrunk = name == "theta" and settings.ability_method in ("eap", "map")
            reliability[name] = max(
                spread / (spread + errors) if shrunk else 1 - errors / spread, 0
            )
    return reliability


def _item_names(block: Data) -> tuple[list[str]]:
    return (list(block.cells("responses").names),)


def _families(blocks: Blocks[Data], bank: ItemBank) -> dict[str, Any]:
    """The options of `fit_irt` that fit these data as the bank was fitted."""
    models = bank.responses.models
    guessing = set(bank.guessing[(np.array(models) == "3pl") & bank.responses.used].tolist())
    fixed = len(guessing) == 1 and not bank_error(bank, "guessing").any()
    model: Any = models[0]
    if len(set(models)) > 1:
        names = list(dict.fromkeys(blocks.total(_item_names)[0]))
        rows = bank.numbers(names)
        rows = rows if (rows >= 0).all() else np.arange(len(names))  # an array's columns
        model = {name: models[row] for name, row in zip(names, rows, strict=True)}
        fixed &= "3pl" in model.values()
    return {"model": model, "guessing": guessing.pop() if fixed else None}


def _corrections(
    blocks: Blocks[Data], bank: ItemBank, own_bank: bool, notes: list[str]
) -> dict[str, ItemBank]:
    banks, families = {}, _families(blocks, bank)
    at_origin = np.flatnonzero(bank.population.mean == 0)
    if own_bank and len(bank.population.groups) > 1 and at_origin.size:
        families["reference"] = bank.population.groups[at_origin[0]]
    for name in ("ML", "eRBM", "iRBM", "iRBMp"):
        try:
            fit = fit_irt(blocks, method=name.lower(), as_is="booklets", **families)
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
    run = Run(bank, settings, on_rows)
    persons = sum(blocks.map(Count.of), Count()).persons
    for _ in run.tables(blocks, partial(_select, persons=persons)):
        pass
    selected, kinds = run.inspections, next(iter(blocks.map(scorable, bank)))
    sizes = {group: count.persons for group, count in run.totals.groups.items()}
    groups = {
        name: Data.stack([part.samples[name] for part in selected]) for name in selected[0].samples
    }
    corrections, notes = {}, list[str]()
    if "responses" in kinds and persons <= _SMALL_SAMPLE and len(run.ledger.items) <= _SHORT_TEST:
        corrections = _corrections(blocks, bank, own_bank, notes)
    items, (unusual, scores) = item_tables(blocks, bank, refit=not own_bank), _unusual(selected)
    return Overview(
        run=run,
        kinds=kinds,
        flagged=sum((part.flagged for part in selected), Count()),
        group_sizes=sizes,
        reliability=_reliability(selected, settings),
        sample=groups.pop("sample"),
        groups=groups,
        unusual=unusual,
        unusual_scores=scores,
        fit=items.fit,
        drift=None if own_bank else items.drift,
        corrections=corrections,
        notes=notes,
    )
