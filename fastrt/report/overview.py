"""What a report's chapters are written from. Each person is scored once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastrt.data.core import Data, Kind
from fastrt.data.persons import join_columns
from fastrt.data.results import Table, row_numbers
from fastrt.data.tally import Count
from fastrt.errors import InputError, listing
from fastrt.io.inputs import scorable
from fastrt.model.bank import ItemBank
from fastrt.report.request import Request, most_shown
from fastrt.report.selection import Selection, Wanted, lowest, select
from fastrt.runtime.arrays import Bools, Floats, Ints
from fastrt.runtime.blocks import Blocks
from fastrt.scoring import Run, Settings
from fastrt.scoring.scores import Prepared
from fastrt.timing.limits import with_limits

if TYPE_CHECKING:
    from fastrt.investigation.groundwork import Groundwork
    from fastrt.investigation.tables import Findings, Tables

# How the names of the columns start that are kept for every person.
_OF_EVERYONE = ("tau", "theta", "raw", "scaled", "level", "pv", "any_", "rapid_", "n_times")


class Records(NamedTuple):
    """Some persons' data, and their rows of the table of `score --screen`."""

    data: Data
    scores: Any


class Shown(NamedTuple):
    """The persons who get a view: the included, and then the flagged by their `any_p`."""

    data: Data  # with IDs, which are row numbers if the source has none
    scores: Any
    rows: Ints  # in the sitting
    included: Bools
    most: int  # the cap


class Everyone(NamedTuple):
    """By row of the sitting."""

    scores: Any  # Arrow: speeds, abilities, reported scores, draws, `any_` and `rapid_`
    group: Any  # Arrow text, or None
    frequencies: Floats
    mass: Floats  # frequency times sampling weight


class Review(NamedTuple):
    findings: "Findings"
    tables: "Tables"


@dataclass(frozen=True)
class Overview:
    request: Request
    run: Run  # its settings, ledger and totals; the flags include similarity
    blocks: Blocks[Data]  # for further passes; they state their time limits
    own_bank: bool  # whether it was calibrated on these persons, so that nothing can drift
    kinds: list[Kind]
    items: Ints  # the bank's numbers of the items that were read, as the page lists them
    everyone: Everyone
    sample: Records  # evenly spaced persons
    ends: dict[str, Data]  # likewise, the times of "warm_up", "speeded" and "others"
    flagged: Count  # persons with at least one flag or in a pair, shown or not
    shown: Shown | None  # None in an anonymous report
    review: Review | None  # None where pairs and leaks were not looked for
    centres: Table | None  # `investigate`'s table of groups
    notes: list[str]  # on the bank and on how it was applied

    @property
    def bank(self) -> ItemBank:
        return self.run.bank

    @property
    def judges_ends(self) -> bool:
        """Whether anyone could have been found to warm up or to be speeded."""
        has_cutoffs = self.run.settings.model_nulls or bool(self.bank.nulls.get("closing"))
        return "times" in self.kinds and self.sample.data.order_known and has_cutoffs


class _Size(NamedTuple):
    rows: int
    persons: int
    cells: int
    longest: int
    has_ids: bool
    kinds: list[Kind]


def _size(block: Data, bank: ItemBank) -> _Size:
    measures = [block.cells(kind) for kind in block.kinds]
    cells, longest = max(own.values.size for own in measures), max(own.longest for own in measures)
    persons = Count.of(block).persons
    return _Size(len(block), persons, cells, longest, block.ids is not None, scorable(block, bank))


def _numbered(blocks: Blocks[Data]) -> Iterator[Data]:
    first = 1
    for block in blocks:
        yield replace(block, ids=row_numbers(first, len(block)))
        first += len(block)


def _groundwork(
    data: Data, bank: ItemBank, own_bank: bool, settings: Settings, request: Request, client: Any
) -> "Groundwork":
    from fastrt.investigation.groundwork import Scope, groundwork

    scope = Scope(
        settings.level, True, request.within_groups, True, settings.model_nulls, request.show
    )
    scope.check_group(data.group)
    return groundwork(data, bank, not own_bank, settings.compromised, scope, client)


def _narrowed(table: Any, kept: int) -> Any:
    """The columns that are needed of everyone, in half the memory."""
    names = table.column_names[1 : table.num_columns - kept]
    table = table.select([name for name in names if name.startswith(_OF_EVERYONE)])
    narrow = [
        own.with_type(pa.float32()) if own.type == pa.float64() and own.name != "any_p" else own
        for own in table.schema
    ]
    return table.cast(pa.schema(narrow), safe=False)


