"""`fast`, preknowledge from scores, and the one test over all statistics."""

import numpy as np
import pytest
from helpers import assert_same
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastrt
from fastrt import Data, ItemBank, calibrate, screen, simulate
from fastrt.security.combined import any_p, pooled


def sitting(bank, tau, rng, shift=0.0):
    responses = simulate.responses(rng.normal(size=len(tau)), bank, rng)
    return Data.from_arrays(simulate.times(tau, bank, rng, shift), responses)


def naive_contrast(answers, log_chances, marked):
    """`log_chances` is by item, score and ability."""
    rows = {i: log_chances[i, int(y)] for i, y in enumerate(answers) if y == y}
    inside, rest = (sum(rows[i] for i in rows if marked[i] == own) for own in (True, False))
    both = inside + rest
    root = np.sqrt(2 * (inside.max() + rest.max() - both.max()))
    least_p = np.exp(max(inside[both.argmax()], rest[both.argmax()]))
    return np.sign(inside.argmax() - rest.argmax()) * min(root, max(stats.norm.isf(least_p), 0))


@pytest.mark.parametrize("model", ["2pl", "3pl", "graded", "partial"])
def test_the_contrast_of_scores_is_a_likelihood_ratio(model):
    exam, marked = simulate.exam(80, 60, 1, model=model, missing=0.1), np.arange(60) % 3 == 0
    bank, theta = exam.bank, np.linspace(-4.5, 4.5, 1801)
    log_chances = np.log(np.maximum(bank.responses.chances(theta), 1e-300))
    scores = [
        [bank.categories[i].index(y) if y == y else y for i, y in enumerate(row)]
        for row in exam.responses
    ]
    data = Data.from_arrays(responses=exam.responses)
    found = screen(data, bank, compromised=np.array(bank.names)[marked], model_nulls=True)
    expected = np.array([naive_contrast(row, log_chances, marked) for row in scores])
    telling = np.abs(expected) > 1
    assert_allclose(found.preknowledge_scores[telling], expected[telling], atol=0.06)
    assert_allclose(found.preknowledge_scores, expected, atol=0.3)
    assert_allclose(found.preknowledge_p, stats.norm.sf(found.preknowledge_scores))
    assert found.preknowledge is None


def test_one_lucky_answer_is_no_more_surprising_than_its_chance():
    bank = ItemBank(slope=np.full(41, 1.5), intercept=np.append(-3, np.zeros(40)))
    answers = np.append(1, np.arange(40) % 2)
    found = screen(Data.from_arrays(responses=answers), bank, compromised=["1"], model_nulls=True)
    assert 0.04 < found.preknowledge_p[0] < 0.07


def test_scores_add_to_times_and_show_those_who_take_their_time():
    truth, rng = simulate.item_bank(120, 2), np.random.default_rng(2)
    bank, known = calibrate(simulate.exam(3000, truth, 3).data), np.arange(120) % 3 == 0
    answers = simulate.responses(rng.normal(-0.5, 0.7, 1000), truth, rng)
    answers[:, known] = rng.random((1000, 40)) < 0.92
    tau, names = rng.normal(0, 0.3, 1000), np.array(truth.names)[known]
    for gain in (0.0, 0.2):
        times = simulate.times(tau, truth, rng) * np.exp(-gain * known)
        by_times = screen(times, bank, compromised=names).preknowledge_flag.mean()
        found = screen(Data.from_arrays(times, answers), bank, compromised=names)
        assert found.preknowledge_flag.mean() > max(0.85, by_times + 0.25)


def test_pauses_do_not_hide_preknowledge():
    truth, rng = simulate.item_bank(60, 4), np.random.default_rng(4)
    bank, known = calibrate(simulate.exam(2000, truth, 5).times), np.arange(60) % 3 == 0
    times = simulate.times(rng.normal(0, 0.3, 500), truth, rng) * np.where(known, 0.45, 1)
    times[np.arange(500), 3 * rng.integers(20, size=(2, 500))] *= 300
    found = screen(times, bank, compromised=np.array(truth.names)[known])
    assert found.preknowledge_flag.mean() > (found.preknowledge > 2.33).mean() + 0.3


@pytest.mark.parametrize("shape", ["normal", "gamma", "bounded"])
def test_fast_holds_its_level_when_speeds_are_skewed(shape):
    truth, rng = simulate.item_bank(60, 6), np.random.default_rng(6)
    draws = {"normal": rng.normal(size=24000), "gamma": rng.gamma(3, size=24000)}
    tau = 0.25 * stats.zscore(draws.get(shape, rng.beta(1.5, 6, 24000)))
    bank = calibrate(simulate.times(tau[:4000], truth, rng))
    times = simulate.times(tau[4000:], truth, rng)
    assert 0.006 < screen(times, bank).fast_flag.mean() < 0.016
    if shape != "normal":
        assert screen(times, bank, model_nulls=True).fast_flag.mean() > 0.02


