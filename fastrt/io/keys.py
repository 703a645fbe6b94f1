"""Keys: from a mapping, a frame or a file to each item's right answers."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from fastrt.data.answers import Key, normalised
from fastrt.errors import InputError, listing
from fastrt.io.columns import Plan
from fastrt.io.inputs import as_paths, is_frame
from fastrt.io.labels import as_text
from fastrt.io.options import ReadOptions, as_list
from fastrt.io.pieces import Piece

_ITEM = re.compile(r"(item|question)s?(id|name|no|nr|number)?|name|id|variable|q")
_ANSWER = re.compile(
    r"(answer|scoring)?keys?|(correct|right)(answer|option|response|choice)?s?|answers?|solution"
)
_NO_ANSWER = ("", "NA", "NAN", "<NA>", "#N/A", ".")
_FORMS = (
    "A key has the columns item and key, or else the items' names above one row of right answers."
)


def _answers(given: Any, decimal: str | None) -> tuple[str, ...]:
    """Text may list several answers. The entries of a list are taken whole."""
    if isinstance(given, str):
        given = re.split(r"[|;]|,(?!\d)" if decimal == "," else r"[|;,]", given)
    answers = (normalised(answer) for answer in as_list(given) if answer is not None)
    return tuple(dict.fromkeys(answer for answer in answers if answer not in _NO_ANSWER))


def _plain(header: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", heading.lower()) for heading in header]


def _plan(plan: Plan) -> Plan:
    """Every column is read as text."""
    plan.verbatim = list(range(len(plan.header)))
    return plan


def _plan_by_heading(plan: Plan) -> Plan:
    if not any(_ANSWER.fullmatch(heading) for heading in _plain(plan.header)):
        raise InputError(_FORMS)
    return _plan(plan)


def _pieces(source: Any, encoding: str | None) -> list[Piece]:
    """A heading such as "key", if there is one, tells the key from titles and other sheets."""
    from fastrt.io.reader import open_pieces

    try:
        return list(open_pieces(source, ReadOptions(planner=_plan_by_heading, encoding=encoding)))
    except InputError:
        return list(open_pieces(source, ReadOptions(planner=_plan, encoding=encoding)))


def _entries(source: Any, options: ReadOptions) -> Iterable[tuple[str, str]]:
    rows: list[tuple[str, ...]] = []
    for piece in _pieces(source, options.encoding):
        header, name = piece.plan.header, piece.plan.source
        columns = (as_text(column).to_pylist() for column in piece.load())
        rows += [row for row in zip(*columns, strict=True) if "".join(row).strip()]
    plain = _plain(header)
    answers = [at for at, heading in enumerate(plain) if _ANSWER.fullmatch(heading)]
    answers = [at for at in answers if "key" in plain[at]] or answers
    items = [at for at, heading in enumerate(plain) if _ITEM.fullmatch(heading)]
    items = [at for at in items if plain[at] == "item"] or items
    if len(answers) == 1 and len(header) > 1:
        others = [at for at in range(len(header)) if at not in answers]
        if len(named := items or others) == 1:
            return [(row[named[0]], row[answers[0]]) for row in rows]
    elif len(rows) == 1:
        return zip(header, rows[0], strict=True)
    raise InputError(f"Cannot read {name} as a key: its columns are {listing(header)}. {_FORMS}")


def read_key(source: Any, options: ReadOptions) -> Key:
    """Entries without an answer are left out, so that their items count as having no key."""
    if as_paths(source) or is_frame(source):
        entries = _entries(source, options)
    elif hasattr(source, "items"):  # a mapping, or a pandas series
        entries = source.items()
    else:
        raise InputError("key must be a file, a frame, or a mapping from item to right answer.")
    key: Key = {}
    for item, given in entries:
        name, answers = str(item).strip(), _answers(given, options.decimal)
        if name and answers and set(key.setdefault(name, answers)) != set(answers):
            raise InputError(
                f"The key has item {name!r} twice, with {listing(key[name])} and "
                f"{listing(answers)}. Keep one, or write several right answers as A|C."
            )
    if not key:
        raise InputError(f"The key holds no answers. {_FORMS}")
    return key


def key_for(key: Key, names: list[str], headings: Mapping[str, str]) -> Key:
    """The key with these items' entries under their names, if it has them by column or case."""
    absent = [name for name in names if name not in key]
    if not absent:
        return key
    loose: dict[str, list[str]] = {}
    for entry in key.keys() - set(names):
        loose.setdefault(normalised(entry), []).append(entry)
    renamed = {}
    for name in absent:
        found = loose.get(normalised(headings.get(name, name))) or loose.get(normalised(name), [])
        if len(found) == 1:
            renamed[name] = found[0]
    if unkeyed := [name for name in absent if name not in renamed]:
        raise InputError(
            f"The key has no answer for {listing(unkeyed)}; it has {listing(key, 4)}. Add each "
            "item's right answer, or the word 'scored' if its responses are scores already, or "
            "leave it out with --exclude."
        )
    moved = set(renamed.values())
    others = {entry: answers for entry, answers in key.items() if entry not in moved}
    return others | {name: key[entry] for name, entry in renamed.items()}
