from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import listing_of, report_document
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp

import fastrt
from fastrt import Data, InputError, simulate
from fastrt.item_checks import item_dif
from fastrt.report import write_report
from fastrt.runtime.blocks import Blocks
from scripts.dif_study import Case, rates, sitting

SHIFTED = np.arange(30) < 6
SIZES = ["logit_gap", "logit_gap_se", "slope_gap", "log_time_gap", "log_time_gap_se"]


def drawn(seed=0, **options):
    return sitting(Case("", **options), np.random.default_rng(seed))


def rebuilt(data, times=None, responses=None, group=None):
    return Data.from_arrays(
        np.asarray(data.times) if times is None else times,
        np.asarray(data.responses) if responses is None else responses,
        group=data.group.to_pylist() if group is None else group,
    )


def assert_same(one, other, tolerance=1e-6):
    for name in SIZES:
        np.testing.assert_allclose(one[name], other[name], atol=tolerance)


@pytest.mark.parametrize("bank", ["true", "pooled", "groups"])
def test_a_fifth_of_the_items_shifted_one_way(bank):
    found = rates(Case("", bank), 12)
    assert min(found["answers found"], found["times found"]) >= 0.85
    assert max(found["answers false"], found["times false"]) <= 0.02
    assert found["answers size"] == pytest.approx(-0.6, abs=0.05)
    assert found["times size"] == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("groups, persons", [(2, 500), (20, 80)])
def test_level(groups, persons):
    found = rates(Case("", groups=groups, persons=persons, shifted=0), 15)
    assert 0.01 < found["answers p<.05"] < 0.08
    assert 0.01 < found["times p<.05"] < 0.08


def test_against_marginal_ml_with_known_anchors():
    rng, nodes = np.random.default_rng(3), np.linspace(-6, 6, 41)
    slope, intercept = rng.uniform(1, 2, 8), rng.uniform(-1, 1, 8)
    group, first = np.repeat([0, 1], 3000), np.arange(8) == 0
    logits = intercept + np.outer(rng.normal(-group), slope) - 0.8 * np.outer(group, first)
    right = 1.0 * (rng.random(logits.shape) < expit(logits))
    rows, counts = np.unique(np.column_stack([group, right]), axis=0, return_counts=True)

    def deviance(x):
        total = 0
        for own, (mean, sd) in enumerate([(0, 1), (x[16], x[17])]):
            logit = x[8:16] + np.outer(mean + sd * nodes, x[:8]) + own * x[18] * first
            y = rows[rows[:, 0] == own, 1:]
            logs = y @ log_expit(logit).T + (1 - y) @ log_expit(-logit).T - nodes**2 / 2
            total -= counts[rows[:, 0] == own] @ logsumexp(logs, axis=1)
        return total

    best = minimize(deviance, [*slope, *intercept, -1, 1, 0])
    found = item_dif(
        Data.from_arrays(responses=right, group=group),
        fastrt.ItemBank(slope=slope, intercept=intercept),
    )
    assert found.dif_flag.tolist() == first.tolist()
    assert found.logit_gap[0] == pytest.approx(best.x[18], abs=0.02)
    assert found.logit_gap_se[0] == pytest.approx(np.sqrt(best.hess_inv[18, 18]), rel=0.15)
    logit = intercept[0] + slope[0] * rng.normal(-1, 1, 10_000)
    gap = (expit(logit + best.x[18]) - expit(logit)).mean()
    assert found.score_gap[0] == pytest.approx(gap, abs=0.01)


@pytest.mark.parametrize("model", ["2pl", "rasch", "3pl", "graded", "partial"])
def test_a_wrong_bank_and_a_large_sample_flag_only_what_matters(model):
    data, bank = drawn(model=model, persons=15_000)
    rng = np.random.default_rng(1)
    wrong = bank.replace(
        steps=bank.steps + rng.normal(0.5, 0.4, (30, 1)) + rng.uniform(0, 0.3, bank.steps.shape),
        slope=bank.slope * (1 if model == "rasch" else rng.uniform(0.7, 1.4, 30)),
        beta=bank.beta + rng.normal(1, 0.3, 30),
    )
    found = item_dif(data, wrong)
    assert found.dif_flag.tolist() == found.time_dif_flag.tolist() == SHIFTED.tolist()
    assert found.logit_gap[SHIFTED].mean() == pytest.approx(-0.6, abs=0.05)
    assert np.count_nonzero(found.dif_p[~SHIFTED] < 0.01) <= 2
    assert set(found.favours[SHIFTED]) == set(found.time_favours[SHIFTED]) == {"0"}


