"""The posterior of the lognormal model, with the priors of Hong, Rebouças and Cheng's Appendix A.

    σ² ~ InvGamma(2, 2)    (α, β) ~ N(m, S), α > 0    m ~ N((1, 3), S)    S ~ InvWishart(0.2·I, 2)

Speeds, m and S are integrated out. The last two leave the item prior ∝ |Ψ|^(−(2 + p)/2), where Ψ is
the Wishart's posterior scale. Hamiltonian Monte Carlo runs in coordinates where the posterior is
nearly standard normal. That part of the motion is solved exactly, and the rest enters as kicks,
so a quarter turn in a few steps gives almost independent draws.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from fastrt.estimation.optimize import Point, maximize
from fastrt.runtime.arrays import Floats
from fastrt.runtime.threads import pool_map
from fastrt.timing.likelihood import Likelihood

_PRIOR_MEAN, _PRIOR_SCALE, _PRIOR_DEGREES = np.array([3.0, 1.0]), 0.2 * np.eye(2), 2
_SHAPE = _RATE = 2.0
_WARM_UP, _ADAPT_EVERY, _MOST_STEPS = 150, 25, 64
_MANY_CELLS = 20_000


class Posterior:
    """On x = (β, log α, log σ, μ), with a flat prior on μ."""

    def __init__(self, model: Likelihood) -> None:
        self.model = model

    def __call__(self, x: Floats) -> Point | None:
        if not np.abs(x).max() < 100:
            return None
        items, used, sd = len(self.model.used), self.model.used, math.exp(x[-2])
        natural = x.copy()
        natural[-2] = sd
        point = self.model(natural)
        alpha = np.exp(x[items:-2])
        offsets = (np.array([x[:items], alpha]) - _PRIOR_MEAN[:, None]) * used
        count = np.count_nonzero(used)
        centred = (offsets - offsets.sum(axis=1, keepdims=True) / (count + 1)) * used
        (a, b), (_, d) = (_PRIOR_SCALE + centred @ offsets.T).tolist()
        power, determinant = _PRIOR_DEGREES + count, a * d - b * b
        by_item = np.array([[d, -b], [-b, a]]) @ centred * (-power / determinant)
        by_item[1] = by_item[1] * alpha + 1
        gradient = point.gradient
        gradient[:-2] += by_item.ravel()
        gradient[-2] = gradient[-2] * sd - 2 * _SHAPE + 2 * _RATE / sd**2
        prior = x[items:-2].dot(used) - 0.5 * power * math.log(determinant)
        prior -= 2 * _SHAPE * x[-2] + _RATE / sd**2

        def shape() -> tuple[Floats, float]:
            sums = point.terms
            on_beta, on_alpha = self.model.on_items(alpha**2, sums)
            on_beta += power * d / determinant
            on_alpha += power * a / determinant * alpha**2
            on_speed = [4 * sd**4 * sums.on_variance + 4 * _RATE / sd**2, sums.on_mean]
            diagonal = np.concatenate([on_beta, on_alpha, on_speed])
            own = 1 / on_beta[used].sum()
            return diagonal, 1.0 if self.model.anchored else max(1 / sums.on_mean / own, 1.0)

        colour = _Colouring(shape, self.model)
        return Point(x, point.value + prior, gradient * self.model.movable, colour.solve, colour)


class _Colouring:
    """A square root of the posterior's rough covariance: diagonal, with all β stretched as one."""

    def __init__(self, shape: Callable[[], tuple[Floats, float]], model: Likelihood) -> None:
        self._shape, self._model = shape, model

    def prepare(self) -> "_Colouring":
        diagonal, stretch = self._shape()
        self.scale = self._model.movable / np.sqrt(diagonal)
        self.axis = np.zeros(len(diagonal))
        items = len(self._model.used)
        self.axis[:items] = np.sqrt(diagonal[:items]) * self._model.free
        self.axis *= math.sqrt(math.sqrt(stretch) - 1) / (np.linalg.norm(self.axis) + 1e-300)
        return self

    def forward(self, white: Floats) -> Floats:
        return self.scale * (white + self.axis * self.axis.dot(white))

    def backward(self, gradient: Floats) -> Floats:
        scaled = self.scale * gradient
        return scaled + self.axis * self.axis.dot(scaled)

    def solve(self, gradient: Floats) -> Floats:
        return self.prepare().forward(self.backward(gradient))


def _chain(
    posterior: Posterior,
    mode: Floats,
    colour: _Colouring,
    draws: int,
    acceptance: float,
    seed: np.random.SeedSequence,
) -> Floats:
    rng, movable = np.random.default_rng(seed), posterior.model.movable

    def at(white: Floats) -> tuple[float, Floats]:
        """The log posterior, and the force that the exact rotation leaves out."""
        point = posterior(mode + colour.forward(white))
        if point is None:
            return -math.inf, white
        return point.value, colour.backward(point.gradient) + white

    position = 1.5 * rng.standard_normal(len(mode)) * movable
    value, force = at(position)
    kept, steps, accepted = np.empty((draws, len(mode))), 1, 0.0
    for draw in range(-_WARM_UP, draws):
        angle = rng.uniform(0.4, 0.65) * math.pi / steps
        cosine, sine = math.cos(angle), math.sin(angle)
        momentum = rng.standard_normal(len(mode)) * movable
        energy = 0.5 * momentum.dot(momentum) - value
        trial, trial_value, trial_force = position, value, force
        for _ in range(steps):
            momentum = momentum + 0.5 * angle * trial_force
            trial, momentum = cosine * trial + sine * momentum, cosine * momentum - sine * trial
            trial_value, trial_force = at(trial)
            momentum += 0.5 * angle * trial_force
        gain = energy - 0.5 * momentum.dot(momentum) + trial_value
        chance = math.exp(min(gain, 0)) if gain == gain else 0.0
        if rng.random() < chance:
            position, value, force = trial, trial_value, trial_force
        accepted += chance
        if draw >= 0:
            kept[draw] = mode + colour.forward(position)
        elif (draw + 1) % _ADAPT_EVERY == 0:
            if accepted < acceptance * _ADAPT_EVERY:
                steps = min(steps + (steps + 1) // 2, _MOST_STEPS)
            accepted = 0.0
    return kept


def sample(model: Likelihood, x: Floats, chains: int, draws: int, seed: int | None) -> Floats:
    """Chains by draws by (β, log α, σ, μ), started around the mode that is nearest to `x`."""
    model.ridge = np.zeros(len(model.used))
    posterior, start = Posterior(model), x.copy()
    start[-2] = math.log(max(abs(x[-2]), 0.1))
    point = posterior(start)
    assert point is not None
    mode = maximize(posterior, point, 1e-6, 500).point
    # With few cells a step is all Python: threads would queue for the interpreter, and more
    # steps are cheap.
    cells = model.summaries.total(
        lambda summary: (sum(own.cells.values.size for own in summary.rows),)
    )[0]
    spread, acceptance = (pool_map, 0.7) if cells > _MANY_CELLS else (map, 0.85)
    run = partial(_chain, posterior, mode.x, mode.terms.prepare(), draws, acceptance)
    kept = np.array(list(spread(run, np.random.SeedSequence(seed).spawn(chains))))
    kept[..., -2] = np.exp(kept[..., -2])
    return kept


def diagnostics(draws: Floats) -> tuple[Floats, Floats]:
    """Rank-normalised R-hat and bulk effective sample size along the last axis, from ArviZ."""
    from arviz_stats.base import array_stats

    return array_stats.rhat(draws, 0, 1), array_stats.ess(draws, 0, 1)
