"""A simulated exam of any size, as tables to write."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array
from fastrt.simulate.exams import exam
from fastrt.simulate.truth import Exam

_BLOCK_CELLS = 1 << 20


def _table(part: Exam, first: int, measures: str, long: bool, labels: bool) -> Any:
    import pyarrow as pa

    def column(name: str, values: Array) -> Any:
        if values.dtype.kind == "U":
            return pa.array(values, mask=values == "")
        array = pa.array(values, from_pandas=True)
        return array.cast(pa.int8()) if name.startswith("resp") else array

    persons: dict[str, Any] = {"id": np.arange(first, first + len(part.tau)) + 1}
    if labels:
        persons["behaviour"] = part.behaviour
        persons["copied_from"] = np.where(
            part.source < 0, "", (first + part.source + 1).astype(str)
        )
    answers = part.responses if (choices := part.choices) is None else choices
    found = {"rt": np.maximum(part.times.round(3), 0.001), "resp": answers}
    found.pop({"times": "resp", "responses": "rt"}.get(measures, ""), None)
    if long:
        rows, items = np.nonzero(~np.isnan(part.times))
        columns = {name: values[rows] for name, values in persons.items()} | {"item": items + 1}
        columns |= {name: values[rows, items] for name, values in found.items()}
    else:
        columns = persons
        for prefix, values in found.items():
            columns |= {f"{prefix}_{n}": v for n, v in zip(part.bank.names, values.T, strict=True)}
    return pa.table({name: column(name, values) for name, values in columns.items()})


def exam_tables(
    persons: int,
    bank: ItemBank,
    seed: int,
    measures: str,
    long: bool,
    labels: bool = False,
    **design: Any,
) -> Iterator[Any]:
    """In the columns that `read` takes without options. `labels` adds what each person did."""
    step = max(1, _BLOCK_CELLS // len(bank))
    for first in range(0, persons, step):
        part = exam(min(step, persons - first), bank, [seed, 1, first], item_seed=seed, **design)
        yield _table(part, first, measures, long, labels)
