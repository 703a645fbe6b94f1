"""From the statistics of a block's persons to their p-values, under a bank's nulls."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastrt.estimation.tails import normal_quantile, normal_tail
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.threads import pool_map
from fastrt.security.combined import any_p, pooled
from fastrt.security.kernels.screen import END_ITEMS
from fastrt.security.null_fit import END_RANKS, FEWEST_PERSONS, ORDER_NULLS
from fastrt.security.nulls import FAMILIES, departure, p_values
from fastrt.security.rapid import is_rapid_guesser
from fastrt.security.skewed import skewed_p
from fastrt.security.statistics import Evidence

TESTS = ("time_fit", "change", "preknowledge", "response_fit", "fast", "similarity")
GROUPS = ("warm_up", "speeded")
_RUN = 1 << 16  # persons, for one thread
_SHOWN_OF_TIMES = (
    *("time_fit", "change", "change_point", "change_size"),
    *("preknowledge", "rapid_share", "fast"),
)
_SHOWN_OF_SCORES = {"statistic": "response_fit", "preknowledge": "preknowledge_scores"}
# How far the robust speed must lie from ML's under the warm-up and speeded rule.
_DISAGREEMENT = 0.1
# A change of speed marks a start or an end of at least this many times, and at most this share.
_FEWEST_AT_END, _MOST_AT_END = 2, 0.4
_ORDER_BASED = ("change", "change_point", "change_size", "cut_change", "opening", "closing")
_NO_ORDER = (
    "Nobody is judged on change, warm_up, speeded: persons saw different items, in an unknown "
    "order. Pass --position, or --as-is order if they came in the order of their names."
)
# The null distributions on which each finding rests.
_NEEDS = {
    "time_fit": {"time_fit"},
    "change": {"change"},
    "preknowledge": {"contrast", "trend", "time_fit"},
    "preknowledge_scores": {"score_contrast"},
    "response_fit": {"response_fit"},
    "fast": {"fast"},
    "warm_up": {"opening"},
    "speeded": {"closing"},
}


def _preknowledge_p(found: dict[str, Floats], items: Ints, bank: ItemBank) -> Floats:
    """A set of items near one end of the test also picks up people's ordinary trends."""
    most = int(items.max(initial=0))
    (_, spread), (drift, wander) = (
        departure(bank.nulls.get(n, []), most) for n in ("contrast", "trend")
    )
    overlap = found["overlap"]
    variance = 1 + spread[items] ** 2 * (1 - overlap**2) + (wander[items] * overlap) ** 2
    # A person's own variance counts as far as persons differ in it, and never narrows the null.
    between = departure(bank.nulls.get("time_fit", []), most)[1][items] ** 2
    degrees = np.maximum(items - 2, 1)
    own = (found["cut_fit"] - found["named_contrast"] ** 2) / degrees
    variance *= 1 + np.maximum(own - 1, 0) * between / (between + 2 / degrees)
    return normal_tail((found["named_contrast"] - overlap * drift[items]) / np.sqrt(variance))


def _end_cutoff(name: str, bank: ItemBank) -> float:
    if bank.nulls.get(name):
        return bank.nulls[name][0].shift
    variance = (bank.speed_sd or 0) ** 2 + np.pi / 2 / END_ITEMS * np.nanmean(bank.alpha**-2.0)
    return float(-normal_quantile(END_RANKS[name]) * np.sqrt(variance) - bank.speed_mean)


def _time_fields(found: dict[str, Floats], items: Ints, bank: ItemBank) -> dict[str, Any]:
    own = dict[str, Any]()
    for name in ("time_fit", "change"):
        own[f"{name}_p"] = p_values(name, found[name], items, bank.nulls.get(name, []))
    own["rapid_flag"] = is_rapid_guesser(found["rapid_share"], items)
    own["fast_p"] = skewed_p(found["fast"], items, bank.nulls.get("fast", []))
    if bank.speed_sd is None and not bank.nulls.get("fast"):
        own["fast_p"][:] = np.nan  # The model does not say how fast is unusual.
    if "preknowledge" in found:
        own["preknowledge_p"] = _preknowledge_p(found, items, bank)
    lift = found["lift"]
    return own | {
        "warm_up": (found["opening"] > _end_cutoff("opening", bank)) & (lift > _DISAGREEMENT),
        "speeded": (found["closing"] < _end_cutoff("closing", bank)) & (lift < -_DISAGREEMENT),
    }


def _lasting_p(found: dict[str, Floats], items: Ints, bank: ItemBank) -> dict[str, Floats]:
    """The p-values of misfit that last once pauses and long tails of erratic persons are allowed
    for. A break, or a restless way of working, is a finding but no headline."""
    lasting = {}
    if classes := bank.nulls.get("cut_fit"):
        standard = FAMILIES["cut_fit"].standardised(found["cut_fit"], items)
        lasting["lasting_time_fit"] = skewed_p(standard, items, classes)
    if classes := bank.nulls.get("cut_change"):
        lasting["lasting_change"] = p_values("cut_change", found["cut_change"], items, classes)
    return lasting


