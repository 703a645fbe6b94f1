"""Ability that speed informs."""

import numpy as np
import oracle_families as naive
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats
from test_families import ITEMS, bank_of
from test_plausible import THETA, assert_follows
from test_populations import answers, times_of

import fastrt
from fastrt import Data, InputError, estimate_ability, estimate_speed
from fastrt.model.population import Population

MEAN, SD, SPEED_SD, RHO = 0.3, 1.2, 0.4, -0.6


def joint_bank(items, population=None, **more):
    size = len(items)
    timing = {"alpha": np.linspace(1.5, 2.5, size), "beta": np.linspace(3, 4, size)}
    population = population or Population(mean=MEAN, sd=SD, correlation=RHO)
    return bank_of(items, **timing, speed_sd=SPEED_SD, population=population, **more)


def sitting(items, persons=12):
    rng = np.random.default_rng(0)
    scores = naive.simulate(items, rng.normal(size=persons), rng, 0.1)
    seconds = times_of(rng.normal(0, SPEED_SD, persons), len(items))
    seconds[0] = np.nan
    return seconds, scores


def log_prior(theta, tau, se, means=(MEAN, 0), sds=(SD, SPEED_SD)):
    """The density of ability and estimated speed together."""
    if np.isnan(tau):
        return stats.norm.logpdf(theta, means[0], sds[0])
    shared = RHO * sds[0] * sds[1]
    normal = stats.multivariate_normal(
        means, [[sds[0] ** 2, shared], [shared, sds[1] ** 2 + se**2]]
    )
    return normal.logpdf(np.stack(np.broadcast_arrays(theta, tau), -1))


@pytest.mark.parametrize("model", ["2pl", "mixed"])
def test_scores_match_the_joint_posterior(model):
    items = ITEMS[model] * 3
    bank, (seconds, scores) = joint_bank(items, cuts={"pass": 0.5}), sitting(items)
    data, speed = Data.from_arrays(seconds, scores), estimate_speed(seconds, bank, "ordered")
    table = fastrt.score(data, bank, use_times=True)
    modes = estimate_ability(data, bank, "map", use_times=True)
    for row, known in enumerate(zip(speed.tau, speed.se, strict=True)):

        def height(theta, row=row, known=known):
            return naive.log_likelihoods(scores[[row]], items, theta)[0] + log_prior(theta, *known)

        weights = special.softmax(height(THETA))
        mean, above = weights @ THETA, 1 - np.interp(0.5, THETA, weights.cumsum() - weights / 2)
        expected = mean, np.sqrt(weights @ THETA**2 - mean**2)
        assert_allclose([table.theta[row], table.theta_se[row]], expected, atol=1e-7)
        assert_allclose(table.level_chance[row], above if mean > 0.5 else 1 - above, atol=1e-4)
        mode = optimize.minimize_scalar(lambda at: -height(at)[0], (mean - 1, mean))
        assert_allclose(modes.theta[row], mode.x, atol=1e-6)
    assert_array_equal(estimate_ability(data, bank, use_times=True).theta, table.theta)
    for method, timed in (("eap", table.theta), ("map", modes.theta)):
        plain = estimate_ability(data, bank, method).theta
        assert_allclose(timed[0], plain[0], atol=1e-8)
        assert_array_equal(plain, estimate_ability(scores, bank, method).theta)


def test_draws_take_each_groups_own_speed():
    items, groups = ITEMS["2pl"] * 3, {"groups": ["a", "b"]}
    ability = Population(**groups, mean=[0, 1], sd=[SD, SD], correlation=RHO)
    speeds = Population(**groups, mean=[0.2, -0.3], sd=[SPEED_SD] * 2)
    bank = joint_bank(items, ability, speed_population=speeds)
    seconds, scores = (own[[1] * 100] for own in sitting(items))
    data, speed = (
        Data.from_arrays(seconds, scores, group=["b"] * 100),
        estimate_speed(seconds, bank, "ordered"),
    )
    draws = fastrt.plausible_values(data, bank, 300, use_times=True).values
    prior = log_prior(THETA, speed.tau[0], speed.se[0], (1, -0.3))
    assert_follows(
        draws, special.softmax(naive.log_likelihoods(scores[:1], items, THETA)[0] + prior)
    )
    assert_array_equal(fastrt.score(data, bank, use_times=True, plausible=1).pv_1, draws[:, 0])


