"""A programme's rules: raw and scaled scores, levels, summed scores, and later sittings."""

import itertools
import json
from pathlib import Path

import numpy as np
import oracle_families as naive
import pandas as pd
import pytest
from helpers import assert_same, long, read_scores, wide
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import fastrt
from fastrt import InputError, ItemBank, calibrate, estimate_ability, score, simulate
from fastrt.scoring import conversion_table

MIXED = [
    ("2pl", 1.2, [0.3], 0.0),
    ("3pl", 1.8, [-0.5], 0.2),
    ("graded", 1.5, [1.5, 0.0, -1.2], 0.0),
    ("partial", 0.9, [0.6, -0.3], 0.0),
    ("2pl", 0.7, [-0.8], 0.0),
]
ODD = [*MIXED, ("graded", -1.1, [1.0, -0.7], 0.0), ("2pl", -0.4, [0.1], 0.0)]
CODES = [(0, 1), (0, 1), (1, 2, 3, 4), (0, 1, 3), (0, 1), (1, 2, 5), (0, 1)]
POINTS = [*CODES[:5], (5, 4, 1), (0, 1)]
LINEAR = [MIXED[0], MIXED[3], ("2pl", 2.5, [1.0], 0.0), ("2pl", -0.5, [0.0], 0.0)] * 3
RULES = {"scale": (100, 500), "cuts": {"pass": 470, "merit": 590}}
EDGES = np.array([-np.inf, -0.3, 0.9, np.inf])
THETA = np.arange(-8, 8, 0.004) + 0.002  # with the cuts between nodes


def bank_of(items, **more):
    models, slope, steps, guessing = zip(*items, strict=True)
    padded = [[*own, *[np.nan] * (max(map(len, steps)) - len(own))] for own in steps]
    return ItemBank(models=models, slope=slope, steps=padded, guessing=guessing, **more)


def sample_of(items, persons, missing=0.0):
    rng = np.random.default_rng(3)
    theta = rng.normal(size=persons)
    return theta, naive.simulate(items, theta, rng, missing)


def recoded(scores, codes):
    columns = [
        np.append(own, np.nan)[np.nan_to_num(column, nan=-1).astype(int)]
        for column, own in zip(scores.T, codes, strict=True)
    ]
    return np.transpose(columns)


def described(likelihood):
    """The mean, the SD, and the chance of the level in which the mean lies."""
    posterior = likelihood * stats.norm.pdf(THETA) / (likelihood @ stats.norm.pdf(THETA))
    mean = posterior @ THETA
    same = np.digitize(THETA, EDGES) == np.digitize(mean, EDGES)
    return mean, np.sqrt(posterior @ (THETA - mean) ** 2), posterior @ same


def given_sum(answered, raw):
    chances, likelihood = [naive.chances(*ODD[item], THETA) for item in answered], 0
    for pattern in itertools.product(*map(range, map(len, chances))):
        if sum(POINTS[item][k] for item, k in zip(answered, pattern, strict=True)) == raw:
            likelihood += np.prod([own[k] for own, k in zip(chances, pattern, strict=True)], axis=0)
    return described(likelihood)


def test_summed_scores_agree_with_enumeration():
    scores = sample_of(ODD, 40, 0.2)[1]
    scores[0] = np.nan
    codes, bank = recoded(scores, CODES), bank_of(ODD, categories=CODES, **RULES)
    found, raws = score(codes, bank, ability_method="sum"), np.nansum(recoded(scores, POINTS), 1)
    assert_array_equal(found.raw, [np.nan, *raws[1:]])
    assert (found.ability_status[0], found.level[0]) == ("no_responses", None)
    for row in range(1, len(scores)):
        expected = given_sum(np.flatnonzero(~np.isnan(scores[row])), raws[row])
        own = found.theta[row], found.theta_se[row], found.level_chance[row]
        assert_allclose(own, expected, atol=2e-5)
    assert_array_equal(estimate_ability(codes, bank, "sum").theta, found.theta)
    table = conversion_table(bank, ["4", "6"])
    assert list(table.raw) == [1, 2, 4, 5, 6, 7, 8]
    assert_allclose(table.theta, [given_sum([3, 5], raw)[0] for raw in table.raw], atol=1e-7)
    assert_allclose(table.scaled, 500 + 100 * table.theta)


