"""Who was scored, and what was left out and why."""

from collections.abc import Iterator

from fastrt.data.core import describe_missing, describe_omits
from fastrt.data.statuses import NOT_CONVERGED, WORDS
from fastrt.data.tally import Count
from fastrt.errors import counted
from fastrt.report.chapters.release.wording import persons_text
from fastrt.report.document import Bullets, Fact, Facts, Part, Section, Statement, Text
from fastrt.report.overview import Overview

_WITHOUT = {
    "no_times": "they have no time that counts",
    "constant_times": "all their times are the same, which suggests a code",
    "no_responses": "they gave no answer that counts",
    "all_correct": "all their answers have the top score, which this method cannot place "
    "(--ability-method wle or eap can)",
    "all_wrong": "all their answers have the lowest score, which this method cannot place "
    "(--ability-method wle or eap can)",
    "no_solution": "their answers conflict too much for this robust method",
    "all_at_limit": "every one of their times ran out",
}
_WEAK = {
    "one_time": "it rests on a single time",
    "restarted": "their times fall into distant groups, and it follows the larger one",
    "not_converged": "the estimate had not settled when the updates ended",
}


def with_estimate(statuses: dict[str, Count]) -> Count:
    return sum((statuses.get(word, Count()) for word in WORDS[: NOT_CONVERGED + 1]), Count())


def _statuses(found: Overview) -> dict[str, dict[str, Count]]:
    """By what was scored, with the one that is reported first."""
    both = {"score": found.run.totals.abilities, "speed": found.run.totals.speeds}
    return {name: own for name, own in both.items() if own}


def unscored(found: Overview) -> tuple[str, Count]:
    """What is reported, and who has none of it."""
    name, statuses = next(iter(_statuses(found).items()))
    return name, sum((statuses.get(word, Count()) for word in _WITHOUT), Count())


def size(found: Overview) -> str:
    ledger = found.run.ledger
    return f"{counted(ledger.persons, 'person')}, {counted(len(ledger.items), 'item')}"


def _facts(found: Overview) -> Iterator[Fact]:
    ledger = found.run.ledger
    yield Fact("Read", size(found))
    if ledger.rows != ledger.persons:
        yield Fact("Frequencies", f"{counted(ledger.rows, 'row')} stand for these persons")
    if ledger.weighted:
        caveat = "Numbers of persons are head counts. Shares, means and figures go by weight."
        yield Fact("Weights", f"add up to {ledger.size.weight:,.10g}", caveat)
    for name, statuses in _statuses(found).items():
        yield Fact(f"With a {name}", persons_text(found, with_estimate(statuses)))


def _left_out(found: Overview) -> Iterator[Text]:
    run = found.run
    for name, statuses in _statuses(found).items():
        for reasons, lead in ((_WITHOUT, f"No {name}"), (_WEAK, f"A weaker {name}")):
            for word, reason in reasons.items():
                if (count := statuses.get(word, Count())).persons:
                    yield f"{lead} for {persons_text(found, count)}: {reason}."
    yield from describe_missing(run.ledger.missing)
    yield from describe_omits(run.ledger.omits, run.ledger.omitted)
    unanswered = any("responses" in reason for reason in +run.ledger.missing)
    if unanswered and run.totals.abilities and run.ledger.omits != "wrong":
        rated = "graded" in found.bank.responses.models
        hint = " If some were shown and skipped, --omits wrong counts those as wrong." * (not rated)
        yield f"A missing answer counts neither for nor against a person.{hint}"
    yield from (dropped.describe(what) for what, dropped in run.totals.dropped.items())
    yield from run.remarks()


def section(found: Overview) -> Section:
    lines = [Statement(line) for line in _left_out(found)]
    left_out: Part = Bullets(lines) if lines else Statement("Nothing was left out.")
    facts = Facts(list(_facts(found)))
    return Section("scored", "Who was scored, and what was left out", [facts, left_out])
