"""The figures' data, for all persons at once, against plain loops."""

import subprocess
import sys

import numpy as np
import oracle
import oracle_families
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastrt
from fastrt import Data, ItemBank, simulate
from fastrt.charts import persons, speed
from fastrt.charts.clouds import cloud
from fastrt.charts.spec import Labels
from fastrt.model.population import Population

NAN = np.nan


@pytest.fixture(scope="module")
def exam():
    made = simulate.exam(40, 16, 3, speeded=0.3, missing=0.15)
    made.times[::3, 4] = 0
    return made


def table(mark):
    """A frame's columns, with text for labels."""
    return {
        name: [own.names[code] for code in own.codes] if isinstance(own, Labels) else own
        for name, own in mark.frame.columns.items()
    }


def cells(chart, row):
    return table(chart.member(row).marks[-1])


def labelled(chart, row, label):
    [mark] = [mark for mark in chart.member(row).marks if mark.label == label]
    return table(mark)


def test_charts_need_no_matplotlib():
    code = "import sys; from fastrt.charts import curves, persons, speed; print(*sys.modules)"
    assert b"matplotlib" not in subprocess.check_output([sys.executable, "-c", code])


@pytest.mark.parametrize("layout", ["C", "F"])
def test_everyones_times_and_weights(exam, layout):
    alpha, beta = exam.bank.alpha, exam.bank.beta
    tau = np.array([oracle.speed(row, alpha, beta, "huber", 2.5)[0] for row in exam.times])
    data = Data.from_arrays(np.array(exam.times, order=layout))
    times = persons.times(data, exam.bank, tau, compromised=np.arange(16) % 5 == 0)
    weights = persons.weights(data, exam.bank, "huber", 2.5)
    for row, seconds in enumerate(exam.times):
        seen, found = np.flatnonzero(seconds > 0), cells(times, row)
        assert found["Item"] == [exam.bank.names[item] for item in seen]
        assert_array_equal(found["Position"], seen + 1)
        assert_array_equal(found["Seconds"], seconds[seen])
        centre = beta[seen] - tau[row]
        assert_allclose(np.log(found["Expected to"]), centre + 1.96 / alpha[seen])
        assert_allclose(np.log(found["Expected from"]), centre - 1.96 / alpha[seen])
        residuals = alpha[seen] * (np.log(seconds[seen]) - centre)
        for time, residual in zip(found["Time"], residuals, strict=True):
            assert time in ("Rapid guess", "Outside" if abs(residual) > 1.96 else "Within")
        shaded = labelled(times, row, "Compromised item")["Position"]
        assert_array_equal(shaded, seen[seen % 5 == 0] + 1)
        bars = labelled(weights, row, "")
        assert_array_equal(bars["Position"], seen + 1)
        assert_allclose(bars["Weight"], np.minimum(2.5 / np.abs(residuals), 1), atol=1e-4)


def test_a_change_stands_between_the_times_that_screen_counted(exam):
    aside = np.where(np.arange(16) == 2, NAN, 1)
    bank = exam.bank.replace(alpha=exam.bank.alpha * aside, beta=exam.bank.beta * aside)
    data = Data.from_arrays(exam.times)
    found = fastrt.screen(data, bank, model_nulls=True)
    points = np.where(np.arange(40) % 7 > 0, found.change_point, NAN)
    chart = persons.times(data, bank, np.zeros(40), change_point=points)
    for row, point in enumerate(points):
        at = labelled(chart, row, "Change of pace")["Position"]
        pace = labelled(chart, row, "Pace before and after")
        if np.isnan(point):
            assert len(at) == len(pace["Seconds"]) == 0
            continue
        counted = np.flatnonzero(exam.times[row] * aside > 0) + 1
        assert list(at) == [counted[int(point) - 1 : int(point) + 1].mean()]
        assert list(pace["Position"]) == [counted[0] - 0.5, *at, *at, counted[-1] + 0.5]
        rise = np.log(pace["Seconds"][0] / pace["Seconds"][-1])
        assert rise == pytest.approx(found.change_size[row])


def test_times_that_are_marked_apart():
    known = np.array([1, 1, 1, 1, NAN])
    bank = ItemBank(alpha=2 * known, beta=3 * known, rapid_threshold=[2] * 5, time_limit=[90] * 5)
    data = Data.from_arrays(np.array([[20, 80, 90, 1.9, 20], [20, 80, 90, 2, 20]], np.float32))
    chart = persons.times(data, bank, np.array([0, NAN]))
    limit, unjudged = "At the time limit", "Not judged"
    assert cells(chart, 0)["Time"] == ["Within", "Outside", limit, "Rapid guess", unjudged]
    assert cells(chart, 1)["Time"] == [unjudged, unjudged, limit, unjudged, unjudged]


