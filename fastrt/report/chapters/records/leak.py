"""What the search for leaked items found."""

import numpy as np

from fastrt.errors import counted
from fastrt.investigation.tables import KNEW
from fastrt.report.chapters.records.flags import list_link
from fastrt.report.document import Link, Part, Reason, Section, Statement, Strong, Text
from fastrt.report.overview import Overview
from fastrt.security.leaks import Leak

_MOST_NAMED = 100
_INNOCENT = (
    "A class that was drilled on a topic, an earlier attempt, or a language in which some items "
    "are far easier leaves the same traces. Read the items, and ask what the persons share."
)


def _knew(leak: Leak) -> str:
    return counted((leak.person_chance > KNEW).sum(), "person")


def headline(leak: Leak) -> Text:
    return [
        Link(f"Signs of a leak of {counted(len(leak.items), 'item')}", "leak"),
        f", on which about {_knew(leak)} did far better or were far faster, though drilling or an "
        "earlier attempt looks the same.",
    ]


def _items(found: Overview, leak: Leak) -> Statement:
    numbers = np.flatnonzero(leak.item_chance > KNEW)
    rows = {number: row for row, number in enumerate(found.items.tolist())}
    text: list[str | Link | Strong] = ["The items that seem to have leaked: "]
    for number in numbers[:_MOST_NAMED].tolist():
        text += [Link(found.bank.names[number], "item-list", rows.get(number)), ", "]
    text[-1] = f", and {len(numbers) - _MOST_NAMED:,} more." if len(numbers) > _MOST_NAMED else "."
    return Statement(text)


def section(found: Overview, leak: Leak, listed: bool, reasons: list[Reason]) -> Section:
    """`listed` says whether the user named the compromised items."""
    title, result = "Leaked items", " ".join(leak.notes)
    if np.isnan(leak.p):
        return Section("leak", title, [Statement(result)])
    result = (
        "The sitting was searched for a group of persons who are far faster, or right far more "
        f"often, on some items than their other items predict. {result}"
    )
    if not leak.found:
        caveat = (
            "That does not clear the sitting. The search misses a leak that few persons knew, and "
            "one that nearly everyone knew."
        )
        return Section("leak", title, [Statement(result, caveat)])
    parts: list[Part] = [Statement(result, _INNOCENT), _items(found, leak)]
    gain = list_link("a gain on compromised items", "preknowledge", reasons)
    which = "the items that you listed, and not these" if listed else "these items"
    parts.append(
        Statement(
            [f"That group has about {_knew(leak)}. The test for ", gain, f" used {which}."],
            "To fit the group puts nobody in the list of records, and is no proof.",
        )
    )
    return Section("leak", title, parts)
