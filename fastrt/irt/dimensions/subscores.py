"""A score on each trait of a bank that has several."""

from typing import Any

import numpy as np

from fastrt.data.core import Data
from fastrt.data.results import Result, describe_statuses, id_column, immutable, status_column
from fastrt.data.statuses import NO_RESPONSES, OK
from fastrt.errors import InputError
from fastrt.irt.ability import estimate_ability
from fastrt.irt.coding import bank_scores
from fastrt.irt.dimensions.grid import Grid, Layout
from fastrt.irt.dimensions.kernels.heights import Chunk
from fastrt.irt.dimensions.posterior import WHOLE_ROWS, chunks_of, posterior_of
from fastrt.irt.dimensions.trait import answers_by_trait
from fastrt.irt.patterns import Patterns, to_person_patterns
from fastrt.model.bank import ItemBank
from fastrt.model.responses import Selection
from fastrt.runtime.arrays import Array, Floats, Ints, frozen
from fastrt.runtime.threads import serial_blas

_FINENESS = 1.15  # Scores then agree to about 1e-7, whichever other rows shaped the grid.


@immutable
class Subscores(Result):
    """Arrays are by person and trait. Each estimate in the table is an attribute too, as
    `theta_verbal` and `theta_verbal_se`. There is no overall `theta`."""

    traits: list[str]
    thetas: Floats
    errors: Floats
    answers: Ints
    codes: Ints  # by person: among the traits with answers, the first status that is not "ok"
    method: str
    data: Data
    notes: tuple[str, ...] = ()

    def __getattr__(self, name: str) -> Array:
        estimates = self.estimates() if name.startswith("theta") else {}
        if name not in estimates:
            others = f" It has {', '.join(estimates)}." if estimates else ""
            raise AttributeError(f"Subscores has no {name!r}.{others}")
        return estimates[name]

    @property
    def n_items(self) -> Ints:
        return self.answers.sum(axis=1, dtype=np.int32)

    def estimates(self) -> dict[str, Floats]:
        return {
            f"theta_{name}{ending}": array[:, trait]
            for trait, name in enumerate(self.traits)
            for ending, array in (("", self.thetas), ("_se", self.errors))
        }

    def columns(self) -> dict[str, Any]:
        closing = {f"n_items_{name}": self.answers[:, at] for at, name in enumerate(self.traits)}
        closing |= {"n_items": self.n_items, "status": status_column(self.codes)}
        return id_column(self.data) | self.estimates() | closing

    def summary(self) -> list[str]:
        return [describe_statuses(f"Subscores ({self.method})", self.codes, self.data), *self.notes]


def _means_and_sds(chunk: Chunk, block: Patterns, grid: Grid) -> Floats:
    marginals = posterior_of(chunk, block, grid).marginals
    means = marginals @ grid.nodes
    return np.array([means, np.sqrt(marginals @ grid.nodes**2 - means**2)])


def _grid(bank: ItemBank, chosen: Selection, traits: Ints, longest: int) -> Grid:
    sds = bank.population.trait_sd
    layout = Layout(chosen.items, traits[chosen.numbers >= 0], len(sds))
    covariance = bank.population.correlation * np.outer(sds, sds)
    for fineness in (_FINENESS, 0.8):  # The second still gives four digits.
        if (grid := layout.grid(frozen(chosen.values), covariance, longest, fineness)) is not None:
            return grid
    raise InputError(
        "The bank's items are too steep, or its traits too alike, for EAP under the correlated "
        "prior. Pass another --ability-method, which scores trait by trait."
    )


@serial_blas
def _correlated(data: Data, bank: ItemBank) -> tuple[Floats, Ints]:
    """Means and SDs by trait and person, and the numbers of answers."""
    plain = bank.remember("no traits", lambda: bank.without_unscored().replace(population=None))
    block, count = bank_scores(data, plain), len(bank.population.traits)
    cells, found = block.cells("responses"), np.full((2, count, len(data)), np.nan)
    matched = plain.match(cells, "responses")
    if not len(data) or (chosen := plain.responses.select(matched)) is None:
        return found, np.zeros(found.shape[1:], np.int32)
    traits = np.where(chosen.numbers < 0, -1, bank.trait_numbers[matched])
    key = "trait grid", np.arange(len(bank))[matched].tobytes(), cells.longest
    grid = bank.remember(key, lambda: _grid(bank, chosen, traits, cells.longest))
    patterns, rows = to_person_patterns(block, chosen.items, chosen.numbers.astype(np.int64))
    parts = chunks_of(patterns, WHOLE_ROWS[count]).map(_means_and_sds, patterns, grid)
    found[:, :, rows] = np.concatenate(list(parts), axis=2)
    return found, answers_by_trait(block, traits, count)


def subscores(data: Data, bank: ItemBank, method: str, tuning: float | None) -> Subscores:
    """EAP takes the correlated prior, and the other methods each trait's own items alone.

    Under any of them, a trait has no score for a person who answered none of its items.
    """
    names = list(bank.population.traits)
    if method == "eap":
        found, answers = _correlated(data, bank)
        found[:, answers == 0] = np.nan
        (thetas, errors), codes = found, np.where(answers > 0, OK, NO_RESPONSES)
    else:
        each = [estimate_ability(data, bank.trait(name), method, tuning=tuning) for name in names]
        thetas, errors, answers, codes = (
            np.array([getattr(own, field) for own in each])
            for field in ("theta", "se", "n_items", "codes")
        )
    codes = np.where((answers == 0) & answers.any(axis=0), OK, codes)
    first = codes[(codes != OK).argmax(axis=0), np.arange(len(data))].astype(np.int32)
    return Subscores(names, thetas.T, errors.T, answers.T.astype(np.int32), first, method, data)
