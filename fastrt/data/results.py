"""What every result shares: a short summary, and conversion to tables."""

import html
from collections.abc import Container
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar, dataclass_transform

import numpy as np

from fastrt.data.core import Data
from fastrt.data.statuses import WORDS
from fastrt.errors import counted, require
from fastrt.runtime.arrays import Array, Ints, frozen
from fastrt.runtime.atomic import PathLike

T = TypeVar("T")

_PREVIEW_ROWS = 6


def _refuse_change(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("Results and banks cannot be changed. Change a copy, or use bank.replace.")


class FixedList(list[Any]):
    """Unlike a tuple, it equals a list and selects a frame's columns."""

    append = extend = insert = remove = pop = clear = sort = reverse = _refuse_change
    __setitem__ = __delitem__ = __imul__ = _refuse_change

    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        return [*self, *other]

    def __reduce__(self) -> tuple[Any, ...]:
        return FixedList, (list(self),)


class FixedDict(dict[str, Any]):
    update = setdefault = pop = popitem = clear = _refuse_change
    __setitem__ = __delitem__ = __ior__ = _refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return FixedDict, (dict(self),)


def read_only(value: Any) -> Any:
    """An array, list or dictionary that cannot be changed. Anything else stays as it is."""
    if isinstance(value, np.ndarray):
        return frozen(value)
    if type(value) is dict:
        return FixedDict({key: read_only(part) for key, part in value.items()})
    return FixedList(value) if type(value) is list else value


def _fix_fields(result: Any) -> None:
    vars(result).update({name: read_only(value) for name, value in vars(result).items()})


@dataclass_transform(frozen_default=True, eq_default=False)
def immutable(cls: type[T]) -> type[T]:
    """Make a `Result` a dataclass whose fields are set once, and are `read_only`."""
    cls.__post_init__ = _fix_fields  # type: ignore[attr-defined]
    return dataclass(frozen=True, eq=False, repr=False)(cls)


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


def row_numbers(first: int, rows: int) -> Any:
    """The IDs of persons who have none."""
    import pyarrow as pa

    return pa.array(np.arange(first, first + rows)).cast(pa.string())


def kept_name(given: str, taken: Container[str]) -> str:
    """For a user's column beside a result's own."""
    while given in taken:
        given += "_kept"
    return given


def arrow_columns(table: Any) -> dict[str, Any]:
    return dict(zip(table.column_names, table.columns, strict=True))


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


@immutable
class Table(Result):
    """Named columns, as `table.tau` or `table["tau"]`, each a read-only NumPy array."""

    _columns: dict[str, Any]
    notes: list[str]

    def columns(self) -> dict[str, Any]:
        return dict(self._columns)

    def summary(self) -> list[str]:
        return list(self.notes)

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())))

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> Array:
        return frozen(np.asarray(self._columns[name]))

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
