"""What was seen in a listed person's record, in words. The figures use the same numbers."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastrt.charts import persons as charts
from fastrt.charts.positions import placed
from fastrt.charts.spec import Chart, Labels
from fastrt.data.tally import weighted_quantile
from fastrt.errors import counted
from fastrt.report.overview import Overview, Shown
from fastrt.runtime.arrays import Array, Bools, Floats, Ints
from fastrt.security.kernels.screen import END_ITEMS
from fastrt.security.null_fit import FEWEST_PERSONS
from fastrt.security.statistics import compromised_items

_LIKELY = 0.8  # the chance of an answer that the person "should" have given
_NO_DIFFERENCE = 0.05  # in log speed
_LONGEST_END = 0.4  # of the times: a change of pace further in marks no start or end


class _Times(NamedTuple):
    """A person's times that count, in order."""

    items: Ints  # in the bank
    positions: Ints
    seconds: Floats


class _Answers(NamedTuple):
    """A person's answers that count. `given` is 1 for right, or else a code."""

    items: Ints
    given: Floats
    expected: Floats


def _pace(log_ratio: float, verb: str = "Was") -> str:
    """Slower is said by the time taken, since "0.4 times as fast" is easily misread."""
    if abs(log_ratio) < _NO_DIFFERENCE:
        return f"{verb} about as fast"
    ratio = f"about {np.exp(abs(log_ratio)):,.1f} times"
    return f"{verb} {ratio} as fast" if log_ratio > 0 else f"Took {ratio} as long"


def _seconds(seconds: float) -> str:
    return f"{seconds:,.0f} s" if seconds >= 10 else f"{seconds:.2g} s"


