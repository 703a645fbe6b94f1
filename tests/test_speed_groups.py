"""Groups and covariates for speed, and populations in the commands."""

from dataclasses import replace
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import oracle_speed_groups as oracle
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import fastrt
from fastrt import Data, InputError, ItemBank, fit_lognormal
from fastrt.report import write_report
from fastrt.runtime.blocks import Blocks

MEANS, SDS, EFFECTS = np.array([0, 0.4, -0.3]), np.array([0.3, 0.2, 0.4]), np.array([0.05, -0.1])


def exam(persons, items=6, seed=0, booklets=False):
    """Times, groups, covariates whose mean is 0 in each group, and the true bank."""
    rng = np.random.default_rng(seed)
    group, covariates = np.arange(persons) % 3, rng.normal(size=(persons, 2)) @ [[2, 0.5], [0, 1]]
    for own in range(3):
        covariates[group == own] -= covariates[group == own].mean(axis=0)
    tau = MEANS[group] + covariates @ EFFECTS + SDS[group] * rng.normal(size=persons)
    alpha, beta = np.linspace(1.5, 2.5, items), np.linspace(3, 4, items)
    times = np.exp(beta - tau[:, None] + rng.normal(size=(persons, items)) / alpha)
    if booklets:
        times[np.arange(items) * 3 // items == group[:, None]] = np.nan
    return times, group, covariates, ItemBank(alpha=alpha, beta=beta)


def packed(bank, ending=""):
    speed = bank.speed_population
    own = [getattr(bank, name + ending) for name in ("beta", "alpha")]
    own += [getattr(speed, name + ending) for name in ("mean", "sd")]
    return np.concatenate([*own, list(getattr(speed, "coefficients" + ending).values())])


@pytest.mark.parametrize("booklets", [False, True])
@pytest.mark.parametrize("anchored", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_estimates_and_errors_are_the_oracle_s(booklets, anchored, weighted):
    times, group, covariates, truth = exam(600, booklets=booklets)
    weights = np.random.default_rng(1).uniform(1, 9, 600) if weighted else np.ones(600)
    anchors = ItemBank(names="13", alpha=truth.alpha[[0, 2]], beta=truth.beta[[0, 2]] + 0.2)
    fit = fit_lognormal(
        Data.from_arrays(times, group=group, covariates=covariates),
        weights=weights if weighted else None,
        anchors=anchors if anchored else None,
        reference="1",
    )
    for own in range(3):
        covariates[group == own] -= np.average(covariates[group == own], 0, weights[group == own])

    def logliks(x):
        return weights * oracle.person_logliks(x, times, group, covariates)

    x = packed(fit.bank)
    free = ~np.isin(np.arange(len(x)), [0, 2, 6, 8] if anchored else [13])
    scores = oracle.slopes(logliks, x, free)
    assert fit.converged
    assert anchored or x[13] == 0
    assert_allclose(fit.loglik, logliks(x).sum())
    assert_allclose(scores.sum(axis=0), 0, atol=2e-3)
    if booklets:
        gradient = lambda x: oracle.slopes(logliks, x, free).sum(axis=0)  # noqa: E731
        covariance = np.linalg.inv(-oracle.slopes(gradient, x, free))
        if weighted:
            covariance = covariance @ scores.T @ scores @ covariance
        # The fit uses the expected information, and the oracle the observed.
        assert_allclose(packed(fit.bank, "_se")[free], np.sqrt(covariance.diagonal()), rtol=0.12)
        assert not packed(fit.bank, "_se")[~free].any()


def test_robust_judges_each_person_by_their_own_group():
    times, group, covariates, truth = exam(6000, 15, booklets=True)
    times[group == 1] /= np.exp(2)
    times[::7, -1] /= 20
    fit = fit_lognormal(Data.from_arrays(times, group=group, covariates=covariates), "robust")
    expected = np.concatenate([truth.beta, truth.alpha, MEANS + np.array([0, 2, 0]), SDS, EFFECTS])
    assert fit.converged
    assert (np.abs(packed(fit.bank) - expected) <= 3.5 * packed(fit.bank, "_se")).all()


@pytest.mark.parametrize("method", ["ml", "robust"])
def test_long_data_in_blocks_give_the_same_fit(method):

    times, group, covariates, _ = exam(900, booklets=True)
    data = Data.from_arrays(times, group=group * 10 + np.arange(900) % 7, covariates=covariates)
    data = replace(data, weights=1.0 + np.arange(900) % 4)
    sparse = replace(data, times=data.times.as_sparse())
    blocks = Blocks([sparse.take(rows) for rows in np.array_split(np.argsort(group), 4)])
    whole, streamed = (fit_lognormal(own, method).bank for own in (data, blocks))
    for ending in ("", "_se"):
        assert_allclose(packed(streamed, ending), packed(whole, ending), atol=1e-3)


def test_a_large_pool_has_errors_like_a_small_one(monkeypatch):
    times, group, covariates, _ = exam(900, 20)
    data = Data.from_arrays(times, group=group, covariates=covariates)
    exact = fit_lognormal(data).bank
    monkeypatch.setattr("fastrt.timing.group_errors.MAX_HESSIAN_ITEMS", 5)
    assert_allclose(packed(fit_lognormal(data).bank, "_se"), packed(exact, "_se"), rtol=0.1)


@pytest.mark.parametrize("weights", [None, np.full(300, 50.5)])
def test_tiny_and_empty_groups_lean_on_the_others(weights):
    times, group, _, _ = exam(300)
    labels = np.array(["a", "b", "c"], object)[group]
    labels[:3], times[1] = ["one", "untimed", None], np.nan
    fit = fit_lognormal(Data.from_arrays(times, group=labels), weights=weights)
    speed = fit.bank.speed_population
    assert fit.converged
    assert speed.groups == ["a", "b", "c", "one", "untimed", "(missing)"]
    assert (speed.mean_se[3:] > 0.2).all()
    assert_allclose(speed.sd[3:], 0.33, atol=0.07)
    assert_allclose(speed.mean[4], speed.prior[0], atol=1e-6)


def test_what_cannot_be_estimated_is_named():
    times, group, _, truth = exam(600)
    times[group == 2, :3] = times[group < 2, 3:] = np.nan
    data = Data.from_arrays(times, group=group)
    with pytest.raises(InputError, match="groups '2' share no item"):
        fit_lognormal(data)
    with pytest.raises(InputError, match="effects on speed of 'form'"):
        fit_lognormal(
            Data.from_arrays(times, covariates={"form": (group == 2) * 1.0}), as_is="booklets"
        )
    with pytest.raises(InputError, match="one population"):
        fit_lognormal(data, "bayes")
    with pytest.raises(InputError, match="not among"):
        fit_lognormal(data, reference="3")
    assert_allclose(fit_lognormal(data, anchors=truth).bank.speed_population.mean, MEANS, atol=0.1)


def test_an_anchored_bank_keeps_its_mean_speed_and_screens_by_it(tmp_path):
    times, _, _, truth = exam(900, 12)
    banks = [
        fit_lognormal(times, anchors=truth.replace(beta=truth.beta + shift)).bank
        for shift in (0, 1)
    ]
    banks[1].save(tmp_path / "bank.json")
    assert_allclose(ItemBank.load(tmp_path / "bank.json").speed_mean, banks[0].speed_mean + 1)
    times[::10, -4:] /= 8
    plain, shifted = (fastrt.screen(times, bank, model_nulls=True).to_pandas() for bank in banks)
    assert plain.speeded.any()
    pd.testing.assert_frame_equal(plain, shifted, atol=1e-3)
    drawn = [np.log(fastrt.simulate.exam(500, bank, seed=1).data.times) for bank in banks]
    assert_allclose(*drawn, atol=1e-5)


LABELS = np.array(["007", "7", "<b>&x"])
POPULATION = {"group": "site", "covariates": ["age"], "reference": "7"}


@pytest.fixture(scope="module")
def sitting():
    times, group, covariates, _ = exam(1200, 8)
    rng = np.random.default_rng(5)
    theta = 0.5 * group + 0.2 * covariates[:, 0] + rng.normal(size=1200)
    right = rng.logistic(size=times.shape) < theta[:, None] + np.linspace(-1.5, 0.5, 8)
    columns = {"id": np.arange(1200), "site": LABELS[group], "age": covariates[:, 0]}
    for item in range(8):
        columns |= {f"rt_{item + 1}": times[:, item], f"resp_{item + 1}": right[:, item] * 1}
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster,
        Client(cluster, set_as_default=False) as own,
    ):
        yield own


@pytest.mark.parametrize("joint", [False, True])
def test_calibrate_gives_both_traits_a_population_here_and_on_a_cluster(sitting, client, joint):
    options = {"joint": joint, "nulls": False, **POPULATION}
    bank = fastrt.calibrate(sitting, **options)
    assert bank.population.groups == bank.speed_population.groups == list(LABELS)
    assert_allclose(bank.population.mean, [-0.5, 0, 0.5], atol=0.2)
    assert_allclose(bank.speed_population.mean, MEANS - MEANS[1], atol=0.06)
    assert (bank.population.correlation is not None) == joint
    spread = fastrt.calibrate(dd.from_pandas(sitting, npartitions=2), client=client, **options)
    assert_allclose(packed(spread), packed(bank), atol=1e-4)
    assert_allclose(spread.population.mean, bank.population.mean, atol=1e-3)


def test_joint_refuses_what_it_cannot_do(sitting):
    with pytest.raises(InputError, match="only times"):
        fastrt.calibrate(exam(60)[0], joint=True)
    with pytest.raises(InputError, match="time_method"):
        fastrt.calibrate(sitting, "robust", joint=True)
    with pytest.raises(InputError, match="for calibration"):
        fastrt.score(sitting, exam(60, 8)[3], reference="7")


def test_the_command_stores_populations_which_scores_ignore_and_the_report_shows(sitting, run):
    sitting.to_csv("exam.csv", index=False)
    options = ["--group", "site", "--covariates", "age", "--reference", "7", "--joint"]
    said = run("calibrate", "exam.csv", *options, "-o", "bank.json").stderr
    for trait in ("Speed", "Ability"):
        assert f"{trait} by group (SE): 007 -0." in said
        assert f"{trait} coefficients (SE): age 0." in said
    bank, strangers = ItemBank.load("bank.json"), sitting.assign(site="new")
    assert bank.population.correlation is not None
    plain = fastrt.score(sitting.drop(columns=["site", "age"]), bank).to_pandas()
    pd.testing.assert_frame_equal(fastrt.score(strangers, bank, group="site").to_pandas(), plain)
    write_report(strangers, "report.html", bank, group="site")
    page = Path("report.html").read_text(encoding="utf-8")
    assert '"\\u003cb>&x"' in page
    assert "<b>&x" not in page
    assert f"{bank.speed_population.coefficients['age']:.6g}" in page
