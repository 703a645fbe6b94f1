"""What each plot draws, against values that the oracle or plain NumPy gives."""

import inspect
import io
import warnings

import numpy as np
import oracle
import oracle_families
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import special, stats

import fastrt
from fastrt import Data, InputError, ItemBank, plot, simulate
from fastrt.charts.spec import Axis, Chart, Frame, Labels, Mark
from fastrt.model.population import Population
from fastrt.plot import lettering
from fastrt.plot.drawing import draw

# An aberrant person with gaps.
ROW = 5


@pytest.fixture(scope="module")
def exam():
    made = simulate.exam(300, 20, 3, warm_up=0.08, speeded=0.08, missing=0.1)
    made.times[ROW, :4] *= 9
    made.times[ROW, 7] = made.responses[ROW, 7] = np.nan
    return made


def drawn(function, *arguments, **options):
    ax = Figure().subplots()
    assert function(*arguments, ax=ax, **options) is ax
    return ax


def series(ax):
    """What the legend names, by the text that it shows."""
    handles, _ = ax.get_legend_handles_labels()
    labels = [text.get_text().strip() for text in ax.get_legend().get_texts()]
    return dict(zip(labels, handles, strict=True))


def labels(ax):
    return ax.get_xlabel(), ax.get_ylabel()


def assert_points(dots, x, y):
    assert len(x)
    assert_allclose(np.asarray(dots.get_offsets()), np.column_stack([x, y]), atol=1e-7)


def assert_steps(patch, x, top, bottom=0):
    values, edges, baseline = patch.get_data()
    filled = np.isfinite(values)
    assert_allclose([edges[:-1][filled], edges[1:][filled]], np.add.outer([-0.5, 0.5], x))
    assert_allclose(values[filled], top, rtol=1e-4, atol=1e-8)
    assert_allclose(np.broadcast_to(baseline, filled.shape)[filled], bottom, rtol=1e-4)


def assert_density(line, values):
    centres, heights = line.get_data()
    width = centres[1] - centres[0]
    shares = [np.mean(np.abs(values - centre) < width / 2) for centre in centres]
    assert sum(shares) > 0.98
    assert_allclose(heights * width, shares, atol=1e-12)


def speeds(exam, method, tuning):
    alpha, beta = exam.bank.alpha, exam.bank.beta
    return np.array([oracle.speed(row, alpha, beta, method, tuning)[0] for row in exam.times])


def residuals(exam, method, tuning):
    tau = speeds(exam, method, tuning)[:, None]
    return exam.bank.alpha * (np.log(exam.times) - exam.bank.beta + tau)


def chances(bank, abilities):
    return special.expit(bank.intercept[:, None] + np.outer(bank.slope, abilities))


def test_every_plot_has_a_test():
    for name, function in inspect.getmembers(plot, inspect.isfunction):
        # The plots of items and of scores are tested with their chapters of the report.
        if function.__module__.endswith(("curves", "persons", "speed")):
            assert f"test_{name}" in globals()


def test_weight_functions():
    ax = drawn(plot.weight_functions, huber=1.5, bisquare=3)
    rules = {"ML": ("ml", 1), "Huber (1.5)": ("huber", 1.5), "Bisquare (3)": ("bisquare", 3)}
    assert list(series(ax)) == list(rules)
    for label, rule in rules.items():
        x, y = series(ax)[label].get_data()
        assert x[0] < -3 < 3 < x[-1]
        assert_allclose(y, [oracle.weight(residual, *rule) for residual in x], atol=1e-12)
    assert labels(ax) == ("Standardised residual", "Weight")


def test_speed_by_estimator(exam):
    ax = drawn(plot.speed_by_estimator, exam.data, exam.bank, huber=2.5)
    for label, tuning in (("ML", 1), ("Huber (2.5)", 2.5), ("Bisquare (4)", 4)):
        assert_density(series(ax)[label], speeds(exam, label.split()[0].lower(), tuning))
    assert labels(ax) == ("Speed τ (higher is faster)", "Density")


def test_ml_against_robust(exam):
    ax = drawn(plot.ml_against_robust, fastrt.estimate_speed(exam.data, exam.bank, "huber"))
    [dots], line = ax.collections, series(ax)["Equal speeds"]
    assert_points(dots, speeds(exam, "ml", 1), speeds(exam, "huber", 1))
    assert (line.get_xy1(), line.get_xy2()) == ((1, 1), (2, 2))
    assert labels(ax) == ("Speed by ML", "Speed by huber")