def test_small_differences_are_significant_but_not_flagged():
    data, bank = drawn(shift=0.15, persons=1000)
    found = item_dif(replace(data, counts=np.full(len(data), 500.0)), bank)
    assert (found.time_dif_p[SHIFTED] < 1e-9).all()
    assert not found.time_dif_flag.any()
    found = item_dif(*drawn(shift=0.15, persons=30_000, model="rasch"))
    assert (found.dif_p[SHIFTED] < 0.01).all()
    assert set(found.dif_class) == {"A"}


def test_nonuniform():
    bank, rng = simulate.item_bank(20), np.random.default_rng(2)
    factor = np.where(np.arange(20) == 3, 0.4, 1)
    banks = [bank, bank.replace(slope=bank.slope * factor, alpha=bank.alpha * factor)]
    times = [simulate.times(rng.normal(0, 0.3, 2000), own, rng) for own in banks]
    answers = [simulate.responses(rng.normal(size=2000), own, rng) for own in banks]
    data = Data.from_arrays(np.vstack(times), np.vstack(answers), group=np.repeat(["a", "b"], 2000))
    found = item_dif(data, bank)
    assert found.dif_flag.tolist() == found.time_dif_flag.tolist() == (factor < 1).tolist()
    assert found.slope_gap[3] == pytest.approx(-0.6 * bank.slope[3], abs=0.25)
    assert found.log_spread_gap[3] == pytest.approx(-np.log(0.4), abs=0.15)


def test_many_groups_and_the_reference():
    data, bank = drawn(groups=6, shift=0.9, model="rasch")
    found = item_dif(data, bank)
    assert found.dif_flag[SHIFTED].all()
    assert found.dif_flag[~SHIFTED].sum() <= 1  # each has a chance of 1%
    assert set(found.group[SHIFTED]) == {"5"}
    assert set(found.favours[SHIFTED]) == {"(others)"}
    assert len(found.by_group) == 6 * 30
    cells = item_dif(data, bank, reference=5).by_group
    assert set(cells.group) == set("01234")
    assert cells.logit_gap[:30].mean() == pytest.approx(0.9, abs=0.1)


def test_weights_counts_and_blocks():
    data, bank = drawn(persons=400)
    plain, counts = item_dif(data, bank), np.arange(800) % 3
    assert_same(item_dif(replace(data, weights=np.repeat([1e3, 0.01], 400)), bank), plain)
    repeated = item_dif(data.take(np.repeat(np.arange(800), counts)), bank)
    assert_same(item_dif(replace(data, counts=1.0 * counts), bank), repeated)
    weighted = item_dif(replace(data, weights=1.0 * counts), bank)
    np.testing.assert_allclose(weighted.log_time_gap, repeated.log_time_gap, atol=0.03)
    assert (weighted.log_time_gap_se > 1.2 * repeated.log_time_gap_se).all()
    blocks = Blocks([data.take(rows) for rows in np.split(np.arange(800), [7, 300])])
    assert_same(item_dif(blocks, bank), plain)
    sparse = replace(data, times=data.times.as_sparse(), responses=data.responses.as_sparse())
    assert_same(item_dif(sparse, bank), plain)


def test_booklets_and_too_few_answers():
    data, bank = drawn(persons=4000, model="rasch")
    hidden = np.arange(30) % 3 == np.arange(8000)[:, None] % 3
    hidden[4010:, 29] = True
    labels = np.array(data.group.to_pylist(), object)
    labels[:5], labels[5:12] = "tiny", None
    arrays = (np.where(hidden, np.nan, cells) for cells in (data.times, data.responses))
    found = item_dif(rebuilt(data, *arrays, labels), bank, reference=0)
    assert found.dif_flag.tolist() == found.time_dif_flag.tolist() == SHIFTED.tolist()
    assert np.isnan([found.dif_p[29], found.time_dif_p[29], found.logit_gap[29]]).all()
    assert found.dif_class[29] == ""
    assert "left out: 7 persons" in repr(found)
    assert "1 group, 'tiny'" in repr(found)


