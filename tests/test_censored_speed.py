import math
from dataclasses import replace

import numpy as np
import oracle_censored as naive
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastrt import Data, InputError, ItemBank, estimate_ability, estimate_speed, simulate
from fastrt.model.population import Population
from fastrt.timing.censored import expected_times
from scripts.speed_study import METHODS, censored_errors

SIX = ItemBank(alpha=[2] * 6, beta=[3] * 6, time_limit=[30] * 6)


def limited(persons, items, share=0.25, **options):
    """An exam, and its bank and times under limits on all items but the first."""
    made = simulate.exam(persons, items, persons, **options)
    limits = np.exp(made.bank.beta + np.nanquantile(np.log(made.times) - made.bank.beta, 1 - share))
    limits[0] = np.inf
    bank = made.bank.replace(time_limit=limits, steadiness=None)
    return made, bank, np.minimum(made.times, limits)


def persons_of(times, bank):
    return [naive.Person(row, bank.alpha, bank.beta, bank.time_limit) for row in times]


def test_ml_maximises_the_censored_likelihood():
    _, bank, times = limited(37, 12, 0.4, missing=0.2, warm_up=0.2)
    found = estimate_speed(times, bank, "ml")
    rows = np.flatnonzero(found.status == "ok")
    tau, se = np.transpose([person.ml() for person in persons_of(times[rows], bank)])
    assert len(rows) > 33
    assert_allclose(found.tau[rows], tau, atol=2e-5)
    assert_allclose(found.se[rows], se, rtol=2e-4)
    assert_array_equal(found.n_items, np.isfinite(times).sum(axis=1))
    for method in METHODS:
        assert_array_equal(estimate_speed(times, bank, method).tau_ml, found.tau)


@pytest.mark.parametrize("method", ["ml", "huber", "bisquare"])
def test_estimates_errors_and_details_follow_the_expectations(method):
    _, bank, times = limited(19, 10, missing=0.2, speeded=0.2)
    options = {"tol": 1e-9, "max_iter": 500, "details": True}
    found = estimate_speed(times, bank, method, **options)
    steady = estimate_speed(times, bank.replace(steadiness=7), method, **options)
    for row, person in enumerate(persons_of(times, bank)):
        tau, seen = found.tau[row], np.isfinite(times[row])
        assert person.equation(tau, method) == pytest.approx(0, abs=3e-4)
        assert found.se[row] == pytest.approx(person.se(tau, method), rel=3e-4)
        assert_allclose(found.residuals[row, seen], person.each(tau, lambda r: r), atol=1e-4)
        assert_allclose(found.weights[row, seen], person.weights(tau, method), atol=1e-4)
        scatter = person.scatter(tau, math.inf if method == "ml" else 16)
        factor = naive.widening(*scatter, 7, method, naive.TUNING[method])
        assert steady.se[row] == pytest.approx(found.se[row] * math.sqrt(factor), rel=3e-4)


@pytest.mark.parametrize("method", METHODS)
def test_persons_under_the_limits_keep_their_bits(method):
    _, bank, times = limited(2001, 15, 0.05, missing=0.2, speeded=0.3)
    bank, free = bank.replace(steadiness=8), ~(times >= bank.time_limit).any(axis=1)
    found = estimate_speed(times, bank, method)
    ignored = estimate_speed(Data.from_arrays(times, time_limit="none"), bank, method)
    assert 0.3 < free.mean() < 0.8
    for field in ("tau", "se", "tau_ml", "iterations", "codes"):
        assert_array_equal(getattr(found, field)[free], getattr(ignored, field)[free])
    assert (found.tau_ml[~free] < ignored.tau_ml[~free]).all()


@pytest.mark.parametrize("method", METHODS)
def test_layout_company_and_overruns_do_not_matter(method):
    made, bank, times = limited(301, 14, missing=0.3, warm_up=0.2)
    bank, order = bank.replace(steadiness=8), np.random.default_rng(0).permutation(301)
    data = Data.from_arrays(times)
    found = estimate_speed(data, bank, method)
    sparse = estimate_speed(replace(data, times=data.times.as_sparse()).take(order), bank, method)
    assert_array_equal([sparse.tau, sparse.se], [found.tau[order], found.se[order]])
    assert estimate_speed(times[17], bank, method).tau == found.tau[17]
    assert_array_equal(estimate_speed(np.asfortranarray(times), bank, method).tau, found.tau)
    assert_allclose(estimate_speed(made.times, bank, method).tau, found.tau, atol=1e-6)