def test_summed_scores_agree_with_mirt():
    peer = json.loads((Path(__file__).parent / "data" / "eapsum.json").read_text())
    table = conversion_table(bank_of(MIXED))
    assert_allclose([table.theta, table.theta_se], [peer["theta"], peer["se"]], atol=1e-6)


def test_a_long_rasch_test_has_the_same_ability_by_sum_as_by_pattern():
    items = [("rasch", 1.0, [step], 0.0) for step in np.linspace(-3, 3, 1000)]
    scores, bank = sample_of(items, 12, 0.1)[1], bank_of(items)
    scores[0], scores[1] = 0, 1
    summed, whole = (estimate_ability(scores, bank, method) for method in ("sum", "eap"))
    assert_allclose([summed.theta, summed.se], [whole.theta, whole.se], atol=1e-6)
    with pytest.raises(InputError, match="up to 1,000 items"):
        conversion_table(bank_of(items * 2))


@pytest.mark.parametrize("items", [ODD, LINEAR, MIXED * 30], ids=["odd", "linear", "long"])
@pytest.mark.parametrize("missing", [0.005, 0.1])
def test_the_chance_of_a_level_is_its_posterior_mass(items, missing):
    scores = sample_of(items, 40, missing)[1]
    found = score(scores, bank_of(items, **RULES))
    posteriors = special.softmax(naive.log_likelihoods(scores, items, THETA), axis=1)
    assert_allclose(found.level_chance, [described(own)[2] for own in posteriors], atol=3e-5)
    names = np.array(["below pass", "pass", "merit"])
    assert_array_equal(found.level, names[np.digitize(found.scaled, [470, 590])])
    assert_allclose(
        [found.scaled, found.scaled_se], [500 + 100 * found.theta, 100 * found.theta_se]
    )


@pytest.mark.parametrize("method", ["eap", "wle", "sum"])
def test_accuracy_is_the_share_in_their_true_level(method):
    theta, scores = sample_of(MIXED * 3, 60_000, 0.03)
    found = score(scores, bank_of(MIXED * 3, **RULES), ability_method=method)
    right = np.digitize(theta, EDGES) == np.digitize(found.theta, EDGES)
    sides = [np.mean((theta >= cut) == (found.theta >= cut)) for cut in EDGES[1:3]]
    assert_allclose(
        [found.accuracy, *found.cut_accuracy.values()], [right.mean(), *sides], atol=0.005
    )
    assert f"accuracy: {found.accuracy:.1%}; by cut, pass" in "".join(found.notes)


def test_a_score_on_the_cut_passes_and_frequencies_count():
    bank = bank_of(MIXED[::4], names=["a", "b"])
    frame = pd.DataFrame({"a": [0, 1, 1], "b": [0, 0, 1], "n": [5, 1, 2]})
    options = {"responses": ["a", "b"], "counts": "n"}
    cuts = {"fail": None, "pass": score(frame, bank, **options).theta[1]}
    found = score(frame, bank, cuts=cuts, **options)
    assert list(found.level) == ["fail", "pass", "pass"]
    assert found.accuracy == pytest.approx(np.average(found.level_chance, weights=frame.n))
    assert "Levels: 5 fail, 3 pass" in "".join(found.notes)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"cuts": {"pass": 1, "merit": 1}}, "'merit' at 1 is not above 'pass' at 1. List"),
        ({"cuts": {"merit": 1, "pass": 0}}, "out of order"),
        ({"cuts": {"pass": np.nan}}, "must be a number"),
        ({"cuts": [0.5]}, "must map"),
        ({"cuts": {"pass": 500}}, "Pass --scale"),
        ({"scale": (0, 500)}, "must be positive"),
        ({"scale": 100}, "a slope and an intercept"),
        ({"unscored": ["99"]}, "--unscored names '99'"),
        ({"unscored": "*"}, "Every item is unscored"),
    ],
)
def test_bad_rules(rules, message):
    scores = sample_of(MIXED[::4] * 3, 100)[1]
    with pytest.raises(InputError, match=message):
        score(scores, bank_of(MIXED[::4] * 3), **rules)
    with pytest.raises(InputError, match=message):
        calibrate(scores, **rules)