def places(data, row=0):
    """Each item's position among the times and among the answers, and the axis's title."""
    ones, zeros = np.ones(len(data.items)), np.zeros(len(data))
    bank = ItemBank(names=data.items, alpha=ones, beta=ones, slope=ones, intercept=ones)
    charts = persons.times(data, bank, zeros), persons.responses(data, bank, zeros)
    found = [cells(chart, row) for chart in charts]
    pairs = [dict(zip(own["Item"], own["Position"], strict=True)) for own in found]
    return *pairs, charts[0].x.title


def long_data(rows, **options):
    frame = pd.DataFrame(rows, columns=["person", "item", "step", "time", "response"])
    columns = {"person": "person", "item": "item", "times": "time", "responses": "response"}
    return fastrt.read(frame, **columns, **options, as_is="all")


@pytest.mark.parametrize("none", [0, NAN])
def test_positions_in_long_data(none):
    rows = [("a", "q10", 1, 9, 1), ("a", "q2", 2, none, 0), ("a", "q3", 3, 7, NAN)]
    rows += [("a", "q1", 4, 8, 1)]
    times, answers, _ = places(long_data(rows, position="step"))
    assert (times, answers) == ({"q10": 1, "q3": 3, "q1": 4}, {"q10": 1, "q2": 2, "q1": 4})
    times, answers, _ = places(long_data(rows))
    assert (times, answers) == ({"q1": 1, "q3": 3, "q10": 4}, {"q1": 1, "q2": 2, "q10": 4})


def test_gaps_outlast_the_stacking_of_blocks():
    block = long_data(
        [("a", "q1", 1, 9, 1), ("a", "q2", 2, 0, 0), ("a", "q3", 3, 7, 1)], position="step"
    )
    assert places(Data.stack([block, block]), 1)[0] == {"q1": 1, "q3": 3}


def test_a_missing_row_leaves_a_gap_in_a_fixed_form_that_most_leave_early():
    rows = [(p, f"q{i}", 0, 5 + i, 1) for p in range(9) for i in range(1, 5 if p else 31)]
    data = long_data([row for row in rows if row[:2] != (1, "q2")])
    assert data.times.sparse
    assert places(data, 1)[0] == {"q1": 1, "q3": 3, "q4": 4}


def test_an_unknown_order_is_not_called_a_position():
    rows = [(p, f"q{p * 3 + i}", 0, 5 + i, 1) for p in range(9) for i in range(3)]
    times, _, title = places(long_data(rows), 3)
    assert (times, title) == ({"q9": 1, "q10": 2, "q11": 3}, "Items, in order of name")


def test_answers_follow_the_positions_of_wide_data():
    row = {"rt_a": 5, "rt_b": 6, "rt_c": 7, "x_a": 1, "x_b": 0, "x_c": 1, "x_d": 1}
    frame = pd.DataFrame([row | {"at_a": 3, "at_b": 1, "at_c": 2}])
    data = fastrt.read(frame, times="rt_*", responses="x_*", position="at_*", as_is="all")
    order = {"b": 1, "c": 2, "a": 3}
    assert places(data)[:2] == (order, order | {"d": 4})
    frame["rt_c"] = 0
    data = fastrt.read(frame, times="rt_*", responses="x_*", position="at_*", as_is="all")
    assert places(data)[:2] == ({"b": 1, "a": 3}, order | {"d": 4})


def test_untimed_items_keep_their_column():
    frame = pd.DataFrame([{"rt_a": 5, "rt_c": 7, "x_a": 1, "x_b": 0, "x_c": 1}])
    data = fastrt.read(frame, times="rt_*", responses="x_*", as_is="all")
    assert places(data)[:2] == ({"a": 1, "c": 3}, {"a": 1, "b": 2, "c": 3})


def test_a_wide_pool_counts_only_the_items_that_were_reached():
    times, answers = np.full((2, 2, 5000), NAN)
    times[0, :3] = 4, 5, 6
    times[1, [10, 700, 4000, 4999]] = 5, 0, NAN, 8
    answers[1, [10, 4000, 4999]] = 1
    data = Data.from_arrays(times, answers)
    *found, title = places(data, 1)
    assert found == [{"11": 1, "5000": 4}, {"11": 1, "4001": 3, "5000": 4}]
    assert "Position" not in title
    medians = table(speed.median_times({"All": data}).marks[0])["Median seconds"]
    assert_allclose(medians, [4.5, 5, 6, 8])


