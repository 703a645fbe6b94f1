"""The algebra in which an item family writes its chances.

A chance is a product of powers of sums of exponentials, each of a linear form in the item's
parameters. The derivatives of log Σ ± exp(form) are the cumulants of the forms, so the kernels
get all three orders exactly, and no family has compiled code of its own.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from fastrt.runtime.arrays import Floats

Form: TypeAlias = Floats  # a coefficient for each parameter; forms add, and scale by numbers


class Term(NamedTuple):
    sign: float
    form: tuple[float, ...]  # empty for the number 1


Sum: TypeAlias = tuple[Term, ...]


@dataclass(frozen=True)
class Chance:
    """Made from `exp` and the number 1, by +, −, × and /. Only plain sums can be added."""

    powers: dict[Sum, int]

    def _times(self, other: "Chance", power: int) -> "Chance":
        powers = Counter(self.powers)
        powers.update({factor: power * own for factor, own in other.powers.items()})
        return Chance({factor: own for factor, own in powers.items() if own})

    def _terms(self) -> Sum:
        if list(self.powers.values()) not in ([], [1]):
            raise TypeError("Multiply a product out before adding to it.")
        return next(iter(self.powers), (Term(1.0, ()),))

    def __mul__(self, other: "Chance") -> "Chance":
        return self._times(other, 1)

    def __truediv__(self, other: "Chance") -> "Chance":
        return self._times(other, -1)

    def __add__(self, other: "Chance") -> "Chance":
        return Chance({self._terms() + other._terms(): 1})

    def __sub__(self, other: "Chance") -> "Chance":
        negated = tuple(Term(-term.sign, term.form) for term in other._terms())
        return Chance({self._terms() + negated: 1})


ONE = Chance({})


def exp(form: Form) -> Chance:
    return Chance({(Term(1.0, tuple(form.tolist())),): 1})


def expit(form: Form) -> Chance:
    return exp(form) / (ONE + exp(form))


def complement(form: Form) -> Chance:
    """1 − expit(form)"""
    return ONE / (ONE + exp(form))
