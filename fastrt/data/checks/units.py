"""Files, rows and columns whose times are in another unit than the rest, or than the bank."""

from collections.abc import Collection

import numpy as np

from fastrt.data.checks.sketch import Sketch
from fastrt.data.checks.stops import stop
from fastrt.data.kernels.glance import BIN_WIDTH, BINS
from fastrt.errors import counted, listing
from fastrt.runtime.arrays import Bools, Floats

# In log time. A whole group is never 25 times as fast or slow, and minutes are 60 times off.
# Persons who click through can be, so single rows must come near milliseconds' 1,000 times.
_GROUP_OFF, _ROW_OFF, _FAST_ROW_OFF = 3.2, 5.5, 6.0
_PACES = (np.arange(BINS) + 0.5 - BINS // 2) * BIN_WIDTH
_CONVERT = "Convert them to one unit, and state it with --unit (unit in read)."


def _median(bins: Floats) -> float:
    return float(_PACES[np.searchsorted(bins.cumsum(), bins.sum() / 2)])


def _ratio(gap: float) -> str:
    rounded = float(f"{np.exp(abs(gap)):.1g}")
    return f"about {rounded:,.0f} times {'longer' if gap > 0 else 'shorter'}"


def check_against_bank(sketch: Sketch) -> None:
    for source, bins in sketch.paces.items():
        slow, fast = bins[_PACES > _GROUP_OFF].sum(), bins[_PACES < -_GROUP_OFF].sum()
        if 2 * max(slow, fast) > bins.sum() and (source or slow > fast or sketch.rows >= 5):
            size, remedy = ("longer", "--unit ms") if slow > fast else ("shorter", "--unit min")
            raise stop(
                "units",
                f"Most times in {source or 'the data'} are over 25 times {size} than the bank "
                f"expects. State their unit, as in {remedy} (unit in read). The bank, too, must "
                "have been calibrated with the right --unit.",
            )


def _stop_rows(sketch: Sketch, bins: Floats, off: Bools, centre: float) -> None:
    ends = [row for at in np.flatnonzero(off & (bins > 0)).tolist() for row in sketch.ends[at]]
    first, last = (
        f"row {row.number + 1:,}" if row.person is None else f"person {row.person!r}"
        for row in (min(ends), max(ends))
    )
    place = first if first == last else f"from {first} to {last}"
    raise stop(
        "units",
        f"The times in {counted(bins[off].sum(), 'row')} ({place}) are "
        f"{_ratio(_median(bins * off) - centre)} than the others', as if in another unit. "
        + _CONVERT,
    )


def _follow_the_items(sketch: Sketch, below: float) -> bool:
    """Whether rows faster than `below` take longer on longer items. Clicking through does not."""
    times, fast = sketch.table[1], -sketch.speeds < below
    seen = times > 0
    shared = (seen[fast].sum(axis=0) >= 2) & (seen[~fast].sum(axis=0) >= 2)
    if shared.sum() < 4:
        return False
    own, usual = (np.nanmean(np.log(times[rows][:, shared]), axis=0) for rows in (fast, ~fast))
    own, usual = own - own.mean(), usual - usual.mean()
    slope = own @ usual / max(usual @ usual, 1e-12)
    noise = np.sum((own - slope * usual) ** 2) / (len(own) - 2)
    return bool(slope > 0.6 and slope**2 * (usual @ usual) > 16 * noise)


def check_rows(sketch: Sketch) -> None:
    bins = np.sum(list(sketch.paces.values()), axis=0)
    centre = _median(bins)
    gaps = _PACES - centre
    if not bins[abs(gaps) > _GROUP_OFF].any():
        return
    for source, own in sketch.paces.items():
        gap = _median(own) - _median(bins - own)
        if 3 <= own.sum() <= bins.sum() / 2 and abs(gap) > _GROUP_OFF:
            others = [other for other in sketch.paces if other != source]
            others.sort(key=lambda other: abs(_median(sketch.paces[other]) - centre))
            raise stop(
                "units",
                f"The times in {source} are {_ratio(gap)} than those in "
                f"{others[0]}, as if in "
                f"another unit. {_CONVERT}",
            )
    # Each group must stand apart, and not be the tail of the others.
    group = max(10, 0.02 * bins.sum())
    fast = _GROUP_OFF if _follow_the_items(sketch, centre - _GROUP_OFF) else _FAST_ROW_OFF
    for sign, bound, fewest in (
        (1, _ROW_OFF, 1),
        (1, _GROUP_OFF, group),
        (-1, _FAST_ROW_OFF, max(1, 0.005 * bins.sum())),
        (-1, fast, group),
    ):
        off = sign * gaps > bound
        clearance = 0.6 if bins[off].sum() > 2 else 0.35
        between = bins[(sign * gaps > clearance * bound) & ~off].sum()
        if bins[off].sum() >= max(fewest, 2 * between):
            _stop_rows(sketch, bins, off, centre)


def check_columns(
    sketch: Sketch, ignored: Collection[str] = (), expected: dict[str, float] | None = None
) -> None:
    """`expected` holds a bank's β, NaN for items that it does not use."""
    names, times = sketch.table
    seen = np.count_nonzero(times > 0, axis=0)
    if not len(times):
        return
    gaps = np.log(np.sort(times, axis=0)[seen // 2, np.arange(len(names))])
    if expected is not None:
        gaps -= [expected[name] for name in names]
    used = (seen >= 3) & np.isfinite(gaps) & np.array([name not in ignored for name in names])
    if used.sum() < 2:
        return
    gaps -= np.sort(gaps[used])[(used.sum() - 1) // 2]
    off = used & ((gaps > (_ROW_OFF if expected is None else _GROUP_OFF)) | (gaps < -_ROW_OFF))
    if off.any():
        raise stop(
            "units",
            f"The times of {listing(names[item] for item in np.flatnonzero(off))} are "
            f"{_ratio(gaps[off][0])} than the other items' would suggest, as if in another unit. "
            f"{_CONVERT} Or leave them out with --exclude.",
        )


def describe_scale(beta: Floats) -> list[str]:
    typical = float(np.exp(np.nanmean(beta)))
    if 0.05 < typical < 1000:
        return []
    return [f"A typical item takes {typical:,.3g} seconds. If that is wrong, pass --unit."]
