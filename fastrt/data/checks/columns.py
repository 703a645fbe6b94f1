"""Columns of times that do not measure a person's speed: fixed screens, totals and copies."""

import math
import re
from collections.abc import Collection

import numpy as np

from fastrt.data.checks.sketch import Sketch
from fastrt.data.checks.stops import wanted
from fastrt.runtime.arrays import Bools, Floats

_FEWEST_PERSONS, _MOST_COMPARED = 6, 1000
_TOTAL_NAME = re.compile(r"tot|sum|duration|overall|interview", re.IGNORECASE)


def _middle(values: Floats) -> float:
    return float(np.sort(values)[len(values) // 2])


def _centred(values: Floats, seen: Bools, axis: int) -> Floats:
    """`values` are 0 where not seen, and stay so."""
    counts = np.maximum(seen.sum(axis, keepdims=True), 1)
    return (values - values.sum(axis, keepdims=True) / counts) * seen


def _spread(centred: Floats, persons: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->j", centred, centred) / np.maximum(persons - 1, 1))


def _narrow(share: float, persons: Floats) -> Floats:
    """`share` of a typical spread, less what chance allows with so few persons."""
    return share * np.exp(-12 / np.maximum(persons - 1, 1))


def _run_out(times: Floats, limits: Floats) -> Bools:
    """Whether these items are narrow because most persons meet their limit. A screen's times that
    fall short of it do so by a hair."""
    short, well_short = ((times < share * limits).sum(axis=0) for share in (1, 0.98))
    return (times >= limits).any(axis=0) & (short <= 2 * well_short + 1)


def _copies(logs: Floats, seen: Bools, noise: float) -> list[tuple[int, int]]:
    """Pairs whose times are in one ratio, whatever the unit. `logs` are centred."""
    present = seen.astype(float)
    both = present.T @ present
    squares, sums = (logs * logs).T @ present, logs.T @ present
    variance = squares + squares.T - 2 * logs.T @ logs - (sums - sums.T) ** 2 / np.maximum(both, 1)
    close = (variance < both * (0.1 * noise) ** 2) & (both >= _FEWEST_PERSONS)
    first, second = np.nonzero(close)
    return [
        (a, b)
        for a, b in zip(first[first < second], second[first < second], strict=True)
        if variance[a, b] < both[a, b] * (_narrow(0.1, both[a, b]) * noise) ** 2
        # Times that mostly sit at a limit agree without being copies.
        and len(np.unique(logs[seen[:, a] & seen[:, b], a])) >= max(6, both[a, b] / 20)
        and variance[a, b] < 0.02 * squares[a, b]
    ]


def _closest(residuals: Floats) -> Floats:
    """Each column's highest correlation with another."""
    scaled = residuals / np.maximum(np.linalg.norm(residuals, axis=0), 1e-12)
    return np.max(scaled.T @ scaled - np.eye(scaled.shape[1]), axis=0, initial=0)


def _sums_up(own: Floats, others: Floats, noise: float, name: str) -> bool:
    """Whether `own` is the sum of all `others`, or of a run of them, perhaps with overhead."""
    running = np.cumsum(np.hstack([np.zeros((len(own), 1)), others]), axis=1)
    means, persons = running.mean(axis=0), len(own)
    # From each start, the longest run that fits into `own`, and the one before it.
    stops = np.searchsorted(means, means + 1.02 * own.mean(), "right") - 1
    starts, stops = np.tile(np.arange(len(means)), 2), np.append(stops, stops - 1)
    runs = (stops - starts >= 2) & (2 * (means[stops] - means[starts]) > own.mean())
    starts, stops = np.append(starts[runs], 0), np.append(stops[runs], len(means) - 1)
    sums = running[:, stops] - running[:, starts]
    below = np.count_nonzero(own[:, None] < 0.97 * sums, axis=0)
    covered = (below <= 0.03 * persons) & (np.count_nonzero(sums, axis=0) >= 0.9 * persons)
    for run in np.flatnonzero(covered):
        ratios = np.log(own[sums[:, run] > 0] / sums[sums[:, run] > 0, run])
        low, middle, high = np.sort(ratios)[(np.array([0.1, 0.5, 0.9]) * len(ratios)).astype(int)]
        if middle < 1 and (high - low) / 2.56 < _narrow(0.3, np.array(persons)) * noise:
            return True
        if stops[run] - starts[run] == others.shape[1] >= 3:
            # A real item of this length would often be shorter than the sum.
            expected = persons * math.erfc(middle / max(ratios.std(), 0.5 * noise) / 2**0.5) / 2
            if _TOTAL_NAME.search(name) or expected >= 10 + 10 * below[run]:
                return True
    return False


def _totals(names: list[str], times: Floats, likely: Bools, noise: float) -> list[int]:
    """`times` are 0 where missing. Long items are tried if `likely`, or a third of the test."""
    persons = np.count_nonzero(times, axis=0)
    means = times.sum(axis=0) / np.maximum(persons, 1)
    long = (means > 1.3 * np.sort(means)[(len(means) - 1) // 3]) & (persons >= _FEWEST_PERSONS)
    suspects = np.flatnonzero(long & (likely | (means > 0.3 * times.sum() / len(times))))
    suspects = suspects[np.argsort(means[suspects])][-64:]
    found: list[int] = []
    for item in suspects.tolist():  # Subtotals come first, and do not count towards a total.
        rows, parts = times[:, item] > 0, np.ones(len(names), bool)
        parts[[item, *found]] = False
        if parts.sum() >= 2 and _sums_up(
            times[rows, item], times[rows][:, parts], noise, names[item]
        ):
            found.append(item)
    return found


def unfit_columns(sketch: Sketch, as_is: Collection[str], limits: Floats) -> dict[str, str]:
    """The items to set aside, and why. `limits` are by item number, and NaN where unknown."""
    names, times = sketch.table
    seen = times > 0
    persons = seen.sum(axis=0).astype(float)
    judged = persons >= _FEWEST_PERSONS
    if judged.sum() < 2:
        return {}
    logs = _centred(np.log(np.where(seen, times, 1)), seen, 0)
    residuals = _centred(logs, seen, 1)
    spread, residual = _spread(logs, persons), _spread(residuals, persons)
    noise, found = _middle(residual[judged]), {}
    # Whole seconds can hide the spread of a short item, so a screen must also be narrow outright.
    fixed = judged & (spread < np.minimum(_narrow(0.2, persons) * _middle(spread[judged]), 0.1))
    if fixed.any():
        numbers = [sketch.probe.names.index(names[item]) for item in np.flatnonzero(fixed)]
        fixed[fixed] = ~_run_out(times[:, fixed], limits[numbers])
    if wanted("fixed", as_is):
        for item in np.flatnonzero(fixed & (spread > 1e-5)):
            found[names[item]] = "it takes nearly everyone the same time"
    items = np.flatnonzero(judged & ~fixed)
    items = np.sort(items[np.argsort(-persons[items], stable=True)[:_MOST_COMPARED]])
    if wanted("repeats", as_is):
        for first, second in _copies(logs[:, items], seen[:, items], noise):
            found.setdefault(names[items[second]], f"it repeats {names[items[first]]!r}")
    if wanted("totals", as_is):
        kept = np.flatnonzero([not found.get(name, "").startswith("it repeats") for name in names])
        # A sum of many items is steadier than they are, and a sum of few follows one of them.
        own, likely = [names[item] for item in kept], residual < 0.6 * noise
        likely[items] |= _closest(residuals[:, items]) > 0.35
        for total in _totals(own, np.where(seen, times, 0)[:, kept], likely[kept], noise):
            found[own[total]] = "it is a total of other items"
    return found
