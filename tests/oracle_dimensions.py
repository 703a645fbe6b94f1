"""Correlated traits, on one plain grid. Nothing here may import fastrt."""

import numpy as np
import oracle_families as naive


def joint(scores, items, traits, covariance, size):
    """The nodes, each trait's likelihoods by person and node, and the prior's masses."""
    nodes, count = np.linspace(-7.5, 7.5, size), len(covariance)
    points = np.stack(np.meshgrid(*[nodes] * count, indexing="ij"), -1)
    prior = np.exp(-0.5 * (points @ np.linalg.inv(covariance) * points).sum(-1))
    prior *= (nodes[1] - nodes[0]) ** count / np.sqrt(np.linalg.det(2 * np.pi * covariance))
    members = [np.flatnonzero(np.equal(traits, trait)) for trait in range(count)]
    logs = [
        naive.log_likelihoods(scores[:, own], [items[i] for i in own], nodes) for own in members
    ]
    return nodes, np.exp(logs), prior


def integral(heights, prior):
    total = np.tensordot(heights[0], prior, 1)
    for own in heights[1:]:
        total = np.einsum("na,na...->n...", own, total)
    return total


def logliks(*model):
    return np.log(integral(*joint(*model)[1:]))


def eap(*model):
    """Means and SDs, by person and trait."""
    nodes, heights, prior = joint(*model)
    powers = np.eye(len(heights))[:, :, None, None]
    first, second = (
        np.array([integral(heights * nodes ** (power * own), prior) for own in powers]).T
        / integral(heights, prior)[:, None]
        for power in (1, 2)
    )
    return first, np.sqrt(second - first**2)