def test_residuals(exam):
    ax, expected = drawn(plot.residuals, exam.data, exam.bank), residuals(exam, "bisquare", 4)
    assert_density(series(ax)["Observed"], expected[np.isfinite(expected)])
    x, y = series(ax)["Model"].get_data()
    assert_allclose(y, stats.norm.pdf(x))
    assert labels(ax) == ("Residual (positive is slow)", "Density")


def test_counts_draw_what_repeated_rows_would(exam):
    counts = np.random.default_rng(0).integers(1, 4, len(exam.times))
    columns = {f"rt_{name}": own for name, own in zip(exam.bank.names, exam.times.T, strict=True)}
    counted = fastrt.read(pd.DataFrame(columns | {"n": counts}), counts="n")
    repeated = Data.from_arrays(exam.times.repeat(counts, axis=0))
    for function in (plot.speed_by_estimator, plot.residuals):
        first, second = (drawn(function, data, exam.bank).lines for data in (counted, repeated))
        for line, expected in zip(first, second, strict=True):
            assert_allclose(line.get_xydata(), expected.get_xydata(), atol=1e-9)


def assert_medians(ax, groups):
    assert list(series(ax)) == list(groups)
    for label, times in groups.items():
        x, y = series(ax)[label].get_data()
        assert_allclose(x, np.arange(times.shape[1]) + 1)
        assert_allclose(y, np.nanmedian(times, axis=0))
    assert labels(ax) == ("Position in the test", "Median seconds")
    assert ax.get_yscale() == "log"


def test_median_times(exam):
    groups = {"Morning": exam.times[:101], "$5 and $6": exam.times[101:]}
    data = {name: Data.from_arrays(times) for name, times in groups.items()}
    assert_medians(drawn(plot.median_times, data), groups)


def test_group_times(exam):
    found = fastrt.screen(exam.data, exam.bank)
    others = ~found.warm_up & ~found.speeded
    members = {"Others": others, "Warm-up": found.warm_up, "Speeded": found.speeded}
    groups = {f"{name} ({own.sum()})": exam.times[own] for name, own in members.items()}
    assert_medians(drawn(plot.group_times, found), groups)


def test_item_curves(exam):
    ax = drawn(plot.item_curves, exam.bank, ["12", 3])
    curves = np.array(ax.collections[0].get_segments())
    assert_allclose(curves[:, :, 1], chances(exam.bank, curves[0, :, 0]))
    assert list(series(ax)) == ["12", "3"]
    for name, line in series(ax).items():
        x, y = line.get_data()
        assert_allclose(y, chances(exam.bank, x)[int(name) - 1])
    assert labels(ax) == ("Ability θ", "Chance of a right answer")
    with pytest.raises(InputError, match="lacks"):
        drawn(plot.item_curves, exam.bank, ["21"])


def test_information(exam):
    ax = drawn(plot.information, exam.bank)
    [line] = ax.lines
    x, y = line.get_data()
    right = chances(exam.bank, x)
    rise = (chances(exam.bank, x + 1e-5) - chances(exam.bank, x - 1e-5)) / 2e-5
    assert_allclose(y, (rise**2 / (right * (1 - right))).sum(axis=0), rtol=1e-6)
    assert labels(ax) == ("Ability θ", "Information")


def test_bias_corrections():
    ml, first, second = (
        ItemBank(slope=slopes, intercept=[0, 1]) for slopes in ([1, 2], [0.9, 1.5], [1.2, 1.9])
    )
    ax = drawn(plot.bias_corrections, ml, {"iRBM": first, "eRBM": second})
    assert_points(series(ax)["iRBM"], [1, 2], [-0.1, -0.5])
    assert_points(series(ax)["eRBM"], [1, 2], [0.2, -0.1])
    assert list(series(ax)["ML"].get_ydata()) == [0, 0]
    assert labels(ax) == ("Slope by ML", "Correction")


