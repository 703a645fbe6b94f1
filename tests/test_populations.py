"""Groups, latent regression and the joint model."""

from dataclasses import replace

import numpy as np
import oracle
import oracle_families as naive
import oracle_populations
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from test_families import ITEMS

import fastrt
from fastrt import Data, InputError, ItemBank, fit_irt, fit_joint
from fastrt.estimation.background import Background
from fastrt.estimation.sample import Sample
from fastrt.irt.coding import code_sample
from fastrt.irt.problem import Problem, Request
from fastrt.irt.regression import sums, trace
from fastrt.irt.regression.trait import Regressed
from fastrt.irt.traits import Groups
from fastrt.joint.trait import Joint
from fastrt.runtime.blocks import Blocks
from fastrt.timing.ml import estimate_ml


def answers(theta, items=12, seed=0, slopes=True):
    rng = np.random.default_rng(seed + 99)
    slope = np.linspace(0.8, 1.8, items) if slopes else np.ones(items)
    chances = expit(np.linspace(-1.5, 1.5, items)[rng.permutation(items)] + np.outer(theta, slope))
    return (rng.random(chances.shape) < chances).astype(float)


def times_of(speed, items=12, seed=0):
    noise = np.random.default_rng(seed + 7).normal(size=(len(speed), items))
    return np.exp(np.linspace(3, 4, items) - speed[:, None] + noise / np.linspace(1.5, 2.5, items))


@pytest.mark.parametrize(
    "kind", ["groups", "rasch groups", "regression", "joint", "sparse joint", "complete joint"]
)
def test_three_derivatives_match_differences(kind, monkeypatch):
    monkeypatch.setattr(sums, "_CHUNK_SCORES", 600)
    monkeypatch.setattr(trace, "_CHUNK_SCORES", 60_000)
    monkeypatch.setattr("fastrt.irt.regression.trait._BLOCK_ROWS", 30)
    rng, n = np.random.default_rng(1), 130
    items = ITEMS["rasch"] if "rasch" in kind else ITEMS["mixed"][2:]
    scores, seconds = naive.simulate(items, rng.normal(size=n), rng, 0.15), None
    if "joint" in kind:
        lost = rng.random((n, 3)) < 0.15 * ("complete" not in kind)
        seconds = np.where(lost, np.nan, times_of(rng.normal(0, 0.4, n), 3))
        scores[0] = np.nan
    groups, covariates = np.arange(n) % 2, None if "groups" in kind else rng.normal(size=(n, 2))
    weights, counts = rng.uniform(0.5, 2.5, n), rng.choice([1.0, 3], n)
    data = Data.from_arrays(seconds, scores, group=groups, covariates=covariates, as_is="all")
    data = replace(data, counts=counts, weights=None if "rasch" in kind else weights)
    if "sparse" in kind:
        monkeypatch.setattr("fastrt.estimation.background._DENSE_GROUPS", 0)
        data = replace(data, times=data.times.as_sparse(), responses=data.responses.as_sparse())
    sample, weights = Sample(data, "responses"), data.mass() / counts
    background = Background(sample.blocks, "responses")
    trait, z = (Groups if "groups" in kind else Regressed)(background), background.regressors(data)
    if "joint" in kind:
        timed = Sample(data, "times")
        separate = estimate_ml(timed.blocks, timed, np.full((2, 3), np.nan))
        trait = Joint(background, timed.names, separate)
    coding = code_sample(sample, [item[0] for item in items], None)
    objective = Problem(Request(sample, coding, {}, None, 2.0, trait), {}).objective
    objective.prior = None
    at = objective.start() + 0.08 * rng.normal(size=len(objective.map))

    def logliks(x):
        values, times = objective.map.values(x), None
        own = [
            (model, row[0], row[1 : len(steps) + 1], expit(row[2]) if model == "3pl" else 0)
            for row, (model, _, steps, _) in zip(values, items, strict=False)
        ]
        of_groups, of_terms, speeds, link, of_items = np.split(values[3:, :2], [2, 4, 6, 7])
        if len(link):
            level = speeds[groups, 0] + z @ of_terms[:, 1]
            alpha, beta, noise = np.exp(of_items[:, 1]), of_items[:, 0], np.exp(link[0, 1])
            times = np.log(seconds), alpha, beta, level, link[0, 0], noise
        mean, sd = of_groups[groups, 0] + z @ of_terms[:, 0], np.exp(of_groups[groups, 1])
        return oracle_populations.logliks(scores, own, mean, sd, times)

    point, mass, by_person = objective.rough(at), data.mass(), oracle.derivative(logliks, at)
    j, e = objective.information(point.terms)
    assert point.value == pytest.approx(logliks(at) @ mass, abs=1e-6)
    assert_allclose(point.gradient, by_person @ mass, atol=1e-5)
    assert_allclose(e, by_person * mass * weights @ by_person.T, rtol=1e-4, atol=1e-4)
    assert_allclose(
        -j, oracle.derivative(lambda x: objective.rough(x).gradient, at), rtol=1e-4, atol=5e-4
    )
    assert_allclose(*oracle.trace_gradients(objective, point, e), rtol=1e-4, atol=1e-4)


