"""Two or three correlated traits, and their subscores."""

from dataclasses import replace

import numpy as np
import oracle
import oracle_dimensions
import oracle_families as naive
import pandas as pd
import pytest
from click.testing import CliRunner
from helpers import assert_same
from numpy.testing import assert_allclose
from scipy.special import expit
from test_families import ITEMS, bank_of

import fastrt
from fastrt import Data, InputError, ItemBank, estimate_ability, fit_irt, simulate
from fastrt.cli.commands import command
from fastrt.estimation.ml import estimate_ml
from fastrt.estimation.sample import Sample
from fastrt.irt.dimensions import posterior
from fastrt.irt.fit import request_for
from fastrt.irt.person_fit import response_fit
from fastrt.irt.problem import Problem
from fastrt.model.population import Population
from fastrt.runtime.blocks import Blocks

TWO = {"a": "1-8", "b": "9-16"}
MIXED = [*ITEMS["mixed"], *ITEMS["2pl"], ITEMS["3pl"][0]]


def population_of(traits, **more):
    names = {"abc"[own]: np.flatnonzero(np.equal(traits, own)) + 1 for own in sorted(set(traits))}
    return Population(traits=names, **more)


def sitting(persons, correlation, seed=0, count=2, each=8, model="2pl", sds=1.0):
    """Responses, their bank and the true abilities."""
    rng, matrix = np.random.default_rng(seed), correlation + (1 - correlation) * np.eye(count)
    bank = simulate.item_bank(count * each, rng, model=model)
    bank = bank.replace(population=population_of(np.arange(len(bank)) // each))
    theta = sds * rng.multivariate_normal(np.zeros(count), matrix, persons)
    return simulate.responses(theta, bank, rng), bank, theta


@pytest.fixture(scope="module")
def fitted():
    responses = sitting(1500, 0.6)[0]
    return responses, fit_irt(responses, dimensions=TWO)


@pytest.mark.parametrize(("count", "angles"), [(2, [1.25]), (3, [0.6, -0.3, 0.5])])
def test_three_derivatives_match_the_oracle_and_differences(count, angles, monkeypatch):
    for rows in (posterior.WHOLE_ROWS, posterior.WINDOW_ROWS):
        monkeypatch.setitem(rows, count, 9)
    rng, n, items = np.random.default_rng(1), 24, MIXED[: 3 * count]
    scores, traits = (
        naive.simulate(items, rng.normal(size=n), rng, 0.1),
        np.arange(3 * count) % count,
    )
    scores[:5] = np.minimum(np.arange(5)[:, None], [len(item[2]) for item in items])
    scores[5, traits == 0] = np.nan
    weights, counts = rng.uniform(0.5, 2.5, n), rng.choice([1.0, 3], n)
    data = replace(Data.from_arrays(None, scores, as_is="all"), counts=counts, weights=weights)
    models = {number: item[0] for number, item in enumerate(items, 1)}
    given = Sample(data, "responses"), models, None, None, None, 1.0
    request = request_for(*given, dimensions=population_of(traits).traits)
    objective, mass = Problem(request, {}).objective, counts * weights
    objective.prior = None
    at = objective.start() + 0.08 * rng.normal(size=len(objective.map))
    at[-len(angles) :] = angles

    def logliks(x):
        values = objective.map.values(x)
        own = [
            (model, row[0], row[1 : len(steps) + 1], expit(row[2]) if model == "3pl" else 0)
            for row, (model, _, steps, _) in zip(values, items, strict=False)
        ]
        one, two, three = np.append(x[-len(angles) :], [0, 0])[:3]
        root = np.array([[1, 0, 0], [np.sin(one), np.cos(one), 0], [np.sin(two), 0, 0]])
        root[2, 1:] = np.cos(two) * np.array([np.sin(three), np.cos(three)])
        correlation = (0.99 * root @ root.T + 0.01 * np.eye(3))[:count, :count]
        sds = np.exp(values[len(items) :][:count, 1])
        size = 81 if count == 2 else 41
        return oracle_dimensions.logliks(
            scores, own, traits, correlation * np.outer(sds, sds), size
        )

    point, by_person = objective.rough(at), oracle.derivative(logliks, at)
    j, e = objective.information(point.terms)
    assert point.value == pytest.approx(logliks(at) @ mass, abs=1e-4)
    assert_allclose(point.gradient, by_person @ mass, atol=1e-3)
    assert_allclose(e, by_person * mass * weights @ by_person.T, rtol=1e-3, atol=1e-3)
    inverse = np.linalg.inv(e + 10 * np.eye(len(e)))
    sandwich = inverse @ e @ inverse

    def gradient_and_trace(x):
        own = objective.rough(x)
        own_j, own_e = objective.information(own.terms)
        return np.append(own.gradient, np.trace(inverse @ own_e) - np.trace(sandwich @ own_j))

    directions = np.vstack([rng.normal(size=(3, len(at))), np.eye(len(at))[-len(angles) - 1 :]])
    changes = oracle.derivative(
        lambda amounts: gradient_and_trace(at + amounts @ directions), np.zeros(len(directions))
    )
    assert_allclose(-directions @ j, changes[:, :-1], rtol=1e-4, atol=1e-3)
    found = objective.trace_gradient(point.terms, sandwich, inverse)
    assert_allclose(directions @ found, changes[:, -1], rtol=1e-4, atol=1e-4)


def test_two_traits_match_mirt(shared, reference):
    expected = reference["populations"]["bfi_two_traits"]
    table = pd.read_csv(shared / "bfi.csv")[expected["items"]]
    fit = fit_irt(table, "graded", "ml", dimensions={"agreeable": "A*", "careful": "C1-C5"})
    assert fit.converged
    assert fit.loglik == pytest.approx(expected["loglik"], abs=0.02)
    assert_allclose(fit.bank.slope, expected["slope"], atol=5e-3)
    assert_allclose(fit.bank.steps, expected["steps"], atol=5e-3)
    assert fit.bank.population.correlation[0, 1] == pytest.approx(expected["correlation"], abs=5e-3)


@pytest.mark.parametrize("correlation", [-0.5, 0.97])
def test_the_grid_is_fine_enough(correlation):
    responses = sitting(3000, correlation, each=15)[0]
    usual, fine = (
        fit_irt(responses, "2pl", "ml", dimensions={"a": "1-15", "b": "16-30"}, fineness=fineness)
        for fineness in (1, 2)
    )
    found = usual.bank.population
    assert usual.loglik == pytest.approx(fine.loglik, abs=1e-3)
    assert_allclose(found.correlation_se, fine.bank.population.correlation_se, rtol=1e-3)
    assert abs(found.correlation[0, 1] - correlation) < 3 * found.correlation_se[0, 1]


@pytest.mark.parametrize("method", ["auto", "erbm", "irbm", "rmml", "bootstrap"])
def test_every_method_fits_a_small_sample(method):
    responses = sitting(250, 0.6, 3)[0]
    ml, fit = (
        fit_irt(responses, "2pl", own, dimensions=TWO, replicates=20) for own in ("ml", method)
    )
    assert fit.converged
    assert_allclose(fit.bank.population.correlation, ml.bank.population.correlation, atol=0.05)
    assert "rbm" not in fit.method or fit.bank.slope.mean() < ml.bank.slope.mean() - 0.01


def test_rasch_items_free_each_of_three_traits_sd():
    sds = np.array([0.8, 1.0, 1.5])
    responses = sitting(1500, 0.5, count=3, model="rasch", sds=sds)[0]
    found = fit_irt(responses, "rasch", dimensions=TWO | {"c": range(17, 25)}).bank.population
    assert (np.abs(found.trait_sd - sds) < 3 * found.trait_sd_se).all()
    assert (np.abs(found.correlation - 0.5) < 3 * found.correlation_se + np.eye(3)).all()


def test_one_trait_in_two_parts_stops_at_the_limit():
    fit = fit_irt(sitting(2000, 1.0, 2)[0], dimensions=TWO)
    assert fit.converged
    assert fit.bank.population.correlation[0, 1] == pytest.approx(0.99, abs=1e-4)
    assert np.isnan(fit.bank.population.correlation_se[0, 1])
    assert "cannot tell those traits apart" in fit.message


def test_a_trait_points_the_way_of_its_slopes(fitted):
    responses, fit = fitted
    request = request_for(
        Sample(responses, "responses"), "2pl", None, None, None, 1.0, dimensions=TWO
    )
    objective = Problem(request, {}).objective
    values = objective.map.initial.copy()
    values[8:16, 0], values[-1, 0] = -1.0, -0.5
    turned = estimate_ml(objective, objective.map.select(values))
    found = request.trait.oriented(objective, turned)
    assert turned.x[-1] < 0 < found.x[-1]
    assert_allclose(objective.map.values(found.x)[:16, 0], fit.bank.slope, atol=1e-3)
    assert_allclose(found.curvature.inverse, objective.exact(found.x).terms.inverse, atol=1e-5)


def test_blocks_and_sparse_rows_give_the_same_fit(fitted):
    responses, fit = fitted
    data = Data.from_arrays(None, responses)
    parts = [data.take(rows) for rows in np.array_split(np.arange(len(data)), 3)]
    parts[1] = replace(parts[1], responses=parts[1].responses.as_sparse())
    assert_same(fit_irt(Blocks(parts), dimensions=TWO).bank, fit.bank, 1e-6)


@pytest.mark.parametrize(("count", "correlation"), [(2, 0.97), (3, 0.5)])
def test_subscores_match_the_oracle(count, correlation):
    rng, traits, sds = np.random.default_rng(2), np.arange(9) % count, [1.2, 0.9, 1.0][:count]
    matrix = correlation + (1 - correlation) * np.eye(count)
    bank = bank_of(MIXED, population=population_of(traits, correlation=matrix, trait_sd=sds))
    scores = naive.simulate(MIXED, rng.normal(size=40), rng, 0.1)
    scores[0, traits == 1] = np.nan
    size = 121 if count == 2 else 51
    scores[1] = np.nan
    expected = np.array(
        oracle_dimensions.eap(scores, MIXED, traits, matrix * np.outer(sds, sds), size)
    )
    expected[:, 0, 1] = expected[:, 1] = np.nan
    found = estimate_ability(scores, bank)
    assert_allclose([found.thetas, found.errors], expected, atol=1e-5)
    assert_allclose(found.theta_b_se, expected[1, :, 1], atol=1e-5)
    assert found.to_pandas().status[:3].tolist() == ["ok", "no_responses", "ok"]
    assert not hasattr(found, "theta")


def test_other_methods_and_person_fit_go_trait_by_trait(fitted):
    responses, bank = fitted[0], fitted[1].bank
    alone = ItemBank(slope=bank.slope[8:], intercept=bank.intercept[8:])
    for method in ("wle", "sum"):
        table = fastrt.score(
            Data.from_arrays(None, responses), bank, ability_method=method, raw=True
        )
        assert_allclose(
            table.theta_b, estimate_ability(responses[:, 8:], alone, method).theta, atol=1e-8
        )
        assert_allclose(table.raw_b, responses[:, 8:].sum(axis=1))
    responses, bank, _ = sitting(5000, 0.0, each=20)
    misfit = response_fit(Data.from_arrays(None, responses), bank).misfit
    assert 0.03 < np.mean(misfit > 1.645) < 0.065


def test_the_bank_keeps_its_traits(fitted, folder):
    bank = fitted[1].bank
    bank.save("bank.json")
    loaded = ItemBank.load("bank.json")
    assert loaded == bank
    assert loaded.population.traits["b"] == list(map(str, range(9, 17)))
    assert_allclose(loaded.population.correlation, bank.population.correlation)
    assert bank.to_pandas().trait.tolist() == ["a"] * 8 + ["b"] * 8


def test_nothing_takes_the_bank_for_one_trait(fitted, folder):
    data, bank = Data.from_arrays(None, fitted[0]), fitted[1].bank
    for call in (
        lambda: fit_irt(data, anchors=bank),
        lambda: fastrt.conversion_table(bank),
        lambda: fastrt.item_checks.item_fit(data, bank),
        lambda: fastrt.score(data, bank, scale=(100, 500)),
        lambda: simulate.exam(10, bank),
        lambda: estimate_ability(data, bank, use_times=True),
    ):
        with pytest.raises(InputError, match=r"'?a'?, '?b'?"):
            call()
    bank.to_table("bank.csv")
    with pytest.raises(InputError, match="trait"):
        ItemBank.from_table("bank.csv")
    assert len(fastrt.conversion_table(bank.trait("a")).raw) == 9


@pytest.mark.parametrize(
    ("dimensions", "message"),
    [
        ({"a": "1-14", "b": "15-16"}, "'b' has 2 usable items"),
        ({"a": "1-8", "b": "9-15"}, "No trait has the items '?16"),
        ({"a": "1-9", "b": "9-16"}, "share the items '?9"),
        ({"a": "1-16"}, "two or three traits, but names 1"),
        ({"a": "1-4", "b": "5-8", "c": "9-12", "d": "13-16"}, "names 4 traits"),
        ({"a": "1-8", "b": "Q*"}, "--dimensions b names 'Q"),
        (["1-8", "9-16"], "maps names to items"),
    ],
)
def test_bad_dimensions_are_named(fitted, dimensions, message):
    with pytest.raises(InputError, match=message):
        fit_irt(fitted[0], dimensions=dimensions)


def test_what_is_not_supported_is_refused(fitted):
    responses, apart = fitted[0], fitted[0].copy()
    apart[::2, :8] = apart[1::2, 8:] = np.nan
    with pytest.raises(InputError, match="Nobody answered items of both"):
        fit_irt(apart, dimensions=TWO, as_is="booklets")
    with pytest.raises(InputError, match="no --group"):
        fit_irt(Data.from_arrays(None, responses, group=np.arange(1500) % 2), dimensions=TWO)
    with pytest.raises(InputError, match="takes normal traits"):
        fit_irt(responses, dimensions=TWO, trait="flexible")
    with pytest.raises(InputError, match="no --anchors"):
        fit_irt(responses, dimensions=TWO, anchors=fitted[1].bank.trait("a"))


def test_the_commands_calibrate_and_score(fitted, folder):
    responses, fit = fitted
    pd.DataFrame(responses.astype(int), columns=[f"resp_{n}" for n in range(1, 17)]).to_csv(
        "exam.csv", index_label="id"
    )
    traits = "--dimensions a=1-8 --dimensions b=9,10-16"
    for line, code in (
        (f"calibrate exam.csv {traits} -o bank.json", 0),
        ("score exam.csv --bank bank.json --screen -o scores.csv", 0),
        ("score exam.csv --bank bank.json --dimensions a=1-9 --dimensions b=10-16 -o no.csv", 1),
    ):
        done = CliRunner().invoke(command, line.split())
        assert done.exit_code == code, done.output
    scores, expected = pd.read_csv("scores.csv"), estimate_ability(responses, fit.bank)
    assert "theta" not in scores
    assert_allclose(scores[["theta_a", "theta_b"]], expected.thetas, atol=1e-4)
