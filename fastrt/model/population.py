"""The distribution of a trait among persons, as a bank stores it."""

import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from fastrt.data.results import read_only
from fastrt.errors import InputError
from fastrt.model.mixture import Mixture
from fastrt.model.traits import refusal, trait_fields
from fastrt.runtime.arrays import Floats

EVERYONE = "all"  # the name of the only group, where none were given
WITH_ERRORS = " (SE): "  # in each line of a population's summary
_LISTED = 12
_NARROWEST = 0.005  # Grids must resolve a component.


@dataclass(frozen=True, eq=False)
class Population:
    """A person's trait is normal, around their group's `intercept` plus their covariates times
    the `coefficients`, with their group's `sd`. Arrays have one value for each group."""

    groups: Any = (EVERYONE,)
    mean: Any = 0.0
    sd: Any = 1.0  # among persons with the same covariates
    mean_se: Any = None
    sd_se: Any = None
    share: Any = None  # of the persons; equal if None
    intercept: Any = None  # the mean where all covariates are 0
    total_sd: Any = None  # with the spread that the covariates explain
    coefficients: Any = field(default_factory=dict)  # by covariate, or by "covariate=level"
    coefficients_se: Any = field(default_factory=dict)
    levels: Any = field(default_factory=dict)  # of each categorical covariate, its base first
    booklets: Any = field(default_factory=dict)  # each group's items, where these define it
    correlation: Any = None  # of ability with speed; or the matrix of several traits
    correlation_se: Any = None
    traits: Any = field(default_factory=dict)  # where there are several, each one's items
    trait_sd: Any = None  # by trait, in place of `sd`; their means are 0
    trait_sd_se: Any = None
    # Of a flexible trait, in place of the normal: by group and component, its share, mean and SD.
    components: Any = None

    def __post_init__(self) -> None:
        groups, given = list(map(str, self.groups)), vars(self)
        if not groups or len(set(groups)) < len(groups):
            raise InputError("A population needs one or more groups, whose names differ.")
        defaults = {
            **dict.fromkeys(("mean", "intercept"), self.mean),
            **dict.fromkeys(("sd", "total_sd"), self.sd),
            **dict.fromkeys(("mean_se", "sd_se"), np.zeros(len(groups))),
            "share": np.full(len(groups), 1 / len(groups)),
        }
        for name, default in defaults.items():
            given[name] = np.array(default if given[name] is None else given[name], float, ndmin=1)
            if given[name].shape != (len(groups),):
                raise InputError(f"A population needs one {name} for each group.")
        for name in ("coefficients", "coefficients_se"):
            given[name] = {
                str(term): math.nan if value is None else float(value)
                for term, value in dict(given[name]).items()
            }
        given.update(groups=groups, levels=dict(self.levels))
        given.update(trait_fields(given) if self.traits else {})
        self._check()
        if self.components is not None:
            given["components"] = np.array(self.components, float)
            self._check_components()
        given.update({name: read_only(value) for name, value in given.items()})

    def _check(self) -> None:
        spreads = np.array([self.sd, self.total_sd])
        if not ((np.abs(self.mean) < 1e3).all() and ((spreads >= 0) & (spreads < 1e3)).all()):
            raise InputError("A population's means and SDs must be finite, and its SDs positive.")
        if not np.isfinite([*self.intercept, *self.coefficients.values()]).all():
            raise InputError("A population's intercepts and coefficients must be finite.")
        if not ((self.share >= 0).all() and abs(self.share.sum() - 1) < 1e-6):
            raise InputError("A population's shares must sum to 1.")
        if self.correlation is not None and not (np.abs(self.correlation) <= 1).all():
            raise InputError("A population's correlation must lie between -1 and 1.")

    def _check_components(self) -> None:
        if self.components.shape[::2] != (len(self.groups), 3) or self.components.ndim != 3:
            raise InputError("A population's components need a share, mean and SD, in each group.")
        for own, mean, sd in zip(self.components, self.mean, self.total_sd, strict=True):
            mixture = Mixture(*own.T)
            if not ((mixture.shares >= 0).all() and abs(mixture.shares.sum() - 1) < 1e-6):
                raise InputError("The shares of a group's components must sum to 1.")
            if not (mixture.sds > _NARROWEST * sd).all():
                raise InputError(f"A component's SD must be over {_NARROWEST} of its group's.")
            if not np.allclose([mixture.mean, mixture.sd], [mean, sd], atol=1e-3):
                raise InputError("A group's components must have its mean and SD.")

    def mixture(self, group: int | None = None) -> Mixture:
        """The distribution in the group with this number, or the prior of everyone's scores."""
        if self.components is None:
            mean, sd = self.prior if group is None else (self.mean[group], self.total_sd[group])
            return Mixture(np.ones(1), np.array([mean]), np.array([sd]))
        if group is not None:
            return Mixture(*self.components[group].T)
        shares, means, sds = self.components.transpose(2, 0, 1)
        return Mixture((shares * self.share[:, None]).ravel(), means.ravel(), sds.ravel())

    def log_density(self, nodes: Floats, group: int | None = None) -> Floats:
        """Of that `mixture`."""
        return self.mixture(group).log_density(nodes)

    @cached_property
    def shape(self) -> Mixture | None:
        """That of the `prior`, with mean 0 and SD 1. None if it is normal."""
        return None if self.components is None else self.mixture().rescaled(0.0, 1.0)

    def check_one_trait(self) -> None:
        if self.traits:
            raise refusal(self.traits)

    @cached_property
    def prior(self) -> tuple[float, float]:
        """The mean and SD of all groups together, which scoring assumes for everyone."""
        self.check_one_trait()
        mean = float(self.share.dot(self.mean))
        return mean, math.sqrt(self.share.dot(self.total_sd**2 + (self.mean - mean) ** 2))

    def pooled(self, mean: float, sd: float) -> "Population":
        """One group, with the `prior`'s shape and this mean and SD."""
        components = None if self.shape is None else [np.transpose(self.shape.rescaled(mean, sd))]
        return Population(mean=mean, sd=sd, components=components)

    def summary(self, trait: str) -> list[str]:
        """The groups' figures and the coefficients, with standard errors."""
        largest = np.sort(np.argsort(-self.share, kind="stable")[:_LISTED])
        groups = [
            f"{self.groups[at]} {self.mean[at]:.3f} ({self.mean_se[at]:.3f}), SD {self.sd[at]:.3f}"
            for at in largest
        ]
        terms = [
            f"{term} {value:.4g} ({self.coefficients_se.get(term, math.nan):.2g})"
            for term, value in list(self.coefficients.items())[:_LISTED]
        ]
        lines = [("by group", groups, len(self.groups))] * (len(groups) > 1)
        lines += [("coefficients", terms, len(self.coefficients))] * bool(terms)
        return [
            f"{trait} {title}{WITH_ERRORS}{'; '.join(own)}"
            + (f"; and {count - len(own):,} more." if count > len(own) else ".")
            for title, own, count in lines
        ]

    def document(self) -> dict[str, Any]:
        return {own.name: _plain(getattr(self, own.name)) for own in fields(self)}


def _plain(value: Any) -> Any:
    """As JSON has it, with null for NaN."""
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | np.ndarray):
        return list(map(_plain, value))
    return (float(value) if math.isfinite(value) else None) if isinstance(value, float) else value


STANDARD = Population()
