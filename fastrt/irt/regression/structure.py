"""Ability as a regression on a person's group and covariates."""

from typing import Any, NamedTuple

import numpy as np

from fastrt.irt.regression.layers import ONE, Layer, Matrix, Part, Regressor, Variable
from fastrt.model.normal import LOG_SD, MEAN
from fastrt.runtime.arrays import Floats, Ints


class Persons(NamedTuple):
    """What is known of a block's rows besides their responses, in their packed order."""

    groups: Ints
    members: Matrix  # by person and group, 0 or 1
    regressors: Floats  # the covariates, centred in each group and orthonormal
    times: Any = None

    def predicted(self, by_group: Floats, coefficients: Floats) -> Floats:
        own = by_group.take(self.groups)
        return own + self.regressors.dot(coefficients) if len(coefficients) else own

    def take(self, rows: slice) -> "Persons":
        times = self.times and self.times.take(rows)
        return Persons(self.groups[rows], self.members[rows], self.regressors[rows], times)


class Priors(NamedTuple):
    """By person, log prior(θ) = constant + linear·θ − precision·θ²/2 − log √(2π)."""

    constant: Floats
    linear: Floats
    precision: Floats


class Structure:
    """`values` has two columns. Each group has a row with its mean and log SD, and then each
    covariate has one that starts with its coefficient."""

    noisy = False  # whether any variable depends on the noise e

    def __init__(self, values: Floats, groups: int, terms: int) -> None:
        self.values, self.at = values, np.arange(values.size).reshape(values.shape)
        self.groups, self.terms = slice(groups), slice(groups, groups + terms)

    def _ability(self, persons: Persons) -> tuple[Floats, Floats]:
        """The prior's mean and log SD."""
        means, log_sds = self.values[self.groups].T
        return persons.predicted(means, self.values[self.terms, 0]), log_sds.take(persons.groups)

    def _regressors(self, persons: Persons, of_groups: Ints, of_terms: Ints) -> list[Regressor]:
        covariates = Regressor(of_terms, persons.regressors, standardised=True)
        return [Regressor(of_groups, persons.members), covariates]

    def priors(self, persons: Persons) -> Priors:
        mean, log_sd = self._ability(persons)
        precision = np.exp(-2 * log_sd)
        return Priors(-log_sd - 0.5 * precision * mean**2, precision * mean, precision)

    def shared_loglik(self, persons: Persons) -> float:
        """What the log-likelihood has besides the persons' own."""
        return 0.0

    def parts(self, persons: Persons, ability: Variable) -> list[Part]:
        mean, log_sd = self._ability(persons)
        regressors = self._regressors(persons, self.at[self.groups, MEAN], self.at[self.terms, 0])
        scale = Regressor(self.at[self.groups, LOG_SD], persons.members)
        return [Layer(ability - mean * ONE, np.exp(log_sd), regressors, scale)]

    def moves(self) -> Floats:
        """How the values change when ability shifts, and when it stretches, to no effect."""
        moves = np.zeros((2, *self.values.shape))
        moves[0, self.groups, MEAN], moves[1, self.groups, LOG_SD] = -1.0, -1.0
        moves[1, : self.terms.stop, 0] = -self.values[: self.terms.stop, 0]
        return moves
