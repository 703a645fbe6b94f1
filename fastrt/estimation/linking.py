"""Whether a sample's items are on one scale: the stops for booklets and for unlinked groups."""

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.checks.stops import wanted
from fastrt.data.core import Data
from fastrt.errors import InputError, counted, listing
from fastrt.estimation.anchors import Anchoring
from fastrt.estimation.background import Background, membership
from fastrt.estimation.booklet_gaps import Takers, least_gap
from fastrt.estimation.booklets import Booklets, Measure, booklets_of, labels_of
from fastrt.estimation.diagnosis import joined_items, linked_parts, nearly_complete
from fastrt.estimation.sample import Sample
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Bools, Floats, Ints

# Persons are too few to link two sets of items if they are under this many, and under this share.
_FEW_PERSONS, _FEW_SHARE = 30, 0.1
_FEWEST_TAKERS = 10  # of a set of items, for its scale to matter
_TRAITS = {"times": "speed", "responses": "ability"}
_BY_BOOKLET = (
    "pass --group booklet (group='booklet' in read or Data.from_arrays) for a group for each "
    "booklet, or name the column of the groups"
)


def _stop(cause: str, remedy: str = _BY_BOOKLET) -> InputError:
    return InputError(
        f"{cause} If they come from different populations, {remedy}. If they are one population, "
        "as where booklets were assigned at random or by multistage routing, pass --as-is booklets "
        "(as_is='booklets' in Python)."
    )


def _answers_by_part(block: Data, measure: Measure, parts: Ints) -> tuple[Floats, Floats]:
    """By part, its takers, and those of them who also took an item outside it."""
    seen = measure.seen(block)
    answers = seen.matrix(seen.values) @ membership(parts, parts.max() + 1)
    taken = (answers > 0).astype(float)
    counts = block.mass(0)
    return counts @ taken, (counts * (taken.sum(axis=1) > 1)) @ taken


def _chunked_by_part(block: Data, measure: Measure, parts: Ints) -> tuple[Floats]:
    sums = np.zeros((2, parts.max() + 1))
    for rows in block.cells(measure.kind).chunks():
        sums += _answers_by_part(block.take(rows), measure, parts)
    return (sums,)


def _loose_parts(sample: Sample, measure: Measure, found: Booklets) -> tuple[Bools, Floats]:
    """Two or more sets of items that few persons link, as rows, and how many link each; or none."""
    none = np.zeros((0, len(sample.names)), bool), np.zeros(0)
    if len(found.sets) > 1:
        placed = found.numbers >= 0
        counts = (found.probe.mass(0) / found.shares)[placed]
        takers = np.bincount(found.numbers[placed], counts, len(found.sets))
        items = measure.unpacked(found.sets)
        large = items[takers >= min(_FEW_PERSONS, _FEW_SHARE * takers.sum())]
        seen = Cells.dense(large if len(large) > 1 else items)
    else:
        seen = measure.seen(found.probe)
    if not (labels := joined_items(seen)).any():
        return none
    covered = seen.item_sums(seen.values) > 0
    if not (labels[covered] != labels[covered][:1]).any():
        return none
    # The items that the probe leaves out may hold the links, so they make one more part.
    firsts, parts = np.unique(np.where(covered, labels, len(labels)), return_inverse=True)
    takers, linking = sample.blocks.total(_chunked_by_part, measure, parts)[0]
    sizeable = np.flatnonzero((takers >= _FEWEST_TAKERS) & (firsts < len(labels)))
    loose = linking < np.minimum(_FEW_PERSONS, _FEW_SHARE * takers)
    if len(sizeable) < 2 or not loose[sizeable].any():
        return none
    if not loose[sizeable].all():  # The others are linked well, and count as one.
        alone = parts == sizeable[loose[sizeable], None]
        rest = np.isin(parts, sizeable[~loose[sizeable]])
        return np.vstack([alone, rest]), linking[sizeable[loose[sizeable]]]
    return parts == sizeable[:, None], linking[sizeable]


