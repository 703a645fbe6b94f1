"""Run the benchmarks, and rewrite their rows in bench/results.json and docs/benchmarks.md.

python -m bench [--avx2] [PYTEST_OPTIONS]. Rows that did not run or did not pass stay as they were.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

import pytest

from bench import machine
from scripts.pages import markdown_table, rewrite

FOLDER = Path(__file__).parent
RESULTS = FOLDER / "results.json"
HEADER = ["Work", "fastrt", "Against", "Its time", "Result", "Target"]

# By the name of a test: the `machine` that it ran on, and its `rows`.
Results = dict[str, dict[str, Any]]


def duration(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{figure(seconds * scale)} {unit}"


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def table_row(row: dict[str, Any]) -> list[str]:
    ratio = row["theirs"] / row["ours"]
    slower = row["within"] or (ratio < 1 and not row["faster"])
    result = f"{figure(1 / ratio)}× as long" if slower else f"{figure(ratio)}× as fast"
    target = row["within"] or row["faster"]
    missed = target and (1 / ratio > target if slower else ratio < target)
    goal = f"{'≤' if slower else '≥'} {target:,}×{', missed' if missed else ''}" if target else ""
    rival = f"{row['rival']} ({row['note']})" if row["note"] else row["rival"]
    return [row["work"], duration(row["ours"]), rival, duration(row["theirs"]), result, goal]


def tables(vectors: str, results: Results) -> list[str]:
    """One for each machine, so that no row stands under another's name."""
    rows: dict[str, list[list[str]]] = {}
    for result in results.values():
        rows.setdefault(result["machine"], []).extend(map(table_row, result["rows"]))
    return [
        f"Compiled for {vectors}, on {name}:\n\n{markdown_table(HEADER, own)}"
        for name, own in rows.items()
    ]


class Run:
    """A pytest plugin: lists all tests, chosen or not, and keeps the rows of those that pass."""

    def __init__(self) -> None:
        self.machine = machine.description()
        self.tests: list[str] = []
        self.results: Results = {}

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.tests.append(item.nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        rows = dict(report.user_properties).get("rows")
        if report.when == "call" and report.passed and rows:
            self.results[report.nodeid] = {"machine": self.machine, "rows": rows}


def publish(vectors: str, run: Run) -> None:
    stored = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    known = stored.get(vectors, {}) | run.results
    stored[vectors] = {test: known[test] for test in run.tests if test in known}
    RESULTS.write_text(json.dumps(stored, indent=1, ensure_ascii=False) + "\n")
    # AVX2, on which the targets hold, comes before AVX-512.
    parts = [table for name in sorted(stored, reverse=True) for table in tables(name, stored[name])]
    rewrite("benchmarks.md", "results", "\n\n".join(parts))


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("--avx2", action="store_true", help="compile everything for AVX2")
    own, options = parser.parse_known_args()
    if own.avx2:
        os.environ.update(machine.AVX2_SETTINGS)
    first = [FOLDER / f"test_{name}.py" for name in ("times", "responses", "families")]
    modules = dict.fromkeys(map(str, [*first, *sorted(FOLDER.glob("test_*.py"))]))
    timing = ["-q", "--benchmark-quiet", "--benchmark-max-time=3", "--benchmark-min-rounds=3"]
    run, vectors = Run(), machine.vectors()
    code = pytest.main([*modules, *timing, *options], [run])
    if run.results:
        print(*tables(vectors, run.results))
        publish(vectors, run)
    return code


sys.exit(main())
