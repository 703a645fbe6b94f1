"""R's mirt, lavaan and aberrance on simulated samples. `scripts/peer_values.py` has the cases."""

import json

import numpy as np
import oracle
import pandas as pd
import pytest
from conftest import ROOT
from numpy.testing import assert_allclose, assert_array_equal

from fastrt import ItemBank, estimate_ability, fit_2pl, fit_irt, fit_lognormal, screen

FOLDER = ROOT / "tests" / "data" / "peers"
CASES = {file.stem: json.loads(file.read_text()) for file in sorted(FOLDER.glob("*.json"))}
MODELS = {"Rasch": "rasch", "2PL": "2pl", "3PL": "3pl", "graded": "graded", "gpcm": "partial"}


def cases_of(peer):
    cases = [pytest.param(case, id=name) for name, case in CASES.items() if case["peer"] == peer]
    assert cases
    return pytest.mark.parametrize("case", cases)


def sample(case):
    return np.loadtxt(FOLDER / f"{case['sample']}.csv", delimiter=",")


def models_of(case):
    return [MODELS[own] for own in np.resize(case["itemtype"], len(case["errors"]))]


def bank_of(case):
    """From the table that mirt's coef() gives."""
    trait = {"means": case["trait"]["MEAN_1"], "F1": case["trait"]["COV_11"]}
    return ItemBank.from_table(pd.DataFrame(case["items"] | trait))


def errors_in_mirts_names(bank, item):
    steps, guessing = bank.steps_se[item], bank.guessing[item]
    found = {"a1": bank.slope_se[item], "d": steps[0]}
    if guessing:
        found["logit(g)"] = bank.guessing_se[item] / (guessing * (1 - guessing))
    return found | {f"d{number}": step for number, step in enumerate(steps, 1)}


@cases_of("mirt")
def test_calibration_matches_mirt(case):
    anchors = ItemBank.from_table(pd.DataFrame(case["anchors"])) if "anchors" in case else None
    models = dict(enumerate(models_of(case), 1))
    fit = fit_irt(sample(case), models, "ml", counts=case.get("counts"), anchors=anchors)
    assert fit.converged
    assert fit.loglik == pytest.approx(case["loglik"], abs=1e-4)
    assert fit.ability_mean == pytest.approx(case["trait"]["MEAN_1"], abs=1e-4)
    assert fit.ability_sd**2 == pytest.approx(case["trait"]["COV_11"], abs=1e-4)
    bank, expected = fit.bank, bank_of(case)
    assert bank.models == expected.models
    close = 1e-3 if "3pl" in bank.models else 1e-4  # The 3PL's likelihood is flat at its top.
    for field in ("slope", "steps", "guessing"):
        assert_allclose(getattr(bank, field), getattr(expected, field), atol=close)
    for item in range(0 if anchors is None else len(anchors), len(bank)):
        found = errors_in_mirts_names(bank, item)
        assert case["errors"][item]
        for name, error in case["errors"][item].items():
            assert found[name] == pytest.approx(error, abs=close)


@cases_of("mirt")
@pytest.mark.parametrize(("style", "part"), [("mirt", "items"), ("irt", "irt_items")])
def test_tables_are_those_of_mirt(folder, case, style, part):
    bank, table = bank_of(case), pd.DataFrame(case[part]).astype(float)
    back = ItemBank.from_table(table.assign(model=models_of(case), ability_sd=1))
    assert_allclose(back.steps, bank.steps, atol=1e-6)
    bank.to_table("t.csv", style)
    written = pd.read_csv("t.csv")
    for name in set(table) - {"u"} - (set() if "3pl" in bank.models else {"g"}):
        assert_allclose(written[name], table[name], atol=1e-6)


def test_sampling_weights_give_the_estimates_of_mirt():
    case = CASES["2pl_weighted"]
    bank = fit_2pl(sample(case), "ml", weights=np.array(case["counts"]) / 7).bank
    assert_allclose(bank.slope, case["items"]["a1"], atol=1e-4)
    assert_allclose(bank.intercept, case["items"]["d"], atol=1e-4)


@cases_of("mirt")
@pytest.mark.parametrize("method", ["EAP", "MAP", "WLE"])
def test_abilities_match_mirt(case, method):
    expected, models = case["abilities"][method], set(models_of(case))
    if method == "WLE" and "3pl" in models:
        pytest.skip("mirt takes Jeffreys's prior, which for the 3PL is not Warm's weight")
    responses = sample(case)[: len(expected["theta"])]
    found = estimate_ability(responses, bank_of(case), method.lower())
    assert_allclose(found.theta, expected["theta"], atol=1e-4)
    # For WLE, mirt gives another standard error than 1/√information. For MAP it takes the observed
    # information, which in some families is not the expected one.
    if method == "EAP" or (method == "MAP" and not models & {"3pl", "graded"}):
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
