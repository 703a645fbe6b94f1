"""The findings as tables: of persons, pairs, clusters, groups and items."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastrt.data.core import Data
from fastrt.data.results import Table, kept_name, row_numbers
from fastrt.runtime.arrays import Array, Bools, Floats, Ints
from fastrt.security.centres import excess_flags
from fastrt.security.fairness import numbered_groups
from fastrt.security.leaks import Leak
from fastrt.security.persons import Screening
from fastrt.security.similarity import Similarity

KNEW = 0.5  # the `leak_chance` over which a person counts among a leak's
CAUTION = (
    "A flag is a reason to look, and no proof. Chance, a shared language or curriculum, illness "
    "and haste all leave the same traces as cheating. Nor does the lack of a flag clear anyone."
)


class Findings(NamedTuple):
    screening: Screening  # with similarity
    similarity: Similarity
    leak: Leak | None  # None where the search was skipped
    listed: Bools | None  # by the bank's item: whether the user named it as compromised

    @property
    def search(self) -> Leak | None:
        """None also where the data allowed none."""
        return None if self.leak is None or np.isnan(self.leak.p) else self.leak

    @property
    def pairs_in_leak(self) -> int:
        """In how many pairs both persons fit a leak, which makes answers alike without copying."""
        if self.leak is None:
            return 0
        knew, pairs = self.leak.person_chance > KNEW, self.similarity.pairs
        return int(np.count_nonzero(knew[pairs["first"]] & knew[pairs["second"]]))


class Tables(NamedTuple):
    persons: Table
    pairs: Table
    clusters: Table
    groups: Table
    items: Table


def _ids(data: Data) -> Any:
    return row_numbers(1, len(data)) if data.ids is None else data.ids


def _group(data: Data) -> Any:
    return pa.nulls(len(data), pa.string()) if data.group is None else data.group


def _persons(findings: Findings) -> dict[str, Any]:
    data, similarity, search = findings.screening.data, findings.similarity, findings.search
    ids, partner, columns = _ids(data), similarity.partner, dict[str, Any]()
    for name, column in findings.screening.statistics().items():
        if name == "similarity_p":
            columns["similarity"] = similarity.similarity
            columns["similar_to"] = ids.take(pa.array(partner, mask=partner < 0))
        columns[name] = column
    columns["cluster"] = similarity.cluster
    columns["leak_chance"] = np.full(len(data), np.nan) if search is None else search.person_chance
    if data.group is not None:
        columns["group"] = data.group
    columns = {"person" if data.id_column in columns else data.id_column: ids} | columns
    for name, column in data.kept.items():
        columns[kept_name(name, columns)] = column
    return columns


def _pairs(findings: Findings) -> dict[str, Any]:
    data, pairs = findings.screening.data, findings.similarity.pairs
    ids, group, ends = _ids(data), _group(data), ("first", "second")
    return {
        **pairs,
        **{end: ids.take(pairs[end]) for end in ends},
        **{f"{end}_group": group.take(pairs[end]) for end in ends},
        "cluster": findings.similarity.cluster[pairs["first"]],
    }


def _commonest(clusters: Ints, groups: Ints, frequencies: Array) -> tuple[Ints, Array]:
    """Of each cluster's members: the first of its largest group, and that group's size."""
    shares, first, share = np.unique(
        np.column_stack([clusters, groups]), axis=0, return_index=True, return_inverse=True
    )
    sizes = np.bincount(share.ravel(), frequencies)
    order = np.lexsort((-sizes, shares[:, 0]))
    largest = order[np.unique(shares[order, 0], return_index=True)[1]]
    return first[largest], sizes[largest]


def _clusters(findings: Findings) -> dict[str, Any]:
    data, similarity = findings.screening.data, findings.similarity
    members = np.flatnonzero(similarity.cluster)
    numbers, frequencies = similarity.cluster[members] - 1, data.mass(0)[members]
    of_pairs, size = similarity.cluster[similarity.pairs["first"]] - 1, numbers.max(initial=-1) + 1
    smallest_p = np.ones(size)
    np.minimum.at(smallest_p, of_pairs, similarity.pairs["p_adjusted"])
    group = _group(data).take(members)
    typical, together = _commonest(numbers, numbered_groups(group)[1], frequencies)
    return {
        "cluster": np.arange(size) + 1,
        "persons": _whole(np.bincount(numbers, frequencies, size)),
        "pairs": np.bincount(of_pairs, minlength=size),
        "smallest_p_adjusted": smallest_p,
        "main_group": group.take(typical),
        "in_main_group": pa.array(_whole(together), mask=np.full(size, data.group is None)),
    }


def _whole(counts: Array) -> Ints:
    return counts.round().astype(np.int64)


def group_columns(
    by_group: Table, group: Any, any_p: Floats, frequencies: Floats, cluster: Ints, level: float
) -> dict[str, Any]:
    """The table of groups, from the flags' rates in each and from these columns of the persons."""
    excess = excess_flags(numbered_groups(group)[1], any_p, level, frequencies, cluster)
    rates = by_group.columns()
    return {
        "group": rates["group"],
        "persons": rates["persons"],
        "tested": _whole(excess.tested),
        "flags": _whole(excess.flags),
        "expected": excess.expected,
        "p": excess.p,
        "p_adjusted": excess.p_adjusted,
        "flag": excess.p_adjusted < level,
        **{name: column for name, column in rates.items() if name.endswith("_rate")},
    }


def _groups(findings: Findings) -> dict[str, Any]:
    screening, data = findings.screening, findings.screening.data
    rates = replace(screening, data=replace(data, group=_group(data))).by_group()
    persons = _group(data), screening.any_p, data.mass(0), findings.similarity.cluster
    columns = group_columns(rates, *persons, screening.level)
    return _without_rows(columns) if data.group is None else columns


def _items(findings: Findings, names: list[str]) -> dict[str, Any]:
    search, listed = findings.search, findings.listed
    columns = {
        "item": pa.array(names, pa.string()),
        "leak_chance": np.full(len(names), np.nan) if search is None else search.item_chance,
        "leaked": np.isin(names, [] if search is None else search.items),
        "compromised": np.zeros(len(names), bool) if listed is None else listed,
    }
    return _without_rows(columns) if search is None else columns


def _without_rows(columns: dict[str, Any]) -> dict[str, Any]:
    return {name: column[:0] for name, column in columns.items()}


def tabulate(findings: Findings, items: list[str]) -> Tables:
    """`items` are the bank's."""
    return Tables(
        persons=Table(_persons(findings), [CAUTION]),
        pairs=Table(_pairs(findings), [CAUTION]),
        clusters=Table(_clusters(findings), [CAUTION]),
        groups=Table(_groups(findings), [CAUTION]),
        items=Table(
            _items(findings, items), [] if findings.leak is None else findings.leak.summary()
        ),
    )
