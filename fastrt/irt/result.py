"""The result of a 2PL fit."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastrt.data.results import Result
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats


@dataclass(eq=False, repr=False)
class TwoPLFit(Result):
    """Item parameters of the response model. Items that were set aside have NaN.

    Covariances are over all intercepts and then all slopes. `cov` is the inverse of the observed
    information, or the sandwich where persons have weights. Very long tests have neither.
    """

    bank: ItemBank
    slope_se: Floats
    intercept_se: Floats
    cov: Floats | None
    observed_cov: Floats | None
    sandwich_cov: Floats | None
    pair_cov: Floats  # of each item's intercept with its slope
    loglik: float
    converged: bool
    method: str
    n_persons: int
    n_parameters: int
    ability_mean: float  # 0 and 1 unless anchors fix the scale
    ability_sd: float
    set_aside: dict[str, str]
    shrunk: list[str]  # the items under a prior
    freed: list[str] = field(default_factory=list)  # anchors that had drifted

    @property
    def message(self) -> str:
        return " ".join(self.bank.notes)

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self.n_persons) * self.n_parameters - 2 * self.loglik

    @property
    def difficulty_se(self) -> Floats:
        difficulty = self.bank.difficulty
        variance = self.intercept_se**2 + difficulty * (
            2 * self.pair_cov + difficulty * self.slope_se**2
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.sqrt(variance) / np.abs(self.bank.slope)

    def columns(self) -> dict[str, Any]:
        return {**self.bank.columns(), "difficulty_se": self.difficulty_se}

    def summary(self) -> list[str]:
        fit = f"Log-likelihood {self.loglik:,.3f}, AIC {self.aic:,.1f}, BIC {self.bic:,.1f}."
        return [*self.bank.notes, fit]
