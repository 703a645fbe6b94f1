"""One ascent for every fit: Newton steps on the given curvature, corrected by L-BFGS."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastrt.estimation.kernels.secants import MEMORY, rewind, unwind
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import serial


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


_unwind, _rewind = serial(unwind), serial(rewind)


def _direction(point: Point, history: Floats, count: int) -> Floats:
    if not count:
        return point.solve(point.gradient)
    residual, shares = point.gradient.copy(), np.empty(len(history))
    _unwind(history, count, residual, shares)
    direction = point.solve(residual)
    _rewind(history, count, direction, shares)
    return direction


def maximize(
    evaluate: Callable[[Floats], Point | None],
    point: Point,
    tolerance: float,
    steps: int,
    *,
    memory: int = MEMORY,
    escaped: Callable[[Floats], Any] | None = None,
    blur: float = 0.0,
) -> Ascent:
    """Climb from `point` until the next step is under `tolerance` in every coordinate.

    `evaluate` returns None outside the objective's domain. Use no `memory` where the curvature
    is exact. The climb ends, unconverged, where `escaped` says so. `blur` is an error of the
    values beyond their usual one.
    """
    history, count = np.empty((memory, 2, len(point.x))), 0
    for _ in range(steps):
        step = _direction(point, history, count)
        lengths = np.abs(step)
        longest = lengths[lengths.argmax()]  # several times as quick as max on short arrays
        if longest < tolerance:
            return Ascent(point.x + step, point, True)
        if not longest < np.inf:
            break
        if longest > 1:
            step = step / max(1.0, (lengths / (1 + 0.3 * np.abs(point.x))).max())
        # Rounding and the choice of quadrature grid blur values by this much.
        floor = point.value - 1e-10 * abs(point.value) - blur
        for _ in range(20):
            trial = evaluate(point.x + step)
            if trial is not None and trial.value >= floor:
                break
            step = 0.4 * step
        else:
            if not count:
                break
            count = 0
            continue
        if memory:
            change = point.gradient - trial.gradient
            if step.dot(change) > 0:
                history[count % memory], count = (step, change), count + 1
        point = trial
        if escaped is not None and escaped(point.x):
            break
    return Ascent(point.x, point, False)
