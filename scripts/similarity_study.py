"""How often similar answers are flagged, rightly and wrongly, for docs/studies.md.

Run from the project's folder: python -m scripts.similarity_study
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastrt.security.similarity import Similarity, compare
from scripts.option_samples import Sitting, copy, leak, sitting
from scripts.pages import markdown_table, rewrite

LEVEL, PERSONS_IN_ALL, KINDS = 0.01, 30_000, ("options", "scores")
Change = Callable[[Sitting, np.random.Generator], None]


def guess(own: Sitting, rng: np.random.Generator) -> None:
    some = own.chosen[: len(own.chosen) // 20]
    some[:] = np.where(rng.random(some.shape) < 0.4, rng.integers(0, 4, some.shape), some)


def give_up(own: Sitting, rng: np.random.Generator) -> None:
    for row in own.chosen[: len(own.chosen) // 20]:
        row[rng.integers(50, 90) :] = 2


def booklets(own: Sitting, rng: np.random.Generator) -> None:
    blocks = np.arange(own.chosen.shape[1]) % 5
    own.chosen[(blocks - rng.integers(0, 5, (len(own.chosen), 1))) % 5 > 1] = -1


def results(
    persons: int = 3000, items: int = 100, change: Change | None = None, **misfit: float
) -> list[list[Similarity]]:
    """By kind and sitting."""
    found: list[list[Similarity]] = [[] for _ in KINDS]
    for seed in range(100, 100 + PERSONS_IN_ALL // persons):
        own = sitting(persons, items, seed, **misfit)
        if change is not None:
            change(own, np.random.default_rng([seed, 1]))
        for kind, so_far in zip(KINDS, found, strict=True):
            so_far.append(compare(getattr(own, kind)(), own.bank, LEVEL))
    return found


CLEAN = {
    "The model holds": results,
    "100 persons": partial(results, persons=100),
    "20 items": partial(results, items=20),
    "Five booklets of 40 items": partial(results, change=booklets),
    "An easy test, 88% right": partial(results, ease=2.6),
    "A second trait, with loadings of SD 0.5": partial(results, second=0.5),
    "A 3PL scored as a 2PL": partial(results, guessing=0.25),
    "Another cohort's bank: intercepts off by SD 0.7": partial(results, drift=0.7),
    "5% guess on 40% of items": partial(results, change=guess),
    "5% end by answering C to all": partial(results, change=give_up),
}


def clean_row(name: str) -> list[str]:
    row = [name]
    for found in CLEAN[name]():
        p = np.concatenate([own.p for own in found])
        paired = np.mean([own.cluster > 0 for own in found])
        row += [f"{np.mean(p < 0.001):.2%}", f"{np.mean(p < LEVEL):.1%}", f"{paired:.1%}"]
    return row


def power_row(name: str, persons: int, cheats: int, change: Change) -> list[str]:
    row = [name]
    for found in results(persons, change=change):
        flagged = np.array([own.p < LEVEL for own in found])
        paired = np.mean([own.cluster[:cheats] > 0 for own in found])
        others = flagged[:, cheats:].mean()
        row += [f"{flagged[:, :cheats].mean():.0%}", f"{paired:.0%}", f"{others:.1%}"]
    return row


def copying(share: float) -> list[str]:
    name = f"50 of 5,000 copy {share:.0%} of another's answers"
    return power_row(name, 5000, 100, lambda own, rng: copy(own.chosen, 50, share, rng))


def ring(members: int, share: float) -> list[str]:
    name = f"{members:,} of 3,000 studied a sheet for {share:.0%} of items"
    return power_row(name, 3000, members, lambda own, rng: leak(own, members, share, rng))


if __name__ == "__main__":
    header = ["Sitting", "Options: p < 0.001", "p < 0.01", "in a pair"]
    header += ["Scores: p < 0.001", "p < 0.01", "in a pair"]
    rewrite("studies.md", "similarity-clean", markdown_table(header, map(clean_row, CLEAN)))
    header = ["Sitting", "Options: flagged", "in a pair", "others flagged"]
    header += ["Scores: flagged", "in a pair", "others flagged"]
    rows = [copying(0.6), copying(0.4), ring(90, 0.3), ring(450, 0.3), ring(1500, 1)]
    rewrite("studies.md", "similarity-power", markdown_table(header, rows))
