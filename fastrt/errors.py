"""The error for bad input, and helpers that word it."""

from collections.abc import Collection, Iterable
from importlib import import_module
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """Input that cannot be used. The message names the place and the remedy."""


def listing(names: Iterable[Any], most: int = 8) -> str:
    """Names for a message, cut short where there are many."""
    names = list(names)
    shown = ", ".join(repr(str(name)[:60]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def check_choice(option: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option} must be one of {listing(choices, 12)}, not {value!r}.")


def check_whole(**options: tuple[Any, int]) -> None:
    """Each keyword gives an option's value and its least."""
    for option, (value, least) in options.items():
        if not isinstance(value, Integral) or int(value) < least:
            raise InputError(f"{option} must be a whole number of {least} or more, not {value!r}.")


def require(module: str, extra: str) -> Any:
    """Import a module that an extra provides."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs fastrt's {extra!r} extra. In fastrt's source folder, "
            f'run: pip install ".[{extra}]"'
        ) from error


def check_level(level: object) -> None:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"level must lie between 0 and 1, not {level!r}.")
