"""Can these scores be released?"""

from fastrt.report.chapters.release import (
    distribution,
    groups,
    methods,
    persons,
    precision,
    speed,
    verdict,
)
from fastrt.report.chapters.release.measures import measures
from fastrt.report.document import Answer, Chapter, Section
from fastrt.report.overview import Overview


def chapter(found: Overview, items: Answer | None, records: Answer | None) -> Chapter:
    all_of = measures(found)
    raised = verdict.concerns(found, all_of, items, records)
    parts = [
        persons.section(found),
        *distribution.section(found, all_of),
        *distribution.levels(found, all_of),
        *precision.section(found, all_of),
        *groups.section(found, all_of),
        *speed.section(found, all_of),
    ]
    parts.insert(0 if raised else len(parts), verdict.section(raised))
    parts += methods.section(found, all_of)
    answer = verdict.answer(found, all_of, raised)
    return Chapter(answer, Section("scores", verdict.QUESTION, parts))
