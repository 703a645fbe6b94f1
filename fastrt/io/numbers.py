"""Columns of any type as times, responses and other numbers."""

from collections import Counter
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from fastrt.data import values
from fastrt.data.cells import Cells
from fastrt.data.core import Kind
from fastrt.errors import InputError
from fastrt.io.objects import MIXED
from fastrt.io.pieces import Piece
from fastrt.io.points import MAY_GROUP, amounts_of
from fastrt.runtime.arrays import Array, Floats

BLANKS = ["", ".", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>"]
BLANKS += ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"]  # a workbook's error cells
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_CLOCK = r"^(?:(?:(?P<d>\d+) days?[,.]? )?(?P<h>\d+):)?(?P<m>\d+):(?P<s>[0-5]\d(?:\.\d+)?)$"
_SPACER = "[ \u00a0\u202f'’]"
_WITH_MARKS = rf"^[+−-]?\d+(([.,]|{_SPACER})\d{{3}})*([.,]\d+)?$"
_PROBED_CELLS = 1000
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def to_seconds(times: Array, unit: str) -> Array:
    if unit == "log":
        with np.errstate(over="ignore"):
            return np.exp(times, dtype=float)
    if unit == "ms":
        return np.divide(times, 1000, dtype=float)
    return np.multiply(times, 60, dtype=float) if unit == "min" else times


def _is_number(kind: Any) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind)


