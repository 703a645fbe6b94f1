"""`ordered` for one person, with every hypothesis written out. Nothing here may import fastrt."""

import math
from typing import NamedTuple

import numpy as np
import oracle
from scipy import integrate, stats


class Hypothesis(NamedTuple):
    odds: float  # posterior, against no shift
    shifted: np.ndarray
    speed: float
    variance: float


class Ordered(NamedTuple):
    tau: float
    se: float
    weights: np.ndarray


class Person:
    def __init__(self, gaps, alpha):
        self.count, self.precision = len(gaps), alpha**2
        self.ranks = np.arange(self.count) + 1
        ml = np.average(gaps, weights=self.precision)
        neighbours = np.array([np.r_[ml, gaps[:-1]], np.r_[gaps[1:], ml]])
        self.calm = np.clip(gaps, neighbours.min(0) - 2.5 / alpha, neighbours.max(0) + 2.5 / alpha)
        self.steps = np.diff(gaps) ** 2 / (alpha[:-1] ** -2 + alpha[1:] ** -2)
        self.temper = min(1, 1.2 / np.minimum(self.steps, 25).mean())

    def contrast(self, column, kept):
        """The squared z and Bayes factor of δ ~ N(0, 1) in gap = τ + δ·column, with τ flat."""
        design = np.column_stack([np.ones(self.count), column])
        weighted = design.T * self.precision * self.temper * kept
        covariance = np.linalg.inv(weighted @ design + np.diag([0, 1]))
        delta, sd = (covariance @ weighted @ self.calm)[1], math.sqrt(covariance[1, 1])
        # Savage and Dickey: the prior density at δ = 0 over the posterior's.
        return (delta / sd) ** 2, sd * math.exp((delta / sd) ** 2 / 2)

    def without(self, odds, shifted):
        rest = self.precision * ~shifted
        return Hypothesis(odds, shifted, np.average(self.calm, weights=rest), 1 / rest.sum())

    def blocks(self, at_start, longest):
        ranks = self.ranks if at_start else self.ranks[::-1]
        return [ranks <= length for length in range(1, math.floor(longest) + 1)]

    def unshifted(self):
        """No shift, scattered shifts and a trend."""
        plain = self.without(1, np.zeros(self.count, bool))
        jumps = self.steps > 2.5**2
        scattered = min(np.where(jumps, 0.25 / 0.04, 0.75 / 0.96).prod(), math.exp(60))
        _, trend = self.contrast(self.ranks / self.count, True)
        line = np.polyval(np.polyfit(self.ranks, self.calm, 1, w=self.precision**0.5), self.ranks)
        wander = np.average((line - plain.speed) ** 2, weights=self.precision)
        return [
            plain,
            plain._replace(odds=scattered),
            plain._replace(odds=0.6 * trend, variance=plain.variance + wander),
        ]

    def shifted(self):
        """Each block, and each pair. The second of a pair is weighed given the best block."""
        longest = 0.45 * self.count
        blocks = self.blocks(True, longest) + self.blocks(False, longest)
        singles = [self.without(0.6 / longest * self.contrast(b, True)[1], b) for b in blocks]
        best = max(blocks, key=lambda block: self.contrast(block, True)[0])
        pairs = []
        for second in self.blocks(not best[0], min(longest, 0.65 * self.count - best.sum())):
            given = self.without(0.3 / longest * self.contrast(second, ~best)[1], best | second)
            pairs += [
                given._replace(odds=first.odds * given.odds, shifted=first.shifted | second)
                for first in singles
                if first.shifted[0] == best[0]
            ]
        return singles + pairs


def variance_factor(tuning):
    """E w · E ψ² / (E rψ)² for the bisquare, under normal residuals."""

    def mean(func):
        def integrand(r):
            return func(r, oracle.weight(r, "bisquare", tuning)) * math.exp(-r * r / 2)

        return integrate.quad(integrand, -tuning, tuning)[0] * stats.norm.pdf(0)

    return (
        mean(lambda r, w: w) * mean(lambda r, w: (r * w) ** 2) / mean(lambda r, w: r * r * w) ** 2
    )


def speed(times, alpha, beta, tuning):
    """For three times or more. The weights are those of the observed times."""
    seen = times > 0
    gaps, alpha = beta[seen] - np.log(times[seen]), alpha[seen]
    person = Person(gaps, alpha)
    odds, shifted, speeds, variances = map(
        np.array, zip(*person.unshifted(), *person.shifted(), strict=True)
    )
    posterior = odds / odds.sum()
    trust = posterior @ ~shifted
    doubt = posterior @ (variances + (speeds - posterior @ speeds) ** 2)
    last, tau = math.inf, np.average(gaps, weights=trust * alpha**2)
    if (alpha * np.abs(tau - gaps) >= tuning).all():
        tau = np.quantile(gaps, 0.5, weights=alpha**2, method="inverted_cdf")
    while abs(tau - last) > 1e-12:
        weights = trust * [oracle.weight(r, "bisquare", tuning) for r in alpha * (tau - gaps)]
        last, tau = tau, np.average(gaps, weights=weights * alpha**2)
    variance = max(doubt, variance_factor(tuning) / (weights @ alpha**2), 1 / (alpha @ alpha))
    return Ordered(tau, math.sqrt(variance), weights)
