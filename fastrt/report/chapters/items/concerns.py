"""Which items have each reason for a look, and what was seen in them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastrt.errors import counted
from fastrt.irt.curves import alike_items
from fastrt.irt.reporting import doubtful_keys
from fastrt.report.chapters.items.evidence import Evidence
from fastrt.report.chapters.items.wording import LOW, MEDIUM, WORDING, Wording
from fastrt.report.document import Reason
from fastrt.runtime.arrays import Array, Bools, Ints

# By an SD of ability, a weak slope is estimated under the first, and clearly under the second.
_WEAK_SLOPE, _FAIR_SLOPE = 0.2, 0.3
_CLEAR = 2.33  # standard errors
_UNSTATED_ERROR = 0.05  # of a slope whose bank gives none
_MANY, _FEWEST = 0.1, 5  # the share of an item's times, and their number
_LARGE_RMSD, _IDLE_KEY = 0.1, 0.1
_HARMFUL_SLOPE, _HARMFUL_REST = -0.15, -0.05
Figures = Mapping[str, Array]


class Concern(NamedTuple):
    reason: Reason
    wording: Wording
    priorities: Ints  # by row
    by_chance: float
    rows: Ints  # of the items that have it, from the worst on
    beyond_doubt: bool  # whether some item is far past any chance, however few are flagged


class _Item:
    """One row's figures, as attributes."""

    def __init__(self, figures: Figures, row: int) -> None:
        self._figures, self._row = figures, row

    def __getattr__(self, name: str) -> Any:
        return self._figures[name][self._row] if name in self._figures else None


def _effect(item: _Item) -> str:
    return "" if item.scored else " It is unscored, so no score is affected."


def _key(item: _Item) -> str:
    seen = [f"{item.share_right:.0%} are right"] * bool(np.isfinite(item.share_right))
    if np.isfinite(item.item_rest):
        seen.append(f"being right correlates {item.item_rest:z.2f} with the rest of the test")
    if np.isfinite(item.slope):
        seen.append(f"the bank's slope is {item.slope:z.2f}")
    if item.slope_z is not None and np.isfinite(item.slope_now):
        seen.append(f"this sitting's is {item.slope_now:z.2f}")
    return f"{'; '.join(seen).capitalize()}. A sound item's slope is positive.{_effect(item)}"


def _distractor(item: _Item) -> str:
    of_key = f"that correlates {item.item_rest:z.2f}" if np.isfinite(item.item_rest) else "no more"
    return (
        f"{item.proposed_share:.0%} chose option {item.proposed_key}, which correlates "
        f"{item.proposed_rest:.2f} with the rest of the test. {item.share_right:.0%} chose the "
        f"key, {item.key}, and {of_key}.{_effect(item)}"
    )


def _dif(item: _Item) -> str:
    if not item.favours:
        how = "more" if item.slope_gap > 0 else "less"
        return (
            f"It tells abilities apart {how} sharply in group {item.nonuniform_group!r}: its "
            f"slope differs by {item.slope_gap:+.2f} (class {item.dif_class})."
        )
    how = "higher" if item.score_gap > 0 else "lower"
    size = (
        f"{abs(item.score_gap):.2f} points"
        if item.rated
        else f"{abs(item.score_gap) * 100:.0f} percentage points"
    )
    return (
        f"Group {item.group!r} scores {size} {how} than equally able persons in {item.against} "
        f"(class {item.dif_class}, where B is moderate and C large)."
    )


def _longer(log_ratio: float) -> str:
    return f"{abs(np.expm1(log_ratio)):.0%} {'more' if log_ratio > 0 else 'less'}"


def _time_dif(item: _Item) -> str:
    if not item.time_favours:
        group = item.time_nonuniform_group
        return f"Its times vary {_longer(item.log_spread_gap)} in group {group!r}."
    return (
        f"Group {item.time_group!r} takes {_longer(item.log_time_gap)} time than equally fast "
        f"persons in {item.against} (class {item.time_dif_class}, where B is moderate and C large)."
    )


def _difficulty(item: _Item) -> str:
    how = "harder" if item.difficulty_change > 0 else "easier"
    return f"It is {how} by {abs(item.difficulty_change) / item.unit:.2f} SD of ability."


def _answers_misfit(item: _Item) -> str:
    size = "large" if item.rmsd > _LARGE_RMSD else "small"
    gap = f"The typical gap is {item.rmsd * 100:.0f} percentage points, which is {size}."
    return gap + " The least able are right more often than expected, as if guessing." * bool(
        item.guessed
    )


def _times_misfit(item: _Item) -> str:
    shift, spread = (
        _longer(item.residual_mean / item.alpha),
        _longer(np.log(max(item.residual_sd, 0.01))),
    )
    return (
        f"It takes about {shift} time than expected, and its times vary {spread}. "
        f"{item.stray_share:.1%} of them are extreme, where 0.3% is usual."
    )


