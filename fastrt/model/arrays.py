"""A bank's item parameters, as read-only arrays of the right shapes."""

from typing import Any

import numpy as np

from fastrt.errors import InputError, listing
from fastrt.model.families import EXTRAS
from fastrt.runtime.arrays import Floats

_ESTIMATES = ("alpha", "beta", "slope", "steps", *EXTRAS)
SECONDS = ("time_limit", "rapid_threshold")  # NaN where they are unknown
ARRAYS = (*_ESTIMATES, *(f"{field}_se" for field in _ESTIMATES), *SECONDS)


def _array(field: str, given: Any, axes: int) -> Floats:
    try:
        array = np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{field} must hold numbers, one for each item.") from None
    if array.ndim != axes:
        entry = "one entry" if axes == 1 else "one row, padded with NaN,"
        raise InputError(f"{field} must have {entry} for each item, not shape {array.shape}.")
    array.setflags(write=False)  # so that no view of it can be made writable
    return array.view()


def parameter_arrays(given: dict[str, Any]) -> dict[str, Floats]:
    """The parameters that were given. Intercepts are the one step of each item."""
    if unknown := given.keys() - {*ARRAYS, "intercept", "intercept_se"}:
        raise TypeError(f"ItemBank has no keyword {listing(sorted(unknown))}")
    arrays = {}
    for field, values in given.items():
        if values is None:
            continue
        array = _array(field, values, 2 if field.startswith("steps") else 1)
        if field.startswith("intercept"):
            field, array = field.replace("intercept", "steps"), array[:, None]
        if field in arrays:
            raise InputError("Give intercept or steps, not both.")
        if not (field in SECONDS and np.isnan(array).all()):
            arrays[field] = array
    return {field: arrays[field] for field in ARRAYS if field in arrays}