def test_adaptive():
    rng, bank = np.random.default_rng(4), simulate.item_bank(60)
    grid, shifted = np.linspace(-4, 4, 33), np.arange(60) < 10
    group, rows = np.repeat([0, 1], 6000), np.arange(12_000)
    theta, answers = rng.normal(0.5 - group), np.full((12_000, 60), np.nan)
    curves = expit(bank.intercept[:, None] + np.outer(bank.slope, grid))
    posterior = np.tile(-(grid**2) / 2, (12_000, 1))
    for _ in range(15):
        distance = abs(grid[posterior.argmax(axis=1), None] - bank.difficulty)
        distance += rng.random(answers.shape)
        item = np.where(np.isnan(answers), distance, 99).argmin(axis=1)
        logit = bank.intercept[item] + bank.slope[item] * theta - 0.7 * group * shifted[item]
        answers[rows, item] = right = rng.random(12_000) < expit(logit)
        posterior += np.log(np.where(right[:, None], curves[item], 1 - curves[item]))
    found = item_dif(Data.from_arrays(responses=answers, group=group), bank)
    assert found.dif_flag[shifted].sum() >= 9
    assert found.dif_flag[~shifted].sum() <= 1
    assert found.logit_gap[shifted].mean() == pytest.approx(-0.7, abs=0.1)


def test_times_alone_and_items_set_aside():
    data, bank = drawn()
    found = item_dif(replace(data, responses=None), bank)
    assert found.dif_flag.tolist() == found.time_dif_flag.tolist() == SHIFTED.tolist()
    aside = np.where(np.arange(30) == 1, np.nan, 1)
    fields = {name: getattr(bank, name) * aside for name in ("alpha", "beta", "slope")}
    found = item_dif(data, bank.replace(steps=bank.steps * aside[:, None], **fields))
    assert np.flatnonzero(np.isnan(found.dif_p)).tolist() == [1]
    assert np.flatnonzero(found.time_dif_flag).tolist() == [0, 2, 3, 4, 5]


def test_groups_that_cannot_be_compared():
    data, bank = drawn(persons=100)
    with pytest.raises(InputError, match="--group"):
        item_dif(replace(data, group=None), bank)
    with pytest.raises(InputError, match="two groups or more"):
        item_dif(rebuilt(data, group=["a"] * 199 + [None]), bank)
    with pytest.raises(InputError, match="'x' is not among"):
        item_dif(data, bank, reference="x")
    hidden = (np.arange(30) < 15) == (np.arange(200)[:, None] < 100)
    apart = rebuilt(data, *(np.where(hidden, np.nan, own) for own in (data.times, data.responses)))
    for few in (apart, data.take(np.array([0, 1, 150]))):
        found = item_dif(few, bank)
        assert np.isnan([found.dif_p, found.time_dif_p]).all()
        assert not (found.dif_flag | found.time_dif_flag).any()


def test_timss_under_either_bank(shared):
    path, items = shared / "timss.csv", {"responses": "M0*"}
    found = [
        item_dif(path, fastrt.fit_irt(data, "partial").bank, group="IDCNTRY", **items)
        for data in (fastrt.read(path, **items), fastrt.read(path, group="IDCNTRY", **items))
    ]
    assert 2 <= found[0].dif_flag.sum() <= 5
    np.testing.assert_allclose(found[0].logit_gap, found[1].logit_gap, atol=0.05)


def test_report(folder):
    data, bank = drawn(persons=600, shift=1.2)
    frame = pd.DataFrame(np.asarray(data.responses)).rename(columns=lambda n: f"resp_{n + 1}")
    frame["site"] = np.repeat(["<i>north", "south"], 600)
    items = listing_of(report_document(frame, bank, group="site")[0], "item-list")
    large = items[items.dif_class == "C"]
    assert ("<i>north", "south") in zip(large.favours, large.group, strict=True)
    assert large["Answers differ by group"].all()
    write_report(frame[:600], "report.html", bank, group="site")
    assert "DIF needs two groups" in (folder / "report.html").read_text()
