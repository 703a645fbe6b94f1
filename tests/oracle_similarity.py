"""Pairs one at a time, and exact tails by convolution. Imports nothing from fastrt.

`chosen` is by person and item, with -1 for no answer, and `chances` by person, item and option.
"""

import numpy as np


def residuals(chosen, chances):
    return (np.eye(chances.shape[2])[chosen] - chances) * (chosen >= 0)[:, :, None]


def every_pair(chosen, chances, scales, groups):
    """Scaled products and common items, both 0 where two persons are not compared."""
    scaled = residuals(chosen, chances) * scales[:, None, None]
    products, commons = np.zeros((2, len(chosen), len(chosen)))
    for person in range(len(chosen)):
        common = ((chosen >= 0) & (chosen[person] >= 0)).sum(axis=1)
        compared = (common >= 10) & (groups == groups[person])
        compared[person] = False
        products[person] = (scaled * scaled[person]).sum(axis=(1, 2)) * compared
        commons[person] = common * compared
    return products, commons


def exact_tail(chosen, chances, person, partner, step=1e-3):
    """The chance that the partner's answers give a product at least as large as they did."""
    own = residuals(chosen[[person]], chances[[person]])[0]
    law, observed = np.ones(1), 0
    for item in np.flatnonzero((chosen[person] >= 0) & (chosen[partner] >= 0)):
        shifts = np.rint((own[item] - own[item].min()) / step).astype(int)
        grown = np.zeros(len(law) + shifts.max())
        for shift, chance in zip(shifts, chances[partner, item], strict=True):
            grown[shift : shift + len(law)] += chance * law
        law, observed = grown, observed + shifts[chosen[partner, item]]
    return law[observed:].sum()
