"""Groups: what their members scored, and what the model says of them."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastrt.charts.scores import Persons
from fastrt.errors import counted
from fastrt.estimation.background import MISSING, sorted_labels
from fastrt.report.chapters.release.measures import SHRINKING, Measure, Measures
from fastrt.report.chapters.release.populations import populations
from fastrt.report.chapters.release.wording import CLUSTERED, SHRUNKEN, error_column, listed
from fastrt.report.document import Column, Fact, Facts, Listing, Part, Section, Statement
from fastrt.report.overview import Overview
from fastrt.runtime.arrays import Bools, Floats, Ints

_MOST_LISTED, _MOST_WIDE_LEVELS = 2_000, 4
_SMALL_GROUP = 30


class _Moments(NamedTuple):
    """By group."""

    mean: Floats
    error: Floats  # of the mean
    sd: Floats


class _Members(NamedTuple):
    """The persons of some rows, with the number of each one's group."""

    numbers: Ints
    groups: int
    persons: Persons

    def take(self, rows: Bools) -> "_Members":
        return _Members(self.numbers[rows], self.groups, self.persons.take(rows))

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.numbers, values, self.groups).astype(float)

    def mass(self) -> Floats:
        """NaN for a group that is too small to be shown."""
        shown = self.sums(self.persons.frequencies) >= self.persons.fewest
        return np.where(shown, self.sums(self.persons.mass), np.nan)

    def moments(self, values: Floats) -> _Moments:
        (frequencies, mass, _), whole = self.persons, self.mass()
        sizes, mean = self.sums(frequencies), self.sums(mass * values) / whole
        squares = mass * (values - mean[self.numbers]) ** 2
        bessel = sizes / np.where(sizes > 1, sizes - 1, np.nan)
        error = np.sqrt(bessel * self.sums(squares * mass / frequencies)) / whole
        return _Moments(mean, error, np.sqrt(bessel * self.sums(squares) / whole))


def _everyone(found: Overview) -> _Members:
    everyone = found.everyone
    persons = Persons(everyone.frequencies, everyone.mass, found.request.fewest)
    return _Members(np.zeros(len(everyone.mass), int), 1, persons)


def _plausible(found: Overview, members: _Members, measure: Measure) -> _Moments:
    """By Rubin's rules."""
    everyone, draws = found.everyone, found.run.settings.plausible or 0
    prefix, rows = "pv" if measure.trait is None else f"pv_{measure.trait}", everyone.mass > 0
    members, each = members.take(rows), []
    for draw in range(draws):
        values = everyone.scores[f"{prefix}_{draw + 1}"].to_numpy()[rows].astype(float)
        each.append(members.moments(found.bank.rules.reported(values)))
    means, errors, sds = np.array(each).transpose(1, 0, 2)
    between = means.var(axis=0, ddof=1) if draws > 1 else np.nan
    error = np.sqrt((errors**2).mean(axis=0) + (1 + 1 / draws) * between)
    return _Moments(means.mean(axis=0), error, sds.mean(axis=0))


def _moment_columns(name: str, title: str, own: _Moments, rows: Ints) -> list[Column]:
    name, error = name.replace(" ", "_"), "The standard error of the mean before it."
    return [
        Column(f"{name}_mean", f"Mean {title}", own.mean[rows], shown="always"),
        error_column(f"{name}_se", "SE", own.error[rows], error),
        Column(f"{name}_sd", "SD", own.sd[rows], meaning="The standard deviation in the group."),
    ]


def _level_columns(found: Overview, members: _Members, rows: Ints) -> Iterator[Column]:
    names = found.bank.rules.levels
    levels = pc.index_in(found.everyone.scores["level"], pa.array(names)).fill_null(-1).to_numpy()
    placed = (levels >= 0) & (members.persons.mass > 0)
    members, levels = members.take(placed), levels[placed]
    cells = members.numbers.astype(np.int64) * len(names) + levels
    mass = np.bincount(cells, members.persons.mass, members.groups * len(names))
    shares = (mass.reshape(-1, len(names)) / members.mass()[:, None])[rows]
    shown: Literal["wide", "view"] = "wide" if len(names) <= _MOST_WIDE_LEVELS else "view"
    for name, own in zip(names, shares.T, strict=True):
        yield Column(f"share_{name}", name, own, "share", "The share in this level.", shown)


