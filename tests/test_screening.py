from dataclasses import replace

import numpy as np
import oracle
import pandas as pd
import pytest
from helpers import long
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastrt
from fastrt import Data, InputError, ItemBank, calibrate, screen, simulate
from fastrt.item_checks import item_drift, item_fit
from fastrt.runtime import spool
from fastrt.runtime.blocks import Blocks

TESTS = ("time_fit", "change", "preknowledge", "response_fit")


def rates(found, rows=slice(None)):
    return np.array([getattr(found, f"{test}_flag")[rows].mean() for test in TESTS])


@pytest.fixture(scope="module")
def credential(shared):
    data = fastrt.read(shared / "credential.csv", person="EID", times="idur.*", responses="iraw.*")
    items = pd.read_csv(shared / "credential_item_flags.csv").query("flagged == 1").item
    return data, list(items), pd.read_csv(shared / "credential.csv").Flagged.to_numpy() == 1


def test_matches_aberrance(credential, reference):
    data, compromised, _ = credential
    items, expected = reference["lognormal"]["credential"], reference["screen_credential_first_10"]
    times = np.asarray(data.times)[
        [data.persons.index(person) for person in expected["person"]], :170
    ]
    found = screen(
        times, ItemBank(alpha=items["alpha"], beta=items["beta"]), compromised=compromised
    )
    for name in ("time_fit", "preknowledge", "change", "change_point"):
        assert_allclose(getattr(found, name), expected[name], atol=1e-4)


def test_statistics_match_their_definitions():
    exam = simulate.exam(60, 24, 1, warm_up=0.3, speeded=0.3, shift=2.2, missing=0.2)
    bank, marked = exam.bank, np.arange(24) % 3 == 0
    found = screen(exam.data, bank, compromised=np.array(bank.names)[marked], model_nulls=True)
    naive = pd.DataFrame(
        [oracle.time_statistics(row, bank.alpha, bank.beta, marked) for row in exam.times]
    )
    for name in ("time_fit", "change", "change_point", "preknowledge"):
        assert_allclose(getattr(found, name), naive[name], atol=1e-9)
    assert_array_equal(found.change_direction == "faster", naive.faster)
    counts = np.isfinite(exam.times).sum(axis=1)
    assert_allclose(found.time_fit_p, stats.chi2.sf(naive.time_fit, counts - 1))
    timed = screen(exam.times, bank, compromised=np.array(bank.names)[marked], model_nulls=True)
    assert_allclose(timed.preknowledge_p, stats.norm.sf(naive.preknowledge))
    means = np.exp(bank.beta + (bank.alpha**-2.0 + 0.3**2) / 2)
    assert_allclose(
        found.rapid_share, (exam.times < np.minimum(means / 10, 10)).sum(axis=1) / counts
    )
    expected = [oracle.lz_star(row, bank.slope, bank.intercept) for row in exam.responses]
    assert_allclose(found.response_fit, expected, atol=1e-6)
    assert "model's null" in str(found)


def test_the_warm_up_and_speeded_rule():
    exam = simulate.exam(4000, 32, 2, warm_up=0.03, speeded=0.03, span=0.22)
    bank = calibrate(exam.times)
    found, speed = screen(exam.times, bank), fastrt.estimate_speed(exam.times, bank)
    excess, lift = np.log(exam.times) - bank.beta, speed.tau - speed.tau_ml
    opening, closing = np.median(excess[:, :7], axis=1), np.median(excess[:, -7:], axis=1)
    faster = found.change_flag & (found.change_size > 0)
    early, late = (
        np.isin(length, range(2, 13)) for length in (found.change_point, 32 - found.change_point)
    )
    warm_up = (opening > np.quantile(opening, 0.8)) & (lift > 0.1) | faster & early
    speeded = (closing < np.quantile(closing, 0.2)) & (lift < -0.1) | faster & late
    assert (found.warm_up != warm_up).sum() <= 1
    assert (found.speeded != speeded).sum() <= 1
    assert found.warm_up[exam.behaviour == "warm_up"].mean() > 0.8


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("missing", [0, 0.3])
def test_flags_hold_their_level_on_clean_data(missing, fitted):
    truth = simulate.item_bank(40, 3)
    bank = calibrate(simulate.exam(4000, truth, 4, missing=missing).data) if fitted else truth
    found = screen(
        simulate.exam(40000, truth, 5, missing=missing).data,
        bank,
        compromised=range(1, 13),
        model_nulls=not fitted,
    )
    assert_allclose(rates(found), 0.01, atol=0.005)


def test_flags_hold_their_level_when_persons_differ_in_variance_and_length():
    truth, rng = simulate.item_bank(120, 6), np.random.default_rng(6)
    noise = rng.normal(size=(30000, 120)) / truth.alpha * rng.lognormal(0, 0.15, (30000, 1))
    lengths = rng.choice([15, 40, 120], 30000)
    times = np.where(
        np.arange(120) < lengths[:, None],
        np.exp(truth.beta + noise + rng.normal(0, 0.3, (30000, 1))),
        0,
    )
    found = screen(times[10000:], calibrate(times[:10000]))
    for length in (15, 40, 120):
        assert 0.005 < found.time_fit_flag[lengths[10000:] == length].mean() < 0.017
        assert 0.005 < found.change_flag[lengths[10000:] == length].mean() < 0.017
    assert screen(times, truth, model_nulls=True).time_fit_flag.mean() > 0.08


