"""What a report is asked to show, beyond how the persons are scored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from fastrt.errors import InputError

# Up to these sizes, a report compares pairs and searches for a leak unless it is told not to.
MOST_INVESTIGATED_ROWS, MOST_INVESTIGATED_CELLS = 20_000, 4_000_000
# A page has views of so many persons; fewer on a long test, but never under the least.
MOST_SHOWN, MOST_SHOWN_CELLS, LEAST_SHOWN = 2_000, 150_000, 100
FEWEST_ANONYMOUS = 10  # persons behind any figure of an anonymous report


@dataclass(frozen=True)
class Request:
    include: tuple[str, ...] = ()
    anonymous: bool = False
    investigate: bool | None = None
    within_groups: bool = False
    reference: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)  # all that were given, to be listed
    show: Callable[[str], Any] = str  # is given lines on the progress

    def __post_init__(self) -> None:
        if self.include and self.anonymous:
            raise InputError("--anonymous shows no person. Leave out either it or --include.")
        if len(self.include) > MOST_SHOWN:
            raise InputError(
                f"--include names {len(self.include):,} persons, and a report shows at most "
                f"{MOST_SHOWN:,}. `score --screen` gives a table of everyone."
            )
        if self.within_groups and self.investigate is False:
            raise InputError("--within-groups is for pairs. Leave out it or --no-investigate.")

    @property
    def fewest(self) -> int:
        """The fewest persons whom a figure may describe."""
        return FEWEST_ANONYMOUS if self.anonymous else 1

    def investigates(self, rows: int, cells: int) -> bool:
        if self.investigate is not None or self.within_groups:
            return self.investigate is not False
        return rows <= MOST_INVESTIGATED_ROWS and cells <= MOST_INVESTIGATED_CELLS


def most_shown(longest_row: int) -> int:
    return min(MOST_SHOWN, max(MOST_SHOWN_CELLS // max(longest_row, 1), LEAST_SHOWN))
