"""What is left of each time and score once the item and the person's own level are allowed for.

Each measure gives `Standardised` residuals, in which sets of items are sought, and for any one set
each person's `Contrast` of those items with the rest. Items are centred on the sitting itself, so
it does not matter whether the bank has drifted or has absorbed a part of the leak.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.core import Data, Kind
from fastrt.irt.ability import estimate_ability
from fastrt.irt.coding import bank_scores
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array, Bools, Floats, Ints, frozen
from fastrt.timing.censored import expected_times
from fastrt.timing.limits import limits_for
from fastrt.timing.speed import block_speed

_DENSE_FROM = 0.6  # the share of observed cells
_FARTHEST = 3.5  # SDs, at which a time's residual is cut off
_PRIOR_TIMES = 6  # A person's variance is drawn towards 1 as if by this many times.
_PRIOR_PERSONS = 5  # Likewise an item's corrections towards none.
_NEARLY_ALWAYS = 0.96
_LONGEST_LEVER = 1.0  # or a few lucky answers to hard items would look like knowledge
_GUESS = 1 / 8  # of an item's median time
_OFTEN, _LONGEST_GUESS = 0.07, 3  # Who guesses this share may take this many times as long to.
_FEWEST_EACH = 2  # cells on either side of a contrast
_NODES = np.linspace(-5, 5, 201)


class Standardised(NamedTuple):
    """Matrices are persons by items, dense or sparse, with zeros for missing."""

    residuals: Any  # with variance 1; positive is fast or right
    seen: Any
    lever: Floats  # by item, how far a unit of gain moves its residual
    loading: Floats  # by item, how far a unit of the person's own level would

    def rows(self, rows: slice) -> "Standardised":
        return self._replace(residuals=self.residuals[rows], seen=self.seen[rows])


class Contrast(NamedTuple):
    """By person. Speed is in log units, and a share right is the arcsine of its root."""

    value: Floats  # on the marked items, less what the others predict; NaN if they are too few
    variance: Floats
    lever: Floats  # how far a unit of gain moves the value
    level: Floats  # what the other items predict


class Placing(NamedTuple):
    late: float  # the chance that a marked item came after an unmarked one
    in_runs: float  # the correlation of neighbouring items' marks
    share: float  # of the items given that are marked
    fewer: float  # the mean number of marked items or of the others, whichever is less


def bank_rows(cells: Cells, bank: ItemBank, kind: Kind) -> Ints:
    return np.arange(len(bank))[bank.match(cells, kind)]


def _angle(right: Floats, count: Floats) -> Floats:
    """Anscombe's transformation, under which a share right is nearly normal."""
    return np.arcsin(np.sqrt(np.clip((right + 3 / 8) / (count + 3 / 4), 0, 1)))


