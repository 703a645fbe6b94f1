"""Plausible values: draws of ability from each person's posterior under their own prior."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastrt.choices import MAX_DRAWS
from fastrt.data.cells import Cells
from fastrt.data.core import Data
from fastrt.errors import InputError, check_whole, counted
from fastrt.irt.coding import bank_scores
from fastrt.irt.dimensions.draws import correlated_draws
from fastrt.irt.personal import posteriors
from fastrt.irt.priors import Shaped, check_conditioned, covariates_of, place, shaped
from fastrt.irt.streams import Repeats, branched, person_keys
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array, Floats, Ints
from fastrt.timing.speed import Speed


def check_draws(option: str, draws: int, seed: int) -> None:
    check_whole(**{option: (draws, 1), "seed": (seed, 0)})
    if draws > MAX_DRAWS:
        raise InputError(f"{draws:,} plausible values exceed the limit of {MAX_DRAWS:,}.")


def draw_columns(values: Floats, traits: Iterable[str]) -> dict[str, Floats]:
    prefixes = [f"pv_{name}" for name in traits] or ["pv"]
    return {
        f"{prefix}_{number}": column
        for prefix, own in zip(prefixes, np.atleast_3d(values).T, strict=True)
        for number, column in enumerate(own, 1)
    }


def describe_draws(bank: ItemBank, draws: int, seed: int, use_times: bool) -> str:
    covariates = covariates_of(bank.population)
    given = ["answers"] + ["group"] * (len(bank.population.groups) > 1)
    given += [counted(len(covariates), "covariate")] * bool(covariates) + ["speed"] * use_times
    return (
        f"{counted(draws, 'plausible value')} each (seed {seed}), given {', '.join(given)}. "
        "They are for figures about groups, and are no scores for persons."
    )


class Pending(NamedTuple):
    """A block that is ready for its draws."""

    scores: Cells
    priors: Shaped | None  # None for several traits
    keys: Array
    draws: int

    def drawn(self, bank: ItemBank, repeats: Ints | int = 0) -> Floats:
        keys = branched(self.keys, repeats)
        if self.priors is None:
            return correlated_draws(self.scores, bank, keys, self.draws)
        counting = bank.without_unscored()
        return posteriors(self.scores, counting, self.priors, keys=keys, draws=self.draws).draws


def draw_block(
    block: Data, bank: ItemBank, draws: int, seed: int, speed: Speed | None
) -> Floats | Pending:
    """By person and draw. Unless IDs tell the rows apart, the block has to be `finished`."""
    counting, priors = bank.without_unscored(), None
    facts: Array = np.zeros((0, len(block)))
    if bank.population.traits:
        counting = bank.remember("no traits", lambda: counting.replace(population=None))
    scores = bank_scores(block, counting).cells("responses")
    check_conditioned(block, bank.population)
    if not bank.population.traits:
        placed = place(block, bank, speed, pooled=False)
        priors = shaped(placed, bank, speed is not None, pooled=False)
        speeds = [] if speed is None else [np.nan_to_num(speed.tau)]
        facts = np.vstack([placed.groups, placed.terms, *speeds])
    if block.ids is not None:
        from fastrt.io.labels import keyed

        facts = keyed(block.ids)[0]
    pending = Pending(scores, priors, person_keys(scores, counting, facts, seed), draws)
    return pending.drawn(bank) if block.ids is not None and block.source else pending


def finished(found: Floats | Pending, bank: ItemBank, repeats: Repeats) -> Floats:
    """Call this for the blocks in their order."""
    return found.drawn(bank, repeats.count(found.keys)) if isinstance(found, Pending) else found
