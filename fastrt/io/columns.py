"""Which columns of a table hold what."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from fastrt.choices import MAX_COLUMNS
from fastrt.data import KINDS, Kind, check_names
from fastrt.errors import InputError, listing
from fastrt.io.options import ReadOptions

# The Item Response Warehouse's names. `simulate` writes them as prefixes.
STANDARD: dict[Kind, str] = {"times": "rt", "responses": "resp"}
_WHO = "person|subject|student|candidate|examinee|participant|respondent|user|case|test.?taker"
_PERSON = re.compile(rf"[eps]?id|cntstuid|idstud|({_WHO})([ _.-]?(id|no|nr|number))?", re.I)
_IDENTIFIER = re.compile(r"(?i:|unnamed: \d+|index|__index_level_\d+__|.*[ _.-]id)|.*[a-z]I[Dd]")
HEADER_ROWS = 50


@dataclass
class Plan:
    """Column numbers by role. In long form each measure has one column, under the name ""."""

    header: list[str]
    options: ReadOptions
    source: str
    person: int | None = None
    item: int | None = None
    weight: int | None = None
    counts: int | None = None
    measures: dict[Kind, dict[str, int]] = field(default_factory=dict)
    positions: dict[str, int] = field(default_factory=dict)
    delimiter: str = ""

    @property
    def labels(self) -> list[int]:
        return [column for column in (self.person, self.item) if column is not None]

    @property
    def numbers(self) -> list[int]:
        groups = [*self.measures.values(), self.positions]
        columns = [self.weight, self.counts, *(c for group in groups for c in group.values())]
        return sorted({column for column in columns if column is not None} - set(self.labels))

    @property
    def wanted(self) -> list[int]:
        return self.labels + self.numbers

    @property
    def id_column(self) -> str:
        return "person" if self.person is None else self.header[self.person] or "person"

    @property
    def form(self) -> tuple[Any, ...]:
        """What files must share to be read as one."""
        roles = (self.person, self.item, self.weight, self.counts)
        return *(role is None for role in roles), list(self.measures)


def natural_order(name: str) -> tuple[list[Any], str]:
    """A sort key that puts Q2 before Q10."""
    runs = re.split(r"([0-9]+)", name)
    return [int(run) if odd % 2 else run.casefold() for odd, run in enumerate(runs)], name


def _matches(header: Sequence[str], pattern: str) -> list[tuple[str, int]]:
    """The item name and number of each column that a name or pattern matches."""
    before, star, after = pattern.partition("*") if pattern not in header else (pattern, "", "")
    expression = f"{re.escape(before)}(.+){re.escape(after)}" if star else f"({re.escape(before)})"
    for flags in (re.S, re.S | re.I):
        matched = map(re.compile(expression, flags).fullmatch, header)
        if found := [(match[1].strip(), at) for at, match in enumerate(matched) if match]:
            return found
    return []


def _hint(plan: Plan) -> str:
    patterns = Counter(re.sub(r"\d+", "*", name, count=1) for name in plan.header)
    common = [pattern for pattern, count in patterns.most_common(4) if count > 1 and "*" in pattern]
    advice = f" Patterns that match several: {listing(common)}." if common else ""
    return f"Its columns are {listing(plan.header)}.{advice}"


def _column(plan: Plan, name: Any, option: str) -> int | None:
    if name is None:
        return None
    found = _matches(plan.header, str(name).strip())
    if len(found) != 1:
        trouble = "more than one column" if found else "no column"
        raise InputError(f"{plan.source} has {trouble} {name!r} for --{option}. {_hint(plan)}")
    return found[0][1]


def _claims(plan: Plan, patterns: dict[str, list[str]]) -> dict[int, tuple[str, str]]:
    """Each matched column's role and item. Of two patterns, the more specific one wins."""
    claims: dict[int, tuple[str, str]] = {}
    lengths: dict[int, int] = {}
    taken = {plan.person, plan.weight, plan.counts}
    for role, pattern in ((key, one) for key, own in patterns.items() for one in own):
        found = [
            (name, column)
            for name, column in _matches(plan.header, pattern)
            if column not in taken and not ("*" in pattern and _is_id(plan.header[column], pattern))
        ]
        if not found:
            raise InputError(
                f"No column of {plan.source} matches --{role} {pattern!r}. {_hint(plan)}"
            )
        length = len(pattern.replace("*", ""))
        for name, column in found:
            if lengths.get(column) == length and claims[column][0] != role:
                raise InputError(
                    f"Column {plan.header[column]!r} matches both --{claims[column][0]} and "
                    f"--{role}. Make one pattern more specific."
                )
            if length > lengths.get(column, -1):
                claims[column], lengths[column] = (role, name), length
    return claims


def _is_id(name: str, pattern: str) -> bool:
    """Under a prefix, as in `RT_*`, only names of persons are taken for IDs."""
    return bool(_PERSON.fullmatch(name) or (pattern[0] == "*" and _IDENTIFIER.fullmatch(name)))


