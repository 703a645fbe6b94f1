"""Rasch, 3PL, graded and partial-credit items, alone and mixed."""

import numpy as np
import oracle
import oracle_families as naive
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import fastrt
from fastrt import InputError, ItemBank, estimate_ability, fit_irt
from fastrt.estimation.sample import Sample
from fastrt.irt import sums
from fastrt.irt.coding import code_sample
from fastrt.irt.person_fit import response_fit
from fastrt.irt.problem import Problem, Request

ITEMS = {
    "2pl": [("2pl", 1.4, [0.3], 0), ("2pl", 0.9, [-0.8], 0), ("2pl", 1.8, [1.0], 0)],
    "rasch": [("rasch", 1, [0.3], 0), ("rasch", 1, [-0.8], 0), ("rasch", 1, [1.0], 0)],
    "3pl": [("3pl", 1.6, [0.3], 0.2), ("3pl", 1.2, [-0.8], 0.25), ("3pl", 2, [-1.0], 0.15)],
    "graded": [
        ("graded", 1.5, [1.5, 0, -1], 0),
        ("graded", -1, [1, -1], 0),
        ("graded", 2, [2, 1, 0, -2], 0),
    ],
    "partial": [
        ("partial", 0.8, [1, 1.2, 0], 0),
        ("partial", 1.2, [-0.5, 0.3], 0),
        ("partial", 0.6, [1, 2, 2, 1], 0),
    ],
}
ITEMS["mixed"] = [own[number % 3] for number, own in enumerate(ITEMS.values())]


def bank_of(items, **more):
    models, slope, steps, guessing = zip(*items, strict=True)
    padded = [[*own, *[np.nan] * (max(map(len, steps)) - len(own))] for own in steps]
    return ItemBank(models=models, slope=slope, steps=padded, guessing=guessing, **more)


def sample_of(items, persons, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    return naive.simulate(items, rng.normal(size=persons), rng, missing)


def models_of(items):
    return {number: item[0] for number, item in enumerate(items, 1)}


@pytest.mark.parametrize("family", ITEMS)
def test_three_derivatives_match_differences(family, monkeypatch):
    monkeypatch.setattr(sums, "parts_for", lambda *_: 4)
    items, rng = ITEMS[family], np.random.default_rng(1)
    scores = sample_of(items, 300, missing=0.15)
    weights, counts = rng.uniform(0.5, 2.5, 300), rng.choice([1.0, 3], 300)
    sample = Sample(scores, "responses", weights, counts, "all")
    coding = code_sample(sample, [item[0] for item in items], None)
    objective = Problem(Request(sample, coding, {}, None, 2.0), {}).objective
    objective.prior = None
    at = objective.start() + 0.05 * rng.normal(size=len(objective.map))
    distinct, back = np.unique(np.nan_to_num(scores, nan=9), axis=0, return_inverse=True)
    distinct[distinct == 9] = np.nan

    def logliks(x):
        *values, trait = objective.map.values(x)
        own = [
            (model, row[0], row[1 : len(steps) + 1], expit(row[2]) if model == "3pl" else 0)
            for row, (model, _, steps, _) in zip(values, items, strict=True)
        ]
        return naive.logliks(distinct, own, trait[0], np.exp(trait[1]))[back]

    point, mass = objective.rough(at), weights * counts
    j, e = objective.information(point.terms)
    assert point.value == pytest.approx(logliks(at) @ mass, abs=1e-6)
    assert_allclose(point.gradient, oracle.derivative(logliks, at) @ mass, atol=1e-5)
    assert_allclose(
        (j, e), oracle.two_pl_information(logliks, at, counts, weights), rtol=1e-4, atol=5e-4
    )
    assert_allclose(*oracle.trace_gradients(objective, point, e), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "file", "model"),
    [
        ("science_graded", "science", "graded"),
        ("science_gpcm", "science", "partial"),
        ("sat12_rasch", "sat12", "rasch"),
        ("sat12_3pl", "sat12", "3pl"),
        ("timss_gpcm", "timss", "partial"),
    ],
)
def test_matches_mirt(shared, reference, name, file, model):
    expected = reference["families"][name]
    data = fastrt.read(shared / f"{file}.csv", responses=expected["items"])
    fit = fit_irt(data, model, "ml")
    assert fit.converged
    assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-3)
    assert fit.ability_sd == pytest.approx(expected.get("ability_sd", 1), abs=2e-4)
    for field in expected.keys() & {"slope", "steps", "guessing", "slope_se"}:
        assert_allclose(getattr(fit.bank, field), np.array(expected[field], float), atol=1e-3)
    if "eap_first_10" in expected:
        assert_allclose(
            estimate_ability(data, fit.bank).theta[:10], expected["eap_first_10"], atol=2e-4
        )