def test_scores_pool_the_groups():
    items, groups, means = ITEMS["2pl"] * 3, {"groups": ["a", "b"]}, [[0, 1], [0.2, -0.4]]
    ability = Population(**groups, mean=means[0], sd=[SD, SD], correlation=0.0)
    speeds = Population(**groups, mean=means[1], sd=[SPEED_SD] * 2)
    spread = np.cov(means, bias=True) + np.diag([SD**2, SPEED_SD**2])
    sds = np.sqrt(spread.diagonal())
    pooled = Population(mean=0.5, sd=sds[0], correlation=spread[0, 1] / sds.prod())
    grouped = joint_bank(items, ability, speed_population=speeds)
    alike = joint_bank(items, pooled, speed_population=Population(mean=-0.1, sd=sds[1]))
    data = Data.from_arrays(*sitting(items))
    assert_allclose(
        *(estimate_ability(data, own, use_times=True).theta for own in (grouped, alike))
    )


def correlated(rho, persons, items):
    theta, other = np.random.default_rng(1).normal(size=(2, persons))
    speed = SPEED_SD * (rho * theta + np.sqrt(1 - rho**2) * other)
    return theta, times_of(speed, items), answers(theta, items)


@pytest.mark.parametrize(("rho", "most"), [(0.7, 0.88), (0, 1.01)])
def test_what_times_gain_and_cost(rho, most):
    theta, seconds, scores = correlated(rho, 20_000, 10)
    data = Data.from_arrays(seconds, scores)
    bank = fastrt.fit_joint(data.take(np.arange(4000))).bank
    plain, timed = (estimate_ability(data, bank, use_times=use).theta for use in (False, True))
    assert np.mean((timed - theta) ** 2) < most * np.mean((plain - theta) ** 2)


def test_a_rushed_ending_barely_moves_a_score():
    _, seconds, scores = correlated(0.7, 2000, 30)
    bank = fastrt.fit_joint(Data.from_arrays(seconds, scores)).bank
    rushed = seconds * np.where(np.arange(30) < 24, 1, np.exp(-1.5))
    rushed[400:] = seconds[400:]
    calm, hurried = (
        estimate_ability(Data.from_arrays(own, scores), bank, use_times=True).theta[:400]
        for own in (seconds, rushed)
    )
    assert abs(np.mean(hurried - calm)) < 0.01


def test_a_speed_outside_the_model_counts_no_further():
    items = ITEMS["2pl"] * 3
    seconds, scores = (own[[1, 1]] for own in sitting(items))
    data = Data.from_arrays(seconds / np.array([[15], [30]]), scores)
    assert_allclose(*estimate_ability(data, joint_bank(items), use_times=True).theta)


def test_refusals():
    items = ITEMS["2pl"] * 3
    bank, data = joint_bank(items), Data.from_arrays(*sitting(items))
    for method in ("ml", "wle", "huber", "bisquare", "sum"):
        with pytest.raises(InputError, match="Use eap or map"):
            estimate_ability(data, bank, method, use_times=True)
        with pytest.raises(InputError, match="Use eap or map"):
            fastrt.score(data, bank, ability_method=method, use_times=True)
    for call in (estimate_ability, fastrt.score, fastrt.plausible_values):
        with pytest.raises(InputError, match="fit_joint"):
            call(data, bank.replace(population=None), use_times=True)
        with pytest.raises(InputError, match="hold no times"):
            call(sitting(items)[1], bank, use_times=True)
        with pytest.raises(InputError, match="--unit"):
            call(
                Data.from_arrays(1000 * sitting(items)[0], sitting(items)[1]), bank, use_times=True
            )


def test_the_command(run):
    items = ITEMS["2pl"] * 3
    bank, (seconds, scores) = joint_bank(items), sitting(items)
    names = [f"{kind}_{item + 1}" for kind in ("rt", "resp") for item in range(len(items))]
    pd.DataFrame(np.hstack([seconds, scores]), columns=names).to_csv("exam.csv", index=False)
    bank.save("bank.json")
    done = run("score", "exam.csv", "--bank", "bank.json", "--use-times", "-o", "out.csv")
    assert "Ability (eap, with times)" in done.stderr
    expected = estimate_ability(Data.from_arrays(seconds, scores), bank, use_times=True).theta
    assert_allclose(pd.read_csv("out.csv").theta, expected, atol=1e-5)