class Seen:
    """The sentences take a row of `shown`."""

    def __init__(self, found: Overview, shown: Shown) -> None:
        self._found, self._bank, self.shown = found, found.bank, shown
        self.compromised = compromised_items(found.bank, found.run.settings.compromised)
        self._columns: dict[str, Array] = {}
        # A kept column may have the name of a score that these data lack.
        self._names = shown.scores.column_names[1 : shown.scores.num_columns - len(shown.data.kept)]

    def has(self, name: str) -> bool:
        return name in self._names

    def score(self, name: str) -> Array:
        if name not in self._columns:
            self._columns[name] = self.shown.scores[name].to_numpy()
        return self._columns[name]

    def flag(self, name: str) -> Bools:
        return self.score(name) if self.has(name) else np.zeros(len(self.shown.rows), bool)

    @cached_property
    def change_point(self) -> Floats | None:
        """Where the change is flagged."""
        flagged = self.flag("change_flag")
        return np.where(flagged, self.score("change_point"), np.nan) if flagged.any() else None

    @cached_property
    def answers_chart(self) -> Chart:
        traits = self._bank.population.traits
        theta = {own: self.score(f"theta_{own}") for own in traits} or self.score("theta")
        return charts.responses(
            self.shown.data, self._bank, theta, self.compromised, self.change_point
        )

    @cached_property
    def _times(self) -> Callable[[int], _Times]:
        bank, data = self._bank, self.shown.data
        cells = placed(data, "times")
        items = np.arange(len(bank))[bank.match(data.cells("times"), "times")][cells.items]
        used = bank.alpha[items] > 0
        columns = items[used], cells.positions[used], cells.values[used].astype(float)
        starts = np.searchsorted(cells.rows[used], np.arange(len(data) + 1))
        return lambda row: _Times(*(own[starts[row] : starts[row + 1]] for own in columns))

    @cached_property
    def _answers(self) -> Callable[[int], _Answers]:
        frame = self.answers_chart.marks[-1].frame
        item, given = frame.columns[charts.ITEM], frame.columns[charts.ANSWER]
        assert isinstance(item, Labels)
        if isinstance(given, Labels):
            given = given.codes == given.names.index("Right")
        items = self._bank.numbers(list(item.names))[item.codes]
        expected = np.asarray(frame.columns[charts.CHANCE if self._binary else charts.EXPECTED])
        used = np.isfinite(expected) & self._bank.without_unscored().responses.used[items]
        columns = items[used], given[used].astype(float), expected[used]
        starts = np.append(0, used.cumsum())[frame.starts]
        return lambda row: _Answers(*(own[starts[row] : starts[row + 1]] for own in columns))

    @cached_property
    def _binary(self) -> bool:
        return charts.CHANCE in self.answers_chart.marks[-1].frame.columns

    @property
    def how_to_read_answers(self) -> str:
        if self._binary:
            return (
                "Each mark is an answer, at the height of the chance that someone with this score "
                "is right. A wrong answer high up, or a right one low down, is a surprise. "
                "Everyone has some."
            )
        return (
            "Each answer is joined to the one expected from someone with this score. A long "
            "stroke is a surprise. Everyone has some."
        )

    @cached_property
    def _typical_speeds(self) -> dict[str, float]:
        found, speeds = self._found, {}
        tau, mass = found.sample.scores["tau"].to_numpy(), found.sample.data.mass()
        if found.own_bank or found.run.ledger.persons >= FEWEST_PERSONS:
            speeds["in this sitting"] = float(weighted_quantile(tau, mass, 0.5))
        apart = all(abs(own - self._bank.speed_mean) > _NO_DIFFERENCE for own in speeds.values())
        if apart and not found.own_bank:
            speeds["behind the item bank"] = self._bank.speed_mean
        return speeds

    def _name(self, item: int) -> str:
        return f"item '{self._bank.names[item]}'"

    def _gain(self, times: _Times, inside: Bools) -> float:
        """Log speed on these times, less that on the others."""
        gaps = self._bank.beta[times.items] - np.log(times.seconds)
        weights = self._bank.alpha[times.items] ** 2
        own, others = (np.average(gaps[side], weights=weights[side]) for side in (inside, ~inside))
        return float(own - others)

    def fast(self, row: int) -> str:
        if np.isnan(tau := self.score("tau")[row]):
            return ""
        return " ".join(
            f"{_pace(tau - typical)} as the typical person {where}."
            for where, typical in self._typical_speeds.items()
        )

    def change(self, row: int) -> str:
        times, before = self._times(row), int(self.score("change_point")[row])
        return (
            f"{_pace(self.score('change_size')[row], 'Became')} after "
            f"{self._name(times.items[before - 1])}, position {times.positions[before - 1]}: "
            f"{counted(before, 'timed item')} before, and {len(times.items) - before:,} after. "
            "That point is an estimate."
        )

    def time_fit(self, row: int) -> str:
        times, tau = self._times(row), self.score("tau")[row]
        spread = np.sqrt(self.score("time_fit")[row] / (len(times.items) - 1))
        tau = self.score("tau_ml")[row] if np.isnan(tau) else tau
        expected = np.exp(self._bank.beta[times.items] - tau)
        at = np.argmax(np.abs(np.log(times.seconds / expected)) * self._bank.alpha[times.items])
        return (
            f"The times stray about {spread:.1f} times as far as usual from this person's pace. "
            f"The furthest is {_seconds(times.seconds[at])} on {self._name(times.items[at])}, "
            f"position {times.positions[at]}, where about {_seconds(expected[at])} was expected."
        )

    def rapid(self, row: int) -> str:
        share, times = self.score("rapid_share")[row], self.score("n_times")[row]
        return f"{share * times:,.0f} of {times:,} times ({share:.0%}) are rapid guesses."

    def _end(self, row: int, which: str) -> str:
        times = self._times(row)
        count = len(times.items)
        length = min(END_ITEMS, count // 2)
        if self.flag("change_flag")[row] and self.score("change_size")[row] > 0:
            before = int(self.score("change_point")[row])
            marked = before if which == "first" else count - before
            length = marked if 2 <= marked <= _LONGEST_END * count else length
        inside = np.arange(count) < length
        gain = self._gain(times, inside if which == "first" else inside[::-1])
        seen = f"{_pace(gain)} on the {which} {counted(length, 'timed item')} as on the rest."
        # The rule compares the end with other persons', and so may be met without a change.
        fits = (-gain if which == "first" else gain) >= _NO_DIFFERENCE
        return seen if fits else f"{seen} So the rule may mislead here."

    def warm_up(self, row: int) -> str:
        return self._end(row, "first")

    def speeded(self, row: int) -> str:
        return self._end(row, "last")

    def _scored_on(self, answers: _Answers, inside: Bools, noun: str) -> str:
        given, items = answers.given[inside].sum(), counted(inside.sum(), noun)
        got = f"Right on {given:,.0f} of" if self._binary else f"A total of {given:,.0f} on"
        return (
            f"{got} {items}, where this person's overall score leads one to expect "
            f"{answers.expected[inside].sum():,.1f}."
        )

    def preknowledge(self, row: int) -> str:
        assert self.compromised is not None
        sentences = []
        if self.has("preknowledge") and np.isfinite(self.score("preknowledge")[row]):
            times = self._times(row)
            inside = self.compromised[times.items]
            sentences.append(
                f"{_pace(self._gain(times, inside))} on "
                f"{counted(inside.sum(), 'compromised item')} as on the {(~inside).sum():,} "
                "others, allowing for the items' lengths."
            )
        if "responses" in self._found.kinds:
            answers = self._answers(row)
            inside = self.compromised[answers.items]
            if inside.any() and not inside.all():
                sentences.append(self._scored_on(answers, inside, "compromised item"))
                sentences.append(self._scored_on(answers, ~inside, "other item"))
        return " ".join(sentences)

    def response_fit(self, row: int) -> str:
        items, given, expected = self._answers(row)
        if not len(items):
            return ""
        gaps = np.abs(given - expected)
        at = gaps.argmax()
        if not self._binary:
            return (
                f"On average the answers lie {gaps.mean():.1f} points from what this person's "
                f"score leads one to expect. The furthest is {given[at]:.0f} on "
                f"{self._name(items[at])}, where about {expected[at]:.1f} was expected."
            )
        sides = {
            ("Wrong", "easy"): (expected >= _LIKELY, 1 - given, 1 - expected),
            ("Right", "hard"): (expected <= 1 - _LIKELY, given, expected),
        }
        surprises = [
            f"{answer} on {hits[own].sum():,.0f} of the {counted(own.sum(), 'item')} that someone "
            f"with this score finds {kind}, against {chances[own].sum():,.1f} expected."
            for (answer, kind), (own, hits, chances) in sides.items()
            if own.any()
        ]
        chance = 1 - gaps[at]
        odds = f"{100 * chance:.2g}%" if chance >= 0.001 else "under 0.1%"
        answer = f"{'right' if given[at] else 'wrong'} on {self._name(items[at])}"
        return " ".join(
            [*surprises, f"The least likely answer: {answer}, with a chance of {odds}."]
        )
