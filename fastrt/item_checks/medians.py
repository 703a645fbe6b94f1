"""Each item's median time, from two passes of histograms."""

import numpy as np

from fastrt.data.core import Data
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.blocks import Blocks

# Bins of log seconds, each of which the second pass splits as finely again: to 0.03%.
_LOW, _HIGH, _BINS = -7.0, 13.0, 256


def _histogram(block: Data, numbers: dict[str, int], within: Ints | None) -> tuple[Floats, Floats]:
    """Weights and weighted times, by item and bin. `within` gives each item's bin to split."""
    cells, size = block.cells("times"), len(numbers) * _BINS
    own = np.array([numbers.get(name, -1) for name in cells.names])[cells.items]
    used = cells.observed() & (own >= 0)
    items, mass = (np.broadcast_to(a, used.shape)[used] for a in (own, cells.by_row(block.mass())))
    times = cells.values[used].astype(float)
    places = np.clip((np.log(times) - _LOW) / (_HIGH - _LOW) * _BINS**2, 0, _BINS**2 - 1)
    bins, fine = np.divmod(places.astype(np.intp), _BINS)
    if within is not None:
        bins, mass = fine, mass * (bins == within[items])
    slots = items * _BINS + bins
    weights, sums = (np.bincount(slots, amounts, size) for amounts in (mass, mass * times))
    return weights.reshape(-1, _BINS).astype(float), sums.reshape(-1, _BINS).astype(float)


def median_times(blocks: Blocks[Data], numbers: dict[str, int]) -> Floats:
    """`numbers` gives each item's place in the result. Items without times get NaN."""
    coarse, items, middles = blocks.total(_histogram, numbers, None)[0], np.arange(len(numbers)), []
    upto = coarse.cumsum(axis=1)
    for share in (0.5 - 1e-12, 0.5 + 1e-12):  # An even count has two middle times.
        half = share * upto[:, -1]
        within = (upto > half[:, None]).argmax(axis=1)
        weights, sums = blocks.total(_histogram, numbers, within)
        left = half - (upto - coarse)[items, within]
        fine = (weights.cumsum(axis=1) > left[:, None]).argmax(axis=1)
        middles.append(sums[items, fine] / weights[items, fine])
    return np.mean(middles, axis=0)
