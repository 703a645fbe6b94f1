"""A flexible trait: its rows of values, its prior, and how it compares with a normal one."""

import math
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from fastrt.choices import MAX_FLEXIBLE_GROUPS
from fastrt.errors import InputError
from fastrt.estimation.background import Background
from fastrt.irt.distributions import Distribution, extent_of
from fastrt.irt.kernels.grid import Extent
from fastrt.irt.likelihood import Likelihood
from fastrt.irt.methods import Resampling, fit_by
from fastrt.irt.problem import Request
from fastrt.irt.result import IrtFit
from fastrt.irt.traits import Fitted, Groups, Trait
from fastrt.model import two_normals
from fastrt.model.items import Items, Shape
from fastrt.model.normal import Derivatives
from fastrt.model.parameters import Prior
from fastrt.model.population import Population
from fastrt.model.two_normals import CENTRE, GAP, SHAPE, SPREAD, WIDTH
from fastrt.runtime.arrays import Bools, Floats, frozen

# The likelihood is so flat in the shape that the usual grid's tiny jumps can stall a search.
_FINER = 1.3


class TwoNormals(Distribution):
    width, concave = WIDTH, False

    def extent(self, values: Floats) -> Extent:
        _, means, sds = two_normals.components(values).T
        return extent_of(means, sds)

    def log_masses(self, values: Floats, nodes: Floats) -> Floats:
        return two_normals.log_masses(values, nodes)

    def derivatives(self, values: Floats, nodes: Floats, order: int) -> Derivatives:
        return two_normals.derivatives(values, nodes, order)

    def mirror(self, values: Floats) -> None:
        values[:, GAP] *= -1


class FlexibleLikelihood(Likelihood):
    distribution = TwoNormals()


@lru_cache(maxsize=8)
def _widened(shapes: tuple[Shape, ...]) -> Items:
    return WideItems(shapes)


class WideItems(Items):
    """Their matrix of values has room for the trait's rows."""

    @cached_property
    def shifts(self) -> Floats:
        own = super().shifts
        return frozen(np.pad(own, ((0, 0), (0, max(WIDTH - own.shape[1], 0)))))


class Flexible(Trait):
    """One mixture of two normals for everyone."""

    def items(self, shapes: tuple[Shape, ...]) -> Items:
        return _widened(shapes)

    def rows(self, width: int, free_mean: bool, free_sd: bool) -> tuple[Floats, Bools]:
        initial, free = super().rows(width, free_mean, free_sd)
        initial[:, SHAPE], free[:, SHAPE] = CENTRE, True
        return initial, free

    def likelihood(self, *arguments: Any, rough_only: bool) -> Likelihood:
        objective = FlexibleLikelihood(*arguments)
        objective.fineness *= _FINER
        return objective

    def steadied(self, objective: Likelihood) -> Likelihood:
        """Many shapes give a normal distribution, and the prior picks one of them."""
        parameters, own = objective.map, (slice(len(objective.items), None), SHAPE)
        centre, precision = np.zeros((2, *parameters.free.shape))
        centre[own], precision[own] = CENTRE, objective.unit / SPREAD**2
        prior = Prior(parameters.select(centre), parameters.select(precision))
        return super().steadied(objective.under(prior))

    def population(self, fitted: Fitted) -> Population:
        return replace(super().population(fitted), components=two_normals.components(fitted.own))

    def notes(self, population: Population) -> list[str]:
        whole = population.mixture()
        whose = ", all groups together" if self.size > 1 else ""
        return [
            *super().notes(population),
            f"Flexible trait{whose}: skewness {whole.skewness:z.2f}, "
            f"excess kurtosis {whole.excess_kurtosis:z.2f}.",
        ]


class FlexibleGroups(Flexible, Groups):
    """Each group has its own shape."""

    def __init__(self, background: Background) -> None:
        super().__init__(background)
        if self.size > MAX_FLEXIBLE_GROUPS:
            raise InputError(
                f"A flexible trait takes at most {MAX_FLEXIBLE_GROUPS} groups, not {self.size:,}. "
                "Join some groups, or use --trait normal."
            )


def _counterpart(normal: Trait) -> Trait:
    if type(normal) is Trait:
        return Flexible()
    if type(normal) is Groups:
        return FlexibleGroups(normal.background)
    raise InputError(
        "A flexible trait takes groups, but neither covariates nor dimensions. Leave those out, "
        "or use --trait normal."
    )


def _compared(fit: IrtFit, normal: IrtFit) -> IrtFit:
    """A flexible fit, with what the normal one says of the need for it."""
    if not (fit.converged and normal.converged and fit.set_aside == normal.set_aside):
        return fit
    note = (
        f"Against a normal trait: log-likelihood {fit.loglik - normal.loglik:+z,.1f} with "
        f"{fit.n_parameters - normal.n_parameters} more parameters, "
        f"AIC {fit.aic - normal.aic:+z,.1f}, BIC {fit.bic - normal.bic:+z,.1f} (lower is better)."
    )
    if not math.isnan(p := normal.normality_p):
        shared = ", against a departure in all groups" * (len(fit.bank.population.groups) > 1)
        note += f" Test of normality{shared}: p {'< 0.001' if p < 0.001 else f'= {p:.3f}'}."
    bank = fit.bank.replace(notes=[*fit.bank.notes, note])
    return replace(fit, bank=bank, normality_p=p, normal_loglik=normal.loglik)


def fit_flexible(request: Request, method: str, resampling: Resampling) -> IrtFit:
    """From the request for a normal trait."""
    fit = fit_by(request._replace(trait=_counterpart(request.trait)), method, resampling)
    if method == "rmml":  # The two fits would weight the persons differently.
        return fit
    return _compared(fit, fit_by(request, method, resampling))
