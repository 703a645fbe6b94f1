import numpy as np
import pytest

from fastrt.security.similarity import compare
from scripts.option_samples import copy, sitting

PERSONS, ITEMS, COPIERS = 10_000, 170, 20
PAIRS, TARGET = PERSONS * (PERSONS - 1) // 2, 30e6  # a second


def plain_numpy(chosen, right):
    """Each person's ten largest cosines of residuals. It gives no p-values, and allows no gaps."""
    residuals = np.eye(chosen.max() + 1)[chosen].reshape(len(chosen), -1)
    for alike in np.array_split(np.argsort(right.sum(axis=1)), 20):
        residuals[alike] -= residuals[alike].mean(axis=0)
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True)
    closest = []
    for rows in np.array_split(np.arange(len(chosen)), 20):
        cosines = residuals[rows] @ residuals.T
        cosines[np.arange(len(rows)), rows] = -1
        closest.append(np.argpartition(cosines, (-10, -1))[:, -10:])
    return np.vstack(closest)


@pytest.mark.parametrize("kind", ["options", "scores"])
def test_all_pairs(race, kind):
    own = sitting(PERSONS, ITEMS, 1)
    copy(own.chosen, COPIERS, 0.8, np.random.default_rng(1))
    data, right = getattr(own, kind)(), (own.chosen == own.key).astype(int)
    found = race.ours(
        f"Similarity of {kind}, all pairs of {PERSONS:,} × {ITEMS}", lambda: compare(data, own.bank)
    )
    race.record("30 million pairs a second", PAIRS / TARGET, faster=1)
    race.note(f"ours are {PAIRS / race.seconds / 1e6:.0f} million")
    chosen = own.chosen if kind == "options" else right
    theirs = race.against("plain NumPy, cosines alone", lambda: plain_numpy(chosen, right))
    copiers = slice(2 * COPIERS)
    assert np.mean(found.partner[copiers] == theirs[copiers, -1]) > 0.9
