"""`ItemBank`: item parameters for both models, and the file that stores them."""

import json
import logging
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fastrt.choices import RAPID, TIME_METHODS
from fastrt.data.cells import Cells
from fastrt.data.core import KINDS, Kind, check_names
from fastrt.data.declared import Declared
from fastrt.data.results import FixedDict, FixedList, Result
from fastrt.errors import InputError, check_choice, counted, listing
from fastrt.model.arrays import ARRAYS, SECONDS, parameter_arrays
from fastrt.model.columns import bank_columns
from fastrt.model.document import Null, from_document, to_document
from fastrt.model.families import DEFAULT, EXTRAS
from fastrt.model.population import STANDARD, Population
from fastrt.model.responses import Categories, ResponseModel
from fastrt.model.rule_checks import check_rules
from fastrt.model.rules import Rules, Scale
from fastrt.model.times import checked_steadiness, checked_times
from fastrt.runtime.arrays import Bools, Floats, Ints, frozen
from fastrt.runtime.atomic import PathLike, replacing

T = TypeVar("T")

# How messages name the parameters that each measure needs.
NEEDS: dict[Kind, str] = {"times": "alpha and beta", "responses": "slope and intercept"}
_SETTINGS = (
    *("speed_sd", "speed_population", "steadiness", "rapid", "time_method"),
    *("declared", "nulls", "notes"),
)
_FIXED = "An ItemBank cannot be changed. Make another with bank.replace({}=...)."
_REMEMBERED = 16


def _loosely(name: str) -> str:
    """A name without its case, or the decimal point that a program gave a whole number."""
    return re.sub(r"^(\d+)\.0+$", r"\1", name.casefold())


