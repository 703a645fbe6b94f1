"""`compare`: from a sitting to each person's p-value, the pairs and their clusters."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastrt.data.core import Data
from fastrt.data.results import immutable
from fastrt.errors import InputError, check_level, counted, listing
from fastrt.io.inputs import as_data, check_bank
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array, Bools, Floats, Ints
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.cluster import ClusterBlocks
from fastrt.runtime.threads import serial_blas
from fastrt.security.similarity.answers import Answers, gather
from fastrt.security.similarity.chances import Model, fit, unfitted
from fastrt.security.similarity.evidence import Evidence, collect
from fastrt.security.similarity.kernels.tiles import FEWEST_COMMON
from fastrt.security.similarity.pairs import Pairs, clusters, significant
from fastrt.security.similarity.search import PARTNERS, in_crowds
from fastrt.security.similarity.significance import Verdict, judge

MAX_PAIRS = 20_000_000_000  # those of 200,000 persons
FEWEST_PERSONS = 30
# So many persons in rings call for a second pass.
_DISTORTING_SHARE, _DISTORTING_PERSONS = 0.01, 5

Progress = Callable[[int, int], None]


@immutable
class Similarity:
    """By row, but for `pairs` and `notes`. Whoever was compared with nobody has NaN."""

    similarity: Floats  # with the partner, as a normal deviate
    p: Floats
    partner: Ints  # a row, or -1
    cluster: Ints  # from 1, or 0
    pairs: dict[str, Array]  # `first` and `second` are rows
    notes: list[str]


class _Passes:
    """Counts blocks over one or two passes."""

    def __init__(self, on_progress: Progress | None) -> None:
        self._on_progress, self._before = on_progress, 0

    def __call__(self, done: int, total: int) -> None:
        if self._on_progress is not None:
            self._on_progress(self._before + done, self._before + total)
        if done == total:
            self._before += total


def _group_numbers(within: Any, rows: int) -> Ints:
    """In the order of their labels, and -1 for a missing label."""
    if within is None:
        return np.zeros(rows, np.int64)
    if len(within) != rows:
        raise InputError(f"There are {rows:,} rows, but within has {len(within):,} labels.")
    if not isinstance(within, pa.Array | pa.ChunkedArray):
        within = pa.array(within, from_pandas=True)
    labels = within.cast(pa.string())
    known = pc.unique(labels).drop_null().sort()
    return pc.index_in(labels, known).fill_null(-1).to_numpy().astype(np.int64)


def check_size(rows: int, within: Any = None) -> None:
    """Refuse a sitting with too many pairs."""
    groups = _group_numbers(within, rows)
    sizes = np.bincount(groups[groups >= 0])
    if (pairs := int((sizes * (sizes - 1) // 2).sum())) > MAX_PAIRS:
        remedy = (
            "Compare persons only within their centre or session: name its column with --group and "
            "pass --within-groups (within_groups=True), or compare nobody with --no-pairs."
            if within is None
            else "Use smaller groups."
        )
        raise InputError(
            f"{rows:,} persons make {pairs:,} pairs, and the limit is {MAX_PAIRS:,}. {remedy}"
        )


def no_similarity(rows: int, notes: list[str]) -> Similarity:
    whole, real = np.zeros(0, np.int64), np.zeros(0)
    pairs = Pairs(whole, whole, whole, whole, real, real, real)._asdict()
    unknown, zeros = np.full(rows, np.nan), np.zeros(rows, np.int64)
    return Similarity(unknown, unknown, zeros - 1, zeros, pairs, notes)


class _Findings(NamedTuple):
    model: Model
    evidence: Evidence
    verdict: Verdict


def _examine(
    answers: Answers, bank: ItemBank, place: Blocks[Any], on_block: Progress
) -> _Findings | None:
    """None if too few can be compared.

    Rings are kept from setting the standard. A large one bends the options' chances, which hides
    it and makes the others resemble each other.
    """
    rough = unfitted(answers, bank)
    crowds = in_crowds(rough)
    if np.count_nonzero(~crowds) < FEWEST_PERSONS:
        crowds[:] = False

    def against(trusted: Bools) -> _Findings | None:
        model = fit(answers, bank, rough, answers.counts * trusted)
        evidence = collect(answers, model, trusted, crowds, place, on_block)
        if np.count_nonzero(evidence.others[trusted]) < FEWEST_PERSONS:
            return None
        return _Findings(model, evidence, judge(model, evidence, trusted))

    if (found := against(~crowds)) is None:
        return None
    rings = (found.evidence.plain | found.verdict.in_ring) & ~crowds
    distorting = np.count_nonzero(rings) >= max(_DISTORTING_SHARE * len(rings), _DISTORTING_PERSONS)
    if distorting and np.count_nonzero(~crowds & ~rings) >= FEWEST_PERSONS:
        return against(~crowds & ~rings) or found
    return found


def _describe_duplicates(data: Data, answers: Answers) -> list[str]:
    rows = np.flatnonzero(answers.sheet_of >= 0)
    originals = answers.rows[answers.sheet_of[rows]]
    if not (repeated := rows != originals).any():
        return []
    names = data.persons
    copies = zip(rows[repeated], originals[repeated], strict=True)
    examples = listing((f"{names[row]} = {names[original]}" for row, original in copies), 3)
    return [
        f"Taken as duplicated records, not pairs: {counted(repeated.sum(), 'row')} with the same "
        f"answers and times as another ({examples})."
    ]


def _describe(answers: Answers, model: Model, evidence: Evidence, pairs: Pairs) -> list[str]:
    compared, notes = int(np.count_nonzero(evidence.others)), []
    what = "chosen options" if answers.keyed else "scores"
    notes.append(f"Similarity: compared the {what} of {counted(compared, 'person')}.")
    left_out = {
        "rapid": answers.rapid,
        "in runs of guessing or of one pattern": len(answers.sheets.items)
        - len(model.sheets.items),
    }
    if reasons := ", ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count):
        notes.append(f"Answers not compared: {reasons}.")
    alone = int(np.sum(np.append(evidence.others, 0)[answers.sheet_of] == 0))
    if alone:
        notes.append(
            f"No similarity for {counted(alone, 'person')}, without {FEWEST_COMMON} such answers "
            "in common with anyone who was compared."
        )
    if same := int(np.sum(pairs.matches == pairs.common)):
        notes.append(
            f"Every compared answer is the same in {counted(same, 'pair')}: rule out duplicated "
            "records first."
        )
    listed = np.bincount(np.append(pairs.first, pairs.second), minlength=1)
    if listed.max() >= PARTNERS:
        notes.append(f"Pairs are listed only among a person's {PARTNERS} closest partners.")
    return notes


def _by_row(
    answers: Answers, evidence: Evidence, verdict: Verdict, pairs: Pairs, notes: list[str]
) -> Similarity:
    def spread_out(by_sheet: Array, blank: float) -> Array:
        return np.append(np.where(evidence.others > 0, by_sheet, blank), blank)[answers.sheet_of]

    first, second = np.sort(answers.rows[[pairs.first, pairs.second]], axis=0)
    return Similarity(
        similarity=spread_out(evidence.deviates[:, 0] / np.sqrt(evidence.inflation), np.nan),
        p=spread_out(verdict.p, np.nan),
        partner=spread_out(answers.rows[evidence.partners[:, 0]], -1),
        cluster=spread_out(clusters(pairs, len(answers.rows)), 0),
        pairs=pairs._replace(first=first, second=second)._asdict(),
        notes=notes,
    )


@serial_blas
def compare(
    data: Any,
    bank: ItemBank,
    level: float = 0.01,
    *,
    within: Any = None,
    client: Any = None,
    on_progress: Progress | None = None,
) -> Similarity:
    """Compare the answers of every two persons, given their abilities.

    `within` has a label for each row, and only persons with the same label are compared. `client`
    is a Dask client. `on_progress(done, total)` counts blocks; the total doubles if a ring is large
    enough to call for a second pass.
    """
    check_bank(bank)
    data = as_data(data, "responses")
    check_level(level)
    if data.responses is None or "responses" not in bank.kinds:
        return no_similarity(len(data), ["No similarity: it needs responses, and a bank for them."])
    check_size(len(data), within)
    # Several traits are taken as one: the sitting shows what likeness that leaves unexplained.
    bank = (bank.replace(population=None) if bank.population.traits else bank).without_unscored()
    answers = gather(data, bank, _group_numbers(within, len(data)))
    notes = _describe_duplicates(data, answers)
    too_few = (
        f"No similarity: it needs {FEWEST_PERSONS} persons who each have {FEWEST_COMMON} answers "
        "in common with another."
    )
    if len(answers.rows) < FEWEST_PERSONS:
        return no_similarity(len(data), [too_few, *notes])
    place: Blocks[Any] = Blocks([]) if client is None else ClusterBlocks([], client=client)
    if (found := _examine(answers, bank, place, _Passes(on_progress))) is None:
        return no_similarity(len(data), [too_few, *notes])
    model, evidence, verdict = found
    pairs = significant(model, evidence, verdict.single, level)
    notes = [*_describe(answers, model, evidence, pairs), *notes]
    return _by_row(answers, evidence, verdict, pairs, notes)
