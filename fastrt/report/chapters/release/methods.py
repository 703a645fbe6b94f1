"""For specialists: how speed was estimated, and how well its model fits."""

import math
from collections.abc import Iterator

from fastrt.charts import speed as charts
from fastrt.report.chapters.release.measures import Measures
from fastrt.report.chapters.release.wording import BINNED, DOTS, sample_caveat
from fastrt.report.document import Fact, Facts, Figure, Section, Statement
from fastrt.report.overview import Overview
from fastrt.timing.speed import block_speed


def _steadiness(found: Overview) -> Iterator[Fact]:
    if (nu := found.bank.steadiness) is None:
        return
    text = "persons do not clearly differ in how much their times scatter"
    if math.isfinite(nu):
        text = (
            f"persons differ in how much their times scatter (ν = {nu:g}; lower is more unequal), "
            "so each standard error of speed follows the person's own scatter"
        )
    yield Fact("Steadiness", text)


def _figures(found: Overview) -> Iterator[Figure]:
    data, bank, settings = found.sample.data, found.bank, found.run.settings
    method, tuning = settings.method, settings.tuning
    if method == "ml":
        method, tuning = "bisquare", None
    tunings = {"huber" if method == "huber" else "bisquare": tuning}
    yield Figure(
        "Speed by estimator",
        "Maximum likelihood (ML) counts every time in full. The robust estimators, Huber and "
        "bisquare, count unusual times less.",
        [charts.speed_by_estimator(data, bank, **tunings)],
    )
    robust = block_speed(data, bank, method, tuning, settings.tol, settings.max_iter)
    dots = BINNED if found.request.anonymous else DOTS
    yield Figure(
        "ML against robust speed",
        f"{dots} Off the line, a few unusual times pull ML away.",
        [charts.ml_against_robust(robust, found.request.anonymous)],
    )
    yield Figure(
        "Residuals of the log times",
        "How far each time lies from what was expected, in standard deviations. "
        "Heavy tails favour robust speeds.",
        [charts.residuals(data, bank)],
    )
    caption = "How much a time counts, by its residual."
    yield Figure("Weight functions", caption, [charts.weight_functions(**tunings)])


def section(found: Overview, all_of: Measures) -> Iterator[Section]:
    if all_of.speed is None or not all_of.speed.describable:
        return
    lead = Statement(
        f"Speed comes from a lognormal model of the times, by the {found.run.settings.method} "
        "method.",
        sample_caveat(found, "These figures"),
    )
    facts = [Facts(own) for own in [list(_steadiness(found))] if own]
    title = "For specialists: how speed was estimated"
    yield Section("speed-methods", title, [lead, *facts, *_figures(found)])
