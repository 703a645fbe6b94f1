"""The default estimator of the 2PL: its choice of method, its prior, and drifted anchors."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import fastrt
from fastrt import Data, InputError, ItemBank, fit_2pl, fit_lognormal, simulate
from fastrt.estimation.sample import Sample
from fastrt.irt.coding import Coding
from fastrt.irt.default import estimate_default
from fastrt.irt.problem import Problem, Request


def targeted(persons=3000, pool=120, length=15):
    """Each person gets the items most informative at a first guess, as in an adaptive test."""
    rng = np.random.default_rng(0)
    slope, difficulty = rng.lognormal(0.2, 0.3, pool), rng.normal(size=pool)
    bank, theta = ItemBank(slope=slope, intercept=-slope * difficulty), rng.normal(size=persons)
    responses = simulate.responses(theta, bank, rng)
    guess = responses[:, :6].sum(axis=1, keepdims=True) / 1.5 - 2
    chance = expit(slope * (guess - difficulty))
    appeal = slope**2 * chance * (1 - chance) * rng.lognormal(0, 0.3, chance.shape)
    appeal[:, :6] = np.inf
    responses[appeal < np.sort(appeal)[:, [-length]]] = np.nan
    return responses, bank, theta


@pytest.mark.parametrize(("persons", "method"), [(80, "irbmp"), (1000, "irbmp"), (5000, "ml")])
def test_the_correction_is_made_where_it_matters(persons, method):
    responses = simulate.exam(persons, 10, 1).responses
    fit = fit_2pl(responses)
    assert (fit.method, fit.shrunk) == (method, [])
    named = fit_2pl(responses, method)
    assert fit.message == named.message
    # A named method climbs in compiled code, and stops at a slightly different point.
    for field in ("slope", "intercept", "slope_se", "intercept_se"):
        assert getattr(fit.bank, field) == pytest.approx(getattr(named.bank, field), abs=1e-6)


@pytest.mark.parametrize(
    ("persons", "items"), [(12, 10), (25, 40), (20, 120), (60, 700), (300, 900)]
)
def test_long_tests_in_small_samples_get_sensible_slopes(persons, items):
    for seed in range(4):
        exam = simulate.exam(persons, items, seed)
        fit = fit_2pl(exam.responses)
        assert fit.converged
        assert not fit.set_aside
        assert np.abs(fit.bank.slope).max() <= 6
        assert np.sqrt(np.mean((fit.bank.slope - exam.bank.slope) ** 2)) < 1.1
        assert np.mean(fit.bank.slope - exam.bank.slope) == pytest.approx(0, abs=2.5 / persons**0.5)


def test_shrunk_items_are_at_the_posterior_mode_with_its_standard_errors():
    responses = simulate.exam(4000, 6, 2).responses
    responses[6:, 0], responses[:6, 0], responses[15:, 1] = np.nan, 1, np.nan
    fit = fit_2pl(responses)
    assert (fit.method, fit.shrunk, fit.set_aside) == ("map", ["1", "2"], {})
    assert "shrunk towards the other items: '1', '2'" in fit.message
    request = Request(
        Sample(responses, "responses"), Coding(["2pl"] * 6, [(0, 1)] * 6), {}, None, 1.0
    )
    prior = estimate_default(Problem(request, {}, shrinking=True)).objective.prior
    centre, precision = (own.reshape(6, 2).T[::-1].ravel() for own in prior)
    assert_array_equal(np.flatnonzero(precision), [0, 1, 6, 7])
    assert centre[6] == pytest.approx(fit.bank.slope[2:].mean(), abs=0.2)

    rows, counts = np.unique(np.nan_to_num(responses, nan=9), axis=0, return_counts=True)

    def logliks(x):
        return oracle.two_pl_logliks(np.where(rows == 9, np.nan, rows), x)

    x = np.r_[fit.bank.intercept, fit.bank.slope]
    assert_allclose(oracle.derivative(logliks, x) @ counts, precision * (x - centre), atol=1e-3)
    assert fit.loglik == pytest.approx(logliks(x) @ counts, abs=1e-4)
    j, _ = oracle.two_pl_information(logliks, x, counts, np.ones(len(rows)))
    assert_allclose(fit.cov, np.linalg.inv(j + np.diag(precision)), atol=1e-3)
    assert_allclose(fit.bank.slope[2:], fit_2pl(responses[:, 2:], "ml").bank.slope, atol=0.01)
    weighted = fit_2pl(responses, weights=np.full(4000, 40.0))
    assert_allclose(weighted.bank.slope, fit.bank.slope, atol=1e-6)
    assert_allclose(weighted.slope_se, fit.slope_se, rtol=0.15)


def test_an_adaptive_test_is_scored_on_every_answer():
    responses, truth, theta = targeted()
    for method in ("rmml", "auto"):
        fit = fit_2pl(responses, method)
        assert fit.converged
        assert set(fit.set_aside.values()) <= {"no responses"}
        assert len(fit.shrunk) > 10
    own, best = (fastrt.estimate_ability(responses, bank).theta for bank in (fit.bank, truth))
    assert np.std(own - theta) < 1.03 * np.std(best - theta)
    with pytest.raises(InputError, match="default method shrinks"):
        fit_2pl(responses, "irbmp")


def test_a_step_function_does_not_define_the_scale():
    responses = simulate.exam(3000, 20, 1).responses
    responses[:, 0] = responses[:, 1:].sum(axis=1) > 9
    fit = fit_2pl(responses)
    assert list(fit.set_aside) == ["1"]
    assert_allclose(fit.bank.slope[1:], fit_2pl(responses[:, 1:]).bank.slope)


def test_five_answers_an_item_still_rank_persons():
    rng = np.random.default_rng(3)
    responses = simulate.exam(200, 200, 3).responses
    responses[rng.random((200, 200)).argsort(axis=1) >= 5] = np.nan
    theta = fastrt.estimate_ability(responses, fit_2pl(responses).bank).theta
    assert np.corrcoef(theta, np.nanmean(responses, axis=1))[0, 1] > 0.9


def test_keys_are_doubted_only_on_clear_evidence():
    bank, rng = simulate.item_bank(60, 4), np.random.default_rng(4)
    bank = bank.replace(slope=np.r_[np.zeros(20), bank.slope[20:]])
    fit = fit_2pl(simulate.responses(rng.normal(size=100), bank, rng))
    assert (fit.bank.slope < 0).sum() > 5
    assert "key" not in fit.message
    responses = simulate.responses(rng.normal(size=500), bank, rng)
    responses[:, 30] = (1 - responses[:, 30]) * (rng.random(500) < 0.5)
    assert "check the key: '31'." in fit_2pl(responses).message


def sitting(kind, anchors, drifted, persons=1000, seed=0):
    """An abler and faster cohort, on whom the first anchors became easier and quicker."""
    truth, rng = simulate.item_bank(anchors + 10, seed), np.random.default_rng(seed)
    moved = np.arange(len(truth)) < drifted
    now = truth.replace(intercept=truth.intercept + 1.5 * moved, beta=truth.beta - 0.4 * moved)
    if kind == "times":
        data = Data.from_arrays(simulate.times(rng.normal(0.2, 0.3, persons), now, rng))
    else:
        theta = rng.normal(0.5, 1.2, persons)
        data = Data.from_arrays(responses=simulate.responses(theta, now, rng))
    fields = ("alpha", "beta", "slope", "intercept")
    return data, now, ItemBank(**{field: getattr(truth, field)[:anchors] for field in fields})


MODELS = [("responses", fit_2pl, "intercept", 0.15), ("times", fit_lognormal, "beta", 0.02)]


@pytest.mark.parametrize(("kind", "fitter", "field", "tolerance"), MODELS)
def test_drifted_anchors_are_freed_and_named(kind, fitter, field, tolerance):
    data, now, anchors = sitting(kind, 15, 5)
    fit = fitter(data, anchors=anchors)
    assert fit.freed == ["1", "2", "3", "4", "5"]
    assert "afresh: '1', '2', '3', '4', '5'." in str(fastrt.calibrate(data, anchors=anchors))
    assert abs((getattr(fit.bank, field) - getattr(now, field))[15:].mean()) < tolerance
    kept = fitter(data, anchors=anchors, as_is="anchors")
    assert_array_equal(getattr(kept.bank, field)[:15], getattr(anchors, field))
    assert abs((getattr(kept.bank, field) - getattr(now, field))[15:].mean()) > 2 * tolerance
    vague = anchors.replace(**{f"{field}_se": np.ones(15)})
    assert fitter(data, anchors=vague).freed == []
    for count, drifted in ((2, 1), (3, 1), (10, 5)):
        data, _, anchors = sitting(kind, count, drifted)
        with pytest.raises(InputError, match=r"no clear majority.*--as-is anchors"):
            fitter(data, anchors=anchors)


@pytest.mark.parametrize(("kind", "fitter"), [model[:2] for model in MODELS])
def test_sound_anchors_stay(kind, fitter):
    freed = 0
    for seed in range(120):
        data, _, anchors = sitting(kind, 12, 0, (30, 150, 2000)[seed % 3], seed)
        freed += len(fitter(data, anchors=anchors).freed)
    assert freed <= 2


def test_an_anchor_with_a_reversed_key_is_freed():
    data, _, anchors = sitting("responses", 8, 0)
    responses = np.asarray(data.responses).copy()
    responses[:, 2] = 1 - responses[:, 2]
    fit = fit_2pl(responses, anchors=anchors)
    assert fit.freed == ["3"]
    assert "check the key: '3'" in fit.message
