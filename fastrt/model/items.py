"""A test's items as kernels take them: each item's formula, and a row for each of its outcomes.

Parameters stand in a matrix of `values`, items by (slope, steps, extras), padded with zeros.
"""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastrt.model.families import FAMILIES
from fastrt.runtime.arrays import Floats, Ints, frozen


class Shape(NamedTuple):
    """What the items of one family with one number of scores have in common."""

    model: str
    scores: int


class Formula(NamedTuple):
    """P(score) = Π sum ^ powers[sum, score], where a sum adds sign·exp(form·values) over terms."""

    forms: Floats
    signs: Floats
    lengths: list[int]  # of the sums
    powers: Floats
    shift: Floats  # the change in values that acts as adding 1 to slope·θ
    concave: bool  # in θ, so that posteriors have one peak
    linear: bool  # Σ slope·score is sufficient for θ


@cache
def formula(shape: Shape) -> Formula:
    family = FAMILIES[shape.model]
    size = shape.scores + len(family.extras)
    units: list[Floats] = list(np.eye(size))
    trait, *rest = units
    chances = family.chances(trait, rest[: shape.scores - 1], rest[shape.scores - 1 :])
    sums = list(dict.fromkeys(factor for chance in chances for factor in chance.powers))
    terms = [term for factor in sums for term in factor]
    forms = np.array([term.form or [0.0] * size for term in terms])
    powers = np.array([[chance.powers.get(own, 0) for chance in chances] for own in sums], float)
    lengths = list(map(len, sums))
    on_trait = np.split(forms[:, 0], np.cumsum(lengths)[:-1])
    bent = np.array([np.ptp(own) > 0 for own in on_trait])
    rises = np.array([own[0] for own in on_trait])[~bent] @ powers[~bent]
    return Formula(
        forms=forms,
        signs=np.array([term.sign for term in terms]),
        lengths=lengths,
        powers=powers,
        shift=np.append(0.0, np.linalg.lstsq(forms[:, 1:], forms[:, 0])[0].round(9)),
        concave=bool((powers[bent] <= 0).all()),
        linear=bool(not np.ptp(powers[bent], axis=1).any() and (np.diff(rises) == 1).all()),
    )


class Formulas(NamedTuple):
    """The formulas of all shapes, one below the other, and where each item finds its own."""

    forms: Floats
    signs: Floats
    first_term: Ints  # by sum, and one more
    powers: Floats
    first_sum: Ints  # by item
    last_sum: Ints  # by item; exclusive
    sizes: Ints  # each item's number of values
    # By item, and one more. An item's outcomes are "no answer" and then its scores.
    first_outcome: Ints


def _stacked(matrices: list[Floats]) -> Floats:
    width = max(matrix.shape[1] for matrix in matrices)
    return np.vstack([np.pad(own, ((0, 0), (0, width - own.shape[1]))) for own in matrices])


class Items:
    """Use `items_of`, which remembers recent tests."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        self.shapes = list(dict.fromkeys(shapes))
        numbers = {shape: number for number, shape in enumerate(self.shapes)}
        self.shape_numbers = np.array([numbers[shape] for shape in shapes])
        self._distinct = list(map(formula, self.shapes))
        self.scores = np.array([shape.scores for shape in self.shapes])[self.shape_numbers]
        self.concave = all(own.concave for own in self._distinct)
        self.linear = all(own.linear for own in self._distinct)

    def __len__(self) -> int:
        return len(self.scores)

    @cached_property
    def formulas(self) -> Formulas:
        distinct = self._distinct
        first_sum = np.cumsum([0, *(len(own.lengths) for own in distinct)])
        arrays = (
            _stacked([own.forms for own in distinct]),
            np.concatenate([own.signs for own in distinct]),
            np.cumsum([0, *(length for own in distinct for length in own.lengths)]),
            _stacked([own.powers for own in distinct]),
            first_sum[self.shape_numbers],
            first_sum[self.shape_numbers + 1],
            np.array([len(own.shift) for own in distinct])[self.shape_numbers],
            np.append(0, np.cumsum(self.scores + 1)),
        )
        return Formulas(*map(frozen, arrays))

    @cached_property
    def members(self) -> list[Any]:
        """For each of `shapes`, an index of its items."""
        if len(self.shapes) == 1:
            return [slice(len(self))]
        return [np.flatnonzero(self.shape_numbers == number) for number in range(len(self.shapes))]

    @cached_property
    def outcomes(self) -> Ints:
        """By item and score; "no answer" stands in for the scores that an item lacks."""
        scores = np.arange(self.scores.max())
        own = np.where(scores < self.scores[:, None], scores + 1, 0)
        return frozen(self.formulas.first_outcome[:-1, None] + own)

    @cached_property
    def extras(self) -> dict[str, tuple[Ints, Ints]]:
        """For each extra parameter, the items that have it and its column among their values."""
        columns: dict[str, Ints] = {}
        for number, shape in enumerate(self.shapes):
            for column, extra in enumerate(FAMILIES[shape.model].extras, shape.scores):
                own = columns.setdefault(extra.name, np.zeros(len(self), int))
                own[self.shape_numbers == number] = column
        return {name: (np.flatnonzero(own), own[own > 0]) for name, own in columns.items()}

    @cached_property
    def shifts(self) -> Floats:
        return frozen(_stacked([own.shift[None] for own in self._distinct])[self.shape_numbers])


@lru_cache(maxsize=8)
def items_of(shapes: tuple[Shape, ...]) -> Items:
    return Items(shapes)
