"""The flexible trait, and the test of whether it is needed."""

from dataclasses import replace

import numpy as np
import oracle
import oracle_families as naive
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from test_families import ITEMS

import fastrt
from fastrt import Data, InputError, ItemBank, estimate_ability, fit_irt, simulate
from fastrt.choices import FITTED_TRAITS
from fastrt.estimation.background import Background
from fastrt.estimation.sample import Sample
from fastrt.irt.coding import code_sample
from fastrt.irt.flexible import FlexibleGroups
from fastrt.irt.problem import Problem, Request
from fastrt.item_checks.responses import check_responses
from fastrt.model.population import Population
from fastrt.runtime.blocks import Blocks

BANK = ItemBank(slope=np.linspace(1, 2, 15), intercept=np.sin(np.arange(15) * 2.4))
# Two far modes, of which the answers to a few items leave both in play.
COMPONENTS = np.array([[0.7, -0.6, 0.35], [0.3, 1.4, 0.5]])
FINE = np.linspace(-12, 12, 1201)


def answers(persons, trait, seed=0, bank=BANK, mean=0.0, sd=1.0):
    rng = np.random.default_rng(seed)
    return simulate.responses(mean + sd * simulate.abilities(persons, trait, rng), bank, rng)


def log_density(components, theta):
    parts = [np.log(share) + stats.norm.logpdf(theta, mean, sd) for share, mean, sd in components]
    return special.logsumexp(parts, axis=0)


def components_of(mean, log_sd, odds, gap, unbounded):
    shares, means = special.softmax([0, odds]), np.array([0, gap])
    sds = np.exp(np.array([-1, 1]) * np.tanh(unbounded / 2))
    means = means - shares @ means
    unit = np.exp(log_sd) / np.sqrt(shares @ (means**2 + sds**2))
    return np.column_stack([shares, mean + unit * means, unit * sds])


def bimodal(bank):
    shares, means, sds = COMPONENTS.T
    sd = np.sqrt(shares @ (means**2 + sds**2))
    return bank.replace(population=Population(sd=sd, components=[COMPONENTS]))


@pytest.mark.parametrize("family", ["rasch", "mixed"])
def test_three_derivatives_match_differences(family):
    rng, n, items = np.random.default_rng(1), 80, ITEMS[family]
    scores, groups = naive.simulate(items, rng.normal(size=n), rng, 0.15), np.arange(n) % 2
    weights = np.ones(n) if family == "rasch" else rng.uniform(0.5, 2.5, n)
    data = Data.from_arrays(responses=scores, group=groups, as_is="all")
    sample = Sample(replace(data, weights=None if family == "rasch" else weights), "responses")
    coding = code_sample(sample, [item[0] for item in items], None)
    trait = FlexibleGroups(Background(sample.blocks, "responses"))
    objective = Problem(Request(sample, coding, {}, None, 2.0, trait), {}).objective
    objective.prior = None
    shape = np.zeros(objective.map.free.shape)
    shape[-2:, 2:5] = [[0.5, 1.5, 0.3], [-0.5, -1, -0.9]]
    at = objective.start() + 0.08 * rng.normal(size=len(objective.map))
    at += objective.map.select(shape)

    def logliks(x):
        values = objective.map.values(x)
        own = [
            (model, row[0], row[1 : len(steps) + 1], special.expit(row[2]) * (model == "3pl"))
            for row, (model, _, steps, _) in zip(values, items, strict=False)
        ]
        priors = np.array([log_density(components_of(*row[:5]), FINE[::4]) for row in values[-2:]])
        heights = naive.log_likelihoods(scores, own, FINE[::4]) + priors[groups]
        return special.logsumexp(heights, axis=1) + np.log(FINE[4] - FINE[0])

    point, by_person = objective.rough(at), oracle.derivative(logliks, at)
    j, e = objective.information(point.terms)
    assert point.value == pytest.approx(logliks(at) @ weights, abs=1e-6)
    assert_allclose(point.gradient, by_person @ weights, atol=1e-5)
    assert_allclose(e, by_person * weights**2 @ by_person.T, rtol=1e-4, atol=1e-4)
    by_differences = oracle.derivative(lambda x: objective.rough(x).gradient, at)
    assert_allclose(-j, by_differences, rtol=1e-4, atol=5e-4)
    assert_allclose(*oracle.trace_gradients(objective, point, e), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("trait", "word"), [("t5", "heavy-tailed"), ("beta", "skewed")])
def test_it_removes_most_of_the_bias_and_the_summary_says_so(trait, word):
    responses = answers(200_000, trait)
    normal, flexible = fit_irt(responses), fit_irt(responses, trait="flexible")
    before, after = (np.abs(fit.bank.slope - BANK.slope).mean() for fit in (normal, flexible))
    assert flexible.converged and after < 0.4 * before
    assert f"Ability looks {word}" in normal.message and "--trait" not in flexible.message
    assert flexible.normality_p == normal.normality_p < 1e-9
    assert flexible.normal_loglik == normal.loglik < flexible.loglik
    assert f"log-likelihood {flexible.loglik - normal.loglik:+,.1f} with 3" in flexible.message
    assert flexible.bank.population.prior == pytest.approx((0, 1))
    assert flexible.item_cov.shape == normal.item_cov.shape


