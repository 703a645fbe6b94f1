"""The generalised partial credit model: P(k) ∝ exp(step_k + k·slope·θ), with step_0 = 0."""

import numpy as np

from fastrt.model.families.family import Family
from fastrt.model.families.formula import ONE, Chance, Form, exp
from fastrt.runtime.arrays import Floats


class PartialCredit(Family):
    title = "partial credit model"
    binary = False
    first_slope = 0.8

    def chances(self, trait: Form, steps: list[Form], extras: list[Form]) -> list[Chance]:
        odds = [exp(step + score * trait) for score, step in enumerate(steps, 1)]
        return [own / sum(odds, ONE) for own in (ONE, *odds)]

    def first_steps(self, shares: Floats) -> Floats:
        # Persons who differ spread the scores out, which the steps must draw in again.
        scores = np.arange(shares.shape[1])
        apart = scores - (shares @ scores)[:, None]
        logs = np.log(shares) - 0.15 * apart**2
        return logs[:, 1:] - logs[:, :1]
