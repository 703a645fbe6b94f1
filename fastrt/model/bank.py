"""`ItemBank`: item parameters for both models, and the file that stores them."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from fastrt.choices import BANK_FIELDS, TIME_METHODS
from fastrt.data.cells import Cells
from fastrt.data.core import KINDS, Kind, check_names
from fastrt.data.results import Result
from fastrt.errors import InputError, check_choice, counted, listing
from fastrt.runtime.arrays import Floats, Ints, frozen
from fastrt.runtime.atomic import PathLike, replacing

FORMAT_VERSION = 1
PAIRS: dict[Kind, tuple[str, str]] = {
    "times": ("alpha", "beta"),
    "responses": ("slope", "intercept"),
}
PARAMETERS = (*PAIRS["times"], *PAIRS["responses"])
_HEADER = {
    "format": "fastrt item bank",
    "format_version": FORMAT_VERSION,
    "time_unit": "s",
    "time_model": "log(time) ~ Normal(beta - tau, 1 / alpha^2)",
    "response_model": "logit P(right) = intercept + slope * theta, theta ~ Normal(0, 1)",
}
# Beyond these, exponentials overflow; no real item comes near.
_LARGEST = {"alpha": 1e6, "beta": 100.0, "slope": 100.0, "intercept": 1000.0}


@dataclass(frozen=True)
class Null:
    """How a screening statistic departs from the model among persons with about `items` items."""

    items: float
    persons: float
    shift: float
    spread: float


_FIXED = "An ItemBank cannot be changed. Make another with bank.replace({}=...)."


def _refuse_change(*_: Any, **__: Any) -> NoReturn:
    raise TypeError(_FIXED.format("keyword"))


class _FixedList(list[Any]):
    """Unlike a tuple, it equals a list and selects a frame's columns."""

    append = extend = insert = remove = pop = clear = sort = reverse = _refuse_change
    __setitem__ = __delitem__ = __imul__ = _refuse_change

    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        return [*self, *other]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class _FixedDict(dict[str, Any]):
    update = setdefault = pop = popitem = clear = _refuse_change
    __setitem__ = __delitem__ = __ior__ = _refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _loosely(name: str) -> str:
    """A name without its case, or the decimal point that a program gave a whole number."""
    return re.sub(r"^(\d+)\.0+$", r"\1", name.casefold())


