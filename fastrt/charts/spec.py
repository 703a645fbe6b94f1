"""A figure as data: axes, and marks that name the columns of frames.

One `Chart` may stand for a figure of each person or each item, its members. Their rows lie end to
end in the frames, so that thousands of figures cost a few array operations.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from fastrt.runtime.arrays import Array, Ints


class Labels(NamedTuple):
    """A column of text. A code of −1 is none."""

    codes: Ints
    names: Sequence[str]


Values: TypeAlias = Array | Labels


def sliced(values: Values, rows: slice) -> Values:
    return Labels(values.codes[rows], values.names) if isinstance(values, Labels) else values[rows]


@dataclass(frozen=True, eq=False)
class Frame:
    """Member m owns the rows `starts[m]:starts[m + 1]`. Without `starts`, all share every row.

    A column's name is its label in a tooltip. NaN leaves a gap.
    """

    columns: Mapping[str, Values]
    starts: Ints | None = None

    def member(self, number: int) -> "Frame":
        if self.starts is None:
            return self
        rows = slice(self.starts[number], self.starts[number + 1])
        return Frame({name: sliced(values, rows) for name, values in self.columns.items()})


MarkKind: TypeAlias = Literal[
    "line",  # through x and y
    "points",  # at x and y
    "ranges",  # a stroke at x, from y to y2
    "bars",  # `width` wide around x, from y2 or else 0, to y
    "area",  # along x, between y and y2
    "x_rules",  # across the plot at each x
    "y_rules",  # across the plot at each y
    "x_spans",  # shading, `width` wide around each x
    "diagonal",  # where y equals x; it reads no column
]
# Looks differ in line and marker as well as in colour. Numbers take them from a palette in turn.
Look: TypeAlias = int | Literal["faint", "alert"]


@dataclass(frozen=True, eq=False)
class Mark:
    """With `series`, a column of `Labels`, each label that a member has is a series of the legend.

    Those take `looks` by their code, or else the palette in turn. Otherwise `label` names the mark
    in the legend, unless it is empty or the member has no rows. `apart` names a column whose values
    separate lines that look the same, and `tips` the columns of a tooltip.
    """

    kind: MarkKind
    frame: Frame
    x: str | None = None
    y: str | None = None
    y2: str | None = None
    label: str = ""
    look: Look = 0
    series: str | None = None
    looks: Sequence[Look] = ()
    apart: str | None = None
    size: str | None = None  # a column of points' areas, where 1 is the usual
    width: float = 1.0
    tips: Sequence[str] = ()


@dataclass(frozen=True)
class Axis:
    title: str
    log: bool = False
    whole: bool = False  # whether ticks fall on whole numbers alone
    limits: tuple[float | None, float | None] = (None, None)


@dataclass(frozen=True, eq=False)
class Chart:
    x: Axis
    y: Axis
    marks: Sequence[Mark]  # drawn in this order
    strip: bool = False  # whether it is low, to stand under another with the same x

    def member(self, number: int) -> "Chart":
        marks = [replace(mark, frame=mark.frame.member(number)) for mark in self.marks]
        return replace(self, marks=marks)
