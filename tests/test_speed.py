import numba
import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastrt import InputError, ItemBank, estimate_speed, simulate
from scripts import paper_study
from scripts.evidence import compare_ordered

METHODS = ["bisquare", "huber", "ml", "ordered"]


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize(
    ("method", "tuning"), [("bisquare", 4), ("bisquare", 2.5), ("huber", 1), ("ml", 1)]
)
def test_matches_algorithm_1(method, tuning, missing):
    exam = simulate.exam(403, 30, 1, warm_up=0.15, speeded=0.15, missing=missing)
    bank = exam.bank
    found = estimate_speed(exam.times, bank, method, tuning=tuning)
    tau, updates = zip(
        *(oracle.speed(row, bank.alpha, bank.beta, method, tuning) for row in exam.times),
        strict=True,
    )
    assert_allclose(found.tau, tau, rtol=0, atol=1e-12)
    if method != "ml":
        assert_array_equal(found.iterations, updates)
    assert_array_equal(found.n_items, np.isfinite(exam.times).sum(axis=1))


@pytest.mark.parametrize("method", METHODS)
def test_a_row_has_the_same_bits_on_any_threads_in_any_company(method):
    exam = simulate.exam(9001, 30, 2, speeded=0.3, missing=0.1)
    together = estimate_speed(exam.times, exam.bank, method)
    numba.set_num_threads(1)
    try:
        alone = estimate_speed(exam.times[::-1], exam.bank, method)
    finally:
        numba.set_num_threads(numba.config.NUMBA_NUM_THREADS)
    assert_array_equal(together.tau, alone.tau[::-1])
    assert_array_equal(together.se, alone.se[::-1])
    assert estimate_speed(exam.times[17], exam.bank, method).tau == together.tau[17]


@pytest.mark.parametrize("method", METHODS)
def test_intervals_cover_on_clean_data(method):
    exam = simulate.exam(20000, 30, 3)
    found = estimate_speed(exam.times, exam.bank, method)
    assert 0.93 < np.mean(np.abs(found.tau - exam.tau) < 1.96 * found.se) < 0.97


@given(st.integers(1, 20), st.integers(1, 20), st.floats(-1, 1), st.sampled_from(METHODS))
def test_scaling_the_times_shifts_the_speed(persons, items, shift, method):
    exam = simulate.exam(persons, items, persons * 100 + items, missing=0.2)
    before = estimate_speed(exam.times, exam.bank, method)
    after = estimate_speed(exam.times * np.exp(shift), exam.bank, method)
    assert_allclose(after.tau, before.tau - shift, atol=1e-9)
    assert_allclose(after.se, before.se, atol=1e-9)


def test_every_form_of_array_and_frame_agrees():
    exam = simulate.exam(50, 12, 4)
    times, bank = exam.times.round(), exam.bank
    expected = estimate_speed(times, bank).tau
    frame = pd.DataFrame(times, columns=bank.names)
    forms = [
        times.astype(np.float32),
        times.astype(np.int16),
        times.astype(">f8"),
        np.asfortranarray(times),
        np.repeat(times, 2, axis=1)[:, ::2],
        times.tolist(),
        frame[bank.names[::-1]],
        frame.astype("Int64"),
        frame.astype(str),
        frame.assign(id=range(50)),
        pl.from_pandas(frame),
    ]
    for form in forms:
        assert_allclose(estimate_speed(form, bank).tau, expected, atol=1e-12)


def test_masked_cells_are_missing():
    exam = simulate.exam(9, 8, 4, missing=0.2)
    masked = np.ma.masked_equal(np.nan_to_num(exam.times, nan=99), 99)
    assert_array_equal(
        estimate_speed(masked, exam.bank).tau, estimate_speed(exam.times, exam.bank).tau
    )


def test_statuses():
    bank = ItemBank(alpha=[3] * 6, beta=[3] * 6)
    rows = [
        [np.nan] * 6,
        [0, 0, 20, 0, 0, 0],
        [1, 1, 1.1, 400, 400, 410],
        [99] * 6,
        [20, 25, 18, 30, 22, 19],
    ]
    found = estimate_speed(np.array(rows), bank)
    assert list(found.status) == ["no_times", "one_time", "restarted", "constant_times", "ok"]
    assert_array_equal(np.isnan(found.tau), [True, False, False, True, False])
    assert found.tau[2] == pytest.approx(3 - np.log(405), abs=0.02)
    assert estimate_speed(rows[4], bank, tol=0, max_iter=3).status[0] == "not_converged"


