"""What a report says, apart from how the page shows it. Every string here is plain text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from fastrt.charts.spec import Chart, Values
from fastrt.runtime.arrays import Bools, Ints


class Link(NamedTuple):
    """To a section or a listing by its name; in a listing, to one row's view or to a reason."""

    text: str
    target: str
    row: int | None = None
    reason: str | None = None


class Strong(NamedTuple):
    text: str


Text: TypeAlias = str | list[str | Link | Strong]


class Statement(NamedTuple):
    """A paragraph or a bullet. What weakens it stands right beside it."""

    text: Text
    caveat: Text = ""


class Bullets(NamedTuple):
    statements: Sequence[Statement]


class Fact(NamedTuple):
    label: str
    value: Text
    caveat: Text = ""


class Facts(NamedTuple):
    facts: Sequence[Fact]


class Figure(NamedTuple):
    """Charts after the first are strips under it. In a view, their members are the listing's
    rows, and `shown` says which of those have this figure."""

    title: str
    caption: str  # how to read it
    charts: Sequence[Chart]
    wide: bool = False
    shown: Bools | None = None


Format: TypeAlias = Literal["text", "count", "number", "digits", "share", "p", "yes"]


@dataclass(frozen=True, eq=False)
class Column:
    """`values` are numbers, `Labels` or strings; NaN, −1 and "" are blank.

    A "number" has two decimals, and "digits" four significant ones. Downloads have every column,
    and so has a row's view. The list has those that are "always" shown, and on a wide screen or
    on paper the "wide" ones too.
    """

    name: str  # in downloads
    heading: str
    values: Values | Sequence[str]
    format: Format = "number"
    meaning: str = ""
    shown: Literal["always", "wide", "view"] = "wide"
    # The listing in which each cell has a view, and its row there, or −1.
    links: tuple[str, Ints] | None = None


@dataclass(frozen=True, eq=False)
class Reason:
    """Why some rows need a look: a filter and a tag in the list, and a passage in their views."""

    name: str
    title: str
    rows: Bools
    meaning: str
    advice: str = ""  # its innocent causes, or what to do
    details: Sequence[str] = ()  # by row, what was seen


@dataclass(frozen=True, eq=False)
class Inset:
    """A small table in each view. Row r of the listing owns `starts[r]:starts[r + 1]`."""

    title: str
    columns: Sequence[Column]
    starts: Ints
    caption: str = ""


@dataclass(frozen=True, eq=False)
class Listing:
    """A table to search, sort, filter and download. The first column names the rows.

    With a `view`, that name links to a page of the row's own: its reasons, then these parts, then
    all its columns.
    """

    name: str
    title: str
    noun: str  # what one row is
    columns: Sequence[Column]
    reasons: Sequence[Reason] = ()
    view: Sequence[Statement | Figure | Inset] | None = None
    no_reason: str = ""  # what the view of a row without reasons says
    no_match: str = ""  # what a search that finds nothing says


class Section(NamedTuple):
    name: str
    title: str
    parts: Sequence["Part"]


Part: TypeAlias = Statement | Bullets | Facts | Figure | Listing | Section


class Answer(NamedTuple):
    """One of the readers' questions, on the first screen. Each finding links to its evidence."""

    question: str
    state: Literal["clear", "look", "hold", "unknown"]
    headline: Text
    findings: Sequence[Statement] = ()


class Chapter(NamedTuple):
    answer: Answer | None
    section: Section


class Document(NamedTuple):
    title: str
    subtitle: str
    chapters: Sequence[Chapter]
