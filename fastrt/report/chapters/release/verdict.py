"""What stands in the way of release, by rules that the page states."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from fastrt.errors import counted
from fastrt.report.chapters.release import persons, speed
from fastrt.report.chapters.release.distribution import has_levels
from fastrt.report.chapters.release.measures import FEWEST_FOR_RELIABILITY, SHRINKING, Measures
from fastrt.report.chapters.release.wording import share
from fastrt.report.document import Answer, Bullets, Link, Part, Section, Statement, Strong, Text
from fastrt.report.overview import Overview

QUESTION = "Can these scores be released?"
_RULES = "release-rules"  # the section
_MOST_FINDINGS = 4
_RELIABLE, _RELIABLE_FOR_LEVELS, _UNRELIABLE = 0.7, 0.8, 0.5
_ACCURATE, _INACCURATE = 0.85, 0.8
_MANY_UNSCORED, _MOST_UNSCORED = 0.05, 0.5
_SMALL_SAMPLE, _ROUGH = 200, 50
_MANY_AT_LIMITS = _MANY_GUESSERS = 0.1
# A calibration's doubts, by words of its notes; then those that count where speed is the score.
_DOUBTS = {
    "did not converge": "the model's fit did not settle",
    "Ability looks": "the scores lack the bell shape that the model assumes",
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
    cause: Text = ""  # another chapter's headline


def _others(items: Answer | None, records: Answer | None) -> Iterator[Concern]:
    for answer, target in ((items, "items"), (records, "records")):
        if answer is not None and answer.state == "hold":
            yield Concern("hold", f"the {target} stand in the way", target, answer.headline)


def _unscored(found: Overview, all_of: Measures) -> Iterator[Concern]:
    what, count = persons.unscored(found)
    whole = found.run.ledger.size.weight
    if count.weight > _MANY_UNSCORED * whole:
        state: Literal["look", "hold"] = "hold" if count.weight > _MOST_UNSCORED * whole else "look"
        yield Concern(state, f"{share(count.weight, whole)} of persons have no {what}", "scored")
    if found.sample.data.responses is not None and not all_of.abilities:
        yield Concern("look", "the bank can score the times, but not the answers", "scored")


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


def _scored(found: Overview) -> Statement:
    what, lacking = persons.unscored(found)
    without = f"; no {what} for {lacking.persons:,}." if lacking.persons else ", all scored."
    return Statement([Link(persons.size(found), "scored"), without])


def _reliability_caveat(found: Overview, all_of: Measures) -> str:
    known = [own for own in all_of.reported if own.reliability is not None]
    method = found.run.settings.ability_method
    if lower := [own.as_low_as for own in known if own.as_low_as is not None]:
        return f"Among persons so alike, it may be as low as {min(lower):.2f}."
    if any(own.estimates.size < _ROUGH for own in known):
        return "With so few persons, this is rough."
    if all(round(own.reliability or 0, 2) >= _RELIABLE_FOR_LEVELS for own in known):
        return ""
    if all_of.abilities and method not in SHRINKING:
        return f"Under {method}, a few extreme scores can pull this far down."
    return f"Decisions about individuals usually call for {_RELIABLE_FOR_LEVELS} or more."


def _figures(found: Overview, all_of: Measures) -> Iterator[Statement]:
    text: list[str | Link | Strong] = []
    each = [
        f"{own.reliability:.2f}" + (f" for {own.trait[:20]}" if own.trait else "")
        for own in all_of.reported
        if own.reliability is not None
    ]
    if each:
        of_speed = " of speed" * (not all_of.abilities)
        text += [Link(f"Reliability{of_speed}", "precision"), f" is {', '.join(each)}"]
    if has_levels(found, all_of):
        right = share(found.run.totals.standings["theta"].overall, 1)
        text += ["; " * bool(each) + f"{right} should be in their ", Link("true level", "levels")]
    if text:
        yield Statement([*text, "."], _reliability_caveat(found, all_of))


def _sentence(concern: Concern, lead: str = "") -> Text:
    brief = concern.brief if lead else concern.brief[0].upper() + concern.brief[1:]
    cause = [concern.cause] if isinstance(concern.cause, str) else concern.cause
    return [lead, Link(brief, concern.target), *([". ", *cause] if concern.cause else ["."])]


def concerns(
    found: Overview, all_of: Measures, items: Answer | None, records: Answer | None
) -> list[Concern]:
    """Those that hold the scores come first."""
    every = [*_others(items, records), *_unscored(found, all_of), *_imprecise(found, all_of)]
    every += [*_calibration(found, all_of), *_hurried(found, all_of)]
    return sorted(every, key=lambda own: own.state != "hold")


def answer(found: Overview, all_of: Measures, raised: list[Concern]) -> Answer:
    findings, checks = [_scored(found), *_figures(found, all_of)], Link("These checks", _RULES)
    if not raised and all(own.reliability is None for own in all_of.reported):
        few = f" can say little of under {FEWEST_FOR_RELIABILITY} persons."
        return Answer(QUESTION, "unknown", [checks, few], findings)
    if not raised:
        nothing = " found nothing in the way; the decision is the programme's."
        return Answer(QUESTION, "clear", [checks, nothing], findings)
    first, *others = raised
    findings += [Statement(_sentence(own._replace(cause=""))) for own in others]
    if (extra := len(findings) - _MOST_FINDINGS) > 0:
        more = Link(counted(extra + 1, "more point"), _RULES)
        findings[-extra - 1 :] = [Statement(["And ", more, " to look at."])]
    lead = "Not yet: " if first.state == "hold" else "Look first: "
    return Answer(QUESTION, first.state, _sentence(first, lead), findings)


def section(raised: list[Concern]) -> Section:
    rules = [
        "Hold: the checks of items or of records say so; over "
        f"{_MOST_UNSCORED:.0%} of persons have no score; or reliability is under {_UNRELIABLE} "
        f"and under {_INACCURATE:.0%} are on the right side of a cut.",
        f"Look: reliability is under {_RELIABLE_FOR_LEVELS} with cuts, or under {_RELIABLE} "
        f"without cuts or plausible values; under {_ACCURATE:.0%} are on the right side of a cut; "
        f"over {_MANY_UNSCORED:.0%} have no score; answers could not be scored; "
        f"the items were calibrated here on under {_SMALL_SAMPLE} persons; "
        f"the calibration doubts its model; over {_MANY_AT_LIMITS:.0%} of "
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
        return Section(_RULES, "What was checked", [lead, stated])
    parts: list[Part] = [
        Bullets([Statement(_sentence(own)) for own in raised]),
        Statement("That follows from these rules:"),
        stated,
    ]
    return Section(_RULES, "What stands in the way", parts)
