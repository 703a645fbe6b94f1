import runpy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from helpers import long, wide
from numpy.testing import assert_allclose, assert_array_equal

import fastrt
from fastrt import Data, InputError, estimate_speed, fit_2pl, fit_lognormal, simulate
from fastrt.estimation.sample import Sample
from fastrt.runtime.blocks import Blocks


def split(data, seed=0, parts=5):
    """The same persons in another order, in uneven blocks, some of them sparse."""
    rng = np.random.default_rng(seed)
    cuts = np.sort(rng.choice(len(data) - 1, parts - 1, replace=False)) + 1
    blocks = [data.take(rows) for rows in np.split(rng.permutation(len(data)), cuts)]
    blocks[::2] = [
        replace(block, **{kind: block.cells(kind).as_sparse() for kind in block.kinds})
        for block in blocks[::2]
    ]
    return Blocks(blocks)


def coded(value, share):
    def spoil(times, rng):
        times.flat[rng.choice(times.size, max(int(share * times.size), 1), replace=False)] = value
        return times

    return spoil


def scaled(place, factor):
    def spoil(times, _):
        times[place] *= factor
        return times

    return spoil


STOPS = {
    "clock": (lambda t, _: t.cumsum(1), "clock", "--cumulative"),
    "epoch": (lambda t, r: 1.7e9 + r.permuted(t.cumsum(1), axis=1), "clock", "timestamps"),
    "sitting": (lambda t, _: t.sum(1, keepdims=True) + 0 * t, "constant", "one value"),
    "code": (coded(86400, 0.02), "codes", "--missing-times 86400"),
    "one code": (coded(99999, 0), "codes", "--missing-times 99999"),
    "code among times": (coded(99, 0.03), "codes", "--missing-times 99 "),
    "tiny code": (coded(0.001, 0.02), "codes", "--missing-times 0.001"),
    "rows in ms": (scaled(np.s_[100:160], 1000), "units", "60 rows"),
    "one row in ms": (scaled(np.s_[7], 1000), "units", "1 row"),
    "rows in minutes": (scaled(np.s_[100:190], 1 / 60), "units", "shorter"),
    "most rows in ms": (scaled(np.s_[100:], 1000), "units", "unit"),
    "column in ms": (scaled(np.s_[:, 3], 1000), "units", "'4' are about"),
}


@pytest.mark.parametrize("case", STOPS)
def test_stops_however_the_data_come(case):
    spoil, check, cause = STOPS[case]
    exam = simulate.exam(900, 12, 1)
    times = spoil(exam.times.round(2), np.random.default_rng(0))
    blocks = split(Data.from_arrays(times))
    for job in (
        lambda: fit_lognormal(times),
        lambda: estimate_speed(times, exam.bank),
        lambda: fastrt.calibrate(blocks),
        lambda: fastrt.score(blocks, exam.bank),
    ):
        with pytest.raises(InputError, match=f"{cause}.*--as-is {check}"):
            job()
    assert len(estimate_speed(times, exam.bank, as_is=[check, "units"]).tau) == 900
    assert len(fastrt.score(times, exam.bank, as_is="all")) == 900


def test_short_tests_and_single_persons():
    exam = simulate.exam(200, 4, 2)
    with pytest.raises(InputError, match="--cumulative"):
        fit_lognormal(exam.times.cumsum(1))
    with pytest.raises(InputError, match="one value"):
        fit_lognormal(exam.times[:, [0, 0, 0]])
    with pytest.raises(InputError, match="9999"):
        estimate_speed([20, 31, 9999, 25], exam.bank)
    with pytest.raises(InputError, match="as_is must be one of"):
        fit_lognormal(exam.times, as_is="clocks")


def test_scores_are_not_times():
    scores = np.random.default_rng(0).integers(0, 5, (200, 8))
    with pytest.raises(InputError, match="--as-is scores"):
        fit_lognormal(scores)