@pytest.fixture(scope="module")
def exam():
    return simulate.exam(400, 12, 5, missing=0.03)


@pytest.fixture(scope="module")
def bank(exam):
    return calibrate(wide(exam), unscored=["11-12"], **RULES)


ABILITY = ["n_responses", "theta", "raw", "scaled", "level", "level_chance", "response_fit_p"]


@pytest.mark.parametrize("method", ["eap", "wle", "sum"])
def test_unscored_items_never_count_and_are_not_needed(exam, bank, method):
    assert bank.unscored == ["11", "12"]
    assert np.isfinite(bank.slope).all()
    options = {"ability_method": method, "screen": True}
    whole = score(wide(exam), bank, **options).to_pandas()
    assert list(whole)[-5:] == ["raw", "scaled", "scaled_se", "level", "level_chance"]
    assert_array_equal(whole.raw, np.nansum(exam.responses[:, :10], axis=1))
    for later in (
        score(long(exam), bank, exclude="11-12", **options),
        score(exam.responses[:, :10], bank, **options),
    ):
        assert_same(later.to_pandas()[ABILITY], whole[ABILITY], 2e-5)


@pytest.mark.parametrize("form", ["frame", "data", "long", "long data"])
@pytest.mark.parametrize("unscored", [["13"], ["11-13"]])
def test_new_pretest_items_do_not_stop_a_sitting(exam, bank, form, unscored):
    later = wide(exam).assign(rt_13=np.arange(400) + 5.5, resp_13=3)
    if "long" in form:
        later = pd.concat([long(exam), later[["id"]].assign(item="13", rt=later.rt_13, resp=1)])
    later = fastrt.read(later) if "data" in form else later
    assert_same(score(later, bank, unscored=unscored), score(wide(exam), bank), 1e-3, True)
    with pytest.raises(InputError, match="--unscored"):
        score(later, bank)


def test_options_override_the_bank_and_anchors_hand_on_their_rules(exam, bank):
    data = fastrt.read(wide(exam))
    rescaled = score(data, bank, scale=(10, 50))
    assert_array_equal(rescaled.level, score(data, bank).level)
    assert_allclose(rescaled.scaled, 50 + 10 * rescaled.theta)
    promoted = score(data, bank, unscored="12", cuts={})
    assert (promoted.n_responses.max(), "level" in promoted) == (11, False)
    assert "now count: '11'" in "".join(promoted.notes)
    assert calibrate(data, anchors=bank, nulls=False).rules == bank.rules
    changed = calibrate(data, anchors=bank, unscored=[], cuts={"pass": 500}, nulls=False)
    assert changed.rules.keywords() == {"scale": (100, 500), "cuts": {"pass": 500}}
    with pytest.raises(InputError, match="for calibration"):
        score(data, bank, model="3pl")


def test_raw_comes_only_where_it_is_expected(exam):
    assert "raw" not in score(exam.responses, exam.bank)
    assert "raw" in score(exam.responses, exam.bank, raw=True)
    ratings = sample_of([MIXED[2]] * 4, 200)[1] + 1
    assert_array_equal(score(ratings, model="graded").raw, ratings.sum(axis=1))


def options_of(exam, labels):
    """A frame of chosen options, and its key."""
    rng, right = np.random.default_rng(1), np.arange(12) % len(labels)
    wrong = (right + rng.integers(1, len(labels), exam.responses.shape)) % len(labels)
    chosen = np.array(labels, object)[np.where(exam.responses == 1, right, wrong)]
    frame = pd.DataFrame(np.where(np.isnan(exam.responses), None, chosen), columns=exam.bank.names)
    return frame, dict(zip(frame, np.array(labels)[right].tolist(), strict=True))


