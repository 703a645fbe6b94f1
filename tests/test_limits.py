from dataclasses import replace

import numpy as np
import oracle_limits as oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import fastrt
from fastrt import Data, InputError, ItemBank, fit_joint, fit_lognormal, item_checks
from fastrt.estimation.sample import Sample
from fastrt.runtime.blocks import Blocks
from fastrt.timing import tobit_errors
from fastrt.timing.limits import HEAD_ROWS, limits_for, with_limits


def exam(persons, items, seed=0, speeds=None, length=3.5):
    rng = np.random.default_rng(seed)
    alpha, beta = rng.uniform(1.5, 2.5, items), rng.normal(length, 0.3, items)
    speeds = rng.normal(0, 0.3, persons) if speeds is None else speeds
    times = np.exp(beta - speeds[:, None] + rng.standard_normal((persons, items)) / alpha)
    return times, ItemBank(alpha=alpha, beta=beta, speed_sd=0.3)


def limited(times, share):
    limit = np.quantile(times, 1 - share).round()
    return np.minimum(times, limit), limit


def found(times):
    return Sample(times, "times").time_limit


def split(data, cuts):
    blocks = [data.take(rows) for rows in np.split(np.arange(len(data)), cuts)]
    blocks[::2] = [replace(own, times=own.times.as_sparse()) for own in blocks[::2]]
    return Blocks(blocks)


PILES = {
    "exact": lambda times, _: np.minimum(times, 60),
    "float32": lambda times, _: np.minimum(times, 60).astype(np.float32),
    "whole seconds": lambda times, _: np.minimum(times, 60).round(),
    "overshoot": lambda times, rng: np.where(
        times < 60, times, rng.uniform(60, 60.06, times.shape)
    ),
    "extra time": lambda times, _: np.vstack([times[:2].clip(0, 90), times[2:].clip(0, 60)]),
    "repeated rows": lambda times, _: np.repeat(np.minimum(times, 60), 3, axis=0),
}


@pytest.mark.parametrize("pile", PILES)
@pytest.mark.parametrize("persons", [60, 6000])
def test_a_shared_limit_holds_for_every_item(pile, persons):
    times = exam(persons, 12)[0]
    times[:, 0] /= 6  # Nobody reaches the limit here.
    assert_array_equal(found(PILES[pile](times, np.random.default_rng(1))), 60)


def test_limits_differ_by_item():
    limits = np.array([45, 45, 45, 52.5, 80, np.nan, np.nan])
    times = np.fmin(exam(800, 7)[0], limits)
    assert_array_equal(found(times), limits)
    stated = Data.from_arrays(times, time_limit={"1": 40, "2": "none"})
    assert_array_equal(found(stated), [40, np.inf, *limits[2:]])


def test_rounded_times_show_no_limit():
    rng = np.random.default_rng(2)
    for seed in range(150):
        persons, items, step = (
            rng.choice([8, 40, 300, 3000]),
            rng.choice([2, 6, 30]),
            rng.choice([1, 5, 10]),
        )
        times = np.ceil(exam(persons, items, seed, length=rng.choice([1, 2.5, 4]))[0] / step) * step
        times = np.repeat(times, rng.integers(1, 2 + 6 * (seed % 3 == 0), persons), axis=0)
        assert np.isnan(Sample(times, "times", as_is="all").time_limit).all()


def test_codes_stop_unless_they_are_the_stated_limit():
    times = exam(900, 8, length=6)[0]
    for coded in (np.minimum(times, 999), np.where(times > 999, 99999, times)):
        with pytest.raises(InputError, match="--missing-times 999"):
            fit_lognormal(coded)
    assert fit_lognormal(Data.from_arrays(np.minimum(times, 999), time_limit=999)).converged


def test_an_item_that_nearly_everyone_runs_out_on_is_kept_but_a_screen_is_not():
    times, truth = exam(3000, 8)
    times[:, 0] = np.minimum(times[:, 0], np.quantile(times[:, 0], 0.08))
    times[:, 1] = np.random.default_rng(0).normal(30, 0.04, len(times))
    times[:, 2] = np.minimum(times[:, 2], 2)
    fit = fit_lognormal(times)
    assert list(fit.set_aside) == ["2", "3"]
    assert abs(fit.bank.alpha[0] - truth.alpha[0]) < 3 * fit.alpha_se[0] < 0.5


