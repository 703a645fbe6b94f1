"""One pass of scoring: each block's table, and the totals for the summary."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastrt.choices import ABILITY_METHODS, RAPID, SPEED_METHODS
from fastrt.data.checks.sketch import Sketch
from fastrt.data.core import Data
from fastrt.data.rapid import Dropped
from fastrt.data.results import arrow_columns, arrow_table, kept_name, row_numbers, status_column
from fastrt.data.statuses import CONSTANT_TIMES, WORDS
from fastrt.data.tally import Count, count_statuses
from fastrt.errors import check_choice, counted, listing
from fastrt.io.inputs import scorable
from fastrt.io.ledger import Ledger, Receipt, receipt
from fastrt.irt.ability import check_has_prior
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
from fastrt.model.bank import NEEDS, ItemBank
from fastrt.runtime.arrays import Floats
from fastrt.runtime.blocks import Blocks
from fastrt.scoring.censored import Censored
from fastrt.timing.limits import with_limits
from fastrt.timing.speed import examine_with_bank

if TYPE_CHECKING:
    from fastrt.scoring.reported import Standing
    from fastrt.security.fairness import GroupFlags
    from fastrt.security.persons import Flags, Screen, Screening
    from fastrt.security.statistics import Evidence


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
    model_nulls: bool = False
    raw: bool | None = None
    use_times: bool = False
    plausible: int | None = None
    seed: int = 0
    rapid: str = "keep"

    def __post_init__(self) -> None:
        check_choice("method", self.method, SPEED_METHODS)
        check_choice("ability_method", self.ability_method, ABILITY_METHODS)
        check_choice("rapid", self.rapid, RAPID)
        if self.use_times:
            check_has_prior(self.ability_method)
        if self.plausible is not None:
            check_draws("plausible", self.plausible, self.seed)
        if isinstance(self.compromised, Iterable) and not isinstance(self.compromised, str):
            object.__setattr__(self, "compromised", tuple(self.compromised))


def _merge(into: dict[str, Any], more: dict[str, Any]) -> None:
    for name, value in more.items():
        into[name] = into[name] + value if name in into else value


@dataclass
class Totals:
    """What the summary counts."""

    speeds: dict[str, Count] = field(default_factory=dict)  # by status
    abilities: dict[str, Count] = field(default_factory=dict)
    flags: "dict[str, Flags]" = field(default_factory=dict)  # by test
    groups: dict[str, Count] = field(default_factory=dict)  # warm_up and speeded
    rates: "dict[str, GroupFlags]" = field(default_factory=dict)  # under "group", if there is one
    standings: "dict[str, Standing]" = field(default_factory=dict)  # by measure that has cuts
    censored: dict[str, Censored] = field(default_factory=dict)  # under "times", if any has a limit
    dropped: dict[str, Dropped] = field(default_factory=dict)  # by what they were left out of

    def add(self, other: "Totals") -> None:
        for name, counts in vars(other).items():
            _merge(getattr(self, name), counts)


class Scored(NamedTuple):
    """A block's table, without IDs, and what the summary needs to know of it."""

    table: Any
    closing: dict[str, Any]  # the columns that follow those of screening
    draws: Floats | Pending | None
    kept: dict[str, Any]
    id_column: str
    receipt: Receipt
    totals: Totals
    sketch: Sketch | None
    constants: Counter[float]
    notes: list[str]
    evidence: "Evidence | None"  # until the block is judged
    extra: Any  # the block until it is judged, and then what an `Inspector` gives


# Is given each block's screening, with the block as its data, where that is.
Inspector = Callable[["Screening"], Any]


def _notes(block: Data, bank: ItemBank, settings: Settings) -> Iterator[str]:
    for kind in block.kinds:
        if kind not in bank.kinds:
            yield f"The {kind} were not scored: the bank has no {NEEDS[kind]}."
            continue
        cells = block.cells(kind)
        unused = bank.unused(kind)[bank.match(cells, kind)]
        if unused.any():
            names = listing(cells.names[item] for item in np.flatnonzero(unused))
            yield f"The bank sets aside the {kind} of {names}, so they do not count."
    if block.responses is not None and "responses" in bank.kinds:
        yield from rapid_notes(block, bank, settings.rapid)
    if bank.unscored and block.responses is not None and "responses" in bank.kinds:
        cells = block.cells("responses")
        present = np.array(bank.names)[bank.match(cells, "responses")]
        if pretest := present[np.isin(present, bank.unscored)].tolist():
            yield f"Unscored, so their responses do not count: {listing(pretest)}."
    if block.times and block.order == "names" and (settings.screen or settings.method == "ordered"):
        yield "Without --position, items are taken in the order of their names."


