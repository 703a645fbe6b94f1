"""Chosen options, omits, the persons' columns, and item analysis."""

import numpy as np
import pandas as pd
import pytest

import fastrt
from fastrt import Data, InputError, read
from fastrt.io import delimited
from fastrt.item_checks import item_analysis

ITEMS = [f"Q{item}" for item in range(1, 13)]
KEY = dict(zip(ITEMS, "ABCD" * 3, strict=True))


def sitting(persons=400, seed=0, blank=0.03):
    """Letters, and the scores that they stand for."""
    rng = np.random.default_rng(seed)
    logits = 1.5 * rng.normal(size=(persons, 1)) + np.linspace(-1, 1, 12)
    right = rng.logistic(size=logits.shape) < logits
    options = (np.arange(12) + np.where(right, 0, rng.integers(1, 4, right.shape))) % 4
    gone = rng.random(right.shape) < blank
    letters = pd.DataFrame(np.array(list("ABCD"))[options], columns=ITEMS).mask(gone)
    letters.insert(0, "id", [f"p{row}" for row in range(persons)])
    return letters, np.where(gone, np.nan, right)


def as_long(wide, *own):
    return wide.melt(["id", *own], var_name="item", value_name="resp")


def same(data, scores):
    np.testing.assert_array_equal(np.asarray(data.responses), scores)
    assert data.responses.values.flags.c_contiguous  # as the kernels assume


@pytest.fixture
def pieces(monkeypatch):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 2000)


@pytest.mark.parametrize("long", [False, True])
def test_letters_are_scored_in_any_number_of_pieces(tmp_path, pieces, long):
    letters, scores = sitting()
    typed = letters.assign(Q1=" " + letters.Q1.str.lower())
    (as_long(typed) if long else typed).to_csv(tmp_path / "a.csv", index=False)
    data = read(tmp_path / "a.csv", key=KEY).take(np.arange(5, 400))
    same(data, scores[5:])
    chosen = np.array(data.choices.labels)[data.choices.cells.values]
    assert (chosen == letters[ITEMS].fillna("").to_numpy()[5:]).all()


@pytest.mark.parametrize(
    "text",
    [
        'item,key\na,"1,3"\nb,b\nc,scored\n',
        "Question;Topic;Correct answer\nA;x;3.0 | 1e+00\nB;y; B\nC;z;Scored\n",
        "a,b,c\n1|3,B,scored\n",
    ],
)
def test_forms_of_a_key(tmp_path, text):
    (tmp_path / "key.csv").write_text(text)
    frame = pd.DataFrame({"a": [1.0, 2, 3, None], "b": list("BbAC"), "c": [0, 2, 1, 1]})
    for key in (tmp_path / "key.csv", {"a": [1, 3], "b": "b", "c": "scored"}):
        data = read(frame, responses="*", key=key)
        same(data, [[1, 1, 0], [0, 1, 2], [1, 0, 1], [np.nan, 0, 1]])
        same(read(frame, responses="*", key=data.key), np.asarray(data.responses))


def test_a_key_gives_the_results_of_scores():
    letters, scores = sitting()
    data = read(letters, key=KEY)
    keyed, plain = fastrt.fit_irt(data).bank, fastrt.fit_irt(scores).bank
    np.testing.assert_allclose(keyed.slope, plain.slope)
    abilities = fastrt.estimate_ability(data, keyed), fastrt.estimate_ability(scores, plain)
    np.testing.assert_allclose(*(ability.theta for ability in abilities))


def test_bad_keys_and_codes_name_the_item():
    letters, scores = sitting()
    for key, words in [
        ({**KEY, "Q3": ""}, "no answer for 'Q3'"),
        ({**KEY, "Q3": "E"}, "key of item 'Q3' is 'E'"),
        ({**KEY, "Q3": "C|E"}, "key of item 'Q3' is 'E'"),
        ({**KEY, "Q3": "scored"}, "'Q3'.* not a score"),
        (None, "Q1.*--key"),
    ]:
        with pytest.raises(InputError, match=words):
            read(letters, responses="Q*" if key is None else "*", key=key)
    for code in ("*", "9", "X", "omit"):
        coded = letters.fillna(code)
        with pytest.raises(InputError, match=r"Item 'Q1'.*--missing-responses"):
            read(coded, key=KEY)
        same(read(coded, key=KEY, missing_responses=code), scores)
        same(read(coded, key=KEY, as_is="codes"), np.nan_to_num(scores))


