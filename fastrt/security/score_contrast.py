"""Preknowledge from scores: is a person abler on a set of items than on the rest?

The statistic is the signed root of the likelihood ratio of two abilities against one (Sinharay,
2017). With few items on one side it overstates the evidence, so a p-value is never under the chance
of the answers on either side.
"""

from typing import NamedTuple

import numpy as np

from fastrt.data.core import Data
from fastrt.irt.coding import bank_scores
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Bools, Floats, frozen
from fastrt.runtime.compile import parts_for
from fastrt.security.kernels.scores import NODES, score_contrasts

_REACH = 4.5  # of the abilities, in the population's SDs


class ScoreContrast(NamedTuple):
    statistic: Floats
    least_p: Floats


def _log_chances(bank: ItemBank) -> Floats:
    mean, sd = bank.population.prior
    chances = bank.responses.chances(mean + sd * np.linspace(-_REACH, _REACH, NODES))
    return np.log(np.fmax(chances, 1e-300))


def _over_traits(data: Data, bank: ItemBank, marked: Bools) -> ScoreContrast:
    """Items are contrasted within each trait, and the traits' contrasts are independent."""
    each = [score_contrast(data, bank.trait(name), marked) for name in bank.population.traits]
    statistics, least = map(np.array, zip(*each, strict=True))
    known = np.isfinite(statistics).sum(axis=0)
    total = np.nansum(statistics, axis=0) / np.sqrt(np.where(known, known, np.nan))
    return ScoreContrast(total, np.nanprod(least, axis=0))


def score_contrast(data: Data, bank: ItemBank, marked: Bools) -> ScoreContrast:
    """`marked` is among the bank's items. NaN for a person without answers on both sides."""
    if bank.population.traits:
        return _over_traits(data, bank, marked)
    bank = bank.without_unscored()
    cells = bank_scores(data, bank).cells("responses")
    matched, out = bank.match(cells, "responses"), np.empty((2, cells.rows))
    table = bank.remember("log-chances to contrast", lambda: _log_chances(bank))[matched]
    if (unused := bank.unused("responses")[matched]).any():
        cells = cells.holding(np.where(unused[cells.items], np.int8(-1), cells.values))
    own, parts = marked[matched].astype(np.int64), parts_for(cells.values.size, 1 << 16)
    score_contrasts(parts, cells.layout(), frozen(table), frozen(own), out)
    return ScoreContrast(out[0], np.exp(out[1]))