def _check_links(sample: Sample, measure: Measure, found: Booklets, anchored: Bools) -> None:
    parts, linking = _loose_parts(sample, measure, found)
    if not len(parts) or (parts & anchored).any(axis=1).all():
        return
    labels, trait = listing(labels_of(parts, sample.names), 4), _TRAITS[sample.kind]
    doubt = f"so the {sample.kind} cannot tell whether their takers differ in {trait}."
    if linking.min():
        persons = counted(linking.min(), "person")
        raise _stop(f"The booklets of items {labels} are linked by only {persons}, {doubt}")
    raise _stop(
        f"No person links the booklets of items {labels}, {doubt}",
        f"calibrate them apart, or give --anchors in each and {_BY_BOOKLET}",
    )


def _check_gaps(
    sample: Sample, measure: Measure, found: Booklets, anchoring: Anchoring | None
) -> None:
    takers, items = Takers(found, measure), measure.unpacked(found.sets)
    least = least_gap(items)
    # Each kind of evidence counts if all its readings show a gap.
    evidence = [("their common items", [gaps]) for gaps in takers.by_common_items()]
    if anchoring is not None:
        evidence.append(("the anchors", takers.by_anchors(anchoring)))
    for source, readings in evidence:
        if not readings or not all(gaps.clear(least) for gaps in readings):
            continue
        if sample.described:
            regressors = Background(sample.blocks, sample.kind).regressors(found.probe)
            readings = [takers.unexplained(gaps, regressors) for gaps in readings]
        verdicts = [verdict for gaps in readings if (verdict := gaps.clear(least))]
        if len(verdicts) == len(readings):
            low, high, gap = verdicts[len(verdicts) // 2]
            labels = labels_of(items[[low, high]], sample.names)
            raise _stop(
                f"The takers of {len(found.sets):,} booklets differ in {_TRAITS[sample.kind]}"
                f"{', beyond their covariates' * sample.described}: by {source}, those of items "
                f"{labels[1]!r} are about {gap:.1f} SD "
                f"{'faster' if sample.kind == 'times' else 'abler'} than those of {labels[0]!r}."
            )


def _items_by_group(block: Data, measure: Measure, background: Background) -> tuple[Bools]:
    seen = measure.seen(block)
    taken = np.zeros((len(background.groups), len(seen.names)), bool)
    groups, items = np.broadcast_arrays(seen.by_row(background.numbers(block)), seen.items)
    counted_cells = seen.values & seen.by_row(block.mass() > 0)
    taken[groups[counted_cells], items[counted_cells]] = True
    return (taken,)


def check_groups(sample: Sample, measure: Measure, anchored: Bools) -> None:
    """Every group needs a chain of shared items to the others, or to an anchor."""
    whole = measure.usable.all()  # If not, an item that is set aside may be the only link.
    if whole and not linked_parts(sample.blocks, sample.kind, len(sample.names)).any():
        return
    background = Background(sample.blocks, sample.kind)
    taken = sample.blocks.total(_items_by_group, measure, background)[0]
    groups, labels = np.flatnonzero(taken.any(axis=1)), joined_items(Cells.dense(taken))
    parts = labels[taken[groups].argmax(axis=1)]
    adrift = ~np.isin(parts, labels[anchored])
    if len(set(parts)) < 2 or not adrift.any():
        return
    apart = parts == parts[adrift][-1]
    named, others = (
        listing(background.groups[at] for at in groups[own]) for own in (apart, ~apart)
    )
    raise InputError(
        f"The groups {named} share no item with {others}, directly or through other groups, so "
        f"their {_TRAITS[sample.kind]} cannot be compared. Give --anchors among the items of each, "
        "or calibrate them apart. If they are one population, as where booklets were assigned at "
        "random, pass --as-is booklets (as_is='booklets' in Python) in place of --group."
    )


def check_linking(sample: Sample, bank: ItemBank | None) -> None:
    """`bank` holds the anchors. Responses must be scores by now."""
    if sample.complete:
        return
    measure = Measure(sample.kind, sample.usable)
    anchors = None if bank is None else Anchoring(bank, sample.anchor_rows(bank), [])
    anchored = measure.usable & (False if anchors is None else anchors.rows >= 0)
    if sample.grouped:
        check_groups(sample, measure, anchored)
    elif wanted("booklets", sample.as_is):
        if all(sample.blocks.map(nearly_complete, sample.kind)):
            return
        found = booklets_of(sample.blocks, measure, sample.rows)
        if len(found.sets) != 1:
            _check_links(sample, measure, found, anchored)
        if len(found.sets) > 1:
            _check_gaps(sample, measure, found, anchors)
