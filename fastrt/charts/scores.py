"""Figures of a table of scores: their distribution, their precision, and speed against ability."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastrt.charts.clouds import cloud
from fastrt.charts.spec import Axis, Chart, Frame, Labels, Look, Mark
from fastrt.errors import InputError, listing
from fastrt.model.bank import ItemBank
from fastrt.model.rules import Scale
from fastrt.runtime.arrays import Bools, Floats, Ints

_FEWEST_BARS, _MOST_BARS = 8, 40
_TAIL = 0.0005  # Beyond this share of the persons, the outermost bars take the rest.
_MOST_SPIKES = 150
_CUT_LOOKS: list[Look] = ["alert", 3, 4, 1]


class Persons(NamedTuple):
    """What each row stands for."""

    frequencies: Floats
    mass: Floats  # frequency times sampling weight
    fewest: int = 1  # No mark may stand for fewer persons.

    def take(self, rows: Bools) -> "Persons":
        return Persons(self.frequencies[rows], self.mass[rows], self.fewest)


class Bins(NamedTuple):
    centres: Floats
    width: float
    numbers: Ints  # by person

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.numbers, values, len(self.centres)).astype(float)


@dataclass(frozen=True, eq=False)
class Estimates:
    """One column of scores on its reported scale, for the `rows` that have a score."""

    title: str
    rows: Bools
    values: Floats
    errors: Floats
    persons: Persons
    cuts: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def size(self) -> int:
        return round(self.persons.frequencies.sum())

    def average(self, values: Floats) -> float:
        return float(np.average(values, weights=self.persons.mass))

    @cached_property
    def mean(self) -> float:
        return self.average(self.values)

    @cached_property
    def variance(self) -> float:
        return self.average((self.values - self.mean) ** 2) if np.ptp(self.values) else 0.0

    @cached_property
    def error_variance(self) -> float:
        known = np.isfinite(self.errors)
        return self.average(np.where(known, self.errors, 0) ** 2) / (self.average(known) or np.nan)

    @cached_property
    def _ranked(self) -> tuple[Floats, Floats]:
        """The scores in order, and the mass up to each."""
        mass = self.persons.mass
        if not np.ptp(mass):  # Sorting the values alone is several times as quick.
            return np.sort(self.values), mass.cumsum()
        order = np.argsort(self.values)
        return self.values[order], mass[order].cumsum()

    def quantiles(self, shares: Any) -> Floats:
        """The lowest scores at or below which those shares of the persons lie."""
        ranked, below = self._ranked
        return ranked[np.searchsorted(below, np.multiply(shares, below[-1]))]

    @cached_property
    def distinct(self) -> Floats:
        ranked = self._ranked[0]
        return ranked[np.diff(ranked, prepend=-np.inf) > 0]

    @cached_property
    def bins(self) -> Bins:
        """Of a round width, with an edge at the first cut."""
        tail = min(max(_TAIL, (self.persons.fewest - 0.5) / self.size), 0.5)
        low, high = self.quantiles([tail, 1 - tail])
        wanted = (high - low or 1) / np.clip(self.size**0.5, _FEWEST_BARS, _MOST_BARS)
        widths = 10 ** np.floor(np.log10(wanted)) * np.array([1, 2, 2.5, 5, 10])
        width, origin = widths[widths >= wanted][0], next(iter(self.cuts.values()), 0.0)
        first, last = np.floor((np.array([low, high]) - origin) / width)
        numbers = np.clip(np.floor((self.values - origin) / width), first, last) - first
        return Bins(origin + (np.arange(first, last + 1) + 0.5) * width, width, numbers.astype(int))

    @property
    def spiky(self) -> bool:
        """Whether scores take few values, as on a short form, so that bars would alias them."""
        return self.persons.fewest == 1 and len(self.distinct) <= min(_MOST_SPIKES, self.size / 5)

    @property
    def tails_gathered(self) -> bool:
        """Whether the outermost bars of the distribution stand for scores beyond them."""
        centres, width, _ = self.bins
        beyond = np.abs(self.distinct[[0, -1]] - centres[[0, -1]]) > width / 2
        return bool(beyond.any()) and not self.spiky


def _column(scores: Mapping[str, Any], name: str) -> Floats:
    if name not in scores:
        raise InputError(f"This plot needs scores with the column {name!r}.")
    return np.asarray(scores[name], float)


def _estimates(
    scores: Mapping[str, Any], name: str, title: str, persons: Persons, bank: ItemBank | None = None
) -> Estimates:
    scale = (None if bank is None else bank.scale) or Scale(1.0, 0.0)
    values = _column(scores, name)
    rows = np.isfinite(values) & (persons.mass > 0)
    errors = scale.slope * _column(scores, f"{name}_se")[rows]
    cuts = {} if bank is None else bank.rules.cut_scores
    return Estimates(title, rows, scale.scaled(values[rows]), errors, persons.take(rows), cuts)


def speeds(scores: Mapping[str, Any], persons: Persons) -> Estimates:
    return _estimates(scores, "tau", "Speed τ (higher is faster)", persons)


def abilities(
    scores: Mapping[str, Any], bank: ItemBank, persons: Persons, trait: str | None = None
) -> Estimates:
    traits = list(bank.population.traits)
    if trait not in (traits or [None]):
        raise InputError(f"trait must be {'one of ' + listing(traits) if traits else 'left out'}.")
    if trait is not None:
        return _estimates(scores, f"theta_{trait}", f"Score on {trait}", persons)
    return _estimates(scores, "theta", "Scaled score" if bank.scale else "Score θ", persons, bank)


def _cut_marks(found: Estimates) -> list[Mark]:
    names = [f"{name} from {score:.6g}" for name, score in found.cuts.items()]
    at = np.array(list(found.cuts.values()))
    frame = Frame({"Score": at, "Cut": Labels(np.arange(len(at)), names)})
    if len(at) > len(_CUT_LOOKS):
        return [Mark("x_rules", frame, "Score", label="Cuts", tips=["Cut"])]
    return [Mark("x_rules", frame, "Score", series="Cut", looks=_CUT_LOOKS[: len(at)])] * bool(
        names
    )


def score_distribution(found: Estimates) -> Chart:
    persons, x = found.persons, Axis(found.title)
    weighted = not np.array_equal(persons.mass, persons.frequencies)
    y = Axis("Persons, by weight" if weighted else "Persons", whole=True, limits=(0, None))
    if not found.size:
        return Chart(x, y, _cut_marks(found))
    bins = found.bins
    if found.spiky:
        bins = Bins(found.distinct, 0.0, np.searchsorted(found.distinct, found.values))
    heights = bins.sums(persons.mass) * found.size / persons.mass.sum()
    columns = {"Score": bins.centres, "Persons": heights}
    bars = Mark(
        "bars", Frame(columns), "Score", "Persons", look=1, width=bins.width, tips=list(columns)
    )
    marks = [bars]
    if found.spiky:
        strokes = Frame(columns | {"Base": 0 * heights})
        marks = [
            Mark("ranges", strokes, "Score", "Persons", "Base", look=1),
            replace(bars, kind="points"),
        ]
    return Chart(x, y, [*marks, *_cut_marks(found)])


def errors_along(found: Estimates) -> tuple[Floats, Floats]:
    """The mean score and the root mean square error of the persons in each stretch of the scale."""
    if not found.size:
        return np.zeros(0), np.zeros(0)
    known, bins = np.isfinite(found.errors), found.bins
    mass, squares = found.persons.mass * known, np.where(known, found.errors, 0) ** 2
    shown = bins.sums(found.persons.frequencies * known) >= found.persons.fewest
    whole, scores, errors = (bins.sums(mass * own)[shown] for own in (1, found.values, squares))
    return scores / whole, np.sqrt(errors / whole)


def precision(found: Estimates) -> Chart:
    """From the persons' own errors, so that it holds for adaptive tests and missing answers."""
    columns = dict(zip(("Score", "Standard error"), errors_along(found), strict=True))
    marks = [
        Mark("line", Frame(columns), "Score", "Standard error", look=0),
        Mark("points", Frame(columns), "Score", "Standard error", look=0, tips=list(columns)),
    ]
    y = Axis("Standard error", limits=(0, None))
    return Chart(Axis(found.title), y, [*marks, *_cut_marks(found)])


def paired(first: Estimates, second: Estimates) -> tuple[Floats, Floats, Persons]:
    """The values of those who have both."""
    in_first, in_second = second.rows[first.rows], first.rows[second.rows]
    return first.values[in_first], second.values[in_second], first.persons.take(in_first)


def speed_against_ability(speed: Estimates, ability: Estimates) -> Chart:
    x, y, persons = paired(ability, speed)
    dots = cloud(x, y, persons.mass, "Score", "Speed", persons.fewest > 1, persons.frequencies)
    return Chart(Axis(ability.title), Axis(speed.title), [dots, *_cut_marks(ability)])
