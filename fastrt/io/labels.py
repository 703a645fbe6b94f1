"""The IDs of persons and items: as text, as keys, and as running numbers."""

from contextlib import suppress
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from fastrt.choices import MAX_NAME_LENGTH
from fastrt.errors import InputError
from fastrt.runtime.arrays import Ints, frozen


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


def keyed(column: Any) -> tuple[Ints, Any]:
    """Each row's key, and the column without white space around its IDs.

    Two of a million different IDs share a key about once in ten million files.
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
        _, offsets, letters = text.buffers()
        offsets = np.frombuffer(offsets, np.int32)[text.offset :]
        longest, padded = text_keys(
            frozen(offsets), frozen(np.frombuffer(letters or b"", np.uint8)), keys
        )
        if trimmed or not padded:
            break
        import pyarrow.compute as pc

        text = pc.utf8_trim_whitespace(text)
    if longest > MAX_NAME_LENGTH:
        name = text[int(np.argmax(np.diff(offsets[: len(text) + 1])))].as_py()
        raise InputError(
            f"The ID {name[:40]!r}… is longer than the limit of {MAX_NAME_LENGTH:,} bytes."
        )
    return keys, text


class Numbering:
    """Numbers IDs in order of first appearance, across pieces."""

    def __init__(self) -> None:
        self.count = 0
        self._keys: list[Ints] = []
        self._names: list[Any] = []
        self._table = np.zeros((0, 2), np.int64)

    def _intern(self, keys: Ints, known: int) -> tuple[Ints, Ints]:
        from fastrt.io.kernels.keys import intern

        codes, fresh = np.empty((2, len(keys)), np.int32)
        return codes, fresh[: intern(frozen(keys), self._table, known, codes, fresh)]

    def number(self, keys: Ints, column: Any) -> Ints:
        if (room := 4 * (self.count + len(keys)) // 3 + 4) > len(self._table):
            self._table = np.zeros((1 << room.bit_length(), 2), np.int64)
            self._intern(np.concatenate([keys[:0], *self._keys]), 0)
        codes, fresh = self._intern(keys, self.count)
        if len(fresh):
            self.count += len(fresh)
            self._keys.append(keys[fresh])
            self._names.append(as_text(column.take(fresh)))
        return codes

    def names(self) -> Any:
        return pa.chunked_array(self._names, pa.string())
