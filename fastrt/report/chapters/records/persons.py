"""The list of persons, and each one's view."""

from collections.abc import Callable, Iterator

import numpy as np

from fastrt.charts import persons as charts
from fastrt.errors import counted
from fastrt.report.chapters.records import counts, pairs
from fastrt.report.chapters.records.columns import P_MEANING, free_name, of_scores
from fastrt.report.chapters.records.flags import ENDS, FLAGS, LIST, NO_PROOF, TESTS
from fastrt.report.chapters.records.seen import Seen
from fastrt.report.document import (
    Column,
    Figure,
    Inset,
    Listing,
    Reason,
    Section,
    Statement,
    Strong,
)
from fastrt.report.overview import Overview, Shown
from fastrt.runtime.arrays import Bools
from fastrt.security.combined import any_p

_TRACES, _WEAK_TRACE = ("fast", "preknowledge"), 0.2  # what `any_p` adds up, and under which p
_NOT_CLEARED = "Absence from the list clears no one: the tests miss some cheating."
_OTHERS = (
    "To see anyone else, name them with --include. For a table of everyone, run fastrt score "
    "--screen, or fastrt investigate to count similar answers too."
)


def _p(p: float, level: float = 0.0) -> str:
    """Never rounded onto the level."""
    if p < 1e-6:
        return "p under 0.000001"
    digits = 4 if f"{p:.2g}" == f"{level:.2g}" else 2
    return f"p = {np.format_float_positional(p, digits, fractional=False, trim='-')}"


def _by_row(rows: Bools, words: Callable[[int], str]) -> list[str]:
    return [words(row) if own else "" for row, own in enumerate(rows.tolist())]