def _columns(found: Overview, all_of: Measures, members: _Members, rows: Ints) -> Iterator[Column]:
    for own in all_of.reported:
        moments = members.take(own.estimates.rows).moments(own.estimates.values)
        yield from _moment_columns(own.name, own.name, moments, rows)
    if found.run.totals.standings:
        yield from _level_columns(found, members, rows)
    for own in all_of.abilities if found.run.settings.plausible else ():
        title = own.name.replace("score", "plausible value", 1)
        yield from _moment_columns(title, title, _plausible(found, members, own), rows)
    if all_of.abilities and all_of.speed:
        speeds = all_of.speed.estimates
        means = members.take(speeds.rows).moments(speeds.values).mean
        yield Column("speed_mean", "Mean speed", means[rows], meaning="Higher is faster.")


def _observed(found: Overview, all_of: Measures) -> tuple[list[Part], set[str]]:
    """Also gives the groups that are large enough to be shown."""
    labels = found.everyone.group.fill_null(MISSING)
    names = sorted_labels(set(labels.unique().to_pylist()))
    numbers = pc.index_in(labels, pa.array(names, labels.type)).to_numpy().astype(np.int64)
    members = _everyone(found)._replace(numbers=numbers, groups=len(names))
    sizes = members.sums(found.everyone.frequencies)
    large = np.flatnonzero(sizes >= found.request.fewest)
    rows = listed(large, sizes)[:_MOST_LISTED]
    text = f"What the persons of {counted(len(names), 'group')} scored."
    if found.request.anonymous and len(large) < len(names):
        hidden = counted(len(names) - len(large), "group")
        text += f" Not shown: {hidden} of under {found.request.fewest}."
    if len(rows) < len(large):
        text += f" Only the {len(rows):,} largest are listed."
    shrunk = all_of.abilities and found.run.settings.ability_method in SHRINKING
    caveat = f"{SHRUNKEN.format('groups')} " * bool(shrunk) + CLUSTERED
    if (sizes[rows] < _SMALL_GROUP).any():
        caveat = f"The figures of a group of under {_SMALL_GROUP} owe much to chance. {caveat}"
    parts: list[Part] = [Statement(text, caveat)]
    columns = [
        Column("group", "Group", [names[row] for row in rows], "text", shown="always"),
        Column("persons", "Persons", sizes[rows], "count", shown="always"),
        *_columns(found, all_of, members, rows),
    ]
    if len(rows):
        parts.append(Listing("group-scores", "Scores by group", "group", columns))
    return parts, {names[row] for row in large}


def _of_draws(found: Overview, all_of: Measures) -> Iterator[Part]:
    if (
        not (draws := found.run.settings.plausible)
        or found.run.ledger.persons < found.request.fewest
    ):
        return
    yield Statement(
        f"Each person has {counted(draws, 'plausible value')}: random draws from what their score "
        "could be. Figures from them do not understate spreads, or gaps between the groups that "
        "the bank knows. They are no scores for persons.",
        CLUSTERED * (found.everyone.group is None),
    )
    facts = []
    for own in all_of.abilities:
        mean, error, sd = (float(part[0]) for part in _plausible(found, _everyone(found), own))
        text = f"mean {own.text(mean)}" + f" (standard error {error:.2g})" * math.isfinite(error)
        text += f", standard deviation {own.text(sd)}" * math.isfinite(sd)
        facts.append(Fact("Everyone" + f", on {own.trait}" * (own.trait is not None), text))
    yield Facts(facts)


def section(found: Overview, all_of: Measures) -> Iterator[Section]:
    parts, large = ([], set()) if found.everyone.group is None else _observed(found, all_of)
    parts += [*_of_draws(found, all_of), *populations(found, large)]
    if parts:
        yield Section("groups-scored", "Groups and the population", parts)