class Measure:
    """Some persons' cells of one kind. Items are numbered as in `items`, rows of the bank."""

    kind: Kind
    offsets: Floats  # by item, how far this sitting departs from the bank

    def __init__(self, cells: Cells, bank: ItemBank, items: Ints) -> None:
        numbers = np.searchsorted(items, bank_rows(cells, bank, self.kind)).astype(np.int32)
        names = [bank.names[item] for item in items]
        cells = replace(cells, names=names, items=numbers[cells.items])
        usable = ~bank.unused(self.kind)[items]
        self._dense = np.count_nonzero(cells.observed()) >= _DENSE_FROM * cells.rows * len(items)
        self._cells = cells if self._dense else cells.as_sparse()
        self._observed = self._cells.observed() & usable[self._cells.items]
        self.seen = self._matrix(self._observed)
        self._counts = self._cells.row_counts(self._observed)
        self._takers = self._cells.item_sums(self._observed)

    def _matrix(self, values: Array) -> Any:
        cells, values = self._cells, (values * self._observed).astype(np.float32)
        if not cells.sparse:
            return cells.matrix(values).astype(np.float32)
        from scipy.sparse import csr_array

        # Unlike those of `Cells.matrix`, all of these share their small indices.
        indices = frozen(cells.items), cells.starts.astype(np.int32)
        matrix = csr_array((values, *indices), (cells.rows, len(cells.names)))
        return matrix.toarray() if self._dense else matrix

    def _row_sums(self, values: Array) -> Floats:
        return self._cells.matrix(values * self._observed).sum(axis=1)

    def _item_means(self, values: Array, prior: float = 0.0, weight: float = 1e-9) -> Floats:
        sums = self._cells.item_sums(values * self._observed)
        return (sums + prior * weight) / (self._takers + weight)

    def _standardise(self, residuals: Floats, level: Floats) -> tuple[Any, Floats]:
        """Less each item's own line on the persons' level, and over its SD, which is returned."""
        items, levels = self._cells.items, self._cells.by_row(level)
        levels = levels - self._item_means(levels)[items]
        spread = self._item_means(levels**2, level.var() + 1e-9, _PRIOR_PERSONS)
        slopes = self._item_means(residuals * levels, 0, _PRIOR_PERSONS) / spread
        residuals = residuals - self._item_means(residuals)[items] - slopes[items] * levels
        squares = residuals**2
        typical = squares.mean(where=self._observed) if self._observed.any() else 1.0
        sd = np.sqrt(self._item_means(squares, typical + 1e-9, _PRIOR_PERSONS))
        return self._matrix(residuals / sd[items]), sd

    def _split(self, matrix: Any, marked: Bools, weights: Any = 1.0) -> Floats:
        """Each row's weighted sums over the marked items and over the others."""
        sides = (np.array([marked, ~marked]) * weights).astype(np.float32)
        return (matrix @ sides.T).T.astype(float)

    def placing(self, marked: Bools, rows: Ints) -> Placing:
        """Where the marked items came in these persons' tests."""
        cells = self._cells.take(rows).as_sparse()
        flags, lengths = marked[cells.items], np.diff(cells.starts)
        if flags.all() or not flags.any():
            return Placing(0.5, 0.0, 0.0, 0.0)
        places = (np.arange(len(flags)) - cells.by_row(cells.starts[:-1])) / cells.by_row(lengths)
        centred = flags - flags.mean()
        return Placing(
            late=0.5 + places[flags].mean() - places[~flags].mean(),
            in_runs=centred[1:] @ centred[:-1] / (centred @ centred),
            share=flags.mean(),
            fewer=min(flags.sum(), (~flags).sum()) / len(rows),
        )

    def standardised(self) -> Standardised:
        raise NotImplementedError

    def contrast(self, marked: Bools) -> Contrast:
        raise NotImplementedError


def _telling_times(data: Data, bank: ItemBank) -> Cells:
    """A time at its limit counts as what is expected beyond it. Rapid guesses are left out unless
    there are responses, which tell them from knowledge."""
    if limits_for(data, bank) is not None:
        data = expected_times(data, bank, block_speed(data, bank))
    cells = data.cells("times")
    if data.responses is not None:
        return cells
    least = _GUESS * np.exp(bank.parameters(cells, "times")[1] - bank.speed_mean)
    guessed = cells.observed() & (cells.values < least[cells.items])
    guesses = cells.row_counts(guessed)
    usual = cells.matrix(np.where(guessed, cells.values, 0)).sum(axis=1) / np.maximum(guesses, 1)
    # On a short item a guess is not rapid, but is as short as the person's other guesses.
    often = guesses > np.maximum(_OFTEN * cells.row_counts(cells.observed()), 1)
    guessed |= cells.values < cells.by_row(_LONGEST_GUESS * usual * often)
    return cells.holding(np.where(guessed, np.nan, cells.values))


class Times(Measure):
    kind = "times"

    def __init__(
        self, data: Data, bank: ItemBank, items: Ints, offsets: Floats | None = None
    ) -> None:
        super().__init__(_telling_times(data, bank), bank, items)
        cells = self._cells
        self._alpha, beta = np.nan_to_num(bank.alpha[items], nan=1), np.nan_to_num(bank.beta[items])
        alpha = self._alpha[cells.items]
        gaps = beta[cells.items] - np.log(np.where(self._observed, cells.values, 1.0))
        information = np.maximum(self._row_sums(alpha**2), 1e-9)

        def own_speed(values: Floats) -> Floats:
            return self._row_sums(alpha**2 * values) / information

        if offsets is None:
            offsets = np.zeros(len(items))
            for _ in range(3):  # Items that differ by booklet need more than one round.
                speed = cells.by_row(own_speed(gaps - offsets[cells.items]))
                offsets = self._item_means(gaps - speed)
        self.offsets, gaps = offsets, gaps - offsets[cells.items]
        self._speed = own_speed(gaps)
        gaps = np.clip(gaps - cells.by_row(self._speed), -_FARTHEST / alpha, _FARTHEST / alpha)
        self._residuals = alpha * (gaps - cells.by_row(own_speed(gaps)))
        self._squares = self._row_sums(self._residuals**2)
        self._values = self._matrix(self._residuals)

    def _unsteadiness(self, explained: Any, fitted: int) -> Floats:
        """Each person's variance, as a multiple of the bank's."""
        degrees = np.maximum(self._counts - fitted, 0) + _PRIOR_TIMES
        return (np.maximum(self._squares - explained, 0) + _PRIOR_TIMES) / degrees

    def standardised(self) -> Standardised:
        own_sd = self._cells.by_row(np.sqrt(self._unsteadiness(0, 1)))
        residuals, sd = self._standardise(self._residuals / own_sd, self._speed)
        return Standardised(residuals, self.seen, self._alpha / sd, self._alpha / sd)

    def contrast(self, marked: Bools) -> Contrast:
        enough = self._split(self.seen, marked).min(axis=0) >= _FEWEST_EACH
        information = np.where(enough, self._split(self.seen, marked, self._alpha**2), np.nan)
        inside, outside = self._split(self._values, marked, self._alpha) / information
        gain, variance = inside - outside, (1 / information).sum(axis=0)
        variance *= self._unsteadiness(gain**2 / variance, 2)
        return Contrast(gain, variance, np.ones(len(gain)), self._speed + outside)


