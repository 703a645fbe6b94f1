import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastrt
from fastrt import InputError, ItemBank, fit_lognormal, simulate

HERE = Path(__file__).parent
# Table 7 of Hong, Rebouças and Cheng (2021).
ALPHA = "1.45 1.52 1.75 1.25 1.91 2.05 2.14 2.11 1.83 1.79 1.80 1.28 1.94 2.20 2.13 1.33 " \
    "1.68 1.71 2.08 1.72 1.75 1.75 1.10 1.24 1.51 1.92 1.20 1.67 1.67 1.69 1.95 1.57"  # fmt: skip
BETA = "3.17 3.46 3.39 3.22 3.66 3.34 3.52 3.42 3.32 3.54 3.43 3.59 3.40 3.59 3.34 3.26 " \
    "2.79 3.57 3.26 3.30 3.10 3.41 2.89 3.39 3.48 3.32 3.40 3.39 3.27 3.42 3.16 3.29"  # fmt: skip


def test_recovers_table_7_and_mixes():
    truth, rng = ItemBank(alpha=ALPHA.split(), beta=BETA.split()), np.random.default_rng(0)
    fit = fit_lognormal(simulate.times(rng.normal(0, 0.3, 5000), truth, rng), "bayes")
    assert fit.converged
    assert fit.r_hat.max() <= 1.01
    assert fit.ess.min() >= 1000
    assert_allclose(fit.bank.alpha, truth.alpha, rtol=0.04)
    assert_allclose(fit.bank.beta, truth.beta, atol=0.04)
    low, high = fit.intervals["alpha"].T
    assert np.mean((low < truth.alpha) & (truth.alpha < high)) > 0.85


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_agrees_with_jags_where_the_prior_matters():
    """`scripts/jags_reference.py` writes the file."""
    import arviz

    jags = json.loads((HERE / "data" / "jags.json").read_text())
    fit = fit_lognormal(np.array(jags["times"], float), "bayes", draws=2500)
    for name, draws in fit.draws.items():
        sd = np.array(jags[name]["sd"])
        ess = arviz.ess(arviz.convert_to_dataset({name: draws}))[name].values
        error = sd * np.sqrt(1 / ess + 1 / np.array(jags[name]["ess"]))
        assert (np.abs(draws.mean(axis=(0, 1)) - jags[name]["mean"]) < 4 * error).all()
        assert_allclose(draws.std(axis=(0, 1)), sd, rtol=0.06)


def test_seeds_anchors_and_weights():
    exam = simulate.exam(200, 5, 1, missing=0.2)
    anchors = ItemBank(names=["2"], alpha=[2.5], beta=[4.0])
    first, again, other = (
        fit_lognormal(exam.times, "bayes", seed=s, draws=50, anchors=anchors) for s in (1, 1, 2)
    )
    assert first.draws["beta"].shape == (4, 50, 5)
    assert_array_equal(first.draws["beta"], again.draws["beta"])
    assert (first.draws["beta"][..., 0] != other.draws["beta"][..., 0]).all()
    assert (first.draws["beta"][..., 1] == 4).all()
    with pytest.raises(InputError, match="weights"):
        fastrt.fit_lognormal(exam.times, "bayes", weights=np.ones(200))
