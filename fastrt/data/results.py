"""What every result shares: a short summary, and conversion to tables."""

import html
from typing import Any

import numpy as np

from fastrt.data.core import Data
from fastrt.data.statuses import WORDS
from fastrt.errors import counted, require
from fastrt.runtime.arrays import Array, Ints
from fastrt.runtime.atomic import PathLike

_PREVIEW_ROWS = 6


def status_words(codes: Ints) -> Array:
    return np.array(WORDS, dtype=object)[codes]


def status_column(codes: Ints) -> Any:
    import pyarrow as pa

    return pa.array(WORDS).take(codes)


def describe_statuses(title: str, codes: Ints, data: Data) -> str:
    """Persons by status, with each row as often as its frequency."""
    counts = np.bincount(codes, data.counts)
    statuses = ", ".join(f"{n:,.0f} {word}" for word, n in zip(WORDS, counts, strict=False) if n)
    return f"{title} of {counted(counts.sum(), 'person')}: {statuses}."


def arrow_table(columns: dict[str, Any]) -> Any:
    import pyarrow as pa

    return pa.table(
        {
            name: pa.array(column, from_pandas=True) if type(column) is np.ndarray else column
            for name, column in columns.items()
        }
    )


def _shown(value: Any) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


class Result:
    """A table with one row for each person or item."""

    __slots__ = ()

    def columns(self) -> dict[str, Any]:
        raise NotImplementedError

    def summary(self) -> list[str]:
        raise NotImplementedError

    def to_arrow(self) -> Any:
        """An Arrow table, with nulls for missing estimates."""
        return arrow_table(self.columns())

    def to_pandas(self) -> Any:
        require("pandas", "frames")
        return self.to_arrow().to_pandas()

    def to_polars(self) -> Any:
        return require("polars", "frames").from_arrow(self.to_arrow())

    def _preview(self) -> list[list[str]]:
        table = self.to_arrow()
        rows = [list(map(_shown, row.values())) for row in table[:_PREVIEW_ROWS].to_pylist()]
        more = [["…"] * table.num_columns] if table.num_rows > _PREVIEW_ROWS else []
        return [table.column_names, *rows, *more]

    def __repr__(self) -> str:
        rows = self._preview()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        return "\n".join([*self.summary(), *lines])

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in row)}</tr>"
            for number, row in enumerate(self._preview())
            for tag in ["td" if number else "th"]
        )
        return f"<p>{'<br>'.join(map(html.escape, self.summary()))}</p><table>{rows}</table>"


class Table(Result):
    """Named columns, as `table.tau` or `table["tau"]`, each a NumPy array."""

    def __init__(self, columns: dict[str, Any], notes: list[str]) -> None:
        self._columns, self.notes = columns, notes

    def columns(self) -> dict[str, Any]:
        return self._columns

    def summary(self) -> list[str]:
        return self.notes

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())))

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> Array:
        return np.asarray(self._columns[name])

    def __getattr__(self, name: str) -> Array:
        if name.startswith("_") or name not in self._columns:
            raise AttributeError(f"The table has no column {name!r}")
        return self[name]

    def save(self, path: PathLike) -> None:
        """Write CSV, Parquet or Excel, by the path's ending."""
        from fastrt.io.writers import write_tables

        write_tables([self.to_arrow()], path)


def id_column(data: Any) -> dict[str, Any]:
    return {} if data.ids is None else {data.id_column: data.ids}
