"""Which items `items` and `exclude` leave: by name, by pattern or by range."""

import re
from collections.abc import Collection, Iterable, Sequence

from fastrt.data.names import named_by
from fastrt.data.seconds import check_named
from fastrt.errors import InputError, listing
from fastrt.io.options import ReadOptions


def natural_order(name: str) -> tuple[list[int | str], str]:
    """A sort key that puts Q2 before Q10."""
    runs = re.split(r"([0-9]+)", name)
    return [int(run) if odd % 2 else run.casefold() for odd, run in enumerate(runs)], name


def select_items(entries: Iterable[str], names: Sequence[str], option: str) -> list[str]:
    """Those of `names` that the entries of an option name, in the order of `names`."""
    present, chosen = set(names), set[str]()
    for entry in entries:
        if not (found := named_by(entry, present)):
            raise InputError(f"{option} names {entry!r}, but the items are {listing(names)}.")
        chosen |= found
    return [name for name in names if name in chosen]


def selected(names: Collection[str], options: ReadOptions) -> set[str]:
    present = set(names) - {""}
    wanted = {name for entry in options.items for name in named_by(entry, present)}
    unwanted = {name for entry in options.exclude for name in named_by(entry, present)}
    return (wanted if options.items else present) - unwanted


def check_selection(names: Collection[str], options: ReadOptions, source: str) -> None:
    """Refuse an entry that names none of the whole input's items, as it is likely a typing slip."""
    present = set(names) - {""}
    for option in ("items", "exclude"):
        if absent := [entry for entry in getattr(options, option) if not named_by(entry, present)]:
            raise InputError(
                f"--{option} names {listing(absent)}, which {source} does not have. Its items are "
                f"{listing(sorted(present, key=natural_order))}."
            )
    check_named("time_limit", options.time_limit, sorted(present, key=natural_order))
    if options.exclude and not selected(present, options):
        raise InputError(f"--exclude leaves no item of {source}.")
