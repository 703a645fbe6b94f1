"""The joint model where times are censored, in two stages.

α and β are those of the censored time model, which is the joint model's margin. A person's times
then enter as the normal likelihood of τ that gives the same posterior mean and variance there.
"""

from typing import Any

import numpy as np

from fastrt.data.core import Data
from fastrt.estimation.background import Background
from fastrt.estimation.sample import Sample
from fastrt.irt.traits import Fitted
from fastrt.joint.structure import LogTimes
from fastrt.joint.trait import Joint
from fastrt.runtime.arrays import Floats, Ints
from fastrt.timing.estimate import calibrated, population_of
from fastrt.timing.limits import usable_rows
from fastrt.timing.tobit import posterior, rows_of


class CensoredJoint(Joint):
    """The structure sees one fixed item, with α = 1 and β = 0, that a person took A times."""

    def __init__(self, background: Background, timed: Sample, anchors: Floats) -> None:
        of_times = Background(timed.blocks, "times") if timed.described else None
        origin = None if of_times is None else background.reference
        times, self.errors = calibrated(timed, anchors, False, of_times, origin)
        super().__init__(background, timed.names, times)
        self.limits, self.priors = timed.limits, times.model.priors(times.x)
        self.alpha, self.beta = self.start[:2]
        self.fitted_apart = 2 * int(self.free.sum()) - (not self.anchored)
        self.used, self.free, self.held = np.array([[True], [False], [False]])
        mean, sd = population_of(times, self.errors).prior
        self.start = np.ones(1), np.zeros(1), sd, mean

    def log_times(self, block: Data, rows: Ints) -> LogTimes:
        assert self.limits is not None
        usable, evidence = usable_rows(block, self.limits)[rows], np.zeros((2, len(rows), 1))
        mean, variance = (
            np.broadcast_to(own, len(block))[rows[usable]] for own in self.priors.of(block)
        )
        own = rows_of(block, rows[usable], self.limits, None)
        pull, precision, loglik, *_ = posterior(own, self.alpha, self.beta, mean, variance)
        shrink = np.minimum(1 - variance * precision, 1)
        total = np.maximum(precision, 0) / shrink
        weighted = pull / shrink + total * mean
        evidence[:, usable, 0] = total, weighted
        gain = mean * (weighted - 0.5 * total * mean) + 0.5 * weighted**2 * variance
        # With this constant, the stand-in has the times' log-likelihood under that prior.
        constant = loglik - own.mass.dot(0.5 * np.log(shrink) + shrink * gain)
        return LogTimes(-evidence[1], evidence[0], np.array([[0.0], [0.0], [-2 * constant]]))

    def time_parameters(self, fitted: Fitted) -> dict[str, Any]:
        blank = np.where(self.alpha > 0, 0, np.nan)
        return {
            "alpha": self.alpha + blank,
            "beta": self.beta - self._origin(fitted.own) + blank,
            "alpha_se": self.errors.alpha,
            "beta_se": self.errors.beta,
        }
