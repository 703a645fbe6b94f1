"""Which records need a look? What this chapter says can get a person accused."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from fastrt.errors import counted
from fastrt.report.chapters.records import counts, leak, pairs
from fastrt.report.chapters.records.chance import Tally
from fastrt.report.chapters.records.flags import list_link
from fastrt.report.chapters.records.groups import Groups
from fastrt.report.chapters.records.persons import PersonList
from fastrt.report.document import Answer, Chapter, Link, Reason, Section, Statement, Strong
from fastrt.report.overview import Overview
from fastrt.report.request import MOST_INVESTIGATED_CELLS, MOST_INVESTIGATED_ROWS
from fastrt.security.null_fit import FEWEST_PERSONS

QUESTION = "Which records need a look?"
Words: TypeAlias = list[str | Link | Strong]
_MOST_FINDINGS = 4
_STATES = ("unknown", "look", "clear")  # The first that a finding has is the answer's.


class _Finding(NamedTuple):
    statement: Statement
    state: Literal["clear", "look", "unknown"]


def _headline(tally: Tally) -> Words:
    tested = counted(tally.tested, "tested person")
    if not tally.flagged:
        return [
            f"No headline flag among {tested}, where ",
            Link("chance", "flags"),
            f" gives {tally.by_chance}.",
        ]
    return [
        f"{tally.flagged:,} of {tested} {'has' if tally.flagged == 1 else 'have'} the ",
        Link("headline flag", "flags"),
        f" (the tests combined), against {tally.by_chance} by chance: {tally.verdict}.",
    ]


def _of_headline(found: Overview, tally: Tally, reasons: list[Reason]) -> _Finding:
    settings, everyone = found.run.settings, found.everyone
    if not tally.flagged:
        return _Finding(Statement(["That clears no one: the tests miss some cheating."]), "clear")
    rare = everyone.scores["any_p"].to_numpy() < tally.outstanding_p
    standing_out = round(everyone.frequencies[rare].sum())
    text: Words = [f"{tally.explained} ", list_link("See the records", "any", reasons), "."]
    if standing_out:
        records = counted(standing_out, "record") + (" stands" if standing_out == 1 else " stand")
        share = f"{tally.explained} " if tally.exceeds else "Chance could give that count, but "
        link = list_link(f"{records} out", "any", reasons)
        text = [share, link, " even in a sitting of this size."]
    elif not reasons:
        text = [tally.explained]
    caveat = "A flag is no proof, and its absence clears no one."
    if settings.model_nulls:
        caveat = "--model-nulls flags far too many real people. A flag is no proof."
    return _Finding(Statement(text, caveat), "look" if tally.exceeds or standing_out else "clear")


def _untested(found: Overview) -> Statement:
    if not any("null distributions" in note for note in counts.untested_notes(found)):
        return Statement(["Nobody has enough times or answers for any of the tests."])
    remedy = (
        f"Telling what is unusual takes {FEWEST_PERSONS} persons with enough items, in this "
        "sitting or behind the item bank. Use a bank calibrated on that many, or report more "
        "persons together."
    )
    return Statement([remedy])


def _of_guessers(found: Overview, reasons: list[Reason]) -> Iterator[_Finding]:
    if (guessers := counts.rapid_guessers(found)) and guessers.persons:
        who = "Rapid guessing"
        size = counted(guessers.persons, "person")
        link = list_link(who, "rapid", reasons)
        link = Link(who, "flags") if isinstance(link, str) else link
        yield _Finding(Statement([link, f" on a tenth of the items or more: {size}."]), "look")


def _unreviewed(found: Overview) -> Statement:
    why = "as --no-investigate asked"
    if found.request.investigate is None:
        why = (
            f"since the sitting has over {MOST_INVESTIGATED_ROWS:,} rows or "
            f"{MOST_INVESTIGATED_CELLS:,} answers"
        )
    return Statement(
        f"No pairs were compared and no leak was searched for, {why}: pass --investigate, or run "
        "fastrt investigate."
    )


def _answer(
    found: Overview, tally: Tally | None, reasons: list[Reason], findings: list[_Finding]
) -> Answer:
    if tally is None:
        headline: Words = ["Nobody could be ", Link("tested", "flags"), ", so no one is cleared."]
        first = _Finding(_untested(found), "unknown")
    else:
        headline, first = _headline(tally), _of_headline(found, tally, reasons)
    shown = [first, *sorted(findings, key=lambda own: _STATES.index(own.state))][:_MOST_FINDINGS]
    statements = [own.statement for own in shown]
    searched = None if found.review is None else found.review.findings.leak
    if searched is not None and searched.found:  # The headline says why the scores are held.
        statements[0] = first.statement._replace(text=[*headline, " ", *first.statement.text])
        return Answer(QUESTION, "hold", leak.headline(searched), statements)
    return Answer(
        QUESTION, min((own.state for own in shown), key=_STATES.index), headline, statements
    )


def chapter(found: Overview) -> Chapter:
    tallies, review = counts.tallies(found), found.review
    persons = None if found.shown is None else PersonList(found, found.shown)
    reasons = [] if persons is None else persons.reasons
    findings, sections = list[_Finding](), [counts.section(found, tallies, reasons)]
    if found.centres is not None and len(found.centres) > 1 and tallies:
        groups = Groups(found, found.centres)
        sections.append(groups.section())
        findings += [_Finding(own, "look") for own in [groups.finding()] if own]
    if persons is not None:
        sections.append(persons.section())
    if review is None:
        sections.append(Section("pairs", "Similar answers and leaked items", [_unreviewed(found)]))
    else:
        paired, searched = pairs.in_pairs(found, review), review.findings.leak
        assert searched is not None
        listed = review.findings.listed is not None
        sections += [
            pairs.section(found, review, paired),
            leak.section(found, searched, listed, reasons),
        ]
        if paired is not None and paired.flagged:
            state: Literal["clear", "look"] = "look" if paired.exceeds else "clear"
            findings.append(_Finding(pairs.finding(review, paired), state))
    findings += _of_guessers(found, reasons)
    answer = _answer(found, tallies.get("any"), reasons, findings)
    return Chapter(answer, Section("records", QUESTION, sections))
