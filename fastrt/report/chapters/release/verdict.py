"""What stands in the way of release, by rules that the page states."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from fastrt.errors import counted
from fastrt.report.chapters.release import persons, speed
from fastrt.report.chapters.release.distribution import has_levels
from fastrt.report.chapters.release.measures import FEWEST_FOR_RELIABILITY, Measures
from fastrt.report.chapters.release.persons import share
from fastrt.report.document import Answer, Bullets, Link, Section, Statement, Text
from fastrt.report.overview import Overview

QUESTION = "Can these scores be released?"
_MOST_FINDINGS = 4
_RELIABLE, _RELIABLE_FOR_LEVELS, _UNRELIABLE = 0.7, 0.8, 0.5
_ACCURATE, _INACCURATE = 0.85, 0.8
_MANY_UNSCORED, _MOST_UNSCORED = 0.05, 0.5
_SMALL_SAMPLE = 200
_MANY_AT_LIMITS = _MANY_GUESSERS = 0.1
# A calibration's doubts, by words of its notes; then those that count where speed is the score.
_DOUBTS = {
    "did not converge": "the model's fit did not settle",
    "Ability looks": "the trait is not bell-shaped, as the model assumes",
    "responses form": "some sets of items share no person, so their scores may not compare",
    "cannot tell those traits apart": "the data cannot tell two traits apart",
}
_SPEED_DOUBTS = {
    "time model did not converge": "the model's fit did not settle",
    "times form": "some sets of items share no person, so their speeds may not compare",
}


class Concern(NamedTuple):
    state: Literal["look", "hold"]
    brief: str  # a clause of the headline
    target: str
    finding: Text = ""  # what the findings add to it


def _others(items: Answer | None, records: Answer | None) -> Iterator[Concern]:
    for answer, brief, target in (
        (items, "some items need work first", "items"),
        (records, "some records need review first", "records"),
    ):
        if answer is not None and answer.state == "hold":
            yield Concern("hold", brief, target, answer.headline)


def _unscored(found: Overview) -> Iterator[Concern]:
    what, count = persons.unscored(found)
    whole = found.run.ledger.size.weight
    if count.weight > _MANY_UNSCORED * whole:
        state: Literal["look", "hold"] = "hold" if count.weight > _MOST_UNSCORED * whole else "look"
        yield Concern(state, f"{share(count.weight, whole)} of persons have no {what}", "scored")


def _imprecise(found: Overview, all_of: Measures) -> Iterator[Concern]:
    """Figures are judged as the page rounds them."""
    known = [own.reliability for own in all_of.reported if own.reliability is not None]
    if not known:
        return
    lowest, standing = round(min(known), 2), found.run.totals.standings.get("theta")
    accuracy = (
        1.0 if standing is None else round(min(standing.by_cut(found.bank.rules).values()), 3)
    )
    if lowest < _UNRELIABLE and accuracy < _INACCURATE:
        yield Concern("hold", "the scores are too imprecise to put persons in levels", "levels")
        return
    for_groups = standing is None and found.run.settings.plausible
    if lowest < (_RELIABLE if standing is None else _RELIABLE_FOR_LEVELS) and not for_groups:
        yield Concern("look", "reliability is low for judging individuals", "precision")
    if accuracy < _ACCURATE:
        brief = f"about {1 - accuracy:.0%} of persons are on the wrong side of a cut"
        yield Concern("look", brief, "levels")


def _calibration(found: Overview, all_of: Measures) -> Iterator[Concern]:
    frequencies, mass = found.everyone.frequencies, found.everyone.mass
    if found.own_bank:
        squares = (mass[mass > 0] ** 2 / frequencies[mass > 0]).sum()
        if (effective := round(mass.sum() ** 2 / squares)) < _SMALL_SAMPLE:
            worth = "the equivalent of " * found.run.ledger.weighted + counted(effective, "person")
            yield Concern("look", f"the items were calibrated on only {worth}", "scored")
    for words, brief in (_DOUBTS if all_of.abilities else _SPEED_DOUBTS).items():
        if any(words in note for note in found.bank.notes):
            yield Concern("look", brief, "calibration")


def _hurried(found: Overview, all_of: Measures) -> Iterator[Concern]:
    if (reached := speed.at_limits(found)) > _MANY_AT_LIMITS:
        yield Concern("look", f"{share(reached, 1)} of times ran into a limit", "limits")
    seen = speed.rapid(found)
    counting = all_of.abilities and all_of.abilities[0].describable and not found.run.totals.dropped
    if counting and seen and seen.guessers > _MANY_GUESSERS:
        brief = (
            f"{share(seen.guessers, 1)} of persons often answered too fast to have read the item"
        )
        yield Concern("look", brief, "rapid-answers")


def _first_findings(found: Overview, all_of: Measures) -> Iterator[Statement]:
    what, lacking = persons.unscored(found)
    without = f"{lacking.persons:,}" if lacking.persons else "none"
    yield Statement([Link(persons.size(found), "scored"), f". Without a {what}: {without}."])
    figures: list[str | Link] = []
    known = {
        own.trait: round(own.reliability, 2)
        for own in all_of.reported
        if own.reliability is not None
    }
    if known:
        each = [
            f"{value:.2f}" + (f" for {trait[:20]}" if trait else "")
            for trait, value in known.items()
        ]
        of_speed = " of speed" * (not all_of.abilities)
        figures += [Link(f"Reliability{of_speed}", "precision"), f" is {', '.join(each)}"]
    if has_levels(found, all_of):
        right = share(found.run.totals.standings["theta"].overall, 1)
        lead = "; " * bool(known) + f"{right} should be in their "
        figures += [lead, Link("true level", "levels")]
    modest = min(known.values(), default=1) < _RELIABLE_FOR_LEVELS
    if figures:
        caveat = f"Decisions about individuals usually call for {_RELIABLE_FOR_LEVELS} or more."
        yield Statement([*figures, "."], caveat * modest)


def _finding(concern: Concern) -> Statement:
    lead = Link(concern.brief[0].upper() + concern.brief[1:], concern.target)
    more = [concern.finding] if isinstance(concern.finding, str) else concern.finding
    return Statement([lead, ". ", *more] if concern.finding else [lead, "."])


def concerns(
    found: Overview, all_of: Measures, items: Answer | None, records: Answer | None
) -> list[Concern]:
    """Those that hold the scores come first."""
    every = [*_others(items, records), *_unscored(found), *_imprecise(found, all_of)]
    every += [*_calibration(found, all_of), *_hurried(found, all_of)]
    return sorted(every, key=lambda own: own.state != "hold")


def answer(found: Overview, all_of: Measures, raised: list[Concern]) -> Answer:
    findings = list(_first_findings(found, all_of))
    if not raised:
        nothing = [
            Link("These checks", "release-rules"),
            " found nothing in the way; the decision is the programme's.",
        ]
        if any(own.reliability is not None for own in all_of.reported):
            return Answer(QUESTION, "clear", list(nothing), findings)
        few = f"With under {FEWEST_FOR_RELIABILITY} persons, "
        headline: Text = [few, Link("these checks", "release-rules"), " can say little."]
        return Answer(QUESTION, "unknown", headline, findings)
    first, *others = raised
    lead = "Not yet: " if first.state == "hold" else "Look first: "
    findings += [_finding(own._replace(finding="")) for own in others]
    if (extra := len(findings) - _MOST_FINDINGS) > 0:
        more = Link(counted(extra + 1, "more point"), "release-rules")
        findings[-extra - 1 :] = [Statement(["And ", more, " to look at."])]
    return Answer(QUESTION, first.state, [lead, Link(first.brief, first.target), "."], findings)


def section(raised: list[Concern]) -> Section:
    rules = [
        "Hold: the checks of items or of records say so; over "
        f"{_MOST_UNSCORED:.0%} of persons have no score; or reliability is under {_UNRELIABLE} "
        f"and under {_INACCURATE:.0%} are on the right side of a cut.",
        f"Look: reliability is under {_RELIABLE_FOR_LEVELS} with cuts, or under {_RELIABLE} "
        f"without cuts or plausible values; under {_ACCURATE:.0%} are on the right side of a cut; "
        f"over {_MANY_UNSCORED:.0%} have no score; the items were calibrated here on under "
        f"{_SMALL_SAMPLE} persons; the calibration doubts its model; over {_MANY_AT_LIMITS:.0%} of "
        f"times are at a limit; or over {_MANY_GUESSERS:.0%} of persons often gave rapid answers "
        "that count.",
    ]
    caveat = (
        "These are rules of thumb, and the decision stays with the programme. They cannot show "
        "that the test measures what it should, or that the cuts are well placed."
    )
    stated = Bullets([Statement(rules[0]), Statement(rules[1], caveat)])
    if not raised:
        lead = Statement("None of these rules applied:")
        return Section("release-rules", "What was checked", [lead, stated])
    parts = [
        Bullets(list(map(_finding, raised))),
        Statement("That follows from these rules:"),
        stated,
    ]
    return Section("release-rules", "What stands in the way", parts)
