"""Tables' columns as the page takes them, and the headings of those of `score --screen`."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from fastrt.charts.spec import Values
from fastrt.report.chapters.records.flags import ENDS, FLAGS
from fastrt.report.document import Column, Format
from fastrt.report.overview import Overview, Shown

P_MEANING = (
    "The share of ordinary persons whose record is at least this unusual. It is not the chance "
    "that this person is innocent, and very small values are rough."
)
_STATISTIC = "The test's own figure, from which its p comes."
# The heading, format and meaning of each column that is no test's p or flag.
_SCORES: dict[str, tuple[str, Format, str]] = {
    "n_times": ("Times", "count", "The times that count."),
    "tau": ("Speed", "number", "Higher is faster, and 0.69 higher is twice as fast."),
    "tau_se": ("Error of speed", "number", "Its standard error."),
    "tau_ml": ("Plain speed (ML)", "number", "With unusual times counted in full."),
    "speed_status": ("Status of speed", "text", ""),
    "n_responses": ("Answers", "count", "The answers that count."),
    "theta": ("Ability", "number", "The score on the model's own scale."),
    "theta_se": ("Error of ability", "number", "Its standard error."),
    "ability_status": ("Status of ability", "text", ""),
    "raw": ("Raw score", "count", ""),
    "scaled": ("Scaled score", "digits", ""),
    "scaled_se": ("Error of scaled score", "number", "Its standard error."),
    "level": ("Level", "text", ""),
    "level_chance": ("Chance of that level", "share", "Given the error in the score."),
    "n_rapid": ("Rapid answers left out", "count", ""),
    "rapid_share": ("Rapid guesses", "share", "Their share of the times."),
    "change_point": ("Times before the change", "count", "Everyone has a largest change of pace."),
    "change_size": ("Size of the change", "number", "Speed after it, less speed before."),
    "change_direction": ("Direction of the change", "text", ""),
    "preknowledge": ("Gain on compromised items: in speed", "number", _STATISTIC),
    "preknowledge_scores": ("Gain on compromised items: in score", "number", _STATISTIC),
    **{name: (end.title, "yes", "") for name, end in ENDS.items()},
}
_IN_LIST = ("raw", "scaled", "level", "theta", "tau")


def values_of(column: Any) -> Values | list[str]:
    """Of an Arrow column: numbers with NaN for missing, or else text."""
    kind = column.type
    if pa.types.is_boolean(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return np.asarray(column.cast(pa.float64(), safe=False) if column.null_count else column)
    return column.cast(pa.string()).fill_null("").to_pylist()


def _described(name: str, traits: list[str]) -> tuple[str, Format, str]:
    test, _, ending = name.rpartition("_")
    if name in _SCORES:
        return _SCORES[name]
    if name in FLAGS:
        return f"{FLAGS[name].title}: statistic", "number", _STATISTIC
    if test in FLAGS:
        title = FLAGS[test].title
        return (f"{title}: p", "p", "") if ending == "p" else (title, "yes", "")
    for trait in traits:
        for plain in ("theta", "theta_se", "raw"):
            if name == plain.replace("theta", f"theta_{trait}").replace("raw", f"raw_{trait}"):
                heading, form, meaning = _SCORES[plain]
                return f"{heading}: {trait}", form, meaning
    return name, "number", ""


def of_scores(found: Overview, shown: Shown) -> Iterator[Column]:
    """All but the ID and `any_p`. The group and the kept columns come first."""
    table, data = shown.scores, shown.data
    first_kept = table.num_columns - len(data.kept)
    own, kept = table.column_names[1:first_kept], table.column_names[first_kept:]
    if data.group is not None and not any(data.group.equals(k) for k in data.kept.values()):
        yield Column(free_name("group", shown), "Group", values_of(data.group), "text")
    for name, heading in zip(kept, data.kept, strict=True):
        yield Column(name, heading, table[name].cast(pa.string()).fill_null("").to_pylist(), "text")
    if data.counts is not None:
        meaning = "How many persons this row stands for."
        yield Column(free_name("frequency", shown), "Persons", data.counts, "count", meaning)
    if data.weights is not None:
        name = free_name("weight", shown)
        yield Column(name, "Sampling weight", data.weights, "digits", shown="view")
    traits = list(found.bank.population.traits)
    listed = {*_IN_LIST, *(f"theta_{trait}" for trait in traits)} - (
        {"theta"} if "scaled" in own else set()
    )
    unjudged = () if found.judges_ends else ENDS
    for name in (name for name in own if name != "any_p" and name not in unjudged):
        heading, form, meaning = _described(name, traits)
        values = values_of(table[name])
        if name.endswith("_flag") and (p := name.removesuffix("flag") + "p") in own:
            # To say "no" of someone who was not tested would seem to clear them.
            values = np.where(np.isnan(table[p].to_numpy()), np.nan, np.asarray(values))
        where: Literal["wide", "view"] = "wide" if name in listed else "view"
        yield Column(name, heading, values, form, meaning, where)


def free_name(name: str, shown: Shown) -> str:
    """For a column of the report's own, beside the user's."""
    while name in shown.scores.column_names:
        name += "_"
    return name