@pytest.mark.parametrize("method", ["bisquare", "huber"])
def test_weights_and_residuals(method):
    exam = simulate.exam(21, 10, 5, speeded=0.5, missing=0.2)
    found = estimate_speed(np.asfortranarray(exam.times), exam.bank, method, details=True)
    residuals = exam.bank.alpha * (np.log(exam.times) - exam.bank.beta + found.tau[:, None])
    weights = np.vectorize(oracle.weight)(
        np.nan_to_num(residuals), method, 4 if method == "bisquare" else 1
    )
    assert_allclose(found.residuals, residuals, atol=1e-12)
    assert_allclose(found.weights, weights + 0 * residuals, atol=1e-12)
    assert estimate_speed(exam.times, exam.bank).weights is None


@pytest.mark.parametrize("value", [-1.0, np.inf, -np.inf])
def test_impossible_times_are_located(value):
    exam = simulate.exam(30, 5, 6)
    exam.times[17, 3] = value
    with pytest.raises(InputError, match=r"Row 18, item '4'.*--missing-times"):
        estimate_speed(exam.times, exam.bank)


@pytest.mark.parametrize(("factor", "unit"), [(1000, "ms"), (1 / 60, "min")])
def test_another_unit_is_refused(factor, unit):
    exam = simulate.exam(30, 10, 7)
    with pytest.raises(InputError, match=f"--unit {unit}"):
        estimate_speed(exam.times * factor, exam.bank)


def test_bad_arguments():
    exam = simulate.exam(30, 5, 8)
    with pytest.raises(InputError, match="lacks 1 item: 'extra'"):
        estimate_speed(pd.DataFrame({"1": [3.0], "extra": [4.0]}), exam.bank)
    with pytest.raises(InputError, match="4 columns but the bank has 5"):
        estimate_speed(exam.times[:, :4], exam.bank)
    with pytest.raises(InputError, match="no alpha and beta"):
        estimate_speed(exam.times, ItemBank(slope=[1] * 5, intercept=[0] * 5))
    for option in ({"method": "tukey"}, {"tuning": 0}, {"tol": -1}, {"max_iter": 0}):
        with pytest.raises(InputError, match=next(iter(option))):
            estimate_speed(exam.times, exam.bank, **option)


@pytest.mark.parametrize("shape", ["start", "end"])
@pytest.mark.parametrize(("items", "most"), [(30, 0.5), (100, 0.25)])
def test_ordered_beats_bisquare_on_blocks(items, most, shape):
    ratio, coverage = compare_ordered(shape, items)
    assert ratio < most
    assert coverage > 0.92


@pytest.mark.parametrize("items", [30, 100])
def test_ordered_loses_little_elsewhere(items):
    limits = {
        "none": 1.15,
        "scattered": 1.15,
        "both ends": 1,
        "ramp at the end": 1,
        "steady drift": 1.02,
    }
    for shape, most in limits.items():
        assert compare_ordered(shape, items)[0] < most


def test_the_papers_tables():
    tables = paper_study.beside_published(paper_study.simulate_cells())
    means = tables.groupby(["table", "method", "items"]).mean()
    assert len(means) == 54
    assert_allclose(means.fastrt, means.published, atol=0.01)


def test_ordered_skips_gaps_and_shows_what_it_discounts():
    exam = simulate.exam(40, 30, 10, warm_up=1, missing=0.2)
    found = estimate_speed(exam.times, exam.bank, "ordered", details=True)
    assert np.nanmean(found.weights[:, :9]) < 0.02 < 0.8 < np.nanmean(found.weights[:, 9:])
    seen = np.isfinite(exam.times[0])
    own = ItemBank(alpha=exam.bank.alpha[seen], beta=exam.bank.beta[seen])
    assert estimate_speed(exam.times[0, seen], own, "ordered").tau == pytest.approx(found.tau[0])
