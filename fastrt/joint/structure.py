"""Speed as a regression on ability, and log times as regressions on speed.

    τ = ν + λθ + N(0, ω²),    log time = β − τ + N(0, 1/α²).

With A = Σα², B = Σα²(β − log time) and k = 1/(1 + Aω²), speed integrates out: the times add
kλ(B − Aν) to the linear term of a person's log prior, and kAλ² to its precision.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastrt.data.cells import Cells
from fastrt.irt.regression.layers import (
    ONE,
    Block,
    Layer,
    Matrix,
    Observed,
    Part,
    Piece,
    Regressor,
    Variable,
    at_points,
    coordinates,
    dense,
    mean_product,
)
from fastrt.irt.regression.structure import Persons, Priors, Structure
from fastrt.runtime.arrays import Bools, Floats, Ints

BETA, LOG_ALPHA = range(2)


@dataclass
class LogTimes:
    logs: Matrix  # by person and item; 0 where missing
    seen: Matrix  # likewise, 0 or 1; a single row if all persons have the same items
    totals: Floats | None  # by item, the persons' mass, their sum, and their sum of squares
    _last: tuple[Any, Any] = None, None  # an α, and the evidence that it gave

    @classmethod
    def of(cls, cells: Cells, used: Bools, masses: Floats) -> "LogTimes":
        observed = cells.observed() & used[cells.items]
        logs = cells.matrix(np.log(np.where(observed, cells.values, 1.0), dtype=float))
        alike = not cells.sparse and len(masses) and (observed == observed[0]).all()
        seen = cells.take(np.arange(1)).matrix(observed[:1]) if alike else cells.matrix(observed)
        totals = [cls(logs, seen, None).sums(masses), masses @ logs, masses @ (logs * logs)]
        return cls(logs, seen, np.array(totals))

    @property
    def alike(self) -> bool:
        return bool(self.seen.shape[0] < self.logs.shape[0])

    def sums(self, by_person: Floats) -> Floats:
        """By item, over those who have a time on it."""
        return (by_person.sum(axis=-1, keepdims=True) if self.alike else by_person) @ self.seen

    def evidence(self, alpha: Floats, beta: Floats) -> tuple[Floats, Floats]:
        """A and B by person. One evaluation asks for them three times."""
        if self._last[0] is not alpha:
            precision = alpha**2
            pull = self.seen.dot(precision * beta) - self.logs.dot(precision)
            self._last = alpha, (self.seen.dot(precision), pull)
        return self._last[1]

    def take(self, rows: slice) -> "LogTimes":
        return LogTimes(self.logs[rows], self.seen if self.alike else self.seen[rows], None)


@dataclass
class _Times:
    """The log times' part. Their residuals are r = log time − β + τ."""

    times: LogTimes
    beta: Floats
    alpha: Floats
    at: Ints  # by item and column
    speed: Variable

    def _sums(self, masses: Floats) -> tuple[Floats, Floats, Floats]:
        """By item: the mass, Σ r and Σ r²."""
        times, beta, weighted = self.times, self.beta, masses * self.speed[0]
        squares = masses * mean_product(self.speed, self.speed)
        seen, first, second = times.sums(np.array([masses, weighted, squares]))
        if times.totals is None:
            logs, log_squares = masses @ times.logs, masses @ (times.logs * times.logs)
        else:
            _, logs, log_squares = times.totals
        spread = log_squares + second + 2 * times.logs.T.dot(weighted)
        return seen, logs + first - beta * seen, spread + beta * (beta * seen - 2 * (logs + first))

    def add_gradient(self, masses: Floats, gradient: Floats, diagonal: Floats) -> None:
        (seen, errors, squares), precision = self._sums(masses), self.alpha**2
        gradient[self.at.T] += precision * errors, seen - precision * squares
        diagonal[self.at.T] += precision * seen, 2 * seen

    def curvature(self, masses: Floats) -> Iterator[Block]:
        seen, errors, squares = np.array(self._sums(masses)) * self.alpha**2
        on_beta, on_alpha = self.at.T
        yield on_beta, on_beta, np.diag(0.5 * seen)
        yield on_beta, on_alpha, np.diag(-2 * errors)
        yield on_alpha, on_alpha, np.diag(squares)

    @cached_property
    def _errors(self) -> Matrix:
        """By person and item, the residual's mean."""
        logs, seen = self.times.logs, self.times.seen
        errors = seen * self.speed[0][:, None]
        errors += logs
        errors -= seen * self.beta
        return errors

    def _where_seen(self, at: Ints, factors: Floats, scales: Floats) -> Piece:
        if self.times.alike:
            return Piece(at, np.ones((factors.shape[1], 1)), factors, scales * self.times.seen[0])
        return Piece(at, self.times.seen, factors, scales)

    def means(self) -> list[Piece]:
        (on_beta, on_alpha), precision, ones = self.at.T, self.alpha**2, np.ones((1, 1))
        squares = self._errors * self._errors
        squares += self.times.seen * (self.speed[1:] ** 2).sum(axis=0)[:, None]
        squares -= self.times.seen * (1 / precision)
        return [
            Piece(on_beta, self._errors, ones, precision),
            Piece(on_alpha, squares, -ones, precision),
        ]

    def deviations(self, shapes: Floats) -> list[Piece]:
        (on_beta, on_alpha), precision = self.at.T, self.alpha**2
        centred = self.speed - self.speed[0] * ONE
        linear = coordinates(centred, ONE, shapes)
        return [
            self._where_seen(on_beta, linear, precision),
            Piece(on_alpha, self._errors, -2 * linear, precision),
            self._where_seen(on_alpha, -coordinates(centred, centred, shapes), precision),
        ]

    def observed(self, u: Floats, e: Floats) -> Observed:
        logs, seen = (
            dense(own).T[:, None, :, None, None] for own in (self.times.logs, self.times.seen)
        )
        alpha, beta = (own[:, None, None, None, None] for own in (self.alpha, self.beta))
        z = seen * alpha * (logs - beta + at_points(self.speed, u, e))
        seen = np.broadcast_to(seen, logs.shape)
        return Observed(z, seen * alpha, self.at[:, [BETA]], -seen, self.at[:, [LOG_ALPHA]])


