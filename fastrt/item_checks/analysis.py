"""Classical item analysis: difficulty, discrimination, distractors and a check of the key."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr

from fastrt.data.answers import OMITTED, SCORED, Key
from fastrt.data.core import Data, united
from fastrt.data.results import Table, immutable
from fastrt.errors import InputError, counted, listing
from fastrt.io.inputs import check_bank, kept_blocks
from fastrt.io.ledger import Ledger
from fastrt.io.selection import natural_order
from fastrt.item_checks.medians import median_times
from fastrt.item_checks.reliability import (
    Figure,
    complete_alpha,
    marginal_reliability,
    pairwise_alpha,
)
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array, Floats
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.threads import serial_blas

# A better key is one that enough persons chose, and whose correlation with the rest score is at
# least `_LEAST`, is `_MARGIN` above the key's, and is significant over all distractors together.
_LEAST_SHARE, _LEAST, _MARGIN, _LEVEL = 0.05, 0.1, 0.05, 0.01


@immutable
class ItemAnalysis(Table):
    """A table by item. The summary says why `alpha` or `reliability` is None."""

    distractors: Table | None  # by item and option, where there is a key
    alpha: float | None
    reliability: float | None


class _Scores(NamedTuple):
    """Sums by item."""

    answers: Floats
    weight: Floats
    first: Floats
    second: Floats


class _Rests(NamedTuple):
    """Sums by item, over the persons who also answered another."""

    weight: Floats
    squared_weight: Floats
    score: Floats
    squared_score: Floats
    rest: Floats
    squared_rest: Floats
    product: Floats

    @property
    def mean(self) -> Floats:
        return self.rest / self.weight

    def correlation(self) -> Floats:
        score = self.score / self.weight
        of_score = self.squared_score / self.weight - score**2
        of_rest = self.squared_rest / self.weight - self.mean**2
        spread = np.where(np.minimum(of_score, of_rest) > 1e-12, of_score * of_rest, np.nan)
        return (self.product / self.weight - score * self.mean) / np.sqrt(spread)


def _contents(block: Data) -> tuple[list[list[str]], list[list[str]], list[bool], list[int]]:
    cells = block.cells("responses")
    labels = [] if block.choices is None else block.choices.labels
    return [cells.names], [labels], [block.times is not None], [int(cells.values.max(initial=0))]


def _chunks(block: Data, numbers: dict[str, int]) -> Iterator[tuple[Data, Array]]:
    """Runs of rows, and the number of each of their items."""
    cells = block.cells("responses")
    own = np.array([numbers[name] for name in cells.names])
    lean = Data(None, cells, weights=block.weights, counts=block.counts, choices=block.choices)
    return ((lean.take(rows), own) for rows in cells.chunks())


def _score_sums(block: Data, numbers: dict[str, int]) -> tuple[Floats, float]:
    """Also the weight of those who answered anything."""
    sums, anything = np.zeros((len(_Scores._fields), len(numbers))), 0.0
    for chunk, own in _chunks(block, numbers):
        cells = chunk.cells("responses")
        count, weight = (cells.observed() * cells.by_row(chunk.mass(power)) for power in (0, 1))
        first = weight * cells.values
        sums[:, own] += [cells.item_sums(t) for t in (count, weight, first, first * cells.values)]
        anything += float(chunk.mass() @ (cells.row_counts(cells.observed()) > 0))
    return sums, anything


def _rest_sums(
    block: Data, numbers: dict[str, int], means: Floats, labels: dict[str, int]
) -> tuple[Floats, Floats]:
    """`_Rests`, and by item and option the count, the weight, and `_Rests`' weight and rest.

    The rest is the mean distance of the other answers from their items' means, so that it does not
    depend on how hard the items were that a person answered.
    """
    sums = np.zeros((len(_Rests._fields), len(numbers)))
    options = np.zeros((4, len(numbers), len(labels)))
    for chunk, own in _chunks(block, numbers):
        cells = chunk.cells("responses")
        seen, scores = cells.observed(), cells.values.astype(float)
        distances = np.where(seen, scores - means[own][cells.items], 0)
        others = cells.by_row(cells.row_counts(seen)) - 1
        totals = cells.by_row(cells.matrix(distances).sum(axis=1))
        rest, paired = (totals - distances) / np.maximum(others, 1), seen & (others > 0)
        weight, squared = (paired * cells.by_row(chunk.mass(power)) for power in (1, 2))
        first, rests = weight * scores, weight * rest
        terms = weight, squared, first, first * scores, rests, rests * rest, first * rest
        sums[:, own] += [cells.item_sums(term) for term in terms]
        if (choices := chunk.choices) is not None:
            places = np.ix_(own, np.array([labels[label] for label in choices.labels], int))
            counts = (seen * cells.by_row(chunk.mass(power)) for power in (0, 1))
            for total, amounts in zip(options, (*counts, weight, rests), strict=True):
                total[places] += choices.sums(amounts)
    return sums, options


def _distractors(
    names: list[str], labels: list[str], key: Key, options: Floats, rests: _Rests, usual: Floats
) -> dict[str, Any]:
    """`usual` is the mean score on each item's rest. Right answers that nobody chose get a row."""
    order = {label: (label == OMITTED, natural_order(label)) for label in labels}
    numbers, rows = {label: number for number, label in enumerate(labels)}, []
    for item, name in enumerate(names):
        if key[name] != SCORED:
            chosen = {labels[option] for option in np.flatnonzero(options[0, item])}
            rows += [
                (item, numbers[o]) for o in sorted(chosen | set(key[name]), key=order.__getitem__)
            ]
    items, picked = np.array(rows, int).reshape(-1, 2).T
    count, weight, paired, rest = options[:, items, picked]
    as_key = _Rests(*np.array(rests)[:, items])._replace(
        score=paired, squared_score=paired, product=rest
    )
    return {
        "item": [names[item] for item in items],
        "option": [labels[option] for option in picked],
        "keyed": np.array([labels[option] in key[names[item]] for item, option in rows], bool),
        "n": count.round().astype(int),
        "share": weight / options[1].sum(axis=1)[items],
        "mean_rest": rest / paired + usual[items],
        "correlation": as_key.correlation(),
    }


