"""Item checks, frequencies and weights, the ends of long tests, and where nulls come from."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same, first_screen, listing_of, long, report_document, wide
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit

import fastrt
from fastrt import Data, ItemBank, calibrate, plot, screen, simulate
from fastrt.data.tally import weighted_quantile
from fastrt.item_checks import item_drift, item_fit
from fastrt.report import write_report
from fastrt.runtime.blocks import Blocks
from scripts.item_study import COHORTS, flagged, sitting


@pytest.mark.parametrize("sample", [0, 200])
@pytest.mark.parametrize("persons", [1, 6, 3000])
def test_sound_items_are_left_alone(persons, sample):
    flags = []
    for seed, items in enumerate([10, 10, 30, 150]):
        bank = truth = simulate.item_bank(items, seed)
        if sample:
            bank = calibrate(sitting(truth, sample, (0, 1), [seed, 1]), "ml", "ml", nulls=False)
        flags += [flagged(sitting(truth, persons, cohort, [seed, 2]), bank) for cohort in COHORTS]
    assert np.concatenate(flags).mean() <= 0.01


@pytest.mark.parametrize("cohort", COHORTS)
def test_moved_items_do_not_get_the_sound_ones_flagged(cohort):
    bank, moved = simulate.item_bank(10, 1), np.arange(10) < 3
    now = bank.replace(intercept=bank.intercept + moved, beta=bank.beta - 0.5 * moved)
    data = sitting(now, 20000, cohort, 3)
    drift = item_drift(data, bank)
    assert list(flagged(data, bank)) == list(drift.difficulty_drift) == list(moved)
    assert_allclose(drift.difficulty_change, -1.0 * moved / bank.slope, atol=0.07)
    assert_allclose(drift.beta_change, -0.5 * moved, atol=0.02)
    mean, sd = re.search(r"mean (\S+) and SD (\S+)", str(drift)).groups()
    assert_allclose([float(mean), float(sd)], cohort, atol=0.06)


def test_a_move_of_one_logit_is_found_in_500_persons():
    truth, moved = simulate.item_bank(100, 4), np.arange(100) % 5 == 0
    bank = calibrate(sitting(truth, 800, (0, 1), 5), "ml", "ml", nulls=False)
    now = truth.replace(intercept=truth.intercept + moved)
    flags = flagged(sitting(now, 500, (0.5, 1), 6), bank)
    assert flags[moved].mean() >= 0.9
    assert flags[~moved].sum() <= 1


def test_slopes_spreads_shapes_and_strays_are_found():
    bank, rng, item = simulate.item_bank(30, 7), np.random.default_rng(7), np.eye(30)
    now = bank.replace(slope=bank.slope * (1 - 0.6 * item[0]), alpha=bank.alpha / (1 + item[1]))
    theta, times = rng.normal(size=3000), simulate.times(rng.normal(0, 0.3, 3000), now, rng)
    answers = simulate.responses(theta, now, rng)
    answers[theta > 1, 2] *= rng.random((theta > 1).sum()) < 0.5  # a trap for the able
    times[:150, 3] /= 8
    data = Data.from_arrays(times, answers)
    fit, drift = item_fit(data, bank), item_drift(data, bank)
    assert list(fit.item[fit.response_misfit]) == ["1", "3"]
    assert list(fit.item[fit.time_misfit]) == ["2", "4"]
    assert drift.slope_change[0] == pytest.approx(-0.6 * bank.slope[0], abs=0.15)
    assert drift.alpha_change[1] == pytest.approx(-np.log(2), abs=0.05)


def test_items_chosen_by_earlier_answers():
    rng, difficulty = np.random.default_rng(8), np.linspace(-2.5, 2.5, 120)
    theta, rows = rng.normal(1, 1, 3000), np.arange(3000)
    answers, estimate = np.full((3000, 120), np.nan), np.zeros(3000)
    for step in range(15):
        distance = np.abs(estimate[:, None] - difficulty) + 0.3 * rng.random(answers.shape)
        item = np.where(np.isnan(answers), distance, np.inf).argmin(axis=1)
        answers[rows, item] = rng.random(3000) < expit(
            1.5 * (theta - difficulty[item]) + (item == 70)
        )
        estimate += (answers[rows, item] - 0.5) * 3 / (step + 2)
    bank = ItemBank(slope=np.full(120, 1.5), intercept=-1.5 * difficulty)
    flags = flagged(Data.from_arrays(responses=answers), bank)
    assert flags[70]
    assert flags.sum() <= 2


def test_blocks_and_long_form_give_the_same_item_checks():
    exam = simulate.exam(400, 12, 9, missing=0.3)
    bank = exam.bank.replace(intercept=exam.bank.intercept + 1.5 * np.eye(12)[0])
    data = Data.from_arrays(exam.times.round(3), exam.responses)
    parts = Blocks([data.take(rows) for rows in np.array_split(np.arange(400), 3)])
    for check in (item_fit, item_drift):
        assert_same(check(parts, bank), check(data, bank), 1e-6)
        assert_same(check(long(exam), bank), check(data, bank), 1e-6)


@pytest.fixture
def tables():
    """A table with frequencies, its expanded rows, and a bank."""
    exam = simulate.exam(90, 8, 10, speeded=0.1)
    exam.times[0] = np.nan
    table = wide(exam).assign(n=np.random.default_rng(10).integers(0, 6, 90))
    expanded = table.loc[table.index.repeat(table.n)].drop(columns="n")
    return table, expanded.assign(id=np.arange(len(expanded))), exam.bank


def test_frequencies_give_what_their_rows_give(tables, folder):
    table, expanded, bank = tables
    for check in (item_fit, item_drift):
        assert_same(check(table, bank, counts="n"), check(expanded, bank), 1e-6)
    short = fastrt.score(table, bank, screen=True, counts="n")
    full = fastrt.score(expanded, bank, screen=True)
    assert short.notes[0] == f"Read {len(expanded)} persons and 8 items, in 90 rows."
    assert short.notes[1:] == full.notes[1:]
    assert_allclose(np.repeat(short.change_p, table.n), full.change_p)
    write_report(table, "short.html", bank, counts="n")
    write_report(expanded, "full.html", bank)
    assert first_screen(folder / "short.html") == first_screen(folder / "full.html")
    both = fastrt.read(table, counts="n"), fastrt.read(expanded)
    for draw in (
        plot.speed_by_estimator,
        plot.residuals,
        lambda d, b, ax: plot.group_times(screen(d, b), ax),
    ):
        first, second = (draw(data, bank, ax=Figure().subplots()).lines for data in both)
        for one, other in zip(first, second, strict=True):
            assert_allclose(one.get_xydata(), other.get_xydata())


def test_weights_shape_shares_but_add_no_evidence(tables):
    table, expanded, bank = tables
    weighted, full = item_fit(table, bank, weight="n"), item_fit(expanded, bank)
    assert_allclose(weighted.share_right, full.share_right, atol=1e-6)
    assert_allclose(weighted.residual_sd, full.residual_sd)
    heavy, plain = (
        item_drift(table.assign(n=1000), bank, weight="n"),
        item_drift(table.drop(columns="n"), bank),
    )
    assert_same(heavy, plain, 1e-6)
    notes = " ".join(fastrt.score(table, bank, weight="n").notes)
    assert f"1 no_times ({table.n[0] / table.n.sum():.1%} by weight)" in notes
    # Ninety rows that are worth a handful fit no null.
    lopsided = fastrt.read(table.assign(n=1.3 ** np.arange(90)), weight="n")
    assert np.isnan(screen(lopsided, bank).change_p).all()


def test_weighted_quantiles_are_those_of_repeated_values():
    rng = np.random.default_rng(11)
    values, counts = rng.normal(size=(12, 40)), rng.integers(0, 4, 12)
    values[rng.random(values.shape) < 0.2] = np.nan
    expected = np.nanmedian(np.repeat(values, counts, axis=0), axis=0)
    assert_allclose(weighted_quantile(values, counts, 0.5), expected)


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"counts": "freq"}, "1,000 persons"),
        ({"weight": "freq"}, "1,000 persons"),
        ({"weight": "freq", "as_is": "weights"}, "add up to 1,000"),
    ],
)
def test_the_reliability_of_a_frequency_table(shared, folder, options, size):
    table = shared / "lsat7_counts.csv"
    bank = calibrate(table, responses="Item.*", counts="freq")
    write_report(table, "r.html", bank, responses="Item.*", **options)
    text = first_screen(folder / "r.html")
    assert "Reliability is 0.45" in text
    assert size in (folder / "r.html").read_text("utf-8")


def test_only_clear_slopes_are_doubted(folder):
    slope, error = [-0.3, -0.9, 0.1, 0.1, 1.0], [0.3, 0.2, 0.3, 0.05, 0.1]
    bank = ItemBank(slope=slope, intercept=np.zeros(5), slope_se=error, intercept_se=error)
    rng = np.random.default_rng(12)
    document, _ = report_document(simulate.responses(rng.normal(size=1100), bank, rng), bank)
    items = listing_of(document, "item-list").set_index("item")
    assert list(items.index[items.filter(like="key").any(axis=1)]) == ["2"]
    assert list(items.index[items["Barely tells abilities apart"]]) == ["4"]


@pytest.mark.parametrize(("group", "other"), [("speeded", "warm_up"), ("warm_up", "speeded")])
def test_short_ends_of_long_tests(group, other):
    exam = simulate.exam(1000, 170, 1, span=0.05, **{group: 0.1})
    found, own = screen(exam.times, calibrate(exam.times)), exam.behaviour == group
    assert getattr(found, group)[own].mean() >= 0.8
    assert getattr(found, group)[~own].mean() < 0.01
    assert getattr(found, other).mean() < 0.01


def test_nulls_that_the_bank_lacks_come_from_the_sitting():
    exam, rng = simulate.exam(4000, 40, 13), np.random.default_rng(13)
    noise = rng.normal(size=(4000, 40)) / exam.bank.alpha * rng.lognormal(0, 0.2, (4000, 1))
    data = Data.from_arrays(np.exp(exam.bank.beta + noise), exam.responses)
    own = calibrate(Data(responses=data.responses)).nulls
    bank = exam.bank.replace(nulls=own)
    found = screen(data, bank)
    assert 0.005 < found.time_fit_flag.mean() < 0.02
    assert "null distributions for times, so they were fitted to this sitting" in str(found)
    assert screen(data, bank, model_nulls=True).time_fit_flag.mean() > 0.08
    assert_allclose(found.response_fit_p[:9], screen(data.take(np.arange(9)), bank).response_fit_p)
    once = Blocks(data.take(rows) for rows in np.array_split(np.arange(4000), 5))
    assert_allclose(fastrt.score(once, bank, screen=True).time_fit_p, found.time_fit_p)
    assert bank.nulls == own


def test_too_few_persons_get_statistics_but_no_flags(run, folder):
    exam = simulate.exam(49, 20, 14, speeded=0.2, shift=3)
    wide(exam).to_csv("exam.csv", index=False)
    exam.bank.save("bank.json")
    found = fastrt.score("exam.csv", exam.bank, compromised=["1", "2"])
    scores = found.to_pandas()
    assert scores[["time_fit", "change", "preknowledge", "response_fit"]].notna().all(axis=None)
    assert scores.filter(regex="_p$").isna().all(axis=None)
    assert not scores.filter(regex="(?<!rapid)_flag|warm_up|speeded").any(axis=None)
    assert all(part in str(found) for part in ("not tested", "50 persons", "--model-nulls"))
    run("score", "exam.csv", "--bank", "bank.json", "--model-nulls", "-o", "s.csv")
    assert pd.read_csv("s.csv").speeded[exam.behaviour == "speeded"].all()