@pytest.mark.parametrize("family", ITEMS)
@pytest.mark.parametrize("missing", [0, 0.3])
def test_abilities_and_person_fit_match_their_definitions(family, missing):
    items = ITEMS[family] * 4
    scores, bank = sample_of(items, 25, 2, missing), bank_of(items)
    found = estimate_ability(scores, bank)
    assert_allclose((found.theta, found.se), naive.eap(scores, items), atol=1e-7)
    for method in ("map", "ml", "wle"):
        found = estimate_ability(scores, bank, method)
        solved = np.flatnonzero(np.abs(found.theta) < 5)
        assert len(solved) > 18
        for row in solved:
            assert abs(naive.equation(found.theta[row], scores[row], items, method)) < 1e-5
    fit = response_fit(fastrt.Data.from_arrays(responses=scores), bank)
    expected = [naive.lz_star(scores[row], items, found.theta[row]) for row in solved]
    assert_allclose(fit.statistic[solved], expected, atol=1e-4)


@pytest.mark.parametrize("method", ["eap", "wle", "huber", "bisquare"])
def test_intervals_cover_in_a_mixed_test(method):
    items, rng = ITEMS["mixed"] * 8, np.random.default_rng(3)
    theta = rng.normal(size=4000)
    found = estimate_ability(naive.simulate(items, theta, rng), bank_of(items), method)
    assert np.mean(np.abs(found.theta - theta) < 1.96 * found.se) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("method", ["auto", "erbm", "irbm", "rmml", "jackknife"])
def test_a_mixed_test_is_recovered(method):
    items = ITEMS["mixed"] * 2
    truth = bank_of(items)
    fit = fit_irt(sample_of(items, 3000, 4, 0.1), models_of(items), method, replicates=20)
    assert fit.converged
    assert fit.bank.models == truth.models
    assert np.nanmax(np.abs(fit.bank.steps - truth.steps) / fit.steps_se) < 4.5
    assert_allclose(fit.bank.slope, truth.slope, atol=0.45)
    errors = np.r_[fit.steps_se.T.ravel(), fit.slope_se, fit.bank.guessing_se]
    assert_allclose(np.sqrt(np.diag(fit.cov)), errors)


def test_likert_codes_reversed_items_and_unused_categories(folder):
    items = ITEMS["graded"] * 2
    scores = sample_of(items, 800, 5, 0.05)
    codes = scores + 1
    codes[:, 1] = np.where(codes[:, 1] == 3, 5, codes[:, 1])
    plain, coded = fit_irt(scores, "graded"), fit_irt(codes, "graded")
    assert_array_equal(coded.bank.steps, plain.bank.steps)
    assert "Reversed" in coded.message
    assert "key" not in coded.message
    coded.bank.save("bank.json")
    bank = ItemBank.load("bank.json")
    assert bank == coded.bank
    assert bank.categories[:2] == [(1, 2, 3, 4), (1, 2, 5)]
    assert_array_equal(
        estimate_ability(codes, bank).theta, estimate_ability(scores, plain.bank).theta
    )
    codes[3, 1] = 4
    with pytest.raises(
        InputError, match=r"Row 4, item '2'.*knows the codes 1, 2, 5.*has 4.*calibrate"
    ):
        estimate_ability(codes, bank)
    with pytest.raises(InputError, match="knows the codes 1, 2, 5"):
        fit_irt(codes, "graded", anchors=bank)