def test_groups_match_mirt(shared, reference):
    expected, table = (
        reference["populations"]["timss_groups"],
        pd.read_csv(shared / "timss.csv"),
    )
    data = Data.from_arrays(responses=table[expected["items"]], group=table.IDCNTRY)
    fit = fit_irt(data, "partial", "ml")
    population = fit.bank.population
    assert population.groups == expected["groups"]
    assert_allclose([population.mean, population.sd], [expected["mean"], expected["sd"]], atol=5e-3)
    assert_allclose(fit.bank.slope, expected["slope"], atol=5e-3)
    assert_allclose(fit.bank.steps, np.array(expected["steps"], float), atol=5e-3)
    assert fit.loglik == pytest.approx(expected["loglik"], abs=0.02)


def regressed(n=4000, seed=0):
    rng = np.random.default_rng(seed)
    year, school = rng.normal(1990, 10, n), rng.choice(["state", "church", "private"], n)
    group = rng.choice(["2", "10"], n)
    theta = 0.04 * (year - 1990) + 0.6 * (school == "private") + 0.8 * (group == "10")
    theta += rng.normal(size=n) * np.where(group == "10", 0.7, 1)
    speed = 0.15 * theta - 0.01 * (year - 1990) + rng.normal(0, 0.3, n)
    described = {"group": group, "covariates": {"year": year, "school": school}}
    return Data.from_arrays(times_of(speed, seed=seed), answers(theta, seed=seed), **described)


def test_regression_recovers_its_coefficients_and_is_stored(tmp_path):
    fit = fit_irt(regressed())
    fit.bank.save(tmp_path / "bank.json")
    population = ItemBank.load(tmp_path / "bank.json").population
    assert population.document() == fit.bank.population.document()
    assert population.groups == ["2", "10"]
    truth = {"year": 0.04, "school=private": 0.6, "school=state": 0.0}
    assert list(population.coefficients) == list(truth)
    for term, value in truth.items():
        assert abs(population.coefficients[term] - value) < 3 * population.coefficients_se[term]
    assert np.diff(population.intercept)[0] == pytest.approx(0.8, abs=0.12)
    assert_allclose(population.sd, [1, 0.7], atol=0.07)


@pytest.mark.parametrize("fit", [fit_irt, fit_joint])
def test_blocks_give_the_same_fit(fit):
    data = regressed(1500)
    order = np.argsort(data.group.to_pylist())  # so that blocks lack a group
    blocks = Blocks([data.take(rows) for rows in np.array_split(order, 3)]).keep()
    whole, streamed = fit(data, method="ml"), fit(blocks, method="ml")
    assert streamed.loglik == pytest.approx(whole.loglik, abs=1e-4)
    assert_allclose(streamed.bank.slope_se, whole.bank.slope_se, rtol=1e-3)


def test_equal_answers_get_equal_abilities_in_every_group():
    data = regressed(1500)
    bank = fit_irt(data).bank
    plain = fastrt.estimate_ability(np.asarray(data.responses), bank).theta
    assert_allclose(fastrt.score(data, bank).theta, plain)
    assert plain.mean() == pytest.approx(bank.population.prior[0], abs=0.02)


def test_reference_and_anchors_set_the_scale():
    data = regressed(3000)
    first, second = (fit_irt(data, reference=name).bank for name in (None, 10))
    gap, unit = first.population.mean[1], first.population.sd[1]
    assert_allclose(second.population.mean, [-gap / unit, 0], atol=1e-3)
    anchored = fit_irt(data, anchors=second).bank.population
    assert_allclose(anchored.mean, second.population.mean, atol=1e-3)
    assert_allclose(anchored.sd, second.population.sd, atol=1e-3)
    with pytest.raises(InputError, match="'3' is not among"):
        fit_irt(data, reference="3")


