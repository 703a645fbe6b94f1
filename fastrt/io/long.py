"""Blocks from buckets of long data, which have one row for each person and item."""

from collections import Counter
from typing import Any

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.core import Data
from fastrt.data.stacking import end_to_end
from fastrt.errors import InputError
from fastrt.io.answers import with_scores
from fastrt.io.buckets import Bucket, Columns
from fastrt.io.described import described_fields
from fastrt.io.readings import after_unread, durations, steps
from fastrt.runtime.arrays import Array, Ints


def _refuse(bucket: Bucket, slot: int, trouble: str) -> InputError:
    person, rank = divmod(int(slot), len(bucket.names))
    name, item = bucket.ids[person].as_py(), bucket.names[bucket.items[rank]]
    return InputError(f"{bucket.plan.source}: person {name!r}, item {item!r}, {trouble}")


def _merge_visits(bucket: Bucket, slots: Ints, columns: Columns) -> tuple[Ints, Columns]:
    """Sum the times; keep the first position and the last response."""
    # Sorting by time too makes the sums independent of the order of rows.
    order = np.lexsort([*(columns[k] for k in ("times", "positions") if k in columns), slots])
    slots, columns = slots[order], {name: column[order] for name, column in columns.items()}
    again = np.concatenate([[False], slots[1:] == slots[:-1]])
    if bucket.plan.options.repeats != "sum":
        first = np.flatnonzero(again)[np.argmin(order[again])]
        remedy = (
            "If they are repeated visits, pass --repeats sum; if this is no item, --exclude it; "
            "otherwise remove the duplicate."
        )
        raise _refuse(bucket, slots[first], f"has more than one row. {remedy}")
    starts = np.flatnonzero(~again)
    merged = {name: column[starts] for name, column in columns.items()}
    if "times" in columns:
        merged["times"] = np.add.reduceat(np.nan_to_num(columns["times"]), starts)
    if "responses" in columns:
        responses, visits = columns["responses"], np.cumsum(~again) - 1
        given = np.flatnonzero(responses >= 0)
        merged["responses"][visits[given]] = responses[given]
        changed = given[responses[given] != merged["responses"][visits[given]]]
        remedy = "Pass --position, so that the last visit counts."
        if "positions" in columns:
            positions, last = columns["positions"], np.zeros(len(starts))
            last[visits[given]] = positions[given]
            changed = changed[~(positions[changed] < last[visits[changed]])]
            remedy = "Their positions do not say which came last; give each visit its own."
        if len(changed):
            raise _refuse(
                bucket, slots[changed[0]], f"has visits with different responses. {remedy}"
            )
    return slots[starts], merged


def _per_person(bucket: Bucket, persons: Ints, values: Array, what: str) -> Array:
    own = np.empty(len(bucket.ids))
    own[persons] = values
    if (differs := own[persons] != values).any():
        name = bucket.ids[int(persons[np.argmax(differs)])].as_py()
        raise InputError(
            f"{bucket.plan.source}: the rows of person {name!r} have different {what}."
        )
    return own


def _falls(persons: Ints, readings: Array, order: Ints) -> Ints:
    """The persons whose clock goes down in this order."""
    return persons[order][steps(persons[order], readings[order]) < 0]


def _by_clock(persons: Ints, readings: Array, places: Ints) -> Array:
    """The readings as positions. A row without one comes just after the row before it."""
    if (read := readings > 0).all():
        return readings
    order = np.lexsort((places, persons))
    leads = read[order] | (np.diff(persons[order].astype(int), prepend=-1) != 0)
    before = np.maximum.accumulate(np.where(leads, np.arange(len(order)), 0))
    clock = np.where(read, readings, 0).astype(float)
    clock[order] = clock[order][before]
    return np.where(read, clock, np.nextafter(clock, np.inf))


