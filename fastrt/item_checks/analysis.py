"""Classical item analysis: difficulty, discrimination, distractors and a check of the key."""

from typing import Any

import numpy as np

from fastrt.data.core import Data, united
from fastrt.data.results import Table, immutable
from fastrt.errors import InputError, counted, listing
from fastrt.io.inputs import check_bank, kept_blocks
from fastrt.io.ledger import Ledger
from fastrt.item_checks.classical import Scores, classical
from fastrt.item_checks.medians import median_times
from fastrt.item_checks.reliability import (
    Figure,
    complete_alpha,
    marginal_reliability,
    pairwise_alpha,
)
from fastrt.model.bank import ItemBank
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.threads import serial_blas


@immutable
class ItemAnalysis(Table):
    """A table by item. The summary says why `alpha` or `reliability` is None."""

    distractors: Table | None  # by item and option, where there is a key
    alpha: float | None
    reliability: float | None


def _contents(block: Data) -> tuple[list[list[str]], list[bool], list[int]]:
    cells = block.cells("responses")
    return [cells.names], [block.times is not None], [int(cells.values.max(initial=0))]


def _key_note(better: dict[str, str], names: list[str]) -> str:
    if not better:
        return "No option is clearly better than its item's key."
    pairs = listing(f"{name}: {better[name]}" for name in names if name in better)
    return f"Check the key of {counted(len(better), 'item')}; abler persons chose {pairs}."


def _alpha(blocks: Blocks[Data], numbers: dict[str, int], sums: Scores, persons: float) -> Figure:
    used = np.flatnonzero(sums.weight > 0)
    if len(used) < 2:
        return Figure(None, "it needs two items with answers")
    if np.allclose(sums.weight[used], persons, rtol=1e-10, atol=0):
        variances = sums.second / sums.weight - (sums.first / sums.weight) ** 2
        return complete_alpha(blocks, variances[used])
    return pairwise_alpha(blocks, numbers, used)


@serial_blas
@np.errstate(divide="ignore", invalid="ignore")
def item_analysis(data: Any, bank: ItemBank | None = None, **options: Any) -> ItemAnalysis:
    """Each item's difficulty, correlation with the rest of the test, median time and key.

    `.reliability` is under `bank`, or else under a 2PL or graded model that is fitted here.
    `data` and `options` are as in `calibrate`.
    """
    if bank is not None:
        check_bank(bank)
    ledger = Ledger()
    blocks = kept_blocks(data, options, bank, ledger, scores=True)
    named, timed, highest = blocks.total(_contents)
    names, key = united(named), ledger.key
    found = classical(blocks, names, key)
    if not found.persons > 0:
        raise InputError("Nobody has answered any item.")
    numbers, scores, telling = found.rest_score.numbers, found.scores, found.telling
    columns: dict[str, Any] = {
        "item": names,
        "n": scores.answers.round().astype(int),
        "difficulty": scores.first / scores.weight,
        "item_rest": found.rests.correlation(),
    }
    if all(timed):
        columns["median_time"] = median_times(blocks, numbers)
    alpha = _alpha(blocks, numbers, scores, found.persons)
    if bank is None and not telling and alpha.value is None:
        # One adaptive sitting hardly determines the slopes, so a fit would understate it.
        reliability = Figure(None, "these data cannot tell it alone, so pass their bank")
    else:
        reliability = marginal_reliability(blocks, bank, "2pl" if max(highest) <= 1 else "graded")
    notes = [*ledger.summary(), alpha.line("Alpha"), reliability.line("Marginal reliability")]
    if not telling:
        notes.append("Most items hardly correlate with the rest, as in an adaptive test.")
    elif (
        alpha.value is not None and max(highest) > 1 and (against := columns["item_rest"] < 0).any()
    ):
        notes.append(
            "Alpha takes the codes as typed, so items that run against the rest lower it: "
            f"{listing(np.array(names)[against])}. If so meant, go by the marginal reliability."
        )
    if key:
        columns["key"] = ["|".join(key[name]) for name in names]
        columns["proposed_key"] = [found.better.get(name) for name in names]
        notes.append(
            _key_note(found.better, names) if telling else "So the key could not be checked."
        )
    return ItemAnalysis(columns, notes, found.distractors, alpha.value, reliability.value)
