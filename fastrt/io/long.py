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

from fastrt.arrays import Array, Ints, frozen
from fastrt.cells import Cells
from fastrt.choices import MAX_ITEMS
from fastrt.data import Data, check_names
from fastrt.errors import InputError
from fastrt.io.columns import Plan, check_subset, natural_order
from fastrt.io.labels import Numbering
from fastrt.io.rows import Rows
from fastrt.spool import Spool
from fastrt.threads import pool_map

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
        from fastrt.kernels.keys import deal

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


def buckets(pieces: Iterable[Rows]) -> Iterator[Bucket]:
    persons, items, missing, plans, sizes = Numbering(), Numbering(), Counter[str](), [], []

    def numbered(rows: Rows) -> Columns:
        plans.append(rows.plan)
        missing.update(rows.missing)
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
    if all(re.fullmatch(r"(\d+(\.0)?)?", name) for name in found):  # numbers saved as floats
        found = [name.removesuffix(".0") for name in found]
    check_subset(plan, found)
    wanted = set(plan.options.items or found) - {""}
    names = [name for name in dict.fromkeys(found) if name in wanted]
    order = sorted(range(len(names)), key=lambda item: natural_order(names[item]))
    rank_of = {names[item]: rank for rank, item in enumerate(order)}
    ranks = np.array([rank_of.get(name, -1) for name in found], np.int32)
    dense = not plan.positions and 2 * sum(sizes) >= persons.count * len(found)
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
        remedy = "If they are repeated visits, pass --repeats sum; otherwise remove the duplicate."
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
        if len(changed) and "positions" not in columns:
            remedy = "Pass --position, so that the last visit counts."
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


def long_block(bucket: Bucket) -> Data:
    plan, parts, rows, width = bucket.plan, bucket.columns, len(bucket.ids), len(bucket.names)
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    persons, ranks = columns.pop("person"), bucket.ranks.take(columns.pop("item"))
    fields: Any = {
        what: _per_person(bucket, persons, columns.pop(what), what)
        for what in ("weights", "counts")
        if what in columns
    }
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
        missing=bucket.missing,
        order_known=bool(plan.positions),
        source=plan.source,
        as_is=tuple(plan.options.as_is),
    )