def _from_readings(bucket: Bucket, persons: Ints, ranks: Ints, columns: Columns) -> Counter[str]:
    """Replace the readings by times. Rows that are no items still move the clock."""
    readings, missing = columns["times"], Counter[str]()
    worked = readings > 0
    timed = np.flatnonzero(worked)
    if "responses" in columns:
        worked |= columns["responses"] >= 0
    if "positions" in columns:
        positions = columns["positions"]
        order = timed[np.lexsort((readings[timed], positions[timed], persons[timed]))]
    else:
        # The clock gives the order, if the rows or the items' names bear it out.
        order, named = timed[np.argsort(persons[timed], kind="stable")], timed[ranks[timed] >= 0]
        by_name = named[np.lexsort((readings[named], ranks[named], persons[named]))]
        not_by_name = _falls(persons, readings, by_name)
        if not np.isin(_falls(persons, readings, order), not_by_name).any():
            order = timed[np.lexsort((readings[timed], persons[timed]))]
        # An answer without a reading is placed by its name too, or else by its row.
        by_row = np.isin(persons, not_by_name)
        positions = np.where(by_row, np.arange(len(persons)), ranks)
        worked &= by_row | (ranks >= 0)
        columns["positions"] = _by_clock(persons, readings, positions)
    mixed = np.zeros(len(readings), bool)
    mixed[worked] = after_unread(persons[worked], readings[worked], positions[worked])

    def place(cell: int) -> str:
        person, rank = bucket.ids[int(persons[order[cell]])].as_py(), ranks[order[cell]]
        item = f", item {bucket.names[bucket.items[rank]]!r}" if rank >= 0 else ""
        return f"{bucket.plan.source}, person {person!r}{item}"

    columns["times"] = np.full(len(readings), np.nan)
    columns["times"][order] = durations(
        persons[order], readings[order], mixed[order], place, missing
    )
    return missing


def _bucket_block(bucket: Bucket) -> Data:
    plan, rows, width = bucket.plan, len(bucket.ids), len(bucket.names)
    columns = {name: np.concatenate([own[name] for own in bucket.rows]) for name in bucket.rows[0]}
    persons, ranks = columns.pop("person"), bucket.ranks.take(columns.pop("item"))
    fields: Any = {
        what: _per_person(bucket, persons, columns.pop(what), what)
        for what in ("weights", "counts")
        if what in columns
    }
    missing = bucket.missing
    if plan.options.cumulative:
        missing = missing + _from_readings(bucket, persons, ranks, columns)
    slots: Any = persons.astype(np.int32) * width + ranks
    if (bucket.ranks < 0).any():
        slots, columns = slots[ranks >= 0], {n: column[ranks >= 0] for n, column in columns.items()}
    if not (slots[1:] > slots[:-1]).all():
        if bucket.dense:
            filled = np.zeros(rows * width, bool)
            filled[slots] = True
            repeated = np.count_nonzero(filled) < len(slots)
        else:
            # Sorting keys that carry their row number is several times faster than argsort.
            keys = np.sort(slots.astype(np.int64) << 32 | np.arange(len(slots)))
            slots, order = keys >> 32, keys & 0xFFFFFFFF
            columns = {name: column[order] for name, column in columns.items()}
            repeated = (slots[1:] == slots[:-1]).any()
        if repeated:
            slots, columns = _merge_visits(bucket, slots, columns)
    if bucket.dense:
        for kind in plan.measures:
            values = np.full(
                rows * width, -1 if kind == "responses" else np.nan, columns[kind].dtype
            )
            values[slots] = columns[kind]
            fields[kind] = Cells(values.reshape(rows, width), bucket.names, bucket.items)
    else:
        persons, ranks = np.divmod(slots, width)
        starts = np.searchsorted(persons, np.arange(rows + 1))
        order = (
            np.lexsort((columns["positions"], persons.astype(np.uint16)))
            if "positions" in columns
            else slice(None)
        )
        items = bucket.items[ranks[order]]
        for kind in plan.measures:
            fields[kind] = Cells(columns[kind][order], bucket.names, items, starts)
    return Data(
        **fields,
        **described_fields(bucket.described),
        by_booklet=plan.by_booklet,
        ids=bucket.ids,
        id_column=plan.id_column,
        missing=missing,
        order=bucket.order,
        source=plan.source,
        as_is=tuple(plan.options.as_is),
        unit=plan.options.unit,
        declared=plan.options.declared,
    )


def long_block(buckets: list[Bucket]) -> Data:
    blocks = [_bucket_block(bucket) for bucket in buckets]
    block = blocks[0] if len(blocks) == 1 else Data.stack(blocks, end_to_end)
    first = buckets[0]
    return with_scores(block, first.answers, first.plan) if first.plan.as_labels else block