def _everyone(scores: Any, selected: list[Selection]) -> Everyone:
    own = {
        name: join_columns([part.by_person[name] for part in selected])
        for name in selected[0].by_person
    }
    frequencies = own.get("counts", np.ones(len(scores)))
    mass = frequencies * own["weights"] if "weights" in own else frequencies
    return Everyone(scores, own.get("group"), frequencies, mass)


def _shown(scores: Any, selected: list[Selection], firsts: Ints, wanted: Wanted) -> Shown:
    ranks = np.concatenate([part.ranks for part in selected])
    rows = np.concatenate([p.shown_rows + first for p, first in zip(selected, firsts, strict=True)])
    top = lowest(ranks, wanted.most_shown)
    scores, data = scores.take(top), Data.stack([part.shown for part in selected]).take(top)
    data = replace(data, ids=scores.column(0).combine_chunks())
    if lacking := set(wanted.include).difference(data.persons):
        raise InputError(
            f"--include names persons who are not in the data: {listing(sorted(lacking))}."
        )
    return Shown(data, scores, rows[top], ranks[top] < 0, wanted.most_shown)


def _centres(run: Run, everyone: Everyone, review: Review | None) -> Table | None:
    if everyone.group is None:
        return None
    if review is not None:
        return review.tables.groups
    from fastrt.investigation.tables import group_columns

    any_p, no_cluster = everyone.scores["any_p"].to_numpy(), np.zeros(len(everyone.mass), int)
    persons = everyone.group, any_p, everyone.frequencies, no_cluster
    return Table(group_columns(run.totals.rates["group"].table(), *persons, run.settings.level), [])


def _items_read(run: Run) -> Ints:
    numbers = run.bank.numbers(run.ledger.items)
    return np.sort(numbers[numbers >= 0]) if (numbers >= 0).any() else np.arange(len(run.bank))


def overview(prepared: Prepared, own_bank: bool, settings: Settings, request: Request) -> Overview:
    """`prepared` has blocks for many passes."""
    blocks, bank, notes = prepared
    sizes, laid = list(blocks.map(_size, bank)), None
    rows, persons, cells = (sum(column) for column in list(zip(*sizes, strict=True))[:3])
    if request.include and not sizes[0].has_ids:
        blocks = Blocks(_numbered(blocks)).keep()
    if request.investigates(rows, cells):
        client, whole = getattr(blocks, "client", None), Data.stack(list(blocks))
        laid = _groundwork(whole, bank, own_bank, settings, request, client)
        blocks, bank, notes = Blocks([whole]), laid.bank, notes + laid.notes
        settings = replace(settings, compromised=laid.suspected)
    most = 0 if request.anonymous else most_shown(max(size.longest for size in sizes))
    wanted = Wanted(persons, most, request.include, laid and laid.similarity.cluster > 0)
    run = Run(
        bank,
        settings,
        lambda n: request.show(f"Scoring: {n:,} persons"),
        laid and laid.similarity.p,
    )
    narrow, of_sample, of_shown = [], [], []
    for table in run.tables(blocks, partial(select, wanted=wanted)):
        part = run.inspections[-1]
        narrow.append(_narrowed(table, len(part.sample.kept)))
        of_sample.append(table.take(part.sample_rows))
        of_shown.append(table.take(part.shown_rows))
    selected, review = run.inspections, None
    if laid is not None:
        from fastrt.investigation.tables import tabulate

        findings = laid.findings(selected[0].screening)
        review = Review(findings, tabulate(findings, bank.names))
    firsts = np.cumsum([0, *map(len, narrow[:-1])])
    everyone = _everyone(pa.concat_tables(narrow), selected)
    limited = with_limits(blocks, bank)
    return Overview(
        request=request,
        run=run,
        blocks=limited.keep() if blocks.single else limited,
        own_bank=own_bank,
        kinds=sizes[0].kinds,
        items=_items_read(run),
        everyone=everyone,
        sample=Records(Data.stack([p.sample for p in selected]), pa.concat_tables(of_sample)),
        ends={name: Data.stack([p.ends[name] for p in selected]) for name in selected[0].ends},
        flagged=sum((part.flagged for part in selected), Count()),
        shown=_shown(pa.concat_tables(of_shown), selected, firsts, wanted) if most else None,
        review=review,
        centres=_centres(run, everyone, review),
        notes=notes,
    )