@pytest.mark.parametrize("method", ["auto", "ml", "erbm", "irbm", "rmml"])
def test_a_normal_trait_keeps_it_identified(method):
    distances = []
    for seed in range(6):
        responses = answers(400, "normal", seed)
        normal, flexible = (fit_irt(responses, "2pl", method, trait=own) for own in FITTED_TRAITS)
        assert flexible.converged and np.isnan(normal.normality_p)
        distances.append(np.abs(flexible.bank.slope - normal.bank.slope) / normal.slope_se)
    assert np.mean(distances) < 0.5


@pytest.mark.parametrize("model", ["rasch", "3pl", "graded", "partial"])
def test_every_family_finds_the_skew(model):
    exam = simulate.exam(8000, 20, 1, model=model, trait="beta", missing=0.1)
    fit = fit_irt(exam.responses, model, trait="flexible")
    assert fit.converged and fit.normality_p < 0.01
    assert fit.bank.population.mixture().skewness == pytest.approx(0.55, abs=0.3)


def test_turning_the_items_round_turns_the_shape():
    responses = answers(5000, "beta")
    turned = np.where(np.arange(15) < 6, responses, 1 - responses)
    fits = [fit_irt(own, trait="flexible", as_is="all") for own in (responses, turned)]
    skews = [fit.bank.population.mixture().skewness for fit in fits]
    assert fits[1].bank.slope.sum() > 0
    assert skews[0] > 0.3 and skews[1] == pytest.approx(-skews[0], abs=1e-3)


def test_anchors_groups_weights_and_blocks(tmp_path):
    responses = np.vstack([answers(9000, "beta", 1, mean=0.4, sd=1.2), answers(9000, "normal", 2)])
    data = Data.from_arrays(responses=responses, group=np.repeat(["a", "b"], 9000))
    anchors = ItemBank(names=BANK.names[:8], slope=BANK.slope[:8], intercept=BANK.intercept[:8])
    fit = fit_irt(data, trait="flexible", anchors=anchors)
    population = fit.bank.population
    assert_allclose([population.mean, population.sd], [[0.4, 0], [1.2, 1]], atol=0.07)
    assert_allclose([population.mixture(at).skewness for at in (0, 1)], [0.6, 0], atol=0.25)
    parts = Blocks([data.take(rows) for rows in np.split(np.arange(18_000), [7000])])
    weighted = fit_irt(parts.map(doubled), trait="flexible", anchors=anchors)
    assert_allclose(weighted.bank.population.components, population.components, atol=2e-3)
    assert np.log(weighted.normality_p) == pytest.approx(np.log(fit.normality_p), rel=1e-3)
    fit.bank.save(tmp_path / "bank.json")
    assert ItemBank.load(tmp_path / "bank.json") == fit.bank
    by_group = np.exp([log_density(own, FINE) for own in population.components])
    assert_allclose(np.exp(population.log_density(FINE)), by_group.mean(axis=0), atol=1e-12)


def doubled(block):
    return replace(block, weights=np.full(len(block), 2.0))


def test_the_test_matches_a_naive_one_under_weights_and_groups():
    rng, n = np.random.default_rng(5), 700
    groups, weights = np.arange(n) % 2, rng.uniform(0.3, 3, n)
    responses = answers(n, "beta", mean=0.5 * groups)[:, :6]
    data = Data.from_arrays(responses=responses, group=groups)
    fit = fit_irt(data, method="ml", weights=weights, fineness=2)
    bank, nodes = fit.bank, naive.NODES[::4]

    def logliks(x):
        items = [("2pl", slope, [step], 0) for slope, step in x[:12].reshape(2, 6).T]
        heights = naive.log_likelihoods(responses, items, nodes)
        z = (nodes - x[12] * groups[:, None]) / x[13] ** groups[:, None]
        tilt = x[14] * special.eval_hermitenorm(3, z) + x[15] * special.eval_hermitenorm(4, z)
        density = stats.norm.pdf(z) / x[13] ** groups[:, None] * (1 + tilt)
        return np.log((np.exp(heights) * density).sum(axis=1))

    at = np.r_[bank.slope, bank.intercept, bank.population.mean[1], bank.population.sd[1], 0, 0]
    scores = oracle.derivative(logliks, at) * weights
    hessian = oracle.derivative(lambda x: oracle.derivative(logliks, x) @ weights, at)
    efficient = scores[14:] - hessian[14:, :14] @ np.linalg.solve(hessian[:14, :14], scores[:14])
    total = efficient.sum(axis=1)
    statistic = total @ np.linalg.solve(efficient @ efficient.T, total)
    assert -2 * np.log(fit.normality_p) == pytest.approx(statistic, rel=2e-3)