class _Column:
    """One column being converted. `codes` are its words for missing."""

    def __init__(self, piece: Piece, number: int, role: str, codes: list[str]) -> None:
        self.piece, self.number, self.role, self.codes = piece, number, role, codes
        self.options = piece.plan.options

    def convert(self, column: Any, missing: Counter[str]) -> Any:
        kind = column.type
        if pa.types.is_boolean(kind) or kind == pa.float16():
            return column.cast(pa.float32())
        if _is_number(kind):
            return column
        if pa.types.is_dictionary(kind):
            return self.convert(column.dictionary_decode(), missing)
        if pa.types.is_decimal(kind):  # Arrow's direct cast may miss the nearest float.
            return column.cast(pa.string()).cast(pa.float64())
        if kind == MIXED:
            number, seconds, text = column.flatten()
            clock = self.from_seconds(seconds.to_numpy(zero_copy_only=False))
            typed = np.fmax(number.to_numpy(zero_copy_only=False), clock)
            return pa.array(np.fmax(typed, self._from_text(text, missing)))
        if pa.types.is_duration(kind) or pa.types.is_time(kind):
            ticks = column.view(pa.int64() if kind.bit_width == 64 else pa.int32())
            seconds = ticks.to_numpy(zero_copy_only=False) / _TICKS[kind.unit]
            return pa.array(self.from_seconds(seconds))
        try:
            return pa.array(self._from_text(column.cast(pa.string()), missing))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise InputError(f"{self.piece.place(0, self.number)}: {kind} is no number.") from None

    def from_seconds(self, seconds: Floats) -> Floats:
        """Clock times carry their own unit, whatever the column's other values have."""
        unit = self.options.unit
        if (self.role != "times" or unit == "log") and (timed := ~np.isnan(seconds)).any():
            wanted = "logarithm" if self.role == "times" else "number"
            place = self.piece.place(int(np.argmax(timed)), self.number)
            raise InputError(f"{place}: this is a clock time, and not a {wanted}.")
        return seconds * {"ms": 1000, "min": 1 / 60}.get(unit, 1)

    def _refuse(self, column: Any, wrong: Any, reason: str) -> NoReturn:
        row = int(np.argmax(wrong))
        raise InputError(
            f"{self.piece.place(row, self.number)}: {column[row].as_py()[:40]!r} {reason}"
        )

    def with_points(self, column: Any, text: Any) -> Any:
        """The text with decimal points. Marks that may group thousands are never guessed at."""
        import pyarrow.compute as pc

        def like(pattern: str) -> Array:
            return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)

        # Spaces and apostrophes can only group.
        spaced = like(f"^-?[1-9]\\d{{0,2}}({_SPACER}\\d{{3}})+([.,]\\d*)?$")
        if spaced.any():
            text = pc.if_else(spaced, pc.replace_substring_regex(text, _SPACER, ""), text)
        decimal = self.options.decimal
        commas = like(r"\d,\d")
        if decimal is None and commas.any() and self.piece.plan.delimiter != ";":
            with_both = like(r"^[1-9]\d{0,2}(,\d{3})+\.\d+$")  # as 1,250.5, which is in no doubt
            decimal = None if (commas & ~with_both).any() else "."
        if decimal is None and commas.any():
            grouped = like(r"^[1-9]\d{0,2}(,\d{3})+(\.\d*)?$")
            doubtful = like(r"^[1-9]\d{0,2}(\.\d{3})+(,\d*)?$")
            if self.piece.plan.delimiter != ";" and not (commas & ~grouped).any():
                doubtful = grouped
            if doubtful.any():
                self._refuse(column, doubtful, MAY_GROUP)
        elif decimal is not None:
            group = r"\." if decimal == "," else ","
            grouped = like(rf"^-?[1-9]\d{{0,2}}({group}\d{{3}})+([{decimal}]\d*)?$")
            text = pc.if_else(grouped, pc.replace_substring_regex(text, group, ""), text)
        return text if decimal == "." else pc.replace_substring(text, ",", ".")

    def _check_points(self, text: Any) -> None:
        """For text in a workbook or frame. A text file is judged as it is parsed."""
        import pyarrow.compute as pc

        for amounts in amounts_of(self.piece.plan):
            if self.number in amounts.columns:
                cells = text.filter(pc.not_equal(text, ""))[:_PROBED_CELLS].to_pylist()
                if doubtful := amounts.doubtful(cells):
                    self._refuse(text, pc.equal(text, doubtful), MAY_GROUP)

    def _from_text(self, column: Any, missing: Counter[str]) -> Floats:
        import pyarrow.compute as pc

        text = pc.utf8_lower(pc.utf8_trim_whitespace(column.fill_null("")))
        for code in self.codes:
            coded = pc.equal(text, code.lower())
            missing[f"{self.role} coded {code}"] += coded.true_count
            missing[f"empty {self.role}"] -= coded.true_count
            text = pc.if_else(coded, "", text)
        text = pc.if_else(pc.is_in(text, pa.array([blank.lower() for blank in BLANKS])), "", text)
        if not (self.options.decimal or self.piece.plan.delimiter):
            self._check_points(text)
        if self.options.decimal != ",":
            with suppress(pa.ArrowInvalid):  # Plain numbers need none of the patterns below.
                plain = pc.if_else(pc.equal(text, ""), None, text).cast(pa.float64())
                return plain.to_numpy(zero_copy_only=False)
        for word, digit in (("true", "1"), ("false", "0")) if self.role == "responses" else ():
            text = pc.if_else(pc.equal(text, word), digit, text)
        text = self.with_points(column, pc.replace_substring(text, "−", "-"))
        plain = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None)
        numbers = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
        unread = np.isnan(numbers) & pc.not_equal(text, "").to_numpy(zero_copy_only=False)
        if unread.any() and self.role == "times" and self.options.unit != "log":
            clock = pc.extract_regex(text, _CLOCK)
            parts = (pc.utf8_lpad(part, 1, "0").cast(pa.float64()) for part in clock.flatten())
            seconds = sum(
                factor * part.to_numpy(zero_copy_only=False)
                for factor, part in zip(_SECONDS.values(), parts, strict=True)
            )
            numbers = np.where(unread, self.from_seconds(np.round(seconds, 9)), numbers)
            unread &= np.isnan(numbers)
        if unread.any():
            remedy = f" If it marks a missing value, pass it to --missing-{self.role}."
            if self.role == "responses":
                remedy += " If responses are the chosen options, pass their answers as --key."
            self._refuse(
                column, unread, "is not a number." + (remedy if self.role != "other" else "")
            )
        return numbers