def test_files_are_named_and_codes_are_as_typed(folder):
    exam = simulate.exam(300, 8, 3)
    frame, columns = wide(exam), [f"rt_{name}" for name in exam.bank.names]
    frame[:200].to_csv("a.csv", index=False)
    frame[columns] /= 60
    frame[200:].to_csv("b.csv", index=False)
    with pytest.raises(InputError, match=r"b\.csv are about .. times shorter than those in a\.csv"):
        fastrt.calibrate(["a.csv", "b.csv"])
    rows = long(exam).assign(rt=lambda f: (f.rt * 1000).round())
    rows.loc[::50, "rt"] = 88888888
    with pytest.raises(InputError, match="--missing-times 88888888 "):
        fastrt.score(rows, exam.bank, unit="ms")


COLUMNS = {
    "screen": (lambda t, r: r.uniform(30, 32, len(t)), "the same time"),
    "total": (lambda t, _: t.sum(1), "total"),
    "subtotal": (lambda t, _: t[:, 3:7].sum(1), "total"),
    "pair": (lambda t, _: t[:, 3:5].sum(1), "total"),
    "overhead": (lambda t, r: t.sum(1) + 40 + r.exponential(20, len(t)), "total"),
    "breaks": (lambda t, r: t.sum(1) * (1 + r.lognormal(-1.5, 1.2, len(t))), "total"),
    "copy in ms": (lambda t, _: (t[:, 2] * 1000).round(), "repeats '3'"),
    "mean": (lambda t, _: np.exp(np.log(t).mean(1)), "define the scale"),
}


@pytest.mark.parametrize("case", COLUMNS)
def test_columns_that_are_no_items_leave_no_trace(case):
    column, reason = COLUMNS[case]
    times = simulate.exam(600, 12, 4).times.round(1)
    spoiled = np.column_stack([times, column(times, np.random.default_rng(0))])
    plain = fit_lognormal(times).bank
    for data in (spoiled, split(Data.from_arrays(spoiled))):
        fit = fit_lognormal(data)
        assert list(fit.set_aside) == ["13"]
        assert reason in fit.message
        assert_allclose(
            estimate_speed(spoiled, fit.bank).tau, estimate_speed(times, plain).tau, atol=1e-4
        )


def test_a_long_item_is_no_total_and_a_screen_can_be_kept():
    exam, rng = simulate.exam(600, 6, 5), np.random.default_rng(0)
    exam.times[:, 5] *= 30
    assert not fit_lognormal(exam.times).set_aside
    exam.times[:, 5] = rng.uniform(30, 32, 600)
    assert not fit_lognormal(exam.times, as_is="fixed").set_aside


def test_no_item_defines_the_scale_of_a_small_sample():
    for seed in range(30):
        alpha = np.sort(fit_lognormal(simulate.exam(8, 4, seed).times).bank.alpha)
        assert alpha[-1] < 4.5 * alpha[-2]


def test_repeated_responses_count_once():
    responses = simulate.exam(400, 8, 6, missing=0.1).responses
    spoiled = np.column_stack([responses, responses[:, 1], 1 - responses[:, 4]])
    for data in (spoiled, split(Data.from_arrays(responses=spoiled))):
        fit = fit_2pl(data, "ml")
        assert fit.set_aside == {"9": "it repeats '2'", "10": "it repeats '5'"}
        assert_allclose(fit.bank.slope[:8], fit_2pl(responses, "ml").bank.slope, atol=1e-4)


