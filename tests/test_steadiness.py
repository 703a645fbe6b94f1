import math
from dataclasses import replace

import numpy as np
import oracle_censored as naive
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastrt
from fastrt import Data, estimate_speed, fit_lognormal, simulate
from fastrt.item_checks import item_fit
from fastrt.runtime.blocks import Blocks
from fastrt.timing.steadiness import with_steadiness
from scripts.speed_study import METHODS, agreement, real_files


def estimated(bank, *blocks):
    return with_steadiness(Blocks(list(blocks)), sum(map(len, blocks)), bank).steadiness


def sample(persons, items, steadiness, seed=1, **options):
    nu = None if steadiness == math.inf else steadiness
    made = simulate.exam(persons, items, seed, steadiness=nu, **options)
    return made, Data.from_arrays(made.times)


@pytest.mark.parametrize("steadiness", [3, 6, 25])
def test_the_estimate_maximises_the_likelihood(steadiness):
    made, data = sample(3000, 20, steadiness, missing=0.3)
    weights = np.random.default_rng(0).uniform(0.2, 3, 3000)
    speed = estimate_speed(data, made.bank, "ml", details=True)
    squares = np.nansum(speed.residuals**2, axis=1)
    found = estimated(made.bank, replace(data, weights=weights))
    assert found == pytest.approx(naive.steadiness(squares, speed.n_items - 1, weights), rel=0.01)
    assert found == pytest.approx(steadiness, rel=0.2)


def test_persons_who_do_not_differ_get_infinity():
    fits = [fit_lognormal(simulate.exam(n, 12, n).times).bank for n in range(10, 2000, 50)]
    assert sum(bank.steadiness == math.inf for bank in fits) >= len(fits) - 1
    assert not any("Steadiness" in note for note in fits[0].notes)
    made, data = sample(300, 12, math.inf, seed=3)
    assert estimated(made.bank, replace(data, weights=np.full(300, 1e4))) == math.inf


def test_calibration_stores_it_and_says_so_once():
    _, data = sample(2000, 20, 8)
    bank = fit_lognormal(data).bank
    assert bank.steadiness == pytest.approx(8, rel=0.2)
    assert (
        sum("Steadiness" in note for note in with_steadiness(Blocks([data]), len(data), bank).notes)
        == 1
    )


