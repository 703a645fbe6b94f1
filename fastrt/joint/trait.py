"""Ability with speed and the time model beside it: the rows and the bank of a joint fit."""

import math
from typing import Any

import numpy as np

from fastrt.choices import MAX_HESSIAN_ITEMS
from fastrt.data.core import Data
from fastrt.errors import counted
from fastrt.estimation.background import Background
from fastrt.estimation.diagnosis import describe_set_aside
from fastrt.irt.likelihood import Likelihood
from fastrt.irt.patterns import Patterns, to_person_patterns
from fastrt.irt.regression.trait import Regressed, derived
from fastrt.irt.traits import Fitted
from fastrt.joint.structure import BETA, LOG_ALPHA, JointStructure, LogTimes
from fastrt.model.bank import ItemBank
from fastrt.model.items import Items
from fastrt.model.parameters import Prior
from fastrt.model.population import Population
from fastrt.runtime.arrays import Bools, Floats, Ints
from fastrt.timing.ml import Estimate

_HELD_LOG_ALPHA = 0.5  # the spread around its separate estimate, for an α that needed a prior there


class Joint(Regressed):
    """`times` is the time model's separate fit, which says what items to use and where to start."""

    structure = JointStructure
    fitted_apart = 0  # parameters that the objective lacks

    def __init__(self, background: Background, names: list[str], times: Estimate) -> None:
        super().__init__(background)
        model, self.names, self.set_aside = times.model, names, times.set_aside
        self.used, self.free, self.held = model.used, model.free, model.ridge > 0
        self.anchored, self.start = model.anchored, model.unpack(times.x)
        self.population_rows = 2 * self.size + len(background.terms) + 1

    def log_times(self, block: Data, rows: Ints) -> LogTimes:
        return LogTimes.of(block.cells("times").take(rows), self.used, block.mass()[rows])

    def pack(self, block: Data, items: Items, numbers: Ints) -> Patterns:
        patterns, rows = to_person_patterns(block, items, numbers)
        times, counts = self.log_times(block, rows), block.mass(0)[rows]
        timed = times.seen @ np.ones(len(self.used)) > 0  # They count without any response too.
        return patterns._replace(
            counts=np.where(timed, counts, patterns.counts),
            persons=self.persons(block, rows)._replace(times=times),
        )

    def rows(self, width: int, free_mean: bool, free_sd: bool) -> tuple[Floats, Bools]:
        more = ((0, self.size + 1 + len(self.used)), (0, 0))
        initial, free = super().rows(width, free_mean, free_sd)
        initial, free = np.pad(initial, more), np.pad(free, more)
        layout, (alpha, beta, sd, mean) = self.structure_of(initial), self.start
        initial[layout.speeds, 0], initial[layout.link, 1] = mean, math.log(max(abs(sd), 0.02))
        initial[layout.items, BETA] = np.where(self.used, beta, 0)
        initial[layout.items, LOG_ALPHA] = np.log(np.where(self.used, alpha, 1))
        free[layout.terms, 1] = free[layout.speeds, 0] = free[layout.link, :2] = True
        free[layout.speeds.start + self.background.reference, 0] = (self.used & ~self.free).any()
        free[layout.items, :2] = self.free[:, None]
        return initial, free

    def likelihood(self, *arguments: Any, rough_only: bool) -> Likelihood:
        objective = super().likelihood(*arguments, rough_only=rough_only)
        objective.full &= len(self.used) <= MAX_HESSIAN_ITEMS
        return objective

    def steadied(self, objective: Likelihood) -> Likelihood:
        """Rare items' α, and the speed of groups that may have no times at all."""
        parameters, size = objective.map, len(objective.items)
        precision, layout = np.zeros(parameters.free.shape), self.structure_of(parameters.initial)
        precision[size:][layout.items, LOG_ALPHA] = self.held / _HELD_LOG_ALPHA**2
        precision[size:][layout.speeds, 0] = self.background.small
        if parameters.select(precision).any():
            prior = Prior(objective.start(), objective.unit * parameters.select(precision))
            objective = objective.under(prior)
        return super().steadied(objective)

    def _origin(self, own: Floats) -> float:
        """Without time anchors, the reference group's mean speed is 0."""
        loading, reference = own[self.population_rows - 1, 0], self.background.reference
        level = own[self.population_rows - 1 - self.size + reference, 0]
        return 0.0 if self.anchored else level + loading * own[reference, 0]

    def _speed(self, own: Floats) -> list[Floats]:
        joint, (mean, sd, coefficients) = self.structure_of(own), self.ability(own)
        return [
            own[joint.speeds, 0] + joint.loading * mean - self._origin(own),
            np.hypot(joint.loading * sd, joint.noise_sd),
            own[joint.terms, 1] + joint.loading * coefficients,
        ]

    def _correlation(self, own: Floats) -> Floats:
        """Among persons of the same group and covariates."""
        joint, variances = self.structure_of(own), self.ability(own)[1] ** 2
        shared = joint.loading * math.sqrt(np.average(variances, weights=self.background.masses))
        return np.array([shared / math.hypot(shared, joint.noise_sd)])

    def population(self, fitted: Fitted) -> Population:
        rows = self.population_rows
        [value], [error] = derived(fitted, self._correlation, rows)
        return self.described(fitted, self.ability, rows, correlation=value, correlation_se=error)

    def _betas(self, own: Floats) -> Floats:
        return own[self.population_rows :, BETA] - self._origin(own)

    def time_parameters(self, fitted: Fitted) -> dict[str, Any]:
        rows, blank = self.population_rows, np.where(self.used, 0, np.nan)
        alpha, errors = np.exp(fitted.own[rows:, LOG_ALPHA]) + blank, fitted.errors[rows:]
        beta, beta_se = self._betas(fitted.own), errors[:, BETA]
        if self._origin(fitted.own) and fitted.covariances.whole is not None:
            beta_se = derived(fitted, self._betas, len(fitted.own))[1]
        return {
            "alpha": alpha,
            "beta": beta + blank,
            "alpha_se": alpha * errors[:, LOG_ALPHA],
            "beta_se": beta_se + blank,
        }

    def completed(self, bank: ItemBank, fitted: Fitted) -> ItemBank:
        speed, ability = self.described(fitted, self._speed, self.population_rows), bank.population
        items = self.time_parameters(fitted)
        timed = (items["alpha"] > 0).sum()
        notes = [
            f"Joint model, whose log-likelihood is that of responses and log times: "
            f"{counted(timed, 'timed item')}, speed SD {speed.prior[1]:.3f}. Speed and "
            f"ability correlate {ability.correlation:.3f} (SE {ability.correlation_se:.3f}).",
            *speed.summary("Speed"),
            *describe_set_aside(self.set_aside, "time model"),
        ]
        timing = ItemBank(names=self.names, speed_population=speed, notes=notes, **items)
        return timing.join(bank)
