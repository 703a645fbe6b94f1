"""The options of `read`, checked and put in one form."""

import codecs
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from fastrt.choices import MAX_CODE, OMITS, REPEATS, UNITS
from fastrt.data.declared import Declared
from fastrt.data.seconds import AUTO, checked_seconds
from fastrt.errors import InputError, check_choice, listing

NEGATIVE_TIMES = ("error", "missing")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
BLANK = "blank"  # among `omit_codes`, an empty cell
_MOST_CODES = 100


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
    time_limit: Any = AUTO
    negative_times: str = "error"
    missing_times: Any = None
    missing_responses: Any = None
    key: Any = None  # `with_key` reads it into a `Key`
    omits: str | None = None  # "missing", unless a bank says otherwise
    omit_codes: Any = None
    omit_score: Any = None
    keep: Any = None
    group: Any = None
    covariates: Any = None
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
        check_choice("omits", self.omits or "missing", OMITS)
        check_choice("repeats", self.repeats, REPEATS)
        check_choice("negative_times", self.negative_times, NEGATIVE_TIMES)
        self.time_limit = checked_seconds("time_limit", self.time_limit)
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
            "omit_codes",
            "keep",
            "covariates",
            "as_is",
        ):
            setattr(self, name, [str(value).strip() for value in as_list(getattr(self, name))])
        lowest = self.omit_score
        for code in lowest.values() if isinstance(lowest, Mapping) else as_list(lowest):
            if code not in range(MAX_CODE + 1):
                raise InputError(f"omit_score must be from 0 to {MAX_CODE}, not {code!r}.")
        if self.as_labels and len(self.response_codes) > _MOST_CODES:
            raise InputError(f"The limit is {_MOST_CODES} codes for missing responses.")

    @property
    def as_labels(self) -> bool:
        """Whether responses are read as text, and scored afterwards."""
        return self.key is not None or self.omits == "wrong" or bool(self.omit_codes)

    @property
    def response_codes(self) -> list[str]:
        """All codes for no answer."""
        omits = [code for code in self.omit_codes if code.lower() != BLANK]
        return list(dict.fromkeys(self.missing_responses + omits))

    @property
    def declared(self) -> Declared | None:
        return Declared.of(self.missing_times, self.missing_responses, self.omit_codes, self.unit)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "ReadOptions":
        if unknown := options.keys() - {field.name for field in fields(cls)}:
            raise TypeError(f"Unknown option {listing(sorted(unknown))}")
        return cls(**options)
