"""The tables and pools that large jobs go through give what the plain ways give."""

import numpy as np
import oracle_families as naive
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastrt import ItemBank, estimate_ability, fit_irt, simulate
from fastrt.irt import ability, patterns, scorers

MODELS = ["graded", "3pl", "partial", "2pl"]


def mixed_test(size, steepest, seed=0):
    """Items for the oracle, and their bank. Some slopes are negative."""
    rng, items = np.random.default_rng(seed), []
    for model in np.resize(MODELS, size).tolist():
        steps, count = np.full(4, np.nan), rng.integers(2, 5) if model in MODELS[::2] else 1
        steps[:count] = rng.normal() - np.cumsum(rng.uniform(0.3, 1, count))
        slope = rng.uniform(0.4, steepest) * (-1 if rng.random() < 0.15 else 1)
        items.append((model, slope, steps, 0.2 * (model == "3pl")))
    models, slope, steps, guessing = map(list, zip(*items, strict=True))
    return items, ItemBank(slope=slope, steps=steps, models=models, guessing=guessing)


@pytest.mark.parametrize(("size", "bundled"), [(1, True), (23, True), (90, True), (500, False)])
def test_eap_of_any_length_matches_the_oracle(size, bundled, monkeypatch):
    monkeypatch.setattr(naive, "NODES", np.linspace(-9, 9, 901))
    (items, bank), rng = mixed_test(size, 2.0), np.random.default_rng(1)
    scores = naive.simulate(items, 2 * rng.normal(size=30), rng, missing=0.2)
    scores[:10] = scores[:10][rng.integers(10, size=(10, size)), np.arange(size)]  # misfits
    scores[-1], scores[-2] = np.nan, 0
    chosen = bank.responses.select()
    grid = scorers.grid_of(chosen, (0, 1), size)
    assert (scorers.bundles_of(chosen, grid, np.arange(size)) is not None) == bundled
    found, answers = estimate_ability(scores, bank), np.isfinite(scores).sum(axis=1)
    assert_array_equal(found.n_items, answers)
    expected = np.where(answers > 0, naive.eap(scores, items), np.nan)
    assert_allclose([found.theta, found.se], expected, rtol=0, atol=1e-7)


def test_eap_skips_items_that_are_set_aside():
    (items, bank), rng = mixed_test(9, 2.0), np.random.default_rng(2)
    scores, used = naive.simulate(items, rng.normal(size=30), rng), np.arange(9) % 4 != 3
    slope, steps = np.where(used, bank.slope, np.nan), np.where(used[:, None], bank.steps, np.nan)
    found = estimate_ability(scores, bank.replace(slope=slope, steps=steps))
    expected = naive.eap(scores[:, used], [items[item] for item in np.flatnonzero(used)])
    assert_allclose([found.theta, found.se], expected, rtol=0, atol=1e-7)
    assert (found.n_items == used.sum()).all()


@pytest.mark.parametrize("method", ["wle", "ml", "map", "huber", "bisquare"])
def test_panels_give_what_the_formulas_give(method, monkeypatch):
    (items, bank), rng = mixed_test(21, 3.5), np.random.default_rng(3)
    scores = naive.simulate(items, 2 * rng.normal(size=300), rng, missing=0.2)
    data = estimate_ability(scores, bank).data
    tabled = ability.run_kernel(data, bank, method, fit=True)
    monkeypatch.setattr(scorers, "_LARGEST_PANELS", 0)
    direct = ability.run_kernel(data, mixed_test(21, 3.5)[1], method, fit=True)
    assert_array_equal(tabled[1], direct[1])
    assert_allclose(tabled[0], direct[0], rtol=1e-8, atol=1e-9)
    assert not np.array_equal(tabled[0], direct[0], equal_nan=True)


@pytest.mark.parametrize("case", ["ml", "irbm", "bootstrap", "anchors", "counts"])
def test_rasch_pools_give_what_rows_give(case, monkeypatch):
    responses = simulate.exam(12_000, 20, 1, model="rasch").responses
    responses[::2, :4], responses[:5] = np.nan, np.nan
    options = {
        "anchors": {"anchors": ItemBank(slope=[1], intercept=[0.3], models="rasch", names=["7"])},
        "counts": {"counts": np.arange(12_000) % 3},
    }.get(case, {"method": case, "replicates": 3})
    made, pools_of = [], patterns.pools_of
    monkeypatch.setattr(patterns, "pools_of", lambda *all: made.append(pools_of(*all)) or made[-1])
    pooled = fit_irt(responses, "rasch", **options)
    monkeypatch.setattr(patterns, "pools_of", lambda *_: None)
    plain = fit_irt(responses, "rasch", **options)
    assert pooled.converged and made and all(pools is not None for pools in made)
    assert_allclose(pooled.bank.intercept, plain.bank.intercept, atol=1e-7)
    assert_allclose([pooled.loglik, pooled.ability_sd], [plain.loglik, plain.ability_sd], 1e-7)
    assert_allclose(pooled.observed_cov, plain.observed_cov, atol=1e-9)
    assert_allclose(pooled.sandwich_cov, plain.sandwich_cov, atol=1e-9)