def test_zeros_without_times_are_left_out_of_calibration_only():
    exam, rng = simulate.exam(400, 12, 7), np.random.default_rng(0)
    unseen = np.arange(12) >= rng.integers(6, 16, (400, 1))
    unseen[:20] = True
    times = np.where(unseen, np.nan, exam.times)
    data = Data.from_arrays(times, np.where(unseen, 0, exam.responses))
    expected = fit_2pl(np.where(unseen, np.nan, exam.responses), "ml").bank
    for given in (data, split(data)):
        bank = fit_2pl(given, "ml").bank
        assert_allclose(bank.slope, expected.slope, atol=1e-4)
        assert f"{unseen[20:].sum()} wrong answers" in " ".join(bank.notes)
        assert "absent: 20 persons" in " ".join(bank.notes)
    assert_array_equal(fastrt.score(data).n_responses, 12)
    assert not Sample(data, "responses", as_is=["not-reached", "absent"]).notes
    assert not Sample(Data.from_arrays(times, exam.responses), "responses").notes


@pytest.mark.parametrize(("items", "share"), [(12, 0.15), (40, 0.03)])
def test_a_mass_without_credit_stops(items, share):
    responses = simulate.exam(1000, items, 8).responses
    responses[: int(share * 1000)] = 0
    patterns, counts = np.unique(responses, axis=0, return_counts=True)
    for job in (
        lambda: fit_2pl(responses),
        lambda: fit_2pl(patterns, counts=counts),
        lambda: fit_2pl(split(Data.from_arrays(responses=responses))),
    ):
        with pytest.raises(InputError, match=r"every answer wrong.*--as-is absent"):
            job()
    assert fit_2pl(responses, "ml", as_is="absent").n_persons == 1000


def test_clean_samples_pass():
    study = runpy.run_path(str(ROOT / "scripts" / "clean_samples.py"))
    assert not any(study["findings"](study["clean_sample"](seed)[0]) for seed in range(60))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("credential", {"times": "idur.*", "responses": "iraw.*"}),
        ("chess", {"times": "RT*", "responses": "Y*", "missing_responses": [9]}),
        ("pisa_wide", {"times": "RT_*", "responses": "y_*"}),
        ("mars", {"person": "subject", "item": "item", "times": "rt", "responses": "accuracy"}),
        ("lsat7_counts", {"responses": "Item.*", "counts": "freq"}),
        ("abortion", {"responses": "*"}),
        ("sat12", {"responses": "*"}),
    ],
)
def test_real_files_pass_whole(shared, name, options):
    data = fastrt.read(shared / f"{name}.csv", **options)
    for kind in data.kinds:
        sample = Sample(data, kind)
        assert (sample.set_aside, sample.notes) == ({}, [])


def test_a_real_total_is_found(shared):
    frame = pd.read_csv(shared / "credential.csv")
    times = frame[["Tot_time", *frame.filter(like="idur.")]]
    assert list(fit_lognormal(times).set_aside) == [times.columns[0]]


def test_a_table_of_patterns_with_frequencies_as_weights():
    responses = simulate.exam(900, 5, 3).responses
    rows, counts = np.unique(responses, axis=0, return_counts=True)
    fit = fastrt.fit_2pl(rows, weights=counts)
    assert "frequencies" in fit.message
    assert fit.bank.slope_se == pytest.approx(fastrt.fit_2pl(responses).bank.slope_se)
    assert fastrt.fit_2pl(rows, weights=counts, as_is="weights").n_persons == len(rows)
    assert "900 persons" in str(
        fastrt.estimate_ability(fastrt.read(table_frame(rows, counts), counts="n"), fit.bank)
    )


def test_ratings_from_1_with_frequencies_as_weights_count_as_persons():
    rng = np.random.default_rng(1)
    ratings = np.digitize(rng.normal(size=(900, 1)) + rng.logistic(size=(900, 3)), [-0.7, 0.7])
    rows, counts = np.unique(ratings + 1, axis=0, return_counts=True)
    assert "frequencies" in fastrt.fit_irt(rows, "graded", weights=counts).message
    summary = str(fastrt.score(table_frame(rows, counts), model="graded", weight="n"))
    assert "Read 900 persons" in summary
    assert "frequencies" in summary


def table_frame(rows, counts):
    return (
        pd.DataFrame(rows, columns=range(1, rows.shape[1] + 1)).add_prefix("resp_").assign(n=counts)
    )
