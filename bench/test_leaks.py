import numpy as np
import pytest

from fastrt.security.leaks import search
from scripts.leak_samples import Design, sitting


def leading_component(times):
    """A first look for a leak, which names no persons and tests nothing."""
    logs = np.log(times)
    logs -= logs.mean(axis=0)
    return np.linalg.svd(logs - logs.mean(axis=1, keepdims=True), full_matrices=False)[2][0]


@pytest.mark.parametrize(("persons", "items"), [(3000, 90), (100_000, 170)])
def test_search_for_a_leak(race, persons, items):
    own = sitting(Design(persons, items, knowing=0.03, old_bank=True), 1)
    work = f"Search for a leak, {persons:,} × {items}"
    leak = race.ours(work, lambda: search(own.data, own.bank))
    times = np.asarray(own.data.times)
    race.against("one SVD of the times' residuals in NumPy", lambda: leading_component(times))
    assert ((leak.item_chance > 0.5) == own.leaked).all()
    assert (leak.person_chance[own.knows] > 0.5).mean() > 0.9
