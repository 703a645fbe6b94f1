"""Gathering each person's rows from long data, which may come in any order.

One pass numbers the persons and deals the rows into buckets of consecutive numbers. The buckets
are then handed out a few at a time, so memory holds the IDs but not the rows.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastrt.choices import MAX_ITEMS
from fastrt.data.core import Order, check_names
from fastrt.errors import InputError, listing
from fastrt.io.answers import check_options, renumbered
from fastrt.io.columns import Described, Plan
from fastrt.io.described import OneEach
from fastrt.io.labels import Numbering
from fastrt.io.rows import Rows
from fastrt.io.selection import check_selection, natural_order, selected
from fastrt.runtime.arrays import Array, Bools, Ints, frozen
from fastrt.runtime.spool import Spool
from fastrt.runtime.threads import pool_map

BUCKET_BITS = 13
_MEMORY_BYTES = 192 << 20
# Every block costs some work for each item, which this many cells outweigh.
_CELLS_AN_ITEM = 40
# Shares of the items that a fixed form's persons have rows for. See `_order`.
_NEARLY_ALL, _MOST = 0.9, 0.5
Columns: TypeAlias = dict[str, Array]


class _Dealt(NamedTuple):
    """The rows that one piece gave one bucket."""

    bucket: int
    rows: int
    filled: int
    load: Callable[[], Columns]


@dataclass
class Bucket:
    plan: Plan
    rows: list[Columns]  # their persons, items and numbers, from each piece
    ids: Any
    names: list[str]
    ranks: Ints  # of each item read, in natural order of the names kept; -1 if not kept
    items: Ints  # the number in `names` of each rank
    dense: bool
    order: Order
    missing: Counter[str] = field(default_factory=Counter)
    described: dict[Described, Any] = field(default_factory=dict)
    answers: list[str] = field(default_factory=list)


def _filled(columns: Columns) -> Bools:
    return columns["times"] > 0 if "times" in columns else columns["responses"] >= 0


def _deal(spool: Spool, columns: Columns) -> list[_Dealt]:
    persons = columns["person"]
    buckets = persons >> BUCKET_BITS
    columns["person"] = (persons & ((1 << BUCKET_BITS) - 1)).astype(np.uint16)
    if (buckets[1:] < buckets[:-1]).any():
        from fastrt.io.kernels.keys import deal

        edges = np.append(0, np.bincount(buckets).cumsum())
        for name, column in columns.items():
            columns[name] = np.empty_like(column)
            deal(frozen(column), buckets, edges.copy(), columns[name])
    else:
        edges = np.searchsorted(buckets, np.arange(buckets.max(initial=0) + 2, dtype=buckets.dtype))
    dealt, filled = [], _filled(columns)
    for bucket in np.flatnonzero(np.diff(edges)).tolist():
        low, high = int(edges[bucket]), int(edges[bucket + 1])
        load = spool.put({name: column[low:high] for name, column in columns.items()})
        dealt.append(_Dealt(bucket, high - low, int(np.count_nonzero(filled[low:high])), load))
    return dealt


def _reach(ranks: Ints, bucket: list[_Dealt], visits: bool) -> Ints:
    """How many items each person has, and how many come up to their last by name."""
    from fastrt.io.kernels.keys import add_reach

    reach = np.zeros((2, 1 << BUCKET_BITS), np.int32)
    loaded = (dealt.load() for dealt in bucket)
    cells: Any = ((own["person"], own["item"], _filled(own)) for own in loaded)
    if visits:
        pairs = [(p.astype(np.uint32) << 16 | i)[filled] for p, i, filled in cells]
        once = np.unique(np.concatenate(pairs))
        cells = [((once >> 16).astype(np.uint16), once.astype(np.uint16), np.ones(len(once), bool))]
    for persons, items, filled in cells:
        add_reach(frozen(persons), frozen(items), filled, ranks, reach)
    return reach


def _order(plan: Plan, stored: list[list[_Dealt]], ranks: Ints, persons: int) -> Order:
    """Whether the items' names can give the order, as judged on all rows together.

    They can in a fixed form. There persons have nearly all the items up to their last, or else
    most of them while someone has nearly the whole test.
    """
    if plan.positions or plan.options.cumulative:
        return "given"
    items, visits = int(ranks.max()) + 1, plan.options.repeats == "sum"
    filled = sum(dealt.filled for bucket in stored for dealt in bucket)
    if not visits and filled >= _NEARLY_ALL * persons * items:
        return "names"
    seen = passed = longest = 0
    for counts, lasts in pool_map(partial(_reach, ranks, visits=visits), stored):
        seen, passed = seen + int(counts.sum()), passed + int(lasts.sum())
        longest = max(longest, int(counts.max()))
    needed = _MOST if longest >= _NEARLY_ALL * items else _NEARLY_ALL
    return "names" if seen >= needed * passed else "unknown"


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


def buckets(pieces: Iterable[Rows]) -> Iterator[list[Bucket]]:
    """The buckets of each block."""
    persons, items, missing, plans = Numbering(), Numbering(), Counter[str](), []
    left_out: set[str] = set()
    described, answers = defaultdict[Described, OneEach](OneEach), dict[str, int]()

    def numbered(rows: Rows) -> Columns:
        plans.append(rows.plan)
        missing.update(rows.missing)
        left_out.update(rows.left_out)
        columns = {name: column.ravel() for name, column in rows.numbers.items()}
        columns["person"] = persons.number(*rows.labels[0])
        columns["item"] = items.number(*rows.labels[1]).astype(np.uint16)
        if items.count > MAX_ITEMS:
            check_names([""] * items.count)
        if rows.plan.as_labels:
            check_options(len({*answers, *rows.answers}), items.count, rows.plan.source)
            columns["responses"] = renumbered(columns["responses"], rows.answers, answers)
        for column, text in rows.described.items():
            place = f"{rows.plan.source}: column {column.name!r} (--{column.role})"
            described[column].add(columns["person"], text, rows.labels[0][1], place)
        return columns

    by_bucket = defaultdict(list)
    for piece in pool_map(partial(_deal, Spool(_MEMORY_BYTES)), map(numbered, pieces)):
        for dealt in piece:
            by_bucket[dealt.bucket].append(dealt)
    stored = [by_bucket.pop(bucket) for bucket in range(len(by_bucket))]
    plan, found, ids = plans[0], items.names().to_pylist(), persons.names()
    wanted = _wanted(plan, found, left_out)
    found = [name if name in wanted else "" for name in found]
    if all(re.fullmatch(r"(\d+(\.0)?)?", name) for name in found):  # numbers saved as floats
        found = [name.removesuffix(".0") for name in found]
    names = [name for name in dict.fromkeys(found) if name]
    by_name = sorted(range(len(names)), key=lambda item: natural_order(names[item]))
    rank_of = {names[item]: rank for rank, item in enumerate(by_name)}
    ranks = np.array([rank_of.get(name, -1) for name in found], np.int32)
    numbers, order = np.array(by_name, np.int32), _order(plan, stored, ranks, persons.count)
    sizes = [sum(dealt.rows for dealt in bucket) for bucket in stored]
    dense = order != "given" and 2 * sum(sizes) >= persons.count * len(found)
    held, cells = [], 0
    for number, size in enumerate(sizes):
        own = ids.slice(number << BUCKET_BITS, 1 << BUCKET_BITS).combine_chunks()
        loaded = [dealt.load() for dealt in stored.pop(0)]
        bucket = Bucket(plan, loaded, own, names, ranks, numbers, dense, order, missing)
        bucket.answers = list(answers)
        for column, values in described.items():
            bucket.described[column] = values.of(number << BUCKET_BITS, len(own))
        held.append(bucket)
        missing, cells = Counter(), cells + size
        if dense or cells >= _CELLS_AN_ITEM * len(names) or not stored:
            yield held
            held, cells = [], 0
