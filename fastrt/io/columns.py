"""Which columns of a table hold what."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import Any, NamedTuple

from fastrt.choices import MAX_COLUMNS
from fastrt.data.answers import normalised
from fastrt.data.core import BOOKLET, KINDS, Kind, check_names
from fastrt.errors import InputError, listing
from fastrt.io.options import ReadOptions, as_list
from fastrt.io.selection import check_selection, selected
from fastrt.io.text import check_decoded, encoding_advice, is_decoded

# The Item Response Warehouse's names. `simulate` writes them as prefixes.
STANDARD: dict[Kind, str] = {"times": "rt", "responses": "resp"}
_WHO = "person|subject|student|candidate|examinee|participant|respondent|user|case|test.?taker"
PERSON = re.compile(rf"[eps]?id|cntstuid|idstud|({_WHO})([ _.-]?(id|no|nr|number))?", re.I)
_IDENTIFIER = re.compile(r"(?i:|unnamed: \d+|index|__index_level_\d+__|.*[ _.-]id)|.*[a-z]I[Dd]")
_SURVEY = re.compile(r"ResponseId|.*_Page Submit")  # Qualtrics' names

log = logging.getLogger("fastrt")


class Described(NamedTuple):
    """A column that describes persons."""

    role: str  # the option that names it
    name: str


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
    described: dict[Described, int] = field(default_factory=dict)
    by_booklet: bool = False  # the groups are booklets, which no column names
    verbatim: list[int] = field(default_factory=list)  # a planner's columns of text
    large: list[int] = field(default_factory=list)  # and those that may run into thousands
    delimiter: str = ""
    index: list[int] = field(default_factory=list)  # a frame's index, which holds no items
    survey: bool = False  # from Qualtrics, where different questions may share a name
    offered: list[str] = field(default_factory=list)  # wide form's items, before any selection
    readings: dict[str, int] = field(default_factory=dict)  # wide form's clock, on all items
    tick_seconds: dict[int, float] = field(default_factory=dict)  # columns with a declared unit
    count_negatives: Callable[[], str] | None = None  # over the whole input

    @property
    def labels(self) -> list[int]:
        return [column for column in (self.person, self.item) if column is not None]

    @property
    def numbers(self) -> list[int]:
        groups = [*self.measures.values(), self.positions, self.readings]
        columns = [self.weight, self.counts, *(c for group in groups for c in group.values())]
        return sorted({column for column in columns if column is not None} - set(self.labels))

    @property
    def as_labels(self) -> bool:
        return self.options.as_labels and "responses" in self.measures

    @property
    def texts(self) -> set[int]:
        """The columns that are read as typed."""
        answers = self.measures["responses"].values() if self.as_labels else ()
        return {*self.labels, *self.described.values(), *self.verbatim, *answers}

    @property
    def wanted(self) -> list[int]:
        others = [*self.described.values(), *self.verbatim]
        return list(dict.fromkeys(self.labels + self.numbers + others))

    @property
    def decimal_commas(self) -> bool:
        return self.options.decimal == "," or (self.delimiter == ";" and not self.options.decimal)

    @property
    def id_column(self) -> str:
        return "person" if self.person is None else self.header[self.person] or "person"

    @property
    def form(self) -> tuple[Any, ...]:
        """What files must share to be read as one."""
        roles = (self.person, self.item, self.weight, self.counts)
        return *(role is None for role in roles), list(self.measures), set(self.described)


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
    if undecoded := [name for name in plan.header if not is_decoded(name)]:
        advice += f" {encoding_advice(undecoded[0])}"
    return f"Its columns are {listing(plan.header)}.{advice}"


def _column(plan: Plan, name: Any, option: str) -> int | None:
    if name is None:
        return None
    found = _matches(plan.header, str(name).strip())
    if len(found) != 1:
        trouble = "more than one column" if found else "no column"
        raise InputError(f"{plan.source} has {trouble} {name!r} for --{option}. {_hint(plan)}")
    return found[0][1]


def _describe(plan: Plan) -> None:
    """Columns are named as the options name them, so that files may differ in letter case."""
    options = plan.options
    for role in ("keep", "group", "covariates"):
        for name in map(str, as_list(getattr(options, role))):
            if (role, name) == ("group", BOOKLET) and not _matches(plan.header, name):
                plan.by_booklet = True
                continue
            several = _matches(plan.header, name) if "*" in name and role != "group" else []
            for own in [plan.header[column] for _, column in several] or [name]:
                check_decoded(own, f"{plan.source}, header")
                column: Any = _column(plan, own, role)
                plan.described[Described(role, own)] = column
    if len(as_list(options.group)) > 1:
        raise InputError("--group names one column. Pass the others to --covariates.")


def _claims(plan: Plan, patterns: dict[str, list[str]]) -> dict[int, tuple[str, str]]:
    """Each matched column's role and item. Of two patterns, the more specific one wins."""
    claims: dict[int, tuple[str, str]] = {}
    lengths: dict[int, int] = {}
    taken = {plan.person, plan.weight, plan.counts, *plan.described.values()}
    for role, pattern in ((key, one) for key, own in patterns.items() for one in own):
        found = [
            (name, column)
            for name, column in _matches(plan.header, pattern)
            if column not in taken and not ("*" in pattern and _is_id(plan, column, pattern))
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


def _is_id(plan: Plan, column: int, pattern: str) -> bool:
    """Under a prefix, as in `RT_*`, only names of persons are taken for IDs."""
    name = plan.header[column]
    if column in plan.index:
        return True
    return bool(PERSON.fullmatch(name) or (pattern[0] == "*" and _IDENTIFIER.fullmatch(name)))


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


def _shared_start(texts: list[str]) -> int:
    """The length of what all texts start with, short of any word or number that it would split."""
    shared = commonprefix(texts)  # noqa: RUF071
    for run in (r"[^\W\d_A-Z]", r"\d"):
        if any(re.match(run, text[len(shared) :]) for text in texts):
            return len(re.sub(f"{run}+$", "", shared))
    return len(shared)


def _told_apart(
    plan: Plan, own: list[tuple[str, int]], patterns: list[str]
) -> list[tuple[str, int]]:
    """Names and columns, with other names for different items that the patterns name alike."""
    before = own
    ends = [pattern.partition("*") for pattern in patterns if "*" in pattern]
    if len(ends) > 1 and len(dict(own)) < len({plan.header[column] for _, column in own}):
        start = _shared_start([prefix for prefix, _, _ in ends])
        end = _shared_start([suffix[::-1] for _, _, suffix in ends])
        own = [
            (name if name == plan.header[at] else plan.header[at][start : -end or None], at)
            for name, at in own
        ]
    if plan.survey:
        totals, seen, numbered = Counter(name for name, _ in own), Counter[str](), []
        for name, column in own:
            seen[name] += 1
            numbered.append((f"{name}#{seen[name]}" if totals[name] > 1 else name, column))
        own = numbered
    if renamed := [new for (new, _), (old, _) in zip(own, before, strict=True) if new != old]:
        log.info(f"Columns that would share an item's name are read as {listing(renamed, 4)}.")
    return own


def _plan_wide(plan: Plan, patterns: dict[str, list[str]]) -> None:
    claims, options = sorted(_claims(plan, patterns).items()), plan.options
    groups = {}
    for role in (role for role in patterns if patterns[role]):
        own = [(name, column) for column, (claimant, name) in claims if claimant == role]
        if not own:
            raise InputError(f"Other patterns take every column that --{role} matches.")
        own = _told_apart(plan, own, patterns[role])
        names = [name for name, _ in own]
        used = set(names) if options.cumulative or options.pair else selected(names, options)
        check_names([name for name in names if name in used])
        groups[role] = dict(own)
    plan.positions = groups.get("position", {})
    plan.measures = {kind: groups[kind] for kind in KINDS if kind in groups}
    if options.pair:
        _paired(plan)
    if options.cumulative:
        plan.readings = plan.measures["times"]
    if options.items or options.exclude or isinstance(options.time_limit, dict):
        _select(plan)
    timed = plan.readings or plan.measures.get("times", {})
    if plan.positions and (unplaced := [name for name in timed if name not in plan.positions]):
        raise InputError(f"--position matches no column for the items {listing(unplaced)}.")
    for name in (name for group in plan.measures.values() for name in group):
        check_decoded(name, f"{plan.source}, header")


def _select(plan: Plan) -> None:
    plan.offered = [name for group in plan.measures.values() for name in group]
    if not (kept := selected(plan.offered, plan.options)):
        check_selection(plan.offered, plan.options, plan.source)
    for kind, group in list(plan.measures.items()):
        plan.measures[kind] = {name: column for name, column in group.items() if name in kept}
        if not plan.measures[kind]:
            del plan.measures[kind]


def _likely_person(plan: Plan) -> int | None:
    header = plan.header
    named = [column for column, name in enumerate(header) if PERSON.fullmatch(name)]
    named.sort(key=lambda column: header[column].lower() != "id")
    if header and _IDENTIFIER.fullmatch(header[0]):
        named.append(0)
    levels = [column for column in plan.index if header[column].lower() != "item"]
    named += levels if len(levels) == 1 else []
    named += [column for column, name in enumerate(header) if name == "ResponseId"]
    return next((column for column in named if column != plan.item), None)


def _unnamed(plan: Plan) -> list[str]:
    """The columns that no option names."""
    named = {plan.person, plan.weight, plan.counts, *plan.described.values()}
    return [name for at, name in enumerate(plan.header) if name and at not in named]


def _unkeyed(plan: Plan) -> list[str]:
    keyed = set(map(normalised, plan.options.key))
    return [name for name in _unnamed(plan) if normalised(name) not in keyed]


def _keyed_columns(plan: Plan) -> list[str]:
    """The key says which columns are items, if it has all but those that options name."""
    return ["*"] if _unnamed(plan) and not _unkeyed(plan) else []


def plan_columns(
    names: Iterable[Any],
    options: ReadOptions,
    source: str,
    index: Sequence[Any] = (),
    survey: bool = False,
) -> Plan:
    """`index` names the columns that were a frame's index."""
    plan = Plan([str(name).strip() for name in names], options, source)
    header, levels = plan.header, {str(name).strip() for name in index}
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{source} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}.")
    plan.index = [column for column, name in enumerate(header) if name in levels]
    if options.planner is not None:
        return options.planner(plan)
    plan.survey = survey or any(map(_SURVEY.fullmatch, header))
    for role in ("person", "item", "weight", "counts"):
        setattr(plan, role, _column(plan, getattr(options, role), role))
    if plan.person is None:
        plan.person = _likely_person(plan)
    _describe(plan)
    check_decoded(plan.id_column, f"{source}, header")
    patterns: dict[str, list[str]] = {kind: getattr(options, kind) for kind in KINDS}
    given = [pattern for kind in KINDS for pattern in patterns[kind]]
    single = all(len(own) < 2 for own in patterns.values()) and "*" not in "".join(given)
    if plan.item is None and single and _matches(header, "item"):
        plan.item = _column(plan, "item", "item")
    if not given:
        for kind, name in STANDARD.items():
            guess = f"{name}_*" if plan.item is None else name
            patterns[kind] = [guess] if _matches(header, guess) else []
    if options.key is not None and not patterns["responses"]:
        patterns["responses"] = _keyed_columns(plan) if plan.item is None and not given else []
        if not patterns["responses"]:
            unkeyed = [] if given or plan.item is not None else _unkeyed(plan)
            cause = f", since the key has no entry for {listing(unkeyed, 3)}" if unkeyed else ""
            raise InputError(
                f"--key needs responses; name them with --responses{cause}. {_hint(plan)}"
            )
    if not any(patterns.values()):
        raise InputError(
            f"Say which columns of {source} to use, with --times or --responses (times= or "
            f"responses= in read). {_hint(plan)}"
        )
    if options.cumulative and not patterns["times"]:
        raise InputError(f"--cumulative needs times; name them with --times. {_hint(plan)}")
    if plan.item is None:
        _plan_wide(plan, {**patterns, "position": options.position})
        return plan
    if plan.person is None or (options.person is None and header[plan.person].startswith("__")):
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
