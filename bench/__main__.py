"""Run the benchmarks, and rewrite the table in docs/benchmarks.md.

python -m bench [PYTEST_OPTIONS]. With options, or with peers missing, the table is only printed.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import pytest

from fastrt.runtime import threads
from scripts.pages import markdown_table, rewrite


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


class Skips:
    seen = False

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.seen |= report.skipped


def main() -> int:
    folder, skips = Path(__file__).parent, Skips()
    modules = [str(folder / f"test_{name}.py") for name in ("times", "responses", "files")]
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch, "results.json")
        options = ["-q", "--benchmark-quiet", "--benchmark-max-time=3", "--benchmark-min-rounds=3"]
        code = pytest.main(
            [*modules, *options, f"--benchmark-json={saved}", *sys.argv[1:]], [skips]
        )
        results = json.loads(saved.read_text())
    rows = [table_row(row) for test in results["benchmarks"] for row in test["extra_info"]["rows"]]
    table = markdown_table(["Work", "fastrt", "Against", "Its time", "Result", "Target"], rows)
    machine = results["machine_info"]
    cores = f"{threads.available()} cores of an {machine['cpu']['brand_raw']}"
    text = f"On {cores}, with Python {machine['python_version']}:\n\n{table}"
    print(text)
    if not (code or skips.seen or sys.argv[1:]):
        rewrite("benchmarks.md", "results", text)
    return code


sys.exit(main())
