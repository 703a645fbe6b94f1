import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastrt
from fastrt import ItemBank, estimate_ability, simulate
from fastrt.choices import ABILITY_METHODS


@pytest.mark.parametrize("method", ["eap", "map", "wle"])
def test_matches_mirt(shared, reference, method):
    data, items = (
        fastrt.read(shared / "pisa_wide.csv", responses="y_*"),
        reference["two_pl"]["pisa"],
    )
    found = estimate_ability(
        data, ItemBank(slope=items["slope"], intercept=items["intercept"]), method
    )
    assert_allclose(
        found.theta[:10], reference["ability_pisa_first_10"][method]["theta"], atol=1e-4
    )
    if method != "wle":
        assert_allclose(found.se[:10], reference["ability_pisa_first_10"][method]["se"], atol=1e-4)


@pytest.mark.parametrize(("items", "missing"), [(1, 0), (13, 0), (40, 0.3), (1500, 0)])
def test_eap_matches_a_fine_grid(items, missing):
    exam = simulate.exam(30, items, 1, missing=missing)
    exam.responses[0], exam.responses[1] = 0, 1
    found = estimate_ability(exam.responses, exam.bank)
    assert_allclose(
        (found.theta, found.se),
        oracle.eap(exam.responses, exam.bank.slope, exam.bank.intercept),
        atol=1e-7,
    )


@pytest.mark.parametrize("method", [name for name in ABILITY_METHODS if name not in ("eap", "sum")])
def test_estimates_solve_their_equations(method):
    exam = simulate.exam(200, 25, 2, careless=0.2, missing=0.2)
    found = estimate_ability(exam.responses, exam.bank, method)
    solved = np.flatnonzero(found.status == "ok")
    assert len(solved) > 180
    for row in solved:
        arguments = exam.responses[row], exam.bank.slope, exam.bank.intercept, method
        assert abs(oracle.ability_equation(found.theta[row], *arguments)) < 1e-6


@pytest.mark.parametrize("method", ABILITY_METHODS)
def test_intervals_cover(method):
    exam = simulate.exam(10000, 60, 3)
    found = estimate_ability(exam.responses, exam.bank, method)
    inside = (np.abs(found.theta - exam.theta) < 1.96 * found.se)[found.status == "ok"]
    assert inside.mean() == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("method", ABILITY_METHODS)
def test_extreme_and_empty_rows(method):
    items = 1000 if method == "sum" else 1500  # the most that summed scores take
    bank = simulate.item_bank(items, 4)
    rows = np.array([np.ones(items), np.full(items, np.nan), np.zeros(items), np.arange(items) % 2])
    found = estimate_ability(rows, bank, method)
    finite = method in ("eap", "map", "wle", "sum")
    assert list(found.status) == [
        "ok" if finite else "all_correct",
        "no_responses",
        "ok" if finite else "all_wrong",
        "ok",
    ]
    assert_array_equal(np.isfinite(found.theta), [finite, False, finite, True])
    assert estimate_ability(rows[3], bank, method).theta == found.theta[3]


@pytest.mark.parametrize("method", ["eap", "wle"])
def test_items_set_aside_do_not_count(method):
    exam = simulate.exam(20, 9, 5)
    slope, intercept = exam.bank.slope[1:], exam.bank.intercept[1:]
    gapped = ItemBank(slope=np.r_[np.nan, slope], intercept=np.r_[np.nan, intercept])
    found = estimate_ability(exam.responses, gapped, method)
    expected = estimate_ability(
        exam.responses[:, 1:], ItemBank(slope=slope, intercept=intercept), method
    )
    assert_allclose(found.theta, expected.theta, atol=1e-8)
    assert (found.n_items == 8).all()