def plainly_spelt(piece: Piece, number: int, text: Any) -> Any:
    """A column that may hold labels, with its numbers as a program would write them."""
    import pyarrow.compute as pc

    plan = piece.plan
    # Outside a text file, a cell with only a point may have been stored as a number.
    marks = "[^0-9+-]" if plan.delimiter and plan.options.decimal == "," else "[^0-9.+-]"
    marked = pc.match_substring_regex(text, marks)
    if not marked.true_count:
        return text
    marked = pc.and_(marked, pc.match_substring_regex(text, _WITH_MARKS))
    if not (plan.decimal_commas or plan.options.decimal):  # 1,3 may be two ticked boxes.
        marked = pc.and_not(marked, pc.match_substring(text, ","))
    numbers = pc.replace_substring(pc.if_else(marked, text, "").fill_null(""), "−", "-")
    return pc.if_else(marked, _Column(piece, number, "other", []).with_points(text, numbers), text)


def split_codes(codes: list[str]) -> tuple[dict[str, float], list[str]]:
    numeric = {}
    for code in codes:
        with suppress(ValueError):
            numeric[code] = float(code.replace(",", "."))
    return numeric, [code for code in codes if code not in numeric]


def read_numbers(
    piece: Piece,
    batch: Any,
    columns: list[int],
    role: str = "other",
    missing: Counter[str] | None = None,
) -> Array:
    """Rows by columns, with NaN for missing. `missing` counts the codes that were replaced."""
    missing = Counter() if missing is None else missing
    numeric, words = split_codes(getattr(piece.plan.options, f"missing_{role}", []))
    arrays = batch.select(list(map(str, columns))).columns
    for index, array in enumerate(arrays):
        if not _is_number(array.type) or array.type == pa.float16():
            arrays[index] = _Column(piece, columns[index], role, words).convert(array, missing)
    chosen = pa.RecordBatch.from_arrays(arrays, [""] * len(arrays))
    numbers = chosen.to_tensor(null_to_nan=True, row_major=False).to_numpy()
    missing[f"empty {role}"] += int(np.count_nonzero(np.isnan(numbers)))
    for code, value in numeric.items():
        coded = numbers == value
        if (single := float(np.float32(value))) != value:  # as a column of float32 holds it
            coded |= numbers == single
        missing[f"{role} coded {code}"] += int(np.count_nonzero(coded))
        numbers[coded] = np.nan
    for index, column in enumerate(columns) if role == "times" and piece.plan.tick_seconds else ():
        if tick := piece.plan.tick_seconds.get(column):
            seconds = numbers[:, index] * tick
            numbers[:, index] = _Column(piece, column, role, words).from_seconds(seconds)
    return numbers


def checked_measure(
    piece: Piece, numbers: Array, kind: Kind, place: values.Place, missing: Counter[str]
) -> Array:
    """Times in seconds, or response codes."""
    cells, unit = Cells.dense(numbers), piece.plan.options.unit
    if kind == "responses":
        return values.as_responses(cells, place).values
    times = to_seconds(numbers, unit)
    lowest = np.fmin.reduce(times, axis=None, initial=np.inf)
    if lowest < 0 and piece.plan.options.negative_times == "missing":
        missing["negative times"] += int(np.count_nonzero(times < 0))
        times, lowest = np.where(times < 0, np.nan, times), 0
    if lowest < 0 or np.fmax.reduce(times, axis=None, initial=0) == np.inf:
        values.refuse_times(cells, place, times, piece.plan.count_negatives)
    if lowest == 0:
        missing["zero times"] += int(np.count_nonzero(times == 0))
    return times
