import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same, read_scores
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastrt
from fastrt import InputError, ItemBank, simulate

STORED = Path(__file__).parent / "data" / "bank_v1.json"
RULED = STORED.with_name("bank_v2.json")


@given(st.lists(st.text(), min_size=1, max_size=6, unique=True), st.data())
def test_round_trips_exactly(tmp_path, names, data):
    alpha, beta = (
        data.draw(st.lists(st.floats(1e-5, 99), min_size=len(names), max_size=len(names)))
        for _ in "ab"
    )
    ItemBank(names=names, alpha=alpha, beta=beta).save(tmp_path / "bank.json")
    loaded = ItemBank.load(tmp_path / "bank.json")
    assert (loaded.names, list(loaded.alpha), list(loaded.beta), loaded.slope) == (
        names,
        alpha,
        beta,
        None,
    )


def test_format_version_1_opens_whole():
    bank = ItemBank.load(STORED)
    stored, migrated = json.loads(STORED.read_text()), json.loads(bank.to_json())
    for key in ("notes", "speed_sd", "time_method", "nulls"):
        assert migrated[key] == stored[key]
    for old, new in zip(stored["items"], migrated["items"], strict=True):
        steps = {"steps": [old.pop("intercept")], "steps_se": [old.pop("intercept_se")]}
        assert new == {**old, **steps, "model": "2pl", "categories": [0, 1]}
    assert bank.population.prior == (0, 1)
    assert not bank.rules.keywords()
    assert np.isnan(bank.slope[0])
    assert bank.nulls.keys() >= {"time_fit", "change", "response_fit"}
    assert pickle.loads(pickle.dumps(bank)) == bank


def test_format_version_2_opens_whole_and_gives_the_recorded_scores():
    bank = ItemBank.load(RULED)
    stored, again = json.loads(RULED.read_text()), json.loads(bank.to_json())
    # A population is written with the defaults of the fields that the stored one leaves out.
    assert stored.pop("population").items() <= again.pop("population").items()
    assert again == stored
    assert set(bank.models) == {"2pl", "3pl", "graded", "partial"}
    assert (bank.unscored, bank.scale, bank.omits) == (["pilot"], (100, 500), "wrong")
    assert (bank.cuts, bank.key["choice2"]) == (
        {"fail": None, "pass": 470, "merit": 590},
        ["B", "D"],
    )
    assert pickle.loads(pickle.dumps(bank)) == bank
    found = fastrt.score(RULED.with_name("bank_v2_sample.csv"), bank).to_pandas()
    assert_same(found, read_scores(RULED.with_name("bank_v2_scores.csv")), 1e-4)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"unscored": ["absent"]}, "lacks the unscored items 'absent'"),
        ({"scale": {"slope": -1, "intercept": 0}}, "slope must be positive"),
        ({"scale": {"slope": "100", "intercept": 0}}, "a slope and an intercept"),
        ({"scale": None}, "which nobody has"),
        ({"cuts": [{"level": "a", "from": 500}, {"level": "b", "from": 400}]}, "out of order"),
        ({"cuts": [{"level": "a", "from": 400}, {"level": "a", "from": 500}]}, "named twice"),
        ({"key": {"choice1": []}}, "no right answer for item 'choice1'"),
        ({"omits": "right"}, "omits must be"),
        ({"cut": []}, "damaged"),
    ],
)
def test_rules_are_checked_on_loading(folder, rules, message):
    document = json.loads(RULED.read_text())
    Path("bank.json").write_text(json.dumps(document | {"rules": document["rules"] | rules}))
    with pytest.raises(InputError, match=message):
        ItemBank.load("bank.json")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda _: "[1, 2]", "not an item bank"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 3'), "newer"),
        (lambda text: text.replace('"time_unit": "s"', '"time_unit": "ms"'), "time_unit"),
        (lambda text: text.replace('"alpha": ', '"alpha": -', 1), "alpha must lie"),
        (lambda text: text.replace('"beta"', '"bet"', 1), "damaged"),
        (lambda text: text.replace('"persons": ', '"persons": -', 1), "out of range"),
    ],
)
def test_damaged_files(folder, damage, message):
    Path("bank.json").write_text(damage(STORED.read_text()))
    with pytest.raises(InputError, match=message):
        ItemBank.load("bank.json")


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"alpha": [1]},
        {"alpha": [1, 2], "beta": [1]},
        {"alpha": [0], "beta": [1]},
        {"slope": [np.nan], "intercept": [1]},
        {"slope": ["x"], "intercept": [1]},
        {"names": ["a", "a"], "slope": [1, 1], "intercept": [1, 1]},
    ],
)
def test_bad_parameters(fields):
    with pytest.raises(InputError):
        ItemBank(**fields)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize(("style", "scaling"), [("fastrt", 1), ("mirt", 1), ("irt", 1.7)])
