"""Simulated unsteadiness, time limits, rapid guessing, leaks and copying."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import fastrt
from fastrt import InputError, ItemBank, simulate
from fastrt.cli.commands import command


def residuals(exam):
    return (np.log(exam.times) - exam.bank.beta + exam.tau[:, None]) * exam.bank.alpha


def test_steadiness_keeps_alpha_true_and_varies_the_spread_as_a_gamma_does():
    exam = simulate.exam(20_000, 40, 1, steadiness=12)
    squares = residuals(exam) ** 2
    assert squares.mean() == pytest.approx(1, abs=0.015)
    assert np.cov(squares[:, :20].mean(1), squares[:, 20:].mean(1))[0, 1] == pytest.approx(
        2 / (12 - 4), abs=0.03
    )
    assert exam.bank.steadiness == 12


def test_times_stop_at_their_limits():
    plain, exam = (simulate.exam(200, 4, 1, time_limit=own) for own in (None, {"1-2": 40}))
    assert_array_equal(exam.times, np.minimum(plain.times, [40, 40, np.inf, np.inf]))
    assert exam.bank.time_limit.tolist() == [40, 40, np.inf, np.inf]


def test_conduct_changes_only_its_own_persons():
    design = {"rapid_guessers": 0.1, "preknowledge": 0.2, "copiers": 0.05, "options": 5}
    plain, exam = (simulate.exam(2000, 30, 3, missing=0.02, **own) for own in ({}, design))
    ordinary, knowers = (exam.behaviour == own for own in ("ordinary", "preknowledge"))
    assert (ordinary.sum(), knowers.sum(), len(exam.leaked)) == (1300, 400, 9)
    assert_array_equal(exam.times[ordinary], plain.times[ordinary])
    assert_array_equal(exam.responses[ordinary], plain.responses[ordinary])
    leak = np.isin(exam.bank.names, exam.leaked)
    assert_allclose(exam.times[knowers], plain.times[knowers] / (1 + leak))
    assert np.nanmean(exam.responses[knowers][:, leak]) == pytest.approx(0.92, abs=0.02)
    assert exam.responses[exam.guessed].mean() == pytest.approx(0.2, abs=0.03)
    assert (exam.times < np.nanmean(plain.times, axis=0) / 10)[exam.guessed].mean() > 0.98
    copiers = np.flatnonzero(exam.source >= 0)
    assert (exam.behaviour[exam.source[copiers]] == "ordinary").sum() == 100
    same = exam.choices[copiers] == exam.choices[exam.source[copiers]]
    assert same.sum(axis=1).min() >= 18 - 4 and same.mean() < 0.85
    key = [own[0] for own in exam.bank.key.values()]
    assert_array_equal(np.where(exam.choices == "", np.nan, exam.choices == key), exam.responses)
    counts = exam.data.choices.counts()
    assert counts["1", key[0]] == np.nansum(exam.responses[:, 0])


@pytest.mark.parametrize("long", [[], ["--long"]])
def test_the_command_writes_options_that_its_bank_scores(tmp_path, monkeypatch, long):
    monkeypatch.setattr(simulate.tables, "_BLOCK_CELLS", 1000)
    exam, truth = tmp_path / "exam.csv", tmp_path / "truth.json"
    words = "simulate --persons 600 --items 10 --options 4 --preknowledge 0.5 --leak-accuracy 1"
    words = [*words.split(), "--copiers", "0.1", "--time-limit", "90", "--labels", *long]
    done = CliRunner().invoke(command, [*words, "-o", str(exam), "--truth", str(truth)])
    bank, leaked = ItemBank.load(truth), done.output.split("Leaked items: ")[1].strip().split(",")
    data = fastrt.read(exam, key=bank.key, keep="behaviour")
    knowers = np.array(data.kept["behaviour"].to_pylist()) == "preknowledge"
    perfect = np.asarray(data.responses)[knowers].all(axis=0)
    assert np.array(data.responses.names)[perfect].tolist() == leaked
    assert np.asarray(data.times).max() == 90
    assert pd.read_csv(exam).copied_from.nunique() == 60


@pytest.mark.parametrize(
    "design",
    [
        {"steadiness": 2},
        {"copiers": 0.6},
        {"careless": 0.6, "rapid_guessers": 0.5},
        {"options": 27},
        {"options": 4, "model": "graded"},
        {"leak_speed": 0},
        {"time_limit": {"9": 5}},
    ],
)
def test_impossible_designs_are_refused(design):
    with pytest.raises(InputError):
        simulate.exam(10, 4, **design)
