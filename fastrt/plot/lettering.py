"""Users' names in a figure: in a font that has their letters, and in lines that fit."""

import math
import textwrap
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.font_manager import (
    FontEntry,
    FontProperties,
    findfont,
    findSystemFonts,
    fontManager,
    get_font,
)
from matplotlib.textpath import text_to_path

_MOST_LINES = 2
_SHRINKING, _TALLEST_LEGEND = (1.0, 0.9, 0.8, 0.7), 0.2  # the latter of the height of the plot
_MARGINS = 60  # points, for the ticks and title of an axis
# In units of the font's size.
_HANDLE, _PAD, _SPACING, _LEADING = 2.0, 0.6, 1.2, 0.3


def _has(path: str, letter: str) -> bool:
    return get_font(path).get_char_index(ord(letter)) > 0


@cache
def _plain_fonts() -> list[FontEntry]:
    # matplotlib never looks again for fonts, so it would miss one installed for this very need.
    for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with suppress(OSError, RuntimeError):  # It cannot use every font.
            fontManager.addfont(path)
    plain = [
        font
        for font in fontManager.ttflist
        # matplotlib's font of last resort has only boxes.
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
    ]
    return sorted(plain, key=lambda font: ("Sans" not in font.name, "Mono" in font.name, font.name))


@lru_cache(maxsize=4096)
def _family_with(letter: str) -> str | None:
    return next((font.name for font in _plain_fonts() if _has(font.fname, letter)), None)


def lettered(text: str, size: Any = None) -> tuple[str, FontProperties]:
    """The text and its fonts. A letter that no installed font has is written as its escape, such as
    \\u9898, since empty boxes would make all names look alike."""
    text, usual = " ".join(text.split()), findfont(FontProperties())
    others = {own: _family_with(own) for own in text if not _has(usual, own)}
    escapes = {ord(own): ascii(own)[1:-1] for own, family in others.items() if family is None}
    families = dict.fromkeys([*rcParams["font.family"], *filter(None, others.values())])
    return text.translate(escapes), FontProperties(family=list(families), size=size)


def _width(text: str, font: FontProperties) -> float:
    lines = text.split("\n")
    return max(text_to_path.get_text_width_height_descent(own, font, False)[0] for own in lines)


def fitted(text: str, font: FontProperties, room: float, most_lines: int = _MOST_LINES) -> str:
    """In lines of at most `room` points. What is too long even so keeps its start and its end."""
    if not text or (width := _width(text, font)) <= room:
        return text
    letters = max(int(0.9 * len(text) * room / width), 4)
    if len(lines := textwrap.wrap(text, letters)) > most_lines:
        half = (letters * most_lines - 1) // 2
        text = text if len(text) <= 2 * half else f"{text[:half]}…{text[-half:]}"
        lines = [text[first : first + letters] for first in range(0, len(text), letters)]
    return "\n".join(lines)


def width_in_points(ax: Axes) -> float:
    """As it will be once a layout engine, if there is one, has used the margins."""
    figure, place = ax.figure, ax.get_subplotspec()
    width = ax.bbox.width * 72 / figure.dpi
    if place is None or not figure.get_constrained_layout():
        return width
    share = len(place.colspan) / place.get_gridspec().ncols
    return min(1.25 * width, max(width, share * figure.bbox.width * 72 / figure.dpi - _MARGINS))


class _Entries(NamedTuple):
    texts: list[str]
    fonts: list[FontProperties]
    columns: int
    size: float

    @property
    def height(self) -> float:
        lines = [text.count("\n") + 1 + _LEADING for text in self.texts]
        return self.size * max(part.sum() for part in np.array_split(lines, self.columns))


def _entries(labels: list[str], size: float, room: float) -> _Entries:
    """In as many columns as fit."""
    names, key = [lettered(label, size) for label in labels], (_HANDLE + _PAD) * size
    texts, fonts = [fitted(*name, room - key - size) for name in names], [own for _, own in names]
    widths = [key + _width(text, font) for text, font in zip(texts, fonts, strict=True)]

    def fit(columns: int) -> bool:
        parts = np.array_split(widths, columns)  # as matplotlib fills them
        return sum(part.max() for part in parts) + columns * _SPACING * size <= room

    evenly = (math.ceil(len(texts) / rows) for rows in range(1, len(texts)))
    return _Entries(texts, fonts, next(filter(fit, evenly), 1), size)


def legend(ax: Axes) -> None:
    """Above the plot, where it hides nothing: no wider than the plot, and small if it is long."""
    handles, labels = ax.get_legend_handles_labels()
    if not handles:
        return
    usual = FontProperties(size=rcParams["legend.fontsize"]).get_size_in_points()
    for factor in _SHRINKING:
        entries = _entries(labels, factor * usual, width_in_points(ax))
        if entries.height <= max(_TALLEST_LEGEND * ax.bbox.height * 72 / ax.figure.dpi, 3 * usual):
            break
    drawn = ax.legend(
        handles,
        labels,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=entries.columns,
        fontsize=entries.size,
        frameon=False,
        handlelength=_HANDLE,
        handletextpad=_PAD,
        columnspacing=_SPACING,
        labelspacing=_LEADING,
        borderaxespad=0.1,
    )
    for entry, text, font in zip(drawn.get_texts(), entries.texts, entries.fonts, strict=True):
        entry.set(text=text, fontproperties=font, parse_math=False)
