"""Small samples take a compiled climb, which must end where the general one does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastrt import fit_irt, simulate
from fastrt.irt import small


def ratings(persons, items, rng):
    trait = rng.normal(size=(persons, 1)) * rng.uniform(0.8, 2.5, items)
    return np.digitize(trait + rng.logistic(size=trait.shape), [-1.5, 0.0, 0.3]).astype(float)


@pytest.mark.parametrize("method", ["ml", "irbmp"])
@pytest.mark.parametrize("model", ["2pl", "3pl", "graded", "partial"])
def test_the_compiled_climb_agrees_with_the_general_one(model, method, monkeypatch):
    rng, climbs, climb = np.random.default_rng(3), [], small.climb
    rated = model in ("graded", "partial")
    responses = ratings(300, 6, rng) if rated else simulate.exam(400, 8, 3).responses
    responses[rng.random(responses.shape) < 0.1] = np.nan
    weights = rng.uniform(0.5, 2, len(responses))
    monkeypatch.setattr(small, "climb", lambda *args: climbs.append(1) or climb(*args))
    compiled = fit_irt(responses, model, method, weights=weights)
    taken = len(climbs)
    monkeypatch.setattr(small, "_MOST_OUTCOMES", 0)
    general = fit_irt(responses, model, method, weights=weights)
    assert len(climbs) == taken > 0
    assert compiled.converged
    assert general.converged
    assert_allclose(compiled.bank.slope, general.bank.slope, atol=1e-4)
    assert_allclose(compiled.bank.steps, general.bank.steps, atol=1e-4)
    assert_allclose(compiled.slope_se, general.slope_se, rtol=1e-3)
    assert compiled.loglik == pytest.approx(general.loglik, abs=1e-3)


def test_steep_items_get_a_finer_grid_than_the_start_had():
    for seed in range(10):
        responses = simulate.exam(100, 10, seed).responses
        fit, fine = (fit_irt(responses, "2pl", "ml", fineness=own) for own in (1, 4))
        assert fit.converged == fine.converged
        if fit.converged:
            assert_allclose(fit.bank.slope, fine.bank.slope, rtol=1e-3)