def _better_keys(table: Table, numbers: dict[str, int], rests: _Rests) -> dict[str, str]:
    items = np.array([numbers[name] for name in table.item], int)
    found, keyed = table.correlation, np.nan_to_num(rests.correlation())[items]
    degrees = (rests.weight**2 / rests.squared_weight)[items] - 2
    chance = stdtr(degrees, -found * np.sqrt(degrees / np.maximum(1 - found**2, 1e-12)))
    rivals = ~table.keyed & (table.option != OMITTED)
    clear = rivals & (table.share >= _LEAST_SHARE) & (found >= np.maximum(_LEAST, keyed + _MARGIN))
    rows = np.flatnonzero(clear & (chance * rivals.sum() < _LEVEL))
    # Of an item's candidates, the best comes last and stays.
    ranked = rows[np.argsort(found[rows])]
    return dict(zip(table.item[ranked].tolist(), table.option[ranked].tolist(), strict=True))


def _key_note(better: dict[str, str], names: list[str]) -> str:
    if not better:
        return "No option is clearly better than its item's key."
    pairs = listing(f"{name}: {better[name]}" for name in names if name in better)
    return f"Check the key of {counted(len(better), 'item')}; abler persons chose {pairs}."


def _alpha(blocks: Blocks[Data], numbers: dict[str, int], sums: _Scores, persons: float) -> Figure:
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
    named, labelled, timed, highest = blocks.total(_contents)
    names, key = united(named), ledger.key
    labels = united([*labelled, [answer for answers in key.values() for answer in answers]])
    numbers = {name: number for number, name in enumerate(names)}
    totals, persons = blocks.total(_score_sums, numbers)
    if not persons > 0:
        raise InputError("Nobody has answered any item.")
    scores = _Scores(*totals)
    means, option_numbers = scores.first / scores.weight, {own: n for n, own in enumerate(labels)}
    totals, by_option = blocks.total(_rest_sums, numbers, np.nan_to_num(means), option_numbers)
    rests = _Rests(*totals)
    columns: dict[str, Any] = {
        "item": names,
        "n": scores.answers.round().astype(int),
        "difficulty": means,
        "item_rest": rests.correlation(),
    }
    if all(timed):
        columns["median_time"] = median_times(blocks, numbers)
    alpha = _alpha(blocks, numbers, scores, persons)
    # In an adaptive test everybody gets about half right, so the rest score says nothing.
    telling = (columns["item_rest"] > _MARGIN).sum() > np.isfinite(columns["item_rest"]).sum() / 2
    if bank is None and not telling and alpha.value is None:
        # One adaptive sitting hardly determines the slopes, so a fit would understate it.
        reliability = Figure(None, "these data cannot tell it alone, so pass their bank")
    else:
        reliability = marginal_reliability(blocks, bank, "2pl" if max(highest) <= 1 else "graded")
    notes = [*ledger.summary(), alpha.line("Alpha"), reliability.line("Marginal reliability")]
    if not telling:
        notes.append("Most items hardly correlate with the rest, as in an adaptive test.")
    distractors = None
    if key:
        usual = (scores.first.sum() - scores.first) / (scores.weight.sum() - scores.weight)
        found = _distractors(names, labels, key, by_option, rests, usual)
        distractors = Table(found, [f"{counted(len(found['item']), 'option')}."])
        better = _better_keys(distractors, numbers, rests) if telling else {}
        columns["key"] = ["|".join(key[name]) for name in names]
        columns["proposed_key"] = [better.get(name) for name in names]
        notes.append(_key_note(better, names) if telling else "So the key could not be checked.")
    return ItemAnalysis(columns, notes, distractors, alpha.value, reliability.value)