class JointStructure(Structure):
    """The covariates' rows end with their coefficients for speed. Then come a row for each group
    that starts with its ν, one with λ and log ω, and one for each item with β and log α."""

    noisy = True

    def __init__(self, values: Floats, groups: int, terms: int) -> None:
        super().__init__(values, groups, terms)
        self.speeds = slice(self.terms.stop, self.terms.stop + groups)
        self.link, self.items = self.speeds.stop, slice(self.speeds.stop + 1, None)
        self.loading, self.noise_sd = values[self.link, 0], math.exp(values[self.link, 1])
        self.beta, self.alpha = values[self.items, BETA], np.exp(values[self.items, LOG_ALPHA])

    def _evidence(self, persons: Persons) -> tuple[Floats, Floats, Floats, Floats]:
        """ν, A, B and k."""
        level = persons.predicted(self.values[self.speeds, 0], self.values[self.terms, 1])
        total, pull = persons.times.evidence(self.alpha, self.beta)
        return level, total, pull, 1 / (1 + total * self.noise_sd**2)

    def priors(self, persons: Persons) -> Priors:
        constant, linear, precision = super().priors(persons)
        level, total, pull, shrink = self._evidence(persons)
        gain = level * (pull - 0.5 * total * level) + 0.5 * (pull * self.noise_sd) ** 2
        return Priors(
            constant + 0.5 * np.log(shrink) + shrink * gain,
            linear + shrink * self.loading * (pull - total * level),
            precision + shrink * total * self.loading**2,
        )

    def shared_loglik(self, persons: Persons) -> float:
        seen, logs, squares = persons.times.totals
        spread = squares + self.beta * (self.beta * seen - 2 * logs)
        heights = seen * np.log(self.alpha / math.sqrt(2 * math.pi))
        return float((heights - 0.5 * self.alpha**2 * spread).sum())

    def parts(self, persons: Persons, ability: Variable) -> list[Part]:
        level, _, pull, shrink = self._evidence(persons)
        expected = self.loading * ability + level * ONE
        speed = shrink * expected
        speed[0] += shrink * self.noise_sd**2 * pull
        speed[2] = np.sqrt(shrink) * self.noise_sd
        everyone, at = np.ones((len(level), 1)), self.at
        regressors = self._regressors(persons, at[self.speeds, 0], at[self.terms, 1])
        regressors.append(Regressor(at[self.link, :1], everyone, ability))
        scale = Regressor(at[self.link, 1:], everyone)
        return [
            *super().parts(persons, ability),
            Layer(speed - expected, np.array([self.noise_sd]), regressors, scale),
            _Times(persons.times, self.beta, self.alpha, at[self.items], speed),
        ]

    def moves(self) -> Floats:
        """And when speed shifts."""
        moves = np.concatenate([super().moves(), np.zeros((1, *self.values.shape))])
        moves[0, self.speeds, 0] = moves[1, self.link, 0] = self.loading
        moves[2, self.speeds, 0] = moves[2, self.items, BETA] = 1.0
        return moves
