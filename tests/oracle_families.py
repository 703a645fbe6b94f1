"""The item families, straight from their definitions. Nothing here may import fastrt."""

import numpy as np
from scipy import optimize, special, stats

NODES = np.linspace(-9, 9, 241)


def chances(model, slope, steps, guessing, theta):
    """Scores by abilities."""
    steps, trait = np.array(steps)[~np.isnan(steps), None], slope * np.atleast_1d(theta)
    if model == "partial":
        scores = np.arange(len(steps) + 1)[:, None]
        return special.softmax(np.vstack([[0], steps]) + scores * trait, axis=0)
    above = guessing + (1 - guessing) * special.expit(steps + trait)
    return -np.diff(above, axis=0, prepend=1, append=0)


def simulate(items, theta, rng, missing=0.0):
    """`items` are the first four arguments of `chances`."""
    scores = [
        (chances(*item, theta).cumsum(axis=0) < rng.random(len(theta))).sum(axis=0)
        for item in items
    ]
    return np.where(rng.random((len(theta), len(items))) < missing, np.nan, np.transpose(scores))


def log_likelihoods(scores, items, theta):
    """Persons by abilities."""
    total = np.zeros((len(scores), np.size(theta)))
    for column, item in zip(scores.T, items, strict=True):
        seen = ~np.isnan(column)
        total[seen] += np.log(np.maximum(chances(*item, theta), 1e-300))[column[seen].astype(int)]
    return total


def log_joint(scores, items, mean=0.0, sd=1.0):
    prior = stats.norm.logpdf(NODES) + np.log(NODES[1] - NODES[0])
    return log_likelihoods(scores, items, mean + sd * NODES) + prior


def logliks(scores, items, mean=0.0, sd=1.0):
    return special.logsumexp(log_joint(scores, items, mean, sd), axis=1)


def eap(scores, items, mean=0.0, sd=1.0):
    posterior, theta = (
        special.softmax(log_joint(scores, items, mean, sd), axis=1),
        mean + sd * NODES,
    )
    first = posterior @ theta
    return first, np.sqrt(posterior @ theta**2 - first**2)


def curves(item, theta, step=1e-4):
    """By score: P, P′ and P″."""
    low, middle, high = chances(*item, theta + np.array([-step, 0, step])).T
    return middle, (high - low) / (2 * step), (high - 2 * middle + low) / step**2


def equation(theta, answers, items, method):
    pull = information = skew = 0.0
    for answer, item in zip(answers, items, strict=True):
        if not np.isnan(answer):
            chance, rise, bend = curves(item, theta)
            pull += (rise / chance)[int(answer)]
            information, skew = information + rise @ (rise / chance), skew + rise @ (bend / chance)
    return pull + {"map": -theta, "wle": skew / (2 * information), "ml": 0}[method]


def lz_star(answers, items, near):
    """Snijders's statistic for scores (Sinharay, 2016), at the WLE that lies `near`."""
    theta = optimize.brentq(equation, near - 0.01, near + 0.01, (answers, items, "wle"))
    own = [
        (int(a), *curves(item, theta)[:2]) for a, item in zip(answers, items, strict=True) if a == a
    ]
    factor = sum(rise @ np.log(p) for _, p, rise in own) / sum(r @ (r / p) for _, p, r in own)
    total = variance = 0.0
    for answer, chance, rise in own:
        weights = np.log(chance) - factor * rise / chance
        weights -= chance @ weights
        total, variance = total + weights[answer], variance + chance @ weights**2
    return total / np.sqrt(variance)
