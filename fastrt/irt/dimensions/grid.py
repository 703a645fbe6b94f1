"""One even grid for all traits, with the items' tables and the prior on it."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from fastrt.irt.dimensions.prior import log_masses
from fastrt.irt.kernels.grid import Extent, grid_bounds
from fastrt.irt.kernels.items import log_chances
from fastrt.irt.kernels.patterns import Outcomes
from fastrt.irt.patterns import outcomes_of
from fastrt.irt.tables import table_of_zeros
from fastrt.model.items import Items, items_of
from fastrt.runtime.arrays import Floats, Ints, frozen
from fastrt.runtime.simd import LANES

MOST_NODES = {2: 1024, 3: 192}  # by the number of traits
_SPACING = 1.15  # in SDs of the narrowest posterior, as for one trait
_RANGE = 650.0  # Products of the prior and the likelihoods stay within e to ± this.


class Grid(NamedTuple):
    outcomes: Outcomes
    traits: Ints  # by item, and 0 for the group that the outcomes end with
    nodes: Floats
    table: Floats  # log-chances by outcome and node
    prior: Floats  # with an axis for each trait; its masses, over e^shift
    shift: float
    headroom: float


class Layout:
    """Items, and the number of the trait that each is on."""

    def __init__(self, items: Items, traits: Ints, count: int) -> None:
        self.items, self.traits = items, frozen(np.append(traits, 0).astype(np.int64))
        self.members = [np.flatnonzero(traits == trait) for trait in range(count)]
        self._own = [
            items_of(tuple(items.shapes[own] for own in items.shape_numbers[rows]))
            for rows in self.members
            if len(rows)
        ]
        self._waves = np.array([own for own in product(range(-3, 4), repeat=count) if any(own)])

    def _spacing(self, values: Floats, covariance: Floats, longest: int, fineness: float) -> float:
        """The rule's error is about exp(−2π²kᵀSk/h²), over whole k, for a posterior covariance S.

        At a high correlation the narrowest direction is the traits' difference.
        """
        precision = np.linalg.inv(covariance)
        present = [trait for trait, rows in enumerate(self.members) if len(rows)]
        for trait, items in zip(present, self._own, strict=True):
            sd, own = math.sqrt(covariance[trait, trait]), frozen(values[self.members[trait]])
            alone = grid_bounds(items.formulas, own, Extent(0.0, 0.0, sd, sd), longest, 1.0)[2]
            precision[trait, trait] += (_SPACING / alone) ** 2 - sd**-2
        least = (self._waves @ np.linalg.inv(precision) * self._waves).sum(axis=1).min()
        # Rounded, so that the grid stays put while the estimates settle.
        return math.exp(round(8 * math.log(_SPACING * math.sqrt(least) / fineness)) / 8)

    def grid(
        self, values: Floats, covariance: Floats, longest: int, fineness: float
    ) -> Grid | None:
        """For persons with up to `longest` answers. None if it would take too many nodes."""
        formulas, sds = self.items.formulas, np.sqrt(covariance.diagonal()).tolist()
        extent = Extent(0.0, 0.0, min(sds), max(sds))
        low, high, _ = grid_bounds(formulas, values, extent, longest, fineness)
        spacing = self._spacing(values, covariance, longest, fineness)
        size = (high - low) / spacing // LANES * LANES + LANES
        if not size <= MOST_NODES[len(sds)]:
            return None
        nodes = frozen((np.arange(size) - 0.5 * (size - 1)) * spacing + 0.5 * (low + high))
        outcomes = outcomes_of(self.items, 1)
        table = table_of_zeros(len(outcomes.items), len(nodes))
        log_chances(1, formulas, values, nodes, table)
        logs, headroom = log_masses(covariance, nodes), _RANGE / (len(sds) + 1)
        shift = logs.max() - headroom
        prior = np.exp(np.maximum(logs - shift, -headroom))
        return Grid(outcomes, self.traits, nodes, frozen(table), prior, shift, headroom)
