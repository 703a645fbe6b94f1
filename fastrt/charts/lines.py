"""The commonest mark: a line through points of its own."""

from fastrt.charts.spec import Axis, Frame, Look, Mark
from fastrt.runtime.arrays import Array


def line(x: Axis, y: Axis, across: Array, up: Array, label: str = "", look: Look = 0) -> Mark:
    """Its columns are named as the axes are."""
    frame = Frame({x.title: across, y.title: up})
    return Mark("line", frame, x.title, y.title, label=label, look=look, tips=[x.title, y.title])
