"""Users' names in a figure: in a font that has their letters, and in lines that fit."""

import textwrap
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.textpath import text_to_path

_MOST_LINES = 3
# In units of the font's size.
_HANDLE, _PAD, _SPACING = 2.0, 0.6, 1.2


def _has(path: str, letter: str) -> bool:
    return get_font(path).get_char_index(ord(letter)) > 0


@lru_cache(maxsize=4096)
def _family_with(letter: str) -> str | None:
    plain = [
        font
        for font in fontManager.ttflist
        # matplotlib's font of last resort has only boxes.
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
    ]
    plain.sort(key=lambda font: ("Sans" not in font.name, "Mono" in font.name, font.name))
    return next((font.name for font in plain if _has(font.fname, letter)), None)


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
    if len(text) > letters * most_lines:
        half = (letters * most_lines - 1) // 2
        text = f"{text[:half]}…{text[-half:]}"
    return "\n".join(textwrap.wrap(text, letters))


def width_in_points(ax: Axes) -> float:
    return ax.bbox.width * 72 / ax.figure.dpi


def legend(ax: Axes) -> None:
    """Above the plot, where it hides nothing, and no wider than it."""
    handles, labels = ax.get_legend_handles_labels()
    if not handles:
        return
    names = [lettered(label, rcParams["legend.fontsize"]) for label in labels]
    size = names[0][1].get_size_in_points()
    room, key = width_in_points(ax) - size, (_HANDLE + _PAD) * size
    texts = [fitted(text, font, room - key) for text, font in names]
    widths = [key + _width(text, font) for text, (_, font) in zip(texts, names, strict=True)]

    def needed(columns: int) -> float:
        parts = np.array_split(widths, columns)  # as matplotlib fills them
        return sum(part.max() for part in parts) + (columns - 1) * _SPACING * size

    drawn = ax.legend(
        handles,
        ["name"] * len(handles),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=next((own for own in range(len(handles), 1, -1) if needed(own) <= room), 1),
        frameon=False,
        handlelength=_HANDLE,
        handletextpad=_PAD,
        columnspacing=_SPACING,
        labelspacing=0.3,
        borderaxespad=0.1,
    )
    for entry, text, (_, font) in zip(drawn.get_texts(), texts, names, strict=True):
        entry.set(text=text, fontproperties=font, parse_math=False)
