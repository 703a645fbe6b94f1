"""How many persons have each flag, against how many chance would give."""

from collections.abc import Iterator

import numpy as np

from fastrt.charts.speed import median_times
from fastrt.data.tally import Count
from fastrt.errors import counted
from fastrt.report.chapters.records.chance import Tally, against_chance
from fastrt.report.chapters.records.flags import ENDS, FLAGS, TESTS, list_link
from fastrt.report.document import Fact, Facts, Figure, Part, Reason, Section, Statement, Strong
from fastrt.report.overview import Overview

_NULLS = {"preknowledge": ("contrast", "score_contrast")}  # Other tests' have their own names.
_END_NAMES = {"others": "Others", "warm_up": "Warm-up", "speeded": "Speeded"}


def _fitted_on(found: Overview, test: str) -> float:
    """The number of persons who set this test's cut-off."""
    if test == "similarity":
        return found.run.totals.flags[test].tested.persons
    fitted = (found.bank.nulls.get(name) for name in _NULLS.get(test, [test]))
    return min((sum(null.persons for null in own) for own in fitted if own), default=np.inf)


def tallies(found: Overview) -> dict[str, Tally]:
    """Of the tests that judged anyone, and of "any"."""
    counts = {test: own for test, own in found.run.totals.flags.items() if own.tested.persons}
    sizes = {test: _fitted_on(found, test) for test in TESTS if test in counts}
    sizes["any"] = min(sizes.values(), default=np.inf)
    level, together = found.run.settings.level, {"similarity": 2.0}
    if found.review is not None:  # One chance likeness flags two persons.
        screening = found.review.findings.screening
        alike = screening.similarity_flag[screening.any_flag]
        together["any"] = 1 + alike.sum() / max(len(alike), 1)
    return {
        test: against_chance(
            own.flagged.persons, own.tested.persons, level, sizes[test], together.get(test, 1)
        )
        for test, own in counts.items()
    }


def rapid_guessers(found: Overview) -> Count | None:
    """None without times."""
    if "times" not in found.kinds:
        return None
    everyone = found.everyone
    guessed = everyone.scores["rapid_flag"].to_numpy()
    return Count(round(everyone.frequencies[guessed].sum()), everyone.mass[guessed].sum())


def _by_weight(found: Overview, part: Count, whole: Count) -> str:
    return f" ({part.weighted_share(whole)})" if found.run.ledger.weighted else ""


def caveat(found: Overview, test: str, exceeds: bool = False) -> str:
    """What weakens this count in this sitting."""
    if test == "preknowledge" and found.run.settings.compromised and found.review is not None:
        chosen = found.review.findings.listed is None
        return (
            " The items were chosen from these persons' own records, by the leak search." * chosen
        )
    if test == "fast" and exceeds and not found.own_bank and found.review is None:
        return " This whole sitting may simply be faster than the persons behind the item bank."
    return ""


def _of_test(found: Overview, test: str, tally: Tally, reasons: list[Reason]) -> Fact:
    flag, counts = FLAGS[test], found.run.totals.flags[test]
    value = [
        list_link(f"{tally.flagged:,} flagged", test, reasons),
        _by_weight(found, counts.flagged, counts.tested),
        f" of {tally.tested:,} tested, against {tally.by_chance} by chance: ",
        Strong(tally.verdict),
        f". {flag.meaning}",
    ]
    return Fact(flag.title, value, flag.causes + caveat(found, test, tally.exceeds))


def _facts(found: Overview, tallied: dict[str, Tally], reasons: list[Reason]) -> Iterator[Fact]:
    totals, everyone = found.run.totals, found.run.ledger.size
    yield from (_of_test(found, test, tallied[test], reasons) for test in FLAGS if test in tallied)
    if (guessers := rapid_guessers(found)) is not None:
        flag, link = (
            FLAGS["rapid"],
            list_link(counted(guessers.persons, "person"), "rapid", reasons),
        )
        rest = f". {flag.meaning} It is a rule of thumb, with no count by chance."
        yield Fact(flag.title, [link, _by_weight(found, guessers, everyone), rest], flag.causes)
    for name, end in ENDS.items() if found.judges_ends else ():
        own = totals.groups[name]
        size = f"{counted(own.persons, 'person')}{_by_weight(found, own, everyone)}"
        yield Fact(end.title, f"{size}. {end.meaning}", end.causes)


def untested_notes(found: Overview) -> list[str]:
    return [note for note in found.run.notes if note.startswith("Nobody is judged")]


def _standard(found: Overview) -> Iterator[Statement]:
    """Against whom a record is unusual, and what could not be tested."""
    run = found.run
    if run.null_notes:
        yield from map(Statement, run.null_notes)
    elif found.bank.nulls:
        whom = "these persons" if found.own_bank else "the persons behind the item bank"
        yield Statement(
            f"Unusual means unusual among {whom}, which allows for real people varying more than "
            "the model says.",
            "What most of them did cannot show as unusual.",
        )
    lacking = [
        test for test in TESTS if (own := run.totals.flags.get(test)) and not own.tested.persons
    ]
    if lacking:
        titles = ", ".join(FLAGS[test].title.lower() for test in lacking)
        yield Statement(f"Nobody could be tested for: {titles}.", " ".join(untested_notes(found)))
    if not run.settings.compromised:
        yield Statement(
            "Nobody was tested for a gain on compromised items. Name such items with --compromised."
        )


def _ends_figure(found: Overview) -> Iterator[Figure]:
    fewest, groups = found.request.fewest, {}
    for name, sample in found.ends.items() if found.judges_ends else ():
        if (size := round(sample.mass(0).sum())) >= fewest:
            groups[f"{_END_NAMES[name]} ({size:,})"] = sample
    if len(groups) > 1:
        caption = (
            "The median time on each item, for persons who started slowly (warm-up), for those who "
            "rushed the end (speeded), and for everyone else. Where a line falls well below the "
            "others' at the end, those persons may have run out of time."
        )
        yield Figure("Slow starts and rushed ends", caption, [median_times(groups)], wide=True)


def section(found: Overview, tallied: dict[str, Tally], reasons: list[Reason]) -> Section:
    parts: list[Part] = []
    if tallied:
        level = found.run.settings.level
        in_pair = ", or a place in a pair" * ("similarity" in tallied)
        parts.append(
            Statement(
                f"Each test is set to flag about {100 * level:g}% of ordinary persons by chance "
                f"(level {level:g}), and so is the headline flag, which takes the tests together. "
                f"In all, {counted(found.flagged.persons, 'person')} got some flag{in_pair}.",
                "Chance is no fixed count. It varies between sittings, and more so where few "
                "persons set the standard, and the verdicts allow for that. More flags than chance "
                "gives show that some records are unusual, and not why.",
            )
        )
    if facts := list(_facts(found, tallied, reasons)):
        parts.append(Facts(facts))
    parts += [*_standard(found), *_ends_figure(found)]
    return Section("flags", "The flags, against chance", parts)
