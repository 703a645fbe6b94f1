"""Speed with groups and covariates, by one multivariate normal density for each person."""

import numpy as np


def unpack(x, items, groups):
    """β, α, each group's mean and SD, and the coefficients."""
    return np.split(x, np.cumsum([items, items, groups, groups]))


def person_logliks(x, times, group, covariates):
    """A group's mean is that at covariates of 0."""
    beta, alpha, mean, sd, coefficients = unpack(x, times.shape[1], group.max() + 1)
    seen = ~np.isnan(times)
    errors = np.nan_to_num(
        np.log(times) - beta + (mean[group] + covariates @ coefficients)[:, None]
    )
    both = seen[:, :, None] & seen[:, None, :]
    covariances = np.where(both, sd[group, None, None] ** 2 + np.diag(alpha**-2), np.eye(len(beta)))
    squares = (errors * np.linalg.solve(covariances, errors[..., None])[..., 0]).sum(axis=1)
    return -0.5 * (
        np.linalg.slogdet(covariances)[1] + squares + seen.sum(axis=1) * np.log(2 * np.pi)
    )


def slopes(func, x, free, step=1e-4):
    """Central differences, with the free parameters along the last axis."""
    nudges = step * np.eye(len(x))[free]
    return np.stack([(func(x + nudge) - func(x - nudge)) / (2 * step) for nudge in nudges], -1)
