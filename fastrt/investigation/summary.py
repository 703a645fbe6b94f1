"""The findings in plain words."""

from collections.abc import Iterator

import numpy as np

from fastrt.data.results import Table
from fastrt.errors import counted, listing
from fastrt.investigation.tables import CAUTION, Findings, Tables
from fastrt.security.fairness import count_by_group
from fastrt.security.persons import Screening, describe_flags

_GROUPS_NAMED = 5


def _persons(screening: Screening) -> Iterator[str]:
    counts, level = screening.counts(), screening.level
    headline = counts.pop("any")
    flagged, tested = headline.flagged.persons, headline.tested.persons
    if not tested:
        yield "Persons: nobody could be tested."
        return
    yield (
        f"Persons: any_flag marks {flagged:,} of the {tested:,} tested. Chance alone would mark "
        f"about {level * tested:,.0f}."
    )
    yield describe_flags(counts, level, screening.data.weights is not None)


def _pairs(findings: Findings, tables: Tables) -> Iterator[str]:
    if len(tables.pairs):
        yield (
            f"Pairs: {len(tables.pairs):,} with unusually similar answers, in "
            f"{counted(len(tables.clusters), 'cluster')}; the largest has "
            f"{counted(tables.clusters.persons.max(), 'person')}. Some pairs come by chance: go by "
            "p_adjusted."
        )
        if explained := findings.pairs_in_leak:
            yield (
                f"In {explained:,} of the pairs both seem to have known the leak, which makes "
                "answers alike without any copying."
            )
    elif np.isfinite(findings.similarity.p).any():
        yield "Pairs: none has unusually similar answers."
    yield from findings.similarity.notes


def _groups(groups: Table) -> Iterator[str]:
    tested, flagged = np.count_nonzero(np.isfinite(groups.p)), np.flatnonzero(groups.flag)
    if not tested:
        yield "Groups: none was tested, for lack of others to compare it with."
        return
    labels = groups.group
    named = [
        f"{listing([labels[at]])} has {groups.flags[at]:,}, for {groups.expected[at]:,.1f} expected"
        for at in flagged[np.argsort(groups.p[flagged], kind="stable")][:_GROUPS_NAMED]
    ]
    yield (
        f"Groups with more flags than the rest of the sitting explains: {len(flagged):,} of "
        f"{tested:,}{': ' * bool(named)}{'; '.join(named)}."
    )


def _items(findings: Findings) -> Iterator[str]:
    leak, listed = findings.leak, findings.listed
    yield from ["There was no search for a leak, as asked."] if leak is None else leak.notes
    if leak is not None and leak.found:
        yield f"The items that seem to have leaked: {listing(leak.items)}."
    if listed is not None:
        yield f"Preknowledge was tested on the {counted(listed.sum(), 'item')} that you listed."
    elif leak is not None and leak.found:
        yield "Preknowledge was tested on those. They were chosen from these persons' own records."


def describe(findings: Findings, tables: Tables) -> Iterator[str]:
    yield from _persons(findings.screening)
    yield from _pairs(findings, tables)
    yield from _items(findings)
    if (rates := count_by_group(findings.screening)) is not None:
        yield from _groups(tables.groups)
        yield from rates.summary("in the table of groups")
    yield CAUTION
    yield from findings.screening.notes
