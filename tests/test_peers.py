"""R's mirt, lavaan and aberrance on simulated samples. `scripts/peer_values.py` has the cases."""

import json

import numpy as np
import oracle
import pytest
from conftest import ROOT
from numpy.testing import assert_allclose, assert_array_equal

from fastrt import ItemBank, estimate_ability, fit_2pl, fit_lognormal, screen

FOLDER = ROOT / "tests" / "data" / "peers"
CASES = {file.stem: json.loads(file.read_text()) for file in sorted(FOLDER.glob("*.json"))}
# By mirt's item type: the function that fits it, and the bank's field for each parameter.
MODELS = {"2PL": (fit_2pl, {"a1": "slope", "d": "intercept"})}


def cases_of(peer):
    cases = [pytest.param(case, id=name) for name, case in CASES.items() if case["peer"] == peer]
    assert cases
    return pytest.mark.parametrize("case", cases)


def sample(case):
    return np.loadtxt(FOLDER / f"{case['sample']}.csv", delimiter=",")


def bank_of(case, parameters):
    _, fields = MODELS[case["itemtype"]]
    return ItemBank(**{field: parameters[name] for name, field in fields.items()})


@cases_of("mirt")
def test_calibration_matches_mirt(case):
    fit_model, fields = MODELS[case["itemtype"]]
    anchors = bank_of(case, case["anchors"]) if "anchors" in case else None
    fit = fit_model(sample(case), method="ml", counts=case.get("counts"), anchors=anchors)
    assert fit.converged
    assert fit.loglik == pytest.approx(case["loglik"], abs=1e-4)
    assert fit.ability_mean == pytest.approx(case["trait"]["MEAN_1"], abs=1e-4)
    assert fit.ability_sd**2 == pytest.approx(case["trait"]["COV_11"], abs=1e-4)
    free = slice(0 if anchors is None else len(anchors), None)
    for name, field in fields.items():
        assert_allclose(getattr(fit.bank, field), case["items"][name], atol=1e-4)
        errors = getattr(fit.bank, f"{field}_se")
        assert_allclose(errors[free], case["errors"][name][free], atol=1e-4)


def test_sampling_weights_give_the_estimates_of_mirt():
    case = CASES["2pl_weighted"]
    bank = fit_2pl(sample(case), "ml", weights=np.array(case["counts"]) / 7).bank
    assert_allclose(bank.slope, case["items"]["a1"], atol=1e-4)
    assert_allclose(bank.intercept, case["items"]["d"], atol=1e-4)


@cases_of("mirt")
@pytest.mark.parametrize("method", ["EAP", "MAP", "WLE"])
def test_abilities_match_mirt(case, method):
    expected = case["abilities"][method]
    responses = sample(case)[: len(expected["theta"])]
    found = estimate_ability(responses, bank_of(case, case["items"]), method.lower())
    assert_allclose(found.theta, expected["theta"], atol=1e-4)
    # For WLE, mirt gives another standard error than 1/√information.
    if method != "WLE":
        assert_allclose(found.se, expected["se"], atol=1e-4)


@cases_of("lavaan")
def test_calibration_matches_lavaan(case):
    fit = fit_lognormal(sample(case))
    bank = fit.bank
    assert fit.loglik == pytest.approx(case["loglik"], abs=1e-4)
    assert fit.speed_sd**2 == pytest.approx(case["speed_variance"], abs=1e-5)
    assert_allclose(bank.beta, case["intercept"], atol=1e-5)
    assert_allclose(bank.alpha**-2, case["variance"], atol=1e-5)
    assert_allclose(bank.beta_se, case["intercept_se"], atol=1e-5)
    assert_allclose(2 * bank.alpha_se / bank.alpha**3, case["variance_se"], atol=1e-5)


@cases_of("aberrance_times")
def test_screening_of_times_matches_aberrance(case):
    bank = ItemBank(alpha=case["alpha"], beta=case["beta"])
    found = screen(sample(case), bank, compromised=case["compromised"], model_nulls=True)
    for name in ("time_fit", "preknowledge", "change"):
        assert_allclose(getattr(found, name), case[name], atol=1e-6)
    assert_array_equal(found.change_point, case["change_point"])


@cases_of("aberrance_responses")
def test_response_fit_matches_aberrance(case):
    """aberrance takes any ability for ML's, so it lacks Snijders's term for Warm's correction."""
    slope, intercept = np.array(case["slope"]), np.array(case["intercept"])
    found = screen(sample(case), ItemBank(slope=slope, intercept=intercept), model_nulls=True)
    terms = [oracle.lz_star_parts(theta, slope, intercept).warm for theta in case["theta"]]
    assert_allclose(found.response_fit, np.add(case["lz_star"], terms), atol=1e-4)
