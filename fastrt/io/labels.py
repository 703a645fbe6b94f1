"""The IDs of persons and items: as text, as keys, and as running numbers."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from fastrt.choices import MAX_NAME_LENGTH
from fastrt.errors import InputError
from fastrt.runtime.arrays import Ints, frozen

if TYPE_CHECKING:
    from fastrt.io.kernels.keys import Texts


def as_text(column: Any) -> Any:
    """IDs as typed. Whole numbers lose a decimal point that a program gave them."""
    if pa.types.is_dictionary(column.type):
        column = as_text(column.dictionary).take(column.indices)
    elif column.type in (pa.uuid(), pa.binary(16)):
        cells = column.cast(pa.binary(16)).to_pylist()
        column = pa.array([cell and str(UUID(bytes=cell)) for cell in cells], pa.string())
    elif pa.types.is_decimal(column.type):
        with suppress(pa.ArrowInvalid):  # Fractions stay as they are.
            column = column.cast(pa.decimal256(76, 0))
    elif pa.types.is_floating(column.type):
        numbers = column.to_numpy(zero_copy_only=False).astype(float)
        blank = np.isnan(numbers)
        whole = (numbers == np.round(numbers)) & (np.abs(numbers) < 2.0**63)
        digits = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        if (whole | blank).all():
            column = digits.take(pa.array(np.arange(len(blank)), mask=blank))
    try:
        text = column if column.type == pa.string() else column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise InputError(
            f"A column of type {column.type} cannot hold IDs. Save them as text."
        ) from None
    return text.fill_null("") if text.null_count else text


def _texts(text: Any) -> "Texts":
    from fastrt.io.kernels.keys import Texts

    _, offsets, letters = text.buffers()
    if len(letters or b"") < 16:  # With under two words, their array would be of another type.
        letters = bytes(letters or b"").ljust(16)
    return Texts(
        frozen(np.frombuffer(offsets, np.int32)[text.offset :][: len(text) + 1]),
        frozen(np.frombuffer(letters, np.uint8)),
        frozen(np.ndarray(len(letters) - 7, np.int64, letters, strides=(1,))),
    )


def keyed(column: Any) -> tuple[Ints, Any]:
    """Each row's key, and the column without white space around its IDs.

    The same IDs get the same key. Different ones may too, if it is at most `HASHED`.
    """
    from fastrt.io.kernels.keys import MOST_DIGITS, text_keys

    if pa.types.is_dictionary(column.type) and not column.null_count:
        keys, names = keyed(column.dictionary)
        return keys[column.indices.to_numpy()], pa.DictionaryArray.from_arrays(
            column.indices, names, safe=False
        )
    if pa.types.is_integer(column.type) and not column.null_count:
        numbers = column.to_numpy()
        if numbers.min(initial=0) >= 0 and numbers.max(initial=0) < 10**MOST_DIGITS:
            return numbers.astype(np.int64, copy=False), column
    text, keys = as_text(column), np.empty(len(column), np.int64)
    for trimmed in (False, True):
        texts = _texts(text)
        longest, padded = text_keys(texts, keys)
        if trimmed or not padded:
            break
        import pyarrow.compute as pc

        text = pc.utf8_trim_whitespace(text)
    if longest > MAX_NAME_LENGTH:
        name = text[int(np.argmax(np.diff(texts.offsets)))].as_py()
        raise InputError(
            f"The ID {name[:40]!r}… is longer than the limit of {MAX_NAME_LENGTH:,} bytes."
        )
    return keys, text


class Numbering:
    """Numbers IDs in order of first appearance, across pieces."""

    def __init__(self) -> None:
        from fastrt.io.kernels.keys import Known

        self._names: list[Any] = []
        self._known = Known(np.zeros((0, 2), np.int64), np.zeros(1, np.int64), np.array([0, 1]))

    @property
    def count(self) -> int:
        return int(self._known.sizes[0])

    def _make_room(self, rows: int, texts: "Texts") -> None:
        from fastrt.io.kernels.keys import move_table

        table, records, (_, free) = self._known
        if (slots := 4 * (self.count + rows) // 3 + 4) > len(table):
            table = np.zeros((1 << slots.bit_length(), 2), np.int64)
            move_table(self._known.table, table)
        words = free + 2 * len(texts.offsets) + (texts.offsets[-1] - texts.offsets[0]) // 8
        if words > len(records):
            records = np.zeros(2 * words, np.int64)
            records[:free] = self._known.records[:free]
        self._known = self._known._replace(table=table, records=records)

    def number(self, keys: Ints, column: Any) -> Ints:
        """`keys` and `column` are from `keyed`."""
        from fastrt.io.kernels.keys import intern

        text, entries = column, np.zeros(0, np.int32)
        if pa.types.is_dictionary(column.type):
            text, entries = column.dictionary, np.asarray(column.indices, np.int32)
        # Whole numbers are their own keys, and need no text.
        texts = _texts(text if text.type == pa.string() else pa.array([""]))
        self._make_room(len(keys), texts)
        codes, fresh = np.empty((2, len(keys)), np.int32)
        if added := intern(frozen(keys), texts, frozen(entries), self._known, codes, fresh):
            self._names.append(as_text(column.take(fresh[:added])))
        return codes

    def names(self) -> Any:
        return pa.chunked_array(self._names, pa.string())