def _response_fields(found: dict[str, Floats], items: Ints, bank: ItemBank) -> dict[str, Any]:
    def judged(name: str, statistic: Floats) -> Floats:
        return p_values(name, statistic, items, bank.nulls.get(name, []))

    own = {"response_fit_p": judged("response_fit", found["response_fit"])}
    if "preknowledge" in found:
        own["preknowledge_scores_p"] = judged("score_contrast", found["preknowledge"])
    return own


def _withhold(own: dict[str, Any], bank: ItemBank, unordered: bool) -> list[str]:
    """Blank the findings that the bank has no nulls for, and say so."""
    fitted = {name for name, classes in bank.nulls.items() if classes}
    fitted |= ORDER_NULLS if unordered else set()  # Nothing is judged by those then.
    withheld = [
        name
        for name, needs in _NEEDS.items()
        if {name, f"{name}_p"} & own.keys() and needs - fitted
    ]
    for name in withheld:
        if name in GROUPS:
            own[name] = np.zeros(len(own[name]), bool)
        else:
            own[f"{name}_p"] = np.full(len(own[f"{name}_p"]), np.nan)
    note = (
        f"Nobody is judged on {', '.join(withheld)}: the bank has no null distributions for "
        f"that, and fitting them takes {FEWEST_PERSONS} persons. Use a bank from calibrate on that "
        "many, screen more persons together, or pass --model-nulls (model_nulls=True), which "
        "flags far too many real people."
    )
    return [note] if withheld else []


def _add_changed_ends(own: dict[str, Any], evidence: Evidence, level: float) -> None:
    """On a long test a short end barely moves the speed, but the change test finds it."""
    items, point = evidence.n_times, evidence.times["change_point"]
    faster = (own["change_p"] < level) & (evidence.times["change_size"] > 0)
    for group, length in {"warm_up": point, "speeded": items - point}.items():
        own[group] |= faster & (length >= _FEWEST_AT_END) & (length <= _MOST_AT_END * items)


def flagged(found: Mapping[str, Any], level: float) -> dict[str, Any]:
    """The p-values among `found`, with `any_p` and all their flags."""
    tests = {test: p for test in TESTS if (p := found.get(f"{test}_p")) is not None}
    lasting = {
        test: np.maximum(p, tests[test])
        for test in tests
        if (p := found.get(f"lasting_{test}")) is not None
    }
    tests["any"] = any_p(tests | lasting)
    flags = {f"{test}_flag": p < level for test, p in tests.items()}
    return {f"{test}_p": p for test, p in tests.items()} | flags


def _judged(
    evidence: Evidence, bank: ItemBank, level: float, model_nulls: bool, unordered: bool
) -> tuple[dict[str, Any], list[str]]:
    own = _time_fields(evidence.times, evidence.n_times, bank) if evidence.times else {}
    if evidence.responses:
        own |= _response_fields(evidence.responses, evidence.n_responses, bank)
    notes = [] if model_nulls else _withhold(own, bank, unordered)
    if sources := [own.pop(n) for n in ("preknowledge_p", "preknowledge_scores_p") if n in own]:
        own["preknowledge_p"] = pooled(sources)
    if evidence.times:
        _add_changed_ends(own, evidence, level)
        own |= _lasting_p(evidence.times, evidence.n_times, bank)
    return own | flagged(own, level), notes


def _statistics(evidence: Evidence) -> dict[str, Any]:
    times, responses = evidence.times, evidence.responses
    shown = {name: times[name] for name in _SHOWN_OF_TIMES if name in times}
    return shown | {
        new: responses[old] for old, new in _SHOWN_OF_SCORES.items() if old in responses
    }


def findings(
    evidence: Evidence, bank: ItemBank, level: float, model_nulls: bool
) -> tuple[dict[str, Any], list[str]]:
    """The fields of a `Screening`, and its notes."""
    rows = len(evidence.persons)
    if unordered := bool(evidence.times) and not evidence.persons.order_known:
        blank = dict.fromkeys(_ORDER_BASED, np.full(rows, np.nan)) | {"overlap": np.zeros(rows)}
        evidence = replace(evidence, times=evidence.times | blank)
    judge = partial(_judged, bank=bank, level=level, model_nulls=model_nulls, unordered=unordered)
    if rows <= _RUN:
        own, notes = judge(evidence)
    else:
        runs = [evidence.run(slice(first, first + _RUN)) for first in range(0, rows, _RUN)]
        parts, (notes, *_) = zip(*pool_map(judge, runs), strict=True)
        own = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return _statistics(evidence) | own, notes + [_NO_ORDER] * unordered
