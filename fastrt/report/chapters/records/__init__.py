"""Which records need a look?"""

from fastrt.report.document import Answer, Chapter, Column, Listing, Section, Statement
from fastrt.report.overview import Overview
from fastrt.security.persons import describe_flags

QUESTION = "Which records need a look?"


def chapter(found: Overview) -> Chapter:
    run, lists = found.run, []
    counts = describe_flags(run.totals.flags, run.settings.level, run.ledger.weighted)
    if (shown := found.shown) is not None:
        columns = [
            Column("id", "ID", shown.data.persons, "text", shown="always"),
            Column("any_p", "Headline p", shown.scores["any_p"].to_numpy(), "p", shown="always"),
        ]
        lists.append(Listing("person-list", "Persons", "person", columns))
    section = Section("records", QUESTION, [Statement(counts), *lists])
    return Chapter(Answer(QUESTION, "look", counts), section)
