"""False alarms and power of the search for leaks, and what it says of real files.

python -m scripts.leak_study clean|power|real [REPLICATIONS] rewrites that table in docs/studies.md.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import fastrt
from fastrt.security.leaks import search
from scripts.leak_samples import UNRULY, Design, Sitting, sitting
from scripts.pages import markdown_table, rewrite

LEVEL = 0.01
SHARED = Path(__file__).parents[2] / "shared" / "data"
TIMES, RESPONSES = ("times",), ("responses",)
CLEAN = {
    "the model itself": Design(),
    "unequal steadiness (ν = 4), heavy tails": Design(steadiness=4, tails=4),
    "skewed speed that goes with ability, unequal loadings": Design(
        skewed=True, correlation=0.5, loadings=0.4, steadiness=26
    ),
    "30% warm up, 10% rush the end": Design(warming=0.3, rushing=0.1),
    "85% warm up": Design(warming=0.85),
    "15% guess rapidly, above all on hard items": Design(guessing=0.15),
    "20% are 1.25 times as fast and 0.5 logits better at a topic": Design(topic=0.2),
    "everyone differs on a topic (SD 0.8 logits)": Design(trait=0.8),
    "15% of times at a limit, whole seconds": Design(limited=0.15, whole_seconds=True),
    "booklets, items drifted from an old bank": Design(booklets=3, drift=0.5, old_bank=True),
    "unruly": UNRULY,
    "unruly, adaptive: 30 of 300 items": replace(UNRULY, items=300, adaptive=30, old_bank=True),
    "unruly, 100 persons": replace(UNRULY, persons=100),
    "unruly, 10 items": replace(UNRULY, items=10),
    "unruly, 1,000 × 500": replace(UNRULY, persons=1000, items=500, old_bank=True),
    "unruly, 100,000 × 20": replace(UNRULY, persons=100_000, items=20, old_bank=True),
}
LEAK = Design(knowing=0.03)
LEAKS = {
    "as above": LEAK,
    "an earlier bank, from which items drifted": replace(LEAK, old_bank=True, drift=0.3),
    "unruly people": replace(UNRULY, knowing=0.03),
    **{f"{100 * own:g}% know": replace(LEAK, knowing=own) for own in (0.005, 0.01, 0.1, 0.3)},
    "300 persons": replace(LEAK, persons=300),
    "9 items leaked": replace(LEAK, leaked=0.1),
    "5 items leaked": replace(LEAK, leaked=0.055),
    "a test of 20 items": replace(LEAK, items=20),
    "1.5 times as fast": replace(LEAK, faster=1.5),
    "no faster": replace(LEAK, faster=1),
    "each knows 75% of the leaked items": replace(LEAK, recalled=0.75),
    "each knows half": replace(LEAK, recalled=0.5),
    "the last 27 items, and 10% rush the end": replace(LEAK, block=0.7, rushing=0.1),
    "responses only": replace(LEAK, measures=RESPONSES),
    "times only": replace(LEAK, measures=TIMES),
    "times only, 1.5 times as fast": replace(LEAK, measures=TIMES, faster=1.5),
    "times only, the last 27 items": replace(LEAK, measures=TIMES, block=0.7),
    "booklets of 30 items": replace(LEAK, booklets=6, old_bank=True),
    "adaptive, 30 of 300 items": replace(LEAK, items=300, adaptive=30, old_bank=True),
    "the same, 10,000 persons": replace(
        LEAK, persons=10_000, items=300, adaptive=30, old_bank=True
    ),
}
FILES = {
    "credential": ({"times": "idur.*", "responses": "iraw.*"}, None),
    "chess": (
        {"times": "RT*", "responses": "Y*", "missing_times": [10000], "missing_responses": [9]},
        None,
    ),
    "pisa_wide": ({"times": "RT_*", "responses": "y_*"}, None),
    "mars": (
        {"person": "subject", "item": "item", "position": "trial"}
        | {"times": "rt", "responses": "accuracy"},
        None,
    ),
    "sat12": ({"responses": "*"}, None),
    "timss": ({"responses": "M0*"}, "partial"),
    "bfi": ({"responses": "*"}, "graded"),
    "lsat7": ({"responses": "*"}, None),
}


def each_measure(data: fastrt.Data) -> list[fastrt.Data]:
    return [data, replace(data, responses=None), replace(data, times=None)]


def sittings(design: Design, replications: int) -> list[Sitting]:
    """Large ones get a third of the replications."""
    large = design.persons * design.items > 1_000_000
    return [sitting(design, 100 + seed) for seed in range(replications // (3 if large else 1))]


def clean(replications: int) -> str:
    rows = []
    for name, design in CLEAN.items():
        found = [
            [search(data, own.bank, LEVEL).found for data in each_measure(own.data)]
            for own in sittings(design, replications)
        ]
        rows.append([name, len(found), *np.sum(found, axis=0)])
    return markdown_table(["Clean sittings", "Number", "Both", "Times", "Responses"], rows)


def power(replications: int) -> str:
    rows = []
    for name, design in LEAKS.items():
        drawn, rates = sittings(design, replications * (4 if design is LEAK else 1)), []
        for own in drawn:
            if (leak := search(own.data, own.bank, LEVEL)).found:
                persons, items = leak.person_chance > 0.5, leak.item_chance > 0.5
                parts = persons[own.knows], persons[~own.knows], items[own.leaked]
                rates.append([part.mean() for part in (*parts, items[~own.leaked])])
        shares = np.mean(rates, axis=0) if rates else ()
        shown = list(map(format, shares, (".0%", ".2%", ".0%", ".1%"))) or [""] * 4
        rows.append([name, f"{len(rates)} of {len(drawn)}", *shown])
    header = ["Leak", "Reported", "Persons found", "Other persons", "Items found", "Other items"]
    return markdown_table(header, rows)


def real(_: int) -> str:
    rows = []
    for name, (options, model) in FILES.items():
        data = fastrt.read(SHARED / f"{name}.csv", **options)
        bank = fastrt.calibrate(data, model=model, nulls=False)
        parts = each_measure(data) if len(data.kinds) > 1 else [data]
        notes = dict.fromkeys(note for own in parts for note in search(own, bank, LEVEL).notes)
        rows.append([f"`{name}`", f"{len(data):,} × {len(data.items)}", " ".join(notes)])
    return markdown_table(["File", "Size", "Result"], rows)


if __name__ == "__main__":
    part, count = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 10
    table = {"clean": clean, "power": power, "real": real}[part](count)
    print(table)
    rewrite("studies.md", f"leaks-{part}", table)
