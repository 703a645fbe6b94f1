"""Centres, schools or other groups: their flags against the rest of the sitting."""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtrc

from fastrt.data.results import Table
from fastrt.errors import counted, listing
from fastrt.report.chapters.records.flags import FLAGS, SHARED_BACKGROUND
from fastrt.report.chapters.release.wording import share
from fastrt.report.document import Column, Link, Listing, Part, Reason, Section, Statement
from fastrt.report.overview import Overview
from fastrt.report.request import FEWEST_ANONYMOUS
from fastrt.runtime.arrays import Bools, Ints

MOST_GROUPS, _MOST_NAMED = 2_000, 2
_SECTION, _LIST = "groups-flagged", "flag-groups"
_TIMES_ELSEWHERE, _FEWEST, _SIGNIFICANT = 2, 5, 0.01  # for a flag to fall unevenly


def _unequal(flagged: Ints, tested: Ints, level: float, flags: int) -> Bools:
    """The groups with clearly more than their share of one of so many `flags`.

    The test of centres asks whether innocent differences explain a rate. This asks only whether
    the flag falls unevenly, which its readers must know whatever the cause.
    """
    elsewhere = (flagged.sum() - flagged) / np.maximum(tested.sum() - tested, 1)
    large = flagged >= np.maximum(_TIMES_ELSEWHERE * tested * np.maximum(elsewhere, level), _FEWEST)
    p = bdtrc(flagged - 1, flagged.sum(), tested / tested.sum())
    return large & (p * np.count_nonzero(tested) * flags < _SIGNIFICANT)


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
        self._flagged = {test: rates[f"{test}_flagged"] for test in self._tests}
        self._uneven = {}
        for test, flagged in self._flagged.items():
            tested = rates.persons * np.isfinite(rates[f"{test}_rate"])
            self._uneven[test] = _unequal(flagged, tested, level, len(self._tests))
        self._unequal = np.any([centres.flag, *self._uneven.values()], axis=0)
        self._open = np.ones(len(centres), bool)
        if found.request.anonymous:
            self._open = _large_enough(centres.persons)

    def _most_uneven(self) -> Iterator[str]:
        """For each flag that falls unevenly, the group that has most of it."""
        persons = self._centres.persons
        for test, uneven in self._uneven.items():
            if len(rows := np.flatnonzero(uneven & self._open)):
                flagged = self._flagged[test]
                row = rows[flagged[rows].argmax()]
                what = (
                    "headline flags" if test == "any" else f"flags of {FLAGS[test].title.lower()}"
                )
                yield (
                    f"{listing([self._labels[row]])} has {flagged[row]:,} of the {flagged.sum():,} "
                    f"{what}, and {share(persons[row], persons.sum())} of the persons."
                )

    def finding(self) -> Statement | None:
        if not self._unequal.any():
            return None
        centres, link = self._centres, Link("Flags differ by group", _SECTION)
        words = next(self._most_uneven(), f"{counted(self._unequal.sum(), 'group')} with many.")
        if centres.flag.any():
            rows = np.flatnonzero(centres.flag)
            names = listing(self._labels[rows[np.argsort(centres.p[rows])]], _MOST_NAMED)
            named = f" ({names})" if self._open[rows].all() else ""
            words = f"an excess of headline flags in {counted(len(rows), 'group')}{named}."
        return Statement([link, f": {words}"], "A shared language or curriculum does this too.")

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
        yield Listing(
            _LIST, "Flags by group", "group", list(self._columns(rows)), self._reasons(rows)
        )

    def _reasons(self, rows: Ints) -> list[Reason]:
        meaning = (
            "More headline flags than chance and the usual differences between groups explain."
        )
        reasons = [Reason("excess", "Excess", self._centres.flag[rows], meaning, SHARED_BACKGROUND)]
        meaning = "This flag is at least twice as common here as elsewhere, and clearly so."
        for test, uneven in self._uneven.items():
            title = f"Often: {FLAGS[test].title.lower()}"
            reasons.append(Reason(test, title, uneven[rows], meaning, SHARED_BACKGROUND))
        return [reason for reason in reasons if reason.rows.any()]

    def section(self) -> Section:
        compared = int(np.isfinite(self._centres.p).sum())
        result = "No group could be compared, for lack of tested persons outside it."
        if compared:
            excess = int(self._centres.flag.sum())
            verb = "have" if excess > 1 else "has"
            result = (
                f"Of {counted(compared, 'group')}, {excess or 'none'} {verb} an excess of headline "
                "flags: more than chance and the usual differences between groups explain."
            )
        caveat = (
            f"{SHARED_BACKGROUND} A high rate shows neither why, nor that any one member did "
            "wrong, so read these rates before any name. A small group's rate is mostly chance."
        )
        parts: list[Part] = [Statement(result, caveat)]
        if uneven := " ".join(self._most_uneven()):
            parts.append(
                Statement(
                    f"Some flags fall unevenly. {uneven}",
                    "If ordinary members of a group get a flag more often, it means less for each "
                    "of them than its p suggests.",
                )
            )
        return Section(_SECTION, "Centres and groups", [*parts, *self._listing()])
