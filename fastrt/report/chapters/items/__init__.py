"""Which items need work?"""

from collections.abc import Iterator

import numpy as np

from fastrt.charts.curves import item_curves
from fastrt.charts.items import FEWEST_ANSWERS
from fastrt.errors import counted
from fastrt.report.chapters.items.answer import (
    ENOUGH,
    LIST,
    QUESTION,
    answer_of,
    by_chance,
    explained,
    named,
)
from fastrt.report.chapters.items.columns import columns_of
from fastrt.report.chapters.items.concerns import Concern, concerns_of
from fastrt.report.chapters.items.corrections import corrections
from fastrt.report.chapters.items.evidence import Evidence, gather, trait_banks
from fastrt.report.chapters.items.views import MOST_PICTURED, view_of
from fastrt.report.chapters.items.wording import LOW
from fastrt.report.document import Bullets, Chapter, Figure, Listing, Part, Section, Statement
from fastrt.report.overview import Overview
from fastrt.runtime.arrays import Ints

_MOST_CURVES_NAMED, _WIDESPREAD = 5, 0.25
_ABOUT_CURVES = ("key", "distractor", "weak", "answers-misfit", "slope-drift", "difficulty-drift")


def _priorities(concerns: list[Concern], size: int) -> Ints:
    """By row, that of the most serious reason, or −1."""
    priorities = np.full(size, LOW + 1)
    for concern in concerns:
        np.minimum(priorities, concern.priorities, out=priorities, where=concern.reason.rows)
    return np.where(priorities <= LOW, priorities, -1)


def _opening(evidence: Evidence, concerns: list[Concern], priorities: Ints) -> Statement:
    flagged, expected = np.count_nonzero(priorities >= 0), sum(own.by_chance for own in concerns)
    text = (
        f"Items with a reason for a look: {flagged:,} of {len(priorities):,}. If all were sound, "
        f"chance would flag {by_chance(expected)}."
    )
    text += " The most serious reasons come first." * bool(flagged)
    few = int((evidence.seen() < ENOUGH).sum())
    caveat = f"Under {ENOUGH} persons saw {counted(few, 'item')}, so faults there can go unseen."
    return Statement(text, caveat * bool(few))


def _remarks(evidence: Evidence) -> Iterator[Statement]:
    found, figures, classical = evidence.found, evidence.listed(), evidence.classical
    if found.own_bank:
        yield Statement(
            "The items were calibrated on these persons, so no change can show. Give an "
            "earlier bank to look for drift."
        )
    if evidence.drops_rapid:
        yield Statement("Rapid answers are left out of the checks, but shown among the times.")
    if classical is not None and classical.distractors is None and not figures["rated"].all():
        yield Statement("Options were not checked. That takes the chosen options and --key.")
    if classical is not None and not classical.telling and len(found.items) > 1:
        yield Statement(
            "Most items hardly correlate with the rest, as in an adaptive test. Go by slopes.",
            "So options could not be checked against the key."
            * (classical.distractors is not None),
        )
    if "reversed" in figures and len(turned := np.flatnonzero(figures["reversed"])):
        text = ". Higher answers to them mean less of the trait, which abilities allow for."
        yield Statement(["Reversed items: ", *named(evidence, turned, 8), text])
    if len(found.sample.data) < found.run.ledger.rows and "median_time" in figures:
        yield Statement("Median seconds come from a sample. All flags come from everyone.")
    if len(found.items) > MOST_PICTURED:
        yield Statement(
            f"Only {MOST_PICTURED:,} items have pictures: the flagged, and then the most used."
        )
    if len(unseen := np.flatnonzero(evidence.seen() == 0)):
        yield Statement(["Nobody saw ", *named(evidence, unseen, 8), "."])
    if (evidence.seen() < FEWEST_ANSWERS).any():
        yield Statement(f"An item that under {FEWEST_ANSWERS} persons saw has no pictures.")
    yield from map(Statement, dict.fromkeys(evidence.notes))


def _curves(evidence: Evidence, concerns: list[Concern]) -> Iterator[Figure]:
    found = evidence.found
    rows = [row for own in concerns if own.reason.name in _ABOUT_CURVES for row in own.rows]
    doubtful = found.items[np.array(list(dict.fromkeys(rows)), int)]
    for trait, bank in (trait_banks(found.bank) if evidence.checks else {}).items():
        used = bank.responses.used
        own = doubtful[used[doubtful]]
        caption = "Each line is an item's expected score. A steep one tells abilities apart well."
        caption += " The named ones are among those that need a look." * bool(len(own))
        if not len(own) and used.sum() <= _MOST_CURVES_NAMED:
            own = np.flatnonzero(used)
        names = [bank.names[row] for row in own[:_MOST_CURVES_NAMED]]
        title = f"Item curves of {trait}" if trait else "Item curves"
        yield Figure(title, caption, [item_curves(bank, names)])


def _dif(evidence: Evidence) -> list[Section]:
    text = (
        "An item has DIF (differential item functioning) if persons of equal ability or speed fare "
        "differently on it, depending on their group. In the list, class A is not flagged, B is "
        "flagged, and C is large."
    )
    caveat = "A flag is a reason to read the item. It does not show bias."
    classes = evidence.listed().get("dif_class", np.zeros(1))
    if np.isin(classes, ("B", "C")).mean() > _WIDESPREAD:
        caveat += " With so many flags, the groups probably differ in what they have learned."
    notes = Bullets([Statement(note) for note in dict.fromkeys(evidence.dif_notes)])
    parts: list[Part] = [*[Statement(text, caveat)] * bool(evidence.by_group), notes]
    return [Section("dif", "Differences between groups", parts)] * bool(evidence.dif_notes)


def chapter(found: Overview) -> Chapter:
    evidence = gather(found)
    looked_for = concerns_of(evidence)
    concerns = [concern for concern in looked_for if concern.reason.rows.any()]
    priorities = _priorities(concerns, len(found.items))
    listing = Listing(
        LIST,
        "All items",
        "item",
        columns_of(evidence, priorities),
        [concern.reason for concern in concerns],
        view_of(evidence, priorities),
        no_reason="No check flags this item. The fewer persons saw it, the less that means.",
        no_match="No item matches. The list has every item that was read.",
    )
    remarks = list(_remarks(evidence))
    parts: list[Part] = [
        _opening(evidence, looked_for, priorities),
        *[Bullets(list(map(explained, concerns)))] * bool(concerns),
        listing,
        *_curves(evidence, concerns),
        *[Section("item-notes", "About these checks", [Bullets(remarks)])] * bool(remarks),
        *_dif(evidence),
        *corrections(evidence),
    ]
    return Chapter(answer_of(evidence, looked_for, priorities), Section("items", QUESTION, parts))
