"""The one way in: arrays, frames and files as `Data`, or as blocks of it.

The readers are imported on first use, so that arrays need no Arrow.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fastrt.data.checks.frequencies import as_frequencies
from fastrt.data.core import Data, Kind
from fastrt.errors import InputError, listing
from fastrt.io.options import ReadOptions
from fastrt.model.bank import ItemBank
from fastrt.runtime.blocks import Blocks

if TYPE_CHECKING:
    from fastrt.io.ledger import Ledger


def is_frame(source: Any) -> bool:
    return hasattr(source, "collect_schema") or hasattr(source, "columns")


def as_paths(source: Any) -> list[Path]:
    """The paths that `source` names, or none if it is something else."""
    given = source if isinstance(source, list | tuple) else [source]
    return list(map(Path, given)) if all(isinstance(p, str | os.PathLike) for p in given) else []


def check_bank(bank: Any) -> None:
    if not isinstance(bank, ItemBank):
        raise InputError(
            f"Expected an ItemBank, not {type(bank).__name__}. Pass a fit's .bank, or open a "
            "file with ItemBank.load."
        )


def scorable(data: Data, bank: ItemBank) -> list[Kind]:
    """The measures that both have. It is an error if there are none."""
    kinds = [kind for kind in data.kinds if kind in bank.kinds]
    if not kinds:
        raise InputError(f"The data hold {data.kinds[0]}, but the bank is for {bank.kinds[0]}.")
    return kinds


def as_data(data: Any, kind: Kind) -> Data:
    """`Data`, from itself or from an array or frame that holds `kind`."""
    if isinstance(data, Data):
        return data
    if type(data) is not np.ndarray and is_frame(data):
        from fastrt.io.frames import read_item_columns

        return read_item_columns(data, kind)
    return Data.from_arrays(data) if kind == "times" else Data.from_arrays(responses=data)


def as_either(data: Any, bank: ItemBank | None = None, scores: bool = False) -> Data:
    """`Data`, where an array or frame may hold either measure.

    It holds responses if a model of `scores` was named, if its codes are the bank's, or if they
    are mostly 0, 1 and 2.
    """
    if isinstance(data, Data):
        return data
    if scores or (bank is not None and len(bank.kinds) == 1):
        return as_data(data, "responses" if bank is None else bank.kinds[0])
    with suppress(InputError):
        responses = as_data(data, "responses")
        known = 1 if bank is None else max(map(max, bank.responses.categories))
        if responses.cells("responses").values.max(initial=0) <= known:
            return responses
    times = as_data(data, "times")
    cells = times.cells("times").values
    if np.count_nonzero(cells > 2) * 2 < np.count_nonzero(np.isin(cells, (0, 1, 2))):
        return as_data(data, "responses")  # with stray codes, which will be named
    return times


def has_standard_columns(frame: Any) -> bool:
    lazy = hasattr(type(frame), "collect_schema")
    columns = frame.collect_schema() if lazy else getattr(frame, "column_names", None)
    names = [str(name).lower() for name in columns or frame.columns]
    return "item" in names or len({name.split("_")[0] for name in names} & {"id", "rt", "resp"}) > 1


def as_blocks(
    source: Any, options: dict[str, Any], bank: ItemBank | None = None, scores: bool = False
) -> Blocks[Data]:
    """Blocks for one pass. `options` are those of `read`, and `client` for a Dask cluster."""
    if isinstance(source, Blocks):
        return source
    options = dict(options)
    if as_is := options.pop("as_is", None):
        return as_blocks(source, options, bank, scores).map(Data.taken_as_is, as_is)
    client, place = options.pop("client", None), Blocks[Any]([])
    time_limit = options.pop("time_limit", None)  # It does not say how to read a frame.
    reading = ReadOptions.of(options | {"time_limit": time_limit})
    dask = sys.modules.get("dask.dataframe")
    if dask is not None and isinstance(source, dask.DataFrame):
        from fastrt.io.frames import partition_blocks

        if not (options or has_standard_columns(source)):
            kinds = as_either(source.head(1000, npartitions=1), bank, scores).kinds
            reading = ReadOptions.of({kinds[0]: "*", "time_limit": time_limit})
        return partition_blocks(source, reading, client)
    if client is not None:
        from fastrt.runtime.cluster import ClusterBlocks

        place = ClusterBlocks([], client=client)
    if as_paths(source) or (is_frame(source) and (options or has_standard_columns(source))):
        from fastrt.io.reader import open_blocks

        return open_blocks(source, reading, place)
    if options:
        raise InputError(f"The options {listing(options)} are for files and frames.")
    data = as_either(source, bank, scores)
    return Blocks([data if time_limit is None else data.with_time_limit(time_limit)])


def kept_blocks(
    source: Any,
    options: dict[str, Any],
    bank: ItemBank | None = None,
    ledger: "Ledger | None" = None,
    scores: bool = False,
) -> Blocks[Data]:
    """Blocks for many passes, read and checked once."""
    from fastrt.io.ledger import Ledger, receipt

    if isinstance(source, Blocks) and ledger is None:
        return source
    blocks, ledger = as_blocks(source, options, bank, scores).keep(), ledger or Ledger()
    if blocks.single:
        blocks = blocks.map(as_frequencies).keep()
    for found in blocks.map(receipt):
        ledger.add(found)
    ledger.close()
    if not ledger.persons:
        raise InputError("There are no persons.")
    return blocks
