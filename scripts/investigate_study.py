"""What `investigate` finds in simulated sittings, and whom it flags wrongly."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import fastrt
from fastrt import simulate
from fastrt.data.persons import as_group
from scripts.pages import markdown_table, rewrite

SITTINGS, CENTRES = 10, 50


class Design(NamedTuple):
    persons: int
    items: int
    people: dict[str, Any]  # keywords of `simulate.exam`
    timed: bool = True


DESIGNS = {
    "Clean, 3,000 × 90": Design(3000, 90, {"options": 4}),
    "Clean, 3,000 × 90, unsteady (ν = 8)": Design(3000, 90, {"options": 4, "steadiness": 8}),
    "Clean, 300 × 30": Design(300, 30, {}),
    "3% of 3,000 know 30% of 90 items: twice as fast, 92% right": Design(
        3000, 90, {"preknowledge": 0.03}
    ),
    "The same, unsteady": Design(3000, 90, {"preknowledge": 0.03, "steadiness": 8}),
    "1% of 5,000 copy 60% of 100 four-option items; no times": Design(
        5000, 100, {"copiers": 0.01, "options": 4}, timed=False
    ),
}
SHARES = ("Cheats found", "Others flagged", "Items found", "Other items", "Pairs found")
ALARMS = ("Leak reported", "Any centre flagged")


def outcomes(design: Design, seed: int) -> list[np.ndarray]:
    """For each column, whether each of its cases was flagged."""
    exam = simulate.exam(design.persons, design.items, seed, **design.people)
    data = replace(exam.data, group=as_group(np.arange(design.persons) % CENTRES, design.persons))
    found = fastrt.investigate(data if design.timed else replace(data, times=None))
    cheats, copiers = exam.behaviour != "ordinary", np.flatnonzero(exam.source >= 0)
    others = ~cheats & ~np.isin(np.arange(design.persons), exam.source)
    leaked, suspected = np.isin(found.items.item, exam.leaked), found.items.leak_chance > 0.5
    pairs = {frozenset(ends) for ends in zip(found.pairs.first, found.pairs.second, strict=True)}
    ids, flags = found.persons.person, found.persons.any_flag
    copying = np.array([frozenset(ids[[row, exam.source[row]]]) in pairs for row in copiers])
    alarms = np.array([[bool(found.leaked)], [found.groups.flag.any()]])
    return [flags[cheats], flags[others], suspected[leaked], suspected[~leaked], copying, *alarms]


def figures(design: Design) -> list[str]:
    sittings = [outcomes(design, seed) for seed in range(SITTINGS)]
    pooled = [np.concatenate(column) for column in zip(*sittings, strict=True)]
    shares = [f"{own.mean():.1%}" if len(own) else "" for own in pooled[: len(SHARES)]]
    return shares + [f"{own.sum()} of {SITTINGS}" for own in pooled[len(SHARES) :]]


if __name__ == "__main__":
    rows = [[name, *figures(design)] for name, design in DESIGNS.items()]
    table = markdown_table(["Sitting", *SHARES, *ALARMS], rows)
    print(table)
    rewrite("investigate.md", "sittings", table)