def test_nobody_is_dropped_for_a_missing_group_or_covariate():
    rng = np.random.default_rng(3)
    x, lost = rng.normal(size=(2, 3000)), rng.random(3000) < 0.2
    scores = answers(0.5 * x[0] - 0.8 * lost + rng.normal(size=3000))
    group = [None if row < 300 else "solo" if row == 300 else "a" for row in range(3000)]
    x[:, lost] = np.nan
    fit = fit_irt(Data.from_arrays(responses=scores, group=group, covariates=x.T))
    population = fit.bank.population
    assert fit.converged and fit.n_persons == 3000
    assert population.groups == ["a", "solo", "(missing)"]
    assert population.coefficients["x1=(missing)"] == pytest.approx(-0.8, abs=0.2)
    assert "shrunk towards the others: 'solo'" in fit.message


@pytest.mark.parametrize(
    ("described", "message"),
    [
        (
            lambda x: {"covariates": {"a": x, "b": x**2, "c": 3 * x + 1}},
            "'c' is collinear with 'a',",
        ),
        (lambda x: {"covariates": {"a": 0 * x + 0.1}}, "'a' is the same for all"),
        (lambda x: {"group": x > 0, "covariates": {"a": 1.0 * (x > 0)}}, "with the groups"),
        (lambda x: {"group": x > x.min()}, "reference group 'false' .* 1 person"),
        (lambda x: {"group": x}, "exceed the limit of 2,000"),
        (lambda x: {"covariates": {"id": [f"p{v}" for v in x]}}, "exceed the limit of 1,000"),
    ],
)
def test_a_background_that_cannot_be_fitted_is_named(described, message):
    x = np.random.default_rng(0).normal(size=2500)
    with pytest.raises(InputError, match=f"(?i){message}"):
        fit_irt(Data.from_arrays(responses=answers(x), **described(x)))


@pytest.mark.parametrize("method", ["erbm", "irbm", "auto"])
@pytest.mark.parametrize("fit", [fit_irt, fit_joint])
def test_bias_reduction_flattens_slopes(fit, method):
    data = regressed(260, seed=4)
    plain, reduced = fit(data, method="ml"), fit(data, method=method)
    assert reduced.converged
    assert 0.002 < plain.bank.slope.mean() - reduced.bank.slope.mean() < 0.15


def test_joint_model_matches_the_reference(shared, reference):
    expected, table = reference["joint"]["pisa"], pd.read_csv(shared / "pisa_wide.csv")
    times, scores = (table.filter(regex=f"^{start}_") for start in ("RT", "y"))
    fit = fit_joint(Data.from_arrays(times.to_numpy(), scores.to_numpy()))
    assert fit.converged and fit.loglik == pytest.approx(expected["loglik"], abs=0.02)
    for name in ("correlation", "correlation_se", "speed_sd"):
        assert getattr(fit, name) == pytest.approx(expected[name], abs=1e-3)
    for name in ("slope", "intercept", "alpha", "beta"):
        assert_allclose(getattr(fit.bank, name), expected[name], atol=5e-3)


def test_anchors_of_either_model_leave_the_joint_fit_as_it_is():
    data = regressed(1500)
    free = fit_joint(data)
    bank = free.bank
    shifted = ItemBank(slope=bank.slope, intercept=bank.intercept - 0.5 * bank.slope)
    for anchors in (bank, shifted, ItemBank(alpha=bank.alpha, beta=bank.beta)):
        held = fit_joint(data, anchors=anchors)
        assert held.correlation == pytest.approx(free.correlation, abs=1e-3)
        assert_allclose(held.bank.beta, bank.beta, atol=1e-3)
    with pytest.raises(InputError, match="needs times and responses"):
        fit_joint(np.asarray(data.times))


@pytest.mark.parametrize("fit", [fit_irt, fit_joint])
def test_a_test_too_long_for_a_hessian_gets_the_same_population(fit, monkeypatch):
    data = regressed(3000)
    exact = fit(data).bank.population
    monkeypatch.setattr("fastrt.irt.likelihood.MOST_PARAMETERS", 10)
    rough = fit(data).bank.population
    assert rough.coefficients == pytest.approx(exact.coefficients, abs=1e-3)
    assert rough.coefficients_se == pytest.approx(exact.coefficients_se, rel=0.25)
    assert_allclose(rough.mean_se, exact.mean_se, rtol=0.25)
    if fit is fit_joint:
        assert rough.correlation_se == pytest.approx(exact.correlation_se, rel=0.25)


def test_the_default_leaves_out_a_correction_that_would_take_minutes():
    exam = fastrt.simulate.exam(900, 260, 1)
    covariate = exam.theta + np.random.default_rng(0).normal(size=900)
    fit = fit_irt(Data.from_arrays(responses=exam.responses, covariates=covariate))
    assert fit.converged and fit.method == "ml"
