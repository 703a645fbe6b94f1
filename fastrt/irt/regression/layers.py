"""Normal regressions whose variables are latent, with their derivatives under each posterior.

A variable is linear in the standard score u of a person's posterior ability, and in a normal noise
e that is independent of it. It is an array of three rows by person: its mean, and its coefficients
on u and e. A score is a product of two variables, and so has five coordinates on orthonormal
polynomials of u and e. Covariances are dot products of these.
"""

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement, product
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from fastrt.irt.kernels.persons import BEND, SKEW
from fastrt.runtime.arrays import Floats, Ints, frozen

Variable: TypeAlias = Floats
Matrix: TypeAlias = Any  # by person and value, dense or sparse

ONE: Variable = frozen(np.array([[1.0], [0.0], [0.0]]))
COORDINATES = 5


def mean_product(one: Variable, other: Variable) -> Floats:
    return other[0] if one is ONE else one[0] if other is ONE else np.einsum("kn,kn->n", one, other)


def coordinates(one: Variable, other: Variable, shapes: Floats) -> Floats:
    """Of the product, on u, on u² made orthogonal to it, on e, on u·e and on e²."""
    square = one[1] * other[1]
    return np.array(
        [
            one[0] * other[1] + one[1] * other[0] + square * shapes[SKEW],
            square * shapes[BEND],
            one[0] * other[2] + one[2] * other[0],
            one[1] * other[2] + one[2] * other[1],
            math.sqrt(2) * one[2] * other[2],
        ]
    )


def at_points(variable: Variable, u: Floats, e: Floats) -> Floats:
    """By person, node and noise. `u` is by person and node."""
    mean, on_ability, on_noise = variable[:, :, None, None]
    return mean + on_ability * u[:, :, None] + on_noise * e


def dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def cross(left: Matrix, weights: Floats, right: Matrix) -> Floats:
    """leftᵀ·diag(weights)·right"""
    if left.shape[1] < right.shape[1]:
        return cross(right, weights, left).T
    return dense(left.T @ (right * weights[:, None]))


class Piece(NamedTuple):
    """Part of the persons' scores on some values: a matrix, with each row times its factors and
    each column times its scale. A matrix of one column serves for all the values."""

    at: Ints  # the values, by their flat index
    matrix: Matrix
    factors: Floats  # by coordinate and person
    scales: Any = 1.0


Block: TypeAlias = tuple[Ints, Ints, Floats]


def products(known: list[Piece], others: list[Piece], masses: Floats) -> Iterator[Block]:
    """Blocks which, added to their transposes, make Σ mass·score·scoreᵀ, but for the products
    among the `known` pieces."""
    wide = [piece for piece in others if piece.matrix.shape[1] > 1]
    for one, other in (*combinations_with_replacement(wide, 2), *product(known, wide)):
        weights = (one.factors * other.factors).sum(axis=0)
        if weights.any():
            block = cross(one.matrix, masses * weights, other.matrix) * other.scales
            yield other.at, one.at, block.T * one.scales * (0.5 if one is other else 1.0)
    # Single columns are stacked, so that each matrix is passed over once for all of them.
    if narrow := [piece for piece in others if piece.matrix.shape[1] == 1]:
        columns = np.array([piece.factors * dense(piece.matrix).T for piece in narrow])
        at, weighted = np.concatenate([piece.at for piece in narrow]), columns * masses
        spread = np.concatenate(
            [
                np.outer(np.broadcast_to(piece.scales, len(piece.at)), unit)
                for piece, unit in zip(narrow, np.eye(len(narrow)), strict=True)
            ]
        )
        among = weighted.reshape(len(narrow), -1) @ columns.reshape(len(narrow), -1).T
        yield at, at, 0.5 * spread @ among @ spread.T
        for one in (*known, *wide):
            block = np.einsum("kcn,cn->kn", weighted, one.factors) @ one.matrix
            yield at, one.at, spread @ block * one.scales


class Observed(NamedTuple):
    """Normal observations at points: by observation, by value, and then by person, node and noise.
    The score is z·by_mean + (z² − 1)·by_log_sd."""

    z: Floats  # has one value
    by_mean: Floats  # the mean's derivatives, over the SD
    mean_at: Ints
    by_log_sd: Floats
    log_sd_at: Ints


class Part(Protocol):
    """Some of a model's normal observations, for some persons whose posteriors are known."""

    def add_gradient(self, masses: Floats, gradient: Floats, diagonal: Floats) -> None:
        """With a rough `diagonal` of the information, were the latent variables known."""

    def curvature(self, masses: Floats) -> Iterator[Block]:
        """Blocks which, added to their transposes, make that information exactly."""

    def means(self) -> list[Piece]:
        """The scores' means, as one coordinate."""

    def deviations(self, shapes: Floats) -> list[Piece]:
        """The scores, less their means."""

    def observed(self, u: Floats, e: Floats) -> Observed: ...


class Regressor(NamedTuple):
    at: Ints  # of its coefficients
    matrix: Matrix
    variable: Variable = ONE  # which multiplies the matrix
    standardised: bool = False  # or else the matrix holds 0 and 1


class Layer:
    """One regression. `scale` is the design of its log SD."""

    def __init__(
        self, residual: Variable, sd: Floats, regressors: list[Regressor], scale: Regressor
    ) -> None:
        self.residual, self.precision = residual, sd**-2
        # The log SD's score is the others' with the residual as its variable, less 1.
        self.scale = scale._replace(variable=residual)
        self.regressors = [*(own for own in regressors if len(own.at)), self.scale]

    def _mean(self, own: Regressor) -> Floats:
        return mean_product(own.variable, self.residual) * self.precision - (own is self.scale)

    def add_gradient(self, masses: Floats, gradient: Floats, diagonal: Floats) -> None:
        weights = masses * self.precision
        for own in self.regressors:
            gradient[own.at] += (masses * self._mean(own)) @ own.matrix
            if own.standardised:
                diagonal[own.at] += weights.sum()
            elif own is self.scale:
                diagonal[own.at] += 2 * masses @ own.matrix
            else:
                diagonal[own.at] += (weights * mean_product(*[own.variable] * 2)) @ own.matrix

    def curvature(self, masses: Floats) -> Iterator[Block]:
        for index, one in enumerate(self.regressors):
            for other in self.regressors[: index + 1]:
                share = (2.0 if one is self.scale else 1.0) * (0.5 if other is one else 1.0)
                weights = share * masses * self.precision
                weights *= mean_product(one.variable, other.variable)
                yield one.at, other.at, cross(one.matrix, weights, other.matrix)

    def means(self) -> list[Piece]:
        return [Piece(own.at, own.matrix, self._mean(own)[None]) for own in self.regressors]

    def deviations(self, shapes: Floats) -> list[Piece]:
        scaled = self.residual * self.precision
        return [
            Piece(own.at, own.matrix, coordinates(own.variable, scaled, shapes))
            for own in self.regressors
        ]

    def observed(self, u: Floats, e: Floats) -> Observed:
        root, regressors = np.sqrt(self.precision), self.regressors[:-1]
        by_mean = [
            dense(own.matrix).T[:, :, None, None] * at_points(own.variable * root, u, e)
            for own in regressors
        ]
        return Observed(
            z=at_points(self.residual * root, u, e)[None, None],
            by_mean=np.concatenate(by_mean)[None],
            mean_at=np.concatenate([own.at for own in regressors])[None],
            by_log_sd=dense(self.scale.matrix).T[None, :, :, None, None],
            log_sd_at=self.scale.at[None],
        )
