"""How well a person's responses fit: Snijders' lz* at the WLE, corrected for skewness."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastrt.data.core import Data
from fastrt.estimation.tails import normal_tail
from fastrt.irt.ability import run_kernel
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats, Ints

# RMML discounts only persons whose p-value is under this. Weighting everyone by their p-value
# biases the intercepts more than careless responders do.
_RMML_LEVEL = 0.1


class ResponseFit(NamedTuple):
    statistic: Floats  # lz*; misfit is negative
    misfit: Floats  # standard normal under the model; misfit is positive
    n_items: Ints


def _over_traits(data: Data, bank: ItemBank) -> ResponseFit:
    """Given the abilities, the traits' statistics are independent. Each counts by its answers."""
    fits = [response_fit(data, bank.trait(name)) for name in bank.population.traits]
    statistics, misfits, answers = map(np.array, zip(*fits, strict=True))
    known = np.where(np.isnan(misfits), 0, answers)
    weights = np.sqrt(known / np.where(known.any(axis=0), known.sum(axis=0), np.nan))
    statistic, misfit = (weights * np.where(known > 0, [statistics, misfits], 0)).sum(axis=1)
    return ResponseFit(statistic, misfit, answers.sum(axis=0, dtype=np.int32))


def response_fit(data: Data, bank: ItemBank) -> ResponseFit:
    if bank.population.traits:
        return _over_traits(data, bank)
    (_, _, statistic, skewness), (n_items, _) = run_kernel(data, bank, "wle", fit=True)
    # Wilson and Hilferty's cube root, for a gamma variable of this skewness.
    # Bounded terms give a lighter tail than the gamma; 0.8 restores the level in simulations.
    skewness = np.clip(-0.8 * skewness, 1e-4, 4.0)
    root = np.cbrt(np.maximum(1 - 0.5 * skewness * statistic, 0))
    return ResponseFit(statistic, 6 / skewness * (root - 1) + skewness / 6, n_items)


def discounted(block: Data, bank: ItemBank) -> Data:
    """The block, with the weights of misfitting persons reduced."""
    p = np.nan_to_num(normal_tail(response_fit(block, bank).misfit), nan=1.0)
    weights = np.minimum(p / _RMML_LEVEL, 1.0)
    return replace(block, weights=weights if block.weights is None else weights * block.weights)
