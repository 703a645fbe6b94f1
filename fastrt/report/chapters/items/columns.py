"""The columns of the list of items, with what each means."""

from typing import Literal, NamedTuple

import numpy as np

from fastrt.choices import MAX_CATEGORIES
from fastrt.report.chapters.items.evidence import Evidence
from fastrt.report.document import Column, Format
from fastrt.runtime.arrays import Array, Ints


class _Look(NamedTuple):
    heading: str
    meaning: str
    format: Format = "number"
    shown: Literal["always", "wide", "view"] = "view"


def _with_error(name: str, heading: str, meaning: str) -> dict[str, _Look]:
    error = _Look(f"{heading}, SE", "Its standard error: the true value is likely within two.")
    return {name: _Look(heading, meaning), f"{name}_se": error}


def _drift(name: str, heading: str, meaning: str) -> dict[str, _Look]:
    z = _Look(f"{heading}, z", "That change in standard errors. Chance seldom gives over 3.")
    return {f"{name}_change": _Look(heading, meaning), f"{name}_z": z}


def _dif(prefix: str, what: str) -> dict[str, _Look]:
    classes = "A is not flagged, B is flagged, and C is large. Blank with too few to compare."
    p = "How often chance alone would give such a difference between groups."
    return {
        f"{prefix}dif_class": _Look(f"DIF in {what}", classes, "text", "wide"),
        f"{prefix}dif_p": _Look(f"DIF in {what}, p", p, "p"),
        f"{prefix}favours": _Look(f"{what.capitalize()} favour", "Who gains by the gap.", "text"),
        f"{prefix}group": _Look(f"Group for {what}", "The one that stands out most.", "text"),
    }


_STEP = "The model's intercept for this score. The higher, the easier it is to reach."
_OF_ANSWERS = {
    "trait": _Look("Trait", "What the item measures.", "text", "wide"),
    "n_responses": _Look("Answers", "How many persons answered it.", "count", "wide"),
    "share_right": _Look("Right", "The share of its answers that are right.", "share", "wide"),
    "mean_score": _Look("Mean score", "As the answers are coded.", "number", "wide"),
    "item_rest": _Look(
        "Item–rest",
        "The correlation of its score with that on the other items. Over 0.2 is usual, and near "
        "0 it tells little. A reversed rating has a negative one.",
        shown="wide",
    ),
    "no_answer": _Look(
        "Omitted",
        "The share who skipped it or did not reach it. Blank where that cannot be told from not "
        "being given it.",
        "share",
        "wide",
    ),
    "key": _Look("Key", "The answers that count as right.", "text"),
    "proposed_key": _Look("Preferred option", "One that would work better as the key.", "text"),
    "scored": _Look("Scored", "Whether it counts in scores, as a pretest item does not.", "yes"),
    "reversed": _Look(
        "Reversed", "Higher answers mean less of the trait. Scores allow for it.", "yes"
    ),
    "model": _Look("Model", "The family of curves that describes it.", "text"),
    **_with_error("slope", "Slope", "How sharply it tells abilities apart. About 1 is usual."),
    "difficulty": _Look("Difficulty", "The ability at which half are right, guessing aside."),
    **_with_error("intercept", "Intercept", "The log odds of being right at an ability of 0."),
    **{
        name: look
        for step in range(1, MAX_CATEGORIES)
        for name, look in _with_error(f"step_{step}", f"Step {step}", _STEP).items()
    },
    **_with_error("guessing", "Guessing", "The chance that the least able are right."),
    "rmsd": _Look(
        "Gap from the model",
        "The typical distance (RMSD) between observed and expected shares. Under 0.05 is small.",
    ),
    **_drift("difficulty", "Change in difficulty", "Since the bank. Positive is harder."),
    **_drift("slope", "Change in slope", "Since the bank."),
    **_drift("step", "Change in a step", "Of the step that moved most clearly, in logits."),
    **_dif("", "answers"),
    **_with_error("logit_gap", "Gap in logits", "That group's log odds, less its comparison's."),
    "score_gap": _Look("Gap in score", "The same gap in points of the item's score."),
    "slope_gap": _Look("Gap in slope", "The clearest difference between groups in its slope."),
}
_OF_TIMES = {
    "n_times": _Look("Times", "How many persons have a time for it.", "count"),
    "median_time": _Look("Median seconds", "Half of its times are shorter.", "digits", "wide"),
    "time_limit": _Look("Time limit", "In seconds.", "digits"),
    "limit_share": _Look("At the limit", "The share of its times that reach it.", "share"),
    "rapid_threshold": _Look("Rapid under", "A shorter time, in seconds, is a guess.", "digits"),
    "rapid_share": _Look("Rapid", "The share of its times that are so short.", "share"),
    **_with_error("beta", "β", "The logarithm of its typical time in seconds."),
    **_with_error("alpha", "α", "How closely its times follow a person's speed."),
    "residual_mean": _Look(
        "Residual mean", "How far its times lie above expectation; 0 if they fit."
    ),
    "residual_sd": _Look("Residual SD", "How much they vary around expectation; 1 if they fit."),
    "stray_share": _Look(
        "Extreme times", "The share over 3 SD from expectation; 0.3% if they fit.", "share"
    ),
    **_drift("beta", "Change in β", "Since the bank. 0.1 is about 10% more time."),
    **_drift("alpha", "Change in log α", "Since the bank. Negative means more varied times."),
    **_dif("time_", "times"),
    **_with_error(
        "log_time_gap", "Gap in log seconds", "0.1 is about 10% more time for that group."
    ),
    "log_spread_gap": _Look("Gap in log spread", "The clearest difference in how much times vary."),
}
_OF_SECURITY = {
    "leak_chance": _Look("Chance of having leaked", "If what was found is a leak.", "share"),
    "compromised": _Look("Compromised", "Whether it is on the list that was given.", "yes"),
}


def _tells(name: str, values: Array) -> bool:
    if name == "scored":
        return not values.all()
    if values.dtype.kind == "f":
        return bool((values > 0).any() if name == "no_answer" else np.isfinite(values).any())
    return bool(values.any())


def columns_of(evidence: Evidence, priorities: Ints) -> list[Column]:
    found, figures = evidence.found, evidence.listed()
    looks = {**(_OF_ANSWERS if "responses" in found.kinds else {})}
    looks |= (_OF_TIMES if "times" in found.kinds else {}) | _OF_SECURITY
    if "responses" not in found.kinds:
        looks["n_times"] = looks["n_times"]._replace(shown="wide")
    elif evidence.classical is not None and not evidence.classical.telling:
        meaning = "Its correlation with the other items, which says little in this test."
        looks["item_rest"] = _Look("Item–rest", meaning)
        looks |= {name: looks[name]._replace(shown="wide") for name in ("slope", "difficulty")}
    if "step_1" in figures:  # An intercept is the first step.
        looks = {name: look for name, look in looks.items() if not name.startswith("intercept")}
    urgency = "By its most serious reason: 1 is urgent, 2 worth a look, and 3 minor."
    columns = [
        Column(
            "item", "Item", [found.bank.names[row] for row in found.items], "text", "", "always"
        ),
        Column(
            "priority",
            "Priority",
            np.where(priorities < 0, np.nan, priorities),
            "count",
            urgency,
            "always",
        ),
    ]
    for name, look in looks.items():
        if name in figures and _tells(name, values := figures[name]):
            own = [text or "" for text in values] if values.dtype == object else values
            columns.append(Column(name, look.heading, own, look.format, look.meaning, look.shown))
    return columns
