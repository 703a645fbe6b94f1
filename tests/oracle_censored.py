"""Censored speed and steadiness by quadrature and root finding. Nothing here may import fastrt."""

import math

import numpy as np
import oracle
from scipy import integrate, optimize, stats

TUNING = {"ml": math.inf, "huber": 1, "bisquare": 4}


def expected(func, bound=-9.0):
    """E[func(r) | r > bound] for a standard normal r."""
    low, tail = max(bound, -9.0), stats.norm.logsf(bound) + math.log(2 * math.pi) / 2
    high = max(low, 0) + 9
    kinks = [point for point in (-4, -1, 1, 4) if low < point < high]

    def integrand(r):
        return func(r) * math.exp(-r * r / 2 - tail)

    return integrate.quad(integrand, low, high, points=kinks or None)[0]


def variance_factor(method, tuning):
    def mean(func):
        return expected(lambda r: func(r, oracle.weight(r, method, tuning)))

    return (
        mean(lambda r, w: w) * mean(lambda r, w: (r * w) ** 2) / mean(lambda r, w: r * r * w) ** 2
    )


class Person:
    def __init__(self, times, alpha, beta, limits=math.inf):
        seen = times > 0
        self.censored = (times >= limits)[seen]
        self.alpha, self.gaps = alpha[seen], (beta - np.log(np.minimum(times, limits)))[seen]

    def residuals(self, tau):
        return self.alpha * (tau - self.gaps)

    def each(self, tau, func):
        """A function of each residual, or its expectation beyond the limit."""
        pairs = zip(self.residuals(tau), self.censored, strict=True)
        return np.array([expected(func, r) if censored else func(r) for r, censored in pairs])

    def loglik(self, tau):
        r = self.residuals(tau)
        return np.where(self.censored, stats.norm.logsf(r), stats.norm.logpdf(r)).sum()

    def ml(self):
        """The maximum, and its standard error from the curvature."""
        tau = optimize.minimize_scalar(lambda t: -self.loglik(t), (-1, 1), tol=1e-10).x
        bend = self.loglik(tau + 1e-3) - 2 * self.loglik(tau) + self.loglik(tau - 1e-3)
        return tau, 1e-3 / math.sqrt(-bend)

    def equation(self, tau, method):
        return self.alpha @ self.each(tau, lambda r: r * oracle.weight(r, method, TUNING[method]))

    def weights(self, tau, method):
        return self.each(tau, lambda r: oracle.weight(r, method, TUNING[method]))

    def se(self, tau, method):
        """Under the plain model."""
        spread = self.each(tau, lambda r: r * r) - self.each(tau, lambda r: r) ** 2
        mass = (self.weights(tau, method) * (1 - spread)) @ self.alpha**2
        return max(math.sqrt(variance_factor(method, TUNING[method]) / mass), self.ml()[1])

    def scatter(self, tau, cap=math.inf):
        """Q and its degrees of freedom."""
        unit = expected(lambda r: min(r * r, cap))
        squares = self.each(tau, lambda r: min(r * r, cap)) / unit - self.censored
        return max(squares.sum(), 0), max((~self.censored).sum() - 1, 0)


def widening(squares, freedom, steadiness, method, tuning):
    """The factor on the variance in docs/methods.md."""
    prior = max((steadiness - 2) / 4, 0.5)
    own = (squares + prior) / (freedom + prior)
    at_four = variance_factor(method, tuning / 2) / variance_factor(method, tuning)
    return own * (1 + max(at_four - 1, 0) * max(own - 1, 0) / 3) * (1 + 1 / (freedom + prior + 2))


def steadiness(squares, freedom, weights=1.0):
    """ML from Q/d · ν/(ν − 2) ~ F(d, ν)."""

    def loss(nu):
        return -np.sum(weights * stats.f.logpdf(squares / freedom, freedom, nu, scale=1 - 2 / nu))

    return optimize.minimize_scalar(loss, bounds=(2.1, 500)).x
