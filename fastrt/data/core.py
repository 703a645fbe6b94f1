"""`Data`: the times and responses of a group of persons."""

from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from typing import Any, Literal, TypeAlias

import numpy as np

from fastrt.choices import MAX_ITEMS
from fastrt.data import values
from fastrt.data.answers import Choices, Key
from fastrt.data.cells import Cells
from fastrt.data.declared import Declared
from fastrt.data.persons import as_covariates, as_group, join_columns
from fastrt.data.seconds import AUTO, Seconds, by_item, by_name, check_named, checked_seconds
from fastrt.data.stacking import stacked
from fastrt.errors import InputError, check_choice, counted, listing
from fastrt.runtime.arrays import Floats, Ints, frozen

Kind: TypeAlias = Literal["times", "responses"]
KINDS: tuple[Kind, Kind] = ("times", "responses")
# Where each person's order of items comes from. Long data without positions have "names" if they
# are one fixed form, and otherwise "unknown".
Order: TypeAlias = Literal["given", "names", "unknown"]
BOOKLET = "booklet"  # as `group`, it needs no column
_BY_NAME = ("kept", "covariates")
# What `as_is` can name.
CHECKS = (
    *("clock", "constant", "codes", "units", "scores", "key"),
    *("fixed", "totals", "repeats", "not-reached", "absent", "weights", "anchors", "booklets"),
    *("labels", "order", "all"),
)


def check_names(names: Sequence[str]) -> None:
    if len(names) > MAX_ITEMS:
        raise InputError(
            f"{len(names):,} items exceed the limit of {MAX_ITEMS:,}. "
            "Check that persons and items are not swapped."
        )
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"Item names must differ, but these repeat: {listing(repeated)}.")


def united(lists: Iterable[list[str]]) -> list[str]:
    """Names in order of first appearance. Quick where the lists are the same, as is usual."""
    different = [names for names, _ in groupby(lists)]
    return list(different[0] if len(different) == 1 else dict.fromkeys(chain(*different)))


def describe_omits(omits: str, omitted: int) -> list[str]:
    return (
        [f"Counted as wrong: {counted(omitted, 'omitted answer')}."]
        if omits == "wrong" and omitted
        else []
    )