class PersonList:
    def __init__(self, found: Overview, shown: Shown) -> None:
        self._found, self._shown, self._level = found, shown, found.run.settings.level
        self._seen = seen = Seen(found, shown)
        self._partners = pairs.Partners(found, shown)
        self._headline, self._tested = seen.flag("any_flag"), np.isfinite(seen.score("any_p"))
        self._single = np.any([seen.flag(f"{test}_flag") for test in TESTS], axis=0)
        self._flagged = (
            self._headline | self._single | seen.flag("rapid_flag") | self._partners.paired
        )
        self.reasons = [reason for reason in self._reasons() if reason.rows.any()]

    def _headline_details(self) -> list[str]:
        seen = self._seen
        tests = {test: seen.score(f"{test}_p") for test in TESTS if seen.has(f"{test}_p")}
        # With the other tests at 1, the traces alone decide.
        alone = {test: p if test in _TRACES else 1 + 0 * p for test, p in tests.items()}
        from_traces = any_p(alone) < self._level

        def words(row: int) -> str:
            lead = f"Headline {_p(seen.score('any_p')[row], self._level)}."
            weak = {t: tests[t][row] for t in _TRACES if t in tests and tests[t][row] < _WEAK_TRACE}
            if not from_traces[row] or min(weak.values(), default=0) < self._level:
                return f"{lead} It rests on the single tests' flags that follow."
            traces = " ".join(
                f"{FLAGS[test].title} ({_p(p, self._level)}). {getattr(seen, test)(row)}"
                for test, p in weak.items()
            )
            return (
                f"{lead} It comes from weak traces that add up, though each is too weak for a flag "
                f"of its own. {traces}"
            )

        return _by_row(self._headline, words)

    def _of_test(self, test: str) -> Reason:
        seen, flag = self._seen, FLAGS[test]
        rows, earlier = seen.flag(f"{test}_flag"), np.zeros(len(self._flagged), bool)
        for other in TESTS[: TESTS.index(test)]:
            earlier |= seen.flag(f"{other}_flag")
        describe = self._partners.closest if test == "similarity" else getattr(seen, test)

        discounted = test in ("time_fit", "change") and not self._found.run.settings.model_nulls
        pauses = " The headline flag discounts pauses." * discounted

        def words(row: int) -> str:
            own = f"{describe(row)} This test has {_p(seen.score(f'{test}_p')[row], self._level)}."
            if self._headline[row] or earlier[row]:
                return own
            overall = _p(seen.score("any_p")[row], self._level)
            weak = f"The record has no headline flag ({overall}), so this is a weak sign."
            return f"{own} {weak}{pauses}"

        advice = flag.causes + counts.caveat(self._found, test)
        return Reason(test, flag.title, rows, flag.meaning, advice, _by_row(rows, words))

    def _reasons(self) -> Iterator[Reason]:
        seen, flag = self._seen, FLAGS["any"]
        yield Reason(
            "any", flag.title, self._headline, flag.meaning, flag.causes, self._headline_details()
        )
        yield from map(self._of_test, TESTS)
        yield from self._partners.reasons()
        rules = {"rapid": (FLAGS["rapid"], seen.flag("rapid_flag"))}
        rules |= {name: (end, seen.flag(name) & self._flagged) for name, end in ENDS.items()}
        for name, (flag, rows) in rules.items():
            details = _by_row(rows, getattr(seen, name))
            yield Reason(name, flag.title, rows, flag.meaning, flag.causes, details)

    def _columns(self) -> Iterator[Column]:
        shown = self._shown
        standings = {
            "Headline flag": self._headline,
            "No headline flag": self._flagged,
            "Not flagged (included)": self._tested,
        }
        standing = np.select(list(standings.values()), list(standings), "Not tested (included)")
        yield Column(shown.scores.column_names[0], "ID", shown.data.persons, "text", "", "always")
        yield Column(
            free_name("standing", shown),
            "Standing",
            standing.tolist(),
            "text",
            "Without the headline flag, a single test's flag is a weak sign: many ordinary persons "
            "get one from some test.",
        )
        yield Column("any_p", "Headline p", self._seen.score("any_p"), "p", P_MEANING, "always")
        yield from of_scores(self._found, shown)
        yield from self._partners.columns()

    def _view(self) -> Iterator[Statement | Figure | Inset]:
        seen, data, bank = self._seen, self._shown.data, self._found.bank
        settings = self._found.run.settings
        yield Statement(
            "Read this beside what else is known of the person and the sitting. One cause can "
            "give several flags, so their number is no measure of how strong the signs are.",
            NO_PROOF,
        )
        shaded = " Compromised items are shaded." * (seen.compromised is not None)
        if seen.has("tau"):
            times = charts.times(data, bank, seen.score("tau"), seen.compromised, seen.change_point)
            weights = charts.weights(data, bank, settings.method, settings.tuning)
            caption = (
                "Each mark is the time on one item, and the band behind it is what this person's "
                "own pace leads one to expect. About 1 time in 20 falls outside by chance, and a "
                f"gap is an item without a time.{shaded} The strip shows how much each time counts "
                "in the person's speed."
            )
            yield Figure("Times", caption, [times, weights], True, seen.score("n_times") > 0)
        if "responses" in self._found.kinds:
            caption = f"{seen.how_to_read_answers}{shaded}"
            has_answers = seen.score("n_responses") > 0
            yield Figure("Answers", caption, [seen.answers_chart], True, has_answers)
        yield from self._partners.insets()

    def _cap(self) -> Statement:
        found, shown = self._found, self._shown
        persons = shown.data.mass(0)
        cap = f"The list holds at most {counted(shown.most, 'record')}"
        if (left_out := found.flagged.persons - round(persons[self._flagged].sum())) <= 0:
            return Statement(f"{cap}, and every flagged person is in it. {_OTHERS}")
        headline = found.run.totals.flags["any"].flagged.persons - persons[self._headline].sum()
        ranks = np.fmin(self._seen.score("any_p")[~shown.included], 1)
        reach = (
            f"It has the most unusual, as far as a headline p of {ranks.max():.2g}."
            if len(ranks)
            else "The persons named with --include fill it."
        )
        return Statement(
            [
                Strong(f"{cap}, so it leaves out {counted(left_out, 'flagged person')}"),
                f", {headline:,.0f} of them with the headline flag. {reach} {_OTHERS}",
            ]
        )

    def section(self) -> Section:
        title = "The records"
        if not len(self._shown.rows):
            nobody = "Nobody is flagged, so nobody is listed."
            return Section("persons", title, [Statement(f"{nobody} {_OTHERS}", _NOT_CLEARED)])
        listing = Listing(
            LIST,
            "Flagged and included persons" if self._shown.included.any() else "Flagged persons",
            "record",
            list(self._columns()),
            self.reasons,
            list(self._view()),
            no_reason="Not flagged. This record is shown only because it was named with --include. "
            "That does not clear the person, and a test with a blank p could not be run.",
            no_match="No listed record matches. That clears no one: the list holds only flagged "
            f"persons, up to {counted(self._shown.most, 'record')}, and the tests miss some "
            "cheating. Nor is a flag any proof. To see a person, name them with --include.",
        )
        lead = Statement(
            "Go by the headline flag, which takes all the tests together. A single test's flag "
            "says what is unusual. Alone it is a weak sign, since each test flags some ordinary "
            "persons. The smaller the headline p, the more unusual the record. Open one to see "
            "why.",
            f"A flag is a reason to look, and no proof. {_NOT_CLEARED}",
        )
        return Section("persons", title, [lead, self._cap(), listing])
