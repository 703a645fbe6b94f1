"""The persons' part in the gradient of tr(j⁻¹e), where each has their own prior.

The sums are those of `kernels.trace`, over whole arrays of scores by person, node and noise.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from fastrt.irt.kernels.items import Slots
from fastrt.irt.kernels.patterns import Outcomes
from fastrt.irt.kernels.scores import Tables
from fastrt.irt.patterns import Patterns, outcomes_by_item
from fastrt.irt.regression.layers import Observed
from fastrt.irt.regression.structure import Structure
from fastrt.irt.regression.sums import ability_of
from fastrt.runtime.arrays import Floats, Ints

_CHUNK_SCORES = 1 << 19
_NOISE_NODES = 4  # exact, since nothing has a degree above 6 in the noise


class Matrices(NamedTuple):
    """With a spare last row and column of zeros, for the values that are fixed."""

    sandwich: Floats
    inverse: Floats
    places: Ints  # of the structure's values among the parameters, or −1


def _form(matrix: Floats, left: Floats, left_at: Ints, right: Floats, right_at: Ints) -> Floats:
    """leftᵀ·matrix·right, for each observation and point."""
    turned = matrix[left_at[:, :, None], right_at[:, None]] @ right.reshape(*right_at.shape, -1)
    return (left * turned.reshape(*left_at.shape, *right.shape[2:])).sum(axis=1, keepdims=True)


class _Normal:
    """Observations whose Hessian is −aaᵀ − 2z(asᵀ + saᵀ) − 2z²ssᵀ, for by_mean a, by_log_sd s."""

    def __init__(self, observed: Observed, matrices: Matrices) -> None:
        self.z, matrix = observed.z, matrices.sandwich
        self.mean = observed.by_mean, matrices.places[observed.mean_at]
        self.scale = observed.by_log_sd, matrices.places[observed.log_sd_at]
        self.on_mean = _form(matrix, *self.mean, *self.mean)
        self.mixed = _form(matrix, *self.mean, *self.scale)
        self.on_scale = _form(matrix, *self.scale, *self.scale)

    def add_scores(self, scores: Floats) -> None:
        for (by, places), factor in ((self.mean, self.z), (self.scale, self.z**2 - 1)):
            scores[places] += by * factor

    def hessian_trace(self) -> Floats:
        z = self.z
        return -(self.on_mean + z * (4 * self.mixed + 2 * z * self.on_scale)).sum(axis=(0, 1))

    def add_gradient(self, weights: Floats, pulls: Floats, gradient: Floats) -> None:
        """Add tr(M T) + 2·H·pulls."""
        z, (by_mean, mean_at), (by_scale, scale_at) = self.z, self.mean, self.scale
        along = (by_mean * pulls[mean_at]).sum(axis=1, keepdims=True)
        across = (by_scale * pulls[scale_at]).sum(axis=1, keepdims=True)
        on_mean = 4 * (self.mixed + z * self.on_scale) - 2 * along - 4 * z * across
        on_scale = 2 * self.on_mean + z * (on_mean + 4 * self.mixed - 2 * along)
        for (by, places), force in ((self.mean, on_mean), (self.scale, on_scale)):
            gradient[places] += (by * (weights * force)).sum(axis=(2, 3, 4))


def pushes_and_pulls(
    block: Patterns,
    structure: Structure,
    outcomes: Outcomes,
    slots: Slots,
    nodes: Floats,
    tables: Tables,
    traces: Floats,
    matrices: Matrices,
) -> tuple[Floats, Floats, Floats]:
    """The items' pushes and pulls, and the structure's part of the gradient."""
    pushes, pulls = np.zeros(traces.shape), np.zeros(tables.lines.shape)
    gradient, size = np.zeros(len(matrices.inverse)), len(matrices.inverse)
    noise, chances = hermegauss(_NOISE_NODES if structure.noisy else 1)
    slot_items = np.repeat(np.arange(len(slots.first) - 1), np.diff(slots.first))
    within, width = np.arange(len(slot_items)) - slots.first[slot_items], len(slot_items)
    line_outcomes = np.repeat(np.arange(len(traces)), np.diff(slots.first)[outcomes.items])
    line_slots = np.arange(len(pulls)) - slots.first_line[line_outcomes]
    line_slots += slots.first[outcomes.items[line_outcomes]]
    step = max(4, _CHUNK_SCORES // (size * len(nodes) * len(noise)))
    for first in range(0, len(block.counts), step):
        rows = slice(first, min(first + step, len(block.counts)))
        persons, grid = block.persons.take(rows), outcomes_by_item(block.packed, outcomes, rows)
        has, (_, linear, precision) = np.zeros((len(grid), len(traces))), structure.priors(persons)
        np.put_along_axis(has, grid, 1.0, 1)
        heights = has @ tables.log_chances + np.outer(linear, nodes)
        heights -= np.outer(precision - 1, 0.5 * nodes**2)
        posterior = np.exp(heights - heights.max(axis=1, keepdims=True))[:, :, None] * chances
        posterior /= posterior.sum(axis=(1, 2), keepdims=True)

        # Any centre and unit serve for u here.
        ability = ability_of(np.array([np.zeros(len(grid)), np.ones(len(grid))]))
        u = np.broadcast_to(nodes, heights.shape)
        parts = structure.parts(persons, ability)
        normals = [_Normal(part.observed(u, noise), matrices) for part in parts]
        scores = np.zeros((size, *posterior.shape))
        scores[:width] = tables.lines[(slots.first_line[grid[:, slot_items]] + within).T, :, None]
        for normal in normals:
            normal.add_scores(scores)
        means = np.einsum("pnqe,nqe->pn", scores, posterior)
        rest = matrices.inverse @ means * block.weights[rows] - matrices.sandwich @ means
        pulled = np.tensordot(matrices.sandwich, scores, 1) + rest[:, :, None, None]
        force = np.einsum("pnqe,pnqe->nqe", scores, pulled)
        force += np.einsum("pnqe,pn->nqe", scores, rest)
        force += (has @ traces)[:, :, None] + sum(normal.hessian_trace() for normal in normals)
        force -= (force * posterior).sum(axis=(1, 2), keepdims=True)

        weights = posterior * (block.counts * block.weights)[rows, None, None]
        pushes += has.T @ (weights * force).sum(axis=2)
        by_slot = np.einsum("pnqe,nqe->pnq", pulled[:width], weights)
        pulls += (has.T[line_outcomes, None] @ by_slot[line_slots])[:, 0]
        gradient[width:] += np.tensordot(scores[width:], weights * force, 3)
        for normal in normals:
            normal.add_gradient(weights, pulled, gradient)
    return pushes, pulls, gradient[:-1]