def describe_missing(missing: Counter[str]) -> list[str]:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(missing.items()) if count)
    return [f"Treated as missing: {reasons}."] if reasons else []


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """What `read` returns. `numpy.asarray(data.times)` gives persons by items, in seconds."""

    times: Cells | None = None
    responses: Cells | None = None
    ids: Any = None  # Arrow text, or None where rows are only numbered
    id_column: str = "person"
    weights: Floats | None = None
    counts: Floats | None = None
    missing: Counter[str] = field(default_factory=Counter)  # cells set to missing, by reason
    order: Order = "given"
    source: str = ""
    as_is: tuple[str, ...] = ()  # the checks that are to take these data as they are
    unit: str = "s"  # in which the times were typed
    time_limit: Seconds = AUTO  # or "none", seconds, or seconds by the name of an item
    choices: Choices | None = None  # the options from which `key` scored the responses
    key: Key | None = None  # each item's right answers, normalised, or else `SCORED`
    omits: str = "missing"
    omitted: int = 0  # the answers that `omits` counted as wrong
    declared: Declared | None = None  # the codes for no answer that were named in reading
    counts_were_weights: bool = False  # given as weights, but read as frequencies
    # By person: Arrow text with nulls for missing, or for a numeric covariate floats with NaN.
    kept: Mapping[str, Any] = field(default_factory=dict)
    group: Any = None
    by_booklet: bool = False  # whether a calibration is to find the groups in the missing cells
    covariates: Mapping[str, Any] = field(default_factory=dict)
    # The first pass over the times, while one fit runs. A copy does not inherit it.
    survey: Any = field(default=None, init=False)

    def __post_init__(self) -> None:
        for check in self.as_is:
            check_choice("as_is", check, CHECKS)
        for name in KINDS:
            if (cells := getattr(self, name)) is not None and cells.values.flags.writeable:
                object.__setattr__(self, name, cells.holding(frozen(cells.values)))
        for what in ("weights", "counts"):
            if (column := getattr(self, what)) is not None:
                object.__setattr__(self, what, frozen(column))

    def with_survey(self, survey: Any) -> "Data":
        data = replace(self)
        object.__setattr__(data, "survey", survey)
        return data

    @property
    def order_known(self) -> bool:
        """Whether the order of a row's cells may be used. "all" waives checks, but gives none."""
        return self.order != "unknown" or "order" in self.as_is

    def taken_as_is(self, checks: str | Sequence[str] | None) -> "Data":
        """These data, exempt from these checks too."""
        if not checks:
            return self
        return replace(
            self, as_is=(*self.as_is, *([checks] if isinstance(checks, str) else checks))
        )

    def with_time_limit(self, time_limit: Any) -> "Data":
        """These data under another `time_limit`, as `read` takes it."""
        given = checked_seconds("time_limit", time_limit)
        check_named("time_limit", given, self.items)
        return replace(self, time_limit=by_name("time_limit", given, self.items))

    def stated_limits(self) -> Floats:
        """Seconds by item number of the times: inf for no limit, and NaN where none is stated."""
        return by_item("time_limit", self.time_limit, self.cells("times").names)

    @classmethod
    def from_arrays(
        cls,
        times: Any = None,
        responses: Any = None,
        *,
        persons: Sequence[Any] | None = None,
        items: Sequence[Any] | None = None,
        group: Any = None,
        covariates: Any = None,
        time_limit: float | str | Mapping[Any, Any] = AUTO,
        as_is: str | Sequence[str] = (),
    ) -> "Data":
        """Join persons-by-items arrays of seconds and of responses, with NaN for missing.

        `group` has a label for each person, or is "booklet" for a group for each booklet.
        `covariates` is an array, a mapping or a frame. `time_limit` is that of `read`.
        """
        if times is None and responses is None:
            raise InputError("Give times, responses or both.")
        # Setting every field of a frozen class would add a fifth to scoring one person.
        data = object.__new__(cls)
        timed = None if times is None else _named(values.as_times(values.as_matrix(times)), items)
        vars(data).update(times=timed, missing=Counter(), kept={}, covariates={})
        if responses is not None:
            cells = _named(values.as_matrix(responses), items)
            if data.times is not None and cells.rows != data.times.rows:
                raise InputError("Times and responses must have one row for each person.")
            data = cls(data.times, values.as_responses(cells, data.places(cells)))
        if persons is not None:
            import pyarrow as pa

            if len(persons) != len(data):
                raise InputError(f"There are {len(data):,} rows but {len(persons):,} persons.")
            data = replace(data, ids=pa.array(map(str, persons), pa.string()))
        if isinstance(group, str) and group == BOOKLET:
            data = replace(data, by_booklet=True)
        elif group is not None:
            data = replace(data, group=as_group(group, len(data)))
        if covariates is not None:
            data = replace(data, covariates=as_covariates(covariates, len(data)))
        if time_limit is not AUTO:
            data = data.with_time_limit(time_limit)
        return data.taken_as_is(as_is)

    def __len__(self) -> int:
        return self.cells("responses" if self.times is None else "times").rows

    @property
    def persons(self) -> list[str]:
        """IDs as typed, or row numbers from 1."""
        if self.ids is None:
            return [str(row + 1) for row in range(len(self))]
        return self.ids.to_pylist()

    @property
    def items(self) -> list[str]:
        return united(self.cells(kind).names for kind in self.kinds)

    @property
    def kinds(self) -> list[Kind]:
        return [kind for kind in KINDS if getattr(self, kind) is not None]

    def cells(self, kind: Kind) -> Cells:
        cells: Cells | None = getattr(self, kind)
        if cells is None:
            raise InputError(f"The data hold no {kind}. Name their columns with {kind}= in read.")
        return cells

    def mass(self, power: int = 1) -> Floats:
        """Each row's frequency times a power of its sampling weight."""
        mass = np.ones(len(self)) if self.counts is None else self.counts
        return mass if self.weights is None else mass * self.weights**power

    def places(self, cells: Cells) -> values.Place:
        def place(row: int, item: int) -> str:
            person = f"Row {row + 1}" if self.ids is None else f"Person {self.ids[row].as_py()!r}"
            return f"{person}, item {cells.names[item]!r}"

        return place

    def take(self, rows: Ints) -> "Data":
        """These rows alone."""
        fields = ("times", "responses", "choices", "ids", "weights", "counts", "group")
        parts = {name: getattr(self, name) for name in fields}
        taken = {name: part.take(rows) for name, part in parts.items() if part is not None}
        for name in _BY_NAME:
            taken[name] = {own: column.take(rows) for own, column in getattr(self, name).items()}
        return replace(self, missing=Counter(), omitted=0, **taken)

    @staticmethod
    def stack(blocks: Sequence["Data"], join: Callable[[list[Cells]], Cells] = stacked) -> "Data":
        """Blocks with the same measures, one below the other."""
        joins: dict[str, Any] = dict.fromkeys(KINDS, join)
        joins["choices"] = lambda choices: Choices.stack(choices, join)
        joined = {
            name: joins.get(name, join_columns)([getattr(block, name) for block in blocks])
            for name in (*joins, "ids", "weights", "counts", "group")
            if getattr(blocks[0], name) is not None
        }
        for name in _BY_NAME:
            parts = [getattr(block, name) for block in blocks]
            joined[name] = {own: join_columns([part[own] for part in parts]) for own in parts[0]}
        if blocks[0].key is not None:
            joined["key"] = {item: own for b in blocks for item, own in (b.key or {}).items()}
        limits = [block.time_limit for block in blocks]
        if all(isinstance(own, Mapping) for own in limits):
            joined["time_limit"] = dict(ChainMap(*limits))  # type: ignore[arg-type]
        missing = sum((block.missing for block in blocks), Counter[str]())
        omitted = sum(block.omitted for block in blocks)
        return replace(blocks[0], missing=missing, omitted=omitted, **joined)

    def __repr__(self) -> str:
        size = f"{counted(self.mass(0).sum(), 'person')}, {counted(len(self.items), 'item')}"
        lines = [f"Data: {size}; {' and '.join(self.kinds)}.", *describe_missing(self.missing)]
        return "\n".join([*lines, *describe_omits(self.omits, self.omitted)])


def _named(matrix: Any, items: Sequence[Any] | None) -> Cells:
    names = None if items is None else [str(item) for item in items]
    if names is not None and len(names) != matrix.shape[1]:
        raise InputError(f"There are {matrix.shape[1]:,} columns but {len(names):,} item names.")
    if names or matrix.shape[1] > MAX_ITEMS:
        check_names(names or [""] * matrix.shape[1])
    return Cells.dense(frozen(matrix), names)
