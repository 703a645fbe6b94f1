"""Pairs of persons with similar answers, and the clusters that they form."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastrt.errors import counted
from fastrt.report.chapters.records.chance import Tally, against_chance
from fastrt.report.chapters.records.columns import free_name, values_of
from fastrt.report.chapters.records.flags import FLAGS, LIST, SHARED_BACKGROUND
from fastrt.report.document import (
    Bullets,
    Column,
    Inset,
    Link,
    Listing,
    Part,
    Reason,
    Section,
    Statement,
)
from fastrt.report.overview import Overview, Review, Shown
from fastrt.runtime.arrays import Ints

MOST_PAIRS, MOST_CLUSTERS, MOST_PARTNERS = 2_000, 500, 12
_NO_DIRECTION = "Similar answers do not say who copied from whom, or that anyone did."
_ALL_OF_THEM = "fastrt investigate writes them all."


def _in_list(found: Overview, rows: Ints) -> Ints:
    """Where these rows of the sitting stand in the list of persons, or −1."""
    assert found.shown is not None
    places = np.full(len(found.everyone.mass), -1)
    places[found.shown.rows] = np.arange(len(found.shown.rows))
    return places[rows]


def _figures(pairs: dict[str, Any], rows: Ints) -> Iterator[Column]:
    yield Column("common", "Compared", pairs["common"][rows], "count", "Answers that both gave.")
    yield Column("matches", "Same", pairs["matches"][rows], "count", "Those that match.", "always")
    meaning = "The matches that their abilities alone would give."
    yield Column(
        "expected", "Expected", pairs["expected"][rows].round(), "count", meaning, "always"
    )
    meaning = (
        "The chance that an ordinary person is this close to anyone with whom they were compared. "
        "Very small values are rough."
    )
    yield Column("p_adjusted", "p", pairs["p_adjusted"][rows], "p", meaning)


class Partners:
    """What the review adds to the list of persons: nothing, where there was none."""

    def __init__(self, found: Overview, shown: Shown) -> None:
        self._found, self._shown = found, shown
        self.paired = np.zeros(len(shown.rows), bool)
        if found.review is None:
            return
        self._findings = found.review.findings
        self._pairs = pairs = self._findings.similarity.pairs
        self._ids = found.review.tables.persons.to_arrow().column(0)
        # Each pair stands twice, by the listed person and then from the closest partner on.
        owners = _in_list(found, np.append(pairs["first"], pairs["second"]))
        numbers = np.tile(np.arange(len(pairs["first"])), 2)
        order = np.lexsort((numbers, owners))[np.count_nonzero(owners < 0) :]
        self._numbers = numbers[order]
        self._others = np.append(pairs["second"], pairs["first"])[order]
        self._starts = np.searchsorted(owners[order], np.arange(len(shown.rows) + 1))
        # A duplicated record shares its original's cluster, and has no pair of its own.
        self.paired = self._findings.similarity.cluster[shown.rows] > 0

    def closest(self, row: int) -> str:
        first, stop = self._starts[row : row + 2]
        if first == stop:
            if self.paired[row]:
                return "This record duplicates another, whose pairs are listed."
            return (
                "No single pair is close enough to be listed. The flag can also come from being "
                "fairly like several persons."
            )
        pair = {name: column[self._numbers[first]] for name, column in self._pairs.items()}
        more = f" This person is in {stop - first:,} pairs." * int(stop - first > 1)
        return (
            f"{pair['matches']:,} of {pair['common']:,} compared answers match those of person "
            f"{self._ids[self._others[first]]}, where {pair['expected']:,.0f} were expected.{more}"
        )

    def reasons(self) -> Iterator[Reason]:
        if self._found.review is None:
            return
        flagged = self._findings.similarity.p[self._shown.rows] < self._found.run.settings.level
        rows, flag = self.paired & ~flagged, FLAGS["similarity"]
        details = [self.closest(row) if own else "" for row, own in enumerate(rows)]
        meaning = (
            "One other person's answers are unusually alike, though not enough for the flag of "
            f"similar answers. {_NO_DIRECTION}"
        )
        yield Reason("pair", "In a weaker pair", rows, meaning, flag.causes, details)

    def columns(self) -> Iterator[Column]:
        if self._found.review is None:
            return
        shown, findings = self._shown, self._findings
        if self.paired.any():
            cluster = np.where(self.paired, findings.similarity.cluster[shown.rows], np.nan)
            meaning = "Persons whom pairs link share this number."
            yield Column(free_name("cluster", shown), "Cluster", cluster, "count", meaning, "view")
        if findings.leak is not None and findings.leak.found:
            meaning = (
                "How well the record fits the group that the leak search found. It is the chance "
                "that the person knew the items only if that group is a leak."
            )
            chance, name = findings.leak.person_chance[shown.rows], free_name("leak_chance", shown)
            yield Column(name, "Fits the leak", chance, "share", meaning)

    def insets(self) -> Iterator[Inset]:
        if not self.paired.any():
            return
        sizes = np.diff(self._starts)
        kept = np.arange(sizes.sum()) - self._starts[:-1].repeat(sizes) < MOST_PARTNERS
        others = self._others[kept]
        links = LIST, _in_list(self._found, others)
        partner = Column(
            "partner", "With", values_of(self._ids.take(others)), "text", "", "always", links
        )
        yield Inset(
            "Pairs",
            [partner, *_figures(self._pairs, self._numbers[kept])],
            np.append(0, np.minimum(sizes, MOST_PARTNERS).cumsum()),
            f"The closest, up to {MOST_PARTNERS}. {_NO_DIRECTION}",
        )


def in_pairs(found: Overview, review: Review) -> Tally | None:
    """The persons who are in a pair. None if nobody was compared."""
    similarity, persons = review.findings.similarity, found.everyone.frequencies
    if not (compared := round(persons[np.isfinite(similarity.p)].sum())):
        return None
    paired = round(persons[similarity.cluster > 0].sum())
    return against_chance(paired, compared, found.run.settings.level, compared, together=2)


def _verdict(review: Review, tally: Tally) -> str:
    similarity = review.findings.similarity
    closest = np.count_nonzero(similarity.p[similarity.cluster > 0] < tally.outstanding_p)
    if tally.exceeds or not closest:
        return tally.verdict
    verb = "stands" if closest == 1 else "stand"
    return f"a number that chance could give, but {closest:,} of these persons {verb} out"


def finding(review: Review, tally: Tally) -> Statement:
    largest = review.tables.clusters.persons.max()
    pairs = Link(f"{counted(len(review.tables.pairs), 'pair')} with similar answers", "pairs")
    cluster = f", up to {largest:,} in one cluster" if largest > 2 else ""
    return Statement([pairs, f" ({tally.flagged:,} persons{cluster}): {_verdict(review, tally)}."])


def _pair_list(found: Overview, review: Review) -> Iterator[Part]:
    pairs, table = review.findings.similarity.pairs, review.tables.pairs.to_arrow()[:MOST_PAIRS]
    rows, columns = np.arange(len(table)), []
    if (size := len(review.tables.pairs)) > MOST_PAIRS:
        yield Statement(f"Listed are the closest {MOST_PAIRS:,} of {size:,} pairs. {_ALL_OF_THEM}")
    for end, heading in (("first", "One person"), ("second", "The other")):
        links = LIST, _in_list(found, pairs[end][rows])
        columns.append(Column(end, heading, values_of(table[end]), "text", "", "always", links))
    columns += _figures(pairs, rows)
    if found.everyone.group is not None:
        for name, heading in (
            ("first_group", "One's group"),
            ("second_group", "The other's group"),
        ):
            columns.append(Column(name, heading, values_of(table[name]), "text"))
    columns.append(Column("cluster", "Cluster", values_of(table["cluster"]), "count"))
    no_match = "No listed pair matches. That clears no one: copying a few answers does not show."
    yield Listing("pair-list", "Pairs", "pair", columns, no_match=no_match)


def _cluster_list(found: Overview, review: Review) -> Iterator[Part]:
    clusters = review.tables.clusters
    rows = np.flatnonzero(clusters.persons > 2)
    if not len(rows):
        return
    cut = f" Listed are the largest {MOST_CLUSTERS:,}. {_ALL_OF_THEM}" * (len(rows) > MOST_CLUSTERS)
    yield Statement(
        f"Pairs that share a person form a cluster. With three persons or more: "
        f"{counted(len(rows), 'cluster')}.{cut}",
        "Two members of a cluster need not resemble each other.",
    )
    table = clusters.to_arrow().take(rows[:MOST_CLUSTERS])
    columns = [
        Column(name, name.capitalize(), values_of(table[name]), "count", shown="always")
        for name in ("cluster", "persons", "pairs")
    ]
    smallest = values_of(table["smallest_p_adjusted"])
    columns.append(Column("smallest_p_adjusted", "Smallest p", smallest, "p"))
    if found.everyone.group is not None:
        columns += [
            Column("main_group", "Commonest group", values_of(table["main_group"]), "text"),
            Column("in_main_group", "In that group", values_of(table["in_main_group"]), "count"),
        ]
    yield Listing("cluster-list", "Clusters", "cluster", columns)


def _notes(found: Overview, review: Review) -> Iterator[str]:
    findings = review.findings
    if found.request.within_groups:
        yield "Only persons of the same group were compared."
    if explained := findings.pairs_in_leak:
        yield (
            f"In {explained:,} of the pairs both persons fit the leak, which makes answers "
            "alike without any copying."
        )
    for note in findings.similarity.notes:
        names_persons = found.request.anonymous and note.startswith("Taken as duplicated")
        yield f"{note.partition(' (')[0]}." if names_persons else note


def section(found: Overview, review: Review, tally: Tally | None) -> Section:
    parts: list[Part] = []
    if tally is not None and tally.flagged:
        lead = (
            f"The answers are unusually alike in {counted(len(review.tables.pairs), 'pair')}, made "
            f"up of {tally.flagged:,} of the {tally.tested:,} persons who were compared. By chance "
            f"up to {tally.by_chance.removeprefix('under ')} would be in a pair, so this is "
            f"{_verdict(review, tally)}."
        )
        parts.append(Statement(lead, f"{_NO_DIRECTION} {SHARED_BACKGROUND}"))
    elif tally is not None:
        caveat = "That clears no one: copying a few answers does not show."
        parts.append(Statement("No pair has unusually similar answers.", caveat))
    parts.append(Bullets([Statement(note) for note in _notes(found, review)]))
    if found.shown is not None and len(review.tables.pairs):
        parts += [*_pair_list(found, review), *_cluster_list(found, review)]
    return Section("pairs", "Similar answers", parts)