def test_single_precision_reaches_the_same_limits():
    _, bank, times = limited(100, 14)
    single = estimate_speed(times.astype(np.float32), bank, "ml")
    assert_allclose(single.tau, estimate_speed(times, bank, "ml").tau, atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_the_slowest_lose_their_bias_and_intervals_cover(method):
    ignored, censored, coverage, _ = censored_errors(30, method, 20_000)
    assert abs(censored) < 0.1 * ignored
    assert 0.93 < coverage < 0.975


def test_statuses():
    rows = {
        "all_at_limit": [[30] * 6, [30, *[np.nan] * 5], [30, 31, 30.2, 30, 0, 30]],
        "constant_times": [[999] * 6, [7] * 6],
        "no_solution": [[0.1, *[30] * 5]],
        "one_time": [[20, *[np.nan] * 5]],
        "no_times": [[np.nan] * 6],
        "ok": [[29, *[30] * 5]],
    }
    for status, own in rows.items():
        for row in own:
            found = estimate_speed(np.array(row, float), SIX)
            assert found.status[0] == status
            assert np.isnan([found.tau, found.se]).all() == (status not in ("ok", "one_time"))
            assert np.isfinite(found.tau_ml[0]) == (status in ("ok", "one_time", "no_solution"))
    partly = SIX.replace(time_limit=[np.inf, *[30] * 5])
    assert estimate_speed(np.full(6, 30.0), partly).status[0] == "ok"
    with pytest.raises(InputError, match="Row 1, item '2'"):
        estimate_speed(np.array([20, np.inf, 30, 30, 30, 30]), SIX)


def test_a_restart_follows_the_larger_group_with_the_censored_counted():
    bank = SIX.replace(alpha=[4] * 6)
    larger = estimate_speed(np.array([0.5, 0.55, 0.45, 0.5, 30, 30]), bank)
    assert larger.status[0] == "restarted"
    assert larger.tau[0] == pytest.approx(3 - math.log(0.5), abs=0.01)
    assert estimate_speed(np.array([0.5, 0.55, 30, 30, 30, 30]), bank).status[0] == "no_solution"


def test_ordered_discounts_a_censored_warm_up():
    made, bank, times = limited(2000, 30, 0.3, warm_up=1)
    errors = [np.nanmean(estimate_speed(times, bank, m).tau - made.tau) for m in METHODS[2:]]
    assert errors[0] < -0.15 and abs(errors[1]) < 0.3 * abs(errors[0])


def test_the_summary_counts_censored_times():
    times = np.array([[30, 30, 12, 14, 20, 9.0], [11, 30, 13, 15, 21, 8]])
    assert "30 s on all 6 items, reached by 3 times (25.0%)" in str(estimate_speed(times, SIX))
    assert "limit" not in str(estimate_speed(Data.from_arrays(times, time_limit="none"), SIX))


@pytest.mark.parametrize("sparse", [False, True])
def test_expected_times(sparse):
    _, bank, times = limited(21, 8, missing=0.2)
    times[0] = np.where(np.isinf(bank.time_limit), np.nan, bank.time_limit)
    data = Data.from_arrays(np.asfortranarray(times))
    data = replace(data, times=data.times.as_sparse()) if sparse else data
    speed = estimate_speed(data, bank, "ml", details=True)
    filled = expected_times(data, bank, speed)
    found, free = np.asarray(filled.times), ~(times >= bank.time_limit)
    assert_array_equal(found[free], times[free])
    assert_array_equal(found[0], times[0])
    for row, person in list(enumerate(persons_of(times, bank)))[1:]:
        residuals = bank.alpha * (np.log(found[row]) - bank.beta + speed.tau[row])
        wanted = person.each(speed.tau[row], lambda r: r)
        assert_allclose(residuals[np.isfinite(residuals)], wanted, atol=1e-4)
    assert_allclose(estimate_speed(filled, bank, "ml").tau[1:], speed.tau[1:], atol=1e-6)
    quick = Data.from_arrays(np.minimum(times, 0.9 * bank.time_limit)[:4])
    assert expected_times(quick, bank, estimate_speed(quick, bank)) is quick


def test_ability_from_times_allows_for_limits_and_steadiness():
    population = Population(correlation=0.7)
    bank = simulate.item_bank(8, np.random.default_rng(0)).replace(population=population)
    made = simulate.exam(30_000, bank, 1, steadiness=5)
    tau = 0.7 * bank.speed_sd * made.theta + math.sqrt(1 - 0.7**2) * made.tau
    whole = made.times * np.exp(made.tau - tau)[:, None]
    limit, slow = np.quantile(whole, 0.75), tau < np.quantile(tau, 0.1)

    def scored(bank, time_limit):
        data = Data.from_arrays(np.minimum(whole, limit), made.responses, time_limit=time_limit)
        return estimate_ability(data, bank, use_times=True)

    found, plain = scored(made.bank, limit), scored(made.bank.replace(steadiness=None), "none")
    errors, plain_errors = found.theta - made.theta, plain.theta - made.theta
    assert np.mean((errors / found.se) ** 2) == pytest.approx(1, abs=0.04)
    assert errors.std() < plain_errors.std()
    assert abs(errors[slow].mean()) < 0.7 * abs(plain_errors[slow].mean())
