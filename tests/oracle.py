"""Slow, plain versions of the formulas. Nothing here may import fastrt."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats


def weight(residual, method, tuning):
    if method == "huber":
        return 1.0 if abs(residual) <= tuning else tuning / abs(residual)
    if method == "bisquare":
        return (1 - (residual / tuning) ** 2) ** 2 if abs(residual) <= tuning else 0.0
    return 1.0


def speed(times, alpha, beta, method, tuning, tol=1e-4, max_iter=30):
    """Algorithm 1 for one person: the estimate and the number of updates."""
    cells = [(a, b - math.log(t)) for t, a, b in zip(times, alpha, beta, strict=True) if t > 0]
    tau = sum(a * a * gap for a, gap in cells) / sum(a * a for a, _ in cells)
    for update in range(1, max_iter + 1):
        weights = [weight(a * (tau - gap), method, tuning) * a * a for a, gap in cells]
        new = sum(w * gap for w, (_, gap) in zip(weights, cells, strict=True)) / sum(weights)
        if abs(new - tau) < tol:
            return new, update
        tau = new
    return tau, max_iter


def lognormal_logliks(times, alpha, beta, sd, mean=0.0):
    found = []
    for row in np.log(times):
        seen = ~np.isnan(row)
        covariance = sd**2 + np.diag(alpha[seen] ** -2.0)
        found.append(stats.multivariate_normal.logpdf(row[seen], beta[seen] - mean, covariance))
    return np.array(found)


def time_statistics(times, alpha, beta, marked):
    seen = times > 0
    gaps, precision, marked = beta[seen] - np.log(times[seen]), alpha[seen] ** 2, marked[seen]

    def contrast(inside):
        difference = np.average(gaps[inside], weights=precision[inside]) - np.average(
            gaps[~inside], weights=precision[~inside]
        )
        return difference / math.sqrt(1 / precision[inside].sum() + 1 / precision[~inside].sum())

    changes = np.array([contrast(np.arange(len(gaps)) < k) for k in range(1, len(gaps))])
    best = np.argmax(changes**2)
    return {
        "time_fit": precision @ (gaps - np.average(gaps, weights=precision)) ** 2,
        "change": changes[best] ** 2,
        "change_point": best + 1,
        "faster": changes[best] < 0,
        "preknowledge": contrast(marked),
    }


NODES = np.linspace(-12, 12, 1201)


def log_joint(responses, theta):
    """Persons by nodes. θ is the intercepts and then the slopes."""
    intercept, slope = np.split(theta, 2)
    logits = intercept + np.outer(NODES, slope)
    right, wrong = responses == 1, responses == 0
    likelihood = right @ special.log_expit(logits).T + wrong @ special.log_expit(-logits).T
    return likelihood + stats.norm.logpdf(NODES) + math.log(NODES[1] - NODES[0])


def two_pl_logliks(responses, theta):
    return special.logsumexp(log_joint(responses, theta), axis=1)


def eap(responses, slope, intercept):
    posterior = special.softmax(log_joint(responses, np.concatenate([intercept, slope])), axis=1)
    mean = posterior @ NODES
    return mean, np.sqrt(posterior @ NODES**2 - mean**2)


def ability_equation(theta, answers, slope, intercept, method):
    seen = ~np.isnan(answers)
    logits, slope = intercept[seen] + slope[seen] * theta, slope[seen]
    right = special.expit(logits)
    weights = [weight(logit, method, {"huber": 1}.get(method, 4)) for logit in logits]
    value = np.sum(weights * slope * (answers[seen] - right))
    spread = slope**2 * right * (1 - right)
    warm = spread @ (slope * (1 - 2 * right)) / (2 * spread.sum())
    return value + {"map": -theta, "wle": warm}.get(method, 0)


class LzStar(NamedTuple):
    """lz* is `weights` @ (answers − chances) + `warm`."""

    weights: np.ndarray
    chances: np.ndarray
    warm: float


def lz_star_parts(theta, slope, intercept):
    logits = intercept + slope * theta
    right = special.expit(logits)
    variance = right * (1 - right)
    factor = variance @ (slope * logits) / (variance @ slope**2)
    offset = variance @ (slope**3 * (1 - 2 * right)) / (2 * variance @ slope**2)
    spread = math.sqrt(variance @ (logits - factor * slope) ** 2)
    return LzStar(logits / spread, right, factor * offset / spread)


def lz_star(answers, slope, intercept):
    """Snijders (2001), at Warm's estimate."""
    theta = optimize.brentq(ability_equation, -9, 9, (answers, slope, intercept, "wle"), 1e-12)
    seen = ~np.isnan(answers)
    parts = lz_star_parts(theta, slope[seen], intercept[seen])
    return parts.weights @ (answers[seen] - parts.chances) + parts.warm


def derivative(func, x, step=1e-5):
    """Central differences, along a new first axis."""
    return np.array([(func(x + e) - func(x - e)) / (2 * step) for e in step * np.eye(len(x))])


def trace_gradients(objective, point, e):
    """An objective's gradient of tr(j⁻¹e), and the same by differences of its j and e."""
    # Any fixed matrix in place of j⁻¹ tests the same terms, and cannot be near singular.
    inverse = np.linalg.inv(e + 10 * np.eye(len(e)))

    def linearised(x):
        own_j, own_e = objective.information(objective.rough(x).terms)
        return np.trace(inverse @ own_e) - np.trace(inverse @ e @ inverse @ own_j)

    found = objective.trace_gradient(point.terms, inverse @ e @ inverse, inverse)
    return found, derivative(linearised, point.x)


def two_pl_information(logliks, x, counts, weights):
    """j and e, from a function that gives each person's log-likelihood."""
    scores = derivative(logliks, x)
    hessian = derivative(lambda y: derivative(logliks, y, 1e-3) @ (counts * weights), x, 1e-3)
    return -hessian, (scores * counts * weights**2) @ scores.T