@pytest.mark.parametrize(("method", "tuning"), [("bisquare", 4), ("ml", 1)])
def test_person_times(exam, method, tuning):
    ax = drawn(plot.person_times, exam.data, exam.bank, ROW, method)
    seen = exam.times[ROW] > 0
    times, positions = exam.times[ROW, seen], np.flatnonzero(seen) + 1
    centre = exam.bank.beta[seen] - speeds(exam, method, tuning)[ROW]
    low, high = np.exp(stats.norm.interval(0.95, centre, 1 / exam.bank.alpha[seen]))
    assert_steps(series(ax)["Expected (95%)"], positions, high, low)
    within = (low < times) & (times < high)
    assert_points(series(ax)["Within"], positions[within], times[within])
    assert_points(series(ax)["Outside"], positions[~within], times[~within])
    assert labels(ax) == ("Position in the test", "Seconds")


@pytest.mark.parametrize(("method", "tuning"), [("bisquare", 4), ("huber", 1.5)])
def test_person_weights(exam, method, tuning):
    ax = drawn(plot.person_weights, exam.data, exam.bank, ROW, method, tuning)
    own = residuals(exam, method, tuning)[ROW]
    expected = [oracle.weight(residual, method, tuning) for residual in own[np.isfinite(own)]]
    [steps] = ax.patches
    assert_steps(steps, np.flatnonzero(np.isfinite(own)) + 1, expected)
    assert labels(ax) == ("Position in the test", "Weight")


def test_person_responses(exam):
    ax, answers = drawn(plot.person_responses, exam.data, exam.bank, ROW), exam.responses[ROW]
    theta, _ = oracle.eap(answers[None], exam.bank.slope, exam.bank.intercept)
    seen = np.isfinite(answers)
    expected = chances(exam.bank, theta)[seen, 0]
    for label, answer in (("Right", 1), ("Wrong", 0)):
        own = answers[seen] == answer
        assert_points(series(ax)[label], np.flatnonzero(seen)[own] + 1, expected[own])
    assert labels(ax) == ("Position in the test", "Chance of being right")


ITEMS = [
    ("graded", -1.3, [2, 0.5, -1], 0),
    ("partial", 0.8, [0.5, -0.4, np.nan], 0),
    ("3pl", 1.5, [-0.5, np.nan, np.nan], 0.2),
    ("rasch", 1, [0.3, np.nan, np.nan], 0),
]
CODES = [(1, 2, 4, 5), (0, 1, 2), (0, 1), (0, 1)]


@pytest.fixture(scope="module")
def mixed():
    """Its first item is set aside."""
    models, slope, steps, guessing = zip(("2pl", np.nan, [np.nan] * 3, 0), *ITEMS, strict=True)
    return ItemBank(
        models=models,
        slope=slope,
        steps=steps,
        guessing=guessing,
        categories=[(0, 1), *CODES],
        population=Population(mean=1, sd=0.5),
    )


def test_category_curves(mixed):
    for name, item, codes in zip("2345", ITEMS, CODES, strict=True):
        lines = series(drawn(plot.category_curves, mixed, name))
        assert list(lines) == list(map(str, codes))
        x, y = np.array([line.get_data() for line in lines.values()]).swapaxes(0, 1)
        assert (x.min(), x.max()) == (-1, 3)
        assert_allclose(y, oracle_families.chances(*item, x[0]), atol=1e-12)
    with pytest.raises(InputError, match="aside"):
        drawn(plot.category_curves, mixed, 1)


def test_curves_and_information_of_mixed_items(mixed):
    ax = drawn(plot.item_curves, mixed, list("2345"))
    assert ax.get_ylabel() == "Expected share of the top score"
    for line, item, codes in zip(series(ax).values(), ITEMS, CODES, strict=True):
        x, y = line.get_data()
        assert_allclose(y, np.linspace(0, 1, len(codes)) @ oracle_families.chances(*item, x))
    for theta, found in drawn(plot.information, mixed).lines[0].get_xydata()[::10]:
        curves = (oracle_families.curves(item, theta) for item in ITEMS)
        assert found == pytest.approx(sum(rise @ (rise / chance) for chance, rise, _ in curves))


def test_unscored_items_add_no_information(mixed):
    [line] = drawn(plot.information, mixed.replace(unscored=list("234"))).lines
    right = special.expit(0.3 + line.get_xdata())
    assert_allclose(line.get_ydata(), right * (1 - right))