def test_flags_hold_their_level_on_real_candidates(credential):
    data, compromised, suspected = credential
    half = np.arange(len(data)) % 2 == 0
    found = screen(data, calibrate(data.take(np.flatnonzero(half))), compromised=compromised)
    assert rates(found, ~half & ~suspected).max() <= 0.025
    assert found.preknowledge_flag[suspected].sum() >= 8
    imported = screen(data, calibrate(data, nulls=False), compromised=compromised)
    assert rates(imported, ~suspected).max() <= 0.02


@pytest.mark.parametrize(("share", "least"), [(0.1, 0.005), (0.2, 0.001)])
def test_aberrant_persons_in_the_sample_barely_move_the_null(share, least):
    truth = simulate.item_bank(40, 7)
    bank = calibrate(simulate.exam(5000, truth, 8, speeded=share).data)
    exam = simulate.exam(20000, truth, 9, speeded=0.1)
    found, aberrant = screen(exam.data, bank), exam.behaviour == "speeded"
    assert found.change_flag[aberrant].mean() > 0.9
    assert np.median(found.change_point[aberrant]) == 28
    assert least < found.change_flag[~aberrant].mean() < 0.015


def test_flags_depend_on_the_own_row_alone_and_follow_positions():
    exam = simulate.exam(300, 20, 10, speeded=0.2, missing=0.3)
    bank = calibrate(exam.data)
    together = screen(Data.from_arrays(exam.times.round(3), exam.responses), bank).to_pandas()
    alone = screen(Data.from_arrays(exam.times[7].round(3), exam.responses[7]), bank).to_pandas()
    pd.testing.assert_series_equal(alone.iloc[0], together.iloc[7], check_names=False)
    backwards = long(exam).assign(at=lambda f: -f.item.astype(int))
    found = screen(fastrt.read(backwards, position="at"), bank)
    assert_allclose(found.change_size, -together.change_size)


def test_persons_with_too_little_are_not_flagged():
    exam = simulate.exam(3, 8, 11)
    exam.times[0], exam.times[1, 1:], exam.responses[0], exam.responses[1, 1:] = (np.nan,) * 4
    found = screen(exam.data, exam.bank, compromised=["1"], model_nulls=True)
    assert not rates(found, slice(2)).any()
    assert np.isnan([getattr(found, f"{test}_p")[:2] for test in TESTS]).all()
    with pytest.raises(InputError, match="lacks the compromised items 'x'"):
        screen(exam.data, exam.bank, compromised=["x"])
    with pytest.raises(InputError, match="level"):
        screen(exam.data, exam.bank, level=5)


def test_item_fit_and_drift_find_the_changed_items_alone():
    bank, rng = simulate.item_bank(20, 12), np.random.default_rng(12)
    moved = bank.replace(
        beta=bank.beta - 0.4 * np.eye(20)[3], intercept=bank.intercept + 1.2 * np.eye(20)[5]
    )
    times = simulate.times(rng.normal(0.3, 0.3, 4000), moved, rng)
    data = Data.from_arrays(times, simulate.responses(rng.normal(0.4, 1.1, 4000), moved, rng))
    fit, drift = item_fit(data, bank), item_drift(data, bank)
    assert list(fit.item[fit.time_misfit]) == list(drift.item[drift.beta_drift]) == ["4"]
    assert list(fit.item[fit.response_misfit]) == list(drift.item[drift.difficulty_drift]) == ["6"]
    assert not (drift.alpha_drift | drift.slope_drift).any()
    assert drift.beta_change[3] == pytest.approx(-0.4, abs=0.03)
    assert drift.difficulty_change[5] == pytest.approx(-1.2 / bank.slope[5], abs=0.15)


def test_a_screening_cannot_be_changed():
    exam = simulate.exam(60, 8, 13)
    found = screen(exam.data, exam.bank)
    with pytest.raises(AttributeError):
        found.level = 0.5
    for column in (found.time_fit_p, found.change_flag, found.warm_up):
        with pytest.raises(ValueError, match="read-only"):
            column[0] = 0


@pytest.mark.parametrize("compromised", [None, ["2", "3", "5"]])
def test_spooled_blocks_give_the_nulls_of_the_whole_sitting(monkeypatch, compromised):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    exam = simulate.exam(900, 16, 14, speeded=0.05, missing=0.1)
    data = replace(exam.data, weights=np.random.default_rng(14).uniform(0.5, 2, 900))
    once = Blocks(data.take(rows) for rows in np.split(np.arange(900), [1, 400]))
    found = fastrt.score(once, exam.bank, screen=True, compromised=compromised)
    whole = screen(data, exam.bank, compromised=compromised)
    for name in (f"{test}_p" for test in TESTS if compromised or test != "preknowledge"):
        assert np.isfinite(found[name]).mean() > 0.9
        assert_allclose(found[name], getattr(whole, name), rtol=1e-6)
    assert whole.summary()[1] in found.summary()
