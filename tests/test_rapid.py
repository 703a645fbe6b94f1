"""Rapid guessing, and the seconds that data and banks carry."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from conftest import ROOT
from numpy.testing import assert_allclose, assert_array_equal

import fastrt
from fastrt import Data, InputError, ItemBank, simulate
from fastrt.cli.commands import command
from fastrt.model.rapid import thresholds
from fastrt.security.rapid import is_rapid_guesser

ITEMS = [f"Q{item}" for item in range(1, 13)]


@pytest.fixture(scope="module")
def sitting():
    """Times and responses with guesses and gaps, and the same without the guesses."""
    exam, rng = simulate.exam(400, 12, 1, missing=0.05), np.random.default_rng(2)
    times, responses = exam.times, exam.responses
    times[:, 0] *= 8  # Its threshold is capped.
    guessed = (rng.random(times.shape) < 0.4) & (rng.random((400, 1)) < 0.25) & (times > 0)
    times[guessed] = rng.uniform(0.3, 1.2, guessed.sum())
    responses[guessed] = rng.random(guessed.sum()) < 0.25
    limits = np.minimum(np.nanmean(times, axis=0) / 10, 10)
    rapid = times < limits
    data = Data.from_arrays(times, responses, items=ITEMS)
    clean = Data.from_arrays(*np.where(rapid, np.nan, [times, responses]), items=ITEMS)
    return data, clean, limits, rapid


@pytest.fixture(scope="module")
def bank(sitting):
    return fastrt.calibrate(sitting[0], rapid="drop", nulls=False)


def wide(data):
    columns = {"id": np.arange(len(data))}
    for prefix, cells in (("rt", data.times), ("resp", data.responses)):
        columns |= {f"{prefix}_{n}": v for n, v in zip(ITEMS, np.asarray(cells).T, strict=True)}
    return pd.DataFrame(columns)


def long(data):
    rows, items = np.nonzero(np.asarray(data.times) > 0)
    columns = {"id": rows, "item": np.array(ITEMS)[items]}
    columns |= {"rt": np.asarray(data.times)[rows, items]}
    columns |= {"resp": np.asarray(data.responses)[rows, items]}
    return pd.DataFrame(columns | {"position": np.random.default_rng(0).permutation(len(rows))})


def run(*words):
    return CliRunner().invoke(command, list(map(str, words)))


def test_dropping_is_calibrating_without_those_answers(sitting, bank):
    data, clean, limits, rapid = sitting
    kept, expected = fastrt.calibrate(data, nulls=False), fastrt.calibrate(clean, nulls=False)
    for field in ("alpha", "beta", "slope", "intercept"):
        assert_allclose(getattr(bank, field), getattr(expected, field), atol=1e-8)
    assert limits[0] == 10 > limits[1:].min()
    assert_allclose([bank.rapid_threshold, kept.rapid_threshold], [limits, limits])
    assert (bank.rapid, kept.rapid) == ("drop", "keep")
    share, persons = rapid.sum() / (np.asarray(data.times) > 0).sum(), rapid.any(axis=1).sum()
    assert f"{rapid.sum()} answers ({share:.1%}) of {persons} persons" in " ".join(bank.notes)


def test_a_session_left_open_moves_no_threshold_and_weights_count(sitting):
    times = np.asarray(sitting[0].times)
    times[0, 3], counts = 86_400, np.arange(400) % 3 + 1
    frame = wide(Data.from_arrays(times, np.asarray(sitting[0].responses))).assign(n=counts)
    found = fastrt.calibrate(frame, times="rt_*", counts="n", nulls=False, as_is="all")
    times[0, 3] = np.nan
    means = np.nanmean(np.repeat(times, counts, axis=0), axis=0)
    assert_allclose(found.rapid_threshold, np.minimum(means / 10, 10))


def test_thresholds_are_given_inherited_or_derived(sitting, bank):
    times, limits = Data.from_arrays(np.asarray(sitting[0].times), items=ITEMS), sitting[2]
    given = fastrt.calibrate(times, rapid_threshold={"Q1-Q3": 2, "Q2": "none"}, nulls=False)
    assert_allclose(given.rapid_threshold, [2, 0, 2, *limits[3:]])
    anchored = fastrt.calibrate(times, anchors=given, rapid_threshold={"Q3": 4}, nulls=False)
    assert_allclose(anchored.rapid_threshold, [2, 0, 4, *limits[3:]])
    plain = ItemBank(alpha=[2, 2, 1], beta=[3, 6, 3], speed_sd=0.4, rapid_threshold=[None, None, 7])
    drawn = np.exp(np.random.default_rng(0).normal(3, np.hypot(0.5, 0.4), 400_000))
    assert_allclose(thresholds(plain), [drawn.mean() / 10, 10, 7], rtol=0.005)


def test_who_is_a_rapid_guesser():
    share, n_times = np.array([2 / 20, 1 / 20, 1 / 5, 2 / 5, np.nan]), np.array([20, 20, 5, 5, 0])
    assert is_rapid_guesser(share).tolist() == [True, False, True, True, False]
    assert is_rapid_guesser(share, n_times).tolist() == [True, False, False, True, False]


@pytest.mark.parametrize("method", ["eap", "wle"])
def test_ability_is_that_of_the_other_answers(sitting, bank, method):
    data, clean, _, rapid = sitting
    found = fastrt.estimate_ability(data, bank, method, rapid="drop")
    assert_allclose(found.theta, fastrt.estimate_ability(clean, bank, method).theta)
    assert f"{rapid.sum()} answers" in found.summary()[1]
    none = fastrt.estimate_ability(data, bank, method, rapid="drop", rapid_threshold=0.1)
    assert_allclose(none.theta, fastrt.estimate_ability(data, bank, method).theta)


def test_plausible_values_leave_them_out(sitting, bank):
    found = fastrt.plausible_values(sitting[0], bank, 3, rapid="drop")
    assert_allclose(found.values, fastrt.plausible_values(sitting[1], bank, 3).values)
    assert f"{sitting[3].sum()} answers" in " ".join(found.summary())


def test_scoring_keeps_them_unless_told_and_says_so(sitting, bank):
    data, clean, _, rapid = sitting
    kept, dropped = (fastrt.score(data, bank, raw=True, rapid=own) for own in ("keep", "drop"))
    assert_allclose(fastrt.score(data, bank).theta, fastrt.estimate_ability(data, bank).theta)
    assert "but count in these abilities" in " ".join(kept.summary())
    assert_allclose(dropped.theta, fastrt.estimate_ability(clean, bank).theta)
    assert_array_equal(dropped.n_rapid, rapid.sum(axis=1))
    assert_array_equal([dropped.tau, dropped.raw], [kept.tau, kept.raw])


def test_guessing_fast_on_the_hard_items_passes_nobody():
    bank = ItemBank(
        alpha=[2] * 8, beta=[3.5] * 8, slope=[1.5] * 8, intercept=[0] * 8, cuts={"pass": 0.5}
    )
    times = np.tile(np.linspace(25, 40, 8)[[3, 0, 6, 1, 7, 2, 5, 4]], (4, 1))
    times[0, 4:] /= 30
    times[2, :6] /= 30
    times[3] /= 11 + np.arange(8)
    responses = [[1] * 4 + [0] * 4, [1] * 8, [1] * 7 + [0], [1] * 8]
    data = Data.from_arrays(times, responses, as_is="units")
    found = fastrt.score(data, bank, rapid="drop")
    assert found.theta[0] > 0.5 > found.level_chance[0]
    assert found.to_arrow()["level"].to_pylist() == ["below pass", "pass", "below pass", None]
    assert found.raw.tolist() == [4, 8, 7, 8]
    assert "would for 1 person, held" in (summary := " ".join(found.summary()))
    assert "level of 2 persons" in summary


@pytest.mark.parametrize("form", ["long", "files", "dask", "reordered"])
def test_every_form_of_data_drops_the_same_answers(sitting, bank, form, tmp_path):
    data, options = sitting[0], {}
    source = long(data) if form == "long" else wide(data)
    if form == "reordered":
        source = source[["id", *source.columns[12:0:-1], *source.columns[13:]]]
    if form == "long":
        options = {"position": "position"}
    if form == "files":
        source[:150].to_csv(tmp_path / "a.csv", index=False)
        source[150:].iloc[:, ::-1].to_csv(tmp_path / "b.csv", index=False)
        source = [tmp_path / "a.csv", tmp_path / "b.csv"]
    if form == "dask":
        source = pytest.importorskip("dask.dataframe").from_pandas(source, npartitions=3)
    found = fastrt.score(source, rapid="drop", **options)
    assert_array_equal(found.n_rapid, sitting[3].sum(axis=1))
    assert_allclose(found.theta, fastrt.score(data, bank, rapid="drop").theta, atol=1e-4)


def test_answers_without_times_and_unscored_ones_are_not_dropped(sitting, bank):
    frame = wide(sitting[0]).drop(columns=["rt_Q2", "resp_Q3"])
    found = fastrt.score(frame, bank, rapid="drop", unscored=["Q4"])
    assert_array_equal(found.n_rapid, np.delete(sitting[3], [1, 2, 3], axis=1).sum(axis=1))
    assert "no answer is rapid: 'Q2'." in " ".join(found.summary())


def test_a_bank_of_responses_needs_thresholds(sitting, bank):
    imported = ItemBank(names=ITEMS, slope=bank.slope, intercept=bank.intercept)
    with pytest.raises(InputError, match="--rapid-threshold SECONDS"):
        fastrt.score(sitting[0], imported, rapid="drop")
    found = fastrt.score(sitting[0], imported, rapid="drop", rapid_threshold=1)
    assert_array_equal(found.n_rapid, (np.asarray(sitting[0].times) < 1).sum(axis=1))


def test_refusals(sitting, bank):
    data = sitting[0]
    responses = np.asarray(data.responses)
    for call in (fastrt.score, fastrt.estimate_ability, fastrt.plausible_values):
        with pytest.raises(InputError, match="known by their times"):
            call(responses, bank, rapid="drop")
        with pytest.raises(InputError, match="rapid must be one of"):
            call(data, bank, rapid=True)
        with pytest.raises(InputError, match="--unit"):
            call(Data.from_arrays(np.asarray(data.times) * 1000, responses), bank, rapid="drop")
    with pytest.raises(InputError, match="known by their times"):
        fastrt.calibrate(responses, rapid="drop")
    with pytest.raises(InputError, match="Every answer is rapid"):
        fastrt.calibrate(data, rapid="drop", rapid_threshold=5000)
    with pytest.raises(InputError, match="names 'R1'"):
        fastrt.calibrate(data, rapid_threshold={"R1": 5})


def test_the_commands(sitting, tmp_path):
    exam, stored, scores = (tmp_path / name for name in ("exam.csv", "bank.json", "scores.csv"))
    wide(sitting[0]).to_csv(exam, index=False)
    given = "--rapid-threshold", "Q1,Q2=0.5", "--rapid-threshold", "*=1"
    assert run("calibrate", exam, "--rapid", "drop", *given, "-o", stored).exit_code == 0
    assert ItemBank.load(stored).rapid_threshold.tolist() == [0.5] * 2 + [1] * 10
    given = "--rapid", "drop", "--rapid-threshold", "0.8"
    assert run("score", exam, "--bank", stored, *given, "-o", scores).exit_code == 0
    rapid = np.asarray(sitting[0].times) < 0.8
    assert_array_equal(pd.read_csv(scores).n_rapid, rapid.sum(axis=1))
    for wrong in ("-3", "soon", "1,5", "Q1=", "nan"):
        assert run("score", exam, "--time-limit", wrong).exit_code == 2
    assert run("score", exam, "--time-limit", "R1=5").exit_code == 1


@pytest.mark.parametrize("form", [wide, long])
def test_data_carry_their_time_limit(sitting, form):
    given = {"Q1-Q3": 60, "Q2": "none", "Q12": 90}
    data = fastrt.read(form(sitting[0]), time_limit=given, unit="min")
    data = Data.stack([data.take(np.arange(5)), data.take(np.arange(5, 9))])
    found = dict(zip(data.times.names, data.stated_limits(), strict=True))
    assert_array_equal([found[name] for name in ITEMS], [60, np.inf, 60, *[np.nan] * 8, 90])
    assert fastrt.read(form(sitting[0])).time_limit == "auto"


@pytest.mark.parametrize("wrong", [0, -1, np.nan, True, "60", [60], {"1": 0}, {"1-2": 5, "2-3": 6}])
def test_bad_time_limits_are_refused(wrong):
    with pytest.raises(InputError, match=r"time.limit"):
        Data.from_arrays(np.ones((2, 3)), time_limit=wrong)


@pytest.mark.parametrize("steadiness", [7.5, np.inf, None])
def test_a_bank_keeps_its_seconds_and_steadiness(steadiness, tmp_path):
    seconds = {"time_limit": [60, np.inf, np.nan], "rapid_threshold": [2.5, np.nan, 0]}
    timed = ItemBank(alpha=[1, 2, 2], beta=[3, 4, 4], steadiness=steadiness, **seconds)
    bank = timed.replace(rapid="drop").join(ItemBank(slope=[1, 1, 2], intercept=[0, 0, 1]))
    json.loads(bank.to_json(), parse_constant=pytest.fail)
    bank.save(tmp_path / "bank.json")
    copies = [ItemBank.load(tmp_path / "bank.json"), pickle.loads(pickle.dumps(bank))]
    assert [own.rapid for own in copies] == ["drop", "drop"]
    for ending in ("csv", "parquet", "xlsx"):
        bank.to_table(tmp_path / f"bank.{ending}")
        copies.append(ItemBank.from_table(tmp_path / f"bank.{ending}"))
    for copy in copies:
        assert_array_equal([copy.time_limit, copy.rapid_threshold], list(seconds.values()))
        assert copy.steadiness == steadiness


def test_a_version_1_bank_has_them_unknown():
    bank = ItemBank.load(ROOT / "tests/data/bank_v1.json")
    assert np.isnan([bank.time_limit, bank.rapid_threshold]).all()
    assert (bank.steadiness, bank.rapid) == (None, "keep")
    for wrong in ("time_limit", "rapid_threshold", "steadiness"):
        with pytest.raises(InputError, match=wrong):
            bank.replace(**{wrong: -1 if wrong == "steadiness" else -np.ones(len(bank))})


def test_the_summary_of_scores_has_flag_rates_by_group(sitting, bank, tmp_path):
    frame = wide(sitting[0]).assign(site=["north", "south"] * 200)
    frame[:150].to_csv(tmp_path / "a.csv", index=False)
    frame[150:].to_csv(tmp_path / "b.csv", index=False)
    found = fastrt.score(sorted(tmp_path.glob("*.csv")), bank, screen=True, group="site")
    rate = found.any_flag[1::2].mean()
    assert f"'south' (200 persons): any {rate:.1%}" in " ".join(found.summary())


def test_the_summary_counts_censored_times_by_the_whole_sittings_limits(tmp_path):
    exam = simulate.exam(403, 12, 1, time_limit={"1-2": 50})
    bank = exam.bank.replace(names=ITEMS, time_limit=None)
    wide(exam.data)[:400].to_csv(tmp_path / "a.csv", index=False)
    wide(exam.data)[400:].iloc[:, ::-1].to_csv(tmp_path / "b.csv", index=False)
    files, reached = sorted(tmp_path.glob("*.csv")), (exam.times == 50).sum()
    found = fastrt.score(files, bank)
    assert f"50 s on 'Q1', 'Q2', reached by {reached} times" in " ".join(found.summary())
    assert_allclose(found.tau, fastrt.score(exam.data, exam.bank).tau, atol=1e-9)
    for source in (files, exam.times, wide(exam.data), Data.from_arrays(exam.times)):
        assert "Time limit" not in " ".join(fastrt.score(source, bank, time_limit="none").summary())
