"""The chapter's answer on the first screen, and each reason's line."""

import numpy as np
from scipy.special import pdtrc

from fastrt.errors import counted
from fastrt.report.chapters.items.concerns import Concern, drift_shift, wrong_keys
from fastrt.report.chapters.items.evidence import Evidence
from fastrt.report.chapters.items.wording import LOW
from fastrt.report.document import Answer, Link, Statement, Strong
from fastrt.runtime.arrays import Ints

QUESTION, LIST = "Which items need work?", "item-list"
ENOUGH = 50  # answers, for an item's checks to find much
_MOST_FINDINGS, _MOST_NAMED, _LONGEST_NAME = 4, 3, 24
_MATERIAL_SHIFT = 0.1  # SDs of ability
_BEYOND_CHANCE = 0.05
Words = list[str | Link | Strong]


def named(evidence: Evidence, rows: Ints, most: int = _MOST_NAMED) -> Words:
    """Links to the first of these items."""
    words: Words = []
    for row in rows[:most].tolist():
        name = evidence.found.bank.names[evidence.found.items[row]]
        short = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
        words += [", ", Link(short, LIST, row)]
    return words[1:] + [f" and {len(rows) - most:,} more"] * (len(rows) > most)


def _to_reason(concern: Concern) -> Link:
    return Link(concern.reason.title, LIST, reason=concern.reason.name)


def by_chance(expected: float) -> str:
    return "hardly any" if expected < 0.5 else f"up to about {max(expected, 1):,.0f}"


def _may_be_chance(concern: Concern) -> bool:
    if concern.beyond_doubt or not concern.by_chance:
        return False
    return pdtrc(len(concern.rows) - 1, concern.by_chance) > _BEYOND_CHANCE


def explained(concern: Concern) -> Statement:
    count = counted(len(concern.rows), "item")
    caveat = f"Chance alone would flag {by_chance(concern.by_chance)}" * (concern.by_chance > 0)
    if caveat:
        caveat += ", so this may be chance." if _may_be_chance(concern) else "."
    return Statement([_to_reason(concern), f" ({count}). {concern.reason.meaning}"], caveat)


def _findings(evidence: Evidence, concerns: list[Concern]) -> list[Statement]:
    apart = len(concerns) if len(concerns) <= _MOST_FINDINGS else _MOST_FINDINGS - 1
    findings = [
        Statement(
            [_to_reason(concern), ": ", *named(evidence, concern.rows), "."],
            "May be chance." * bool(_may_be_chance(concern)),
        )
        for concern in concerns[:apart]
    ]
    if rest := concerns[apart:]:
        count = counted(np.any([own.reason.rows for own in rest], axis=0).sum(), "item")
        link = Link(f"{len(rest)} lesser reasons", "items")
        findings.append(Statement([link, f" concern {count}."]))
    return findings


def answer_of(evidence: Evidence, looked_for: list[Concern], priorities: Ints) -> Answer:
    concerns = [concern for concern in looked_for if concern.reason.rows.any()]
    findings, size = _findings(evidence, concerns), len(priorities)
    flagged, minor = int((priorities >= 0).sum()), int((priorities == LOW).sum())
    wrong, shift = np.flatnonzero(wrong_keys(evidence, looked_for)), drift_shift(evidence)
    if len(wrong):
        count = "a scored item" if len(wrong) == 1 else f"{len(wrong):,} scored items"
        headline = [f"The key looks wrong for {count}: ", *named(evidence, wrong), "."]
        return Answer(QUESTION, "hold", headline, findings)
    if abs(shift) >= _MATERIAL_SHIFT:
        effect = f" make abilities about {abs(shift):.1f} SD too {'high' if shift > 0 else 'low'}."
        changed = Link("Items whose difficulty has changed", LIST, reason="difficulty-drift")
        return Answer(QUESTION, "hold", [changed, effect], findings)
    seen = evidence.seen()
    few = not seen.any() or np.median(seen[seen > 0]) < ENOUGH
    if few and all(concern.reason.name.endswith("aside") for concern in concerns):
        text = f"Too few persons to tell: most items were seen by under {ENOUGH}."
        return Answer(QUESTION, "unknown", text, findings)
    if not flagged and size == 1:
        return Answer(QUESTION, "unknown", "One item cannot be checked without others.")
    if not flagged:
        unseen = np.flatnonzero(seen == 0)
        others = [Statement(["Nobody saw ", *named(evidence, unseen), "."])] * bool(len(unseen))
        checked = Link(counted(size - len(unseen), "item"), LIST)
        return Answer(QUESTION, "clear", ["No check flags any of the ", checked, "."], others)
    share = Link(f"{flagged:,} of {counted(size, 'item')}", LIST)
    how = "" if not minor else f", {'all' if minor == flagged else f'{minor:,}'} for minor reasons"
    how = ", for a minor reason" if minor == flagged == 1 else how
    limit = "; with so few persons, more may go unseen" * bool(few)
    return Answer(
        QUESTION, "look", [share, f" need{'s' * (flagged == 1)} a look{how}{limit}."], findings
    )
