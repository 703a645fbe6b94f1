"""From files and frames to blocks of `Data`."""

import csv
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from fastrt.data.core import Data
from fastrt.data.seconds import AUTO, Seconds, by_name
from fastrt.errors import InputError, counted
from fastrt.io import long, statistical
from fastrt.io.buckets import buckets
from fastrt.io.columns import Plan
from fastrt.io.described import type_covariates
from fastrt.io.inputs import as_paths, is_frame
from fastrt.io.keys import read_key
from fastrt.io.ledger import Ledger, receipt
from fastrt.io.omits import score_omits
from fastrt.io.options import WORKBOOKS, ReadOptions
from fastrt.io.pieces import Piece
from fastrt.io.rows import read_rows
from fastrt.io.selection import check_selection
from fastrt.io.wide import wide_block
from fastrt.runtime.blocks import Blocks

_FORMATS = {
    **dict.fromkeys(WORKBOOKS, "excel"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys(statistical.READERS, "statistical"),
}
_COUNTING = threading.Lock()


@dataclass
class _NegativeCount:
    """Reads the input again when a piece meets a negative time, so that one error counts all."""

    paths: list[Path]
    options: ReadOptions
    words: str = ""

    def __call__(self) -> str:
        with _COUNTING:
            self.words = self.words or self._count()
        return self.words

    def _count(self) -> str:
        total = 0
        try:
            for piece in _pieces(self.paths, replace(self.options, negative_times="missing")):
                total += read_rows(piece).missing["negative times"]
        except InputError:  # another fault, or a worker that cannot see the files
            return f"at least {counted(max(total, 1), 'negative time')}"
        return counted(total, "negative time")


def _path_pieces(path: Path, options: ReadOptions, alone: bool) -> Iterator[Piece]:
    if not path.is_dir() and not path.is_file():
        raise InputError(f"There is no file {path}.")
    form = "parquet" if path.is_dir() else _FORMATS.get(path.suffix.lower(), "delimited")
    reader, file = import_module(f"fastrt.io.{form}"), path
    try:
        if form == "parquet":
            parts = reader.folder_parts(path) if path.is_dir() else {path: {}}
            for file, constants in parts.items():
                yield from reader.pieces(file, options, constants, alone and len(parts) == 1)
        else:
            yield from reader.pieces(path, options)
    except UnicodeError as error:
        raise InputError(
            f"{file} is cut off, or its text is in another encoding; see --encoding: {error}"
        ) from None
    except (OSError, pa.ArrowException, csv.Error) as error:
        raise InputError(f"Cannot read {file}. It is damaged, cut off or locked: {error}") from None


def _pieces(paths: list[Path], options: ReadOptions) -> Iterator[Piece]:
    first = plan = None
    negatives, offered, alone = _NegativeCount(paths, options), set[str](), len(paths) == 1
    for piece in chain.from_iterable(_path_pieces(path, options, alone) for path in paths):
        if piece.plan is not plan:
            plan, first = piece.plan, first or piece.plan
            plan.count_negatives = negatives
            offered.update(plan.offered)
            if offered and alone and paths[0].is_file():  # No later file can bring other items.
                check_selection(offered, options, plan.source)
            if plan.form != first.form:
                raise InputError(
                    f"{first.source} and {plan.source} do not hold the same kinds of columns. "
                    "Name the columns with options, or read the files separately."
                )
        yield piece
    if first is None:
        raise InputError(f"{paths[0]} has a header but no rows.")
    if offered:
        check_selection(offered, options, "the input")


def _limited(block: Data, time_limit: Seconds) -> Data:
    """A block may lack items that are named, so the names are checked on the whole input."""
    return replace(block, time_limit=by_name("time_limit", time_limit, block.items))


def blocks_of(pieces: Blocks[Piece], plan: Plan) -> Blocks[Data]:
    """Omits and the types of covariates are judged on the whole input, so they take a pass."""
    options, is_long = plan.options, plan.item is not None
    if is_long:
        blocks = pieces.like(buckets(pieces.map(read_rows))).map(long.long_block)
    else:
        blocks = pieces.map(wide_block)
    if options.time_limit != AUTO:
        blocks = blocks.map(_limited, options.time_limit)
    omits = options.omits == "wrong" and "responses" in plan.measures
    if omits or options.covariates:
        blocks = blocks.keep()
    if options.covariates:
        blocks = type_covariates(blocks)
    return score_omits(blocks, options, is_long) if omits else blocks


def with_key(options: ReadOptions) -> ReadOptions:
    return options if options.key is None else replace(options, key=read_key(options.key, options))


def open_pieces(source: Any, options: ReadOptions) -> Iterator[Piece]:
    if paths := as_paths(source):
        return _pieces(paths, options)
    if not is_frame(source):
        raise InputError(
            f"Expected a path, a list of paths or a frame, not {type(source).__name__}."
        )
    from fastrt.io.frames import frame_piece

    return iter([frame_piece(source, options)])


def open_blocks(
    source: Any, options: ReadOptions, place: Blocks[Any] | None = None
) -> Blocks[Data]:
    """The blocks of files or a frame, for one pass. They are worked on where `place` is."""
    pieces = open_pieces(source, with_key(options))
    first = next(pieces)
    return blocks_of((place or Blocks([])).like(chain([first], pieces)), first.plan)


def read(
    source: Any,
    *,
    person: str | None = None,
    item: str | None = None,
    times: str | Sequence[str] | None = None,
    responses: str | Sequence[str] | None = None,
    position: str | None = None,
    weight: str | None = None,
    counts: str | None = None,
    items: Sequence[Any] | None = None,
    exclude: Sequence[Any] | None = None,
    unit: str = "s",
    cumulative: bool = False,
    time_limit: float | str | Mapping[Any, Any] = "auto",
    negative_times: str = "error",
    missing_times: Sequence[Any] = (),
    missing_responses: Sequence[Any] = (),
    key: Any = None,
    omits: str = "missing",
    omit_codes: Sequence[Any] = (),
    omit_score: int | Mapping[str, int] | None = None,
    keep: str | Sequence[str] = (),
    group: str | None = None,
    covariates: str | Sequence[str] = (),
    repeats: str = "error",
    pair: str | Mapping[str, str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    as_is: str | Sequence[str] = (),
) -> Data:
    """Read a file, several files, a Parquet folder or a frame into memory.

    With `item`, the data are long and `times`, `responses` and `position` name one column each.
    Otherwise they are patterns in which one * stands for the item's name. `weight` and `counts`
    name columns of sampling weights and row frequencies. `items` keeps items and `exclude` leaves
    them out, by name, by pattern ("Q*") or by range ("1-170"). `cumulative` says that times are
    clock readings since the start. `negative_times` is "error" or "missing". `unit` is "s",
    "ms", "min" or "log" (of seconds). `repeats="sum"` adds up the times of repeated visits.
    `time_limit` is in seconds, whatever the `unit`: a number, or a mapping from items (names,
    patterns or ranges) to numbers. "auto" finds limits in the times, and "none" has none.
    `pair` renames the times' items after the responses': by a mapping, or by "order".
    `key` is a file, frame or mapping of right answers, which makes responses the chosen options.
    `omits="wrong"` gives an item that was shown and not answered its lowest code; `omit_codes`
    and `omit_score` say which those are, where the data do not. `keep` names columns to copy to
    the scores, and `group` and `covariates` columns that describe persons.
    `as_is` names the checks on a sample that are to take the data as they are.
    """
    options = {name: value for name, value in locals().items() if name != "source"}
    blocks, ledger = list(open_blocks(source, ReadOptions(**options))), Ledger()
    for found in Blocks(blocks).map(receipt):
        ledger.add(found)
    ledger.close()
    if not ledger.persons:
        raise InputError("The source has no rows.")
    return Data.stack(blocks)
