"""Each item's mean, its correlation with the rest score, and the same for its options.

The rest is the mean distance of the other answers from their items' means, so that it does not
depend on how hard the items were that a person answered.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr

from fastrt.data.answers import OMITTED, SCORED, Key
from fastrt.data.cells import Cells
from fastrt.data.core import Data, united
from fastrt.data.results import Table
from fastrt.errors import counted
from fastrt.io.selection import natural_order
from fastrt.item_checks.kernels.sums import add_rests, find_rests
from fastrt.item_checks.tallies import by_rows, masses, score_sums
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats, Ints, frozen
from fastrt.runtime.blocks import Blocks

# A better key is one that enough persons chose, and whose correlation with the rest score is at
# least `_LEAST`, is `_MARGIN` above the key's, and is significant over all distractors together.
_LEAST_SHARE, _LEAST, _MARGIN, _LEVEL = 0.05, 0.1, 0.05, 0.01


class Scores(NamedTuple):
    """Sums by item."""

    answers: Floats
    weight: Floats
    squared_weight: Floats
    first: Floats
    second: Floats


class Rests(NamedTuple):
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


class RestScore(NamedTuple):
    """How the rest is formed. Arrays run over the items that `numbers` names."""

    numbers: dict[str, int]
    means: Floats
    signs: Floats  # −1 for a reversed rating
    traits: Ints  # from 0

    def places(self, cells: Cells) -> Ints:
        return np.array([self.numbers[name] for name in cells.names], np.int64)

    def of(self, cells: Cells, places: Ints) -> Floats:
        """Shaped like the responses, with NaN where there is no answer or no other."""
        rests = np.empty(cells.values.shape)
        means, signs = frozen(self.means[places]), frozen(self.signs[places])
        find_rests(by_rows(cells), means, signs, frozen(self.traits[places]), rests.reshape(-1))
        return rests


class Classical(NamedTuple):
    rest_score: RestScore
    scores: Scores
    persons: float  # the weight of those who answered anything
    rests: Rests
    telling: bool  # In an adaptive test everybody gets about half right, and the rest says nothing.
    distractors: Table | None  # by item and option, where there is a key
    better: dict[str, str]  # the items for which an option is clearly a better key


def sums_of_scores(block: Data, numbers: dict[str, int]) -> tuple[Floats, float]:
    """`Scores`, and the weight of those who answered anything."""
    sums, (own, anything) = np.zeros((len(Scores._fields), len(numbers))), score_sums(block)
    sums[:, [numbers[name] for name in block.cells("responses").names]] = own
    return sums, anything


def _rest_sums(block: Data, rest_score: RestScore, labels: dict[str, int]) -> tuple[Floats, Floats]:
    """`Rests`, and by item and option the count, the weight, and `Rests`' weight and rest."""
    whole, choices, mass = block.cells("responses"), block.choices, masses(block)
    places, own_labels = rest_score.places(whole), [] if choices is None else choices.labels
    by_item = np.zeros((len(places), len(Rests._fields)))
    by_option = np.zeros((len(places), len(own_labels), 4))
    for rows in whole.chunks():
        cells = whole.take(rows)
        chosen: Any = np.zeros(0) if choices is None else choices.cells.take(rows).values
        rests, chosen = rest_score.of(cells, places).ravel(), chosen.ravel().astype(np.int32)
        add_rests(by_rows(cells), rests, chosen, mass[rows], by_item, by_option)
    sums = np.zeros((len(Rests._fields), len(rest_score.numbers)))
    options = np.zeros((len(rest_score.numbers), len(labels), 4))
    sums[:, places] = by_item.T
    options[np.ix_(places, np.array([labels[label] for label in own_labels], int))] = by_option
    return sums, options.transpose(2, 0, 1)


def _distractors(
    names: list[str], labels: list[str], key: Key, options: Floats, rests: Rests, usual: Floats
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
    as_key = Rests(*np.array(rests)[:, items])._replace(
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


def _better_keys(table: Table, numbers: dict[str, int], rests: Rests) -> dict[str, str]:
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


def _labels(block: Data) -> tuple[list[list[str]]]:
    return ([[] if block.choices is None else block.choices.labels],)


@np.errstate(divide="ignore", invalid="ignore")
def classical(
    blocks: Blocks[Data],
    names: list[str],
    key: Key | None,
    scales: tuple[Floats, Ints] | None = None,
) -> Classical:
    """Of the items with these `names`, which are all that have responses. `scales` gives their
    signs and traits; without it, all count alike, as they are coded."""
    numbers = {name: number for number, name in enumerate(names)}
    totals, persons = blocks.total(sums_of_scores, numbers)
    scores, labels = Scores(*totals), list[str]()
    signs, traits = scales or (np.ones(len(names)), np.zeros(len(names), np.int64))
    rest_score = RestScore(numbers, np.nan_to_num(scores.first / scores.weight), signs, traits)
    if key is not None:
        keyed = [answer for answers in key.values() for answer in answers]
        labels = united([*blocks.total(_labels)[0], keyed])
    option_numbers = {label: number for number, label in enumerate(labels)}
    totals, by_option = blocks.total(_rest_sums, rest_score, option_numbers)
    rests = Rests(*totals)
    correlation = signs * rests.correlation()
    telling = bool((correlation > _MARGIN).sum() > np.isfinite(correlation).sum() / 2)
    distractors, better = None, dict[str, str]()
    if key:
        first, weight = (
            np.bincount(traits, own)[traits] - own for own in (scores.first, scores.weight)
        )
        found = _distractors(names, labels, key, by_option, rests, first / weight)
        distractors = Table(found, [f"{counted(len(found['item']), 'option')}."])
        better = _better_keys(distractors, numbers, rests) if telling else {}
    return Classical(rest_score, scores, persons, rests, telling, distractors, better)


def under_bank(blocks: Blocks[Data], sample: Data, bank: ItemBank) -> tuple[Classical, Ints]:
    """With the bank's traits apart and its reversed ratings turned; and where the items stand in
    it. `sample` names all the items that the blocks have, and their key."""
    cells = sample.cells("responses")
    rows = np.arange(len(bank))[bank.match(cells, "responses")]
    signs = np.where((bank.responses.scores > 2) & (bank.slope < 0), -1.0, 1.0)
    traits = np.unique(bank.trait_numbers[rows], return_inverse=True)[1]
    return classical(blocks, cells.names, sample.key, (signs[rows], traits)), rows
