"""The result of fitting a response model."""

import math
from typing import Any

import numpy as np

from fastrt.data.results import Result, immutable
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats


class BankFit(Result):
    """A fit whose estimates and notes are in a bank."""

    bank: ItemBank
    loglik: float
    n_persons: int
    n_parameters: int
    mean_weight: float  # AIC and BIC take the sampling weights as averaging 1

    @property
    def message(self) -> str:
        return " ".join(self.bank.notes)

    @property
    def aic(self) -> float:
        return aic(self.loglik / self.mean_weight, self.n_parameters)

    @property
    def bic(self) -> float:
        return bic(self.loglik / self.mean_weight, self.n_parameters, self.n_persons)

    def columns(self) -> dict[str, Any]:
        return self.bank.columns()

    def summary(self) -> list[str]:
        return self.bank.notes


@immutable
class IrtFit(BankFit):
    """Item parameters of the response model. Items that were set aside have NaN.

    Covariances are over all intercepts (or first steps, then second ones and so on), then all
    slopes, then all guessing values. `cov` is the inverse of the observed information, or the
    sandwich where persons have weights. Very long tests have neither.
    """

    bank: ItemBank
    cov: Floats | None
    observed_cov: Floats | None
    sandwich_cov: Floats | None
    item_cov: Floats  # each item's own block, over its slope, steps and the logits of its extras
    loglik: float
    converged: bool
    method: str
    n_persons: int
    n_parameters: int
    mean_weight: float
    ability_mean: float  # of all persons together; see `bank.population` for each group
    ability_sd: float
    set_aside: dict[str, str]
    shrunk: list[str]  # the items that were shrunk towards the others
    freed: list[str]  # anchors that had drifted
    normality_p: float = math.nan  # of the test of a normal trait; NaN where there is none
    normal_loglik: float = math.nan  # for a flexible trait, that of the fit with a normal one

    @property
    def slope_se(self) -> Floats:
        return self.bank.slope_se

    @property
    def intercept_se(self) -> Floats:
        return self.bank.intercept_se

    @property
    def steps_se(self) -> Floats:
        return self.bank.steps_se

    @property
    def difficulty_se(self) -> Floats:
        difficulty = self.bank.difficulty
        variance = self.intercept_se**2 + difficulty * (
            2 * self.item_cov[:, 0, 1] + difficulty * self.slope_se**2
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.sqrt(variance) / np.abs(self.bank.slope)

    def columns(self) -> dict[str, Any]:
        columns = self.bank.columns()
        return columns | ({"difficulty_se": self.difficulty_se} if "difficulty" in columns else {})


def aic(loglik: float, parameters: int) -> float:
    return 2 * parameters - 2 * loglik


def bic(loglik: float, parameters: int, persons: float) -> float:
    return math.log(persons) * parameters - 2 * loglik