class ItemBank(Result):
    """Item parameters. An item whose pair is NaN is known, but not used in that model.

    Times follow log t ~ N(beta − τ, 1/alpha²), in seconds. Responses follow
    logit P = intercept + slope·θ, with no factor 1.7. A bank never changes; see `replace`.
    """

    alpha: Any
    beta: Any
    slope: Any
    intercept: Any
    alpha_se: Any
    beta_se: Any
    slope_se: Any
    intercept_se: Any

    def __init__(
        self,
        *,
        names: Sequence[Any] | None = None,
        alpha: Any = None,
        beta: Any = None,
        slope: Any = None,
        intercept: Any = None,
        speed_sd: float | None = None,
        time_method: str = "ml",
        nulls: Mapping[str, Sequence[Null]] | None = None,
        notes: Sequence[str] = (),
        **standard_errors: Any,
    ) -> None:
        if unknown := set(standard_errors) - set(BANK_FIELDS):
            raise TypeError(f"ItemBank has no keyword {listing(sorted(unknown))}")
        given = dict(zip(PARAMETERS, (alpha, beta, slope, intercept), strict=True))
        for field in BANK_FIELDS:
            setattr(self, field, _vector(field, given.get(field, standard_errors.get(field))))
        sizes = {len(column) for column in self._fields().values()}
        # The measures that this bank can score.
        self.kinds: list[Kind] = _FixedList(
            kind for kind in KINDS if any(given[f] is not None for f in PAIRS[kind])
        )
        if not self.kinds:
            raise InputError("An item bank needs alpha and beta, slope and intercept, or both.")
        self.names: list[str] = _FixedList(
            map(str, range(1, max(sizes) + 1) if names is None else names)
        )
        if sizes != {len(self.names)} or not self.names:
            raise InputError("An item bank needs one name and one of each parameter for each item.")
        check_names(self.names)
        if speed_sd is not None and not 0 <= speed_sd < np.inf:
            raise InputError(f"speed_sd must be a number of 0 or more, not {speed_sd}.")
        self.speed_sd = None if speed_sd is None else float(speed_sd)
        check_choice("time_method", time_method, TIME_METHODS)
        self.time_method = time_method
        self.nulls: dict[str, list[Null]] = _FixedDict(
            {name: _FixedList(classes) for name, classes in (nulls or {}).items()}
        )
        self.notes: list[str] = _FixedList(map(str, notes))
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self._pairs = {kind: self._checked_pair(kind) for kind in self.kinds}

    def __setattr__(self, name: str, value: Any) -> None:
        if "_pairs" in vars(self):  # which the constructor sets last
            raise AttributeError(_FIXED.format(name))
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError(_FIXED.format(name))

    def _fields(self) -> dict[str, Floats]:
        return {
            field: getattr(self, field) for field in BANK_FIELDS if getattr(self, field) is not None
        }

    def _checked_pair(self, kind: Kind) -> tuple[Floats, Floats]:
        first, second = (getattr(self, field) for field in PAIRS[kind])
        if first is None or second is None:
            raise InputError(f"Give {' and '.join(PAIRS[kind])} together.")
        unused = np.isnan(first) & np.isnan(second)
        for field, column in zip(PAIRS[kind], (first, second), strict=True):
            low = 0 if field == "alpha" else -_LARGEST[field]
            if not (valid := (column > low) & (column < _LARGEST[field]) | unused).all():
                wrong = ~valid
                raise InputError(
                    f"Item {self.names[np.argmax(wrong)]!r}: {field} must lie between {low:g} "
                    f"and {_LARGEST[field]:g}, not {column[wrong][0]:g}."
                )
        return frozen(np.where(unused, 0.0, first)), frozen(np.where(unused, 0.0, second))

    @property
    def difficulty(self) -> Any:
        """b in logit P = slope·(θ − b)."""
        if self.slope is None:
            return None
        with np.errstate(divide="ignore", invalid="ignore"):
            return -self.intercept / self.slope

    def chances(self, theta: Floats) -> Floats:
        """The probability of a right answer, items by abilities."""
        return 0.5 + 0.5 * np.tanh(0.5 * (self.intercept[:, None] + np.outer(self.slope, theta)))

    def __len__(self) -> int:
        return len(self.names)

    def numbers(self, names: Sequence[str]) -> Ints:
        """Where these items stand in the bank, or -1. Spelling counts only where it has to."""
        numbers = [self._numbers.get(name, -1) for name in names]
        if -1 in numbers:
            exact, folded = set(numbers), dict[str, int]()
            for number, name in enumerate(map(_loosely, self.names)):
                folded[name] = -1 if name in folded or number in exact else number
            numbers = [
                folded.pop(_loosely(name), -1) if number < 0 else number
                for name, number in zip(names, numbers, strict=True)
            ]
        return np.array(numbers, np.int64)

    def match(self, cells: Cells, kind: Kind) -> Ints | slice:
        """The bank's entries for the items of `cells`: by name, or for arrays by position."""
        if kind not in self._pairs:
            raise InputError(
                f"The bank has no {' and '.join(PAIRS[kind])}, so it cannot score {kind}."
            )
        if cells.names == self.names or (not cells.named and len(cells.names) == len(self)):
            return slice(None)
        if not cells.named:
            raise InputError(
                f"The array has {counted(len(cells.names), 'column')} but the bank has "
                f"{counted(len(self), 'item')}. Give one column for each, or a frame with names."
            )
        numbers = self.numbers(cells.names)
        if (numbers < 0).any():
            lacking = [cells.names[item] for item in np.flatnonzero(numbers < 0)]
            raise InputError(
                f"The bank lacks {counted(len(lacking), 'item')}: {listing(lacking)}. Its own "
                f"items are {listing(self.names, 3)}. Calibrate the new ones, or keep a subset "
                "with --items."
            )
        return numbers

    def parameters(self, cells: Cells, kind: Kind) -> tuple[Floats, Floats]:
        """The model's pair in the order of `cells.names`, with zeros for unused items."""
        matched = self.match(cells, kind)
        first, second = self._pairs[kind]
        if isinstance(matched, slice):
            return first, second
        return frozen(first[matched]), frozen(second[matched])

    def replace(self, **changes: Any) -> "ItemBank":
        """A copy with other values for some of the constructor's keywords."""
        keywords = ("names", "speed_sd", "time_method", "nulls", "notes")
        kept = {name: getattr(self, name) for name in keywords}
        return ItemBank(**{**kept, **self._fields(), **changes})

    def join(self, other: "ItemBank") -> "ItemBank":
        """This bank of times, with the response model of `other`."""
        names = list(dict.fromkeys(self.names + other.names))
        columns = {}
        for bank in (self, other):
            rows = np.array([bank._numbers.get(name, -1) for name in names])
            for field, column in bank._fields().items():
                columns[field] = np.where(rows < 0, np.nan, column[rows])
        return self.replace(names=names, notes=self.notes + other.notes, **columns)

    def columns(self) -> dict[str, Any]:
        difficulty = {} if self.slope is None else {"difficulty": self.difficulty}
        return {"item": list(self.names), **self._fields(), **difficulty}

    def summary(self) -> list[str]:
        return [f"ItemBank: {counted(len(self), 'item')}; {' and '.join(self.kinds)}.", *self.notes]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ItemBank) and self._document() == other._document()

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickled arrays would be writable, for which every kernel would compile again.
        return _from_document, (self._document(),)

    def _document(self) -> dict[str, Any]:
        columns = {
            field: [value if math.isfinite(value) else None for value in column.tolist()]
            for field, column in self._fields().items()
        }
        rows = zip(self.names, *columns.values(), strict=True)
        return {
            **_HEADER,
            "notes": self.notes,
            "speed_sd": self.speed_sd,
            "time_method": self.time_method,
            "items": [dict(zip(["name", *columns], row, strict=True)) for row in rows],
            "nulls": {name: list(map(asdict, classes)) for name, classes in self.nulls.items()},
        }

    def to_json(self) -> str:
        return json.dumps(self._document(), indent=1, ensure_ascii=False) + "\n"

    def save(self, path: PathLike) -> None:
        """Write JSON that `load` restores exactly."""
        with replacing(path) as file:
            file.write(self.to_json().encode())

    def to_table(self, path: PathLike | None, style: str = "fastrt", scaling: float = 1.0) -> None:
        """Write the parameters as CSV, Parquet or Excel, divided by `scaling` (1.7 for probits).

        `style` "mirt" names them a1 and d, and "irt" a and b.
        """
        from fastrt.io.parameters import write_table

        write_table(self.columns(), path, style, scaling)

    @staticmethod
    def from_table(
        source: Any,
        scaling: float = 1.0,
        *,
        layout: str | None = None,
        ability_sd: float | None = None,
        ignore_columns: str | Sequence[str] = (),
        encoding: str | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
    ) -> "ItemBank":
        """Read a file or frame of fastrt's, mirt's, TAM's or catR's, in full or not at all.

        Its logit is `scaling`·a(θ − b). `layout` ("fastrt", "tam" or "catr") settles what the
        columns mean, `ability_sd` is the SD of θ, and `ignore_columns` are left unread. The
        other options are those of `read`.
        """
        from fastrt.io.parameters import read_table

        reading = {"encoding": encoding, "decimal": decimal, "sheet": sheet}
        return ItemBank(
            **read_table(source, scaling, layout, ability_sd, ignore_columns, **reading)
        )

    @staticmethod
    def load(path: PathLike) -> "ItemBank":
        try:
            return _from_document(json.loads(Path(path).read_bytes()))
        except OSError as error:
            raise InputError(f"Cannot open the bank {path}: {error.strerror}.") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(
                f"{path} is damaged, or is not an item bank ({type(error).__name__}: {error}). "
                "Restore it from a copy, or calibrate again."
            ) from None


