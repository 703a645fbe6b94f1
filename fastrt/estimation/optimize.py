"""One ascent for every fit: Newton steps on the given curvature, corrected by L-BFGS."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastrt.runtime.arrays import Floats


class Point(NamedTuple):
    """An objective's value and gradient at `x`, and the inverse of its curvature there."""

    x: Floats
    value: float
    gradient: Floats
    solve: Callable[[Floats], Floats]
    terms: Any = None


class Ascent(NamedTuple):
    x: Floats  # one last step beyond `point`, if converged
    point: Point
    converged: bool


_History = deque[tuple[Floats, Floats, float]]


def _direction(point: Point, history: _History) -> Floats:
    residual, shares = point.gradient, []
    for step, change, curvature in reversed(history):
        shares.append(step.dot(residual) / curvature)
        residual = residual - shares[-1] * change
    direction = point.solve(residual)
    for step, change, curvature in history:
        direction = direction + (shares.pop() - change.dot(direction) / curvature) * step
    return direction


def maximize(
    evaluate: Callable[[Floats], Point | None],
    point: Point,
    tolerance: float,
    steps: int,
    *,
    memory: int = 12,
    escaped: Callable[[Floats], Any] | None = None,
) -> Ascent:
    """Climb from `point` until the next step is under `tolerance` in every coordinate.

    `evaluate` returns None outside the objective's domain. Use no `memory` where the curvature
    is exact. The climb ends, unconverged, where `escaped` says so.
    """
    history: _History = deque(maxlen=memory)
    for _ in range(steps):
        step = _direction(point, history)
        lengths = np.abs(step)
        longest = lengths[lengths.argmax()]  # several times as quick as max on short arrays
        if longest < tolerance:
            return Ascent(point.x + step, point, True)
        if not longest < np.inf:
            break
        if longest > 1:
            step = step / max(1.0, (lengths / (1 + 0.3 * np.abs(point.x))).max())
        # Rounding and the choice of quadrature grid blur values by this much.
        floor = point.value - 1e-10 * abs(point.value)
        for _ in range(20):
            trial = evaluate(point.x + step)
            if trial is not None and trial.value >= floor:
                break
            step = 0.4 * step
        else:
            if not history:
                break
            history.clear()
            continue
        if memory:
            change = point.gradient - trial.gradient
            if (curvature := step.dot(change)) > 0:
                history.append((step, change, curvature))
        point = trial
        if escaped is not None and escaped(point.x):
            break
    return Ascent(point.x, point, False)
