"""The report's chapter on items, and each item's figures."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fastrt
from fastrt import plot, simulate
from fastrt.item_checks import item_analysis, item_drift, item_fit
from fastrt.report.chapters.items import chapter
from fastrt.report.document import Figure, Inset, Link, Listing, Section
from fastrt.report.overview import overview
from fastrt.report.request import Request
from fastrt.runtime.blocks import Blocks
from fastrt.scoring.scores import planned


class Items:
    def __init__(self, data, bank=None, anonymous=False, investigate=False, **options):
        prepared, settings = planned(data, bank, options | {"model_nulls": True})
        request = Request(anonymous=anonymous, investigate=investigate)
        self.answer, self.section = chapter(overview(prepared, bank is None, settings, request))
        self.listing = next(part for part in self.section.parts if isinstance(part, Listing))
        self.columns = {column.name: column.values for column in self.listing.columns}
        self.reasons = {reason.name: reason for reason in self.listing.reasons}
        self.view = {part.title: part for part in self.listing.view}
        self.check()

    def check(self):
        size = len(self.columns["item"])
        assert len(self.answer.findings) <= 4
        for text in (self.answer.headline, *(finding.text for finding in self.answer.findings)):
            for link in (word for word in text if isinstance(word, Link)):
                assert link.reason in (None, *self.reasons) and (link.row or 0) < size
        assert not any("nan" in own for reason in self.reasons.values() for own in reason.details)
        for part in self.listing.view:
            if isinstance(part, Inset):
                assert len(part.starts) == size + 1
            elif isinstance(part, Figure):
                assert {len(mark.frame.starts) for mark in part.charts[0].marks} == {size + 1}

    def having(self, reason):
        return np.flatnonzero(self.reasons[reason].rows).tolist() if reason in self.reasons else []

    def frame(self, title, row=None, mark=0):
        frame = self.view[title].charts[0].marks[mark].frame
        return (frame if row is None else frame.member(row)).columns


def exact_bank(items, **more):
    slope, intercept = np.linspace(1, 1.8, items), np.linspace(-1.2, 1.2, items)
    return fastrt.ItemBank(slope=slope, intercept=intercept, **more)


def answers(bank, theta, seed=0):
    chances = expit(bank.intercept + np.outer(theta, bank.slope))
    return (np.random.default_rng(seed).random(chances.shape) < chances).astype(float)


def abilities(persons):
    return np.random.default_rng(99).normal(size=persons)


@pytest.fixture(scope="module")
def letters():
    right = answers(exact_bank(12), abilities(1200)) > 0
    wrong = np.random.default_rng(1).choice(["B", "C", "D"], right.shape)
    return pd.DataFrame(np.where(right, "A", wrong), columns=[f"Q{n}" for n in range(12)])


def miskeyed(letters):
    return fastrt.read(
        letters, responses=list(letters), key=dict.fromkeys(letters, "A") | {"Q3": "B"}
    )


def test_sound_items_are_clear_and_their_figures_are_the_classical_ones():
    exam = simulate.exam(1500, 12, 3, missing=0.05)
    found, classical = Items(exam.data, exam.bank), item_analysis(exam.data, exam.bank)
    assert found.answer.state == "clear" and not found.reasons
    responses = np.asarray(exam.data.responses)
    assert found.columns["share_right"] == pytest.approx(np.nanmean(responses, axis=0))
    assert found.columns["no_answer"] == pytest.approx(np.isnan(responses).mean(axis=0))
    assert found.columns["item_rest"] == pytest.approx(classical.item_rest)
    medians = np.nanmedian(np.asarray(exam.data.times), axis=0)
    assert found.columns["median_time"] == pytest.approx(medians, rel=1e-3)


@pytest.mark.parametrize("model", ["2pl", "rasch"])
def test_a_wrong_key_holds_the_scores(letters, model):
    found = Items(miskeyed(letters), model=model)
    assert found.answer.state == "hold"
    assert found.having("key") == found.having("distractor") == [3]
    assert found.listing.reasons[0].name == "key" and found.columns["priority"][3] == 1
    assert (
        f"{(letters.Q3 == 'A').mean():.0%} chose option A" in found.reasons["distractor"].details[3]
    )
    options, own = found.view["Options"], found.frame("Who chose each option", 3)
    shares = next(column.values for column in options.columns if column.name == "share")
    expected = letters.Q3.value_counts(normalize=True).sort_index()
    assert shares[options.starts[3] : options.starts[4]] == pytest.approx(expected.to_numpy())
    labels = np.array(own["Option"].names)[own["Option"].codes]
    assert set(labels) == {"A", "B (key)", "C", "D"}
    assert (np.diff(own["Share"][labels == "A"]) > 0).all()


def test_a_wrong_key_on_a_pretest_item_holds_nothing(letters):
    found = Items(miskeyed(letters), unscored=["Q3"])
    assert found.answer.state == "look" and "no score" in found.reasons["key"].details[3]


def test_a_key_that_has_gone_wrong_since_the_bank_holds_the_scores():
    bank = exact_bank(12)
    responses = answers(bank, abilities(800))
    responses[:, 5] = 1 - responses[:, 5]
    found = Items(responses, bank)
    assert found.answer.state == "hold" and found.having("key") == [5]


def test_a_slope_just_under_zero_holds_nothing():
    bank = exact_bank(10)
    bank = bank.replace(slope=np.where(np.arange(10) == 4, -0.08, bank.slope))
    found = Items(answers(bank, abilities(30_000)))
    assert found.answer.state == "look" and found.having("key") == [4]


def test_reversed_ratings_on_several_traits_are_no_fault():
    rng = np.random.default_rng(2)
    theta = rng.normal(size=(1200, 2)).repeat(4, axis=1)
    ratings = 1 + np.digitize(1.6 * theta + rng.logistic(size=theta.shape), [-1.5, 0, 1.5])
    ratings[:, 1] = 5 - ratings[:, 1]
    names = [f"{trait}{n}" for trait in "AB" for n in range(4)]
    data = fastrt.Data.from_arrays(responses=ratings, items=names)
    found = Items(data, model="graded", dimensions={"A": "A*", "B": "B*"})
    assert found.answer.state == "clear" and np.flatnonzero(found.columns["reversed"]) == [1]
    rest = 5 - ratings[:, 1] + ratings[:, 2:4].sum(axis=1)
    assert found.columns["item_rest"][0] == pytest.approx(np.corrcoef(ratings[:, 0], rest)[0, 1])
    assert found.view["Each answer, by ability"].shown.all()


def test_drift_is_that_of_the_tables_and_holds_only_if_it_moves_abilities():
    exam = simulate.exam(3000, 20, 4)
    bank, items = exam.bank, np.arange(20)
    slight = bank.replace(
        intercept=bank.intercept - 0.6 * (items == 2), beta=bank.beta + 0.3 * (items == 7)
    )
    found, drift = Items(exam.data, slight), item_drift(exam.data, slight)
    assert found.answer.state == "look"
    assert (
        found.having("difficulty-drift") == np.flatnonzero(drift.difficulty_drift).tolist() == [2]
    )
    assert found.having("length-drift") == [7] == found.having("times-misfit")
    assert found.columns["rmsd"] == pytest.approx(item_fit(exam.data, slight).rmsd)
    assert "easier" in found.reasons["difficulty-drift"].details[2]
    gross = bank.replace(intercept=bank.intercept - 1.5 * (items < 5))
    answer = Items(exam.data, gross).answer
    before, after = (fastrt.estimate_ability(exam.data, own, "wle").theta for own in (bank, gross))
    assert answer.state == "hold" and "too high" in answer.headline[1]
    assert float(answer.headline[1].split()[3]) == pytest.approx((after - before).mean(), abs=0.1)


@pytest.mark.parametrize("adaptive", [False, True])
def test_true_items_look_true_on_short_and_adaptive_tests(adaptive):
    bank, theta = exact_bank(30 if adaptive else 5), abilities(20_000)
    responses = answers(bank, theta)
    if adaptive:  # Ten routing items decide between ten hard ones and ten easy ones.
        able = responses[:, 10:20].sum(axis=1) > 5
        responses[able, 20:], responses[~able, :10] = np.nan, np.nan
    found = Items(responses, bank)
    own = found.frame("Observed against expected")
    assert found.answer.state == "clear" and len(own["Low"]) >= 5 * len(bank)
    assert ((own["Low"] <= own["Expected"]) & (own["Expected"] <= own["High"])).mean() > 0.94


@pytest.mark.parametrize("labelled", [False, True])
def test_unequal_booklets_make_no_misfit_and_hide_no_drift(labelled):
    bank, booklet = exact_bank(24), np.arange(9000) // 3000
    responses = answers(bank, abilities(9000) + 1 - booklet)
    place = np.arange(24) - 7 * booklet[:, None]
    responses[(place < 0) | (place >= 10)] = np.nan
    data = fastrt.Data.from_arrays(responses=responses, group=booklet if labelled else "booklet")
    own = fastrt.fit_irt(data).bank
    assert Items(data, own).answer.state == "clear"
    blocks = Blocks([data.take(rows) for rows in np.split(np.arange(9000), 4)])
    moved = own.replace(intercept=own.intercept + 0.8 * (np.arange(24) == 20))
    assert np.flatnonzero(item_drift(blocks, moved).difficulty_drift).tolist() == [20]


def test_a_misfit_shows_in_its_picture():
    bank, theta = exact_bank(20), abilities(5000)
    responses = answers(bank, theta)
    responses[theta < -0.8, 4] = np.random.default_rng(5).random((theta < -0.8).sum()) < 0.45
    found = Items(responses, bank)
    own = found.frame("Observed against expected", 4)
    assert found.having("answers-misfit") == [4] and own["Low"][0] > own["Expected"][0]


@pytest.mark.parametrize("whole", [False, True])
def test_true_times_follow_the_models_curve_in_a_fast_cohort(whole):
    exam = simulate.exam(8000, 10, 6)
    times = np.asarray(exam.data.times) / 3
    limit = np.round(np.quantile(times[:, 0], 0.8))
    times[:, 0] = np.minimum(times[:, 0], limit)
    data = fastrt.Data.from_arrays(times.round() if whole else times, time_limit={"1": limit})
    own = Items(data, exam.bank).frame("Times")
    assert np.isfinite(own["Seconds"]).all()
    assert np.abs(own["Observed"] - own["Expected"]).max() < 0.025 < own["Expected"].max() / 3


def test_limits_rapid_guesses_and_a_list_of_compromised_items():
    exam = simulate.exam(1500, 10, 7)
    times = np.asarray(exam.data.times).copy()
    limit = float(np.round(np.quantile(times[:, 1], 0.7)))
    times[:, 1], times[:300, 8] = np.minimum(times[:, 1], limit), times[:300, 8] / 60
    data = fastrt.Data.from_arrays(times, exam.responses, time_limit={"2": limit})
    kept, dropped = (Items(data, exam.bank, compromised=["5"], rapid=r) for r in ("keep", "drop"))
    for found in (kept, dropped):
        assert [found.having(own) for own in ("limit", "rapid", "compromised")] == [[1], [8], [4]]
        assert found.columns["limit_share"][1] == pytest.approx((times[:, 1] == limit).mean())
        assert found.frame("Times", 1, mark=3)["Seconds"] == [limit]
    assert 8 in kept.having("times-misfit") and not dropped.having("times-misfit")
    rapid = (times[:, 8] < dropped.columns["rapid_threshold"][8]).sum()
    assert dropped.columns["n_responses"][8] == 1500 - rapid and "no_answer" not in dropped.columns


def test_leaked_items_are_named():
    exam = simulate.exam(1000, 40, 8, preknowledge=0.08)
    found = Items(exam.data, exam.bank, investigate=True)
    assert [found.columns["item"][row] for row in found.having("leaked")] == exam.leaked


def test_dif_is_drawn_at_equal_ability():
    bank, focal = exact_bank(15), np.arange(6000) % 2 == 1
    theta = abilities(6000) - 0.8 * focal
    responses = answers(bank, theta)
    responses[focal, 6] = answers(bank, theta - 0.8, 1)[focal, 6]
    data = fastrt.Data.from_arrays(responses=responses, group=np.where(focal, "b", "a"))
    found = Items(data, bank)
    assert found.having("dif") == [6] == np.flatnonzero(found.view["By group"].shown).tolist()
    assert "lower" in found.reasons["dif"].details[6]
    own = found.frame("By group", 6)
    shift = 0.8 * (np.array(own["Group"].names)[own["Group"].codes] == "b")
    true = expit(bank.intercept[6] + bank.slope[6] * (own["Ability"] - shift))
    assert own["Observed"] == pytest.approx(true, abs=0.07)


def test_few_persons_tell_nothing_and_show_nothing_in_an_anonymous_report():
    exam = simulate.exam(3, 8, 9)
    assert Items(exam.data, exam.bank).answer.state == "unknown"
    found = Items(exam.data, exam.bank, anonymous=True)
    assert not found.view and not {"share_right", "median_time", "rmsd"} & found.columns.keys()


def test_frequencies_count_as_persons():
    bank = exact_bank(5)
    responses = answers(bank, abilities(2000))
    patterns, counts = np.unique(responses, axis=0, return_counts=True)
    table = replace(fastrt.Data.from_arrays(responses=patterns), counts=counts.astype(float))
    one, other = Items(responses, bank), Items(table, bank)
    for name in ("n_responses", "share_right", "item_rest", "rmsd"):
        assert one.columns[name] == pytest.approx(other.columns[name], abs=1e-5)


def test_a_small_sample_gets_the_corrections_and_a_constant_item_is_set_aside():
    responses = answers(exact_bank(6), abilities(300))
    responses[:, 0] = 1
    found = Items(responses)
    assert found.having("answers-aside") == [0]
    section = [part for part in found.section.parts if isinstance(part, Section)][-1]
    columns = {column.name: column.values for column in section.parts[-1].columns}
    expected = fastrt.fit_irt(responses, method="erbm").bank.slope
    assert columns["erbm_slope"] == pytest.approx(expected, nan_ok=True)


def test_the_plots_of_an_item(letters):
    from matplotlib.figure import Figure as Canvas

    def legend(draw, *arguments):
        ax = draw(*arguments, ax=Canvas().subplots())
        return {text.get_text().strip() for text in ax.get_legend().get_texts()}

    data, exam = miskeyed(letters), simulate.exam(300, 6, 1)
    bank = fastrt.fit_irt(data).bank
    assert legend(plot.item_fit_curve, data, bank, "Q3") == {"Observed", "Expected"}
    assert legend(plot.item_options, data, bank, "Q3") == {"A", "B (key)", "C", "D"}
    assert legend(plot.item_times, exam.data, exam.bank, 2) == {"Observed", "Expected", "Rapid"}
    with pytest.raises(fastrt.InputError, match="no chosen options"):
        plot.item_options(exam.data, exam.bank, 2)
    with pytest.raises(fastrt.InputError, match="takes 20 times"):
        plot.item_times(exam.data.take(np.arange(5)), exam.bank, 2)
