"""Rows that hold no response times: clock readings, one value throughout, or scores."""

import math

import numpy as np

from fastrt.data.checks.sketch import Sketch
from fastrt.data.checks.stops import stop
from fastrt.runtime.arrays import Floats

_TIMESTAMP = 1e6  # seconds: eleven days, or seconds since 1970 read as milliseconds
_LONG_ROW, _HIGHEST_SCORE = 8, 7
_CUMULATIVE = "pass --cumulative (cumulative in read), which takes their differences."


def _packed(times: Floats) -> Floats:
    """With each row's gaps moved to its end."""
    gaps = np.isnan(times)
    return np.take_along_axis(times, np.argsort(gaps, 1, stable=True), 1) if gaps.any() else times


def check_constant(sketch: Sketch) -> None:
    times = sketch.table[1]
    lengths = np.count_nonzero(times > 0, axis=1)
    several = times[lengths > 1]
    same = np.fmin.reduce(several, 1, initial=np.inf) == np.fmax.reduce(several, 1, initial=0)
    others = sum(bins.sum() for bins in sketch.paces.values())
    # Two or three coarse times often agree by chance, but then few values occur at all.
    mostly = np.count_nonzero(same) > 0.9 * len(same)
    varied = mostly and len(np.unique(np.fmax.reduce(several[same], 1, initial=0))) >= 5
    share = same.mean() if varied else 0.0
    constant, persons = sketch.constant + share * others, sketch.constant + others
    if constant >= 3 and constant > 0.9 * persons:
        raise stop(
            "constant",
            "Nearly every person has one value throughout, such as the length of the sitting or a "
            "code, and not a time for each item. Name the items' own times with --times, or the "
            "code with --missing-times.",
        )


def _expected_falls(times: Floats) -> float:
    """How often a time would be below the one before, if the steps were those of real items."""
    falls = 0.0
    for steps in np.diff(np.log(times), axis=1).T:
        steps = steps[np.isfinite(steps)]
        if len(steps) > 2 and steps.std() > 0:
            falls += len(steps) * math.erfc(steps.mean() / steps.std() / math.sqrt(2)) / 2
    return falls


def check_clock(sketch: Sketch) -> None:
    times = sketch.probe.in_order()
    lengths = np.count_nonzero(times > 0, axis=1)
    if 2 * np.count_nonzero(times < _TIMESTAMP) < lengths.sum() and len(sketch.top) > 2:
        raise stop(
            "clock",
            "Most times are over a million seconds, as timestamps are. If they are clock readings, "
            f"subtract each person's start and {_CUMULATIVE}",
        )
    if (times < np.fmax.accumulate(times, axis=1)).any(axis=1).all():  # Every row falls somewhere.
        return
    times = _packed(times)
    steps = np.diff(times, axis=1)
    rising = ~(steps < 0).any(axis=1) & (3 * (steps > 0).sum(axis=1) >= 2 * (lengths - 1))
    rising &= lengths >= 3
    if not rising.any():
        return
    # Items may get longer and longer, but a clock only about doubles over the second half.
    rows = np.flatnonzero(rising & (lengths >= _LONG_ROW))
    steady = rows[times[rows, lengths[rows] - 1] < 4 * times[rows, lengths[rows] // 2]]
    tested = np.count_nonzero(lengths >= 3)
    long_runs = 5 * len(steady) >= tested and (lengths[steady] - 5).sum() >= 6
    if long_runs or (rising.sum() >= 0.97 * tested and _expected_falls(times[rising]) >= 7):
        raise stop(
            "clock",
            f"The times of {rising.sum() / tested:.0%} of the persons only ever rise from item to "
            f"item. If they are clock readings since the start, {_CUMULATIVE}",
        )


def check_scores(sketch: Sketch) -> None:
    """For bare arrays, which do not say what they hold."""
    if any(sketch.paces) or max(sketch.top, default=np.inf) > _HIGHEST_SCORE:
        return
    times = sketch.table[1]
    times = times[times > 0]
    if len(times) >= 20 and (times == times.round()).all():
        raise stop(
            "scores",
            f"These times are all whole numbers up to {max(sketch.top):g}, as scores and ratings "
            "are. If they are responses, pass them as Data.from_arrays(responses=...).",
        )
