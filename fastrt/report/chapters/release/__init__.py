"""Can these scores be released?"""

from fastrt.report.chapters.release import persons
from fastrt.report.document import Answer, Chapter, Link, Section, Statement
from fastrt.report.overview import Overview


def chapter(found: Overview, items: Answer | None, records: Answer | None) -> Chapter:
    first = Statement([Link(persons.size(found), "scored"), "."])
    question = "Can these scores be released?"
    answer = Answer(question, "unknown", "The scores themselves were not checked.", [first])
    return Chapter(answer, Section("scores", question, [persons.section(found)]))