def test_a_persons_codes_against_the_expected_ones(mixed):
    dots = series(drawn(plot.person_responses, np.array([[1, 5, 2, 1, np.nan]]), mixed, 0))
    theta, _ = oracle_families.eap(np.array([[3, 2, 1, np.nan]]), ITEMS, 1, 0.5)
    own = [oracle_families.chances(*item, theta)[:, 0] for item in ITEMS[:3]]
    expected = [chance @ codes for chance, codes in zip(own, CODES, strict=False)]
    assert_allclose(dots["Expected"].get_offsets()[1:], np.column_stack([[2, 3, 4], expected]))
    assert np.ma.is_masked(dots["Expected"].get_offsets()[0])
    assert [chance[-1] < 0.05 for chance in own] == [False] * 3
    assert_points(dots["Given"], [2, 3, 4], [5, 2, 1])
    sure = mixed.replace(population=Population(mean=3, sd=0.1))
    dots = series(drawn(plot.person_responses, np.array([[1, 5, 2, 1, np.nan]]), sure, 0))
    assert_points(dots["Chance under 5%"], [2], [5])


def test_answers_are_judged_on_their_own_trait():
    population = Population(traits={"a": ["1", "2"], "b": ["3", "4"]}, correlation=np.eye(2))
    bank = ItemBank(slope=[1] * 4, intercept=[0] * 4, population=population)
    dots = series(drawn(plot.person_responses, np.array([[1, 1, 0, 0]]), bank, 0))
    theta, _ = oracle.eap(np.ones((1, 2)), np.ones(2), np.zeros(2))
    for label, x, sign in (("Right", [1, 2], 1), ("Wrong", [3, 4], -1)):
        expected = np.column_stack([x, special.expit(sign * theta).repeat(2)])
        assert_allclose(dots[label].get_offsets(), expected, atol=1e-3)


def test_bias_corrections_of_rasch_items():
    ml, other = (ItemBank(slope=[1, 1], intercept=d, models="rasch") for d in ([-2, 1], [-1.5, 1]))
    ax = drawn(plot.bias_corrections, ml, {"iRBM": other})
    assert_points(series(ax)["iRBM"], [-2, 1], [0.5, 0])
    assert labels(ax) == ("Intercept by ML", "Correction")


@pytest.mark.parametrize(
    "function", [plot.person_times, plot.person_weights, plot.person_responses]
)
@pytest.mark.parametrize("row", [-1, 300])
def test_a_row_that_is_not_there(exam, function, row):
    with pytest.raises(InputError, match="no row"):
        drawn(function, exam.data, exam.bank, row)


def shaded(spans):
    return [path.vertices[:4, 0].mean() for path in spans.get_paths()]


def test_the_reasons_for_a_flag_are_drawn(exam):
    times = exam.times.copy()
    times[ROW] = np.exp(exam.bank.beta)
    times[ROW, [1, 2, 9, 15]] = 0, np.nan, 40 * times[ROW, 9], 0.01
    data = Data.from_arrays(times, np.ones_like(times))
    reasons = {"compromised": ["5", 18], "change_point": 4}
    for function in (plot.person_responses, plot.person_times):
        ax = drawn(function, data, exam.bank, ROW, **reasons)
        assert shaded(series(ax)["Compromised item"]) == [5, 18]
        assert list(series(ax)["Change of pace"].get_xdata()) == [6.5, 6.5]
    assert_points(series(ax)["Rapid guess"], [16], [0.01])
    assert {note.get_text(): note.xy[0] for note in ax.texts} == {"10": 10, "16": 16}
    without = drawn(plot.person_times, data, exam.bank, ROW, change_point=np.nan)
    assert "Change of pace" not in series(without)


@pytest.mark.parametrize("wrong", [0, 20, 2.5, "3", [3, 4]])
def test_a_change_point_that_cannot_be(exam, wrong):
    with pytest.raises(InputError, match="change_point"):
        drawn(plot.person_times, exam.data, exam.bank, ROW, change_point=wrong)


def test_a_person_is_drawn_under_the_sittings_limit():
    made = simulate.exam(400, 12, 1)
    limit = round(np.quantile(made.times, 0.9))
    times = np.minimum(made.times, limit)
    row = int(np.argmax((times == limit).sum(axis=1) == 2))
    dots = series(drawn(plot.person_times, times, made.bank, row))["At the time limit"]
    assert_points(dots, np.flatnonzero(times[row] == limit) + 1, [limit] * 2)


