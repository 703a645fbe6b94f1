"""`item_dif` and its tables."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from fastrt.data.core import Data
from fastrt.data.results import Table, immutable
from fastrt.errors import InputError, counted, listing
from fastrt.io.inputs import scorable
from fastrt.item_checks.dif.contrasts import FEWEST_ANSWERS, Agreement
from fastrt.item_checks.dif.groups import Groups, find_groups
from fastrt.item_checks.dif.responses import ResponseDif
from fastrt.item_checks.dif.times import LEAST_LOG_SPREAD, LEAST_LOG_TIME, time_dif
from fastrt.item_checks.dif.verdicts import Verdict, compared
from fastrt.item_checks.tables import sitting
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array, Bools
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.threads import serial_blas

_OTHERS = "(others)"
_GROUPS_DESCRIBED = 8


@immutable
class DifTable(Table):
    """One row for each item. `by_group` has one for each item and each group that was tested."""

    by_group: Table
    reference: str | None  # None if each group was compared with the others


class _Part(NamedTuple):
    """What one measure adds. Columns run over the bank's items, and cells over groups too."""

    columns: dict[str, Array]
    cells: dict[str, Array]
    notes: list[str]


def _in_bank(values: Array, used: Bools) -> Array:
    blank = {"b": False, "O": ""}.get(values.dtype.kind, np.nan)
    whole = np.full((*values.shape[:-1], len(used)), blank, values.dtype)
    whole[..., used] = values
    return whole


def _part(
    verdict: Verdict, found: Agreement, groups: Groups, names: tuple[str, str, str], good: int
) -> _Part:
    """`names` has the columns' prefix and the two sizes. `good` is the sign that favours."""
    (prefix, size, other_size), uniform, other = names, verdict.uniform, verdict.nonuniform
    labels, tested = np.array(groups.names, object), np.isfinite(verdict.p)
    against = _OTHERS if groups.reference is None else groups.names[groups.reference]
    favoured = np.where(good * uniform.size > 0, labels[uniform.group], against)
    columns = {
        f"{prefix}dif_flag": verdict.flag,
        f"{prefix}dif_class": verdict.classes,
        f"{prefix}dif_p": verdict.p,
        f"{prefix}favours": np.where(uniform.flag, favoured, ""),
        f"{prefix}group": np.where(tested, labels[uniform.group], ""),
        size: uniform.size + 0.0,  # no negative zero
        f"{size}_se": uniform.error,
        f"{prefix}uniform_p": uniform.p,
        f"{prefix}nonuniform_group": np.where(tested, labels[other.group], ""),
        other_size: other.size + 0.0,
        f"{prefix}nonuniform_p": other.p,
    }
    cells: dict[str, Array] = {}
    for name, own in ((size, uniform.cells), (other_size, other.cells)):
        error = np.where(np.isnan(own.size), np.nan, np.sqrt(own.variance))
        cells |= {name: own.size, f"{name}_se": error, f"{name}_p": 2 * ndtr(-np.abs(own.z))}
    kind, notes = "times" if prefix else "responses", []
    untested = np.isfinite(uniform.cells.size).sum(axis=1) == 0
    if groups.reference is not None:
        untested[groups.reference] = False
    if untested.any():
        notes.append(
            f"Not compared on {kind}, which takes three items with {FEWEST_ANSWERS} {kind} on each "
            f"side: {counted(untested.sum(), 'group')}, {listing(labels[untested])}."
        )
    if found.unclear.any():
        notes.append(
            f"On {kind}, no clear majority of the items agrees about "
            f"{listing(labels[found.unclear])}. DIF is measured from the largest set that does, "
            "and the others may be the fair ones."
        )
    return _Part(columns, cells, notes)


