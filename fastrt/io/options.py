"""The options of `read`, checked and put in one form."""

import codecs
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from fastrt.choices import REPEATS, UNITS
from fastrt.errors import InputError, check_choice, listing

NEGATIVE_TIMES = ("error", "missing")


def as_list(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def text_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise InputError(f"There is no encoding called {name!r}.") from None
    return codecs.lookup(name).name


@dataclass
class ReadOptions:
    """See `read`. Options that take one value or several become lists of text."""

    person: Any = None
    item: Any = None
    times: Any = None
    responses: Any = None
    position: Any = None
    weight: Any = None
    counts: Any = None
    items: Any = None
    exclude: Any = None
    unit: str = "s"
    cumulative: bool = False
    negative_times: str = "error"
    missing_times: Any = None
    missing_responses: Any = None
    repeats: str = "error"
    pair: Any = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    as_is: Any = None
    # Replaces `plan_columns`, for tables that do not hold persons.
    planner: Any = None

    def __post_init__(self) -> None:
        check_choice("unit", self.unit, UNITS)
        check_choice("repeats", self.repeats, REPEATS)
        check_choice("negative_times", self.negative_times, NEGATIVE_TIMES)
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if not (self.pair is None or self.pair == "order" or isinstance(self.pair, Mapping)):
            raise InputError(
                "pair must be 'order', or map the times' item names to the responses'."
            )
        if self.encoding is not None:
            self.encoding = text_encoding(self.encoding)
        for name in (
            "times",
            "responses",
            "position",
            "items",
            "exclude",
            "missing_times",
            "missing_responses",
            "as_is",
        ):
            setattr(self, name, [str(value).strip() for value in as_list(getattr(self, name))])

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "ReadOptions":
        if unknown := options.keys() - {field.name for field in fields(cls)}:
            raise TypeError(f"Unknown option {listing(sorted(unknown))}")
        return cls(**options)
