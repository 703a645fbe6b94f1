import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fastrt
from bench import rivals
from bench.conftest import median_seconds
from fastrt import simulate


def exam(persons=1_000_000, items=50, **options):
    made = simulate.exam(persons, items, 1, warm_up=0.1, speeded=0.1, **options)
    made.bank = made.bank.replace(steadiness=10)  # so that errors follow each person's scatter
    return made


@pytest.fixture(scope="module")
def main():
    return exam()


def test_bisquare(race, main):
    times, bank, loop = main.times, main.bank, rivals.numba_speeds()
    tau = race.ours("Bisquare, 1,000,000 × 50", lambda: fastrt.estimate_speed(times, bank)).tau
    for name, rival, target in (
        ("a Numba loop", loop, 4),
        ("NumPy in blocks", rivals.numpy_speeds, 20),
    ):
        theirs = race.against(
            name, lambda rival=rival: rival(times, bank.alpha, bank.beta), faster=target
        )
        assert_allclose(tau, theirs, rtol=0, atol=1e-9)


def test_one_person(race):
    made = simulate.exam(1, 30, 2)
    times, bank = made.times, made.bank.replace(steadiness=10)
    tau = race.ours("Bisquare, 1 × 30", lambda: fastrt.estimate_speed(times, bank)).tau
    assert_allclose(
        tau,
        race.against("NumPy", lambda: rivals.numpy_speeds(times, bank.alpha, bank.beta), faster=2),
    )


FORMS = {
    "10 items": lambda _: exam(5_000_000, 10),
    "200 items": lambda _: exam(250_000, 200),
    "30% missing": lambda _: exam(missing=0.3),
    "float32": lambda main: main.times.astype(np.float32),
    "Fortran order": lambda main: np.asfortranarray(main.times),
    "a pandas frame": lambda main: pd.DataFrame(main.times, columns=main.bank.names),
    "a polars frame": lambda main: pl.DataFrame(main.times, main.bank.names, orient="row"),
}


@pytest.mark.parametrize("form", FORMS)
def test_other_forms(race, main, form):
    made = FORMS[form](main)
    times, truth = (made.times, made) if isinstance(made, simulate.Exam) else (made, main)
    found = race.ours(
        f"Bisquare, as many cells, {form}", lambda: fastrt.estimate_speed(times, truth.bank)
    )
    seconds, _ = median_seconds(lambda: fastrt.estimate_speed(main.times, main.bank))
    if form == "a polars frame":
        race.record(
            "the main case, and one copy", seconds + median_seconds(times.to_numpy)[0], within=2
        )
    else:
        race.record("the main case", seconds, within=2)
    assert np.corrcoef(found.tau, truth.tau)[0, 1] > 0.8


@pytest.mark.parametrize("method", ["bisquare", "ml"])
def test_censored(race, main, method):
    limit = np.quantile(main.times[:20000], 0.85)
    data = fastrt.Data.from_arrays(np.minimum(main.times, limit), time_limit=limit)
    found = race.ours(
        f"Speed ({method}), 1,000,000 × 50, 15% censored",
        lambda: fastrt.estimate_speed(data, main.bank, method),
    )
    whole = race.against(
        "bisquare without limits", lambda: fastrt.estimate_speed(main.times, main.bank), within=4
    )
    errors = (found.tau_ml - whole.tau_ml)[main.behaviour == "ordinary"]
    assert np.nanmean(errors) == pytest.approx(0, abs=0.002)


@pytest.mark.parametrize("work", ["Ordered", "Screening"])
def test_beyond_bisquare(race, main, work):
    bank = fastrt.calibrate(main.times[:20000], "robust")
    if work == "Ordered":
        found = race.ours(
            "Ordered, 1,000,000 × 50", lambda: fastrt.estimate_speed(main.times, bank, "ordered")
        )
        assert np.std(found.tau - main.tau) < 0.07
    else:
        found = race.ours(
            "Screening times, 1,000,000 × 50",
            lambda: fastrt.screen(main.times, bank, compromised=[1, 5, 9]),
        )
        assert found.change_flag[main.behaviour != "ordinary"].all()
    race.against("bisquare", lambda: fastrt.estimate_speed(main.times, bank), within=5)


@pytest.mark.parametrize(("persons", "missing", "target"), [(100_000, 0, 100), (5000, 0.2, 2000)])
def test_calibration(race, in_r, persons, missing, target):
    times = simulate.exam(persons, 32, 3, missing=missing).times
    work = f"Lognormal ML, {persons:,} × 32" + (f", {missing:.0%} missing" if missing else "")
    bank, theirs = race.ours(work, lambda: fastrt.fit_lognormal(times)).bank, in_r("lavaan", times)
    race.record("R lavaan", theirs["seconds"], faster=target)
    assert_allclose([bank.alpha, bank.beta], [theirs["alpha"], theirs["beta"]], atol=1e-3)


def test_bayes(race, in_r):
    times = simulate.exam(5000, 32, 4).times
    fit, jags = (
        race.ours("Bayes, 5,000 × 32", lambda: fastrt.fit_lognormal(times, "bayes")),
        in_r("jags", times, 400),
    )
    ess = min(np.min(jags[name]["ess"]) for name in ("alpha", "beta"))
    note = f"least effective sample size {fit.ess.min():,.0f} against {ess:.0f}"
    note += f" in {jags['seconds']:.0f} s; R-hat {fit.r_hat.max():.3f}"
    race.record(
        "JAGS, extrapolated to as many effective draws",
        jags["seconds"] * fit.ess.min() / ess,
        faster=2000,
        note=note,
    )
    for name in ("alpha", "beta"):
        error = np.array(jags[name]["sd"]) * np.sqrt(1 / np.array(jags[name]["ess"]) + 1 / fit.ess)
        assert (np.abs(getattr(fit.bank, name) - jags[name]["mean"]) < 5 * error).all()
