"""Which family each item has, which codes its scores have, and the errors for other codes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple, NoReturn

import numpy as np

from fastrt.choices import MAX_CATEGORIES, MAX_CODE
from fastrt.data.cells import Cells
from fastrt.data.checks.stops import stop, wanted
from fastrt.data.core import Data
from fastrt.errors import InputError, check_choice, listing
from fastrt.estimation.anchors import Anchoring
from fastrt.estimation.sample import Sample
from fastrt.irt.kernels.codes import UNKNOWN, count_codes, look_up_scores
from fastrt.model.bank import ItemBank
from fastrt.model.families import DEFAULT, FAMILIES
from fastrt.model.items import Shape
from fastrt.model.responses import BINARY, Categories
from fastrt.runtime.arrays import Bools, Floats, Ints, frozen
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.compile import parts_for

_AS_MISSING = (
    "If it marks omitted answers, pass it to --missing-responses (missing_responses in read)."
)
_AS_SCORES = (
    "For partial credit pass --model partial, and for ratings --model graded (model in Python). "
    "For chosen options pass --key."
)
_FROM_ONE = (
    "If the ratings start at 1 and the bank is from a parameter table, read that with "
    "--lowest-code 1 (lowest_code in from_table). "
)
# Above a gap, codes from here on look like the usual ones for "refused" or "omitted".
_LEAST_MISSING_CODE = 7


_shape = cache(Shape)  # Making one for each item shows in a small fit.


class Coding(NamedTuple):
    """By item."""

    models: list[str]
    categories: list[Categories]

    @property
    def shapes(self) -> list[Shape]:
        return list(map(_shape, self.models, map(len, self.categories)))


class Lookup(NamedTuple):
    """By item."""

    scores: Ints  # by code, after a column for no answer
    categories: Sequence[Categories]
    unchanged: int  # the highest code up to which every item's codes are its scores


def models_of(model: str | Mapping[object, str], names: list[str]) -> list[str]:
    """One family for all items, or a mapping from names, patterns or ranges, and 2PL elsewhere."""
    if not isinstance(model, Mapping):
        check_choice("model", model, FAMILIES)
        return [model] * len(names)
    from fastrt.io.selection import select_items

    chosen: dict[str, str] = {}
    for given, family in model.items():
        check_choice("model", family, FAMILIES)
        for name in select_items([str(given)], names, "--model"):
            if chosen.setdefault(name, family) != family:
                raise InputError(f"--model gives item {name!r} both {chosen[name]} and {family}.")
    return [chosen.get(name, DEFAULT) for name in names]


def lookup_of(categories: Sequence[Categories], ignored: Sequence[bool]) -> Lookup:
    """Any code is no answer to an item that is `ignored`."""
    rows = {own: row for row, own in enumerate(dict.fromkeys(categories), 1)}
    table = np.full((len(rows) + 1, MAX_CODE + 2), UNKNOWN, np.int8)
    table[0] = table[:, 0] = -1
    for own, row in rows.items():
        table[row, np.add(own, 1)] = np.arange(len(own))
    picked = [0 if skip else rows[own] for own, skip in zip(categories, ignored, strict=True)]
    same = (table[np.unique([*picked, 0])[1:], 1:] == np.arange(MAX_CODE + 1)).all(axis=0)
    return Lookup(frozen(table[picked]), categories, int(np.append(same, False).argmin()) - 1)


def _refuse(block: Data, cells: Cells, wrong: Ints, known: Categories, stored: bool) -> NoReturn:
    row, item, _ = cells.place(wrong == UNKNOWN)
    others = np.unique(cells.values[(wrong == UNKNOWN) & (cells.items == item)]).tolist()
    found, place = ", ".join(map(str, others[:6])), block.places(cells)(row, item)
    if block.ids is None and block.source:  # Rows are counted within a block.
        place = f"{block.source}, item {cells.names[item]!r}"
    if stored:
        from_one = _FROM_ONE if len(known) > 2 and known[0] == 0 and len(known) in others else ""
        raise InputError(
            f"{place}: the bank knows the codes {', '.join(map(str, known))}, but this item also "
            f"has {found}. {from_one}{_AS_MISSING} If it is a score, calibrate on data that have "
            "it, or recode it as a neighbouring one. For chosen options pass --key."
        )
    remedies = (
        (_AS_SCORES, _AS_MISSING) if others[0] < _LEAST_MISSING_CODE else (_AS_MISSING, _AS_SCORES)
    )
    raise InputError(
        f"{place}: this model takes responses of 0 and 1, but this item also has {found}. "
        + " ".join(remedies)
    )


def scored(block: Data, lookup: Lookup, stored: bool = True) -> Data:
    """The block with scores for its codes. `stored` says that the codes are a bank's."""
    cells = block.cells("responses")
    if cells.values.max(initial=-1) <= lookup.unchanged:
        return block
    scores = np.empty(cells.values.size, np.int8)
    look_up_scores(parts_for(len(scores), 1 << 18), cells.layout(), lookup.scores, scores)
    found = cells.holding(scores)
    if scores.min() == UNKNOWN:
        item = cells.place(found.values == UNKNOWN)[1]
        _refuse(block, cells, found.values, lookup.categories[item], stored)
    return replace(block, responses=found)


def _zeros_and_answers(block: Data, assumed: Bools) -> tuple[int, int]:
    """On the items whose codes are `assumed` to start at 0."""
    cells = block.cells("responses")
    codes = cells.values[..., assumed[cells.items]]
    return int((codes == 0).sum()), int((codes >= 0).sum())


