"""How the security review compares with the vendor's suspicions, for docs/investigate.md.

Run from the project's folder: python -m scripts.credential_study FOLDER_OF_REAL_DATA
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import fastrt
from scripts.pages import markdown_table, rewrite

LEVEL = 0.02
TESTS = ("any", "fast", "preknowledge", "similarity")


def key_of(frame: pd.DataFrame) -> dict[str, int]:
    """The option that was scored as right."""
    items = [name.removeprefix("iraw.") for name in frame.filter(like="iraw.")]
    return {i: int(frame[f"iresp.{i}"][frame[f"iraw.{i}"] == 1].mode()[0]) for i in items}


def reviews(folder: Path) -> Iterator[tuple[str, Any]]:
    path = folder / "credential.csv"
    listed = list(pd.read_csv(folder / "credential_item_flags.csv").query("flagged == 1").item)
    scores = fastrt.read(path, times="idur.*", responses="iraw.*")
    options = fastrt.read(path, times="idur.*", responses="iresp.*", key=key_of(pd.read_csv(path)))
    for with_list, items in (("the list", listed), ("no list", None)):
        found = fastrt.screen(scores, fastrt.calibrate(scores), level=LEVEL, compromised=items)
        yield f"`screen`, {with_list}", found.to_pandas()
        for with_key, data in (("", scores), (", the key", options)):
            persons = fastrt.investigate(data, None, LEVEL, items).persons
            yield f"`investigate`, {with_list}{with_key}", persons.to_pandas()


def cell(flags: pd.Series | None, suspected: np.ndarray) -> str:
    return "" if flags is None else f"{flags[suspected].sum()} ({flags[~suspected].mean():.1%})"


def main(folder: Path) -> None:
    suspected = pd.read_csv(folder / "credential.csv").Flagged.to_numpy() == 1
    rows = [
        [name, *(cell(persons.get(f"{test}_flag"), suspected) for test in TESTS)]
        for name, persons in reviews(folder)
    ]
    header = ["Review", *(f"`{test}`" for test in TESTS)]
    rewrite("investigate.md", "credential", markdown_table(header, rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
