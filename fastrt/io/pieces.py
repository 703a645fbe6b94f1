"""A run of rows from some source, which a thread or a worker turns into numbers."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from fastrt.io.columns import Plan

# About 8 MB of numbers: large enough to hide Python's overhead, small enough for the cache.
_PIECE_CELLS = 1 << 20


@dataclass
class Piece:
    """`content` is an Arrow record batch of the plan's wanted columns, named by their numbers."""

    plan: Plan
    content: Any
    first_row: int = 1
    missing: Counter[str] = field(default_factory=Counter)

    def load(self) -> Any:
        return self.content

    def row_name(self, row: int) -> str:
        return f"row {self.first_row + row}"

    def place(self, row: int, column: int) -> str:
        return f"{self.plan.source}, {self.row_name(row)}, column {self.plan.header[column]!r}"


def piece_rows(plan: Plan) -> int:
    return max(256, _PIECE_CELLS // max(len(plan.numbers), 2))


def batch_of(plan: Plan, columns: list[Any]) -> Any:
    """A record batch from Arrow arrays in the order of `plan.wanted`."""
    import pyarrow as pa

    whole = [c.combine_chunks() if isinstance(c, pa.ChunkedArray) else c for c in columns]
    return pa.RecordBatch.from_arrays(whole, list(map(str, plan.wanted)))
