"""What an item family has to say."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from fastrt.model.families.formula import Chance, Form
from fastrt.runtime.arrays import Floats


class Extra(NamedTuple):
    """A parameter between 0 and 1. It is estimated as a logit, which has a normal prior."""

    name: str
    centre: float
    spread: float


class Family(ABC):
    """An item's parameters are its slope, a step for each score above 0, and any extras."""

    title: ClassVar[str]
    binary: ClassVar[bool] = True
    falling_steps: ClassVar[bool] = False  # whether each step must be under the one before
    unit_slope: ClassVar[bool] = False
    first_slope: ClassVar[float] = 1.2  # where a search starts
    extras: ClassVar[tuple[Extra, ...]] = ()

    @abstractmethod
    def chances(self, trait: Form, steps: list[Form], extras: list[Form]) -> list[Chance]:
        """The chance of each score. `trait` stands for slope·θ."""

    def first_steps(self, shares: Floats) -> Floats:
        """Where a search starts, from the shares of each score (items by scores)."""
        above = shares[:, :0:-1].cumsum(axis=1)[:, ::-1]
        return 1.25 * np.log(above / (1 - above))
