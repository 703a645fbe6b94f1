"""What users would write instead of fastrt."""

import math
import sys
from collections.abc import Callable

import numpy as np


def numpy_speeds(times: np.ndarray, alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
    """Bisquare in blocks of 2,048 rows, dropping rows as they converge."""
    precision, tau = alpha**2, np.empty(len(times))
    for first in range(0, len(times), 2048):
        gaps = beta - np.log(times[first : first + 2048])
        own = gaps @ precision / precision.sum()
        active = np.arange(len(gaps))
        for _ in range(30):
            residuals = alpha * (gaps - own[active, None])
            weights = np.maximum(1 - (residuals / 4) ** 2, 0) ** 2 * precision
            new = (weights * gaps).sum(axis=1) / weights.sum(axis=1)
            moving = np.abs(new - own[active]) >= 1e-4
            own[active] = new
            active, gaps = active[moving], gaps[moving]
            if not len(active):
                break
        tau[first : first + 2048] = own
    return tau


def numba_speeds() -> Callable[..., np.ndarray]:
    """Algorithm 1 as a straightforward parallel loop."""
    from numba import njit, prange

    @njit(parallel=True)
    def speeds(times: np.ndarray, alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
        persons, items = times.shape
        out = np.empty(persons)
        for person in prange(persons):
            gaps, top, bottom = np.empty(items), 0.0, 0.0
            for item in range(items):
                gaps[item] = beta[item] - math.log(times[person, item])
                top += alpha[item] ** 2 * gaps[item]
                bottom += alpha[item] ** 2
            tau = top / bottom
            for _ in range(30):
                top = bottom = 0.0
                for item in range(items):
                    residual = alpha[item] * (gaps[item] - tau)
                    weight = (1 - (residual / 4) ** 2) ** 2 if abs(residual) < 4 else 0.0
                    top += weight * alpha[item] ** 2 * gaps[item]
                    bottom += weight * alpha[item] ** 2
                change, tau = abs(top / bottom - tau), top / bottom
                if change < 1e-4:
                    break
            out[person] = tau
        return out

    return speeds


def jax_irbm(responses: np.ndarray) -> Callable[[], np.ndarray]:
    """ML and then iRBM by automatic differentiation and BFGS. The first call compiles."""
    import jax
    from jax import numpy as jnp
    from scipy.optimize import minimize

    jax.config.update("jax_enable_x64", True)
    items, nodes = responses.shape[1], jnp.linspace(-6, 6, 41)
    prior = jax.nn.log_softmax(-(nodes**2) / 2)

    def person(theta: jax.Array, answers: jax.Array) -> jax.Array:
        logits = theta[:items] + nodes[:, None] * theta[items:]
        return jax.nn.logsumexp(logits @ answers - jax.nn.softplus(logits).sum(axis=1) + prior)

    def loss(theta: jax.Array) -> jax.Array:
        return -jax.vmap(person, (None, 0))(theta, responses).sum()

    def reduced(theta: jax.Array) -> jax.Array:
        scores = jax.vmap(jax.grad(person), (None, 0))(theta, responses)
        return (
            loss(theta)
            + jnp.trace(jnp.linalg.solve(jax.hessian(loss)(theta), scores.T @ scores)) / 2
        )

    objectives = [jax.jit(jax.value_and_grad(objective)) for objective in (loss, reduced)]

    def fit() -> np.ndarray:
        theta = np.repeat([0.0, 1.0], items)
        for objective in objectives:
            theta = minimize(objective, theta, jac=True, method="BFGS").x
        return theta

    return fit


def pandas_script(source: str, bank: str, output: str) -> None:
    import json
    from pathlib import Path

    import pandas as pd

    items = pd.DataFrame(json.loads(Path(bank).read_text())["items"])
    frame = pd.read_csv(source, dtype={"id": str})
    times, alpha, beta = (
        frame["rt_" + items.name].to_numpy(),
        items.alpha.to_numpy(),
        items.beta.to_numpy(),
    )
    tau = numpy_speeds(np.ascontiguousarray(times), alpha, beta)
    pd.DataFrame({"id": frame.id, "tau": tau}).to_csv(output, index=False)


if __name__ == "__main__":
    pandas_script(*sys.argv[1:])
