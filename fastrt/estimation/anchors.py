"""Anchors that have drifted since their bank was calibrated, in either model.

The sitting is calibrated without anchors. Each anchor then has its own reading of the link between
the two scales, and those that disagree with a clear majority are freed.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fastrt.data.checks.stops import wanted
from fastrt.errors import InputError, counted, listing
from fastrt.estimation.diagnosis import linked_parts
from fastrt.estimation.sample import Sample
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Bools, Floats, Ints

_LEVEL = 0.01  # the chance that sampling error frees any sound anchor, in one comparison
# A majority is clear if it has this many anchors, and this share of those that could dissent.
_FEWEST_AGREEING, _CLEAR_SHARE = 3, 0.6
_CANDIDATES = 201


class Readings(NamedTuple):
    """By item, an estimate of one constant of the link; NaN where the item has none."""

    values: Floats
    errors: Floats
    least: Floats  # the smallest departure that matters in practice


class Consensus(NamedTuple):
    value: float
    error: float
    dissenting: Bools  # by item
    clear: bool


class Anchoring(NamedTuple):
    bank: ItemBank
    rows: Ints  # where each of the sample's items stands in it, or −1 where it is free
    freed: list[str]

    def values(self, *fields: str) -> Floats:
        """Fields by the sample's items; NaN where an item is free, or the bank lacks the field."""
        columns = (getattr(self.bank, field) for field in fields)
        found = [np.full(len(self.bank), np.nan) if own is None else own for own in columns]
        return np.where(self.rows < 0, np.nan, np.array(found)[:, self.rows])

    def notes(self, model: str) -> list[str]:
        if not self.freed:
            return []
        return [
            f"Freed {counted(len(self.freed), 'anchor')} of the {model} that drifted from the "
            f"others, to estimate afresh: {listing(self.freed, 50)}."
        ]


Comparison = Callable[[Sample, Anchoring], list[Consensus]]


def consensus(readings: Readings) -> Consensus:
    """The value that most readings agree on, and those that are clearly away from it."""
    known = np.isfinite(readings.values + readings.errors + readings.least)
    dissenting = np.zeros(len(known), bool)
    if not known.any():
        return Consensus(np.nan, np.nan, dissenting, True)
    values, errors, least = np.array(readings)[:, known]
    critical = -NormalDist().inv_cdf(_LEVEL / (2 * len(values)))
    # Start from the tightest cluster: a mean, and even a median, leans towards the drifted.
    reach = 0.7 * np.maximum(critical * errors, least)
    candidates = np.sort(values)
    if len(values) > _CANDIDATES:
        candidates = candidates[np.linspace(0, len(values) - 1, _CANDIDATES).round().astype(int)]
    losses = np.minimum(((values - candidates[:, None]) / reach) ** 2, 1).sum(axis=1)
    value = candidates[losses.argmin()]
    away = np.abs(values - value) > reach
    weights = 1 / (errors**2 + (least / 4) ** 2)
    for _ in range(2):
        shares = np.where(away, 0, weights) / weights[~away].sum()
        value, error = shares.dot(values), float(np.linalg.norm(shares * errors))
        tolerance = np.maximum(critical * np.hypot(errors, error), least)
        away = np.abs(values - value) > tolerance
        if away.all():
            break
    dissenting[known] = away
    if not away.any():
        return Consensus(value, error, dissenting, True)
    # An anchor too vague to tell the two sides apart supports neither.
    agreeing = np.count_nonzero(~away & (reach < np.median(np.abs(values - value)[away])))
    clear = agreeing >= max(_FEWEST_AGREEING, _CLEAR_SHARE * (agreeing + away.sum()))
    return Consensus(value, error, dissenting, bool(clear))


def _compared(sample: Sample, given: Anchoring, compare: Comparison) -> Iterator[Consensus]:
    """Sets of items that no person links have no common scale, so each is checked alone."""
    held = given.rows >= 0
    parts = linked_parts(sample.blocks, sample.kind, len(held))
    for part in np.flatnonzero(np.bincount(parts[held]) > 1):
        own = parts == part
        # Data too few to be calibrated alone cannot contradict their anchors.
        with suppress(InputError):
            takers = sample if own.all() else sample.takers_of(own)
            yield from compare(takers, given._replace(rows=np.where(own, given.rows, -1)))


def sound_anchors(sample: Sample, anchors: ItemBank, compare: Comparison) -> Anchoring:
    """`compare` sets a free calibration against the anchors' values and standard errors."""
    given = Anchoring(anchors, sample.anchor_rows(anchors), [])
    held = given.rows >= 0
    if not (wanted("anchors", sample.as_is) and (found := list(_compared(sample, given, compare)))):
        return given
    drifted = np.any([one.dissenting for one in found], axis=0)
    freed = [sample.names[item] for item in np.flatnonzero(drifted)]
    if not all(one.clear for one in found):
        rest = [sample.names[item] for item in np.flatnonzero(held & ~drifted)]
        raise InputError(
            f"The anchors disagree about the scale of the {sample.kind}, and no clear majority "
            f"tells which have drifted: {listing(freed)} against {listing(rest)}. Give only the "
            "anchors that you trust, or keep them all as they are with --as-is anchors "
            "(as_is='anchors' in Python)."
        )
    return Anchoring(anchors, np.where(drifted, -1, given.rows), freed)
