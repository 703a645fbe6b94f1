import numpy as np
import oracle
import pandas as pd
import pytest
from helpers import long
from numpy.testing import assert_allclose, assert_array_equal

import fastrt
from fastrt import InputError, ItemBank, fit_2pl, simulate
from fastrt.irt import likelihood as likelihoods


def real(shared, name):
    file, pattern = {"pisa": ("pisa_wide", "y_*"), "credential": (name, "iraw.*")}.get(
        name, (name, "Item*")
    )
    return np.asarray(fastrt.read(shared / f"{file}.csv", responses=pattern).responses)


def theta(fit):
    return np.r_[fit.bank.intercept, fit.bank.slope]


@pytest.mark.parametrize("name", ["lsat7", "abortion", "sat12", "pisa"])
def test_matches_mirt(shared, reference, name):
    fit, expected = fit_2pl(real(shared, name), "ml"), reference["two_pl"][name]
    assert (fit.method, fit.converged) == ("ml", True)
    assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-4)
    for field in ("slope", "intercept", "slope_se", "intercept_se"):
        assert_allclose(getattr(fit.bank, field), expected[field], atol=2e-4)


@pytest.mark.parametrize("method", ["ml", "erbm", "irbm", "irbmp"])
def test_matches_automatic_differentiation(shared, reference, method):
    cases = [real(shared, "lsat7"), real(shared, "pisa")[:150], real(shared, "sat12")[:200, :8]]
    for responses, expected in zip(cases, reference["bias_reduction"].values(), strict=True):
        fit = fit_2pl(responses, method)
        assert fit.converged
        assert_allclose(
            theta(fit), expected[method]["intercept"] + expected[method]["slope"], atol=2e-5
        )


@pytest.mark.parametrize("name", ["abortion", "credential", "long test"])
def test_doubling_the_grid_changes_nothing(name, request):
    if name == "long test":
        responses = simulate.exam(1500, 1000, 2).responses
    else:
        responses = real(request.getfixturevalue("shared"), name)
    coarse, fine = fit_2pl(responses, "ml"), fit_2pl(responses, "ml", fineness=2)
    assert coarse.converged
    assert_allclose(theta(coarse), theta(fine), atol=2e-5)


@pytest.mark.parametrize("method", ["ml", "irbmp", "jackknife"])
def test_counts_equal_repeated_rows(method):
    responses = simulate.exam(400, 5, 3).responses
    rows, counts = np.unique(responses, axis=0, return_counts=True)
    table, whole = fit_2pl(rows, method, counts=counts), fit_2pl(responses, method)
    assert_allclose(theta(table), theta(whole), atol=1e-9)
    assert_allclose(table.sandwich_cov, whole.sandwich_cov, atol=1e-9)
    assert table.bic == pytest.approx(np.log(400) * 10 - 2 * whole.loglik)


def test_the_scale_of_sampling_weights_does_not_matter():
    responses, weights = simulate.exam(300, 6, 4).responses, np.linspace(1, 4, 300)
    for method in ("ml", "erbm", "irbmp"):
        one, other = (fit_2pl(responses, method, weights=weights * k) for k in (1, 500))
        assert_allclose(theta(one), theta(other), atol=1e-7)
        assert_allclose(one.cov, other.sandwich_cov, atol=1e-7)


def test_anchors_set_the_scale():
    bank, rng = simulate.item_bank(6, 5), np.random.default_rng(5)
    responses = simulate.responses(rng.normal(0.7, 1.4, 1500), bank, rng)
    anchors = ItemBank(slope=bank.slope[:3], intercept=bank.intercept[:3])
    fit = fit_2pl(responses, "ml", anchors=anchors)

    def logliks(x):
        intercept, slope = np.r_[anchors.intercept, x[:3]], np.r_[anchors.slope, x[3:6]]
        return oracle.two_pl_logliks(responses, np.r_[intercept + slope * x[6], slope * x[7]])

    x = np.r_[fit.bank.intercept[3:], fit.bank.slope[3:], fit.ability_mean, fit.ability_sd]
    j, _ = oracle.two_pl_information(logliks, x, np.ones(1500), np.ones(1500))
    assert np.abs(oracle.derivative(logliks, x).sum(axis=1)).max() < 1e-3
    assert_allclose(
        np.r_[fit.intercept_se[3:], fit.slope_se[3:]],
        np.sqrt(np.diag(np.linalg.inv(j)))[:6],
        rtol=1e-3,
    )
    assert_allclose(x[6:], [0.7, 1.4], atol=0.15)
    assert_array_equal(fit.bank.slope[:3], anchors.slope)


