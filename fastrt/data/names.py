"""The items that an entry of an option names: one by its name, or a pattern or a range."""

import re
from collections.abc import Collection

# 1-170, Q1-Q20, Q1-20 or Q1a-Q20a
_RANGE = re.compile(
    r"(?P<before>.*?)(?P<low>\d+)(?P<after>\D*?) ?- ?(?:(?P=before))?(?P<high>\d+)(?P=after)", re.I
)


def _matching(entry: str, names: Collection[str], flags: int) -> set[str]:
    if span := _RANGE.fullmatch(entry):
        low, high = sorted([int(span["low"]), int(span["high"])])
        before, after = re.escape(span["before"]), re.escape(span["after"])
        numbered = map(re.compile(rf"{before}(\d+)(?:\.0)?{after}", flags).fullmatch, names)
        if found := {match[0] for match in numbered if match and low <= int(match[1]) <= high}:
            return found
    pattern = re.compile(".*".join(map(re.escape, entry.split("*"))), flags)
    return set(filter(pattern.fullmatch, names))


def named_by(entry: str, names: set[str]) -> set[str]:
    """An item's own name wins over a range or pattern, and the same letter case over another."""
    if own := names & {entry, f"{entry}.0" if entry.isdigit() else entry}:  # saved as a float
        return own
    return _matching(entry, names, re.S) or _matching(entry, names, re.S | re.I)
