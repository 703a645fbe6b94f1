import numpy as np
import oracle_ordered
import pytest
from numpy.testing import assert_allclose

from fastrt import ItemBank, estimate_speed


def shifts(items, rng):
    """A row for each kind of behaviour that the hypotheses tell apart."""
    place = np.linspace(0, 1, items)
    start, end = place < 0.25, place > 0.7
    scattered, stray = rng.random(items) < 0.3, np.arange(items) == rng.integers(items)
    return np.array(
        [0 * place, start, -1.0 * end, start - 1.0 * end, start | end, place, scattered, 3 * stray]
    )


@pytest.mark.parametrize(
    ("items", "missing", "tuning"), [(3, 0, 4), (9, 0, 4), (20, 0, 3), (31, 0.3, 4), (60, 0.1, 4)]
)
def test_matches_the_enumerated_hypotheses(items, missing, tuning):
    rng = np.random.default_rng(items)
    alpha, beta = rng.uniform(1.2, 3, items), rng.uniform(3, 4.5, items)
    shift = np.vstack([size * shifts(items, rng) for size in (0.4, 0.9, 1.6)])
    noise = rng.normal(size=shift.shape) / alpha + rng.normal(0, 0.3, (len(shift), 1))
    times = np.where(rng.random(shift.shape) < missing, np.nan, np.exp(beta + shift + noise))
    bank = ItemBank(alpha=alpha, beta=beta)
    found = estimate_speed(
        times, bank, "ordered", tuning=tuning, tol=1e-11, max_iter=2000, details=True
    )
    for row, own in enumerate(times):
        expected = oracle_ordered.speed(own, alpha, beta, tuning)
        assert found.tau[row] == pytest.approx(expected.tau, abs=1e-8)
        assert found.se[row] == pytest.approx(expected.se, abs=1e-8)
        assert_allclose(found.weights[row][own > 0], expected.weights, atol=1e-8)
