"""Each flag's rate by group.

    own = count_by_group(screening)   # a `GroupFlags`, or None if the data have no group
    total = own + other               # over blocks, whose groups may differ; it pickles
    total.summary()                   # a few lines, however many groups there are
    total.table()                     # a row for each group

Of a screening, this reads `data`, every field named `<test>_flag`, and its `<test>_p`. A person
without a p-value was not tested, and is in no rate of that test.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastrt.data.results import Table
from fastrt.errors import counted, listing
from fastrt.estimation.background import MISSING, sorted_labels
from fastrt.runtime.arrays import Floats, Ints

HEADLINE = "any"
_GROUPS_SHOWN = 6
_SHARE_SHOWN = 0.03  # Where groups are more, only those with this share of the persons.
_ELSEWHERE = "in investigate's table of groups, or a screening's by_group()"
_CAUTION = "A shared language or curriculum can raise a group's rates, as cheating does."


class Sum(NamedTuple):
    """Names a sum over a group's persons: all of them, or those "tested" or "flagged" by a test."""

    whom: str
    test: str = ""
    weighted: bool = False


_PERSONS = Sum("all")


def numbered_groups(group: Any) -> tuple[list[str], Ints]:
    """The labels in order, with the missing last, and each row's place among them."""
    import pyarrow as pa
    import pyarrow.compute as pc

    named = group.fill_null(MISSING)
    labels = sorted_labels(set(named.unique().to_pylist()))
    return labels, pc.index_in(named, pa.array(labels, named.type)).to_numpy()


@dataclass(frozen=True, eq=False)
class GroupFlags:
    """A row counts as often as its frequency. Rates are by sampling weight, and numbers are not."""

    labels: Any  # Arrow text, in no order
    sums: dict[Sum, Floats]  # by label

    @classmethod
    def of_rows(cls, labels: Any, amounts: Mapping[Sum, Floats]) -> "GroupFlags":
        encoded = labels.fill_null(MISSING).dictionary_encode()
        numbers, size = encoded.indices.to_numpy(), len(encoded.dictionary)
        sums: dict[Sum, Floats] = {
            name: np.bincount(numbers, own, size).astype(float) for name, own in amounts.items()
        }
        return cls(encoded.dictionary, sums)

    def __add__(self, other: "GroupFlags") -> "GroupFlags":
        import pyarrow as pa

        amounts = {
            name: np.append(self._sum(name), other._sum(name)) for name in self.sums | other.sums
        }
        return self.of_rows(pa.concat_arrays([self.labels, other.labels]), amounts)

    def _sum(self, name: Sum) -> Floats:
        return self.sums[name] if name in self.sums else np.zeros(len(self.labels))

    def _rates(self) -> dict[str, Floats]:
        """By test, with the headline first. NaN where nobody was tested."""
        tests = dict.fromkeys(name.test for name in self.sums if name.test)
        rates = dict[str, Floats]()
        for test in sorted(tests, key=lambda test: test != HEADLINE):
            flagged, tested = (self.sums[Sum(whom, test, True)] for whom in ("flagged", "tested"))
            rates[test] = flagged / np.where(tested > 0, tested, np.nan)
        return rates

    def table(self) -> Table:
        """`group`, `persons`, and for each test `<test>_flagged` and `<test>_rate`."""
        order = np.argsort(numbered_groups(self.labels)[1])
        numbers = {"persons": self.sums[_PERSONS].round().astype(int)}
        for test, rate in self._rates().items():
            numbers[f"{test}_flagged"] = self.sums[Sum("flagged", test)].round().astype(int)
            numbers[f"{test}_rate"] = rate
        columns = {name: column[order] for name, column in numbers.items()}
        return Table({"group": self.labels.take(order)} | columns, self.summary())

    def summary(self, others: str = _ELSEWHERE) -> list[str]:
        """A line for each of the largest groups. `others` says where to find the rest."""
        rates, persons = self._rates(), self.sums[_PERSONS]
        places, lines = numbered_groups(self.labels)[1], []
        largest = np.lexsort((places, -persons))[:_GROUPS_SHOWN]
        if len(persons) > _GROUPS_SHOWN:
            largest = largest[persons[largest] >= _SHARE_SHOWN * persons.sum()]
        for at in largest[np.argsort(places[largest])]:
            own = [f"{test} {rate[at]:.1%}" for test, rate in rates.items() if rate[at] >= 0]
            name, size = listing([self.labels[at].as_py()]), counted(persons[at], "person")
            lines.append(f"Flagged in group {name} ({size}): {', '.join(own) or 'not tested'}.")
        if len(largest) < len(persons):
            lines.append(f"The flags' rates in all {len(persons):,} groups are {others}.")
        return lines + [_CAUTION] * (len(persons) > 1)


def count_by_group(screening: Any) -> GroupFlags | None:
    """Of a `Screening` of one block, or of a whole sitting."""
    data = screening.data
    if data.group is None:
        return None
    masses = {False: data.mass(0), True: data.mass()}
    amounts = {_PERSONS: masses[False]}
    for name, flagged in vars(screening).items():
        if not name.endswith("_flag") or flagged is None:
            continue
        test = name.removesuffix("_flag")
        p = getattr(screening, f"{test}_p", None)
        amounts[Sum("tested", test, True)] = masses[True] * (1 if p is None else np.isfinite(p))
        for weighted, mass in masses.items():
            amounts[Sum("flagged", test, weighted)] = mass * flagged
    return GroupFlags.of_rows(data.group, amounts)