def _measure(
    block: Data, bank: ItemBank, settings: Settings, screen: "Screen | None", inspected: bool
) -> Scored:
    """Everything that needs the cells."""
    kinds, speed, notes = scorable(block, bank), None, list(_notes(block, bank, settings))
    columns, closing = dict[str, Any](), dict[str, Any]()
    totals, sketch, constants = Totals(), None, Counter[float]()
    if "times" in kinds:
        from fastrt.timing.speed import block_speed

        chosen = settings.method, settings.tuning, settings.tol, settings.max_iter
        speed = block_speed(block, bank, *chosen)
        columns = {"n_times": speed.n_items, "tau": speed.tau, "tau_se": speed.se}
        columns |= {"tau_ml": speed.tau_ml, "speed_status": status_column(speed.codes)}
        totals.speeds, sketch = count_statuses(speed.codes, block), speed.sketch()
        if speed.limits is not None:
            totals.censored = {"times": Censored.of(block, bank, speed.limits)}
        if WORDS[CONSTANT_TIMES] in totals.speeds:
            rows = (
                block.cells("times").take(np.flatnonzero(speed.codes == CONSTANT_TIMES)).as_sparse()
            )
            constants.update(np.fmax.reduceat(rows.values, rows.starts[:-1]).tolist())
        if chosen != (Settings.method, Settings.tuning, Settings.tol, Settings.max_iter):
            speed = None
    found = effortful(block, bank) if settings.rapid == "drop" and "responses" in kinds else None
    counting = block if found is None else found.data
    informing, draws = robust_speed(counting, bank) if settings.use_times else None, None
    if settings.plausible:
        draws = draw_block(counting, bank, settings.plausible, settings.seed, informing)
    if "responses" in kinds or settings.use_times:
        from fastrt.scoring.reported import report_ability, report_effortful

        how = bank, settings.ability_method, settings.ability_tuning
        if found is None:
            ability, closing, standing = report_ability(block, *how, settings.raw, informing)
        else:
            unfiltered = robust_speed(block, bank) if settings.use_times else None
            whole = report_ability(block, *how, settings.raw, unfiltered)
            ability, closing, standing = report_effortful(whole, found, *how, informing)
            totals.dropped = {"ability": count_dropped(found, bank)}
        totals.standings = {} if standing is None else {"theta": standing}
        columns |= {"n_responses": ability.n_items} | ability.estimates()
        columns["ability_status"] = status_column(ability.codes)
        totals.abilities = count_statuses(ability.codes, block)
    return Scored(
        table=arrow_table(columns),
        closing=closing,
        draws=draws,
        kept=dict(block.kept or {}),
        id_column=block.id_column,
        receipt=receipt(block),
        totals=totals,
        sketch=sketch,
        constants=constants,
        notes=notes,
        evidence=None if screen is None else screen.gather(block, bank, speed),
        extra=block if inspected else None,
    )


def _judge(
    scored: Scored,
    bank: ItemBank,
    screen: "Screen",
    similarity_p: Floats | None,
    inspector: Inspector | None,
) -> Scored:
    from fastrt.security.fairness import count_by_group

    assert scored.evidence is not None
    screening = screen.judge(scored.evidence, bank)
    if similarity_p is not None:
        screening = screening.with_similarity(similarity_p)
    totals = replace(scored.totals, flags=screening.counts(), groups=screening.group_sizes())
    if (rates := count_by_group(screening)) is not None:
        totals.rates = {"group": rates}
    return scored._replace(
        table=arrow_table(arrow_columns(scored.table) | screening.statistics()),
        totals=totals,
        notes=[*scored.notes, *screening.notes],
        evidence=None,
        extra=inspector and inspector(replace(screening, data=scored.extra)),
    )


