import numpy as np
import oracle
import pandas as pd
import pytest
from helpers import long
from numpy.testing import assert_allclose

import fastrt
from fastrt import Data, InputError, ItemBank, fit_lognormal, simulate
from fastrt.timing import uncertainty


@pytest.mark.parametrize("name", ["pisa", "chess", "credential"])
def test_matches_lavaan(shared, reference, name):
    file, pattern = {"pisa": ("pisa_wide", "RT_*"), "chess": ("chess", "RT*")}.get(
        name, (name, "idur.*")
    )
    times = np.asarray(fastrt.read(shared / f"{file}.csv", times=pattern).times)[:, :170]
    fit, expected = (
        fit_lognormal(Data.from_arrays(times[np.isfinite(times).all(axis=1)], time_limit="none")),
        reference["lognormal"][name],
    )
    assert_allclose(fit.bank.alpha, expected["alpha"], atol=1e-4)
    assert_allclose(fit.bank.beta, expected["beta"], atol=1e-4)
    assert fit.speed_sd == pytest.approx(expected["speed_sd"], abs=1e-4)
    assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-3)


@pytest.mark.parametrize("anchored", [False, True])
def test_maximises_the_naive_likelihood_with_weights_and_gaps(anchored):
    exam = simulate.exam(120, 4, 1, missing=0.1)
    times, weights = exam.times / 1.3, np.random.default_rng(0).uniform(0.5, 3, 120)
    anchors = ItemBank(names=["1"], alpha=exam.bank.alpha[:1], beta=exam.bank.beta[:1])
    fit = fit_lognormal(times, weights=weights, anchors=anchors if anchored else None)

    def logliks(x):
        return oracle.lognormal_logliks(times, x[:4], x[4:8], x[8], x[9])

    x = np.r_[fit.bank.alpha, fit.bank.beta, fit.speed_sd, fit.speed_mean]
    free = np.delete(np.arange(10), [0, 4] if anchored else [9])
    assert fit.loglik == pytest.approx(logliks(x) @ weights, abs=1e-6)
    assert np.abs(oracle.derivative(logliks, x) @ weights)[free].max() < 1e-3
    if anchored:
        assert (fit.bank.alpha[0], fit.bank.beta[0]) == (anchors.alpha[0], anchors.beta[0])
        assert fit.speed_mean == pytest.approx(np.log(1.3), abs=0.12)


@pytest.mark.parametrize("case", ["ml", "weights", "anchors", "robust", "many items"])
def test_item_intervals_cover(case, monkeypatch):
    if case == "many items":
        monkeypatch.setattr(uncertainty, "MAX_HESSIAN_ITEMS", 5)
    rng, inside = np.random.default_rng(2), []
    for _ in range(150):
        exam = simulate.exam(400, 30, rng, missing=0.1)
        truth, first = exam.bank, 5 if case == "anchors" else 0
        fit = fit_lognormal(
            exam.times,
            "robust" if case == "robust" else "ml",
            weights=rng.gamma(3, 7, 400) if case in ("weights", "many items") else None,
            anchors=ItemBank(alpha=truth.alpha[:5], beta=truth.beta[:5]) if first else None,
        )
        errors = np.abs([fit.bank.alpha - truth.alpha, fit.bank.beta - truth.beta])
        inside.append((errors < 1.96 * np.array([fit.alpha_se, fit.beta_se]))[:, first:])
    assert_allclose(np.mean(inside, axis=(0, 2)), 0.95, atol=0.02)


def test_sparse_and_dense_agree():
    exam = simulate.exam(500, 20, 3, missing=0.7)
    weights = np.linspace(1, 2, 500)
    frame = long(exam).assign(w=lambda f: weights[f.id.str[1:].astype(int)])
    data = fastrt.read(frame, weight="w")
    sparse, dense = fit_lognormal(data), fit_lognormal(exam.times.round(3), weights=weights)
    order = dense.bank.numbers(data.items)
    assert data.times.sparse
    for field in ("alpha", "beta", "alpha_se", "beta_se"):
        assert_allclose(getattr(sparse.bank, field), getattr(dense.bank, field)[order], atol=1e-8)