def test_a_person_with_few_times_keeps_their_places_in_a_fixed_form(exam):
    times = exam.times.copy()
    times[ROW] = np.where(np.isin(np.arange(20), [3, 17]), np.exp(exam.bank.beta), np.nan)
    dots = series(drawn(plot.person_times, times, exam.bank, ROW))["Within"]
    assert_points(dots, [4, 18], times[ROW, [3, 17]])


@pytest.mark.parametrize(
    "function", [plot.person_times, plot.person_weights, plot.person_responses]
)
def test_a_person_without_data_gives_an_empty_plot(exam, function):
    empty = np.full((1, 20), np.nan)
    ax = drawn(function, Data.from_arrays(empty, empty), exam.bank, 0)
    ax.figure.savefig(io.BytesIO(), dpi=20)
    assert not (ax.collections or ax.patches or ax.get_legend())


@pytest.mark.parametrize(
    "stem",
    ["MATH_ALGEBRA_0", "MATH_ALG_2026_Form_B_item_00000", "数学能力测验代数与函数第", "_$a$" * 60],
)
def test_long_and_foreign_names_leave_a_legible_plot(stem, caplog):
    names = [f"{stem}{number}" for number in range(5)]
    bank = ItemBank(names=names, slope=[1] * 5, intercept=range(5))
    figure = Figure((5, 4), layout="constrained")
    with warnings.catch_warnings(action="error"):
        ax = plot.item_curves(bank, names, figure.subplots())
        figure.savefig(io.BytesIO())
    assert not caplog.records
    assert min(ax.get_position().size) > 0.5
    assert figure.bbox.count_contains(ax.get_legend().get_window_extent().corners()) == 4
    shown = [label.replace("\n", "") for label in series(ax)]
    assert [label[-1] for label in shown] == list("01234")
    assert shown == names or not stem.startswith("MATH")


def test_letters_that_the_usual_font_lacks():
    # Among matplotlib's own fonts, only STIX has the first. The second is no letter at all.
    text, font = lettering.lettered("a\u2a0c\u210a\U0003fff0")
    assert text == "a\u2a0c\u210a\\U0003fff0"
    assert len(font.get_family()) > 1


def test_every_kind_of_mark_is_drawn_from_its_columns():
    x, y, low = np.array([1.0, 2, 5]), np.array([4.0, 6, 5]), np.array([1.0, 2, 3])
    frame = Frame({"x": x, "y": y, "low": low, "kind": Labels(np.array([2, -1, 0]), "abc")})
    marks = [
        Mark(kind, frame, "x", "y", "low", kind)
        for kind in ("line", "ranges", "bars", "area", "x_rules", "y_rules", "x_spans", "diagonal")
    ]
    marks.append(Mark("points", frame, "x", "y", series="kind", looks=[1, 0, "alert"], size="low"))
    ax = drawn(draw, Chart(Axis("$x$", limits=(0, 9)), Axis("y", log=True), marks))
    found = series(ax)
    assert list(found) == [*(mark.label for mark in marks[:-1]), "a", "c"]
    assert_allclose(found["line"].get_data(), [x, y])
    assert_allclose(np.transpose(found["ranges"].get_segments()), [[x, x], [y, low]])
    assert_steps(found["bars"], x, y, low)
    corners = {*zip(x, y, strict=True), *zip(x, low, strict=True)}
    assert set(map(tuple, found["area"].get_paths()[0].vertices)) == corners
    assert [line.get_xdata()[0] for line in ax.lines[1:4]] == list(x)
    assert [line.get_ydata()[0] for line in ax.lines[4:7]] == list(y)
    assert shaded(found["x_spans"]) == list(x)
    assert_points(found["a"], [5], [5])
    assert_points(found["c"], [1], [4])
    assert found["a"].get_sizes() == 3 * found["c"].get_sizes()
    assert (ax.get_xlim(), ax.get_yscale()) == ((0, 9), "log")


def test_text_on_an_axis_names_its_ticks():
    frame = Frame({"option": Labels(np.array([1, 0]), ["$A", "$B"]), "share": np.array([0.7, 0.3])})
    ax = drawn(draw, Chart(Axis("Option"), Axis("Share"), [Mark("bars", frame, "option", "share")]))
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["$A", "$B"]
    assert_steps(ax.patches[0], [0, 1], [0.3, 0.7])