def _check_lowest_code(zeros: int, answers: int) -> None:
    if answers and not zeros:
        raise InputError(
            "The parameter table does not say how scores are coded, and no item of more than two "
            "scores has a 0 in these data. Read the table with --lowest-code 1 if the ratings "
            "start at 1, or --lowest-code 0 if they start at 0 (lowest_code in from_table)."
        )


def _assumed_in(block: Data, bank: ItemBank) -> tuple[int, int]:
    """`_zeros_and_answers`, unless the block has a code that the bank does not know."""
    if block.responses is None:
        return 0, 0
    _looked_up(block, bank)
    model, matched = bank.responses, bank.match(block.cells("responses"), "responses")
    return _zeros_and_answers(block, (model.assumed & model.used)[matched])


def settle_codes(blocks: Blocks[Data], bank: ItemBank) -> tuple[Blocks[Data], ItemBank]:
    """Let a whole sitting show that the codes start at 0, so that each block need not."""
    blocks = blocks.keep()
    _check_lowest_code(*blocks.total(_assumed_in, bank.without_unscored()))
    return blocks, bank.replace(categories=bank.categories)


def bank_scores(block: Data, bank: ItemBank) -> Data:
    """The block with the scores that the bank gives its codes."""
    bank.population.check_one_trait()
    if bank.responses.assumed.any():
        _check_lowest_code(*_assumed_in(block, bank))
    return _looked_up(block, bank)


def _looked_up(block: Data, bank: ItemBank) -> Data:
    matched, model = bank.match(block.cells("responses"), "responses"), bank.responses

    def make() -> Lookup:
        rows = np.arange(len(bank))[matched].tolist()
        return lookup_of([model.categories[row] for row in rows], (~model.used[matched]).tolist())

    key = None if isinstance(matched, slice) else matched.tobytes()
    return scored(block, bank.remember(("lookup", key), make))


def _highest(block: Data) -> tuple[list[int]]:
    return ([int(block.cells("responses").values.max(initial=0))],)


def _code_counts(block: Data) -> tuple[Floats]:
    cells = block.cells("responses")
    counts = np.zeros((len(cells.names), MAX_CODE + 2))
    count_codes(cells.layout(), frozen(block.mass()), counts)
    return (counts,)


def _check_gap(seen: Ints, names: list[str]) -> None:
    """`seen` is by item and code."""
    codes, widest = np.flatnonzero(seen.any(axis=0)).tolist(), 1
    for rank, (lower, upper) in enumerate(pairwise(codes)):
        if rank and upper - lower > widest and upper >= _LEAST_MISSING_CODE:
            items = listing((names[item] for item in np.flatnonzero(seen[:, upper])), 3)
            raise stop(
                "codes",
                f"The response {upper} (items {items}) stands apart from the scores {codes[0]} to "
                f"{lower}, as a code does. {_AS_MISSING}",
            )
        widest = max(widest, upper - lower)


def _observed_categories(sample: Sample, free: Ints) -> list[Categories]:
    seen = sample.blocks.total(_code_counts)[0][free, 1:] > 0
    names = [sample.names[item] for item in free]
    if (counts := seen.sum(axis=1)).max() > MAX_CATEGORIES:
        raise InputError(
            f"Item {names[counts.argmax()]!r} has {counts.max()} different scores, and the limit "
            f"is {MAX_CATEGORIES}. Group them into fewer, or leave the item out with --exclude."
        )
    if wanted("codes", sample.as_is):
        _check_gap(seen, names)
    found = [tuple(np.flatnonzero(own).tolist()) for own in seen]
    # An item with one code has no second category to name.
    return [
        own if len(own) > 1 else BINARY if own in ((), (0,)) else (own[0] - 1, own[0])
        for own in found
    ]


def code_sample(sample: Sample, models: list[str], anchoring: Anchoring | None) -> Coding:
    """Find each item's categories, and give the sample scores for its codes.

    Anchors keep the family and the categories that their bank has.
    """
    coding, held = Coding(list(models), [BINARY] * len(models)), np.zeros(len(models), bool)
    if anchoring is not None:
        held, stored = anchoring.rows >= 0, anchoring.bank.responses
        for item, row in zip(np.flatnonzero(held), anchoring.rows[held], strict=True):
            coding.models[item], coding.categories[item] = (
                stored.models[row],
                stored.categories[row],
            )
    if all(FAMILIES[model].binary for model in set(coding.models)):
        if set(coding.categories) == {BINARY} and max(sample.blocks.total(_highest)[0]) <= 1:
            return coding
    elif len(
        free := np.flatnonzero(~held & [not FAMILIES[model].binary for model in coding.models])
    ):
        for item, own in zip(free, _observed_categories(sample, free), strict=True):
            coding.categories[item] = own
    ignored = [name in sample.set_aside for name in sample.names]
    if anchoring is not None:
        anchors_alone = lookup_of(coding.categories, (~held).tolist())
        sample.blocks.total(_check_codes, anchors_alone)
        if (assumed := held & anchoring.bank.responses.assumed[anchoring.rows]).any():
            _check_lowest_code(*sample.blocks.total(_zeros_and_answers, assumed))
    lookup = lookup_of(coding.categories, ignored)
    sample.blocks = sample.blocks.map(_with_weight).map(scored, lookup, False).keep()
    return coding


def _check_codes(block: Data, lookup: Lookup) -> tuple[int]:
    return (len(scored(block, lookup)),)


def _with_weight(block: Data) -> Data:
    """Rows that count for nothing may have codes that nobody else has."""
    mass = block.mass()
    return block if mass.all() else block.take(np.flatnonzero(mass))
