"""Undeclared codes among times. A pile at a time limit is none: real times lead up to it."""

import math
import re

import numpy as np

from fastrt.data.checks.sketch import Sketch
from fastrt.data.checks.stops import stop
from fastrt.runtime.arrays import Array, Floats

_PER_SECOND = {"s": 1.0, "ms": 1000.0, "min": 1 / 60}
_USUAL_CODE = re.compile(r"9+[6-9](\.9+)?|7{3,}|8{3,}")
_NINES = re.compile(r"9{3,}(\.9+)?")
_GAP, _LOW_GAP, _SMALLEST_PILE = 3.0, 20.0, 6.0


def _typed(seconds: float, unit: str) -> str:
    """A time as it stands in the file, less the noise of a float32."""
    value = math.log(seconds) if unit == "log" else seconds * _PER_SECOND[unit]
    return f"{value:.0f}" if value >= 1e6 else f"{value:.7g}"


def _usual(seconds: float, unit: str) -> bool:
    return bool(_USUAL_CODE.fullmatch(_typed(seconds, unit)))


def is_code(seconds: float, unit: str, highest: bool) -> bool:
    """Whether a pile here is no time limit, unless stated. 99 may be one if it is the `highest`."""
    return _usual(seconds, unit) and not (highest and len(_typed(seconds, unit)) == 2)


def _piles(values: Floats, counts: Array, unit: str) -> list[float]:
    """Values like 999 that are far commoner than their neighbours. `values` rise."""
    if counts.max() < _SMALLEST_PILE:
        return []
    found = []
    for at in np.flatnonzero(counts >= max(_SMALLEST_PILE, 5 * float(np.median(counts)))).tolist():
        near = np.append(counts[max(at - 5, 0) : at], counts[at + 1 : at + 6])
        if not len(near) or counts[at] < 4 * near.max() + 2:
            continue
        limit = at == len(values) - 1 and values[at - 1] > 0.8 * values[at]
        if is_code(values[at], unit, limit):
            found.append(values[at])
    return found


def _outliers(values: Floats, counts: Array, unit: str, typical: float) -> list[float]:
    """Values that repeat, or look like 999, beyond a gap above all ordinary times."""
    gaps = np.flatnonzero((values[1:] >= _GAP * values[:-1]) & (values[1:] >= 10 * typical)) + 1
    beyond = range(gaps[0], len(values)) if len(gaps) else ()
    return [
        values[at]
        for at in beyond
        if (counts[at] >= 3 and (at in gaps or 2 * counts[at] > counts[gaps[0] :].sum()))
        or (counts[at] >= 2 and values[at] >= 100 * typical and at in gaps)
        or (counts[at] >= 2 and _usual(values[at], unit))
        or _NINES.fullmatch(_typed(values[at], unit))
    ]


def check_codes(sketch: Sketch) -> None:
    times, unit = sketch.table[1], sketch.unit
    values, counts = np.unique(times[times > 0], return_counts=True)
    if len(values) < 3:
        return
    typical = values[len(values) // 2]
    codes = _outliers(values, counts, unit, typical) + _piles(values, counts, unit)
    if counts[0] >= 3 and values[1] >= _LOW_GAP * values[0]:
        codes.append(values[0])
    if sketch.rows > len(times):  # The rows' longest times show codes too rare for the probe.
        longest = dict.fromkeys(values[values >= min(sketch.top)].tolist(), 1.0) | sketch.top
        below = values[values < min(sketch.top)][-1:].tolist()
        top, rows = np.array(sorted((dict.fromkeys(below, 1.0) | longest).items())).T
        codes += _outliers(top, rows, unit, typical) + _piles(top, rows, unit)
    seen = np.count_nonzero(times > 0, axis=0)
    # A value that fills a column is the length of a screen.
    codes = [c for c in set(codes) if not ((times == c).sum(0) > np.maximum(0.8 * seen, 2)).any()]
    codes = [
        c for c in codes if not any(math.isclose(c, at, rel_tol=0.004) for at in sketch.limits)
    ]
    if codes:
        typed = [_typed(code, unit) for code in sorted(codes)[-4:]]
        raise stop(
            "codes",
            f"Among the times, {' and '.join(typed)} stands apart from all others, as a code does. "
            f"If it marks a missing time, pass {' '.join(f'--missing-times {t}' for t in typed)} "
            "(missing_times in read, or NaN in an array).",
        )