@pytest.mark.parametrize("persons", [900, 40_000])
def test_blocks_order_and_layout_do_not_matter(persons):
    made, data = sample(persons, 10, 7, missing=0.2)
    parts = np.split(np.random.default_rng(0).permutation(persons), [1, 9, persons // 3])
    blocks = [data.take(rows) for rows in parts]
    blocks[2] = replace(blocks[2], times=blocks[2].times.as_sparse())
    assert estimated(made.bank, *blocks) == estimated(made.bank, data) == pytest.approx(7, rel=0.2)


def test_counts_repeat_rows():
    made, data = sample(200, 15, 6)
    counts = np.random.default_rng(0).integers(0, 4, 200)
    repeated = data.take(np.repeat(np.arange(200), counts))
    found = estimated(made.bank, replace(data, counts=counts.astype(float)))
    assert found == estimated(made.bank, repeated) < 20


def test_rows_that_say_nothing_are_left_out():
    made, data = sample(500, 8, 6)
    idle = np.array([[np.nan] * 8, [5.0, *[np.nan] * 7], [999.0] * 8] * 50)
    assert estimated(made.bank, Data.from_arrays(idle, time_limit="none")) == math.inf
    both = Data.from_arrays(np.vstack([data.times, idle]), time_limit="none")
    assert estimated(made.bank, both) == estimated(made.bank, data)


@pytest.mark.parametrize(("steadiness", "low", "high"), [(8, 7, 11), (math.inf, 200, math.inf)])
def test_a_limit_is_not_taken_for_steadiness(steadiness, low, high):
    made, data = sample(5000, 30, steadiness)
    limit = np.quantile(data.times, 0.85)
    censored = Data.from_arrays(np.minimum(data.times, limit), time_limit=limit)
    assert low <= estimated(made.bank, censored) <= high


@pytest.mark.parametrize(
    ("method", "tuning", "cap"),
    [("ml", 1, math.inf), ("huber", 1, 16), ("bisquare", 4, 16), ("bisquare", 5, 25)],
)
def test_errors_follow_the_formula(method, tuning, cap):
    made, data = sample(43, 9, 5, speeded=0.3, missing=0.4)
    plain, own = (
        estimate_speed(data, made.bank.replace(steadiness=nu), method, tuning=tuning, tol=1e-9)
        for nu in (None, 9)
    )
    for row in np.flatnonzero(own.status != "not_converged"):
        person = naive.Person(np.asarray(data.times)[row], made.bank.alpha, made.bank.beta)
        factor = naive.widening(*person.scatter(own.tau[row], cap), 9, method, tuning)
        assert own.se[row] == pytest.approx(plain.se[row] * math.sqrt(factor), rel=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_only_errors_change_and_company_changes_nothing(method):
    made, data = sample(3001, 25, 5, speeded=0.3, missing=0.3)
    bank, order = made.bank.replace(steadiness=5), np.random.default_rng(0).permutation(3001)
    own = estimate_speed(data, bank, method)
    plain = estimate_speed(data, bank.replace(steadiness=None), method)
    for field in ("tau", "tau_ml", "iterations", "codes"):
        assert_array_equal(getattr(own, field), getattr(plain, field))
    shuffled = replace(data, times=data.times.as_sparse()).take(order)
    assert_array_equal(estimate_speed(shuffled, bank, method).se, own.se[order])
    assert_array_equal(estimate_speed(data, bank, method, details=True).se, own.se)
    alike = estimate_speed(data, bank.replace(steadiness=math.inf), method)
    assert_allclose(alike.se, plain.se * math.sqrt(0.85 if method == "ordered" else 1))


def test_one_stray_time_widens_a_robust_error_little():
    made = simulate.exam(200, 30, 4)
    bank, strayed = made.bank.replace(steadiness=10), made.times.copy()
    strayed[:, 7] /= 1000

    def widened(method):
        before, after = (
            estimate_speed(own, bank, method, as_is="all") for own in (made.times, strayed)
        )
        return np.median(after.se / before.se)

    assert max(map(widened, ("bisquare", "huber", "ordered"))) < 1.35
    assert widened("ml") > 2


@pytest.mark.parametrize("method", METHODS)
def test_intervals_cover_the_truth_of_steady_and_erratic_persons(method):
    made, _ = sample(20_000, 50, 6)
    speed = estimate_speed(np.where(np.arange(50) < 20, made.times, np.nan), made.bank, method)
    covered = np.abs(speed.tau - made.tau) < 1.96 * speed.se
    residuals = made.bank.alpha * (np.log(made.times) - made.bank.beta + made.tau[:, None])
    scales = residuals[:, 20:].std(axis=1)
    assert 0.93 < covered.mean() < 0.97
    assert covered[scales > np.quantile(scales, 0.9)].mean() > 0.92


@pytest.mark.parametrize("method", METHODS)
def test_halves_agree_under_the_plain_model(method):
    _, data = sample(10_000, 30, math.inf)
    assert 0.93 < agreement(data, fit_lognormal(data).bank, method, [np.arange(30) < 15])[0] < 0.97


def test_halves_agree_on_real_files(shared):
    for name, data in real_files(shared).items():
        bank, rng = fit_lognormal(data).bank, np.random.default_rng(1)
        halves = [rng.permutation(len(bank)) % 2 == 0 for _ in range(30_000 // len(data))]
        for method in METHODS:
            whole, erratic = agreement(data, bank, method, halves)
            assert 0.93 < whole < 0.97 and erratic >= 0.9, (name, method, whole, erratic)


def test_unsteady_persons_do_not_make_items_misfit():
    times = simulate.exam(2000, 10, 3, steadiness=5).times
    fit = item_fit(times, fastrt.calibrate(times))
    np.testing.assert_allclose(fit.residual_sd, 1, atol=0.05)
    assert not fit.time_misfit.any()
