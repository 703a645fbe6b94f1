"""`race` times fastrt and a rival in one test, and records their ratio beside its target."""

import shutil
import statistics
import time
from collections.abc import Callable
from typing import Any

import pytest

from bench.r_peers import fit_in_r

_LONG = 8  # seconds, beyond which a call is timed once


def median_seconds(call: Callable[[], Any]) -> tuple[float, Any]:
    """Of runs that last about three seconds in all, after a first one unless that is long."""
    times: list[float] = []
    while not times or (times[0] < _LONG and (len(times) < 4 or sum(times[1:]) < 3)):
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:] or times), result


class Race:
    def __init__(self, benchmark: Any) -> None:
        self.benchmark, self.rows = benchmark, benchmark.extra_info.setdefault("rows", [])

    def ours(self, work: str, call: Callable[[], Any]) -> Any:
        started = time.perf_counter()
        call()  # compiles
        slow = time.perf_counter() - started > _LONG
        result = self.benchmark.pedantic(call) if slow else self.benchmark(call)
        self.work, self.seconds = work, self.benchmark.stats["median"]
        return result

    def record(
        self,
        rival: str,
        seconds: float,
        faster: float | None = None,
        within: float | None = None,
        note: str = "",
    ) -> None:
        """The target is to be `faster` times as fast, or to take at most `within` times as long."""
        row = {"work": self.work, "ours": self.seconds, "rival": rival, "theirs": seconds}
        self.rows.append(row | {"faster": faster, "within": within, "note": note})

    def against(self, rival: str, call: Callable[[], Any], **target: Any) -> Any:
        seconds, result = median_seconds(call)
        self.record(rival, seconds, **target)
        return result

    def note(self, text: str) -> None:
        self.rows[-1]["note"] = text


@pytest.fixture
def race(benchmark: Any) -> Race:
    return Race(benchmark)


@pytest.fixture
def in_r() -> Callable[..., dict[str, Any]]:
    if not shutil.which("Rscript"):
        pytest.skip("needs R; see docs/benchmarks.md")
    return fit_in_r
