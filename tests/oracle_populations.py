"""Regressions and the joint model, from their definitions. Nothing here may import fastrt."""

import numpy as np
import oracle_families as naive
from scipy import special, stats


def logliks(scores, items, mean, sd, times=None):
    """Each person has their own mean and SD.

    `times` has log times, α, β, speed's intercept by person, its slope on ability and its noise SD.
    """
    nodes = naive.NODES
    heights = naive.log_likelihoods(scores, items, nodes) + np.log(nodes[1] - nodes[0])
    heights += stats.norm.logpdf(nodes, mean[:, None], sd[:, None])
    if times is not None:
        logs, alpha, beta, level, loading, noise = times
        for row, seen in enumerate(~np.isnan(logs)):
            covariance = np.diag(alpha[seen] ** -2.0) + noise**2
            errors = (logs[row] - beta + level[row])[seen] + loading * nodes[:, None]
            heights[row] -= 0.5 * ((errors @ np.linalg.inv(covariance)) * errors).sum(axis=1)
            heights[row] -= 0.5 * np.linalg.slogdet(2 * np.pi * covariance)[1]
    return special.logsumexp(heights, axis=1)
