"""Which items `items` and `exclude` leave: by name, by pattern or by range."""

import re
from collections.abc import Collection, Iterable, Sequence

from fastrt.errors import InputError, listing
from fastrt.io.options import ReadOptions

# 1-170, Q1-Q20, Q1-20 or Q1a-Q20a
_RANGE = re.compile(
    r"(?P<before>.*?)(?P<low>\d+)(?P<after>\D*?) ?- ?(?:(?P=before))?(?P<high>\d+)(?P=after)", re.I
)


def natural_order(name: str) -> tuple[list[int | str], str]:
    """A sort key that puts Q2 before Q10."""
    runs = re.split(r"([0-9]+)", name)
    return [int(run) if odd % 2 else run.casefold() for odd, run in enumerate(runs)], name


def _matching(entry: str, names: Collection[str], flags: int) -> set[str]:
    if span := _RANGE.fullmatch(entry):
        low, high = sorted([int(span["low"]), int(span["high"])])
        before, after = re.escape(span["before"]), re.escape(span["after"])
        numbered = map(re.compile(rf"{before}(\d+)(?:\.0)?{after}", flags).fullmatch, names)
        if found := {match[0] for match in numbered if match and low <= int(match[1]) <= high}:
            return found
    pattern = re.compile(".*".join(map(re.escape, entry.split("*"))), flags)
    return set(filter(pattern.fullmatch, names))


def _named_by(entry: str, names: set[str]) -> set[str]:
    """An item's own name wins over a range or pattern, and the same letter case over another."""
    if own := names & {entry, f"{entry}.0" if entry.isdigit() else entry}:  # saved as a float
        return own
    return _matching(entry, names, re.S) or _matching(entry, names, re.S | re.I)


def select_items(entries: Iterable[str], names: Sequence[str], option: str) -> list[str]:
    """Those of `names` that the entries of an option name, in the order of `names`."""
    present, chosen = set(names), set[str]()
    for entry in entries:
        if not (found := _named_by(entry, present)):
            raise InputError(f"{option} names {entry!r}, but the items are {listing(names)}.")
        chosen |= found
    return [name for name in names if name in chosen]


def selected(names: Collection[str], options: ReadOptions) -> set[str]:
    present = set(names) - {""}
    wanted = {name for entry in options.items for name in _named_by(entry, present)}
    unwanted = {name for entry in options.exclude for name in _named_by(entry, present)}
    return (wanted if options.items else present) - unwanted


def check_selection(names: Collection[str], options: ReadOptions, source: str) -> None:
    """Refuse an entry that names none of the whole input's items, as it is likely a typing slip."""
    present = set(names) - {""}
    for option in ("items", "exclude"):
        if absent := [entry for entry in getattr(options, option) if not _named_by(entry, present)]:
            raise InputError(
                f"--{option} names {listing(absent)}, which {source} does not have. Its items are "
                f"{listing(sorted(present, key=natural_order))}."
            )
    if options.exclude and not selected(present, options):
        raise InputError(f"--exclude leaves no item of {source}.")
