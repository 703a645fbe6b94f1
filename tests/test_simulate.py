"""Simulated responses follow each family's formula, and the bank's codes and population."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from fastrt import InputError, ItemBank, simulate
from fastrt.model.population import Population

FAMILIES = ["rasch", "2pl", "3pl", "graded", "partial"]


def naive_chances(bank, item, theta):
    steps = bank.steps[item][~np.isnan(bank.steps[item])]
    trait = bank.slope[item] * theta
    if bank.models[item] == "partial":
        return softmax(np.r_[0, steps] + trait * np.arange(len(steps) + 1))
    guessing = bank.guessing[item]
    return -np.diff(np.r_[1, guessing + (1 - guessing) * expit(steps + trait), 0])


@pytest.mark.parametrize("model", [*FAMILIES, FAMILIES])
def test_scores_come_as_often_as_the_formula_says(model):
    bank, persons = simulate.item_bank(5, 1, model=model, categories=4), 40_000
    answers = simulate.responses(np.full(persons, -0.7), bank, np.random.default_rng(2))
    for item in range(5):
        shares = np.bincount(answers[:, item].astype(int)) / persons
        np.testing.assert_allclose(shares, naive_chances(bank, item, -0.7), atol=0.01)


def test_an_exam_has_the_banks_codes_and_population():
    bank = ItemBank(
        slope=[1, 1.5, np.nan],
        steps=[[1, -1], [0, np.nan], [np.nan, np.nan]],
        models=["graded", "2pl", "2pl"],
        categories=[(1, 2, 5), (1, 2), (0, 1)],
        population=Population(mean=0.5, sd=2),
    )
    exam = simulate.exam(12_000, bank, careless=0.5)
    assert [set(own) for own in exam.responses.T[:2]] == [{1, 2, 5}, {1, 2}]
    assert np.isnan(exam.responses[:, 2]).all()
    assert exam.data.times is None
    np.testing.assert_allclose([exam.theta.mean(), exam.theta.std()], [0.5, 2], atol=0.05)
    _, counts = np.unique(exam.responses[exam.behaviour == "careless", 0], return_counts=True)
    np.testing.assert_allclose(counts / counts.sum(), 1 / 3, atol=0.02)


def test_adaptive_takers_can_guess():
    pool = simulate.item_bank(20, model="3pl").replace(population=Population(mean=-20))
    exam = simulate.adaptive(4000, pool, length=5)
    assert exam.responses.mean() == pytest.approx(pool.guessing[exam.items].mean(), abs=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: simulate.item_bank(3, model="4pl"), "graded"),
        (lambda: simulate.item_bank(3, model="graded", categories=31), "limit of 30"),
        (lambda: simulate.exam(5, simulate.item_bank(3), model="graded"), "its own models"),
        (lambda: simulate.adaptive(5, simulate.item_bank(40, model="graded")), "two scores"),
    ],
)
def test_what_cannot_be_simulated_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
