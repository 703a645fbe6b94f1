"""Item checks, person fit and the examination of responses, beyond the 2PL."""

import numpy as np
import oracle_families
import pytest
from helpers import assert_same
from numpy.testing import assert_allclose

import fastrt
from fastrt import Data, InputError, simulate
from fastrt.irt.curves import alike_items
from fastrt.item_checks import item_drift, item_fit
from fastrt.model.population import Population
from fastrt.runtime.blocks import Blocks
from scripts import person_study
from scripts.family_samples import MODELS, answers, family_bank, models_of, shifted
from scripts.item_study import COHORTS, flagged


def responses(codes):
    return Data.from_arrays(responses=codes)


def test_gradients_agree_with_the_oracle():
    bank, theta = family_bank("mixed", 4, 0), np.linspace(-3, 3, 7)
    for items in alike_items(bank):
        model, scores = items.shape

        def logs(values, model=model, scores=scores):
            guessing = 1 / (1 + np.exp(-values[-1])) if model == "3pl" else 0
            item = model, values[0], values[1:scores], guessing
            return np.log(oracle_families.chances(*item, theta))

        trace, [values] = items.trace(theta, gradients=True), items.values
        nudges = 1e-5 * np.eye(len(values))
        expected = [(logs(values + own) - logs(values - own)) / 2e-5 for own in nudges]
        assert_allclose(np.log(trace.chances[0]), logs(values), atol=1e-9)
        assert_allclose(trace.gradients[0], expected, atol=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_moved_items_are_found_and_sound_ones_left_alone(model):
    truth, moved = family_bank(model, 20, 1), np.arange(20) % 7 == 0
    bank = fastrt.fit_irt(answers(truth, 2000, (0, 1), 2), models_of(truth)).bank
    sound = [flagged(responses(answers(truth, 3000, cohort, 3)), bank) for cohort in COHORTS]
    assert not np.any(sound)
    codes = answers(shifted(truth, 1.0 * moved), 4000, (0.5, 1), 4)
    codes[np.random.default_rng(4).random(codes.shape) < 0.2] = np.nan
    drift = item_drift(codes, truth)
    assert list(flagged(responses(codes), truth)) == list(drift.difficulty_drift) == list(moved)
    assert_allclose(drift.difficulty_change * np.abs(truth.slope), -1.0 * moved, atol=0.25)


@pytest.mark.parametrize("model", ["graded", "partial"])
def test_one_step_that_moved(model):
    bank = family_bank(model, 10, 5)
    steps = bank.steps.copy()
    steps[3, 2] -= 0.6
    drift = item_drift(answers(bank.replace(steps=steps), 5000, (0.3, 1), 6), bank)
    assert list(drift.item[drift.step_drift]) == ["4"]
    assert drift.step[3] == 3
    assert drift.step_change[3] == pytest.approx(-0.6, abs=0.2)


def test_the_scale_of_the_population_changes_no_finding():
    bank = family_bank("mixed", 12, 7)
    codes = answers(shifted(bank, np.eye(12)[2]), 800, (0.5, 1), 8)
    other = shifted(bank, -5 * bank.slope / 3)
    other = other.replace(slope=bank.slope / 3, population=Population(mean=5, sd=3))
    first, second = item_drift(codes, bank), item_drift(codes, other)
    for column in ("difficulty_z", "slope_z", "step_z"):
        assert_allclose(getattr(second, column), getattr(first, column), atol=0.05)
    assert list(first.difficulty_drift) == list(second.difficulty_drift) == list(np.eye(12)[2])


def test_blocks_unused_codes_and_items_set_aside():
    truth = family_bank("graded", 6, 9)
    codes = answers(truth, 600, (0, 1), 10)
    codes[codes[:, 0] == 3, 0], codes[:, 1] = 2, 4
    bank, data = fastrt.fit_irt(codes, "graded", "ml").bank, responses(codes)
    fit = item_fit(data, bank)
    assert fit.n_responses[1] == 0
    assert fit.share_right[0] == pytest.approx(np.searchsorted([1, 2, 4], codes[:, 0]).mean() / 3)
    assert not fit.response_misfit.any()
    parts = Blocks([data.take(rows) for rows in np.array_split(np.arange(600), 3)])
    assert_same(item_drift(parts, bank), item_drift(data, bank), 1e-6)


def test_a_2pl_does_not_fit_guessable_items():
    truth = family_bank("3pl", 30, 11)
    codes = answers(shifted(truth, np.full(30, -0.5)), 20_000, (0, 1), 12)
    fit = item_fit(codes, fastrt.fit_2pl(codes).bank)
    assert fit.response_misfit.sum() >= 5
    assert "--model 3pl" in str(fit)
    assert not item_fit(codes, fastrt.fit_irt(codes, "3pl").bank).response_misfit.any()


@pytest.mark.parametrize("model", MODELS)
def test_person_fit_holds_its_level(model):
    *ordinary, careless = person_study.rates(model, persons=10_000)
    assert all(0.004 < rate < 0.014 for rate in ordinary)
    assert careless > (0.3 if model in ("graded", "partial") else 0.1)


@pytest.mark.parametrize("sparse", [False, True])
def test_likert_items_that_repeat_others(sparse):
    codes = answers(family_bank("graded", 6, 13), 3000, (0, 1), 14)
    codes[::7, 1] = np.nan
    assert not fastrt.fit_irt(codes, "graded").set_aside
    for copy in (codes[:, 1], 6 - codes[:, 1], codes[:, 1] - 1):
        data = responses(np.column_stack([codes, copy]))
        data = Data(responses=data.cells("responses").as_sparse()) if sparse else data
        assert fastrt.fit_irt(data, "graded").set_aside == {"7": "it repeats '2'"}


@pytest.mark.parametrize("lowest", [0, 1])
def test_straight_lining_is_no_error(lowest):
    codes = answers(simulate.item_bank(20, 15, model="graded"), 1000, (0.5, 0.7), 16)
    codes[:200] = np.arange(200)[:, None] % 5
    fit = fastrt.fit_irt(codes + lowest, "graded")
    assert (fit.n_persons, fit.set_aside) == (1000, {})


def test_zeros_of_the_absent_and_the_not_reached_in_partial_credit():
    exam = simulate.exam(800, simulate.item_bank(12, 17, model="partial", categories=3), 17)
    codes, times, blank = exam.responses.copy(), exam.times.copy(), exam.responses.copy()
    codes[:100], codes[100:200, 8:] = 0, 0
    times[:100] = blank[:100] = times[100:200, 8:] = blank[100:200, 8:] = np.nan
    with pytest.raises(InputError, match=r"a 0 on every item.*--as-is absent"):
        fastrt.fit_irt(codes, "partial")
    found = fastrt.fit_irt(Data.from_arrays(times, codes), "partial")
    assert_allclose(found.bank.steps, fastrt.fit_irt(blank, "partial").bank.steps, atol=1e-4)


@pytest.mark.parametrize(("name", "items"), [("science", "*"), ("timss", "M*"), ("bfi", "*")])
def test_real_ratings_pass_the_examination(shared, name, items):
    fit = fastrt.fit_irt(fastrt.read(shared / f"{name}.csv", responses=items), "graded")
    assert fit.converged
    assert not fit.set_aside
