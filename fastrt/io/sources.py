"""Whatever `calibrate` and `score` are given, as blocks."""

import sys
from typing import Any

from fastrt.data.core import Data
from fastrt.data.values import is_frame
from fastrt.errors import InputError, listing
from fastrt.io.inputs import as_either
from fastrt.io.ledger import Ledger, receipt
from fastrt.io.options import ReadOptions
from fastrt.io.reader import as_paths, open_blocks
from fastrt.model.bank import ItemBank
from fastrt.runtime.blocks import Blocks


def _has_standard_columns(frame: Any) -> bool:
    lazy = hasattr(type(frame), "collect_schema")
    columns = frame.collect_schema() if lazy else getattr(frame, "column_names", None)
    names = [str(name).lower() for name in columns or frame.columns]
    return "item" in names or len({name.split("_")[0] for name in names} & {"id", "rt", "resp"}) > 1


def as_blocks(source: Any, options: dict[str, Any], bank: ItemBank | None = None) -> Blocks[Data]:
    """Blocks for one pass. `options` are those of `read`, and `client` for a Dask cluster."""
    if isinstance(source, Blocks):
        return source
    options = dict(options)
    if as_is := options.pop("as_is", None):
        return as_blocks(source, options, bank).map(Data.taken_as_is, as_is)
    client, place = options.pop("client", None), Blocks[Any]([])
    reading = ReadOptions.of(options)
    dask = sys.modules.get("dask.dataframe")
    if dask is not None and isinstance(source, dask.DataFrame):
        from fastrt.runtime.cluster import frame_blocks

        if not (options or _has_standard_columns(source)):
            kinds = as_either(source.head(1000, npartitions=1), bank).kinds
            reading = ReadOptions.of({kinds[0]: "*"})
        return frame_blocks(source, reading, client)
    if client is not None:
        from fastrt.runtime.cluster import ClusterBlocks

        place = ClusterBlocks([], client=client)
    if as_paths(source) or (is_frame(source) and (options or _has_standard_columns(source))):
        return open_blocks(source, reading, place)
    if options:
        raise InputError(f"The options {listing(options)} are for files and frames.")
    return Blocks([as_either(source, bank)])


def kept_blocks(
    source: Any, options: dict[str, Any], bank: ItemBank | None = None, ledger: Ledger | None = None
) -> Blocks[Data]:
    """Blocks for many passes, read and checked once."""
    if isinstance(source, Blocks) and ledger is None:
        return source
    blocks, ledger = as_blocks(source, options, bank).keep(), ledger or Ledger()
    for found in blocks.map(receipt):
        ledger.add(found)
    ledger.close()
    if not ledger.persons:
        raise InputError("There are no persons.")
    return blocks