class Run:
    """One pass of scoring: its tables, and afterwards its totals.

    A sitting that comes as one block may bring its `similarity_p` to the screening.
    """

    def __init__(
        self,
        bank: ItemBank,
        settings: Settings,
        on_rows: Callable[[int], None] | None = None,
        similarity_p: Floats | None = None,
    ) -> None:
        self._similarity_p = similarity_p
        self.bank, self.settings, self.ledger = bank, settings, Ledger(on_rows)
        self.totals, self.null_notes = Totals(), list[str]()
        self.constants = Counter[float]()
        self.notes: dict[str, None] = {}
        self.inspections: list[Any] = []
        self._id_column, self._repeats = "", Repeats()
        if settings.use_times:
            check_joint(bank)

    def _scored(self, blocks: Blocks[Data], inspector: Inspector | None) -> Blocks[Scored]:
        settings, blocks = self.settings, with_limits(blocks, self.bank)
        if not settings.screen:
            return blocks.map(_measure, self.bank, settings, None, False)
        from fastrt.security.persons import Screen

        screen = Screen(self.bank, settings.level, settings.compromised, settings.model_nulls)
        measured = blocks.map(_measure, self.bank, settings, screen, inspector is not None)
        measured = measured.keep() if screen.fits_nulls else measured
        self.bank, self.null_notes = screen.settle(measured.map(attrgetter("evidence")), self.bank)
        return measured.map(_judge, self.bank, screen, self._similarity_p, inspector)

    def tables(self, blocks: Blocks[Data], inspector: Inspector | None = None) -> Iterator[Any]:
        """Passes over the blocks once. Raises before it ends if the input as a whole is at fault.

        What `inspector` gives for each screened block is collected in `inspections`.
        """
        sketch: Sketch | None = None
        for scored in self._scored(blocks, inspector):
            if inspector is not None:
                self.inspections.append(scored.extra)
            ids, rows, first = scored.receipt.ids, scored.receipt.rows, self.ledger.rows + 1
            if ids is None:
                ids = row_numbers(first, rows)
            self.ledger.add(scored.receipt)
            if scored.sketch is not None:
                sketch = scored.sketch if sketch is None else sketch + scored.sketch
            self.totals.add(scored.totals)
            self.constants += scored.constants
            self.notes |= dict.fromkeys(scored.notes)
            yield self._finished(scored, ids)
        if sketch is not None:
            examine_with_bank(sketch, self.bank)
        self.ledger.close()

    def _finished(self, scored: Scored, ids: Any) -> Any:
        columns = arrow_columns(scored.table) | scored.closing
        if scored.draws is not None:
            values = finished(scored.draws, self.bank, self._repeats)
            columns |= draw_columns(values, self.bank.population.traits)
        taken = scored.id_column in columns
        self._id_column = self._id_column or ("person" if taken else scored.id_column)
        columns = {self._id_column: ids} | columns
        for given, column in scored.kept.items():
            name = kept_name(given, columns)
            if name != given:
                self.notes[f"The kept column {given!r} is named {name!r} in the scores."] = None
            columns[name] = column
        return arrow_table(columns)

    def remarks(self) -> list[str]:
        """What the summary says beyond its counts."""
        constants = [
            f"{counted(rows, 'row')} had the time {value:g} s on every item, and got no speed. "
            "If it is a code, pass it to --missing-times."
            for value, rows in self.constants.most_common(3)
        ]
        return [*constants, *self.notes]

    def _statuses(self, counts: dict[str, Count]) -> Iterator[str]:
        for word in (word for word in WORDS if word in counts and counts[word].persons):
            share = f" ({counts[word].weighted_share(self.ledger.size)})"
            yield f"{counts[word].persons:,} {word}{share if self.ledger.weighted else ''}"

    def summary(self) -> list[str]:
        lines, totals, settings = self.ledger.summary(), self.totals, self.settings
        for measure, method, counts in (
            ("Speed", settings.method, totals.speeds),
            (
                "Ability",
                settings.ability_method + ", with times" * settings.use_times,
                totals.abilities,
            ),
        ):
            if counts:
                lines.append(f"{measure} ({method}): {', '.join(self._statuses(counts))}.")
        for censored in totals.censored.values():
            lines += censored.describe(self.bank)
        lines += [dropped.describe(what) for what, dropped in totals.dropped.items()]
        for standing in totals.standings.values():
            lines += standing.describe(self.bank.rules, self.ledger.weighted)
        if settings.plausible:
            drawn = settings.plausible, settings.seed, settings.use_times
            lines.append(describe_draws(self.bank, *drawn))
        if totals.flags:
            from fastrt.security.persons import describe_flags

            lines.append(describe_flags(totals.flags, settings.level, self.ledger.weighted))
        for rates in totals.rates.values():
            lines += rates.summary()
        return lines + self.null_notes + self.remarks()
