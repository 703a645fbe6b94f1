"""How often item checks flag sound and moved items, for docs/studies.md.

Run from the project's folder: python -m scripts.item_study
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

import fastrt
from fastrt import Data, ItemBank, simulate
from fastrt.item_checks.tables import item_tables
from fastrt.runtime.blocks import Blocks
from scripts.family_samples import MODELS, answers, family_bank, models_of, shifted
from scripts.pages import markdown_table, rewrite

BANKS = {"true": 0, "from 800": 800, "from 200": 200}
LENGTHS = (10, 40, 200)
SIZES = (1, 5, 30, 500, 100_000)
# The mean and SD of ability, and of speed, in the bank's SDs.
COHORTS = ((0, 1), (1.5, 0.7), (-1.5, 1.3))


def sitting(truth: ItemBank, persons: int, cohort: tuple[float, float], seed: object) -> Data:
    rng = np.random.default_rng(seed)
    tau, theta = rng.normal(*cohort, (2, persons))
    times = simulate.times(tau * truth.speed_sd, truth, rng)
    return Data.from_arrays(times, simulate.responses(theta, truth, rng))


def banks(sample: int, items: int, pool: int) -> Iterator[tuple[ItemBank, ItemBank]]:
    """True and given banks, with `pool` items in all."""
    for seed in range(max(pool // items, 1)):
        truth = simulate.item_bank(items, [seed, items])
        others = sitting(truth, sample or 1, (0, 1), [seed, 1])
        yield truth, fastrt.calibrate(others, nulls=False) if sample else truth


def flagged(data: Data, bank: ItemBank) -> np.ndarray:
    tables = item_tables(Blocks([data]), bank)
    columns = tables.fit.columns() | tables.drift.columns()
    return np.any([c for name, c in columns.items() if name.endswith(("misfit", "drift"))], axis=0)


def sound_rate(sample: int, persons: int, pool: int) -> float:
    flags = [
        flagged(sitting(truth, persons, cohort, [number, place, 2]), bank)
        for items in LENGTHS
        for number, (truth, bank) in enumerate(banks(sample, items, pool))
        for place, cohort in enumerate(COHORTS)
    ]
    return np.concatenate(flags).mean()


def moved_rates(sample: int, cohorts: tuple[tuple[float, float], ...], pool: int) -> list[float]:
    """The shares of moved and of sound items flagged, when a fifth move by a logit, all one way."""
    flags, moves = [], []
    for items in LENGTHS:
        for number, (truth, bank) in enumerate(banks(sample, items, pool)):
            for cohort, sign in product(cohorts, (1, -1)):
                moves.append(np.arange(items) % 5 == 0)
                now = truth.replace(intercept=truth.intercept + sign * moves[-1])
                flags.append(flagged(sitting(now, 500, cohort, [number, 3]), bank))
    found, moved = np.concatenate(flags), np.concatenate(moves)
    return [found[moved].mean(), found[~moved].mean()]


def rows(pool: int = 200) -> Iterator[list[str]]:
    for persons in SIZES:
        rates = (sound_rate(sample, persons, pool) for sample in BANKS.values())
        yield [f"Sound items, sitting of {persons:,}", *(f"{rate:.1%}" for rate in rates)]
    for name, cohorts in (("a like cohort", COHORTS[:1]), ("1.5 SD away", COHORTS[1:])):
        rates = (moved_rates(sample, cohorts, pool) for sample in BANKS.values())
        yield [f"Moved (and sound) items, {name}", *(f"{m:.0%} ({s:.1%})" for m, s in rates)]


def family_rates(model: str, sample: int, pool: int) -> list[float]:
    """The shares flagged: of sound items, and of moved ones in a like and in a distant cohort."""
    sound, found = [], {cohort: [] for cohort in COHORTS}
    for items in (10, 40):
        for seed in range(pool // 2 // items):
            bank = truth = family_bank(model, items, [seed, items])
            if sample:
                others = answers(truth, sample, (0, 1), [seed, items, 1])
                bank = fastrt.fit_irt(others, models_of(truth)).bank
            moved = np.arange(items) % 5 == seed % 5
            for place, cohort in enumerate(COHORTS):
                for persons in (30, 500, 10_000):
                    codes = answers(truth, persons, cohort, [seed, items, place, persons])
                    sound.append(flagged(Data.from_arrays(responses=codes), bank))
                for sign in (1, -1):
                    codes = answers(shifted(truth, sign * moved), 500, cohort, [seed, items, place])
                    flags = flagged(Data.from_arrays(responses=codes), bank)
                    found[cohort].append(flags[moved])
                    sound.append(flags[~moved])
    like, *distant = found.values()
    return [np.concatenate(own).mean() for own in (sound, like, distant[0] + distant[1])]


def family_rows(pool: int = 160) -> Iterator[list[str]]:
    for model in MODELS:
        rates = (family_rates(model, sample, pool) for sample in (0, 2000, 500))
        yield [model, *("{:.1%}; {:.0%}, {:.0%}".format(*own) for own in rates)]


if __name__ == "__main__":
    rewrite("studies.md", "items", markdown_table(["Bank", *BANKS], rows()))
    header = ["Bank", "true", "from 2,000", "from 500"]
    rewrite("studies.md", "families", markdown_table(header, family_rows()))
