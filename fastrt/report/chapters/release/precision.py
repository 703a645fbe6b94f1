"""How far a score can be trusted: overall, along the scale and at each cut."""

import math
from collections.abc import Iterator

import numpy as np

from fastrt.charts import scores as charts
from fastrt.charts.curves import information
from fastrt.report.chapters.release.measures import (
    FEWEST_FOR_RELIABILITY,
    SHRINKING,
    Measure,
    Measures,
)
from fastrt.report.document import Fact, Facts, Figure, Part, Section, Statement
from fastrt.report.overview import Overview

_MOST = 0.75  # of the items
_MEANING = Statement(
    "Reliability is the share of the differences between scores that is real, and not luck. "
    "A standard error says how far one score may be off: 19 in 20 are off by less than twice it.",
    "Reliability depends on the persons too: it is lower where they are alike.",
)
_CAPTION = (
    "The standard errors of the persons at each score, from the items that they answered. "
    "Lower is better, and matters most at a cut."
)


def _caveat(found: Overview, measure: Measure) -> str:
    settings = found.run.settings
    if measure.name == "speed":
        return ""
    if settings.ability_method not in SHRINKING:
        return (
            f"Under {settings.ability_method}, extreme scores have very large errors or are left "
            "out, so on a short test this is well below the figure for eap."
        )
    if measure.as_low_as is not None:
        return (
            "These persons are more alike than those whom the bank assumes, so among them it may "
            f"be as low as {measure.as_low_as:.2f}."
        )
    if settings.use_times:
        return "It includes what speed adds. The answers alone give less."
    if measure.trait is not None and settings.ability_method == "eap":
        return "It includes what the other traits' items add. Its own items alone give less."
    return ""


def _overall(found: Overview, measure: Measure) -> Fact:
    own, label = measure.estimates, f"Reliability of {'the ' * (measure.name != 'speed')}"
    error = f"a typical standard error of {measure.text(math.sqrt(own.error_variance))}"
    if measure.reliability is None:
        value = f"unknown with under {FEWEST_FOR_RELIABILITY} persons; {error}"
        return Fact(label + measure.name, value)
    value = f"{measure.reliability:.2f}, with {error}"
    return Fact(label + measure.name, value, _caveat(found, measure))


def _at_cuts(measure: Measure) -> Iterator[Fact]:
    """The errors of those who scored near each cut. Those far from it say nothing of it."""
    scores, errors = charts.errors_along(measure.estimates)
    for name, cut in measure.estimates.cuts.items() if len(scores) else ():
        error = float(np.interp(cut, scores, errors))
        text = f"{measure.text(error)}, so scores from {measure.text(cut - 2 * error)} to "
        text += f"{measure.text(cut + 2 * error)} could belong on either side"
        near = np.abs(scores - cut).min() <= max(error, measure.estimates.bins.width)
        yield Fact(f"Standard error at {name}", text if near else "unknown: too few scored near it")


def _information(found: Overview, measure: Measure) -> Iterator[Figure]:
    """Only where persons took most of the items: a pool's information is nobody's."""
    scored = found.bank.without_unscored()
    if found.sample.scores["n_responses"].to_numpy().mean() < _MOST * scored.responses.used.sum():
        return
    caption = (
        "What all the scored items together can tell at each θ, whether or not anyone scored "
        "there. The standard error of θ is about 1/√information."
    )
    bank = found.bank if measure.trait is None else found.bank.trait(measure.trait)
    yield Figure(f"Test information for the {measure.name}", caption, [information(bank)])


def section(found: Overview, all_of: Measures) -> Iterator[Section]:
    every = [*all_of.abilities, *filter(None, [all_of.speed])]
    shown = [own for own in every if own.estimates.size >= own.estimates.persons.fewest]
    if not (shown := [own for own in shown if math.isfinite(own.estimates.error_variance)]):
        return
    facts = [fact for own in shown for fact in (_overall(found, own), *_at_cuts(own))]
    parts: list[Part] = [_MEANING, Facts(facts)]
    for own in all_of.reported:
        if own.reliability is not None and len(charts.errors_along(own.estimates)[0]) > 1:
            title = f"Precision of the {own.name}"
            parts.append(Figure(title, _CAPTION, [charts.precision(own.estimates)]))
        parts += _information(found, own) if all_of.abilities else ()
    yield Section("precision", "How precise they are", parts)