class Scores(Measure):
    """A score counts as its share of the item's top score, so that every family is alike."""

    kind = "responses"

    def __init__(
        self, data: Data, bank: ItemBank, items: Ints, offsets: Floats | None = None
    ) -> None:
        super().__init__(bank_scores(data, bank).cells("responses"), bank, items)
        cells, (self._mean, self._sd) = self._cells, bank.population.prior
        self._theta = np.nan_to_num(estimate_ability(data, bank).theta, nan=self._mean)
        grid = self._mean + self._sd * _NODES
        curves = bank.remember(("leaks", items.tobytes()), lambda: _curves(bank, items, grid))
        nodes = np.searchsorted(grid, self._theta).clip(max=len(grid) - 1)
        self._theta, at = grid[nodes], (cells.items, cells.by_row(nodes))
        expected, variance = curves.mean[at], curves.variance[at]
        self._variance = np.maximum(self._item_means(variance), 1e-6)
        self._slope = self._item_means(curves.rise[at]) / self._variance
        shares = cells.values / np.maximum(bank.responses.scores[items] - 1, 1)[cells.items]
        if offsets is None:
            offsets = self._item_means(shares - expected) / self._variance
        self.offsets = offsets
        expected = np.clip(expected + offsets[cells.items] * variance, 0, 1)
        self._residuals, self._right = shares - expected, self._item_means(shares)
        self._values, self._expected, self._variances = map(
            self._matrix, (self._residuals, expected, variance)
        )

    def standardised(self) -> Standardised:
        residuals, sd = self._standardise(self._residuals, self._theta)
        room = np.maximum(_NEARLY_ALWAYS - self._right, 0.02)
        lever = np.minimum(room / sd, _LONGEST_LEVER)
        return Standardised(residuals, self.seen, lever, self._slope * self._variance / sd)

    def contrast(self, marked: Bools) -> Contrast:
        """Ability is moved by one step of Newton's to what the unmarked items alone say."""
        counts = self._split(self.seen, marked)
        count = np.where(counts.min(axis=0) >= _FEWEST_EACH, counts[0], np.nan)
        information = self._split(self._variances, marked, self._slope**2)[1] + self._sd**-2
        pull = self._split(self._values, marked, self._slope)[1]
        step = (pull - (self._theta - self._mean) / self._sd**2) / information
        rise = self._split(self._variances, marked, self._slope)[0]
        expected = self._split(self._expected, marked)[0]
        right = expected + self._split(self._values, marked)[0]
        level = _angle(np.clip(expected + rise * step, 0, count), count)
        noise = self._split(self._variances, marked)[0] + rise**2 / information
        variance = (noise + 0.25) / ((count + 0.75) * np.sin(2 * _angle(expected, count))) ** 2
        room = np.maximum(_angle(_NEARLY_ALWAYS * count, count) - level, 0.02)
        return Contrast(_angle(right, count) - level, variance, room, level)


class _Curves(NamedTuple):
    """Of a score as a share of the top one, by item and ability."""

    mean: Floats
    variance: Floats
    rise: Floats  # of the mean with ability


def _curves(bank: ItemBank, items: Ints, grid: Floats) -> _Curves:
    chances = np.nan_to_num(bank.responses.chances(grid)[items])
    top = np.maximum(bank.responses.scores[items] - 1, 1)
    shares = np.arange(chances.shape[1]) / top[:, None]
    mean, square = (np.einsum("ikq,ik->iq", chances, shares**power) for power in (1, 2))
    return _Curves(mean, np.maximum(square - mean**2, 0), np.gradient(mean, grid, axis=1))


MEASURES: dict[Kind, type[Times | Scores]] = {"times": Times, "responses": Scores}
