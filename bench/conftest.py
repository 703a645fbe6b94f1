"""`race` times fastrt and a rival in one test, and records their ratio beside its target."""

import hashlib
import shutil
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pytest

from bench import machine
from bench.r_peers import fit_in_r

_LONG = 8  # seconds, beyond which a call is timed once


def median_seconds(
    call: Callable[[], Any], budget: float = 3, long: float = _LONG
) -> tuple[float, Any]:
    """Of runs that last about `budget` seconds in all, after a first one unless that is `long`."""
    times: list[float] = []
    while not times or (times[0] < long and (len(times) < 4 or sum(times[1:]) < budget)):
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:] or times), result


class Heat(NamedTuple):
    """Both sides on one data set."""

    data: Any
    our_seconds: float
    ours: Any
    their_seconds: float
    theirs: Any

    @property
    def ratio(self) -> float:
        return self.their_seconds / self.our_seconds


class Race:
    def __init__(self, request: pytest.FixtureRequest) -> None:
        self.request = request
        self.rows: list[dict[str, Any]] = []
        request.node.user_properties.append(("rows", self.rows))

    def ours(self, work: str, call: Callable[[], Any]) -> Any:
        benchmark, started = self.request.getfixturevalue("benchmark"), time.perf_counter()
        call()  # compiles
        slow = time.perf_counter() - started > _LONG
        result = benchmark.pedantic(call) if slow else benchmark(call)
        self.work, self.seconds = work, benchmark.stats["median"]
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

    def over_data_sets(
        self,
        work: str,
        ours: Callable[[Any], Any],
        rival: str,
        prepare_theirs: Callable[[Any], Callable[[], Any]],
        data_sets: Sequence[Any],
        faster: float,
    ) -> list[Heat]:
        """Record the data set with the median ratio. A rival over a second runs once on each."""
        heats = []
        for data in data_sets:
            ours(data)  # compiles
            our_run = median_seconds(lambda data=data: ours(data), budget=0.6)
            their_run = median_seconds(prepare_theirs(data), budget=0.6, long=1)
            heats.append(Heat(data, *our_run, *their_run))
        heats.sort(key=lambda heat: heat.ratio)
        median = heats[len(heats) // 2]
        self.work, self.seconds = work, median.our_seconds
        spread = f"{heats[0].ratio:.1f} to {heats[-1].ratio:.1f}× over {len(heats)} data sets"
        self.record(rival, median.their_seconds, faster, note=spread)
        return heats

    def note(self, text: str) -> None:
        row = self.rows[-1]
        row["note"] = f"{row['note']}; {text}" if row["note"] else text


@pytest.fixture
def race(request: pytest.FixtureRequest) -> Race:
    return Race(request)


@pytest.fixture
def in_r(cache: pytest.Cache) -> Callable[..., dict[str, Any]]:
    """R is compiled already, so `--avx2` takes its last run on the same data, if there was one."""
    if not shutil.which("Rscript"):
        pytest.skip("needs R; see docs/benchmarks.md")

    def fit(peer: str, data: np.ndarray, *more: Any) -> dict[str, Any]:
        key = f"r_peers/{peer}/{hashlib.sha256(data.tobytes() + repr(more).encode()).hexdigest()}"
        if not (machine.narrowed() and cache.get(key, None)):
            cache.set(key, fit_in_r(peer, data, *more))
        return cache.get(key, None)

    return fit
