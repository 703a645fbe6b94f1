"""Blocks from long data, which have one row for each person and item, in any order.

One pass numbers the persons and deals the rows into buckets of consecutive numbers. Each bucket
then becomes a block on its own, so memory holds the IDs but not the rows.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fastrt.choices import MAX_ITEMS
from fastrt.data.cells import Cells
from fastrt.data.core import Data, check_names
from fastrt.errors import InputError, listing
from fastrt.io.columns import Plan
from fastrt.io.labels import Numbering
from fastrt.io.readings import durations, steps
from fastrt.io.rows import Rows
from fastrt.io.selection import check_selection, natural_order, selected
from fastrt.runtime.arrays import Array, Ints, frozen
from fastrt.runtime.spool import Spool
from fastrt.runtime.threads import pool_map

BUCKET_BITS = 13
_MEMORY_BYTES = 192 << 20
Columns: TypeAlias = dict[str, Array]


@dataclass
class Bucket:
    plan: Plan
    columns: Any  # the rows' persons, items and numbers
    ids: Any
    names: list[str]
    ranks: Ints  # of each item read, in natural order of the names kept; -1 if not kept
    items: Ints  # the number in `names` of each rank
    dense: bool
    missing: Counter[str] = field(default_factory=Counter)


def _deal(spool: Spool, columns: Columns) -> list[tuple[int, Callable[[], Columns]]]:
    persons = columns["person"]
    buckets = persons >> BUCKET_BITS
    columns["person"] = (persons & ((1 << BUCKET_BITS) - 1)).astype(np.uint16)
    if (buckets[1:] < buckets[:-1]).any():
        from fastrt.io.kernels.keys import deal

        edges = np.append(0, np.bincount(buckets).cumsum())
        for name, part in columns.items():
            columns[name] = np.empty_like(part)
            deal(frozen(part), buckets, edges.copy(), columns[name])
    else:
        edges = np.searchsorted(buckets, np.arange(buckets.max(initial=0) + 2, dtype=buckets.dtype))
    return [
        (
            bucket,
            spool.put(
                {name: part[edges[bucket] : edges[bucket + 1]] for name, part in columns.items()}
            ),
        )
        for bucket in np.flatnonzero(np.diff(edges)).tolist()
    ]


def _wanted(plan: Plan, found: list[str], left_out: set[str]) -> set[str]:
    """The items to keep, now that all names are known. Each piece chose from its own alone."""
    check_selection({*found, *left_out}, plan.options, plan.source)
    wanted = selected({*found, *left_out}, plan.options)
    if lost := wanted & left_out:
        raise InputError(
            f"--items or --exclude has an entry that is one item's name, and also a range or "
            f"pattern for {listing(sorted(lost))}. Name the items to keep one by one with --items."
        )
    if not wanted:
        raise InputError(f"No row of {plan.source} names an item.")
    return wanted


def buckets(pieces: Iterable[Rows]) -> Iterator[Bucket]:
    persons, items, missing, plans, sizes = Numbering(), Numbering(), Counter[str](), [], []
    left_out: set[str] = set()

    def numbered(rows: Rows) -> Columns:
        plans.append(rows.plan)
        missing.update(rows.missing)
        left_out.update(rows.left_out)
        columns = {name: part.ravel() for name, part in rows.numbers.items()}
        columns["person"] = persons.number(*rows.labels[0])
        columns["item"] = items.number(*rows.labels[1]).astype(np.uint16)
        if items.count > MAX_ITEMS:
            check_names([""] * items.count)
        sizes.append(len(columns["item"]))
        return columns

    fragments = defaultdict(list)
    for dealt in pool_map(partial(_deal, Spool(_MEMORY_BYTES)), map(numbered, pieces)):
        for bucket, fragment in dealt:
            fragments[bucket].append(fragment)
    plan, found, ids = plans[0], items.names().to_pylist(), persons.names()
    wanted = _wanted(plan, found, left_out)
    found = [name if name in wanted else "" for name in found]
    if all(re.fullmatch(r"(\d+(\.0)?)?", name) for name in found):  # numbers saved as floats
        found = [name.removesuffix(".0") for name in found]
    names = [name for name in dict.fromkeys(found) if name]
    order = sorted(range(len(names)), key=lambda item: natural_order(names[item]))
    rank_of = {names[item]: rank for rank, item in enumerate(order)}
    ranks = np.array([rank_of.get(name, -1) for name in found], np.int32)
    dense = not (plan.positions or plan.options.cumulative)
    dense &= 2 * sum(sizes) >= persons.count * len(found)
    for bucket in range(len(fragments)):
        own = ids.slice(bucket << BUCKET_BITS, 1 << BUCKET_BITS).combine_chunks()
        parts = [fragment() for fragment in fragments.pop(bucket)]
        yield Bucket(plan, parts, own, names, ranks, np.array(order, np.int32), dense, missing)
        missing = Counter()


def _refuse(bucket: Bucket, slot: int, trouble: str) -> InputError:
    person, rank = divmod(int(slot), len(bucket.names))
    name, item = bucket.ids[person].as_py(), bucket.names[bucket.items[rank]]
    return InputError(f"{bucket.plan.source}: person {name!r}, item {item!r}, {trouble}")


def _merge_visits(bucket: Bucket, slots: Ints, columns: Columns) -> tuple[Ints, Columns]:
    """Sum the times; keep the first position and the last response."""
    # Sorting by time too makes the sums independent of the order of rows.
    order = np.lexsort([*(columns[k] for k in ("times", "positions") if k in columns), slots])
    slots, columns = slots[order], {name: part[order] for name, part in columns.items()}
    again = np.concatenate([[False], slots[1:] == slots[:-1]])
    if bucket.plan.options.repeats != "sum":
        first = np.flatnonzero(again)[np.argmin(order[again])]
        remedy = (
            "If they are repeated visits, pass --repeats sum; if this is no item, --exclude it; "
            "otherwise remove the duplicate."
        )
        raise _refuse(bucket, slots[first], f"has more than one row. {remedy}")
    starts = np.flatnonzero(~again)
    merged = {name: part[starts] for name, part in columns.items()}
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


def _from_readings(bucket: Bucket, persons: Ints, ranks: Ints, columns: Columns) -> Counter[str]:
    """Replace the readings by times. Rows that are no items still move the clock."""
    readings, missing = columns["times"], Counter[str]()
    timed = np.flatnonzero(readings > 0)
    if "positions" in columns:
        order = timed[np.lexsort((readings[timed], columns["positions"][timed], persons[timed]))]
    else:
        # The clock gives the order, if the rows or the items' names bear it out.
        order, named = timed[np.argsort(persons[timed], kind="stable")], timed[ranks[timed] >= 0]
        by_name = named[np.lexsort((readings[named], ranks[named], persons[named]))]
        if not np.isin(_falls(persons, readings, order), _falls(persons, readings, by_name)).any():
            order = timed[np.lexsort((readings[timed], persons[timed]))]
        columns["positions"] = readings

    def place(cell: int) -> str:
        person, rank = bucket.ids[int(persons[order[cell]])].as_py(), ranks[order[cell]]
        item = f", item {bucket.names[bucket.items[rank]]!r}" if rank >= 0 else ""
        return f"{bucket.plan.source}, person {person!r}{item}"

    columns["times"] = np.full(len(readings), np.nan)
    columns["times"][order] = durations(persons[order], readings[order], place, missing)
    return missing


def long_block(bucket: Bucket) -> Data:
    plan, parts, rows, width = bucket.plan, bucket.columns, len(bucket.ids), len(bucket.names)
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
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
        slots, columns = slots[ranks >= 0], {n: part[ranks >= 0] for n, part in columns.items()}
    if not (slots[1:] > slots[:-1]).all():
        if bucket.dense:
            filled = np.zeros(rows * width, bool)
            filled[slots] = True
            repeated = np.count_nonzero(filled) < len(slots)
        else:
            # Sorting keys that carry their row number is several times faster than argsort.
            keys = np.sort(slots.astype(np.int64) << 32 | np.arange(len(slots)))
            slots, order = keys >> 32, keys & 0xFFFFFFFF
            columns = {name: part[order] for name, part in columns.items()}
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
        ids=bucket.ids,
        id_column=plan.id_column,
        missing=missing,
        order_known="positions" in columns,
        source=plan.source,
        as_is=tuple(plan.options.as_is),
        unit=plan.options.unit,
    )
