"""Plausible values."""

from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import oracle_families as naive
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from test_families import ITEMS, bank_of

import fastrt
from fastrt import Data, InputError, plausible_values
from fastrt.io import delimited
from fastrt.model.population import Population
from fastrt.runtime.blocks import Blocks

THETA = np.linspace(-14, 14, 5601)
PEOPLE = Population(
    groups=["a", "b"],
    mean=[0, 1],
    sd=[1, 0.6],
    coefficients={"age": 0.3, "town=south": -0.5},
    levels={"town": ["north", "south"]},
)


def posterior(row, items, log_prior):
    return special.softmax(naive.log_likelihoods(row[None], items, THETA)[0] + log_prior)


def assert_follows(draws, weights):
    """Four and a half standard errors, and a test of the whole distribution."""
    mean = weights @ THETA
    variance, fourth = (weights @ (THETA - mean) ** power for power in (2, 4))
    assert abs(draws.mean() - mean) < 4.5 * np.sqrt(variance / draws.size)
    assert abs(draws.var() - variance) < 4.5 * np.sqrt((fourth - variance**2) / draws.size)
    below = np.interp(draws.ravel(), THETA, weights.cumsum() - weights / 2)
    assert stats.kstest(below, "uniform").pvalue > 1e-4
    assert len(np.unique(draws)) == draws.size


@pytest.mark.parametrize("copies", [1, 60])
@pytest.mark.parametrize("model", ITEMS)
def test_draws_follow_each_persons_posterior(model, copies):
    items = ITEMS[model] * copies
    rows = naive.simulate(items, np.array([0.5, -30, 30, 0]), np.random.default_rng(1))
    rows[3] = np.nan
    described = {"age": np.repeat([1.0, -9, 4, 2], 100)}
    described["town"] = np.repeat(["south", "north", "north", "south"], 100)
    groups = np.repeat(list("abab"), 100)
    data = Data.from_arrays(responses=rows.repeat(100, 0), group=groups, covariates=described)
    draws = plausible_values(data, bank_of(items, population=PEOPLE), 500, 1).values
    priors = zip([-0.2, -1.7, 1.2, 1.1], [1, 0.6, 1, 0.6], strict=True)
    for row, own, prior in zip(rows, np.split(draws, 4), priors, strict=True):
        assert_follows(own, posterior(row, items, stats.norm.logpdf(THETA, *prior)))


def test_draws_follow_a_flexible_trait():
    parts = np.array([[0.8, -0.45, 0.3], [0.2, 1.8, 0.7]])
    sd = np.sqrt(parts[:, 0] @ (parts[:, 1] ** 2 + parts[:, 2] ** 2))
    bank = bank_of(ITEMS["2pl"], population=Population(sd=sd, components=[parts]))
    density = sum(share * stats.norm.pdf(THETA, *own) for share, *own in parts)
    for row in np.array([[1.0, 1, 1], [0, 1, 0], [np.nan] * 3]):
        draws = plausible_values(np.tile(row, (100, 1)), bank, 500).values
        assert_follows(draws, posterior(row, ITEMS["2pl"], np.log(density + 1e-300)))


def recovery_errors(seed):
    """By group: of the mean, the SD, and the 5th and 95th percentiles."""
    rng, groups = np.random.default_rng(seed), np.arange(50_000) % 2
    theta = rng.normal(np.array([0, 0.7])[groups], np.array([1, 1.2])[groups])
    items = [("2pl", 1 + item % 3 * 0.4, [item / 3 - 2], 0) for item in range(10)]
    data = Data.from_arrays(responses=naive.simulate(items, theta, rng), group=groups)
    bank = fastrt.fit_irt(data, anchors=bank_of(items)).bank
    draws = plausible_values(data, bank, seed=seed).values

    def figures(values):
        return np.array([values.mean(), values.std(), *np.quantile(values, [0.05, 0.95])])

    return [figures(draws[groups == own]) - figures(theta[groups == own]) for own in (0, 1)]


def test_groups_are_recovered_from_ten_items():
    """A percentile has a sampling error of 0.016 here, so one sample may miss by chance."""
    errors = np.array([recovery_errors(seed) for seed in range(6)])
    assert np.abs(errors[..., :2]).max() < 0.03
    assert np.sqrt(np.mean(errors**2, axis=0)).max() < 0.03


