"""The distribution of ability that a bank stores, and that scoring takes as its prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrt.errors import InputError
from fastrt.runtime.arrays import frozen

EVERYONE = "all"  # the name of the only group, where none were given


@dataclass(frozen=True, eq=False)
class Population:
    """Ability is normal, with a mean and an SD for each group."""

    groups: Any = (EVERYONE,)
    mean: Any = 0.0
    sd: Any = 1.0

    def __post_init__(self) -> None:
        mean, sd = (frozen(np.array(own, float, ndmin=1)) for own in (self.mean, self.sd))
        if not mean.shape == sd.shape == (len(self.groups),):
            raise InputError("A population needs one mean and one SD for each group.")
        if not ((np.abs(mean) < 1e3) & (sd > 1e-3) & (sd < 1e3)).all():
            raise InputError(
                "A population's means must be finite, and its SDs from 0.001 to 1,000."
            )
        vars(self).update(groups=list(map(str, self.groups)), mean=mean, sd=sd)

    @property
    def prior(self) -> tuple[float, float]:
        """The mean and SD that scoring assumes for everyone."""
        return float(self.mean[0]), float(self.sd[0])

    def document(self) -> dict[str, Any]:
        return {"groups": self.groups, "mean": self.mean.tolist(), "sd": self.sd.tolist()}


STANDARD = Population()