ITEMS = [
    ("graded", -1.3, [2, 0.5, -1], 0),
    ("partial", 0.8, [0.5, -0.4, NAN], 0),
    ("3pl", 1.5, [-0.5, NAN, NAN], 0.2),
    ("rasch", 1, [0.3, NAN, NAN], 0),
    ("2pl", 2.5, [-1, NAN, NAN], 0),
    ("2pl", NAN, [NAN] * 3, 0),
]
CODES = [(1, 2, 4, 5), (0, 1, 2), *[(0, 1)] * 4]


@pytest.mark.parametrize("several_traits", [False, True])
def test_everyones_answers_to_items_of_every_family(several_traits):
    rng = np.random.default_rng(0)
    columns = dict(
        zip(("models", "slope", "steps", "guessing"), zip(*ITEMS, strict=True), strict=True)
    )
    theta = by_item = rng.normal(0, 2, 30)
    theta[0], by_item = NAN, [theta] * 6
    if several_traits:
        traits = {"a": ["1", "3", "6"], "b": ["2", "4", "5"]}
        columns["population"] = Population(traits=traits, correlation=np.eye(2))
        theta = {"b": -theta, "a": theta}
        by_item = [theta[name] for name in "ababba"]
    bank = ItemBank(**columns, categories=CODES, unscored=["4"])
    answers = np.column_stack([rng.choice([*codes, NAN], 30) for codes in CODES])
    chart = persons.responses(Data.from_arrays(responses=answers), bank, theta)
    for row, given in enumerate(answers):
        seen, found = np.flatnonzero(given >= 0), cells(chart, row)
        assert_array_equal([found["Position"], found["Answer"]], [seen + 1, given[seen]])
        for item, expected, fit in zip(seen, found["Expected"], found["Fit"], strict=True):
            if row == 0 or item == 5:
                assert np.isnan(expected) and fit == "Not judged"
                continue
            chances = oracle_families.chances(*ITEMS[item], by_item[item][[row]])[:, 0]
            assert expected == pytest.approx(chances @ CODES[item])
            unlikely = chances[CODES[item].index(given[item])] < 0.05
            assert fit == ("Chance under 5%" if unlikely else "Given")


def test_everyones_right_and_wrong_answers(exam):
    theta, bank = np.linspace(-3, 3, 40), exam.bank
    chart = persons.responses(exam.data, bank, theta)
    for row, given in enumerate(exam.responses):
        seen, found = given >= 0, cells(chart, row)
        odds = np.exp(bank.intercept + bank.slope * theta[row])[seen]
        assert_allclose(found["Chance of being right"], odds / (1 + odds))
        assert found["Answer"] == ["Right" if own else "Wrong" for own in given[seen]]


def test_a_thinned_cloud_keeps_its_shape_and_its_outliers():
    rng = np.random.default_rng(1)
    x = rng.normal(size=100_000)
    y = x + rng.normal(0, 0.1, len(x))
    outliers = np.arange(7, 40_000, 1000)
    y[outliers] += rng.uniform(1, 3, len(outliers))
    x[0] = NAN
    found = table(cloud(x, y, np.ones(len(x)), "x", "y"))
    assert 1900 < len(found["x"]) <= 2000
    assert np.isin([*y[outliers], y[1:].min()], found["y"]).all()
    assert np.mean(np.abs(found["x"]) < 1) == pytest.approx(0.68, abs=0.13)


def test_bins_hold_ten_persons_whatever_their_weights():
    x = np.repeat([0.0, 0.1, 5, 10, NAN], [15, 5, 10, 9, 20])
    found = table(cloud(x, 2 * x, np.where(x == 0, 100.0, 500.0), "x", "y", binned=True))
    assert_allclose([found["x"], found["y"], found["Persons"]], [[0.025, 5], [0.05, 10], [20, 10]])
    assert found["size"][0] / found["size"][1] == pytest.approx(4000 / 5000)
    x, counts = np.array([0.0, 5]), np.array([30.0, 9])
    assert list(table(cloud(x, x, counts, "x", "y", True, counts))["Persons"]) == [30]


@pytest.mark.parametrize("binned", [False, True])
@pytest.mark.parametrize(("x", "points"), [([], 0), ([NAN], 0), ([1.0] * 3000, 1)])
def test_clouds_without_any_spread(x, points, binned):
    x = np.array(x)
    assert len(set(table(cloud(x, x, np.ones(len(x)), "x", "y", binned))["x"])) == points
