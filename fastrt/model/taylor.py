"""Truncated Taylor series in a few variables, whose arithmetic gives exact derivatives."""

import math
from functools import cache
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
from scipy.special import expit

from fastrt.runtime.arrays import Floats, Ints


class Basis:
    """The monomials up to the third `order` at most. Each is a sorted tuple of variables."""

    def __init__(self, variables: int, order: int) -> None:
        self.variables, self.order = variables, order
        monomials = [
            monomial
            for degree in range(order + 1)
            for monomial in combinations_with_replacement(range(variables), degree)
        ]
        self.places = {monomial: place for place, monomial in enumerate(monomials)}
        self.one = np.eye(len(monomials))[0]
        self.factorials = np.array(
            [math.prod(math.factorial(own.count(at)) for at in set(own)) for own in monomials]
        )
        pairs = [pair for pair in product(monomials, repeat=2) if sum(map(len, pair)) <= order]
        self.left, self.right = np.array([list(map(self.place, pair)) for pair in pairs]).T
        self.products = np.eye(len(monomials))[[self.place(one + other) for one, other in pairs]]
        self.by_order = [self._tensor(degree) for degree in range(order + 1)]

    def place(self, variables: tuple[int, ...]) -> int:
        return self.places[tuple(sorted(variables))]

    def _tensor(self, degree: int) -> Ints:
        places = list(map(self.place, product(range(self.variables), repeat=degree)))
        return np.reshape(places, [self.variables] * degree)


_basis = cache(Basis)


class Series:
    """An array of series, whose coefficients lie along the last axis. Other operands may be plain
    numbers or arrays, on the right."""

    def __init__(self, basis: Basis, coefficients: Floats) -> None:
        self.basis, self.coefficients = basis, coefficients

    @property
    def value(self) -> Floats:
        return self.coefficients[..., 0]

    def derivatives(self, order: int) -> Floats:
        """With a new last axis for each time that it is differentiated."""
        return (self.coefficients * self.basis.factorials)[..., self.basis.by_order[order]]

    def __add__(self, other: Any) -> "Series":
        if isinstance(other, Series):
            return Series(self.basis, self.coefficients + other.coefficients)
        return Series(self.basis, self.coefficients + np.asarray(other)[..., None] * self.basis.one)

    def __neg__(self) -> "Series":
        return Series(self.basis, -self.coefficients)

    def __sub__(self, other: Any) -> "Series":
        return self + -other

    def __mul__(self, other: Any) -> "Series":
        basis = self.basis
        if not isinstance(other, Series):
            return Series(basis, self.coefficients * np.asarray(other)[..., None])
        pairs = self.coefficients.take(basis.left, -1) * other.coefficients.take(basis.right, -1)
        return Series(basis, pairs @ basis.products)

    def _through(self, value: Floats, *derivatives: Floats) -> "Series":
        """A function of this series, from that function's value and three derivatives."""
        power = change = self - self.value
        total = change * derivatives[0] + value
        for degree in range(2, self.basis.order + 1):
            power = power * change
            total += power * (derivatives[degree - 1] / math.factorial(degree))
        return total

    def exp(self) -> "Series":
        return self._through(*[np.exp(self.value)] * 4)

    def log(self) -> "Series":
        inverse = 1 / self.value
        return self._through(np.log(self.value), inverse, -(inverse**2), 2 * inverse**3)

    def softplus(self) -> "Series":
        """log(1 + exp)"""
        share, rest = expit(self.value), expit(-self.value)
        return self._through(
            np.logaddexp(0, self.value), share, share * rest, share * rest * (rest - share)
        )

    def expit(self) -> "Series":
        share, rest = expit(self.value), expit(-self.value)
        rise = share * rest
        return self._through(share, rise, rise * (rest - share), rise * (1 - 6 * rise))


def variables(values: Floats, order: int) -> list[Series]:
    """One for each place on the last axis of `values`."""
    basis = _basis(values.shape[-1], order)
    coefficients = values[..., None] * basis.one
    if order:
        coefficients[..., 1 : 1 + basis.variables] = np.eye(basis.variables)
    return [Series(basis, coefficients[..., at, :]) for at in range(basis.variables)]