def test_tables_round_trip(folder, ending, style, scaling):
    bank = ItemBank.load(STORED)
    bank.to_table(f"items.{ending}", style, scaling)
    back = ItemBank.from_table(f"items.{ending}", scaling)
    assert back.names == bank.names
    for field in ("alpha", "beta", "slope", "intercept"):
        assert_allclose(getattr(back, field), getattr(bank, field), rtol=1e-14)


def test_tables_from_mirt(folder):
    Path("coef.csv").write_text('"","a1","d","g","u"\n"Q1",1.5,-0.3,0,1\n"Q2",0.8,1,0,1\n')
    bank = ItemBank.from_table("coef.csv")
    assert (bank.names, list(bank.slope), list(bank.intercept)) == (
        ["Q1", "Q2"],
        [1.5, 0.8],
        [-0.3, 1],
    )
    probit = ItemBank.from_table(pd.DataFrame({"a": [1.0], "b": [0.5]}, index=["Q1"]), 1.7)
    assert (probit.names, probit.slope[0], probit.difficulty[0]) == (["Q1"], 1.7, 0.5)


def test_names_match_in_another_case_only_if_unambiguous():
    assert_array_equal(
        ItemBank(names=["q1", "Ab", "aB"], alpha=[1] * 3, beta=[1] * 3).numbers(["Q1", "aB", "x"]),
        [0, 2, -1],
    )
    assert_array_equal(
        ItemBank(names=["Ab", "aB"], alpha=[1] * 2, beta=[1] * 2).numbers(["ab"]), [-1]
    )


def test_every_result_is_a_table():
    data = simulate.exam(80, 6, 0).data
    data = fastrt.Data.from_arrays(data.times, data.responses, persons=["<b>", *range(79)])
    bank = fastrt.calibrate(data)
    by_item = [bank, fastrt.fit_lognormal(data), fastrt.fit_2pl(data)]
    by_person = [
        call(data, bank)
        for call in (fastrt.estimate_speed, fastrt.estimate_ability, fastrt.screen, fastrt.score)
    ]
    for result in by_item + by_person:
        rows = 80 if result in by_person else 6
        assert len(result.to_pandas()) == len(result.to_polars()) == len(result.to_arrow()) == rows
        assert len(repr(result).splitlines()) < 20
        assert "<table>" in result._repr_html_()
        assert "<b>" not in result._repr_html_()


@pytest.mark.parametrize(
    "change",
    [
        lambda bank: setattr(bank, "slope", bank.slope * 2),
        lambda bank: setattr(bank, "speed_sd", 1),
        lambda bank: delattr(bank, "alpha"),
        lambda bank: bank.names.reverse(),
        lambda bank: bank.names.__setitem__(0, "x"),
        lambda bank: bank.notes.append("x"),
        lambda bank: bank.nulls.clear(),
        lambda bank: bank.nulls["change"].pop(),
    ],
)
def test_a_bank_cannot_be_changed(change):
    bank = ItemBank.load(STORED)
    with pytest.raises((AttributeError, TypeError), match="replace"):
        change(bank)
    with pytest.raises(ValueError, match="read-only"):
        bank.slope[1] = 5
    assert bank == ItemBank.load(STORED)
    assert pickle.loads(pickle.dumps((bank.names, bank.nulls))) == (bank.names, bank.nulls)


def test_simulated_speeds_may_all_be_equal():
    assert not simulate.exam(20, simulate.item_bank(3, speed_sd=0)).tau.any()