class ItemBank(Result):
    """Item parameters. An item whose parameters are NaN is known, but not used in that model.

    Times follow log t ~ N(beta − τ, 1/alpha²), in seconds. Responses follow
    logit P = intercept + slope·θ, with no factor 1.7, or the family that `models` names. `steps`
    is items by thresholds, padded with NaN, and `categories` has the code of each item's scores.
    `time_limit` (inf for none) and `rapid_threshold` are seconds by item, and NaN where unknown.
    `steadiness` is the ν of persons' precision factors, and inf where persons do not differ.
    `rapid` is "drop" if the calibration left rapid answers out.
    `unscored`, `scale`, `cuts`, `key` and `omits` are the programme's `rules`.
    A bank never changes; see `replace`.
    """

    alpha: Any
    beta: Any
    slope: Any
    steps: Any
    alpha_se: Any
    beta_se: Any
    slope_se: Any
    steps_se: Any
    time_limit: Any
    rapid_threshold: Any
    rapid: str
    steadiness: float | None
    names: list[str]
    kinds: list[Kind]  # the measures that it can score
    guessing: Any  # 0 but for 3PL items
    guessing_se: Any
    population: Population
    rules: Rules
    declared: Declared | None  # the codes for no answer in the data that it was calibrated on
    speed_sd: float | None  # of all groups together
    speed_population: Population | None
    time_method: str
    nulls: dict[str, list[Null]]
    notes: list[str]
    _responses: ResponseModel | None
    _arrays: dict[str, Floats]
    _numbers: dict[str, int]
    _times: tuple[Floats, Floats]
    _memory: dict[Hashable, Any]

    def __init__(
        self,
        *,
        names: Sequence[Any] | None = None,
        alpha: Any = None,
        beta: Any = None,
        slope: Any = None,
        intercept: Any = None,
        steps: Any = None,
        models: str | Sequence[str] | None = None,
        categories: Sequence[Sequence[int] | None] | None = None,
        population: Population | None = None,
        unscored: Sequence[Any] | None = None,
        scale: Any = None,
        cuts: Mapping[Any, float | None] | None = None,
        key: Mapping[Any, Any] | None = None,
        omits: str = "missing",
        declared: Declared | None = None,
        rapid: str = "keep",
        steadiness: float | None = None,
        speed_sd: float | None = None,
        speed_population: Population | None = None,
        time_method: str = "ml",
        nulls: Mapping[str, Sequence[Null]] | None = None,
        notes: Sequence[str] = (),
        **more: Any,
    ) -> None:
        given = {
            "alpha": alpha,
            "beta": beta,
            "slope": slope,
            "intercept": intercept,
            "steps": steps,
        }
        arrays = parameter_arrays(given | more)
        sizes = {len(array) for array in arrays.values()}
        pairs = zip(KINDS, (("alpha", "beta"), ("slope", "steps")), strict=True)
        present = {kind: len(arrays.keys() & pair) for kind, pair in pairs}
        if not any(present.values()):
            raise InputError("An item bank needs alpha and beta, slope and intercept, or both.")
        names = FixedList(map(str, range(1, max(sizes) + 1) if names is None else names))
        if sizes != {len(names)} or not names:
            raise InputError("An item bank needs one name and one of each parameter for each item.")
        check_names(names)
        for kind in (kind for kind in KINDS if present[kind] == 1):
            raise InputError(f"Give {NEEDS[kind]} together.")
        if speed_sd is None and speed_population is not None:
            speed_sd = speed_population.prior[1]
        if speed_sd is not None and not 0 <= speed_sd < np.inf:
            raise InputError(f"speed_sd must be a number of 0 or more, not {speed_sd}.")
        check_choice("rapid", rapid, RAPID)
        check_choice("time_method", time_method, TIME_METHODS)
        vars(self).update(
            dict.fromkeys(ARRAYS) | arrays,
            names=names,
            kinds=FixedList(kind for kind in KINDS if present[kind]),
            speed_sd=None if speed_sd is None else float(speed_sd),
            speed_population=speed_population,
            steadiness=checked_steadiness(steadiness),
            rapid=rapid,
            declared=declared,
            time_method=time_method,
            nulls=FixedDict({name: FixedList(own) for name, own in (nulls or {}).items()}),
            notes=FixedList(map(str, notes)),
            _numbers={name: number for number, name in enumerate(names)},
            population=population or STANDARD,
            rules=Rules(unscored, scale, cuts, key, omits),
            _arrays=arrays,
            _responses=None,
            _memory={},
        )
        if present["times"]:
            unknown = frozen(np.full(len(names), np.nan))
            vars(self).update({field: arrays.get(field, unknown) for field in SECONDS})
            vars(self)["_times"] = checked_times(names, arrays)
        if present["responses"]:
            extras = {name: arrays[name] for name in EXTRAS if name in arrays}
            model = ResponseModel(names, self.slope, self.steps, extras, models, categories)
            vars(self).update(
                dict.fromkeys(EXTRAS, frozen(0 * np.abs(self.slope))) | extras, _responses=model
            )
        check_rules(self)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(_FIXED.format(name))

    def __delattr__(self, name: str) -> None:
        raise AttributeError(_FIXED.format(name))

    @property
    def unscored(self) -> list[str]:
        return self.rules.unscored

    @property
    def scale(self) -> Scale | None:
        return self.rules.scale

    @property
    def cuts(self) -> dict[str, float | None]:
        return self.rules.cuts

    @property
    def key(self) -> dict[str, list[str]] | None:
        return self.rules.key

    @property
    def omits(self) -> str:
        return self.rules.omits

    @property
    def speed_mean(self) -> float:
        """Of all groups together. With `speed_sd`, it is everyone's prior."""
        return 0.0 if self.speed_population is None else self.speed_population.prior[0]

    def _scored(self) -> Bools:
        return self.remember("scored", lambda: frozen(~np.isin(self.names, self.unscored)))

    def without_unscored(self) -> "ItemBank":
        """This bank as ability sees it: with the responses to unscored items set aside."""
        if not self.unscored or not (self.responses.used & ~self._scored()).any():
            return self

        def make() -> ItemBank:
            blank = np.where(self._scored(), 0.0, np.nan)
            return self.replace(slope=self.slope + blank, steps=self.steps + blank[:, None])

        return self.remember("without unscored", make)

    @property
    def trait_numbers(self) -> Ints:
        """By item, the number of its trait among several, or −1."""
        traits = enumerate(self.population.traits.values())
        numbers = {item: number for number, items in traits for item in items}
        return np.array([numbers.get(name, -1) for name in self.names])

    def trait(self, name: str) -> "ItemBank":
        """The bank of one of several traits, with the responses to other items set aside."""
        names = list(self.population.traits)
        if name not in names:
            raise InputError(f"The bank has no trait {name!r}, but {listing(names) or 'just one'}.")

        def make() -> ItemBank:
            blank = np.where(self.trait_numbers == names.index(name), 0.0, np.nan)
            own = Population(sd=self.population.trait_sd[names.index(name)])
            changes = {"slope": self.slope + blank, "steps": self.steps + blank[:, None]}
            return self.replace(population=own, nulls=None, **changes)

        return self.remember(("trait", name), make)

    def _need(self, kind: Kind) -> None:
        if kind not in self.kinds:
            raise InputError(f"The bank has no {NEEDS[kind]}, so it cannot score {kind}.")

    @property
    def responses(self) -> ResponseModel:
        self._need("responses")
        assert self._responses is not None
        return self._responses

    @property
    def models(self) -> list[str] | None:
        return None if self._responses is None else self._responses.models

    @property
    def categories(self) -> list[Categories] | None:
        return None if self._responses is None else self._responses.categories

    def _of_binary(self, by_step: Floats | None) -> Any:
        if by_step is None or by_step.shape[1] == 1:
            return None if by_step is None else by_step[:, 0]
        return frozen(np.where(self.responses.scores == 2, by_step[:, 0], np.nan))

    @property
    def intercept(self) -> Any:
        """The one step of each item that is scored 0 and 1."""
        return self._of_binary(self.steps)

    @property
    def intercept_se(self) -> Any:
        return self._of_binary(self.steps_se)

    @property
    def difficulty(self) -> Any:
        """b in logit P = slope·(θ − b)."""
        if self.slope is None:
            return None
        with np.errstate(divide="ignore", invalid="ignore"):
            return -self.intercept / self.slope

    def chances(self, theta: Floats) -> Floats:
        """The probability of a right answer, or the expected share of an item's top score; items
        by abilities."""
        chances = self.responses.chances(theta)
        expected = np.einsum("ikq,k->iq", chances, np.arange(chances.shape[1]))
        return expected / (self.responses.scores - 1)[:, None]

    def unused(self, kind: Kind) -> Bools:
        """Which items are set aside from the model of this measure."""
        self._need(kind)
        return np.isnan(self.alpha if kind == "times" else self.slope)

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """Keep what follows from the bank and `key` alone, since every block of a job needs it."""
        if (found := self._memory.get(key)) is None:
            if len(self._memory) >= _REMEMBERED:
                self._memory.clear()
            found = self._memory[key] = make()
        return found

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
        self._need(kind)
        if cells.names == self.names or (not cells.named and len(cells.names) == len(self)):
            return slice(None)
        if not cells.named and len(cells.names) == len(self) - len(self.unscored):
            return np.flatnonzero(self._scored())
        if not cells.named:
            raise InputError(
                f"The array has {counted(len(cells.names), 'column')} but the bank has "
                f"{counted(len(self), 'item')}. Give one column for each, or a frame with names."
            )
        key = "numbers", tuple(cells.names)
        numbers = self.remember(key, lambda: frozen(self.numbers(cells.names)))
        if (numbers < 0).any():
            lacking = [cells.names[item] for item in np.flatnonzero(numbers < 0)]
            raise InputError(
                f"The bank lacks {counted(len(lacking), 'item')}: {listing(lacking)}. Its own "
                f"items are {listing(self.names, 3)}. Calibrate the new ones, keep a subset "
                "with --items, or name pretest items with --unscored."
            )
        return numbers

    def parameters(self, cells: Cells, kind: Kind = "times") -> tuple[Floats, Floats]:
        """α and β in the order of `cells.names`, with zeros for unused items."""
        matched = self.match(cells, kind)
        if isinstance(matched, slice):
            return self._times
        return frozen(self._times[0][matched]), frozen(self._times[1][matched])

    def keywords(self) -> dict[str, Any]:
        """Those from which the constructor makes this bank."""
        fields = ("names", "models", "categories", *_SETTINGS)
        given = {field: value for field in fields if (value := getattr(self, field)) is not None}
        return (
            given
            | self._arrays
            | self.rules.keywords()
            | ({} if self._responses is None else self._response_keywords())
        )

    def _response_keywords(self) -> dict[str, Any]:
        return {"population": self.population, "categories": self.responses.stated_categories()}

    def replace(self, **changes: Any) -> "ItemBank":
        """A copy with other values for some of the constructor's keywords."""
        kept = self.keywords()
        for ending in ("", "_se"):
            if f"intercept{ending}" in changes:
                kept.pop(f"steps{ending}", None)
        if changes.get("speed_population") is not None:
            kept.pop("speed_sd", None)
        if "categories" not in changes and ("steps" in changes or "names" in changes):
            plain = all(own and own == tuple(range(len(own))) for own in kept.get("categories", ()))
            kept["categories"] = None if plain else kept["categories"]
        if "models" not in changes and set(kept.get("models", ())) <= {DEFAULT}:
            kept["models"] = None
        return ItemBank(**kept | changes)

    def join(self, other: "ItemBank") -> "ItemBank":
        """This bank of times, with the response model of `other`."""
        names, columns = list(dict.fromkeys(self.names + other.names)), dict[str, Any]()
        for bank in (self, other):
            rows = np.array([bank._numbers.get(name, -1) for name in names])
            for field, column in bank.keywords().items():
                if field in ARRAYS:
                    columns[field] = np.where(rows < 0, np.nan, column[rows].T).T
                elif field in ("models", "categories"):
                    columns[field] = [column[row] for row in rows]
        columns |= other.rules.keywords()
        notes = list(dict.fromkeys(self.notes + other.notes))
        return self.replace(names=names, notes=notes, population=other.population, **columns)

    def columns(self) -> dict[str, Any]:
        return bank_columns(self)

    def summary(self) -> list[str]:
        return [f"ItemBank: {counted(len(self), 'item')}; {' and '.join(self.kinds)}.", *self.notes]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ItemBank) and self.to_json() == other.to_json()

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickled arrays would be writable, for which every kernel would compile again.
        return _from_keywords, (self.keywords(),)

    def to_json(self) -> str:
        return (
            json.dumps(to_document(self.keywords(), self.rules), indent=1, ensure_ascii=False)
            + "\n"
        )

    def save(self, path: PathLike) -> None:
        """Write JSON that `load` restores exactly."""
        with replacing(path) as file:
            file.write(self.to_json().encode())

    def to_table(self, path: PathLike | None, style: str = "fastrt", scaling: float = 1.0) -> None:
        """Write the parameters as CSV, Parquet or Excel, divided by `scaling` (1.7 for probits).

        `style` "mirt" names them a1, d, g and d1, d2, …, and "irt" a, b, g and b1, b2, ….
        """
        from fastrt.io.parameters.writing import write_table

        write_table(self, path, style, scaling)
        lost = [*self.rules.keywords(), *["correlations"] * bool(self.population.traits)]
        if rules := lost + ["flexible trait"] * (self.population.components is not None):
            logging.getLogger("fastrt").warning(
                "A table holds the parameters alone, without the bank's %s. Score with a .json "
                "bank, which keeps them.",
                ", ".join(rules),
            )

    @staticmethod
    def from_table(
        source: Any,
        scaling: float = 1.0,
        *,
        layout: str | None = None,
        ability_sd: float | None = None,
        lowest_code: int | None = None,
        ignore_columns: str | Sequence[str] = (),
        encoding: str | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
    ) -> "ItemBank":
        """Read a file or frame of fastrt's, mirt's, TAM's or catR's, in full or not at all.

        Its logit is `scaling`·a(θ − b). `layout` settles whose columns they are ("fastrt", "tam"
        or "catr"), or whose steps ("graded" or "partial"). `ability_sd` is the SD of θ, and
        `lowest_code` the code for a score of 0 on items with steps. `ignore_columns` are left
        unread. The other options are those of `read`.
        """
        from fastrt.io.parameters.reading import read_table

        reading = {"encoding": encoding, "decimal": decimal, "sheet": sheet}
        return ItemBank(
            **read_table(
                source, scaling, layout, ability_sd, lowest_code, ignore_columns, **reading
            )
        )

    @staticmethod
    def load(path: PathLike) -> "ItemBank":
        try:
            return ItemBank(**from_document(json.loads(Path(path).read_bytes())))
        except OSError as error:
            raise InputError(f"Cannot open the bank {path}: {error.strerror}.") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(
                f"{path} is damaged, or is not an item bank ({type(error).__name__}: {error}). "
                "Restore it from a copy, or calibrate again."
            ) from None


def _from_keywords(keywords: dict[str, Any]) -> ItemBank:
    return ItemBank(**keywords)