def _responses(blocks: Blocks[Data], bank: ItemBank, groups: Groups) -> _Part:
    found = ResponseDif(blocks, bank, groups)
    both = compared(found.agreement, groups.reference)
    verdict = Verdict.of(both, (found.least, found.least), groups.reference)
    part = _part(verdict, found.agreement, groups, ("", "logit_gap", "slope_gap"), 1)
    part.columns["score_gap"] = found.score_gaps(verdict.uniform.group, verdict.uniform.size)
    if len(groups.names) <= _GROUPS_DESCRIBED:
        origin, unit = bank.population.prior
        described = [
            f"{groups.names[group]!r} {origin + unit * found.mean[group]:z.2f} "
            f"({unit * found.sd[group]:.2f})"
            for group in np.flatnonzero(found.persons >= FEWEST_ANSWERS)
        ]
        if described:
            part.notes.append(f"Mean (SD) of ability, apart from DIF: {', '.join(described)}.")
    columns, cells = ({k: _in_bank(v, found.used) for k, v in own.items()} for own in part[:2])
    return _Part(columns, cells, part.notes)


def _times(blocks: Blocks[Data], bank: ItemBank, groups: Groups) -> _Part:
    found = time_dif(blocks, bank, groups)
    both = found.contrasts(groups.reference)
    verdict = Verdict.of(both, (LEAST_LOG_TIME, LEAST_LOG_SPREAD), groups.reference)
    return _part(verdict, found.length, groups, ("time_", "log_time_gap", "log_spread_gap"), -1)


def _by_group(cells: dict[str, Array], bank: ItemBank, groups: Groups) -> Table:
    items, members = np.isfinite(list(cells.values())).sum(axis=0).T.nonzero()
    columns = {name: own[members, items] for name, own in cells.items()}
    labels = {
        "item": np.array(bank.names, object)[items],
        "group": np.array(groups.names, object)[members],
    }
    return Table(labels | columns, ["DIF by item and group. P-values are for one comparison each."])


@serial_blas
def dif_table(blocks: Blocks[Data], bank: ItemBank, reference: Any = None) -> DifTable:
    kinds = [k for k in next(iter(blocks.map(scorable, bank)))[::-1] if not bank.unused(k).all()]
    if not kinds:
        raise InputError("All of the bank's items are set aside.")
    groups, names = find_groups(blocks, kinds[0], bank, reference), np.array(bank.names)
    reference = None if groups.reference is None else groups.names[groups.reference]
    against = "the others" if reference is None else repr(reference)
    notes = [f"DIF among {counted(len(groups.names), 'group')}, each against {against}."]
    if groups.ungrouped:
        notes.append(f"Without a group, and so left out: {counted(groups.ungrouped, 'person')}.")
    columns, cells = dict[str, Any](item=bank.names), dict[str, Array]()
    for kind in kinds:
        with np.errstate(divide="ignore", invalid="ignore"):
            part = (_times if kind == "times" else _responses)(blocks, bank, groups)
        prefix = "time_" * (kind == "times")
        flag, tested = (
            part.columns[f"{prefix}dif_flag"],
            np.isfinite(part.columns[f"{prefix}dif_p"]),
        )
        flagged = f": {listing(names[flag])}" if flag.any() else ""
        notes.append(
            f"{kind.capitalize()}: {tested.sum():,} of {counted(len(bank), 'item')} had enough to "
            f"test; {flag.sum():,} flagged{flagged}."
        )
        columns.setdefault("dif_flag", flag)
        columns, cells, notes = columns | part.columns, cells | part.cells, notes + part.notes
    return DifTable(columns, notes, _by_group(cells, bank, groups), reference)


def item_dif(data: Any, bank: ItemBank, *, reference: Any = None, **options: Any) -> DifTable:
    """Items that work differently for groups, among persons of equal ability or speed.

    `dif_flag` marks DIF in responses that is significant and large enough to matter, and
    `time_dif_flag` the same in times. With times alone, the two are equal. Each group is compared
    with the `reference`; by default with the first of two groups, or with the others of many.
    `data` and `options` are as in `calibrate`, and must give a `group`.
    """
    return dif_table(sitting(data, bank, options), bank, reference)
