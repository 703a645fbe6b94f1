"""Speed, time limits and rapid answers."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastrt.charts import scores as charts
from fastrt.data.results import arrow_columns
from fastrt.errors import counted, listing
from fastrt.report.chapters.release.distribution import summary, tails
from fastrt.report.chapters.release.measures import (
    Measure,
    Measures,
    correlation,
)
from fastrt.report.chapters.release.wording import BINNED, DOTS, number, share
from fastrt.report.document import Fact, Facts, Figure, Part, Section, Statement
from fastrt.report.overview import Overview
from fastrt.scoring.censored import Censored
from fastrt.security.rapid import LEAST_SHARE

_MOST_LIMITS = 6
_SLIGHT = 0.1  # a correlation


class Rapid(NamedTuple):
    """Shares, by weight."""

    times: float
    guessers: float


def rapid(found: Overview) -> Rapid | None:
    scores, mass = found.everyone.scores, found.everyone.mass
    if not {"rapid_share", "n_times"} <= set(scores.column_names):
        return None
    shares, times = scores["rapid_share"].to_numpy(), scores["n_times"].to_numpy()
    if not (known := np.isfinite(shares) & (mass * times > 0)).any():
        return None
    guessers = scores["rapid_flag"].to_numpy()[known]
    of_times = np.average(shares[known], weights=(mass * times)[known])
    return Rapid(float(of_times), float(np.average(guessers, weights=mass[known])))


def _censored(found: Overview) -> Censored | None:
    run = found.run
    return run.totals.censored.get("times") if run.ledger.persons >= found.request.fewest else None


def at_limits(found: Overview) -> float:
    """The share of all times that stood at a limit."""
    if (censored := _censored(found)) is None:
        return 0.0
    reached, times = censored.counts.sum(axis=1)
    return float(reached / max(times, 1))


def _limits(found: Overview) -> Iterator[Section]:
    if (censored := _censored(found)) is None:
        return
    limited = np.isfinite(censored.limits) & (censored.counts[1] > 0)
    if not len(values := np.unique(censored.limits[limited])):
        return
    sets = {f"{values[0]:g} to {values[-1]:g} s": limited}
    if len(values) <= _MOST_LIMITS:
        sets = {f"{value:g} s": limited & (censored.limits == value) for value in values}
    facts, names = [], np.array(found.bank.names, object)
    for label, items in sets.items():
        reached, times = censored.counts[:, items].sum(axis=1)
        every = items.sum() == np.count_nonzero(censored.counts[1])
        which = f"all {counted(items.sum(), 'item')}" if every else listing(names[items], 4)
        text = f"on {which}; {reached:,.0f} of {times:,.0f} times reached it"
        facts.append(Fact(f"Limit of {label}", f"{text} ({share(reached, times)})"))
    done = Statement(
        "A time at a limit was taken as “at least this long” in speed and in the checks of times. "
        "If these are no limits, pass --time-limit none.",
        "The answers count as they stand, so the score of someone who ran out of time reflects "
        "their pace too." * bool(found.run.totals.abilities),
    )
    yield Section("limits", "Time limits", [Facts(facts), done])


def _rapid(found: Overview, all_of: Measures) -> Iterator[Section]:
    if (seen := rapid(found)) is None or not (seen.times and all_of.reported[0].describable):
        return
    text = (
        f"Of all times, {share(seen.times, 1)} were too short for the item to have been read: by "
        "default, under a tenth of its mean time and under 10 s. Of the persons, "
        f"{share(seen.guessers, 1)} answered {LEAST_SHARE:.0%} or more of their items that fast."
    )
    if found.run.totals.dropped:
        text += " Rapid answers were left out of the scores."
    elif all_of.abilities:
        text += " Rapid answers count in the scores; --rapid drop leaves them out."
    yield Section("rapid-answers", "Rapid answers", [Statement(text)])


def _correlations(found: Overview, speed: Measure, all_of: Measures) -> Iterator[Fact]:
    caveat = "Error in both makes this weaker than the true one."
    if found.run.settings.use_times:
        caveat = "These scores draw on speed, which inflates this."
    for own in all_of.abilities:
        if (seen := correlation(speed, own)) is not None:
            trend = f"faster persons tended to score {'higher' if seen > 0 else 'lower'}"
            text = f"{number(seen)}: {trend if abs(seen) >= _SLIGHT else 'hardly related'}"
            yield Fact(f"Correlation with the {own.name}", text, caveat)
    population = found.bank.population
    if all_of.abilities and not population.traits and population.correlation is not None:
        error = population.correlation_se
        text = number(population.correlation)
        text += f" (standard error {error:.2g})" if error and math.isfinite(error) else ""
        whom = "these persons" if found.own_bank else "those on whom the bank was calibrated"
        caveat = f"This allows for error. It is among {whom}, within any groups and covariates."
        yield Fact("Correlation in the joint model", text, caveat)


def _figures(found: Overview, speed: Measure, all_of: Measures) -> Iterator[Figure]:
    caption = "How many persons worked at each speed." + tails(speed)
    yield Figure("Speeds", caption, [charts.score_distribution(speed.estimates)])
    data, scores = found.sample.data, arrow_columns(found.sample.scores)
    persons = charts.Persons(data.mass(0), data.mass(), speed.estimates.persons.fewest)
    for own in all_of.abilities:
        pair = (
            charts.speeds(scores, persons),
            charts.abilities(scores, found.bank, persons, own.trait),
        )
        if own.describable:
            caption = BINNED if found.request.anonymous else DOTS
            chart = charts.speed_against_ability(*pair)
            yield Figure(f"Speed against the {own.name}", caption, [chart])


def section(found: Overview, all_of: Measures) -> Iterator[Section]:
    parts: list[Part] = []
    if (speed := all_of.speed) and speed.describable:
        meaning = (
            "Speed is a person's pace, allowing for how long each item takes. Higher is faster: "
            "0.69 more means half the time."
        )
        facts = [*summary(speed), *_correlations(found, speed, all_of)]
        parts += [Statement(meaning), Facts(facts), *_figures(found, speed, all_of)]
    parts += [*_limits(found), *_rapid(found, all_of)]
    if parts:
        yield Section("speed", "Speed", parts)
