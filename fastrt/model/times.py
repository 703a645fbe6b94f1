"""What a bank holds about times, checked."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from fastrt.errors import InputError
from fastrt.runtime.arrays import Bools, Floats, frozen

_LARGEST = {"alpha": 1e6, "beta": 100.0}


def _check(names: Sequence[str], field: str, column: Floats, valid: Bools, rule: str) -> None:
    if not valid.all():
        first = int(np.argmax(~valid))
        raise InputError(f"Item {names[first]!r}: {field} must {rule}, not {column[first]:g}.")


def checked_times(names: Sequence[str], arrays: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    """α and β, with zeros for unused items."""
    alpha, beta = arrays["alpha"], arrays["beta"]
    unused = np.isnan(alpha) & np.isnan(beta)
    for field, largest in _LARGEST.items():
        column, low = arrays[field], 0 if field == "alpha" else -largest
        valid = (column > low) & (column < largest) | unused
        _check(names, field, column, valid, f"lie between {low:g} and {largest:g}")
    if (limits := arrays.get("time_limit")) is not None:
        _check(names, "time_limit", limits, ~(limits <= 0), "be positive, or inf for none")
    if (thresholds := arrays.get("rapid_threshold")) is not None:
        valid = ~(thresholds < 0) & ~np.isinf(thresholds)
        _check(names, "rapid_threshold", thresholds, valid, "be 0 or more seconds")
    return frozen(np.where(unused, 0.0, alpha)), frozen(np.where(unused, 0.0, beta))


def checked_steadiness(given: Any) -> float | None:
    if given is None:
        return None
    if not (isinstance(given, Real) and float(given) > 0):
        raise InputError(
            f"steadiness must be positive, or inf where persons do not differ, not {given!r}."
        )
    return float(given)