@pytest.mark.parametrize("anchored", [False, True])
def test_bias_reduction_removes_most_of_the_slope_bias(anchored):
    bank, rng = simulate.item_bank(10, 6), np.random.default_rng(6)
    anchors = ItemBank(slope=bank.slope[:3], intercept=bank.intercept[:3]) if anchored else None
    errors = {"ml": [], "erbm": [], "irbm": []}
    for _ in range(1200):
        responses = simulate.responses(rng.normal(size=100), bank, rng)
        for method, found in errors.items():
            if (fit := fit_2pl(responses, method, anchors=anchors, as_is="anchors")).converged:
                found.append((fit.bank.slope - bank.slope)[3 if anchored else 0 :])
    for method in ("erbm", "irbm"):
        assert len(errors[method]) > 1150
        assert abs(np.mean(errors[method])) < 0.3 * np.mean(errors["ml"])


@pytest.mark.parametrize("items", [5, 10, 15])
def test_the_default_converges_in_tiny_samples(items):
    fits = [fit_2pl(simulate.exam(25, items, seed).responses) for seed in range(300)]
    assert np.mean([fit.converged and np.isfinite(fit.slope_se).all() for fit in fits]) >= 0.99
    assert max(np.abs(fit.bank.slope).max() for fit in fits) <= 6.0


def test_runaways_are_never_converged():
    responses = simulate.exam(60, 5, 7).responses
    responses[:, 4] = responses[:, 3]
    for method in ("ml", "erbm", "irbm", "jackknife", "bootstrap"):
        fit = fit_2pl(responses, method)
        assert not fit.converged
        assert "run away" in fit.message
        assert np.isnan(fit.slope_se).all()
    with pytest.raises(InputError, match="did not converge"):
        fastrt.calibrate(responses, response_method="ml")


def test_a_wild_erbm_step_is_not_returned():
    pairs = [
        [fit_2pl(simulate.exam(40, 5, seed).responses, m) for m in ("ml", "erbm")]
        for seed in range(100)
    ]
    assert any("expansion" in erbm.message for _, erbm in pairs)
    for plain, erbm in pairs:
        assert (
            not erbm.converged
            or (np.abs(erbm.bank.slope - plain.bank.slope) < plain.slope_se).all()
        )


def test_jackknife_matches_its_definition_and_bootstrap_is_seeded():
    responses = simulate.exam(150, 4, 11).responses
    left_out = [theta(fit_2pl(np.delete(responses, row, 0), "ml")) for row in range(150)]
    expected = 150 * theta(fit_2pl(responses, "ml")) - 149 * np.mean(left_out, axis=0)
    assert_allclose(theta(fit_2pl(responses, "jackknife")), expected, atol=1e-3)
    responses = simulate.exam(300, 10, 8).responses
    first, again, other = (fit_2pl(responses, "bootstrap", seed=seed) for seed in (1, 1, 2))
    assert first.bank == again.bank != other.bank
    for corrected in (first, fit_2pl(responses, "jackknife", replicates=100)):
        assert_allclose(theta(corrected), theta(fit_2pl(responses, "erbm")), atol=0.08)


def test_rmml_resists_careless_responders():
    exam = simulate.exam(10000, 20, 9, careless=0.1)
    truth = np.r_[exam.bank.intercept, exam.bank.slope]
    robust, plain = (
        np.abs(theta(fit_2pl(exam.responses, m)) - truth).mean() for m in ("rmml", "ml")
    )
    assert robust < 0.6 * plain


