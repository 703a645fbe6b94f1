"""Posteriors of ability under priors that differ from person to person.

Nodes are whole multiples of a spacing that follows from the bank and the person's number of
answers alone. So a result does not depend on who else is in the block.
"""

import math
from functools import partial

import numpy as np

from fastrt.data.cells import Cells
from fastrt.errors import InputError
from fastrt.irt.counted import weights_above
from fastrt.irt.kernels.draws import Findings, Lattice, Priors, personal_posteriors
from fastrt.irt.kernels.grid import Extent, grid_bounds
from fastrt.irt.kernels.items import log_chances
from fastrt.irt.kernels.posterior import STRETCH
from fastrt.irt.priors import Shaped
from fastrt.irt.tables import table_of_zeros
from fastrt.model.bank import ItemBank
from fastrt.model.responses import Selection
from fastrt.runtime.arrays import Array, Floats, frozen
from fastrt.runtime.compile import parts_for
from fastrt.runtime.simd import LANES

_FINENESS = 2.4  # The distribution function of the draws is then within 5e-4.
_FEWEST_ANSWERS = 16  # Persons share a lattice up to this many, and then up to each double.
_NO_KEYS, _NO_CUTS = frozen(np.zeros(0, np.uint64)), frozen(np.zeros(0))


def _extent(priors: Priors, narrowest: float) -> Extent:
    """Rounded outwards, so that most blocks have the same."""
    widest = 2 ** (math.ceil(4 * math.log2(priors.sds.max())) / 4)
    centres, sds = priors.components[..., 1], priors.components[..., 2]
    lowest = widest * math.floor(priors.means.min() / widest + centres.min())
    highest = widest * math.ceil(priors.means.max() / widest + centres.max())
    return Extent(min(lowest, 0.0), max(highest, 0.0), narrowest, widest * float(sds.max()))


def _lattice(bank: ItemBank, chosen: Selection | None, extent: Extent, longest: int) -> Lattice:
    whole = bank.remember(("selection", None), bank.responses.select)
    if whole is None:
        raise InputError("None of a trait's items counts: they are unscored, or set aside.")
    spacing = grid_bounds(whole.items.formulas, whole.values, extent, longest, _FINENESS)[2]
    items, values, numbers = chosen or whole
    low, high, _ = grid_bounds(items.formulas, values, extent, longest, _FINENESS)
    first = LANES * math.floor(low / spacing / LANES)
    count = max(LANES * math.ceil((high / spacing - first + 1) / LANES), STRETCH)
    nodes = frozen(spacing * np.arange(first, first + count))
    table = table_of_zeros(int(items.formulas.first_outcome[-1]), count)
    log_chances(parts_for(table.size, 1 << 16, 16), items.formulas, values, nodes, table)
    zero = np.where(numbers < 0, -1, items.outcomes[numbers, 0])
    if chosen is None:
        zero = np.full(len(bank), -1, zero.dtype)
    return Lattice(nodes, spacing, frozen(table), frozen(zero), items.concave)


def posteriors(
    scores: Cells,
    bank: ItemBank,
    shaped: Shaped,
    *,
    cuts: Floats = _NO_CUTS,
    keys: Array = _NO_KEYS,
    draws: int = 0,
) -> Findings:
    """The moments and the chances above `cuts`; or else `draws` from the streams of `keys`.

    `bank` has no unscored items, and `scores` are its own.
    """
    rows, summed = scores.rows, 0 if draws else scores.rows
    out = Findings(
        np.empty((2, summed)),
        np.empty((2, summed), np.int32),
        np.empty((rows, len(cuts))),
        np.empty((rows, draws)),
    )
    if not rows:
        return out
    # Arrays that come from a cluster are writable, for which the kernel would compile again.
    priors, matched = Priors(*map(frozen, shaped.priors)), bank.match(scores, "responses")
    key = None if isinstance(matched, slice) else matched.tobytes()
    chosen = bank.remember(("selection", key), lambda: bank.responses.select(matched))
    extent, answers = _extent(priors, shaped.narrowest), scores.row_counts(scores.observed())
    doublings = np.ceil(np.log2(np.maximum(answers, _FEWEST_ANSWERS))).astype(int)
    for power in np.flatnonzero(np.bincount(doublings)).tolist():
        make = partial(_lattice, bank, chosen, extent, 1 << power)
        lattice = bank.remember(("lattice", key, extent, power), make)
        lattice = lattice._replace(concave=lattice.concave and priors.components.shape[1] == 1)
        own, above = frozen(np.flatnonzero(doublings == power)), weights_above(lattice.nodes, cuts)
        parts = parts_for(len(own) * ((1 << power) + 4 * draws), 1 << 16)
        personal_posteriors(parts, scores.layout(), own, lattice, priors, above, frozen(keys), out)
    return out