@pytest.fixture(scope="module")
def sitting():
    rng, items, size = np.random.default_rng(3), ITEMS["mixed"] * 5, 1500
    scores = naive.simulate(items, rng.normal(size=size), rng)
    scores[rng.random(scores.shape) < rng.random((size, 1)) * 0.8] = np.nan
    scores[::3] = scores[1]
    frame = pd.DataFrame(scores, columns=[f"resp_{item + 1}" for item in range(len(items))])
    frame = frame.assign(
        id=[f"candidate number {person}" for person in range(size)],
        country=rng.choice(["a", "b"], size),
        age=rng.integers(-2, 3, size),
        town=rng.choice(["north", "south"], size),
    )
    return frame, bank_of(items, population=PEOPLE)


DESCRIBED = {"group": "country", "covariates": ["age", "town"]}


def test_order_blocks_and_layout_do_not_matter(sitting, folder, monkeypatch):
    frame, bank = sitting
    expected = plausible_values(frame, bank, 3, 5, **DESCRIBED).to_pandas().set_index("id")
    monkeypatch.setattr(delimited, "PIECE_BYTES", 9000)
    shuffled = frame.sample(frac=1, random_state=0)
    shuffled.to_csv("wide.csv", index=False)
    long = shuffled.melt(["id", "country", "age", "town"], var_name="item", value_name="resp")
    long = long.dropna().assign(item=lambda own: own["item"].str[5:]).sample(frac=1, random_state=0)
    columns = {"person": "id", "item": "item", "responses": "resp"}
    for found in (
        plausible_values("wide.csv", bank, 3, 5, group="country"),
        plausible_values(long, bank, 3, 5, **columns, **DESCRIBED),
        plausible_values(dd.from_pandas(shuffled, 4, sort=False), bank, 3, 5, **DESCRIBED),
        plausible_values(frame[7:8], bank, 12, 5, **DESCRIBED),
        fastrt.score("wide.csv", bank, plausible=3, seed=5, group="country"),
    ):
        table = found.to_pandas().set_index("id")[expected.columns]
        assert_allclose(table, expected.loc[table.index], atol=1e-8)
    other = plausible_values(frame, bank, 3, 6, **DESCRIBED).values
    assert (other != expected.to_numpy()).all()


def test_rows_without_ids_keep_their_values_and_differ_from_their_twins(sitting):
    frame, bank = sitting
    data = replace(fastrt.read(frame, **DESCRIBED), ids=None)
    expected = plausible_values(data, bank, 2).values
    assert len(np.unique(expected)) == expected.size
    blocks = [data.take(rows) for rows in np.split(np.arange(len(data)), [1, 700, 720, 900, 1400])]
    assert_array_equal(plausible_values(Blocks(blocks), bank, 2).values, expected)
    assert_array_equal(fastrt.score(Blocks(blocks), bank, plausible=2).pv_2, expected[:, 1])
    order = np.random.default_rng(0).permutation(len(data))
    shuffled = plausible_values(data.take(order), bank, 2).values
    alone = ~frame.drop(columns="id").duplicated(keep=False).to_numpy()[order]
    assert_array_equal(shuffled[alone], expected[order][alone])
    assert_array_equal(np.sort(shuffled, axis=0), np.sort(expected, axis=0))


def test_two_tests_of_the_same_persons_get_independent_draws():
    rng, items = np.random.default_rng(4), ITEMS["2pl"] * 4
    tests = [naive.simulate(items, rng.normal(size=4000), rng) for _ in range(2)]
    sittings = [Data.from_arrays(responses=own, persons=range(4000)) for own in tests]
    first, second = (plausible_values(own, bank_of(items), 1).values[:, 0] for own in sittings)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05


def test_unscored_items_do_not_count():
    bank, rows = bank_of(ITEMS["2pl"], unscored=["2"]), np.array([[1.0, 0, 0]])
    turned = plausible_values(rows + np.array([0, 1, 0]), bank).values
    assert_array_equal(plausible_values(rows, bank).values, turned)


