"""The real files that have times, for the studies. docs/contributing.md gives their sources."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fastrt


def timed_files(folder: Path) -> dict[str, fastrt.Data]:
    return {
        "credential": fastrt.read(folder / "credential.csv", times="idur.*", responses="iraw.*"),
        "chess": fastrt.read(
            folder / "chess.csv", times="RT*", responses="Y*", missing_responses=[9]
        ),
        "pisa": fastrt.read(folder / "pisa_wide.csv", times="RT_*", responses="y_*"),
        "mars": fastrt.read(
            folder / "mars.csv", item="item", times="rt", responses="accuracy", position="trial"
        ),
    }


def halves(data: fastrt.Data) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(len(data))
        yield order[::2], order[1::2]
