"""Points that may group thousands, as in 193.700. They are never guessed at."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from fastrt.io.columns import Plan

MAY_GROUP = "may group thousands. Name the decimal mark: --decimal . or --decimal ,"
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(\.\d{3})+(,\d*)?")


def _dotted(cells: Iterable[str]) -> list[str]:
    return [cell for cell in cells if re.search(r"\d\.\d", cell)]


class Amounts(NamedTuple):
    """Columns of one kind of number, which may run into thousands."""

    columns: list[int]
    codes: list[str]  # for missing
    whole: bool = False  # whether they seldom have fractions

    def _uncoded(self, cells: Iterable[str]) -> list[str]:
        return [cell for cell in map(str.strip, cells) if cell not in self.codes]

    def doubtful(self, cells: Iterable[str], commas: bool = False) -> str | None:
        """A cell whose point may group, unless the others show that it does not.

        `commas` says that other columns have decimal commas.
        """
        cells = self._uncoded(cells)
        dotted = _dotted(cells)
        if not dotted or not all(map(_GROUPED.fullmatch, dotted)):
            return None
        # No program writes both 850 and 193.700, unless it groups.
        small = any(re.fullmatch(r"[1-9]\d{0,2}", cell) for cell in cells)
        padded = any(cell.endswith("0") for cell in dotted)
        other_marks = commas or any("," in cell or cell.count(".") > 1 for cell in cells)
        return dotted[0] if self.whole or other_marks or (small and padded) else None

    def settled(self, cells: Iterable[str], commas: bool) -> bool:
        """Whether these first cells show that points are decimal marks."""
        cells = self._uncoded(cells)
        dotted = _dotted(cells)
        fixed_places = not self.whole and bool(dotted) and not any(map(str.isdigit, cells))
        return not all(map(_GROUPED.fullmatch, dotted)) or (fixed_places and not commas)


def amounts_of(plan: Plan) -> list[Amounts]:
    options = plan.options
    times = list((plan.readings or plan.measures.get("times", {})).values())
    covariates = [at for column, at in plan.described.items() if column.role == "covariates"]
    others = [at for at in (plan.weight, plan.counts, *covariates, *plan.large) if at is not None]
    found = [Amounts([at], []) for at in others]
    return [Amounts(times, options.missing_times, options.unit == "ms"), *found] if times else found
