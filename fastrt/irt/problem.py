"""A sample's usable items, ready for estimation, and the way back to named parameters."""

from statistics import NormalDist
from typing import Any

import numpy as np

from fastrt.errors import InputError, counted, listing
from fastrt.estimation.diagnosis import describe_groups, describe_set_aside
from fastrt.estimation.sample import Sample
from fastrt.irt.likelihood import Likelihood, Patterns, to_patterns
from fastrt.irt.ml import Estimate, Model
from fastrt.irt.result import TwoPLFit
from fastrt.irt.scale import AnchoredScale, Scale
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Bools, Floats

_FEWEST_ITEMS, _FEWEST_PERSONS = 3, 10
# If this many persons all gave one answer, it is no accident, and the item measures nothing.
_UNANIMOUS = 100
_KEY_LEVEL = 0.05  # the chance of doubting any key, were all slopes 0


def _squared_mass(block: Patterns) -> tuple[float]:
    return (block.counts.dot(block.weights**2),)


class Problem:
    """`fixed` holds the anchors' slopes and intercepts, NaN for free items.

    With `shrinking`, an item that a few persons all got right, or all wrong, is kept for a prior.
    """

    def __init__(
        self,
        sample: Sample,
        fixed: Floats | None,
        fineness: float,
        set_aside: dict[str, str],
        shrinking: bool = False,
    ) -> None:
        self.sample, self.fixed, self.fineness = sample, fixed, fineness
        self.set_aside = sample.set_aside | set_aside
        likelihood = self._likelihood()
        wrong, right = likelihood.totals.tallies.T
        if not likelihood.totals.tallies.all():
            free = np.ones(len(right), bool) if fixed is None else np.isnan(fixed[0, self.used])
            if shrinking and np.count_nonzero(~free | (wrong * right > 0)) >= _FEWEST_ITEMS:
                totals = likelihood.totals
                free &= ((wrong + right) * totals.persons / totals.mass).round() >= _UNANIMOUS
            cases = [wrong + right == 0, free & (wrong == 0), free & (right == 0)]
            reasons = np.select(cases, ["no responses", "all right", "all wrong"], "")
            self.set_aside |= {
                n: str(why) for n, why in zip(self.names, reasons, strict=True) if why
            }
            likelihood = self._likelihood()
        totals = likelihood.totals
        if totals.persons < _FEWEST_PERSONS or likelihood.longest < 2:
            raise InputError(
                f"Too few persons to calibrate responses: with {totals.persons:.0f}, and at most "
                f"{counted(likelihood.longest, 'answer')} each, the information matrix cannot be "
                f"inverted. It takes {_FEWEST_PERSONS} or more, with several answers each."
            )
        scale = Scale(likelihood.items)
        if fixed is not None:
            if np.isnan(fixed[0, self.used]).all():
                raise InputError("Nobody answered any of the anchor items.")
            scale = AnchoredScale(fixed[::-1, self.used])
        self.model = Model(likelihood, scale)

    def _likelihood(self) -> Likelihood:
        self.names = [name for name in self.sample.names if name not in self.set_aside]
        self.used = np.array([name not in self.set_aside for name in self.sample.names])
        if len(self.names) < _FEWEST_ITEMS:
            raise InputError(
                f"The 2PL needs at least three usable items, but there are {len(self.names)}. "
                + " ".join(describe_set_aside(self.set_aside, "response model"))
            )
        numbers = self.used.cumsum() * self.used - 1
        blocks = self.sample.blocks.map(to_patterns, numbers).keep()
        return Likelihood(blocks, self.sample.weighted, self.fineness)

    def named(self, items: Bools) -> list[str]:
        return [self.names[item] for item in np.flatnonzero(items)]

    def runaways(self, x: Floats) -> list[str]:
        away = self.model.scale.free.copy()
        away[self.model.scale.free] = self.model.runaways(x, 0.5)
        return self.named(away)

    @property
    def shrunk(self) -> list[str]:
        return [] if self.model.prior is None else self.named(self.model.precision()[1] > 0)

    def _block_variances(self, estimate: Estimate) -> Floats:
        """For very long tests: each item's own 2 × 2 block, plus the doubt about the scale."""
        likelihood, scale = self.model.likelihood, self.model.scale
        theta, mass = scale.theta(estimate.x), likelihood.totals.mass
        level, cross, steep = likelihood.item_information(theta)
        level, steep = np.array([level, steep]) + self.model.precision()
        slope = theta[len(level) :]
        variances = np.array([steep, level, -cross]) / np.maximum(level * steep - cross**2, 1e-200)
        variances[:2] += slope**2 / [[mass], [2 * mass]]
        variances *= likelihood.blocks.total(_squared_mass)[0] / mass
        if self.fixed is not None:
            mean, sd = estimate.x[-2:]
            variances[1:] /= [[sd * sd], [sd]]
            variances[0] += mean * (mean * variances[1] - 2 * variances[2])
            variances[2] -= mean * variances[1]
            variances *= np.isnan(self.fixed[0, self.used])
        return variances

    def _spread(self, values: Floats, copies: int) -> Floats:
        """Values for the used items, with NaN for the others along the last `copies` axes."""
        if not self.set_aside:
            return values
        used = np.tile(self.used, values.shape[-1] // len(self.names))
        spread = np.full(values.shape[:-copies] + used.shape * copies, np.nan)
        places: Any = (..., *np.ix_(*[used] * copies))
        spread[places] = values
        return spread

    def _notes(self, estimate: Estimate, method: str, slope: Floats, slope_se: Floats) -> list[str]:
        totals, names = self.model.likelihood.totals, self.sample.names
        size = f"{counted(totals.persons, 'person')}, {counted(len(self.names), 'item')}"
        notes = [f"Response model ({method}): {size}."]
        if estimate.failure:
            away = f" for {listing(found)}" if (found := self.runaways(estimate.x)) else ""
            notes.append(f"It did not converge: {estimate.failure}{away}.")
        clear = NormalDist().inv_cdf(_KEY_LEVEL / len(self.names)) * slope_se
        if (negative := ((slope < clear) & (slope_se > 0)).nonzero()[0]).size:
            notes.append(
                f"Negative slope, so check the key: {listing(names[i] for i in negative)}."
            )
        if shrunk := self.shrunk:
            notes.append(f"Too few answers, so shrunk towards the other items: {listing(shrunk)}.")
        notes += self.sample.notes + describe_set_aside(self.set_aside, "response model")
        if self.model.likelihood.longest < len(self.names):
            notes += describe_groups(self.sample.blocks, "responses", names, self.used)
        return notes

    def result(self, estimate: Estimate, method: str, notes: list[str]) -> TwoPLFit:
        model, items, weighted = self.model, len(self.names), self.sample.weighted
        covariances: list[Any] = []
        if not estimate.failure and (curvature := estimate.curvature) is not None:
            inverse = model.covariance(curvature)
            if inverse is None:
                estimate = estimate._replace(failure="the data do not identify every parameter")
            else:
                products = curvature.products
                if model.prior is not None:
                    products = products + np.diag(model.unit * model.prior.precision)
                covariances = [inverse, inverse @ products @ inverse]
                covariances.insert(0, covariances[weighted])
        unbiased = method not in ("ml", "map", "rmml")
        theta, covariances, mean, sd = model.scale.report(estimate.x, covariances, unbiased)
        if covariances:
            own = covariances[0]
            variances = np.append(own.diagonal(), own.diagonal(items)).reshape(3, items)
        elif estimate.failure:
            variances = np.full((3, items), np.nan)
            theta = np.clip(theta, -99, 99)
        else:
            variances = self._block_variances(estimate)
        intercept, slope = self._spread(theta.reshape(2, items), 1)
        if self.fixed is not None:
            slope, intercept = np.where(np.isnan(self.fixed), [slope, intercept], self.fixed)
        variances = self._spread(variances, 1)
        intercept_se, slope_se = np.sqrt(np.abs(variances[:2]))
        first, *rest = self._notes(estimate, method, slope, slope_se)
        bank = ItemBank(
            names=self.sample.names,
            slope=slope,
            intercept=intercept,
            slope_se=slope_se,
            intercept_se=intercept_se,
            notes=[first, *notes, *rest],
        )
        matrices: list[Any] = [self._spread(matrix, 2) for matrix in covariances]
        cov, observed, sandwich = matrices or [None] * 3
        return TwoPLFit(
            bank=bank,
            slope_se=slope_se,
            intercept_se=intercept_se,
            cov=cov,
            observed_cov=observed,
            sandwich_cov=sandwich,
            pair_cov=variances[2],
            loglik=float(estimate.loglik),
            converged=not estimate.failure,
            method=method,
            n_persons=round(model.likelihood.totals.persons),
            n_parameters=len(estimate.x),
            ability_mean=mean,
            ability_sd=sd,
            set_aside=self.set_aside,
            shrunk=self.shrunk,
        )