@pytest.mark.parametrize("family", ["rasch", "3pl", "graded", "partial"])
def test_anchors_of_any_family_set_the_scale(family):
    items, rng = ITEMS[family] * 5, np.random.default_rng(6)
    scores = naive.simulate(items, rng.normal(0.6, 1.3, 4000), rng)
    fit = fit_irt(scores, family, anchors=bank_of(items[:6]))
    assert (fit.converged, fit.freed) == (True, [])
    assert_allclose(fit.bank.population.prior, [0.6, 1.3], atol=0.08)
    assert_array_equal(fit.bank.steps[:6], bank_of(items).steps[:6])
    moved = bank_of(items[:9])
    steps = moved.steps.copy()
    steps[0] += 1.5 * (np.arange(steps.shape[1]) + 1 if family == "partial" else 1)
    assert fit_irt(scores, family, anchors=moved.replace(steps=steps)).freed == ["1"]


def test_guessing_can_be_fixed():
    scores = sample_of([(*item[:3], 0.25) for item in ITEMS["3pl"] * 4], 5000, 7)
    fit = fit_irt(scores, "3pl", guessing=0.25)
    assert_allclose(fit.bank.guessing, 0.25)
    assert (fit.n_parameters, fit.bank.guessing_se.max()) == (24, 0)
    assert_allclose(fit.bank.slope, [1.6, 1.2, 2] * 4, atol=0.4)
    assert_allclose(
        fit_irt(scores, "3pl", guessing=0).bank.slope, fit_irt(scores).bank.slope, atol=1e-3
    )


def test_other_codes_name_the_likelier_remedy_first():
    scores = sample_of(ITEMS["partial"] * 2, 200, 8)
    with pytest.raises(InputError, match=r"also has 2.*--model partial.*--missing-responses"):
        fit_irt(scores)
    binary = np.minimum(scores, 1)
    binary[5, 2] = scores[5, 2] = 9
    with pytest.raises(
        InputError, match=r"Row 6, item '3'.*also has 9.*--missing-responses.*--model"
    ):
        fit_irt(binary, "rasch")
    with pytest.raises(
        InputError, match=r"response 9 \(items '3'\).*--missing-responses.*--as-is codes"
    ):
        fit_irt(scores, "partial")
    assert fit_irt(scores, "partial", as_is="codes").bank.categories[2][-1] == 9
    scores[:, 0] = np.arange(200) % 31
    with pytest.raises(InputError, match="Item '1' has 31 different scores, and the limit is 30"):
        fit_irt(scores, "graded")
    with pytest.raises(InputError, match="--model names 'x'"):
        fit_irt(pd.DataFrame(binary), {"x": "graded"})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"steps": [[0, 1]], "models": "graded"}, "Item '1'.*out of order"),
        ({"steps": [[1, 0]]}, "at most 2 scores.*graded or partial"),
        ({"steps": [[np.nan, 0]], "models": "partial"}, "steps must lie"),
        ({"intercept": [0], "models": "3pl"}, "guessing must lie"),
        ({"intercept": [0], "guessing": [0.2], "models": "2pl"}, "has no guessing"),
        ({"intercept": [0], "models": "rasch"}, "slopes of 1"),
        ({"intercept": [0], "categories": [[2, 1]]}, "rising whole codes"),
    ],
)
def test_bad_items_are_named(fields, message):
    with pytest.raises(InputError, match=message):
        ItemBank(slope=[1.5], **fields)
