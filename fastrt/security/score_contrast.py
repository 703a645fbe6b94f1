"""Preknowledge from scores: is a person abler on a set of items than on the rest?

The statistic is the signed root of the likelihood ratio of two abilities against one (Sinharay,
2017). With few items on one side it overstates the evidence, so it is cut back until its normal
tail is at least the chance of the answers on either side.
"""

import numpy as np

from fastrt.data.core import Data
from fastrt.estimation.tails import normal_tail
from fastrt.irt.coding import bank_scores
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Bools, Floats, frozen
from fastrt.runtime.compile import parts_for
from fastrt.security.kernels.scores import NODES, score_contrasts

_REACH = 4.5  # of the abilities, in the population's SDs
_DEVIATES = np.arange(0, 12, 0.02)


def _log_chances(bank: ItemBank) -> Floats:
    mean, sd = bank.population.prior
    chances = bank.responses.chances(mean + sd * np.linspace(-_REACH, _REACH, NODES))
    return np.log(np.fmax(chances, 1e-300))


def _over_traits(data: Data, bank: ItemBank, marked: Bools) -> Floats:
    """Items are contrasted within each trait, and the traits' contrasts are independent."""
    each = [score_contrast(data, bank.trait(name), marked) for name in bank.population.traits]
    known = np.isfinite(each).sum(axis=0)
    return np.nansum(each, axis=0) / np.sqrt(np.where(known, known, np.nan))


def score_contrast(data: Data, bank: ItemBank, marked: Bools) -> Floats:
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
    root, log_chance = out
    most = np.interp(-log_chance, -np.log(normal_tail(_DEVIATES)), _DEVIATES, right=np.inf)
    return np.clip(root, -most, most)