def test_scores_need_no_background_and_ignore_it(sitting):
    frame, bank = sitting
    plain = fastrt.score(frame, bank)
    assert_array_equal(fastrt.score(frame, bank, plausible=2, **DESCRIBED).theta, plain.theta)
    assert len(np.unique(plain.theta[::3])) == 1


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"group": None}, "groups 'a', 'b' with --group"),
        ({}, {"covariates": ["town"]}, "depends on 'age'"),
        ({"country": "c"}, {}, "not seen the group 'c'"),
        ({"town": "east"}, {}, "level of 'town' 'east'"),
        ({"age": 9999}, {}, "'age' is 9999 for person 'candidate number 0'"),
        ({"shoe": 3}, {"covariates": ["age", "town", "shoe"]}, "not seen the covariate 'shoe'"),
        ({}, {"draws": 1001}, "limit of 1,000"),
        ({}, {"draws": 0}, "draws must be a whole number"),
        ({}, {"seed": -1}, "seed must be a whole number"),
    ],
)
def test_refusals(sitting, change, options, message):
    frame, bank = sitting
    with pytest.raises(InputError, match=message):
        plausible_values(frame.assign(**change), bank, **DESCRIBED | options)


def test_groups_that_the_bank_lacks_are_refused(sitting):
    frame, bank = sitting
    with pytest.raises(InputError, match="not seen the groups"):
        plausible_values(frame, bank.replace(population=None), group="country")


def test_the_command(sitting, run):
    frame, bank = sitting
    frame.to_csv("exam.csv", index=False)
    bank.save("bank.json")
    options = "--bank bank.json --group country --plausible 2 --seed 4 -o out.csv"
    assert "2 plausible values each (seed 4)" in run("score", "exam.csv", *options.split()).stderr
    expected = plausible_values(frame, bank, 2, 4, **DESCRIBED).values
    assert_allclose(pd.read_csv("out.csv")[["pv_1", "pv_2"]], expected, atol=1e-5)


def traits_bank(count, rho):
    items, correlation = (ITEMS["mixed"] * count), np.full((count, count), rho)
    np.fill_diagonal(correlation, 1)
    traits = {name: range(5 * at + 1, 5 * at + 6) for at, name in enumerate("abc"[:count])}
    sds = np.array([1, 1.3, 0.8])[:count]
    population = Population(traits=traits, correlation=correlation, trait_sd=sds)
    return bank_of(items, population=population), correlation * np.outer(sds, sds)


@pytest.mark.parametrize(("count", "rho"), [(2, -0.6), (2, 0.95), (3, 0.8)])
def test_several_traits_are_drawn_together(count, rho):
    (bank, covariance), nodes = traits_bank(count, rho), np.linspace(-6, 6, 61)
    rng, points = np.random.default_rng(5), np.stack(np.meshgrid(*[nodes] * count), -1)
    points = points.reshape(-1, count)
    rows = np.array(
        [
            naive.simulate(ITEMS["mixed"], own, rng)[:count]
            for own in (np.zeros(3), np.array([30.0, -30, 30]), np.ones(3))
        ]
    )
    rows[2, 0] = np.nan
    for row in rows:
        logs = stats.multivariate_normal(cov=covariance).logpdf(points)
        for trait, own in enumerate(row):
            by_node = naive.log_likelihoods(own[None], ITEMS["mixed"], nodes)[0]
            logs += by_node[nodes.searchsorted(points[:, trait])]
        weights = special.softmax(logs)
        draws = plausible_values(np.tile(row.ravel(), (400, 1)), bank, 50).values.reshape(-1, count)
        for direction in (*np.eye(count), np.array([1, -1, 0])[:count], np.ones(count)):
            found, mean = draws @ direction, weights @ points @ direction
            sd = np.sqrt(weights @ (points @ direction - mean) ** 2)
            assert abs(found.mean() - mean) < 0.03 * sd
            assert abs(found.std() - sd) < 0.025 * sd


def test_each_trait_has_its_columns_in_any_order_of_rows():
    bank = traits_bank(2, 0.7)[0]
    scores = naive.simulate(ITEMS["mixed"] * 2, np.zeros(50), np.random.default_rng(6), 0.2)
    data = Data.from_arrays(responses=scores, persons=range(50))
    values = plausible_values(data, bank, 3).values
    table = fastrt.score(data.take(np.arange(49, 9, -1)), bank, plausible=2)
    assert_allclose([table.pv_a_1, table.pv_b_2], [values[:9:-1, 0, 0], values[:9:-1, 1, 1]])
    with pytest.raises(InputError, match="bank of one"):
        plausible_values(data, bank, use_times=True)
