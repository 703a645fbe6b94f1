"""Bias correction by the jackknife and the bootstrap. Replicates reweight the distinct rows."""

from collections.abc import Iterator

import numpy as np

from fastrt.estimation.ml import estimate_ml
from fastrt.estimation.objective import Estimate, Objective
from fastrt.estimation.optimize import Point, maximize
from fastrt.runtime.arrays import Floats

# Replicates without a finite estimate are left out; past this share, the rest mislead.
_MOST_FAILURES = 0.1


def _refit(replicate: Objective, start: Floats, inverse: Floats) -> Floats:
    """A replicate's ML estimate, or NaN. `inverse` is the whole sample's j⁻¹."""

    def nearby(x: Floats) -> Point | None:
        point = replicate.rough(x)
        return point and point._replace(solve=inverse.dot)

    # A replicate near the estimate has nearly its curvature, and needs no Hessian of its own.
    point = nearby(start)
    assert point is not None
    ascent = maximize(nearby, point, 1e-6, 8, escaped=replicate.escaped)
    if ascent.converged:
        return ascent.x
    estimate = estimate_ml(replicate, ascent.x)
    return np.full(len(start), np.nan) if estimate.failure else estimate.x


def _left_out(
    counts: Floats, groups: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, float]]:
    """Whom each jackknife replicate leaves out, and how many replicates it stands for."""
    if len(counts) <= groups:
        for row, count in enumerate(counts):
            yield np.eye(1, len(counts), row)[0], count
        return
    rest = counts.astype(np.int64)
    for remaining in range(groups, 0, -1):
        group = rng.multivariate_hypergeometric(rest, rest.sum() // remaining)
        rest -= group
        yield group.astype(float), 1.0


def estimate_resampled(
    objective: Objective,
    ml: Estimate,
    inverse: Floats,
    method: str,
    replicates: int,
    seed: int | None,
) -> tuple[Estimate, int]:
    """The corrected estimate, and how many replicates failed. `inverse` is j⁻¹ at a finite `ml`."""
    counts, rng = objective.counts(), np.random.default_rng(seed)
    if method == "jackknife":
        plan = ((counts - out, times) for out, times in _left_out(counts, replicates, rng))
    else:
        draws = (rng.multinomial(counts.sum(), counts / counts.sum()) for _ in range(replicates))
        plan = ((draw.astype(float), 1.0) for draw in draws)
    found = [
        (_refit(objective.recounted(recount), ml.x, inverse), times) for recount, times in plan
    ]
    estimates, times = (np.array(column) for column in zip(*found, strict=True))
    finite = ~np.isnan(estimates[:, 0])
    failed = int(times[~finite].sum())
    # Each person's jackknife term is magnified n times, so none can be spared.
    if failed > (0 if method == "jackknife" else _MOST_FAILURES * replicates):
        return ml._replace(
            failure=f"{failed} of {times.sum():.0f} replicates have no ML estimate"
        ), failed
    bias = np.average(estimates[finite], 0, times[finite]) - ml.x
    x = ml.x - bias * (times.sum() - 1 if method == "jackknife" else 1)
    if objective.escaped(x) or (point := objective.rough(x)) is None:
        return ml._replace(failure="the correction runs away"), failed
    return Estimate(x, objective.loglik(x, point.value), ml.curvature), failed