def test_unusable_items_are_set_aside_by_name():
    times = simulate.exam(3000, 8, 4).times
    times[:, 1], times[:, 2], times[:, 7] = np.nan, 30, 2 * times[:, 6]
    fit = fit_lognormal(times)
    assert fit.converged
    assert list(fit.set_aside) == ["2", "3", "8"]
    assert "(no variance): '3'" in fit.message
    kept = [0, 3, 4, 5, 6]
    assert_allclose(fit.bank.beta[kept], fit_lognormal(times[:, kept]).bank.beta)
    assert (fastrt.estimate_speed(times, fit.bank).n_items == 5).all()


def test_coded_rows_stay_out():
    times = simulate.exam(200, 6, 5).times
    fit = fit_lognormal(np.vstack([times, np.full((3, 6), 9999.0)]))
    assert fit.n_persons == 200
    assert_allclose(fit.bank.beta, fit_lognormal(times).bank.beta)


def test_unlinked_groups_and_zero_variance_are_said():
    times = simulate.exam(400, 8, 6).times
    times[:200, :4] = times[200:, 4:] = np.nan
    assert "2 groups that share no person" in fit_lognormal(times, as_is="booklets").message
    noise = np.random.default_rng(0).normal(size=(300, 6))
    flat = fit_lognormal(np.exp(3 + noise - 0.5 * noise.mean(axis=1, keepdims=True)))
    assert (flat.converged, flat.speed_sd) == (True, 0)
    assert "variance is zero" in flat.message
    assert np.isfinite(flat.alpha_se).all()


def test_tiny_samples_give_finite_estimates():
    for seed in range(40):
        fit = fit_lognormal(simulate.exam(4 + seed % 5, 3, seed).times)
        assert fit.converged
        assert np.isfinite(fit.bank.alpha).all()


def test_bad_input():
    times = simulate.exam(30, 4, 7).times
    for too_little in (
        times[:1],
        times[:, :1],
        times * np.nan,
        times * np.eye(4)[np.arange(30) % 4],
    ):
        with pytest.raises(InputError, match="Too few"):
            fit_lognormal(too_little)
    with pytest.raises(InputError, match="Row 30: weights"):
        fit_lognormal(times, weights=[1] * 29 + [-1])
    with pytest.raises(InputError, match="None of the anchors"):
        fit_lognormal(times, anchors=ItemBank(names=["x"], alpha=[1], beta=[1]))
    with pytest.raises(InputError, match="'nr' counts up"):
        fit_lognormal(pd.DataFrame(times).assign(nr=range(1, 31)))
    assert fit_lognormal(pd.DataFrame(times).assign(Student_ID=times[:, 0])).bank.names == list(
        "0123"
    )


@pytest.mark.parametrize("case", ["rushed", "wild"])
def test_robust_resists(case):
    exam = simulate.exam(20000, 40, 8, speeded=0.2 if case == "rushed" else 0)
    rng, times, truth = np.random.default_rng(1), exam.times, exam.bank
    if case == "wild":
        times = times * np.exp((rng.random(times.shape) < 0.05) * rng.normal(0, 2, times.shape))
    robust, plain = fit_lognormal(times, "robust"), fit_lognormal(times)
    assert robust.converged
    assert np.abs(robust.bank.beta - truth.beta)[-12:].mean() < 0.03
    assert np.abs(robust.bank.alpha / truth.alpha - 1)[-12:].mean() < 0.03
    assert np.abs(plain.bank.alpha / truth.alpha - 1)[-12:].mean() > 0.3


def test_robust_is_ml_on_clean_data():
    times = simulate.exam(20000, 40, 9).times
    robust, plain = fit_lognormal(times, "robust").bank, fit_lognormal(times).bank
    assert_allclose(robust.alpha, plain.alpha, rtol=0.01)
    assert_allclose(robust.beta, plain.beta, atol=0.01)


def test_robust_with_anchors_on_a_sparse_test():
    exam = simulate.exam(4000, 30, 10, speeded=0.1, missing=0.3)
    truth, frame = (
        exam.bank,
        long(exam).assign(at=lambda f: f.item.astype(int), rt=lambda f: f.rt * 2),
    )
    anchors = ItemBank(alpha=truth.alpha[:6], beta=truth.beta[:6])
    fit = fit_lognormal(fastrt.read(frame, position="at"), "robust", anchors=anchors)
    order = truth.numbers(fit.bank.names)
    assert fit.speed_mean == pytest.approx(-np.log(2), abs=0.02)
    assert_allclose(fit.bank.beta, truth.beta[order], atol=0.04)
    assert_allclose(fit.bank.alpha, truth.alpha[order], rtol=0.06)
