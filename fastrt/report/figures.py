"""The report's figures, as inline SVG."""

import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from fastrt.report.overview import Overview
from fastrt.timing.speed import block_speed


@contextmanager
def _whatever_the_backend() -> Iterator[None]:
    """matplotlib cannot be imported where MPLBACKEND names one that is not installed."""
    backend = None if "matplotlib" in sys.modules else os.environ.pop("MPLBACKEND", None)
    try:
        yield
    finally:
        if backend:
            os.environ["MPLBACKEND"] = backend
            with suppress(KeyError, ValueError):
                sys.modules["matplotlib"].rcParams["backend"] = backend


with _whatever_the_backend():
    from matplotlib import style
    from matplotlib.figure import Figure

    from fastrt import plot

_SETTINGS: Any = {"svg.fonttype": "none", "font.size": 9.5, "svg.hashsalt": "fastrt"}


class Picture(NamedTuple):
    caption: str
    svg: Markup
    wide: bool = False


def _picture(caption: str, *panels: Callable[..., Any], wide: bool = False) -> Picture:
    """A second panel is a strip under the first."""
    with style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser's fonts draw the text.
        figure = Figure((10 if wide else 5, 3.2), layout="constrained")
        ratios = [4, 1][: len(panels)]
        axes = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=ratios)
        for panel, ax in zip(panels, axes.flat, strict=True):
            panel(ax=ax).label_outer()
        text = io.StringIO()
        figure.savefig(
            text,
            format="svg",
            dpi=130,
            metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]),
        )
    svg = text.getvalue()
    return Picture(caption, Markup(svg[svg.index("<svg") :]), wide)


def speed_pictures(found: Overview) -> list[Picture]:
    if "times" not in found.kinds:
        return []
    bank, settings, sizes = found.run.bank, found.run.settings, found.group_sizes
    robust = (settings.method, settings.tuning) if settings.method != "ml" else ("bisquare", None)
    groups = {
        "Others": found.groups["others"],
        f"Warm-up ({sizes['warm_up']:,})": found.groups["warm_up"],
        f"Speeded ({sizes['speeded']:,})": found.groups["speeded"],
    }
    caption = "Persons who started slowly (warm-up) or rushed the end (speeded), and everyone else."
    draw_ends = partial(plot.median_times, groups)
    ends = [_picture(caption, draw_ends, wide=True)] if found.judges_ends else []
    return [
        _picture("Speed by estimator.", partial(plot.speed_by_estimator, found.sample, bank)),
        _picture(
            "Each dot is a person. Off the line, a few unusual times pull ML away.",
            partial(plot.ml_against_robust, block_speed(found.sample, bank, *robust)),
        ),
        *ends,
        _picture(
            "Residuals of the log times. Heavy tails favour robust speeds.",
            partial(plot.residuals, found.sample, bank),
        ),
        _picture("How much a time counts, by its residual.", plot.weight_functions),
    ]


def response_pictures(found: Overview, doubtful: list[str]) -> list[Picture]:
    if "responses" not in found.kinds:
        return []
    bank, corrected = found.run.bank, dict(found.corrections)
    named = (doubtful or (bank.names if len(bank) <= 5 else []))[:5]
    which = " Named ones need a look." if doubtful else ""
    pictures = [
        _picture(f"Item curves.{which}", partial(plot.item_curves, bank, named)),
        _picture("Test information, of all scored items.", partial(plot.information, bank)),
    ]
    model = bank.responses
    several = np.flatnonzero(model.used & (model.scores > 2))
    for name in sorted((bank.names[row] for row in several), key=lambda own: own not in named)[:2]:
        caption = f"The chance of each answer to item {name[:60]}."
        pictures.append(_picture(caption, partial(plot.category_curves, bank, name)))
    if (ml := corrected.pop("ML", None)) is not None and corrected:
        rasch = set(model.models) == {"rasch"}
        bias = "intercepts too extreme" if rasch else "slopes too steep"
        caption = f"In small samples ML makes {bias}. Each mark is an item."
        pictures.append(_picture(caption, partial(plot.bias_corrections, ml, corrected)))
    return pictures


def person_pictures(found: Overview, row: int) -> list[Picture]:
    person, settings = (found.unusual, found.run.bank, row), found.run.settings
    scores, pictures = found.unusual_scores[row], []
    if scores.get("tau") is not None:
        times = partial(plot.person_times, *person, settings.method)
        weights = partial(plot.person_weights, *person, settings.method, settings.tuning)
        pictures.append(_picture("Times against expectation, and their weights.", times, weights))
    if scores.get("n_responses"):
        pictures.append(
            _picture("Answers against expectation.", partial(plot.person_responses, *person))
        )
    return pictures