def test_a_tiny_sitting_need_not_choose_the_right_answer():
    frame = pd.DataFrame({"a": ["A", "B"], "b": ["A", "A"]})
    same(read(frame, key={"a": "D", "b": "A"}), [[0, 1], [0, 1]])
    for answer in ("Z", 4):
        with pytest.raises(InputError, match="key of item 'a'"):
            read(frame, key={"a": answer, "b": "A"})


def test_omits_in_a_fixed_form_are_wrong_and_counted():
    letters, scores = sitting()
    for source in (letters, as_long(letters)):
        data = read(source, key=KEY, omits="wrong")
        same(data, np.nan_to_num(scores))
        assert f"{np.isnan(scores).sum()} omitted" in repr(data)
        assert "missing" not in repr(data)


def test_another_booklet_is_never_omitted():
    letters, scores = sitting()
    coded, expected = letters.fillna("9"), np.nan_to_num(scores)
    for frame in (letters, coded):
        frame.iloc[:100, 1:5] = None
    expected[:100, :4] = np.nan
    for source in (letters, as_long(letters)):
        with pytest.raises(InputError, match="--omit-codes blank"):
            read(source, key=KEY, omits="wrong")
    same(read(letters, key=KEY, omits="wrong", omit_codes="blank"), np.nan_to_num(expected))
    same(read(coded, key=KEY, omits="wrong", missing_responses=9), expected)
    same(read(coded, key=KEY, omits="wrong", omit_codes=9), expected)
    times = pd.DataFrame(expected + 5, columns=ITEMS).add_prefix("t_")
    same(read(letters.join(times), times="t_*", responses=ITEMS, key=KEY, omits="wrong"), expected)
    rows = as_long(coded).dropna().replace("9", None)
    data = read(rows, key=KEY, omits="wrong")
    order = [int(person[1:]) for person in data.persons]
    same(data, expected[order][:, [ITEMS.index(item) for item in data.items]])


def test_an_omitted_rating_gets_the_omit_score():
    ratings = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (60, 3)), dtype=float)
    ratings.iloc[0, 0] = None
    assert np.asarray(read(ratings, responses="*", omits="wrong").responses)[0, 0] == 1
    with pytest.raises(InputError, match="--omit-score"):
        read(ratings[:3], responses="*", omits="wrong")
    assert read(ratings[:3], responses="*", omits="wrong", omit_score=0).responses.values.min() == 0


@pytest.mark.parametrize("long", [False, True])
def test_persons_columns(tmp_path, pieces, long):
    letters, _ = sitting()
    ages, late = np.arange(400) / 4, ["1"] * 399 + ["x"]
    wide = letters.assign(zip="007", site=["01", None] * 200, age=ages, late=late)
    (as_long(wide, "zip", "site", "age", "late") if long else wide).to_csv(tmp_path / "a.csv")
    options = {"keep": "zip", "group": "site", "covariates": ["age", "late"], "person": "id"}
    data = read(tmp_path / "a.csv", key=KEY, responses="resp" if long else "*", **options)
    assert data.items == ITEMS
    data = Data.stack([data.take(np.arange(7)), data.take(np.arange(7, 400))])
    assert data.kept["zip"].to_pylist() == ["007"] * 400
    assert data.group.to_pylist() == ["01", None] * 200
    assert data.covariates["late"].to_pylist() == late
    assert (data.covariates["age"] == ages).all()


def test_a_person_has_one_value():
    with pytest.raises(InputError, match="'p0' has '0' and '3'"):
        read(as_long(sitting(3)[0]).assign(row=range(36)), key=KEY, keep="row")


