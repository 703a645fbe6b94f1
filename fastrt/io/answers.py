"""Responses that are read as text: chosen options, and scores whose omits are to be found.

A piece gives each cell the number of its label, or else a negative mark for why it has none.
A block then scores the labels.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastrt.choices import MAX_CODE
from fastrt.data.answers import SCORED, Choices, Key, code_type, normalised
from fastrt.data.core import Data
from fastrt.errors import InputError
from fastrt.io.columns import Plan
from fastrt.io.keys import key_for
from fastrt.io.labels import as_text
from fastrt.io.numbers import BLANKS
from fastrt.io.options import ReadOptions
from fastrt.runtime.arrays import Array

MAX_OPTIONS = 30_000
_MAX_TABLE = 1 << 26
# -1 marks a cell that the input does not have. The marks of `reasons` run down from here.
EMPTY = -2
_NO_SCORE = -128
_BLANKS = set(map(normalised, BLANKS)) - {"NONE"}
_SCORES = {str(code): code for code in range(MAX_CODE + 1)} | {"FALSE": 0, "TRUE": 1, "NONE": EMPTY}


def reasons(options: ReadOptions) -> dict[int, str]:
    """Each mark's words in the summary."""
    words = ["empty responses", *(f"responses coded {code}" for code in options.response_codes)]
    return {EMPTY - number: reason for number, reason in enumerate(words)}


def check_options(count: int, items: int, source: str) -> None:
    if count > MAX_OPTIONS or count * items > _MAX_TABLE:
        raise InputError(
            f"{source} has {count:,} different responses to {items:,} items, which is beyond the "
            f"limit ({MAX_OPTIONS:,}, or {_MAX_TABLE:,} for their product). Leave out columns of "
            "free text with --exclude."
        )


def _encoded(text: Any) -> tuple[Array, dict[int, str]]:
    """A number for each cell, and the text of each number. A single letter is its own number."""
    offsets = np.frombuffer(text.buffers()[1], np.int32, len(text) + 1)
    lengths = np.diff(offsets)
    if lengths.max(initial=0) != 1:
        encoded = text.dictionary_encode()
        return encoded.indices.to_numpy(), dict(enumerate(encoded.dictionary.to_pylist()))
    letters = np.frombuffer(text.buffers()[2], np.uint8, offsets[-1])
    lowest, highest = int(letters.min()), int(letters.max())
    raw, entries = letters.tobytes(), letters
    typed = {byte: chr(byte) for byte in range(lowest, highest + 1) if byte in raw}
    if len(letters) < len(text):
        entries, typed[highest + 1] = np.full(len(text), highest + 1, np.uint8), ""
        entries[lengths > 0] = letters
    return entries, typed


def read_answers(
    plan: Plan, batch: Any, missing: Counter[str] | None = None
) -> tuple[Array, list[str]]:
    """Rows by columns of label numbers and marks, and the labels."""
    options, columns = plan.options, list(plan.measures["responses"].values())
    text = pa.concat_arrays([as_text(batch[str(column)]) for column in columns])
    entries, texts = _encoded(text)
    check_options(len(texts), len(columns), plan.source)
    marks = dict.fromkeys(_BLANKS, EMPTY)
    marks |= {normalised(code): EMPTY - at for at, code in enumerate(options.response_codes, 1)}
    labels: dict[str, int] = {}
    numbers = np.zeros(max(texts, default=0) + 1, np.int16)
    for entry, typed in texts.items():
        decimal = plan.decimal_commas and typed[-1:].isdigit()
        label = normalised(typed.replace(",", ".") if decimal else typed)
        numbers[entry] = marks[label] if label in marks else labels.setdefault(label, len(labels))
    cells = numbers.take(entries)
    for mark, reason in reasons(options).items():
        if missing is not None and mark in numbers:
            missing[reason] += int(np.count_nonzero(cells == mark))
    # Kernels take responses row by row.
    return np.ascontiguousarray(cells.reshape(len(columns), len(batch)).T), list(labels)


def renumbered(cells: Array, own: list[str], labels: dict[str, int]) -> Array:
    """A piece's cells, with the numbers that the whole input's `labels` have or now get."""
    numbers = np.array([labels.setdefault(label, len(labels)) for label in own] + [0], np.int16)
    return np.where(cells < 0, cells, numbers.take(cells, mode="clip"))


def _score_table(names: list[str], labels: list[str], key: Key | None) -> Array:
    """Items by labels."""
    as_scores = np.array([_SCORES.get(label, _NO_SCORE) for label in labels], np.int8)
    numbers = {label: number for number, label in enumerate(labels)}
    table = np.zeros((len(names), len(labels)), np.int8)
    for item, name in enumerate(names):
        if key is None or key[name] == SCORED:
            table[item] = as_scores
        else:
            table[item, [numbers[answer] for answer in key[name] if answer in numbers]] = 1
    return table


def with_scores(block: Data, labels: list[str], plan: Plan) -> Data:
    """The block with scores for its label numbers. Marks stay if `omits` needs them."""
    cells, options, key = block.cells("responses"), plan.options, plan.options.key
    check_options(len(labels), len(cells.names), plan.source)
    if key is not None:
        headings = {name: plan.header[at] for name, at in plan.measures["responses"].items()}
        key = key_for(key, cells.names, headings)
    marks = np.arange(min(reasons(options)), 0, dtype=np.int8)
    kept = np.tile(marks, (len(cells.names), 1))
    table = np.hstack([kept, _score_table(cells.names, labels, key)])
    if options.omits != "wrong":
        table[(table < 0) & (table != _NO_SCORE)] = -1
    slots = cells.values + (cells.items.astype(np.intp) * table.shape[1] + len(marks))
    scores = table.take(slots)
    if scores.min(initial=0) == _NO_SCORE:
        row, item, label = cells.place(scores == _NO_SCORE)
        raise InputError(
            f"{plan.source}: {block.places(cells)(row, item)}: {labels[label][:40]!r} is not a "
            f"score, a whole number from 0 to {MAX_CODE}. If it marks omitted answers, pass it to "
            "--missing-responses. If it is a chosen option, give the item's answer in --key."
        )
    choices = None
    if key is not None:
        chosen = (cells.values + 1).astype(code_type(["", *labels])) * (scores >= 0)
        choices = Choices(cells.holding(chosen), ["", *labels])
    return replace(block, responses=cells.holding(scores), choices=choices, key=key)
