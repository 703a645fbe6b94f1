"""How the scores are spread, and how persons fall into levels."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from fastrt.charts.scores import score_distribution
from fastrt.data.tally import Count
from fastrt.report.chapters.release.measures import SHRINKING, Measure, Measures, correlation
from fastrt.report.chapters.release.wording import SHRUNKEN, number, persons_text, share
from fastrt.report.document import Fact, Facts, Figure, Part, Section, Statement
from fastrt.report.overview import Overview

_PERCENTILES = (5, 25, 50, 75, 95)
SURE = 0.8  # With a lower chance of being in their level, a person is too near a cut.


def summary(measure: Measure, caveat: str = "") -> Iterator[Fact]:
    own = measure.estimates
    mean, sd = measure.text(own.mean), measure.text(math.sqrt(own.variance))
    yield Fact(measure.title, f"mean {mean}, standard deviation {sd}", caveat)
    # In an anonymous report, enough persons lie beyond each percentile.
    shown = [p for p in _PERCENTILES if min(p, 100 - p) * own.size >= 100 * own.persons.fewest]
    if shown:
        values = map(measure.text, own.quantiles(np.divide(shown, 100)))
        parts = [f"{p}th: {value}" for p, value in zip(shown, values, strict=True)]
        yield Fact(
            f"{measure.title} percentiles",
            f"{'; '.join(parts)}. About half of the persons lie below the 50th, and so on.",
        )


def tails(measure: Measure) -> str:
    """For the caption of its distribution."""
    gathers = measure.estimates.tails_gathered
    return " The outermost bars include everyone beyond them." if gathers else ""


def _scale(found: Overview) -> Statement:
    bank = found.bank
    text = "Scores are θ, the model's own scale, on which higher means more of what is measured."
    if bank.scale:
        text = f"A scaled score is {bank.scale.intercept:g} + {bank.scale.slope:g} × θ, where θ is "
        text += "the score on the model's own scale."
    caveat = (
        "The scale was set on these persons, so a score here does not mean the same as one from "
        "another sitting. For that, score with a stored bank."
    )
    return Statement(text, caveat if found.own_bank else "")


def _between_traits(found: Overview, all_of: Measures) -> Iterator[Fact]:
    for (i, first), (j, second) in combinations(enumerate(all_of.abilities), 2):
        seen = correlation(first, second)
        text = f"correlation {number(found.bank.population.correlation[i, j])} in the model"
        text += "" if seen is None else f", and {number(seen)} between the scores"
        yield Fact(f"{first.trait} with {second.trait}", text)


def section(found: Overview, all_of: Measures) -> Iterator[Section]:
    if not (shown := [own for own in all_of.abilities if own.describable]):
        return
    caveat = SHRUNKEN.format("persons") * (found.run.settings.ability_method in SHRINKING)
    facts = [fact for own in shown for fact in summary(own, caveat * (own is shown[0]))]
    parts: list[Part] = [_scale(found), Facts([*facts, *_between_traits(found, all_of)])]
    caption = "How many persons got each score." + " The lines are the cuts." * bool(
        found.bank.cuts
    )
    for own in shown:
        title = "Scores" if own.trait is None else own.title
        parts.append(
            Figure(
                title, caption + tails(own), [score_distribution(own.estimates)], len(shown) == 1
            )
        )
    yield Section("distribution", "The scores", parts)


def near_cuts(found: Overview) -> Count:
    everyone = found.everyone
    near = everyone.scores["level_chance"].to_numpy() < SURE
    return Count(round(everyone.frequencies[near].sum()), float(everyone.mass[near].sum()))


def _levels(found: Overview) -> Iterator[Fact]:
    rules, standing = found.bank.rules, found.run.totals.standings["theta"]
    whole, by_weight = sum(standing.levels, Count()), " by weight" * found.run.ledger.weighted
    for name, own in zip(rules.levels, standing.levels, strict=True):
        label = f"{name} (from {rules.cuts[name]:.6g})" if name in rules.cut_scores else name
        yield Fact(label, f"{own.persons:,} ({share(own.weight, whole.weight)}{by_weight})")


def _accuracy(found: Overview) -> Iterator[Fact]:
    rules, standing = found.bank.rules, found.run.totals.standings["theta"]
    yield Fact(
        "Classification accuracy",
        f"{share(standing.overall, 1)} of the persons are expected to be in their true level",
        "This takes the model and the items' values as exact, so it is on the high side.",
    )
    for name, right in standing.by_cut(rules).items() if len(rules.levels) > 2 else ():
        yield Fact(f"At the cut for {name}", f"{share(right, 1)} are on the right side of it")
    yield Fact(
        "Too near a cut to be sure",
        f"{persons_text(found, near_cuts(found))} whose chance of being in their true level is "
        f"under {SURE:.0%}",
        "Every test has such persons. The column level_chance of the scores shows who they are.",
    )
    if standing.held or standing.lowered:
        *_, moved = standing.describe(rules, False)
        yield Fact("Rapid answers", moved)


def has_levels(found: Overview, all_of: Measures) -> bool:
    if "theta" not in found.run.totals.standings:
        return False
    return all_of.abilities[0].estimates.size >= all_of.abilities[0].estimates.persons.fewest


def levels(found: Overview, all_of: Measures) -> Iterator[Section]:
    if has_levels(found, all_of):
        caveat = (
            "The scale was set on these persons, so these shares would be much the same in an "
            "abler or a weaker sitting. To hold a standard, use the bank on which it was set."
        )
        lead = Statement(
            "A person has the highest level whose cut their score reaches.", caveat * found.own_bank
        )
        parts: list[Part] = [lead, Facts([*_levels(found), *_accuracy(found)])]
        yield Section("levels", "Persons by level", parts)