def test_fast_is_the_robust_speed_against_the_population():
    exam = simulate.exam(3000, 40, 7)
    bank, times = calibrate(exam.times), np.exp(exam.bank.beta) * np.ones((3, 1))
    times[0] /= 4
    times[0, :4] *= 200  # a quick worker's breaks
    times[1, -8:] /= 400  # an ordinary one's rush
    found, speed = screen(times, bank), fastrt.estimate_speed(times, bank)
    assert_array_equal(found.fast_flag, [True, False, False])
    assert speed.tau_ml[1] > speed.tau_ml[0]
    assert_allclose(found.fast, speed.tau / np.hypot(bank.speed_sd, speed.se))
    assert_array_equal(found.rapid_flag, [False, True, False])


def test_a_faster_cohort_is_named_as_such():
    exam = simulate.exam(1000, 30, 8)
    bank = calibrate(exam.times)
    assert "cohort may simply be faster" in str(screen(exam.times / 1.6, bank))
    assert "cohort" not in str(screen(exam.times, bank))


def test_the_model_alone_cannot_judge_speed_without_its_sd():
    exam = simulate.exam(5, 20, 9)
    bank = ItemBank(alpha=exam.bank.alpha, beta=exam.bank.beta)
    found = screen(exam.times / 9, bank, model_nulls=True)
    assert np.isnan(found.fast_p).all()
    assert np.isfinite(found.any_p).all()


def test_combined_p_values_are_uniform_whichever_tests_a_person_has():
    rng, names = np.random.default_rng(10), ("fast", "preknowledge", "similarity", "change")
    p = np.where(rng.random((4, 60000)) < 0.3, np.nan, rng.random((4, 60000)))
    combined, some = any_p(dict(zip(names, p, strict=True))), np.isfinite(p).any(axis=0)
    assert_array_equal(np.isfinite(combined), some)
    assert stats.kstest(combined[some], "uniform").pvalue > 0.01
    whole = p[:, np.isfinite(p).all(axis=0)]
    assert_allclose(pooled(list(whole), 1.0), stats.combine_pvalues(whole, axis=0).pvalue)
    extremes = any_p({"fast": np.array([0.0, 1.0]), "preknowledge": np.array([0.0, 1.0])})
    assert_allclose(extremes, [0, 1], atol=1e-200)


@pytest.mark.parametrize("listed", [False, True])
def test_any_flag_holds_its_level_and_finds_each_kind(listed):
    truth, rng = simulate.item_bank(60, 11), np.random.default_rng(11)
    bank, names = calibrate(simulate.exam(4000, truth, 12).data), truth.names[::3] * listed
    exam = simulate.exam(30000, truth, 13, speeded=0.02, careless=0.02)
    found = screen(exam.data, bank, compromised=names or None)
    for level in (0.01, 0.05):
        rate = (found.any_p < level)[exam.behaviour == "ordinary"].mean()
        assert 0.65 * level < rate < 1.2 * level  # The tests of answers are discrete.
    assert found.any_flag[exam.behaviour == "speeded"].mean() > 0.95
    quick = sitting(truth, np.full(200, 1.3), rng)
    assert screen(quick, bank, compromised=names or None).any_flag.mean() > 0.95
    assert found.summary()[1].startswith(f"Flagged at level 0.01: any {found.any_flag.sum():,} ")


@pytest.mark.parametrize("steadiness", [6, 20])
def test_breaks_and_restless_persons_make_no_headline(steadiness):
    truth, rng, shape = simulate.item_bank(80, 14), np.random.default_rng(14), (24000, 80)
    noise = rng.normal(size=shape) + (rng.random(shape) < 0.02) * rng.exponential(3, shape)
    noise /= np.sqrt(rng.gamma(steadiness / 2, 2 / steadiness, (24000, 1)))
    times = np.exp(truth.beta + rng.normal(0, 0.3, (24000, 1)) + 0.7 * noise / truth.alpha)
    bank = calibrate(times[:4000])
    found = screen(times[4000:], bank)
    assert found.change_flag.mean() > 0.02
    assert 0.005 < found.any_flag.mean() < 0.014
    times[:, -20:] /= 4
    assert screen(times[-500:], bank).any_flag.mean() > 0.9


def test_times_at_a_limit_do_not_make_slow_persons_look_unusual():
    truth, rng = simulate.item_bank(60, 15), np.random.default_rng(15)
    tau, longest = rng.normal(0, 0.3, 20000), np.argsort(truth.beta)[30:]
    times = simulate.times(tau, truth, rng)
    times = np.minimum(times, np.quantile(times, 0.7))
    listed, slow = np.array(truth.names)[longest], tau < np.quantile(tau, 0.1)
    censored, plain = (
        screen(
            Data.from_arrays(times, time_limit=limit), truth, compromised=listed, model_nulls=True
        )
        for limit in ("auto", "none")
    )
    assert censored.preknowledge_flag[slow].mean() < 0.015
    assert plain.preknowledge_flag[slow].mean() > 0.1


def test_persons_judged_in_runs_get_the_same_findings(monkeypatch):
    exam = simulate.exam(700, 20, 16, speeded=0.1, missing=0.2)
    bank = calibrate(exam.data)
    whole = screen(exam.data, bank, compromised=["2", "5"])
    monkeypatch.setattr("fastrt.security.judging._RUN", 64)
    assert_same(screen(exam.data, bank, compromised=["2", "5"]), whole)