@pytest.mark.parametrize(("share", "weighted"), [(0.2, False), (0.6, False), (0.3, True)])
def test_matches_the_oracle(share, weighted):
    times, truth = exam(150, 5, 3)
    (times, limit), rng = limited(times, share), np.random.default_rng(0)
    times[0], times[1:][rng.random((149, 5)) < 0.1] = limit, np.nan
    weights = rng.uniform(0.3, 1.7, 150) if weighted else None
    x, loglik, errors = oracle.maximum(
        lambda x: oracle.logliks(times, limit, x[:5], x[5:10], 0, x[10]),
        np.r_[truth.alpha, truth.beta, 0.3],
        weights,
    )
    fit = fit_lognormal(times, weights=weights)
    assert_allclose([*fit.bank.alpha, *fit.bank.beta, fit.speed_sd], x, atol=3e-4)
    assert fit.loglik == pytest.approx(loglik, abs=1e-3)
    assert_allclose([*fit.alpha_se, *fit.beta_se], errors[:10], rtol=0.01)


def test_groups_covariates_and_anchors_match_the_oracle():
    rng = np.random.default_rng(4)
    group, age = np.arange(220) % 2, rng.standard_normal(220)
    age -= np.bincount(group, age)[group] / 110
    times, truth = exam(220, 4, 5, rng.normal(0.2 * group + 0.1 * age, 0.3 + 0.1 * group))
    times, limit = limited(times, 0.25)

    def by_person(x):
        alpha, beta = np.r_[truth.alpha[:2], x[:2]], np.r_[truth.beta[:2], x[2:4]]
        return oracle.logliks(times, limit, alpha, beta, x[4 + group] + x[8] * age, x[6 + group])

    x, loglik, errors = oracle.maximum(
        by_person, np.r_[truth.alpha[2:], truth.beta[2:], 0, 0.2, 0.3, 0.4, 0.1]
    )
    anchors = ItemBank(names=["1", "2"], alpha=truth.alpha[:2], beta=truth.beta[:2])
    fit = fit_lognormal(
        Data.from_arrays(times, group=group, covariates={"age": age}), anchors=anchors
    )
    bank, speed = fit.bank, fit.bank.speed_population
    assert_allclose(
        [*bank.alpha[2:], *bank.beta[2:], *speed.mean, *speed.sd, speed.coefficients["age"]],
        x,
        atol=3e-4,
    )
    own = [
        *fit.alpha_se[2:],
        *fit.beta_se[2:],
        *speed.mean_se,
        *speed.sd_se,
        speed.coefficients_se["age"],
    ]
    assert_allclose(own, errors, rtol=0.01)
    assert fit.loglik == pytest.approx(loglik, abs=1e-3)


@pytest.mark.parametrize("method", ["ml", "robust"])
def test_recovers_what_an_uncensored_fit_misses(method):
    times, truth = exam(8000, 12)
    times, limit = limited(times, 0.15)
    fit = fit_lognormal(times, method)
    assert_allclose([(fit.bank.alpha / truth.alpha).mean(), fit.speed_sd / 0.3], 1, atol=0.03)
    assert f"Time limit: {limit:g} s on all 12 items" in fit.message
    assert f"({(times == limit).mean():.1%})" in fit.message
    plain = fit_lognormal(Data.from_arrays(times, time_limit="none"), method)
    assert plain.speed_sd < 0.27
    assert limits_for(Data.from_arrays(times), plain.bank) is None


def test_trimming_is_corrected_for_the_tail_that_a_limit_hides():
    times, truth = exam(20_000, 8)
    times[:, :2] = np.minimum(times[:, :2], np.quantile(times[:, :2], 0.12, axis=0))
    anchors = ItemBank(names=list("2345"), alpha=truth.alpha[1:5], beta=truth.beta[1:5])
    robust, ml = (fit_lognormal(times, method, anchors=anchors).bank for method in ("robust", "ml"))
    assert_allclose([robust.alpha, robust.beta], [ml.alpha, ml.beta], rtol=0.03)


def test_the_posterior_is_censored_too():
    times = limited(exam(300, 5)[0], 0.3)[0]
    ml, bayes = fit_lognormal(times), fit_lognormal(times, "bayes", chains=2, draws=200)
    assert (abs(bayes.bank.alpha - ml.bank.alpha) < ml.alpha_se).all()
    assert_allclose(bayes.alpha_se, ml.alpha_se, rtol=0.35)


def test_a_drifted_anchor_is_freed_and_a_censored_one_is_not():
    times, truth = exam(2000, 10)
    times[:, 3] *= 1.5
    assert fit_lognormal(limited(times, 0.4)[0], anchors=truth).freed == ["4"]