@pytest.mark.parametrize("labels", [list("ABCD"), [1, 2, 3, 4]])
def test_the_bank_marks_the_next_sitting(exam, labels, folder):
    frame, key = options_of(exam, labels)
    frame.to_csv("next.csv", index=False)
    bank = calibrate("next.csv", responses="*", key=key, omits="wrong")
    marks = np.nan_to_num(exam.responses)
    pd.DataFrame(marks, columns=list(key)).to_csv("marks.csv", index=False)
    frame.assign(new=labels[0]).to_csv("more.csv", index=False)
    for found in (
        score("next.csv", bank, responses="*"),
        score("marks.csv", bank, responses="*"),
        score("more.csv", bank, responses="*", unscored="new"),
        score(pd.read_csv("next.csv"), bank),
        score(marks, bank),
    ):
        assert_array_equal(found.raw, marks.sum(axis=1))
        assert found.n_responses.min() == 12
    assert score("next.csv", bank, responses="*", omits="missing").n_responses.min() < 12
    assert calibrate("next.csv", responses="*", anchors=bank).rules == bank.rules


def test_options_in_memory_are_marked_too(exam):
    frame, key = options_of(exam, [1, 2, 3, 4])
    bank, chosen = exam.bank.replace(key=key), frame.to_numpy(float)
    for later in (chosen, fastrt.Data.from_arrays(exam.times, chosen)):
        assert_array_equal(score(later, bank).raw, np.nansum(exam.responses, axis=1))
    assert "tau" in score(exam.times, bank)
    with pytest.raises(InputError, match="stands apart"):
        score(np.nan_to_num(chosen, nan=9), bank)
    with pytest.raises(InputError, match="omits='missing'"):
        score(chosen, bank.replace(omits="wrong"))


def test_zeros_and_ones_under_a_key_of_zeros_and_ones_are_in_doubt(exam):
    frame, key = options_of(exam, [0, 1])
    frame, bank = frame.astype(float), exam.bank.replace(key=key)
    with pytest.raises(InputError, match=r"--chosen.*--scored"):
        score(frame, bank)
    assert_array_equal(score(frame, bank, scored=False).raw, np.nansum(exam.responses, axis=1))
    assert_array_equal(score(frame, bank, scored=True).raw, frame.sum(axis=1))


def test_kept_columns_and_levels_stay_text(exam, bank, folder):
    texts = np.resize(["=1+1", "007", 'a,"b"', "@x"], 400)
    wide(exam).assign(site=texts, level="own").to_csv("next.csv", index=False)
    found = score("next.csv", bank, keep=["site", "level"], cuts={"-low": None, "=top": 500})
    assert list(found.columns())[-2:] == ["site", "level_kept"]
    found.save("scores.csv")
    found.save("scores.xlsx")
    saved, book = (
        pd.read_csv("scores.csv", dtype=str),
        pd.read_excel("scores.xlsx", dtype=str, engine="openpyxl"),
    )
    assert list(saved.site[:4]) == ["'=1+1", "007", 'a,"b"', "'@x"]
    assert (set(saved.level), set(book.level)) == ({"'-low", "'=top"}, {"-low", "=top"})
    assert list(book.site) == list(texts)


def test_commands(exam, run):
    wide(exam).to_csv("first.csv", index=False)
    Path("models.txt").write_text("1-3=3pl\n4,5=partial\n")
    rules = "--unscored", "11-12", "--scale", "100,500", "--cuts", "fail,pass=470"
    assert "would lose" in run("calibrate", "first.csv", *rules, "-o", "b.csv", code=2).stderr
    run(
        "calibrate",
        "first.csv",
        *rules,
        "--model",
        "@models.txt",
        "--guessing",
        0.1,
        "-o",
        "b.json",
    )
    bank = ItemBank.load("b.json")
    assert (bank.models[2:6], bank.guessing[0]) == (
        ["3pl", "partial", "partial", "2pl"],
        pytest.approx(0.1),
    )
    done = run("score", "first.csv", "--bank", "b.json", "--ability-method", "sum", "-o", "s.csv")
    assert "Classification accuracy" in done.stderr
    run("conversion-table", "b.json", "-o", "table.csv")
    complete = read_scores("s.csv").query("n_responses == 10").reset_index()
    table = pd.read_csv("table.csv").iloc[complete.raw].reset_index(drop=True)
    assert_same(complete[list(table)], table, 1e-5)
    assert "without the bank's unscored, scale, cuts" in run("convert", "b.json").stderr