def _answers_aside(item: _Item) -> str:
    right = f", of which {item.share_right:.0%} are right" * bool(np.isfinite(item.share_right))
    return f"It has {counted(item.n_responses, 'answer')} here{right}."


_SEEN: dict[str, Callable[[_Item], str]] = {
    "key": _key,
    "distractor": _distractor,
    "leaked": lambda item: (
        f"If there was a leak, its chance of being in it is {min(item.leak_chance, 0.99):.0%}."
    ),
    "compromised": lambda item: "",
    "dif": _dif,
    "difficulty-drift": _difficulty,
    "slope-drift": lambda item: f"It went from {item.slope:z.2f} to {item.slope_now:z.2f}.",
    "step-drift": lambda item: f"Step {item.step:.0f} moved by {item.step_change:+.2f} logits.",
    "answers-aside": _answers_aside,
    "weak": lambda item: (
        f"Its slope is {item.slope:z.2f}, and that of a typical item {item.usual_slope:.2f}."
    ),
    "limit": lambda item: f"{item.limit_share:.0%} of its times reach {item.time_limit:g} s.",
    "rapid": lambda item: (
        f"{item.rapid_share:.0%} of its times are under {item.rapid_threshold:.3g} s."
    ),
    "answers-misfit": _answers_misfit,
    "time-dif": _time_dif,
    "length-drift": lambda item: f"It takes {_longer(item.beta_change)} time.",
    "spread-drift": lambda item: f"Its times vary {_longer(-item.alpha_change)}.",
    "times-misfit": _times_misfit,
    "times-aside": lambda item: f"It has {counted(item.n_times, 'time')} here.",
}
_FLAGS = {
    "leaked": "leaked",
    "compromised": "compromised",
    "difficulty-drift": "difficulty_drift",
    "slope-drift": "slope_drift",
    "step-drift": "step_drift",
    "answers-misfit": "response_misfit",
    "length-drift": "beta_drift",
    "spread-drift": "alpha_drift",
    "times-misfit": "time_misfit",
}
_WORST_IF_LOW = {"key": "item_rest", "weak": "slope"}
_WORST_IF_LARGE = {
    "distractor": "proposed_rest",
    "leaked": "leak_chance",
    "dif": "logit_gap",
    "difficulty-drift": "difficulty_change",
    "slope-drift": "slope_change",
    "step-drift": "step_change",
    "limit": "limit_share",
    "rapid": "rapid_share",
    "answers-misfit": "rmsd",
    "time-dif": "log_time_gap",
    "length-drift": "beta_change",
    "spread-drift": "alpha_change",
    "times-misfit": "stray_share",
}
_TESTED_BY = {
    "dif": "dif_p",
    "time-dif": "time_dif_p",
    "difficulty-drift": "difficulty_z",
    "slope-drift": "slope_z",
    "step-drift": "step_z",
    "length-drift": "beta_z",
    "spread-drift": "alpha_z",
}
_SURE_P, _SURE_Z = 1e-6, 5.0


def _beyond_doubt(name: str, rows: Ints, figures: Figures) -> bool:
    if (column := _TESTED_BY.get(name, "")) not in figures:
        return False
    values = figures[column][rows]
    return bool((values < _SURE_P if column.endswith("_p") else np.abs(values) > _SURE_Z).any())


def _works(figures: Figures) -> Bools:
    """Whether the slope is clearly fair here. Routing can spoil a sound item's correlations."""
    if "slope_now" not in figures:
        return np.zeros(len(figures["slope"]), bool)
    return (figures["slope_now"] - _CLEAR * figures["slope_now_se"]) * figures["unit"] > _FAIR_SLOPE


def _of_answers(evidence: Evidence, figures: Figures) -> Iterator[tuple[str, Bools]]:
    model, rows = evidence.found.bank.responses, evidence.found.items
    slope, error, rated = figures["slope"], figures["slope_error"], figures["rated"]
    negative = doubtful_keys(slope, np.where(error > 0, error, _UNSTATED_ERROR))
    # A Rasch slope cannot turn negative, and a given bank's knows nothing of this sitting's key.
    if evidence.checks:
        negative |= doubtful_keys(figures["slope_now"], figures["slope_now_se"])
    if evidence.classical is not None and evidence.classical.telling:
        negative |= doubtful_keys(figures["item_rest"], figures["item_rest_se"]) & ~_works(figures)
    negative &= ~rated
    rival = (
        figures["proposed_key"] != "" if "proposed_key" in figures else np.zeros(len(rows), bool)
    )
    yield from (
        ("key", negative),
        ("distractor", rival),
        ("answers-aside", evidence.set_aside("responses")),
    )
    # A partial-credit slope acts once for each step, so a small one goes further.
    steepness = np.where(np.array(model.models) == "partial", np.sqrt(model.scores - 1), 1)
    unit = figures.get("unit", np.nan) * steepness[rows]
    slope = unit * np.where(rated, np.abs(slope), slope)
    weak = (slope < _WEAK_SLOPE) & (slope + _CLEAR * unit * error < _FAIR_SLOPE)
    yield "weak", weak & ~negative