@pytest.mark.parametrize("grouped", [False, True])
def test_blocks_frequencies_and_pools_agree(grouped, monkeypatch):
    rng = np.random.default_rng(6)
    times = limited(exam(700, 12)[0], 0.2)[0]
    times[rng.random(times.shape) < 0.2] = np.nan
    counts = rng.integers(1, 4, 700)
    data = Data.from_arrays(times, group=np.arange(700) % 20 if grouped else None)
    repeated = data.take(np.repeat(np.arange(700), counts))
    whole = fit_lognormal(repeated)
    for same in (split(repeated, [3, 500]), replace(data, counts=counts.astype(float))):
        other = fit_lognormal(same)
        for name in ("time_limit", "alpha", "beta", "alpha_se", "beta_se"):
            assert_allclose(getattr(other.bank, name), getattr(whole.bank, name), atol=1e-7)
    weighted = fit_lognormal(repeated, weights=np.full(len(repeated), 3.0))
    monkeypatch.setattr(tobit_errors, "MAX_HESSIAN_ITEMS", 5)
    for fit, weights in ((whole, None), (weighted, np.full(len(repeated), 3.0))):
        pool = fit_lognormal(repeated, weights=weights)
        assert_allclose(pool.alpha_se, fit.alpha_se, rtol=0.05)
        assert_allclose(pool.beta_se, fit.beta_se, rtol=0.3 if grouped else 0.1)


def test_the_joint_model_is_near_the_exact_one():
    rng = np.random.default_rng(7)
    ability = rng.standard_normal(500)
    times, limit = limited(exam(500, 8, 8, 0.15 * ability + rng.normal(0, 0.26, 500))[0], 0.4)
    responses = (rng.logistic(size=(500, 8)) < 1.3 * ability[:, None]).astype(float)
    fit = fit_joint(Data.from_arrays(times, responses))
    exact = minimize(
        lambda x: -oracle.joint_loglik(times, responses, limit, fit.bank, *x),
        [0.3, 0.5],
        bounds=[(0.1, 1), (0, 0.9)],
    )
    assert_allclose([fit.speed_sd, fit.correlation], exact.x, atol=0.003)
    assert fit.loglik == pytest.approx(-exact.fun, abs=0.3)
    assert (fit.n_parameters, fit.bank.time_limit[0]) == (34, limit)


def test_a_sitting_has_its_own_limits_or_the_banks():
    times, truth = exam(400, 6)
    bank, lower = truth.replace(time_limit=[60] * 6), Data.from_arrays(np.minimum(times, 45))
    assert limits_for(Data.from_arrays(times), truth) is None
    assert_array_equal(limits_for(Data.from_arrays(times[:1]), bank), 60)
    assert_array_equal(limits_for(lower, truth), 45)
    assert_array_equal(limits_for(lower, bank), 45)
    extra_time = np.vstack([times[:8].clip(0, 60), times[8:].clip(0, 45)])
    assert_array_equal(limits_for(Data.from_arrays(extra_time), bank), 45)
    assert_array_equal(limits_for(lower.with_time_limit({"1": 30}), bank), [30] + [45] * 5)
    assert limits_for(lower.with_time_limit("none"), bank) is None


def test_a_streams_blocks_state_the_limits_of_the_whole():
    times, truth = exam(HEAD_ROWS + 50, 6)
    data = Data.from_arrays(np.minimum(times, 130))
    stream = Blocks(iter(split(data, [2, 9, HEAD_ROWS + 20, HEAD_ROWS + 49]).inputs))
    blocks = list(with_limits(stream, truth))
    assert [len(block) for block in blocks] == [2, 7, HEAD_ROWS + 11, 29, 1]
    for block in [data, *blocks]:
        assert_array_equal(limits_for(block, truth), 130)


@pytest.mark.parametrize("longer", [0.0, 0.5])
def test_item_checks_flag_changes_and_not_limits(longer):
    group = np.arange(4000) % 2
    times, truth = exam(4000, 10, 9, np.random.default_rng(1).normal(-0.4 * group, 0.3))
    times[group == 1, 0] *= np.exp(longer)
    data = Data.from_arrays(limited(times, 0.4)[0], group=group)
    drift, dif = (
        item_checks.item_drift(data, truth).columns(),
        item_checks.item_dif(data, truth).columns(),
    )
    misfit = item_checks.item_fit(data, truth).columns()["time_misfit"]
    for flags in (drift["beta_drift"] | drift["alpha_drift"], dif["time_dif_flag"], misfit):
        assert np.flatnonzero(flags).tolist() == [0] * bool(longer)
    assert abs(dif["log_time_gap"][0]) == pytest.approx(longer, abs=0.07)


def test_real_files(shared):
    chess = fastrt.read(shared / "chess.csv", times="RT*")
    fit = fit_lognormal(chess)
    assert_array_equal(fit.bank.time_limit, 30)
    assert "reached by 792 times" in fit.message  # and not by the three rows of 10000
    # Here the trials that timed out have no time, so nothing piles up.
    mars = fastrt.read(shared / "mars.csv", person="subject", item="item", times="rt")
    assert np.isnan(found(mars)).all()
