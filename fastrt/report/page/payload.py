"""The listings and figures of a page, as the JSON that `payload.js` reads."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from fastrt.charts.spec import Chart, Labels, Mark, Values
from fastrt.report.document import Column, Figure, Inset, Listing, Reason
from fastrt.report.page.encoding import encoded, encoded_numbers
from fastrt.runtime.arrays import Array

_DIGITS = 6
# The charts of all persons or items are the bulk of a page, and a pixel needs no more than this.
_BULK, _BULK_DIGITS = 20_000, 3


class Payload:
    """The templates add each part as they write its HTML, which keeps the number returned.

    Parts name their arrays by number too, and equal arrays are stored once.
    """

    def __init__(self) -> None:
        self._parts: list[dict[str, Any]] = []
        self._arrays: dict[str, int] = {}
        # Holding an array keeps another from taking its id.
        self._seen: dict[tuple[int, int], tuple[Any, int]] = {}

    def figure(self, figure: Figure) -> int:
        charts = [self._chart(chart) for chart in figure.charts]
        return self._add(charts=charts, shown=self._optional(figure.shown))

    def inset(self, inset: Inset) -> int:
        columns = [self._column(column) for column in inset.columns]
        return self._add(columns=columns, starts=self._array(inset.starts))

    def listing(self, listing: Listing) -> int:
        return self._add(
            columns=[self._column(column) for column in listing.columns],
            reasons=[self._reason(reason) for reason in listing.reasons],
        )

    def json(self) -> str:
        arrays = ",\n".join(self._arrays)
        return f'{{"parts":{encoded(self._parts)},\n"arrays":[\n{arrays}]}}'

    @staticmethod
    def rows(listing: Listing) -> int:
        names = listing.columns[0].values
        return len(names.codes if isinstance(names, Labels) else names)

    def _add(self, **part: Any) -> int:
        self._parts.append(part)
        return len(self._parts) - 1

    def _array(self, values: Array | Sequence[str], digits: int = _DIGITS) -> int:
        key = (id(values), digits)
        if key not in self._seen:
            if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
                text = encoded_numbers(values, digits)
            else:
                text = encoded(list(values))
            self._seen[key] = (values, self._arrays.setdefault(text, len(self._arrays)))
        return self._seen[key][1]

    def _optional(self, values: Array | None) -> int | None:
        return None if values is None else self._array(values)

    def _values(self, values: Values | Sequence[str], digits: int = _DIGITS) -> dict[str, int]:
        if isinstance(values, Labels):
            return {"array": self._array(values.codes), "names": self._array(values.names)}
        return {"array": self._array(values, digits)}

    def _column(self, column: Column) -> dict[str, Any]:
        links = None
        if column.links is not None:
            listing, rows = column.links
            links = {"listing": listing, "rows": self._array(rows)}
        return {
            "name": column.name,
            "values": self._values(column.values),
            "format": column.format,
            "shown": column.shown,
            "links": links,
        }

    def _reason(self, reason: Reason) -> dict[str, Any]:
        rows = np.flatnonzero(reason.rows)
        details = [reason.details[row] for row in rows.tolist()] if len(reason.details) else []
        return {
            "name": reason.name,
            "title": reason.title,
            "rows": self._array(rows),
            "details": self._array(details),
        }

    def _chart(self, chart: Chart) -> dict[str, Any]:
        marks = [self._mark(mark) for mark in chart.marks]
        return {"x": asdict(chart.x), "y": asdict(chart.y), "strip": chart.strip, "marks": marks}

    def _mark(self, mark: Mark) -> dict[str, Any]:
        starts = mark.frame.starts
        digits = _BULK_DIGITS if starts is not None and starts[-1] > _BULK else _DIGITS

        def column(name: str | None) -> dict[str, int] | None:
            return None if name is None else self._values(mark.frame.columns[name], digits)

        channels = ("x", "y", "y2", "series", "apart", "size")
        return {
            "kind": mark.kind,
            "starts": self._optional(starts),
            "channels": {channel: column(getattr(mark, channel)) for channel in channels},
            "tips": [{"label": name, "values": column(name)} for name in mark.tips],
            "label": mark.label,
            "look": mark.look,
            "looks": list(mark.looks),
            "width": mark.width,
        }
