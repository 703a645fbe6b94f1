"""Options that give seconds, for all items or by item: time limits and rapid thresholds."""

import math
from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

from fastrt.data.names import named_by
from fastrt.errors import InputError, listing

if TYPE_CHECKING:
    from fastrt.runtime.arrays import Floats

AUTO, NONE = "auto", "none"
Seconds: TypeAlias = str | float | Mapping[str, float]
# What "none" stands for: no time reaches the one, and none falls short of the other.
_NEVER = {"time_limit": math.inf, "rapid_threshold": 0.0}


def _number(option: str, given: Any) -> float:
    never = _NEVER[option]
    if isinstance(given, str) and given == NONE:
        return never
    is_number = isinstance(given, Real) and not isinstance(given, bool)
    if is_number and (0 < float(given) < math.inf or given == never):
        return float(given)
    raise InputError(
        f"{option} must be a positive number of seconds, a mapping from items to such numbers, "
        f"{AUTO!r} or {NONE!r}, not {given!r:.60}."
    )


def checked_seconds(option: str, given: Any) -> Seconds:
    """`AUTO`, `NONE`, a number, or numbers by name, pattern or range."""
    if given is None or (isinstance(given, str) and given == AUTO):
        return AUTO
    if hasattr(given, "items"):  # a mapping, or a pandas Series
        return {str(entry).strip(): _number(option, own) for entry, own in given.items()} or AUTO
    seconds = _number(option, given)
    return NONE if seconds == _NEVER[option] else seconds


def check_named(option: str, given: Seconds, names: Collection[str]) -> None:
    """Refuse an entry that names no item, as it is likely a typing slip."""
    if not isinstance(given, Mapping):
        return
    present = set(names)
    if absent := [entry for entry in given if not named_by(entry, present)]:
        raise InputError(
            f"--{option.replace('_', '-')} names {listing(absent)}, but the items are "
            f"{listing(names)}."
        )


def by_name(option: str, given: Seconds, names: Collection[str]) -> Seconds:
    """With patterns and ranges spelled out for these items. An item's own name wins over them,
    and they win over a bare *."""
    if not isinstance(given, Mapping):
        return given
    present, patterned = set(names), dict[str, float]()
    own = {entry: seconds for entry, seconds in given.items() if entry in present}
    for entry, seconds in given.items():
        for name in () if entry in own or entry == "*" else named_by(entry, present) - own.keys():
            if patterned.setdefault(name, seconds) != seconds:
                raise InputError(
                    f"--{option.replace('_', '-')} gives item {name!r} both {patterned[name]:g} "
                    f"and {seconds:g} seconds. Name it once."
                )
    return (dict.fromkeys(names, given["*"]) if "*" in given else {}) | patterned | own


def by_item(option: str, given: Seconds, names: Sequence[str]) -> "Floats":
    """Seconds for each of these items, and NaN where they are left to be found."""
    import numpy as np  # not at the top, since --help loads this module

    given = by_name(option, given, names)
    if isinstance(given, Mapping):
        return np.array([given.get(name, np.nan) for name in names])
    if isinstance(given, str):
        return np.full(len(names), np.nan if given == AUTO else _NEVER[option])
    return np.full(len(names), given)