def test_arrays_take_groups_and_covariates():
    frame = pd.DataFrame({"age": [1.5, None], "sex": ["f", None]})
    data = Data.from_arrays(np.ones((2, 2)), group=[1.0, np.nan], covariates=frame)
    assert data.group.to_pylist() == ["1", None]
    assert data.covariates["sex"].to_pylist() == ["f", None]
    np.testing.assert_array_equal(data.covariates["age"], [1.5, np.nan])
    with pytest.raises(InputError, match="each of the 2 rows"):
        Data.from_arrays(np.ones((2, 2)), group=[1])


def test_dask_partitions_are_judged_together():
    dask = pytest.importorskip("dask.dataframe")
    letters, scores = sitting()
    found = item_analysis(dask.from_pandas(letters, 3), key=KEY, omits="wrong")
    np.testing.assert_allclose(found.difficulty, np.nan_to_num(scores).mean(axis=0))


def test_analysis_agrees_with_the_definitions(tmp_path, pieces):
    letters, scores = sitting(blank=0)
    rng = np.random.default_rng(1)
    times, counts = rng.lognormal(3, 1, scores.shape).round(1), rng.integers(1, 4, 400)
    frame = letters.join(pd.DataFrame(times, columns=ITEMS).add_prefix("t_")).assign(n=counts)
    frame.to_csv(tmp_path / "a.csv", index=False)
    found = item_analysis(tmp_path / "a.csv", responses=ITEMS, times="t_*", counts="n", key=KEY)
    scores, times, first = (np.repeat(a, counts, 0) for a in (scores, times, letters.Q1.tolist()))
    rests = scores.sum(axis=1, keepdims=True) - scores
    np.testing.assert_allclose(found.difficulty, scores.mean(axis=0))
    np.testing.assert_allclose(found.item_rest, np.corrcoef(scores.T, rests.T).diagonal(12))
    np.testing.assert_allclose(found.median_time, np.median(times, axis=0))
    alpha = 12 / 11 * (1 - scores.var(axis=0).sum() / scores.sum(axis=1).var())
    assert found.alpha == pytest.approx(alpha)
    assert found.reliability == pytest.approx(alpha, abs=0.04)
    row = found.distractors.to_pandas().iloc[1]
    assert (row["item"], row.option, row.keyed) == ("Q1", "B", False)
    assert row.share == pytest.approx(np.mean(first == "B"))
    assert row.mean_rest == pytest.approx(rests[first == "B", 0].mean() / 11)
    assert row.correlation == pytest.approx(np.corrcoef(first == "B", rests[:, 0])[0, 1])


def test_alpha_with_missing_answers():
    letters, scores = sitting(blank=0.6)
    covariances = pd.DataFrame(scores).cov().to_numpy()
    alpha = 12 / 11 * (1 - covariances.trace() / covariances.sum())
    assert item_analysis(scores).alpha == pytest.approx(alpha)
    assert item_analysis(as_long(letters).dropna(), key=KEY).alpha == pytest.approx(alpha)
    scores[:200, 0] = scores[200:, 1] = np.nan
    found = item_analysis(scores)
    assert found.alpha is None
    assert "never answered together" in repr(found)


def test_only_a_wrong_key_gets_a_proposal():
    bank = fastrt.fit_irt(read(sitting()[0], key=KEY)).bank
    for seed in range(10):
        letters = sitting(30 + 50 * seed, seed)[0]
        assert not any(item_analysis(letters, bank, key=KEY).proposed_key)
    found = item_analysis(letters, bank, key={**KEY, "Q5": "C"})
    assert list(found.proposed_key) == [None] * 4 + ["A"] + [None] * 7


def test_an_array_marked_by_a_banks_key_keeps_its_options():
    options = np.random.default_rng(9).integers(1, 5, (60, 12))
    options[::2, :8] = 1
    bank = fastrt.simulate.item_bank(12, 9).replace(key={str(item + 1): "1" for item in range(12)})
    found = fastrt.investigate(options, bank, as_is="key", leak_search=False)
    assert "compared the chosen options" in str(found)
