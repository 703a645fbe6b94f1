import numpy as np
import pytest

import fastrt
from fastrt import simulate


def test_two_traits(race, in_r):
    rng = np.random.default_rng(1)
    theta = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 10_000)
    banks = [simulate.item_bank(20, rng) for _ in theta.T]
    responses = np.hstack(list(map(simulate.responses, theta.T, banks, [rng, rng])))
    dimensions = {"first": "1-20", "second": "21-40"}
    fit = race.ours(
        "Two traits, 10,000 × 40", lambda: fastrt.fit_irt(responses, dimensions=dimensions)
    )
    theirs = in_r("tam_two_traits", responses)
    race.record("R TAM", theirs["seconds"], 30)
    assert fit.converged
    assert fit.bank.population.correlation[0, 1] == pytest.approx(theirs["correlation"], abs=0.01)
