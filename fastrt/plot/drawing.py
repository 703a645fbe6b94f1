"""A `Chart`, drawn with matplotlib."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import AxLine
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from fastrt.charts.spec import Axis, Chart, Labels, Look, Mark, MarkKind
from fastrt.plot.lettering import fitted, legend, lettered, width_in_points
from fastrt.runtime.arrays import Floats, Ints

# Okabe and Ito's palette.
COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7")
_LINES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))
_MARKERS = "os^Dv"
_NAMED_COLOURS = {"faint": "#9a9a9a", "alert": COLOURS[2]}
_FAINT_FILL = "#d4d4d4"
_STRIP_HEIGHT = 0.4  # of the usual figure's


def style(series: int) -> dict[str, Any]:
    return {"color": COLOURS[series % 5], "linestyle": _LINES[series % 5], "linewidth": 1.8}


class _Series(NamedTuple):
    """The rows of a mark that look alike."""

    mark: Mark
    rows: Ints
    look: Look
    label: str | None

    def column(self, name: str | None) -> Floats:
        """Text stands at its code."""
        values = self.mark.frame.columns[name or ""]
        if isinstance(values, Labels):
            return np.where(values.codes < 0, np.nan, values.codes)[self.rows]
        return np.asarray(values[self.rows], float)

    @property
    def x(self) -> Floats:
        return self.column(self.mark.x)

    @property
    def y(self) -> Floats:
        return self.column(self.mark.y)

    @property
    def y2(self) -> Floats:
        return np.zeros(len(self.rows)) if self.mark.y2 is None else self.column(self.mark.y2)

    @property
    def colour(self) -> str:
        return _NAMED_COLOURS[self.look] if isinstance(self.look, str) else COLOURS[self.look % 5]

    @property
    def stroke(self) -> dict[str, Any]:
        dashes = "-" if isinstance(self.look, str) else _LINES[self.look % 5]
        return {"color": self.colour, "linestyle": dashes, "label": self.label}


def _length(mark: Mark) -> int:
    for values in mark.frame.columns.values():
        return len(values.codes if isinstance(values, Labels) else values)
    return 0


def _shown(label: str) -> str | None:
    """matplotlib hides a label that starts with an underscore."""
    return f" {label}" if label.startswith("_") else label or None


def _series(mark: Mark) -> Iterator[_Series]:
    if mark.series is None:
        if _length(mark) or mark.kind == "diagonal":
            yield _Series(mark, np.arange(_length(mark)), mark.look, _shown(mark.label))
        return
    labels = mark.frame.columns[mark.series]
    assert isinstance(labels, Labels)
    for turn, code in enumerate(np.unique(labels.codes[labels.codes >= 0]).tolist()):
        look = mark.looks[code] if mark.looks else turn
        yield _Series(mark, np.flatnonzero(labels.codes == code), look, _shown(labels.names[code]))


def _line(ax: Axes, series: _Series) -> None:
    points, look = np.column_stack([series.x, series.y]), series.look
    width = 0.8 if look == "faint" else 1.8
    if series.mark.apart is not None:
        keys = series.column(series.mark.apart)
        order = np.argsort(keys, kind="stable")
        curves = np.split(points[order], np.flatnonzero(np.diff(keys[order])) + 1)
        alpha = 0.5 if look == "faint" else 1.0
        ax.add_collection(LineCollection(curves, linewidth=width, alpha=alpha, **series.stroke))
        return
    # Styles come round again after five, so later lines get markers.
    later = isinstance(look, int) and look >= 5
    marker = _MARKERS[(int(look) // 5 - 1) % 5] if later else None
    width = min(width, 1.0) if len(points) > 100 else width
    ax.plot(*points.T, linewidth=width, marker=marker, markevery=8, markersize=4, **series.stroke)


def _points(ax: Axes, series: _Series) -> None:
    mark, look, rows = series.mark, series.look, _length(series.mark)
    size: Any = 28 if rows < 60 else 12 if rows < 1000 else 6
    looks: dict[str, Any] = {"color": series.colour, "linewidths": 0}
    if mark.size is not None:
        size, looks["alpha"] = min(size, 14) * series.column(mark.size), 0.5
    if look == "alert":
        size, looks = 1.5 * size, looks | {"marker": "x", "linewidths": 1.3}
    elif isinstance(look, int) and look and (mark.size is None or mark.series):
        hollow = {"marker": _MARKERS[look % 5], "facecolors": "none", "edgecolors": series.colour}
        size, looks = 1.5 * size, hollow | {"linewidths": 1.2}
    ax.scatter(series.x, series.y, size, label=series.label, zorder=3, **looks)


def _ranges(ax: Axes, series: _Series) -> None:
    ax.vlines(series.x, series.y, series.y2, series.colour, linewidth=1.0, label=series.label or "")


def _fill(series: _Series, alpha: float) -> dict[str, Any]:
    faint = series.look == "faint"
    colours = {"color": _FAINT_FILL} if faint else {"color": series.colour, "alpha": alpha}
    return colours | {"linewidth": 0, "label": series.label}


def _bars(ax: Axes, series: _Series) -> None:
    """One patch of steps, which leaves no seams between bars that touch."""
    known, half = np.isfinite(series.x + series.y + series.y2), series.mark.width / 2
    if not known.any():
        return
    x = series.x[known]
    edges = np.unique(np.concatenate([x - half, x + half]))
    edges = edges[np.diff(edges, prepend=-np.inf) > 1e-4 * half]
    top, bottom = np.full((2, len(edges) - 1), np.nan)
    steps = np.searchsorted(edges, x) - 1
    top[steps], bottom[steps] = series.y[known], series.y2[known]
    baseline = 0 if series.mark.y2 is None else bottom
    alpha = 0.6 if series.mark.series else 0.9
    patch = ax.stairs(top, edges, baseline=baseline, fill=True, **_fill(series, alpha))
    if series.mark.y2 is not None:
        patch.sticky_edges.y.clear()


def _area(ax: Axes, series: _Series) -> None:
    ax.fill_between(series.x, series.y, series.y2, **_fill(series, 0.2))


def _rules(ax: Axes, series: _Series) -> None:
    upright = series.mark.kind == "x_rules"
    rule, values = (ax.axvline, series.x) if upright else (ax.axhline, series.y)
    stroke = series.stroke
    for value in values[np.isfinite(values)]:
        rule(value, linewidth=0.9, **stroke)
        stroke["label"] = None


def _x_spans(ax: Axes, series: _Series) -> None:
    width, across = series.mark.width, ax.get_xaxis_transform()
    spans = [(x - width / 2, width) for x in series.x[np.isfinite(series.x)]]
    ax.broken_barh(spans, (0, 1), transform=across, antialiased=False, **_fill(series, 0.18))


def _diagonal(ax: Axes, series: _Series) -> None:
    """Unlike `axline`, this leaves the limits to the data."""
    ax.add_artist(AxLine((1, 1), (2, 2), None, linewidth=0.8, **series.stroke))


_DRAWERS: dict[MarkKind, Callable[[Axes, _Series], None]] = {
    "line": _line,
    "points": _points,
    "ranges": _ranges,
    "bars": _bars,
    "area": _area,
    "x_rules": _rules,
    "y_rules": _rules,
    "x_spans": _x_spans,
    "diagonal": _diagonal,
}


def _ticks(ax: Axes, side: str, axis: Axis, chart: Chart) -> None:
    scale = ax.xaxis if side == "x" else ax.yaxis
    columns = (mark.frame.columns.get(getattr(mark, side)) for mark in chart.marks)
    if labels := next((own for own in columns if isinstance(own, Labels)), None):
        codes = np.unique(labels.codes[labels.codes >= 0])
        room = width_in_points(ax) / (max(len(codes), 1) if side == "x" else 3)
        scale.set_ticks(codes)
        names = [lettered(labels.names[code]) for code in codes]
        ticks = scale.set_ticklabels([fitted(*name, room) for name in names], parse_math=False)
        for tick, (_, font) in zip(ticks, names, strict=True):
            tick.set_fontproperties(font)
    elif axis.log:
        low, high = scale.get_view_interval()
        steps = (1,) if high > 1000 * low else (1, 2, 5) if high > 6 * low else range(1, 10)
        scale.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
        scale.set_major_formatter(StrMethodFormatter("{x:g}"))
    elif axis.whole:
        scale.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    title, font = lettered(axis.title, scale.label.get_fontsize())
    scale.set_label_text(title, fontproperties=font, parse_math=False)


def _new_axes(strip: bool) -> Axes:
    from matplotlib import pyplot

    width, height = rcParams["figure.figsize"]
    size = width, height * (_STRIP_HEIGHT if strip else 1)
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def draw(chart: Chart, ax: Axes | None = None) -> Axes:
    """Draw on these axes, or on new ones. Of a chart of many members, pass `chart.member(m)`."""
    ax = _new_axes(chart.strip) if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    sides = {"x": chart.x, "y": chart.y}
    ax.set(**{f"{side}scale": "log" for side, axis in sides.items() if axis.log})
    for mark in chart.marks:
        for series in _series(mark):
            _DRAWERS[mark.kind](ax, series)
    ax.autoscale_view()
    for side, axis in sides.items():
        if axis.limits != (None, None):
            ax.set(**{f"{side}lim": axis.limits})
        _ticks(ax, side, axis, chart)
    legend(ax)
    return ax