def _vector(field: str, given: Any) -> Floats | None:
    if given is None:
        return None
    try:
        vector = np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{field} must hold numbers, one for each item.") from None
    if vector.ndim != 1:
        raise InputError(f"{field} must have one entry for each item, not shape {vector.shape}.")
    vector.setflags(write=False)  # so that no view of it can be made writable
    return frozen(vector)


def _from_document(document: dict[str, Any]) -> ItemBank:
    if document["format"] == _HEADER["format"] and document["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"This bank has format version {document['format_version']}, which is newer than "
            f"this fastrt reads ({FORMAT_VERSION}). Upgrade fastrt."
        )
    for key, value in _HEADER.items():
        if document[key] != value:
            raise ValueError(f"{key} must be {value!r}")
    items = document["items"]
    fields = {field for item in items for field in item} - {"name"}
    nulls = {name: [Null(**null) for null in rows] for name, rows in document["nulls"].items()}
    for classes in nulls.values():
        table = np.array([[null.items, null.persons, null.spread, null.shift] for null in classes])
        if not np.isfinite(table).all() or (table[:, :3] < 0).any():
            raise ValueError("a null distribution is out of range")
    return ItemBank(
        names=[item["name"] for item in items],
        speed_sd=document["speed_sd"],
        time_method=document["time_method"],
        nulls=nulls,
        notes=document["notes"],
        **{field: [item[field] for item in items] for field in fields},
    )
