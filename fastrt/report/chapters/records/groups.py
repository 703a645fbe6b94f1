"""Centres, schools or other groups: their flags against the rest of the sitting."""

from collections.abc import Iterator

import numpy as np

from fastrt.data.results import Table
from fastrt.errors import counted, listing
from fastrt.report.chapters.records.flags import FLAGS, SHARED_BACKGROUND
from fastrt.report.chapters.release.measures import FEWEST_ANONYMOUS
from fastrt.report.document import Column, Link, Listing, Part, Reason, Section, Statement
from fastrt.report.overview import Overview
from fastrt.runtime.arrays import Bools, Floats, Ints
from fastrt.security.centres import excess_flags

MOST_GROUPS, _MOST_NAMED = 2_000, 2
_LIST = "flag-groups"


def _excess_p(flagged: Floats, tested: Floats, level: float) -> Floats:
    """The test of centres, on one row for each group's flagged persons and one for its others."""
    groups, p = np.tile(np.arange(len(tested)), 2), np.repeat([0.0, 1.0], len(tested))
    frequencies = np.append(flagged, np.maximum(tested - flagged, 0))
    return excess_flags(groups, p, level, frequencies, np.zeros_like(groups)).p_adjusted


def _large_enough(persons: Ints) -> Bools:
    """The hidden groups' sum follows from the totals, so together they too must be large enough."""
    large = persons >= FEWEST_ANONYMOUS
    if large.any() and 0 < persons[~large].sum() < FEWEST_ANONYMOUS:
        large[np.flatnonzero(large)[persons[large].argmin()]] = False
    return large


class Groups:
    def __init__(self, found: Overview, centres: Table) -> None:
        self._found, self._centres = found, centres
        self._labels = np.array(centres.group, object)
        rates, level = found.run.totals.rates["group"].table(), found.run.settings.level
        self._tests = [
            test
            for test in FLAGS
            if f"{test}_rate" in rates and np.isfinite(rates[f"{test}_rate"]).any()
        ]
        singles = [test for test in self._tests if test != "any"]
        # By flag: the groups that have more of it than the rest of the sitting explains.
        self._raised = {"any": centres.flag}
        for test in singles:
            persons = rates.persons if test == "rapid" else centres.tested
            tested = persons * np.isfinite(rates[f"{test}_rate"])
            # One chance likeness flags two persons.
            together = 2 if test == "similarity" else 1
            p = _excess_p(rates[f"{test}_flagged"] / together, tested / together, level)
            self._raised[test] = p * len(singles) < level
        self._unequal = np.any(list(self._raised.values()), axis=0)
        self._open = np.ones(len(centres), bool)
        if found.request.anonymous:
            self._open = _large_enough(centres.persons)

    def _named(self, groups: Bools) -> str:
        rows = np.flatnonzero(groups & self._open)
        names = self._labels[rows[np.argsort(self._centres.p[rows], kind="stable")]]
        return f" ({listing(names, _MOST_NAMED)})" if len(names) == groups.sum() else ""

    def finding(self) -> Statement | None:
        if not self._unequal.any():
            return None
        headline, sentences = self._raised["any"], []
        if headline.any():
            which = f"{counted(headline.sum(), 'group')}{self._named(headline)}"
            sentences.append(f"more headline flags than elsewhere in {which}")
        if (others := self._unequal & ~headline).any():
            which = f"{counted(others.sum(), 'other' if headline.any() else 'group')}"
            sentences.append(f"more of a single flag in {which}{self._named(others)}")
        return Statement(
            [Link("Rates differ by group", "groups-flagged"), f": {', and '.join(sentences)}."],
            "A shared language or curriculum does this too.",
        )

    def _columns(self, rows: Ints) -> Iterator[Column]:
        centres = self._centres
        yield Column("group", "Group", self._labels[rows].tolist(), "text", shown="always")
        yield Column("persons", "Persons", centres.persons[rows], "count")
        yield Column("tested", "Tested", centres.tested[rows], "count", shown="view")
        yield Column("flags", "Headline flags", centres.flags[rows], "count", shown="always")
        meaning = "At the rate in the other groups, or at that of chance if this is higher."
        yield Column("expected", "Expected", centres.expected[rows], "number", meaning, "always")
        meaning = "The chance of such an excess of headline flags in any of the groups."
        yield Column("p_adjusted", "p", centres.p_adjusted[rows], "p", meaning)
        for test in self._tests:
            heading = "Headline rate" if test == "any" else FLAGS[test].title
            meaning = (
                "The share of the tested persons" + ", by weight" * self._found.run.ledger.weighted
            )
            rate = centres[f"{test}_rate"][rows]
            yield Column(f"{test}_rate", heading, rate, "share", f"{meaning}, who have this flag.")

    def _listing(self) -> Iterator[Part]:
        centres = self._centres
        order = np.lexsort((-centres.persons, np.fmin(centres.p_adjusted, 1), ~self._unequal))
        rows = order[self._open[order]]
        if hidden := len(order) - len(rows):
            yield Statement(
                f"Left out of this anonymous copy: {counted(hidden, 'group')}, so that no figure "
                f"for under {FEWEST_ANONYMOUS} persons can be read or worked out."
            )
        if len(rows) > MOST_GROUPS:
            yield Statement(
                f"Listed are {MOST_GROUPS:,} of the {len(rows):,} groups: the most unusual, and "
                "then the largest. fastrt investigate writes them all."
            )
        if not len(rows := rows[:MOST_GROUPS]):
            return
        meaning = "The group has more of this flag than the rest of the sitting explains."
        reasons = [
            Reason(
                test, f"High: {FLAGS[test].title.lower()}", own[rows], meaning, SHARED_BACKGROUND
            )
            for test, own in self._raised.items()
            if own[rows].any()
        ]
        yield Listing(_LIST, "Flags by group", "group", list(self._columns(rows)), reasons)

    def section(self) -> Section:
        compared = int(np.isfinite(self._centres.p).sum())
        result = "No group could be compared, for lack of tested persons outside it."
        if compared:
            headline = np.count_nonzero(self._raised["any"])
            others = np.count_nonzero(self._unequal) - headline
            result = (
                f"Each of {counted(compared, 'group')} is compared with the rest of the sitting, "
                "allowing for chance and for the usual differences between groups. With more "
                f"headline flags than that explains: {headline or 'none'}. With more of some other "
                f"flag only: {others or 'none'}."
            )
        caveat = (
            f"{SHARED_BACKGROUND} A high rate shows neither why, nor that any one member did "
            "wrong, so read these rates before any name. A small group's rate is mostly chance."
        )
        parts = [Statement(result, caveat), *self._listing()]
        return Section("groups-flagged", "Centres and groups", parts)
