"""The level and power of the test for centres, on flags drawn at known rates."""

from typing import NamedTuple

import numpy as np

from fastrt.security.centres import excess_flags
from scripts.pages import markdown_table, rewrite

LEVEL, SITTINGS = 0.01, 300


class Design(NamedTuple):
    sizes: list[int]
    rate: float = 0.02
    spread: float = 0.0  # the SD of the centres' log rates
    pairs: float = 0.0  # the share of persons who are flagged with a neighbour
    bad: int = 1  # the first so many centres, where there are any
    bad_rate: float = 0.2


DESIGNS = {
    "100 centres of 50": Design([50] * 100),
    "the same, and ten are bad": Design([50] * 100, bad=10),
    "the same, and flags come in pairs": Design([50] * 100, rate=0.005, pairs=0.015),
    "2,000 centres of 10; half of the bad one is flagged": Design([10] * 2000, bad_rate=0.5),
    "20 centres of 500; a tenth is": Design([500] * 20, bad_rate=0.1),
    "the same, with innocent rates ±25%": Design([500] * 20, spread=0.25, bad_rate=0.1),
    "the same, ±50%": Design([500] * 20, spread=0.5, bad_rate=0.1),
    "one of 10,000, the bad one, and 20 of 50": Design([10_000] + [50] * 20, bad_rate=0.1),
    "two of 5,000, ±25%": Design([5000] * 2, spread=0.25, bad_rate=0.1),
}


def flagged_centres(design: Design, bad: int, rng: np.random.Generator) -> np.ndarray:
    groups = np.repeat(np.arange(len(design.sizes)), design.sizes)
    rates = design.rate * rng.lognormal(0, design.spread, len(design.sizes))
    rates[:bad] = design.bad_rate
    paired = np.repeat(rng.random(len(groups) // 2) < design.pairs, 2)
    flagged = paired | (rng.random(len(groups)) < rates[groups])
    clusters = paired * (np.arange(len(groups)) // 2 + 1)
    found = excess_flags(groups, 1.0 - flagged, LEVEL, np.ones(len(groups)), clusters)
    return found.p_adjusted < LEVEL


def figures(design: Design, rng: np.random.Generator) -> list[str]:
    clean = np.array([flagged_centres(design, 0, rng) for _ in range(SITTINGS)])
    mixed = np.array([flagged_centres(design, design.bad, rng) for _ in range(SITTINGS)])
    bad, others = mixed[:, : design.bad], mixed[:, design.bad :]
    shares = clean.any(axis=1).mean(), bad.mean(), others.any(axis=1).mean()
    return [f"{share:.1%}" for share in shares]


if __name__ == "__main__":
    generator = np.random.default_rng(1)
    header = ["Sitting", "Clean: any flagged", "Bad centres found", "Any other flagged"]
    table = markdown_table(header, [[n, *figures(d, generator)] for n, d in DESIGNS.items()])
    print(table)
    rewrite("studies.md", "centres", table)