def test_sparse_and_dense_agree_in_any_order():
    exam = simulate.exam(800, 12, 10, missing=0.6)
    frame = long(exam).sample(frac=1, random_state=0).assign(at=lambda f: range(len(f)))
    sparse, dense = fit_2pl(fastrt.read(frame, position="at")).bank, fit_2pl(exam.responses).bank
    assert_allclose(sparse.slope, dense.slope[dense.numbers(sparse.names)], atol=1e-8)


def test_unusable_and_miskeyed_items():
    responses = simulate.exam(500, 9, 11).responses
    responses[:, 0], responses[:, 1], responses[:, 2] = 1, 0, np.nan
    responses[:, 3] = 1 - responses[:, 3]
    fit = fit_2pl(responses)
    assert fit.set_aside == {"1": "all right", "2": "all wrong", "3": "no responses"}
    assert fit.bank.slope[3] < 0 < fit.bank.slope[4:].min()
    assert "check the key: '4'" in str(fit)
    assert_allclose(np.sqrt(np.diag(fit.cov)), np.r_[fit.intercept_se, fit.slope_se])
    assert np.nansum(fit_2pl(1 - responses).bank.slope) > 0
    gradient = np.array([-1, -fit.bank.difficulty[5]]) / fit.bank.slope[5]
    block = fit.cov[np.ix_([5, 14], [5, 14])]
    assert fit.difficulty_se[5] == pytest.approx(np.sqrt(gradient @ block @ gradient))


def test_long_tests_fit_by_ml_alone(monkeypatch):
    with pytest.raises(InputError, match="at most 600 items"):
        fit_2pl(simulate.exam(20, 601, 0).responses, "irbm")
    responses = simulate.exam(2000, 60, 12).responses
    exact = fit_2pl(responses)
    monkeypatch.setattr(likelihoods, "MOST_PARAMETERS", 10)
    rough = fit_2pl(responses)
    assert rough.cov is None
    assert_allclose(theta(rough), theta(exact), atol=2e-5)
    assert_allclose(
        [rough.slope_se, rough.intercept_se], [exact.slope_se, exact.intercept_se], rtol=0.08
    )
    responses[:, 0] = np.nan
    responses[np.argsort(responses[:, 1:].sum(axis=1))[[0, 1, -1, -2]], 0] = [0, 0, 1, 1]
    assert fit_2pl(responses).shrunk == ["1"]


def test_bad_input():
    responses = simulate.exam(50, 4, 13).responses
    assert (
        fit_2pl(pd.DataFrame(responses == 1, columns=list("1234"))).bank == fit_2pl(responses).bank
    )
    for code in (2, 9, 0.5, -1):
        wrong = responses.copy()
        wrong[7, 2] = code
        for form in (wrong, np.asfortranarray(wrong)):
            with pytest.raises(InputError, match=f"Row 8, item '3'.*also has {code}.*missing"):
                fit_2pl(form)
    with pytest.raises(InputError, match="three usable items"):
        fit_2pl(responses[:, :2])
    with pytest.raises(InputError, match="Too few persons"):
        fit_2pl(simulate.exam(6, 20, 0).responses, "irbm")
    with pytest.raises(InputError, match="counts must be whole"):
        fit_2pl(responses, counts=np.full(50, 1.5))


def test_the_unit_of_sampling_weights_does_not_decide_between_models():
    responses, weights = simulate.exam(400, 8, 21).responses, np.linspace(0.5, 1.5, 400)
    plain, scaled = (fit_2pl(responses, "ml", weights=weights * unit) for unit in (1, 40))
    assert scaled.loglik == pytest.approx(40 * plain.loglik)
    assert (scaled.aic, scaled.bic) == pytest.approx((plain.aic, plain.bic))
    assert f"AIC {plain.aic:,.1f}" in scaled.message