def test_the_test_holds_its_level_under_informative_weights():
    rng, found = np.random.default_rng(0), []
    for seed in range(150):
        responses = answers(3000, "normal", seed)
        chance = np.where(responses.sum(axis=1) > 9, 0.3, 1.0)
        kept = rng.random(3000) < chance
        found.append(fit_irt(responses[kept], weights=1 / chance[kept]).normality_p)
    assert stats.kstest(found, "uniform").pvalue > 0.01
    assert fit_irt(responses[kept]).normality_p < 0.01


def test_a_departure_too_small_to_matter_goes_unremarked():
    rng = np.random.default_rng(0)
    theta = stats.skewnorm.rvs(1, size=150_000, random_state=rng)  # a skewness of 0.14
    fit = fit_irt(simulate.responses(stats.zscore(theta), BANK, rng))
    assert fit.normality_p < 1e-3 and "flexible" not in fit.message


@pytest.mark.parametrize("sparse", [False, True])
def test_scores_take_the_stored_shape(sparse):
    bank, rng = bimodal(BANK).replace(cuts={"pass": 0.5}), np.random.default_rng(2)
    responses = answers(60, "normal")
    responses[20:][rng.random((40, 15)) < 0.6] = np.nan
    data = Data.from_arrays(responses=responses, as_is="all")
    data = replace(data, responses=data.responses.as_sparse()) if sparse else data
    items = [
        ("2pl", slope, [step], 0) for slope, step in zip(BANK.slope, BANK.intercept, strict=True)
    ]

    def heights(theta, rows=responses):
        return naive.log_likelihoods(rows, items, theta) + log_density(COMPONENTS, theta)

    posterior = special.softmax(heights(FINE), axis=1)
    eap = estimate_ability(data, bank)
    assert_allclose(eap.theta, posterior @ FINE, atol=1e-7)
    assert_allclose(eap.se**2, posterior @ FINE**2 - eap.theta**2, atol=1e-7)
    modes = [
        optimize.fminbound(
            lambda at, row=row: -heights(at, row[None])[0, 0], near - 0.03, near + 0.03
        )
        for row, near in zip(responses, FINE[posterior.argmax(axis=1)], strict=True)
    ]
    assert_allclose(estimate_ability(data, bank, "map").theta, modes, atol=1e-4)
    by_sum = np.ones((1, len(FINE)))
    for item in items:
        wrong, right = naive.chances(*item, FINE)
        by_sum = np.pad(by_sum * wrong, ((0, 1), (0, 0))) + np.pad(by_sum * right, ((1, 0), (0, 0)))
    by_sum *= np.exp(log_density(COMPONENTS, FINE))
    expected = (by_sum @ FINE / by_sum.sum(axis=1))[responses[:20].sum(axis=1).astype(int)]
    assert_allclose(estimate_ability(data, bank, "sum").theta[:20], expected, atol=1e-6)


def test_simulation_and_item_checks_take_the_stored_shape():
    bank = bimodal(BANK)
    exam = simulate.exam(30_000, bank, 4)
    below = np.cumsum(np.exp(log_density(COMPONENTS, FINE))) * (FINE[1] - FINE[0])
    assert_allclose(np.sort(exam.theta).searchsorted(FINE + 0.01) / 30_000, below, atol=0.012)
    blocks = Blocks([Data.from_arrays(responses=exam.responses)])
    right, wrong = (check_responses(blocks, own).rmsd.max() for own in (bank, BANK))
    assert right < 0.5 * wrong


def test_the_commands(run):
    exam, bank = "exam.csv", "bank.json"
    pd.DataFrame(answers(3000, "beta").astype(int)).add_prefix("resp_").to_csv(exam, index=False)
    with pytest.raises(InputError, match="the bank has a normal trait"):
        fastrt.score(exam, fastrt.calibrate(exam), trait="flexible")
    done = run("calibrate", exam, "--trait", "flexible", "-o", bank)
    assert "Against a normal trait" in done.stdout + done.stderr
    stored, fresh = fastrt.score(exam, ItemBank.load(bank)), fastrt.score(exam, trait="flexible")
    assert ItemBank.load(bank).population.shape.skewness > 0.3
    assert_allclose(stored.theta, fresh.theta, atol=1e-6)


def test_bad_input():
    responses = answers(900, "normal")
    with pytest.raises(InputError, match="trait must be"):
        fit_irt(responses, trait="t5")
    with pytest.raises(InputError, match="neither covariates"):
        fit_irt(
            Data.from_arrays(responses=responses, covariates=FINE[:900, None]), trait="flexible"
        )
    with pytest.raises(InputError, match="at most 200 groups"):
        fit_irt(Data.from_arrays(responses=responses, group=np.arange(900) % 201), trait="flexible")
    for components in ([[1, 0, 1]], [[[0.5, 0, 1]]], [[[1, 0, 2]]], [[[1, 0, 1], [0, 0, 0]]]):
        with pytest.raises(InputError, match="component"):
            Population(components=components)
