"""The censored lognormal model, naively: a fine grid of speeds, and SciPy's optimiser."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, log_ndtr, logsumexp

GRID = np.linspace(-7, 7, 85)
LOG_PRIOR = -0.5 * GRID**2 - logsumexp(-0.5 * GRID**2)


def given_speed(times, limits, alpha, beta, tau):
    """By person and speed."""
    z = alpha * (beta - np.log(np.minimum(times, limits))[:, None] - tau[..., None])
    terms = np.log(alpha / np.sqrt(2 * np.pi)) - 0.5 * z * z
    censored = np.broadcast_to((times >= limits)[:, None], z.shape)
    terms[censored] = log_ndtr(z[censored])
    return np.nansum(terms, axis=2)


def logliks(times, limits, alpha, beta, mean, sd):
    """By person. The mean and SD of speed are by person or for all."""
    tau = np.reshape(mean, (-1, 1)) + np.reshape(sd, (-1, 1)) * GRID
    return logsumexp(given_speed(times, limits, alpha, beta, tau) + LOG_PRIOR, axis=1)


def joint_loglik(times, responses, limits, bank, sd, correlation):
    """Of the 2PL with a standard normal ability."""
    logits = bank.intercept + bank.slope * GRID[:, None]
    of_ability = responses @ log_expit(logits).T + (1 - responses) @ log_expit(-logits).T
    of_speed = given_speed(times, limits, bank.alpha, bank.beta, sd * GRID[None])
    prior = np.exp(
        -0.5 * (GRID[:, None] - correlation * GRID) ** 2 / (1 - correlation**2) + LOG_PRIOR
    )
    return np.log((np.exp(of_speed) @ prior * np.exp(of_ability)).sum(axis=1) / prior.sum()).sum()


def derivatives(func, x, step=1e-4):
    return np.array(
        [(func(x + move) - func(x - move)) / (2 * step) for move in step * np.eye(len(x))]
    )


def maximum(by_person, start, weights=None):
    """The estimate, its log-likelihood and its standard errors, in a sandwich for `weights`."""
    mass = np.ones(len(by_person(start))) if weights is None else weights

    def total(x):
        return mass @ by_person(x)

    x = minimize(lambda x: -total(x) / mass.sum(), start, method="BFGS", options={"gtol": 1e-6}).x
    covariance = np.linalg.inv(-derivatives(lambda x: derivatives(total, x), x))
    if weights is not None:
        scores = derivatives(by_person, x) * weights
        covariance = covariance @ scores @ scores.T @ covariance
    return x, total(x), np.sqrt(np.diag(covariance))