def _paired(plan: Plan) -> None:
    """Give the times' items the names of the responses'."""
    pair, times = plan.options.pair, plan.measures.get("times", {})
    if pair == "order":
        responses = plan.measures.get("responses", {})
        if len(times) != len(responses):
            raise InputError(
                f"Cannot pair {len(times)} time columns with {len(responses)} response columns "
                "by order. Name the pairs, as in --pair TIME_ITEM=RESPONSE_ITEM."
            )
        pair = dict(zip(times, responses, strict=True))
    if unknown := pair.keys() - times.keys():
        raise InputError(f"--pair names {listing(unknown)}, but times have {listing(times)}.")
    names = [str(pair.get(name, name)) for name in times]
    check_names(names)
    plan.measures["times"] = dict(zip(names, times.values(), strict=True))


def _plan_wide(plan: Plan, patterns: dict[str, list[str]]) -> None:
    claims = sorted(_claims(plan, patterns).items())
    groups = {}
    for role in (role for role in patterns if patterns[role]):
        own = [(name, column) for column, (claimant, name) in claims if claimant == role]
        if not own:
            raise InputError(f"Other patterns take every column that --{role} matches.")
        check_names([name for name, _ in own])
        groups[role] = dict(own)
    plan.positions = groups.get("position", {})
    plan.measures = {kind: groups[kind] for kind in KINDS if kind in groups}
    if plan.options.pair:
        _paired(plan)
    if kept := set(plan.options.items):
        check_subset(plan, {name for group in plan.measures.values() for name in group})
        groups_kept = {
            k: {n: c for n, c in g.items() if n in kept} for k, g in plan.measures.items()
        }
        plan.measures = {kind: group for kind, group in groups_kept.items() if group}
    unplaced = [name for name in plan.measures.get("times", {}) if name not in plan.positions]
    if plan.positions and unplaced:
        raise InputError(f"--position matches no column for the items {listing(unplaced)}.")


def check_subset(plan: Plan, present: Iterable[str]) -> None:
    if absent := sorted(set(plan.options.items) - set(present), key=natural_order):
        raise InputError(f"--items names {listing(absent)}, which {plan.source} does not have.")


def plan_columns(names: Iterable[Any], options: ReadOptions, source: str) -> Plan:
    plan = Plan([str(name).strip() for name in names], options, source)
    header = plan.header
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{source} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}.")
    if options.planner is not None:
        return options.planner(plan)
    for role in ("person", "item", "weight", "counts"):
        setattr(plan, role, _column(plan, getattr(options, role), role))
    if plan.person is None:
        named = [column for column, name in enumerate(header) if _PERSON.fullmatch(name)]
        named.sort(key=lambda column: header[column].lower() != "id")
        first = [0] if header and _IDENTIFIER.fullmatch(header[0]) else []
        plan.person = next((column for column in named + first if column != plan.item), None)
    patterns: dict[str, list[str]] = {kind: getattr(options, kind) for kind in KINDS}
    given = [pattern for kind in KINDS for pattern in patterns[kind]]
    single = all(len(own) < 2 for own in patterns.values()) and "*" not in "".join(given)
    if plan.item is None and single and _matches(header, "item"):
        plan.item = _column(plan, "item", "item")
    if not given:
        for kind, name in STANDARD.items():
            guess = f"{name}_*" if plan.item is None else name
            patterns[kind] = [guess] if _matches(header, guess) else []
    if not any(patterns.values()):
        raise InputError(
            f"Say which columns of {source} to use, with --times or --responses (times= or "
            f"responses= in read). {_hint(plan)}"
        )
    if plan.item is None:
        _plan_wide(plan, {**patterns, "position": options.position})
        return plan
    if plan.person is None:
        raise InputError(f"Long form needs --person for {source}. {_hint(plan)}")
    for role, columns in {**patterns, "position": options.position}.items():
        if len(columns) > 1:
            raise InputError(f"In long form (--item), --{role} names one column.")
        for name in columns:
            group: Any = {"": _column(plan, name, role)}
            if role in KINDS:
                plan.measures[role] = group
            else:
                plan.positions = group
    roles = [plan.person, plan.item, *(group[""] for group in plan.measures.values())]
    if len(set(roles)) < len(roles):
        raise InputError("--person, --item, --times and --responses must name different columns.")
    return plan


def find_header(
    rows: Sequence[Sequence[str]], options: ReadOptions, source: str
) -> tuple[Plan, int]:
    """The plan for the first full row that has the wanted columns, and that row's index."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows[:HEADER_ROWS]]
    if not any(filled):
        raise InputError(f"{source} is empty.")
    refusals = []
    for index in (index for index, count in enumerate(filled) if 2 * count > max(filled)):
        try:
            return plan_columns(rows[index], options, source), index
        except InputError as error:
            refusals.append(error)
    raise refusals[0]