def _flags(evidence: Evidence, figures: Figures) -> Iterator[tuple[str, Bools]]:
    yield from ((name, figures[flag]) for name, flag in _FLAGS.items() if flag in figures)
    if "responses" in evidence.found.kinds:
        yield from _of_answers(evidence, figures)
    if "times" in evidence.found.kinds:
        yield "times-aside", evidence.set_aside("times")
    for name in ("limit", "rapid"):
        if f"{name}_share" in figures:
            yield name, (figures[f"{name}_share"] >= _MANY) & (figures[f"n_{name}"] >= _FEWEST)
    for name, classes in (("dif", "dif_class"), ("time-dif", "time_dif_class")):
        if classes in figures:
            yield name, np.isin(figures[classes], ("B", "C"))


def _worst_first(name: str, rows: Ints, figures: Figures) -> Ints:
    if name in _WORST_IF_LOW:
        return rows[np.argsort(figures[_WORST_IF_LOW[name]][rows], kind="stable")]
    if name in _WORST_IF_LARGE and len(rows):
        return rows[np.argsort(-np.abs(figures[_WORST_IF_LARGE[name]][rows]), kind="stable")]
    return rows


def concerns_of(evidence: Evidence) -> list[Concern]:
    """All that could be looked for, from the most serious on, whether or not an item has them."""
    figures, size = evidence.listed(), len(evidence.found.items)
    if evidence.checks:
        figures["usual_slope"] = np.full(size, np.nanmedian(np.abs(evidence.found.bank.slope)))
    against = "the other groups" if evidence.reference is None else repr(evidence.reference)
    figures["against"] = np.full(size, against, object)
    flags, concerns = dict(_flags(evidence, figures)), []
    for name, wording in WORDING.items():
        if name not in flags:
            continue
        details, priorities = [""] * size, np.full(size, wording.priority)
        rows = _worst_first(name, np.flatnonzero(flags[name]), figures)
        for row in rows.tolist():
            details[row] = _SEEN[name](_Item(figures, row))
        if name == "dif":
            priorities[figures["dif_class"] == "B"] = LOW
        if name == "answers-misfit":
            priorities[figures["rmsd"] > _LARGE_RMSD] = MEDIUM
        tested = np.isfinite(figures[wording.tested]).sum() if wording.tested else 0
        reason = Reason(name, wording.title, flags[name], wording.meaning, wording.advice, details)
        by_chance, sure = wording.chance * int(tested), _beyond_doubt(name, rows, figures)
        concerns.append(Concern(reason, wording, priorities, by_chance, rows, sure))
    return concerns


def wrong_keys(evidence: Evidence, concerns: list[Concern]) -> Bools:
    """The items that count in scores, and whose key clearly does not work."""
    figures, found = evidence.listed(), evidence.found
    flags = {concern.reason.name: concern.reason.rows for concern in concerns}
    if "key" not in flags:
        return np.zeros(len(found.items), bool)
    # Large samples show a slope to be negative that is as good as 0, and does no harm.
    slope = np.fmin(figures["slope"], figures.get("slope_now", np.nan)) * figures.get("unit", 1)
    wrong = flags["key"] & ((slope < _HARMFUL_SLOPE) | (figures["item_rest"] < _HARMFUL_REST))
    # Beside a key that works, a better option is a second right answer at worst.
    wrong |= flags["distractor"] & ~(figures["item_rest"] >= _IDLE_KEY) & ~_works(figures)
    counts = figures["scored"] & (figures["n_responses"] > 0)
    return wrong & counts & (found.own_bank | ~flags["answers-aside"])


def drift_shift(evidence: Evidence) -> float:
    """About how far the items whose difficulty changed raise the mean ability, in its SDs. Among
    several traits, that of the one that moves most."""
    figures, shifts = evidence.figures, [0.0]
    if not figures.get("difficulty_drift", np.zeros(1)).any():
        return 0.0
    moved = np.where(figures["difficulty_drift"], figures["difficulty_change"] / figures["unit"], 0)
    for check in evidence.checks:
        information = np.zeros(len(moved))
        for items in alike_items(check.linked):
            by_node = items.trace(check.counts.theta).information * check.counts.of(items).answers
            information[items.rows] = items.values[:, 0] ** 2 * by_node.sum(axis=1)
        information *= figures["scored"]
        # For a reversed rating, the change is signed by the score and not by ability.
        turned = np.where(check.linked.slope < 0, -moved, moved)
        shifts.append(float(-information @ turned / max(information.sum(), 1e-300)))
    return max(shifts, key=abs)
